//! GitHub's deliveries. Gitea and Forgejo copy most of this format, and call on it for those parts.

use serde_json::Value;

use super::events::*;
use super::{DeliveryFormat, another_event, fact, first_fact, number, required, required_number, text};
use crate::domain::git::installation::{InstallationChange, InstallationDeed, Retirement};
use crate::domain::git::{HostKind, HostUser, PullRequest, markdown};
use crate::domain::headers::Headers;
use crate::domain::payload::Payload;
use crate::domain::text::{clip, plain};
use crate::domain::time::Timestamp;

const MEMBERS: &str = "action ref ref_type after repository.id repository.full_name repository.default_branch \
    sender.login workflow.name workflow.path workflow_run.id workflow_run.name workflow_run.path workflow_run.event \
    workflow_run.conclusion workflow_run.run_attempt workflow_run.head_branch workflow_run.head_sha \
    workflow_run.head_repository.full_name workflow_run.html_url workflow_run.pull_requests workflow_run.actor.login \
    workflow_job.head_branch workflow_job.name check_suite.head_branch check_suite.head_sha \
    check_run.check_suite.head_branch check_run.head_sha check_run.name issue.number issue.title issue.body \
    issue.html_url pull_request.number pull_request.title pull_request.body pull_request.html_url \
    pull_request.base.ref pull_request.head.ref pull_request.merged pull_request.merged_at pull_request.closed_at \
    pull_request.updated_at release.tag_name label.name comment.id comment.body review.id";

/// What tells events of one kind apart besides their commit or number, and where a payload has it.
const NAMED_PARTS: [(&str, &str); 8] = [
    ("tag", "/release/tag_name"),
    ("workflow", "/workflow_run/name"),
    ("workflow", "/workflow/name"),
    ("job", "/workflow_job/name"),
    ("check", "/check_run/name"),
    ("comment", "/comment/id"),
    ("review", "/review/id"),
    ("label", "/label/name"),
];

pub(super) struct GitHub;

impl DeliveryFormat for GitHub {
    fn kind(&self) -> HostKind {
        HostKind::GitHub
    }

