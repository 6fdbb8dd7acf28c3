//! What endpoints of every kind have in common: a URL, limits, a secret that rotates, and recent activity.

mod handing_over;
mod ingress;
mod wording;

use serde::Serializer;

pub use self::ingress::{IngressChange, IngressView};
use super::event_endpoints;
use super::prelude::*;
use super::previous_secrets::{self, PreviousSecretView};
use crate::domain::events::hook::Hook;
use crate::domain::events::{EndpointSpec, EndpointSpecFields};
use crate::domain::git::HostKind;
use crate::domain::invalid::read;
use crate::domain::json::take_members;
use crate::domain::signature::Scheme;
use crate::domain::sources::SourceKind;
use crate::domain::time::HOUR;
use crate::engine::DeliveryTarget;
use crate::outbox::alerts::CountedAlert;
use crate::policy::settings::signature_required;
use crate::store::ledger::Visibility;
use crate::store::ledger::alerts::AlertKind;
use crate::store::ledger::audit::AuditEntry;
use crate::store::ledger::deliveries::{Delivery, DeliveryFilter};
use crate::store::ledger::refusals::Refusal;
use crate::store::models::{Automation, Endpoint, EndpointKind};

pub const DEFAULT_OVERLAP_HOURS: u32 = 24;
pub const MAX_OVERLAP_HOURS: u32 = 7 * 24;

/// Something that was just created or rotated, with its secret, which is shown only this once.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Issued{T}")]
pub struct WithSecret<T> {
    #[serde(flatten)]
    pub item: T,
    #[serde(serialize_with = "reveal", skip_serializing_if = "Option::is_none")]
    pub secret: Option<Secret>,
}

fn reveal<S: Serializer>(secret: &Option<Secret>, serializer: S) -> Result<S::Ok, S::Error> {
    secret.as_ref().map(Secret::expose).serialize(serializer)
}

/// A URL that receives deliveries, with its limits and the state of its secret.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndpointView {
    pub id: EndpointId,
    pub kind: EndpointKind,
    pub name: String,
    pub enabled: bool,
    /// Whether failures have switched its automation off, so that calls are taken and held.
    pub holding: bool,
    pub team_id: Option<TeamId>,
    pub team_name: Option<String>,
    pub connection_id: Option<ConnectionId>,
    pub automation_id: Option<AutomationId>,
    /// A template webhook's URL is a secret, so it is known only when it is made. With the scheme `url-secret`, the
    /// URL has its `token` only in the answer that also has the secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_url: Option<String>,
    /// What to enter as Meta's verify token. It is left out of lists, and is only for those who manage the endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify_token: Option<String>,
    /// Until when Asana may hand over its key, while the endpoint waits for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handshake_until: Option<Timestamp>,
    pub signed: bool,
    pub signature_required: bool,
    /// When the last of the previous secrets stops working.
    pub previous_secret_until: Option<Timestamp>,
    /// The replaced secrets that still work, starting with the one that was replaced last.
    pub previous_secrets: Vec<PreviousSecretView>,
    #[serde(flatten)]
    pub ingress: IngressView,
    #[serde(flatten, serialize_with = "spec_members")]
    pub spec: Option<EndpointSpec>,
    #[serde(skip)]
    pub scheme: Scheme,
    /// The source of a trigger or a template webhook.
    #[serde(skip)]
    pub source: Option<SourceKind>,
    /// The kind of a repository's host, if that is known.
    #[serde(skip)]
    pub host_kind: Option<HostKind>,
    pub can_manage: bool,
    pub created_at: Timestamp,
}

fn spec_members<S: Serializer>(spec: &Option<EndpointSpec>, serializer: S) -> Result<S::Ok, S::Error> {
    spec.as_ref().map(EndpointSpec::to_json).unwrap_or_default().serialize(serializer)
}

/// A new endpoint or an update to one. The API takes all these members side by side in one object.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndpointDraft {
    pub name: Option<String>,
    pub enabled: Option<bool>,
    pub secret: Option<Secret>,
    #[serde(skip)]
    pub ingress: IngressChange,
    /// Members of `EndpointSpecFields`, for event endpoints.
    #[serde(skip)]
    pub spec: Map<String, Value>,
}

