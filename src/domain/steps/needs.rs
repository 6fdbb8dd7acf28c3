//! What a run needs of its budgets to go through a list and finish, as far as that is known before the first item.
//!
//! A step counts only if it is sure to run, so a list that could finish is never refused.

use std::ops::Add;

use serde_json::json;

use super::control_each::{EachStep, MAX_RUN_STEPS};
use super::control_paths::Branch;
use super::forecast::will_hold;
use super::item_scope::ItemScope;
use super::{Action, PlacedStep, Step};
use crate::domain::condition::{Comparison, Condition};
use crate::domain::money::Usd;
use crate::domain::placeholder::{ITEM_ROOT, Path, Scope};

/// What one execution of a step costs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CostRange {
    pub least: Usd,
    pub most: Usd,
}

/// What some steps are sure to use, and the most that they may cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Needs {
    /// Records of steps, which skipped steps have too.
    pub steps: u32,
    pub writes: u32,
    pub rows: u32,
    pub documents: u32,
    pub cost: CostRange,
}

impl Needs {
    const ONE_STEP: Self = Self {
        steps: 1,
        writes: 0,
        rows: 0,
        documents: 0,
        cost: CostRange { least: Usd::from_micros(0), most: Usd::from_micros(0) },
    };

    /// What is needed if it is not known which of the two will happen.
    fn or(self, other: Self) -> Self {
        Self {
            steps: self.steps.min(other.steps),
            writes: self.writes.min(other.writes),
            rows: self.rows.min(other.rows),
            documents: self.documents.min(other.documents),
            cost: CostRange {
                least: self.cost.least.min(other.cost.least),
                most: self.cost.most.max(other.cost.most),
            },
        }
    }
}

impl Add for Needs {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            steps: self.steps.saturating_add(other.steps),
            writes: self.writes.saturating_add(other.writes),
            rows: self.rows.saturating_add(other.rows),
            documents: self.documents.saturating_add(other.documents),
            cost: CostRange {
                least: self.cost.least + other.cost.least,
                most: self.cost.most + other.cost.most,
            },
        }
    }
}

/// Goes through steps without running them, from where a run stands at a `control.each`.
pub struct Estimator<'a> {
    scope: &'a Scope<'a>,
    items: ItemScope,
    /// The steps whose outputs will not change.
    settled: Vec<&'a str>,
    /// The `control.each` steps whose items are known at this point of the walk.
    lists: Vec<&'a str>,
    cost_of: &'a dyn Fn(&Step, &Scope<'_>) -> CostRange,
    /// How many more items it looks at. Lists inside lists could otherwise take a million looks.
    looks_left: usize,
}

impl<'a> Estimator<'a> {
    /// `index` is that of the `control.each` step, and `scope` what it reads.
    pub fn at(
        placed: &[PlacedStep<'a>],
        index: usize,
        scope: &'a Scope<'a>,
        cost_of: &'a dyn Fn(&Step, &Scope<'_>) -> CostRange,
    ) -> Self {
        let each = &placed[index];
        let is_settled = |(place, one): &(usize, &PlacedStep<'a>)| {
            !each.is_in(*place) && each.repeat().is_none_or(|repeat| !one.is_in(repeat.index))
        };
        let earlier = placed[..index].iter().enumerate().filter(is_settled);
        Self {
            settled: earlier.map(|(_, one)| one.step.id.as_str()).collect(),
            lists: each.lists().map(|list| list.id).collect(),
            items: ItemScope::copy_of(scope),
            looks_left: MAX_RUN_STEPS as usize,
            scope,
            cost_of,
        }
    }

    /// What all items of the list need, with the visit to the list that follows each.
    pub fn of_list(&mut self, id: &'a str, each: &'a EachStep) -> Needs {
        let list = each.list(&self.items.over(self.scope)).unwrap_or_default();
        let (count, looked_at) =
            (list.len(), Vec::from_iter(list.into_iter().take(self.looks_left).cloned()));
        self.looks_left -= looked_at.len();
        let outer = self.items.runtime[ITEM_ROOT].take();
        self.lists.push(id);
        let mut needs = Needs { steps: count as u32, ..Needs::default() };
        for (place, item) in looked_at.into_iter().enumerate() {
            self.items.steps[id] = json!({ "item": item, "number": place + 1, "count": count });
            self.items.runtime[ITEM_ROOT] = item;
            needs = needs + self.of_steps(&each.steps);
        }
        self.lists.pop();
        self.items.runtime[ITEM_ROOT] = outer;
        needs
    }

    /// What the steps that follow the list need. They may be past the item that it is in, so that is not counted on.
    pub fn of_rest(mut self, following: impl IntoIterator<Item = &'a Step>) -> Needs {
        self.lists.clear();
        self.of_steps(following)
    }

    fn of_steps(&mut self, steps: impl IntoIterator<Item = &'a Step>) -> Needs {
        steps.into_iter().fold(Needs::default(), |needs, step| needs + self.of_step(step))
    }

    fn of_step(&mut self, step: &'a Step) -> Needs {
        let runs = self.holds(step.condition.as_ref());
        if runs == Some(false) {
            return Needs::ONE_STEP;
        }
        let own = match &step.action {
            Action::Paths(fork) => self.of_fork(&fork.paths),
            // Only the first round is sure.
            Action::Repeat(repeat) => self.of_steps(&repeat.steps) + Needs::ONE_STEP,
            Action::Each(each) if self.knows(&each.items) => self.of_list(&step.id, each),
            action => Needs {
                steps: 0,
                writes: action.writes().into(),
                rows: step.produces.as_ref().and_then(|made| made.rows).unwrap_or(0),
                documents: step.produces.as_ref().is_some_and(|made| made.document).into(),
                cost: (self.cost_of)(step, &self.items.over(self.scope)),
            },
        };
        Needs::ONE_STEP + if runs.is_some() { own } else { own.or(Needs::default()) }
    }

    fn of_fork(&mut self, paths: &'a [Branch]) -> Needs {
        let Some((path, others)) = paths.split_first() else { return Needs::default() };
        match self.holds(path.condition.as_ref()) {
            Some(true) => self.of_steps(&path.steps),
            Some(false) => self.of_fork(others),
            None => self.of_steps(&path.steps).or(self.of_fork(others)),
        }
    }

    fn holds(&self, condition: Option<&Condition>) -> Option<bool> {
        will_hold(condition, &|comparison: &Comparison| {
            let is_known = comparison.paths().iter().all(|path| self.knows(path));
            is_known.then(|| comparison.evaluate(&self.items.over(self.scope)).holds)
        })
    }

    /// Whether the path has the value now that it will have when its step runs.
    fn knows(&self, path: &Path) -> bool {
        match (path.root.as_str(), path.first_member(), path.names().nth(1)) {
            ("steps", Some(id), Some("item" | "number" | "count")) if self.lists.contains(&id) => true,
            ("steps", id, _) => id.is_some_and(|id| self.settled.contains(&id)),
            (ITEM_ROOT, ..) => !self.lists.is_empty(),
            _ => !path.is_time(),
        }
    }
}
