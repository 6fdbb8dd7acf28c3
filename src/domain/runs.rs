//! What a run may use, what it has used, and what it waits for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::invalid::Invalid;
use super::string_enum::string_enum;
use super::text::counted;

/// The members of the placeholder root `run`.
pub const RUN_KEYS: [&str; 6] = ["id", "url", "automation", "ticketId", "workBranch", "summary"];

/// The highest `externalWrites` that an automation may have.
pub const MAX_EXTERNAL_WRITES: u32 = 5_000;

string_enum! {
    WaitingFor {
        /// The next attempt at a step.
        Retry = "RETRY",
        Timer = "TIMER",
        Approval = "APPROVAL",
        /// Someone to say whether an interrupted step happened.
        OutcomeUnknown = "OUTCOME_UNKNOWN",
        Pause = "PAUSE",
        /// One of the slots that commands and models share, or room for a large body.
        Slot = "SLOT",
        /// The end of a workflow that a step started on Temporal.
        Workflow = "WORKFLOW",
        /// Room for a resumed run under `oneAtATime` or its service's quota.
        Turn = "TURN",
        /// Other steps to settle what they have reserved of a monthly budget.
        Budget = "BUDGET",
    }
}

impl WaitingFor {
    pub fn is_a_person(self) -> bool {
        matches!(self, Self::Approval | Self::OutcomeUnknown)
    }
}

/// Whether a template runs the coding agent, which decides how much time its runs have by default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AgentUse {
    #[default]
    None,
    Once,
    /// It runs in a repeat, or for each item of a list.
    Repeated,
}

/// The facts about a template on which the defaults of its runs' budgets depend.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Workload {
    pub agent: AgentUse,
    /// Whether it has a `control.each` step.
    pub has_list: bool,
}

/// What one run may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RunBudget {
    /// Time spent in steps; waiting is free. Without a value: 10, or 60 if the template runs the coding agent or goes
    /// through a list, or 180 if it runs the agent in a repeat or for each item.
    pub wall_clock_minutes: Option<u32>,
    pub tool_calls: u32,
    pub rows_touched: u32,
    /// Without a value: 10, or 250 if the template goes through a list.
    pub external_writes: Option<u32>,
    pub document_writes: bool,
}

impl Default for RunBudget {
    fn default() -> Self {
        Self::USUAL
    }
}

/// How much of its `RunBudget` a run has used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub wall_clock_millis: u64,
    pub tool_calls: u32,
    pub rows_touched: u32,
    pub external_writes: u32,
}

impl RunBudget {
    pub const USUAL: Self = Self {
        wall_clock_minutes: None,
        tool_calls: 50,
        rows_touched: 200,
        external_writes: None,
        document_writes: true,
    };

    pub fn check(self) -> Result<(), Invalid> {
        let ranges = [
            ("wallClockMinutes", self.wall_clock_minutes.unwrap_or(1), 1, 24 * 60),
            ("toolCalls", self.tool_calls, 0, 500),
            ("rowsTouched", self.rows_touched, 0, 1_000_000),
            ("externalWrites", self.external_writes.unwrap_or(0), 0, MAX_EXTERNAL_WRITES),
        ];
        match ranges.into_iter().find(|(_, value, least, most)| !(least..=most).contains(&value)) {
            Some((field, _, least, most)) => {
                Err(Invalid::new(field, format!("must be between {least} and {most}")))
            }
            None => Ok(()),
        }
    }

    pub fn wall_clock(self, workload: Workload) -> Duration {
        let usual = match workload.agent {
            AgentUse::None if !workload.has_list => 10,
            AgentUse::None | AgentUse::Once => 60,
            AgentUse::Repeated => 180,
        };
        Duration::from_mins(self.wall_clock_minutes.unwrap_or(usual).into())
    }

    pub fn writes(self, workload: Workload) -> u32 {
        self.external_writes.unwrap_or(if workload.has_list { 250 } else { 10 })
    }

    /// Describes the first budget that this usage would exceed.
    pub fn exceeded_by(self, usage: Usage, workload: Workload) -> Option<String> {
        let counts = [
            (usage.tool_calls, self.tool_calls, "tool call"),
            (usage.rows_touched, self.rows_touched, "touched row"),
            (usage.external_writes, self.writes(workload), "external write"),
        ];
        counts.into_iter().find(|(used, most, _)| used > most).map(|(_, most, noun)| counted(most, noun))
    }
}
