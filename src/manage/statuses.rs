//! Reads what has become of events, as far as the reader may see it. The rule is in `domain::status`.

use std::collections::HashSet;

use super::decisions::DecisionView;
use super::deliveries;
use super::prelude::*;
use crate::domain::outcome::Outcome;
use crate::domain::sentence::Sentence;
use crate::domain::status::{self, DecisionState, EventStatus, Lineages, RunState};
use crate::domain::trace::{TraceEntry, number_events};
use crate::store::ledger::deliveries::Delivery;
use crate::store::ledger::{Visibility, lineages};

pub(super) const TAKEN_ELSEWHERE: &str = "Another team's automation took it.";

/// What has become of the event that a decision is about.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CurrentStatus {
    /// The event's latest decision, which may be this one.
    pub decision_id: DecisionId,
    pub outcome: Outcome,
    pub reason: Sentence,
    pub run: Option<RunState>,
}

fn is_visible(visibility: &Visibility, decision: &DecisionState) -> bool {
    visibility.covers(decision.team_id.as_ref(), decision.connection_id.as_ref())
}

/// Those of these decisions that the caller may not see.
pub(super) fn hidden_among(tx: &mut Transaction<'_>, ids: Vec<DecisionId>) -> Result<HashSet<DecisionId>> {
    let (found, visibility) = (lineages::load(tx.conn, &ids)?, tx.actor.visibility(tx.catalog));
    let is_hidden =
        |id: &DecisionId| found.decision(id).is_some_and(|decision| !is_visible(&visibility, decision));
    Ok(ids.into_iter().filter(is_hidden).collect())
}

fn load<'a>(tx: &mut Transaction<'_>, ids: impl IntoIterator<Item = &'a DecisionId>) -> Result<Lineages> {
    let (mut found, visibility) = (lineages::load(tx.conn, ids)?, tx.actor.visibility(tx.catalog));
    lineages::add_runs(tx.conn, &mut found)?;
    super::batches::explain_followers(tx, &mut found)?;
    found.runs.retain(|_, run| visibility.covers(run.team_id.as_ref(), run.connection_id.as_ref()));
    Ok(found)
}

/// The statuses of each delivery, for every automation or for one. It also brings the traces up to date, and takes out
/// of them what the reader may not see.
pub fn of<'a>(
    tx: &mut Transaction<'_>,
    deliveries: impl IntoIterator<Item = &'a mut Delivery>,
    only: Option<&AutomationId>,
) -> Result<Vec<Vec<EventStatus>>> {
    let mut deliveries = Vec::from_iter(deliveries);
    for delivery in &mut deliveries {
        number_events(&mut delivery.trace.0);
        deliveries::withhold(tx, delivery);
    }
    let entries = deliveries.iter().flat_map(|delivery| &delivery.trace.0);
    let (found, visibility) =
        (load(tx, entries.flat_map(TraceEntry::decision_ids))?, tx.actor.visibility(tx.catalog));
    let read = |delivery: &mut Delivery| {
        let mut statuses = status::of_delivery(&delivery.id, &delivery.trace, only, &found);
        statuses.iter_mut().for_each(|status| withhold(&visibility, status));
        status::follow(&delivery.id, &mut delivery.trace.0, &found);
        for entry in &mut delivery.trace.0 {
            let decision = entry.decision_id.as_ref().and_then(|id| found.decision(id));
            if decision.is_some_and(|decision| is_hidden(&visibility, entry.automation_id.as_ref(), decision))
            {
                (entry.decision_id, entry.first_decision_id, entry.outcome) = (None, None, None);
                TAKEN_ELSEWHERE.clone_into(&mut entry.reason);
            }
        }
        statuses
    };
    Ok(deliveries.into_iter().map(read).collect())
}

/// Automations of several teams can share an identity, and then a duplicate's original is another team's.
fn is_hidden(visibility: &Visibility, automation: Option<&AutomationId>, decision: &DecisionState) -> bool {
    automation != Some(&decision.automation_id) && !is_visible(visibility, decision)
}

fn withhold(visibility: &Visibility, status: &mut EventStatus) {
    let automation = status.automation_id.clone();
    let is_hidden = |decision: &DecisionState| is_hidden(visibility, automation.as_ref(), decision);
    status.earlier_decisions.retain(|earlier| !is_hidden(earlier));
    if status.decision.as_ref().is_some_and(is_hidden) {
        (status.decision, status.outcome) = (None, None);
        status.reason = TAKEN_ELSEWHERE.into();
    }
}

/// Says for each decision what has become of its event.
pub(super) fn add_current(tx: &mut Transaction<'_>, views: &mut [DecisionView]) -> Result<()> {
    let (found, visibility) = (load(tx, views.iter().map(|view| &view.id))?, tx.actor.visibility(tx.catalog));
    for view in views {
        let latest = status::current(&found.of([&view.id])).filter(|latest| is_visible(&visibility, latest));
        view.current = latest.map(|latest| CurrentStatus {
            decision_id: latest.id.clone(),
            outcome: latest.outcome,
            reason: latest.explanation(),
            run: found.run_of(latest).cloned(),
        });
    }
    Ok(())
}
