//! Git hosts' deliveries made up on the spot, with the members that Sluicegate reads.

use serde_json::{Value, json};

use super::GITHUB_EVENT;
use super::request::WebhookRequest;
use crate::domain::time::Timestamp;

/// A made-up GitHub Actions run, from which a `workflow_run` delivery is built.
#[derive(Debug, Clone)]
pub(in crate::cli) struct WorkflowRun {
    pub repository: String,
    pub branch: String,
    pub id: u64,
    pub commit: String,
    /// The workflow's name and file name.
    pub workflow: (&'static str, &'static str),
    pub event: &'static str,
    pub conclusion: &'static str,
    pub pull_request: Option<usize>,
    /// The repository the code came from, if it is another.
    pub fork: Option<String>,
}

impl WorkflowRun {
    /// A failure after a push, of a run and a commit never seen before.
    pub fn failed(repository: &str, branch: &str) -> Self {
        Self {
            repository: repository.to_owned(),
            branch: branch.to_owned(),
            id: rand::random_range(10_000_000_000..100_000_000_000),
            commit: commit(),
            workflow: ("CI", "ci.yml"),
            event: "push",
            conclusion: "failure",
            pull_request: None,
            fork: None,
        }
    }

    pub fn call(&self, now: Timestamp) -> WebhookRequest {
        let (name, file) = self.workflow;
        let run = json!({
            "id": self.id,
            "name": name,
            "path": format!(".github/workflows/{file}"),
            "event": self.event,
            "status": "completed",
            "conclusion": self.conclusion,
            "run_attempt": 1,
            "head_branch": self.branch,
            "head_sha": self.commit,
            "head_repository": { "full_name": self.fork.as_ref().unwrap_or(&self.repository) },
            "pull_requests": Vec::from_iter(self.pull_request.map(|number| json!({ "number": number }))),
            "html_url": format!("https://git.example.com/{}/actions/runs/{}", self.repository, self.id),
            "actor": { "login": "developer" },
            "updated_at": now,
        });
        github("workflow_run", &self.repository, json!({ "action": "completed", "workflow_run": run }))
    }

    /// The same failure after a push, as GitLab tells of it.
    pub fn pipeline_call(&self, now: Timestamp) -> WebhookRequest {
        let pipeline = json!({
            "id": self.id,
            "ref": self.branch,
            "sha": self.commit,
            "source": "push",
            "status": "failed",
            "finished_at": now,
            "url": format!("https://git.example.com/{}/-/pipelines/{}", self.repository, self.id),
        });
        let body = json!({
            "object_kind": "pipeline",
            "object_attributes": pipeline,
            "project": { "path_with_namespace": self.repository, "default_branch": "main" },
            "user": { "username": "developer" },
        });
        WebhookRequest::of(body.to_string())
            .with("X-Gitlab-Event", "Pipeline Hook")
            .with("Idempotency-Key", delivery_id())
    }
}

/// The repository has no numeric id: a registered one would remember it, and then not know its real deliveries.
pub(in crate::cli) fn github(event: &str, repository: &str, mut body: Value) -> WebhookRequest {
    body["repository"] = json!({ "full_name": repository, "default_branch": "main" });
    body["sender"] = json!({ "login": "developer" });
    WebhookRequest::of(body.to_string()).with(GITHUB_EVENT, event).with("X-GitHub-Delivery", delivery_id())
}

pub(in crate::cli) fn commit() -> String {
    hex::encode(rand::random::<[u8; 20]>())
}

pub(super) fn delivery_id() -> String {
    let id = commit();
    [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..32]].join("-")
}
