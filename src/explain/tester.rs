//! The tester: one occurrence against one automation, through the same selection and the same input builder
//! as a real delivery. It says nothing of the limits, which depend on earlier runs.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::prelude::*;
use crate::domain::clause::Clause;
use crate::domain::events::EndpointSpec;
use crate::domain::events::changes::Change;
use crate::domain::headers::Headers;
use crate::domain::inputs::Inputs;
use crate::domain::integration::IntegrationKind;
use crate::domain::payload::Payload;
use crate::domain::sources::{
    Channel, Facts, Occurrence, SourceKind, When, ci_failure, github_event, inbound, issue_label, jira,
    pr_feedback, slack_trigger,
};
use crate::domain::text::digest;
use crate::engine::{DeliveryTarget, recording, selected};
use crate::manage::deliveries;
use crate::policy::grants::Grants;
use crate::policy::launch;
use crate::policy::settings::Settings;
use crate::state::AppState;
use crate::store::catalog::Catalog;
use crate::store::ledger::deliveries::DeliveryRange;
use crate::store::models::{Connection, Owner, unconnected};

const MAX_TRIALS: usize = 50;
/// How many of the newest deliveries are looked through for those of one source, and how many are offered.
const RECENT_DELIVERIES: usize = 200;
const MAX_OFFERED: usize = 20;

/// The event to test with. With neither facts nor payload, it is the source's own sample.
#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// Which of the automation's sources; by default the first.
    pub source: Option<SourceKind>,
    /// Laid over the sample's facts. For a pasted git host payload, `event` names the event.
    #[serde(default)]
    pub facts: Inputs,
    pub payload: Option<Value>,
    /// For senders that name the event in a header.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}

/// The tester's result for one event of the sample.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "TestResult")]
#[serde(rename_all = "camelCase")]
pub struct TesterResult {
    pub summary: String,
    pub matches: bool,
    pub reason: String,
    pub clauses: Vec<Clause>,
    /// What the run would start with, if it matches and nothing but the limits stands in its way.
    pub inputs: Option<Inputs>,
}

impl TesterResult {
    fn ignored(summary: String, reason: String) -> Self {
        Self { summary, matches: false, reason, clauses: Vec::new(), inputs: None }
    }
}

/// The caller has authorized `automation`, which may be unsaved.
pub async fn test(
    app_state: &AppState,
    automation: &Automation,
    sample: Sample,
) -> Result<Vec<TesterResult>> {
    let (catalog, now) = (app_state.store.catalog(Duration::ZERO).await?, app_state.clock.now());
    let when =
        automation.whens().iter().find(|when| sample.source.is_none_or(|source| source == when.source()));
    let when =
        when.ok_or_else(|| Code::InvalidRequest.at("source", "is not one the automation listens to"))?;
    if !when.source().has_tester() {
        return Err(Code::InvalidRequest.at("source", "has no tester, since Jira evaluates the query"));
    }
    Ok(match occurrences(&catalog, automation, when, sample, now)? {
        Ok(occurrences) => {
            occurrences.iter().map(|occurrence| trial(&catalog, automation, when, occurrence, now)).collect()
        }
        Err(reason) => vec![TesterResult::ignored("The pasted payload".to_owned(), reason)],
    })
}

/// One source of an automation that may be unsaved or unfinished.
pub struct TestedSource {
    pub owner: Owner,
    pub automation: Option<AutomationId>,
    pub source: SourceKind,
    pub endpoint: Option<EndpointId>,
}

/// A logged delivery that can be tried.
pub struct RecentDelivery {
    pub id: DeliveryId,
    pub summary: String,
    pub received_at: Timestamp,
}

impl TestedSource {
    fn places(&self, catalog: &Catalog) -> Vec<DeliveryTarget> {
        let is_owned = |repository: &&Connection| match &self.owner {
            Owner::Repository(id) => repository.id == *id,
            Owner::Team(id) => repository.team_id == *id,
            Owner::Platform => false,
        };
        let repositories =
            catalog.connections.values().filter(is_owned).map(|repository| repository.id.clone());
        match self.source.descriptor().channel {
            Channel::Repository => repositories.map(DeliveryTarget::Repository).collect(),
            Channel::Tracker => repositories.map(|id| DeliveryTarget::Tracker(id, None)).collect(),
            Channel::Endpoint => Vec::from_iter(self.endpoint.clone().map(DeliveryTarget::Endpoint)),
            Channel::Call | Channel::Paired | Channel::Poll => {
                Vec::from_iter(self.automation.clone().map(DeliveryTarget::Automation))
            }
        }
    }
}

