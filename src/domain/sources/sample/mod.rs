//! The events that the tester tries. Each is built as its sender would send it, from the automation's surroundings and
//! from what a person typed, and is then read like a real one. So its facts and its payload cannot disagree.
//!
//! The rest of a sample is made up. To know which values those are, every sample has a twin that makes them up
//! differently: what the two agree on is known.

mod endpoint;
mod git;
mod jira;
mod knowledge;
mod mail;
mod overlay;
mod slack;
mod typed;

use serde_json::{Value, json};

pub use self::git::SampleRepository;
pub use self::knowledge::{Judgement, TriedEvent};
pub use self::overlay::Overlay;
pub use self::typed::{SampleField, Typed};
use super::call::{self, Requester};
use super::{Facts, Occurrence, SourceKind, schedule};
use crate::domain::events::EndpointSpec;
use crate::domain::git::HostAnswer;
use crate::domain::headers::Headers;
use crate::domain::invalid::{Invalid, read};
use crate::domain::jira::{ProjectKey, Site};
use crate::domain::payload::Payload;
use crate::domain::query::Query;
use crate::domain::schedule::catch_up::Slot;
use crate::domain::time::Timestamp;

/// One when of an automation, and what is known of the place where its events arrive.
pub struct Surroundings<'a> {
    pub source: SourceKind,
    /// Null while a form's filters are unfinished.
    pub filters: Value,
    pub repository: Option<SampleRepository>,
    pub spec: Option<&'a EndpointSpec>,
    /// The error says that Jira is not connected.
    pub jira: Result<&'a Site, String>,
    /// A Jira project that the team is granted.
    pub project: Option<ProjectKey>,
    pub requester: Option<Requester>,
    pub now: Timestamp,
}

/// An event that is ready to be tried.
pub enum Specimen {
    /// A call for the source's receiver to read, and what the git host would say if it were asked about it.
    Posted { headers: Headers, query: Query, body: Value, answer: Option<Box<HostAnswer>> },
    /// What a poll finds, or a person asks for.
    Found(Box<Occurrence>),
    /// Why there can be no such event.
    Impossible(String),
}

impl Specimen {
    fn posted(headers: &[(&str, &str)], body: Value) -> Self {
        Self::Posted {
            headers: headers.iter().copied().collect(),
            query: Query::default(),
            body,
            answer: None,
        }
    }

    fn found(facts: Facts, payload: Value) -> Self {
        Self::Found(Box::new(Occurrence { facts, payload: Payload::of(payload) }))
    }
}

impl Surroundings<'_> {
    pub fn sample(&self, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
        Ok(match self.source {
            SourceKind::CiFailure => git::failed_run(self, typed)?,
            SourceKind::IssueLabel => git::labelling(self, typed)?,
            SourceKind::PrFeedback => git::feedback(self, typed)?,
            SourceKind::GithubEvent | SourceKind::GithubTrigger => git::any_event(self, typed)?,
            SourceKind::Inbound => endpoint::event(self, typed)?,
            SourceKind::DataChange => endpoint::change(self, typed)?,
            SourceKind::JiraTransition => jira::transition(self, typed)?,
            SourceKind::JiraNewIssue | SourceKind::JiraStatusChange => jira::polled(self, typed)?,
            SourceKind::SlackTrigger => slack::sample(self, typed)?,
            SourceKind::Mail => mail::sample(self, typed)?,
            SourceKind::Schedule => self.slot(typed)?,
            SourceKind::GenericTrigger | SourceKind::TemplateWebhook | SourceKind::Hook => {
                let key = typed.get("idempotencyKey").unwrap_or_default();
                Specimen::posted(&[("idempotency-key", key.as_str())], json!({}))
            }
            SourceKind::Api | SourceKind::Manual => self.asked_for(typed, json!({}))?,
        })
    }

    /// A real event's body. Of what was typed, only that counts which the body itself does not say.
    pub fn pasted(&self, typed: &mut Typed<'_>, headers: Headers, body: Value) -> Result<Specimen, Invalid> {
        let named = match self.source {
            SourceKind::CiFailure
            | SourceKind::IssueLabel
            | SourceKind::PrFeedback
            | SourceKind::GithubEvent
            | SourceKind::GithubTrigger => git::naming_header(self, typed, &headers, &body),
            SourceKind::Inbound => endpoint::naming_headers(self, typed),
            SourceKind::Mail => return mail::pasted(self, body),
            SourceKind::JiraNewIssue | SourceKind::JiraStatusChange => return jira::found(self, body),
            SourceKind::Schedule => return self.slot(typed),
            SourceKind::Api | SourceKind::Manual => return self.asked_for(typed, body),
            SourceKind::DataChange
            | SourceKind::JiraTransition
            | SourceKind::SlackTrigger
            | SourceKind::GenericTrigger
            | SourceKind::TemplateWebhook
            | SourceKind::Hook => Vec::new(),
        };
        let named = named.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Ok(Specimen::Posted {
            headers: headers.iter().chain(named).collect(),
            query: Query::default(),
            body,
            answer: None,
        })
    }

    /// The entries of one of the filters' lists.
    fn listed(&self, filter: &str) -> Vec<&str> {
        self.filters[filter].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    fn asked_for(&self, typed: &mut Typed<'_>, payload: Value) -> Result<Specimen, Invalid> {
        let facts = call::Facts {
            idempotency_key: typed.get("idempotencyKey"),
            requested_by: self.requester.clone(),
            inputs: typed.parsed("inputs")?.unwrap_or_default(),
            body_digest: call::body_digest(&payload),
        };
        let is_pressed = self.source == SourceKind::Manual;
        Ok(Specimen::found(if is_pressed { Facts::Manual(facts) } else { Facts::Api(facts) }, payload))
    }

    /// The schedule's first slot from the typed time on.
    fn slot(&self, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
        let from = typed.optional("slot", "First time from", "Now, or such as 2027-03-01 09:30");
        let timetable = read::<schedule::Filters>(&self.filters)?.timetable()?;
        let start = match from {
            Some(from) => {
                let unread = || Invalid::new("slot", "is not a date and time such as 2027-03-01 09:30");
                Timestamp::from_micros(timetable.zone.read(&from).ok_or_else(unread)?.micros() - 1)
            }
            None => self.now,
        };
        let late = typed.flag("late")?;
        let Some(at) = timetable.after(start).next() else {
            return Ok(Specimen::Impossible("The schedule has no time left.".to_owned()));
        };
        let slot = Slot { at, late, in_turn: false, missed: None, rewound_from: None };
        Ok(Specimen::found(Facts::Schedule(schedule::Facts::of(&timetable, &slot)), json!({})))
    }
}
