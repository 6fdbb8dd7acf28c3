//! The first step of a new automation: what it listens to, and where.

use super::LIST;
use super::recipes::Recipe;
use crate::domain::sources::{Channel, SourceKind};
use crate::manage::automations;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "automations/choose.html")]
struct ChooseSourcePage {
    shell: Shell,
    /// With a recipe, only the owner is left to choose.
    recipe: Option<Recipe>,
    sources: Vec<SourceKind>,
    chosen: SourceKind,
    /// Each owner as the query that names it, with its name.
    repositories: Vec<(String, String)>,
    teams: Vec<(String, String)>,
    owner: String,
    help: &'static str,
    error: &'static str,
    lacks_repository: bool,
    can_add: bool,
}

trait SourceTagline {
    fn tagline(&self) -> &'static str;
}

impl SourceTagline for SourceKind {
    fn tagline(&self) -> &'static str {
        match self {
            Self::CiFailure => "A workflow run or a pipeline fails on a branch you name.",
            Self::IssueLabel => "A member labels an issue, to have it implemented.",
            Self::PrFeedback => "A member requests changes, or comments a command.",
            Self::GithubEvent => "A push, pull request, issue, release or any other event.",
            Self::Inbound => "Stripe, Sentry, Grafana or any service posts an event.",
            Self::JiraNewIssue => "A query you write finds an issue for the first time.",
            Self::JiraStatusChange => "A query you write finds an issue in a new status.",
            Self::JiraTransition => "Jira's webhook reports a move to a status you name.",
            Self::Mail => "A message arrives in an IMAP, Gmail or Outlook mailbox.",
            Self::Schedule => "A time comes round, or one moment arrives.",
            Self::DataChange => "A row or document changes in MongoDB, PostgreSQL or Supabase.",
            Self::Hook => "A script calls a URL with a secret of its own.",
            Self::Api => "Someone asks with their API token.",
            Self::Manual => "Someone presses Run and fills in the inputs.",
            Self::GithubTrigger | Self::SlackTrigger | Self::GenericTrigger | Self::TemplateWebhook => "",
        }
    }
}

pub async fn show(req: &PageRequest) -> Reply {
    let owners = automations::owners(&req.caller).await?;
    let has_repository = !owners.repositories.is_empty();
    let likeliest = if has_repository { SourceKind::CiFailure } else { SourceKind::Inbound };
    let is_offered = |source: &SourceKind| source.descriptor().channel != Channel::Paired;
    let recipe: Option<Recipe> = req.form.optional("recipe")?;
    if recipe == Some(Recipe::LabelToPullRequest) && !owners.teams.is_empty() {
        return req.redirect(super::guide::GUIDE);
    }
    let chosen = req.form.optional("source")?.filter(is_offered).unwrap_or(likeliest);
    let chosen = recipe.map_or(chosen, |recipe| recipe.card().source);
    let channel = chosen.descriptor().channel;

    let repositories = owners
        .repositories
        .into_iter()
        .filter(|_| !matches!(channel, Channel::Endpoint | Channel::Paired) && chosen != SourceKind::Mail);
    let repositories: Vec<_> = repositories.map(|(id, name)| (format!("connectionId={id}"), name)).collect();
    let can_add = !owners.teams.is_empty();
    let teams = owners.teams.into_iter().filter(|_| channel != Channel::Tracker);
    let teams: Vec<_> = teams.map(|(id, name)| (format!("teamId={id}"), name)).collect();
    let (owner, continues) = (req.form.text("owner"), req.form.checked("continue"));
    if continues && repositories.iter().chain(&teams).any(|(query, _)| query == owner) {
        let plain = || format!("{LIST}/new?{owner}&source={chosen}");
        return req.redirect(recipe.map_or_else(plain, |recipe| recipe.form_address(owner)));
    }
    page(ChooseSourcePage {
        shell: req.shell(Section::Automations),
        sources: SourceKind::ALL.iter().copied().filter(is_offered).collect(),
        owner: owner.to_owned(),
        help: match channel {
            _ if chosen == SourceKind::Mail => "Mailboxes are granted to a team.",
            Channel::Repository => "Choose a team to listen to several of its repositories at once.",
            Channel::Tracker => "Its runs act on this repository.",
            Channel::Endpoint => "Event endpoints belong to a team.",
            Channel::Paired => "Triggers belong to a team.",
            Channel::Call | Channel::Poll => "Runs act on the repository, if you choose one.",
        },
        error: if continues { "That cannot listen to this source. Choose from the list." } else { "" },
        lacks_repository: !has_repository && matches!(channel, Channel::Repository | Channel::Tracker),
        can_add,
        recipe,
        chosen,
        repositories,
        teams,
    })
}
