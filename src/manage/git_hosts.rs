//! Connecting git hosts: where each one's API is, and the token or App that runs act as.

use std::time::Duration;

use super::audit::noting_secret;
use super::integrations::ConnectionTest;
use super::prelude::*;
use crate::clients::git_host::{Features, Host};
use crate::domain::git::HostKind;
use crate::domain::http::BaseUrl;
use crate::domain::repository;
use crate::domain::text;
use crate::store::models::GitHost;

const MAX_HOSTS: usize = 20;
const MAX_SECRET_BYTES: usize = 8192;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitHostView {
    pub id: GitHostId,
    pub host: String,
    pub kind: HostKind,
    pub url: String,
    pub api_url: String,
    /// Null if the credential is a token.
    pub app_id: Option<String>,
    /// How many repositories are registered on this host.
    pub repositories: usize,
    pub updated_at: Timestamp,
}

/// A new git host, or the members that an update changes. Without a credential, the stored one stays.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GitHostDraft {
    pub url: Option<String>,
    /// Not needed for github.com or gitlab.com.
    pub kind: Option<HostKind>,
    /// An empty URL means the default for the kind.
    pub api_url: Option<String>,
    pub token: Option<Secret>,
    pub app_id: Option<serde_json::Value>,
    pub private_key: Option<Secret>,
}

fn view(tx: &Transaction<'_>, saved: &GitHost) -> GitHostView {
    let GitHost { id, host, kind, url, api_url, app_id, updated_at, .. } = saved.clone();
    let repositories = tx.catalog.connections.values().filter(|connection| connection.host == host).count();
    GitHostView { id, host, kind, url, api_url, app_id, repositories, updated_at }
}

fn find<'a>(tx: &Transaction<'a>, id: &GitHostId) -> Result<&'a GitHost> {
    tx.actor.require_admin()?;
    tx.catalog.git_host(id)
}

pub fn list(caller: &Caller) -> TxFuture<'_, Vec<GitHostView>> {
    caller.read(|tx| {
        tx.actor.require_admin()?;
        Ok(tx.catalog.git_hosts.values().rev().map(|host| view(tx, host)).collect())
    })
}

pub fn get(caller: &Caller, id: GitHostId) -> TxFuture<'_, GitHostView> {
    caller.read(move |tx| Ok(view(tx, find(tx, &id)?)))
}

pub fn create(caller: &Caller, draft: GitHostDraft) -> TxFuture<'_, GitHostView> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        if tx.catalog.git_hosts.len() >= MAX_HOSTS {
            return Err(Code::Conflict.because(format!("At most {MAX_HOSTS} git hosts may be connected.")));
        }
        save(tx, None, draft)
    })
}

pub fn update(caller: &Caller, id: GitHostId, draft: GitHostDraft) -> TxFuture<'_, GitHostView> {
    caller.configure(move |tx| save(tx, Some(find(tx, &id)?), draft))
}

/// The host as the draft would leave it.
fn drafted(tx: &Transaction<'_>, before: Option<&GitHost>, mut draft: GitHostDraft) -> Result<GitHost> {
    let typed = super::required("url", draft.url.take().or(before.map(|before| before.url.clone())))?;
    let (host, url) = repository::origin(&typed).map_err(|_| {
        Code::InvalidRequest.at("url", "must be the host's address with no path, such as https://github.com")
    })?;
    let id = before.map_or_else(|| GitHostId::new(tx.now), |before| before.id.clone());
    if tx.catalog.host_called(&host).is_ok_and(|other| other.id != id) {
        return Err(Code::Conflict.at("url", format!("{host} is already connected")));
    }
    let known = HostKind::of_service(&host);
    // Otherwise one service would be sent the other's token.
    if let Some((known, chosen)) = known.zip(draft.kind).filter(|(known, chosen)| known != chosen) {
        let why = format!(
            "{host} is {}, so choose that or give the address of your {}",
            known.title(),
            chosen.title()
        );
        return Err(Code::InvalidRequest.at("kind", why));
    }
    let kind = known.or(draft.kind).or(before.map(|before| before.kind));
    let kind = kind.ok_or_else(|| {
        Code::InvalidRequest.at("kind", "must say whether it is github, gitlab, gitea or forgejo")
    })?;
    let kept = before
        .filter(|before| before.api_url != before.kind.api_url(&before.url))
        .map(|before| before.api_url.clone());
    let api_url = match draft.api_url.take().or(kept).filter(|typed| !typed.trim().is_empty()) {
        Some(typed) => BaseUrl::try_from(typed)
            .map_err(|why| Code::InvalidRequest.at("apiUrl", why))?
            .as_str()
            .to_owned(),
        None => kind.api_url(&url),
    };
    let (app_id, secret) = match (credential(draft)?, before) {
        (Some((app_id, secret)), _) => (app_id, tx.app_state.vault.seal(id.as_str(), &secret)?),
        (None, Some(before))
            if before.url == url
                && (before.api_url == api_url || api_url.starts_with(&format!("{url}/api/"))) =>
        {
            (before.app_id.clone(), before.secret.clone())
        }
        (None, Some(before)) => {
            let field = if before.app_id.is_some() { "privateKey" } else { "token" };
            return Err(Code::InvalidRequest.at(field, "must be given again, since the address has changed"));
        }
        (None, None) => {
            return Err(Code::InvalidRequest.at("token", "is required, or else an App's id and private key"));
        }
    };
    if app_id.is_some() && !Features::of(kind).apps {
        return Err(Code::InvalidRequest.at("appId", format!("{} has no Apps; give a token", kind.title())));
    }
    Ok(GitHost { id, host, kind, url, api_url, app_id, secret, updated_at: tx.now })
}

