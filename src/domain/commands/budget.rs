//! The money of a command whose calls to a model are metered.

use serde::{Deserialize, Serialize};

use crate::domain::money::Usd;

/// What a step's metered command has spent. It is stored with the step, so that all its attempts and rounds share one budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MeteredSpend {
    /// Which of a model's tool calls the command is, if it is one. Each call has a budget of its own.
    pub tool_call: Option<u32>,
    /// What the attempts have cost, with each call whose cost is not known at its worst case.
    pub spent: Usd,
    /// The whole step's cost, less the calls that are under way.
    pub step_cost: Usd,
}

/// Whose `maxCostUsd` a budget is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BudgetOwner {
    Command,
    /// The step, which has lowered the command's.
    Step,
    /// The `ai` step whose tool the command is, and which has less left than the command may cost.
    AiStep,
    /// The test of the coding agent.
    Trial,
}

/// The most that a metered command may spend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CommandBudget {
    pub most: Usd,
    /// What earlier attempts and rounds have used of it.
    pub spent: Usd,
    pub owner: BudgetOwner,
}

/// How a budget came to be too small.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortfall {
    /// Earlier attempts have left nothing.
    UsedUp,
    /// A call was refused, whose shortest useful answer may cost `needed`.
    Refused { needed: Usd },
    /// An answer ran into an output limit that had been lowered.
    CutShort,
}

impl CommandBudget {
    /// A step can lower what an admin has registered, but not raise it.
    pub fn of(registered: Usd, of_step: Option<Usd>, spent: Usd) -> Self {
        let budget = Self { most: registered, spent, owner: BudgetOwner::Command };
        budget.within(of_step, BudgetOwner::Step)
    }

    /// Lowers the budget to `most`, if that is less.
    #[must_use]
    pub fn within(self, most: Option<Usd>, owner: BudgetOwner) -> Self {
        most.filter(|most| *most < self.most).map_or(self, |most| Self { most, owner, ..self })
    }

    pub fn left(self) -> Usd {
        (self.most - self.spent).max(Usd::default())
    }

    /// Says that the budget stopped the command, and what to do about that.
    pub fn explain(self, shortfall: Shortfall) -> String {
        let Self { most, spent, owner } = self;
        let cause = match shortfall {
            Shortfall::UsedUp => "nothing is left for an attempt".to_owned(),
            Shortfall::Refused { needed } => format!("its next call to the model may cost {needed}"),
            Shortfall::CutShort => "the rest did not pay for a whole answer".to_owned(),
        };
        let fix = match owner {
            BudgetOwner::Command => "An admin can raise the command's maxCostUsd",
            BudgetOwner::Step => "Raise or remove the step's maxCostUsd, which lowers the command's",
            BudgetOwner::AiStep => "That was all that the AI step had left, so raise its maxCostUsd",
            BudgetOwner::Trial => "A test may spend no more, so choose a model that costs less",
        };
        format!("the command was stopped by its budget of {most}: {spent} is spent, and {cause}. {fix}")
    }
}
