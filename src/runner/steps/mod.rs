//! One executor for each kind of step.

mod ai;
mod command;
mod control;
mod git;
mod http;
mod jira;
mod log;
mod messages;
mod temporal;

use serde_json::json;

pub(super) use self::command::run_directory;
pub(super) use self::git::checkout_directory;
use super::work::{Executed, Work};
use crate::domain::placeholder::{Landing, Scope};
use crate::domain::steps::{Action, Step};

impl Work<'_> {
    pub async fn execute(&mut self, step: &Step, scope: &Scope<'_>) -> Executed {
        match &step.action {
            Action::Note(note) => Ok(json!({ "text": note.text.render(scope, Landing::Text)? })),
            Action::Http(http) => self.call(step, http, scope).await,
            Action::Command(command) => Box::pin(self.command(step, command, scope)).await,
            Action::Ai(ai) => Box::pin(self.converse(ai, scope)).await,
            Action::Email(email) => Box::pin(self.mail(step, email, scope)).await,
            Action::SlackMessage(message) => Box::pin(self.post_to_slack(step, message, scope)).await,
            Action::JiraIssue(read) => Box::pin(self.read_issue(read, scope)).await,
            Action::JiraComment(comment) => Box::pin(self.comment_on_issue(step, comment, scope)).await,
            Action::JiraTransition(wanted) => Box::pin(self.move_issue(step, wanted, scope)).await,
            Action::TemporalWorkflow(own) => Box::pin(self.follow_workflow(step, own, scope)).await,
            Action::Git(git) => Box::pin(self.git(step, git, scope)).await,
            Action::Paths(fork) => Ok(self.choose(fork, scope)),
            Action::Wait(wait) => self.wait(wait, scope.now),
            Action::Approval(approval) => self.seek_approval(approval, scope),
        }
    }
}