/// Lists the deliveries that can be tried, newest first. A test shows what a body holds, so the list is empty for
/// a caller who may not read bodies.
pub async fn recent(caller: &Caller, listener: TestedSource) -> Result<Vec<RecentDelivery>> {
    caller
        .read(move |tx| {
            let catalog = tx.catalog;
            if tx.access(&listener.owner) != Access::Manage {
                return Ok(Vec::new());
            }
            let places = listener.places(catalog);
            let mut range = DeliveryRange {
                team_id: catalog.team_of(&listener.owner).map(|team| team.id.clone()),
                owner_keys: places.iter().map(|place| place.owner_key(catalog)).collect::<Result<_, _>>()?,
                after: None,
                until: tx.now,
            };
            range.after = range.beyond_newest(tx.conn, RECENT_DELIVERIES as i64)?;
            // The access gate can close some of a team's repositories to its lead.
            let visibility = tx.actor.visibility(catalog);
            let newest = range.read(tx.conn, false, RECENT_DELIVERIES)?.into_iter().rev();
            let offered = newest.filter_map(|logged| {
                if !visibility
                    .covers(logged.delivery.team_id.as_ref(), logged.delivery.connection_id.as_ref())
                {
                    return None;
                }
                let endpoint = logged.delivery.endpoint_id.as_ref().and_then(|id| catalog.endpoints.get(id));
                let has_body = endpoint.is_none_or(|endpoint| endpoint.ingress.keep_bodies);
                let heard = of_source(recording::readings(&logged, false)?, listener.source);
                let summary = match heard.as_slice() {
                    [] => return None,
                    [only] => only.facts.summary(),
                    _ => logged.delivery.summary,
                };
                has_body.then_some(RecentDelivery {
                    id: logged.delivery.id,
                    summary,
                    received_at: logged.delivery.received_at,
                })
            });
            Ok(offered.take(MAX_OFFERED).collect())
        })
        .await
}

fn of_source(mut readings: Vec<Occurrence>, source: SourceKind) -> Vec<Occurrence> {
    readings.retain(|reading| reading.facts.source() == source);
    readings
}

/// Tries a logged delivery's events as they were read when it arrived. The caller has authorized `automation`.
pub async fn test_logged(
    caller: &Caller,
    automation: Automation,
    listener: TestedSource,
    id: DeliveryId,
) -> Result<Vec<TesterResult>> {
    caller
        .read(move |tx| {
            let (catalog, logged) = (tx.catalog, deliveries::find(tx, &id, Access::Manage)?);
            let place =
                listener.places(catalog).into_iter().find(|place| place.received(catalog, &logged.delivery));
            let is_asked = |when: &&When| {
                when.source() == listener.source && when.endpoint() == listener.endpoint.as_ref()
            };
            let (place, when) = place
                .zip(automation.whens().iter().find(is_asked))
                .ok_or_else(|| Problem::not_found("delivery"))?;
            let readings = recording::readings(&logged, true).ok_or_else(|| {
                Code::Conflict.because("This delivery's body is not kept, so it cannot be tried.")
            })?;
            let heard = of_source(readings, listener.source);
            let unheard = match heard.is_empty() {
                true => Some("It is no event of this source."),
                false => (matches!(place, DeliveryTarget::Repository(_))
                    && !DeliveryTarget::heard_by(catalog, &automation).contains(&place))
                .then_some("It arrived at a repository that the patterns leave out."),
            };
            Ok(match unheard {
                Some(reason) => vec![TesterResult::ignored(logged.delivery.summary, reason.to_owned())],
                None => {
                    let tried = heard.iter().take(MAX_TRIALS);
                    tried.map(|occurrence| trial(catalog, &automation, when, occurrence, tx.now)).collect()
                }
            })
        })
        .await
}

