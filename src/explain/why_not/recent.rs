//! What became of the latest call or event. Only the most recent thing to happen is given as the cause.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Check, CheckCause, fixes, page};
use crate::domain::outcome::{Outcome, RunStatus};
use crate::domain::runs::WaitingFor;
use crate::domain::sources::When;
use crate::domain::time::{DAY, span_in_words};
use crate::domain::trace::{TraceEntry, TraceResult};
use crate::engine::{DeliveryTarget, Replay, silent_since};
use crate::explain::prelude::*;
use crate::manage::deliveries;
use crate::store::ledger::PageOptions;
use crate::store::ledger::decisions::{Decision, DecisionFilter};
use crate::store::ledger::deliveries::{Delivery, DeliveryFilter, LoggedDelivery};
use crate::store::ledger::holds::Hold;
use crate::store::ledger::refusals::Refusal;
use crate::store::ledger::runs::Run;
use crate::store::models::{Endpoint, EndpointKind, Owner};

const DELIVERIES_READ: usize = 100;

/// A delivery, and the furthest that the automation got with it.
struct TracedDelivery {
    delivery: Delivery,
    entry: TraceEntry,
}

impl TracedDelivery {
    /// Most of what a repository sends is of another kind than any one automation listens for.
    fn is_relevant(&self) -> bool {
        let Self { delivery, entry } = self;
        let is_of_another_kind = delivery.connection_id.is_some()
            && entry.result == TraceResult::Filtered
            && entry.clauses.iter().any(|clause| !clause.holds && clause.found == delivery.event);
        entry.result != TraceResult::Ignored && !is_of_another_kind
    }
}

pub(super) fn checks(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<Check>> {
    let places = DeliveryTarget::heard_by(tx.catalog, automation);
    let heard = heard(tx, automation, &places)?;
    let relevant = heard.iter().find(|heard| heard.is_relevant()).or(heard.first());
    let refusal = last_refusal(tx, automation, &places, &heard)?;
    let is_refused = refusal.as_ref().is_some_and(|refusal| {
        heard.first().is_none_or(|heard| heard.delivery.received_at < refusal.last_at)
    });

    let mut checks = Vec::new();
    match refusal.filter(|refusal| is_refused || tx.now < refusal.last_at + DAY) {
        Some(refusal) if is_refused => {
            let check = fixes::refused(&refusal).answering("Are calls let in?");
            // Every team shares Jira's webhook, so the refused call may have had nothing to do with this one.
            let endpoint = tx.catalog.endpoints.get(&refusal.endpoint_id);
            let is_shared = endpoint.is_some_and(|endpoint| endpoint.kind == EndpointKind::Jira);
            checks.push(if is_shared { check.into_warning() } else { check });
        }
        Some(refusal) => {
            let finding = format!("The latest call was let in. An earlier one was not: {}", refusal.reason);
            let path = format!("/endpoints/{}", refusal.endpoint_id);
            checks.push(
                Check::fine(finding)
                    .shown_by("The endpoint", path, refusal.last_at)
                    .answering("Are calls let in?"),
            );
        }
        None => {}
    }
    checks.push(arrivals(tx, automation, &places, &heard)?.answering("Has anything arrived?"));
    let mut latest = Vec::new();
    if let Some(heard) = relevant {
        latest.push(selection(tx, automation, &places, heard)?.answering("Did it select the latest event?"));
    }
    let is_selected =
        |heard: &&TracedDelivery| matches!(heard.entry.result, TraceResult::Decided | TraceResult::Duplicate);
    if let Some(selected) = heard.iter().find(is_selected) {
        let is_latest = relevant.is_some_and(|relevant| is_selected(&relevant));
        let checks = decided(tx, automation, selected)?.into_iter();
        latest.extend(checks.map(|check| if is_latest { check } else { check.into_warning() }));
    }
    checks.extend(latest.into_iter().map(|check| if is_refused { check.into_warning() } else { check }));
    Ok(checks)
}

/// The deliveries that the automation has seen since it was made, newest first.
fn heard(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    places: &[DeliveryTarget],
) -> Result<Vec<TracedDelivery>> {
    let catalog = tx.catalog;
    let filter = DeliveryFilter {
        owner_keys: places.iter().map(|place| place.owner_key(catalog)).collect::<Result<_, _>>()?,
        automation_id: Some(automation.id.clone()),
        ..DeliveryFilter::default()
    };
    let found = Delivery::list(
        tx.conn,
        &tx.actor.visibility(catalog),
        &filter,
        &PageOptions::before(DeliveryId::horizon(tx.now).as_str(), DELIVERIES_READ),
    )?;
    let furthest = |mut delivery: Delivery| {
        deliveries::withhold(tx, &mut delivery);
        let trace = std::mem::take(&mut delivery.trace.0).into_iter().rev();
        let entries =
            trace.filter(|entry| entry.automation_id.as_ref().is_none_or(|id| *id == automation.id));
        let entry = entries.min_by_key(|entry| (entry.automation_id.is_none(), entry.result))?;
        let is_before_it = entry.automation_id.is_none() && delivery.received_at < automation.created_at;
        (!is_before_it).then_some(TracedDelivery { delivery, entry })
    };
    Ok(found.items.into_iter().filter_map(furthest).collect())
}

/// The endpoints whose calls the automation may hear. An endpoint that serves many owners counts once a
/// delivery has come through it.
fn endpoints<'a>(
    tx: &Transaction<'a>,
    automation: &Automation,
    places: &[DeliveryTarget],
    heard: &[TracedDelivery],
) -> Vec<&'a Endpoint> {
    let hears_jira = automation.whens().iter().any(|when| matches!(when, When::JiraTransition(_)));
    let is_heard = |endpoint: &&Endpoint| {
        places.contains(&DeliveryTarget::of(endpoint))
            || (hears_jira && endpoint.kind == EndpointKind::Jira)
            || heard.first().is_some_and(|heard| heard.delivery.endpoint_id.as_ref() == Some(&endpoint.id))
    };
    tx.catalog.endpoints.values().filter(is_heard).collect()
}

