//! Triggers: an endpoint and an automation of a service's team, made and removed together.

use super::automations::{self, AutomationDraft};
use super::endpoints::{self, IngressChange, IngressView, RotationRequest, WithSecret};
use super::prelude::*;
use super::{present, required, seed, services};
use crate::domain::network::Networks;
use crate::domain::placeholder::Text;
use crate::domain::sources::{SourceKind, When};
use crate::domain::string_enum::string_enum;
use crate::domain::text;
use crate::policy::launch;
use crate::store::models::{Automation, Endpoint, EndpointKind, Owner, Service};

pub const MAX_PER_SERVICE: usize = 32;

string_enum! {
    /// Who calls a trigger, which decides how its calls are signed and read.
    TriggerSender {
        Github = "github",
        Slack = "slack",
        Generic = "generic",
    }
}

impl TriggerSender {
    pub(super) fn of(source: SourceKind) -> Option<Self> {
        Self::ALL.iter().copied().find(|sender| sender.source() == source)
    }

    pub fn source(self) -> SourceKind {
        match self {
            Self::Github => SourceKind::GithubTrigger,
            Self::Slack => SourceKind::SlackTrigger,
            Self::Generic => SourceKind::GenericTrigger,
        }
    }
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TriggerView {
    /// The `trg_…` of its URL.
    pub id: String,
    pub name: String,
    pub source: Option<TriggerSender>,
    pub filter: Value,
    pub workspace: Option<String>,
    /// The prompt.
    pub template: Option<Text>,
    pub template_id: TemplateId,
    pub enabled: bool,
    /// Whether its failures have switched it off, so that calls are taken and held.
    pub holding: bool,
    pub service_id: Option<ServiceId>,
    pub automation_id: AutomationId,
    pub endpoint_id: EndpointId,
    pub webhook_url: Option<String>,
    #[serde(flatten)]
    pub ingress: IngressView,
    /// What in its filter or its condition probably matches nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TriggerDraft {
    pub name: Option<String>,
    pub source: Option<TriggerSender>,
    pub filter: Option<Value>,
    #[serde(default, deserialize_with = "present")]
    pub workspace: Option<Option<String>>,
    /// The prompt.
    pub template: Option<String>,
    pub template_id: Option<TemplateId>,
    pub inputs: Option<crate::domain::inputs::Inputs>,
    pub enabled: Option<bool>,
    pub secret: Option<Secret>,
    /// 0 is no limit, and null is the default for the sender.
    #[serde(default, deserialize_with = "present")]
    pub rate_per_minute: Option<Option<u32>>,
    /// Null is the default for the sender.
    #[serde(default, deserialize_with = "present")]
    pub max_body_bytes: Option<Option<usize>>,
    pub allowed_networks: Option<Networks>,
    pub keep_bodies: Option<bool>,
}

fn view(tx: &Transaction<'_>, endpoint: &Endpoint, automation: &Automation) -> TriggerView {
    let when = automation.whens().first();
    TriggerView {
        id: endpoint.address.clone(),
        name: automation.name.clone(),
        source: when.map(When::source).and_then(TriggerSender::of),
        filter: when.map(When::filters).unwrap_or_default(),
        workspace: automation.workspace.clone(),
        template: automation.prompt.as_deref().cloned(),
        template_id: automation.template_id.clone(),
        enabled: automation.enabled,
        holding: automation.failure_stop.is_some(),
        service_id: automation.service_id.clone(),
        automation_id: automation.id.clone(),
        endpoint_id: endpoint.id.clone(),
        webhook_url: endpoints::view(tx, endpoint).webhook_url,
        ingress: IngressView::of(endpoint, when.map(When::source)),
        warnings: automations::filter_doubts(tx.catalog, automation),
        created_at: endpoint.created_at,
    }
}

/// The service's triggers, newest first.
fn of_service<'a>(
    tx: &Transaction<'a>,
    service: &'a Service,
) -> impl Iterator<Item = (&'a Endpoint, &'a Automation)> + use<'a> {
    let catalog = tx.catalog;
    let triggers = catalog.endpoints.values().rev().filter(|endpoint| endpoint.kind == EndpointKind::Trigger);
    let pairs = triggers.filter_map(move |endpoint| Some((endpoint, catalog.automation_of(endpoint)?)));
    pairs.filter(move |(_, automation)| automation.service_id.as_ref() == Some(&service.id))
}

