//! What Jira's sources have in common, and the one that Jira posts to: an issue was moved to a status.

use std::time::Duration;

use super::prelude::*;
use crate::domain::built_in;
use crate::domain::git::markdown::fenced;
use crate::domain::jira::{Issue, IssueKey, ProjectKey, Site, Status, adf};
use crate::domain::pattern::typed;

const LOOK_BACK: Duration = Duration::from_hours(14 * 24);
const MAX_DESCRIPTION_CHARS: usize = 4000;

/// The description is not among them: it stays in the payload, as `issue.fields.description`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    pub key: IssueKey,
    project: ProjectKey,
    url: String,
    /// Shown only to those who manage the automation.
    title: String,
    status: Option<Status>,
    from_status: Option<String>,
    actor: Option<String>,
    /// Jira's id for the edit that moved it.
    change: Option<String>,
}

impl Facts {
    pub fn of(site: &Site, issue: &Issue, status: Option<Status>) -> Self {
        Self::at(site.link(&issue.key), issue.key.clone(), issue.title.clone(), status)
    }

    fn at(url: String, key: IssueKey, title: String, status: Option<Status>) -> Self {
        Self {
            project: key.project.clone(),
            key,
            url,
            title,
            status,
            from_status: None,
            actor: None,
            change: None,
        }
    }

    /// Reads a webhook's delivery, or says why it is no transition. `digest` is the body's.
    pub fn of_transition(site: &Site, payload: &Value, digest: &str) -> Result<Self, String> {
        match fact(payload, "/webhookEvent").as_deref() {
            Some("jira:issue_updated") => {}
            other => {
                return Err(format!("It is `{}`, not an issue's update.", other.unwrap_or("no Jira event")));
            }
        }
        let mut changes = payload["changelog"]["items"].as_array().into_iter().flatten();
        // A custom field may be called status too.
        let moved = changes.find(|change| change["field"] == "status" && change["fieldtype"] != "custom");
        let moved = moved.ok_or("The issue was edited, but its status did not change.")?;
        let issue = Issue::read(&payload["issue"]).ok_or("The delivery has no usable issue.key.")?;
        let status = fact(moved, "/toString").and_then(|name| name.parse().ok());
        Ok(Self {
            from_status: fact(moved, "/fromString"),
            actor: fact(payload, "/user/displayName"),
            change: fact(payload, "/changelog/id").or_else(|| Some(digest.to_owned())),
            ..Self::of(site, &issue, Some(status.ok_or("The delivery names no usable status.")?))
        })
    }

    pub(super) fn sample(project: Option<ProjectKey>, status: Option<Status>) -> Vec<(Self, Value)> {
        let sample = |project| {
            let (key, title) = (IssueKey { project, number: 12 }, "Checkout is slow");
            let fields = json!({ "summary": title, "description": "Paying takes over ten seconds." });
            let payload = json!({ "issue": { "key": key, "fields": fields } });
            let url = format!("https://example.atlassian.net/browse/{key}");
            (Self::at(url, key, title.to_owned(), status), payload)
        };
        Vec::from_iter(project.or("PAY".parse().ok()).map(sample))
    }

    pub(super) fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }

    /// With a status, that pair is the subject.
    pub(super) fn keys(&self, status: Option<&Status>) -> OccurrenceKeys {
        let issue = NamedId::new("issue", self.key.to_string());
        let pair = |status: &Status| NamedId {
            key: format!("{} {}", self.key, status.folded()),
            name: format!("{} in {status}", issue.name),
        };
        let subject = status.map_or_else(|| issue.clone(), pair);
        OccurrenceKeys {
            identity: Some(
                self.change.as_ref().map_or(subject.key.clone(), |id| format!("{} {id}", self.key)),
            ),
            moved: status.map(|status| (self.key.clone(), status.clone())),
            subject: Some(subject),
            scope: Some(issue),
            scope_family: Some("jira"),
            ..OccurrenceKeys::default()
        }
    }

    pub(super) fn placeholder_keys(&self) -> Inputs {
        let mut slots = members(json!(self));
        slots.shift_remove("change");
        slots
    }

    pub(super) fn run_request(&self, status: Option<&Status>, payload: &Value) -> RunRequest {
        let status = status.map(|status| format!("Status: {status}\n")).unwrap_or_default();
        let description = clip(&adf::text(&payload["issue"]["fields"]["description"]), MAX_DESCRIPTION_CHARS);
        let written = fenced(format!("{status}{}\n\n{description}", self.title).trim_end());
        let description = format!("{} {}\n\n{written}", self.key, self.url);
        RunRequest::new(self.key.to_string(), description, json!({ "jiraKey": self.key }))
    }
}

