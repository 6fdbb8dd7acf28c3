//! What the live path would do with one event for one automation, were no earlier run in the way. Nothing is stored.

use serde_json::json;

use super::DeliveryTarget;
use super::candidate::Candidate;
use super::plan::{DeliveredEvent, DeliveryContent, Plan, VerifiedDelivery};
use super::prelude::*;
use super::recording::{self, BodyDetail};
use crate::domain::clause::Clause;
use crate::domain::git::HostQuery;
use crate::domain::guards::holding::{HoldQueue, Standing};
use crate::domain::guards::{DecisionCause, GuardMemory};
use crate::domain::inputs::Inputs;
use crate::domain::sources::{MatchMode, SourceKind};
use crate::domain::trace::TraceResult;
use crate::store::ledger::deliveries::LoggedDelivery;
use crate::store::ledger::spend;

pub struct Rehearsal {
    /// The clauses that the delivery log would show.
    pub clauses: Vec<Clause>,
    pub fate: Fate,
}

pub enum Fate {
    /// It does not get as far as the guards, for the reason that the delivery log would give.
    PassedOver(TraceResult, String),
    TakenBy(AutomationId),
    Decided(Box<Foreseen>),
}

/// The decision that would be made.
pub struct Foreseen {
    pub source: SourceKind,
    pub cause: DecisionCause,
    pub start_error: Option<Code>,
    pub inputs: Option<Inputs>,
}

/// `listeners` are oldest first, and the automation to rehearse is the last. It may be unsaved.
pub fn rehearse(
    conn: &mut Conn,
    catalog: &Catalog,
    place: &DeliveryTarget,
    listeners: &[&Automation],
    event: DeliveredEvent,
    now: Timestamp,
) -> Result<Rehearsal> {
    let (Some(&automation), Some(first)) = (listeners.last(), event.readings.first().cloned()) else {
        return Err(Code::Internal.because("There is nothing to rehearse."));
    };
    let tentative = event.readings.iter().find(|reading| reading.facts.is_tentative());
    let tentative = tentative.map(|reading| reading.facts.source());
    let content = DeliveryContent::Events(vec![event]);
    let arrival =
        VerifiedDelivery { content, ..VerifiedDelivery::internal(place.clone(), &first, None, None) };
    // A call is logged under its automation's owner, so one that is unsaved must be found in the catalog.
    let plan = if matches!(place, DeliveryTarget::Automation(id) if !catalog.automations.contains_key(id)) {
        let mut supposed = Catalog::load(conn)?;
        supposed.automations.insert(automation.id.clone(), automation.clone());
        Plan::among(&supposed, arrival, listeners, None, now)?
    } else {
        Plan::among(catalog, arrival, listeners, None, now)?
    };

    let trace = plan.delivery.iter().flat_map(|(delivery, _)| delivery.trace.iter());
    let entry = trace.rev().find(|entry| entry.automation_id.as_ref() == Some(&automation.id));
    let entry = entry.ok_or_else(|| Code::Internal.because("The automation was not offered the event."))?;
    let is_ours = |candidate: &&Candidate| candidate.decision.automation_id == automation.id;
    let taker = plan.candidates.iter().filter(|candidate| !is_ours(candidate)).find(|older| {
        let source = older.decision.source;
        source.descriptor().acts == MatchMode::FirstMatch
            && automation.whens().iter().any(|when| when.source() == source)
    });
    // A tentative event is held for every automation, and goes to the oldest once the host has answered.
    let yields = |ours: &Candidate| {
        tentative == Some(ours.decision.source)
            && matches!(ours.question, None | Some(HostQuery::Permission(_)))
    };
    let fate = match (plan.candidates.iter().find(is_ours), taker) {
        (Some(ours), Some(older)) if yields(ours) => Fate::TakenBy(older.decision.automation_id.clone()),
        (Some(ours), _) => Fate::Decided(Box::new(foresee(conn, ours, now)?)),
        (None, Some(older)) if entry.result == TraceResult::Shadowed => {
            Fate::TakenBy(older.decision.automation_id.clone())
        }
        (None, _) => Fate::PassedOver(entry.result, entry.reason.to_string()),
    };
    Ok(Rehearsal { clauses: entry.clauses.clone(), fate })
}

/// Of all that the guards remember, only money counts here: a spent budget stops every event alike.
fn foresee(conn: &mut Conn, candidate: &Candidate, now: Timestamp) -> Result<Foreseen> {
    let (case, mut memory) = (&candidate.case, GuardMemory::default());
    for budget in &case.budgets {
        memory.spent.insert(budget.payer.clone(), spend::balance(conn, &budget.payer, now)?.settled);
    }
    let line = HoldQueue::<()> { length: 0, held_by_automation: 0, bursting: None, head: None };
    let cause = match candidate.joins_batch() {
        true => candidate.batching.arrive(case, true, 0, &memory, now).cause,
        false => line.arrive(case, None, &Standing::default(), &memory, now).verdict.cause,
    };
    Ok(Foreseen {
        source: candidate.decision.source,
        cause,
        start_error: case.start_error.as_ref().map(|problem| problem.code),
        inputs: candidate.start.as_ref().and_then(|start| json!(start.run.inputs).as_object().cloned()),
    })
}

/// A logged delivery's events as they were read when it arrived. `None` if its body is not kept.
pub fn logged_events(logged: &LoggedDelivery, place: &DeliveryTarget) -> Option<DeliveryContent> {
    recording::arrival(logged, place, BodyDetail::Whole).map(|arrival| arrival.content)
}
