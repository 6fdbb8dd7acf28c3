//! Recipes: common automations as a form that is already filled in, with a list of what each still needs.

use crate::domain::built_in;
use crate::domain::commands::DEFAULT_TIMEOUT_SECONDS;
use crate::domain::events::Preset;
use crate::domain::integration::IntegrationKind;
use crate::domain::sources::{SourceKind, When};
use crate::domain::string_enum::string_enum;
use crate::manage::automations::EditorChoices;
use crate::manage::endpoints::EndpointView;
use crate::manage::templates::{self, StepResources};
use crate::manage::{Caller, connections, seed};
use crate::pages::editing::EditorForm;
use crate::pages::prelude::*;
use crate::store::models::Owner;

string_enum! {
    Recipe {
        CiToSlack = "ci-to-slack",
        LabelToPullRequest = "label-to-pull-request",
        DeployOnPush = "deploy-on-push",
        AlertToRunbook = "alert-to-runbook",
        NightlyJob = "nightly-job",
        SlackCommand = "slack-command",
    }
}

/// Something that must be set up before a recipe works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Prerequisite {
    Slack,
    Channel,
    Command,
    Agent,
    GitHost,
    LinkedAccount,
    RepositoryWebhook(&'static str),
    AlertEndpoint,
    SlackApp,
}

/// How the gallery presents a recipe, and what the recipe starts from.
pub struct RecipeCard {
    pub title: &'static str,
    pub icon: &'static str,
    pub tagline: &'static str,
    pub source: SourceKind,
    template: &'static str,
    pub needs: &'static [Prerequisite],
}

/// One line of what a recipe needs.
pub struct ChecklistItem {
    pub text: String,
    /// This is `None` if only the reader can know.
    pub is_met: Option<bool>,
    /// The page where it is set up, if the reader may open that.
    pub link: Option<(String, &'static str)>,
}

/// What changed for a recipe while its form was open.
pub struct CaughtUp {
    /// The when that a new endpoint makes possible.
    pub when: Option<When>,
}

/// The hidden field that says which lines of the checklist were missing when the form was drawn.
pub const MISSING: &str = "recipeMissing";

/// The value of `MISSING` for this checklist.
pub fn missing(checklist: &[ChecklistItem]) -> String {
    let unmet = checklist.iter().enumerate().filter(|(_, item)| item.is_met == Some(false));
    Vec::from_iter(unmet.map(|(index, _)| index.to_string())).join(",")
}

impl Recipe {
    pub fn card(self) -> RecipeCard {
        let card = |title, icon, tagline, source, template, needs| RecipeCard {
            title,
            icon,
            tagline,
            source,
            template,
            needs,
        };
        match self {
            Self::CiToSlack => card(
                "CI failure to Slack",
                "bell",
                "Tell a channel when a workflow fails on the default branch.",
                SourceKind::CiFailure,
                seed::NOTIFY,
                &[
                    Prerequisite::Slack,
                    Prerequisite::Channel,
                    Prerequisite::RepositoryWebhook("Workflow runs, or on GitLab Pipeline events"),
                ],
            ),
            Self::LabelToPullRequest => card(
                "Label to draft pull request",
                "git-pull-request",
                "Have the coding agent implement an issue that a member labels.",
                SourceKind::IssueLabel,
                built_in::TICKET_TO_MERGE,
                &[
                    Prerequisite::Agent,
                    Prerequisite::GitHost,
                    Prerequisite::LinkedAccount,
                    Prerequisite::RepositoryWebhook("Issues"),
                ],
            ),
            Self::DeployOnPush => card(
                "Deploy on push",
                "git-branch",
                "Run a command for the default branch, one at a time. The newest push wins.",
                SourceKind::GithubEvent,
                seed::RUN_COMMAND,
                &[Prerequisite::Command, Prerequisite::RepositoryWebhook("Pushes")],
            ),
            Self::AlertToRunbook => card(
                "Alert to runbook, with approval",
                "triangle-alert",
                "When an alert fires, ask a lead, then run the command that fixes it.",
                SourceKind::Inbound,
                seed::APPROVE_AND_RUN,
                &[Prerequisite::AlertEndpoint, Prerequisite::Command],
            ),
            Self::NightlyJob => card(
                "Nightly job",
                "moon",
                "Run a command at 02:00 every night, and catch up after downtime.",
                SourceKind::Schedule,
                seed::RUN_COMMAND,
                &[Prerequisite::Command],
            ),
            Self::SlackCommand => card(
                "Slack command",
                "message-square",
                "Give the coding agent whatever follows /ask in Slack.",
                SourceKind::SlackTrigger,
                built_in::AGENT_JOB,
                &[Prerequisite::Agent, Prerequisite::SlackApp],
            ),
        }
    }

