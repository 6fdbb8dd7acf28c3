//! Forgejo's deliveries, which are Gitea's but for workflow runs.

use serde_json::Value;

use super::events::*;
use super::gitea::{self, Gitea};
use super::{DeliveryFormat, fact, first_fact, required, required_number};
use crate::domain::git::HostKind;
use crate::domain::headers::Headers;
use crate::domain::outline::Outline;
use crate::domain::payload::Payload;
use crate::domain::text::clip;

const RUN_EVENTS: &str = "action_run_";

pub(super) struct Forgejo;

impl DeliveryFormat for Forgejo {
    fn kind(&self) -> HostKind {
        HostKind::Forgejo
    }

    fn members(&self) -> &'static str {
        "run.id run.workflow_id run.repository.id run.repository.full_name run.repository.default_branch \
         run.trigger_user.login run.prettyref run.commit_sha run.is_fork_pull_request run.event run.event_payload \
         run.trigger_event run.status run.stopped run.html_url"
    }

    fn texts(&self) -> &'static [&'static str] {
        Gitea.texts()
    }

    fn event<'a>(&self, headers: &'a Headers, _body: &'a Value) -> Option<&'a str> {
        let others = || headers.get("x-gitea-event").or(headers.get("x-github-event"));
        headers.get("x-forgejo-event").or_else(|| others().filter(|event| event.starts_with(RUN_EVENTS)))
    }

    fn delivery_id<'a>(&self, headers: &'a Headers) -> Option<&'a str> {
        Gitea.delivery_id(headers).or_else(|| headers.get("x-forgejo-delivery"))
    }

    fn repository<'a>(&self, body: &'a Value) -> Option<RepositoryRef<'a>> {
        Gitea.repository(body).or_else(|| Gitea.repository(&body["run"]))
    }

    fn outline(&self, event: &str, body: &Value) -> EventOutline {
        let (run, outline) = (&body["run"], Gitea.outline(event, body));
        if !event.starts_with(RUN_EVENTS) {
            return outline;
        }
        // A run that recovers is also sent as a success, which stands for its completing.
        let names = |own: Option<&str>, common: &str| match event {
            "action_run_recover" => Vec::new(),
            _ => own.into_iter().chain([common]).map(str::to_owned).collect(),
        };
        EventOutline {
            event_names: names(Some(event), "workflow_run"),
            action_names: names(outline.action.as_deref(), "completed"),
            sender: fact(run, "/trigger_user/login"),
            branch: match pull_request_number(run) {
                Some(_) => fact(&pull_request_of(run), "/head/ref"),
                None => fact(run, "/prettyref"),
            },
            head_sha: fact(run, "/commit_sha"),
            about: fact(run, "/workflow_id").map(|file| format!("workflow {}", clip(&file, 60))),
            ..outline
        }
    }

    fn thread(&self, body: &Value) -> Option<Thread> {
        Gitea.thread(body)
    }

    fn failed_run(&self, event: &str, body: &Value) -> Result<FailedRun, String> {
        if !event.starts_with(RUN_EVENTS) {
            return Gitea.failed_run(event, body);
        }
        // The event for a failure may also be sent for a run that was cancelled.
        let (run, status) = (&body["run"], required(body, "/run/status")?);
        if event != "action_run_failure" || status != "failure" {
            return Err(format!("The workflow run did not fail: it ended `{status}`."));
        }
        let (number, file) = (pull_request_number(run), required(body, "/run/workflow_id")?);
        let pull = number.map(|_| pull_request_of(run)).unwrap_or_default();
        let event = first_fact(run, &["/trigger_event", "/event"]).ok_or("The delivery has no run.event.")?;
        let event = gitea::run_event(event);
        Ok(FailedRun {
            id: required_number(body, "/run/id")?,
            attempt: Attempt::EndedAt(fact(run, "/stopped")),
            timed_out: false,
            branch: match (number, fact(&pull, "/head/ref")) {
                (Some(_), Some(branch)) => RunBranch::Unconfirmed(branch),
                (Some(number), None) => RunBranch::Unknown(format!("refs/pull/{number}/head")),
                (None, _) => RunBranch::Named(required(body, "/run/prettyref")?),
            },
            head_sha: required(body, "/run/commit_sha")?,
            pull_request: number.filter(|_| event == "pull_request"),
            fork: run["is_fork_pull_request"] == true || gitea::is_foreign(&pull),
            url: fact(run, "/html_url"),
            actor: fact(run, "/trigger_user/login"),
            // Forgejo does not say which of the folders of workflows the file is in.
            workflow_name: file.clone(),
            workflow_path: file,
            event,
        })
    }

    fn labelling(&self, event: &str, payload: &Payload) -> Result<Labelling, String> {
        Gitea.labelling(event, payload)
    }

    fn feedback(&self, event: &str, payload: &Payload) -> Result<Feedback, String> {
        Gitea.feedback(event, payload)
    }

    fn pull_request_change(&self, event: &str, body: &Value) -> Option<PullRequestChange> {
        Gitea.pull_request_change(event, body)
    }
}

/// A pull request's run has `#7` in place of a branch. A branch may be called that too, so the event decides.
fn pull_request_number(run: &Value) -> Option<u64> {
    let event = first_fact(run, &["/trigger_event", "/event"])?;
    run["prettyref"].as_str()?.strip_prefix('#')?.parse().ok().filter(|_| event.starts_with("pull_request"))
}

/// The pull request as it was when the run began, from the event that started it. That is JSON inside a string.
fn pull_request_of(run: &Value) -> Value {
    let wanted = Outline::of(&["pull_request.head.ref pull_request.head.repo.id pull_request.base.repo.id"]);
    let event = run["event_payload"].as_str().and_then(|event| wanted.read(event));
    event.map(|event| event["pull_request"].clone()).unwrap_or_default()
}
