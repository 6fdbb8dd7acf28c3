//! What a command does besides when it is one of the shipped coding agents, or when its run is the agent's test.

use std::io::Read;
use std::path::Path;

use crate::clients::agents;
use crate::clients::sandbox::Job;
use crate::domain::agents::trial;
use crate::domain::commands::CommandConfig;
use crate::policy::coding_agent;
use crate::runner::steps::prelude::*;

impl Execution<'_> {
    fn is_trial(&self) -> bool {
        trial::is_trial(&self.run.automation_id)
    }

    /// The most that the command may cost in this run, given what it may cost in any other.
    pub(super) fn within_trial_budget(&self, registered: &CommandConfig, usual: Option<Usd>) -> Option<Usd> {
        if self.is_trial() { coding_agent::trial_budget(self.catalog, registered) } else { usual }
    }

    /// Puts the wrapper around a shipped agent, and gives a test the file to edit.
    pub(super) async fn prepare_agent(
        &self,
        mut job: Job,
        registered: &CommandConfig,
        task: Option<String>,
    ) -> StepResult<Job> {
        if self.is_trial() {
            let file = job.directory.join(trial::FILE);
            // An earlier attempt may have left a link of that name, which must not be written through.
            tokio::fs::remove_file(&file).await.ok();
            let written = tokio::fs::write(file, trial::FILE_TEXT).await;
            written.map_err(|error| format!("the file to edit could not be written: {error}"))?;
            job.env.push((agents::TEST_VARIABLE.to_owned(), "1".to_owned()));
        }
        let Some((agent, provider)) = registered.agent.clone().zip(registered.model_provider) else {
            return Ok(job);
        };
        let task = task.filter(|task| !task.trim().is_empty()).ok_or_else(|| {
            format!("{} was given no task; say what it should do in the step's input", agent.kind.title())
        })?;
        let wrapped = tokio::task::spawn_blocking(move || agents::wrap(job, &agent, provider, &task)).await;
        Ok(wrapped.map_err(|error| error.to_string())?.map_err(|error| error.to_string())?)
    }

    /// Why a command that exited with 0 has failed all the same, which is so if it left a test's files as they were.
    pub(super) async fn trial_fault(&self) -> Option<String> {
        if !self.is_trial() {
            return None;
        }
        let directory = self.app_state.run_directory(&self.run.id);
        let is_edited = tokio::task::spawn_blocking(move || is_edited(&directory)).await.unwrap_or(false);
        (!is_edited).then(|| {
            format!(
                "the agent ended without an error, but made no edit to {}. Read its answer in the log, and choose \
                 a model that can edit files",
                trial::FILE
            )
        })
    }
}

/// The agent may have left anything here, so only a regular file is read, and no more of it than is compared.
fn is_edited(directory: &Path) -> bool {
    let file = directory.join(trial::FILE);
    if !file.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return false;
    }
    let mut start = Vec::new();
    let most = trial::FILE_TEXT.len() as u64 + 1;
    let read = std::fs::File::open(file).and_then(|file| file.take(most).read_to_end(&mut start));
    read.is_ok() && start != trial::FILE_TEXT.as_bytes()
}
