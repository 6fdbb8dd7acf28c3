//! How many events a template can work through in one run.

use super::control_each::MAX_RUN_STEPS;
use super::{Action, PlacedStep, Step, Steps};
use crate::domain::placeholder::BATCH_ROOT;
use crate::domain::runs::RunBudget;

fn goes_through_batch(step: &Step) -> bool {
    let Action::Each(each) = &step.action else { return false };
    each.items.root == BATCH_ROOT && (each.items.members.is_empty() || each.items.has_wildcard())
}

impl Steps {
    /// The most events for which a `control.each` over `batch` fits the budget, if every step runs once for each.
    /// `None` if there is no such list, or nothing in it is limited.
    pub fn batch_room(&self, budget: RunBudget) -> Option<u32> {
        let placed = self.placed();
        let is_for_each = |one: &&PlacedStep<'_>| {
            goes_through_batch(one.step)
                || one.lists().any(|list| goes_through_batch(placed[list.index].step))
        };
        let (each, once): (Vec<_>, Vec<_>) =
            placed.iter().filter(|one| !one.is_on_failure).partition(is_for_each);
        let room = |limit: u32, uses: fn(&Step) -> u32| {
            let sum = |steps: &[&PlacedStep<'_>]| steps.iter().map(|one| uses(one.step)).sum::<u32>();
            limit.saturating_sub(sum(&once)).checked_div(sum(&each))
        };
        let rooms = [
            room(budget.writes(self.workload()), |step| step.action.writes().into()),
            room(budget.rows_touched, |step| step.produces.as_ref().and_then(|made| made.rows).unwrap_or(0)),
            // The list has one more record after its last item.
            room(MAX_RUN_STEPS - 1, |_| 1),
        ];
        rooms.into_iter().flatten().min().map(|room| room.max(1))
    }
}
