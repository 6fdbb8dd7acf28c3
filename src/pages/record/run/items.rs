//! The items of a list on a run's page. Those that are over are folded, and their steps are fetched when one is opened.

use super::timeline::is_repeating;
use crate::domain::outcome::StepStatus;
use crate::domain::steps::step_index;
use crate::manage::runs::{OutlineStep, StepView};
use crate::pages::prelude::*;

/// Up to this many items in a row are listed one by one. More are folded into groups.
const MOST_LISTED: usize = 5;
const GROUP_SIZE: u64 = 50;

/// What a run did for one item.
pub struct ItemRecords<'a> {
    /// The visit to the `control.each` step that began it.
    visit: &'a StepView,
    pub steps: Vec<&'a StepView>,
}

impl<'a> ItemRecords<'a> {
    /// The items that the step at `index` has begun, among records that are in order.
    pub fn all(outline: &[OutlineStep], index: usize, records: &[&'a StepView]) -> Vec<Self> {
        let mut items = Vec::<Self>::new();
        for &record in records {
            let own = step_index(record.position as usize);
            if own == index && is_repeating(record) {
                items.push(Self { visit: record, steps: Vec::new() });
            } else if let Some(item) = items.last_mut()
                && outline.get(own).is_some_and(|step| step.loops.contains(&index))
            {
                item.steps.push(record);
            }
        }
        items
    }

    pub fn position(&self) -> usize {
        self.visit.position as usize
    }

    fn number(&self) -> u64 {
        self.visit.output.as_ref().and_then(|output| output["number"].as_u64()).unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.visit.item_name.as_deref().unwrap_or_default()
    }

    fn failed_step(&self) -> Option<&StepView> {
        self.steps.iter().copied().find(|step| step.status == StepStatus::Failed)
    }

    /// The tone and the icon of its mark, and what became of it in a few words.
    fn outcome(&self) -> (&'static str, &'static str, String) {
        match self.failed_step() {
            Some(step) => {
                ("bad", "x", format!("{} failed: {}", step.id, step.error.as_deref().unwrap_or_default()))
            }
            None if self.steps.iter().all(|step| step.status == StepStatus::Skipped) => {
                ("muted", "minus", "Skipped".to_owned())
            }
            None => ("good", "check", "Done".to_owned()),
        }
    }
}

#[derive(Template)]
#[template(path = "record/run/item.html")]
pub struct ItemHeading<'a> {
    /// `None` while no item has begun.
    pub item: Option<&'a ItemRecords<'a>>,
}

/// Items in groups. One in which a step failed stands alone, so that no fold hides it.
#[derive(Template)]
#[template(path = "record/run/finished_items.html")]
pub struct FinishedItems<'a> {
    run: &'a RunId,
    groups: Vec<ItemGroup<'a>>,
}

struct ItemGroup<'a> {
    /// The heading of its fold, if it has too many items to list.
    title: Option<String>,
    /// Changes as the group grows, so that a live page keeps a fold open only while it is complete.
    id: String,
    items: &'a [ItemRecords<'a>],
}

impl<'a> FinishedItems<'a> {
    pub fn of(run: &'a RunId, items: &'a [ItemRecords<'a>]) -> Self {
        let go_together = |one: &ItemRecords<'_>, next: &ItemRecords<'_>| {
            one.failed_step().is_none()
                && next.failed_step().is_none()
                && !one.number().is_multiple_of(GROUP_SIZE)
        };
        let group = |items: &'a [ItemRecords<'a>]| {
            let (first, last) = (&items[0], &items[items.len() - 1]);
            ItemGroup {
                title: (items.len() > MOST_LISTED)
                    .then(|| format!("Items {} to {}", first.number(), last.number())),
                id: format!("items-{}-{}", first.position(), last.position()),
                items,
            }
        };
        Self { run, groups: items.chunk_by(go_together).map(group).collect() }
    }
}
