//! Counting refused calls in memory, so that a flood costs one write every few seconds.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use super::Engine;
use crate::domain::ids::EndpointId;
use crate::domain::problem::{Code, Problem};
use crate::domain::time::Timestamp;
use crate::store::ledger::refusals::Refusal;

/// An endpoint, an hour and a reason.
type Heading = (EndpointId, Timestamp, String);

#[derive(Default)]
pub struct Refusals {
    /// How many calls, and when the last came.
    counts: Mutex<HashMap<Heading, (i64, Timestamp)>>,
    seen: Mutex<HashSet<(EndpointId, Timestamp, Code)>>,
}

impl Refusals {
    /// Says whether this is the hour's first refusal with its code. The problem must not quote the call, or a
    /// stranger could add rows at will.
    pub fn count(&self, endpoint: &EndpointId, problem: &Problem, now: Timestamp) -> bool {
        let hour = now.start_of_hour();
        let heading = (endpoint.clone(), hour, problem.detail.clone());
        self.counts.lock().entry(heading).and_modify(|count| *count = (count.0 + 1, now)).or_insert((1, now));
        self.seen.lock().insert((endpoint.clone(), hour, problem.code))
    }
}

impl Engine {
    pub async fn store_refusals(&self) -> Result<(), Problem> {
        let this_hour = self.app_state.clock.now().start_of_hour();
        self.refusals.seen.lock().retain(|(_, hour, _)| *hour == this_hour);
        let mut counts: Vec<_> = self.refusals.counts.lock().drain().collect();
        if counts.is_empty() {
            return Ok(());
        }
        // In one order, so that two replicas adding to the same rows cannot deadlock.
        counts.sort();
        let rows = counts.into_iter().map(|((endpoint_id, hour, reason), (calls, last_at))| Refusal {
            endpoint_id,
            hour,
            reason,
            calls,
            last_at,
        });
        self.app_state.store.write(move |conn| Ok(rows.into_iter().try_for_each(|row| row.add(conn))?)).await
    }
}
