//! The names of GitLab's events and actions. Each has GitLab's own, and those that GitHub would send for the same
//! deed, so that one filter serves every host.

use serde_json::Value;

use super::{added_labels, change, submitted_review};
use crate::domain::git::deliveries::{EventOutline, fact, first_fact};

/// An outline that has only the names filled in.
pub(super) fn of(event: &str, body: &Value) -> EventOutline {
    let action = match event {
        "pipeline" => fact(body, "/object_attributes/status"),
        _ => first_fact(body, &["/object_attributes/action", "/action", "/build_status", "/status"]),
    };
    // An older GitLab sends only new comments, with no action.
    let action = action.or_else(|| (event == "note").then(|| "create".to_owned()));
    let (events, actions) = common_names(event, action.as_deref().unwrap_or_default(), body);
    let all = |own: Option<&str>, common: &[&str]| {
        let others = common.iter().copied().filter(|name| Some(*name) != own);
        own.into_iter().chain(others).map(str::to_owned).collect()
    };
    EventOutline {
        event: events.first().copied().unwrap_or(event).to_owned(),
        event_names: all(Some(event), &events),
        action_names: all(action.as_deref(), &actions),
        action: actions.first().map(|common| (*common).to_owned()).or(action),
        ..EventOutline::default()
    }
}

/// The events and the actions, the likeliest of each first.
fn common_names(event: &str, action: &str, body: &Value) -> (Vec<&'static str>, Vec<&'static str>) {
    let is_zero =
        |member: &str| body[member].as_str().is_some_and(|sha| sha.bytes().all(|digit| digit == b'0'));
    let is_approval = matches!(action, "approved" | "approval");
    let note = &body["object_attributes"];
    match event {
        "push" | "tag_push" if is_zero("before") => (vec!["push", "create"], Vec::new()),
        "push" | "tag_push" if is_zero("after") => (vec!["push", "delete"], Vec::new()),
        "push" | "tag_push" => (vec!["push"], Vec::new()),
        "merge_request" if is_approval || submitted_review(body).is_some() => {
            let actions = [Some("submitted"), is_approval.then_some("approved")];
            (vec!["pull_request_review", "pull_request"], actions.into_iter().flatten().collect())
        }
        "merge_request" if matches!(action, "unapproved" | "unapproval") => {
            (vec!["pull_request_review", "pull_request"], vec!["dismissed", "unapproved"])
        }
        "merge_request" => (vec!["pull_request"], thread_actions(action, body)),
        "issue" | "work_item" => (vec!["issues"], thread_actions(action, body)),
        "note" => {
            let events = match note["noteable_type"].as_str() {
                Some("MergeRequest") if note["type"] == "DiffNote" => vec!["pull_request_review_comment"],
                Some("MergeRequest" | "Issue") => vec!["issue_comment"],
                Some("Commit") => vec!["commit_comment"],
                _ => Vec::new(),
            };
            (events, edits(action))
        }
        "pipeline" => (vec!["workflow_run"], progress(action, "requested")),
        "build" => (vec!["workflow_job", "job"], progress(action, "queued")),
        "release" if action == "create" => (vec!["release"], vec!["published", "created", "released"]),
        "release" => (vec!["release"], edits(action)),
        "wiki_page" => (vec!["wiki", "gollum"], edits(action)),
        "deployment" => (vec!["deployment_status"], vec!["created"]),
        _ => (Vec::new(), Vec::new()),
    }
}

fn edits(action: &str) -> Vec<&'static str> {
    match action {
        "create" => vec!["created"],
        "update" => vec!["edited", "updated"],
        "delete" => vec!["deleted"],
        _ => Vec::new(),
    }
}

fn progress(status: &str, before_running: &'static str) -> Vec<&'static str> {
    match status {
        "failed" => vec!["completed", "failure"],
        "success" | "canceled" | "skipped" => vec!["completed"],
        "running" | "canceling" => vec!["in_progress"],
        "created" | "pending" => vec![before_running],
        _ => Vec::new(),
    }
}

/// One `update` of an issue or a merge request can do what GitHub would tell in several deliveries.
fn thread_actions(action: &str, body: &Value) -> Vec<&'static str> {
    let has_more = |these: &Value, those: &Value| {
        let is_new =
            |item: &Value| those.as_array().into_iter().flatten().all(|other| other["id"] != item["id"]);
        these.as_array().is_some_and(|items| items.iter().take(100).any(is_new))
    };
    let gained = |member: &str| has_more(change(body, member).1, change(body, member).0);
    let lost = |member: &str| has_more(change(body, member).0, change(body, member).1);
    let (draft, milestone) = (change(body, "draft"), change(body, "milestone_id"));
    let deeds = [
        (action == "open", "opened"),
        (matches!(action, "close" | "merge"), "closed"),
        (action == "merge", "merged"),
        (action == "reopen", "reopened"),
        (body["object_attributes"]["oldrev"].is_string(), "synchronize"),
        (*draft.0 == true && *draft.1 == false, "ready_for_review"),
        (action == "update" && *draft.1 == true, "converted_to_draft"),
        (!added_labels(body).is_empty(), "labeled"),
        (lost("labels"), "unlabeled"),
        (gained("assignees"), "assigned"),
        (lost("assignees"), "unassigned"),
        (gained("reviewers"), "review_requested"),
        (lost("reviewers"), "review_request_removed"),
        (milestone.1.is_number(), "milestoned"),
        (milestone.0.is_number(), "demilestoned"),
    ];
    let mut actions = Vec::from_iter(deeds.into_iter().filter(|(is_done, _)| *is_done).map(|(_, name)| name));
    if action == "update" {
        let is_reworded = ["title", "description"].iter().any(|member| body["changes"][member].is_object());
        actions.extend((is_reworded || actions.is_empty()).then_some("edited"));
        actions.push("updated");
    }
    actions
}
