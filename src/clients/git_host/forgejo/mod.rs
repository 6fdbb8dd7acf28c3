//! Forgejo, which is called as Gitea is in everything but its workflow runs.

use async_trait::async_trait;

use super::Repository;
use super::answers::FailedJob;
use super::gitea::{Actions, Gitea};
use super::session::unexpected_response;
use crate::clients::prelude::*;

pub(super) const RUN_EVENT: &str = "action_run_failure";
/// How far back the tasks of a run are looked for, in pages of 50.
const MAX_TASK_PAGES: usize = 10;

pub(super) static FORGEJO: Gitea = Gitea { hook_type: "forgejo", actions: &ForgejoActions };

struct ForgejoActions;

#[async_trait]
impl Actions for ForgejoActions {
    fn run_events(&self) -> &'static [&'static str] {
        &[RUN_EVENT]
    }

    /// The jobs come as a bare list without pages, and without their steps.
    async fn failed_jobs(&self, repository: &Repository, run: u64) -> ClientResult<Vec<FailedJob>> {
        match repository.session.find(&repository.path(format!("/actions/runs/{run}/jobs"))).await? {
            Some(jobs) => Ok(jobs
                .as_array()
                .ok_or_else(unexpected_response)?
                .iter()
                .filter_map(read_failed_job)
                .collect()),
            None => failed_tasks(repository, run).await,
        }
    }
}

/// Before version 16, Forgejo lists only the tasks of the whole repository, newest first, and serves no log. A task
/// is one attempt at a job, and names its run by the run's number.
async fn failed_tasks(repository: &Repository, run: u64) -> ClientResult<Vec<FailedJob>> {
    let found = repository.session.get(&repository.path(format!("/actions/runs/{run}"))).await?;
    let number = found["index_in_repo"].as_u64().ok_or_else(unexpected_response)?;
    let mut latest: Vec<Value> = Vec::new();
    for page in 1..=MAX_TASK_PAGES {
        let path = repository.path(format!("/actions/tasks?limit=50&page={page}"));
        let listed = repository.session.get_optional(&path).await?.unwrap_or_default();
        let Some(tasks) = listed["workflow_runs"].as_array().filter(|tasks| !tasks.is_empty()) else { break };
        for task in tasks {
            if task["run_number"] == number && !latest.iter().any(|known| known["name"] == task["name"]) {
                latest.push(task.clone());
            }
        }
    }
    Ok(latest.iter().rev().filter_map(read_failed_job).collect())
}

fn read_failed_job(job: &Value) -> Option<FailedJob> {
    let id = job["id"].as_u64().filter(|_| job["status"] == "failure")?;
    Some(FailedJob { id, name: plain(&job["name"]), step: None })
}
