//! A git host's deliveries for a failed workflow run, a labelled issue and feedback on a pull request.

use serde_json::{Value, json};

use super::repository::{self, Scene};
use super::{Specimen, Surroundings, Typed};
use crate::domain::git::{HostAnswer, PullRequest, WORK_BRANCH_PREFIX};
use crate::domain::invalid::{Invalid, read};
use crate::domain::pattern::WorkflowPatterns;
use crate::domain::text::{either, plain};
use crate::domain::time::Timestamp;

pub(super) const EVENT_HEADER: &str = "x-github-event";
const WORKFLOWS: &str = ".github/workflows";
const FEEDBACK: &[&str] = &["changes_requested", "review", "comment"];

fn delivery(event: &str, body: Value, answer: Option<HostAnswer>) -> Specimen {
    Specimen::Posted { headers: [(EVENT_HEADER, event)].into_iter().collect(), body, answer }
}

fn workflow_file(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> String {
    let usual = format!("{WORKFLOWS}/ci.yml");
    let patterns = read::<WorkflowPatterns>(&around.filters["workflowPatterns"]).ok();
    let other = patterns.filter(|patterns| !patterns.selects(&usual));
    let default = other.and_then(|patterns| patterns.examples().into_iter().next()).unwrap_or(usual);
    let path = typed.field("workflowPath", "Workflow file", &default);
    if path.contains('/') { path } else { format!("{WORKFLOWS}/{path}") }
}

pub(super) fn failed_run(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let usual = around.listed("events").first().copied().unwrap_or("push");
    let event = typed.choice("event", "Started by", &["push", "pull_request", "schedule"], usual);
    let scene = Scene::new(around, typed, true);
    let (path, name) = (workflow_file(around, typed), typed.free("workflowName", "Workflow name", "CI"));
    let actor = json!({ "login": typed.free("actor", "Actor", "someone") });
    let (id, pull) = (typed.number("githubRunId", 1001)?, typed.number("pullRequestNumber", 1)?);
    let is_pull = event == "pull_request";
    // A push to the branch of an open pull request lists that too.
    let pulls = if is_pull || typed.made_up(false, true) { json!([{ "number": pull }]) } else { json!([]) };
    let head = if typed.flag("fork")? { "someone/fork" } else { scene.full_name.as_str() };
    let mut run = json!({
        "id": id,
        "name": name,
        "path": path,
        "event": event,
        "status": "completed",
        "conclusion": typed.get("conclusion").unwrap_or_else(|| "failure".to_owned()),
        "run_attempt": typed.number("runAttempt", 1)?,
        "head_branch": scene.branch,
        "head_sha": repository::commit(typed),
        "head_repository": { "full_name": head },
        "pull_requests": pulls,
        "html_url": format!("{}/actions/runs/{id}", scene.url),
        "actor": actor,
    });
    if scene.is_gitea {
        let file = path.rsplit('/').next().unwrap_or_default();
        run["path"] = format!("{file}@refs/heads/{}", scene.branch).into();
    }
    let body =
        json!({ "action": "completed", "workflow": { "name": name, "path": path }, "workflow_run": run });
    Ok(delivery("workflow_run", scene.body(actor, body), None))
}

pub(super) fn labelling(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let scene = Scene::new(around, typed, false);
    let label = typed.field("label", "Label", around.listed("labels").first().copied().unwrap_or("agent"));
    let login = repository::login(around, typed, "Added by");
    let (title, number) = (typed.free("title", "Title", "An example"), typed.number("number", 1)?);
    let mut issue = scene.thread(typed, false, number, &title);
    issue["state"] = "open".into();
    issue["updated_at"] = json!(Timestamp::from_seconds(around.now.seconds() - typed.made_up(0, 1)));
    // The issue may have other labels.
    issue["labels"] = typed.made_up(json!([{ "name": label }]), json!([{ "name": "…" }, { "name": label }]));
    let body = match scene.is_gitea {
        true => json!({ "action": "label_updated", "issue": issue }),
        false => json!({ "action": "labeled", "label": { "name": label }, "issue": issue }),
    };
    let answer = scene.is_gitea.then_some(HostAnswer::Labelling(Some((label, 1))));
    Ok(delivery("issues", scene.body(repository::member(around, typed, login), body), answer))
}

pub(super) fn feedback(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let scene = Scene::new(around, typed, false);
    let is_ours = around.listed("pullRequests") != ["others"];
    let usual = match around.listed("triggers").first().copied().filter(|_| is_ours) {
        Some("changes_requested") => "changes_requested",
        Some("review_bot") => "review",
        _ => "comment",
    };
    let kind = typed.choice("kind", "Feedback", FEEDBACK, usual);
    let command = around.filters["command"].as_str().filter(|_| kind == "comment");
    let text = typed.field("text", "Text", command.unwrap_or("Please have another look."));
    let login = repository::login(around, typed, "Given by");
    let branch = if is_ours { format!("{WORK_BRANCH_PREFIX}issue-1") } else { "topic".to_owned() };
    let branch = typed.field("branch", "The pull request's branch", &branch);
    let (title, number) = (typed.free("title", "Title", "An example"), typed.number("number", 1)?);

    let mut bots = around.filters["botAccountIds"].as_array().into_iter().flatten();
    let bot = bots.find(|id| login.as_ref().map_or(kind == "review", |login| *login == plain(id)));
    let sender = match bot {
        Some(id) => json!({ "id": id, "login": typed.made_up("a-bot", "another-bot"), "type": "Bot" }),
        None => repository::member(around, typed, login),
    };
    let (mut issue, id) = (scene.thread(typed, true, number, &title), typed.made_up(1001, 1002));
    issue["state"] = "open".into();
    let (mut pull, home) = (issue.clone(), json!({ "id": id, "full_name": scene.full_name }));
    pull["head"] = json!({ "ref": branch, "sha": repository::commit(typed), "repo": home });
    pull["base"] = json!({ "ref": typed.made_up(scene.branch.as_str(), "another"), "repo": home });
    issue["pull_request"] = json!({});

    let review = |state: &str| {
        let review = json!({ "id": id, "state": state, "body": text, "user": sender });
        ("pull_request_review", json!({ "action": "submitted", "review": review }))
    };
    let gitea_review = |event: &'static str, kind: &str| {
        (event, json!({ "action": "reviewed", "review": { "type": kind, "content": text } }))
    };
    let (event, mut body) = match (kind.as_str(), scene.is_gitea) {
        ("changes_requested", false) => review("changes_requested"),
        ("review", false) => review("commented"),
        ("changes_requested", true) => gitea_review("pull_request_rejected", "pull_request_review_rejected"),
        ("review", true) => gitea_review("pull_request_comment", "pull_request_review_comment"),
        ("comment", _) => {
            let comment = json!({ "id": id, "body": text, "user": sender });
            ("issue_comment", json!({ "action": "created", "issue": issue, "comment": comment }))
        }
        _ => return Err(Invalid::new("kind", format!("must be {}", either(FEEDBACK)))),
    };
    // GitHub leaves the pull request out of a comment in the conversation, and is asked for it.
    let is_left_out = kind == "comment" && !scene.is_gitea;
    let answer = PullRequest::read(&pull).filter(|_| is_left_out).map(HostAnswer::PullRequest);
    if !is_left_out {
        body["pull_request"] = pull;
    }
    Ok(delivery(event, scene.body(sender, body), answer))
}