    fn members(&self) -> &'static str {
        MEMBERS
    }

    fn texts(&self) -> &'static [&'static str] {
        &["/issue/body", "/pull_request/body", "/comment/body", "/review/body", "/review/content"]
    }

    fn event<'a>(&self, headers: &'a Headers, _body: &'a Value) -> Option<&'a str> {
        headers.get("x-github-event")
    }

    fn delivery_id<'a>(&self, headers: &'a Headers) -> Option<&'a str> {
        headers.get("x-github-delivery")
    }

    fn repository<'a>(&self, body: &'a Value) -> Option<RepositoryRef<'a>> {
        let repository = &body["repository"];
        Some(RepositoryRef {
            full_name: repository["full_name"].as_str()?,
            id: repository["id"].as_i64(),
            default_branch: repository["default_branch"].as_str(),
        })
    }

    fn outline(&self, event: &str, body: &Value) -> EventOutline {
        let git_ref = fact(body, "/ref");
        let pushed_to = git_ref.as_deref().and_then(|name| {
            name.strip_prefix("refs/heads/").or((body["ref_type"] == "branch").then_some(name))
        });
        let branches = [
            "/pull_request/base/ref",
            "/workflow_run/head_branch",
            "/workflow_job/head_branch",
            "/check_suite/head_branch",
            "/check_run/check_suite/head_branch",
        ];
        let commits = ["/after", "/workflow_run/head_sha", "/check_suite/head_sha", "/check_run/head_sha"];
        EventOutline {
            event: event.to_owned(),
            action: fact(body, "/action"),
            sender: fact(body, "/sender/login"),
            branch: pushed_to.map(str::to_owned).or_else(|| first_fact(body, &branches)),
            head_sha: first_fact(body, &commits),
            number: first_fact(body, &["/pull_request/number", "/issue/number"]),
            title: first_fact(body, &["/pull_request/title", "/issue/title"]),
            about: NAMED_PARTS
                .iter()
                .find_map(|(noun, pointer)| Some(format!("{noun} {}", clip(&fact(body, pointer)?, 60)))),
            written_by: body["comment"]["body"].as_str().and_then(markdown::written_by),
            git_ref,
            ..EventOutline::default()
        }
    }

    fn thread(&self, body: &Value) -> Option<Thread> {
        // Gitea writes null for the pull request of a comment on an issue.
        let pull = body.get("pull_request").filter(|pull| !pull.is_null());
        let thread = pull.or(body.get("issue"))?;
        Some(Thread {
            number: thread["number"].as_u64(),
            title: text(&thread["title"]),
            body: text(&thread["body"]),
            url: text(&thread["html_url"]),
            branches: pull.map(|pull| ThreadBranches {
                base: text(&pull["base"]["ref"]),
                head: text(&pull["head"]["ref"]),
            }),
        })
    }

    fn failed_run(&self, event: &str, body: &Value) -> Result<FailedRun, String> {
        let timed_out = require_failure(event, body)?;
        let (run, event) = (&body["workflow_run"], required(body, "/workflow_run/event")?);
        let workflow_path = first_fact(body, &["/workflow_run/path", "/workflow/path"]).unwrap_or_default();
        Ok(FailedRun {
            // A pull request from a fork that has since been deleted has no head repository.
            fork: is_of_another_repository(body).unwrap_or(event == "pull_request"),
            branch: RunBranch::Named(required(body, "/workflow_run/head_branch")?),
            head_sha: required(body, "/workflow_run/head_sha")?,
            workflow_name: fact(run, "/name").unwrap_or_else(|| workflow_path.clone()),
            id: required_number(body, "/workflow_run/id")?,
            attempt: Attempt::Numbered(number(run, "/run_attempt").unwrap_or(1)),
            pull_request: number(run, "/pull_requests/0/number").filter(|_| event == "pull_request"),
            url: fact(run, "/html_url"),
            actor: fact(run, "/actor/login"),
            timed_out,
            event,
            workflow_path,
        })
    }

    fn labelling(&self, event: &str, payload: &Payload) -> Result<Labelling, String> {
        if event != "issues" {
            return another_event(event, "a labelling");
        }
        let action = fact(payload.outline(), "/action").unwrap_or_default();
        if action != "labeled" {
            return Err(format!("No label was added: the action is `{action}`."));
        }
        let added = fact(payload.outline(), "/label/name").map(|label| AddedLabels::Each(vec![label]));
        labelled_issue(payload.json(), added)
    }

    fn feedback(&self, event: &str, payload: &Payload) -> Result<Feedback, String> {
        if event != "issue_comment" && !event.starts_with("pull_request_") {
            return another_event(event, "a review or a comment");
        }
        let body = payload.json();
        let (action, state) = (plain(&body["action"]), plain(&body["review"]["state"]).to_lowercase());
        let kind = match (event, action.as_str(), state.as_str()) {
            ("pull_request_review", "submitted", "changes_requested") => FeedbackKind::ChangesRequested,
            ("pull_request_review", "submitted", "commented") => FeedbackKind::Review,
            ("issue_comment", ..) if !body["issue"]["pull_request"].is_object() => {
                return Err("The comment is on an issue, not a pull request.".to_owned());
            }
            ("issue_comment" | "pull_request_review_comment", "created", _) => FeedbackKind::Comment,
            _ => {
                return Err(
                    "It is neither a new comment nor a review that comments or requests changes.".to_owned()
                );
            }
        };
        feedback_of_kind(event, kind, body)
    }

    fn pull_request_change(&self, event: &str, body: &Value) -> Option<PullRequestChange> {
        let pull = &body["pull_request"];
        let is_merged = pull["merged"] == true || pull["merged_at"].is_string();
        let (state, member) = match (event, body["action"].as_str()?) {
            ("pull_request", "closed") if is_merged => (PullRequestState::Merged, "merged_at"),
            ("pull_request", "closed") => (PullRequestState::Closed, "closed_at"),
            ("pull_request", "reopened") => (PullRequestState::Reopened, "updated_at"),
            _ => return None,
        };
        Some(PullRequestChange {
            number: pull["number"].as_u64()?,
            state,
            at: time(&pull[member]).or_else(|| time(&pull["updated_at"])),
        })
    }

    fn installation_change(&self, event: &str, payload: &Payload) -> Option<InstallationChange> {
        let (deed, list) = match (event, payload.outline()["action"].as_str()?) {
            ("installation", "created") => (InstallationDeed::Installed, "repositories"),
            ("installation", "deleted") => (InstallationDeed::Retired(Retirement::Deleted), "repositories"),
            ("installation", "suspend") => (InstallationDeed::Retired(Retirement::Suspended), "repositories"),
            ("installation", "unsuspend") => (InstallationDeed::Unsuspended, "repositories"),
            ("installation_repositories", "added") => (InstallationDeed::Added, "repositories_added"),
            ("installation_repositories", "removed") => {
                (InstallationDeed::Retired(Retirement::Removed), "repositories_removed")
            }
            _ => return None,
        };
        let (body, installation) = (payload.json(), &payload.json()["installation"]);
        let named = |repository: &Value| Some((repository["id"].as_i64(), fact(repository, "/full_name")?));
        let listed = Vec::from_iter(body[list].as_array().into_iter().flatten().filter_map(named));
        // GitHub may leave out the list where the change is to the whole installation.
        let is_whole = match deed {
            InstallationDeed::Retired(Retirement::Removed) => false,
            InstallationDeed::Added | InstallationDeed::Installed => {
                installation["repository_selection"] == "all"
            }
            _ => listed.is_empty() || installation["repository_selection"] == "all",
        };
        let updated = &installation["updated_at"];
        Some(InstallationChange {
            id: installation["id"].as_i64()?,
            at: time(updated)
                .or_else(|| Some(Timestamp::from_seconds(u32::try_from(updated.as_u64()?).ok()?.into()))),
            account: fact(installation, "/account/login").filter(|_| is_whole),
            deed,
            listed,
        })
    }
}

