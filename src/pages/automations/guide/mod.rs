//! The recipe "Label to draft pull request" as one page, which asks for whatever is still missing, a step at a time.

mod saving;

use crate::domain::string_enum::string_enum;
use crate::manage::automations::{self, AutomationView};
use crate::manage::connections::{self, ConnectionView};
use crate::manage::git_hosts::{self, GitHostView};
use crate::manage::imports;
use crate::manage::label_guide::{self, AgentState, Progress};
use crate::manage::runs::{self, RunView};
use crate::pages::admin::agent_fields::{AgentFields, USUAL_LIMIT};
use crate::pages::admin::git_hosts::KINDS;
use crate::pages::prelude::*;

pub const GUIDE: &str = "/recipes/label-to-pull-request";
const AGENT_FORM: &str = "/recipes/label-to-pull-request/agent";

pub fn routes() -> Vec<Route> {
    vec![
        get(GUIDE, show),
        post("/recipes/label-to-pull-request/host", saving::host),
        post("/recipes/label-to-pull-request/repository", saving::repository),
        post(AGENT_FORM, saving::agent),
        post("/recipes/label-to-pull-request/grant", saving::grant),
        post("/recipes/label-to-pull-request/switch", saving::switch),
        post("/recipes/label-to-pull-request/account", saving::account),
        post("/recipes/label-to-pull-request/automation", saving::automation),
    ]
}

string_enum! {
    /// The steps, in their order.
    Stage with title -> &'static str {
        Host = "host" => "Connect the git host",
        Repository = "repository" => "Choose the repository",
        Agent = "agent" => "Set up the coding agent",
        Switch = "switch" => "Let labels start runs",
        Account = "account" => "Link your account",
        Automation = "automation" => "Create the automation",
        Label = "label" => "Label an issue",
    }
}

/// What there is to choose from. Once a repository is chosen, only its host is filled in.
#[derive(Default)]
struct Choices {
    /// The host whose repositories are offered. Only an admin is shown one.
    host: Option<GitHostView>,
    other_hosts: Vec<GitHostView>,
    /// Why `host` listed no repositories.
    host_fault: Option<String>,
    registered: Vec<(ConnectionId, String)>,
    importable: Vec<(String, String)>,
    teams: Vec<(TeamId, String)>,
}

#[derive(Template)]
#[template(path = "automations/guide.html")]
struct GuidePage<'a> {
    shell: Shell,
    form: &'a Form,
    /// The step whose form is shown.
    stage: Stage,
    choices: Choices,
    chosen: Option<(ConnectionView, Progress)>,
    agent_fields: AgentFields<'a>,
    automation: Option<AutomationView>,
    /// The run of the automation's latest decision.
    run: Option<RunView>,
}

impl GuidePage<'_> {
    /// What a step has come to, if it is done.
    fn result(&self, stage: &Stage) -> Option<String> {
        let Some((repository, progress)) = &self.chosen else {
            let Choices { host, host_fault, registered, .. } = &self.choices;
            return match host.as_ref().filter(|_| host_fault.is_none()) {
                _ if *stage != Stage::Host => None,
                Some(host) => Some(format!("{} is connected.", host.host)),
                None => (!registered.is_empty()).then(|| "This depends on the repository.".to_owned()),
            };
        };
        let team = &repository.team_name;
        match (stage, &progress.agent) {
            (Stage::Host, _) => {
                repository.host_connected.then(|| format!("{} is connected.", repository.host))
            }
            (Stage::Repository, _) => Some(format!("{}, of {team}.", repository.full_name)),
            (Stage::Agent, AgentState::Ready(name)) => Some(format!("{team} may run {name}.")),
            (Stage::Switch, _) => progress.is_switched_on.then(|| format!("Switched on for {team}.")),
            (Stage::Account, _) => (!progress.labellers.is_empty()).then(|| {
                format!("Labels start runs when they come from {}.", labellers(&progress.labellers))
            }),
            (Stage::Automation, _) => self.automation.as_ref().map(|made| format!("{}.", made.sentence)),
            (Stage::Agent | Stage::Label, _) => None,
        }
    }

    fn is_open(&self, stage: &Stage) -> bool {
        self.stage == *stage
    }

    /// Whether the open step is one that the reader must leave to an admin.
    fn needs_admin(&self) -> bool {
        !self.shell.admin && !matches!(self.stage, Stage::Repository | Stage::Automation | Stage::Label)
    }

    /// The last part of the address to which the open step's form is posted.
    fn action(&self) -> &'static str {
        match (self.stage, self.chosen.as_ref().map(|(_, progress)| &progress.agent)) {
            (Stage::Agent, Some(AgentState::Ungranted(_))) => "grant",
            (stage, _) => stage.as_str(),
        }
    }

    fn here(&self) -> String {
        self.chosen.as_ref().map_or(GUIDE.to_owned(), |(repository, _)| address(&repository.id))
    }

    /// The address of the first step's form, if the reader may give the host another token there.
    fn token_form(&self) -> Option<String> {
        let host = self.choices.host.as_ref().filter(|host| host.app_id.is_none())?;
        Some(match self.chosen {
            Some(_) => format!("{}&step=host", self.here()),
            None => format!("{GUIDE}?hostId={}&step=host", host.id),
        })
    }

    fn label(&self) -> String {
        self.automation.as_ref().map(|made| plain(&made.filters["labels"][0])).unwrap_or_default()
    }

    fn tests_caption(&self, progress: &Progress) -> &'static str {
        if progress.checks.is_empty() { "Command that runs the tests" } else { "Or with a new command" }
    }

    fn checks(&self, progress: &Progress) -> Vec<(String, String)> {
        progress.checks.iter().map(|name| (name.clone(), name.clone())).collect()
    }
}

