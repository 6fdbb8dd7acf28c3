//! A fake of GitHub Enterprise Server: its REST API, one GraphQL query, and git over HTTP through `git http-backend`.

mod api;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, mpsc};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use sluicegate::domain::time::Clock;

use super::background::Background;
use super::bare::BareRepository;
use super::fixtures::{self, REPOSITORY};
use super::hosted::serve_bytes;
use super::{Endpoint, Gate, Value, id, json};

/// What befalls the next call whose method and path hold a given text.
pub enum Mishap {
    /// Status 403 with the quota used up until this time.
    QuotaUsedUntil(i64),
    Unavailable,
    /// It has no effect, and gets this status, these headers and this body.
    Answers(u16, Vec<(&'static str, String)>, Value),
    /// It has its effect, but the answer is a 502.
    LostAnswer,
    /// It says that it has arrived, waits until the test drops the other end, and then has its effect or not.
    Hangs {
        arrived: mpsc::Sender<()>,
        until: mpsc::Receiver<()>,
        acts: bool,
    },
}

#[derive(Default)]
pub struct State {
    url: String,
    pub(super) bare: BareRepository,
    /// The clock of the server that imported the repository as a `TestHost`'s.
    pub(super) clock: Option<Clock>,
    pub public: bool,
    /// An issue that is not here is answered with a stock one.
    pub issues: Vec<Value>,
    /// How many workflow runs and comments there have been.
    pub(super) runs: u64,
    comments_made: u64,
    /// By id, starting with the one that the fixtures are about.
    pub repositories: BTreeMap<i64, String>,
    pub pulls: Vec<Value>,
    /// Each has `on`, the path under the repository that lists it.
    pub comments: Vec<Value>,
    pub resolved: Vec<u64>,
    pub hooks: Vec<Value>,
    /// At deliveries, oldest first, for whichever webhook is asked about.
    pub attempts: Vec<Value>,
    pub redelivered: Vec<u64>,
    pub app_hook: String,
    pub dispatches: Vec<Value>,
    /// Each login's id and permission.
    pub people: BTreeMap<String, (i64, &'static str)>,
    pub protected: Vec<String>,
    pub log: String,
    /// The public key of the App, if there is one.
    pub app: Option<Vec<u8>>,
    /// Method and path of each call.
    pub calls: Vec<String>,
    pub mishaps: VecDeque<(&'static str, Mishap)>,
}

pub struct FakeGithub {
    pub url: String,
    state: Arc<Mutex<State>>,
    _server: Background,
}

impl FakeGithub {
    pub const TOKEN: &str = "ghp_fakeHostTokenOfTheTests0000000000000";
    /// Whose token it is.
    pub const OWNER: (&str, i64) = ("maintainer", 100);

    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let (server, url) = serve_bytes(move |request, body| api::answer(&shared, request, &body));
        *state.lock() = State {
            url: url.clone(),
            repositories: BTreeMap::from([(4242, REPOSITORY.to_owned())]),
            people: BTreeMap::from([(Self::OWNER.0.to_owned(), (Self::OWNER.1, "admin"))]),
            ..State::default()
        };
        Self { url, state, _server: server }
    }

    pub fn state(&self) -> MappedMutexGuard<'_, State> {
        MutexGuard::map(self.state.lock(), |state| state)
    }

    pub fn host(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    pub fn script(&self, call: &'static str, mishap: Mishap) {
        self.state().mishaps.push_back((call, mishap));
    }

    /// Connects it with the token, and returns the host's id.
    pub fn connect(&self, gate: &Gate) -> String {
        let host = json!({ "url": self.url, "kind": "github", "token": Self::TOKEN });
        id(&gate.admin().post("/api/v1/git-hosts", host).is(201))
    }

    /// Connects it, and registers the repository that the fixtures are about.
    pub fn registered(&self, gate: &Gate) -> Endpoint {
        self.connect(gate);
        gate.repository_at(&format!("{}/{REPOSITORY}", self.url))
    }

    /// Gives a user an account that may write, and returns it as deliveries name a sender.
    pub fn link(&self, gate: &Gate, user: &str, (login, number): (&str, i64)) -> Value {
        self.state().people.insert(login.to_owned(), (number, "write"));
        let account = json!({ "host": self.host(), "accountId": number, "login": login });
        gate.admin().post(&format!("/api/v1/users/{user}/accounts"), account).is(201);
        person(login, number)
    }

    /// Runs git on the repository itself.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.state().bare.git(arguments)
    }

    /// Makes the repository, with a broken program and a workflow on `main`, and returns that commit.
    pub fn fill(&self) -> String {
        self.state().bare.fill(".github/workflows/ci.yml")
    }

    pub fn branches(&self) -> Vec<String> {
        self.state().bare.branches()
    }

    /// An open pull request from `branch`, as deliveries and the API show it.
    pub fn pull_request(&self, branch: &str) -> Value {
        self.state().open_pull(&json!({ "head": branch, "base": "main", "title": "Some work" }))
    }

    /// Adds a review comment, and returns its id.
    pub fn review_comment(&self, pull: u64, user: &Value, body: &str, reply_to: Option<u64>) -> u64 {
        let comment =
            json!({ "user": user, "body": body, "path": "app.txt", "line": 1, "in_reply_to_id": reply_to });
        self.state().add_comment(&format!("pulls/{pull}/comments"), comment)["id"].as_u64().unwrap()
    }
}

pub fn person(login: &str, number: i64) -> Value {
    json!({ "login": login, "id": number, "type": if login.ends_with("[bot]") { "Bot" } else { "User" } })
}

/// A delivery about the fixtures' repository.
pub fn delivery(action: &str, sender: &Value, members: Value) -> String {
    super::with(json!({ "action": action, "sender": sender, "repository": fixtures::repository() }), members)
        .to_string()
}