/// The inner error is why the source would not read the payload.
fn occurrences(
    catalog: &Catalog,
    automation: &Automation,
    when: &When,
    sample: Sample,
    now: Timestamp,
) -> Result<Result<Vec<Occurrence>, String>> {
    let example = when.samples().into_iter().next().ok_or_else(|| Problem::not_found("sample"))?;
    let Some(body) = sample.payload else {
        let mut facts = json!(example.facts);
        for (key, value) in sample.facts {
            facts[key] = value;
        }
        let facts = Facts::read(when.source(), &facts).map_err(|invalid| invalid.within("facts"))?;
        return Ok(Ok(vec![Occurrence { facts, ..example }]));
    };
    let (headers, digest, payload): (Headers, _, _) =
        (sample.headers.into_iter().collect(), digest(body.to_string()), Payload::of(body));
    let body = payload.json();
    let host_event = || {
        let named = headers
            .get("x-github-event")
            .or(sample.facts.get("event").and_then(Value::as_str))
            .map(str::to_owned);
        let event = named.unwrap_or_else(|| crate::domain::text::plain(&json!(example.facts)["event"]));
        github_event::Facts::read(event.trim(), None, &digest, body)
    };
    let facts = match (when.source(), when.endpoint()) {
        (_, Some(id)) => {
            let endpoint =
                catalog.endpoints.get(id).filter(|endpoint| endpoint.team_id == automation.team_id);
            let spec = endpoint
                .and_then(|endpoint| endpoint.spec.as_ref())
                .ok_or_else(|| Problem::not_found("endpoint"))?;
            if when.source() == SourceKind::DataChange {
                return Ok(changes(spec, &payload, now));
            }
            let occurrence = |event| Occurrence {
                facts: Facts::Inbound(inbound::Facts::of(id, &event)),
                payload: payload.part(event.payload),
            };
            if let Some(hook) = &spec.hook {
                return Ok(Ok(vec![occurrence(hook.event(body))]));
            }
            let events = spec.read(&headers, body, &digest).map_err(|unreadable| unreadable.to_string());
            return Ok(events.map(|events| events.into_iter().take(MAX_TRIALS).map(occurrence).collect()));
        }
        (SourceKind::CiFailure, _) => ci_failure::Facts::read(body).map(Facts::CiFailure),
        (SourceKind::IssueLabel, _) => issue_label::Facts::read(&digest, body).map(Facts::IssueLabel),
        (SourceKind::PrFeedback, _) => {
            let event = headers.get("x-github-event").unwrap_or_else(|| pr_feedback::event_of(body));
            pr_feedback::Facts::read(event, &digest, body).map(Facts::PrFeedback)
        }
        (SourceKind::GithubEvent, _) => Ok(Facts::GithubEvent(host_event())),
        (SourceKind::GithubTrigger, _) => Ok(Facts::GithubTrigger(host_event())),
        (SourceKind::SlackTrigger, _) => slack_trigger::Facts::read(body, &digest).map(Facts::SlackTrigger),
        (SourceKind::JiraTransition, _) => {
            let site = catalog.jira_site().ok_or_else(|| unconnected(IntegrationKind::Jira));
            site.and_then(|site| jira::Facts::of_transition(site, body, &digest)).map(Facts::JiraTransition)
        }
        _ => Ok(example.facts.clone()),
    };
    Ok(facts.map(|facts| vec![Occurrence { facts, payload: payload.clone() }]))
}

/// The events that the records are, or why the first is none.
fn changes(spec: &EndpointSpec, payload: &Payload, now: Timestamp) -> Result<Vec<Occurrence>, String> {
    let items = spec.read_changes(payload.json(), now).map_err(|unreadable| unreadable.to_string())?;
    let named =
        items.iter().flat_map(|item| item.changes.iter().flatten().map(move |change| (change, item.sent)));
    let occurrence = |(change, sent): (&Change, _)| Occurrence {
        facts: Facts::DataChange(change.clone()),
        payload: payload.part(sent),
    };
    let occurrences: Vec<_> = named.take(MAX_TRIALS).map(occurrence).collect();
    match items.into_iter().next().map(|first| first.changes) {
        Some(Err((_, reason))) if occurrences.is_empty() => Err(reason),
        _ => Ok(occurrences),
    }
}

fn trial(
    catalog: &Catalog,
    automation: &Automation,
    asked: &When,
    occurrence: &Occurrence,
    now: Timestamp,
) -> TesterResult {
    let summary = occurrence.facts.summary();
    if let Some(reason) = occurrence.facts.ignored() {
        return TesterResult::ignored(summary, reason);
    }
    let team = catalog.team_of(&automation.owner());
    if let Some(issue) = occurrence.facts.jira_issue()
        && let Err(why) = (Grants { catalog, team }).project(&issue.project)
    {
        return TesterResult::ignored(summary, format!("It would never arrive: {why}."));
    }
    let whens = automation.whens().iter().filter(|when| when.endpoint() == asked.endpoint());
    let selection = selected(automation, whens, std::slice::from_ref(occurrence), now);
    let Some((when, _)) = selection.chosen else {
        return TesterResult {
            reason: selection.mismatch(),
            summary,
            matches: false,
            clauses: selection.clauses,
            inputs: None,
        };
    };
    let connection = automation.connection_id.as_ref().or(automation.target_connection_id.as_ref());
    let launch = launch::template(catalog, team, &automation.template_id).and_then(|version| {
        launch::blueprint(automation, version, connection).prepare(when, occurrence, now)
    });
    let (reason, inputs) = match (
        Settings::of(catalog, team).switched_off(when.source()),
        occurrence.facts.cannot_start(),
        launch,
    ) {
        (Some(switch), ..) => (format!("It matches, but the setting {switch} is off."), None),
        (_, Some(cannot_start), _) => (format!("It matches, but would be suppressed. {cannot_start}"), None),
        (_, _, Err(problem)) => (format!("It matches, but would fail to start: {problem}"), None),
        (_, _, Ok(launch)) => (
            "It matches, and would start a run unless a limit holds it back.".to_owned(),
            Some(launch.inputs),
        ),
    };
    TesterResult { summary, matches: true, reason, clauses: selection.clauses, inputs }
}
