//! What later steps can read of a command that has ended.

use crate::domain::placeholder::MAX_VALUE_CHARS;
use crate::domain::steps::command::Outputs;
use crate::runner::steps::prelude::*;

const MAX_SUMMARY_CHARS: usize = 8_000;

/// Agents print either one document, or one a line with the result last.
pub(super) fn json_in(stdout: &str) -> Value {
    let last_line = || stdout.lines().rev().find(|line| !line.trim().is_empty());
    serde_json::from_str(stdout).ok().or_else(|| serde_json::from_str(last_line()?).ok()).unwrap_or_default()
}

pub(super) fn outputs(exit_code: Option<i32>, stdout: &str, json: Value) -> Outputs {
    let text = stdout.trim_end();
    let said = ["result", "summary"].into_iter().find_map(|member| json[member].as_str());
    let summary = said.map_or_else(
        || last_chars(text, MAX_SUMMARY_CHARS).to_owned(),
        |said| clip(said.trim(), MAX_SUMMARY_CHARS),
    );
    Outputs { exit_code, stdout: last_chars(text, MAX_VALUE_CHARS).to_owned(), json, summary }
}

fn last_chars(text: &str, most: usize) -> &str {
    text.char_indices().nth_back(most - 1).map_or(text, |(start, _)| &text[start..])
}
