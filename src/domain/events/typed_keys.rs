//! Keys that a body's digest is part of, at an endpoint that reads the event's type from a header or the query.
//!
//! The same bytes may then be two events, such as an order that is created and paid at once, so the digest counts
//! together with the type. This is applied to the facts and not stored in them, so that it holds for a replay too.

use super::EndpointSpec;
use super::locator::Locator;

const DIGEST_CHARS: usize = 64;

/// What is added to an event's identity and to its subject, each `None` if it tells types apart by itself.
#[derive(Debug, Default)]
pub struct TypeSuffixes {
    pub identity: Option<String>,
    pub subject: Option<String>,
}

fn holds_digest(key: &str) -> bool {
    key.split(|c| !matches!(c, '0'..='9' | 'a'..='f')).any(|run| run.len() >= DIGEST_CHARS)
}

impl EndpointSpec {
    pub fn type_suffixes(&self, kind: &str, id: &str, subject: &str) -> TypeSuffixes {
        let is_outside_body =
            self.type_pointer.places().any(|place| matches!(place, Locator::Header(_) | Locator::Query(_)));
        // The digest of a list's element has its type in it already.
        if !is_outside_body || !self.items_pointer.is_empty() {
            return TypeSuffixes::default();
        }
        // Filters ignore the case of a type, so another spelling must not make another event.
        let suffix = |key: &str| holds_digest(key).then(|| kind.to_ascii_lowercase());
        // A hash that the sender supplies, such as an image's, is a subject like any other.
        let may_be_ours = subject == id
            || self.subject_pointer.places().any(|place| matches!(place, Locator::Digest | Locator::Content))
            || (self.subject_pointer.is_empty() && self.has_git_delivery_ids());
        TypeSuffixes { identity: suffix(id), subject: suffix(subject).filter(|_| may_be_ours) }
    }
}
