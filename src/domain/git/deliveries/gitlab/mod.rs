//! GitLab's deliveries.

mod names;

use regex::regex;
use serde_json::{Value, json};

use super::events::*;
use super::{
    DeliveryFormat, another_event, fact, first_fact, label_names, number, required, required_number, text,
};
use crate::domain::git::{HostKind, HostUser, PIPELINE_FILE, PullRequest, markdown};
use crate::domain::headers::Headers;
use crate::domain::payload::Payload;
use crate::domain::text::clip;
use crate::domain::time::Timestamp;

const MEMBERS: &str = "object_kind event_type before tag sha status build_name build_status environment user_username \
    user.id user.username project_id project.id project.path_with_namespace project.default_branch project.web_url \
    repository.homepage object_attributes.id object_attributes.iid object_attributes.action \
    object_attributes.title object_attributes.description object_attributes.url object_attributes.name \
    object_attributes.ref object_attributes.tag object_attributes.sha object_attributes.source \
    object_attributes.status object_attributes.finished_at object_attributes.updated_at object_attributes.merged_at \
    object_attributes.oldrev object_attributes.last_commit.id object_attributes.source_branch \
    object_attributes.target_branch object_attributes.note object_attributes.noteable_type object_attributes.type \
    object_attributes.confidential object_attributes.internal merge_request.iid merge_request.title \
    merge_request.description merge_request.url merge_request.state merge_request.source_branch \
    merge_request.target_branch merge_request.source_project_id merge_request.target_project_id issue.iid \
    issue.description issue.url issue.confidential labels changes.labels changes.assignees changes.reviewers \
    changes.draft changes.milestone_id changes.title changes.description";

pub(super) struct GitLab;

impl DeliveryFormat for GitLab {
    fn kind(&self) -> HostKind {
        HostKind::GitLab
    }

