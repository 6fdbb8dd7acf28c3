//! A command with the whole network or no sandbox is the coding agent only if it is marked.

use super::*;

const SETTING: &str = "/api/v1/settings/agent.command";
const FIX: &str = "trustedAgent: true";

fn agent_step() -> Value {
    json!([{ "id": "agent", "kind": "command", "command": "$agent" }])
}

#[test]
fn the_setting_refuses_it_at_every_scope_until_it_is_marked() {
    let app = TestApp::start();
    let team = app.admin().get(&format!("/api/v1/teams/{}", app.cast.team)).is(200);
    let scopes =
        [json!({}), json!({ "teamId": team["id"] }), json!({ "organizationId": team["organizationId"] })];
    for (number, scope) in scopes.into_iter().enumerate() {
        for member in ["network", "unsandboxed"] {
            let name = format!("{member}-{number}");
            let command = register(&app, &name, json!({ member: true }));
            let choose =
                || app.admin().put(SETTING, with(scope.clone(), json!({ "value": name.to_uppercase() })));
            assert_refused(&choose(), "value", FIX);

            app.admin().patch(&command, json!({ "trustedAgent": true })).is(200);

            choose().is(200);
            assert_refused(
                &app.admin().patch(&command, json!({ "trustedAgent": false })),
                "trustedAgent",
                FIX,
            );
        }
    }
}

#[test]
fn no_later_change_to_a_command_gets_around_it() {
    let app = TestApp::start();
    app.admin().put(SETTING, json!({ "value": "coder", "teamId": app.cast.other_team })).is(200);
    let open = json!({ "network": true });
    let refused = |reply: Reply| assert_refused(&reply, "trustedAgent", FIX);

    refused(try_register(&app, "Coder", open.clone()));
    refused(app.admin().patch(&register(&app, "deploy", open.clone()), json!({ "name": "coder" })));
    let coder = register(&app, "coder", json!({}));
    refused(app.admin().patch(&coder, open.clone()));
    refused(app.admin().patch(&coder, json!({ "unsandboxed": true })));

    // Containing it takes the mark away, so opening it again is a new decision.
    app.admin().patch(&coder, json!({ "network": true, "trustedAgent": true })).is(200);
    assert_eq!(app.admin().patch(&coder, json!({ "network": false })).is(200)["trustedAgent"], false);
    refused(app.admin().patch(&coder, open));
}

#[test]
fn an_agent_that_has_lost_its_mark_in_storage_does_not_run() {
    let mut app = TestApp::start();
    let held = app.held_command("", json!({}));
    app.trust_as_agent(&held.step);
    let steps = json!([{ "id": "ask", "kind": "approval" }, agent_step()[0]]);
    let run = app.start_steps(steps, json!({}));
    app.waiting(&run, "APPROVAL");
    let (database, [marked, unmarked]) = (app.database.clone(), ["Agent\":true", "Agent\":false"]);
    app.restart_around(|| {
        database.execute(&format!(
            "UPDATE commands SET registration = REPLACE(registration, '{marked}', '{unmarked}')"
        ));
    });

    app.steer(&run, "approve").is(200);

    assert_mentions(&app.finished(&run)["error"], FIX);
    assert!(held.starts().is_empty());
}

#[test]
fn files_are_judged_by_what_they_leave_whatever_their_order() {
    let app = TestApp::start();
    register(&app, "coder", json!({ "network": true }));
    let shell = Shell::new(&app.database);
    let setting = "settings:\n- key: agent.command\n  value: coder\n";
    let command = "commands:\n- name: coder\n  argv: [make]\n  network: true\n";
    let marked = format!("{command}  trustedAgent: true\n");

    shell.write("gate.yaml", setting);
    assert_says(&shell.fails("apply gate.yaml"), &["gate.yaml:3", FIX]);
    shell.write("gate.yaml", format!("{setting}{marked}"));
    shell.ok("apply gate.yaml");

    for unmarked in [command.to_owned(), format!("{setting}{command}"), format!("{command}{setting}")] {
        shell.write("gate.yaml", unmarked);
        assert_says(&shell.fails("plan gate.yaml"), &["trustedAgent", "agent.command", FIX]);
    }
    shell.write("gate.yaml", format!("{command}{}", setting.replace("coder", "another")));
    shell.ok("apply gate.yaml");
    shell.write("gate.yaml", format!("{}{setting}", command.replace("true", "false")));
    shell.ok("apply gate.yaml");
}

#[test]
fn the_pages_refuse_it_and_then_say_what_a_trusted_agent_exposes() {
    let app = TestApp::start();
    let (admin, lead) = (Tab::of(&app, "admin@example.com"), Tab::of(&app, "lead@example.com"));
    let command = register(&app, "coder", json!({ "network": true, "secrets": { "KEY": "a-real-key" } }));
    let editor = page_of(&command);
    let choose =
        || admin.submit(&admin.open("/commands").form("/admin/settings/agent.command").set("value", "coder"));
    assert_says(&Page::of(&choose(), 422).text(".field-error"), &["whole network", FIX]);

    admin.submit(&admin.open(editor).form(editor).set("trustedAgent", "true")).is(303);
    choose().is(303);

    let by_option = json!({
        "teamId": app.cast.team,
        "source": "api.call",
        "templateId": "tpl_0000000000002command",
        "inputs": { "command": "Coder" },
    });
    let automations = [app.doing(agent_step(), json!({})), app.automation(by_option)];
    let [first, second] = automations.map(|id| format!("/admin/automations/{id}"));
    let pages = [
        (&admin, editor),
        (&admin, "/commands"),
        (&admin, "/admin/settings"),
        (&lead, "/triggers/new"),
        (&lead, first.as_str()),
        (&lead, second.as_str()),
    ];
    let warned = |(tab, path): (&Tab, &str)| tab.open(path).texts("main .notice-warn[role]").concat();
    for page in pages {
        assert_says(&warned(page), &["agent coder", "whole network", "secrets of its own", "not metered"]);
    }
    let unmarked = admin.submit(&admin.open(editor).form(editor).set("trustedAgent", "false"));
    assert_says(&Page::of(&unmarked, 422).text(".field-error"), &[FIX]);

    let converted = json!({ "network": false, "modelProvider": "anthropic", "maxCostUsd": 5 });
    let warnings = app.admin().patch(&command, converted).is(200)["warnings"].to_string();
    assert!(warnings.contains("secrets of its own") && !warnings.contains("network"), "{warnings}");
    app.admin().patch(&command, json!({ "secrets": { "KEY": null } })).is(200);
    for page in pages {
        assert!(!warned(page).contains("can steer it"), "{}", page.1);
    }
}
