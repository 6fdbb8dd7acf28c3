//! The lists `automations` and `schedules`, with the endpoints that belong to an automation.

mod draft;
pub mod entry;
mod export;

use self::entry::{AutomationEntry, SigningMembers, SourceMembers, TriggerMembers};
pub use self::export::export;
use super::endpoints::put_ingress;
use crate::domain::invalid::Invalid;
use crate::domain::json::take_members;
use crate::domain::sources::{SourceKind, schedule};
use crate::manage::automations::{self, AutomationDraft};
use crate::manage::endpoints::{self, RotationRequest};
use crate::manage::files::batch::ApplyBatch;
use crate::manage::files::entries::EntryMembers;
use crate::manage::files::names::{self, EntryName};
use crate::manage::prelude::*;
use crate::manage::triggers::{self, TriggerDraft, TriggerSender};
use crate::manage::{hooks, required, services, template_webhooks};
use crate::store::models::{Automation, EndpointKind, Owner, Service};

/// An automation's entry, with its names resolved to ids.
struct ParsedAutomation {
    owner: Owner,
    name: EntryName,
    draft: AutomationDraft,
}

impl ParsedAutomation {
    /// Finds the saved automation of this name. A trigger's name is unique within its service.
    fn saved(&self, batch: &mut ApplyBatch<'_>, service: Option<&Service>) -> Result<Option<Automation>> {
        let (catalog, service) = (batch.catalog()?, service.map(|service| &service.id));
        let siblings = catalog
            .automations
            .values()
            .filter(|other| other.owner() == self.owner && other.service_id.as_ref() == service);
        Ok(self.name.find_saved("automation of this owner", siblings, |other| &other.name)?.cloned())
    }
}

fn within(parent: &str, problem: Problem) -> Problem {
    problem.code.of(Invalid::new(problem.field.unwrap_or_default(), problem.message).within(parent))
}

pub fn put_schedule(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    // Here `mode` is the automation's; `cron` or `runAt` says which kind of schedule it is.
    let mode = members.0.shift_remove_entry("mode");
    let filters = take_members::<schedule::Filters>(&mut members.0);
    members.0.extend(mode);
    members.0.insert("when".to_owned(), json!([{ "source": SourceKind::Schedule, "filters": filters }]));
    put(batch, members)
}

pub fn put(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let name = EntryName::take(&mut members)?;
    let (mut entry, mut sources) = (members.take::<AutomationEntry>()?, members.take::<SourceMembers>()?);
    let (hook, endpoint) = (entry.hook.take(), sources.endpoint.take());
    let of_trigger = EntryMembers(take_members::<TriggerMembers>(&mut members.0));
    let wanted = {
        let catalog = batch.catalog()?;
        let owner = draft::owner(&catalog, &entry)?;
        ParsedAutomation {
            draft: draft::read(&catalog, &owner, &name.name, entry, sources, members)?,
            owner,
            name,
        }
    };
    let source = wanted.draft.when.iter().flatten().next().map(|when| when.source);
    let sender = source.and_then(TriggerSender::of);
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

fn put_plain(batch: &mut ApplyBatch<'_>, mut wanted: ParsedAutomation) -> Result<AutomationId> {
    let saved = wanted.saved(batch, None)?;
    let saved = batch.save_automation(|tx| {
        let base = automations::reset_to_defaults(tx, &wanted.owner, saved.as_ref(), &mut wanted.draft)?;
        automations::put(tx, base, wanted.draft)
    });
    Ok(saved?.id)
}

fn put_trigger(
    batch: &mut ApplyBatch<'_>,
    mut wanted: ParsedAutomation,
    sender: TriggerSender,
    mut members: EntryMembers,
    mut ingress: EntryMembers,
) -> Result<AutomationId> {
    let Owner::Team(team) = &wanted.owner else {
        return Err(Code::InvalidRequest.at("team", "is required: a trigger belongs to a team"));
    };
    let entry: TriggerMembers = members.take()?;
    let service = match entry.service {
        None => batch.transact(|tx| services::default_in(tx, team))?,
        Some(typed) => {
            let catalog = batch.catalog()?;
            let of_team = catalog.services.values().filter(|service| service.team_id == *team);
            names::find("service", "service of the team", &typed, of_team, |service| service.name.clone())?
                .clone()
        }
    };
    let draft = TriggerDraft {
        name: Some(wanted.name.name.clone()),
        workspace: Some(entry.workspace),
        template: Some(required("prompt", entry.prompt)?),
        ..TriggerDraft::default()
    };
    if ingress.0.contains_key("signatureRequired") {
        return Err(Code::InvalidRequest
            .at("endpoint.signatureRequired", "a trigger's calls are always signed; remove it"));
    }
    let mut reference = batch.reference("endpoint.secret", ingress.take::<SigningMembers>()?.secret)?;
    let saved = wanted.saved(batch, Some(&service))?;
    let base = batch.transact(|tx| {
        automations::reset_to_defaults(tx, &wanted.owner, saved.as_ref(), &mut wanted.draft)
    })?;
    let trigger = match saved {
        Some(_) => batch.transact(|tx| triggers::replace(tx, &service, base, draft, wanted.draft))?,
        None => batch.issue(reference.take(), |tx, secret| {
            let draft = TriggerDraft { secret, ..draft };
            triggers::insert(tx, &service, sender, base, draft, wanted.draft)
        })?,
    };
    put_ingress(batch, &trigger.endpoint_id, ingress, reference, saved.is_none())
        .map_err(|problem| within("endpoint", problem))?;
    Ok(trigger.automation_id)
}

fn put_webhook(
    batch: &mut ApplyBatch<'_>,
    mut wanted: ParsedAutomation,
    mut ingress: EntryMembers,
) -> Result<AutomationId> {
    let saved = wanted.saved(batch, None)?;
    let template = required("template", wanted.draft.template_id.clone().flatten())?;
    let token = Secret::generate("wh_");
    let id = batch.transact(|tx| {
        let base = automations::reset_to_defaults(tx, &wanted.owner, saved.as_ref(), &mut wanted.draft)?;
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
        let signing: SigningMembers = ingress.take()?;
        let is_required = signing.signature_required.unwrap_or(false);
        let reference = batch.reference("secret", signing.secret)?;
        let webhook = batch.transact(|tx| template_webhooks::managed(tx, &template).cloned())?;
        put_ingress(batch, &webhook.id, ingress, reference, false)?;
        if is_required != webhook.signature_required {
            batch.transact(|tx| template_webhooks::set_requirement(tx, &template, is_required))?;
        }
        Ok(id)
    })();
    signed.map_err(|problem| within("endpoint", problem))
}

fn put_hook(batch: &mut ApplyBatch<'_>, id: &AutomationId, ingress: Option<EntryMembers>) -> Result<()> {
    let catalog = batch.catalog()?;
    match (ingress, catalog.endpoint_of(id, EndpointKind::Hook)) {
        (Some(ingress), Some(hook)) => put_ingress(batch, &hook.id, ingress, None, false),
        (Some(ingress), None) => {
            let hook =
                batch.issue(None, |tx, _| hooks::generate_in(tx, id.clone(), RotationRequest::default()))?;
            put_ingress(batch, &hook.id, ingress, None, true)
        }
        (None, Some(hook)) if batch.request.prunes => batch.transact(|tx| endpoints::remove(tx, hook)),
        (None, _) => Ok(()),
    }
}