    fn members(&self) -> &'static str {
        MEMBERS
    }

    fn texts(&self) -> &'static [&'static str] {
        &[
            "/object_attributes/description",
            "/object_attributes/note",
            "/merge_request/description",
            "/changes/description/previous",
            "/changes/description/current",
        ]
    }

    fn event<'a>(&self, headers: &'a Headers, body: &'a Value) -> Option<&'a str> {
        body["object_kind"].as_str().or_else(|| headers.get("x-gitlab-event"))
    }

    /// The two are equal, and only the first is signed. GitLab's other ids change when it sends a delivery again.
    fn delivery_id<'a>(&self, headers: &'a Headers) -> Option<&'a str> {
        headers.get("webhook-id").or_else(|| headers.get("idempotency-key"))
    }

    fn repository<'a>(&self, body: &'a Value) -> Option<RepositoryRef<'a>> {
        let project = &body["project"];
        // An older GitLab names a job's project only by its page.
        let of_page = || body["repository"]["homepage"].as_str()?.splitn(4, '/').nth(3);
        Some(RepositoryRef {
            full_name: project["path_with_namespace"].as_str().or_else(of_page)?,
            id: project["id"].as_i64().or(body["project_id"].as_i64()),
            default_branch: project["default_branch"].as_str(),
        })
    }

    fn outline(&self, event: &str, body: &Value) -> EventOutline {
        let (own, thread) = (&body["object_attributes"], thread_of(body));
        let named = |noun: &str, pointer: &str| Some(format!("{noun} {}", clip(&fact(body, pointer)?, 60)));
        let mut outline = EventOutline {
            sender: first_fact(body, &["/user/username", "/user_username"]),
            number: thread.and_then(|thread| fact(thread, "/iid")),
            is_numbered_apart: thread.is_some_and(is_merge_request),
            title: thread.and_then(|thread| fact(thread, "/title")),
            branch: thread.and_then(|thread| fact(thread, "/target_branch")),
            ..names::of(event, body)
        };
        match event {
            "push" | "tag_push" => {
                (outline.git_ref, outline.head_sha) = (fact(body, "/ref"), fact(body, "/after"));
                let pushed_to = outline.git_ref.as_deref().and_then(|name| name.strip_prefix("refs/heads/"));
                outline.branch = pushed_to.map(str::to_owned);
            }
            "merge_request" => outline.head_sha = fact(own, "/oldrev").and(fact(own, "/last_commit/id")),
            "pipeline" => {
                (outline.branch, outline.head_sha) = (pipeline_branch(body), fact(own, "/sha"));
                outline.about = named("pipeline", "/object_attributes/id");
            }
            "build" => {
                (outline.branch, outline.head_sha) = (fact(body, "/ref"), fact(body, "/sha"));
                outline.about = named("job", "/build_name");
            }
            "note" => {
                outline.about = named("comment", "/object_attributes/id");
                outline.written_by = own["note"].as_str().and_then(markdown::written_by);
            }
            "release" => outline.about = named("tag", "/tag"),
            "deployment" => outline.about = named("environment", "/environment"),
            "wiki_page" => outline.about = named("page", "/object_attributes/title"),
            _ => {}
        }
        outline
    }

    fn thread(&self, body: &Value) -> Option<Thread> {
        let thread = thread_of(body)?;
        Some(Thread {
            number: thread["iid"].as_u64(),
            title: text(&thread["title"]),
            body: text(&thread["description"]),
            url: text(&thread["url"]),
            branches: is_merge_request(thread).then(|| ThreadBranches {
                base: text(&thread["target_branch"]),
                head: text(&thread["source_branch"]),
            }),
        })
    }

    fn failed_run(&self, event: &str, body: &Value) -> Result<FailedRun, String> {
        if event != "pipeline" {
            return another_event(event, "a pipeline");
        }
        let status = required(body, "/object_attributes/status")?;
        if status != "failed" {
            return Err(format!("The pipeline did not fail: its status is `{status}`."));
        }
        let (pipeline, request) = (&body["object_attributes"], &body["merge_request"]);
        // A child pipeline does not say what started its parent. A GitLab before 13 names no source at all.
        let event = match fact(pipeline, "/source").as_deref() {
            Some("merge_request_event") => "pull_request".to_owned(),
            Some("parent_pipeline") | None if request.is_object() => "pull_request".to_owned(),
            Some("parent_pipeline") | None => "push".to_owned(),
            Some(other) => other.to_owned(),
        };
        let is_open = event == "pull_request" && request["state"] == "opened";
        let pull_request = number(request, "/iid").filter(|_| is_open);
        let id = required_number(body, "/object_attributes/id")?;
        let branch = pipeline_branch(body).ok_or("The delivery has no object_attributes.ref.")?;
        let page = || fact(body, "/project/web_url").map(|project| format!("{project}/-/pipelines/{id}"));
        Ok(FailedRun {
            attempt: Attempt::EndedAt(fact(pipeline, "/finished_at")),
            timed_out: false,
            workflow_name: fact(pipeline, "/name").unwrap_or_else(|| "Pipeline".to_owned()),
            workflow_path: PIPELINE_FILE.to_owned(),
            // The commit of a merged-results pipeline is GitLab's own merge, and the delivery does not say so.
            branch: if pull_request.is_some() {
                RunBranch::Unconfirmed(branch)
            } else {
                RunBranch::Named(branch)
            },
            head_sha: required(body, "/object_attributes/sha")?,
            fork: if request.is_object() { is_from_a_fork(request) } else { event == "pull_request" },
            url: fact(pipeline, "/url").or_else(page),
            actor: fact(body, "/user/username"),
            id,
            event,
            pull_request,
        })
    }

    fn labelling(&self, event: &str, payload: &Payload) -> Result<Labelling, String> {
        let labels = match event {
            "issue" | "work_item" => added_labels(payload.outline()),
            "merge_request" => return Err("It is about a merge request, not an issue.".to_owned()),
            _ => return another_event(event, "a labelling"),
        };
        if labels.is_empty() {
            return Err("No label was added to the issue.".to_owned());
        }
        let (body, issue) = (payload.json(), &payload.json()["object_attributes"]);
        if issue["state"] == "closed" {
            return Err("The issue is closed.".to_owned());
        }
        Ok(Labelling {
            issue: required_number(body, "/object_attributes/iid")?,
            title: fact(issue, "/title").unwrap_or_default(),
            body: text(&issue["description"]).unwrap_or_default(),
            url: fact(issue, "/url").unwrap_or_default(),
            labels: AddedLabels::Each(labels),
            actor: user(body, None)?,
            at: None,
        })
    }

    fn feedback(&self, event: &str, payload: &Payload) -> Result<Feedback, String> {
        let kind = match (event, submitted_review(payload.outline())) {
            ("note", _) => FeedbackKind::Comment,
            ("merge_request", Some(kind)) => kind,
            ("merge_request", None) => {
                return Err(
                    "It is neither a new comment nor a review that comments or requests changes.".to_owned()
                );
            }
            _ => return another_event(event, "a review or a comment"),
        };
        let (body, own) = (payload.json(), &payload.json()["object_attributes"]);
        let note = Some(own).filter(|_| kind == FeedbackKind::Comment);
        if let Some(note) = note {
            require_new_comment(note)?;
        }
        let request = if note.is_some() { &body["merge_request"] } else { own };
        Ok(Feedback {
            number: request["iid"].as_u64().ok_or("The delivery names no merge request.")?,
            title: fact(request, "/title").unwrap_or_default(),
            id: note.and_then(|note| fact(note, "/id")).map(|id| format!("note:{id}")),
            body: note.and_then(|note| text(&note["note"])).unwrap_or_default(),
            actor: user(body, note.and_then(|note| note["author_id"].as_i64()))?,
            pull_request: merge_request(request),
            kind,
        })
    }

    fn pull_request_change(&self, event: &str, body: &Value) -> Option<PullRequestChange> {
        let request = &body["object_attributes"];
        let state = match (event, request["action"].as_str()?) {
            ("merge_request", "merge") => PullRequestState::Merged,
            ("merge_request", "close") => PullRequestState::Closed,
            ("merge_request", "reopen") => PullRequestState::Reopened,
            _ => return None,
        };
        Some(PullRequestChange {
            number: request["iid"].as_u64()?,
            state,
            at: time(&request["merged_at"]).or_else(|| time(&request["updated_at"])),
        })
    }

    fn confidential_stub(&self, headers: &Headers, body: &Value) -> Option<Value> {
        let (own, kinds) =
            (&body["object_attributes"], [headers.get("x-gitlab-event"), body["event_type"].as_str()]);
        let marks = [&own["confidential"], &own["internal"], &body["issue"]["confidential"]];
        let is_confidential = marks.into_iter().any(|mark| *mark == true)
            || kinds.into_iter().flatten().any(|kind| kind.to_lowercase().starts_with("confidential"));
        is_confidential.then(|| {
            let project = &body["project"];
            let project =
                json!({ "id": project["id"], "path_with_namespace": project["path_with_namespace"] });
            json!({ "object_kind": body["object_kind"], "event_type": "confidential", "project": project })
        })
    }
}

