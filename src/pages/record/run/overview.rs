//! The parts of a run's page around its steps: what it waits for, what it asks, and what it has used.

use std::collections::HashSet;
use std::time::Duration;

use crate::domain::chain::Chain;
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::resume::ResumeObstacle;
use crate::domain::runs::WaitingFor;
use crate::domain::steps::{OnTimeout, StepKind};
use crate::domain::text::{either, join_list};
use crate::manage::runs::{OutlineStep, RunView, StepView};
use crate::pages::display;
use crate::pages::explaining::pull_requests::CostInWords;
use crate::pages::prelude::*;
use crate::pages::record::cost::CostLabel;
use crate::pages::record::runs::took;
use crate::pages::tones::usage_tone;

#[derive(Template)]
#[template(path = "record/run/overview.html", blocks = ["head", "state", "question", "side"])]
pub struct RunOverview<'a> {
    pub shell: &'a Shell,
    pub run: &'a RunView,
    pub chain: &'a Chain,
    /// An answer that was refused, or nothing.
    pub typed: &'a Form,
}

/// How much of one of the run's budgets is used.
struct BudgetGauge {
    label: &'static str,
    used: String,
    most: String,
    share: f64,
}

impl BudgetGauge {
    fn tone(&self) -> &'static str {
        usage_tone(self.share, 1.0)
    }
}

impl RunOverview<'_> {
    /// The step that waits for a person.
    fn waiting_step(&self) -> Option<&StepView> {
        let is_asked = self.run.can_decide || self.run.waiting_for.is_some_and(WaitingFor::is_a_person);
        self.run.current_step().filter(|_| is_asked && self.run.status.is_open() && !self.run.cancelling)
    }

    fn current(&self) -> Option<&OutlineStep> {
        self.run.outlined(self.run.current_step()?.position as usize)
    }

    fn who_answers(&self) -> String {
        match self.current().map_or(&[][..], |step| &step.approvers) {
            [] if self.run.team_id.is_none() => "an admin".to_owned(),
            [] => "a lead of the team or an admin".to_owned(),
            named => either(named.iter().map(|email| email.as_str()).chain(["an admin"])),
        }
    }

    /// Whether the time to answer is over, and the run has yet to move on.
    fn has_lapsed(&self) -> bool {
        self.run.waiting_until.is_some_and(|until| until <= self.shell.now)
    }

    fn timeout_outcome(&self) -> &'static str {
        match self.current().and_then(|step| step.on_timeout) {
            Some(OnTimeout::Approve) => "it counts as approved",
            Some(OnTimeout::Fail) if self.current().is_some_and(|step| step.continues_on_error) => {
                "the step fails and the run goes on"
            }
            Some(OnTimeout::Fail) if self.run.failure.is_some() => "the run ends with its error",
            Some(OnTimeout::Fail) => "the run times out",
            Some(OnTimeout::Reject) | None => "it counts as rejected",
        }
    }

    /// What Run again would repeat, for a person to read before they press it.
    fn again_warning(&self) -> String {
        let finished =
            self.run.steps.iter().filter(|step| step.status == StepStatus::Success && step.failure.is_none());
        // A step of a loop is named once, however often it ran.
        let mut named = HashSet::new();
        let names: Vec<String> =
            finished.filter(|step| named.insert(&step.id)).map(|step| format!("“{}”", step.id)).collect();
        let (steps, happens) = match names.len() {
            0 => return "The new run has a new Idempotency-Key, so a receiver cannot tell that it is the same work.".to_owned(),
            1 => ("step", "it"),
            _ => ("steps", "they"),
        };
        let names = join_list(names, "and");
        format!(
            "It repeats the finished {steps} {names} under a new Idempotency-Key, so what {happens} did happens twice."
        )
    }

    fn ran_out_of_rounds(&self) -> bool {
        let failed = self.run.failure.as_ref().map(|failure| &failure.step);
        self.run.outline.iter().any(|step| Some(&step.id) == failed && step.kind == StepKind::Repeat)
    }

    fn has_run_on_failure_steps(&self) -> bool {
        self.run.steps.iter().any(|step| step.failure.is_some() && step.status == StepStatus::Success)
    }

    fn can_run_again(&self) -> bool {
        self.run.can_manage
            && self.run.automation_id.is_some()
            && self.run.run_again_as.is_none()
            && self.run.resume_obstacle != Some(ResumeObstacle::PayloadGone)
    }

    fn gauges(&self) -> [BudgetGauge; 4] {
        let (usage, budget) = (self.run.usage, self.run.budget);
        let count = |label, used: u32, most: u32| BudgetGauge {
            label,
            used: used.to_string(),
            most: most.to_string(),
            share: f64::from(used) / f64::from(most.max(1)),
        };
        let (spent, allowed) =
            (Duration::from_millis(usage.wall_clock_millis), budget.wall_clock(self.run.workload));
        let time = BudgetGauge {
            label: "Time in finished steps",
            used: if spent.is_zero() { "0".to_owned() } else { display::duration(spent) },
            most: format!("{} min", allowed.as_secs() / 60),
            share: spent.div_duration_f64(allowed),
        };
        [
            time,
            count("Tool calls", usage.tool_calls, budget.tool_calls),
            count("External writes", usage.external_writes, budget.writes(self.run.workload)),
            count("Rows touched", usage.rows_touched, budget.rows_touched),
        ]
    }
}
