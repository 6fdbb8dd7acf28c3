//! Listing and discarding held decisions, and the alerts that tell of them.

use super::automations;
use super::batches::{WaitingBatch, WaitingBatches};
use super::decisions::{self, DecisionView};
use super::prelude::*;
use crate::domain::guards::DecisionCause;
use crate::domain::guards::holding::HeldFor;
use crate::outbox::limit_alerts::is_of_waiting_for_cap;
use crate::policy::pauses;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::holds::{self, Hold};
use crate::store::ledger::polls;

const MAX_NOTICES: usize = 3;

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
    /// How many events its batch has, if it is in the next batch of its line.
    pub batch_events: Option<usize>,
    pub can_discard: bool,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HoldQuery {
    pub automation_id: Option<AutomationId>,
}

/// Only the first decision in a line is judged again, so what the others wait for is worked out here.
fn view(
    tx: &mut Transaction<'_>,
    waiting: &mut WaitingBatches,
    mut decision: Decision,
    mut hold: Hold,
) -> Result<HoldView> {
    let batch = waiting.of(tx, &hold)?;
    // The events of a batch wait for whatever its first one does.
    if let Some(WaitingBatch { front, cause }) = batch {
        (hold, decision.cause) = (front.holds[0].clone(), cause.clone().map(Json));
    }
    let front = batch.map(|batch| &batch.front);
    let pause = pauses::covering(tx.catalog, decision.team_id.as_ref(), &decision.automation_id);
    let automation = tx.catalog.automations.get(&decision.automation_id);
    let stop = automation.and_then(|automation| automation.failure_stop.as_deref());
    let held_for = match hold.held_for {
        _ if stop.is_some() => HeldFor::SwitchedOff,
        _ if pause.is_some() => HeldFor::Pause,
        HeldFor::Debounce if tx.now < hold.quiet_at => HeldFor::Debounce,
        HeldFor::Batch if batch.is_some() => HeldFor::Batch,
        stored @ (HeldFor::Limit | HeldFor::Lookup | HeldFor::Fault) => stored,
        _ => HeldFor::Turn,
    };
    let present_reason = (held_for != hold.held_for).then(|| {
        let off = stop.map(|stop| DecisionCause::OffAfterFailures { failures: stop.failures }.explanation());
        off.or(pause).unwrap_or_else(|| "Waiting its turn.".into())
    });
    let gives_way = matches!(decision.cause.as_deref(), Some(DecisionCause::BehindEarlier));
    let held_for = if gives_way && held_for == HeldFor::Limit { HeldFor::Turn } else { held_for };
    let is_timed = matches!(held_for, HeldFor::Debounce | HeldFor::Limit) && hold.waits_for.is_none();
    let can_discard = automations::find(tx, &decision.automation_id, Access::Manage).is_ok();
    let mut decision = decisions::view(tx, decision);
    decision.reason = present_reason.unwrap_or(decision.reason);
    let batch_due_at = front.filter(|_| held_for == HeldFor::Batch).map(|front| front.batch.due_at);
    Ok(HoldView {
        can_discard,
        decision,
        batch_events: front.map(|front| front.batch.events),
        until: is_timed.then_some(hold.due_at).or(batch_due_at),
        waits_for_run_id: hold.waits_for.filter(|_| held_for == HeldFor::Limit),
        held_for,
    })
}

impl HoldView {
    /// Whether the reader can have its batch start before its time.
    pub fn can_start_batch(&self) -> bool {
        self.can_discard && self.held_for == HeldFor::Batch && self.batch_events.is_some()
    }
}

pub fn list(caller: &Caller, query: HoldQuery, window: PageOptions) -> TxFuture<'_, Page<HoldView>> {
    caller.read(move |tx| {
        let visibility = tx.actor.visibility(tx.catalog);
        let page = Hold::list(tx.conn, &visibility, query.automation_id.as_ref(), &window)?;
        let mut waiting = WaitingBatches::default();
        page.try_map(|(decision, hold)| view(tx, &mut waiting, decision, hold))
    })
}

