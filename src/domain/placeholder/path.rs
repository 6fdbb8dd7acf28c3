//! A place in what an event or a run holds, and how it is spelled.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Quoted};
use crate::domain::text::{clip, string_conversions};

const MAX_BYTES: usize = 300;
const ANY: &str = "*";

/// A root and the members under it, such as `payload.alerts.*.status` or `payload["Full Name"]`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Path {
    pub root: String,
    pub members: Vec<Member>,
}

/// One step along a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Member {
    /// A key of an object, or the position of an item in a list.
    Name(String),
    /// Any item of a list, written `*`.
    Any,
}

impl Member {
    /// The name, or `*`.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Name(name) => name,
            Self::Any => ANY,
        }
    }

    /// Reads a member from a spelling without quotes, such as a JSON Pointer, where `*` always means any item.
    pub fn unquoted(text: &str) -> Self {
        if text == ANY { Self::Any } else { Self::Name(text.to_owned()) }
    }
}

impl From<String> for Member {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl From<&str> for Member {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || "_-$@".contains(c)
}

fn is_bare_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_name_char)
}

/// Whether the text is names that need no quotes, with dots between them.
pub fn is_dotted_path(text: &str) -> bool {
    text.split('.').all(is_bare_name)
}

impl Path {
    /// The path of a root alone.
    pub fn of_root(root: impl Into<String>) -> Self {
        Self { root: root.into(), members: Vec::new() }
    }

    /// This path with one more member: a name, or `Member::Any`.
    pub fn child(&self, member: impl Into<Member>) -> Self {
        let mut child = self.clone();
        child.members.push(member.into());
        child
    }

    /// The first member, as `Member::as_str` gives it.
    pub fn first_member(&self) -> Option<&str> {
        self.members.first().map(Member::as_str)
    }

    /// Every member, as `Member::as_str` gives it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(Member::as_str)
    }

    /// Whether it has a `*`, and so stands for a list of values.
    pub fn has_wildcard(&self) -> bool {
        self.members.contains(&Member::Any)
    }

    /// Whether it reads what exists only inside a run.
    pub fn is_run_only(&self) -> bool {
        matches!(self.root.as_str(), "inputs" | "steps" | "run" | "secrets" | "args")
    }

    pub fn is_time(&self) -> bool {
        matches!(self.root.as_str(), "now" | "today")
    }

    /// Reads a path and stops at the first character that cannot continue it. `None` if there is none.
    pub(super) fn read(cursor: &mut Cursor<'_>) -> Option<Self> {
        let mut path = Self::of_root(cursor.take_while(is_name_char));
        loop {
            let member = if cursor.take("[") || cursor.take(".[") {
                cursor.skip_spaces();
                let member = match cursor.take_quoted().ok()? {
                    Some(name) => Member::Name(name),
                    None => read_bare(cursor, |c| c.is_ascii_digit())?,
                };
                cursor.take_after_spaces("]").then_some(member)?
            } else if cursor.take(".") {
                read_bare(cursor, is_name_char)?
            } else {
                return (!path.root.is_empty()).then(|| path.without_aliases());
            };
            path.members.push(member);
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let spelled = self.to_string();
        if self.is_run_only() && self.members.first() == Some(&Member::Any) {
            return Err(format!(
                "`{}` must have a name after {}, which is not a list",
                clip(&spelled, 60),
                self.root
            ));
        }
        // The limit applies to the stored spelling, so that whatever is saved can be read again.
        if spelled.len() > MAX_BYTES {
            return Err(format!("the path `{}` is over {MAX_BYTES} bytes", clip(&spelled, 60)));
        }
        Ok(())
    }

    fn without_aliases(mut self) -> Self {
        if self.root == "trigger" && self.first_member() == Some("payload") {
            self.members.remove(0);
            self.root = "payload".to_owned();
        } else if self.root == "trigger" && self.names().eq(["version", "name"]) {
            // Bare, `trigger.version` is an id, which has no members.
            self.members = vec!["versionName".into()];
        }
        self
    }
}

fn read_bare(cursor: &mut Cursor<'_>, is_wanted: fn(char) -> bool) -> Option<Member> {
    if cursor.take(ANY) {
        return Some(Member::Any);
    }
    Some(cursor.take_while(is_wanted)).filter(|name| !name.is_empty()).map(Member::from)
}

/// The error for text that was meant as a path.
pub(super) fn not_a_path(typed: &str) -> String {
    format!(
        r#"`{}` is not a dotted path such as payload.issue.title, payload.labels.*.name or payload["Full Name"]"#,
        clip(typed.trim(), 60)
    )
}

impl std::str::FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut cursor = Cursor(text.trim());
        let path = Self::read(&mut cursor).filter(|_| cursor.0.is_empty()).ok_or_else(|| not_a_path(text))?;
        path.check().map(|()| path)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        self.members.iter().try_for_each(|member| match member {
            Member::Name(name) if !is_bare_name(name) => write!(f, "[{}]", Quoted(name)),
            bare => write!(f, ".{}", bare.as_str()),
        })
    }
}

string_conversions!(Path);
