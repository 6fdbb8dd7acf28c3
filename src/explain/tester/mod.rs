//! The tester: one event against one automation, through the same receiver, selection and guards as a real one.
//! It leaves out what depends on earlier runs, such as a cooldown. Where a sample cannot say, neither does it.

mod entrance;
mod place;
mod recent;
mod result;
mod trial;
mod unknowns;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

pub use self::place::TestedSource;
pub(super) use self::recent::recent_in;
pub use self::recent::{RecentDelivery, recent};
pub use self::result::{TestVerdict, TesterResult};
use self::trial::Trial;
use super::prelude::*;
use crate::domain::headers::Headers;
use crate::domain::inputs::Inputs;
use crate::domain::invalid::Invalid;
use crate::domain::payload::{MAX_BODY_BYTES, Payload};
use crate::domain::query::Query;
use crate::domain::sources::sample::{Overlay, SampleField, Specimen, Typed};
use crate::domain::sources::{Channel, SourceKind, When};
use crate::domain::text::plain;
use crate::engine::{DeliveryTarget, logged_default_branch, logged_events};
use crate::manage::{automations, deliveries};
use crate::state::AppState;
use crate::store::models::{Connection, Owner};

/// The event to test with. With neither facts nor payload, it is a sample that the filters select.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Sample {
    /// Which of the automation's sources; by default the first.
    pub source: Option<SourceKind>,
    /// Which of the endpoints that it listens to; by default the first.
    pub endpoint_id: Option<EndpointId>,
    /// What the sample is built from. For a pasted git host payload, `event` names the event.
    #[serde(default)]
    pub facts: Inputs,
    pub payload: Option<Value>,
    /// In place of `payload`: a body as its sender writes it, such as a form, XML or plain text. It is read as the
    /// `Content-Type` in `headers` says.
    pub body: Option<String>,
    /// The call's headers, which `headers.*` reads and in which some senders name the event.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The call's query, which `query.*` reads: text such as `env=prod&tag=a`, or an object of texts and lists.
    #[serde(default)]
    pub query: Value,
}

impl Sample {
    /// Makes the payload of a body that was given as text.
    fn read_body(&mut self) -> Result<()> {
        let Some(body) = self.body.take() else { return Ok(()) };
        if self.payload.is_some() {
            return Err(Code::InvalidRequest.at("body", "cannot be given together with payload"));
        }
        self.payload = Some(
            read_pasted(&body, &self.headers)
                .map_err(|problem| problem.code.at("body", problem.to_string()))?,
        );
        Ok(())
    }

    fn when<'a>(&self, automation: &'a Automation) -> Result<&'a When> {
        let mut whens =
            automation.whens().iter().filter(|when| self.source.is_none_or(|source| source == when.source()));
        let field = if self.endpoint_id.is_some() { "endpointId" } else { "source" };
        let when =
            whens.find(|when| self.endpoint_id.is_none() || self.endpoint_id.as_ref() == when.endpoint());
        when.ok_or_else(|| Code::InvalidRequest.at(field, "is not one the automation listens to"))
    }

    fn query(&self) -> Result<Query> {
        let pairs = |(name, given): (&String, &Value)| {
            let values = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
            Vec::from_iter(values.iter().map(|value| (name.clone(), plain(value))))
        };
        match &self.query {
            Value::Null => Ok(Query::default()),
            Value::Object(members) => Ok(members.iter().flat_map(pairs).collect()),
            // People paste the whole URL, or the query with its question mark.
            Value::String(typed) => {
                let after_address = typed.split_once('?').filter(|(address, _)| !address.contains('='));
                Ok(Query::parse(after_address.map_or(typed.as_str(), |(_, raw)| raw).trim()))
            }
            _ => Err(Code::InvalidRequest.at("query", "must be text such as env=prod, or an object")),
        }
    }

    fn fact(&self, key: &str) -> Option<String> {
        Some(plain(self.facts.get(key)?).trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// The repository that the event is about, if it names one. A repository's own receiver checks a pasted body.
    fn repository(&self, automation: &Automation) -> Option<String> {
        match &self.payload {
            Some(_) if automation.connection_id.is_some() => None,
            Some(body) => body["repository"]["full_name"].as_str().map(str::to_owned),
            None => self.fact("repository"),
        }
    }
}

/// Reads a pasted body as a receiver would. It is text already, so a `Content-Encoding` does not apply.
pub fn read_pasted(body: &str, headers: &BTreeMap<String, String>) -> Result<Value> {
    let declared =
        Headers::from_iter(headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("content-type")));
    Ok(Payload::decode(&declared, body.as_bytes(), MAX_BODY_BYTES)?.json().clone())
}

