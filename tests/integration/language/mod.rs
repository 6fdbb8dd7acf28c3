//! Paths, filters and comparisons, from their spelling to what a step sends.

mod conditions;
mod filters;
mod properties;
mod runs;

use sluicegate::domain::placeholder::{Escaping, Scope, Text};
use sluicegate::domain::time::Timestamp;

use crate::support::*;

fn in_scope<T>(payload: &Value, read: impl FnOnce(&Scope<'_>) -> T) -> T {
    read(&Scope::of_occurrence(&json!({ "branch": "main" }), payload, Timestamp::from_seconds(0)))
}

/// Renders the text after it has been stored and read again.
#[track_caller]
fn render(typed: &str, payload: &Value, landing: Escaping) -> Result<String, String> {
    let parsed: Text = typed.parse().unwrap();
    let stored: Text = parsed.to_string().parse().unwrap();
    assert_eq!(stored, parsed);
    in_scope(payload, |scope| stored.render(scope, landing)).map_err(|error| error.to_string())
}
