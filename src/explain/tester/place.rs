//! Where a tested event would arrive, and what is known there.

use serde_json::Value;

use crate::domain::git::{HostKind, HostUser};
use crate::domain::integration::IntegrationKind;
use crate::domain::sources::call::Requester;
use crate::domain::sources::sample::{SampleRepository, Surroundings};
use crate::domain::sources::{Channel, SourceKind, When};
use crate::domain::text::clip;
use crate::engine::{DeliveryTarget, logged_default_branch};
use crate::explain::prelude::*;
use crate::policy::actors;
use crate::policy::grants::Grants;
use crate::store::catalog::Catalog;
use crate::store::models::{Connection, Endpoint, Owner, unconnected};

/// One source of an automation that may be unsaved or unfinished.
#[derive(Clone)]
pub struct TestedSource {
    pub owner: Owner,
    pub automation: Option<AutomationId>,
    pub source: SourceKind,
    pub endpoint: Option<EndpointId>,
}

impl TestedSource {
    pub(in crate::explain) fn of(automation: &Automation, when: &When) -> Self {
        Self {
            owner: automation.owner(),
            automation: Some(automation.id.clone()),
            source: when.source(),
            endpoint: when.endpoint().cloned(),
        }
    }

    fn repositories<'a>(&self, catalog: &'a Catalog) -> Vec<&'a Connection> {
        let is_owned = |repository: &&Connection| match &self.owner {
            Owner::Repository(id) => repository.id == *id,
            Owner::Team(id) => repository.team_id == *id,
            Owner::Platform => false,
        };
        catalog.connections.values().filter(is_owned).collect()
    }

    /// Every place of its owner at which this source's events arrive.
    pub(in crate::explain) fn places(&self, catalog: &Catalog) -> Vec<DeliveryTarget> {
        let repositories = self.repositories(catalog).into_iter().map(|repository| repository.id.clone());
        let polled_for = self.automation.clone().filter(|_| self.source.is_polled());
        match self.source.descriptor().channel {
            Channel::Repository => repositories.map(DeliveryTarget::Repository).collect(),
            Channel::Tracker => {
                repositories.map(|id| DeliveryTarget::Tracker(id, polled_for.clone())).collect()
            }
            Channel::Endpoint => Vec::from_iter(self.endpoint.clone().map(DeliveryTarget::Endpoint)),
            Channel::Call | Channel::Paired | Channel::Poll => {
                Vec::from_iter(self.automation.clone().map(DeliveryTarget::Automation))
            }
        }
    }

    /// Where an event about the `named` repository would arrive. The error says why the automation would not hear it.
    pub(super) fn place(
        &self,
        tx: &Transaction<'_>,
        automation: &Automation,
        named: Option<&str>,
    ) -> Result<DeliveryTarget, String> {
        if self.source.descriptor().channel != Channel::Repository {
            let first = self.places(tx.catalog).into_iter().next();
            return first.ok_or_else(|| "Its owner has no place where such an event arrives.".to_owned());
        }
        let heard = DeliveryTarget::heard_by(tx.catalog, automation);
        let place = |repository: &Connection| DeliveryTarget::Repository(repository.id.clone());
        let mut repositories = self.repositories(tx.catalog);
        repositories
            .retain(|repository| tx.access(&Owner::Repository(repository.id.clone())) != Access::None);
        repositories
            .retain(|repository| named.is_none_or(|name| repository.is_called(&repository.host, name)));
        repositories.sort_by_key(|repository| !repository.active);
        let found = repositories.iter().copied().map(place).find(|place| heard.contains(place));
        found.ok_or_else(|| match (named.map(|name| clip(name, 200)), repositories.is_empty()) {
            (Some(name), true) => format!("{name} is not a repository that it listens to."),
            (Some(name), false) => format!("Its repository patterns leave out {name}."),
            (None, _) => "None of the team's repositories that you can see fits its patterns.".to_owned(),
        })
    }

    /// An unsaved automation may name another team's endpoint.
    pub(in crate::explain) fn endpoint<'a>(
        &self,
        catalog: &'a Catalog,
        id: &EndpointId,
    ) -> Result<&'a Endpoint> {
        let is_owned =
            |endpoint: &&Endpoint| endpoint.team_id.clone().map(Owner::Team).as_ref() == Some(&self.owner);
        let found = catalog.endpoints.get(id).filter(is_owned).filter(|endpoint| endpoint.spec.is_some());
        found.ok_or_else(|| Problem::not_found("endpoint"))
    }

    pub(in crate::explain) fn surroundings<'a>(
        &self,
        tx: &mut Transaction<'a>,
        filters: Value,
        repository: Option<&ConnectionId>,
    ) -> Result<Surroundings<'a>> {
        let catalog = tx.catalog;
        let endpoint = self.endpoint.as_ref().and_then(|id| self.endpoint(catalog, id).ok());
        let repository = match repository {
            Some(id) => Some(sample_repository(tx, catalog.connection(id)?)?),
            None => None,
        };
        Ok(Surroundings {
            source: self.source,
            filters,
            repository,
            spec: endpoint.and_then(|endpoint| endpoint.spec.as_deref()),
            jira: catalog.jira_site().ok_or_else(|| unconnected(IntegrationKind::Jira)),
            project: Grants { catalog, team: catalog.team_of(&self.owner) }.projects().pop_first(),
            requester: tx.actor.user.clone().map(|(id, email)| Requester { id, email }),
            now: tx.now,
        })
    }
}

fn sample_repository(tx: &mut Transaction<'_>, repository: &Connection) -> Result<SampleRepository> {
    let catalog = tx.catalog;
    let mut linked: Vec<_> =
        catalog.accounts.values().filter(|account| account.host == repository.host).collect();
    // The caller's own account comes first.
    linked.sort_by_key(|account| tx.actor.user.as_ref().is_none_or(|(id, _)| *id != account.user_id));
    let accounts: Vec<HostUser> = linked
        .into_iter()
        .map(|account| HostUser {
            id: account.number,
            login: account.login.clone(),
            bot: false,
            checked: None,
        })
        .collect();
    Ok(SampleRepository {
        full_name: repository.full_name.clone(),
        url: repository.url.clone(),
        host: catalog.host_kind(repository).unwrap_or(HostKind::GitHub),
        default_branch: logged_default_branch(tx.conn, repository, tx.now)?,
        member: accounts
            .iter()
            .find(|account| actors::launcher(catalog, repository, account).is_ok())
            .cloned(),
        accounts,
    })
}