fn last_refusal(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    places: &[DeliveryTarget],
    heard: &[TracedDelivery],
) -> Result<Option<Refusal>> {
    let mut refusals = Vec::new();
    for endpoint in endpoints(tx, automation, places, heard) {
        refusals.extend(Refusal::recent(tx.conn, &endpoint.id, 1)?);
    }
    Ok(refusals.into_iter().max_by_key(|refusal| refusal.last_at))
}

fn arrivals(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    places: &[DeliveryTarget],
    heard: &[TracedDelivery],
) -> Result<Check> {
    let is_readable = |endpoint: &&Endpoint| tx.access(&tx.catalog.owner_of(endpoint)) != Access::None;
    let endpoint = endpoints(tx, automation, places, heard).into_iter().find(is_readable);
    let at_the_sender = |check: Check| match endpoint {
        Some(endpoint) => check.fixed_at("Set-up steps", format!("/endpoints/{}", endpoint.id)),
        None => check.fixed_at("Open the automation", page(&automation.id, "")),
    };
    if let Some(since) = silent_since(tx.conn, tx.catalog, automation, tx.now)? {
        let every = span_in_words(u64::from(automation.limits.expect_every_minutes.unwrap_or(0)) * 60);
        let finding = format!(
            "Nothing has arrived since {}, and something is expected every {every}.",
            since.in_words()
        );
        return Ok(at_the_sender(CheckCause::Silent.found(finding, fixes::nothing_arrived(automation))));
    }
    let Some(last) = heard.first() else {
        let team = tx.catalog.team_of(&automation.owner()).map(|team| Owner::Team(team.id.clone()));
        let is_shared = team.is_some_and(|team| tx.access(&team) == Access::None);
        if is_shared && places.iter().any(|place| matches!(place, DeliveryTarget::Tracker(..))) {
            return Ok(Check::fine(
                "What arrives from Jira is shown only to the team that owns the repository.",
            ));
        }
        let finding = "The log has nothing for it.";
        return Ok(at_the_sender(
            CheckCause::NothingArrived.found(finding, fixes::nothing_arrived(automation)),
        )
        .into_warning());
    };
    let mut counts = BTreeMap::<TraceResult, usize>::new();
    heard.iter().for_each(|heard| *counts.entry(heard.entry.result).or_default() += 1);
    let counts = counts
        .iter()
        .map(|(fate, count)| format!("{count} {}", fate.as_str().to_lowercase().replace('_', " ")));
    let finding = match heard.len() {
        1 => "One delivery.".to_owned(),
        count => format!("Of the latest {count} deliveries: {}.", Vec::from_iter(counts).join(", ")),
    };
    let all = format!("/deliveries?automationId={}", automation.id);
    Ok(Check::fine(finding).shown_by("Its deliveries", all, last.delivery.received_at))
}