fn address(repository: &ConnectionId) -> String {
    format!("{GUIDE}?connectionId={repository}")
}

fn labellers(logins: &[String]) -> String {
    const NAMED: usize = 5;
    let others = (logins.len() > NAMED).then(|| counted((logins.len() - NAMED) as i64, "other"));
    crate::domain::text::either(logins.iter().take(NAMED).cloned().chain(others))
}

async fn connected_hosts(req: &PageRequest) -> Result<Vec<GitHostView>> {
    if req.actor.admin { git_hosts::list(&req.caller).await } else { Ok(Vec::new()) }
}

async fn choices(req: &PageRequest) -> Result<Choices> {
    let owners = automations::owners(&req.caller).await?;
    let mut choices = Choices { registered: owners.repositories, teams: owners.teams, ..Choices::default() };
    let (mut hosts, asked) = (connected_hosts(req).await?, req.form.optional::<GitHostId>("hostId")?);
    // The one that was asked for comes first, and else the newest.
    hosts.sort_by_key(|host| Some(&host.id) != asked.as_ref());
    let mut hosts = hosts.into_iter();
    choices.host = hosts.next();
    choices.other_hosts = hosts.collect();
    if let Some(host) = &choices.host {
        match imports::offered(&req.caller, host.id.clone()).await {
            Ok(offered) => {
                let new = offered.into_iter().filter(|one| one.connection_id.is_none() && !one.archived);
                choices.importable = new.map(|one| (one.full_name.clone(), one.full_name)).collect();
            }
            Err(problem) => choices.host_fault = Some(problem.to_string()),
        }
    }
    Ok(choices)
}

/// What the open step's form starts with.
fn fresh_form(origin: Option<&str>, saved: Option<&GitHostView>) -> Form {
    let url = saved.map(|saved| saved.url.as_str()).or(origin).unwrap_or("https://github.com");
    let kind = saved.map_or("", |saved| saved.kind.as_str());
    Form::from_iter([("url", url), ("kind", kind), ("maxCostUsd", USUAL_LIMIT), ("label", "agent")])
}

/// Draws the page. `typed` is a step's form that was refused or is to be drawn again.
async fn render(req: &PageRequest, repository: Option<ConnectionId>, typed: Option<(Stage, Form)>) -> Reply {
    let (mut chosen, mut automation, mut offered) = (None, None, Choices::default());
    if let Some(id) = repository {
        let progress = label_guide::progress(&req.caller, id.clone()).await?;
        if let Some(made) = progress.automation.clone() {
            automation = Some(automations::get(&req.caller, made).await?);
        }
        let repository = connections::get(&req.caller, id).await?;
        offered.host = connected_hosts(req).await?.into_iter().find(|host| host.host == repository.host);
        chosen = Some((repository, progress));
    } else {
        offered = choices(req).await?;
    }
    let origin = chosen.as_ref().and_then(|(repository, _)| url::Url::parse(&repository.url).ok());
    let origin = origin.map(|url| url.origin().ascii_serialization());
    let (asked, form) = match typed {
        Some((stage, form)) => (Some(stage), form),
        None => {
            let reopened =
                req.form.optional("step")?.filter(|stage| matches!(stage, Stage::Host | Stage::Account));
            let mut form = fresh_form(origin.as_deref(), offered.host.as_ref());
            form.append("repository", req.form.text("repository"));
            (reopened, form)
        }
    };
    let run = match automation.as_ref().and_then(|made| made.last_decision.as_ref()?.run_id.clone()) {
        Some(id) => Some(runs::get(&req.caller, id).await?),
        None => None,
    };
    let mut view = GuidePage {
        shell: req.shell(Section::Automations),
        agent_fields: AgentFields::load(req, &form, AGENT_FORM).await?,
        form: &form,
        stage: Stage::Label,
        choices: offered,
        chosen,
        automation,
        run,
    };
    let first_undone = Stage::ALL.iter().copied().find(|stage| view.result(stage).is_none());
    view.stage = asked.or(first_undone).unwrap_or(Stage::Label);
    in_place::with_form(req, &form, view)
}

async fn show(req: PageRequest) -> Reply {
    render(&req, req.form.optional("connectionId")?, None).await
}
