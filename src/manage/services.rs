//! Services, under which triggers run, and the workspaces an admin allows them.

use super::prelude::*;
use super::{present, require_unique, required};
use crate::store::models::{Service, Workspace};

const DEFAULT_NAME: &str = "default";

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceView {
    pub id: ServiceId,
    pub name: String,
    pub team_id: TeamId,
    pub team_name: String,
    pub allowed_workspaces: Vec<String>,
    pub max_concurrent_jobs: Option<i32>,
    pub is_default: bool,
    pub triggers: usize,
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ServiceDraft {
    pub name: Option<String>,
    pub team_id: Option<TeamId>,
    /// The workspaces that its triggers may use.
    pub allowed_workspaces: Option<Vec<String>>,
    /// Its quota of unfinished runs.
    #[serde(default, deserialize_with = "present")]
    pub max_concurrent_jobs: Option<Option<i32>>,
}

#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWorkspace {
    pub name: String,
}

fn view(tx: &Transaction<'_>, service: &Service) -> ServiceView {
    let Service { id, team_id, name, allowed_workspaces, max_concurrent_jobs, is_default, created_at } =
        service.clone();
    let triggers = tx.catalog.automations.values().filter(|row| row.service_id.as_ref() == Some(&id)).count();
    ServiceView {
        team_name: tx.team_name(Some(&team_id)).unwrap_or_default(),
        triggers,
        allowed_workspaces: allowed_workspaces.0,
        id,
        name,
        team_id,
        max_concurrent_jobs,
        is_default,
        created_at,
    }
}

pub(super) fn find<'a>(tx: &Transaction<'a>, id: &ServiceId, wanted: Access) -> Result<&'a Service> {
    let service = tx.catalog.service(id)?;
    tx.actor.team_access(&service.team_id).require(wanted, "service")?;
    Ok(service)
}

/// The service a team's triggers use when none is chosen. It is made when first needed, and is granted nothing.
pub fn default_of(caller: &Caller, team: TeamId) -> TxFuture<'_, ServiceId> {
    caller.configure(move |tx| Ok(default_in(tx, &team)?.id))
}

pub(super) fn default_in(tx: &mut Transaction<'_>, team: &TeamId) -> Result<Service> {
    super::teams::find(tx, team, Access::Manage)?;
    if let Some(service) =
        tx.catalog.services.values().find(|service| service.team_id == *team && service.is_default)
    {
        return Ok(service.clone());
    }
    let service = Service { is_default: true, ..blank(tx, team.clone(), DEFAULT_NAME.to_owned()) };
    service.save(tx.conn)?;
    tx.audit(
        AuditAction::Create,
        (AuditKind::Service, service.id.as_str(), &service.name),
        (),
        view(tx, &service),
    )?;
    Ok(service)
}

pub(super) fn blank(tx: &Transaction<'_>, team_id: TeamId, name: String) -> Service {
    let (id, allowed_workspaces, created_at) = (ServiceId::new(tx.now), Json(Vec::new()), tx.now);
    Service {
        id,
        team_id,
        name,
        allowed_workspaces,
        max_concurrent_jobs: None,
        is_default: false,
        created_at,
    }
}

pub fn list(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<ServiceView>> {
    caller.read(move |tx| {
        let readable = tx.catalog.services.keys().rev().filter_map(|id| find(tx, id, Access::Read).ok());
        Ok(window.page(readable, |service| service.id.as_str()).map(|service| view(tx, service)))
    })
}

pub fn get(caller: &Caller, id: ServiceId) -> TxFuture<'_, ServiceView> {
    caller.read(move |tx| Ok(view(tx, find(tx, &id, Access::Read)?)))
}

pub fn create(caller: &Caller, draft: ServiceDraft) -> TxFuture<'_, ServiceView> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        let team = tx.catalog.team(&required("teamId", draft.team_id.clone())?)?;
        save(tx, blank(tx, team.id.clone(), required("name", draft.name.clone())?), draft)
    })
}

