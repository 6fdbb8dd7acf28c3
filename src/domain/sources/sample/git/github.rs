//! GitHub's deliveries, and the parts of them that Gitea and Forgejo share.

use serde_json::{Value, json};

use super::format::{AnyEvent, Deed, Feedback, Labelling, Run, SampleFormat, Workflow};
use super::scene::{self, Scene};
use crate::domain::git::deliveries::FeedbackKind;
use crate::domain::git::{HostAnswer, PullRequest};
use crate::domain::invalid::{Invalid, read};
use crate::domain::pattern::WorkflowPatterns;
use crate::domain::query::Query;
use crate::domain::sources::sample::{Specimen, Surroundings, Typed};

const WORKFLOWS: &str = ".github/workflows";
const HEADERS: &[&str] = &["x-github-event"];
/// The part of a pull request's address before its number.
const PULL_PAGE: &str = "pull";
/// Events that are about no branch, commit, issue or pull request, as far as their placeholder keys go.
const WITHOUT_KEYS: [&str; 7] = ["release", "label", "milestone", "star", "watch", "fork", "status"];

pub(super) struct GitHub;

impl SampleFormat for GitHub {
    fn workflow(&self, around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Workflow {
        Workflow {
            path: workflow_file(around, typed),
            name: typed.free("workflowName", "Workflow name", "CI"),
        }
    }

    fn failed_run(&self, scene: &Scene, run: &Run, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
        let mut body = workflow_run(scene, run, typed)?;
        let own = &mut body["workflow_run"];
        // A push to the branch of an open pull request lists that too.
        let is_listed = run.is_for_pull_request() || typed.made_up(false, true);
        own["pull_requests"] = if is_listed { json!([{ "number": run.pull.number }]) } else { json!([]) };
        own["head_repository"] =
            json!({ "full_name": if run.pull.fork { "someone/fork" } else { &scene.full_name } });
        own["name"] = run.workflow.name.as_str().into();
        own["path"] = run.workflow.path.as_str().into();
        Ok(delivery(HEADERS, "workflow_run", body, None))
    }

    fn labelling(&self, scene: &Scene, labelling: &Labelling, typed: &mut Typed<'_>) -> Specimen {
        let mut body = labelled_issue(scene, labelling, typed);
        body["action"] = "labeled".into();
        body["label"] = json!({ "name": labelling.label });
        delivery(HEADERS, "issues", body, None)
    }

    fn feedback(&self, scene: &Scene, feedback: &Feedback, typed: &mut Typed<'_>) -> Specimen {
        let (Feedback { deed, id, text, .. }, pull) =
            (feedback, pull_request(scene, feedback, PULL_PAGE, typed));
        let state = match feedback.kind {
            FeedbackKind::ChangesRequested => "changes_requested",
            FeedbackKind::Review => "commented",
            // GitHub leaves the pull request out of a comment in the conversation, and is asked for it.
            FeedbackKind::Comment => {
                let answer = PullRequest::read(&pull).map(HostAnswer::PullRequest);
                return delivery(
                    HEADERS,
                    "issue_comment",
                    comment(scene, feedback, PULL_PAGE, typed),
                    answer,
                );
            }
        };
        let review = json!({ "id": id, "state": state, "body": text, "user": deed.sender });
        let members = json!({ "action": "submitted", "review": review, "pull_request": pull });
        delivery(HEADERS, "pull_request_review", body(scene, &deed.sender, members), None)
    }

    fn any_event(&self, scene: &Scene, event: &AnyEvent<'_>, typed: &mut Typed<'_>) -> Specimen {
        delivery(HEADERS, event.name, any_body(scene, event, PULL_PAGE, typed), None)
    }
}

/// Each of `headers` names the event.
pub(super) fn delivery(headers: &[&str], event: &str, body: Value, answer: Option<HostAnswer>) -> Specimen {
    Specimen::Posted {
        headers: headers.iter().map(|name| (*name, event)).collect(),
        query: Query::default(),
        body,
        answer: answer.map(Box::new),
    }
}

pub(super) fn repository(scene: &Scene) -> Value {
    let (owner, name) = scene.full_name.split_once('/').unwrap_or(("", scene.full_name.as_str()));
    json!({
        "name": name,
        "full_name": scene.full_name,
        "owner": { "login": owner },
        "html_url": scene.url,
        "default_branch": scene.default_branch,
    })
}

/// Adds the members that every delivery has.
pub(super) fn body(scene: &Scene, sender: &Value, mut members: Value) -> Value {
    members["repository"] = repository(scene);
    members["sender"] = sender.clone();
    members
}

/// What an issue and a pull request have in common.
fn thread(scene: &Scene, deed: &Deed, page: &str, typed: &mut Typed<'_>) -> Value {
    json!({
        "number": deed.number,
        "title": deed.title,
        "body": typed.text("body", "Some words about it"),
        "html_url": format!("{}/{page}/{}", scene.url, deed.number),
    })
}

pub(super) fn workflow_file(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> String {
    let usual = format!("{WORKFLOWS}/ci.yml");
    let patterns = read::<WorkflowPatterns>(&around.filters["workflowPatterns"]).ok();
    let other = patterns.filter(|patterns| !patterns.selects(&usual));
    let default = other.and_then(|patterns| patterns.examples().into_iter().next()).unwrap_or(usual);
    let path = typed.field("workflowPath", "Workflow file", &default);
    if path.contains('/') { path } else { format!("{WORKFLOWS}/{path}") }
}

pub(super) fn workflow_run(scene: &Scene, run: &Run, typed: &mut Typed<'_>) -> Result<Value, Invalid> {
    let own = json!({
        "id": run.id,
        "event": run.event,
        "status": "completed",
        "conclusion": run.conclusion,
        "run_attempt": typed.number("runAttempt", 1)?,
        "head_branch": scene.branch,
        "head_sha": run.pull.head_sha,
        "html_url": format!("{}/actions/runs/{}", scene.url, run.id),
        "actor": run.actor,
    });
    let workflow = json!({ "name": run.workflow.name, "path": run.workflow.path });
    Ok(body(scene, &run.actor, json!({ "action": "completed", "workflow": workflow, "workflow_run": own })))
}

/// It has yet to be given its action.
pub(super) fn labelled_issue(scene: &Scene, labelling: &Labelling, typed: &mut Typed<'_>) -> Value {
    let Labelling { deed, label, at } = labelling;
    let mut issue = thread(scene, deed, "issues", typed);
    issue["state"] = "open".into();
    issue["updated_at"] = json!(at);
    // The issue may have other labels.
    issue["labels"] = typed.made_up(json!([{ "name": label }]), json!([{ "name": "…" }, { "name": label }]));
    body(scene, &deed.sender, json!({ "issue": issue }))
}

pub(super) fn pull_request(scene: &Scene, feedback: &Feedback, page: &str, typed: &mut Typed<'_>) -> Value {
    let mut pull = thread(scene, &feedback.deed, page, typed);
    let home = json!({ "id": typed.made_up(1001, 1002), "full_name": scene.full_name });
    pull["state"] = "open".into();
    pull["head"] = json!({ "ref": feedback.branch, "sha": scene::commit(typed), "repo": home });
    pull["base"] = json!({ "ref": typed.made_up(scene.branch.as_str(), "another"), "repo": home });
    pull
}

pub(super) fn comment(scene: &Scene, feedback: &Feedback, page: &str, typed: &mut Typed<'_>) -> Value {
    let Feedback { deed, id, text, .. } = feedback;
    let mut issue = thread(scene, deed, page, typed);
    issue["state"] = "open".into();
    issue["pull_request"] = json!({});
    let comment = json!({ "id": id, "body": text, "user": deed.sender });
    body(scene, &deed.sender, json!({ "action": "created", "issue": issue, "comment": comment }))
}

pub(super) fn any_body(scene: &Scene, event: &AnyEvent<'_>, pull_page: &str, typed: &mut Typed<'_>) -> Value {
    let (AnyEvent { deed, git_ref, .. }, action) = (event, event.action.or(event.made_up_action));
    let (commit, branch) = (scene::commit(typed), &scene.branch);
    let (issue, mut pull) = (thread(scene, deed, "issues", typed), thread(scene, deed, pull_page, typed));
    pull["base"] = json!({ "ref": branch });
    pull["head"] = json!({ "ref": typed.made_up("topic", "another"), "sha": commit });
    let ran_on = json!({ "head_branch": branch, "head_sha": commit });

    let mut members = match event.name {
        "push" => json!({ "ref": git_ref, "after": commit }),
        "workflow_dispatch" => json!({ "ref": git_ref }),
        "create" | "delete" => match git_ref.strip_prefix("refs/tags/") {
            Some(tag) => json!({ "ref": tag, "ref_type": "tag" }),
            None => json!({ "ref": git_ref.trim_start_matches("refs/heads/"), "ref_type": "branch" }),
        },
        "issues" => json!({ "issue": issue }),
        // The comment may be on a pull request, which has another address.
        "issue_comment" => json!({ "issue": typed.made_up(issue, pull) }),
        "pull_request" if action == Some("synchronize") => json!({ "after": commit, "pull_request": pull }),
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
    if let Some(action) = action {
        members["action"] = action.into();
    }
    body(scene, &deed.sender, members)
}