fn find<'a>(
    tx: &Transaction<'a>,
    service: &ServiceId,
    id: &str,
    wanted: Access,
) -> Result<(&'a Service, &'a Endpoint, &'a Automation)> {
    let service = services::find(tx, service, wanted)?;
    let found = of_service(tx, service).find(|(endpoint, _)| endpoint.address == id);
    let (endpoint, automation) = found.ok_or_else(|| Problem::not_found("trigger"))?;
    Ok((service, endpoint, automation))
}

pub fn list(caller: &Caller, service: ServiceId, window: PageOptions) -> TxFuture<'_, Page<TriggerView>> {
    caller.read(move |tx| {
        let triggers = of_service(tx, services::find(tx, &service, Access::Read)?);
        let page = window.page(triggers, |(endpoint, _)| endpoint.id.as_str());
        Ok(page.map(|(endpoint, automation)| view(tx, endpoint, automation)))
    })
}

pub fn get(caller: &Caller, service: ServiceId, id: String) -> TxFuture<'_, TriggerView> {
    caller.read(move |tx| {
        find(tx, &service, &id, Access::Read).map(|(_, endpoint, automation)| view(tx, endpoint, automation))
    })
}

pub fn create(
    caller: &Caller,
    service: ServiceId,
    mut draft: TriggerDraft,
) -> TxFuture<'_, WithSecret<TriggerView>> {
    caller.configure(move |tx| {
        let service = services::find(tx, &service, Access::Manage)?;
        let sender = required("source", draft.source)?;
        required("name", draft.name.as_ref())?;
        required("template", draft.template.as_ref())?;
        let when = When::accept(sender.source(), &draft.filter.take().unwrap_or_default());
        let when = when.map_err(|invalid| Code::TriggerError.of(invalid.within("filter")))?;
        let owner = Owner::Team(service.team_id.clone());
        let blank = automations::blank(tx, &owner, vec![when], seed::default_template()?);
        insert(tx, service, sender, blank, draft, AutomationDraft::default())
    })
}

/// Creates a trigger. `rest` has the members that any automation can have and a trigger's draft lacks.
pub(super) fn insert(
    tx: &mut Transaction<'_>,
    service: &Service,
    sender: TriggerSender,
    mut automation: Automation,
    mut draft: TriggerDraft,
    rest: AutomationDraft,
) -> Result<WithSecret<TriggerView>> {
    if of_service(tx, service).count() >= MAX_PER_SERVICE {
        return Err(Code::TriggerError.because(format!("A service may have {MAX_PER_SERVICE} triggers.")));
    }
    automation.service_id = Some(service.id.clone());
    let address = format!("trg_{:016x}", rand::random::<u64>());
    let mut endpoint = Endpoint {
        automation_id: Some(automation.id.clone()),
        ..Endpoint::new(EndpointKind::Trigger, &address, "", tx.now)
    };
    let scheme = endpoint.scheme(Some(sender.source()));
    let secret = endpoints::set_secret(tx, &mut endpoint, &scheme, RotationRequest::to(draft.secret.take()))?;
    let change = apply(tx, service, &mut endpoint, &mut automation, draft, rest)?;
    let automation = automations::insert(tx, automation, change)?;
    endpoint.name.clone_from(&automation.name);
    endpoint.save(tx.conn)?;
    tx.audit(
        AuditAction::Create,
        (AuditKind::Trigger, &address, &automation.name),
        (),
        json!({ "serviceId": service.id }),
    )?;
    Ok(WithSecret { item: view(tx, &endpoint, &automation), secret: Some(secret) })
}

/// Saves the automation of an existing trigger, described whole. Its endpoint stays as it is.
pub(super) fn replace(
    tx: &mut Transaction<'_>,
    service: &Service,
    mut automation: Automation,
    draft: TriggerDraft,
    rest: AutomationDraft,
) -> Result<TriggerView> {
    let endpoint = tx.catalog.endpoint_of(&automation.id, EndpointKind::Trigger);
    let mut endpoint = endpoint.ok_or_else(|| Problem::not_found("trigger"))?.clone();
    let change = apply(tx, service, &mut endpoint, &mut automation, draft, rest)?;
    let automation = automations::put(tx, automation, change)?;
    Ok(view(tx, &endpoint, &automation))
}

