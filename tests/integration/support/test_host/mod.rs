//! What people do on a git host and what they see there, in the same words for every kind of host.

mod gitea;
mod github;

use super::{Gate, Value, id, json, text};

/// The login of the account that labels and reviews. It may write, and is linked to the cast's member.
pub const DEVELOPER: &str = "dev";

/// What a failed run was started by.
#[derive(Debug, Clone, Copy)]
pub enum RunOf<'a> {
    /// The latest push to this branch.
    Branch(&'a str),
    /// The latest commit of this pull request.
    PullRequest(u64),
}

#[derive(Debug, Clone)]
pub struct SeenPullRequest {
    pub number: u64,
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub open: bool,
}

/// A git host with one repository. What a call delivers to the server may arrive after the call has returned.
pub trait TestHost {
    /// Makes a private repository whose `main` has `bare::FILES` and a workflow, connects the host, imports the
    /// repository with its webhook, and links `DEVELOPER`. It returns the connection's id.
    fn import(&self, gate: &Gate) -> String;

    /// Opens an issue, has `DEVELOPER` label it, and returns its number.
    fn label_issue(&self, title: &str, body: &str, label: &str) -> u64;

    /// Commits a file to a branch, which is made from `main` if need be, and returns the commit.
    fn push(&self, branch: &str, path: &str, contents: &str) -> String;

    /// Has `DEVELOPER` open a pull request into `main`, and returns its number.
    fn open_pull_request(&self, branch: &str) -> u64;

    /// Fails the job `test` with this log. A commit's run can fail only once.
    fn fail_run(&self, of: RunOf<'_>, log: &str);

    fn request_changes(&self, pull: u64, body: &str);

    fn merge(&self, pull: u64);

    fn close(&self, pull: u64);

    fn issue_comments(&self, issue: u64) -> Vec<String>;

    fn pull_request_comments(&self, pull: u64) -> Vec<String>;

    /// Lists them oldest first, whether open or not.
    fn pull_requests(&self) -> Vec<SeenPullRequest>;

    fn branches(&self) -> Vec<String>;

    fn file(&self, branch: &str, path: &str) -> Option<String>;
}

impl SeenPullRequest {
    /// Reads one as GitHub, Gitea and Forgejo show it.
    pub fn read(pull: &Value) -> Self {
        let [branch, base, title, body] =
            [&pull["head"]["ref"], &pull["base"]["ref"], &pull["title"], &pull["body"]]
                .map(|member| member.as_str().unwrap_or_default().to_owned());
        let (number, draft, open) =
            (pull["number"].as_u64().unwrap(), pull["draft"] == true, pull["state"] == "open");
        Self { number, branch, base, title, body, draft, open }
    }
}

/// Does the server's side of `TestHost::import` through its API. `host` is the body that connects the host.
#[track_caller]
pub fn connect_and_import(gate: &Gate, host: Value, repository: &str) -> String {
    let account = json!({ "host": host["url"], "login": DEVELOPER });
    let import =
        format!("/api/v1/git-hosts/{}/import", id(&gate.admin().post("/api/v1/git-hosts", host).is(201)));
    let imported =
        gate.admin().post(&import, json!({ "teamId": gate.cast.team, "repositories": [repository] })).is(200);
    assert_eq!(imported["items"][0]["webhookCreated"], true, "{imported}");
    gate.admin().post(&format!("/api/v1/users/{}/accounts", gate.cast.member.id), account).is(201);
    text(&imported["items"][0]["connectionId"]).to_owned()
}

/// The text of each comment in a list.
pub fn bodies<'a>(comments: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    comments.into_iter().map(|comment| text(&comment["body"]).to_owned()).collect()
}
