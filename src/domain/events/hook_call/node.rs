//! A value of a call as webhook holds it, how a name finds one, and how it is written out.
//!
//! `serde_json::Value` will not do: it respells numbers, and cannot hold text that is not UTF-8.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::domain::problem::{Code, Problem};

/// Leaves room for the members around a body in an event's payload, which must stay readable.
pub const MAX_DEPTH: usize = 120;

pub type Members = BTreeMap<Vec<u8>, Node>;

#[derive(Debug, Clone)]
pub enum Node {
    /// JSON's null.
    Null,
    /// An object that could not be read. Unlike `Null` it is spelled `null`, and has no members.
    Unread,
    /// A number, `true` or `false`, as the sender spelled it.
    Literal(String),
    Text(Vec<u8>),
    List(Vec<Node>),
    Object(Members),
}

/// Why a name finds nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    Missing,
    /// The name leads on through a null. A rule that meets this fails the call.
    UnderNull,
}

pub fn too_deep() -> Problem {
    Code::InvalidEvent.because(format!("The body is nested more than {MAX_DEPTH} deep."))
}

/// Replaces each byte that is not UTF-8 by itself, as Go does. The standard library replaces whole sequences.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    let mend =
        |chunk: std::str::Utf8Chunk<'_>| chunk.valid().to_owned() + &"\u{fffd}".repeat(chunk.invalid().len());
    str::from_utf8(bytes).map_or_else(|_| Cow::Owned(bytes.utf8_chunks().map(mend).collect()), Cow::Borrowed)
}

impl Node {
    /// Finds a dotted name, and adds the members on its way to `place`. At each object, a key that is all the rest
    /// of the name comes first, and otherwise the name is split at its first dot.
    pub fn find(&self, name: &str, place: &mut Vec<String>) -> Result<&Self, Absence> {
        let (first, rest) = match self {
            Self::Object(members) if members.contains_key(name.as_bytes()) => (name, None),
            _ => name.split_once('.').map_or((name, None), |(first, rest)| (first, Some(rest))),
        };
        let found = match self {
            Self::Null => return Err(Absence::UnderNull),
            Self::Object(members) => members.get(first.as_bytes()).map(|member| (first.to_owned(), member)),
            Self::List(items) if !first.starts_with('+') => {
                first.parse::<usize>().ok().and_then(|index| Some((index.to_string(), items.get(index)?)))
            }
            _ => None,
        };
        let (member, node) = found.ok_or(Absence::Missing)?;
        place.push(member);
        rest.map_or(Ok(node), |rest| node.find(rest, place))
    }

    /// What a rule compares and a command is given.
    pub fn text(&self) -> Vec<u8> {
        match self {
            Self::Null => b"<nil>".to_vec(),
            Self::Text(bytes) => bytes.clone(),
            other => {
                let mut json = String::new();
                other.write_json(&mut json);
                json.into_bytes()
            }
        }
    }

    /// Writes JSON as Go does: without spaces, and with keys in the order of their bytes.
    fn write_json(&self, json: &mut String) {
        match self {
            Self::Null | Self::Unread => json.push_str("null"),
            Self::Literal(text) => json.push_str(text),
            Self::Text(bytes) => write_string(bytes, json),
            Self::List(items) => {
                json.push('[');
                for (index, item) in items.iter().enumerate() {
                    json.extend((index > 0).then_some(','));
                    item.write_json(json);
                }
                json.push(']');
            }
            Self::Object(members) => {
                json.push('{');
                for (index, (name, member)) in members.iter().enumerate() {
                    json.extend((index > 0).then_some(','));
                    write_string(name, json);
                    json.push(':');
                    member.write_json(json);
                }
                json.push('}');
            }
        }
    }

    /// The nearest JSON value, for people and for other steps.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Null | Self::Unread => Value::Null,
            Self::Literal(text) => text.parse().unwrap_or_default(),
            Self::Text(bytes) => lossy(bytes).into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Object(members) => {
                members.iter().map(|(name, member)| (lossy(name), member.to_json())).collect()
            }
        }
    }
}

/// Go escapes the characters that HTML or JavaScript would read, and has short escapes for only some others.
fn write_string(bytes: &[u8], json: &mut String) {
    json.push('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => json.extend(['\\', character]),
                '\n' => json.push_str(r"\n"),
                '\r' => json.push_str(r"\r"),
                '\t' => json.push_str(r"\t"),
                '\0'..'\x20' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                    json.push_str(&format!(r"\u{:04x}", u32::from(character)));
                }
                _ => json.push(character),
            }
        }
        json.push_str(&r"\ufffd".repeat(chunk.invalid().len()));
    }
    json.push('"');
}
