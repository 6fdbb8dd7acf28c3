//! Any event of a git host: a sample of one, and the name of one that was pasted without its headers.

use serde_json::{Value, json};

use super::repository::{self, EVENT_HEADER, Scene};
use super::{Specimen, Surroundings, Typed, gitlab};
use crate::domain::git::HostKind;
use crate::domain::git::deliveries::HostDelivery;
use crate::domain::headers::Headers;
use crate::domain::invalid::Invalid;
use crate::domain::payload::Payload;
use crate::domain::sources::{SourceKind, host_events};

/// Events that are about no branch, commit, issue or pull request, as far as their placeholder keys go.
const WITHOUT_KEYS: [&str; 7] = ["release", "label", "milestone", "star", "watch", "fork", "status"];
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

/// The first entry of a list that is no wildcard.
fn first_named<'a>(around: &'a Surroundings<'_>, filter: &str) -> Option<&'a str> {
    around.listed(filter).into_iter().find(|name| !name.contains('*'))
}

pub(super) fn sample(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let usual = first_named(around, "events").unwrap_or("push");
    let event = typed.field("event", "Event", usual).to_lowercase();
    let event = host_events::meant_event(&event).map_or(event, str::to_owned);
    // A host that is not connected is not known to be GitLab, but for such an event it must be.
    let host = around.repository.as_ref().map(|repository| repository.host);
    let on_gitlab = host == Some(HostKind::GitLab) || host_events::is_only_gitlabs(&event);
    let actions =
        if on_gitlab { host_events::actions_on_gitlab(&event) } else { host_events::actions_of(&event) };
    let has_action = actions.as_ref().is_none_or(|actions| !actions.is_empty());
    let actions = actions.unwrap_or_default();
    let some_action = actions.first().copied().unwrap_or("created");
    let opened = matches!(event.as_str(), "pull_request" | "issues").then_some("opened");
    let listed: Vec<String> = around.listed("actions").into_iter().map(str::to_owned).collect();
    let wanted = actions.iter().copied().find(|action| host_events::lists_action(&listed, action));
    let usual = wanted.or(first_named(around, "actions")).or(opened);
    let hint = if has_action { usual.unwrap_or("Not known") } else { "None" };
    let action = typed.optional("action", "Action", hint).map(|action| action.to_lowercase());
    // A typed action is read as the filters read theirs, so `open` is `opened`.
    let meant = actions.iter().copied().find(|sent| host_events::lists_action(action.as_slice(), sent));
    let is_exact = action.as_deref().is_some_and(|action| actions.contains(&action));
    let action = meant.filter(|_| !is_exact).or(action.as_deref());
    let chosen = action.or(usual);
    let action = chosen.unwrap_or(typed.made_up(some_action, "another"));
    let scene = Scene::new(around, typed, true);
    let sender = json!({ "login": typed.free("sender", "Sender", "someone") });
    let title = typed.free("title", "Title of the issue or pull request", "An example");
    let (number, commit, branch) = (typed.number("number", 1)?, repository::commit(typed), &scene.branch);
    let git_ref = typed.get("gitRef").unwrap_or_else(|| match branch.starts_with("refs/") {
        true => branch.clone(),
        false => format!("refs/heads/{branch}"),
    });
    if on_gitlab {
        let is_tag = event == "tag_push" && !git_ref.starts_with("refs/tags/");
        let git_ref = if is_tag { format!("refs/tags/{}", typed.made_up("v1", "another")) } else { git_ref };
        let sender = json!({ "id": typed.made_up(1, 2), "login": sender["login"] });
        let is_on_a_branch = !around.listed("branchPatterns").is_empty();
        let parts = gitlab::Parts { scene: &scene, sender, git_ref, number, title, is_on_a_branch };
        return Ok(gitlab::any_event(&parts, typed, &event, chosen.filter(|_| has_action)));
    }
    if scene.host == HostKind::Forgejo && (event == "workflow_run" || event.starts_with("action_run_")) {
        return Ok(ended_run(
            &scene,
            typed,
            &event,
            chosen,
            json!({ "trigger_user": sender, "commit_sha": commit }),
        ));
    }
    let (issue, mut pull) =
        (scene.thread(typed, false, number, &title), scene.thread(typed, true, number, &title));
    pull["base"] = json!({ "ref": branch });
    pull["head"] = json!({ "ref": typed.made_up("topic", "another"), "sha": commit });
    let ran_on = json!({ "head_branch": branch, "head_sha": commit });

    let mut body = match event.as_str() {
        "push" => json!({ "ref": git_ref, "after": commit }),
        "workflow_dispatch" => json!({ "ref": git_ref }),
        "create" | "delete" => match git_ref.strip_prefix("refs/tags/") {
            Some(tag) => json!({ "ref": tag, "ref_type": "tag" }),
            None => json!({ "ref": git_ref.trim_start_matches("refs/heads/"), "ref_type": "branch" }),
        },
        "issues" => json!({ "issue": issue }),
        // The comment may be on a pull request, which has another address.
        "issue_comment" => json!({ "issue": typed.made_up(issue, pull) }),
        "pull_request" if action == "synchronize" => json!({ "after": commit, "pull_request": pull }),
        name if name.starts_with("pull_request") => json!({ "pull_request": pull }),
        "workflow_run" => json!({ "workflow_run": ran_on }),
        "workflow_job" => json!({ "workflow_job": ran_on }),
        "check_suite" => json!({ "check_suite": ran_on }),
        "check_run" => json!({ "check_run": { "head_sha": commit, "check_suite": ran_on } }),
        name if WITHOUT_KEYS.contains(&name) => json!({}),
        // Nothing is known of its shape, so the twins agree on none of the keys.
        _ => {
            pull["base"]["ref"] = format!("{branch}2").into();
            typed.made_up(json!({}), json!({ "ref": git_ref, "after": commit, "pull_request": pull }))
        }
    };
    if has_action {
        body["action"] = action.into();
    }
    Ok(scene.delivery(&event, scene.body(sender, body), None))
}

/// Forgejo tells of a workflow run only when it has ended, under an event that says how.
fn ended_run(
    scene: &Scene,
    typed: &Typed<'_>,
    event: &str,
    action: Option<&str>,
    mut run: Value,
) -> Specimen {
    let ending = match (event.strip_prefix("action_run_"), action) {
        (Some(ending), _) | (None, Some(ending @ ("failure" | "success"))) => ending,
        (None, None | Some("completed")) => typed.made_up("failure", "success"),
        (None, Some(_)) => {
            return Specimen::Impossible(
                "Forgejo tells of a workflow run only when it has completed.".to_owned(),
            );
        }
    };
    run["prettyref"] = scene.branch.as_str().into();
    run["repository"] = scene.body(Value::Null, json!({}))["repository"].clone();
    scene.delivery(&format!("action_run_{ending}"), json!({ "action": ending, "run": run }), None)
}

/// The header that names a pasted body's event, unless it came with one.
pub(super) fn naming_header(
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
    vec![(EVENT_HEADER.to_owned(), event.to_owned())]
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
