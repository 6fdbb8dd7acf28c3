//! The addresses that a team's runs may call back.

use super::endpoints::{RotationRequest, WithSecret};
use super::prelude::*;
use super::previous_secrets::{self, PreviousSecretView};
use super::{require_room, require_unique, required, teams};
use crate::domain::callback::address;
use crate::domain::signature::Scheme;
use crate::store::models::CallbackEndpoint;

const MAX_PER_TEAM: usize = 100;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallbackEndpointView {
    pub id: CallbackEndpointId,
    pub team_id: TeamId,
    pub name: String,
    /// Those who do not manage the team see only the URL's origin.
    pub url: String,
    pub enabled: bool,
    pub accept_template_webhook_launches: bool,
    /// Until when callbacks are signed with a previous secret too.
    pub previous_secret_until: Option<Timestamp>,
    /// The replaced secrets that still sign callbacks, starting with the one that was replaced last.
    pub previous_secrets: Vec<PreviousSecretView>,
    pub can_manage: bool,
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CallbackEndpointDraft {
    pub name: Option<String>,
    pub url: Option<String>,
    pub enabled: Option<bool>,
    pub accept_template_webhook_launches: Option<bool>,
}

fn view(tx: &Transaction<'_>, endpoint: &CallbackEndpoint) -> CallbackEndpointView {
    let can_manage = tx.actor.team_access(&endpoint.team_id) == Access::Manage;
    let previous = endpoint.previous_secrets(tx.now);
    CallbackEndpointView {
        id: endpoint.id.clone(),
        team_id: endpoint.team_id.clone(),
        name: endpoint.name.clone(),
        url: if can_manage { endpoint.url.clone() } else { origin_of(&endpoint.url) },
        enabled: endpoint.enabled,
        accept_template_webhook_launches: endpoint.accept_template_webhook_launches,
        previous_secret_until: previous_secrets::last_end(&previous),
        previous_secrets: previous_secrets::views(&previous),
        can_manage,
        created_at: endpoint.created_at,
    }
}

/// Drops the URL's path, which may hold a token.
fn origin_of(url: &str) -> String {
    address("url", url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

fn find<'a>(tx: &Transaction<'a>, id: &CallbackEndpointId, wanted: Access) -> Result<&'a CallbackEndpoint> {
    let endpoint = tx.catalog.callback_endpoint(id)?;
    tx.actor.team_access(&endpoint.team_id).require(wanted, "callback endpoint").map(|()| endpoint)
}

fn of_team<'a>(tx: &Transaction<'a>, team: &TeamId) -> Vec<&'a CallbackEndpoint> {
    tx.catalog.callback_endpoints.values().rev().filter(|endpoint| endpoint.team_id == *team).collect()
}

pub fn list(caller: &Caller, team: TeamId) -> TxFuture<'_, Vec<CallbackEndpointView>> {
    caller.read(move |tx| {
        teams::find(tx, &team, Access::Read)?;
        Ok(of_team(tx, &team).into_iter().map(|endpoint| view(tx, endpoint)).collect())
    })
}

pub fn get(caller: &Caller, id: CallbackEndpointId) -> TxFuture<'_, CallbackEndpointView> {
    caller.read(move |tx| Ok(view(tx, find(tx, &id, Access::Read)?)))
}

pub fn create(
    caller: &Caller,
    team: TeamId,
    draft: CallbackEndpointDraft,
) -> TxFuture<'_, WithSecret<CallbackEndpointView>> {
    caller.configure(move |tx| {
        teams::find(tx, &team, Access::Manage)?;
        require_room(of_team(tx, &team).len(), "A team", MAX_PER_TEAM, "callback endpoints")?;
        let (id, secret) = (CallbackEndpointId::new(tx.now), Scheme::AutosweV1.generate_secret());
        let blank = CallbackEndpoint {
            secret: tx.app_state.vault.seal(id.as_str(), &secret)?,
            id,
            team_id: team,
            name: required("name", draft.name.clone())?,
            url: required("url", draft.url.clone())?,
            enabled: true,
            accept_template_webhook_launches: false,
            previous_secret: None,
            previous_until: None,
            older_secrets: None,
            created_at: tx.now,
        };
        Ok(WithSecret { item: save(tx, AuditAction::Create, blank, draft)?, secret: Some(secret) })
    })
}

