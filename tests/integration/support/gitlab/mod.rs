//! A fake of GitLab, after its API documentation and source, with one project in a subgroup and real git over HTTP.
//!
//! It is stricter than GitLab. A route or a parameter that it does not know, or a line that GitLab would run as a
//! quick action, fails the test when the fake is dropped.

mod api;
mod deliveries;
mod parameters;
mod shapes;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use sluicegate::domain::time::Clock;

pub use self::shapes::user;
use super::background::Background;
use super::bare::BareRepository;
use super::hosted::serve_bytes;
use super::test_host::{DEVELOPER, RunOf, SeenPullRequest, TestHost, bodies, connect_and_import};
use super::{Gate, Value, json, text, with};

pub const PROJECT: &str = "example/platform/shop";
pub const PROJECT_ID: u64 = 77;
pub const TOKEN: &str = "made-up-token-of-the-fake-gitlab";
/// Whose token it is.
pub const ROBOT: &str = "robot";

#[derive(Default)]
pub struct State {
    url: String,
    clock: Option<Clock>,
    pub bare: BareRepository,
    pub project: Value,
    /// The paths of other projects that the token is a member of.
    pub other_projects: Vec<String>,
    pub scopes: Vec<&'static str>,
    /// By username, each account's membership of the project or of a group above it.
    pub members: BTreeMap<&'static str, Value>,
    /// The names of the rules that protect branches.
    pub protected: Vec<&'static str>,
    pub hooks: Vec<Value>,
    /// GitLab's default is to refuse a webhook to a private address.
    pub refuses_local_hooks: bool,
    pub issues: Vec<Value>,
    pub merge_requests: Vec<Value>,
    /// Each has `on`, the path under the project of what it is on, and `discussion_id`.
    pub notes: Vec<Value>,
    pub pipelines: Vec<Value>,
    /// Jobs and bridges. Each has `pipeline_id`, and a job its `trace`.
    pub jobs: Vec<Value>,
    /// The body of each request to start a pipeline.
    pub started: Vec<Value>,
    /// The next call is refused with a 429 that asks for this many seconds.
    pub throttle: Option<u64>,
    /// A call whose path ends in one of these words is refused with that status.
    pub withheld: Vec<(&'static str, u16)>,
    faults: Vec<String>,
}

pub struct FakeGitlab {
    pub url: String,
    state: Arc<Mutex<State>>,
    _server: Background,
}

impl FakeGitlab {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let (server, url) = serve_bytes(move |request, body| shared.lock().answer(request, &body));
        *state.lock() = State {
            url: url.clone(),
            project: shapes::project(&url, PROJECT_ID, PROJECT),
            scopes: vec!["api"],
            members: BTreeMap::from([
                (ROBOT, json!({ "access_level": 40 })),
                (DEVELOPER, json!({ "access_level": 30 })),
            ]),
            protected: vec!["main"],
            ..State::default()
        };
        Self { url, state, _server: server }
    }

    pub fn state(&self) -> MappedMutexGuard<'_, State> {
        MutexGuard::map(self.state.lock(), |state| state)
    }

    /// The body of the request that connects it.
    pub fn as_host(&self) -> Value {
        json!({ "url": self.url, "kind": "gitlab", "token": TOKEN })
    }

    /// Has someone comment on a merge request, and delivers that.
    pub fn comment(&self, merge_request: u64, author: &str, body: &str) {
        let on = format!("merge_requests/{merge_request}");
        let note = self.state().add_note(&on, author, json!({ "body": body }));
        self.deliver_note(merge_request, &note);
    }

    fn end(&self, number: u64, action: &str, state: &str) {
        let now = self.state().now();
        let ended = json!({ "state": state, (format!("{state}_at")): now, "updated_at": now });
        self.state().change_merge_request(number, ended).unwrap();
        let state_id = if state == "merged" { 3 } else { 2 };
        self.deliver_merge_request(
            number,
            action,
            json!({ "state_id": { "previous": 1, "current": state_id } }),
        );
    }

    /// The first note of each discussion in the overview, apart from reviews' summaries.
    fn conversation(&self, on: &str) -> Vec<String> {
        let discussions = self.state().discussions(on);
        let first_notes = discussions.iter().map(|discussion| &discussion["notes"][0]);
        bodies(first_notes.filter(|note| {
            note["system"] == false && note["type"] != "DiffNote" && note["review_id"].is_null()
        }))
    }
}

