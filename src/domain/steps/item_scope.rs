//! What a step reads of the items that a run is at. No record holds an item: it is found again in its list, which
//! cannot change while the run goes through it.

use serde_json::Value;

use super::{Action, PlacedStep};
use crate::domain::placeholder::{ITEM_ROOT, Scope};

/// The parts of a scope that differ from item to item.
pub struct ItemScope {
    /// Each `control.each` that is under way has its item among its outputs.
    pub steps: Value,
    /// The root `item` is that of the innermost list around the step.
    pub runtime: Value,
}

impl ItemScope {
    pub fn copy_of(scope: &Scope<'_>) -> Self {
        Self { steps: scope.steps.clone(), runtime: scope.runtime.clone() }
    }

    /// What the step at `index` reads, or `None` if the run is at no item.
    pub fn of(placed: &[PlacedStep<'_>], index: usize, scope: &Scope<'_>) -> Option<Self> {
        let mut made = None;
        for one in placed {
            let (id, output) = (&one.step.id, &scope.steps[&one.step.id]);
            if let (Action::Each(each), Some(number)) = (&one.step.action, output["number"].as_u64()) {
                let made: &mut Self = made.get_or_insert_with(|| Self::copy_of(scope));
                made.turn_to(one);
                let place = (number as usize).saturating_sub(1);
                let item = each.list(&made.over(scope)).unwrap_or_default().get(place).copied().cloned();
                made.steps[id][ITEM_ROOT] = item.unwrap_or_default();
            }
        }
        made.iter_mut().for_each(|made| made.turn_to(&placed[index]));
        made
    }

    fn turn_to(&mut self, step: &PlacedStep<'_>) {
        if let Some(list) = step.lists().last() {
            self.runtime[ITEM_ROOT] = self.steps[list.id][ITEM_ROOT].clone();
        } else if let Some(roots) = self.runtime.as_object_mut() {
            roots.shift_remove(ITEM_ROOT);
        }
    }

    pub fn over<'a>(&'a self, scope: &Scope<'a>) -> Scope<'a> {
        Scope { steps: &self.steps, runtime: &self.runtime, ..*scope }
    }
}
