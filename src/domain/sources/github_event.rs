//! Any webhook event of a git host, heard on a registered repository or by a trigger.

use super::host_events;
use super::prelude::*;
use super::summaries::short;
use crate::domain::git::HostKind;
use crate::domain::git::deliveries::{self, HostDelivery, Thread};
use crate::domain::headers::Headers;
use crate::domain::ids::RunId;
use crate::domain::pattern::{BranchPatterns, typed};
use crate::domain::payload::Payload;
use crate::domain::signature::Scheme;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    #[serde(deserialize_with = "host_events::events")]
    pub(super) events: Vec<String>,
    /// Empty is every action.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "host_events::actions")]
    pub(super) actions: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) branch_patterns: Option<BranchPatterns>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    event: String,
    action: Option<String>,
    delivery_id: Option<String>,
    body_digest: String,
    /// Gitea signs a form's decoded payload, so other bytes can carry the same signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signature_digest: Option<String>,
    repository: Option<String>,
    default_branch: Option<String>,
    sender: Option<String>,
    git_ref: Option<String>,
    /// The branch pushed to, run on, or, for a pull request, merged into.
    branch: Option<String>,
    head_sha: Option<String>,
    number: Option<String>,
    title: Option<String>,
    /// Which release, workflow, check, label, comment or review it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    about: Option<String>,
    /// The run whose comment this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    written_by: Option<RunId>,
    #[serde(default = "usual_host", skip_serializing_if = "is_usual_host")]
    pub(super) host: HostKind,
    /// Every name of an event that has several, the host's own first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    event_names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    action_names: Vec<String>,
    /// `number` is a pull request's, and an issue may have the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    numbered_apart: bool,
}

impl Facts {
    /// The delivery has been verified.
    pub fn of(delivery: &HostDelivery<'_>, body_digest: &str) -> Self {
        let (outline, repository) = (delivery.outline(), delivery.repository());
        let canonical = |header: &str| header.split_whitespace().collect::<String>().to_ascii_lowercase();
        let signature = delivery.headers.get(Scheme::Github.header());
        Self {
            event: outline.event,
            action: outline.action,
            delivery_id: delivery.id().map(|id| clip(id, 300)),
            body_digest: body_digest.to_owned(),
            signature_digest: signature.map(|header| digest(canonical(header))),
            repository: repository.map(|repository| clip(repository.full_name, 300)),
            default_branch: repository.and_then(|repository| repository.default_branch()),
            sender: outline.sender,
            git_ref: outline.git_ref,
            branch: outline.branch,
            head_sha: outline.head_sha,
            number: outline.number,
            title: outline.title,
            about: outline.about,
            written_by: outline.written_by,
            host: delivery.host(),
            event_names: outline.event_names,
            action_names: outline.action_names,
            numbered_apart: outline.is_numbered_apart,
        }
    }

    /// The names that a filter may list the event by, the host's own first.
    pub(super) fn events(&self) -> &[String] {
        if self.event_names.is_empty() { std::slice::from_ref(&self.event) } else { &self.event_names }
    }

    /// The same for the action.
    pub(super) fn actions(&self) -> &[String] {
        if self.action_names.is_empty() { self.action.as_slice() } else { &self.action_names }
    }

    fn listed_event(&self, filters: &Filters) -> Option<&String> {
        self.events().iter().find(|event| filters.events.contains(event))
    }

    fn listed_action(&self, filters: &Filters) -> Option<&String> {
        self.actions().iter().find(|action| host_events::lists_action(&filters.actions, action))
    }

    fn sign(&self) -> char {
        if self.numbered_apart { self.host.words().sign } else { '#' }
    }

    /// Every subject that this body is known by.
    pub fn subjects(&self) -> impl Iterator<Item = NamedId> {
        [&self.body_digest].into_iter().chain(&self.signature_digest).map(|digest| NamedId::body(digest))
    }

    fn name(&self) -> String {
        let own = self.events().first().into_iter().chain(self.actions().first());
        Vec::from_iter(own.map(String::as_str)).join(" ")
    }
}

