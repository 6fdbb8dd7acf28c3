//! The Coding agent page: the present agent, its latest test, and the form that sets one up.

use super::agent_fields::{self, AgentFields, USUAL_LIMIT, after_choice};
use super::commands::typed_hosts;
use super::{price_fields, teams_by_name};
use crate::domain::outcome::RunStatus;
use crate::domain::runs::WaitingFor;
use crate::domain::text::{clip, join_list};
use crate::manage::agent::{self, AgentDraft, AgentView};
use crate::manage::runs::{self, LogQuery, RunView};
use crate::manage::teams::TeamView;
use crate::pages::display::capitalized;
use crate::pages::prelude::*;

const PAGE: &str = "/agent";
const LOG_LINES_SHOWN: usize = 6;

#[derive(Template)]
#[template(path = "admin/agent.html")]
struct AgentPage<'a> {
    shell: Shell,
    form: &'a Form,
    present: Option<AgentView>,
    /// The markup of the latest test, which is empty if there was none.
    trial: String,
    teams: Vec<TeamView>,
    agent_fields: AgentFields<'a>,
}

impl AgentPage<'_> {
    fn is_granted(&self, team: &TeamView) -> bool {
        self.form.all("teamIds").contains(&team.id.as_str())
    }

    fn team_names(&self, agent: &AgentView) -> Vec<&str> {
        let granted = self.teams.iter().filter(|team| agent.team_ids.contains(&team.id));
        granted.map(|team| team.name.as_str()).collect()
    }

    fn others(&self, agent: &AgentView) -> String {
        join_list(agent.teams_with_another.clone(), "and")
    }
}

#[derive(Template)]
#[template(path = "admin/agent_test.html")]
struct TrialCard<'a> {
    shell: &'a Shell,
    run: RunView,
    /// The last lines of its log, if it has failed.
    log_end: String,
}

impl TrialCard<'_> {
    fn has_passed(&self) -> bool {
        self.run.status == RunStatus::Success
    }

    fn progress(&self) -> &'static str {
        match self.run.waiting_for {
            None => "The agent is editing a file in the sandbox.",
            Some(WaitingFor::Pause) => "The test waits until the pause of everything ends.",
            Some(_) => "The test is waiting. Its run says for what.",
        }
    }

    fn fault(&self) -> String {
        let error = self.run.failure.as_ref().map(|failure| &failure.error).or(self.run.error.as_ref());
        format!("{}.", capitalized(error.map_or("it was stopped", String::as_str)).trim_end_matches('.'))
    }
}

async fn latest_trial(req: &PageRequest, shell: &Shell) -> Result<String> {
    let Some(run) = agent::latest_test(&req.caller).await? else { return Ok(String::new()) };
    let mut log = String::new();
    if run.status.is_failure() {
        let pieces = runs::log(&req.caller, run.id.clone(), LogQuery::default()).await?.items;
        log.extend(pieces.into_iter().map(|piece| piece.text));
    }
    let lines =
        Vec::from_iter(log.lines().filter(|line| !line.trim().is_empty()).map(|line| clip(line, 300)));
    let log_end = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
    crate::pages::request::render(&TrialCard { shell, run, log_end })
}

/// The form starts from the present agent. A first agent is offered to every team.
fn fields(present: Option<&AgentView>, teams: &[TeamView]) -> Form {
    let mut form = Form::default();
    let Some(agent) = present else {
        form.append("maxCostUsd", USUAL_LIMIT);
        teams.iter().for_each(|team| form.append("teamIds", team.id.as_str()));
        return form;
    };
    let saved = json!(agent);
    for member in ["kind", "path", "model", "modelProvider", "maxCostUsd"] {
        form.append(member, plain(&saved[member]));
    }
    price_fields::fill(&mut form, agent.price);
    agent.team_ids.iter().for_each(|team| form.append("teamIds", team.as_str()));
    form.append(
        "allowedHosts",
        Vec::from_iter(agent.allowed_hosts.iter().map(ToString::to_string)).join("\n"),
    );
    form
}

/// Draws the page with the form as it was typed, or else as it is saved.
async fn render(req: &PageRequest, typed: Option<Form>) -> Reply {
    let (present, teams) = (agent::find(&req.caller).await?, teams_by_name(req).await?);
    let form = &typed.unwrap_or_else(|| fields(present.as_ref(), &teams));
    let (shell, agent_fields) = (req.shell(Section::Agent), AgentFields::load(req, form, PAGE).await?);
    let trial = latest_trial(req, &shell).await?;
    in_place::with_form(req, form, AgentPage { shell, form, present, trial, teams, agent_fields })
}

fn draft(form: &Form) -> Result<AgentDraft> {
    Ok(AgentDraft {
        team_ids: Some(form.all("teamIds").into_iter().filter_map(|id| id.parse().ok()).collect()),
        allowed_hosts: Some(typed_hosts(form.text("allowedHosts"))?),
        ..agent_fields::read(form)?
    })
}

pub async fn show(req: PageRequest) -> Reply {
    render(&req, None).await
}

pub async fn submit(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    if req.form.is_redraw() {
        let saved = fields(agent::find(&req.caller).await?.as_ref(), &[]);
        return render(&req, Some(after_choice(&req.form, &saved))).await;
    }
    match async { agent::put(&req.caller, draft(&req.form)?).await }.await {
        Ok(_) if req.form.text("do") != "test" => req.done(PAGE, "Saved the coding agent."),
        Ok(_) => match agent::test(&req.caller).await {
            Ok(_) => req.done(PAGE, "Saved the coding agent, and started its test."),
            Err(problem) => req.done(PAGE, format!("Saved the coding agent. {}", problem.message)),
        },
        Err(problem) => render(&req, Some(req.refusal(problem)?)).await,
    }
}

pub async fn test(req: PageRequest) -> Reply {
    agent::test(&req.caller).await?;
    req.redirect(PAGE)
}

/// The card of the latest test, which asks for itself again until the test has ended.
pub async fn test_result(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    if !req.is_partial() {
        return req.redirect(PAGE);
    }
    let card = latest_trial(&req, &req.shell(Section::Agent)).await?;
    Ok(actix_web::HttpResponse::Ok().content_type("text/html; charset=utf-8").body(card))
}