/// A request to replace a secret.
#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Rotation")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RotationRequest {
    /// How long the replaced secret still works. Secrets that were replaced earlier keep their own ends.
    pub overlap_hours: Option<u32>,
    /// The sender's own secret, in place of a generated one.
    pub secret: Option<Secret>,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EndpointQuery {
    pub team_id: Option<TeamId>,
    pub kind: Option<EndpointKind>,
    /// Words to find in the name, the kind, the team's name or the id.
    pub q: Option<String>,
}

/// An endpoint's last delivery and its recent refusals.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Activity")]
pub struct EndpointActivity {
    pub last_delivery: Option<super::deliveries::DeliveryView>,
    pub refusals: Vec<Refusal>,
}

impl EndpointView {
    /// The settings of an endpoint that answers at `/hooks/{id}`.
    pub fn hook(&self) -> Option<&Hook> {
        self.spec.as_ref()?.hook.as_deref()
    }
}

impl RotationRequest {
    /// Sets this secret, or a generated one, with the default overlap.
    pub(super) fn to(secret: Option<Secret>) -> Self {
        Self { secret, overlap_hours: None }
    }

    /// Ends the old secret at once, unless an overlap was asked for.
    pub(super) fn immediate_by_default(self) -> Self {
        Self { overlap_hours: self.overlap_hours.or(Some(0)), ..self }
    }

    pub(super) fn overlap(&self) -> Result<std::time::Duration> {
        match self.overlap_hours.unwrap_or(DEFAULT_OVERLAP_HOURS) {
            hours @ ..=MAX_OVERLAP_HOURS => Ok(HOUR * hours),
            _ => Err(Code::InvalidRequest.at("overlapHours", format!("must be at most {MAX_OVERLAP_HOURS}"))),
        }
    }
}

impl EndpointDraft {
    pub fn parse(body: Value) -> Result<Self> {
        let mut members: Map<String, Value> = read(&body)?;
        let spec = take_members::<EndpointSpecFields>(&mut members);
        let ingress = read(&take_members::<IngressChange>(&mut members).into())?;
        Ok(Self { ingress, spec, ..read(&members.into())? })
    }
}

pub(super) fn view(tx: &Transaction<'_>, endpoint: &Endpoint) -> EndpointView {
    let (catalog, address) = (tx.catalog, &endpoint.address);
    let (owner, automation) = (catalog.owner_of(endpoint), catalog.automation_of(endpoint));
    let hook = endpoint.spec.as_deref().and_then(|spec| spec.hook.as_ref());
    let path = match endpoint.kind {
        EndpointKind::Repository => Some(format!("/api/v1/webhooks/git/{address}")),
        EndpointKind::App => Some("/api/v1/webhooks/git".to_owned()),
        EndpointKind::Jira => Some("/api/v1/webhooks/jira".to_owned()),
        EndpointKind::Events if hook.is_some() => Some(format!("/{address}")),
        EndpointKind::Events => Some(format!("/api/v1/webhooks/events/{address}")),
        EndpointKind::Trigger => Some(format!("/api/v1/triggers/{address}")),
        EndpointKind::Hook => Some(format!("/api/automation/hook/{address}")),
        EndpointKind::TemplateWebhook => None,
    };
    let connection = endpoint.connection_id.as_ref().and_then(|id| catalog.connections.get(id));
    let (name, enabled) = match (automation, connection) {
        (Some(automation), _) => (&automation.name, automation.enabled),
        (None, Some(connection)) => (&connection.full_name, connection.active),
        (None, None) => (&endpoint.name, endpoint.enabled),
    };
    let previous = endpoint.previous_secrets(tx.now);
    EndpointView {
        id: endpoint.id.clone(),
        kind: endpoint.kind,
        name: name.clone(),
        enabled,
        holding: automation.is_some_and(|automation| automation.failure_stop.is_some()),
        team_id: catalog.team_of(&owner).map(|team| team.id.clone()),
        team_name: catalog.team_of(&owner).map(|team| team.name.clone()),
        connection_id: endpoint.connection_id.clone(),
        automation_id: endpoint.automation_id.clone(),
        webhook_url: path.map(|path| tx.app_state.url(path)),
        verify_token: None,
        handshake_until: endpoint.handshake_until.filter(|_| endpoint.awaits_handshake(tx.now)),
        signed: endpoint.secret.is_some() && !endpoint.is_open(),
        signature_required: match endpoint.kind {
            EndpointKind::TemplateWebhook => signature_required(catalog, endpoint),
            _ => hook.is_none_or(|hook| !hook.proofs.is_empty()),
        },
        previous_secret_until: previous_secrets::last_end(&previous),
        previous_secrets: previous_secrets::views(&previous),
        ingress: IngressView::of(endpoint, catalog.paired_source(endpoint)),
        spec: endpoint.spec.as_deref().cloned(),
        scheme: catalog.scheme_of(endpoint),
        source: catalog.paired_source(endpoint),
        host_kind: connection.and_then(|connection| catalog.host_kind(connection)),
        can_manage: tx.access(&owner) == Access::Manage,
        created_at: endpoint.created_at,
    }
}

