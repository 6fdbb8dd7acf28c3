//! The rules of an automation's batches, which follow from its limits and from what its template does with `batch`.

use crate::domain::guards::batching::Batching;
use crate::domain::limits::Limits;
use crate::store::catalog::Catalog;
use crate::store::models::Automation;

/// A batch is full once its run could not work through more events, so that none fails for its size.
pub fn rules(catalog: &Catalog, automation: &Automation) -> Batching {
    let limits = automation.limits.0;
    let version = catalog.active_version(&automation.template_id).ok();
    let reading = version.filter(|version| version.steps.reads_batch());
    let room = reading.and_then(|version| version.steps.batch_room(limits.run_budget));
    let batch_max_events = limits.batch_max_events.min(room.unwrap_or(u32::MAX));
    Batching::of(Limits { batch_max_events, ..limits }, reading.is_some())
}