/// Refuses all but a workflow run that failed, and says whether it timed out.
pub(super) fn require_failure(event: &str, body: &Value) -> Result<bool, String> {
    if event != "workflow_run" {
        return another_event(event, "a workflow run");
    }
    let action = fact(body, "/action").unwrap_or_default();
    if action != "completed" {
        return Err(format!("The workflow run has not completed: the action is `{action}`."));
    }
    match required(body, "/workflow_run/conclusion")?.to_lowercase().as_str() {
        "failure" => Ok(false),
        "timed_out" => Ok(true),
        other => Err(format!("The workflow run did not fail: it ended `{other}`.")),
    }
}

/// `None` if the delivery does not say whose code the workflow ran.
pub(super) fn is_of_another_repository(body: &Value) -> Option<bool> {
    let head = fact(body, "/workflow_run/head_repository/full_name")?;
    Some(!head.eq_ignore_ascii_case(&fact(body, "/repository/full_name").unwrap_or_default()))
}

/// `labels` is `None` if the delivery names none.
pub(super) fn labelled_issue(body: &Value, labels: Option<AddedLabels>) -> Result<Labelling, String> {
    let issue = &body["issue"];
    if issue["pull_request"].is_object() {
        return Err("It is a pull request that was labelled, not an issue.".to_owned());
    }
    if issue["state"] == "closed" {
        return Err("The issue is closed.".to_owned());
    }
    Ok(Labelling {
        labels: labels.ok_or("The delivery names no label.")?,
        issue: required_number(body, "/issue/number")?,
        at: Some(time(&issue["updated_at"]).ok_or("The delivery has no issue.updated_at.")?),
        title: fact(issue, "/title").unwrap_or_default(),
        body: text(&issue["body"]).unwrap_or_default(),
        url: fact(issue, "/html_url").unwrap_or_default(),
        actor: sender(body)?,
    })
}

pub(super) fn feedback_of_kind(event: &str, kind: FeedbackKind, body: &Value) -> Result<Feedback, String> {
    let said = &body[if kind == FeedbackKind::Comment { "comment" } else { "review" }];
    let about = body.get("issue").unwrap_or(&body["pull_request"]);
    Ok(Feedback {
        number: about["number"].as_u64().ok_or("The delivery names no pull request.")?,
        title: fact(about, "/title").unwrap_or_default(),
        id: fact(said, "/id").map(|id| format!("{event}:{id}")),
        body: text(&said["body"]).or_else(|| text(&said["content"])).unwrap_or_default(),
        actor: sender(body)?,
        pull_request: PullRequest::read(&body["pull_request"]),
        kind,
    })
}

/// Gitea has no type of account, and numbers its own helpers below zero.
fn sender(body: &Value) -> Result<HostUser, &'static str> {
    let user = &body["sender"];
    let (id, login) = user["id"].as_i64().zip(user["login"].as_str()).ok_or("The delivery has no sender.")?;
    Ok(HostUser { bot: user["type"] == "Bot" || id < 0, id, login: clip(login, 100), checked: None })
}

fn time(member: &Value) -> Option<Timestamp> {
    member.as_str()?.parse().ok()
}