pub fn update(
    caller: &Caller,
    id: CallbackEndpointId,
    draft: CallbackEndpointDraft,
) -> TxFuture<'_, CallbackEndpointView> {
    caller.configure(move |tx| save(tx, AuditAction::Update, find(tx, &id, Access::Manage)?.clone(), draft))
}

/// Replaces the signing secret. While the overlap lasts, each callback is signed with the old secret too.
pub fn rotate(
    caller: &Caller,
    id: CallbackEndpointId,
    rotation: RotationRequest,
) -> TxFuture<'_, WithSecret<CallbackEndpointView>> {
    caller.configure(move |tx| {
        let (mut endpoint, overlap) = (find(tx, &id, Access::Manage)?.clone(), rotation.overlap()?);
        let pasted = rotation.secret.map(|pasted| Scheme::AutosweV1.accept_secret(&pasted)).transpose()?;
        let secret: Secret = pasted.unwrap_or_else(|| Scheme::AutosweV1.generate_secret());
        let replaced =
            std::mem::replace(&mut endpoint.secret, tx.app_state.vault.seal(id.as_str(), &secret)?);
        let earlier = endpoint.previous_secrets(tx.now);
        endpoint.set_previous_secrets(previous_secrets::after_rotation(
            earlier,
            Some(replaced),
            overlap,
            tx.now,
        )?);
        let item = save(tx, AuditAction::RotateSecret, endpoint, CallbackEndpointDraft::default())?;
        Ok(WithSecret { item, secret: Some(secret) })
    })
}

/// Stops signing with a replaced secret before its time.
pub fn end_previous_secret(caller: &Caller, id: CallbackEndpointId, secret: String) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let mut endpoint = find(tx, &id, Access::Manage)?.clone();
        endpoint.set_previous_secrets(previous_secrets::without(endpoint.previous_secrets(tx.now), &secret)?);
        save(tx, AuditAction::EndPreviousSecret, endpoint, CallbackEndpointDraft::default()).map(drop)
    })
}

fn save(
    tx: &mut Transaction<'_>,
    action: AuditAction,
    mut endpoint: CallbackEndpoint,
    draft: CallbackEndpointDraft,
) -> Result<CallbackEndpointView> {
    endpoint.name = validate::name("name", &draft.name.unwrap_or(endpoint.name))?;
    let others = of_team(tx, &endpoint.team_id).into_iter().filter(|other| other.id != endpoint.id);
    require_unique("callback endpoint", &endpoint.name, others.map(|other| &other.name))?;
    endpoint.url = address("url", &draft.url.unwrap_or(endpoint.url))?.into();
    endpoint.enabled = draft.enabled.unwrap_or(endpoint.enabled);
    endpoint.accept_template_webhook_launches =
        draft.accept_template_webhook_launches.unwrap_or(endpoint.accept_template_webhook_launches);
    endpoint.save(tx.conn)?;
    let before = tx.catalog.callback_endpoints.get(&endpoint.id).map(|saved| audited(tx, saved));
    let after = audited(tx, &endpoint);
    tx.audit(action, (AuditKind::CallbackEndpoint, endpoint.id.as_str(), &endpoint.name), before, after)?;
    Ok(view(tx, &endpoint))
}

fn audited(tx: &Transaction<'_>, endpoint: &CallbackEndpoint) -> CallbackEndpointView {
    CallbackEndpointView { url: origin_of(&endpoint.url), ..view(tx, endpoint) }
}

pub fn delete(caller: &Caller, id: CallbackEndpointId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let endpoint = find(tx, &id, Access::Manage)?;
        endpoint.delete(tx.conn)?;
        tx.audit(
            AuditAction::Delete,
            (AuditKind::CallbackEndpoint, id.as_str(), &endpoint.name),
            audited(tx, endpoint),
            (),
        )
    })
}
