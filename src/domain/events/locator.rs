//! Where in a call a value is: in the body, in a header, in the query, or a digest. It may also be a fixed text.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::domain::condition::Pointer;
use crate::domain::signature::header_name;

const MAX_ENTRIES: usize = 8;
const MAX_ALTERNATIVES: usize = 8;
const DIGEST: &str = "body:digest";
const CONTENT: &str = "body:content";
const MAX_TEXT_CHARS: usize = 100;

/// One place in a request where a value may be.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Locator {
    Body(Pointer),
    Header(String),
    /// A parameter of the URL.
    Query(String),
    /// The digest of the body, or of the element if each is its own event.
    Digest,
    /// The digest of what the event says, however its members are ordered or its body is encoded.
    Content,
    /// The same for every call, such as the type of a sender that has only one.
    Text(String),
}

/// One entry or a list of them. An entry is a pointer, `header:X-Name`, `query:name`, `body:digest`, `body:content` or
/// `text:word`, or several of those with `||` between them, of which the first that has a value counts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Locators(Vec<Vec<Locator>>);

impl Locators {
    /// Blank entries are dropped.
    pub fn parse(typed: &[&str]) -> Result<Self, String> {
        let entries = typed.iter().filter(|entry| !entry.trim().is_empty());
        let entries = entries.map(|entry| entry.split("||").map(str::parse).collect());
        let entries: Vec<Vec<Locator>> = entries.collect::<Result<_, _>>()?;
        if entries.len() > MAX_ENTRIES || entries.iter().any(|entry| entry.len() > MAX_ALTERNATIVES) {
            return Err(format!(
                "must have at most {MAX_ENTRIES} entries of {MAX_ALTERNATIVES} alternatives each"
            ));
        }
        Ok(Self(entries))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The header that is looked at first, if the first locator is one.
    pub fn first_header(&self) -> Option<&str> {
        if let Locator::Header(name) = self.places().next()? { Some(name) } else { None }
    }

    /// Each entry as it would be typed.
    pub fn written(&self) -> Vec<String> {
        let write = |entry: &[Locator]| entry.iter().map(Locator::to_string).collect::<Vec<_>>().join(" || ");
        self.entries().map(write).collect()
    }

    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = &[Locator]> {
        self.0.iter().map(Vec::as_slice)
    }

    pub(super) fn places(&self) -> impl Iterator<Item = &Locator> {
        self.0.iter().flatten()
    }
}

impl TryFrom<Value> for Locators {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let typed: Option<Vec<&str>> = match &value {
            Value::Null => Some(Vec::new()),
            Value::Array(entries) => entries.iter().map(Value::as_str).collect(),
            entry => entry.as_str().map(|entry| vec![entry]),
        };
        Self::parse(
            &typed
                .ok_or("must be a pointer such as /data/id, header:X-Name, query:name, or a list of those")?,
        )
    }
}

impl From<Locators> for Value {
    fn from(locators: Locators) -> Self {
        let mut written = locators.written();
        if written.len() > 1 { written.into() } else { written.pop().into() }
    }
}

impl std::str::FromStr for Locator {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        match typed.split_once(':') {
            Some((kind, name)) if kind.trim().eq_ignore_ascii_case("header") => {
                header_name(name).map(Self::Header)
            }
            Some((kind, name)) if kind.trim().eq_ignore_ascii_case("query") => {
                let name = name.trim();
                let fits =
                    (1..=MAX_TEXT_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control);
                fits.then(|| Self::Query(name.to_owned())).ok_or_else(|| {
                    "`query:` must be followed by the name of a parameter, as in query:event".to_owned()
                })
            }
            Some((kind, text)) if kind.trim().eq_ignore_ascii_case("text") => {
                let text = text.trim();
                let fits =
                    (1..=MAX_TEXT_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control);
                fits.then(|| Self::Text(text.to_owned())).ok_or_else(|| {
                    format!("`text:` must be followed by 1 to {MAX_TEXT_CHARS} characters on one line")
                })
            }
            _ if typed.trim().eq_ignore_ascii_case(CONTENT) => Ok(Self::Content),
            _ if typed.trim().eq_ignore_ascii_case(DIGEST) => Ok(Self::Digest),
            _ => typed.parse().map(Self::Body),
        }
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Body(pointer) => pointer.fmt(f),
            Self::Header(name) => write!(f, "header:{name}"),
            Self::Query(name) => write!(f, "query:{name}"),
            Self::Digest => f.write_str(DIGEST),
            Self::Content => f.write_str(CONTENT),
            Self::Text(text) => write!(f, "text:{text}"),
        }
    }
}

/// Returns the value at a path, creating the objects and lists that lead to it.
pub(super) fn get_or_create<'a>(root: &'a mut Value, path: &[String]) -> &'a mut Value {
    path.iter().fold(root, |value, name| {
        if name == "0" && !value.is_object() {
            if value.get(0).is_none() {
                *value = json!([null]);
            }
            return &mut value[0];
        }
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[name]
    })
}
