//! Finds every earlier decision of an event that a replay or Decide again takes, so that it starts at most one run.
//!
//! The dedupe key is not enough for that, since it may be absent, may have lapsed, or may have changed with the
//! configuration. Everything here is read inside the commit, under the locks of the event's owner and automation.

use std::collections::{HashMap, HashSet};

use super::candidate::Candidate;
use super::plan::Plan;
use super::prelude::*;
use crate::domain::same_body;
use crate::domain::sources::Facts;
use crate::domain::status::{self, DecisionState, Lineages};
use crate::domain::trace::{EventKey, TraceEntry, number_events};
use crate::store::QueryResult;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::deliveries::Delivery;
use crate::store::ledger::lineages;

/// What taking an event again comes to, before any guard is asked.
pub(super) enum Retake {
    Refused(Problem),
    /// This decision started the event's run or holds it, or this replay has just made it.
    DuplicateOf(Box<Decision>),
    /// The new decision takes the place of these, which may be none.
    Replaces(Vec<Decision>),
}

/// One replay of a delivery, or one Decide again.
pub(super) struct Retakes {
    /// The stored entries that name a decision, for each event and automation.
    decided: HashMap<(EventKey, AutomationId), Vec<TraceEntry>>,
    /// When a replayed delivery arrived.
    received_at: Option<Timestamp>,
    made: HashSet<DecisionId>,
}

impl Retakes {
    /// `None` if the plan takes nothing again.
    pub fn of(conn: &mut Conn, plan: &Plan) -> QueryResult<Option<Self>> {
        let Some(candidate) = plan.candidates.first().filter(|it| it.event.is_replay || it.retakes.is_some())
        else {
            return Ok(None);
        };
        let replayed = plan.delivery.as_ref().map(|(delivery, _)| delivery);
        let mut trace =
            match replayed.map(|delivery| &delivery.id).or(candidate.decision.delivery_id.as_ref()) {
                Some(delivery) => Delivery::stored_trace(conn, delivery)?,
                None => Vec::new(),
            };
        number_events(&mut trace);
        let mut decided = HashMap::<_, Vec<_>>::new();
        for entry in trace.into_iter().filter(|entry| entry.decision_id.is_some()) {
            if let Some(automation) = entry.automation_id.clone() {
                decided.entry((entry.event(), automation)).or_default().push(entry);
            }
        }
        let received_at = replayed.map(|delivery| delivery.received_at);
        Ok(Some(Self { decided, received_at, made: HashSet::new() }))
    }

    /// Says what the candidate comes to, and puts it in its event's lineage. `entry` is its entry in a replay's trace.
    pub fn prepare(
        &mut self,
        conn: &mut Conn,
        candidate: &mut Candidate,
        entry: Option<&TraceEntry>,
    ) -> QueryResult<Retake> {
        let (mut known, entries) = match (&candidate.retakes, entry) {
            (Some(id), _) => (vec![id.clone()], self.entries_about(&lineages::load(conn, [id])?, candidate)),
            (None, Some(entry)) => {
                let about = (entry.event(), candidate.decision.automation_id.clone());
                (Vec::new(), self.decided.get(&about).map_or(&[][..], Vec::as_slice))
            }
            (None, None) => (Vec::new(), &[][..]),
        };
        let is_new = known.is_empty() && entries.is_empty();
        known.extend(self.with_same_identity(conn, candidate, is_new)?);
        let found =
            lineages::load(conn, known.iter().chain(entries.iter().flat_map(TraceEntry::decision_ids)))?;
        if let Some(delivery) = &candidate.decision.delivery_id {
            let own = entries.iter().filter(|entry| found.is_own(entry, delivery));
            known.extend(own.flat_map(TraceEntry::decision_ids).cloned());
        }

        let earlier = found.of(&known);
        let is_final = |it: &&DecisionState| it.outcome.is_started_or_held() || self.made.contains(&it.id);
        let standing = status::current(&earlier).filter(is_final);
        if let Some(id) = &candidate.retakes
            && let Some(why) = why_refused(found.decision(id), standing)
        {
            return Ok(Retake::Refused(Code::NotRetryable.because(why)));
        }
        if let Some(original) = standing.map(|it| Decision::find(conn, &it.id)).transpose()?.flatten() {
            return Ok(Retake::DuplicateOf(Box::new(original)));
        }

        // Decisions that have expired still name the lineage, by which other deliveries of the event find it.
        let first = earlier.iter().map(|decision| &decision.first_id).min().or(known.iter().min());
        if let Some(first) = first {
            let others = earlier.iter().filter(|decision| decision.first_id != *first);
            lineages::join(conn, &Vec::from_iter(others.map(|decision| &decision.id)), first)?;
        }
        candidate.decision.first_id = first.cloned();
        self.made.insert(candidate.decision.id.clone());
        let mut replaced = Vec::new();
        for open in earlier.iter().filter(|decision| decision.retried_at.is_none()) {
            replaced.extend(Decision::find(conn, &open.id)?);
        }
        Ok(Retake::Replaces(replaced))
    }

