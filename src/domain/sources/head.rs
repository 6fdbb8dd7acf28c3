//! Which occurrences have the roots `headers` and `query`, and what holds when those were not kept.

use serde_json::Value;

use super::{Channel, Occurrence, SourceKind};
use crate::domain::placeholder::{Path, Scope};
use crate::domain::request_head::{self, HEADERS_ROOT, QUERY_ROOT, RequestHead};
use crate::domain::time::Timestamp;

impl SourceKind {
    /// Whether its occurrences come from a call whose headers and query can be read.
    pub fn has_head(self) -> bool {
        self == Self::Hook || matches!(self.descriptor().channel, Channel::Endpoint | Channel::Paired)
    }
}

impl Occurrence {
    pub fn set_head(&mut self, head: RequestHead) {
        let head = if self.facts.source().descriptor().open_keys { head.behind_keys() } else { head };
        self.payload = self.payload.with_head(Some(head));
    }

    /// All that can be read of it before a run exists. `keys` are its placeholder keys.
    pub fn scope<'a>(&'a self, keys: &'a Value, now: Timestamp) -> Scope<'a> {
        Scope { request: self.payload.head(), ..Scope::of_occurrence(keys, self.payload.json(), now) }
    }

    /// Whether the path reads headers or a query that the call had, and that were not kept.
    pub fn has_lost(&self, path: &Path) -> bool {
        let source = self.facts.source();
        request_head::is_root(&path.root)
            && self.payload.head().is_none()
            && source.has_head()
            && !(source.descriptor().open_keys && self.payload.json().get(&path.root).is_some())
    }

    /// Its placeholder keys with `headers` and `query` among them, for where one value has to hold the whole event.
    pub fn keys_with_request(&self) -> Value {
        let mut keys = self.facts.placeholder_keys(self.payload.json());
        for root in [HEADERS_ROOT, QUERY_ROOT] {
            if let Some(members) = self.payload.head().and_then(|head| head.root(root))
                && let Some(keys) = keys.as_object_mut()
            {
                keys.entry(root).or_insert_with(|| members.clone());
            }
        }
        keys
    }
}

/// Says why nothing can be concluded from paths for which `Occurrence::has_lost` holds.
pub fn lost_in_words(paths: &str) -> String {
    format!(
        "It cannot be told, because that depends on {paths}, and this call's headers and query were not kept. \
         Have the sender send it again."
    )
}
