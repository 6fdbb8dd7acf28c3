//! Where occurrences come from. Adding a source is one file here and one line in the list below.

pub(crate) mod call;
pub(crate) mod ci_failure;
pub(crate) mod coverage;
pub(crate) mod data_change;
pub(crate) mod defaults;
mod descriptor;
pub(crate) mod doubts;
mod gathering;
pub(crate) mod generic_trigger;
mod git_readings;
pub(crate) mod github_event;
pub(crate) mod head;
mod host_events;
pub(crate) mod inbound;
pub(crate) mod issue_label;
pub(crate) mod jira;
pub(crate) mod jira_filter;
pub(crate) mod mail;
pub(crate) mod pr_feedback;
mod prelude;
pub(crate) mod sample;
pub(crate) mod schedule;
pub(crate) mod slack_trigger;
pub(crate) mod summaries;
pub(crate) mod template_webhook;
pub(crate) mod without_body;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::descriptor::Source;
pub use self::descriptor::{
    Channel, Descriptor, MatchMode, NamedId, OccurrenceKeys, Requirements, RunRequest, SenderChoices,
};
pub use self::git_readings::GitReadings;
use super::clause::Clause;
use super::events::{EndpointSpec, Format};
pub use super::git::deliveries::{GIT_OUTLINE, HostDelivery};
use super::git::{HostAnswer, HostKind};
use super::ids::EndpointId;
use super::inputs::Inputs;
use super::invalid::{Invalid, read};
use super::jira::IssueKey;
use super::jira::jql::Jql;
use super::payload::Payload;
use super::placeholder::{Path, Scope};
use super::schedule::Timetable;
use super::settings::Setting;
use super::string_enum::string_enum;
use super::text::{clip, digest};