    /// Whether the event's identity leads to a decision that started a run or is held. Unlike `prepare`, it only reads.
    pub fn is_settled(
        conn: &mut Conn,
        candidate: &Candidate,
        received_at: Option<Timestamp>,
    ) -> QueryResult<bool> {
        let retakes = Self { decided: HashMap::new(), received_at, made: HashSet::new() };
        let known = retakes.with_same_identity(conn, candidate, candidate.retakes.is_none())?;
        let found = lineages::load(conn, &known)?;
        Ok(status::current(&found.of(&known)).is_some_and(|latest| latest.outcome.is_started_or_held()))
    }

    /// The entries about the event that these decisions are about.
    fn entries_about(&self, lineage: &Lineages, candidate: &Candidate) -> &[TraceEntry] {
        let names_one = |entry: &TraceEntry| entry.decision_ids().any(|id| lineage.decision(id).is_some());
        let mut own = self.decided.iter().filter(|((_, by), _)| *by == candidate.decision.automation_id);
        own.find(|(_, entries)| entries.iter().any(names_one)).map_or(&[][..], |(_, entries)| entries)
    }

    /// The decisions that the event's identity leads to. `is_new` says that its delivery has no decision about it.
    fn with_same_identity(
        &self,
        conn: &mut Conn,
        candidate: &Candidate,
        is_new: bool,
    ) -> QueryResult<Vec<DecisionId>> {
        let Decision { dedupe_key, delivery_id, automation_id, .. } = &candidate.decision;
        match (dedupe_key, candidate.duplicates.lapses_after, self.received_at) {
            (None, ..) => match delivery_id {
                Some(delivery) => lineages::without_identity(conn, delivery, automation_id),
                None => Ok(Vec::new()),
            },
            (Some(_), None, _) => {
                let owners = Decision::with_dedupe_keys(conn, &Vec::from_iter(candidate.dedupe_keys()))?;
                let is_its =
                    |it: &Decision| it.dedupe_key == *dedupe_key || it.automation_id == *automation_id;
                Ok(owners.into_iter().filter(is_its).map(|owner| owner.id).collect())
            }
            // The same body is the same event only if it arrived at about the same time.
            (Some(key), Some(lapse), Some(at)) if is_new => {
                let mut same = lineages::with_identity_between(conn, key, (at - lapse, at))?;
                same.extend(later_resends(conn, key, at)?);
                Ok(same)
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// The decisions about later copies of a body that arrived at `at`. Each copy's own window says how far back it is a
/// resend, since that is shorter for one that reports a state which had been taken back.
fn later_resends(conn: &mut Conn, key: &Key, at: Timestamp) -> QueryResult<Vec<DecisionId>> {
    let mut resends = Vec::new();
    for id in lineages::with_identity_between(conn, key, (at, at + same_body::AT_TRIGGERS))? {
        let Some(later) = Decision::find(conn, &id)? else { continue };
        let window =
            Facts::read(later.source, &later.facts).ok().and_then(|facts| facts.keys().identity_lapses);
        if later
            .delivery_id
            .zip(window)
            .is_some_and(|(delivery, window)| delivery < DeliveryId::floor(at + window))
        {
            resends.push(id);
        }
    }
    Ok(resends)
}

/// Why Decide again cannot take a decision, given the one that has started its event's run or holds it.
fn why_refused(asked: Option<&DecisionState>, standing: Option<&DecisionState>) -> Option<&'static str> {
    match standing.map(|decision| decision.outcome) {
        _ if asked.is_none_or(|asked| asked.retried_at.is_some()) => {
            Some("This decision has already been taken again.")
        }
        Some(Outcome::Held) => Some("This event is held, and is taken again when its wait is over."),
        Some(_) => Some("This event has started a run, and nothing starts twice."),
        None => None,
    }
}
