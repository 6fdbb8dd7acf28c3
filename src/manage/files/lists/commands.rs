//! Commands, the workspaces they run in, and the services that triggers run under.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::List;
use crate::domain::problem::Problem;
use crate::manage::commands::{self, CommandDraft};
use crate::manage::files::batch::Batch;
use crate::manage::files::entries::Members;
use crate::manage::files::export::{Export, beyond, by_label};
use crate::manage::files::names::{self, Name};
use crate::manage::services::{self, ServiceDraft};

pub fn export(export: &mut Export<'_>) {
    let catalog = export.catalog;
    for (label, own) in by_label(catalog.workspaces.values(), |own| own.name.clone()) {
        export.add(List::Workspaces, &own.id, label, beyond(json!({ "name": own.name }), &Value::Null));
    }
    for (label, own) in by_label(catalog.commands.values(), |own| own.name.clone()) {
        let teams = names::of_teams(catalog, own.team_ids.iter());
        let mut members = beyond(json!({ "name": own.name, "teams": teams }), &Value::Null);
        members.extend(beyond(json!(own.registration), &json!(commands::usual())));
        let secret = |name: &String| (name.clone(), export.secret(&["command", &own.name, name]));
        let secrets: Map<String, Value> = own.secrets.keys().map(secret).collect();
        members.extend(beyond(json!({ "secrets": secrets }), &Value::Null));
        export.add(List::Commands, &own.id, label, members);
    }
    let services = catalog.services.values().map(|own| (own, names::of_team(catalog, &own.team_id)));
    for (label, (own, team)) in by_label(services, |(own, team)| format!("{} ({team})", own.name)) {
        let members = json!({
            "name": own.name,
            "team": team,
            "default": own.is_default,
            "allowedWorkspaces": own.allowed_workspaces,
            "maxConcurrentJobs": own.max_concurrent_jobs,
        });
        export.add(List::Services, &own.id, label, beyond(members, &json!({ "default": false })));
    }
}

pub fn put_workspace(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, name) = (batch.catalog()?, Name::take(&mut members)?);
    match name.among("workspace", catalog.workspaces.values(), |own| &own.name)? {
        Some(saved) => Ok(saved.id.to_string()),
        None => Ok(batch.transact(|tx| services::add_workspace(tx, &name.now))?.id.to_string()),
    }
}

pub fn put(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, name) = (batch.catalog()?, Name::take(&mut members)?);
    let saved = name.among("command", catalog.commands.values(), |own| &own.name)?;
    let team_ids = Some(names::take_teams(&catalog, &mut members, "teams")?);
    let current = saved.map(|saved| saved.secret_variables(&batch.app_state.vault)).transpose()?;
    let mut current: BTreeMap<_, _> = current.into_iter().flatten().collect();
    let mut secrets = BTreeMap::new();
    for (variable, typed) in members.take::<Map<String, Value>>("secrets")?.unwrap_or_default() {
        let field = format!("secrets.{variable}");
        let reference = batch.reference(&field, Some(typed))?;
        let value = match current.remove(variable.trim()) {
            Some(current) => batch.replacement(reference, &current),
            None => Some(batch.supplied(&field, reference)?),
        };
        secrets.extend(value.map(|value| (variable, Some(value))));
    }
    secrets.extend(current.into_keys().filter(|_| batch.request.prunes).map(|variable| (variable, None)));
    let draft: CommandDraft = members.over(json!(commands::usual()))?;
    batch.transact(|tx| {
        // A secret's value is in no view, so replacing one would pass for no change.
        tx.audits_idle_updates = !secrets.is_empty();
        let base = saved.cloned().unwrap_or_else(|| commands::blank(tx, name.now.clone()));
        let draft = CommandDraft { name: Some(name.now), team_ids, secrets: Some(secrets), ..draft };
        Ok(commands::save(tx, base, draft)?.id.to_string())
    })
}

pub fn put_service(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, name) = (batch.catalog()?, Name::take(&mut members)?);
    let team = names::need_team(&catalog, &mut members)?;
    let saved = match members.take("default")?.unwrap_or(false) {
        true => Some(batch.transact(|tx| services::default_in(tx, &team.id))?),
        false => {
            let own = catalog.services.values().filter(|own| own.team_id == team.id);
            name.among("service", own, |own| &own.name)?.cloned()
        }
    };
    let draft: ServiceDraft =
        members.over(json!({ "name": name.now, "allowedWorkspaces": [], "maxConcurrentJobs": null }))?;
    batch.transact(|tx| {
        let base = saved.unwrap_or_else(|| services::blank(tx, team.id.clone(), name.now));
        Ok(services::save(tx, base, draft)?.id.to_string())
    })
}
