//! The `github.threads` step. Its `text` is fenced, since strangers wrote it and a model will read it.

use std::fmt::Write;

use super::prelude::*;
use super::repository::{MAX_THREADS, number, optional_number, quoted};
use crate::clients::git_host::{HostComment, Thread};
use crate::domain::git::markdown::{self, MAX_FENCED_CHARS};
use crate::domain::steps::github_threads::{GithubThreadsStep, Outputs};

impl Executor for GithubThreadsStep {
    /// A thread counts if a member has the last word in it, apart from strangers, whose words are left out.
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let repository = &work.repository().await?;
        let number = number(&self.number, scope)?;
        let bot = optional_number(self.bot_account_id.as_ref(), scope)?.and_then(|id| i64::try_from(id).ok());
        let is_heard = |remark: &&HostComment| work.is_by_member(remark) || bot == Some(remark.author.id);
        let is_ours = |remark: &&HostComment| markdown::written_by(&remark.body).is_some();
        let (mut text, mut ids) = (String::new(), Vec::new());
        for Thread { place, remarks } in repository.open_threads(number).await? {
            let last = remarks.iter().rfind(|remark| is_heard(remark) || is_ours(remark));
            let said: String =
                remarks.iter().filter(is_heard).map(|remark| quoted(repository.kind(), remark)).collect();
            let fits =
                ids.len() < MAX_THREADS && text.len() + place.len() + said.len() + 10 < MAX_FENCED_CHARS;
            if let (Some(first), true) = (remarks.first(), fits && last.is_some_and(|last| !is_ours(&last))) {
                write!(text, "On {place}\n{said}\n").ok();
                ids.push(first.id.to_string());
            }
        }
        let count = ids.len();
        let sign = repository.kind().words().sign;
        work.describe(format!("Read {} of {sign}{number}", counted(count as i64, "open thread")));
        let text =
            if count == 0 { "No thread is open.".to_owned() } else { markdown::fenced(text.trim_end()) };
        ids.retain(|_| repository.features().thread_replies);
        Ok(Outputs { count, ids: ids.join(","), text })
    }
}
