//! What rows, reasons and the audit log say to the people who read them.

mod audit;
mod overtaken;
mod rows;

use std::time::Duration;

use crate::pages::tab::{Tab, destination};
use crate::support::fixtures::{REPOSITORY, push};
use crate::support::*;

/// An automation for every push, with these members.
fn on_push(app: &TestApp, repository: &Endpoint, members: Value) -> String {
    let base = json!({ "name": "Deploy", "connectionId": repository.id, "source": "github.event", "filters": { "events": ["push"] } });
    app.automation(with(base, members))
}

fn send_push(app: &TestApp, repository: &Endpoint, branch: &str, seed: &str) -> Value {
    app.advance(Duration::from_secs(1));
    repository.github("push", push(branch, seed).to_string()).send().is(202)
}

/// Posts a group of alerts that have one name, one for each machine.
fn send_alerts(endpoint: &Endpoint, machines: &[&str]) -> Value {
    let alert = |machine: &&str| {
        let labels = json!({ "alertname": "DiskFull", "instance": machine });
        json!({ "status": "firing", "fingerprint": machine, "startsAt": "2026-03-10T11:00:00Z", "labels": labels })
    };
    let group = json!({ "status": "firing", "alerts": Vec::from_iter(machines.iter().map(alert)) });
    endpoint.bearer(group.to_string()).send().is(202)
}
