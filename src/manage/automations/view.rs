//! The view of an automation that pages and the API show.

use super::faults::{Blocker, blockers};
use super::polling::{self, PollView};
use crate::domain::condition::Condition;
use crate::domain::inputs::Inputs;
use crate::domain::limits::Limits;
use crate::domain::money::{Payer, Usd};
use crate::domain::pattern::NamePatterns;
use crate::domain::placeholder::Text;
use crate::domain::pull_requests::totals::PullRequestTotals;
use crate::domain::run_health::RunHealth;
use crate::domain::sentence::Sentence;
use crate::domain::sources::{Channel, SourceKind, When};
use crate::domain::string_enum::string_enum;
use crate::manage::decisions::{self, DecisionView};
use crate::manage::endpoints::{self, EndpointView};
use crate::manage::prelude::*;
use crate::manage::{pull_requests, run_health};
use crate::policy::{bodies, host_kinds, pauses};
use crate::store::ledger::decisions::{Decision, DecisionFilter};
use crate::store::ledger::{Visibility, holds, spend};
use crate::store::models::{Automation, EndpointKind, Owner};

string_enum! {
    /// The kind of an automation, which follows from its whens.
    AutomationKind {
        Event = "event",
        Trigger = "trigger",
        TemplateWebhook = "template_webhook",
        Schedule = "schedule",
        /// It starts only when called.
        OnDemand = "on_demand",
    }
}

impl AutomationKind {
    pub(super) fn of(automation: &Automation) -> Self {
        match automation.whens() {
            [When::TemplateWebhook(_)] => Self::TemplateWebhook,
            _ if automation.service_id.is_some() => Self::Trigger,
            whens
                if !whens.is_empty()
                    && whens.iter().all(|when| when.source().descriptor().channel == Channel::Call) =>
            {
                Self::OnDemand
            }
            [When::Schedule(_), rest @ ..] if rest.iter().all(|when| matches!(when, When::Schedule(_))) => {
                Self::Schedule
            }
            _ => Self::Event,
        }
    }
}

/// The members of an automation that a person sets.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutomationDefinition {
    pub name: String,
    pub enabled: bool,
    pub connection_id: Option<ConnectionId>,
    pub team_id: Option<TeamId>,
    pub when: Vec<When>,
    pub repository_patterns: Option<NamePatterns>,
    pub condition: Option<Condition>,
    pub template_id: TemplateId,
    pub target_connection_id: Option<ConnectionId>,
    pub inputs: Inputs,
    #[serde(flatten)]
    pub limits: Limits,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_id: Option<ServiceId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Text>,
}

impl AutomationDefinition {
    pub(super) fn of(automation: &Automation) -> Self {
        let automation = automation.clone();
        Self {
            name: automation.name,
            enabled: automation.enabled,
            connection_id: automation.connection_id,
            team_id: automation.team_id,
            when: automation.whens.0.0,
            repository_patterns: automation.repository_patterns.map(|patterns| patterns.0),
            condition: automation.condition.map(|condition| condition.0),
            template_id: automation.template_id,
            target_connection_id: automation.target_connection_id,
            inputs: automation.inputs.0,
            limits: automation.limits.0,
            service_id: automation.service_id,
            workspace: automation.workspace,
            prompt: automation.prompt.map(|prompt| prompt.0),
        }
    }

