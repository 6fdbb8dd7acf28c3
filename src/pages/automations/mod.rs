//! Automations of every kind: the list, one automation's page, its editor, its tester and its Run button.

mod choose;
mod detail;
mod editor;
mod guide;
mod list;
mod recipes;
mod run;
mod schedules;
mod tester;

use super::connections;
use super::editing::timetable;
use super::explaining::run_health::RunHealthPanel;
use crate::domain::sources::{Channel, SourceKind};
use crate::manage::automations::{self, AutomationDraft, AutomationKind, AutomationView};
use crate::manage::decisions;
use crate::pages::prelude::*;
use crate::store::models::Owner;

const LIST: &str = "/admin/automations";

pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        get(LIST, list::show),
        get(schedules::SCHEDULES, schedules::show),
        get("/admin/schedules/preview", timetable::preview),
        get("/admin/automations/new", editor::open_new),
        post("/admin/automations/new", editor::submit_new),
        get("/admin/automations/{id}", detail::show),
        post("/admin/automations/{id}/test", detail::test),
        get("/admin/automations/{id}/edit", editor::open_saved),
        post("/admin/automations/{id}/edit", editor::submit_saved),
        get("/admin/automations/{id}/run", run::open),
        post("/admin/automations/{id}/run", run::submit),
        post("/admin/automations/{id}/switch", switch),
        post("/admin/automations/{id}/poll", poll_now),
        post("/admin/automations/{id}/remove", remove),
        post("/admin/automations/{id}/decisions/{decision}/retry", decide_again),
    ];
    routes.extend(guide::routes());
    routes
}

fn address(id: &AutomationId) -> String {
    format!("{LIST}/{id}")
}

/// The sources that an automation of this owner can be given, the likeliest first.
pub(super) fn sources_for(owner: &Owner) -> Vec<SourceKind> {
    let channels: &[Channel] = match owner {
        Owner::Repository(_) => &[Channel::Repository, Channel::Tracker, Channel::Poll, Channel::Call],
        Owner::Team(_) => &[Channel::Endpoint, Channel::Repository, Channel::Poll, Channel::Call],
        Owner::Platform => &[Channel::Call],
    };
    let on = |&channel: &Channel| {
        SourceKind::ALL.iter().copied().filter(move |source| source.descriptor().channel == channel)
    };
    let fits = |source: &SourceKind| *source != SourceKind::Mail || matches!(owner, Owner::Team(_));
    channels.iter().flat_map(on).filter(fits).collect()
}

/// The words, icons and links that an automation's row and page show for it.
pub(super) trait AutomationLabels {
    fn kind_in_words(&self) -> &'static str;
    fn owner_icon(&self) -> &'static str;
    fn owner_address(&self) -> Option<String>;
    /// A warning for a template webhook whose calls need not be signed.
    fn signing_mark(&self) -> Option<&'static str>;
    fn removal_question(&self) -> String;
    fn pause_verb(&self) -> &'static str;
    fn run_health_panel(&self) -> RunHealthPanel;
}

impl AutomationLabels for AutomationView {
    fn run_health_panel(&self) -> RunHealthPanel {
        RunHealthPanel::of(&self.run_health, Some(&self.id))
    }

    fn kind_in_words(&self) -> &'static str {
        match (self.definition.when.as_slice(), self.kind) {
            ([only], _) => only.source().descriptor().title,
            (_, AutomationKind::Event) => "Events",
            (_, AutomationKind::Trigger) => "Trigger",
            (_, AutomationKind::TemplateWebhook) => "Template webhook",
            (_, AutomationKind::Schedule) => "Schedules",
            (_, AutomationKind::OnDemand) => "On demand",
        }
    }

    fn owner_icon(&self) -> &'static str {
        match (&self.definition.connection_id, &self.definition.team_id) {
            (Some(_), _) => "git-branch",
            (None, Some(_)) => "users",
            (None, None) => "building-2",
        }
    }

    fn owner_address(&self) -> Option<String> {
        let repository = self.definition.connection_id.as_ref().map(|id| format!("/connections/{id}"));
        repository.or_else(|| self.definition.team_id.as_ref().map(|id| format!("/teams/{id}")))
    }

    fn signing_mark(&self) -> Option<&'static str> {
        match (self.signed?, self.signature_required?) {
            (false, _) => Some("unsigned"),
            (true, false) => Some("signature optional"),
            (true, true) => None,
        }
    }

    fn pause_verb(&self) -> &'static str {
        if self.paused_itself { "Resume" } else { "Pause" }
    }

    fn removal_question(&self) -> String {
        let has_url = self.endpoint.is_some() || self.hook.is_some();
        let url = if has_url { " Its URL stops working." } else { "" };
        format!("Remove {}?{url} Its decisions and runs stay in the ledger.", self.definition.name)
    }
}

/// Answers in the repository's panel if that is where the request came from, else goes to `elsewhere`.
async fn finish(req: &PageRequest, automation: &AutomationView, elsewhere: &str, notice: String) -> Reply {
    match automation.definition.connection_id.clone() {
        Some(id) if req.form.text("from") == "repository" => connections::changed(req, id, notice).await,
        _ => req.done(elsewhere, notice),
    }
}

async fn switch(req: PageRequest) -> Reply {
    let enabled = req.form.required("enabled")?;
    let draft = AutomationDraft { enabled: Some(enabled), ..AutomationDraft::default() };
    let automation = automations::update(&req.caller, req.id()?, draft).await?;
    let notice = format!("{} is {}.", automation.definition.name, if enabled { "on" } else { "off" });
    match req.form.text("from") {
        "list" if req.is_partial() => list::row(&req, automation).await,
        "list" => req.done(LIST, notice),
        "schedules" => req.done(schedules::SCHEDULES, notice),
        _ => finish(&req, &automation, &address(&automation.id), notice).await,
    }
}

async fn poll_now(req: PageRequest) -> Reply {
    automations::poll_now(&req.caller, req.id()?).await?;
    req.done(address(&req.id()?), "Checking now. Reload in a moment to see what was found.")
}

async fn remove(req: PageRequest) -> Reply {
    let automation = automations::get(&req.caller, req.id()?).await?;
    automations::delete(&req.caller, automation.id.clone()).await?;
    finish(&req, &automation, LIST, format!("Removed {}.", automation.definition.name)).await
}

async fn decide_again(req: PageRequest) -> Reply {
    let automation = automations::get(&req.caller, req.id()?).await?;
    let earlier = decisions::get(&req.caller, req.part("decision")?).await?;
    if let Some(warning) = super::record::warn_first(&req, &earlier) {
        return warning;
    }
    let decision = decisions::retry(&req.caller, automation.id.clone(), earlier.id).await?;
    let notice = format!("Decided again: {}.", decision.outcome.words());
    finish(&req, &automation, &address(&automation.id), notice).await
}
