//! A fake of Forgejo, after its routers and its webhook notifier. It is stricter than Forgejo: a member that the
//! route does not know is refused, where Forgejo would drop it.

mod api;
mod shapes;

use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use sluicegate::domain::time::Clock;

use self::shapes::{repository, user};
use super::background::Background;
use super::bare::BareRepository;
use super::fixtures::REPOSITORY;
use super::hosted::serve_bytes;
use super::test_host::{DEVELOPER, RunOf, SeenPullRequest, TestHost, bodies, connect_and_import};
use super::{Endpoint, Gate, Value, json, text, with};

const TOKEN: &str = "made-up-token-of-the-fake-forgejo";
/// Whose token it is.
const ROBOT: &str = "robot";

#[derive(Default)]
pub struct State {
    url: String,
    clock: Option<Clock>,
    bare: BareRepository,
    /// Forgejo 15 has no routes for a run's jobs or their logs.
    pub is_before_16: bool,
    /// It is connected with the kind `gitea`.
    pub passes_for_gitea: bool,
    pub has_no_issues: bool,
    hooks: Vec<Value>,
    issues: Vec<Value>,
    pulls: Vec<Value>,
    /// The comments and the labellings, each with the number of what it is on.
    timeline: Vec<(u64, Value)>,
    /// Each with the number of its pull request.
    reviews: Vec<(u64, Value)>,
    /// Each with the log of its failed job.
    runs: Vec<(Value, String)>,
}

pub struct FakeForgejo {
    url: String,
    state: Arc<Mutex<State>>,
    _server: Background,
}

impl FakeForgejo {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let (server, url) = serve_bytes(move |request, body| shared.lock().route(request, &body));
        state.lock().url.clone_from(&url);
        Self { url, state, _server: server }
    }

    pub fn state(&self) -> MappedMutexGuard<'_, State> {
        MutexGuard::map(self.state.lock(), |state| state)
    }

    /// Sends the payload to each webhook that subscribed to `subscription`, with every header that Forgejo sends.
    #[track_caller]
    fn deliver(&self, subscription: &str, (event, event_type): (&str, &str), payload: Value) {
        let (hooks, clock) = {
            let state = self.state();
            (state.hooks.clone(), state.clock.clone().unwrap())
        };
        let wants = |hook: &&Value| {
            hook["active"] == true && hook["events"].as_array().unwrap().contains(&json!(subscription))
        };
        for hook in hooks.iter().filter(wants) {
            let view =
                json!({ "id": "", "webhookUrl": hook["config"]["url"], "secret": hook["config"]["secret"] });
            let (endpoint, body) = (Endpoint::of(view, &clock), format!("{payload:#}"));
            let mut request = endpoint.github(event, &body).header("x-github-event-type", event_type);
            let delivery = request.header_value("x-github-delivery").to_owned();
            for name in ["forgejo", "gitea", "gogs"] {
                request = request
                    .header(&format!("x-{name}-delivery"), &delivery)
                    .header(&format!("x-{name}-event"), event)
                    .header(&format!("x-{name}-event-type"), event_type)
                    .header(&format!("x-{name}-signature"), endpoint.hex("", &body));
            }
            let reply = request.send();
            assert!(reply.status < 300, "{}", reply.text);
        }
    }

    /// What every delivery about an issue or a pull request has.
    fn payload(&self, action: &str, number: u64, members: Value) -> Value {
        let (repository, sender) = (repository(&self.url), user(DEVELOPER));
        with(
            json!({ "action": action, "number": number, "repository": repository, "sender": sender, "commit_id": "" }),
            members,
        )
    }

    fn end_pull(&self, number: u64, merged: bool) {
        let now = self.state().now();
        let ended = json!({ "state": "closed", "merged": merged, "merged_at": merged.then_some(&now), "closed_at": now, "updated_at": now });
        let pull = self.state().change_pull(number, ended).unwrap();
        let payload = self.payload("closed", number, json!({ "pull_request": pull, "review": null }));
        self.deliver("pull_request", ("pull_request", "pull_request"), payload);
    }
}

impl TestHost for FakeForgejo {
    fn import(&self, gate: &Gate) -> String {
        self.state().bare.fill(".forgejo/workflows/ci.yml");
        self.state().clock = Some(gate.clock.clone());
        let kind = if self.state().passes_for_gitea { "gitea" } else { "forgejo" };
        connect_and_import(gate, json!({ "url": self.url, "kind": kind, "token": TOKEN }), REPOSITORY)
    }

