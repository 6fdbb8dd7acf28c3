//! The batches that held events wait in: how they stand, and starting one early.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::prelude::*;
use super::{automations, decisions};
use crate::domain::guards::DecisionCause;
use crate::domain::guards::holding::HeldFor;
use crate::domain::keys::Key;
use crate::domain::status::{DecisionState, Lineages};
use crate::policy::batches;
use crate::store::ledger::batch_lines::{self, Front};
use crate::store::ledger::holds::Hold;

/// The next batch of a line, with what its first event waits for.
pub(super) struct WaitingBatch {
    pub front: Front,
    pub cause: Option<DecisionCause>,
}

/// Reads the next batch of each line once, however many of its events it is asked about.
#[derive(Default)]
pub(super) struct WaitingBatches(HashMap<Key, Option<WaitingBatch>>);

impl WaitingBatches {
    /// The batch that a held decision is in, if that is the next of its line to go.
    pub fn of(&mut self, tx: &mut Transaction<'_>, hold: &Hold) -> Result<Option<&WaitingBatch>> {
        let catalog = tx.catalog;
        let Some(automation) = catalog.automations.get(&hold.automation_id).filter(|_| hold.is_gathered())
        else {
            return Ok(None);
        };
        let next = match self.0.entry(hold.line.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let front = Front::of(tx.conn, &hold.line, batches::rules(catalog, automation), tx.now)?;
                let cause = front.as_ref().map(|front| front.holds[0].cause(tx.conn)).transpose()?.flatten();
                new.insert(front.map(|front| WaitingBatch { front, cause }))
            }
        };
        Ok(next.as_ref().filter(|next| next.front.has(&hold.decision_id)))
    }
}

/// Only the first event of a batch is judged again, so the others are given what that one waits for now.
pub(super) fn explain_followers(tx: &mut Transaction<'_>, found: &mut Lineages) -> Result<()> {
    let follows = |decision: &&mut DecisionState| {
        matches!(decision.cause, Some(DecisionCause::Gathering { until: None, .. }))
    };
    let mut followers =
        HashMap::<_, _>::from_iter(found.all_mut().filter(follows).map(|it| (it.id.clone(), it)));
    let (holds, mut waiting) =
        (batch_lines::holds_of(tx.conn, &Vec::from_iter(followers.keys()))?, WaitingBatches::default());
    for hold in holds {
        let Some(decision) = followers.remove(&hold.decision_id) else { continue };
        let cause = match (waiting.of(tx, &hold)?, decision.cause.take()) {
            (Some(batch), _) => batch.cause.clone(),
            (None, Some(DecisionCause::Gathering { scope, .. })) => {
                Some(DecisionCause::BehindOthers { scope })
            }
            (None, own) => own,
        };
        decision.reason = cause.as_ref().map(DecisionCause::sentence).unwrap_or_default();
        decision.cause = cause;
    }
    Ok(())
}

/// A batch that has stopped gathering.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ClosedBatch {
    /// How many events are in it.
    pub events: usize,
}

/// Ends the window of the batch that a held decision is in. The batch then meets the guards as it always does.
pub fn start(caller: &Caller, id: DecisionId) -> TxFuture<'_, ClosedBatch> {
    caller.write(move |tx| {
        let decision = decisions::find(tx, &id)?;
        let automation = automations::find(tx, &decision.automation_id, Access::Manage)?;
        automations::check_gate(tx, automation)?;
        tx.conn.lock([automation.id.as_str()])?;
        let not_gathered = || Code::Conflict.because("This decision does not wait in a batch.");
        let hold = Hold::find(tx.conn, &id)?.filter(Hold::is_gathered).ok_or_else(not_gathered)?;
        let mut waiting = WaitingBatches::default();
        let is_gathering = |front: &&Front| front.holds[0].held_for == HeldFor::Batch;
        let Some(front) = waiting.of(tx, &hold)?.map(|batch| &batch.front).filter(is_gathering) else {
            return Err(Code::Conflict
                .because("Its batch waits for something other than its time. The Held page says for what."));
        };
        batch_lines::hurry(tx.conn, &hold.line, tx.now)?;
        let closed = ClosedBatch { events: front.batch.events };
        let about = (AuditKind::Automation, automation.id.as_str(), automation.name.as_str());
        tx.audit(AuditAction::StartBatch, about, (), json!(closed))?;
        Ok(closed)
    })
}
