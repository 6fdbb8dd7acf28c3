//! Registered repositories, and each one's panel: a dialog over the list, or a page of its own.

use actix_web::HttpResponse;

use super::automations::{AutomationLabels, sources_for};
use super::prelude::*;
use super::request::page_with;
use crate::domain::sources::SourceKind;
use crate::manage::automations::{self, AutomationQuery, AutomationView};
use crate::manage::connections::{self, ConnectionChange, ConnectionView, NewShare, SharedTeam};
use crate::manage::decisions::{self, DecisionQuery, DecisionView};
use crate::manage::imports;
use crate::store::ledger::Page;
use crate::store::models::Owner;

const AUTOMATIONS_SHOWN: usize = 50;
const RECENT_DECISIONS: usize = 8;

pub fn routes() -> Vec<Route> {
    vec![
        get("/connections", list),
        get("/connections/{id}", async |req: PageRequest| show(&req, PanelTab::Automations).await),
        get("/connections/{id}/settings", async |req: PageRequest| show(&req, PanelTab::Settings).await),
        post("/connections/{id}/switch", switch),
        post("/connections/{id}/webhook", set_webhook),
        post("/connections/{id}/shares", share),
        post("/connections/{id}/shares/{team}/remove", unshare),
        post("/connections/{id}/remove", remove),
    ]
}

#[derive(Template)]
#[template(path = "connections/list.html")]
struct RepositoryListPage {
    shell: Shell,
    page: Page<ConnectionView>,
    window: PageOptions,
    /// This page's own address, which it reloads from when the dialog changes something.
    here: String,
}

#[derive(Clone, Copy, PartialEq)]
enum PanelTab {
    Automations,
    Settings,
}

#[derive(Template)]
#[template(path = "connections/panel.html", blocks = ["panel"])]
struct RepositoryPanel {
    shell: Shell,
    repository: ConnectionView,
    dialog: bool,
    on_settings: bool,
    notice: Option<String>,
    automations: Page<AutomationView>,
    sources: Vec<SourceKind>,
    decisions: Vec<DecisionView>,
    shareable: Vec<SharedTeam>,
}

async fn list(req: PageRequest) -> Reply {
    let window = req.window()?;
    page(RepositoryListPage {
        shell: req.shell(Section::Connections),
        page: connections::list(&req.caller, window.clone()).await?,
        here: format!("/connections?{}", req.request.query_string()),
        window,
    })
}

async fn panel(req: &PageRequest, id: ConnectionId, tab: PanelTab) -> Result<RepositoryPanel> {
    let caller = &req.caller;
    let repository = connections::get(caller, id.clone()).await?;
    let listening = AutomationQuery { connection_id: Some(id.clone()), ..AutomationQuery::default() };
    let decided = DecisionQuery { connection_id: Some(id.clone()), ..DecisionQuery::default() };
    Ok(RepositoryPanel {
        shell: req.shell(Section::Connections),
        dialog: req.is_partial(),
        on_settings: tab == PanelTab::Settings,
        notice: None,
        automations: automations::list(caller, listening, PageOptions::first(AUTOMATIONS_SHOWN)).await?.page,
        decisions: decisions::list(caller, decided, PageOptions::first(RECENT_DECISIONS)).await?.items,
        shareable: match repository.can_manage {
            true => connections::shareable(caller, id.clone()).await?,
            false => Vec::new(),
        },
        sources: sources_for(&Owner::Repository(id)),
        repository,
    })
}

async fn show(req: &PageRequest, tab: PanelTab) -> Reply {
    let panel = panel(req, req.id()?, tab).await?;
    if panel.dialog { page(panel.as_panel()) } else { page(panel) }
}

/// Shows the repository's automations after a change to one of them.
pub(super) async fn changed(req: &PageRequest, id: ConnectionId, notice: String) -> Reply {
    finish(req, id, PanelTab::Automations, notice).await
}

async fn finish(req: &PageRequest, id: ConnectionId, tab: PanelTab, notice: String) -> Reply {
    if !req.is_partial() {
        let tab = if tab == PanelTab::Settings { "/settings" } else { "" };
        return req.done(format!("/connections/{id}{tab}"), notice);
    }
    let panel = RepositoryPanel { notice: Some(notice), ..panel(req, id, tab).await? };
    page_with(
        HttpResponse::Ok()
            .insert_header(("hx-retarget", "#dialog-body"))
            .insert_header(("hx-reswap", "innerHTML"))
            .insert_header(("hx-trigger", "repository-changed")),
        panel.as_panel(),
    )
}

async fn switch(req: PageRequest) -> Reply {
    let change = ConnectionChange { active: Some(req.form.required("active")?) };
    let repository = connections::update(&req.caller, req.id()?, change).await?;
    let notice =
        format!("{} is {}.", repository.full_name, if repository.active { "active" } else { "inactive" });
    finish(&req, repository.id, PanelTab::Settings, notice).await
}

async fn set_webhook(req: PageRequest) -> Reply {
    imports::set_webhook(&req.caller, req.id()?).await?;
    finish(&req, req.id()?, PanelTab::Settings, "The host now sends its events here.".to_owned()).await
}

async fn share(req: PageRequest) -> Reply {
    let new = NewShare { team_id: req.form.required("teamId")? };
    let repository = connections::share(&req.caller, req.id()?, new).await?;
    finish(&req, repository.id, PanelTab::Settings, format!("Shared {}.", repository.full_name)).await
}

async fn unshare(req: PageRequest) -> Reply {
    connections::unshare(&req.caller, req.id()?, req.part("team")?).await?;
    finish(&req, req.id()?, PanelTab::Settings, "No longer shared with that team.".to_owned()).await
}

async fn remove(req: PageRequest) -> Reply {
    let repository = connections::get(&req.caller, req.id()?).await?;
    connections::delete(&req.caller, repository.id).await?;
    req.done("/connections", format!("Removed {}.", repository.full_name))
}