const EVENTS: Field = Field::new("events", "Events", FieldKind::List)
    .initial("push")
    .help("As the host names them: push, pull_request, issues, release… GitHub's names work on GitLab too.");
const ACTIONS: Field = Field::new("actions", "Actions", FieldKind::List)
    .help("Such as opened or closed. Leave empty for every action.");
const BRANCHES: Field = Field::new("branchPatterns", "Branches", FieldKind::List).help(
    "The branch pushed to, or a pull request's base. Leave empty for any, also for events with no branch.",
);

pub type GithubEvent = HostEvent<false>;
pub type GithubTrigger = HostEvent<true>;

pub struct HostEvent<const TRIGGER: bool>;

impl<const TRIGGER: bool> Source for HostEvent<TRIGGER> {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        filters: &[EVENTS, ACTIONS, BRANCHES],
        ..if TRIGGER {
            Descriptor::new("GitHub trigger", Channel::Paired)
        } else {
            Descriptor::new("Repository event", Channel::Repository)
        }
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        host_events::tidy(&mut filters.events, &mut filters.actions)?;
        filters
            .branch_patterns
            .take_if(|patterns| patterns.list().iter().all(|pattern| typed::unquoted(pattern).is_empty()));
        require_any("events", &filters.events, "event")?;
        let only = |kinds: &[&str]| filters.events.iter().all(|event| kinds.contains(&event.as_str()));
        if !filters.actions.is_empty() && only(&["push", "create", "delete", "fork", "status"]) {
            return Err(Invalid::new(
                "actions",
                format!("a {} event has no action, so nothing would match", either(&filters.events)),
            ));
        }
        if filters.branch_patterns.is_some()
            && only(&["issues", "issue_comment", "release", "label", "star", "fork"])
        {
            return Err(Invalid::new(
                "branchPatterns",
                format!("{} events have no branch, so nothing would match", either(&filters.events)),
            ));
        }
        filters.branch_patterns.as_mut().map_or(Ok(()), |patterns| patterns.tidy("branchPatterns"))
    }

    fn describe(filters: &Filters, _origin: &str) -> String {
        Self::describe_on(filters, usual_host())
    }

    fn describe_on(filters: &Filters, host: HostKind) -> String {
        let actions = if filters.actions.is_empty() {
            String::new()
        } else {
            format!(" ({})", either(&filters.actions))
        };
        let branches =
            filters.branch_patterns.as_ref().map(|patterns| format!(" on {}", patterns.describe("branch")));
        let events = either(filters.events.iter().map(|event| host_events::as_called_on(host, event)));
        format!("{} sends {events}{actions}{}", host.title(), branches.unwrap_or_default())
    }

    fn other_kind(filters: &Filters, facts: &Facts) -> Option<String> {
        let has_action = filters.actions.is_empty() || facts.listed_action(filters).is_some();
        (facts.listed_event(filters).is_none() || !has_action).then(|| facts.name())
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let Filters { events, actions, branch_patterns } = filters;
        let (listed, branch) = (facts.listed_event(filters), facts.branch.as_deref());
        let wanted = either(events.iter().map(|event| host_events::as_called_on(facts.host, event)));
        let found = listed.or(facts.events().first()).unwrap_or(&facts.event);
        let found = host_events::as_called_on(facts.host, found);
        let mut clauses = vec![Clause::new("event", wanted, found, listed.is_some())];
        if !actions.is_empty() {
            let listed = facts.listed_action(filters);
            let found = listed.or(facts.actions().first()).map_or("no action", String::as_str);
            clauses.push(Clause::new("action", either(actions), found, listed.is_some()));
        }
        if let Some(patterns) = branch_patterns {
            let holds =
                branch.is_some_and(|name| patterns.selects_branch(name, facts.default_branch.as_deref()));
            clauses.push(Clause::new(
                "branch",
                patterns.describe("branch"),
                branch.unwrap_or("no branch"),
                holds,
            ));
        }
        clauses
    }

    /// They are in GitHub's format, since the keys are the same on every host.
    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let sample = |event: &String| {
            let mut body = json!({
                "action": filters.actions.first(),
                "repository": { "full_name": "owner/repo", "default_branch": "main" },
                "sender": { "login": "login" },
            });
            let thread = json!({
                "number": 1, "title": "Title", "body": "Text", "html_url": "https://github.com/owner/repo/issues/1",
                "base": { "ref": "main" }, "head": { "ref": "topic" },
            });
            match event.as_str() {
                "issues" | "issue_comment" | "work_item" => body["issue"] = thread,
                "note" => body["pull_request"] = thread,
                name if name.starts_with("pull_request") => body["pull_request"] = thread,
                _ => body["ref"] = "refs/heads/main".into(),
            }
            let (headers, payload) =
                (Headers::from_iter([("x-github-event", event)]), Payload::of(body.clone()));
            Some((Facts::of(&HostDelivery::of(&headers, &payload).ok()?, ""), body))
        };
        filters.events.iter().filter_map(sample).collect()
    }

    fn filters_like(facts: &Facts) -> Option<Value> {
        let branches = facts.branch.as_ref().map(|branch| [branch]);
        Some(
            json!({ "events": [facts.event], "actions": facts.action.as_slice(), "branchPatterns": branches }),
        )
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let number = facts.number.as_ref().map(|number| match facts.numbered_apart {
            true => NamedId::new(facts.host.words().pull_request, format!("{}{number}", facts.sign())),
            false => NamedId::new("number", number),
        });
        let git_ref = facts.git_ref.as_ref().or(facts.branch.as_ref()).map(|name| NamedId::new("ref", name));
        OccurrenceKeys {
            identity: Some(facts.delivery_id.clone().unwrap_or_else(|| facts.body_digest.clone())),
            // The delivery id is not signed, so a captured body could come again under a new one.
            subject: Some(NamedId::body(&facts.body_digest)),
            scope: number.or(git_ref).filter(|_| !TRIGGER),
            commit: facts
                .written_by
                .as_ref()
                .map(NamedId::comment_of)
                .or(facts.head_sha.as_deref().map(NamedId::commit)),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        let place = match (&facts.number, facts.branch.as_ref().or(facts.git_ref.as_ref())) {
            (Some(number), _) => {
                format!(" {}{number} {}", facts.sign(), clip(facts.title.as_deref().unwrap_or_default(), 80))
            }
            (None, Some(branch)) => format!(" on {}", clip(branch, 80)),
            (None, None) => String::new(),
        };
        let is_known = facts.number.is_some() || facts.about.is_some() || facts.body_digest.is_empty();
        let commit = match &facts.head_sha {
            Some(sha) if sha.bytes().all(|digit| digit == b'0') => ", which deletes it".to_owned(),
            Some(sha) => format!(" at {}", short(sha)),
            None if is_known => String::new(),
            None => format!(" with body {}", short(&facts.body_digest)),
        };
        let about = facts.about.as_ref().map(|about| format!(" ({about})")).unwrap_or_default();
        format!("{}{}{commit}{about}", facts.name(), place.trim_end())
    }

    fn placeholder_keys(facts: &Facts, payload: &Value) -> Inputs {
        let mut slots = members(json!({
            "event": facts.event, "action": facts.action, "sender": facts.sender, "actor": facts.sender,
            "repo": facts.repository, "ref": facts.git_ref, "branch": facts.branch, "head_sha": facts.head_sha,
        }));
        if let Some(Thread { number, title, body, url, branches }) = deliveries::thread(facts.host, payload) {
            slots.extend(members(json!({ "number": number, "title": title, "body": body, "html_url": url })));
            if let Some(branches) = branches {
                slots.extend(members(json!({ "base_ref": branches.base, "head_ref": branches.head })));
            }
        }
        slots
    }

    fn run_request(_filters: &Filters, facts: &Facts, _payload: &Value) -> RunRequest {
        let place = facts.repository.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        RunRequest::unnamed("event", format!("{}{place}", Self::summary(facts)))
    }
}
