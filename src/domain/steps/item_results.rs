//! The `results` of a `control.each`: the outputs of each item's steps. Only those that the template reads are kept.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::PlacedStep;
use crate::domain::placeholder::Path;

pub const RESULTS: &str = "results";
pub const MAX_RESULTS_BYTES: usize = 1024 * 1024;

/// The results of one list while they are gathered.
pub struct ItemResults {
    /// The steps that are read, each with the outputs that are. `None` stands for all of them.
    wanted: BTreeMap<String, BTreeSet<Option<String>>>,
    items: Vec<Map<String, Value>>,
    bytes: usize,
}

impl ItemResults {
    /// Empty results for the list at `index`, or `None` if none of these paths reads them.
    pub fn wanted(placed: &[PlacedStep<'_>], index: usize, paths: &[Path], count: u32) -> Option<Self> {
        let each = &placed[index];
        let is_directly_in =
            |one: &&PlacedStep<'_>| one.lists().last().is_some_and(|list| list.index == index);
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        for path in paths.iter().filter(|path| path.root == "steps") {
            let is_named =
                |at, id: &str| path.names().nth(at) == Some(id) && path.names().nth(at + 1) == Some(RESULTS);
            // The results of an inner list are read through those of the outer.
            let at = match each.lists().last() {
                _ if is_named(0, &each.step.id) => 3,
                Some(outer) if is_named(0, outer.id) && is_named(3, &each.step.id) => 6,
                _ => continue,
            };
            for one in placed.iter().filter(is_directly_in) {
                if path.names().nth(at).is_none_or(|id| id == one.step.id || id == "*") {
                    let output = path.names().nth(at + 1).filter(|name| *name != "*").map(str::to_owned);
                    wanted.entry(one.step.id.clone()).or_default().insert(output);
                }
            }
        }
        (!wanted.is_empty()).then(|| Self { wanted, items: vec![Map::new(); count as usize], bytes: 0 })
    }

    pub fn step_ids(&self) -> impl Iterator<Item = &String> {
        self.wanted.keys()
    }

    /// Adds what a step gave for the item with this number. Add the latest first, since a step's first output stands.
    pub fn add(&mut self, number: u32, step: &str, mut output: Value) {
        let item = self.items.get_mut((number as usize).saturating_sub(1));
        let Some((item, read)) = item.filter(|item| !item.contains_key(step)).zip(self.wanted.get(step))
        else {
            return;
        };
        if let Some(members) = output.as_object_mut() {
            members.entry("failed").or_insert(false.into());
            members.retain(|name, _| read.contains(&None) || read.contains(&Some(name.clone())));
        }
        self.bytes += output.to_string().len();
        item.insert(step.to_owned(), output);
    }

    pub fn is_too_large(&self) -> bool {
        self.bytes > MAX_RESULTS_BYTES
    }

    pub fn into_values(self) -> Vec<Value> {
        let in_order = |item: Map<String, Value>| Value::Object(item.into_iter().rev().collect());
        self.items.into_iter().map(in_order).collect()
    }
}
