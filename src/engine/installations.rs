//! Making repositories inactive when the host's App can no longer reach them, and active when it can again.

use std::collections::BTreeSet;

use serde_json::json;

use super::prelude::*;
use crate::domain::audit::{AuditAction, AuditDetail, AuditKind};
use crate::domain::git::installation::{InstallationChange, InstallationDeed};
use crate::outbox::retired;
use crate::store::Json;
use crate::store::ledger::audit::AuditEntry;
use crate::store::models::Connection;

/// A repository that has taken over a listed name is told from the one that had it by its id.
fn concerns(change: &InstallationChange, repository: &Connection) -> bool {
    let is_it = |(id, name): &(Option<i64>, String)| match repository.app_repository_id.zip(*id) {
        Some((known, listed)) => known == listed,
        None => repository.vouched_name().eq_ignore_ascii_case(name),
    };
    let owner = repository.vouched_name().split('/').next().unwrap_or_default();
    // One that only its own webhook has ever spoken of may not be in the installation.
    let may_be_in_it = repository.app_repository_id.is_some() || repository.host_repository_id.is_none();
    change.listed.iter().any(is_it)
        || repository
            .installation
            .as_ref()
            .is_some_and(|known| known.id == change.id && change.account.is_some())
        || (may_be_in_it
            && change.account.as_ref().is_some_and(|account| account.eq_ignore_ascii_case(owner)))
}

/// With a webhook of its own and a token for its host, a repository loses nothing with the App.
fn needs_the_app(catalog: &Catalog, repository: &Connection) -> bool {
    let has_token = catalog.host_called(&repository.host).is_ok_and(|host| host.app_id.is_none());
    !has_token || repository.host_repository_id.is_none()
}

/// The repositories of a host that the change alters, as it leaves them.
fn changed(catalog: &Catalog, host: &str, change: &InstallationChange) -> Vec<Connection> {
    let after = |repository: &Connection| {
        let is_spared =
            matches!(change.deed, InstallationDeed::Retired(_)) && !needs_the_app(catalog, repository);
        let known = repository.installation.as_deref().copied();
        let (installation, active) = change.apply(known, repository.active).filter(|_| !is_spared)?;
        (known != Some(installation)).then(|| Connection {
            installation: Some(Json(installation)),
            active,
            ..repository.clone()
        })
    };
    let on_host = catalog.connections.values().filter(|repository| repository.host == host);
    on_host.filter(|repository| concerns(change, repository)).filter_map(after).collect()
}

fn audit_entry(repository: &Connection, now: Timestamp) -> AuditEntry {
    let (action, reason) = match repository.retirement() {
        Some(cause) => (AuditAction::SwitchOff, cause.in_words()),
        None => (AuditAction::SwitchOn, "the GitHub App got its access back"),
    };
    AuditEntry {
        id: AuditId::new(now),
        actor: "Sluicegate".to_owned(),
        action,
        entity: AuditKind::Connection,
        entity_id: repository.id.to_string(),
        name: repository.full_name.clone(),
        detail: Json(AuditDetail::between(
            &json!({ "active": !repository.active }),
            &json!({ "active": repository.active, "reason": reason }),
        )),
        created_at: now,
    }
}

impl Engine {
    /// Takes in a change that came under the App secret of `host`. Doing so twice changes nothing more.
    pub(super) async fn follow_installation(&self, host: String, change: InstallationChange) -> Result<()> {
        if changed(&*self.catalog().await?, &host, &change).is_empty() {
            return Ok(());
        }
        let now = self.app_state.clock.now();
        let follow = move |conn: &mut Conn, catalog: &Catalog| {
            let (repositories, mut teams) = (changed(catalog, &host, &change), BTreeSet::new());
            for repository in &repositories {
                let before = catalog.connection(&repository.id)?;
                repository.save(conn)?;
                if repository.active != before.active {
                    audit_entry(repository, now).insert(conn)?;
                }
                if repository.retirement() != before.retirement() {
                    teams.insert(&repository.team_id);
                }
            }
            for team in teams {
                retired::count(conn, catalog, now, team, &repositories)?;
            }
            Ok(())
        };
        self.app_state.store.configure(follow).await
    }
}
