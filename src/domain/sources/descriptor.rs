//! What every source declares about itself.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::domain::clause::Clause;
use crate::domain::form::Field;
pub(super) use crate::domain::git::deliveries::fact;
use crate::domain::git::{HostAnswer, HostKind, HostQuery, HostUser};
use crate::domain::ids::{EndpointId, RunId, UserId};
use crate::domain::inputs::{Inputs, OccurrenceInputs};
use crate::domain::invalid::Invalid;
use crate::domain::jira::{IssueKey, Status};
use crate::domain::limits::Limits;
use crate::domain::payload::Payload;
use crate::domain::placeholder::{Path, Scope};
use crate::domain::settings::Setting;
use crate::domain::text::clip;
use crate::domain::time::DAY;

/// How an occurrence reaches an automation, which decides who may own one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    /// A repository's webhook: for its own automations, or its team's through `repositoryPatterns`.
    Repository,
    /// One of a team's event endpoints.
    Endpoint,
    /// Jira, for one repository's automations.
    Tracker,
    /// Someone asks for this very automation; it needs no when for that.
    Call,
    /// An endpoint made together with the automation, which is managed through that endpoint.
    Paired,
    /// Nothing arrives by itself: each when is polled for its own automation.
    Poll,
}

/// Who acts on an occurrence, and so what the guards count over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MatchMode {
    /// The oldest matching automation; guards count per repository or endpoint.
    FirstMatch,
    /// Each matching automation; guards count per automation.
    EveryMatch,
}

/// A source's fixed properties, from which its form, its defaults and its handling follow.
#[derive(Debug, Clone, Copy)]
pub struct Descriptor {
    pub title: &'static str,
    pub channel: Channel,
    pub acts: MatchMode,
    /// While this setting is off, occurrences are logged and not decided.
    pub switch: Option<Setting>,
    /// The id of the template that an automation starts unless it names another.
    pub default_template: Option<&'static str>,
    /// While this setting is on, its runs may push to a pull request that no run opened.
    pub push_gate: Option<Setting>,
    /// Its default limits.
    pub limits: Limits,
    /// The default limits in place of those, if the template can spend money.
    pub limits_if_paid: Option<Limits>,
    /// Its occurrences of one scope all ask for the same work, so one that comes while that work is unfinished never
    /// waits for a turn of its own.
    pub asks_once: bool,
    /// A run is also given what the occurrences that it superseded asked for.
    pub hands_over: bool,
    /// An unfinished run older than this no longer holds its scope.
    pub look_back: Duration,
    pub filters: &'static [Field],
    /// The inputs it fills, besides those every run has.
    pub fills: &'static [&'static str],
    /// The payload's own members are placeholder keys, so no sample can list them.
    pub open_keys: bool,
    /// Keys that hold the sender's own data, so that no sample can list what is under them.
    pub open_paths: &'static [&'static str],
    /// The caller supplies inputs, so saving cannot know that required ones are missing.
    pub caller_gives_inputs: bool,
    /// Anyone with the URL can be refused, so refusals leave one ledger row an hour for each reason.
    pub hourly_refusals: bool,
    /// Whether a started decision keeps its payload for Run again. A git host's is large, and its facts suffice.
    pub keeps_payload: bool,
    /// Its runs hold the sender's text, so they are not shared along with their repository.
    pub has_private_runs: bool,
}

impl Descriptor {
    pub(super) const fn new(title: &'static str, channel: Channel) -> Self {
        Self {
            title,
            channel,
            acts: MatchMode::EveryMatch,
            switch: None,
            default_template: None,
            push_gate: None,
            limits: if matches!(channel, Channel::Paired) { Limits::CAPPED } else { Limits::OPEN },
            limits_if_paid: None,
            asks_once: false,
            hands_over: false,
            look_back: Duration::MAX,
            filters: &[],
            fills: &[],
            open_keys: false,
            open_paths: &[],
            caller_gives_inputs: false,
            hourly_refusals: false,
            keeps_payload: !matches!(channel, Channel::Repository),
            has_private_runs: false,
        }
    }

    /// For a source whose runs are costly: only the oldest match acts, under cautious limits and behind a switch.
    pub(super) const fn cautious(title: &'static str, channel: Channel, switch: Setting) -> Self {
        let (acts, limits) = (MatchMode::FirstMatch, Limits::CAUTIOUS);
        Self { acts, limits, switch: Some(switch), look_back: DAY, ..Self::new(title, channel) }
    }
}

