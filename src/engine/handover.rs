//! Gives a run the requests whose place it took, so that a review is still heard after a newer one has superseded it.

use serde_json::Value;

use super::prelude::*;
use crate::domain::placeholder::MAX_VALUE_CHARS;
use crate::domain::sources::{Facts, Occurrence, RunRequest, When};
use crate::domain::text::{counted, plain};
use crate::store::QueryResult;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::queue::NewRun;
use crate::store::ledger::superseded;

/// A placeholder cuts a longer value short. The rest is room for the line that counts what was left out.
const MAX_DESCRIPTION_CHARS: usize = MAX_VALUE_CHARS - 200;

/// The runs' decisions must be stored already.
pub fn add_superseded(conn: &mut Conn, catalog: &Catalog, runs: &mut [NewRun]) -> QueryResult<()> {
    for NewRun { run, .. } in runs {
        let Some(automation) = catalog.automations.get(&run.automation_id) else { continue };
        let whens: Vec<&When> =
            automation.whens().iter().filter(|when| when.source().descriptor().hands_over).collect();
        if whens.is_empty() {
            continue;
        }
        let started = Decision::find(conn, &run.decision_id)?;
        let Some(started) = started.filter(|started| started.source.descriptor().hands_over) else {
            continue;
        };
        let request = |earlier: &Decision| {
            let facts = Facts::read(earlier.source, &earlier.facts.0).ok()?;
            let occurrence = Occurrence { facts, payload: Payload::null() };
            whens.iter().find_map(|when| when.run_request(&occurrence))
        };
        merge(&mut run.inputs.0, superseded::by(conn, &started)?.iter().filter_map(request).collect());
    }
    Ok(())
}

/// Adds each request's description to the run's, and fills the inputs that the run's own request left empty.
fn merge(inputs: &mut Value, newest_first: Vec<RunRequest>) {
    let Some(inputs) = inputs.as_object_mut().filter(|_| !newest_first.is_empty()) else { return };
    let mut description = inputs.get("description").map(plain).unwrap_or_default();
    let mut left_out = 0_i64;
    for request in newest_first {
        let addition =
            format!("\n\nThis came earlier, and has had no run of its own:\n{}", request.description);
        if description.chars().count() + addition.chars().count() <= MAX_DESCRIPTION_CHARS {
            description.push_str(&addition);
        } else {
            left_out += 1;
        }
        for (key, value) in request.brought.filled {
            if !value.is_null() && inputs.get(&key).is_none_or(Value::is_null) {
                inputs.insert(key, value);
            }
        }
    }
    if left_out > 0 {
        let requests = counted(left_out, "earlier request");
        description =
            format!("{description}\n\nThere was no room here for {requests}. Say so in your answer.");
    }
    inputs.insert("description".to_owned(), description.into());
}
