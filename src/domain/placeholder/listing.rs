//! A list that is written out for a person or a model says what it leaves out.

use serde_json::Value;

use super::expression::Expression;
use super::{BATCH_ROOT, Items, Member, Path, Scope};
use crate::domain::text::{clip, counted, plain};

/// The characters that are kept free for saying how many items were cut.
const ROOM_FOR_COUNT: usize = 40;

/// The text for an expression that joins a list or writes out a batch, or `None` for any other. `whole` is its value.
pub(super) fn for_reader(
    expression: &Expression,
    scope: &Scope<'_>,
    whole: &str,
    most_chars: usize,
) -> Option<String> {
    let separator = expression.separator();
    if separator.is_none() && expression.path.root != BATCH_ROOT {
        return None;
    }
    let list = expression.value_before_writing(scope).ok()?;
    let mut text = within(whole, list.as_array()?, separator, most_chars);
    if let (Some(separator), without @ 1..) = (separator, events_without(&expression.path, scope)) {
        let name = expression.path.members.last()?.as_str();
        let separator = if text.is_empty() { "" } else { separator };
        text.push_str(&format!("{separator}({} without {name})", counted(without as i64, "event")));
    }
    Some(text)
}

/// Cuts after the last item that fits. Without a separator, `whole` is the list as JSON.
fn within(whole: &str, items: &[Value], separator: Option<&str>, most_chars: usize) -> String {
    if whole.chars().count() <= most_chars {
        return clip(whole, most_chars);
    }
    let written: Vec<String> = match separator {
        Some(_) => items.iter().filter(|item| !item.is_null()).map(plain).collect(),
        None => items.iter().map(Value::to_string).collect(),
    };
    let (room, gap) = (most_chars - ROOM_FOR_COUNT, separator.map_or(1, |between| between.chars().count()));
    let (mut kept, mut end) = (0, usize::from(separator.is_none()));
    for item in &written {
        let next = end + item.chars().count() + gap;
        if next > room {
            break;
        }
        (kept, end) = (kept + 1, next);
    }
    match (kept, written.len()) {
        (0, 1) => clip(whole, most_chars),
        (0, all) => format!("{} and {} more", clip(whole, room), all - 1),
        // `clip` puts its ellipsis in the place of one more character.
        (_, all) => format!("{} and {} more", clip(whole, end + 1), all - kept),
    }
}

/// How many events have no value for a path such as `batch.*.payload.title`.
fn events_without(path: &Path, scope: &Scope<'_>) -> usize {
    let is_one_for_each = path.root == BATCH_ROOT
        && matches!(path.members.as_slice(), [Member::Any, rest @ ..] if !rest.contains(&Member::Any));
    match is_one_for_each.then(|| scope.items(path)) {
        Some(Items::Many { values, lacking }) => lacking + values.iter().filter(|one| one.is_null()).count(),
        _ => 0,
    }
}