pub(super) fn find<'a>(tx: &Transaction<'a>, id: &EndpointId, wanted: Access) -> Result<&'a Endpoint> {
    let endpoint = tx.catalog.endpoint(id)?;
    tx.access(&tx.catalog.owner_of(endpoint)).require(wanted, "endpoint")?;
    Ok(endpoint)
}

/// Gives the endpoint a new secret, keeping the old one for the overlap. It does not save.
pub(super) fn set_secret(
    tx: &Transaction<'_>,
    endpoint: &mut Endpoint,
    scheme: &Scheme,
    rotation: RotationRequest,
) -> Result<Secret> {
    let overlap = rotation.overlap()?;
    endpoint.await_handshake(rotation.secret.is_none(), tx.now);
    let secret = match (rotation.secret, endpoint.kind) {
        (Some(_), EndpointKind::Hook) => {
            return Err(Code::InvalidRequest.at("secret", "a hook's secret is always generated"));
        }
        (Some(pasted), _) => scheme.accept_secret(&pasted)?,
        (None, EndpointKind::Trigger) => Secret::generate("trgsec_"),
        (None, _) => scheme.generate_secret(),
    };
    let kept = if endpoint.kind == EndpointKind::Hook { Secret::new(secret.hash()) } else { secret.clone() };
    let replaced = endpoint.secret.replace(tx.app_state.vault.seal(endpoint.id.as_str(), &kept)?);
    let previous =
        previous_secrets::after_rotation(endpoint.previous_secrets(tx.now), replaced, overlap, tx.now)?;
    endpoint.set_previous_secrets(previous);
    Ok(secret)
}

/// The entity and id under which an endpoint's changes are audited: the thing that people know it by.
pub(super) fn audited_as<'a>(tx: &Transaction<'a>, endpoint: &'a Endpoint) -> (AuditKind, &'a str) {
    match (endpoint.kind, tx.catalog.automation_of(endpoint)) {
        (EndpointKind::TemplateWebhook, Some(automation)) => {
            (AuditKind::WorkflowTemplate, automation.template_id.as_str())
        }
        (EndpointKind::Trigger, _) => (AuditKind::Trigger, &endpoint.address),
        _ => (AuditKind::Endpoint, endpoint.id.as_str()),
    }
}

/// Whether one of the endpoint's latest changes replaced its secret after this time.
pub(crate) fn has_new_secret_since(
    tx: &mut Transaction<'_>,
    endpoint: &Endpoint,
    since: Timestamp,
) -> Result<bool> {
    const LOOKED_AT: usize = 50;
    let (_, id) = audited_as(tx, endpoint);
    let changes = AuditEntry::list(tx.conn, None, Some(id), &PageOptions::first(LOOKED_AT))?.items;
    Ok(changes.iter().any(|change| change.action == AuditAction::RotateSecret && change.created_at > since))
}

