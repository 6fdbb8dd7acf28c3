//! Any event of a git host: a sample of one, and the name of one that was pasted without its headers.

use serde_json::{Value, json};

use super::git::EVENT_HEADER;
use super::repository::{self, Scene};
use super::{Specimen, Surroundings, Typed};
use crate::domain::headers::Headers;
use crate::domain::invalid::Invalid;
use crate::domain::sources::{SourceKind, host_events, pr_feedback};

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
    let actions = host_events::actions_of(&event);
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
    let action = action.or(usual).unwrap_or(typed.made_up(some_action, "another"));
    let scene = Scene::new(around, typed, true);
    let sender = json!({ "login": typed.free("sender", "Sender", "someone") });
    let title = typed.free("title", "Title of the issue or pull request", "An example");
    let (number, commit, branch) = (typed.number("number", 1)?, repository::commit(typed), &scene.branch);
    let git_ref = typed.get("gitRef").unwrap_or_else(|| match branch.starts_with("refs/") {
        true => branch.clone(),
        false => format!("refs/heads/{branch}"),
    });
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
    Ok(Specimen::posted(&[(EVENT_HEADER, event.as_str())], scene.body(sender, body)))
}

/// The header that names a pasted body's event, unless it came with one.
pub(super) fn naming_header(
    around: &Surroundings<'_>,
    typed: &mut Typed<'_>,
    headers: &Headers,
    body: &Value,
) -> Vec<(String, String)> {
    if [EVENT_HEADER, "x-gitea-event", "x-forgejo-event"].iter().any(|name| headers.get(name).is_some()) {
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
        return Some(pr_feedback::event_of(body));
    }
    let told = TELLING_MEMBERS.iter().find(|(pointer, _)| has(pointer)).map(|(_, event)| *event);
    told.or((has("/ref") && has("/after")).then_some("push"))
}