/// A sender's id for something, such as a commit or a branch, and how a sentence names it.
#[derive(Debug, Clone)]
pub struct NamedId {
    pub key: String,
    pub name: String,
}

impl NamedId {
    pub(super) fn new(noun: &str, key: impl Into<String>) -> Self {
        let key = key.into();
        Self { name: format!("{noun} {}", clip(&key, 100)), key }
    }

    pub(super) fn commit(sha: &str) -> Self {
        Self {
            key: sha.to_ascii_lowercase(),
            name: format!("commit {}", sha.chars().take(12).collect::<String>()),
        }
    }

    pub(super) fn numbered(noun: &str, number: u64) -> Self {
        Self { key: number.to_string(), name: format!("{noun} #{number}") }
    }

    /// A run marks its comments as it does its commits, under its own id.
    pub(super) fn comment_of(run: &RunId) -> Self {
        Self { key: run.to_string(), name: "this comment".to_owned() }
    }

    pub(super) fn body(digest: &str) -> Self {
        Self { key: digest.to_owned(), name: "this very body".to_owned() }
    }
}

/// What duplicate detection and the guards know an occurrence by.
#[derive(Debug, Clone, Default)]
pub struct OccurrenceKeys {
    /// Tells a redelivery from a new occurrence.
    pub identity: Option<String>,
    /// After this long, the same identity is a new occurrence.
    pub identity_lapses: Option<Duration>,
    /// The identity holds across repositories, because a redelivery may be given to another one.
    pub identity_is_global: bool,
    pub subject: Option<NamedId>,
    /// `None` is the whole automation.
    pub scope: Option<NamedId>,
    /// Names a family of sources. A run from any of them holds the scope against all of them.
    pub scope_family: Option<&'static str>,
    /// The commit or the comment that it is about, which a run may have made.
    pub commit: Option<NamedId>,
    /// The status that a Jira issue has come to, which a run may have moved it to.
    pub moved: Option<(IssueKey, Status)>,
}

/// What a source asks of the engine for one selected occurrence.
#[derive(Debug, Clone, Default)]
pub struct Requirements {
    /// Whoever asked, who must be a member.
    pub actor: Option<HostUser>,
    pub question: Option<HostQuery>,
    /// The question only confirms what the delivery says, which stands if the host is not connected.
    pub only_confirms: bool,
    /// A setting that must be on.
    pub gate: Option<Setting>,
    /// Replaces the occurrence's subject and identity, so that this gets only one decision.
    pub once_for: Option<NamedId>,
    /// The signed-in user who asked for the run.
    pub requested_by: Option<UserId>,
    /// The occurrence was sent on purpose, so it is not debounced.
    pub skips_debounce: bool,
    /// The occurrence waits for a limit, whatever the automation's `whenLimited` says.
    pub queues: bool,
    /// Its sender sends it again after a 429.
    pub sender_retries: bool,
}

/// What a sender chose for its run besides inputs, as yet unchecked.
#[derive(Debug, Clone, Copy, Default)]
pub struct SenderChoices<'a> {
    pub connection_id: Option<&'a Value>,
    pub callback: Option<&'a Value>,
}

/// The ticket, the description and the inputs that a source gives to an occurrence's run.
#[derive(Debug, Clone)]
pub struct RunRequest {
    pub ticket: String,
    pub description: String,
    /// Ends the work branch's name, where runs on one ticket must not share a branch.
    pub branch_suffix: String,
    pub brought: OccurrenceInputs,
}

impl RunRequest {
    /// `filled` is an object of the inputs that the source fills.
    pub(super) fn new(ticket: String, description: String, filled: Value) -> Self {
        let brought = OccurrenceInputs { filled: members(filled), ..OccurrenceInputs::default() };
        Self { ticket, description, branch_suffix: String::new(), brought }
    }

    /// For occurrences with no short name of their own.
    pub(super) fn unnamed(prefix: &str, description: String) -> Self {
        Self::new(format!("{prefix}-{}", hex::encode(rand::random::<[u8; 6]>())), description, Value::Null)
    }
}

/// A source is pure: its receiver reads a delivery into `Facts`, and everything else follows from those.
pub trait Source {
    type Filters: Serialize + DeserializeOwned;
    /// The occurrence as the ledger keeps it: small, and readable by every member of the owner.
    type Facts: Serialize + DeserializeOwned;

    const DESCRIPTOR: Descriptor;

