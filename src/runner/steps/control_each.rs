//! The `control.each` step. Each visit begins an item, or ends the list.

use super::prelude::*;
use crate::domain::invalid::read;
use crate::domain::runs::MAX_EXTERNAL_WRITES;
use crate::domain::steps::Action;
use crate::domain::steps::control_each::{
    EachStep, MAX_ITEMS, MAX_RUN_STEPS, MAX_UNBUDGETED_COST, Outputs, name_of,
};
use crate::domain::steps::item_results::{ItemResults, MAX_RESULTS_BYTES};
use crate::domain::steps::needs::{CostRange, Estimator, Needs};
use crate::runner::loading::readable_output;
use crate::runner::reserving::Headroom;
use crate::store::ledger::item_steps;

/// How many records are read at once for a list's results. Each can hold an output of a megabyte.
const RECORDS_AT_ONCE: i64 = 50;

impl Executor for EachStep {
    async fn execute(&self, work: &mut Execution<'_>, step: &Step, scope: &Scope<'_>) -> StepResult<Outputs> {
        let list = self.list(scope)?;
        let last = match &scope.steps[&step.id] {
            Value::Null => {
                work.admit_list(self, step, list.len(), scope).await?;
                Outputs::before(list.len())
            }
            earlier => {
                let last: Outputs = read(earlier).map_err(|_| "its last record cannot be read".to_owned())?;
                Outputs { failed_items: last.failed_items + u32::from(work.has_item_failed()), ..last }
            }
        };
        let mut next = last.next();
        let Some(number) = next.number else {
            next.results = work.results(next.count).await?;
            work.describe(match (next.count, next.failed_items) {
                (0, _) => "The list is empty".to_owned(),
                (count, 0) => format!("Went through {}", counted(count, "item")),
                (count, failed) => {
                    format!("Went through {}. A step failed in {failed} of them", counted(count, "item"))
                }
            });
            return Ok(next);
        };
        if work.context.steps_so_far >= MAX_RUN_STEPS as usize {
            let error = format!("the run has had its {MAX_RUN_STEPS} steps, so item {number} was not begun");
            return Err(FailureKind::RunBudget.halt(error));
        }
        work.record.state.0.item_name = list.get(number as usize - 1).copied().and_then(name_of);
        work.describe(format!("Began item {number} of {}", next.count));
        Ok(next)
    }
}

