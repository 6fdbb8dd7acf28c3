//! Parts of the one line that tells an event from its neighbours.
//!
//! Every member can read and search a summary, while bodies are for those who manage the owner. So an event with
//! nothing else to go by is known by the start of a digest, as a commit is.

use crate::domain::text::{counted, digest, join_list};

const MARK_CHARS: usize = 7;
const MAX_KEY_CHARS: usize = 60;
/// How many of a group's events its summary names.
const NAMED_OF_A_GROUP: usize = 3;

/// The start of a commit's id or of a digest.
pub(super) fn short(hex: &str) -> String {
    hex.chars().take(MARK_CHARS).collect()
}

/// A few characters that stand for a text and do not reveal it.
pub(super) fn mark(text: &str) -> String {
    short(&digest(text))
}

/// A sender's key at a length that fits a row. Keys that are cut still differ, wherever the difference was.
pub(super) fn short_key(key: &str) -> String {
    if key.len() == 64 && key.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        short(key)
    } else if key.chars().count() > MAX_KEY_CHARS {
        format!("{}… ({})", String::from_iter(key.chars().take(MAX_KEY_CHARS - 11)), mark(key))
    } else {
        key.to_owned()
    }
}

/// The summary of a delivery whose one event no source could read, such as a change that no rule names.
pub fn of_unread(name: &str, id: Option<&str>) -> String {
    id.map_or_else(|| name.to_owned(), |id| format!("{name} ({})", mark(id)))
}

/// The summary of a delivery of `count` events. `summaries` yields one for each event that was read.
pub fn of_group(count: usize, summaries: impl Iterator<Item = String>) -> String {
    let mut named = Vec::from_iter(summaries.take(NAMED_OF_A_GROUP));
    let events = counted(count as i64, "event");
    if named.is_empty() {
        return if count == 0 {
            "A call without events".to_owned()
        } else {
            format!("{events} that nothing acts on")
        };
    }
    let rest = count.saturating_sub(named.len());
    named.extend((rest > 0).then(|| format!("{rest} more")));
    format!("{events}: {}", join_list(named, "and"))
}
