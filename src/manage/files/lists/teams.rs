//! Organizations, teams, their settings and their secrets.

use super::ListKind;
use crate::domain::callback::address;
use crate::manage::files::batch::{ApplyBatch, SecretMember};
use crate::manage::files::entries::EntryMembers;
use crate::manage::files::export::{Exporter, by_label, non_empty, without_defaults};
use crate::manage::files::names::{self, EntryName};
use crate::manage::organizations::{self, OrganizationDraft};
use crate::manage::prelude::*;
use crate::manage::settings::{self, SettingScope};
use crate::manage::team_secrets::{self, SecretDraft};
use crate::manage::teams::{self, TeamDraft};
use crate::manage::{present, required, seed};
use crate::store::models::{Organization, Team};

#[derive(Deserialize, JsonSchema)]
pub struct TeamEntry {
    /// The organization that it belongs to, by default the first.
    organization: Option<String>,
    /// By default true.
    active: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct SettingEntry {
    /// The setting.
    #[schemars(required)]
    key: Option<Setting>,
    #[serde(default, deserialize_with = "present")]
    #[schemars(!default, required)]
    value: Option<Value>,
    /// Sets it for this team only.
    team: Option<String>,
    /// Sets it for this organization only.
    organization: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct SecretEntry {
    /// Steps read it as `{{secrets.NAME}}`.
    #[schemars(required)]
    name: Option<String>,
    /// The team that it belongs to.
    #[schemars(required)]
    team: Option<String>,
    /// The only place that it is sent to.
    #[schemars(required)]
    origin: Option<String>,
    value: Option<SecretMember>,
}

pub fn export(export: &mut Exporter<'_>) {
    let catalog = export.catalog;
    let mut scopes = vec![(String::new(), None)];
    // Organizations are exported oldest first, since the first is the default.
    for organization in catalog.organizations.values() {
        let members = json!({ "name": organization.name, "monthlyBudgetUsd": organization.monthly_budget });
        export.add(ListKind::Organizations, &organization.id, organization.name.clone(), non_empty(members));
        scopes.push((organization.id.to_string(), Some(("organization", &organization.name))));
    }
    let first = catalog.first_organization().ok().map(|organization| &organization.name);
    for (label, team) in by_label(catalog.teams.values(), |team| team.name.clone()) {
        let organization = catalog.organizations.get(&team.organization_id).map(|row| &row.name);
        let members = json!({ "name": team.name, "organization": organization, "active": team.active });
        let defaults = json!({ "organization": first, "active": true });
        export.add(ListKind::Teams, &team.id, label, without_defaults(members, &defaults));
        scopes.push((team.id.to_string(), Some(("team", &team.name))));
    }
    for (scope, owner) in scopes {
        for (_, key) in by_label(Setting::ALL.iter().copied(), Setting::to_string) {
            let Some(value) = catalog.stored_setting(key, &scope) else { continue };
            let whose = owner.map(|(noun, name)| (noun, json!(name)));
            let members = [("key", json!(key))].into_iter().chain(whose).chain([("value", value.clone())]);
            let label = owner.map_or(key.to_string(), |(noun, name)| format!("{key} ({noun} {name})"));
            let members = members.map(|(key, value)| (key.to_owned(), value)).collect();
            export.add(ListKind::Settings, format!("{key} {scope}"), label, members);
        }
    }
    let secrets =
        catalog.team_secrets.values().map(|secret| (secret, names::of_team(catalog, &secret.team_id)));
    for (label, (secret, team)) in by_label(secrets, |(secret, team)| format!("{} ({team})", secret.name)) {
        let value = export.secret(&["team", &team, &secret.name]);
        let members = json!({ "name": secret.name, "team": team, "origin": secret.origin, "value": value });
        export.add(ListKind::Secrets, &secret.id, label, non_empty(members));
    }
}

/// Whether no entry uses this name. If none does, the team or organization that a new database starts with can become
/// the first entry.
fn is_unmentioned(batch: &ApplyBatch<'_>, list: ListKind, member: &str, name: &str) -> bool {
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
        && catalog.endpoints.values().all(|endpoint| endpoint.team_id.as_ref() != id)
        && catalog.templates.values().all(|template| template.team_id.as_ref() != id)
}

pub fn put_organization(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, name) = (batch.catalog()?, EntryName::take(&mut members)?);
    let seeded = Some(catalog.first_organization()?).filter(|first| {
        catalog.organizations.len() == 1
            && first.name == seed::ORGANIZATION
            && is_unmentioned(batch, ListKind::Organizations, "organization", &first.name)
    });
    let saved = name.find_saved("organization", catalog.organizations.values(), |row| &row.name)?.or(seeded);
    let draft: OrganizationDraft =
        members.over_defaults(json!({ "name": name.name, "monthlyBudgetUsd": null }))?;
    Ok(batch.transact(|tx| organizations::put(tx, saved, draft))?.id.to_string())
}

fn find_organization(catalog: &Catalog, typed: Option<String>) -> Result<Option<&Organization>> {
    let all = catalog.organizations.values();
    typed
        .map(|typed| names::find("organization", "organization", &typed, all, |row| row.name.clone()))
        .transpose()
}

pub fn put(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, name) = (batch.catalog()?, EntryName::take(&mut members)?);
    let seeded = catalog.teams.values().next().filter(|first| {
        catalog.teams.len() == 1
            && first.name == seed::TEAM
            && is_unused(&catalog, first)
            && is_unmentioned(batch, ListKind::Teams, "team", &first.name)
    });
    let saved = name.find_saved("team", catalog.teams.values(), |team| &team.name)?.or(seeded);
    let entry: TeamEntry = members.take()?;
    let organization =
        find_organization(&catalog, entry.organization)?.unwrap_or(catalog.first_organization()?);
    let active = entry.active.unwrap_or(true);
    let draft = TeamDraft {
        name: Some(name.name),
        organization_id: Some(organization.id.clone()),
        active: active.then_some(true),
    };
    let id = batch.transact(|tx| teams::put(tx, saved, draft))?.id;
    if !active {
        let (id, draft) = (id.clone(), TeamDraft { active: Some(false), ..TeamDraft::default() });
        batch.deactivation =
            Some(Box::new(move |tx| teams::put(tx, Some(tx.catalog.team(&id)?), draft).map(drop)));
    }
    Ok(id.to_string())
}

