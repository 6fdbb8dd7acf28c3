//! A rule's `suppress`: one change drops an entity's held occurrences of other events, and those that follow.
//!
//! It acts whether or not any automation listens to the change that orders it.

use super::candidate::CandidateMode;
use super::plan::{DeliveredEvent, Plan};
use super::prelude::*;
use crate::domain::events::changes::Change;
use crate::domain::guards::DecisionCause;
use crate::domain::keys::OwnerKey;
use crate::domain::sentence::sentence;
use crate::domain::sources::{Facts, SourceKind};
use crate::domain::text::plain;
use crate::store::QueryResult;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::suppressions::{self, Suppression};

/// A change that suppresses other events of its entity, and the automations that it reaches.
pub struct SuppressionOrder {
    owner: OwnerKey,
    listeners: Vec<AutomationId>,
    change: Change,
}

impl SuppressionOrder {
    pub fn of(event: &DeliveredEvent, owner: &OwnerKey, listeners: &[&Automation]) -> Option<Self> {
        let Facts::DataChange(change) = &event.readings.first()?.facts else { return None };
        change.suppress.is_some().then(|| Self {
            owner: owner.clone(),
            listeners: listeners.iter().map(|automation| automation.id.clone()).collect(),
            change: change.clone(),
        })
    }

    pub fn locks(&self) -> impl Iterator<Item = &str> {
        self.listeners.iter().map(AutomationId::as_str).chain([self.owner.as_str()])
    }

    fn carry_out(&self, conn: &mut Conn, now: Timestamp) -> QueryResult<()> {
        let Self { owner, listeners, change } = self;
        let Some(suppress) = &change.suppress else { return Ok(()) };
        let (scope, ends_at) = (change.scope(), now + Duration::from_secs(suppress.seconds.into()));
        let cause = if change.known_by_content { now.micros().to_string() } else { change.identity() };
        let about = change.entity.as_deref().unwrap_or("the same change");
        let held = suppressions::held(conn, listeners, owner, &scope)?;
        for event in &suppress.events {
            let reason =
                sentence![format!("{} for {about} suppresses {event} until ", change.event), ends_at, "."];
            let suppression = Suppression {
                key: key(owner, event, &scope),
                cause: cause.clone(),
                reason: reason.to_string(),
                ends_at,
            };
            if suppression.insert(conn)? {
                for (hold, _) in
                    held.iter().filter(|(_, facts)| plain(&facts["event"]).eq_ignore_ascii_case(event))
                {
                    hold.end(conn, DecisionCause::SuppressedByRule { detail: reason.clone() })?;
                }
            }
        }
        Ok(())
    }
}

fn key(owner: &OwnerKey, event: &str, scope: &str) -> Key {
    Key::new(&["suppressed", owner.as_str()], &format!("{}|{scope}", event.to_ascii_lowercase()))
}

fn key_of(decision: &Decision) -> Option<Key> {
    let scope = decision.scope_key.as_ref().filter(|_| decision.source == SourceKind::DataChange)?;
    Some(key(&decision.owner_key, decision.facts["event"].as_str()?, scope))
}

/// Carries out the plans' orders, then marks what is suppressed. The transaction has all their locks.
pub fn apply(conn: &mut Conn, plans: Vec<&mut Plan>, now: Timestamp) -> QueryResult<()> {
    plans.iter().flat_map(|plan| &plan.orders).try_for_each(|order| order.carry_out(conn, now))?;
    let keyed: Vec<_> = plans
        .into_iter()
        .flat_map(|plan| &mut plan.candidates)
        .filter(|candidate| !matches!(candidate.handling, CandidateMode::Immediate))
        .filter_map(|candidate| Some((key_of(&candidate.decision)?, candidate)))
        .collect();
    let reasons = suppressions::in_force(conn, &Vec::from_iter(keyed.iter().map(|(key, _)| key)), now)?;
    for (key, candidate) in keyed {
        candidate.case.cannot_start =
            candidate.case.cannot_start.take().or_else(|| reasons.get(&key).cloned());
    }
    Ok(())
}
