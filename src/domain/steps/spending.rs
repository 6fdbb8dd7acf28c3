//! Whether a template's runs can spend money, and through which step.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Action, Step, Steps};
use crate::domain::commands::AGENT;
use crate::domain::inputs::Inputs;
use crate::domain::money::Usd;
use crate::domain::placeholder::{Escaping, Scope, Text};
use crate::domain::time::Timestamp;

/// The commands that cost money to run. Names are in lower case.
#[derive(Debug, Clone, Default)]
pub struct PaidCommands {
    /// The command that the setting `agent.command` names.
    pub agent: Option<String>,
    /// The team's commands that are registered with a cost.
    pub priced: BTreeSet<String>,
}

/// Why a step can spend money.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Charge {
    Model,
    Agent,
    StatedCost,
    PricedCommand(String),
    /// The command's name is not known before the run, and a paid command is among those it may be.
    UnknownCommand,
}

/// A step that can spend money. It displays as a clause, such as "its step “triage” asks a model".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PaidStep {
    id: String,
    charge: Charge,
}

impl std::fmt::Display for PaidStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "its step “{}” ", self.id)?;
        match &self.charge {
            Charge::Model => f.write_str("asks a model"),
            Charge::Agent => f.write_str("runs the coding agent"),
            Charge::StatedCost => f.write_str("has a cost"),
            Charge::PricedCommand(name) => write!(f, "runs the command {name}, which has a cost"),
            Charge::UnknownCommand => f.write_str("may run any of the team's commands, and some cost money"),
        }
    }
}

/// Whether a step or a command with these members can be charged anything.
pub fn is_priced(max_cost: Option<Usd>, reports_cost: bool) -> bool {
    reports_cost || max_cost.is_some_and(|cost| cost.micros() > 0)
}

impl PaidCommands {
    fn charge(&self, command: &Text, inputs: &Value) -> Option<Charge> {
        let nothing = Scope::of_occurrence(&Value::Null, &Value::Null, Timestamp::from_seconds(0));
        let scope = Scope { inputs, ..nothing };
        let is_known = command.paths().all(|path| path.root == "inputs" && scope.get(path).is_some());
        let Some(name) = command.render(&scope, Escaping::Text).ok().filter(|_| is_known) else {
            return (self.agent.is_some() || !self.priced.is_empty()).then_some(Charge::UnknownCommand);
        };
        let folded = name.trim().to_lowercase();
        if folded == AGENT || self.agent.as_ref() == Some(&folded) {
            return Some(Charge::Agent);
        }
        self.priced.contains(&folded).then(|| Charge::PricedCommand(name.trim().to_owned()))
    }
}

impl Steps {
    /// The first step that can spend money, whether or not a given run reaches it. `inputs` are those that every run
    /// has alike.
    pub fn paid_step(&self, inputs: Inputs, commands: &PaidCommands) -> Option<PaidStep> {
        let inputs = Value::Object(inputs);
        let charge = |step: &Step| match &step.action {
            Action::Ai(_) => Some(Charge::Model),
            Action::Http(http) => is_priced(http.max_cost_usd, false).then_some(Charge::StatedCost),
            Action::Command(step) => commands.charge(&step.command, &inputs).or(is_priced(
                step.max_cost_usd,
                step.cost_pointer.is_some(),
            )
            .then_some(Charge::StatedCost)),
            _ => None,
        };
        let paid = |(_, step): (String, &Step)| Some(PaidStep { charge: charge(step)?, id: step.id.clone() });
        self.with_tools().into_iter().find_map(paid)
    }
}
