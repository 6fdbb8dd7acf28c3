//! One executor for each kind of step.

mod http;

use std::time::Duration;

use serde_json::{Value, json};

use super::Runner;
use crate::domain::placeholder::{Landing, Scope};
use crate::domain::problem::Problem;
use crate::domain::steps::{Action, Step};
use crate::store::ledger::queue::Lease;
use crate::store::ledger::runs::{Run, RunStep};

pub(super) struct Attempt<'a> {
    pub lease: &'a Lease,
    pub run: &'a Run,
    pub record: &'a mut RunStep,
    pub scope: Scope<'a>,
}

pub(super) struct Failed {
    pub error: String,
    /// What came back all the same, for whoever looks into it.
    pub output: Option<Value>,
    /// The least wait before another attempt; `None` if another would fail the same way.
    pub retry_after: Option<Duration>,
    pub timed_out: bool,
}

impl Failed {
    pub fn for_good(error: impl ToString) -> Self {
        Self { error: error.to_string(), output: None, retry_after: None, timed_out: false }
    }
}

/// The step's output or failure. The outer error is ours, such as storage: the attempt is left to be resumed.
type Executed = Result<Result<Value, Failed>, Problem>;

impl Runner {
    pub(super) async fn execute(&self, step: &Step, attempt: Attempt<'_>) -> Executed {
        match &step.action {
            Action::Note(note) => Ok(note
                .text
                .render(&attempt.scope, Landing::Text)
                .map(|text| json!({ "text": text }))
                .map_err(Failed::for_good)),
            Action::Http(http) => self.call(http, attempt).await,
        }
    }
}
