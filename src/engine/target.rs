//! Where a delivery arrives, which decides whose it is and who listens.

use super::prelude::*;
use crate::domain::keys::OwnerKey;
use crate::domain::sources::{Channel, Facts, When};
use crate::policy::grants::Grants;
use crate::store::ledger::deliveries::Delivery;
use crate::store::models::{Endpoint, Owner};

/// Where a delivery arrives.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DeliveryTarget {
    Repository(ConnectionId),
    /// Jira, as one repository's automations hear it, or just the one whose filter was polled.
    Tracker(ConnectionId, Option<AutomationId>),
    Endpoint(EndpointId),
    /// A call for one automation.
    Automation(AutomationId),
}

impl DeliveryTarget {
    pub fn of(endpoint: &Endpoint) -> Self {
        match (&endpoint.automation_id, &endpoint.connection_id) {
            (Some(automation), _) => Self::Automation(automation.clone()),
            (None, Some(connection)) => Self::Repository(connection.clone()),
            (None, None) => Self::Endpoint(endpoint.id.clone()),
        }
    }

    /// Where a poll's find arrives. An issue's project may have been withdrawn while the poll was under way.
    pub(super) fn of_poll(catalog: &Catalog, id: &AutomationId, facts: &Facts) -> Result<Self> {
        let automation = catalog.automation(id)?;
        let Some((issue, repository)) = facts.jira_issue().zip(automation.connection_id.clone()) else {
            return Ok(Self::Automation(id.clone()));
        };
        let grants = Grants { catalog, team: catalog.team_of(&automation.owner()) };
        grants
            .project(&issue.project)
            .map_err(|why| Code::NotGranted.because(format!("The poll was dropped: {why}.")))?;
        Ok(Self::Tracker(repository, Some(id.clone())))
    }

    /// Every place this automation hears.
    pub fn heard_by(catalog: &Catalog, automation: &Automation) -> Vec<Self> {
        let repositories = catalog.connections.keys().cloned().map(Self::Repository);
        let mut endpoints: Vec<&EndpointId> = automation.whens().iter().filter_map(When::endpoint).collect();
        endpoints.sort();
        endpoints.dedup();
        let places = repositories.chain(endpoints.into_iter().cloned().map(Self::Endpoint));
        places
            .chain(automation.connection_id.clone().map(|id| Self::Tracker(id, None)))
            .chain([Self::Automation(automation.id.clone())])
            .filter(|place| place.is_heard_by(catalog, automation))
            .collect()
    }

    /// Like `heard_by`, for an automation that is unsaved and may name another team's endpoint.
    pub(super) fn of_its_team(catalog: &Catalog, automation: &Automation) -> Vec<Self> {
        let team = |owner: &Owner| catalog.team_of(owner).map(|team| &team.id);
        let mut places = Self::heard_by(catalog, automation);
        places.retain(|place| {
            place.owner(catalog).is_ok_and(|owner| team(&owner) == team(&automation.owner()))
        });
        places
    }

    /// Whether a logged delivery arrived here. Two places can share an owner key.
    pub fn received(&self, catalog: &Catalog, delivery: &Delivery) -> bool {
        let is_a_repositorys = matches!(self.owner(catalog), Ok(Owner::Repository(_)));
        self.owner_key(catalog).is_ok_and(|key| key == delivery.owner_key)
            && is_a_repositorys == delivery.connection_id.is_some()
    }

    /// A tracker's deliveries are under their repository's key, and are not shared along with it.
    pub fn is_of_a_tracker(delivery: &Delivery) -> bool {
        delivery.connection_id.is_none() && !delivery.owner_key.as_str().starts_with('@')
    }

    /// Where a logged delivery arrived, if any automation listens there now.
    pub fn of_delivery(catalog: &Catalog, delivery: &Delivery) -> Option<Self> {
        let is_its_teams = |automation: &&Automation| {
            catalog.team_of(&automation.owner()).map(|team| &team.id) == delivery.team_id.as_ref()
        };
        let automations = catalog.automations.values().filter(is_its_teams);
        automations
            .flat_map(|automation| Self::heard_by(catalog, automation))
            .find(|place| place.received(catalog, delivery))
    }

    pub fn owner_key(&self, catalog: &Catalog) -> Result<OwnerKey> {
        Ok(match self {
            Self::Repository(id) | Self::Tracker(id, _) => catalog.connection(id)?.owner_key.clone(),
            Self::Endpoint(id) => OwnerKey::endpoint(id),
            Self::Automation(id) => OwnerKey::automation(id),
        })
    }

    pub(super) fn owner(&self, catalog: &Catalog) -> Result<Owner> {
        Ok(match self {
            Self::Repository(id) => Owner::Repository(id.clone()),
            // A team that the repository is shared with may have no access to the project.
            Self::Tracker(id, _) => Owner::Team(catalog.connection(id)?.team_id.clone()),
            Self::Endpoint(id) => catalog.owner_of(catalog.endpoint(id)?),
            Self::Automation(id) => catalog.automation(id)?.owner(),
        })
    }

    /// Oldest first, whether on or off.
    pub fn listeners<'a>(&self, catalog: &'a Catalog) -> Result<Vec<&'a Automation>> {
        let mut nearby: Vec<&Automation> = match self {
            Self::Automation(id) => vec![catalog.automation(id)?],
            Self::Tracker(id, _) => catalog.automations_of(&Owner::Repository(id.clone())).collect(),
            Self::Endpoint(_) => catalog.automations_of(&self.owner(catalog)?).collect(),
            Self::Repository(id) => {
                let team = Owner::Team(catalog.connection(id)?.team_id.clone());
                catalog
                    .automations_of(&Owner::Repository(id.clone()))
                    .chain(catalog.automations_of(&team))
                    .collect()
            }
        };
        nearby.retain(|automation| self.is_heard_by(catalog, automation));
        nearby.sort_by_key(|automation| &automation.id);
        Ok(nearby)
    }

    pub(super) fn is_heard_by(&self, catalog: &Catalog, automation: &Automation) -> bool {
        match self {
            Self::Automation(id) => automation.id == *id,
            Self::Tracker(id, only) => {
                only.as_ref().is_none_or(|only| *only == automation.id)
                    && automation.connection_id.as_ref() == Some(id)
                    && automation.listens_on(Channel::Tracker)
            }
            Self::Endpoint(id) => {
                catalog.endpoints.contains_key(id) && automation.whens().iter().any(|when| self.suits(when))
            }
            Self::Repository(id) => {
                let by_pattern =
                    catalog.connections.get(id).zip(automation.repository_patterns.as_ref()).is_some_and(
                        |(repository, patterns)| {
                            automation.team_id.as_ref() == Some(&repository.team_id)
                                && patterns.selects(&repository.full_name)
                        },
                    );
                (automation.connection_id.as_ref() == Some(id) || by_pattern)
                    && automation.listens_on(Channel::Repository)
            }
        }
    }

    pub(super) fn suits(&self, when: &When) -> bool {
        when.endpoint().is_none_or(|endpoint| matches!(self, Self::Endpoint(id) if id == endpoint))
            && (when.endpoint().is_some() || !matches!(self, Self::Endpoint(_)))
    }
}
