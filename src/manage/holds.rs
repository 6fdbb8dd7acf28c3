//! Listing and discarding held decisions.

use super::automations;
use super::decisions::{self, DecisionView};
use super::prelude::*;
use crate::domain::guards::DecisionCause;
use crate::domain::guards::holding::HeldFor;
use crate::policy::pauses;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::holds::{self, Hold};

/// A held decision, with what it waits for.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HoldView {
    #[serde(flatten)]
    pub decision: DecisionView,
    pub held_for: HeldFor,
    /// When it is taken again, if a time decides that.
    pub until: Option<Timestamp>,
    /// The run whose end it waits for.
    pub waits_for_run_id: Option<RunId>,
    pub can_discard: bool,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HoldQuery {
    pub automation_id: Option<AutomationId>,
}

/// Only the first decision in a line is judged again, so what the others wait for is worked out here.
fn view(tx: &Transaction<'_>, mut decision: Decision, hold: Hold) -> HoldView {
    let pause = pauses::covering(tx.catalog, decision.team_id.as_ref(), &decision.automation_id);
    let held_for = match (&pause, hold.held_for) {
        (Some(_), _) => HeldFor::Pause,
        (None, HeldFor::Debounce) if tx.now < hold.quiet_at => HeldFor::Debounce,
        (None, stored @ (HeldFor::Limit | HeldFor::Lookup)) => stored,
        (None, _) => HeldFor::Turn,
    };
    if held_for != hold.held_for {
        decision.reason = pause.unwrap_or_else(|| "Waiting its turn.".to_owned());
    }
    let is_timed = matches!(held_for, HeldFor::Debounce | HeldFor::Limit) && hold.waits_for.is_none();
    HoldView {
        can_discard: automations::find(tx, &decision.automation_id, Access::Manage).is_ok(),
        decision: decisions::view(tx, decision),
        until: is_timed.then_some(hold.due_at),
        waits_for_run_id: hold.waits_for.filter(|_| held_for == HeldFor::Limit),
        held_for,
    }
}

pub fn list(caller: &Caller, query: HoldQuery, window: PageOptions) -> TxFuture<'_, Page<HoldView>> {
    caller.read(move |tx| {
        let visibility = tx.actor.visibility(tx.catalog);
        let page = Hold::list(tx.conn, &visibility, query.automation_id.as_ref(), &window)?;
        Ok(page.map(|(decision, hold)| view(tx, decision, hold)))
    })
}

/// Returns `None` unless the decision is held.
pub fn of_decision(caller: &Caller, id: DecisionId) -> TxFuture<'_, Option<HoldView>> {
    caller.read(move |tx| {
        let decision = decisions::find(tx, &id)?;
        Ok(Hold::find(tx.conn, &id)?.map(|hold| view(tx, decision, hold)))
    })
}

pub async fn discard(caller: &Caller, id: DecisionId) -> Result<DecisionView> {
    let asked = id.clone();
    caller
        .write(move |tx| {
            let decision = decisions::find(tx, &asked)?;
            automations::find(tx, &decision.automation_id, Access::Manage)?;
            tx.conn.lock([decision.automation_id.as_str()])?;
            let hold = Hold::find(tx.conn, &asked)?
                .ok_or_else(|| Code::Conflict.because("This decision is not held."))?;
            hold.end(tx.conn, DecisionCause::DiscardedBy { person: tx.actor.name().to_owned() })?;
            tx.audit("discard", ("Decision", asked.as_str(), &decision.automation_name), (), ())
        })
        .await?;
    decisions::get(caller, id).await
}

/// Discards an automation's held decisions, and returns how many there were.
pub fn discard_all(caller: &Caller, id: AutomationId) -> TxFuture<'_, usize> {
    caller.write(move |tx| {
        let automation = automations::find(tx, &id, Access::Manage)?;
        let cause = DecisionCause::DiscardedBy { person: tx.actor.name().into() };
        let count = holds::discard_all(tx.conn, &id, cause)?;
        let after = json!({ "discarded": count });
        tx.audit("discard held", ("Automation", id.as_str(), &automation.name), (), after)?;
        Ok(count)
    })
}