fn selection(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    places: &[DeliveryTarget],
    TracedDelivery { delivery, entry }: &TracedDelivery,
) -> Result<Check> {
    let path = format!("/deliveries/{}", delivery.id);
    let check = match entry.result {
        TraceResult::Decided | TraceResult::Duplicate => {
            Check::fine(format!("{} matched.", delivery.summary))
        }
        _ if is_selected_now(tx, automation, places, delivery)? => {
            let finding =
                format!("{}. {} As things are now, it would be selected.", delivery.summary, entry.reason);
            Check::blocked(entry.result.as_str(), finding, "Replay the delivery.")
                .fixed_at("Replay", &path)
                .into_warning()
        }
        _ => fixes::passed_over(automation, delivery, entry),
    };
    Ok(check.shown_by("The delivery", path, delivery.received_at))
}

fn is_selected_now(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    places: &[DeliveryTarget],
    delivery: &Delivery,
) -> Result<bool> {
    let place = places.iter().find(|place| place.received(tx.catalog, delivery));
    let Some((place, logged)) = place.zip(LoggedDelivery::find(tx.conn, &delivery.id)?) else {
        return Ok(false);
    };
    let replay = Replay { logged: Arc::new(logged), place: place.clone(), only: Some(automation.id.clone()) };
    let entries = replay.matching(tx.catalog, tx.now).unwrap_or_default();
    Ok(entries.iter().any(|entry| entry.result == TraceResult::Decided))
}

fn decided(tx: &mut Transaction<'_>, automation: &Automation, heard: &TracedDelivery) -> Result<Vec<Check>> {
    const GUARDS: &str = "Did the last one it selected pass the guards?";
    let visibility = tx.actor.visibility(tx.catalog);
    if let (TraceResult::Duplicate, Some(id)) = (heard.entry.result, &heard.entry.decision_id) {
        let finding = format!("It was a repeat. {}", heard.entry.reason);
        let check = Check::blocked(TraceResult::Duplicate.as_str(), finding, fixes::DUPLICATE).routine();
        let earlier = format!("/admin/decisions/{id}");
        return Ok(vec![
            check.shown_by("The earlier decision", earlier, heard.delivery.received_at).answering(GUARDS),
        ]);
    }
    // The latest decision is used, since the delivery's may have been decided again. A decision without a
    // delivery is of a call that was never verified.
    let filter = DecisionFilter { automation_id: Some(automation.id.clone()), ..DecisionFilter::default() };
    let latest = Decision::list(
        tx.conn,
        &visibility,
        &filter,
        &PageOptions::before(DecisionId::horizon(tx.now).as_str(), 20),
    )?
    .items;
    let Some(decision) = latest.into_iter().find(|decision| decision.delivery_id.is_some()) else {
        return Ok(Vec::new());
    };
    let check = match decision.outcome {
        Outcome::Started => Check::fine(&decision.reason),
        _ => fixes::not_started(automation, &decision, Hold::find(tx.conn, &decision.id)?),
    };
    let path = format!("/admin/decisions/{}", decision.id);
    let mut checks = vec![check.shown_by("The decision", path, decision.created_at).answering(GUARDS)];
    let run = decision.run_id.map(|id| Run::find(tx.conn, &id)).transpose()?.flatten();
    let run = run.filter(|run| visibility.covers(run.team_id.as_ref(), run.connection_id.as_ref()));
    checks.extend(run.map(|run| {
        run_check(&run).shown_by("The run", run.path(), run.created_at).answering("Did its run go well?")
    }));
    Ok(checks)
}

fn run_check(run: &Run) -> Check {
    let check = match run.status {
        RunStatus::Failed | RunStatus::TimedOut => CheckCause::RunFailed.found(
            format!("It did fire, and the run failed. {}", run.error.as_deref().unwrap_or_default()),
            "Mend what made the step fail, then resume the run.",
        ),
        RunStatus::Waiting if run.waiting_for.is_some_and(WaitingFor::is_a_person) => CheckCause::RunWaiting
            .found("It did fire, and the run is waiting for a person.", "Answer it on its page."),
        RunStatus::Skipped => CheckCause::RunSkipped.found(
            "It did fire, and every step's condition ruled that step out.",
            "Change the steps' conditions.",
        ),
        RunStatus::Success => Check::fine("The run succeeded."),
        RunStatus::Cancelled => Check::fine("The run was cancelled."),
        RunStatus::Queued | RunStatus::Running | RunStatus::Waiting => Check::fine("The run is under way."),
    };
    if check.fix.is_some() { check.fixed_at("Open the run", run.path()).into_warning() } else { check }
}
