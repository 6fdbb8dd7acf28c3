//! A real Gitea as a `TestHost`. It delivers its own webhooks, and the test plays its Actions runner.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tempfile::TempDir;

use super::{DEVELOPER, RunOf, SeenPullRequest, TestHost, bodies, connect_and_import};
use crate::support::bare::FILES;
use crate::support::gitea::Gitea;
use crate::support::gitea_runner::{Runner, WORKFLOW};
use crate::support::{Gate, PASSWORD, Reply, Value, eventually, json, text};

impl Gitea {
    /// The API path of the repository that `import` makes.
    pub const SHOP: &str = "/repos/robot/shop";

    fn as_developer(&self, method: &str, path: &str, body: Value) -> Reply {
        self.call(DEVELOPER, method, &format!("{}{path}", Self::SHOP), body)
    }

    #[track_caller]
    fn list(&self, path: &str) -> Vec<Value> {
        self.as_developer("GET", path, Value::Null).is(200).as_array().cloned().unwrap_or_default()
    }

    /// Opens a pull request with a branch's commits by pushing them to `refs/for/main`, and returns its number.
    pub fn open_branchless_pull_request(&self, branch: &str) -> u64 {
        let (clone, url) = (TempDir::new().unwrap(), format!("{}/robot/shop.git", self.url));
        let basic = STANDARD.encode(format!("{DEVELOPER}:{PASSWORD}"));
        let header = format!("http.extraHeader=Authorization: Basic {basic}");
        let mapping = format!("{branch}:refs/for/main/idea");
        for arguments in
            [["clone", "--bare", url.as_str(), "."], ["push", "--quiet", url.as_str(), mapping.as_str()]]
        {
            let mut git = Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(clone.path());
            let output = git.args(["-c", header.as_str()]).args(arguments).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        self.pull_requests().last().unwrap().number
    }
}

impl TestHost for Gitea {
    fn import(&self, gate: &Gate) -> String {
        let repository =
            json!({ "name": "shop", "private": true, "auto_init": true, "default_branch": "main" });
        self.call(Self::ADMIN, "POST", "/user/repos", repository).is(201);
        self.collaborator(Self::SHOP, DEVELOPER);
        let create = |(path, contents): (&str, &str)| json!({ "operation": "create", "path": path, "content": STANDARD.encode(contents) });
        let files =
            Vec::from_iter(FILES.into_iter().chain([(".gitea/workflows/ci.yml", WORKFLOW)]).map(create));
        self.as_developer("POST", "/contents", json!({ "files": files, "message": "Begin" })).is(201);
        connect_and_import(
            gate,
            json!({ "url": self.url, "kind": "gitea", "token": self.token() }),
            "robot/shop",
        )
    }

    fn label_issue(&self, title: &str, body: &str, label: &str) -> u64 {
        if !self.list("/labels").iter().any(|known| known["name"] == label) {
            self.as_developer("POST", "/labels", json!({ "name": label, "color": "#336699" })).is(201);
        }
        let issue = self.as_developer("POST", "/issues", json!({ "title": title, "body": body })).is(201);
        let number = issue["number"].as_u64().unwrap();
        self.as_developer("POST", &format!("/issues/{number}/labels"), json!({ "labels": [label] })).is(200);
        number
    }

    fn push(&self, branch: &str, path: &str, contents: &str) -> String {
        let from = if self.branches().iter().any(|known| known == branch) { branch } else { "main" };
        let there = self.as_developer("GET", &format!("/contents/{path}?ref={from}"), Value::Null);
        let operation = if there.status == 200 { "update" } else { "create" };
        let file = json!({ "operation": operation, "path": path, "sha": there.json["sha"], "content": STANDARD.encode(contents) });
        let change = json!({ "files": [file], "message": "Some work", "branch": from, "new_branch": branch });
        text(&self.as_developer("POST", "/contents", change).is(201)["commit"]["sha"]).to_owned()
    }

    fn open_pull_request(&self, branch: &str) -> u64 {
        let new = json!({ "head": branch, "base": "main", "title": "Some work" });
        self.as_developer("POST", "/pulls", new).is(201)["number"].as_u64().unwrap()
    }

    fn fail_run(&self, of: RunOf<'_>, log: &str) {
        let (git_ref, commit) = match of {
            RunOf::Branch(branch) => (
                format!("refs/heads/{branch}"),
                self.get(&format!("{}/branches/{branch}", Self::SHOP))["commit"]["id"].take(),
            ),
            RunOf::PullRequest(number) => (
                format!("refs/pull/{number}/head"),
                self.get(&format!("{}/pulls/{number}", Self::SHOP))["head"]["sha"].take(),
            ),
        };
        self.runner.get_or_init(|| Runner::register(self, Self::SHOP)).fail(&git_ref, text(&commit), log);
    }

    fn request_changes(&self, pull: u64, body: &str) {
        let review = json!({ "event": "REQUEST_CHANGES", "body": body });
        self.as_developer("POST", &format!("/pulls/{pull}/reviews"), review).is(200);
    }

    /// Gitea merges no draft, and nothing that it is still checking for conflicts.
    fn merge(&self, pull: u64) {
        let path = format!("/pulls/{pull}");
        let found = self.as_developer("GET", &path, Value::Null).is(200);
        self.as_developer(
            "PATCH",
            &path,
            json!({ "title": text(&found["title"]).trim_start_matches("WIP: ") }),
        )
        .is(201);
        eventually("Gitea to merge", || {
            (self.as_developer("POST", &format!("{path}/merge"), json!({ "Do": "merge" })).status == 200)
                .then_some(())
        });
    }

    fn close(&self, pull: u64) {
        self.as_developer("PATCH", &format!("/pulls/{pull}"), json!({ "state": "closed" })).is(201);
    }

    fn issue_comments(&self, issue: u64) -> Vec<String> {
        bodies(&self.list(&format!("/issues/{issue}/comments")))
    }

    fn pull_request_comments(&self, pull: u64) -> Vec<String> {
        self.issue_comments(pull)
    }

    fn pull_requests(&self) -> Vec<SeenPullRequest> {
        let mut all = Vec::from_iter(self.list("/pulls?state=all").iter().map(SeenPullRequest::read));
        all.sort_by_key(|pull| pull.number);
        all
    }

    fn branches(&self) -> Vec<String> {
        let mut names =
            Vec::from_iter(self.list("/branches").iter().map(|branch| text(&branch["name"]).to_owned()));
        names.sort();
        names
    }

    fn file(&self, branch: &str, path: &str) -> Option<String> {
        let found = self.as_developer("GET", &format!("/raw/{path}?ref={branch}"), Value::Null);
        (found.status == 200).then_some(found.text)
    }
}
