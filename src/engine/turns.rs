//! Order of arrival across lines. The last places under a cap, a quota or the queue depth go to those who came first.

use std::collections::{BTreeSet, HashMap};

use super::prelude::*;
use crate::domain::guards::holding::{HeldFor, MAX_HELD};
use crate::domain::guards::{GuardInput, GuardMemory, QUOTA_RECHECK, Recheck};
use crate::store::QueryResult;
use crate::store::ledger::holds::{self, Hold, Rivals};
use crate::store::ledger::memory;

/// One that gives way looks again this often at least, since those before it may have been discarded.
const LONGEST_WAIT: Duration = Duration::from_mins(1);

/// Finds the earlier decisions, in other lines, that want the same room as a decision of this group.
pub(super) struct Turns<'a> {
    catalog: &'a Catalog,
    /// How many decisions were held under each service's quota, and under the queue depth, when the group first asked.
    held: HashMap<Option<ServiceId>, i64>,
}

impl<'a> Turns<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self { catalog, held: HashMap::new() }
    }

    /// For a decision that every guard has passed: when to look again, if earlier ones need all the room that is left.
    pub fn give_way(
        &mut self,
        conn: &mut Conn,
        (id, case): (&DecisionId, &GuardInput),
        memory: &mut GuardMemory,
        held_by_automation: i64,
        now: Timestamp,
    ) -> QueryResult<Option<Recheck>> {
        let stamp = self.catalog.stamp;
        if held_by_automation > 0 && !has_room_under_cap(conn, case, memory, held_by_automation, now)? {
            let automations = Some(vec![case.automation.clone()]);
            let rivals = Rivals { automations, before: id, stamp, due_by: now, or_deferred: true };
            let heads = rivals.heads(conn)?;
            let earlier = rivals.count_in(conn, &heads)?;
            if earlier > 0 && !has_room_under_cap(conn, case, memory, earlier, now)? {
                return Ok(self.with_oldest(&heads, now));
            }
        }
        for (service, room) in memory.shared_room(case) {
            // Room is seldom this scarce, and then nothing need be asked.
            if room <= MAX_HELD && room <= self.held_under(conn, service)? {
                let rivals = self.sharing(service, id, now);
                let heads = rivals.heads(conn)?;
                if rivals.count_in(conn, &heads)? >= room {
                    return Ok(self.with_oldest(&heads, now));
                }
            }
        }
        Ok(None)
    }

    /// Whether what a pause held is still waiting for a quota that this decision finds full.
    pub fn is_behind_backlog(
        &mut self,
        conn: &mut Conn,
        (id, case): (&DecisionId, &GuardInput),
        memory: &GuardMemory,
        now: Timestamp,
    ) -> QueryResult<bool> {
        for (service, room) in memory.shared_room(case) {
            if room <= 0
                && self.held_under(conn, service)? > 0
                && self.sharing(service, id, now).heads(conn)?.iter().any(|head| head.deferral.is_some())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A line that waits for a quota is always due within `QUOTA_RECHECK`. One that is due later waits for a limit of
    /// its own, and must not keep other automations waiting.
    fn sharing<'b>(&self, service: Option<&ServiceId>, before: &'b DecisionId, now: Timestamp) -> Rivals<'b> {
        let (automations, stamp) = (self.automations_of(service), self.catalog.stamp);
        Rivals { automations, before, stamp, due_by: now + QUOTA_RECHECK, or_deferred: false }
    }

    fn automations_of(&self, service: Option<&ServiceId>) -> Option<Vec<AutomationId>> {
        let service = service?;
        let all = self.catalog.automations.values();
        Some(all.filter(|it| it.service_id.as_ref() == Some(service)).map(|it| it.id.clone()).collect())
    }

    fn held_under(&mut self, conn: &mut Conn, service: Option<&ServiceId>) -> QueryResult<i64> {
        if let Some(held) = self.held.get(&service.cloned()) {
            return Ok(*held);
        }
        let held = match self.automations_of(service) {
            Some(ids) => holds::counts(conn, &Vec::from_iter(&ids))?.values().sum(),
            None => holds::total(conn)?,
        };
        self.held.insert(service.cloned(), held);
        Ok(held)
    }

    /// One that gives way is taken again together with the oldest of those before it.
    fn with_oldest(&self, heads: &[Hold], now: Timestamp) -> Option<Recheck> {
        heads.first().map(|oldest| {
            let at = match oldest.held_for {
                HeldFor::Lookup => oldest.due_at.max(now + QUOTA_RECHECK),
                _ if oldest.stamp != self.catalog.stamp => now,
                _ => oldest.due_at,
            };
            Recheck { at: Some(at.min(now + LONGEST_WAIT)), after: oldest.waits_for.clone() }
        })
    }
}

/// Whether the daily cap has room for this decision after `earlier` others.
fn has_room_under_cap(
    conn: &mut Conn,
    case: &GuardInput,
    known: &mut GuardMemory,
    earlier: i64,
    now: Timestamp,
) -> QueryResult<bool> {
    if let Some(key) = known.cap_key_after(case, earlier).filter(|key| !known.marks.contains_key(key)) {
        known.marks.extend(memory::marks(conn, BTreeSet::from([key]))?);
    }
    Ok(known.has_room_under_cap(case, earlier, now))
}
