//! Automations of every kind, with the endpoints that are their own.

mod draft;
mod export;

use serde_json::{Map, Value, json};

pub use self::export::export;
use super::endpoints::put_ingress;
use crate::domain::ids::AutomationId;
use crate::domain::invalid::Invalid;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::domain::sources::SourceKind;
use crate::manage::automations::{self, AutomationDraft};
use crate::manage::endpoints::{self, Rotation};
use crate::manage::files::batch::Batch;
use crate::manage::files::entries::Members;
use crate::manage::files::names::{self, Name};
use crate::manage::triggers::{self, Sender, TriggerDraft};
use crate::manage::{hooks, required, schedules, services, template_webhooks};
use crate::store::models::{Automation, EndpointKind, Owner, Service};

const OF_TRIGGERS: [&str; 3] = ["service", "workspace", "prompt"];

/// An entry, read.
struct Wanted {
    owner: Owner,
    name: Name,
    draft: AutomationDraft,
}

impl Wanted {
    /// A trigger's name is unique within its service.
    fn saved(&self, batch: &mut Batch<'_>, service: Option<&Service>) -> Result<Option<Automation>, Problem> {
        let (catalog, service) = (batch.catalog()?, service.map(|service| &service.id));
        let own = catalog
            .automations
            .values()
            .filter(|own| own.owner() == self.owner && own.service_id.as_ref() == service);
        Ok(self.name.among("automation of this owner", own, |own| &own.name)?.cloned())
    }
}

fn within(parent: &str, problem: Problem) -> Problem {
    let field = problem.field.as_deref().unwrap_or_default();
    let message = problem.detail.strip_prefix(&format!("{field}: ")).unwrap_or(&problem.detail);
    problem.code.of(Invalid::new(field, message).within(parent))
}

pub fn put_schedule(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let filters: Map<String, Value> = schedules::FILTER_KEYS
        .iter()
        // Here `mode` is the automation's; `cron` or `runAt` says which kind of schedule it is.
        .filter(|key| **key != "mode")
        .filter_map(|key| members.0.shift_remove_entry(*key))
        .collect();
    members.0.insert("when".to_owned(), json!([{ "source": SourceKind::Schedule, "filters": filters }]));
    put(batch, members)
}

pub fn put(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (name, hook) = (Name::take(&mut members)?, members.take::<Members>("hook")?);
    let endpoint = members.take::<Members>("endpoint")?;
    let of_trigger =
        Members(OF_TRIGGERS.iter().filter_map(|key| members.0.shift_remove_entry(*key)).collect());
    let wanted = {
        let catalog = batch.catalog()?;
        let owner = draft::take_owner(&catalog, &mut members)?;
        Wanted { draft: draft::read(&catalog, &owner, &name.now, members)?, owner, name }
    };
    let source = wanted.draft.when.iter().flatten().next().map(|when| when.source);
    let sender = Sender::ALL.iter().copied().find(|sender| Some(sender.source()) == source);
    let id = match (sender, of_trigger.0.keys().next()) {
        (Some(sender), _) => put_trigger(batch, wanted, sender, of_trigger, endpoint.unwrap_or_default())?,
        (None, Some(key)) => return Err(Code::InvalidRequest.at(key, "is only for a trigger; remove it")),
        _ if source == Some(SourceKind::TemplateWebhook) => {
            put_webhook(batch, wanted, endpoint.unwrap_or_default())?
        }
        _ if endpoint.is_some() => {
            let message = "is for a trigger or a template webhook; name an event endpoint under `filters`";
            return Err(Code::InvalidRequest.at("endpoint", message));
        }
        _ if wanted.owner == Owner::Platform => {
            return Err(
                Code::InvalidRequest.because("give the team or the repository that owns the automation")
            );
        }
        _ => put_plain(batch, wanted)?,
    };
    put_hook(batch, &id, hook).map_err(|problem| within("hook", problem))?;
    Ok(id.to_string())
}

fn put_plain(batch: &mut Batch<'_>, mut wanted: Wanted) -> Result<AutomationId, Problem> {
    let saved = wanted.saved(batch, None)?;
    let saved = batch.sit_for_automation(|tx| {
        let base = automations::afresh(tx, &wanted.owner, saved.as_ref(), &mut wanted.draft)?;
        automations::put(tx, base, wanted.draft)
    });
    Ok(saved?.id)
}

