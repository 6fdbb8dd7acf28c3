//! The `approval` step. While it waits, the run holds no slot and its wall clock is stopped.

use super::prelude::*;
use crate::domain::invalid::read;
use crate::domain::steps::approval::{ApprovalStep, OnTimeout, Outputs};
use crate::domain::steps::item_scope::ItemScope;
use crate::domain::steps::{Action, RenderedField, control_each, control_paths, control_repeat};
use crate::domain::time::{Leap, span_in_words};
use crate::store::ledger::runs::{HumanAnswer, StepPreview};

/// How many steps that do not act a preview looks past. A long list can have thousands.
const MAX_PASSED_STEPS: usize = 200;

impl Executor for ApprovalStep {
    async fn execute(&self, work: &mut Execution<'_>, _: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let until = work.wait_until(self.timeout_seconds, scope.now);
        if let Some(HumanAnswer { yes, by, comment, .. }) = work.record.state.ruling.clone() {
            work.describe(format!("{} by {by}", if yes { "Approved" } else { "Rejected" }));
            let remark = comment.as_ref().map_or(".".to_owned(), |comment| format!(": {comment}"));
            return match yes {
                true => Ok(Outputs { by: Some(by), comment }),
                false => Err(StepHalt::Cancelled(format!("Rejected by {by}{remark}"))),
            };
        }
        // A lapse cannot be taken back, so it waits while the clock may have leapt over the deadline by mistake.
        let leap = work.app_state.clock.unconfirmed_leap().filter(|leap| leap.skips(until));
        let until = leap.map_or(until, Leap::confirmed_at);
        if scope.now < until {
            work.record.state.0.next = work.preview(scope);
            return Err(StepHalt::Waiting(until));
        }
        let silence = format!("Nobody decided within {}", span_in_words(self.timeout_seconds.into()));
        work.describe(silence.clone());
        match self.on_timeout {
            OnTimeout::Approve => Ok(Outputs { by: None, comment: None }),
            OnTimeout::Reject => Err(StepHalt::Cancelled(format!("{silence}, which counts as a rejection."))),
            OnTimeout::Fail => Err(FailureKind::Time.halt(silence)),
        }
    }
}

impl Execution<'_> {
    /// The step that an approval would let go, as far as that can be told now.
    fn preview(&self, scope: &Scope<'_>) -> Option<StepPreview> {
        let mut outputs = scope.steps.clone();
        outputs[&self.record.step_id] =
            json!(Outputs { by: Some("[approver]".into()), comment: Some("[comment]".into()) });
        let mut ahead = self.context.following(&self.record);
        ahead.reverse();
        let (placed, mut passed) = (self.context.steps.placed(), 0);
        while let Some(step) = ahead.pop() {
            let index = placed.iter().position(|one| one.step.id == step.id)?;
            let scope = Scope { steps: &outputs, ..*scope };
            let items = ItemScope::of(&placed, index, &scope);
            let scope = items.as_ref().map_or(scope, |items| items.over(&scope));
            let is_under_way = step.kind().is_loop() && scope.steps[&step.id]["repeating"] == true;
            let condition = step.condition.as_ref().filter(|_| !is_under_way);
            passed += 1;
            let output = match &step.action {
                _ if condition.is_some_and(|test| !test.evaluate(&scope).holds) => Value::Null,
                Action::Each(each) if passed < MAX_PASSED_STEPS => {
                    let next = match read::<control_each::Outputs>(&scope.steps[&step.id]) {
                        Ok(last) if is_under_way => last.next(),
                        _ => control_each::Outputs::before(each.list(&scope).ok()?.len()).next(),
                    };
                    if next.repeating {
                        ahead.push(step);
                        ahead.extend(each.steps.iter().rev());
                    }
                    json!(next)
                }
                Action::Paths(fork) => {
                    let path = fork.choose(&scope);
                    ahead.extend(path.iter().flat_map(|path| path.steps.iter().rev()));
                    json!(control_paths::Outputs { path: path.map(|path| path.name.clone()) })
                }
                Action::Repeat(repeat) => {
                    let last = read::<control_repeat::Outputs>(&outputs[&step.id]).ok();
                    let next = match last {
                        None => Some(repeat.first_round(0, &scope).ok()?),
                        Some(_) if repeat.unmet(&scope).is_none() => None,
                        Some(last) => Some(last.next_round()?),
                    };
                    ahead.extend(next.iter().flat_map(|_| repeat.steps.iter().rev()));
                    json!(next.or(last))
                }
                Action::Note(note) => {
                    note.render(&scope).map_or_else(|_| json!({ "text": null }), |outputs| json!(outputs))
                }
                Action::Wait(_) => Value::Null,
                _ => {
                    let of_lists = placed[index].lists().map(|list| {
                        let at = &scope.steps[list.id];
                        let text = format!("Item {} of {} in {}", at["number"], at["count"], list.id);
                        RenderedField { label: "For".to_owned(), text }
                    });
                    let input = of_lists.chain(step.rendered_fields(&scope)).collect();
                    return Some(StepPreview { id: step.id.clone(), kind: step.kind(), input });
                }
            };
            if matches!(step.action, Action::Each(_)) {
                for one in placed.iter().filter(|one| one.is_in(index)) {
                    outputs[&one.step.id] = Value::Null;
                }
            }
            outputs[&step.id] = output;
        }
        None
    }
}