    pub(super) fn same_work_as(&self, other: &Self) -> bool {
        json!(Self { name: other.name.clone(), enabled: other.enabled, ..self.clone() }) == json!(other)
    }
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutomationView {
    pub id: AutomationId,
    pub kind: AutomationKind,
    #[serde(flatten)]
    pub definition: AutomationDefinition,
    /// The source of the first when, whose filters follow.
    pub source: Option<SourceKind>,
    pub filters: Value,
    pub revision: i32,
    /// The automation in one sentence: "When …, start …, at most …".
    pub sentence: String,
    /// The part of the sentence after "When".
    #[serde(skip)]
    pub when_in_words: String,
    /// What its host calls a pull request, if all its repositories are on one kind.
    #[serde(skip)]
    pub pull_request_noun: &'static str,
    /// The end of the sentence.
    #[serde(skip)]
    pub limits_in_words: String,
    /// What the defaults of its runs' budgets depend on.
    #[serde(skip)]
    pub workload: crate::domain::runs::Workload,
    pub owner_name: String,
    /// The team that manages it, also when a repository owns it.
    pub managing_team_id: Option<TeamId>,
    pub template_name: String,
    /// The settings that are off and so disable one of its sources.
    pub switched_off: Vec<Setting>,
    /// What else keeps its events from starting runs.
    pub blockers: Vec<Blocker>,
    /// Whether the reader may replay its deliveries, which takes their bodies.
    pub can_replay: bool,
    /// The pause that covers it, in a sentence.
    pub paused: Option<Sentence>,
    /// Whether the automation itself is paused, whatever wider pause there is.
    #[serde(skip)]
    pub paused_itself: bool,
    /// Whether its failures have switched it off, so that it holds what arrives until it is switched on.
    pub holding: bool,
    /// How many of its decisions are held.
    pub held: i64,
    /// What its runs have cost in this UTC month.
    pub spent_usd: Usd,
    /// The endpoint of a trigger or a template webhook.
    pub endpoint: Option<EndpointView>,
    pub hook: Option<EndpointView>,
    /// Whether a template webhook has a signing secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature_required: Option<bool>,
    /// One for each when that is polled, while the automation is on.
    pub polls: Vec<PollView>,
    pub last_decision: Option<DecisionView>,
    pub run_health: RunHealth,
    /// For the last 30 UTC days. `None` unless its runs open pull requests or push to those that runs opened.
    pub pull_requests: Option<PullRequestTotals>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub can_manage: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl AutomationView {
    /// Whether to offer Check now, which is of no use for a schedule.
    pub fn can_be_checked(&self) -> bool {
        self.can_manage && self.polls.iter().any(|poll| poll.source != SourceKind::Schedule)
    }

    pub fn is_stalled(&self) -> bool {
        self.polls.iter().any(|poll| !poll.healthy)
    }
}

fn when_in_words(catalog: &Catalog, automation: &Automation) -> String {
    let on_host = |when: &When| match host_kinds::heard_by(catalog, automation).as_slice() {
        [only] => when.describe_on(*only),
        _ => when.describe(""),
    };
    let describe = |when: &When| match (when, &automation.repository_patterns) {
        _ if let Some(endpoint) = when.endpoint().and_then(|id| catalog.endpoints.get(id)) => {
            when.describe(&format!(" from {}", endpoint.name))
        }
        (When::Mail(filters), _) if let Some(mailbox) = catalog.mailboxes.get(&filters.mailbox_id) => {
            when.describe(&format!(" in {}", mailbox.name))
        }
        (_, Some(patterns)) if when.source().descriptor().channel == Channel::Repository => {
            format!("{} in {}", on_host(when), patterns.describe("repository"))
        }
        _ => on_host(when),
    };
    let whens = automation.whens().iter().map(describe).collect::<Vec<_>>().join(", or ");
    let whens = if whens.is_empty() {
        "nothing happens (its filters can no longer be read)".to_owned()
    } else {
        whens
    };
    match automation.condition.as_ref().map(|condition| condition.describe()) {
        Some(condition) => format!("{whens}, and {condition}"),
        None => whens,
    }
}

pub(super) fn owner_name(catalog: &Catalog, owner: &Owner) -> String {
    let name = match owner {
        Owner::Repository(id) => catalog.connections.get(id).map(|connection| connection.full_name.clone()),
        Owner::Team(id) => catalog.teams.get(id).map(|team| team.name.clone()),
        Owner::Platform => None,
    };
    name.unwrap_or_else(|| "Platform".to_owned())
}

fn template_name<'a>(catalog: &'a Catalog, automation: &Automation) -> &'a str {
    catalog.templates.get(&automation.template_id).map_or("", |template| &template.name)
}

/// Whether each of the lower-case words occurs in the automation's row in the list.
pub(super) fn mentions(catalog: &Catalog, automation: &Automation, words: &[String]) -> bool {
    let (owner, when) = (owner_name(catalog, &automation.owner()), when_in_words(catalog, automation));
    let template = template_name(catalog, automation);
    let shown = format!("{} {} {owner} {when} {template}", automation.id, automation.name).to_lowercase();
    words.iter().all(|word| shown.contains(word))
}

