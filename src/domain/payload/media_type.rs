//! What a `Content-Type` declares.

use crate::domain::headers::Headers;

/// How a body of some media type is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyKind {
    Json,
    Ndjson,
    Xml,
    Multipart,
    Text,
    /// A form's label or none. `curl -d` calls everything a form, so the body itself must show what it is.
    Undeclared,
    /// A type that has no reader, such as an image.
    Other,
}

/// A `Content-Type` as it was sent. It is read leniently, since senders leave out quotes and add semicolons.
#[derive(Debug, Clone, Copy, Default)]
pub struct MediaType<'a>(&'a str);

impl<'a> MediaType<'a> {
    pub fn new(header: Option<&'a str>) -> Self {
        Self(header.unwrap_or_default())
    }

    pub fn of(headers: &'a Headers) -> Self {
        Self::new(headers.get("content-type"))
    }

    /// The type without its parameters, in lower case.
    pub fn essence(self) -> String {
        self.0.split([';', ',']).next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub fn parameter(self, wanted: &str) -> Option<&'a str> {
        let mut parameters = self.0.split(';').skip(1).filter_map(|parameter| parameter.split_once('='));
        let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
        Some(value.trim().trim_matches('"')).filter(|value| !value.is_empty())
    }

    pub fn kind(self) -> BodyKind {
        let essence = self.essence();
        let (family, name) = essence.split_once('/').unwrap_or(("", essence.as_str()));
        let name = name.rsplit('+').next().unwrap_or(name);
        match (family, name.strip_prefix("x-").unwrap_or(name)) {
            (_, "json") if essence != "application/stream+json" => BodyKind::Json,
            (_, "json" | "ndjson" | "jsonl" | "jsonlines" | "json-lines" | "ldjson") => BodyKind::Ndjson,
            (_, "xml") => BodyKind::Xml,
            ("multipart", _) => BodyKind::Multipart,
            ("text", _) => BodyKind::Text,
            (_, "" | "www-form-urlencoded") => BodyKind::Undeclared,
            _ => BodyKind::Other,
        }
    }
}
