//! What each root of a path stands for.

use std::borrow::Cow;

use serde_json::Value;

use super::{BATCH_ROOT, HEADERS_ROOT, ITEM_ROOT, Items, Member, Path, QUERY_ROOT, RenderError};
use crate::domain::failure::without_failure;
use crate::domain::request_head::RequestHead;
use crate::domain::time::Timestamp;

/// The members of a step's output that are cut when the output says `truncated`.
const CUT_OUTPUTS: [&str; 4] = ["body", "stdout", "result", "text"];

/// The values that placeholders and conditions can read.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    /// The source's own keys, `trigger` among them.
    pub keys: &'a Value,
    pub payload: &'a Value,
    /// The roots `headers` and `query`, if the event came in a call. A key of the same name comes first.
    pub request: Option<&'a RequestHead>,
    pub inputs: &'a Value,
    /// Outputs of earlier steps, by step id. A step that was passed over has null.
    pub steps: &'a Value,
    /// The roots that a run fills, such as `run`, `secrets`, `args` and `failure`. They hide a sender's keys.
    pub runtime: &'a Value,
    pub now: Timestamp,
}

impl<'a> Scope<'a> {
    /// Builds the scope that is available before a run exists.
    pub fn of_occurrence(keys: &'a Value, payload: &'a Value, now: Timestamp) -> Self {
        let nothing = &Value::Null;
        Self { keys, payload, request: None, inputs: nothing, steps: nothing, runtime: nothing, now }
    }

    /// The value at a path. With a `*` it is the list of the values that were found.
    pub fn get(&self, path: &Path) -> Option<Cow<'a, Value>> {
        match (path.root.as_str(), path.members.as_slice()) {
            ("now", []) => return Some(Cow::Owned(self.now.to_string().into())),
            ("today", []) => return Some(Cow::Owned(self.now.format("%Y-%m-%d").into())),
            _ => {}
        }
        self.items(path).into_value().or_else(|| match (path.root.as_str(), path.members.as_slice()) {
            ("steps", [id, name]) => {
                self.steps.get(id.as_str()).and(without_failure(name.as_str())).map(Cow::Owned)
            }
            _ => None,
        })
    }

    /// What a path finds in the stored values, without copying any of it.
    pub fn items(&self, path: &Path) -> Items<'a> {
        let root = match path.root.as_str() {
            "payload" => Some(self.payload),
            "inputs" => Some(self.inputs),
            "steps" => Some(self.steps),
            key => self.runtime.get(key).or_else(|| self.keys.get(key)),
        };
        let within = |root| match Items::at(root, &path.members) {
            Items::Missing => {
                with_lower_case_header(path).map_or(Items::Missing, |members| Items::at(root, &members))
            }
            found => found,
        };
        let roots = root.into_iter().chain(self.request.and_then(|head| head.root(&path.root)));
        roots.map(within).find(|found| !matches!(found, Items::Missing)).unwrap_or(Items::Missing)
    }

    /// Like `get`, but inside a run an unset input, or a key that only another when fills, is null: saving
    /// checked that it is no typing mistake. Paths into what a sender or a step gave cannot be checked, so they
    /// fail, unless the step was passed over or failed.
    pub fn require(&self, path: &Path) -> Result<Cow<'a, Value>, RenderError> {
        let checked = match path.root.as_str() {
            "payload" | "secrets" | "args" => false,
            "steps" => self.output(path).is_some_and(|output| output.is_null() || output["failed"] == true),
            ITEM_ROOT if self.runtime.get(ITEM_ROOT).is_some() => false,
            BATCH_ROOT if self.keys[BATCH_ROOT].is_array() => false,
            HEADERS_ROOT | QUERY_ROOT if self.request.is_some_and(|head| !head.is_behind_keys()) => false,
            _ => self.inputs.is_object(),
        };
        let unset = || checked.then_some(Cow::Owned(Value::Null));
        self.get(path).or_else(unset).ok_or_else(|| RenderError::Missing(path.clone()))
    }

    /// Whether the path reads an output of which its step kept only a part.
    pub fn is_cut(&self, path: &Path) -> bool {
        let output = self.output(path).filter(|output| path.root == "steps" && output["truncated"] == true);
        output.zip(path.names().nth(1)).is_some_and(|(output, name)| {
            // What a command printed may have been JSON before it was cut.
            CUT_OUTPUTS.contains(&name) || (name == "json" && output["json"].is_null())
        })
    }

    fn output(&self, path: &Path) -> Option<&'a Value> {
        self.steps.get(path.first_member()?)
    }
}

/// The members of a path that names a header of a call or of an answer, with that name as it is stored.
fn with_lower_case_header(path: &Path) -> Option<Vec<Member>> {
    let position = match (path.root.as_str(), path.members.as_slice()) {
        (HEADERS_ROOT, [_, ..]) => 0,
        (ITEM_ROOT, [parent, _, ..]) if parent.as_str() == HEADERS_ROOT => 1,
        ("steps" | BATCH_ROOT, [_, parent, _, ..]) if parent.as_str() == HEADERS_ROOT => 2,
        _ => return None,
    };
    let mut members = path.members.clone();
    if let Member::Name(name) = &mut members[position] {
        name.make_ascii_lowercase();
    }
    Some(members)
}
