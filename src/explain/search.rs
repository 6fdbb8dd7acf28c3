//! One search over automations, endpoints, deliveries, decisions and runs. It reads names and facts, never a body.

use serde::Deserialize;

use super::prelude::*;
use crate::manage::automations::{self, AutomationQuery, AutomationView};
use crate::manage::decisions::{self, DecisionQuery, DecisionView};
use crate::manage::deliveries::{self, DeliveryQuery, DeliveryView};
use crate::manage::endpoints::{self, EndpointQuery, EndpointView};
use crate::manage::runs::{self, RunView};
use crate::store::ledger::runs::RunFilter;
use crate::store::ledger::{Page, PageOptions};

pub const HITS_OF_EACH: usize = 8;
/// A run's summary has only this much of a commit's id.
const SHORT_COMMIT: usize = 7;
const WHOLE_COMMIT: usize = 40;

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchQuery {
    #[serde(default)]
    pub q: String,
}

/// The newest matches of each kind. A `next` says that its own list has more.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Hits")]
pub struct SearchResults {
    pub automations: Page<AutomationView>,
    pub endpoints: Page<EndpointView>,
    pub deliveries: Page<DeliveryView>,
    pub decisions: Page<DecisionView>,
    pub runs: Page<RunView>,
}

fn none<T>() -> Page<T> {
    Page { items: Vec::new(), next: None }
}

/// Each kind is found through its own list, so a hit is exactly what the reader could have paged to.
pub async fn find(caller: &Caller, SearchQuery { q }: SearchQuery) -> Result<SearchResults> {
    if q.trim().is_empty() {
        return Ok(SearchResults {
            automations: none(),
            endpoints: none(),
            deliveries: none(),
            decisions: none(),
            runs: none(),
        });
    }
    // A short text of digits alone is more likely an order's or a ticket's number.
    let is_number = q.trim().len() < WHOLE_COMMIT && q.trim().chars().all(|c| c.is_ascii_digit());
    let is_commit = !is_number && q.trim().len() <= 64 && q.trim().chars().all(|c| c.is_ascii_hexdigit());
    let in_summary = if is_commit { q.trim().chars().take(SHORT_COMMIT).collect() } else { q.clone() };
    let (q, window) = (|| Some(q.clone()), || PageOptions::first(HITS_OF_EACH).with_scan_limit());
    Ok(SearchResults {
        automations: automations::list(caller, AutomationQuery { q: q(), ..Default::default() }, window())
            .await?
            .page,
        endpoints: endpoints::list(caller, EndpointQuery { q: q(), ..Default::default() }, window()).await?,
        deliveries: deliveries::list(caller, DeliveryQuery { q: q(), ..Default::default() }, window())
            .await?,
        decisions: decisions::list(caller, DecisionQuery { q: q(), ..Default::default() }, window()).await?,
        runs: runs::list(caller, RunFilter { search: Some(in_summary), ..Default::default() }, window())
            .await?,
    })
}
