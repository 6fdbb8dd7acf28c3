//! Plays a runner of Gitea Actions over the Connect protocol, so that a real Gitea reports a real failed run.

use parking_lot::Mutex;

use super::gitea::Gitea;
use super::{Request, Value, eventually, json, text};

/// The workflow whose one job the runner takes. Its second step is the one that fails.
pub const WORKFLOW: &str = "name: CI\non: [push, pull_request]\njobs:\n  test:\n    runs-on: played\n    steps:\n      \
    - { name: Set up, run: make }\n      - { name: Run tests, run: make test }\n      - { name: Pack, run: make dist }\n";
const AT: &str = "2026-03-10T12:00:00Z";

pub struct Runner {
    url: String,
    /// Its id and token, as Gitea gave them.
    registered: Value,
    /// The tasks that it was handed while it waited for another.
    taken: Mutex<Vec<Value>>,
}

impl Runner {
    pub fn register(gitea: &Gitea, repository: &str) -> Self {
        let path = format!("{repository}/actions/runners/registration-token");
        let token = gitea.call(Gitea::ADMIN, "POST", &path, Value::Null).is(200)["token"].take();
        let url = format!("{}/api/actions/runner.v1.RunnerService", gitea.url);
        let mut runner =
            Self { url, registered: json!({ "uuid": "", "token": "" }), taken: Mutex::default() };
        runner.registered =
            runner.call("Register", json!({ "name": "played", "token": token }))["runner"].take();
        runner.call("Declare", json!({ "version": "v1", "labels": ["played"] }));
        runner
    }

    #[track_caller]
    fn call(&self, procedure: &str, body: Value) -> Value {
        Request::new("POST", format!("{}/{procedure}", self.url))
            .header("content-type", "application/json")
            .header("x-runner-uuid", text(&self.registered["uuid"]))
            .header("x-runner-token", text(&self.registered["token"]))
            .body(body.to_string())
            .send()
            .is(200)
    }

    /// Takes tasks until it has the one for this commit on this ref, and returns that task's id.
    fn task_for(&self, git_ref: &str, commit: &str) -> Value {
        eventually("Gitea to hand out the job", || {
            let mut taken = self.taken.lock();
            taken.extend(self.call("FetchTask", json!({})).get("task").cloned());
            let is_it = |task: &Value| task["context"]["ref"] == git_ref && task["context"]["sha"] == commit;
            let at = taken.iter().rposition(is_it)?;
            Some(taken.remove(at)["id"].take())
        })
    }

    pub fn fail(&self, git_ref: &str, commit: &str, log: &str) {
        let task = self.task_for(git_ref, commit);
        let rows = Vec::from_iter(log.lines().map(|line| json!({ "time": AT, "content": line })));
        self.call("UpdateLog", json!({ "taskId": task, "index": 0, "rows": rows, "noMore": true }));
        let steps = json!([
            { "id": 0, "result": "RESULT_SUCCESS", "startedAt": AT, "stoppedAt": AT },
            { "id": 1, "result": "RESULT_FAILURE", "startedAt": AT, "stoppedAt": AT, "logLength": rows.len() },
            { "id": 2, "result": "RESULT_CANCELLED" },
        ]);
        let state = json!({ "id": task, "result": "RESULT_FAILURE", "startedAt": AT, "stoppedAt": AT, "steps": steps });
        self.call("UpdateTask", json!({ "state": state }));
    }
}
