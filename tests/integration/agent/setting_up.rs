//! What saving the agent changes, and what it leaves alone.

use super::*;
use crate::files::{Shell, assert_says};

fn setting(app: &TestApp, key: &str) -> Value {
    app.admin().get(&format!("/api/v1/settings/{key}")).is(200)["value"].clone()
}

fn integration(app: &TestApp, kind: &str) -> Value {
    app.admin().items("/api/v1/integrations").into_iter().find(|row| row["kind"] == kind).unwrap()
}

#[test]
fn one_request_saves_everything_or_nothing() {
    let app = TestApp::start();
    app.admin().get(AGENT).is(404);
    app.admin().post("/api/v1/agent/test", json!({})).refuses(409, "CONFLICT");
    app.set("ai.prices", json!({ "other": { "input": 1, "output": 2 } }));
    let audit = app.admin().items("/api/v1/audit");

    for (wrong, field) in [
        (json!({ "path": "bin/claude" }), "path"),
        (json!({ "model": "--help" }), "model"),
        (json!({ "modelProvider": "openai" }), "modelProvider"),
        (json!({ "kind": "aider" }), "modelProvider"),
        (json!({ "maxCostUsd": 0 }), "maxCostUsd"),
        (json!({ "key": null }), "key"),
        (json!({ "key": "two\nlines" }), "key"),
        (json!({ "price": null }), "price"),
    ] {
        let refusal = app.admin().put(AGENT, with(draft(&app), wrong)).refuses(400, "INVALID_REQUEST");
        assert_eq!(refusal["field"], field, "{refusal}");
    }
    assert_eq!(app.admin().items("/api/v1/audit"), audit);
    assert_eq!(integration(&app, "anthropic")["connected"], false);

    let typed = json!({
        "path": " '/opt/agents/bin/claude' ", "model": " anthropic/large ", "allowedHosts": ["registry.invalid"],
    });
    let agent = set_up(&app, typed);

    assert_eq!(
        json!([agent["path"], agent["model"], agent["testBudgetUsd"]]),
        json!([draft(&app)["path"], "large", 1])
    );
    assert_eq!(setting(&app, "agent.command"), "coding-agent");
    assert_eq!(
        setting(&app, "ai.prices"),
        json!({ "other": { "input": 1, "output": 2 }, "large": draft(&app)["price"] })
    );
    assert_eq!(integration(&app, "anthropic")["hasSecret"], true);
    let command = format!("/api/v1/commands/{}", text(&agent["commandId"]));
    let saved = app.admin().get(&command).is(200);
    assert_eq!(
        json!([saved["modelProvider"], saved["allowedHosts"]]),
        json!(["anthropic", ["registry.invalid"]])
    );
    assert_eq!(app.member().get(&command).is(200)["agent"], Value::Null);
    let entries = app.admin().items("/api/v1/audit");
    assert_eq!(entries.len(), audit.len() + 4);
    assert!(!json!(entries).to_string().contains("sk-first-key"));

    // The same again changes nothing, and another agent keeps what an admin gave the command.
    set_up(&app, json!({}));
    assert_eq!(app.admin().items("/api/v1/audit"), entries);
    app.admin().patch(&command, json!({ "argv": ["--effort", "high"], "timeoutSeconds": 99 })).is(200);
    set_up(&app, json!({ "kind": "codex" }));
    let saved = app.admin().get(&command).is(200);
    assert_eq!(
        json!([saved["modelProvider"], saved["argv"], saved["timeoutSeconds"]]),
        json!(["openai", [], 99])
    );
}

#[test]
fn what_others_use_changes_only_once_that_is_confirmed() {
    let app = TestApp::start();
    app.connect("openai", json!({ "model": "usual", "secret": "sk-old-key" }));
    let template = app.template(
        json!({ "name": "Triage", "steps": [{ "id": "ask", "kind": "ai", "instructions": "Look." }] }),
    );
    app.on_demand(&template);
    let refusal = |changes: Value| {
        let problem = app.admin().put(AGENT, with(draft(&app), changes)).refuses(409, "CONFLICT");
        assert_eq!(problem["field"], "changeShared");
        problem.to_string()
    };

    assert_says(&refusal(json!({})), &["connecting Anthropic moves the AI steps of the template Triage"]);
    assert_says(&refusal(json!({ "kind": "codex" })), &["key changes for the template Triage"]);
    assert_eq!(integration(&app, "anthropic")["connected"], false);

    set_up(&app, json!({ "kind": "codex", "key": "sk-old-key" }));
    let dearer = json!({ "kind": "codex", "key": null, "price": { "input": 9, "output": 9 } });
    assert_says(&refusal(dearer), &["price changes for the template Triage"]);
    set_up(&app, json!({ "kind": "codex", "changeShared": true }));
    assert_eq!(integration(&app, "openai")["model"], "usual");

    // A stored key goes only to the address that it was given for.
    let moved =
        json!({ "kind": "codex", "key": null, "baseUrl": "https://models.invalid", "changeShared": true });
    assert_eq!(app.admin().put(AGENT, with(draft(&app), moved)).is(400)["field"], "key");
}

#[test]
fn an_old_registration_is_left_alone_or_converted_in_place() {
    let app = TestApp::start();
    let old = json!({
        "name": "coding-agent", "argv": ["/opt/agents/run-claude"], "network": true, "trustedAgent": true,
        "secrets": { "ANTHROPIC_API_KEY": "sk-old-key" }, "maxCostUsd": 5, "costPointer": "/total_cost_usd",
    });
    let old = format!("/api/v1/commands/{}", id(&app.admin().post("/api/v1/commands", old).is(201)));
    app.set("agent.command", json!("coding-agent"));
    let (before, present) = (app.admin().get(&old).is(200), app.admin().get(AGENT).is(200));
    assert_eq!(present["kind"], Value::Null);
    assert_mentions(&present["warnings"][0], "trusted agent");

    assert_eq!(set_up(&app, json!({}))["commandName"], "coding-agent-2");
    assert_eq!(app.admin().get(&old).is(200)["revision"], before["revision"]);

    let converted = json!({
        "agent": { "kind": "claude", "path": "/opt/agents/bin/claude", "model": "large" },
        "network": false, "secrets": { "ANTHROPIC_API_KEY": null }, "costPointer": null,
    });
    assert_eq!(app.admin().patch(&old, converted.clone()).is(400)["field"], "argv");
    let converted = app.admin().patch(&old, with(converted, json!({ "argv": [] }))).is(200);
    assert_eq!(json!([converted["modelProvider"], converted["trustedAgent"]]), json!(["anthropic", false]));
}

#[test]
fn the_manuals_file_sets_one_up_and_is_exported_as_it_was_applied() {
    let app = TestApp::start();
    let manual = include_str!("../../../docs/agents.md");
    let file = manual.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    let shell = Shell::new(&app.database);
    shell.write("agent.yaml", file);

    shell.ok("apply agent.yaml");

    let agent = app.admin().get(AGENT).is(200);
    assert_eq!(json!([agent["kind"], agent["modelProvider"]]), json!(["codex", "openai"]));
    assert!(agent["price"]["input"].is_number() && agent["teamIds"][0].is_string(), "{agent}");
    let exported = shell.export();
    assert!(exported.values().any(|text| text.contains("kind: codex")));
    shell.ok("apply exported");
    assert_eq!(app.admin().get(AGENT).is(200), agent);
}
