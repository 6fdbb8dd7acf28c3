//! All configuration, as one consistent copy in memory.
//!
//! Receivers match deliveries against it without a query. The transaction that decides compares stamps, so a
//! decision never rests on a switch, secret or automation that has since changed.

use std::collections::{BTreeMap, HashMap};

use super::models::{
    AlertDestination, Automation, CallbackEndpoint, Command, Connection, Endpoint, EndpointKind, GitHost,
    HostPermission, Integration, LinkedAccount, Mailbox, Membership, Organization, Owner, Pause, Service,
    SettingValue, Share, Team, TeamSecret, Template, TemplateVersion, User, Workspace,
};
use super::prelude::*;
use super::revisions::Revisions;
use super::schema::{self, config_stamp};
use crate::domain::git::Permission;
use crate::domain::integration::IntegrationKind;
use crate::domain::settings::Setting;
use crate::domain::signature::Scheme;
use crate::domain::sources::SourceKind;

/// How a transaction locks the configuration until it ends.
#[derive(Debug, Clone, Copy)]
pub enum CatalogLock {
    None,
    Shared,
    Exclusive,
}

/// All configuration, in memory. Every map iterates oldest first, because ids sort by time.
pub struct Catalog {
    /// Random, not a counter, so a change that was rolled back cannot be mistaken for the next one.
    pub stamp: i64,
    pub revisions: Revisions,
    pub organizations: BTreeMap<OrganizationId, Organization>,
    pub teams: BTreeMap<TeamId, Team>,
    pub users: BTreeMap<UserId, User>,
    pub memberships: Vec<Membership>,
    pub connections: BTreeMap<ConnectionId, Connection>,
    pub shares: Vec<Share>,
    pub templates: BTreeMap<TemplateId, Template>,
    pub workspaces: BTreeMap<WorkspaceId, Workspace>,
    pub services: BTreeMap<ServiceId, Service>,
    pub automations: BTreeMap<AutomationId, Automation>,
    pub endpoints: BTreeMap<EndpointId, Endpoint>,
    pub commands: BTreeMap<CommandId, Command>,
    pub mailboxes: BTreeMap<MailboxId, Mailbox>,
    pub team_secrets: BTreeMap<SecretId, TeamSecret>,
    pub callback_endpoints: BTreeMap<CallbackEndpointId, CallbackEndpoint>,
    pub integrations: BTreeMap<IntegrationKind, Integration>,
    pub alert_destinations: BTreeMap<TeamId, AlertDestination>,
    pub git_hosts: BTreeMap<GitHostId, GitHost>,
    pub accounts: BTreeMap<AccountId, LinkedAccount>,
    pub host_permissions: HashMap<(ConnectionId, AccountId), Permission>,
    /// By scope.
    pub pauses: BTreeMap<String, Pause>,
    settings: HashMap<Setting, HashMap<String, Value>>,
    active_versions: HashMap<TemplateId, TemplateVersion>,
    by_owner: HashMap<Owner, Vec<AutomationId>>,
    by_address: HashMap<(EndpointKind, String), EndpointId>,
}

macro_rules! lookups {
    ($($name:ident($id:ty) -> $model:ty, $map:ident, $noun:literal;)+) => {$(
        pub fn $name(&self, id: &$id) -> Result<&$model> {
            self.$map.get(id).ok_or_else(|| Problem::not_found($noun))
        }
    )+};
}

impl Catalog {
    pub(super) fn read_stamp(conn: &mut Conn, lock: CatalogLock) -> QueryResult<i64> {
        let query = config_stamp::table.find(1).select(config_stamp::stamp);
        match (conn, lock) {
            (Conn::Postgres(conn), CatalogLock::Shared) => query.for_share().get_result(conn),
            (Conn::Postgres(conn), CatalogLock::Exclusive) => query.for_update().get_result(conn),
            (conn, _) => on!(conn, |conn| query.get_result(conn)),
        }
    }

    pub(super) fn restamp(conn: &mut Conn) -> QueryResult<()> {
        let stamp = config_stamp::stamp.eq(rand::random::<i64>());
        on!(conn, |conn| diesel::update(config_stamp::table).set(stamp).execute(conn).map(drop))
    }