    /// A trigger has a form of its own.
    pub fn form_address(self, owner: &str) -> String {
        match self {
            Self::SlackCommand => {
                format!("/triggers/new?{owner}&source=slack&name=slack-ask&filter.name=/ask")
            }
            _ => format!("{}/new?{owner}&recipe={self}", super::LIST),
        }
    }

    /// Fills the form in, and gives its when unless that has to wait for an endpoint.
    pub async fn fill(
        self,
        caller: &Caller,
        choices: &EditorChoices,
        form: &mut EditorForm,
    ) -> Result<Option<When>> {
        let (card, resources) = (self.card(), resources(caller, choices).await?);
        form.set("recipe", self);
        form.set("name", card.title);
        form.set("templateId", card.template);
        form.set("optionsOf", card.template);
        card.needs.iter().for_each(|need| need.fill_option(&resources, form));
        if card.needs.contains(&Prerequisite::Command) {
            form.set("runBudget.wallClockMinutes", DEFAULT_TIMEOUT_SECONDS / 60);
        }
        let filters = match self {
            Self::CiToSlack => {
                // The usual ten a day is for an agent's work, and a message costs nothing.
                form.set("maxRunsPerDay", choices.highest_daily_cap.unwrap_or(100).min(100));
                json!({ "branchPatterns": ["$default"] })
            }
            Self::LabelToPullRequest => json!({ "labels": ["agent"] }),
            Self::DeployOnPush => {
                form.set("oneAtATime", true);
                form.set("whenLimited", "latest");
                json!({ "events": ["push"], "branchPatterns": ["$default"] })
            }
            Self::AlertToRunbook => {
                form.set("oneAtATime", true);
                return alert_when(choices);
            }
            Self::NightlyJob => json!({ "cron": "0 2 * * *" }),
            Self::SlackCommand => return Err(Problem::not_found("recipe")),
        };
        Ok(Some(When::accept(card.source, &filters)?))
    }

    /// Fills in what has been set up since the form was drawn. Returns `None` if the checklist is as it was.
    pub async fn catch_up(
        self,
        caller: &Caller,
        choices: &EditorChoices,
        form: &mut EditorForm,
    ) -> Result<Option<CaughtUp>> {
        let (drawn, checklist) = (form.text(MISSING).to_owned(), self.checklist(caller, choices).await?);
        if drawn == missing(&checklist) {
            return Ok(None);
        }
        let (resources, mut caught_up) = (resources(caller, choices).await?, CaughtUp { when: None });
        let was_missing = |index: &usize| drawn.split(',').any(|listed| listed == index.to_string());
        for (_, need) in self.card().needs.iter().enumerate().filter(|(index, _)| was_missing(index)) {
            need.fill_option(&resources, form);
            if *need == Prerequisite::AlertEndpoint {
                caught_up.when = alert_when(choices)?;
            }
        }
        Ok(Some(caught_up))
    }