/// The caller has authorized `automation`, which may be unsaved.
pub async fn test(caller: &Caller, automation: Automation, mut sample: Sample) -> Result<Vec<TesterResult>> {
    sample.read_body()?;
    let automation = as_if_saved(automation);
    let is_from_git = sample.when(&automation)?.source().descriptor().channel == Channel::Repository;
    if is_from_git && sample.payload.is_none() && sample.fact("defaultBranch").is_none() {
        let (automation, asked) = (automation.clone(), sample.clone());
        if let Some(repository) = caller.read(move |tx| unheard_repository(tx, &automation, &asked)).await?
            && let Some(branch) = caller.engine.ask_for_default_branch(&repository).await
        {
            sample.facts.insert("defaultBranch".to_owned(), branch.into());
        }
    }
    let app_state = caller.engine.app_state.clone();
    caller.read(move |tx| try_sample(tx, &app_state, &automation, sample)).await
}

/// Saving an automation that is switched on ends its stop after failures.
fn as_if_saved(mut automation: Automation) -> Automation {
    automation.failure_stop.take_if(|_| automation.enabled);
    automation
}

/// The sample's repository, if no delivery in the log names its default branch.
fn unheard_repository(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    sample: &Sample,
) -> Result<Option<Connection>> {
    let tested = TestedSource::of(automation, sample.when(automation)?);
    let place = tested.place(tx, automation, sample.repository(automation).as_deref());
    let Ok(DeliveryTarget::Repository(id)) = place else { return Ok(None) };
    let repository = tx.catalog.connection(&id)?;
    Ok(logged_default_branch(tx.conn, repository, tx.now)?.is_none().then(|| repository.clone()))
}