    /// The configuration as this transaction sees it, its own changes included.
    pub fn load(conn: &mut Conn) -> QueryResult<Self> {
        macro_rules! rows {
            ($table:ident: $model:ty) => {
                on!(conn, |conn| schema::$table::table.load::<$model>(conn))?
            };
        }
        macro_rules! by_id {
            ($table:ident: $model:ty) => {
                by_id!($table: $model, id)
            };
            ($table:ident: $model:ty, $id:ident) => {
                rows!($table: $model).into_iter().map(|row| (row.$id.clone(), row)).collect()
            };
        }
        let mut catalog = Self {
            stamp: Self::read_stamp(conn, CatalogLock::None)?,
            revisions: Revisions::load(conn)?,
            organizations: by_id!(organizations: Organization),
            teams: by_id!(teams: Team),
            users: by_id!(users: User),
            memberships: rows!(memberships: Membership),
            connections: by_id!(connections: Connection),
            shares: rows!(shares: Share),
            templates: by_id!(templates: Template),
            workspaces: by_id!(workspaces: Workspace),
            services: by_id!(services: Service),
            automations: by_id!(automations: Automation),
            endpoints: by_id!(endpoints: Endpoint),
            commands: by_id!(commands: Command),
            mailboxes: by_id!(mailboxes: Mailbox),
            team_secrets: by_id!(team_secrets: TeamSecret),
            callback_endpoints: by_id!(callback_endpoints: CallbackEndpoint),
            integrations: by_id!(integrations: Integration, kind),
            alert_destinations: by_id!(alert_destinations: AlertDestination, team_id),
            git_hosts: by_id!(git_hosts: GitHost),
            accounts: by_id!(accounts: LinkedAccount),
            host_permissions: rows!(host_permissions: HostPermission)
                .into_iter()
                .map(|row| ((row.connection_id, row.account_id), row.permission))
                .collect(),
            pauses: by_id!(pauses: Pause, scope),
            settings: HashMap::new(),
            active_versions: TemplateVersion::active(conn)?
                .into_iter()
                .map(|row| (row.template_id.clone(), row))
                .collect(),
            by_owner: HashMap::new(),
            by_address: HashMap::new(),
        };
        for SettingValue { key, scope, value } in rows!(settings: SettingValue) {
            catalog.settings.entry(key).or_default().insert(scope, value.0);
        }
        for automation in catalog.automations.values() {
            catalog.by_owner.entry(automation.owner()).or_default().push(automation.id.clone());
        }
        for endpoint in catalog.endpoints.values() {
            catalog.by_address.insert((endpoint.kind, endpoint.address.clone()), endpoint.id.clone());
        }
        Ok(catalog)
    }

    lookups! {
        organization(OrganizationId) -> Organization, organizations, "organization";
        team(TeamId) -> Team, teams, "team";
        user(UserId) -> User, users, "user";
        connection(ConnectionId) -> Connection, connections, "repository";
        template(TemplateId) -> Template, templates, "template";
        active_version(TemplateId) -> TemplateVersion, active_versions, "template";
        workspace(WorkspaceId) -> Workspace, workspaces, "workspace";
        service(ServiceId) -> Service, services, "service";
        automation(AutomationId) -> Automation, automations, "automation";
        endpoint(EndpointId) -> Endpoint, endpoints, "endpoint";
        git_host(GitHostId) -> GitHost, git_hosts, "git host";
        command(CommandId) -> Command, commands, "command";
        team_secret(SecretId) -> TeamSecret, team_secrets, "secret";
        callback_endpoint(CallbackEndpointId) -> CallbackEndpoint, callback_endpoints, "callback endpoint";
    }

    pub fn first_organization(&self) -> Result<&Organization> {
        self.organizations.values().next().ok_or_else(|| Problem::not_found("organization"))
    }

    pub fn command_named(&self, name: &str) -> Option<&Command> {
        self.commands.values().find(|command| command.name.eq_ignore_ascii_case(name.trim()))
    }

    pub fn stored_setting(&self, setting: Setting, scope: &str) -> Option<&Value> {
        self.settings.get(&setting)?.get(scope)
    }

    pub fn automations_of(&self, owner: &Owner) -> impl DoubleEndedIterator<Item = &Automation> + use<'_> {
        self.by_owner.get(owner).into_iter().flatten().filter_map(|id| self.automations.get(id))
    }

    pub fn endpoint_at(&self, kind: EndpointKind, address: &str) -> Option<&Endpoint> {
        self.endpoints.get(self.by_address.get(&(kind, address.to_owned()))?)
    }

    /// An automation's trigger, template webhook or hook.
    pub fn endpoint_of(&self, automation: &AutomationId, kind: EndpointKind) -> Option<&Endpoint> {
        self.endpoints
            .values()
            .find(|endpoint| endpoint.kind == kind && endpoint.automation_id.as_ref() == Some(automation))
    }

    /// The team that manages what this owner has. The platform has none.
    pub fn team_of(&self, owner: &Owner) -> Option<&Team> {
        match owner {
            Owner::Repository(id) => self.teams.get(&self.connections.get(id)?.team_id),
            Owner::Team(id) => self.teams.get(id),
            Owner::Platform => None,
        }
    }

    pub fn automation_of(&self, endpoint: &Endpoint) -> Option<&Automation> {
        self.automations.get(endpoint.automation_id.as_ref()?)
    }

    /// The source of the automation that a trigger or template webhook was made with.
    pub fn paired_source(&self, endpoint: &Endpoint) -> Option<SourceKind> {
        Some(self.automation_of(endpoint)?.whens().first()?.source())
    }

    /// How calls to this endpoint prove themselves.
    pub fn scheme_of(&self, endpoint: &Endpoint) -> Scheme {
        endpoint.scheme(self.paired_source(endpoint))
    }

    pub fn owner_of(&self, endpoint: &Endpoint) -> Owner {
        match (self.automation_of(endpoint), &endpoint.connection_id, &endpoint.team_id) {
            (Some(automation), ..) => automation.owner(),
            (None, Some(connection), _) => Owner::Repository(connection.clone()),
            (None, None, Some(team)) => Owner::Team(team.clone()),
            (None, None, None) => Owner::Platform,
        }
    }

    /// Whether the team owns the repository or has it shared.
    pub fn reaches(&self, team: &TeamId, connection: &Connection) -> bool {
        connection.team_id == *team
            || self.shares.iter().any(|share| share.connection_id == connection.id && share.team_id == *team)
    }
}
