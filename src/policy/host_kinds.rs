//! Which kinds of git host an automation listens to, for the words that suit it.

use super::launch;
use crate::domain::git::HostKind;
use crate::store::catalog::Catalog;
use crate::store::models::Automation;

/// Each kind once. A host of which nothing is known counts as GitHub.
pub fn heard_by(catalog: &Catalog, automation: &Automation) -> Vec<HostKind> {
    let own = automation.connection_id.as_ref().and_then(|id| catalog.connections.get(id));
    let repositories = launch::repositories_by_pattern(catalog, automation).into_iter().chain(own);
    let mut kinds = Vec::from_iter(
        repositories.map(|repository| catalog.host_kind(repository).unwrap_or(HostKind::GitHub)),
    );
    kinds.sort();
    kinds.dedup();
    kinds
}
