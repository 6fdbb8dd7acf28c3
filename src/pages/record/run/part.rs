//! The pieces of a live page. A poll names the version it has of each, and gets only those that differ, so the
//! reader keeps their selection, their place and what they have typed everywhere else.

use crate::domain::text::digest;
use crate::pages::prelude::*;
use crate::pages::request::render;

const VERSION_CHARS: usize = 8;

/// One rendered piece of the run page, with a digest of its markup as its version.
pub struct LivePart {
    /// The id of the element that holds the part.
    pub id: String,
    pub html: String,
    pub version: String,
}

impl LivePart {
    pub fn new(id: impl Into<String>, html: &str) -> Self {
        let html = html.trim().to_owned();
        let version = if html.is_empty() { String::new() } else { digest(&html)[..VERSION_CHARS].to_owned() };
        Self { id: id.into(), html, version }
    }

    pub fn render(id: impl Into<String>, template: impl Template) -> Result<Self> {
        Ok(Self::new(id, &render(&template)?))
    }
}

/// What a poll sends back as `seen`. It means something only while the page has the same `layout`.
pub fn versions(parts: &[&LivePart]) -> String {
    parts.iter().map(|part| part.version.as_str()).collect::<Vec<_>>().join(".")
}

/// A digest of which parts a page has, in which order.
pub fn layout(parts: &[&LivePart]) -> String {
    let ids = Vec::from_iter(parts.iter().map(|part| part.id.as_str()));
    digest(ids.join(" "))[..VERSION_CHARS].to_owned()
}

pub fn changed<'a>(parts: &[&'a LivePart], seen: &str) -> Vec<&'a LivePart> {
    let mut seen = seen.split('.');
    parts.iter().copied().filter(|part| seen.next() != Some(&part.version)).collect()
}