fn save(tx: &mut Transaction<'_>, before: Option<&GitHost>, draft: GitHostDraft) -> Result<GitHostView> {
    let saved = drafted(tx, before, draft)?;
    saved.save(tx.conn)?;
    let is_replaced = before.is_some_and(|before| before.secret != saved.secret);
    let (before, after) = (before.map(|before| view(tx, before)), view(tx, &saved));
    let action = if before.is_some() { AuditAction::Update } else { AuditAction::Connect };
    tx.audit(
        action,
        (AuditKind::GitHost, saved.id.as_str(), &saved.host),
        before,
        noting_secret(&after, is_replaced),
    )?;
    Ok(after)
}

/// Reads the draft's credential: the App's id if it has one, and the token or private key.
fn credential(draft: GitHostDraft) -> Result<Option<(Option<String>, Secret)>> {
    let given = |secret: Option<Secret>| {
        secret.map(|secret| secret.expose().trim().to_owned()).filter(|secret| !secret.is_empty())
    };
    let app_id = draft.app_id.as_ref().map(text::plain).filter(|id| !id.trim().is_empty());
    match (given(draft.token), app_id, given(draft.private_key)) {
        (None, None, None) => Ok(None),
        (Some(token), None, None)
            if token.len() > MAX_SECRET_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) =>
        {
            Err(Code::InvalidRequest.at("token", "must be the token alone, with no spaces"))
        }
        (Some(token), None, None) => Ok(Some((None, Secret::new(token)))),
        (Some(_), ..) => {
            Err(Code::InvalidRequest.at("token", "give a token or an App's id and key, not both"))
        }
        (None, None, Some(_)) => Err(Code::InvalidRequest.at("appId", "is required with a private key")),
        (None, Some(_), None) => Err(Code::InvalidRequest.at("privateKey", "is required with an App's id")),
        (None, Some(id), Some(key)) => {
            // A key that has been through an environment file has its line ends spelled out.
            let key = Secret::new(text::clip(&key, MAX_SECRET_BYTES).replace("\\n", "\n"));
            Host::check_key(&key).map_err(|fault| Code::InvalidRequest.at("privateKey", fault.message))?;
            Ok(Some((Some(validate::slug("appId", &id)?), key)))
        }
    }
}

/// Disconnects a host. Its repositories stay and go on sending events, but steps that need the host fail.
pub fn delete(caller: &Caller, id: GitHostId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let host = find(tx, &id)?;
        host.delete(tx.conn)?;
        tx.audit(AuditAction::Disconnect, (AuditKind::GitHost, id.as_str(), &host.host), view(tx, host), ())
    })
}

/// Builds a client with the host's credential. Whoever calls this must have checked permissions.
pub(super) async fn client(caller: &Caller, host: &str) -> Result<Host> {
    let app_state = &caller.engine.app_state;
    let catalog = app_state.store.catalog(Duration::ZERO).await?;
    let access = catalog.host_called(host).and_then(|host| host.access(&app_state.vault));
    Ok(Host { access: access.map_err(|why| Code::Conflict.because(why))?, now: app_state.clock.now() })
}

pub(super) fn host_unavailable(fault: crate::clients::ClientError) -> Problem {
    Code::HostUnavailable.because(fault.message)
}

pub async fn test(caller: &Caller, id: GitHostId) -> Result<ConnectionTest> {
    Ok(ConnectionTest::of(client(caller, &get(caller, id).await?.host).await?.test().await))
}

/// Connects a host, or changes the one with this id, but only if the host accepts the draft's credential.
pub async fn save_if_accepted(
    caller: &Caller,
    id: Option<GitHostId>,
    draft: GitHostDraft,
) -> Result<GitHostView> {
    let (tried_id, tried) = (id.clone(), draft.clone());
    let client = caller.read(move |tx| {
        tx.actor.require_admin()?;
        let before = tried_id.map(|id| find(tx, &id)).transpose()?;
        let access = drafted(tx, before, tried)?.access(&tx.app_state.vault);
        Ok(Host { access: access.map_err(|why| Code::Conflict.because(why))?, now: tx.now })
    });
    client.await?.test().await.map_err(host_unavailable)?;
    match id {
        Some(id) => update(caller, id, draft).await,
        None => create(caller, draft).await,
    }
}
