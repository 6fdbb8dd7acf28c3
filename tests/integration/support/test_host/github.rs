//! The fake GitHub as a `TestHost`. It delivers to the webhook that the server created on it.

use super::{DEVELOPER, RunOf, SeenPullRequest, TestHost, bodies, connect_and_import};
use crate::support::fixtures::{REPOSITORY, failed_run};
use crate::support::github::{FakeGithub, delivery, person};
use crate::support::{Endpoint, Gate, Value, json, text, with};

fn developer() -> Value {
    person(DEVELOPER, 1)
}

impl FakeGithub {
    fn now(&self) -> String {
        self.state().clock.as_ref().unwrap().now().format("%Y-%m-%dT%H:%M:%SZ")
    }

    #[track_caller]
    fn deliver(&self, event: &str, body: String) {
        let (hook, clock) = {
            let state = self.state();
            (state.hooks[0].clone(), state.clock.clone().unwrap())
        };
        assert!(hook["events"].as_array().unwrap().contains(&json!(event)), "{hook} does not take {event}");
        let view =
            json!({ "id": "", "webhookUrl": hook["config"]["url"], "secret": hook["config"]["secret"] });
        let reply = Endpoint::of(view, &clock).github(event, body).send();
        assert!(reply.status < 300, "{}", reply.text);
    }

    /// Changes a pull request's members, and returns it as it then is.
    fn change_pull(&self, number: u64, changes: Value) -> Value {
        let mut state = self.state();
        let at = state.pulls.iter().position(|pull| pull["number"] == number).unwrap();
        let changed = state.current(&with(state.pulls[at].clone(), changes));
        state.pulls[at] = changed.clone();
        changed
    }

    fn end_pull(&self, number: u64, merged: bool) {
        let now = self.now();
        let ended = json!({ "state": "closed", "merged": merged, "merged_at": merged.then_some(&now), "closed_at": now, "updated_at": now });
        let members = json!({ "number": number, "pull_request": self.change_pull(number, ended) });
        self.deliver("pull_request", delivery("closed", &developer(), members));
    }
}

impl TestHost for FakeGithub {
    fn import(&self, gate: &Gate) -> String {
        self.fill();
        self.state().clock = Some(gate.clock.clone());
        self.state().people.insert(DEVELOPER.to_owned(), (1, "write"));
        connect_and_import(
            gate,
            json!({ "url": self.url, "kind": "github", "token": Self::TOKEN }),
            REPOSITORY,
        )
    }

    fn label_issue(&self, title: &str, body: &str, label: &str) -> u64 {
        let (number, label) = (self.state().issues.len() as u64 + 1, json!({ "name": label }));
        let issue = json!({
            "number": number, "state": "open", "title": title, "body": body, "labels": [label], "user": developer(),
            "html_url": format!("{}/{REPOSITORY}/issues/{number}", self.url), "updated_at": self.now(),
        });
        self.state().issues.push(issue.clone());
        self.deliver("issues", delivery("labeled", &developer(), json!({ "issue": issue, "label": label })));
        number
    }

    fn push(&self, branch: &str, path: &str, contents: &str) -> String {
        self.state().bare.commit(branch, path, contents)
    }

    fn open_pull_request(&self, branch: &str) -> u64 {
        self.pull_request(branch)["number"].as_u64().unwrap()
    }

    fn fail_run(&self, of: RunOf<'_>, log: &str) {
        let (event, branch, pulls) = match of {
            RunOf::Branch(branch) => ("push", branch.to_owned(), json!([])),
            RunOf::PullRequest(number) => {
                let pull = self.change_pull(number, json!({}));
                let listed = json!([{ "number": number, "head": pull["head"], "base": pull["base"] }]);
                ("pull_request", text(&pull["head"]["ref"]).to_owned(), listed)
            }
        };
        let mut state = self.state();
        state.log = log.to_owned();
        state.runs += 1;
        let mut failed = failed_run(state.runs, &branch, &state.bare.head_of(&branch).unwrap());
        let url = format!("{}/{REPOSITORY}/actions/runs/{}", self.url, state.runs);
        drop(state);
        let members = json!({ "event": event, "pull_requests": pulls, "html_url": url });
        failed["workflow_run"] = with(failed["workflow_run"].take(), members);
        self.deliver("workflow_run", delivery("completed", &developer(), failed));
    }

    fn request_changes(&self, pull: u64, body: &str) {
        let review = json!({ "id": rand::random::<u32>(), "state": "changes_requested", "body": body, "user": developer() });
        let members = json!({ "pull_request": self.change_pull(pull, json!({})), "review": review });
        self.deliver("pull_request_review", delivery("submitted", &developer(), members));
    }

    fn merge(&self, pull: u64) {
        self.end_pull(pull, true);
    }

    fn close(&self, pull: u64) {
        self.end_pull(pull, false);
    }

    fn issue_comments(&self, issue: u64) -> Vec<String> {
        let on = format!("issues/{issue}/comments");
        bodies(self.state().comments.iter().filter(|comment| comment["on"] == on))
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
