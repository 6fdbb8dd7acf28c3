//! The workflow runs of Gitea Actions. A Forgejo passes for a Gitea in all else, so it may be connected as one.

use async_trait::async_trait;

use super::Actions;
use crate::clients::git_host::answers::FailedJob;
use crate::clients::git_host::{Repository, forgejo};
use crate::clients::prelude::*;

pub(super) struct GiteaActions;

#[async_trait]
impl Actions for GiteaActions {
    /// Each of the two ignores the other's event.
    fn run_events(&self) -> &'static [&'static str] {
        &["workflow_run", forgejo::RUN_EVENT]
    }

    async fn failed_jobs(&self, repository: &Repository, run: u64) -> ClientResult<Vec<FailedJob>> {
        let path = repository.path(format!("/actions/runs/{run}/jobs"));
        // Forgejo gives a bare list, or has no such route.
        match repository.session.find(&path).await? {
            Some(Value::Object(_)) => repository.session.pages(&path, "/jobs", read_failed_job).await,
            _ => forgejo::FORGEJO.actions.failed_jobs(repository, run).await,
        }
    }
}

fn read_failed_job(job: &Value) -> Option<FailedJob> {
    let has_failed = |part: &Value| part["conclusion"] == "failure";
    let id = job["id"].as_u64().filter(|_| has_failed(job))?;
    let steps = job["steps"].as_array().map_or(&[][..], Vec::as_slice);
    // Gitea 1.25 lists no steps, and some versions give every step its job's conclusion, which singles out none.
    let is_telling = steps.len() == 1 || !steps.iter().all(has_failed);
    let step = steps.iter().find(|step| is_telling && has_failed(step));
    Some(FailedJob { id, name: plain(&job["name"]), step: step.map(|step| plain(&step["name"])) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_named_only_if_the_host_singles_it_out() {
        let named = |conclusions: &[&str]| {
            let step = |(at, conclusion): (usize, &&str)| json!({ "name": at.to_string(), "conclusion": conclusion });
            let steps: Value = conclusions.iter().enumerate().map(step).collect();
            read_failed_job(&json!({ "id": 1, "conclusion": "failure", "steps": steps })).unwrap().step
        };
        assert_eq!(named(&["success", "failure", "cancelled"]).as_deref(), Some("1"));
        assert_eq!(named(&["failure"]).as_deref(), Some("0"));
        assert_eq!(named(&["failure", "failure", "failure"]), None);
        assert_eq!(named(&[]), None);
    }
}
