//! Automations, their pauses, and the services and workspaces that triggers run under.

use super::{deleted, saved};
use crate::domain::condition::Condition;
use crate::domain::condition::Pointer;
use crate::domain::inputs::Inputs;
use crate::domain::limits::Limits;
use crate::domain::pattern::NamePatterns;
use crate::domain::placeholder::Text;
use crate::domain::sources::{Channel, When, Whens};
use crate::store::prelude::*;
use crate::store::schema::{automations, pauses, services, workspaces};

/// Whom an automation or an endpoint belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Owner {
    Repository(ConnectionId),
    Team(TeamId),
    Platform,
}

/// A rule that says when to start which template, and within which limits.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(treat_none_as_null = true)]
pub struct Automation {
    pub id: AutomationId,
    pub name: String,
    pub enabled: bool,
    /// Raised by every change, and kept on each decision.
    pub revision: i32,
    pub connection_id: Option<ConnectionId>,
    pub team_id: Option<TeamId>,
    /// The repository a team automation's runs act on.
    pub target_connection_id: Option<ConnectionId>,
    /// Which of its team's own repositories a team automation listens to.
    pub repository_patterns: Option<Json<NamePatterns>>,
    pub whens: Json<Whens>,
    pub condition: Option<Json<Condition>>,
    pub template_id: TemplateId,
    pub inputs: Json<Inputs>,
    pub limits: Json<Limits>,
    /// With `workspace` and `prompt`, set for triggers only.
    pub service_id: Option<ServiceId>,
    pub workspace: Option<String>,
    pub prompt: Option<Json<Text>>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Set while its failures have it switched off and it holds what arrives.
    pub failure_stop: Option<Json<FailureStop>>,
}

/// How an automation came to be switched off by its failures.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailureStop {
    /// How many runs in a row had failed.
    pub failures: u32,
    pub at: Timestamp,
    /// The revision that switched it off.
    pub revision: i32,
}

impl Automation {
    /// Whether it takes what arrives, either to act on it or to hold it until it is switched on.
    pub fn is_listening(&self) -> bool {
        self.enabled || self.failure_stop.is_some()
    }

    /// For one that is off, the revision in the key of its `SWITCHED_OFF` alert, if it has one.
    pub fn switched_off_in(&self) -> i32 {
        self.failure_stop.as_ref().map_or(self.revision, |stop| stop.revision)
    }

    pub fn owner(&self) -> Owner {
        match (&self.connection_id, &self.team_id) {
            (Some(connection), _) => Owner::Repository(connection.clone()),
            (None, Some(team)) => Owner::Team(team.clone()),
            (None, None) => Owner::Platform,
        }
    }

    pub fn whens(&self) -> &[When] {
        &self.whens.0.0
    }

    pub fn listens_on(&self, channel: Channel) -> bool {
        self.whens().iter().any(|when| when.source().descriptor().channel == channel)
    }
}

/// A group of a team's triggers that share allowed workspaces and a limit on unfinished runs.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(treat_none_as_null = true)]
pub struct Service {
    pub id: ServiceId,
    pub team_id: TeamId,
    pub name: String,
    pub allowed_workspaces: Json<Vec<String>>,
    pub max_concurrent_jobs: Option<i32>,
    /// The one a team's triggers use when none is chosen.
    pub is_default: bool,
    pub created_at: Timestamp,
}

/// A named directory that commands work in, and that outlives their runs.
#[derive(
    Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename = "WorkspaceView", rename_all = "camelCase")]
pub struct Workspace {
    pub id: WorkspaceId,
    pub name: String,
    pub created_at: Timestamp,
}

/// A pause of one automation, one team or everything.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(primary_key(scope))]
pub struct Pause {
    /// An automation's id, a team's id, or empty for everything.
    pub scope: String,
    pub paused_by: String,
    pub created_at: Timestamp,
}

saved!(Pause in pauses, Automation in automations, Service in services, Workspace in workspaces);
deleted!(Pause, Automation, Service, Workspace);

impl Automation {
    /// The inputs that it fills from an event endpoint's payloads, each with its place there.
    pub fn mapped_fields(&self, endpoint: &EndpointId) -> impl Iterator<Item = (&String, &Pointer)> {
        let fields = self.whens().iter().filter_map(move |when| match when {
            When::Inbound(filters) if when.endpoint() == Some(endpoint) => Some(&filters.fields),
            _ => None,
        });
        fields.flatten()
    }
}
