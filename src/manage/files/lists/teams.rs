//! Organizations, teams, their settings and their secrets.

use serde_json::{Value, json};

use super::List;
use crate::domain::callback::address;
use crate::domain::ids::OrganizationId;
use crate::domain::problem::{Code, Problem};
use crate::domain::settings::Setting;
use crate::manage::files::batch::Batch;
use crate::manage::files::entries::Members;
use crate::manage::files::export::{Export, beyond, by_label};
use crate::manage::files::names::{self, Name};
use crate::manage::organizations::{self, OrganizationDraft};
use crate::manage::settings::{self, SettingScope};
use crate::manage::team_secrets::{self, SecretDraft};
use crate::manage::teams::{self, TeamDraft};
use crate::manage::{Transaction, required, seed};
use crate::store::catalog::Catalog;
use crate::store::models::{Organization, Team};

pub fn export(export: &mut Export<'_>) {
    let catalog = export.catalog;
    let mut scopes = vec![(String::new(), None)];
    // Oldest first, since the first is the default.
    for own in catalog.organizations.values() {
        let members = json!({ "name": own.name, "monthlyBudgetUsd": own.monthly_budget });
        export.add(List::Organizations, &own.id, own.name.clone(), beyond(members, &Value::Null));
        scopes.push((own.id.to_string(), Some(("organization", &own.name))));
    }
    let first = catalog.first_organization().ok().map(|own| &own.name);
    for (label, team) in by_label(catalog.teams.values(), |team| team.name.clone()) {
        let organization = catalog.organizations.get(&team.organization_id).map(|own| &own.name);
        let members = json!({ "name": team.name, "organization": organization, "active": team.active });
        export.add(
            List::Teams,
            &team.id,
            label,
            beyond(members, &json!({ "organization": first, "active": true })),
        );
        scopes.push((team.id.to_string(), Some(("team", &team.name))));
    }
    for (scope, owner) in scopes {
        for (_, key) in by_label(Setting::ALL.iter().copied(), Setting::to_string) {
            let Some(value) = catalog.stored_setting(key, &scope) else { continue };
            let whose = owner.map(|(noun, name)| (noun, json!(name)));
            let members = [("key", json!(key))].into_iter().chain(whose).chain([("value", value.clone())]);
            let label = owner.map_or(key.to_string(), |(noun, name)| format!("{key} ({noun} {name})"));
            let members = members.map(|(key, value)| (key.to_owned(), value)).collect();
            export.add(List::Settings, format!("{key} {scope}"), label, members);
        }
    }
    let secrets = catalog.team_secrets.values().map(|own| (own, names::of_team(catalog, &own.team_id)));
    for (label, (own, team)) in by_label(secrets, |(own, team)| format!("{} ({team})", own.name)) {
        let value = export.secret(&["team", &team, &own.name]);
        let members = json!({ "name": own.name, "team": team, "origin": own.origin, "value": value });
        export.add(List::Secrets, &own.id, label, beyond(members, &Value::Null));
    }
}

/// Whether no entry names it, so that what a new database starts with can become the first entry.
fn is_unmentioned(batch: &Batch<'_>, list: List, member: &str, name: &str) -> bool {
    batch.request.files.entries.iter().all(|entry| {
        let keys = [member].into_iter().chain((entry.list == list).then_some("name"));
        !keys.filter_map(|key| entry.members.get(key)?.as_str()).any(|typed| names::is_same(name, typed))
    })
}

fn is_unused(catalog: &Catalog, team: &Team) -> bool {
    let id = Some(&team.id);
    catalog.memberships.is_empty()
        && catalog.connections.is_empty()
        && catalog.services.is_empty()
        && catalog.team_secrets.is_empty()
        && catalog.automations.is_empty()
        && catalog.endpoints.values().all(|own| own.team_id.as_ref() != id)
        && catalog.templates.values().all(|own| own.team_id.as_ref() != id)
}

