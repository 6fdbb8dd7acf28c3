//! A run's way through its template's steps: which comes next, what it can read, and where its record goes.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{MAX_STEPS, PlacedStep, StepKind};

/// How far the positions of one pass through the steps are from those of the next. Stored runs depend on it.
const STRIDE: usize = 100;
const _: () = assert!(MAX_STEPS <= STRIDE);

/// The position in a run of the step at `index`, when it comes after the position `last`. A step that runs again has
/// a new position, so the records and logs of earlier rounds stay.
pub fn step_position(index: usize, last: Option<usize>) -> usize {
    match last {
        Some(last) if index > step_index(last) => last - step_index(last) + index,
        Some(last) => end_of_pass(last) + 1 + index,
        None => index,
    }
}

/// The index in reading order of the step at this position in a run.
pub fn step_index(position: usize) -> usize {
    position % STRIDE
}

/// The highest position of the pass that this one is in.
pub fn end_of_pass(position: usize) -> usize {
    position - step_index(position) + STRIDE - 1
}

/// The indexes of the steps that a run with these outputs comes to after the one at `last`. The last step of a
/// round or an item leads back to its loop. A run that has failed comes only to `onFailure` steps, and any other never does.
pub fn ahead(
    placed: &[PlacedStep<'_>],
    last: Option<usize>,
    has_failed: bool,
    outputs: &Value,
) -> Vec<usize> {
    let is_ahead = |one: &PlacedStep<'_>| one.is_on_failure == has_failed && one.is_reached(outputs);
    let later = last.map_or(0, |last| last + 1)..placed.len();
    let mut ahead = Vec::from_iter(later.filter(|&index| is_ahead(&placed[index])));
    let left = last.and_then(|last| placed.get(last)).filter(|left| left.is_on_failure == has_failed);
    for around in left.iter().flat_map(|left| left.loops.iter().rev()) {
        ahead.insert(ahead.partition_point(|&index| placed[index].is_in(around.index)), around.index);
    }
    ahead
}

/// The positions of the records that a run needs in order to go on, out of all that it has in rising order. A
/// `control.each` needs nothing from before its last two visits, of which the latest may not have ended.
pub fn current_positions(placed: &[PlacedStep<'_>], positions: &[usize]) -> Vec<usize> {
    let (mut visits, mut current) = (HashMap::<usize, u8>::new(), Vec::new());
    for &position in positions.iter().rev() {
        let index = step_index(position);
        let Some(one) = placed.get(index) else { continue };
        let own = (one.step.kind() == StepKind::Each).then_some(index);
        if one.lists().map(|list| list.index).chain(own).all(|list| visits.get(&list) < Some(&2)) {
            current.push(position);
            own.into_iter().for_each(|list| *visits.entry(list).or_default() += 1);
        }
    }
    current.reverse();
    current
}

/// The step that a run works on next.
pub struct NextStep {
    pub index: usize,
    /// What it reads under `steps`.
    pub outputs: Value,
}

impl NextStep {
    /// `ended` has the index and the output of each step that has ended, oldest first.
    pub fn of(
        placed: &[PlacedStep<'_>],
        ended: impl IntoIterator<Item = (usize, Value)>,
        has_failed: bool,
    ) -> Option<Self> {
        let body = |repeat: usize| placed.iter().enumerate().filter(move |(_, one)| one.is_in(repeat));
        let (mut outputs, mut round_before, mut last) = (Map::new(), Map::new(), None);
        for (index, output) in ended {
            let step = placed.get(index)?.step;
            if step.kind() == StepKind::Repeat && output["repeating"] == true {
                let ids = body(index).map(|(_, one)| &one.step.id);
                round_before = ids.filter_map(|id| outputs.shift_remove_entry(id)).collect();
            }
            // What was done for one item is read neither for the next nor after the list.
            if step.kind() == StepKind::Each {
                for (_, one) in body(index) {
                    outputs.shift_remove(&one.step.id);
                }
            }
            outputs.insert(step.id.clone(), output);
            last = Some(index);
        }
        let mut outputs = Value::Object(outputs);
        let index = *ahead(placed, last, has_failed, &outputs).first()?;
        let (next, known) = (&placed[index], outputs.as_object_mut()?);
        let mut readable = Vec::from_iter(&placed[..index]);
        if next.step.kind() == StepKind::Repeat {
            readable.extend([next].into_iter().chain(body(index).map(|(_, one)| one)));
        }
        for passed in readable {
            known.entry(&passed.step.id).or_insert(Value::Null);
        }
        // A step that this round has yet to come to reads as it did in the round before.
        // A list begins afresh in each round, so neither its own step nor those inside it see that round.
        let rest = next.repeat().into_iter().flat_map(|repeat| {
            body(repeat.index).filter(move |(_, one)| one.lists().all(|list| list.index < repeat.index))
        });
        let first = index + usize::from(next.step.kind() == StepKind::Each);
        for (_, later) in rest.filter(|(other, _)| *other >= first) {
            let output = round_before.shift_remove(&later.step.id).unwrap_or_default();
            known.insert(later.step.id.clone(), output);
        }
        Some(Self { index, outputs })
    }
}
