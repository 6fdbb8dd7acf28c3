//! Reading files into entries, each of which knows where it was written.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Read;

use serde::de::DeserializeOwned;

use super::lists::ListKind;
use super::schema;
use super::yaml::{LineNumbers, YamlDocument};
use crate::domain::diff::closest;
use crate::domain::invalid::{Invalid, read};
use crate::domain::json::take_members;
use crate::domain::text::{clip, either, plain};
use crate::manage::prelude::*;

pub const MAX_ENTRIES: usize = 10_000;
const MAX_SHOWN_ERRORS: usize = 20;

/// Pairs of an API member that holds an id and the member that gives the name in a file.
pub const API_NAMES: [(&str, &str); 8] = [
    ("targetConnectionId", "actsOn"),
    ("connectionId", "repository"),
    ("organizationId", "organization"),
    ("templateId", "template"),
    ("endpointId", "endpoint"),
    ("mailboxId", "mailbox"),
    ("teamIds", "teams"),
    ("teamId", "team"),
];

/// A message about a place in a file.
#[derive(Debug, Clone)]
pub struct FileError {
    file: String,
    line: Option<u64>,
    message: String,
}

impl FileError {
    pub fn new(file: &str, line: Option<u64>, message: impl ToString) -> Self {
        Self { file: file.to_owned(), line, message: message.to_string() }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file, self.message)
    }
}

/// Makes one problem that has a line for each error.
pub fn problem_of(errors: &[FileError]) -> Problem {
    let mut lines: Vec<String> = errors.iter().take(MAX_SHOWN_ERRORS).map(FileError::to_string).collect();
    lines.extend(
        (errors.len() > MAX_SHOWN_ERRORS).then(|| format!("and {} more", errors.len() - MAX_SHOWN_ERRORS)),
    );
    Code::InvalidRequest.because(lines.join("\n"))
}

/// One item of a list in a file, with its line numbers.
#[derive(Debug, Clone)]
pub struct FileEntry {
    pub list: ListKind,
    pub members: Map<String, Value>,
    pub file: String,
    pub lines: LineNumbers,
}

impl FileEntry {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.lines.of("").unwrap_or(1))
    }

    /// Restates a problem from `manage` with the file's line and member names.
    pub fn fault(&self, problem: &Problem) -> FileError {
        let named = problem.field.as_deref().unwrap_or_default();
        let with_file_names =
            |text: &str| API_NAMES.iter().fold(text.to_owned(), |text, (api, name)| text.replace(api, name));
        let message = &problem.message;
        let message = if problem.code == Code::SourceTargetMismatch {
            with_file_names(message)
        } else {
            message.to_owned()
        };
        let field = match problem.code {
            Code::TriggerTemplateError => "prompt".to_owned(),
            // A member that the file really has keeps its name.
            _ if self.members.contains_key(named) => named.to_owned(),
            _ => self.field_as_written(&with_file_names(named)),
        };
        FileError::new(&self.file, self.lines.of(&field), Invalid::new(field, message))
    }

    /// A single when can be written in three ways, and `manage` names its fields in two.
    fn field_as_written(&self, field: &str) -> String {
        let alone = field.strip_prefix("when[0].").unwrap_or(field);
        let has = |key: &str| self.members.contains_key(key);
        match self.list {
            _ if field == "template" && has("globalTemplate") => "globalTemplate".to_owned(),
            ListKind::Schedules => alone.trim_start_matches("filters").trim_start_matches('.').to_owned(),
            ListKind::Automations if !has("when") => alone.to_owned(),
            ListKind::Automations if alone.starts_with("filters") || alone == "source" => {
                format!("when[0].{alone}")
            }
            _ => field.to_owned(),
        }
    }
}

/// The entries of some YAML files, in the order they were read.
#[derive(Debug, Clone, Default)]
pub struct ConfigFiles {
    pub(in crate::manage) entries: Vec<FileEntry>,
    /// The lists that any file has, even if they are empty.
    pub(super) lists: BTreeSet<ListKind>,
}

