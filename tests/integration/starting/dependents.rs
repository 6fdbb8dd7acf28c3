//! A change says beforehand what depends on what it takes away.

use super::*;
use crate::files::Shell;
use crate::pages::tab::{Page, Tab};
use crate::runs::note;

#[test]
fn a_checked_call_names_what_it_would_break_and_changes_nothing() {
    let app = TestApp::start();
    let (recorder, _slack) = (app.recorder(), app.slack_api());
    let (secret, step) = (keep_secret(&app, &recorder.url), app.script("true", json!({})));
    let schema = |key: &str| json!({ "type": "object", "properties": { key: { "type": "string" } } });
    let steps = json!([
        { "id": "ask", "kind": "approval", "approvers": [app.cast.member.email, app.cast.lead.email] },
        step,
        with(recorder.step("call"), json!({ "body": "{{secrets.TOKEN}}" })),
        { "id": "post", "kind": "slack.message", "channel": "#deploys", "text": "Hello" },
    ]);
    let template = app.template(json!({ "inputSchema": schema("env"), "steps": steps }));
    let members = json!({ "templateId": template, "inputs": { "env": "prod" } });
    let automation = app.on_event(&app.event_endpoint(json!({})), json!({}), members);
    app.doing(json!([note("note", "It needs nothing")]), json!({}));
    let (command, edited) = (command_path(&app, &step), format!("/api/v1/workflow-templates/{template}"));
    let (both, one) = (json!([automation, template]), json!([automation]));
    let checked = |method: &str, path: &str, body: Value| {
        app.admin().request(method, &format!("{path}?checkDependents=true"), body).send()
    };
    let audit = app.admin().items("/api/v1/audit");

    for (method, path, body, dependents) in [
        ("PATCH", command.clone(), json!({ "name": "renamed" }), &both),
        ("PATCH", command.clone(), json!({ "teamIds": [] }), &both),
        ("DELETE", command.clone(), Value::Null, &both),
        ("DELETE", secret, Value::Null, &both),
        ("DELETE", member_path(&app), Value::Null, &both),
        ("DELETE", format!("/api/v1/users/{}", app.cast.member.id), Value::Null, &both),
        ("DELETE", "/api/v1/settings/grants.slackChannels".to_owned(), Value::Null, &both),
        ("DELETE", "/api/v1/integrations/slack".to_owned(), Value::Null, &one),
        ("PATCH", edited.clone(), json!({ "inputSchema": schema("environment") }), &one),
        ("PATCH", edited, json!({ "active": false }), &one),
    ] {
        let refusal = checked(method, &path, body).refuses(409, "HAS_DEPENDENTS");
        assert_eq!(&column(&refusal["dependents"], "id"), dependents, "{method} {path}");
    }

    assert_eq!(app.admin().items("/api/v1/audit"), audit);
    assert_eq!(column(&json!(app.member().items(&format!("{command}/dependents"))), "id"), both);
    checked("PATCH", &command, json!({ "network": true })).is(200);
    app.admin().delete(&format!("{command}?checkDependents=yes")).refuses(400, "INVALID_REQUEST");
    // Mending one of two faults breaks nothing new.
    app.admin().patch(&command, json!({ "name": "renamed" })).is(200);
    app.admin().delete("/api/v1/integrations/slack").is(204);
    checked("PATCH", &command, json!({ "name": step["command"] })).is(200);
}

#[test]
fn a_form_asks_first_and_again_if_more_has_come_to_depend_on_it() {
    let app = TestApp::start();
    let step = app.script("true", json!({}));
    app.doing(json!([step]), json!({ "name": "Deploy the shop" }));
    let (tab, command) = (Tab::of(&app, &app.cast.admin.email), command_path(&app, &step));
    let address = command.trim_start_matches("/api/v1");
    let editor = tab.open(address);
    assert!(editor.text("#dependents").contains("Deploy the shop"));

    let renaming =
        tab.posting(&editor.form_in("#editor").set("name", "renamed")).header("hx-request", "true");
    let asked = tab.send(&renaming);
    assert_eq!(asked.header("hx-retarget"), Some("#dialog-body"));
    let asked = Page::of(&asked, 409);
    assert!(asked.text("#warning").contains("Deploy the shop"));
    app.doing(json!([step]), json!({ "name": "Deploy the blog" }));
    let asked_again = Page::of(&tab.submit(&asked.form(address)), 409);

    assert!(asked_again.text("#warning").contains("Deploy the blog"));
    assert_eq!(app.admin().get(&command).is(200)["name"], step["command"]);
    tab.submit(&asked_again.form(address)).is(303);
    assert_eq!(app.admin().get(&command).is(200)["name"], "renamed");
}

#[test]
fn the_question_does_not_show_what_was_typed() {
    let app = TestApp::start();
    let step = app.script("true", json!({}));
    app.doing(json!([step]), json!({}));
    let (tab, command) = (Tab::of(&app, &app.cast.admin.email), command_path(&app, &step));
    let address = command.trim_start_matches("/api/v1");
    let form = tab.open(address).form_in("#editor").set("name", "renamed");

    let asked = tab.submit(
        &form.also("secrets", "0").also("secrets.0.name", "KEY").also("secrets.0.value", "only-typed-once"),
    );

    assert!(!asked.text.contains("only-typed-once"));
    let confirmation = || Page::of(&asked, 409).form(address);
    tab.submit(&confirmation().set("sealedForm", "damaged")).is(400);
    tab.submit(&confirmation()).is(303);
    assert!(app.admin().get(&command).text.contains("\"KEY\""));
}

#[test]
fn a_plan_names_what_withdrawing_a_command_would_break() {
    let app = TestApp::start();
    let step = app.script("true", json!({}));
    app.doing(json!([step]), json!({ "name": "Deploy the shop" }));
    let shell = Shell::new(&app.database);
    shell.write(
        "commands.yaml",
        format!("commands:\n  - name: {}\n    argv: [/bin/true]\n    teams: []\n", text(&step["command"])),
    );

    let plan = shell.ok("plan commands.yaml");

    assert!(
        plan.contains("These depend on what would be changed:\n    The automation “Deploy the shop”"),
        "{plan}"
    );
}
