//! Registered repositories, their sharing and their webhooks.

use super::{ListKind, endpoints};
use crate::domain::repository::unambiguous;
use crate::manage::connections::{self, NewConnection};
use crate::manage::endpoints::WithSecret;
use crate::manage::files::batch::{ApplyBatch, SecretMember};
use crate::manage::files::entries::EntryMembers;
use crate::manage::files::export::{Exporter, by_label, without_defaults};
use crate::manage::files::names;
use crate::manage::prelude::*;
use crate::manage::required;
use crate::store::models::EndpointKind;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryEntry {
    /// The repository's address.
    #[schemars(required)]
    url: Option<String>,
    /// The team that it belongs to.
    #[schemars(required)]
    team: Option<String>,
    /// Other teams that may read it and act on it.
    shared_with: Option<Vec<String>>,
    /// By default true.
    active: Option<bool>,
    secret: Option<SecretMember>,
}

pub fn export(export: &mut Exporter<'_>) {
    let catalog = export.catalog;
    for (label, repository) in
        by_label(catalog.connections.values(), |repository| names::of_repository(catalog, &repository.id))
    {
        let shares = catalog.shares.iter().filter(|share| share.connection_id == repository.id);
        let members = json!({
            "url": unambiguous(&repository.url),
            "team": names::of_team(catalog, &repository.team_id),
            "sharedWith": names::of_teams(catalog, shares.map(|share| &share.team_id)),
            "active": repository.active,
        });
        let mut members = without_defaults(members, &json!({ "active": true }));
        if let Some(endpoint) = catalog.endpoint_at(EndpointKind::Repository, repository.id.as_str()) {
            members.extend(endpoints::ingress(export, endpoint, &["repository", repository.vouched_name()]));
        }
        export.add(ListKind::Repositories, &repository.id, label, members);
    }
}

pub fn put(batch: &mut ApplyBatch<'_>, mut members: EntryMembers) -> Result<String> {
    let (catalog, entry) = (batch.catalog()?, members.take::<RepositoryEntry>()?);
    let url = required("url", entry.url)?;
    let (team, address) = (names::required_team(&catalog, entry.team)?, catalog.repository_address(&url)?);
    let shared = names::team_ids(&catalog, "sharedWith", entry.shared_with)?;
    let active = entry.active.unwrap_or(true);
    let mut reference = batch.reference("secret", entry.secret)?;
    let saved = catalog.connections.values().find(|saved| saved.is_called(&address.host, &address.full_name));
    let id = match saved {
        Some(saved) if saved.team_id == team.id => saved.id.clone(),
        Some(saved) => {
            let owner = names::of_team(&catalog, &saved.team_id);
            let message =
                format!("it is registered to {owner}, which cannot change; list other teams in sharedWith");
            return Err(Code::Conflict.at("team", message));
        }
        None => batch.issue(reference.take(), |tx, secret| {
            let new = NewConnection { team_id: team.id.clone(), url, secret };
            connections::register(tx, new, None)
                .map(|(id, secret)| WithSecret { item: id, secret: Some(secret) })
        })?,
    };
    let endpoint = batch.transact(|tx| Ok(connections::endpoint(tx, &id)?.id.clone()))?;
    endpoints::put_ingress(batch, &endpoint, members, reference, saved.is_none())?;

    let shares = catalog.shares.iter().filter(|share| share.connection_id == id);
    let already: Vec<_> = shares.map(|share| share.team_id.clone()).collect();
    for team in already.iter().filter(|team| !shared.contains(team)) {
        batch.transact(|tx| connections::unshare_in(tx, &id, team))?;
    }
    for team in shared.iter().filter(|team| !already.contains(team)) {
        let result = batch.transact(|tx| connections::share_in(tx, &id, team));
        result.map_err(|problem| match problem.field.as_deref() {
            Some("teamId") => problem.code.at("sharedWith", format!("one of them {}", problem.message)),
            _ => problem.code.at("sharedWith", problem.to_string()),
        })?;
    }
    let connection = id.clone();
    let switch =
        move |tx: &mut Transaction<'_>| connections::set_active(tx, &connection, Some(active)).map(drop);
    match active {
        true => batch.transact(switch)?,
        false => batch.deactivation = Some(Box::new(switch)),
    }
    Ok(id.to_string())
}