    /// Cleans what was typed and refuses what could never match.
    fn tidy(_filters: &mut Self::Filters) -> Result<(), Invalid> {
        Ok(())
    }

    /// Completes "When …". `origin` is empty, or names the endpoint or mailbox, as in " from Alertmanager".
    fn describe(filters: &Self::Filters, origin: &str) -> String;

    /// The same as `describe`, in the words of the git host that the automation listens to.
    fn describe_on(filters: &Self::Filters, _host: HostKind) -> String {
        Self::describe(filters, "")
    }

    /// What to call the occurrence's kind, if the filters do not listen for that kind at all. Another event type is
    /// another kind. An invoice in the wrong currency is not.
    fn other_kind(_filters: &Self::Filters, _facts: &Self::Facts) -> Option<String> {
        None
    }

    /// The filters select the occurrence if every clause holds.
    fn check(_filters: &Self::Filters, _facts: &Self::Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        Vec::new()
    }

    /// One occurrence, with its payload, of each shape the filters can select. Saving checks placeholders against them.
    fn samples(filters: &Self::Filters) -> Vec<(Self::Facts, Value)>;

    /// Filters that select this occurrence and those like it, but for their endpoint.
    fn filters_like(_facts: &Self::Facts) -> Option<Value> {
        None
    }

    /// The event endpoint the filters listen to.
    fn endpoint(_filters: &Self::Filters) -> Option<&EndpointId> {
        None
    }

    /// Inputs that the filters fill from each payload.
    fn mapped_inputs(_filters: &Self::Filters) -> Vec<String> {
        Vec::new()
    }

    /// Where the filters look in a payload.
    fn payload_paths(_filters: &Self::Filters) -> Vec<Path> {
        Vec::new()
    }

    /// Why no automation ever acts on this occurrence.
    fn ignored(_facts: &Self::Facts) -> Option<String> {
        None
    }

    /// Why this occurrence, though selected, cannot start a run.
    fn cannot_start(_facts: &Self::Facts) -> Option<String> {
        None
    }

    /// Whether the filters can be judged in full only once the host has answered. Such an occurrence is held for
    /// every automation that it may be for, and the oldest that it is for then acts.
    fn is_tentative(_facts: &Self::Facts) -> bool {
        false
    }

    /// The placeholder keys that have no true value until the host has answered.
    fn awaited_keys(_facts: &Self::Facts) -> &'static [&'static str] {
        &[]
    }

    fn requirements(_filters: &Self::Filters, _facts: &Self::Facts) -> Requirements {
        Requirements::default()
    }

    /// Takes in the host's answer to what `requirements` asked.
    fn learn(_facts: &mut Self::Facts, _answer: HostAnswer) {}

    /// A filter or an option that may be saved only while a setting is on.
    fn gated(_filters: &Self::Filters, _options: &Inputs) -> Option<(&'static str, Setting)> {
        None
    }

    fn keys(facts: &Self::Facts) -> OccurrenceKeys;

    /// The entities that the occurrence is about. A run that has just written to one is taken for its cause.
    fn entities(_facts: &Self::Facts) -> Vec<&str> {
        Vec::new()
    }

    fn sender_choices(_payload: &Payload) -> SenderChoices<'_> {
        SenderChoices::default()
    }

    /// One line for the ledger.
    fn summary(facts: &Self::Facts) -> String;

    /// The source's own placeholder keys. `event` and `actor` also become `trigger.event` and `trigger.actor`.
    fn placeholder_keys(facts: &Self::Facts, payload: &Value) -> Inputs;

    fn run_request(filters: &Self::Filters, facts: &Self::Facts, payload: &Value) -> RunRequest;
}

pub(super) fn require_any<T>(field: &str, list: &[T], noun: &str) -> Result<(), Invalid> {
    if list.is_empty() { Err(Invalid::new(field, format!("needs at least one {noun}"))) } else { Ok(()) }
}

/// The members of a JSON object.
pub(super) fn members(object: Value) -> Inputs {
    match object {
        Value::Object(members) => members,
        _ => Inputs::new(),
    }
}

/// The host of facts that name none. GitHub is never written out.
pub(super) fn usual_host() -> HostKind {
    HostKind::GitHub
}

pub(super) fn is_usual_host(host: &HostKind) -> bool {
    *host == usual_host()
}

/// The filters of a source that selects everything it is sent.
#[derive(Debug, Clone, Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFilters {}
