//! The stored events that a run reads: the one that started it, and those of its batch.

use serde_json::Value;

use crate::domain::batch;
use crate::domain::placeholder::BATCH_ROOT;
use crate::domain::problem::Result;
use crate::domain::sources::Occurrence;
use crate::domain::steps::Steps;
use crate::store::ledger::batch_events;
use crate::store::ledger::decisions::PackedOccurrence;
use crate::store::ledger::runs::Run;
use crate::store::{Conn, QueryResult};

/// A run's events, before they are parsed.
pub(super) struct PackedEvents {
    first: Box<PackedOccurrence>,
    /// Empty unless the run is a batch's, and a step may read that.
    gathered: Vec<PackedOccurrence>,
    reads_batch: bool,
}

impl PackedEvents {
    pub fn of(conn: &mut Conn, run: &Run, steps: &Steps) -> QueryResult<Self> {
        let (first, reads_batch) =
            (Box::new(PackedOccurrence::of(conn, &run.decision_id)?), steps.reads_batch());
        // A command is given the batch without asking.
        let gathered = match reads_batch || steps.works_on_files() {
            true => batch_events::occurrences(conn, &run.decision_id)?,
            false => Vec::new(),
        };
        Ok(Self { first, gathered, reads_batch })
    }

    pub fn body_bytes(&self) -> usize {
        let copies = if self.reads_batch && self.gathered.is_empty() { 2 } else { 1 };
        copies * self.first.body_bytes()
            + self.gathered.iter().map(PackedOccurrence::body_bytes).sum::<usize>()
    }

    /// The first event, and its source's keys with `batch` among them.
    pub fn unpack(self) -> Result<(Occurrence, Value)> {
        let element = |event: &Occurrence, at| {
            batch::element(event.keys_with_request(), event.payload.json().clone(), at)
        };
        let (arrived_at, first) = (self.first.created_at, self.first.unpack()?);
        let mut keys = first.facts.placeholder_keys(first.payload.json());
        if !self.gathered.is_empty() {
            let unpack = |packed: PackedOccurrence| {
                let at = packed.created_at;
                packed.unpack().map(|event| element(&event, at))
            };
            keys[BATCH_ROOT] = self.gathered.into_iter().map(unpack).collect::<Result<Value>>()?;
        } else if self.reads_batch && keys.get(BATCH_ROOT).is_none() {
            // A trigger's sender may have a key of that name, which keeps its meaning while nothing is gathered.
            keys[BATCH_ROOT] = Value::Array(vec![element(&first, arrived_at)]);
        }
        Ok((first, keys))
    }
}
