//! The model gateway, as scripts in a sandbox meet it. They need Python at `/usr/bin/python3`.

mod budget;
pub mod hostile;
mod requests;
mod streams;
pub mod transcript;

use sluicegate::domain::integration::Provider;

use crate::support::model_api::{Counting, FakeModel, Line, Turn};
use crate::support::*;

/// Under `Counting::Fixed` each answer costs $0.006.
fn prices() -> Value {
    json!({ FakeModel::MODEL: { "input": 3, "output": 15, "cacheRead": 3, "cacheWrite": 3.75 } })
}

fn connect(gate: &Gate, provider: Provider) -> FakeModel {
    let model = FakeModel::start(provider);
    gate.connect(provider.as_str(), with(model.config(), json!({ "secret": FakeModel::KEY })));
    gate.set("ai.prices", prices());
    model
}

/// A step that runs Python after `client.py`, with Anthropic and a dollar unless `members` says otherwise.
fn script(gate: &Gate, python: &str, members: Value) -> Value {
    let argv = ["/usr/bin/python3", "-IS", "-c", &[include_str!("client.py"), python].join("\n")];
    let usual = json!({ "argv": argv, "unsandboxed": false, "modelProvider": "anthropic", "maxCostUsd": 1 });
    gate.script("", with(usual, members))
}

/// What the script of the run's first step reported.
#[track_caller]
fn reported(gate: &Gate, run: &Value) -> Value {
    let report = &run["steps"][0]["output"]["json"];
    assert!(!report.is_null(), "{run}\n{}", gate.run_log(&id(run)));
    report.clone()
}

fn held() -> Line {
    Turn::saying("Soon.").held().into()
}

#[track_caller]
fn await_requests(model: &FakeModel, count: usize) {
    eventually("the model to be asked", || (model.requests().len() >= count).then_some(()));
}

/// What the month has been charged, and how much of that is unsettled.
fn spend(gate: &Gate) -> Value {
    let month = gate.member().get("/api/v1/spend").is(200);
    json!([month["spentUsd"], month["unsettledUsd"]])
}

#[track_caller]
fn assert_failed(run: &Value, parts: &[&str]) {
    assert_eq!(run["status"], "FAILED", "{run}");
    for part in parts {
        assert_mentions(&run["error"], part);
    }
}