macro_rules! sources {
    ($($variant:ident = $key:literal => $source:ty),+ $(,)?) => {
        string_enum! { SourceKind { $($variant = $key),+ } }

        impl SourceKind {
            pub fn descriptor(self) -> &'static Descriptor {
                match self { $(Self::$variant => &<$source>::DESCRIPTOR),+ }
            }

            /// The members that its filters may have.
            pub fn filter_names(self) -> &'static [&'static str] {
                match self { $(Self::$variant => super::json::field_names::<<$source as Source>::Filters>()),+ }
            }

            pub fn sender_choices(self, payload: &Payload) -> SenderChoices<'_> {
                match self { $(Self::$variant => <$source>::sender_choices(payload)),+ }
            }
        }

        /// A source with its filters.
        #[derive(Debug, Clone, Serialize)]
        #[serde(tag = "source", content = "filters")]
        pub enum When { $(#[serde(rename = $key)] $variant(<$source as Source>::Filters)),+ }

        #[derive(Debug, Clone, Serialize)]
        #[serde(untagged)]
        pub enum Facts { $($variant(<$source as Source>::Facts)),+ }

        impl When {
            fn read(source: SourceKind, filters: &Value) -> Result<Self, Invalid> {
                match source { $(SourceKind::$variant => read(filters).map(Self::$variant)),+ }
            }

            fn tidy(&mut self) -> Result<(), Invalid> {
                match self { $(Self::$variant(filters) => <$source>::tidy(filters)),+ }
            }

            pub fn source(&self) -> SourceKind {
                match self { $(Self::$variant(_) => SourceKind::$variant),+ }
            }

            pub fn filters(&self) -> Value {
                match self { $(Self::$variant(filters) => json!(filters)),+ }
            }

            /// Completes "When …".
            pub fn describe(&self, origin: &str) -> String {
                match self { $(Self::$variant(filters) => <$source>::describe(filters, origin)),+ }
            }

            pub fn describe_on(&self, host: HostKind) -> String {
                match self { $(Self::$variant(filters) => <$source>::describe_on(filters, host)),+ }
            }

            pub fn endpoint(&self) -> Option<&EndpointId> {
                match self { $(Self::$variant(filters) => <$source>::endpoint(filters)),+ }
            }

            pub fn mapped_inputs(&self) -> Vec<String> {
                match self { $(Self::$variant(filters) => <$source>::mapped_inputs(filters)),+ }
            }

            pub fn payload_paths(&self) -> Vec<Path> {
                match self { $(Self::$variant(filters) => <$source>::payload_paths(filters)),+ }
            }

            pub fn gated(&self, options: &Inputs) -> Option<(&'static str, Setting)> {
                match self { $(Self::$variant(filters) => <$source>::gated(filters, options)),+ }
            }

            /// `None` for an occurrence of another source too.
            pub fn other_kind(&self, facts: &Facts) -> Option<String> {
                match (self, facts) {
                    $((Self::$variant(filters), Facts::$variant(facts)) => <$source>::other_kind(filters, facts),)+
                    _ => None,
                }
            }

            pub fn requirements(&self, facts: &Facts) -> Requirements {
                match (self, facts) {
                    $((Self::$variant(filters), Facts::$variant(facts)) => <$source>::requirements(filters, facts),)+
                    _ => Requirements::default(),
                }
            }

            pub fn samples(&self) -> Vec<Occurrence> {
                match self {$(
                    Self::$variant(filters) => <$source>::samples(filters)
                        .into_iter()
                        .map(|(facts, payload)| Occurrence { facts: Facts::$variant(facts), payload: Payload::of(payload) })
                        .collect()
                ),+}
            }

            /// `None` for an occurrence of another source.
            pub fn check(&self, facts: &Facts, scope: &Scope<'_>) -> Option<Vec<Clause>> {
                match (self, facts) {
                    $((Self::$variant(filters), Facts::$variant(facts)) => Some(<$source>::check(filters, facts, scope)),)+
                    _ => None,
                }
            }

            /// `None` for an occurrence of another source.
            pub fn run_request(&self, occurrence: &Occurrence) -> Option<RunRequest> {
                let payload = occurrence.payload.outline();
                match (self, &occurrence.facts) {
                    $((Self::$variant(filters), Facts::$variant(facts)) => Some(<$source>::run_request(filters, facts, payload)),)+
                    _ => None,
                }
            }
        }

        impl Facts {
            pub fn read(source: SourceKind, stored: &Value) -> Result<Self, Invalid> {
                match source { $(SourceKind::$variant => read(stored).map(Self::$variant)),+ }
            }

            pub fn source(&self) -> SourceKind {
                match self { $(Self::$variant(_) => SourceKind::$variant),+ }
            }

            pub fn ignored(&self) -> Option<String> {
                match self { $(Self::$variant(facts) => <$source>::ignored(facts)),+ }
            }

            pub fn filters_like(&self) -> Option<Value> {
                match self { $(Self::$variant(facts) => <$source>::filters_like(facts)),+ }
            }

            pub fn cannot_start(&self) -> Option<String> {
                match self { $(Self::$variant(facts) => <$source>::cannot_start(facts)),+ }
            }

            pub fn is_tentative(&self) -> bool {
                match self { $(Self::$variant(facts) => <$source>::is_tentative(facts)),+ }
            }

            /// Whether the path has no true value until the host has answered.
            pub fn awaits(&self, path: &Path) -> bool {
                let keys = match self { $(Self::$variant(facts) => <$source>::awaited_keys(facts)),+ };
                keys.iter().any(|key| path.root == *key)
            }

            pub fn learn(&mut self, answer: HostAnswer) {
                match self { $(Self::$variant(facts) => <$source>::learn(facts, answer)),+ }
            }

            pub fn keys(&self) -> OccurrenceKeys {
                match self { $(Self::$variant(facts) => <$source>::keys(facts)),+ }
            }

            pub fn entities(&self) -> Vec<&str> {
                match self { $(Self::$variant(facts) => <$source>::entities(facts)),+ }
            }

            pub fn summary(&self) -> String {
                clip(&match self { $(Self::$variant(facts) => <$source>::summary(facts)),+ }, 200)
            }

            /// The source's own placeholder keys, and `trigger`.
            pub fn placeholder_keys(&self, payload: &Value) -> Value {
                let mut slots = match self { $(Self::$variant(facts) => <$source>::placeholder_keys(facts, payload)),+ };
                let trigger = json!({ "source": self.source(), "event": slots.get("event"), "actor": slots.get("actor") });
                slots.entry("trigger").or_insert(trigger);
                slots.into()
            }
        }
    };
}

