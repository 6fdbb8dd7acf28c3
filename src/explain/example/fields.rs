//! The paths that lead into an example's value, each with what it holds there.

use serde_json::Value;

use crate::domain::placeholder::{Member, Path};
use crate::domain::text::{clip, counted, plain, single_spaced};

const MAX_FIELDS: usize = 1000;
const MAX_DEPTH: usize = 8;
/// How many items of a list are looked at, since its first may lack a member that others have.
const MAX_ITEMS: usize = 20;
const MAX_SHOWN_CHARS: usize = 80;

pub struct ExampleField {
    pub path: Path,
    /// The value in short, or a few words on a list or an object.
    pub shown: String,
}

/// Everything below `root`, in the value's order. If that is too much, the deepest levels are left out.
pub fn fields_of(root: &Path, value: &Value) -> Vec<ExampleField> {
    let mut fields = Vec::new();
    for depth in (1..=MAX_DEPTH).rev() {
        fields.clear();
        gather(root, &[value], depth, &mut fields);
        if fields.len() <= MAX_FIELDS {
            break;
        }
    }
    fields.truncate(MAX_FIELDS);
    // A path that is too long to be read again cannot be used.
    fields.retain(|field| field.path.to_string().parse::<Path>().is_ok());
    fields
}

/// `values` are all found at `parent`, which has a `*` if there are several.
fn gather(parent: &Path, values: &[&Value], depth: usize, fields: &mut Vec<ExampleField>) {
    let Some(depth) = depth.checked_sub(1) else { return };
    let mut names: Vec<&String> = Vec::new();
    for name in values.iter().filter_map(|value| value.as_object()).flat_map(|members| members.keys()) {
        if names.len() > MAX_FIELDS {
            break;
        }
        if values.len() == 1 || !names.contains(&name) {
            names.push(name);
        }
    }
    for name in names {
        if fields.len() > MAX_FIELDS {
            return;
        }
        let (path, found) = (parent.child(name.as_str()), values.iter().filter_map(|value| value.get(name)));
        let found = Vec::from_iter(found);
        let telling = found.iter().find(|value| !value.is_null()).copied().unwrap_or(&Value::Null);
        fields.push(ExampleField { path: path.clone(), shown: ExampleField::show(telling) });
        gather(&path, &found, depth, fields);
    }
    let items = values.iter().filter_map(|value| value.as_array()).flatten();
    let (path, items) = (parent.child(Member::Any), Vec::from_iter(items.take(MAX_ITEMS)));
    if let Some(first) = items.first().filter(|first| !first.is_object()) {
        fields.push(ExampleField { path: path.clone(), shown: ExampleField::show(first) });
    }
    if !items.is_empty() {
        gather(&path, &items, depth, fields);
    }
}

impl ExampleField {
    pub fn show(value: &Value) -> String {
        match value {
            Value::Array(items) => format!("a list of {}", counted(items.len() as i64, "item")),
            Value::Object(members) => counted(members.len() as i64, "field"),
            Value::String(text) if text.trim().is_empty() => "empty".to_owned(),
            Value::Null => "null".to_owned(),
            other => single_spaced(&clip(&plain(other), MAX_SHOWN_CHARS)),
        }
    }
}