fn try_sample(
    tx: &mut Transaction<'_>,
    app_state: &Arc<AppState>,
    automation: &Automation,
    sample: Sample,
) -> Result<Vec<TesterResult>> {
    let when = sample.when(automation)?;
    let tested = TestedSource::of(automation, when);
    if let Some(id) = when.endpoint() {
        tested.endpoint(tx.catalog, id)?;
    }
    let place = match tested.place(tx, automation, sample.repository(automation).as_deref()) {
        Ok(place) => place,
        Err(reason) => return Ok(vec![TesterResult::new(TestVerdict::NoMatch, "The event", reason)]),
    };
    let repository = if let DeliveryTarget::Repository(id) = &place { Some(id) } else { None };
    let around = tested.surroundings(tx, when.filters(), repository)?;
    let lacks_default = sample.fact("defaultBranch").is_none()
        && around.repository.as_ref().is_some_and(|repository| repository.default_branch.is_none());
    let refused = |invalid: Invalid| Code::InvalidRequest.of(invalid.within("facts"));
    let (mut typed, headers) = (Typed::new(&sample.facts), sample.headers.iter().collect::<Headers>());
    let (specimen, twin) = match &sample.payload {
        Some(body) => (around.pasted(&mut typed, headers.clone(), body.clone()).map_err(refused)?, None),
        None => {
            let twin = around.sample(&mut Typed::for_twin(&sample.facts)).map_err(refused)?;
            (around.sample(&mut typed).map_err(refused)?, Some(twin))
        }
    };

    let overlay = match when.samples().first().filter(|_| sample.payload.is_none()) {
        Some(example) => typed.rest(&example.facts).map_err(refused)?,
        None => Overlay::default(),
    };
    // A sample follows the filters, so it matches even those that no real event would.
    let mut endpoints = automation.whens().iter().filter_map(When::endpoint);
    let are_its_own = endpoints.all(|id| tested.endpoint(tx.catalog, id).is_ok());
    let doubts = if sample.payload.is_none() && are_its_own {
        automations::doubts_about(tx, automation)?
    } else {
        Vec::new()
    };

    let (sent_headers, sent_body) = match &specimen {
        Specimen::Posted { headers, body, .. } => (Some(headers.clone()), Some(body.clone())),
        Specimen::Found(occurrence) => (None, Some(occurrence.payload.json().clone())),
        Specimen::Impossible(_) => (None, None),
    };
    let (has_inputs, query) = (sample.facts.contains_key("inputs"), sample.query()?);
    let trial = Trial { app_state, automation, when, place, has_inputs, headers: headers.clone(), query };
    let mut results = trial.of_specimen(tx, specimen, twin, &overlay)?;
    for result in &mut results {
        let named = sent_headers.as_ref().and_then(|headers| headers.get("x-github-event"));
        if sample.payload.is_none() {
            (result.headers, result.payload) = (sent_headers.clone(), sent_body.clone());
            if lacks_default && result.unknown.iter().any(|name| reads_a_branch(name)) {
                result.notes.push(
                    "No delivery has named the repository's default branch yet. You can fill it in.".into(),
                );
            }
            result.notes.extend_from_slice(&doubts);
        } else if let Some(event) = named.filter(|_| headers.get("x-github-event").is_none()) {
            result.notes.push(format!("The body was read as the event {event}."));
        }
    }
    Ok(results)
}

/// Whether a filter or a path may be unknown only because the default branch is.
fn reads_a_branch(name: &str) -> bool {
    name.to_lowercase().ends_with("branch") || name.ends_with("ref")
}

/// Tries a logged delivery's events as they were read when it arrived. The caller has authorized `automation`.
pub async fn test_logged(
    caller: &Caller,
    automation: Automation,
    listener: TestedSource,
    id: DeliveryId,
) -> Result<Vec<TesterResult>> {
    let (app_state, automation) = (caller.engine.app_state.clone(), as_if_saved(automation));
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
            let content = logged_events(&logged, &place).ok_or_else(|| {
                Code::Conflict.because("This delivery's body is not kept, so it cannot be tried.")
            })?;
            let summary = logged.delivery.summary.to_string();
            if matches!(place, DeliveryTarget::Repository(_))
                && !DeliveryTarget::heard_by(catalog, &automation).contains(&place)
            {
                let reason = "It arrived at a repository that the patterns leave out.";
                return Ok(vec![TesterResult::new(TestVerdict::NoMatch, &summary, reason)]);
            }
            let trial = Trial {
                app_state: &app_state,
                automation: &automation,
                when,
                place,
                has_inputs: true,
                headers: Headers::default(),
                query: Query::default(),
            };
            trial.of_content(tx, &summary, content, None)
        })
        .await
}

/// The fields that a sample is built from, each with what counts while it is blank. `filters` is null if unfinished.
pub async fn fields(caller: &Caller, tested: TestedSource, filters: Value) -> Result<Vec<SampleField>> {
    caller
        .read(move |tx| {
            let is_from_git = tested.source.descriptor().channel == Channel::Repository;
            let repository = if let Owner::Repository(id) = &tested.owner { Some(id) } else { None };
            let around = tested.surroundings(tx, filters, repository.filter(|_| is_from_git))?;
            let nothing = Inputs::new();
            let mut typed = Typed::new(&nothing);
            // A sample asks for all its fields before it refuses any.
            drop(around.sample(&mut typed));
            Ok(typed.into_fields())
        })
        .await
}