pub fn update(
    caller: &Caller,
    service: ServiceId,
    id: String,
    draft: TriggerDraft,
) -> TxFuture<'_, TriggerView> {
    caller.configure(move |tx| {
        let (service, endpoint, automation) = find(tx, &service, &id, Access::Manage)?;
        if draft.secret.is_some() {
            return Err(Code::InvalidRequest.at("secret", "is changed by regenerating"));
        }
        let (mut endpoint, mut automation) = (endpoint.clone(), automation.clone());
        let ingress_changes = draft.rate_per_minute.is_some()
            || draft.max_body_bytes.is_some()
            || draft.allowed_networks.is_some()
            || draft.keep_bodies.is_some();
        let change = apply(tx, service, &mut endpoint, &mut automation, draft, AutomationDraft::default())?;
        let automation = automations::revise(tx, automation, change)?;
        if ingress_changes {
            endpoints::save(tx, AuditAction::Update, &endpoint)?;
        }
        Ok(view(tx, &endpoint, &automation))
    })
}

/// Sets what only a trigger has, and returns the rest as a change to its automation.
fn apply(
    tx: &Transaction<'_>,
    service: &Service,
    endpoint: &mut Endpoint,
    automation: &mut Automation,
    draft: TriggerDraft,
    rest: AutomationDraft,
) -> Result<AutomationDraft> {
    let name = draft.name.map(|name| validate::slug("name", &name)).transpose();
    let name = name.map_err(|invalid| Code::TriggerError.of(invalid))?;
    let mut others = of_service(tx, service).filter(|(other, _)| other.id != endpoint.id);
    if let Some(name) =
        name.as_ref().filter(|name| others.any(|(_, other)| other.name.eq_ignore_ascii_case(name)))
    {
        return Err(Code::TriggerError.at("name", format!("the service already has a trigger called {name}")));
    }
    if let Some(workspace) = draft.workspace {
        let typed = workspace.as_deref().map(str::trim).filter(|typed| !typed.is_empty());
        let allowed = service
            .allowed_workspaces
            .iter()
            .find(|allowed| typed.is_some_and(|typed| allowed.eq_ignore_ascii_case(typed)));
        automation.workspace = allowed.cloned().or_else(|| typed.map(|typed| text::clip(typed, 64)));
        launch::workspace(service, automation.workspace.as_deref())
            .map_err(|problem| Problem { code: Code::TriggerError, ..problem })?;
    }
    if let Some(prompt) = draft.template {
        if prompt.trim().is_empty() {
            return Err(Code::TriggerTemplateError.at("template", "must not be empty"));
        }
        automation.prompt = Some(Json(
            prompt.parse().map_err(|message: String| Code::TriggerTemplateError.at("template", message))?,
        ));
    }
    IngressChange {
        rate_per_minute: draft.rate_per_minute,
        max_body_bytes: draft.max_body_bytes,
        allowed_networks: draft.allowed_networks,
        keep_bodies: draft.keep_bodies,
        allow_get: None,
    }
    .apply(endpoint)?;
    Ok(AutomationDraft {
        name,
        source: draft.source.map(TriggerSender::source),
        filters: draft.filter,
        template_id: draft.template_id.map(Some).or(rest.template_id),
        inputs: draft.inputs.or(rest.inputs),
        enabled: draft.enabled.or(rest.enabled),
        ..rest
    })
}

/// Replaces a trigger's secret. The old one stops working at once, unless an overlap is asked for.
pub fn regenerate(
    caller: &Caller,
    service: ServiceId,
    id: String,
    rotation: RotationRequest,
) -> TxFuture<'_, WithSecret<TriggerView>> {
    caller.configure(move |tx| {
        let (_, endpoint, automation) = find(tx, &service, &id, Access::Manage)?;
        let rotated = endpoints::rotate_in(tx, endpoint, rotation.immediate_by_default())?;
        Ok(WithSecret { item: view(tx, endpoint, automation), secret: rotated.secret })
    })
}

pub fn delete(caller: &Caller, service: ServiceId, id: String) -> TxFuture<'_, ()> {
    caller.configure(move |tx| endpoints::remove(tx, find(tx, &service, &id, Access::Manage)?.1))
}
