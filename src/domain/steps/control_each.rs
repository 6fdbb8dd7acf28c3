//! The `control.each` step: steps that run for each item of a list, in order.

use std::borrow::Cow;

use super::prelude::*;
use super::{Step, StepList};
use crate::domain::placeholder::{Items, Member};
use crate::domain::text::{clip, plain, single_spaced};

pub const MAX_ITEMS: usize = 1_000;
/// How many `control.each` steps may be inside one another.
pub const MAX_NESTING: usize = 2;
/// A run that has recorded this many steps begins no further item.
pub const MAX_RUN_STEPS: u32 = 10_000;
/// The most that a list may be able to cost while no monthly budget bounds its run.
pub const MAX_UNBUDGETED_COST: Usd = Usd::from_micros(100_000_000);
/// The members by which people know an item, the likeliest first.
const NAMING_MEMBERS: [&str; 7] = ["name", "title", "sku", "key", "number", "id", "receivedAt"];

/// A run comes to this step before each item and once more after the last, and each visit has a record.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EachStep {
    #[schemars(with = "String")]
    pub items: Path,
    #[serde(skip_deserializing)]
    #[schemars(!skip_deserializing, with = "StepList")]
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Outputs {
    /// The item that the run is at
    #[serde(skip_serializing_if = "Value::is_null")]
    pub item: Value,
    /// That item's number, from 1
    pub number: Option<u32>,
    /// How many items the list has
    pub count: u32,
    /// Whether an item is under way
    pub repeating: bool,
    /// In how many items a step failed and the run went on
    pub failed_items: u32,
    /// After the last item, the outputs of each item's steps
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<Value>>,
}

impl Outputs {
    /// Where a run stands before the first of so many items.
    pub fn before(count: usize) -> Self {
        Self { count: count as u32, ..Self::default() }
    }

    /// Where a run stands after the next visit: at the next item, or past the last.
    #[must_use]
    pub fn next(&self) -> Self {
        let number = Some(self.number.unwrap_or(0) + 1).filter(|number| *number <= self.count);
        let (count, failed_items) = (self.count, self.failed_items);
        Self { number, repeating: number.is_some(), count, failed_items, ..Self::default() }
    }
}

impl StepType for EachStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[line("items", "List").example("payload.lines").monospace().required().in_summary().help(
            "The path of a list of up to 1,000 items. The steps below run for each in turn, and read it as {{item}}.",
        )],
        output_view: OutputView::Hidden,
        ..StepDescriptor::new("For each", "layers", "Go through a list")
    };

    fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let items = match members.shift_remove("items").unwrap_or_default() {
            Value::String(typed) => path_in(&typed),
            Value::Null => path_in(""),
            _ => Err("must be the path of a list, such as payload.lines".to_owned()),
        };
        let step = Self {
            items: items.map_err(|message| Invalid::new("items", message))?,
            steps: take_list(&mut members, "steps", Step::parse)?,
        };
        refuse_other_members(&members).map(|()| step)
    }

    fn check(&self) -> Result<(), Invalid> {
        if self.items.is_time() || self.items.root == "run" {
            return Err(Invalid::new("items", format!("{} is never a list", self.items)));
        }
        if self.steps.is_empty() {
            return Err(Invalid::new("steps", "must have a step to run for each item"));
        }
        Ok(())
    }

    fn texts(&self) -> LabelledTexts<'_> {
        Vec::new()
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }

    fn extra_paths(&self) -> Vec<Path> {
        vec![self.items.clone()]
    }

    fn extra_rendered(&self, _: &Scope<'_>) -> Vec<(&'static str, String)> {
        vec![("List", self.items.to_string())]
    }

    fn mask(&mut self) {
        self.steps.iter_mut().for_each(Step::mask);
    }
}

/// Reads a path that may be written as a placeholder.
fn path_in(typed: &str) -> Result<Path, String> {
    let typed = typed.trim();
    let inside = typed.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(typed).trim();
    match inside.rsplit_once('|') {
        _ if inside.is_empty() => Err("is required".to_owned()),
        Some((path, filter)) if filter.trim() == "json" => path.parse(),
        _ => inside.parse(),
    }
}

/// Whether the value is how senders write that there is nothing, such as an empty XML element.
fn is_nothing(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

impl EachStep {
    /// The items, or why there is no list to go through. XML and forms give a list of one as the item alone.
    pub fn list<'a>(&self, scope: &Scope<'a>) -> Result<Vec<&'a Value>, String> {
        let path = &self.items;
        let items_of = |value: &'a Value| match value {
            Value::Array(items) => Vec::from_iter(items),
            nothing if is_nothing(nothing) => Vec::new(),
            one => vec![one],
        };
        // A step's text is an answer that was not JSON, and never a list of one.
        let is_no_list = |value: &Value| match value {
            Value::Bool(_) | Value::Number(_) => true,
            Value::String(_) => path.root == "steps" && !is_nothing(value),
            _ => false,
        };
        match scope.items(path) {
            _ if scope.is_cut(path) => Err(format!("its list {path} was too long to be kept whole")),
            Items::One(value) if is_no_list(value) => {
                Err(format!("{path} is not a list, but `{}`", clip(&plain(value), 60)))
            }
            Items::One(value) => Ok(items_of(value)),
            Items::Many { values, .. } if path.members.last() == Some(&Member::Any) => Ok(values),
            Items::Many { values, .. } => Ok(values.into_iter().flat_map(items_of).collect()),
            _ if scope.require(path).is_ok() => Ok(Vec::new()),
            _ if self.nearest_parent(scope).is_some_and(|parent| is_nothing(&parent)) => Ok(Vec::new()),
            _ => Err(format!(
                "there is no list at {path}. If the list may be absent, give the step an `if` that it is not empty"
            )),
        }
    }

    /// The last value below the root that exists on the way to the list.
    fn nearest_parent<'a>(&self, scope: &Scope<'a>) -> Option<Cow<'a, Value>> {
        let mut parent = self.items.clone();
        while parent.members.pop().is_some() && !parent.members.is_empty() {
            if let Some(found) = scope.get(&parent) {
                return Some(found);
            }
        }
        None
    }
}

/// A few words by which a person knows the item, if it has any.
pub fn name_of(item: &Value) -> Option<String> {
    let mut candidates = [item].into_iter().chain(NAMING_MEMBERS.map(|member| &item[member]));
    let name = candidates.find(|value| value.is_number() || (value.is_string() && !is_nothing(value)))?;
    Some(single_spaced(&clip(&plain(name), 80)))
}