impl Drop for FakeGitlab {
    fn drop(&mut self) {
        let faults = self.state().faults.join("\n");
        assert!(faults.is_empty() || std::thread::panicking(), "GitLab was called wrongly:\n{faults}");
    }
}

impl TestHost for FakeGitlab {
    fn import(&self, gate: &Gate) -> String {
        self.state().bare.fill(".gitlab-ci.yml");
        self.state().clock = Some(gate.clock.clone());
        connect_and_import(gate, self.as_host(), PROJECT)
    }

    fn label_issue(&self, title: &str, body: &str, label: &str) -> u64 {
        let number =
            self.state().add_issue(json!({ "title": title, "description": body, "labels": [label] }));
        let record = json!({ "body": "added ~1 label", "system": true });
        self.state().add_note(&format!("issues/{number}"), DEVELOPER, record);
        self.deliver_labelling(number, DEVELOPER, label);
        number
    }

    fn push(&self, branch: &str, path: &str, contents: &str) -> String {
        self.state().bare.commit(branch, path, contents)
    }

    fn open_pull_request(&self, branch: &str) -> u64 {
        let asked = json!({ "source_branch": branch, "target_branch": "main", "title": "Some work" });
        self.state().add_merge_request(DEVELOPER, asked)["iid"].as_u64().unwrap()
    }

    fn fail_run(&self, of: RunOf<'_>, log: &str) {
        let (git_ref, branch, merge_request) = match of {
            RunOf::Branch(branch) => (branch.to_owned(), branch.to_owned(), None),
            RunOf::PullRequest(number) => {
                let branch = text(&self.state().merge_request(number).unwrap()["source_branch"]).to_owned();
                (format!("refs/merge-requests/{number}/head"), branch, Some(number))
            }
        };
        let mut state = self.state();
        let commit = state.bare.head_of(&branch).unwrap();
        let pipeline = state.add_pipeline(&git_ref, &commit);
        state.add_job(pipeline, json!({ "name": "build", "status": "success", "failure_reason": null }));
        state.add_job(pipeline, json!({ "name": "test", "trace": shapes::trace(log) }));
        drop(state);
        self.deliver_pipeline(pipeline, merge_request);
    }

    /// A review's summary is a note of its own, and the delivery about the reviewer has no text.
    fn request_changes(&self, pull: u64, body: &str) {
        let summary = json!({ "body": body, "review_id": 1 });
        let note = self.state().add_note(&format!("merge_requests/{pull}"), DEVELOPER, summary);
        self.deliver_note(pull, &note);
        let [previous, current] = ["review_started", "requested_changes"]
            .map(|state| json!([with(user(DEVELOPER), json!({ "state": state, "re_requested": false }))]));
        let now = self.state().now();
        self.state().change_merge_request(pull, json!({ "reviewers": current, "updated_at": now })).unwrap();
        let changes = json!({ "reviewers": { "previous": previous, "current": current } });
        self.deliver_merge_request(pull, "update", changes);
    }

    fn merge(&self, pull: u64) {
        self.end(pull, "merge", "merged");
    }

    fn close(&self, pull: u64) {
        self.end(pull, "close", "closed");
    }

    fn issue_comments(&self, issue: u64) -> Vec<String> {
        self.conversation(&format!("issues/{issue}"))
    }

    fn pull_request_comments(&self, pull: u64) -> Vec<String> {
        self.conversation(&format!("merge_requests/{pull}"))
    }

    fn pull_requests(&self) -> Vec<SeenPullRequest> {
        let seen = |request: &Value| {
            let [branch, base, title, body] = ["source_branch", "target_branch", "title", "description"]
                .map(|member| request[member].as_str().unwrap_or_default().to_owned());
            let (number, open) = (request["iid"].as_u64().unwrap(), request["state"] == "opened");
            SeenPullRequest { number, branch, base, draft: request["draft"] == true, title, body, open }
        };
        self.state().merge_requests.iter().map(seen).collect()
    }

    fn branches(&self) -> Vec<String> {
        self.state().bare.branches()
    }

    fn file(&self, branch: &str, path: &str) -> Option<String> {
        self.state().bare.file(branch, path)
    }
}