/// Saves the endpoint and audits the change.
pub(super) fn save(
    tx: &mut Transaction<'_>,
    action: AuditAction,
    endpoint: &Endpoint,
) -> Result<EndpointView> {
    ingress::check_allow_get(endpoint)?;
    endpoint.save(tx.conn)?;
    let before = tx.catalog.endpoints.get(&endpoint.id).map(|before| view(tx, before));
    let after = view(tx, endpoint);
    if before.as_ref().is_some_and(|before| after.ingress.is_wider_than(&before.ingress)) {
        CountedAlert::clear(tx.conn, AlertKind::Refused, endpoint.id.as_str())?;
    }
    let (entity, id) = audited_as(tx, endpoint);
    tx.audit(action, (entity, id, &after.name), before, &after)?;
    Ok(after)
}

/// Saves a new endpoint with its first secret.
pub(super) fn create_with_secret(
    tx: &mut Transaction<'_>,
    mut endpoint: Endpoint,
    scheme: &Scheme,
    rotation: RotationRequest,
) -> Result<WithSecret<EndpointView>> {
    let secret = set_secret(tx, &mut endpoint, scheme, rotation)?;
    Ok(WithSecret { item: save(tx, AuditAction::Create, &endpoint)?, secret: Some(secret) })
}

pub(super) fn rotate_in(
    tx: &mut Transaction<'_>,
    endpoint: &Endpoint,
    rotation: RotationRequest,
) -> Result<WithSecret<EndpointView>> {
    if endpoint.is_open() {
        return Err(
            Code::Conflict.at("secret", "this hook checks none; list where to find one in its proofs")
        );
    }
    let mut rotated = endpoint.clone();
    let secret = set_secret(tx, &mut rotated, &tx.catalog.scheme_of(endpoint), rotation)?;
    let view = save(tx, AuditAction::RotateSecret, &rotated)?;
    Ok(WithSecret::of_endpoint(tx, view, Some(secret)))
}

pub fn list(caller: &Caller, query: EndpointQuery, window: PageOptions) -> TxFuture<'_, Page<EndpointView>> {
    caller.read(move |tx| {
        query.team_id.as_ref().map(|team| super::teams::find(tx, team, Access::Read)).transpose()?;
        let wanted = |endpoint: &&Endpoint| {
            let owner = tx.catalog.owner_of(endpoint);
            let of_team = query.team_id.is_none()
                || tx.catalog.team_of(&owner).map(|team| &team.id) == query.team_id.as_ref();
            of_team
                && query.kind.is_none_or(|kind| kind == endpoint.kind)
                && tx.access(&owner) != Access::None
                && query.q.as_ref().is_none_or(|typed| view(tx, endpoint).mentions(typed))
        };
        let page = window.page(tx.catalog.endpoints.values().rev().filter(wanted), |row| row.id.as_str());
        Ok(page.map(|row| view(tx, row)))
    })
}

pub fn get(caller: &Caller, id: EndpointId) -> TxFuture<'_, EndpointView> {
    caller.read(move |tx| Ok(view(tx, find(tx, &id, Access::Read)?).with_verify_token(tx)))
}

pub async fn activity(caller: &Caller, id: EndpointId) -> Result<EndpointActivity> {
    caller.engine.store_refusals().await?;
    caller
        .read(move |tx| {
            let endpoint = find(tx, &id, Access::Read)?;
            let mut filter = DeliveryFilter { endpoint_id: Some(id.clone()), ..DeliveryFilter::default() };
            // An App's deliveries, and Jira's, are filed under their repositories.
            if !matches!(endpoint.kind, EndpointKind::App | EndpointKind::Jira) {
                filter.owner_keys.push(DeliveryTarget::of(endpoint).owner_key(tx.catalog)?);
            }
            let last = Delivery::list(
                tx.conn,
                &Visibility::Everything,
                &filter,
                &PageOptions::before(DeliveryId::horizon(tx.now).as_str(), 1),
            )?
            .items
            .pop();
            Ok(EndpointActivity {
                last_delivery: super::deliveries::views(tx, Vec::from_iter(last), None)?.pop(),
                refusals: Refusal::recent(tx.conn, &id, 20)?,
            })
        })
        .await
}