/// The issue or merge request that the event is, or that its comment is on.
fn thread_of(body: &Value) -> Option<&Value> {
    match body["object_kind"].as_str()? {
        "issue" | "work_item" | "merge_request" => body.get("object_attributes"),
        "note" => [&body["merge_request"], &body["issue"]].into_iter().find(|thread| thread.is_object()),
        _ => None,
    }
}

fn is_merge_request(thread: &Value) -> bool {
    thread["target_branch"].is_string()
}

fn is_from_a_fork(request: &Value) -> bool {
    request["source_project_id"] != request["target_project_id"]
}

/// A tag's pipeline has the tag's bare name, as a workflow run has on GitHub.
fn pipeline_branch(body: &Value) -> Option<String> {
    first_fact(body, &["/merge_request/source_branch", "/object_attributes/ref"])
}

fn merge_request(request: &Value) -> Option<PullRequest> {
    Some(PullRequest {
        number: request["iid"].as_u64()?,
        open: request["state"] == "opened",
        merged: request["state"] == "merged",
        fork: is_from_a_fork(request),
        branch: fact(request, "/source_branch")?,
        head_sha: fact(request, "/last_commit/id")?,
        base: fact(request, "/target_branch")?,
        url: fact(request, "/url").unwrap_or_default(),
        ended_at: time(&request["merged_at"]),
    })
}