impl ConfigFiles {
    pub fn read(sources: impl IntoIterator<Item = (String, std::io::Result<impl Read>)>) -> Result<Self> {
        let (mut files, mut errors) = (Self::default(), Vec::new());
        for (file, bytes) in sources {
            let opened =
                bytes.map_err(|error| FileError::new(&file, None, format!("could not be read: {error}")));
            match opened.and_then(|bytes| YamlDocument::read(&file, bytes)) {
                Ok(document) => files.add(&file, &document, &mut errors),
                Err(fault) => errors.push(fault),
            }
            if files.entries.len() > MAX_ENTRIES {
                errors.push(FileError::new(
                    &file,
                    None,
                    format!("the files may have {MAX_ENTRIES} entries in all"),
                ));
                break;
            }
        }
        if errors.is_empty() { Ok(files) } else { Err(problem_of(&errors)) }
    }

    fn add(&mut self, file: &str, document: &YamlDocument, errors: &mut Vec<FileError>) {
        if !document.value.is_object() && !document.value.is_null() {
            let message = "a file is a mapping of lists; put these under a key such as `automations:`";
            return errors.push(FileError::new(file, Some(1), message));
        }
        // An `x-` key is a place for anchors.
        let lists =
            document.value.as_object().into_iter().flatten().filter(|(key, _)| !key.starts_with("x-"));
        for (key, items) in lists {
            let list = match key.parse::<ListKind>() {
                Ok(list) if items.is_array() || items.is_null() => list,
                other => {
                    let message =
                        other.err().unwrap_or(format!("{key}: must be a list; start each entry with `- `"));
                    errors.push(FileError::new(file, document.line_of_key(key), message));
                    continue;
                }
            };
            self.lists.insert(list);
            let known = schema::members(list);
            for (index, item) in items.as_array().into_iter().flatten().enumerate() {
                let (members, lines) = (item.as_object().cloned(), document.lines(Some(key), index, item));
                let mut entry =
                    FileEntry { list, members: members.unwrap_or_default(), file: file.to_owned(), lines };
                let tidied = match item.is_object() {
                    true => check_members(&mut entry.members, &known),
                    false => Err(Invalid::new("", "an entry is a mapping, such as `- name: …`")),
                };
                errors.extend(tidied.err().map(|invalid| entry.fault(&invalid.into())));
                self.entries.push(entry);
            }
        }
    }
}

/// Refuses members that the schema lacks, and converts a wrongly quoted or unquoted value to its member's type.
fn check_members(members: &mut Map<String, Value>, known: &Map<String, Value>) -> Result<(), Invalid> {
    for (key, value) in members {
        let Some(shape) = known.get(key) else {
            let meant = API_NAMES
                .iter()
                .find(|(api, name)| api == key && known.contains_key(*name))
                .map(|(_, name)| *name);
            let names: Vec<&str> = known.keys().map(String::as_str).collect();
            let meant = meant.or_else(|| closest(key, &names));
            let fix = meant
                .map_or_else(|| format!("use {}", either(&names)), |name| format!("did you mean {name}?"));
            return Err(Invalid::new(clip(key, 60), format!("is not known here; {fix}")));
        };
        // The keys of a misplaced secret must not be quoted, so its reader refuses it.
        let is_closed = shape["additionalProperties"] == false && shape["writeOnly"] != true;
        if let (Value::Object(inner), Some(known), true) =
            (&mut *value, shape["properties"].as_object(), is_closed)
        {
            check_members(inner, known).map_err(|invalid| invalid.within(key))?;
        }
        let typed = plain(value).trim().to_lowercase();
        let meant = match (shape["type"].as_str().or(shape["type"][0].as_str()), &*value) {
            (Some("string"), Value::Number(_) | Value::Bool(_)) => Some(typed.into()),
            (Some("integer" | "number"), Value::String(_)) => typed.parse().ok().map(Value::Number),
            (Some("boolean"), Value::String(_)) => parse_bool(&typed).map(Value::Bool),
            _ => None,
        };
        if let Some(meant) = meant {
            *value = meant;
        }
    }
    Ok(())
}

pub fn parse_bool(typed: &str) -> Option<bool> {
    match typed.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// The members of an entry that have not been read yet.
#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
pub struct EntryMembers(pub Map<String, Value>);

impl EntryMembers {
    /// Takes out the members that the struct `T` has, and reads them.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(read(&take_members::<T>(&mut self.0).into())?)
    }

    /// Reads the remaining members, with `defaults` for those that are missing or null.
    pub fn over_defaults<T: DeserializeOwned>(self, defaults: Value) -> Result<T> {
        let mut whole: Map<String, Value> = read(&defaults)?;
        for (key, value) in self.0 {
            if !value.is_null() || !whole.contains_key(&key) {
                whole.insert(key, value);
            }
        }
        Ok(read(&whole.into())?)
    }
}
