//! Counting refused calls in memory, so that a flood costs one write every few seconds.

use std::collections::{BTreeMap, HashSet};

use parking_lot::Mutex;

use super::prelude::*;
use crate::domain::refusal::RefusalCause;
use crate::store::Json;
use crate::store::ledger::refusals::Refusal;

#[derive(Default)]
pub struct Refusals {
    /// Sorted by the table's key, so that two replicas adding to the same rows cannot deadlock.
    unstored: Mutex<BTreeMap<(EndpointId, Timestamp, String), Refusal>>,
    seen: Mutex<HashSet<(EndpointId, Timestamp, Code)>>,
    /// Held while counts are on their way to the database, so that whoever reads them next waits for those too.
    storing: tokio::sync::Mutex<()>,
}

impl Refusals {
    /// Returns whether this is the endpoint's first refusal of the hour with its code.
    pub fn count(&self, endpoint: &EndpointId, cause: RefusalCause, now: Timestamp) -> bool {
        let (hour, problem) = (now.start_of_hour(), cause.problem());
        self.unstored
            .lock()
            .entry((endpoint.clone(), hour, problem.to_string()))
            .and_modify(|row| (row.calls, row.last_at) = (row.calls + 1, now))
            .or_insert_with(|| Refusal {
                endpoint_id: endpoint.clone(),
                hour,
                reason: problem.to_string(),
                calls: 1,
                last_at: now,
                cause: Some(Json(cause)),
            });
        self.seen.lock().insert((endpoint.clone(), hour, problem.code))
    }
}

impl Engine {
    pub async fn store_refusals(&self) -> Result<()> {
        let _one_at_a_time = self.refusals.storing.lock().await;
        self.alert_refused_calls().await?;
        self.clear_alerts_of_deleted_endpoints().await?;
        let this_hour = self.app_state.clock.now().start_of_hour();
        self.refusals.seen.lock().retain(|(_, hour, _)| *hour == this_hour);
        let rows = std::mem::take(&mut *self.refusals.unstored.lock());
        if rows.is_empty() {
            return Ok(());
        }
        self.app_state.store.write(move |conn| Ok(rows.values().try_for_each(|row| row.add(conn))?)).await
    }
}
