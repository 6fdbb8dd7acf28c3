//! What lets a call in, and what keeps its run from starting.

mod closed;
mod dependents;
mod readiness;
mod rotation;

use crate::support::*;

fn decide_again(app: &TestApp, decision: &Value) -> Reply {
    let (automation, decision) = (text(&decision["automationId"]), id(decision));
    app.lead().post(&format!("/api/v1/automations/events/{automation}/fires/{decision}/retry"), json!({}))
}

fn automation_view(app: &TestApp, automation: &str) -> Value {
    let listed = app.lead().items("/api/v1/automations");
    listed.into_iter().find(|item| item["id"] == automation).unwrap()
}

/// The path of the command that this step runs.
fn command_path(app: &TestApp, step: &Value) -> String {
    let commands = app.admin().items("/api/v1/commands");
    format!(
        "/api/v1/commands/{}",
        id(commands.iter().find(|found| found["name"] == step["command"]).unwrap())
    )
}

fn keep_secret(app: &TestApp, origin: &str) -> String {
    let secrets = format!("/api/v1/teams/{}/secrets", app.cast.team);
    let kept =
        app.lead().post(&secrets, json!({ "name": "TOKEN", "origin": origin, "value": "a-value" })).is(201);
    format!("{secrets}/{}", id(&kept))
}

fn member_path(app: &TestApp) -> String {
    format!("/api/v1/teams/{}/members/{}", app.cast.team, app.cast.member.id)
}