pub fn update(caller: &Caller, id: ServiceId, draft: ServiceDraft) -> TxFuture<'_, ServiceView> {
    caller.configure(move |tx| {
        let service = find(tx, &id, Access::Read)?;
        tx.actor.require_admin()?;
        if draft.team_id.as_ref().is_some_and(|team| *team != service.team_id) {
            return Err(Code::InvalidRequest.at("teamId", "cannot change once the service is made"));
        }
        save(tx, service.clone(), draft)
    })
}

pub(super) fn save(
    tx: &mut Transaction<'_>,
    mut service: Service,
    draft: ServiceDraft,
) -> Result<ServiceView> {
    let catalog = tx.catalog;
    service.name = validate::name("name", &draft.name.unwrap_or(service.name))?;
    let others =
        catalog.services.values().filter(|other| other.id != service.id && other.team_id == service.team_id);
    require_unique("service", &service.name, others.map(|other| &other.name))?;
    service.max_concurrent_jobs = draft.max_concurrent_jobs.unwrap_or(service.max_concurrent_jobs);
    if service.max_concurrent_jobs.is_some_and(|quota| quota < 1) {
        return Err(Code::InvalidRequest.at("maxConcurrentJobs", "must be at least 1, or null for no quota"));
    }
    if let Some(mut names) = draft.allowed_workspaces {
        validate::tidy_list("allowedWorkspaces", &mut names)?;
        let known = |name: &String| {
            let found =
                catalog.workspaces.values().find(|workspace| workspace.name.eq_ignore_ascii_case(name));
            let unknown = || {
                Code::InvalidRequest.at("allowedWorkspaces", format!("there is no workspace called {name}"))
            };
            found.map(|workspace| workspace.name.clone()).ok_or_else(unknown)
        };
        service.allowed_workspaces = Json(names.iter().map(known).collect::<Result<_, _>>()?);
    }
    service.save(tx.conn)?;
    let (before, after) =
        (catalog.services.get(&service.id).map(|before| view(tx, before)), view(tx, &service));
    tx.audit_save((AuditKind::Service, service.id.as_str(), &service.name), before, &after)?;
    Ok(after)
}

pub fn delete(caller: &Caller, id: ServiceId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        let service = find(tx, &id, Access::Read)?;
        tx.actor.require_admin()?;
        let before = view(tx, service);
        if before.triggers > 0 {
            return Err(Code::Conflict.because("The service still has triggers. Delete them first."));
        }
        service.delete(tx.conn)?;
        tx.audit(AuditAction::Delete, (AuditKind::Service, id.as_str(), &service.name), before, ())
    })
}

pub fn list_workspaces(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<Workspace>> {
    caller.read(move |tx| {
        tx.actor.require_admin()?;
        let page = window.page(tx.catalog.workspaces.values().rev(), |workspace| workspace.id.as_str());
        Ok(page.map(Workspace::clone))
    })
}

pub fn create_workspace(caller: &Caller, new: NewWorkspace) -> TxFuture<'_, Workspace> {
    caller.configure(move |tx| add_workspace(tx, &new.name))
}

pub(super) fn add_workspace(tx: &mut Transaction<'_>, name: &str) -> Result<Workspace> {
    tx.actor.require_admin()?;
    let name = validate::slug("name", name)?;
    require_unique("workspace", &name, tx.catalog.workspaces.values().map(|other| &other.name))?;
    let workspace = Workspace { id: WorkspaceId::new(tx.now), name, created_at: tx.now };
    workspace.save(tx.conn)?;
    tx.audit(AuditAction::Create, (AuditKind::Workspace, workspace.id.as_str(), &workspace.name), (), ())?;
    Ok(workspace)
}

pub fn delete_workspace(caller: &Caller, id: WorkspaceId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        let workspace = tx.catalog.workspace(&id)?;
        if let Some(service) =
            tx.catalog.services.values().find(|service| service.allowed_workspaces.contains(&workspace.name))
        {
            return Err(Code::Conflict.because(format!(
                "The service {} is allowed this workspace. Take it off that list first.",
                service.name
            )));
        }
        workspace.delete(tx.conn)?;
        tx.audit(AuditAction::Delete, (AuditKind::Workspace, id.as_str(), &workspace.name), (), ())
    })
}