/// A member of `changes` as it was and as it is. GitLab writes those as an object, or for reviewers also as a pair.
fn change<'a>(body: &'a Value, member: &str) -> (&'a Value, &'a Value) {
    match &body["changes"][member] {
        pair @ Value::Array(_) => (&pair[0], &pair[1]),
        both => (&both["previous"], &both["current"]),
    }
}

/// One delivery tells of all the labels that were added together, or that a new issue or merge request was given.
fn added_labels(body: &Value) -> Vec<String> {
    let (before, after) = match body["object_attributes"]["action"].as_str() {
        Some("open") => (&Value::Null, &body["labels"]),
        _ => change(body, "labels"),
    };
    let before = label_names(before, "/title");
    label_names(after, "/title").into_iter().filter(|label| !before.contains(label)).collect()
}

/// A review arrives as a change to its reviewer's state. Others' states may change along with it, and do not count.
fn submitted_review(body: &Value) -> Option<FeedbackKind> {
    let (sender, (before, after)) = (body["user"]["id"].as_i64()?, change(body, "reviewers"));
    let state = |reviewers: &Value| {
        let own = reviewers.as_array()?.iter().find(|reviewer| reviewer["id"].as_i64() == Some(sender))?;
        fact(own, "/state")
    };
    match state(after).filter(|now| state(before).as_ref() != Some(now))?.as_str() {
        "requested_changes" => Some(FeedbackKind::ChangesRequested),
        "reviewed" => Some(FeedbackKind::Review),
        _ => None,
    }
}

fn require_new_comment(note: &Value) -> Result<(), String> {
    let fault = match note["noteable_type"].as_str() {
        Some("MergeRequest") if note["system"] == true => "GitLab wrote the note itself.",
        Some("MergeRequest") if note["action"] == "update" => "The comment was edited, and is not new.",
        Some("MergeRequest") => return Ok(()),
        Some("Issue") => "The comment is on an issue, not a merge request.",
        _ => "The comment is not on a merge request.",
    };
    Err(fault.to_owned())
}

/// Deliveries and notes do not mark bots, so they are known by the logins that GitLab gives to its own, to access tokens
/// and to service accounts.
pub fn is_gitlab_bot(login: &str) -> bool {
    let bots = regex!(
        r"(?i-u)^(?:(?:project|group)_\d+_bot\w*|service_account_\w+|(?:support|alert|automation|gitlab-security|gitlab-admin)-bot|GitLabDuo)$"
    );
    bots.is_match(login)
}

/// `author_id` stands in for the id that an older GitLab leaves out of `user`.
fn user(body: &Value, author_id: Option<i64>) -> Result<HostUser, String> {
    let id = body["user"]["id"].as_i64().or(author_id).ok_or("The delivery has no user.id.")?;
    let login = clip(&required(body, "/user/username")?, 100);
    Ok(HostUser { bot: is_gitlab_bot(&login), id, login, checked: None })
}

/// GitLab writes a time as RFC 3339, as `2026-03-01 09:30:00 UTC` or as `2026-03-01 10:30:00 +0100`.
fn time(member: &Value) -> Option<Timestamp> {
    member.as_str()?.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-").parse().ok()
}
