//! Services and workspaces. Admins manage them; members read their teams' services.

use super::endpoints::{MAX_CHOICES, led_teams};
use super::prelude::*;
use crate::manage::services::{self, NewWorkspace, ServiceDraft, ServiceView};
use crate::store::models::Workspace;

pub fn routes() -> Vec<Route> {
    vec![
        get("/services", list),
        get("/services/new", new),
        post("/services/new", create),
        post("/services/workspaces", add_workspace),
        post("/services/workspaces/{id}/delete", delete_workspace),
        get("/services/{id}", edit),
        post("/services/{id}", update),
        post("/services/{id}/delete", delete),
    ]
}

#[derive(Template)]
#[template(path = "services/list.html")]
struct ServiceListPage<'a> {
    shell: Shell,
    form: &'a Form,
    services: Vec<ServiceView>,
    workspaces: Vec<Workspace>,
}

#[derive(Template)]
#[template(path = "services/form.html")]
struct ServicePage<'a> {
    shell: Shell,
    form: &'a Form,
    /// `None` while the service is being created.
    service: Option<&'a ServiceView>,
    teams: Vec<(TeamId, String)>,
    workspaces: Vec<Workspace>,
}

impl ServicePage<'_> {
    fn action(&self) -> String {
        format!("/services/{}", self.service.map_or("new", |service| service.id.as_str()))
    }

    fn allows(&self, workspace: &Workspace) -> bool {
        self.form.all("allowedWorkspaces").contains(&workspace.name.as_str())
    }
}

pub(super) async fn workspaces(req: &PageRequest) -> Result<Vec<Workspace>> {
    let mut workspaces = services::list_workspaces(&req.caller, PageOptions::first(MAX_CHOICES)).await?.items;
    workspaces.sort_by_key(|workspace| workspace.name.to_lowercase());
    Ok(workspaces)
}

async fn render_list(req: &PageRequest, form: &Form) -> Reply {
    let mut services = services::list(&req.caller, PageOptions::first(MAX_CHOICES)).await?.items;
    services.sort_by_key(|service| (service.team_name.to_lowercase(), service.name.to_lowercase()));
    let workspaces = if req.actor.admin { workspaces(req).await? } else { Vec::new() };
    let shell = req.shell(Section::Endpoints);
    in_place::with_form(req, form, ServiceListPage { shell, form, services, workspaces })
}

async fn render_form(req: &PageRequest, form: &Form, service: Option<&ServiceView>) -> Reply {
    let (workspaces, teams) = (workspaces(req).await?, led_teams(req).await?);
    let shell = req.shell(Section::Endpoints);
    in_place::with_form(req, form, ServicePage { shell, form, service, teams, workspaces })
}

fn draft(form: &Form) -> Result<ServiceDraft> {
    let quota = form.whole_number("maxConcurrentJobs")?;
    if quota.is_some_and(|quota: i32| quota < 1) {
        return Err(Code::InvalidRequest.at("maxConcurrentJobs", "must be at least 1, or empty for no quota"));
    }
    Ok(ServiceDraft {
        name: Some(form.text("name").to_owned()),
        team_id: form.optional("teamId")?,
        allowed_workspaces: Some(form.list("allowedWorkspaces")),
        max_concurrent_jobs: Some(quota),
    })
}

async fn list(req: PageRequest) -> Reply {
    render_list(&req, &Form::default()).await
}

async fn new(req: PageRequest) -> Reply {
    render_form(&req, &Form::default(), None).await
}

async fn create(req: PageRequest) -> Reply {
    match async { services::create(&req.caller, draft(&req.form)?).await }.await {
        Ok(service) => req.done("/services", format!("Added the service {}.", service.name)),
        Err(problem) => render_form(&req, &req.refusal(problem)?, None).await,
    }
}

async fn edit(req: PageRequest) -> Reply {
    let service = services::get(&req.caller, req.id()?).await?;
    let quota = service.max_concurrent_jobs.map(|quota| quota.to_string()).unwrap_or_default();
    let allowed = service.allowed_workspaces.iter().map(|name| ("allowedWorkspaces", name));
    let form = allowed.chain([("name", &service.name), ("maxConcurrentJobs", &quota)]).collect();
    render_form(&req, &form, Some(&service)).await
}

async fn update(req: PageRequest) -> Reply {
    let service = services::get(&req.caller, req.id()?).await?;
    match async { services::update(&req.caller, service.id.clone(), draft(&req.form)?).await }.await {
        Ok(saved) => req.done("/services", format!("Saved the service {}.", saved.name)),
        Err(problem) => render_form(&req, &req.refusal(problem)?, Some(&service)).await,
    }
}

/// Goes back to the list with a notice, or shows the refusal above it.
async fn finish(req: &PageRequest, result: Result<()>, notice: &str) -> Reply {
    match result {
        Ok(()) => req.done("/services", notice),
        Err(problem) if problem.code == Code::Forbidden => Err(problem),
        Err(problem) => render_list(req, &req.refusal(problem)?).await,
    }
}

async fn delete(req: PageRequest) -> Reply {
    finish(&req, services::delete(&req.caller, req.id()?).await, "Deleted the service.").await
}

async fn add_workspace(req: PageRequest) -> Reply {
    let added =
        services::create_workspace(&req.caller, NewWorkspace { name: req.form.text("name").to_owned() });
    finish(&req, added.await.map(drop), "Added the workspace. Allow it on a service, or grant it to a team.")
        .await
}

async fn delete_workspace(req: PageRequest) -> Reply {
    finish(&req, services::delete_workspace(&req.caller, req.id()?).await, "Deleted the workspace.").await
}
