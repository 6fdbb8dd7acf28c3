//! The Coding agent page: the present agent, its latest test, and the form that sets one up.

use super::commands::typed_hosts;
use super::prices::Rate;
use super::teams_by_name;
use crate::domain::agents::AgentKind;
use crate::domain::http::BaseUrl;
use crate::domain::integration::{IntegrationConfig, IntegrationKind, Provider};
use crate::domain::invalid::read;
use crate::domain::outcome::RunStatus;
use crate::domain::prices::Price;
use crate::domain::runs::WaitingFor;
use crate::domain::text::{clip, join_list};
use crate::manage::agent::{self, AgentDraft, AgentView, CHANGE_SHARED};
use crate::manage::integrations::{self, IntegrationView};
use crate::manage::runs::{self, LogQuery, RunView};
use crate::manage::teams::TeamView;
use crate::pages::display::capitalized;
use crate::pages::prelude::*;

const PAGE: &str = "/agent";
const USUAL_LIMIT: &str = "5";
const LOG_LINES_SHOWN: usize = 6;
/// Each member of a price, with its label and its help.
const PRICES: [(&str, &str, &str); 4] = [
    ("input", "Input", ""),
    ("output", "Output", ""),
    ("cacheRead", "Cache read", "Most of an agent's input. Left empty, it costs as much as input."),
    ("cacheWrite", "Cache write", "Left empty, it costs 1.25 times input."),
];

/// What the form says about one kind of agent.
struct KindInfo {
    purpose: &'static str,
    install: &'static str,
    path: &'static str,
}

fn info(kind: &AgentKind) -> KindInfo {
    let (purpose, install, path) = match kind {
        AgentKind::Claude => (
            "Anthropic's models. Reads CLAUDE.md.",
            "npm install --global --prefix /opt/agents @anthropic-ai/claude-code",
            "/opt/agents/bin/claude",
        ),
        AgentKind::Codex => (
            "OpenAI's models. Reads AGENTS.md.",
            "npm install --global --prefix /opt/agents @openai/codex",
            "/opt/agents/bin/codex",
        ),
        AgentKind::Aider => (
            "Either provider. Reads CONVENTIONS.md. Edits files, but runs no commands.",
            "python3 -m venv /opt/agents/aider && /opt/agents/aider/bin/pip install aider-chat",
            "/opt/agents/aider/bin/aider",
        ),
    };
    KindInfo { purpose, install, path }
}

#[derive(Template)]
#[template(path = "admin/agent.html")]
struct AgentPage<'a> {
    shell: Shell,
    form: &'a Form,
    present: Option<AgentView>,
    /// The markup of the latest test, which is empty if there was none.
    trial: String,
    teams: Vec<TeamView>,
    integrations: Vec<IntegrationView>,
}

impl AgentPage<'_> {
    fn kind(&self) -> AgentKind {
        self.form.text("kind").parse().unwrap_or(AgentKind::Claude)
    }

    fn is_chosen(&self, kind: &AgentKind) -> bool {
        self.kind() == *kind
    }

    fn provider(&self) -> Provider {
        provider(self.kind(), self.form)
    }

    fn providers(&self) -> Vec<(&'static str, &'static str)> {
        Provider::ALL.iter().map(|&one| (one.as_str(), IntegrationKind::from(one).title())).collect()
    }

    /// The address of the chosen provider, if it is connected.
    fn connected_at(&self) -> Option<String> {
        let chosen = self.integrations.iter().find(|row| row.kind == self.provider().into())?;
        chosen.config.as_ref().map(IntegrationConfig::address)
    }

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

    /// A refusal of the price as a whole is shown under its first field.
    fn price_error(&self, member: &str) -> String {
        let own = self.form.error(member);
        if own.is_empty() && member == PRICES[0].0 { self.form.error("price") } else { own }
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

fn provider(kind: AgentKind, form: &Form) -> Provider {
    kind.provider().or(form.text("modelProvider").parse().ok()).unwrap_or(Provider::Anthropic)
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
    PRICES.iter().for_each(|(member, ..)| form.append(*member, plain(&saved["price"][*member])));
    agent.team_ids.iter().for_each(|team| form.append("teamIds", team.as_str()));
    form.append(
        "allowedHosts",
        Vec::from_iter(agent.allowed_hosts.iter().map(ToString::to_string)).join("\n"),
    );
    form
}

/// Empties what the form holds of the saved agent once another is chosen, since one model would otherwise be saved
/// at the prices of another. Choosing the saved agent again brings them back.
fn after_choice(typed: &Form, saved: &Form) -> Form {
    let choice = |form: &Form| {
        let kind = form.text("kind").parse().unwrap_or(AgentKind::Claude);
        (kind, provider(kind, form))
    };
    let ((kind, api), (saved_kind, saved_api)) = (choice(typed), choice(saved));
    let of_model = Vec::from_iter(PRICES.iter().map(|(member, ..)| *member).chain(["model"]));
    let mut form = typed.clone();
    for (members, is_as_saved) in [(vec!["path"], kind == saved_kind), (of_model, api == saved_api)] {
        if is_as_saved && members.iter().all(|member| typed.text(member).is_empty()) {
            form.discard(|name, _| members.contains(&name));
            members.iter().for_each(|member| form.append(*member, saved.text(member)));
        } else if !is_as_saved && members.iter().all(|member| typed.text(member) == saved.text(member)) {
            form.discard(|name, _| members.contains(&name));
        }
    }
    form
}

/// With every field blank, the model keeps the price that it has.
fn price(form: &Form) -> Result<Option<Price>> {
    if PRICES.iter().all(|(member, ..)| form.text(member).is_empty()) {
        return Ok(None);
    }
    let price = json!({
        "input": form.required::<Rate>("input")?.0,
        "output": form.required::<Rate>("output")?.0,
        "cacheRead": form.optional::<Rate>("cacheRead")?.map(|rate| rate.0),
        "cacheWrite": form.optional::<Rate>("cacheWrite")?.map(|rate| rate.0),
    });
    Ok(Some(read(&price)?))
}

fn draft(form: &Form) -> Result<AgentDraft> {
    let kind = form.required("kind")?;
    let (path, model) = (form.required("path")?, form.required("model")?);
    let base_url = form.optional::<String>("baseUrl")?.map(BaseUrl::try_from).transpose();
    Ok(AgentDraft {
        kind,
        path,
        model,
        model_provider: Some(provider(kind, form)),
        key: form.secret("key"),
        base_url: base_url.map_err(|fault| Code::InvalidRequest.at("baseUrl", fault))?,
        price: price(form)?,
        max_cost_usd: form.required("maxCostUsd")?,
        team_ids: Some(form.all("teamIds").into_iter().filter_map(|id| id.parse().ok()).collect()),
        allowed_hosts: Some(typed_hosts(form.text("allowedHosts"))?),
        change_shared: form.checked(CHANGE_SHARED),
    })
}

/// Draws the page with the form as it was typed, or else as it is saved.
async fn render(req: &PageRequest, typed: Option<Form>) -> Reply {
    let (present, teams) = (agent::find(&req.caller).await?, teams_by_name(req).await?);
    let form = &typed.unwrap_or_else(|| fields(present.as_ref(), &teams));
    let (shell, integrations) = (req.shell(Section::Agent), integrations::list(&req.caller).await?);
    let trial = latest_trial(req, &shell).await?;
    in_place::with_form(req, form, AgentPage { shell, form, present, trial, teams, integrations })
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
