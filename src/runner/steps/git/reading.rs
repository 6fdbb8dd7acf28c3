//! The steps that read from the host. Each gives its `text` fenced, since it is strangers' and bound for a model.

use std::fmt::Write;
use std::time::Duration;

use serde_json::json;

use super::writing::MAX_THREADS;
use super::{number, optional_number};
use crate::clients::Recourse;
use crate::clients::git_host::{Remark, Spot, Thread};
use crate::domain::git::markdown::{self, MAX_FENCED_CHARS};
use crate::domain::git::{HostKind, logs};
use crate::domain::placeholder::Scope;
use crate::domain::redactor::Redactor;
use crate::domain::steps::{AwaitMerge, Issue, Logs, Threads};
use crate::domain::text::{clip, counted, plain};
use crate::policy::actors;
use crate::runner::work::{Executed, Halt, Work};

const MAX_JOBS: usize = 5;
const MAX_COMMENTS: usize = 10;
const LOOK_FOR_MERGE_EVERY: Duration = Duration::from_mins(10);

fn quoted(remark: &Remark) -> String {
    format!("{}: {}\n", remark.author.login, markdown::visible(&remark.body))
}

impl Work<'_> {
    pub(super) async fn read_logs(&mut self, spec: &Logs, scope: &Scope<'_>) -> Executed {
        let repository = &self.repository().await?;
        let run = number(&spec.run, scope)?;
        let jobs = repository.failed_jobs(run, optional_number(spec.attempt.as_ref(), scope)?).await?;
        let read = &jobs[..jobs.len().min(MAX_JOBS)];
        let (redactor, mut text) = (Redactor::new([repository.token()]), String::new());
        for job in read {
            let share = MAX_FENCED_CHARS / read.len() - 500;
            let log = repository.log(job).await?.map(|log| logs::excerpt(&redactor.text(&log), share));
            let step = job
                .step
                .as_ref()
                .map(|step| format!(", in the step {}", clip(step, 150)))
                .unwrap_or_default();
            let log = log.unwrap_or_else(|| "The host no longer has its log.".to_owned());
            write!(text, "The job {} failed{step}:\n{log}\n\n", clip(&job.name, 150)).ok();
        }
        if jobs.is_empty() {
            text.push_str("No job failed, so the workflow itself may be at fault.");
        }
        self.describe(format!(
            "Read the logs of {} of workflow run {run}",
            counted(read.len() as i64, "failed job")
        ));
        let names: Vec<String> = jobs.iter().take(50).map(|job| clip(&job.name, 150)).collect();
        Ok(json!({ "jobs": names.join(", "), "text": markdown::fenced(text.trim_end()) }))
    }

    /// Whether a team that has the repository knows the author, and it is not our own comment.
    fn is_members(&self, remark: &Remark) -> bool {
        let known = |connection| actors::member(self.catalog, connection, &remark.author).is_ok();
        self.connection().is_ok_and(known) && markdown::written_by(&remark.body).is_none()
    }

    pub(super) async fn read_host_issue(&mut self, spec: &Issue, scope: &Scope<'_>) -> Executed {
        let repository = &self.repository().await?;
        let number = number(&spec.number, scope)?;
        let issue = repository.issue(number).await?;
        let mut comments = repository.comments(&Spot::Conversation(number)).await?;
        comments.retain(|remark| self.is_members(remark));
        let latest = &comments[comments.len().saturating_sub(MAX_COMMENTS)..];
        let (title, body) = (clip(&plain(&issue["title"]), 300), markdown::visible(&plain(&issue["body"])));
        let text = format!("{title}\n\n{body}\n\n{}", latest.iter().map(quoted).collect::<String>());
        self.describe(format!(
            "Read issue #{number}, with {} by members",
            counted(latest.len() as i64, "comment")
        ));
        Ok(
            json!({ "title": title, "state": issue["state"], "url": issue["html_url"], "text": markdown::fenced(text.trim_end()) }),
        )
    }

    /// A thread counts if a member has the last word in it, apart from strangers, whose words are left out.
    pub(super) async fn read_threads(&mut self, spec: &Threads, scope: &Scope<'_>) -> Executed {
        let repository = &self.repository().await?;
        let number = number(&spec.number, scope)?;
        let bot = optional_number(spec.bot_account_id.as_ref(), scope)?.and_then(|id| i64::try_from(id).ok());
        let is_heard = |remark: &&Remark| self.is_members(remark) || bot == Some(remark.author.id);
        let is_ours = |remark: &&Remark| markdown::written_by(&remark.body).is_some();
        let (mut text, mut ids) = (String::new(), Vec::new());
        for Thread { place, remarks } in repository.open_threads(number).await? {
            let last = remarks.iter().rfind(|remark| is_heard(remark) || is_ours(remark));
            let said: String = remarks.iter().filter(is_heard).map(quoted).collect();
            let fits =
                ids.len() < MAX_THREADS && text.len() + place.len() + said.len() + 10 < MAX_FENCED_CHARS;
            if let (Some(first), true) = (remarks.first(), fits && last.is_some_and(|last| !is_ours(&last))) {
                write!(text, "On {place}\n{said}\n").ok();
                ids.push(first.id.to_string());
            }
        }
        let count = ids.len();
        self.describe(format!("Read {} of #{number}", counted(count as i64, "open thread")));
        let text =
            if count == 0 { "No thread is open.".to_owned() } else { markdown::fenced(text.trim_end()) };
        // Only GitHub takes replies.
        ids.retain(|_| repository.kind() == HostKind::GitHub);
        Ok(json!({ "count": count, "ids": ids.join(","), "text": text }))
    }

    pub(super) async fn await_merge(&mut self, spec: &AwaitMerge, scope: &Scope<'_>) -> Executed {
        let (number, now) = (number(&spec.number, scope)?, scope.now);
        let until =
            *self.record.state.0.until.get_or_insert(now + Duration::from_secs(spec.timeout_seconds.into()));
        let (host, name) = self.host()?;
        let pull = match async { host.open(&name).await?.pull_request(number).await }.await {
            // Over days the host will be away now and then, which must not use up the step's attempts.
            Err(fault) if fault.recourse != Recourse::None && now < until => None,
            other => Some(other?),
        };
        let (state, words) = match pull {
            Some(pull) if pull.merged => ("merged", "was merged"),
            Some(pull) if !pull.open => ("closed", "was closed without a merge"),
            _ if now >= until => ("open", "was not merged in time"),
            _ => {
                self.describe(format!("Wait for pull request #{number} to be merged"));
                return Err(Halt::Waiting(until.min(now + LOOK_FOR_MERGE_EVERY)));
            }
        };
        self.describe(format!("Pull request #{number} {words}"));
        Ok(json!({ "merged": state == "merged", "state": state }))
    }
}
