//! What a run's steps read as `batch`: its events, oldest first.

use serde_json::{Map, Value};

use super::placeholder::{BATCH_ROOT, Member, Path};
use super::time::Timestamp;

const RECEIVED_AT: &str = "receivedAt";

/// One item of `batch`. It has the roots of a single event, and the time at which the event arrived.
pub fn element(keys: Value, payload: Value, received_at: Timestamp) -> Value {
    let mut members = if let Value::Object(keys) = keys { keys } else { Map::new() };
    members.insert("payload".to_owned(), payload);
    members.insert(RECEIVED_AT.to_owned(), received_at.to_string().into());
    members.into()
}

/// What a path reads of one event. For `batch.*.payload.title` that is `payload.title`, and a path outside `batch`
/// stays as it is. `None` if the path needs nothing of an event's source, as `batch` itself does not.
pub fn within_event(path: &Path) -> Option<Path> {
    if path.root != BATCH_ROOT {
        return Some(path.clone());
    }
    let is_item = |member: &Member| *member == Member::Any || member.as_str().parse::<usize>().is_ok();
    match path.members.as_slice() {
        [item, ..] if !is_item(item) => Some(path.clone()),
        [_, root, members @ ..] if root.as_str() != RECEIVED_AT => {
            Some(Path { root: root.as_str().to_owned(), members: members.to_vec() })
        }
        _ => None,
    }
}