/// Takes what people wrote in the issue out of a decision, for a reader who may have no access to its project.
pub fn withhold_text(facts: &mut Value, trace: &mut [Clause]) {
    facts
        .as_object_mut()
        .into_iter()
        .for_each(|facts| facts.retain(|name, _| name != "title" && name != "actor"));
    for clause in trace {
        if ["title", "actor", "payload", "/"].iter().any(|part| clause.clause.contains(part)) {
            "hidden".clone_into(&mut clause.found);
        }
        // Whatever the other side is, this one may have been filled in from the issue. A refusal of it quotes it.
        if let Some(written) = clause.expected_from.take() {
            (clause.expected, clause.found) = (written, "hidden".to_owned());
        }
    }
}

pub(super) const fn descriptor(title: &'static str) -> Descriptor {
    Descriptor {
        acts: MatchMode::FirstMatch,
        look_back: LOOK_BACK,
        has_private_runs: true,
        fills: &["jiraKey"],
        default_template: Some(built_in::TICKET_TO_MERGE),
        ..Descriptor::new(title, Channel::Tracker)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    pub status: Status,
    /// Empty is every project that the team is granted.
    #[serde(default, deserialize_with = "typed::one_or_many")]
    pub project_keys: Vec<String>,
}

impl Filters {
    pub fn covers(&self, project: &ProjectKey) -> bool {
        self.project_keys.is_empty() || self.project_keys.iter().any(|key| key == project.as_str())
    }
}

pub struct JiraTransition;

impl Source for JiraTransition {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        limits: Limits { one_at_a_time: true, ..Limits::OPEN },
        filters: &[
            Field::new("status", "Moved to status", FieldKind::Text)
                .initial("Ready for Dev")
                .help("As Jira names it. Case does not matter."),
            Field::new("projectKeys", "Projects", FieldKind::List)
                .help("Keys such as PAY. Leave empty for every project that the team is granted."),
        ],
        ..descriptor("Jira transition")
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        if let Ok(status) = typed::unquoted(filters.status.as_str()).parse() {
            filters.status = status;
        }
        let listed = filters.project_keys.iter().flat_map(|keys| typed::entries(keys, |_| true));
        let keys = ProjectKey::list("projectKeys", listed.collect())?;
        filters.project_keys = keys.iter().map(ProjectKey::to_string).collect();
        Ok(())
    }

    fn describe(filters: &Filters, _origin: &str) -> String {
        let of = if filters.project_keys.is_empty() {
            String::new()
        } else {
            format!(" in {}", either(&filters.project_keys))
        };
        format!("a Jira issue{of} moves to {}", filters.status)
    }

    fn other_kind(filters: &Filters, facts: &Facts) -> Option<String> {
        if !filters.covers(&facts.key.project) {
            return Some(format!("a move in {}", facts.key.project.as_str()));
        }
        (facts.status() != Some(&filters.status))
            .then(|| format!("a move to {}", facts.status().map_or("no status", Status::as_str)))
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let (project, status) = (&facts.key.project, facts.status());
        let of_project = (!filters.project_keys.is_empty()).then(|| {
            Clause::new("project", either(&filters.project_keys), project.as_str(), filters.covers(project))
        });
        let found = status.map_or("none", Status::as_str);
        let moved_to = Clause::new("status", filters.status.as_str(), found, status == Some(&filters.status));
        of_project.into_iter().chain([moved_to]).collect()
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        Facts::sample(
            filters.project_keys.first().and_then(|key| key.parse().ok()),
            Some(filters.status.clone()),
        )
    }

    fn filters_like(facts: &Facts) -> Option<Value> {
        Some(json!({ "status": facts.status, "projectKeys": [facts.project] }))
    }

    fn requirements(_filters: &Filters, _facts: &Facts) -> Requirements {
        Requirements { sender_retries: true, ..Requirements::default() }
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        OccurrenceKeys { identity_is_global: true, ..facts.keys(facts.status()) }
    }

    fn summary(facts: &Facts) -> String {
        format!("{} moved to {}", facts.key, facts.status().map_or("no status", Status::as_str))
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        facts.placeholder_keys()
    }

    fn run_request(_filters: &Filters, facts: &Facts, payload: &Value) -> RunRequest {
        facts.run_request(facts.status(), payload)
    }
}
