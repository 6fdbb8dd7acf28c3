//! Which steps may read an item, and what was done for it.

use super::item_results::RESULTS;
use super::{Action, EnclosingLoop, PlacedStep, Step, StepKind, Steps};
use crate::domain::invalid::{Invalid, OffendingValue};
use crate::domain::placeholder::{ITEM_ROOT, Member, Path};

/// Refuses to read an item, or what was done for one, where the run is not at that item.
pub(super) fn check_items(all: &[PlacedStep<'_>], index: usize) -> Result<(), Invalid> {
    let (placed, step) = (&all[index], all[index].step);
    let has_list = all.iter().any(|one| one.step.kind() == StepKind::Each);
    let fault_of_step = |place: usize| {
        let (source, id) = (&all[place], &all[place].step.id);
        // After a failure the run is still at the item that failed.
        let is_of_failure = placed.is_on_failure && !source.is_on_failure;
        match source.lists().find(|list| !placed.is_in(list.index) && !is_of_failure) {
            Some(list) if list.index < index => Some(format!(
                "has a value for each item of `{0}`; after the list, read steps.{0}.results.*.{id}",
                list.id
            )),
            Some(_) => Some("does not name an earlier step".to_owned()),
            None if place == index && step.kind() == StepKind::Each => Some("is this step itself".to_owned()),
            // Only a repeat that is inside every list around the other step has a round before for it.
            None => {
                let own = (step.kind() == StepKind::Repeat).then_some(index);
                let repeat = placed.repeat().map(|repeat| repeat.index).or(own);
                let is_afresh = source.lists().any(|list| Some(list.index) > repeat);
                (place >= index && is_afresh).then(|| "does not name an earlier step".to_owned())
            }
        }
    };
    let readers = [step].into_iter().chain(step.tools().iter().map(|tool| &tool.step));
    for path in readers.flat_map(Step::paths).filter(|_| has_list) {
        let fault = match path.root.as_str() {
            // In a template without a list, `item` may be a generic trigger's own key.
            ITEM_ROOT if placed.lists().next().is_none() => {
                Some("can be read only by the steps inside a control.each".to_owned())
            }
            "steps" => {
                let named = all.iter().position(|one| path.first_member() == Some(one.step.id.as_str()));
                let is_early = |place: &usize| placed.is_in(*place) && path.names().nth(1) == Some(RESULTS);
                match named.filter(is_early) {
                    Some(_) => Some("can be read only after the list".to_owned()),
                    None => named.and_then(fault_of_step),
                }
            }
            _ => None,
        };
        if let Some(fault) = fault {
            let invalid = Invalid::new("", format!("{{{{{path}}}}} {fault}"));
            return Err(invalid.caused_by(OffendingValue::Placeholder(path.to_string())));
        }
    }
    Ok(())
}

impl Steps {
    /// What the steps read of items, as paths through their lists, such as `payload.lines.*.sku`.
    pub fn item_paths(&self) -> Vec<Path> {
        let placed = self.placed();
        let through_list = |mut path: Path, list: &EnclosingLoop<'_>| {
            if let (Action::Each(each), ITEM_ROOT) = (&placed[list.index].step.action, path.root.as_str()) {
                let any = (each.items.members.last() != Some(&Member::Any)).then_some(Member::Any);
                let members = each.items.members.iter().cloned().chain(any).chain(path.members).collect();
                path = Path { root: each.items.root.clone(), members };
            }
            path
        };
        let mut paths = Vec::new();
        for one in placed.iter().filter(|one| one.lists().next().is_some()) {
            let of_items = one.step.paths().into_iter().filter(|path| path.root == ITEM_ROOT);
            paths.extend(of_items.map(|path| one.loops.iter().rev().fold(path, through_list)));
        }
        paths
    }
}