fn put_trigger(
    batch: &mut Batch<'_>,
    mut wanted: Wanted,
    sender: Sender,
    mut members: Members,
    mut ingress: Members,
) -> Result<AutomationId, Problem> {
    let Owner::Team(team) = &wanted.owner else {
        return Err(Code::InvalidRequest.at("team", "is required: a trigger belongs to a team"));
    };
    let service = match members.take::<String>("service")? {
        None => batch.transact(|tx| services::default_in(tx, team))?,
        Some(typed) => {
            let catalog = batch.catalog()?;
            let own = catalog.services.values().filter(|own| own.team_id == *team);
            names::find("service", "service of the team", &typed, own, |own| own.name.clone())?.clone()
        }
    };
    let own = TriggerDraft {
        name: Some(wanted.name.now.clone()),
        workspace: Some(members.take("workspace")?),
        template: Some(members.need("prompt")?),
        ..TriggerDraft::default()
    };
    if ingress.0.contains_key("signatureRequired") {
        return Err(Code::InvalidRequest
            .at("endpoint.signatureRequired", "a trigger's calls are always signed; remove it"));
    }
    let mut reference = batch.reference("endpoint.secret", ingress.0.shift_remove("secret"))?;
    let saved = wanted.saved(batch, Some(&service))?;
    let base =
        batch.transact(|tx| automations::afresh(tx, &wanted.owner, saved.as_ref(), &mut wanted.draft))?;
    let trigger = match saved {
        Some(_) => batch.transact(|tx| triggers::replace(tx, &service, base, own, wanted.draft))?,
        None => batch.issue(reference.take(), |tx, secret| {
            let own = TriggerDraft { secret, ..own };
            triggers::insert(tx, &service, sender, base, own, wanted.draft).map(|own| (own.item, own.secret))
        })?,
    };
    put_ingress(batch, &trigger.endpoint_id, ingress, reference, saved.is_none())
        .map_err(|problem| within("endpoint", problem))?;
    Ok(trigger.automation_id)
}

fn put_webhook(
    batch: &mut Batch<'_>,
    mut wanted: Wanted,
    mut ingress: Members,
) -> Result<AutomationId, Problem> {
    let saved = wanted.saved(batch, None)?;
    let template = required("template", wanted.draft.template_id.clone().flatten())?;
    let token = Secret::generate("wh_");
    let id = batch.transact(|tx| {
        let base = automations::afresh(tx, &wanted.owner, saved.as_ref(), &mut wanted.draft)?;
        let id = base.id.clone();
        match saved {
            Some(_) => automations::put(tx, base, wanted.draft).map(drop)?,
            None => template_webhooks::insert(tx, base, wanted.draft, &token).map(drop)?,
        }
        Ok(id)
    })?;
    if saved.is_none() {
        batch.remarks.generated.push(("URL", Secret::new(template_webhooks::url(batch.app_state, &token))));
    }
    let signed = (|| {
        let is_required = ingress.take("signatureRequired")?.unwrap_or(false);
        let reference = batch.reference("secret", ingress.take("secret")?)?;
        let (endpoint, was_required) = batch.transact(|tx| {
            template_webhooks::managed(tx, &template).map(|own| (own.id.clone(), own.signature_required))
        })?;
        put_ingress(batch, &endpoint, ingress, reference, false)?;
        if is_required != was_required {
            batch.transact(|tx| template_webhooks::set_requirement(tx, &template, is_required))?;
        }
        Ok(id)
    })();
    signed.map_err(|problem| within("endpoint", problem))
}

fn put_hook(batch: &mut Batch<'_>, id: &AutomationId, ingress: Option<Members>) -> Result<(), Problem> {
    let catalog = batch.catalog()?;
    match (ingress, catalog.endpoint_of(id, EndpointKind::Hook)) {
        (Some(ingress), Some(hook)) => put_ingress(batch, &hook.id, ingress, None, false),
        (Some(ingress), None) => {
            let hook = batch.issue(None, |tx, _| {
                hooks::generate_in(tx, id.clone(), Rotation::default()).map(|own| (own.item, own.secret))
            })?;
            put_ingress(batch, &hook.id, ingress, None, true)
        }
        (None, Some(hook)) if batch.request.prunes => batch.transact(|tx| endpoints::remove(tx, hook)),
        (None, _) => Ok(()),
    }
}
