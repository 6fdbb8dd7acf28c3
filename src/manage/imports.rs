//! Registering many of a git host's repositories at once, and setting up their webhooks there.

use super::connections::{self, NewConnection};
use super::git_hosts::{self, host_unavailable};
use super::prelude::*;
use crate::clients::git_host::Host;
use crate::domain::repository::unambiguous;
use crate::domain::text::clip;
use crate::store::models::Connection;

/// Each webhook is a call or two to the host, made while the caller waits.
pub const MAX_AT_ONCE: usize = 100;

/// A repository that a git host lists, which may be imported.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Offered")]
pub struct HostRepository {
    pub full_name: String,
    pub archived: bool,
    /// Set if the repository is registered already.
    pub connection_id: Option<ConnectionId>,
    #[serde(skip)]
    id: i64,
}

/// A request to register several of a git host's repositories.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Import")]
pub struct ImportRequest {
    pub team_id: TeamId,
    /// Each repository's full name: `owner/name`, or on GitLab its whole path, as in `group/subgroup/project`.
    pub repositories: Vec<String>,
    /// By default true for a token, and false for an App, which has one webhook of its own.
    pub create_webhooks: Option<bool>,
}

/// The result of importing one repository.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Imported")]
pub struct ImportedRepository {
    pub full_name: String,
    pub connection_id: ConnectionId,
    /// False if it was registered before, in which case nothing was done.
    pub registered: bool,
    pub webhook_created: bool,
    pub webhook_error: Option<String>,
}

fn registered<'a>(catalog: &'a Catalog, host: &str, id: i64, full_name: &str) -> Option<&'a Connection> {
    let is_it = |connection: &&Connection| {
        connection.is_called(host, full_name)
            || (connection.host == host && connection.app_repository_id == Some(id))
    };
    catalog.connections.values().find(is_it)
}

/// Lists the repositories that the host's credential can see, by name.
pub async fn offered(caller: &Caller, id: GitHostId) -> Result<Vec<HostRepository>> {
    let host = git_hosts::get(caller, id).await?.host;
    let listed = git_hosts::client(caller, &host).await?.repositories().await.map_err(host_unavailable)?;
    caller
        .read(move |tx| {
            let offer = |listed: crate::clients::git_host::RepositorySummary| HostRepository {
                connection_id: registered(tx.catalog, &host, listed.id, &listed.full_name)
                    .map(|connection| connection.id.clone()),
                full_name: listed.full_name,
                archived: listed.archived,
                id: listed.id,
            };
            Ok(listed.into_iter().map(offer).collect())
        })
        .await
}

/// Registers all the repositories or none. A webhook that the host refuses is reported, and can be tried again alone.
pub async fn import(
    caller: &Caller,
    id: GitHostId,
    import: ImportRequest,
) -> Result<Vec<ImportedRepository>> {
    let saved = git_hosts::get(caller, id.clone()).await?;
    if !(1..=MAX_AT_ONCE).contains(&import.repositories.len()) {
        return Err(
            Code::InvalidRequest.at("repositories", format!("choose between 1 and {MAX_AT_ONCE} at a time"))
        );
    }
    let mut chosen = offered(caller, id).await?;
    let names =
        |repository: &HostRepository, typed: &String| repository.full_name.eq_ignore_ascii_case(typed.trim());
    if let Some(unknown) =
        import.repositories.iter().find(|typed| !chosen.iter().any(|repository| names(repository, typed)))
    {
        let why =
            format!("{} shows the credential no repository called {}", saved.host, clip(unknown.trim(), 200));
        return Err(Code::InvalidRequest.at("repositories", why));
    }
    chosen.retain(|repository| import.repositories.iter().any(|typed| names(repository, typed)));
    let (host, url, team_id) = (saved.host.clone(), saved.url, import.team_id);
    let register = caller.configure(move |tx| {
        let one = |HostRepository { full_name, id, .. }| {
            let earlier = registered(tx.catalog, &host, id, &full_name);
            let url = unambiguous(&format!("{url}/{full_name}"));
            let new = NewConnection { team_id: team_id.clone(), url, secret: None };
            let (connection_id, registered) = match earlier {
                Some(earlier) => (earlier.id.clone(), false),
                None => (connections::register(tx, new, Some(id))?.0, true),
            };
            Ok(ImportedRepository {
                full_name,
                connection_id,
                registered,
                webhook_created: false,
                webhook_error: None,
            })
        };
        chosen.into_iter().map(one).collect::<Result<Vec<_>>>()
    });
    let mut imported = register.await?;
    if import.create_webhooks.unwrap_or(saved.app_id.is_none()) {
        let client = git_hosts::client(caller, &saved.host).await?;
        for one in imported.iter_mut().filter(|one| one.registered) {
            one.webhook_error = create_webhook(caller, &client, one.connection_id.clone())
                .await
                .err()
                .map(|problem| problem.to_string());
            one.webhook_created = one.webhook_error.is_none();
        }
    }
    Ok(imported)
}

/// Creates the repository's webhook on its host, or gives the one that is there the current secret.
pub async fn set_webhook(caller: &Caller, id: ConnectionId) -> Result<()> {
    let asked = id.clone();
    let host = caller.read(move |tx| Ok(connections::find(tx, &asked, Access::Manage)?.host.clone())).await?;
    create_webhook(caller, &git_hosts::client(caller, &host).await?, id).await
}

async fn create_webhook(caller: &Caller, client: &Host, id: ConnectionId) -> Result<()> {
    let read = caller.read(move |tx| {
        let (connection, endpoint) =
            (connections::find(tx, &id, Access::Manage)?, connections::endpoint(tx, &id)?);
        let secret = endpoint.secrets(&tx.app_state.vault, tx.now)?.into_iter().next();
        let url = super::endpoints::view(tx, endpoint).webhook_url.unwrap_or_default();
        Ok((connection.clone(), url, secret.ok_or_else(|| Problem::not_found("secret"))?))
    });
    let (connection, url, secret) = read.await?;
    let repository = client.open(&connection.name_on_host()).await.map_err(host_unavailable)?;
    repository.set_webhook(&url, &secret).await.map_err(host_unavailable)?;
    caller
        .audit(
            AuditAction::SetWebhook,
            (AuditKind::Connection, connection.id.as_str(), &connection.full_name),
            Value::Null,
        )
        .await
}