    /// The delivery does not say which label came, so the timeline must.
    fn label_issue(&self, title: &str, body: &str, label: &str) -> u64 {
        let (mut state, label) = (self.state(), json!({ "id": 1, "name": label, "color": "336699" }));
        let number = state.next_number();
        let issue = json!({
            "id": number + 700, "number": number, "state": "open", "title": title, "body": body, "labels": [label],
            "user": user(DEVELOPER), "pull_request": null, "updated_at": state.now(),
            "html_url": format!("{}/{REPOSITORY}/issues/{number}", self.url),
        });
        state.issues.push(issue.clone());
        state.add_to_timeline(number, DEVELOPER, json!({ "type": "label", "body": "1", "label": label }));
        drop(state);
        self.deliver(
            "issues",
            ("issues", "issue_label"),
            self.payload("label_updated", number, json!({ "issue": issue })),
        );
        number
    }

    fn push(&self, branch: &str, path: &str, contents: &str) -> String {
        self.state().bare.commit(branch, path, contents)
    }

    fn open_pull_request(&self, branch: &str) -> u64 {
        let asked = json!({ "head": branch, "base": "main", "title": "Some work", "body": "" });
        self.state().open_pull(DEVELOPER, &asked)["number"].as_u64().unwrap()
    }

    /// The delivery has no `repository` and no `sender` of its own. A run's id is not its number.
    fn fail_run(&self, of: RunOf<'_>, log: &str) {
        let (event, pretty_ref, commit, cause) = match of {
            RunOf::Branch(branch) => {
                let commit = self.state().bare.head_of(branch).unwrap();
                let push = json!({ "ref": format!("refs/heads/{branch}"), "after": commit, "repository": repository(&self.url), "sender": user(DEVELOPER) });
                ("push", branch.to_owned(), commit, push)
            }
            RunOf::PullRequest(number) => {
                let pull = self.state().pull(number).unwrap();
                let commit = text(&pull["head"]["sha"]).to_owned();
                (
                    "pull_request",
                    format!("#{number}"),
                    commit,
                    self.payload("opened", number, json!({ "pull_request": pull })),
                )
            }
        };
        let mut state = self.state();
        let (index, now) = (state.runs.len() + 1, state.now());
        let run = json!({
            "id": index + 900, "index_in_repo": index, "title": "Some work", "repository": repository(&self.url),
            "workflow_id": "ci.yml", "trigger_user": user(DEVELOPER), "ScheduleID": 0, "prettyref": pretty_ref,
            "is_ref_deleted": false, "commit_sha": commit, "is_fork_pull_request": false, "need_approval": false,
            "approved_by": 0, "event": event, "event_payload": cause.to_string(), "trigger_event": event,
            "status": "failure", "started": now, "stopped": now, "created": now, "updated": now,
            "html_url": format!("{}/{REPOSITORY}/actions/runs/{index}", self.url),
        });
        state.runs.push((run.clone(), log.to_owned()));
        drop(state);
        let event = "action_run_failure";
        self.deliver(
            event,
            (event, event),
            json!({ "action": "failure", "run": run, "prior_status": "running" }),
        );
    }

    fn request_changes(&self, pull: u64, body: &str) {
        let mut state = self.state();
        let id = state.reviews.len() + 1;
        let review = json!({ "id": id, "user": user(DEVELOPER), "state": "REQUEST_CHANGES", "body": body, "dismissed": false, "comments_count": 0 });
        state.reviews.push((pull, review));
        let event_type = "pull_request_review_rejected";
        let members =
            json!({ "pull_request": state.pull(pull), "review": { "type": event_type, "content": body } });
        drop(state);
        self.deliver(
            "pull_request",
            ("pull_request_rejected", event_type),
            self.payload("reviewed", pull, members),
        );
    }

    fn merge(&self, pull: u64) {
        self.end_pull(pull, true);
    }

    fn close(&self, pull: u64) {
        self.end_pull(pull, false);
    }

    fn issue_comments(&self, issue: u64) -> Vec<String> {
        bodies(&self.state().comments(issue))
    }

    fn pull_request_comments(&self, pull: u64) -> Vec<String> {
        self.issue_comments(pull)
    }

    fn pull_requests(&self) -> Vec<SeenPullRequest> {
        self.state().pulls.iter().map(SeenPullRequest::read).collect()
    }

    fn branches(&self) -> Vec<String> {
        self.state().bare.branches()
    }

    fn file(&self, branch: &str, path: &str) -> Option<String> {
        self.state().bare.file(branch, path)
    }
}
