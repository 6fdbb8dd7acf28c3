//! What the steps that work on the run's repository share.

use super::prelude::*;
use crate::clients::git_host::{Host, HostComment, Repository};
use crate::domain::git::{HostKind, HostUser, RepositoryName, is_commit, markdown};
use crate::domain::sources::{Channel, SourceKind};
use crate::policy::{actors, launch};
use crate::store::models::Connection;

pub(super) const MAX_THREADS: usize = 20;

impl<'a> Execution<'a> {
    /// The run's repository is checked again, since it can be unshared or switched off while the run goes on.
    pub(super) fn connection(&self) -> Result<&'a Connection, String> {
        let id = self.run.target_connection_id.as_ref().ok_or("the run has no repository to act on")?;
        let connection = launch::repository(self.catalog, self.grants().team, id)
            .map_err(|problem| problem.to_string())?;
        launch::require_active(connection).map(|()| connection).map_err(|problem| problem.to_string())
    }

    pub(super) fn host(&self) -> Result<(Host, RepositoryName), String> {
        let connection = self.connection()?;
        let access = self.catalog.host_called(&connection.host)?.access(&self.app_state.vault)?;
        Ok((Host { access, now: self.app_state.clock.now() }, connection.name_on_host()))
    }

    pub(super) async fn repository(&self) -> StepResult<Repository> {
        let (host, name) = self.host()?;
        Ok(host.open(&name).await?)
    }

    /// The placeholders' `runtime` for text that goes to the repository. The summary of an event from elsewhere may name
    /// a caller or quote a mail, so a public repository gets only the ticket, which its work branch shows anyway.
    pub(super) fn runtime_for_readers(&self, repository: &Repository, scope: &Scope<'_>) -> Value {
        let is_own_event =
            source_of(scope).is_some_and(|source| source.descriptor().channel == Channel::Repository);
        let mut runtime = scope.runtime.clone();
        if repository.is_public() && !is_own_event {
            runtime["run"]["summary"] = format!("Automated work on {}", self.run.ticket).into();
        }
        runtime
    }

    /// Whether a team that has the repository knows the author, and it is not our own comment.
    pub(super) fn is_by_member(&self, remark: &HostComment) -> bool {
        self.is_member(&remark.author) && markdown::written_by(&remark.body).is_none()
    }

    pub(super) fn is_member(&self, person: &HostUser) -> bool {
        self.connection().is_ok_and(|connection| actors::member(self.catalog, connection, person).is_ok())
    }
}

/// The source of the event that fired the run.
pub(super) fn source_of(scope: &Scope<'_>) -> Option<SourceKind> {
    scope.keys["trigger"]["source"].as_str()?.parse().ok()
}

pub(super) fn is_not(text: &str, what: &str) -> StepHalt {
    format!("`{}` is not {what}", clip(text, 100)).into()
}

pub(super) fn as_number(text: &str) -> StepResult<u64> {
    text.trim().trim_start_matches(['#', '!']).parse().map_err(|_| is_not(text, "a number"))
}

pub(super) fn optional_number(text: Option<&Text>, scope: &Scope<'_>) -> StepResult<Option<u64>> {
    render_line(text, scope)?.as_deref().map(as_number).transpose()
}

pub(super) fn number(text: &Text, scope: &Scope<'_>) -> StepResult<u64> {
    optional_number(Some(text), scope)?.ok_or_else(|| format!("{text} has no value in this run").into())
}

pub(super) fn commit(text: Option<&Text>, scope: &Scope<'_>) -> StepResult<Option<String>> {
    let whole = |sha: String| {
        if is_commit(&sha) { Ok(sha.to_ascii_lowercase()) } else { Err(is_not(&sha, "a commit's full id")) }
    };
    render_line(text, scope)?.map(whole).transpose()
}

pub(super) fn quoted(host: HostKind, remark: &HostComment) -> String {
    format!("{}: {}\n", remark.author.login, markdown::visible_on(host, &remark.body))
}
