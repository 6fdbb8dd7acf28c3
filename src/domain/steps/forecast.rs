//! What can be told of a run before it starts: which steps it may get to, and whether one of them is sure to stop it.

use serde_json::Value;

use super::control_paths::Branch;
use super::github_comment::STATUS;
use super::{Action, Step, Steps};
use crate::domain::condition::{Comparison, Condition};

/// What is known before a run starts.
pub trait Foresight {
    /// Whether the comparison will hold, or `None` if that shows only later. `skipped` has the outputs of the
    /// earlier steps that are sure to be skipped.
    fn holds(&self, comparison: &Comparison, skipped: &Value) -> Option<bool>;

    /// Why the step would fail if a run got to it.
    fn lack(&self, step: &Step) -> Option<String>;
}

/// Returns `None` if it depends on a comparison whose result is not known yet. No condition always holds.
pub(super) fn will_hold(
    condition: Option<&Condition>,
    holds: &dyn Fn(&Comparison) -> Option<bool>,
) -> Option<bool> {
    let Some(condition) = condition else { return Some(true) };
    if !condition.can_hold(&|comparison| holds(comparison) != Some(false)) {
        return Some(false);
    }
    condition.can_hold(&|comparison| holds(comparison) == Some(true)).then_some(true)
}

/// A step that would fail if a run got to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailingStep {
    pub id: String,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Forecast {
    /// Every failing step that a run may get to, in reading order.
    pub failing: Vec<FailingStep>,
    /// The first of them that keeps the run from finishing, whatever its earlier steps find.
    pub fatal: Option<FailingStep>,
    /// An object with a null output for each step that is sure to be skipped.
    skipped: Value,
}

impl Forecast {
    pub fn of(steps: &Steps, known: &dyn Foresight) -> Self {
        let mut forecast = Self::default();
        forecast.fatal = forecast.walk(steps.list(), known);
        // These run only once the run has failed, so they cannot be what makes it fail.
        forecast.walk(steps.on_failure(), known);
        forecast
    }

    /// Notes the failing steps of the list, and returns the first that stops every run that enters the list.
    fn walk(&mut self, steps: &[Step], known: &dyn Foresight) -> Option<FailingStep> {
        let mut fatal = None;
        for step in steps {
            let runs = self.holds(step.condition.as_ref(), known);
            if runs == Some(false) {
                self.skipped[&step.id] = Value::Null;
                continue;
            }
            let stops = match &step.action {
                Action::Paths(fork) => self.walk_fork(&fork.paths, known),
                // Its steps run at least once, and one that fails ends the run from inside it.
                Action::Repeat(repeat) => self.walk(&repeat.steps, known),
                // A list may be empty, so none of its steps is sure to stop the run.
                Action::Each(each) => self.walk(&each.steps, known).and(None),
                _ => self.note(step, known).filter(|_| !step.continue_on_error),
            };
            // A model is told of a tool's failure, and goes on.
            for tool in step.tools() {
                self.note(&tool.step, known);
            }
            fatal = fatal.or(stops.filter(|_| runs == Some(true)));
        }
        fatal
    }

    /// A fork stops the run if every path that may be taken does. A path before the last that only writes notes,
    /// or adds to the status comment, is a way out for when there is no work to do, so it does not count as finishing.
    fn walk_fork(&mut self, paths: &[Branch], known: &dyn Foresight) -> Option<FailingStep> {
        let mut may_finish = false;
        for path in paths {
            match self.holds(path.condition.as_ref(), known) {
                Some(false) => {}
                Some(true) => return self.walk(&path.steps, known).filter(|_| !may_finish),
                None => {
                    let is_way_out = path.steps.iter().all(|step| match &step.action {
                        Action::Note(_) => true,
                        Action::Comment(comment) => comment.name.as_deref() == Some(STATUS),
                        _ => false,
                    });
                    may_finish |= self.walk(&path.steps, known).is_none() && !is_way_out;
                }
            }
        }
        None
    }

    fn note(&mut self, step: &Step, known: &dyn Foresight) -> Option<FailingStep> {
        let failing = FailingStep { id: step.id.clone(), reason: known.lack(step)? };
        self.failing.push(failing.clone());
        Some(failing)
    }

    fn holds(&self, condition: Option<&Condition>, known: &dyn Foresight) -> Option<bool> {
        will_hold(condition, &|comparison| known.holds(comparison, &self.skipped))
    }

    /// Whether every step is sure to be skipped.
    pub fn is_idle(&self, steps: &Steps) -> bool {
        steps.list().iter().all(|step| self.skipped.get(&step.id).is_some())
    }
}
