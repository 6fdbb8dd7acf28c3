//! The steps that work on the run's repository, with its host's credential.

mod checkout;
mod publish;
mod reading;
mod writing;

use crate::clients::git_host::{Host, Repository};
use crate::domain::git::{RepositoryName, is_branch, is_commit};
use crate::domain::placeholder::{Landing, Scope, Text};
use crate::domain::steps::{Git, Step};
use crate::domain::text::clip;
use crate::policy::launch;
use crate::runner::work::{Executed, Halt, Work};
use crate::store::models::Connection;

pub(in crate::runner) use self::checkout::checkout_directory;

impl<'a> Work<'a> {
    pub(super) async fn git(&mut self, step: &Step, git: &Git, scope: &Scope<'_>) -> Executed {
        match git {
            Git::Checkout(checkout) => self.check_out(checkout, scope).await,
            Git::Publish(publish) => self.publish(step, publish, scope).await,
            Git::Comment(comment) => self.comment(step, comment, scope).await,
            Git::Dispatch(dispatch) => self.dispatch(step, dispatch, scope).await,
            Git::Logs(logs) => self.read_logs(logs, scope).await,
            Git::Issue(issue) => self.read_host_issue(issue, scope).await,
            Git::Threads(threads) => self.read_threads(threads, scope).await,
            Git::AwaitMerge(wait) => self.await_merge(wait, scope).await,
        }
    }

    /// Sharing can end, and a repository be switched off, while a run goes on.
    fn connection(&self) -> Result<&'a Connection, String> {
        let id = self.run.target_connection_id.as_ref().ok_or("the run has no repository to act on")?;
        let connection =
            launch::repository(self.catalog, self.grants().team, id).map_err(|problem| problem.detail)?;
        launch::require_active(connection).map(|()| connection).map_err(|problem| problem.detail)
    }

    fn host(&self) -> Result<(Host, RepositoryName), String> {
        let connection = self.connection()?;
        let access = self.catalog.host_called(&connection.host)?.access(&self.app_state.vault)?;
        Ok((Host { access, now: self.app_state.clock.now() }, connection.name_on_host()))
    }

    async fn repository(&self) -> Result<Repository, Halt> {
        let (host, name) = self.host()?;
        Ok(host.open(&name).await?)
    }
}

/// `None` if there is no text, or it renders empty.
fn filled(text: Option<&Text>, scope: &Scope<'_>) -> Result<Option<String>, Halt> {
    let rendered = text.map(|text| text.render(scope, Landing::Header)).transpose()?;
    Ok(rendered.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

fn is_not(text: &str, what: &str) -> Halt {
    format!("`{}` is not {what}", clip(text, 100)).into()
}

fn as_number(text: &str) -> Result<u64, Halt> {
    text.trim().trim_start_matches('#').parse().map_err(|_| is_not(text, "a number"))
}

fn optional_number(text: Option<&Text>, scope: &Scope<'_>) -> Result<Option<u64>, Halt> {
    filled(text, scope)?.as_deref().map(as_number).transpose()
}

fn number(text: &Text, scope: &Scope<'_>) -> Result<u64, Halt> {
    optional_number(Some(text), scope)?.ok_or_else(|| format!("{text} has no value in this run").into())
}

fn branch(text: Option<&Text>, scope: &Scope<'_>) -> Result<Option<String>, Halt> {
    let short = filled(text, scope)?.map(|name| name.trim_start_matches("refs/heads/").to_owned());
    short
        .map(|name| if is_branch(&name) { Ok(name) } else { Err(is_not(&name, "a branch's name")) })
        .transpose()
}

fn commit(text: Option<&Text>, scope: &Scope<'_>) -> Result<Option<String>, Halt> {
    let whole = |sha: String| {
        if is_commit(&sha) { Ok(sha.to_ascii_lowercase()) } else { Err(is_not(&sha, "a commit's full id")) }
    };
    filled(text, scope)?.map(whole).transpose()
}

fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
