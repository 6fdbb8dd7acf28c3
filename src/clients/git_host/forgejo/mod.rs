//! Forgejo, which is called as Gitea is in everything but its workflow runs.

use async_trait::async_trait;

use super::Repository;
use super::answers::FailedJob;
use super::gitea::{Actions, Gitea};
use crate::clients::prelude::*;

pub(super) static FORGEJO: Gitea = Gitea { hook_type: "forgejo", actions: &ForgejoActions };

struct ForgejoActions;

#[async_trait]
impl Actions for ForgejoActions {
    fn run_event(&self) -> &'static str {
        "action_run_failure"
    }

    /// The jobs come as a bare list without pages, and without their steps.
    async fn failed_jobs(&self, repository: &Repository, run: u64) -> ClientResult<Vec<FailedJob>> {
        let jobs = repository.session.get(&repository.path(format!("/actions/runs/{run}/jobs"))).await?;
        Ok(jobs.as_array().into_iter().flatten().filter_map(read_failed_job).collect())
    }
}

fn read_failed_job(job: &Value) -> Option<FailedJob> {
    let id = job["id"].as_u64().filter(|_| job["status"] == "failure")?;
    Some(FailedJob { id, name: plain(&job["name"]), step: None })
}
