//! The state of each polled when: its cursor, its lease and its health.
//!
//! Each claim raises the fence, and a poll's one write checks it first. Starting afresh is a new row with a new
//! id, so a poll that began before an edit can write nothing either.

use std::collections::HashSet;

use crate::domain::polling::PollStall;
use crate::domain::sources::{SourceKind, When};
use crate::store::models::Automation;
use crate::store::prelude::*;
use crate::store::schema::{polls, seen};

const NO_LEASE: Option<Timestamp> = None;

/// The cursor, lease and health of one polled when.
#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(table_name = polls, treat_none_as_default_value = false)]
pub struct PollState {
    pub id: PollId,
    pub automation_id: AutomationId,
    pub when_digest: String,
    pub source: SourceKind,
    /// When the when was saved, or its automation last switched on. Nothing from before this starts a run.
    pub since: Timestamp,
    /// The poller's position in its source. `None` until it has a baseline.
    pub cursor: Option<Json<Value>>,
    pub due_at: Timestamp,
    leased_until: Option<Timestamp>,
    fence: i64,
    pub polled_at: Option<Timestamp>,
    pub stall: Option<Json<PollStall>>,
}

/// Gives each polled when of a saved automation a row, and drops the rows of whens that are gone or off.
pub fn align(conn: &mut Conn, automation: &Automation, now: Timestamp) -> QueryResult<()> {
    let is_polled = |when: &&When| automation.is_listening() && when.source().is_polled();
    let whens: Vec<&When> = automation.whens().iter().filter(is_polled).collect();
    let stale = polls::table
        .filter(polls::automation_id.eq(&automation.id))
        .filter(polls::when_digest.ne_all(Vec::from_iter(whens.iter().map(|when| when.digest()))));
    on!(conn, |conn| diesel::delete(stale).execute(conn))?;
    for when in whens {
        let fresh = PollState {
            id: PollId::new(now),
            automation_id: automation.id.clone(),
            when_digest: when.digest(),
            source: when.source(),
            since: now,
            cursor: None,
            due_at: now,
            leased_until: None,
            fence: 0,
            polled_at: None,
            stall: None,
        };
        let insert = diesel::insert_into(polls::table).values(&fresh).on_conflict_do_nothing();
        on!(conn, |conn| insert.execute(conn))?;
    }
    Ok(())
}

/// Makes these sources' polls due now, for when what they depend on has changed.
pub fn hasten(conn: &mut Conn, sources: &[SourceKind], now: Timestamp) -> QueryResult<()> {
    let later = polls::table.filter(polls::source.eq_any(sources)).filter(polls::due_at.gt(now));
    on!(conn, |conn| diesel::update(later).set(polls::due_at.eq(now)).execute(conn).map(drop))
}

pub fn of_automation(conn: &mut Conn, automation: &AutomationId) -> QueryResult<Vec<PollState>> {
    on!(conn, |conn| polls::table.filter(polls::automation_id.eq(automation)).load(conn))
}

pub fn stalled(conn: &mut Conn) -> QueryResult<Vec<PollState>> {
    on!(conn, |conn| polls::table.filter(polls::stall.is_not_null()).load(conn))
}

#[diesel::dsl::auto_type]
fn claimable(now: Timestamp) -> _ {
    polls::table
        .filter(polls::due_at.le(now))
        .filter(polls::leased_until.is_null().or(polls::leased_until.assume_not_null().le(now)))
}

pub fn sources_due(conn: &mut Conn, now: Timestamp) -> QueryResult<Vec<SourceKind>> {
    on!(conn, |conn| claimable(now).select(polls::source).distinct().load(conn))
}

/// When the next poll is due. One that is under way is still due.
pub fn next_due(conn: &mut Conn) -> QueryResult<Option<Timestamp>> {
    on!(conn, |conn| polls::table.select(polls::due_at).order(polls::due_at).first(conn).optional())
}

/// Leases the polls of one source that have been due longest.
pub fn claim(
    conn: &mut Conn,
    source: SourceKind,
    now: Timestamp,
    until: Timestamp,
    most: usize,
) -> QueryResult<Vec<PollState>> {
    let longest_due = claimable(now).filter(polls::source.eq(source)).order(polls::due_at).limit(most as i64);
    let ids: Vec<PollId> = on!(conn, |conn| longest_due.select(polls::id).load(conn))?;
    let mut claimed = Vec::new();
    // Singly, so that two claimers lock rows in one order.
    for id in ids {
        let take = diesel::update(claimable(now).filter(polls::id.eq(id)))
            .set((polls::leased_until.eq(until), polls::fence.eq(polls::fence + 1)));
        claimed.extend(on!(conn, |conn| take.get_result::<PollState>(conn).optional())?);
    }
    Ok(claimed)
}

/// Makes an automation's polls due at once.
pub fn hasten_automation(conn: &mut Conn, automation: &AutomationId, now: Timestamp) -> QueryResult<()> {
    let waiting = polls::table.filter(polls::automation_id.eq(automation)).filter(polls::due_at.gt(now));
    on!(conn, |conn| diesel::update(waiting).set(polls::due_at.eq(now)).execute(conn).map(drop))
}

/// For a server that knows it is the only one: the leases it finds at start are its own, from before a crash.
pub fn reclaim_all(conn: &mut Conn) -> QueryResult<()> {
    on!(conn, |conn| diesel::update(polls::table)
        .set(polls::leased_until.eq(NO_LEASE))
        .execute(conn)
        .map(drop))
}

impl PollState {
    #[diesel::dsl::auto_type(no_type_alias)]
    fn leased_row(&self) -> _ {
        let (id, fence): (PollId, i64) = (self.id.clone(), self.fence);
        polls::table.find(id).filter(polls::fence.eq(fence)).filter(polls::leased_until.is_not_null())
    }

    /// Whether this copy's lease is still held. If so, nobody can take it before the transaction ends.
    pub fn is_held(&self, conn: &mut Conn) -> QueryResult<bool> {
        let touch = diesel::update(self.leased_row()).set(polls::fence.eq(self.fence));
        on!(conn, |conn| touch.execute(conn).map(|rows| rows > 0))
    }

    /// Stores this copy and ends its lease, if that is still held.
    pub fn release(&self, conn: &mut Conn) -> QueryResult<()> {
        let change = diesel::update(self.leased_row()).set((
            polls::cursor.eq(&self.cursor),
            polls::due_at.eq(self.due_at),
            polls::leased_until.eq(NO_LEASE),
            polls::polled_at.eq(self.polled_at),
            polls::stall.eq(&self.stall),
        ));
        on!(conn, |conn| change.execute(conn).map(drop))
    }
}

/// Those of `keys` that the automation has seen.
pub fn seen_among(conn: &mut Conn, automation: &AutomationId, keys: &[Key]) -> QueryResult<HashSet<Key>> {
    let mut found = HashSet::new();
    for keys in keys.chunks(1000) {
        let known = seen::table.filter(seen::automation_id.eq(automation)).filter(seen::key.eq_any(keys));
        found.extend(on!(conn, |conn| known.select(seen::key).load::<Key>(conn))?);
    }
    Ok(found)
}

pub fn mark_seen(conn: &mut Conn, automation: &AutomationId, keys: &[Key]) -> QueryResult<()> {
    keys.iter().try_for_each(|key| {
        let row = (seen::automation_id.eq(automation), seen::key.eq(key));
        let insert = diesel::insert_into(seen::table).values(row).on_conflict_do_nothing();
        on!(conn, |conn| insert.execute(conn).map(drop))
    })
}
