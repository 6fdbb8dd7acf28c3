//! Which branch is a repository's default. It is not stored, since every delivery names it.

use serde_json::json;

use super::prelude::*;
use super::recording;
use crate::store::ledger::deliveries::DeliveryRange;
use crate::store::models::Connection;

/// Jira's deliveries are logged under their repository too, and name no branch.
const RECENT_DELIVERIES: usize = 50;
/// Someone is waiting for the answer.
const HOST_PATIENCE: Duration = Duration::from_secs(3);

/// The default branch that the repository's newest deliveries name.
pub fn logged_default_branch(
    conn: &mut Conn,
    repository: &Connection,
    now: Timestamp,
) -> Result<Option<String>> {
    let mut range = DeliveryRange {
        team_id: Some(repository.team_id.clone()),
        owner_keys: vec![repository.owner_key.clone()],
        after: None,
        until: now,
    };
    range.after = range.beyond_newest(conn, RECENT_DELIVERIES as i64)?;
    let logged = range.read(conn, false, RECENT_DELIVERIES)?;
    let mut readings = logged.iter().rev().filter_map(|logged| recording::readings(logged, false)).flatten();
    Ok(readings.find_map(|reading| json!(reading.facts)["defaultBranch"].as_str().map(str::to_owned)))
}

impl Engine {
    /// `None` if the host is not connected, or does not answer in time.
    pub async fn ask_for_default_branch(&self, repository: &Connection) -> Option<String> {
        let catalog = self.catalog().await.ok()?;
        let opened = tokio::time::timeout(HOST_PATIENCE, self.open(&catalog, repository)).await.ok()?.ok()?;
        Some(opened.default_branch).filter(|name| !name.is_empty())
    }
}
