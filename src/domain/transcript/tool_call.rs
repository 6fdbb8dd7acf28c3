//! A model's call of a tool, in the form that a person reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::excerpt::{DETAIL_BYTES, excerpt, name};
use crate::domain::redactor::Redactor;
use crate::domain::text::{clip, plain, single_spaced};

const MOST_ARGUMENTS: usize = 16;
const SUMMARY_CHARS: usize = 200;
/// The arguments that say most about a call, the best first.
const TELLING_ARGUMENTS: [&str; 8] =
    ["command", "cmd", "pattern", "query", "file_path", "path", "url", "description"];

/// A model's call of a tool.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "TurnToolCall")]
pub struct ToolCall {
    pub name: String,
    /// One line, such as the command or the file's path.
    pub summary: String,
    pub arguments: Vec<Argument>,
    /// What the command told the model that the tool returned; `None` until it does.
    pub result: Option<String>,
    /// Whether the command marked the result as an error.
    pub failed: bool,
}

/// One argument of a tool call. Arguments that are not an object are given as one, named `input`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TurnToolArgument")]
pub struct Argument {
    pub name: String,
    pub value: String,
}

impl ToolCall {
    pub(super) fn new(redactor: &Redactor, tool: &str, input: &str) -> Self {
        let members = match serde_json::from_str::<Value>(input) {
            Ok(Value::Object(members)) if members.len() <= MOST_ARGUMENTS => {
                Vec::from_iter(members.into_iter().map(|(name, value)| (name, plain(&value))))
            }
            _ if input.is_empty() => Vec::new(),
            _ => vec![("input".to_owned(), input.to_owned())],
        };
        // Short arguments are kept whole, and the long ones share the room that is left.
        let even = DETAIL_BYTES / members.len().max(1);
        let (short, long): (Vec<_>, Vec<_>) =
            members.iter().map(|(_, value)| value.len()).partition(|bytes| *bytes <= even);
        let share = (DETAIL_BYTES - short.iter().sum::<usize>()) / long.len().max(1);
        let arguments = Vec::from_iter(members.iter().map(|(member, value)| Argument {
            name: name(redactor, member),
            value: excerpt(redactor, value, share.max(even)),
        }));
        Self {
            name: name(redactor, tool),
            summary: summary(&arguments),
            arguments,
            result: None,
            failed: false,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let arguments = self.arguments.iter().flat_map(|argument| [&argument.name, &argument.value]);
        [&self.name, &self.summary].into_iter().chain(&self.result).chain(arguments).map(String::len).sum()
    }
}

fn summary(arguments: &[Argument]) -> String {
    let named = |name: &&str| arguments.iter().find(|argument| argument.name == *name);
    let Some(Argument { value, .. }) = TELLING_ARGUMENTS.iter().find_map(named).or(arguments.first()) else {
        return String::new();
    };
    let line = if value.starts_with("*** Begin Patch") {
        Vec::from_iter(value.lines().filter_map(patched_file)).join(", ")
    } else {
        serde_json::from_str::<Vec<String>>(value).map_or_else(|_| value.clone(), |words| words.join(" "))
    };
    clip(&single_spaced(&line), SUMMARY_CHARS)
}

/// The path in a line such as `*** Update File: src/main.rs`.
fn patched_file(line: &str) -> Option<&str> {
    Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1)
}