pub fn put_setting(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, entry) = (batch.catalog()?, members.take::<SettingEntry>()?);
    let key = required("key", entry.key)?;
    let scope = SettingScope {
        team_id: names::team(&catalog, entry.team)?.map(|team| team.id.clone()),
        organization_id: find_organization(&catalog, entry.organization)?.map(|row| row.id.clone()),
    };
    let stored_under = match (&scope.team_id, &scope.organization_id) {
        (Some(_), Some(_)) => {
            return Err(Code::InvalidRequest.at("team", "give a team or an organization, not both"));
        }
        (Some(id), None) => id.as_str(),
        (None, id) => id.as_ref().map_or("", OrganizationId::as_str),
    };
    let value = key.accept(&required("value", entry.value)?)?;
    if catalog.stored_setting(key, stored_under) != Some(&value) {
        batch.transact(|tx| settings::store(tx, key, &scope, Some(value)))?;
    }
    Ok(format!("{key} {stored_under}"))
}

pub fn put_secret(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, entry) = (batch.catalog()?, members.take::<SecretEntry>()?);
    let (team, name) = (names::required_team(&catalog, entry.team)?, required("name", entry.name)?);
    let origin = address("origin", &required("origin", entry.origin)?)?.origin().ascii_serialization();
    let reference = batch.reference("value", entry.value)?;
    let saved =
        catalog.team_secrets.values().find(|saved| saved.team_id == team.id && saved.name == name.trim());
    let value = match saved {
        // A new origin needs the value again, or editing a file could send the secret elsewhere without knowing it.
        Some(saved) if saved.origin == origin => {
            let current = batch.app_state.vault.unseal(saved.id.as_str(), &saved.secret)?;
            match batch.replacement(reference, &current) {
                Some(value) => value,
                None => return Ok(saved.id.to_string()),
            }
        }
        _ => batch.required_secret("value", reference)?,
    };
    let draft = SecretDraft { name, origin, value };
    Ok(batch.transact(|tx| team_secrets::store(tx, team.id.clone(), draft))?.id.to_string())
}