/// Returns `None` unless the decision is held.
pub fn of_decision(caller: &Caller, id: DecisionId) -> TxFuture<'_, Option<HoldView>> {
    caller.read(move |tx| {
        let decision = decisions::find(tx, &id)?;
        Hold::find(tx.conn, &id)?
            .map(|hold| view(tx, &mut WaitingBatches::default(), decision, hold))
            .transpose()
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
            tx.audit(
                AuditAction::Discard,
                (AuditKind::Decision, asked.as_str(), &decision.automation_name),
                (),
                (),
            )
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
        tx.audit(
            AuditAction::DiscardHeld,
            (AuditKind::Automation, id.as_str(), &automation.name),
            (),
            after,
        )?;
        Ok(count)
    })
}

/// Leaves an automation that its failures switched off as if a person had: it discards what it holds, and ignores
/// what arrives. Returns how many decisions were discarded.
pub fn stop_holding(caller: &Caller, id: AutomationId) -> TxFuture<'_, usize> {
    caller.configure(move |tx| {
        let mut automation = automations::find(tx, &id, Access::Manage)?.clone();
        if automation.failure_stop.take().is_none() {
            return Err(Code::Conflict
                .because("Only an automation that its failures switched off holds what arrives, and this one does not."));
        }
        (automation.revision, automation.updated_at) = (automation.revision + 1, tx.now);
        automation.save(tx.conn)?;
        polls::align(tx.conn, &automation, tx.now)?;
        let cause = DecisionCause::DiscardedBy { person: tx.actor.name().into() };
        let count = holds::discard_all(tx.conn, &id, cause)?;
        dismiss_switched_off(tx, &id)?;
        let after = json!({ "discarded": count });
        tx.audit(AuditAction::StopHolding, (AuditKind::Automation, id.as_str(), &automation.name), (), after)?;
        Ok(count)
    })
}

pub(super) fn dismiss_switched_off(tx: &mut Transaction<'_>, id: &AutomationId) -> Result<()> {
    dismiss(tx, id, &[AlertKind::SwitchedOff])
}

/// For an automation that is being deleted, whose page they lead to.
pub(super) fn dismiss_limit_alerts(tx: &mut Transaction<'_>, id: &AutomationId) -> Result<()> {
    dismiss(tx, id, &[AlertKind::SwitchedOff, AlertKind::Dropped, AlertKind::DailyCap, AlertKind::Budget])
}

fn dismiss(tx: &mut Transaction<'_>, id: &AutomationId, kinds: &[AlertKind]) -> Result<()> {
    for alert in Alert::open_about(tx.conn, id.as_str())?.iter().filter(|alert| kinds.contains(&alert.kind)) {
        Alert::dismiss(tx.conn, &alert.key)?;
    }
    Ok(())
}

/// An open alert about events that an automation's limits have dropped or keep waiting.
pub struct LimitNotice {
    pub text: String,
    pub are_waiting: bool,
}

pub fn limit_notices(caller: &Caller, id: AutomationId) -> TxFuture<'_, Vec<LimitNotice>> {
    caller.read(move |tx| {
        // Alerts are the managing team's, and other teams may read the automations of a shared repository.
        let team = tx.catalog.team_of(&automations::find(tx, &id, Access::Read)?.owner());
        if !tx.actor.visibility(tx.catalog).covers(team.map(|team| &team.id), None) {
            return Ok(Vec::new());
        }
        let notice = |alert: Alert| {
            let are_waiting = alert.kind == AlertKind::Backlog || is_of_waiting_for_cap(&alert);
            let are_dropped =
                matches!(alert.kind, AlertKind::Dropped | AlertKind::DailyCap | AlertKind::Budget);
            (alert.count > 0 && (are_waiting || are_dropped))
                .then_some(LimitNotice { text: alert.text, are_waiting })
        };
        Ok(Alert::open_about(tx.conn, id.as_str())?
            .into_iter()
            .filter_map(notice)
            .take(MAX_NOTICES)
            .collect())
    })
}
