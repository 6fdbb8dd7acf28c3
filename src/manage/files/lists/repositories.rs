//! Registered repositories, their sharing and their webhooks.

use serde_json::json;

use super::{List, endpoints};
use crate::domain::problem::{Code, Problem};
use crate::domain::repository::RepositoryAddress;
use crate::manage::Transaction;
use crate::manage::connections::{self, ConnectionChange, NewConnection};
use crate::manage::files::batch::Batch;
use crate::manage::files::entries::Members;
use crate::manage::files::export::{Export, beyond, by_label};
use crate::manage::files::names;
use crate::store::models::EndpointKind;

pub fn export(export: &mut Export<'_>) {
    let catalog = export.catalog;
    for (label, own) in by_label(catalog.connections.values(), |own| names::of_repository(catalog, &own.id)) {
        let shares = catalog.shares.iter().filter(|share| share.connection_id == own.id);
        let members = json!({
            "url": own.url,
            "team": names::of_team(catalog, &own.team_id),
            "sharedWith": names::of_teams(catalog, shares.map(|share| &share.team_id)),
            "active": own.active,
        });
        let mut members = beyond(members, &json!({ "active": true }));
        if let Some(endpoint) = catalog.endpoint_at(EndpointKind::Repository, own.id.as_str()) {
            members.extend(endpoints::ingress(export, endpoint, &["repository", own.vouched_name()]));
        }
        export.add(List::Repositories, &own.id, label, members);
    }
}

pub fn put(batch: &mut Batch<'_>, mut members: Members) -> Result<String, Problem> {
    let (catalog, url) = (batch.catalog()?, members.need::<String>("url")?);
    let (team, address) = (names::need_team(&catalog, &mut members)?, RepositoryAddress::parse(&url)?);
    let shared = names::take_teams(&catalog, &mut members, "sharedWith")?;
    let active = members.take("active")?.unwrap_or(true);
    let mut reference = batch.reference("secret", members.take("secret")?)?;
    let saved = catalog.connections.values().find(|own| own.is_called(&address.host, &address.full_name));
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
            connections::register(tx, new, None).map(|(id, secret)| (id, Some(secret)))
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
        result.map_err(|problem| {
            problem.code.at("sharedWith", problem.detail.replace("teamId:", "one of them"))
        })?;
    }
    let own = id.clone();
    let switch = move |tx: &mut Transaction<'_>| {
        connections::change(tx, &own, &ConnectionChange { active: Some(active) }).map(drop)
    };
    match active {
        true => batch.transact(switch)?,
        false => batch.retirement = Some(Box::new(switch)),
    }
    Ok(id.to_string())
}