pub fn put_organization(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, name) = (batch.catalog()?, Name::take(&mut members)?);
    let seeded = Some(catalog.first_organization()?).filter(|own| {
        catalog.organizations.len() == 1
            && own.name == seed::ORGANIZATION
            && is_unmentioned(batch, List::Organizations, "organization", &own.name)
    });
    let saved = name.among("organization", catalog.organizations.values(), |own| &own.name)?.or(seeded);
    let draft: OrganizationDraft = members.over(json!({ "name": name.now, "monthlyBudgetUsd": null }))?;
    batch.transact(|tx| {
        let (id, created_at) = (OrganizationId::new(tx.now), tx.now);
        let blank = Organization { id, name: name.now, monthly_budget: None, created_at };
        let before = saved.map(|saved| organizations::view(tx, saved)).transpose()?;
        Ok(organizations::save(tx, before, saved.cloned().unwrap_or(blank), draft)?.id.to_string())
    })
}

fn take_organization<'a>(
    catalog: &'a Catalog,
    members: &mut Members,
) -> Result<Option<&'a Organization>, Problem> {
    let all = catalog.organizations.values();
    let find =
        |typed: String| names::find("organization", "organization", &typed, all, |own| own.name.clone());
    members.take("organization")?.map(find).transpose()
}

pub fn put(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, name) = (batch.catalog()?, Name::take(&mut members)?);
    let seeded = catalog.teams.values().next().filter(|own| {
        catalog.teams.len() == 1
            && own.name == seed::TEAM
            && is_unused(&catalog, own)
            && is_unmentioned(batch, List::Teams, "team", &own.name)
    });
    let saved = name.among("team", catalog.teams.values(), |own| &own.name)?.or(seeded);
    let organization = take_organization(&catalog, &mut members)?.unwrap_or(catalog.first_organization()?);
    let active = members.take("active")?.unwrap_or(true);
    let draft = TeamDraft {
        name: Some(name.now),
        organization_id: Some(organization.id.clone()),
        active: active.then_some(true),
    };
    let id = batch.transact(|tx| teams::put(tx, saved, draft))?.id;
    let (own, inactive) = (id.clone(), TeamDraft { active: Some(false), ..TeamDraft::default() });
    if !active {
        let retire =
            move |tx: &mut Transaction<'_>| teams::put(tx, Some(tx.catalog.team(&own)?), inactive).map(drop);
        batch.retirement = Some(Box::new(retire));
    }
    Ok(id.to_string())
}

pub fn put_setting(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, key) = (batch.catalog()?, members.need::<Setting>("key")?);
    let scope = SettingScope {
        team_id: names::take_team(&catalog, &mut members)?.map(|own| own.id.clone()),
        organization_id: take_organization(&catalog, &mut members)?.map(|own| own.id.clone()),
    };
    let stored_under = match (&scope.team_id, &scope.organization_id) {
        (Some(_), Some(_)) => {
            return Err(Code::InvalidRequest.at("team", "give a team or an organization, not both"));
        }
        (Some(id), None) => id.as_str(),
        (None, id) => id.as_ref().map_or("", OrganizationId::as_str),
    };
    let value = key.accept(&required("value", members.0.shift_remove("value"))?)?;
    if catalog.stored_setting(key, stored_under) != Some(&value) {
        batch.transact(|tx| settings::store(tx, key, &scope, Some(value)))?;
    }
    Ok(format!("{key} {stored_under}"))
}

pub fn put_secret(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let catalog = batch.catalog()?;
    let (team, name) = (names::need_team(&catalog, &mut members)?, members.need::<String>("name")?);
    let origin = address("origin", &members.need::<String>("origin")?)?.origin().ascii_serialization();
    let reference = batch.reference("value", members.take("value")?)?;
    let saved = catalog.team_secrets.values().find(|own| own.team_id == team.id && own.name == name.trim());
    let value = match saved {
        // Otherwise editing a file could send the value somewhere else without knowing it.
        Some(saved) if saved.origin == origin => {
            let current = batch.app_state.vault.unseal(saved.id.as_str(), &saved.secret)?;
            match batch.replacement(reference, &current) {
                Some(value) => value,
                None => return Ok(saved.id.to_string()),
            }
        }
        _ => batch.supplied("value", reference)?,
    };
    let draft = SecretDraft { name, origin, value };
    Ok(batch.transact(|tx| team_secrets::store(tx, team.id.clone(), draft))?.id.to_string())
}
