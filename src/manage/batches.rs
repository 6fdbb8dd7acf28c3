//! The batches that held events wait in: how they stand, and starting one early.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::prelude::*;
use super::{automations, decisions};
use crate::domain::guards::batching::Batching;
use crate::domain::guards::holding::HeldFor;
use crate::domain::keys::Key;
use crate::store::ledger::batch_lines::{self, Front};
use crate::store::ledger::holds::Hold;

/// Reads the front of each line once, however many of its events it is asked about.
#[derive(Default)]
pub(super) struct Fronts(HashMap<Key, Option<Front>>);

impl Fronts {
    /// The batch that a held decision is in, if that is the next of its line to go.
    pub fn batch_of(&mut self, tx: &mut Transaction<'_>, hold: &Hold) -> Result<Option<&Front>> {
        let catalog = tx.catalog;
        let Some(automation) = catalog.automations.get(&hold.automation_id).filter(|_| hold.is_gathered())
        else {
            return Ok(None);
        };
        let front = match self.0.entry(hold.line.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let version = catalog.active_version(&automation.template_id);
                let reads_batch = version.is_ok_and(|version| version.steps.reads_batch());
                new.insert(Front::of(
                    tx.conn,
                    &hold.line,
                    Batching::of(automation.limits.0, reads_batch),
                    tx.now,
                )?)
            }
        };
        Ok(front.as_ref().filter(|front| front.has(&hold.decision_id)))
    }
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
        let mut fronts = Fronts::default();
        let is_gathering = |front: &&Front| front.holds[0].held_for == HeldFor::Batch;
        let Some(front) = fronts.batch_of(tx, &hold)?.filter(is_gathering) else {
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
