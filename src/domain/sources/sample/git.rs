//! A git host's deliveries for a labelled issue and for feedback on a pull request.

use serde_json::json;

use super::repository::{self, Scene};
use super::{Specimen, Surroundings, Typed, gitlab};
use crate::domain::git::{HostAnswer, HostKind, PullRequest, WORK_BRANCH_PREFIX};
use crate::domain::invalid::Invalid;
use crate::domain::text::{either, plain};
use crate::domain::time::Timestamp;

const FEEDBACK: &[&str] = &["changes_requested", "review", "comment"];

pub(super) fn labelling(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let scene = Scene::new(around, typed, false);
    let label = typed.field("label", "Label", around.listed("labels").first().copied().unwrap_or("agent"));
    let login = repository::login(around, typed, "Added by");
    let (title, number) = (typed.free("title", "Title", "An example"), typed.number("number", 1)?);
    let sender = repository::member(around, typed, login);
    if scene.host == HostKind::GitLab {
        let issue = gitlab::issue(&scene, typed, number, &title);
        return Ok(gitlab::labelling(&scene, &sender, issue, &label));
    }
    let mut issue = scene.thread(typed, false, number, &title);
    issue["state"] = "open".into();
    issue["updated_at"] = json!(Timestamp::from_seconds(around.now.seconds() - typed.made_up(0, 1)));
    // The issue may have other labels.
    issue["labels"] = typed.made_up(json!([{ "name": label }]), json!([{ "name": "…" }, { "name": label }]));
    let body = match scene.is_gitea() {
        true => json!({ "action": "label_updated", "issue": issue }),
        false => json!({ "action": "labeled", "label": { "name": label }, "issue": issue }),
    };
    let answer = scene.is_gitea().then_some(HostAnswer::Labelling(Some((label, 1))));
    Ok(scene.delivery("issues", scene.body(sender, body), answer))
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
    if !FEEDBACK.contains(&kind.as_str()) {
        return Err(Invalid::new("kind", format!("must be {}", either(FEEDBACK))));
    }
    if scene.host == HostKind::GitLab {
        let base = typed.made_up(scene.branch.as_str(), "another");
        let request = gitlab::merge_request(&scene, typed, number, &title, [&branch, base]);
        return Ok(match kind.as_str() {
            "changes_requested" => gitlab::review(&scene, &sender, request, "requested_changes"),
            "review" => gitlab::review(&scene, &sender, request, "reviewed"),
            _ => gitlab::comment(&scene, &sender, request, typed.made_up(1001, 1002), &text),
        });
    }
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
    let (event, mut body) = match (kind.as_str(), scene.is_gitea()) {
        ("changes_requested", false) => review("changes_requested"),
        ("review", false) => review("commented"),
        ("changes_requested", true) => gitea_review("pull_request_rejected", "pull_request_review_rejected"),
        ("review", true) => gitea_review("pull_request_comment", "pull_request_review_comment"),
        _ => {
            let comment = json!({ "id": id, "body": text, "user": sender });
            ("issue_comment", json!({ "action": "created", "issue": issue, "comment": comment }))
        }
    };
    // GitHub leaves the pull request out of a comment in the conversation, and is asked for it.
    let is_left_out = kind == "comment" && !scene.is_gitea();
    let answer = PullRequest::read(&pull).filter(|_| is_left_out).map(HostAnswer::PullRequest);
    if !is_left_out {
        body["pull_request"] = pull;
    }
    Ok(scene.delivery(event, scene.body(sender, body), answer))
}
