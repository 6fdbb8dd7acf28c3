//! Newline-delimited JSON, which is read as the list of its lines.

use serde_json::Value;

use crate::domain::json;
use crate::domain::problem::{Code, Result};

/// Blank lines are passed over. `limit` is the most that the body could have been.
pub fn read(text: &str, limit: usize) -> Result<Value> {
    json::check_size(text, limit)?;
    let most = json::max_values(limit);
    let mut values = Vec::new();
    // Files that were joined keep their byte order marks.
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).enumerate();
    for (index, line) in lines.filter(|(_, line)| !line.is_empty()) {
        if values.len() == most {
            return Err(super::refusals::too_many(most, "lines"));
        }
        values.push(json::parse_named(line, &format_args!("Line {}", index + 1), Code::InvalidEvent)?);
    }
    Ok(values.into())
}
