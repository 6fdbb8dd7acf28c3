//! Who may read and who may manage. Both follow from the owner of the thing.

use std::collections::BTreeMap;

use super::actors;
use crate::domain::account::{Email, Role};
use crate::domain::git::Permission;
use crate::domain::ids::{OrganizationId, TeamId, UserId};
use crate::domain::problem::{Code, Problem, Result};
use crate::store::catalog::Catalog;
use crate::store::ledger::Visibility;
use crate::store::models::{Connection, Owner, Template, User};

/// What someone may do with a thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Manage,
}

impl Access {
    /// What the caller may not read does not exist for them; what they may only read is forbidden.
    pub fn require(self, wanted: Self, noun: &str) -> Result<()> {
        match self {
            Self::None => Err(Problem::not_found(noun)),
            _ if self < wanted => Err(Code::Forbidden
                .because(format!("Only an admin or a lead of the owning team may manage this {noun}."))),
            _ => Ok(()),
        }
    }
}

/// Whoever is making a request, with their role in each team.
#[derive(Debug, Clone)]
pub struct Actor {
    /// `None` is whoever runs a command on the server.
    pub user: Option<(UserId, Email)>,
    pub admin: bool,
    roles: BTreeMap<TeamId, Role>,
}

impl Actor {
    pub fn of(catalog: &Catalog, user: &User) -> Self {
        let memberships = catalog.memberships.iter().filter(|membership| membership.user_id == user.id);
        Self {
            user: Some((user.id.clone(), user.email.clone())),
            admin: user.admin,
            roles: memberships.map(|membership| (membership.team_id.clone(), membership.role)).collect(),
        }
    }

    pub fn operator() -> Self {
        Self { user: None, admin: true, roles: BTreeMap::new() }
    }

    pub fn name(&self) -> &str {
        self.user.as_ref().map_or("command line", |(_, email)| email.as_str())
    }

    pub fn is(&self, user: &UserId) -> bool {
        self.user.as_ref().is_some_and(|(id, _)| id == user)
    }

    pub fn require_admin(&self) -> Result<()> {
        if self.admin { Ok(()) } else { Err(Code::Forbidden.because("Only an admin may do this.")) }
    }

    pub fn team_access(&self, team: &TeamId) -> Access {
        match self.roles.get(team) {
            _ if self.admin => Access::Manage,
            Some(Role::Lead) => Access::Manage,
            Some(Role::Member) => Access::Read,
            None => Access::None,
        }
    }

    /// Whether any of their teams is in the organization. An admin is in every organization.
    pub fn is_in(&self, catalog: &Catalog, organization: &OrganizationId) -> bool {
        let mut teams = self.roles.keys().filter_map(|team| catalog.teams.get(team));
        self.admin || teams.any(|team| team.organization_id == *organization)
    }

    /// A team that a repository is shared with reads it and no more, whatever the role.
    pub fn access(&self, catalog: &Catalog, owner: &Owner) -> Access {
        match owner {
            Owner::Platform if self.admin => Access::Manage,
            Owner::Platform => Access::None,
            Owner::Team(team) if catalog.teams.contains_key(team) => self.team_access(team),
            Owner::Team(_) => Access::None,
            Owner::Repository(id) => {
                catalog.connections.get(id).map_or(Access::None, |connection| {
                    match self.team_access(&connection.team_id) {
                        _ if self.on_host(catalog, connection) == Permission::None => Access::None,
                        Access::None if self.roles.keys().any(|team| catalog.reaches(team, connection)) => {
                            Access::Read
                        }
                        access => access,
                    }
                })
            }
        }
    }

    /// What the access gate lets them do. It does not bind an admin, who could switch it off.
    pub fn on_host(&self, catalog: &Catalog, connection: &Connection) -> Permission {
        let bound = self.user.as_ref().filter(|_| !self.admin);
        bound.map_or(Permission::Write, |(user, _)| actors::permission(catalog, connection, user))
    }

    pub fn template_access(&self, template: &Template) -> Access {
        match &template.team_id {
            Some(team) => self.team_access(team),
            None if self.admin => Access::Manage,
            None => Access::Read,
        }
    }

    pub fn visibility(&self, catalog: &Catalog) -> Visibility {
        if self.admin {
            return Visibility::Everything;
        }
        let theirs =
            |connection: &&Connection| self.roles.keys().any(|team| catalog.reaches(team, connection));
        let (barred, open): (Vec<_>, Vec<_>) = catalog
            .connections
            .values()
            .filter(theirs)
            .partition(|connection| self.on_host(catalog, connection) == Permission::None);
        let ids = |connections: Vec<&Connection>| {
            connections.into_iter().map(|connection| connection.id.clone()).collect()
        };
        let lenders =
            open.iter().map(|connection| &connection.team_id).filter(|team| !self.roles.contains_key(*team));
        Visibility::Only {
            lenders: std::collections::BTreeSet::from_iter(lenders).into_iter().cloned().collect(),
            teams: self.roles.keys().cloned().collect(),
            connections: ids(open),
            barred: ids(barred),
        }
    }
}