/// One for each automation, in the order given.
pub(in crate::manage) fn views(
    tx: &mut Transaction<'_>,
    automations: &[&Automation],
) -> Result<Vec<AutomationView>> {
    let ids = Vec::from_iter(automations.iter().map(|automation| &automation.id));
    let health = run_health::of_automations(tx, &ids)?;
    let totals = pull_requests::of_automations(tx, &ids)?;
    let views = automations.iter().zip(health);
    views
        .map(|(automation, health)| view(tx, automation, health, totals.get(&automation.id).copied()))
        .collect()
}

fn view(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    run_health: RunHealth,
    pull_requests: Option<PullRequestTotals>,
) -> Result<AutomationView> {
    let (catalog, owner, id) = (tx.catalog, automation.owner(), &automation.id);
    let filter = DecisionFilter { automation_id: Some(id.clone()), ..DecisionFilter::default() };
    let last = Decision::list(
        tx.conn,
        &Visibility::Everything,
        &filter,
        &PageOptions::before(DecisionId::horizon(tx.now).as_str(), 1),
    )?
    .items
    .pop();
    let held = holds::counts(tx.conn, &[id])?.remove(id).unwrap_or(0);
    let spent_usd = spend::this_month(tx.conn, &Payer::Automation(id.clone()), tx.now)?;
    let polls = polling::views(tx, automation)?;
    let endpoint = |kind| catalog.endpoint_of(id, kind).map(|endpoint| endpoints::view(tx, endpoint));
    let (webhook, settings) =
        (endpoint(EndpointKind::TemplateWebhook), Settings::of(catalog, catalog.team_of(&owner)));
    let mut switched_off: Vec<Setting> =
        automation.whens().iter().filter_map(|when| settings.switched_off(when.source())).collect();
    switched_off.sort();
    switched_off.dedup();
    let (when_in_words, template_name) =
        (when_in_words(catalog, automation), template_name(catalog, automation).to_owned());
    let limits = automation.limits.under(settings.number(Setting::MaxRunsPerDay)).describe();
    Ok(AutomationView {
        paused: pauses::covering(catalog, catalog.team_of(&owner).map(|team| &team.id), id),
        blockers: blockers(catalog, automation, tx.now),
        can_replay: tx.access(&owner) == Access::Manage && !bodies::keeps_no_bodies(catalog, automation),
        paused_itself: catalog.pauses.contains_key(id.as_str()),
        holding: automation.failure_stop.is_some(),
        held,
        workload: catalog
            .active_version(&automation.template_id)
            .map(|version| version.steps.workload())
            .unwrap_or_default(),
        spent_usd,
        polls,
        id: id.clone(),
        kind: AutomationKind::of(automation),
        definition: AutomationDefinition::of(automation),
        source: automation.whens().first().map(When::source),
        filters: automation.whens().first().map(When::filters).unwrap_or_default(),
        revision: automation.revision,
        sentence: format!("When {when_in_words}, start {template_name}, {limits}"),
        owner_name: owner_name(catalog, &owner),
        managing_team_id: catalog.team_of(&owner).map(|team| team.id.clone()),
        signed: webhook.as_ref().map(|webhook| webhook.signed),
        signature_required: webhook.as_ref().map(|webhook| webhook.signature_required),
        endpoint: webhook.or_else(|| endpoint(EndpointKind::Trigger)),
        hook: endpoint(EndpointKind::Hook),
        last_decision: last.map(|last| decisions::view(tx, last)),
        run_health,
        pull_requests,
        warnings: Vec::new(),
        can_manage: tx.access(&owner) == Access::Manage,
        created_at: automation.created_at,
        updated_at: automation.updated_at,
        when_in_words,
        pull_request_noun: match host_kinds::heard_by(catalog, automation).as_slice() {
            [only] => only.words().pull_request,
            _ => "pull request",
        },
        limits_in_words: limits,
        template_name,
        switched_off,
    })
}
