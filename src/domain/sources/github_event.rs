//! Any webhook event of a git host, heard on a registered repository or by a trigger.

use super::host_events;
use super::prelude::*;
use super::summaries::short;
use crate::domain::git::markdown;
use crate::domain::ids::RunId;
use crate::domain::pattern::{BranchPatterns, typed};

/// All that it reads of a payload.
pub(super) const MEMBERS: &str = "action ref ref_type after repository.full_name repository.default_branch sender.login \
    comment.body workflow_run.head_branch workflow_run.head_sha workflow_job.head_branch check_suite.head_branch \
    check_suite.head_sha check_run.check_suite.head_branch check_run.head_sha issue.number issue.title issue.body \
    issue.html_url pull_request.number pull_request.title pull_request.body pull_request.html_url \
    pull_request.base.ref pull_request.head.ref \
    release.tag_name workflow_run.name workflow_job.name check_run.name label.name comment.id review.id";

/// What tells events of one kind apart besides their commit or number, and where a payload has it.
const NAMED_PARTS: [(&str, &str); 7] = [
    ("tag", "/release/tag_name"),
    ("workflow", "/workflow_run/name"),
    ("job", "/workflow_job/name"),
    ("check", "/check_run/name"),
    ("comment", "/comment/id"),
    ("review", "/review/id"),
    ("label", "/label/name"),
];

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
}

impl Facts {
    pub fn read(event: &str, delivery_id: Option<&str>, body_digest: &str, payload: &Value) -> Self {
        let first = |pointers: &[&str]| pointers.iter().find_map(|pointer| fact(payload, pointer));
        let git_ref = fact(payload, "/ref");
        let pushed_to = git_ref.as_deref().and_then(|name| {
            name.strip_prefix("refs/heads/").or((payload["ref_type"] == "branch").then_some(name))
        });
        let ran_on = [
            "/workflow_run/head_branch",
            "/workflow_job/head_branch",
            "/check_suite/head_branch",
            "/check_run/check_suite/head_branch",
        ];
        Self {
            event: clip(&event.to_lowercase(), 100),
            action: fact(payload, "/action"),
            delivery_id: delivery_id.map(|id| clip(id, 300)),
            body_digest: body_digest.to_owned(),
            signature_digest: None,
            repository: fact(payload, "/repository/full_name"),
            default_branch: fact(payload, "/repository/default_branch"),
            sender: fact(payload, "/sender/login"),
            branch: pushed_to
                .map(str::to_owned)
                .or_else(|| fact(payload, "/pull_request/base/ref"))
                .or_else(|| first(&ran_on)),
            head_sha: first(&[
                "/after",
                "/workflow_run/head_sha",
                "/check_suite/head_sha",
                "/check_run/head_sha",
            ]),
            number: first(&["/pull_request/number", "/issue/number"]),
            title: first(&["/pull_request/title", "/issue/title"]),
            about: NAMED_PARTS
                .iter()
                .find_map(|(noun, pointer)| Some(format!("{noun} {}", clip(&fact(payload, pointer)?, 60)))),
            written_by: payload["comment"]["body"].as_str().and_then(markdown::written_by),
            git_ref,
        }
    }

    /// `header` is the call's signature, which has been verified.
    #[must_use]
    pub fn signed_with(self, header: Option<&str>) -> Self {
        let canonical = |header: &str| header.split_whitespace().collect::<String>().to_ascii_lowercase();
        Self { signature_digest: header.map(|header| digest(canonical(header))), ..self }
    }

    /// Every subject that this body is known by.
    pub fn subjects(&self) -> impl Iterator<Item = NamedId> {
        [&self.body_digest].into_iter().chain(&self.signature_digest).map(|digest| NamedId::body(digest))
    }

    fn name(&self) -> String {
        self.action.as_ref().map_or_else(|| self.event.clone(), |action| format!("{} {action}", self.event))
    }
}

const EVENTS: Field = Field::new("events", "Events", FieldKind::List)
    .initial("push")
    .help("As the host names them: push, pull_request, issues, release…");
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
        let actions = if filters.actions.is_empty() {
            String::new()
        } else {
            format!(" ({})", either(&filters.actions))
        };
        let branches =
            filters.branch_patterns.as_ref().map(|patterns| format!(" on {}", patterns.describe("branch")));
        format!("GitHub sends {}{actions}{}", either(&filters.events), branches.unwrap_or_default())
    }

    fn other_kind(filters: &Filters, facts: &Facts) -> Option<String> {
        let is_listed = |action: &String| host_events::lists_action(&filters.actions, action);
        let has_action = filters.actions.is_empty() || facts.action.as_ref().is_some_and(is_listed);
        (!filters.events.contains(&facts.event) || !has_action).then(|| facts.name())
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let Filters { events, actions, branch_patterns } = filters;
        let mut clauses =
            vec![Clause::new("event", either(events), &facts.event, events.contains(&facts.event))];
        let (action, branch) = (facts.action.as_deref(), facts.branch.as_deref());
        if !actions.is_empty() {
            let holds = action.is_some_and(|action| host_events::lists_action(actions, action));
            clauses.push(Clause::new("action", either(actions), action.unwrap_or("no action"), holds));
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

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let sample = |event: &String| {
            let mut payload = json!({
                "action": filters.actions.first(),
                "repository": { "full_name": "owner/repo", "default_branch": "main" },
                "sender": { "login": "login" },
            });
            let thread = json!({
                "number": 1, "title": "Title", "body": "Text", "html_url": "https://github.com/owner/repo/issues/1",
                "base": { "ref": "main" }, "head": { "ref": "topic" },
            });
            match event.as_str() {
                "issues" | "issue_comment" => payload["issue"] = thread,
                name if name.starts_with("pull_request") => payload["pull_request"] = thread,
                _ => payload["ref"] = "refs/heads/main".into(),
            }
            (Facts::read(event, None, "", &payload), payload)
        };
        filters.events.iter().map(sample).collect()
    }

    fn filters_like(facts: &Facts) -> Option<Value> {
        let branches = facts.branch.as_ref().map(|branch| [branch]);
        Some(
            json!({ "events": [facts.event], "actions": facts.action.as_slice(), "branchPatterns": branches }),
        )
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let number = facts.number.as_ref().map(|number| NamedId::new("number", number));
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
                format!(" #{number} {}", clip(facts.title.as_deref().unwrap_or_default(), 80))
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
        if let Some(thread) = payload.get("pull_request").or(payload.get("issue")) {
            slots.extend(
                ["number", "title", "body", "html_url"].map(|key| (key.to_owned(), thread[key].clone())),
            );
        }
        if let Some(pull) = payload.get("pull_request") {
            slots
                .extend(members(json!({ "base_ref": pull["base"]["ref"], "head_ref": pull["head"]["ref"] })));
        }
        slots
    }

    fn run_request(_filters: &Filters, facts: &Facts, _payload: &Value) -> RunRequest {
        let place = facts.repository.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
        RunRequest::unnamed("event", format!("{}{place}", Self::summary(facts)))
    }
}
