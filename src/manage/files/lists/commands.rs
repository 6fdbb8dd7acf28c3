//! Commands, the workspaces they run in, and the services that triggers run under.

use std::collections::BTreeMap;

use super::ListKind;
use crate::domain::commands::Limits;
use crate::domain::invalid::read;
use crate::manage::commands::{self, CommandDraft};
use crate::manage::files::batch::{ApplyBatch, SecretMember};
use crate::manage::files::entries::{EntryMembers, FileEntry, problem_of};
use crate::manage::files::export::{Exporter, by_label, non_empty, without_defaults};
use crate::manage::files::names::{self, EntryName};
use crate::manage::prelude::*;
use crate::manage::services::{self, ServiceDraft};
use crate::policy::agent_trust;
use crate::store::models::Service;

/// The members of a command's entry besides its name and those of the API's draft.
#[derive(Deserialize, JsonSchema)]
pub struct CommandEntry {
    /// The teams that it is granted to.
    teams: Option<Vec<String>>,
    /// Variables whose values are secret.
    secrets: Option<BTreeMap<String, SecretMember>>,
}

/// The members of a service's entry besides its name and those of the API's draft.
#[derive(Deserialize, JsonSchema)]
pub struct ServiceEntry {
    /// The team that it belongs to.
    #[schemars(required)]
    team: Option<String>,
    /// Whether it is the service of the triggers that name none.
    default: Option<bool>,
}

pub fn export(export: &mut Exporter<'_>) {
    let catalog = export.catalog;
    for (label, workspace) in by_label(catalog.workspaces.values(), |workspace| workspace.name.clone()) {
        export.add(ListKind::Workspaces, &workspace.id, label, non_empty(json!({ "name": workspace.name })));
    }
    for (label, command) in by_label(catalog.commands.values(), |command| command.name.clone()) {
        let teams = names::of_teams(catalog, command.team_ids.iter());
        let mut members = non_empty(json!({ "name": command.name, "teams": teams }));
        members
            .extend(without_defaults(json!(command.registration), &json!(commands::default_registration())));
        if let Some(limits) = members.get_mut("limits") {
            *limits = without_defaults(limits.take(), &json!(Limits::default())).into();
        }
        let secret = |name: &String| (name.clone(), export.secret(&["command", &command.name, name]));
        let secrets: Map<String, Value> = command.secrets.keys().map(secret).collect();
        members.extend(non_empty(json!({ "secrets": secrets })));
        export.add(ListKind::Commands, &command.id, label, members);
    }
    let label =
        |service: &&Service| format!("{} ({})", service.name, names::of_team(catalog, &service.team_id));
    for (label, service) in by_label(catalog.services.values(), label) {
        let members = json!({
            "name": service.name,
            "team": names::of_team(catalog, &service.team_id),
            "default": service.is_default,
            "allowedWorkspaces": service.allowed_workspaces,
            "maxConcurrentJobs": service.max_concurrent_jobs,
        });
        let members = without_defaults(members, &json!({ "default": false }));
        export.add(ListKind::Services, &service.id, label, members);
    }
}

pub fn put_workspace(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, name) = (batch.catalog()?, EntryName::take(&mut members)?);
    match name.find_saved("workspace", catalog.workspaces.values(), |workspace| &workspace.name)? {
        Some(saved) => Ok(saved.id.to_string()),
        None => Ok(batch.transact(|tx| services::add_workspace(tx, &name.name))?.id.to_string()),
    }
}

pub fn put(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, name) = (batch.catalog()?, EntryName::take(&mut members)?);
    let saved = name.find_saved("command", catalog.commands.values(), |command| &command.name)?;
    let entry: CommandEntry = members.take()?;
    let team_ids = Some(names::team_ids(&catalog, "teams", entry.teams)?);
    let current = saved.map(|saved| saved.secret_variables(&batch.app_state.vault)).transpose()?;
    let mut current: BTreeMap<_, _> = current.into_iter().flatten().collect();
    let mut secrets = BTreeMap::new();
    for (variable, typed) in entry.secrets.unwrap_or_default() {
        let field = format!("secrets.{variable}");
        let reference = batch.reference(&field, Some(typed))?;
        let value = match current.remove(variable.trim()) {
            Some(current) => batch.replacement(reference, &current),
            None => Some(batch.required_secret(&field, reference)?),
        };
        secrets.extend(value.map(|value| (variable, Some(value))));
    }
    secrets.extend(current.into_keys().filter(|_| batch.request.prunes).map(|variable| (variable, None)));
    let draft: CommandDraft = members.over_defaults(json!(commands::default_registration()))?;
    batch.transact(|tx| {
        // No view holds a secret's value, so replacing one would look like no change.
        tx.audits_unchanged = !secrets.is_empty();
        let mut base = saved.cloned().unwrap_or_else(|| commands::blank(tx, name.name.clone()));
        // A limit that the file leaves out has its default, like any other member.
        base.registration.0.limits = Limits::default();
        let draft = CommandDraft { name: Some(name.name), team_ids, secrets: Some(secrets), ..draft };
        Ok(commands::save(tx, base, draft)?.id.to_string())
    })
}

/// Checks the coding agents that the files choose. Settings are saved before commands, and the same files may mark or
/// convert the command, so this comes after both.
pub fn check_agents(catalog: &Catalog, entries: &[&FileEntry]) -> Result<()> {
    let fault = |entry: &&FileEntry| {
        let key = entry.members.get("key").filter(|_| entry.list == ListKind::Settings)?;
        let value =
            entry.members.get("value").filter(|_| read::<Setting>(key) == Ok(Setting::AgentCommand))?;
        Some(entry.fault(&agent_trust::check_setting(catalog, value).err()?.into()))
    };
    let faults = Vec::from_iter(entries.iter().filter_map(fault));
    if faults.is_empty() { Ok(()) } else { Err(problem_of(&faults)) }
}

pub fn put_service(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, name) = (batch.catalog()?, EntryName::take(&mut members)?);
    let entry: ServiceEntry = members.take()?;
    let team = names::required_team(&catalog, entry.team)?;
    let saved = match entry.default.unwrap_or(false) {
        true => Some(batch.transact(|tx| services::default_in(tx, &team.id))?),
        false => {
            let of_team = catalog.services.values().filter(|service| service.team_id == team.id);
            name.find_saved("service", of_team, |service| &service.name)?.cloned()
        }
    };
    let draft: ServiceDraft = members
        .over_defaults(json!({ "name": name.name, "allowedWorkspaces": [], "maxConcurrentJobs": null }))?;
    batch.transact(|tx| {
        let base = saved.unwrap_or_else(|| services::blank(tx, team.id.clone(), name.name));
        Ok(services::save(tx, base, draft)?.id.to_string())
    })
}