pub fn update(caller: &Caller, id: EndpointId, draft: EndpointDraft) -> TxFuture<'_, EndpointView> {
    caller.configure(move |tx| revise(tx, &id, draft))
}

pub(super) fn revise(
    tx: &mut Transaction<'_>,
    id: &EndpointId,
    draft: EndpointDraft,
) -> Result<EndpointView> {
    let mut endpoint = find(tx, id, Access::Manage)?.clone();
    if draft.secret.is_some() {
        return Err(Code::InvalidRequest.at("secret", "is changed by rotating"));
    }
    if endpoint.kind != EndpointKind::Events
        && (draft.name.is_some() || draft.enabled.is_some() || !draft.spec.is_empty())
    {
        return Err(Code::InvalidRequest
            .because("Only the limits of this endpoint change here; the rest belongs to what it serves."));
    }
    endpoint.name =
        draft.name.map(|name| validate::name("name", &name)).transpose()?.unwrap_or(endpoint.name);
    endpoint.enabled = draft.enabled.unwrap_or(endpoint.enabled);
    draft.ingress.apply(&mut endpoint)?;
    if let Some(spec) = endpoint.spec.as_deref().filter(|_| !draft.spec.is_empty()) {
        let (old_scheme, spec) = (spec.scheme.clone(), event_endpoints::update_spec(spec, draft.spec)?);
        for secret in endpoint.secrets(&tx.app_state.vault, tx.now)? {
            // Anyone may know a public key, so it must not become a shared secret.
            let was_public = !old_scheme.can_sign_with(&secret) && spec.scheme.can_sign_with(&secret);
            if was_public || spec.scheme.accept_secret(&secret).is_err() {
                let message = "cannot use the current secret; make a new endpoint for it";
                return Err(Code::InvalidRequest.at("scheme", message));
            }
        }
        event_endpoints::set_spec(tx, &mut endpoint, spec)?;
    }
    save(tx, AuditAction::Update, &endpoint)
}

pub fn rotate(
    caller: &Caller,
    id: EndpointId,
    rotation: RotationRequest,
) -> TxFuture<'_, WithSecret<EndpointView>> {
    caller.configure(move |tx| rotate_in(tx, find(tx, &id, Access::Manage)?, rotation))
}

/// Makes a replaced secret stop working before its time.
pub fn end_previous_secret(caller: &Caller, id: EndpointId, secret: String) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let mut endpoint = find(tx, &id, Access::Manage)?.clone();
        endpoint.set_previous_secrets(previous_secrets::without(endpoint.previous_secrets(tx.now), &secret)?);
        save(tx, AuditAction::EndPreviousSecret, &endpoint).map(drop)
    })
}

/// Deletes an endpoint. The automation of a trigger or a template webhook is deleted with it.
pub fn delete(caller: &Caller, id: EndpointId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| remove(tx, find(tx, &id, Access::Manage)?))
}

pub(super) fn remove(tx: &mut Transaction<'_>, endpoint: &Endpoint) -> Result<()> {
    let listens = |automation: &&Automation| {
        automation.whens().iter().any(|when| when.endpoint() == Some(&endpoint.id))
    };
    if let Some(listener) = tx.catalog.automations.values().find(listens) {
        return Err(Code::Conflict.because(format!(
            "The automation {} listens to this endpoint. Change or remove it first.",
            listener.name
        )));
    }
    match (endpoint.kind, tx.catalog.automation_of(endpoint)) {
        (EndpointKind::Repository, _) => {
            return Err(
                Code::Conflict.because("A repository's endpoint goes when the repository is removed.")
            );
        }
        (EndpointKind::Trigger | EndpointKind::TemplateWebhook, Some(automation)) => {
            super::automations::remove(tx, automation)?
        }
        _ => endpoint.delete(tx.conn)?,
    }
    let (before, (entity, id)) = (view(tx, endpoint), audited_as(tx, endpoint));
    let action = if endpoint.kind == EndpointKind::TemplateWebhook {
        AuditAction::RemoveWebhook
    } else {
        AuditAction::Delete
    };
    tx.audit(action, (entity, id, &before.name), &before, ())
}