    pub async fn checklist(self, caller: &Caller, choices: &EditorChoices) -> Result<Vec<ChecklistItem>> {
        let (resources, is_admin) = (resources(caller, choices).await?, caller.actor().await?.admin);
        let team = choices.team.as_ref().map(|(id, _)| id.to_string()).unwrap_or_default();
        let repository = match &choices.owner {
            Owner::Repository(id) => Some(connections::get(caller, id.clone()).await?),
            _ => None,
        };
        let step = |need: &Prerequisite| {
            let for_admins = |address: &str, words| is_admin.then(|| (address.to_owned(), words));
            let (is_met, link) = match need {
                Prerequisite::Slack => (
                    Some(resources.connected.contains(&IntegrationKind::Slack)),
                    for_admins("/integrations", "Open Integrations"),
                ),
                Prerequisite::Channel => (
                    Some(!resources.channels.is_empty()),
                    for_admins(&format!("/teams/{team}/grants"), "Open Grants"),
                ),
                Prerequisite::Command => {
                    (Some(!resources.commands.is_empty()), for_admins("/commands", "Open Commands"))
                }
                Prerequisite::Agent => {
                    let is_granted = |agent: &String| {
                        resources.commands.iter().any(|found| found.eq_ignore_ascii_case(agent))
                    };
                    (
                        Some(resources.agent.as_ref().is_some_and(is_granted)),
                        for_admins("/agent", "Set one up"),
                    )
                }
                Prerequisite::GitHost => (
                    repository.as_ref().map(|found| found.host_connected),
                    for_admins("/git-hosts/new", "Connect the host"),
                ),
                Prerequisite::LinkedAccount => (None, for_admins("/admin/users", "Open Users")),
                Prerequisite::RepositoryWebhook(_) => (
                    None,
                    repository.as_ref().map(|found| (format!("/endpoints/{}", found.endpoint_id), "See how")),
                ),
                Prerequisite::AlertEndpoint => {
                    let address = format!("/endpoints/new?teamId={team}&preset={}", Preset::Alertmanager);
                    (Some(alert_endpoint(choices).is_some()), Some((address, "New endpoint")))
                }
                Prerequisite::SlackApp => (None, None),
            };
            ChecklistItem { text: need.words(), link: link.filter(|_| is_met != Some(true)), is_met }
        };
        Ok(self.card().needs.iter().map(step).collect())
    }
}

impl Prerequisite {
    /// Gives an option that is still blank the team's only command, or its first channel.
    fn fill_option(self, resources: &StepResources, form: &mut EditorForm) {
        let (option, value) = match (self, resources.commands.as_slice()) {
            (Self::Command, [only]) => ("inputs.command", Some(only)),
            (Self::Channel, _) => {
                ("inputs.slackChannel", resources.channels.iter().find(|channel| !channel.contains('*')))
            }
            _ => return,
        };
        if let Some(value) = value.filter(|_| form.text(option).is_empty()) {
            form.set(option, value);
        }
    }

    pub fn words(&self) -> String {
        let words = match self {
            Self::Slack => "Slack, connected by an admin",
            Self::Channel => "A channel that an admin has granted to the team",
            Self::Command => "A command that an admin has registered and granted to the team",
            Self::Agent => "A coding agent that an admin has set up and granted to the team",
            Self::GitHost => "A credential for the git host, to push and open the pull request",
            Self::LinkedAccount => {
                "For whoever adds the label, a host account that an admin has linked to their user"
            }
            Self::RepositoryWebhook(events) => return format!("The repository's webhook, sending {events}"),
            Self::AlertEndpoint => "An endpoint of the team for Alertmanager or Grafana",
            Self::SlackApp => "A Slack app with this command. The next page has its URL and the steps",
        };
        words.to_owned()
    }
}

async fn resources(caller: &Caller, choices: &EditorChoices) -> Result<StepResources> {
    templates::resources(caller, choices.team.as_ref().map(|(id, _)| id.clone())).await
}

fn alert_when(choices: &EditorChoices) -> Result<Option<When>> {
    let Some(endpoint) = alert_endpoint(choices) else { return Ok(None) };
    Ok(Some(When::accept(
        SourceKind::Inbound,
        &json!({ "endpointId": endpoint.id, "eventTypes": ["firing"] }),
    )?))
}

fn alert_endpoint(choices: &EditorChoices) -> Option<&EndpointView> {
    let preset = |endpoint: &EndpointView| endpoint.spec.as_ref().and_then(|spec| spec.preset);
    choices
        .endpoints
        .iter()
        .find(|found| matches!(preset(found), Some(Preset::Alertmanager | Preset::Grafana)))
}
