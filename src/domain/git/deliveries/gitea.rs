//! Gitea's deliveries, which are GitHub's but for labels, reviews and workflow runs.

use serde_json::Value;

use super::events::*;
use super::github::{self, GitHub};
use super::{DeliveryFormat, fact, first_fact, label_names, number, required, required_number};
use crate::domain::git::{HostKind, markdown};
use crate::domain::headers::Headers;
use crate::domain::payload::Payload;

pub(super) struct Gitea;

impl DeliveryFormat for Gitea {
    fn kind(&self) -> HostKind {
        HostKind::Gitea
    }

    fn members(&self) -> &'static str {
        "workflow_run.completed_at"
    }

    fn texts(&self) -> &'static [&'static str] {
        GitHub.texts()
    }

    /// A body that was pasted or sent by hand has lost Gitea's headers, and is known by what only Gitea writes.
    fn event<'a>(&self, headers: &'a Headers, body: &'a Value) -> Option<&'a str> {
        let names_a_ref = |path: &str| path.split_once("@refs/").is_some_and(|(file, _)| !file.contains('/'));
        let is_giteas = matches!(body["action"].as_str(), Some("label_updated" | "reviewed"))
            || body["workflow_run"]["path"].as_str().is_some_and(names_a_ref);
        headers.get("x-gitea-event").or_else(|| GitHub.event(headers, body).filter(|_| is_giteas))
    }

    fn delivery_id<'a>(&self, headers: &'a Headers) -> Option<&'a str> {
        GitHub.delivery_id(headers).or_else(|| headers.get("x-gitea-delivery"))
    }

    fn repository<'a>(&self, body: &'a Value) -> Option<RepositoryRef<'a>> {
        GitHub.repository(body)
    }

    fn outline(&self, event: &str, body: &Value) -> EventOutline {
        let mut outline = GitHub.outline(event, body);
        // A run opens the issue that takes comments on commits.
        if event == "issues" && body["action"] == "opened" {
            outline.written_by = body["issue"]["body"].as_str().and_then(markdown::written_by);
        }
        outline
    }

    fn thread(&self, body: &Value) -> Option<Thread> {
        GitHub.thread(body)
    }

    fn failed_run(&self, event: &str, body: &Value) -> Result<FailedRun, String> {
        let timed_out = github::require_failure(event, body)?;
        let (run, event) = (&body["workflow_run"], run_event(required(body, "/workflow_run/event")?));
        // The run's path is the workflow's file name and the ref that it ran on: `ci.yml@refs/pull/7/head`.
        let path = fact(run, "/path").unwrap_or_default();
        let (file, git_ref) = path.split_once('@').unwrap_or((path.as_str(), ""));
        let of_ref: Option<u64> =
            git_ref.strip_prefix("refs/pull/").and_then(|rest| rest.split('/').next()?.parse().ok());
        let pull_request =
            of_ref.or_else(|| number(run, "/pull_requests/0/number")).filter(|_| event == "pull_request");
        let listed = pull_request.map_or(&Value::Null, |_| &run["pull_requests"][0]);
        let tag = || git_ref.strip_prefix("refs/tags/").map(str::to_owned);
        let branch = match (fact(listed, "/head/ref"), fact(run, "/head_branch").or_else(tag)) {
            // Gitea lists the pull request of a deleted fork as if it were the repository's own.
            (Some(branch), _) => RunBranch::Unconfirmed(branch),
            (None, Some(branch)) if of_ref.is_some() && !branch.starts_with("refs/") => {
                RunBranch::Unconfirmed(branch)
            }
            (None, _) if of_ref.is_some() => RunBranch::Unknown(git_ref.to_owned()),
            (None, Some(branch)) => RunBranch::Named(branch),
            (None, None) => return Err("The delivery has no workflow_run.head_branch.".to_owned()),
        };
        Ok(FailedRun {
            id: required_number(body, "/workflow_run/id")?,
            attempt: match number(run, "/run_attempt").filter(|attempt| *attempt > 0) {
                Some(attempt) => Attempt::Numbered(attempt),
                None => Attempt::EndedAt(fact(run, "/completed_at")),
            },
            workflow_name: first_fact(body, &["/workflow_run/name", "/workflow/name"])
                .unwrap_or_else(|| file.to_owned()),
            workflow_path: fact(body, "/workflow/path").unwrap_or_else(|| file.to_owned()),
            head_sha: required(body, "/workflow_run/head_sha")?,
            fork: is_foreign(listed) || github::is_of_another_repository(body) == Some(true),
            url: fact(run, "/html_url"),
            actor: fact(run, "/actor/login"),
            timed_out,
            event,
            branch,
            pull_request,
        })
    }

    fn labelling(&self, event: &str, payload: &Payload) -> Result<Labelling, String> {
        if event != "issues" || payload.outline()["action"] != "label_updated" {
            return GitHub.labelling(event, payload);
        }
        let labels = label_names(&payload.json()["issue"]["labels"], "/name");
        github::labelled_issue(payload.json(), (!labels.is_empty()).then_some(AddedLabels::OneOf(labels)))
    }

    fn feedback(&self, event: &str, payload: &Payload) -> Result<Feedback, String> {
        let kind = match event {
            "pull_request_rejected" => FeedbackKind::ChangesRequested,
            "pull_request_comment" if payload.outline()["action"] == "reviewed" => FeedbackKind::Review,
            _ => return GitHub.feedback(event, payload),
        };
        github::feedback_of_kind(event, kind, payload.json())
    }

    fn pull_request_change(&self, event: &str, body: &Value) -> Option<PullRequestChange> {
        GitHub.pull_request_change(event, body)
    }
}

/// Whether a pull request comes from a fork, or from a push to `refs/for/`, which any reader may make.
pub(super) fn is_foreign(pull: &Value) -> bool {
    pull["head"]["repo"]["id"] != pull["base"]["repo"]["id"]
        || pull["head"]["ref"].as_str().is_some_and(|name| name.starts_with("refs/pull/"))
}

/// Gitea has a word for each of the things that start a workflow `on: pull_request`.
pub(super) fn run_event(event: String) -> String {
    match event.strip_prefix("pull_request_") {
        Some("sync" | "label" | "assign" | "milestone" | "review_request") => "pull_request".to_owned(),
        _ => event,
    }
}
