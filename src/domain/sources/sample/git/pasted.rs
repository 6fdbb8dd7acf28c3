//! The name of a git host's event that was pasted without its headers.

use serde_json::Value;

use super::first_named;
use crate::domain::git::deliveries::HostDelivery;
use crate::domain::headers::Headers;
use crate::domain::payload::Payload;
use crate::domain::sources::SourceKind;
use crate::domain::sources::sample::{Surroundings, Typed};

/// A member of a body that tells its event. The first that is there counts.
const TELLING_MEMBERS: [(&str, &str); 9] = [
    ("/check_run", "check_run"),
    ("/check_suite", "check_suite"),
    ("/deployment_status", "deployment_status"),
    ("/deployment", "deployment"),
    ("/workflow_job", "workflow_job"),
    ("/workflow_run", "workflow_run"),
    ("/release", "release"),
    ("/pull_request", "pull_request"),
    ("/issue", "issues"),
];

/// The header that names a pasted body's event, unless it came with one.
pub fn naming_header(
    around: &Surroundings<'_>,
    typed: &mut Typed<'_>,
    headers: &Headers,
    body: &Value,
) -> Vec<(String, String)> {
    if HostDelivery::of(headers, &Payload::of(body.clone())).is_ok() {
        return Vec::new();
    }
    let is_any = matches!(around.source, SourceKind::GithubEvent | SourceKind::GithubTrigger);
    let listed = first_named(around, "events").filter(|_| is_any);
    let given = typed.get("event").filter(|_| is_any);
    let event = given.as_deref().or(event_of(body)).or(listed).unwrap_or("unknown");
    vec![("x-github-event".to_owned(), event.to_owned())]
}

fn event_of(body: &Value) -> Option<&'static str> {
    let has = |pointer: &str| body.pointer(pointer).is_some_and(|member| !member.is_null());
    if has("/review") || (has("/comment") && (has("/issue") || has("/pull_request"))) {
        return Some(match (body["review"]["type"].as_str(), has("/review"), has("/issue")) {
            (Some("pull_request_review_rejected"), ..) => "pull_request_rejected",
            (Some("pull_request_review_comment"), ..) => "pull_request_comment",
            (_, true, _) => "pull_request_review",
            (.., true) => "issue_comment",
            _ => "pull_request_review_comment",
        });
    }
    if has("/run/workflow_id") {
        return Some(match body["action"].as_str() {
            Some("failure") => "action_run_failure",
            Some("recover") => "action_run_recover",
            _ => "action_run_success",
        });
    }
    let told = TELLING_MEMBERS.iter().find(|(pointer, _)| has(pointer)).map(|(_, event)| *event);
    told.or((has("/ref") && has("/after")).then_some("push"))
}
