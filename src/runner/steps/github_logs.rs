//! The `github.logs` step. Its `text` is fenced, since strangers wrote it and a model will read it.

use std::fmt::Write;

use super::prelude::*;
use super::repository::{number, optional_number};
use crate::domain::git::logs;
use crate::domain::git::markdown::{self, MAX_FENCED_CHARS};
use crate::domain::redactor::Redactor;
use crate::domain::steps::github_logs::{GithubLogsStep, Outputs};

const MAX_JOBS: usize = 5;

impl Executor for GithubLogsStep {
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let repository = &work.repository().await?;
        let run = number(&self.run, scope)?;
        let jobs = repository.failed_jobs(run, optional_number(self.attempt.as_ref(), scope)?).await?;
        let read = &jobs[..jobs.len().min(MAX_JOBS)];
        let (redactor, mut text) = (Redactor::new([repository.token()]), String::new());
        for job in read {
            let share = MAX_FENCED_CHARS / read.len() - 500;
            let log = repository.log(job).await?.map(|log| logs::excerpt(&redactor.text(&log), share));
            let step =
                job.step.as_ref().map_or(String::new(), |step| format!(", in the step {}", clip(step, 150)));
            let log = log
                .unwrap_or_else(|| "The host has deleted its log, or offers no way to read it.".to_owned());
            write!(text, "The job {} failed{step}:\n{log}\n\n", clip(&job.name, 150)).ok();
        }
        if jobs.is_empty() {
            text.push_str(
                "The host lists no failed job. The workflow itself may be at fault, or it was run again.",
            );
        }
        let count = counted(read.len() as i64, "failed job");
        work.describe(format!("Read the logs of {count} of {} {run}", repository.kind().words().run));
        let names: Vec<String> = jobs.iter().take(50).map(|job| clip(&job.name, 150)).collect();
        Ok(Outputs { jobs: names.join(", "), text: markdown::fenced(text.trim_end()) })
    }
}
