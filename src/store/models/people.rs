//! Organizations, teams, users, and the settings made for them.

use super::{deleted, saved};
use crate::domain::account::{Email, Role};
use crate::domain::money::Usd;
use crate::domain::settings::Setting;
use crate::store::prelude::*;
use crate::store::schema::{memberships, organizations, settings, teams, users};

/// A group of teams that share a monthly budget.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset)]
#[diesel(treat_none_as_null = true)]
pub struct Organization {
    pub id: OrganizationId,
    pub name: String,
    pub monthly_budget: Option<Usd>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Queryable, Insertable, AsChangeset)]
pub struct Team {
    pub id: TeamId,
    pub organization_id: OrganizationId,
    pub name: String,
    pub active: bool,
    pub created_at: Timestamp,
}

#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
pub struct User {
    pub id: UserId,
    pub email: Email,
    pub password_hash: String,
    pub admin: bool,
    pub created_at: Timestamp,
}

/// A user's role in a team.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(primary_key(team_id, user_id))]
pub struct Membership {
    pub team_id: TeamId,
    pub user_id: UserId,
    pub role: Role,
}

/// The stored value of a setting for a team, an organization or everyone.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(table_name = settings, primary_key(key, scope))]
pub struct SettingValue {
    pub key: Setting,
    /// A team's id, an organization's id, or empty for the global value.
    pub scope: String,
    pub value: Json<Value>,
}

saved!(Organization in organizations, Team in teams, User in users, Membership in memberships, SettingValue in settings);
deleted!(User, Membership, SettingValue);
