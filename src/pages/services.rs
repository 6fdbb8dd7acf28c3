//! Services and workspaces. Admins manage them; members read their teams' services.

use askama::Template;

use super::endpoints::{MAX_CHOICES, led_teams};
use super::form::Form;
use super::in_place;
use super::shell::{Section, Shell};
use super::visit::{Reply, Visit, fixable};
use crate::domain::ids::TeamId;
use crate::domain::problem::{Code, Problem};
use crate::manage::services::{self, NewWorkspace, ServiceDraft, ServiceView, WorkspaceView};
use crate::store::ledger::Window;
use crate::web::routes::{Route, get, post};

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
struct ListPage<'a> {
    shell: Shell,
    form: &'a Form,
    services: Vec<ServiceView>,
    workspaces: Vec<WorkspaceView>,
}

#[derive(Template)]
#[template(path = "services/form.html")]
struct ServicePage<'a> {
    shell: Shell,
    form: &'a Form,
    /// `None` while it is being made.
    service: Option<&'a ServiceView>,
    teams: Vec<(TeamId, String)>,
    workspaces: Vec<WorkspaceView>,
}

impl ServicePage<'_> {
    fn action(&self) -> String {
        format!("/services/{}", self.service.map_or("new", |service| service.id.as_str()))
    }

    fn allows(&self, workspace: &WorkspaceView) -> bool {
        self.form.all("allowedWorkspaces").contains(&workspace.name.as_str())
    }
}

pub(super) async fn workspaces(visit: &Visit) -> Result<Vec<WorkspaceView>, Problem> {
    let mut workspaces = services::list_workspaces(&visit.desk, Window::first(MAX_CHOICES)).await?.items;
    workspaces.sort_by_key(|workspace| workspace.name.to_lowercase());
    Ok(workspaces)
}

async fn draw_list(visit: &Visit, form: &Form) -> Reply {
    let mut services = services::list(&visit.desk, Window::first(MAX_CHOICES)).await?.items;
    services.sort_by_key(|service| (service.team_name.to_lowercase(), service.name.to_lowercase()));
    let workspaces = if visit.actor.admin { workspaces(visit).await? } else { Vec::new() };
    in_place::with_form(
        visit,
        form,
        ListPage { shell: visit.shell(Section::Endpoints), form, services, workspaces },
    )
}

async fn draw_form(visit: &Visit, form: &Form, service: Option<&ServiceView>) -> Reply {
    let (workspaces, teams) = (workspaces(visit).await?, led_teams(visit).await?);
    let shell = visit.shell(Section::Endpoints);
    in_place::with_form(visit, form, ServicePage { shell, form, service, teams, workspaces })
}

fn draft(form: &Form) -> Result<ServiceDraft, Problem> {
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

async fn list(visit: Visit) -> Reply {
    draw_list(&visit, &Form::default()).await
}

async fn new(visit: Visit) -> Reply {
    draw_form(&visit, &Form::default(), None).await
}

async fn create(visit: Visit) -> Reply {
    match async { services::create(&visit.desk, draft(&visit.form)?).await }.await {
        Ok(service) => visit.done("/services", format!("Added the service {}.", service.name)),
        Err(problem) => draw_form(&visit, &visit.form.refused(fixable(problem)?), None).await,
    }
}

async fn edit(visit: Visit) -> Reply {
    let service = services::get(&visit.desk, visit.id()?).await?;
    let quota = service.max_concurrent_jobs.map(|quota| quota.to_string()).unwrap_or_default();
    let allowed = service.allowed_workspaces.iter().map(|name| ("allowedWorkspaces", name));
    let form = allowed.chain([("name", &service.name), ("maxConcurrentJobs", &quota)]).collect();
    draw_form(&visit, &form, Some(&service)).await
}

async fn update(visit: Visit) -> Reply {
    let service = services::get(&visit.desk, visit.id()?).await?;
    match async { services::update(&visit.desk, service.id.clone(), draft(&visit.form)?).await }.await {
        Ok(saved) => visit.done("/services", format!("Saved the service {}.", saved.name)),
        Err(problem) => draw_form(&visit, &visit.form.refused(fixable(problem)?), Some(&service)).await,
    }
}

/// Goes back to the list with a notice, or shows the refusal above it.
async fn finish(visit: &Visit, result: Result<(), Problem>, notice: &str) -> Reply {
    match result {
        Ok(()) => visit.done("/services", notice),
        Err(problem) if problem.code == Code::Forbidden => Err(problem),
        Err(problem) => draw_list(visit, &visit.form.refused(fixable(problem)?)).await,
    }
}

async fn delete(visit: Visit) -> Reply {
    finish(&visit, services::delete(&visit.desk, visit.id()?).await, "Deleted the service.").await
}

async fn add_workspace(visit: Visit) -> Reply {
    let added =
        services::create_workspace(&visit.desk, NewWorkspace { name: visit.form.text("name").to_owned() });
    finish(
        &visit,
        added.await.map(drop),
        "Added the workspace. Allow it on a service, or grant it to a team.",
    )
    .await
}

async fn delete_workspace(visit: Visit) -> Reply {
    finish(&visit, services::delete_workspace(&visit.desk, visit.id()?).await, "Deleted the workspace.").await
}
