//! A failure that ends a run, and what steps can read about failures.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::items::ItemNumbers;
use super::outcome::RunStatus;
use super::string_enum::string_enum;
use super::text::clip;

/// The placeholder root that only `onFailure` steps can read.
pub const FAILURE_ROOT: &str = "failure";
/// The members of that root, each with its meaning.
pub const FAILURE_KEYS: [(&str, &str); 2] =
    [("step", "The id of the step that failed"), ("error", "Why it failed")];
/// The member that it also has in a template that goes through a list, with its meaning.
pub const FAILED_ITEM_KEY: (&str, &str) = ("item", "The number of the item that failed, if one did");
/// What can be read of any earlier step besides its outputs, each with its meaning.
pub const ENDING_KEYS: [(&str, &str); 2] =
    [("failed", "Whether it failed: true or false"), ("error", "Why it failed, if it did")];
/// The least wall clock that `onFailure` steps have, however much of it the run has used.
pub const ON_FAILURE_ALLOWANCE: Duration = Duration::from_mins(2);
pub const MAX_ERROR_CHARS: usize = 1000;

string_enum! {
    /// Why a step failed, as far as that may be said in public. What outsiders read is worded from this, and never
    /// from the step's error.
    FailureCause {
        /// The change did not pass the command that verifies it.
        ChecksFailed = "CHECKS_FAILED",
        /// What was to be published holds a secret.
        SecretInChange = "SECRET_IN_CHANGE",
        /// The change has a kind of file that is never published, such as a workflow.
        RefusedFile = "REFUSED_FILE",
        ChangeTooLarge = "CHANGE_TOO_LARGE",
        /// The only work that was done is in a command's own git repository, which is not kept.
        WorkSetAside = "WORK_SET_ASIDE",
        /// The branch may not be pushed to, or its pull request is no longer open.
        RefusedBranch = "REFUSED_BRANCH",
        /// A budget of the step, of the run or of the month.
        Budget = "BUDGET",
        Time = "TIME",
        /// One of a command's `limits`.
        Limit = "LIMIT",
    }
}

/// The failure that a run ends with, once its `onFailure` steps are over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunFailure {
    /// The id of the step that failed.
    pub step: String,
    /// The item that the step ran for, if it is inside a `control.each`.
    #[serde(default, skip_serializing_if = "ItemNumbers::is_empty")]
    pub item: ItemNumbers,
    pub error: String,
    /// `None` if nothing more is known than that the step failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<FailureCause>,
    /// `FAILED` or `TIMED_OUT`.
    pub status: RunStatus,
    /// Whether it counts toward switching the automation off.
    pub is_counted: bool,
    /// Which time the `onFailure` steps are running, from 1. A resumed run can fail again.
    pub round: u32,
    /// The wall clock that the run had used when it failed.
    pub wall_clock_millis: u64,
}

impl RunFailure {
    /// The error of the run.
    pub fn in_words(&self) -> String {
        let (item, error) = (self.item.as_clause(), self.error.trim_end_matches('.'));
        clip(&format!("Step {} failed{item}: {error}.", self.step), MAX_ERROR_CHARS)
    }

    /// What `{{failure}}` holds.
    pub fn placeholders(&self) -> Value {
        let mut members = json!({ "step": self.step, "error": self.error });
        if let Some(number) = self.item.innermost() {
            members[FAILED_ITEM_KEY.0] = number.into();
        }
        members
    }

    /// The run's wall clock, extended if it would leave the `onFailure` steps less than their allowance.
    pub fn wall_clock(&self, budget: Duration) -> Duration {
        budget.max(Duration::from_millis(self.wall_clock_millis) + ON_FAILURE_ALLOWANCE)
    }
}

/// What later steps read of a step that failed: whatever came back all the same, with `failed` and `error`.
pub fn failed_output(output: Value, error: Option<String>) -> Value {
    let mut members = if output.is_object() { output } else { json!({}) };
    (members["failed"], members["error"]) = (true.into(), error.into());
    members
}

/// The value of `failed` or `error` for a step that did not fail, whose output holds neither.
pub fn without_failure(member: &str) -> Option<Value> {
    match member {
        "failed" => Some(false.into()),
        "error" => Some(Value::Null),
        _ => None,
    }
}