sources! {
    CiFailure = "github.workflow_run.failed" => ci_failure::CiFailure,
    IssueLabel = "github.issues.labeled" => issue_label::IssueLabel,
    PrFeedback = "github.pull_request.feedback" => pr_feedback::PrFeedback,
    GithubEvent = "github.event" => github_event::GithubEvent,
    Inbound = "inbound.event" => inbound::Inbound,
    JiraNewIssue = "jira.filter.new_issue" => jira_filter::JiraFilter<false>,
    JiraStatusChange = "jira.filter.status_changed" => jira_filter::JiraFilter<true>,
    JiraTransition = "jira.issue.transitioned" => jira::JiraTransition,
    DataChange = "data.change" => data_change::DataChange,
    GithubTrigger = "trigger.github" => github_event::GithubTrigger,
    SlackTrigger = "trigger.slack" => slack_trigger::SlackTrigger,
    GenericTrigger = "trigger.generic" => generic_trigger::GenericTrigger,
    TemplateWebhook = "template_webhook.call" => template_webhook::TemplateWebhook,
    Mail = "mail.received" => mail::MailSource,
    Schedule = "schedule.fire" => schedule::Schedule,
    Hook = "hook.call" => call::CallSource<call::HookSource>,
    Api = "api.call" => call::CallSource<call::ApiSource>,
    Manual = "manual" => call::CallSource<call::ManualSource>,
}

impl SourceKind {
    pub const JIRA_FILTERS: [Self; 2] = [Self::JiraNewIssue, Self::JiraStatusChange];

    pub fn is_polled(self) -> bool {
        self.descriptor().channel == Channel::Poll || Self::JIRA_FILTERS.contains(&self)
    }
}

impl EndpointSpec {
    /// The source that listens to an endpoint with these settings.
    pub fn source(&self) -> SourceKind {
        if self.format == Format::Changes { SourceKind::DataChange } else { SourceKind::Inbound }
    }
}

impl Facts {
    pub fn jira_issue(&self) -> Option<&IssueKey> {
        match self {
            Self::JiraNewIssue(facts) | Self::JiraStatusChange(facts) | Self::JiraTransition(facts) => {
                Some(&facts.key)
            }
            _ => None,
        }
    }
}

/// One thing that happened, as one source sees it.
#[derive(Debug, Clone)]
pub struct Occurrence {
    pub facts: Facts,
    pub payload: Payload,
}

impl When {
    /// Reads filters that are being saved; those that are absent or null take the source's defaults.
    pub fn accept(source: SourceKind, filters: &Value) -> Result<Self, Invalid> {
        let mut given = read::<Option<Map<String, Value>>>(filters)?.unwrap_or_default();
        given.retain(|_, filter| !filter.is_null());
        let mut when = Self::read(source, &given.into())?;
        when.tidy()?;
        Ok(when)
    }

    /// Changes with any edit, but for a query's spacing and order.
    pub fn digest(&self) -> String {
        match self.jql() {
            Some(jql) => digest(format!("{} {}", self.source(), jql.as_str())),
            None => digest(json!(self).to_string()),
        }
    }

    pub fn jql(&self) -> Option<Jql> {
        match self {
            Self::JiraNewIssue(filters) | Self::JiraStatusChange(filters) => filters.jql().ok(),
            _ => None,
        }
    }

    pub fn timetable(&self) -> Option<Timetable> {
        if let Self::Schedule(filters) = self { filters.timetable().ok() } else { None }
    }
}

/// An automation's whens. A stored one that no longer parses is left out, so it matches nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "Vec<Value>")]
pub struct Whens(pub Vec<When>);

impl From<Vec<Value>> for Whens {
    fn from(stored: Vec<Value>) -> Self {
        // Collecting would make room for four, in each of thousands of automations that have one.
        let mut whens = Vec::with_capacity(stored.len());
        whens.extend(
            stored.iter().filter_map(|when| When::read(read(&when["source"]).ok()?, &when["filters"]).ok()),
        );
        Self(whens)
    }
}
