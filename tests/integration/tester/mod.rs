//! The tester, and the warning for an automation that older ones always shadow.

mod agreement;
mod events;
mod logged;
mod samples;
mod shadowed;

use crate::support::*;

/// The result for the first event of `sample`.
#[track_caller]
fn tried(app: &Gate, automation: &str, sample: Value) -> Value {
    let path = format!("/api/v1/automations/{automation}/test");
    app.lead().post(&path, json!({ "sample": sample })).is(200)["items"][0].clone()
}

fn is(path: &str, value: impl Into<Value>) -> Value {
    json!({ "path": path, "op": "is", "value": value.into() })
}