impl Execution<'_> {
    /// Refuses a list with which the run could not finish.
    async fn admit_list(
        &self,
        each: &EachStep,
        step: &Step,
        count: usize,
        scope: &Scope<'_>,
    ) -> StepResult<()> {
        if count == 0 {
            return Ok(());
        }
        let refuse = |kind: FailureKind, why: String| {
            kind.halt(format!("none of its {} was begun, because {why}", counted(count as i64, "item")))
        };
        if count > MAX_ITEMS {
            let why = format!("a list may have at most {MAX_ITEMS}. Have the list sent in parts");
            return Err(refuse(FailureKind::RunBudget, why));
        }
        let (of_list, of_rest, outer_items) = self.estimate(each, step, scope);
        let needs = of_list + of_rest;
        if let Some(why) = self.shortfall(needs) {
            return Err(refuse(FailureKind::RunBudget, why));
        }
        if needs.cost.most == Usd::default() {
            return Ok(());
        }
        let most = Usd::from_micros(of_list.cost.most.micros().saturating_mul(outer_items));
        match self.headroom(needs.cost.least).await? {
            Headroom::Lacking(why) => {
                Err(refuse(FailureKind::Money, format!("{why}. Raise that budget, and resume the run")))
            }
            Headroom::Unbounded if most > MAX_UNBUDGETED_COST => Err(refuse(
                FailureKind::RunBudget,
                format!(
                    "they may cost up to {most}, and a list that may cost over {MAX_UNBUDGETED_COST} needs a monthly \
                     budget. Set the automation's monthlyBudgetUsd, and resume the run"
                ),
            )),
            Headroom::Unbounded | Headroom::Enough => Ok(()),
        }
    }

    /// What the list needs, what the steps after it need, and how many items the list around it has.
    fn estimate(&self, each: &EachStep, step: &Step, scope: &Scope<'_>) -> (Needs, Needs, i64) {
        let (placed, index) = (self.context.steps.placed(), self.record.index());
        let cost_of = |step: &Step, scope: &Scope<'_>| self.cost_range(step, scope);
        let mut estimator = Estimator::at(&placed, index, scope, &cost_of);
        let of_list = estimator.of_list(&step.id, each);
        // The loops around the list are among the steps that follow it, but need not have another turn.
        let is_around = |later: &&Step| placed[index].loops.iter().any(|around| around.id == later.id);
        let following = self.context.following(&self.record).into_iter().filter(|later| !is_around(later));
        let outer = placed[index].lists().last().and_then(|outer| scope.steps[outer.id]["count"].as_i64());
        (of_list, estimator.of_rest(following), outer.unwrap_or(1))
    }

    /// Which of the run's budgets is too small for these needs, and what to do about it.
    fn shortfall(&self, needs: Needs) -> Option<String> {
        let (budget, used) = (self.budget(), self.run.usage.0);
        let steps = needs.steps.saturating_add(self.context.steps_so_far as u32 + 1);
        let writes = needs.writes.saturating_add(used.external_writes);
        let rows = needs.rows.saturating_add(used.rows_touched);
        let allowed_writes = budget.writes(self.context.steps.workload());
        let raise = |member: &str, needed: u32, allowed: u32, noun: &str| {
            format!(
                "the run needs {} and has a budget of {allowed}. Raise the automation's runBudget.{member} to at least \
                 {needed}, and resume the run",
                counted(needed, noun)
            )
        };
        let in_parts = |needed: u32, most: u32, noun: &str| {
            format!(
                "the run needs at least {needed} {noun}, and no run may have over {most}. Have the list sent in parts"
            )
        };
        if steps > MAX_RUN_STEPS {
            Some(in_parts(steps, MAX_RUN_STEPS, "steps"))
        } else if needs.writes > 0 && writes > MAX_EXTERNAL_WRITES {
            Some(in_parts(writes, MAX_EXTERNAL_WRITES, "external writes"))
        } else if needs.writes > 0 && writes > allowed_writes {
            Some(raise("externalWrites", writes, allowed_writes, "external write"))
        } else if needs.rows > 0 && rows > budget.rows_touched {
            Some(raise("rowsTouched", rows, budget.rows_touched, "touched row"))
        } else if needs.documents > 0 && !budget.document_writes {
            Some("the run needs to write a document. Switch on the automation's runBudget.documentWrites, and resume the run".to_owned())
        } else {
            None
        }
    }

    fn cost_range(&self, step: &Step, scope: &Scope<'_>) -> CostRange {
        let up_to = |most: Usd| CostRange { least: Usd::default(), most };
        let exactly = |cost: Usd| CostRange { least: cost, most: cost };
        match &step.action {
            Action::Http(http) => exactly(http.max_cost_usd.unwrap_or_default()),
            Action::Ai(ai) => up_to(ai.max_cost_usd),
            Action::Command(spec) => {
                let name = spec.command.render(scope, Escaping::Text).unwrap_or_default();
                let stated = spec.max_cost_usd.unwrap_or_default();
                let Ok(command) = self.grants().command(&name) else { return up_to(stated) };
                let registered = &command.registration.0;
                let pointer = if registered.max_cost_usd.is_some() {
                    &registered.cost_pointer
                } else {
                    &spec.cost_pointer
                };
                let price = registered.max_cost_usd.unwrap_or_default();
                match (registered.model_provider, pointer) {
                    (Some(_), _) => up_to(spec.max_cost_usd.map_or(price, |most| most.min(price))),
                    (None, Some(_)) => up_to(price.max(stated)),
                    // A command that does not say what it cost is charged all that it may.
                    (None, None) => exactly(price.max(stated)),
                }
            }
            _ => CostRange::default(),
        }
    }

    /// Whether a step of the item that has just ended failed, with the run going on.
    fn has_item_failed(&self) -> bool {
        let placed = self.context.steps.placed();
        placed.iter().filter(|one| one.is_in(self.record.index())).any(|one| {
            let output = self.context.output_of(&one.step.id);
            output["failed"] == true || output["failedItems"].as_u64() > Some(0)
        })
    }

    /// The outputs of each item's steps, if the template reads them.
    async fn results(&self, count: u32) -> StepResult<Option<Vec<Value>>> {
        let (steps, index) = (&self.context.steps, self.record.index());
        let Some(mut results) = ItemResults::wanted(&steps.placed(), index, steps.paths(), count) else {
            return Ok(None);
        };
        let ids = Vec::from_iter(results.step_ids().chain([&self.record.step_id]).cloned());
        let (depth, mut below) =
            (self.record.state.item.0.len(), (count > 0).then_some(self.record.position));
        while let Some(position) = below {
            let (run, ids) = (self.run.id.clone(), ids.clone());
            let earlier =
                move |conn: &mut _| Ok(item_steps::before(conn, &run, position, &ids, RECORDS_AT_ONCE)?);
            let records = self.app_state.store.read(earlier).await?;
            below = records.last().map(|record| record.position);
            for record in records {
                let (id, number) = (record.step_id.clone(), record.state.item.0.get(depth).copied());
                let (_, output) = readable_output(record);
                match number {
                    Some(number) => results.add(number, &id, output),
                    // This is the visit that began the first item.
                    None if output["number"] == 1 => {
                        below = None;
                        break;
                    }
                    None => {}
                }
            }
            if results.is_too_large() {
                let most = MAX_RESULTS_BYTES / 1024 / 1024;
                return Err(format!(
                    "all of its items are done, but the results that later steps read are over {most} MB. Have those \
                     steps read single outputs, or move them into the list"
                )
                .into());
            }
        }
        Ok(Some(results.into_values()))
    }
}
