//! Registering commands, and choosing the coding agent.

use super::tab::{Page, Tab, destination};
use crate::support::*;

const NEW: &str = "/commands/new";

fn only_command(app: &TestApp) -> Value {
    app.admin().items("/api/v1/commands").remove(0)
}

#[test]
fn a_command_built_from_rows_runs_as_typed_and_keeps_its_secret() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    let mut form = tab.open(NEW).form(NEW).set("name", " greet ").set("program", "sh ");
    for list in ["env", "secrets", "mounts"] {
        form = Page::of(&tab.submit(&form.set("addRow", list)), 200).form(NEW);
    }
    let form = form
        .also("argument", " -c")
        .also("argument", "")
        .also("argument", "echo \"$WORD ${#TOKEN}\"\r\necho done")
        .set("env.0.name", "WORD")
        .set("env.0.value", "{{inputs.description}}")
        .set("secrets.0.name", "TOKEN")
        .set("secrets.0.value", "twelve-bytes")
        .set("teamIds", &app.cast.team)
        .set("unsandboxed", "true");
    assert_eq!(destination(&tab.submit(&form)), "/commands");
    assert!(tab.open("/commands").text(".rows .badge").contains("Unsandboxed"));

    let path = format!("/commands/{}", id(&only_command(&app)));
    assert!(!tab.get(&path).text.contains("twelve-bytes"));
    tab.submit(&tab.open(&path).form(&path).set("timeoutSeconds", "1,200")).is(303);
    let template =
        app.template(json!({ "steps": [{ "id": "greet", "kind": "command", "command": "greet" }] }));
    let run = app.start_run(&app.on_demand(&template), json!({ "inputs": { "description": "hello" } }));
    app.settle();
    assert_eq!(app.run(&run)["steps"][0]["output"]["stdout"], "hello 12\ndone");

    let without = Page::of(&tab.submit(&tab.open(&path).form(&path).set("removeRow", "secrets.0")), 200);
    let without = Page::of(&tab.submit(&without.form(&path).set("removeRow", "argument.0")), 200);
    tab.submit(&without.form(&path)).is(303);
    let saved = only_command(&app);
    assert_eq!((&saved["secretNames"], saved["argv"].as_array().unwrap().len()), (&json!([]), 2));
}

#[test]
fn saving_an_untouched_command_changes_nothing() {
    let app = TestApp::start();
    let many = (0..70).map(|number| number.to_string());
    let argv = ["/opt/my tools/run", "", " padded ", "\nline\r\nends</textarea>"].map(String::from);
    let command = json!({
        "name": "odd",
        "argv": Vec::from_iter(argv.into_iter().chain(many)),
        "env": { "EMPTY": "", "PADDED": " {{run.id}}\n" },
        "secrets": { "TOKEN": "a-value" },
        "mounts": [{ "path": "/opt/my tools" }, { "path": "/srv/out", "writable": true }],
        "teamIds": [app.cast.team, app.cast.other_team],
        "network": true,
        "repeatable": true,
        "maxOutputBytes": 1500,
        "maxCostUsd": 0.125,
        "costPointer": "/usage/cost",
    });
    let before = app.admin().post("/api/v1/commands", command).is(201);
    let (tab, path) = (Tab::of(&app, "admin@example.com"), format!("/commands/{}", id(&before)));

    tab.submit(&tab.open(&path).form(&path)).is(303);

    assert_eq!(only_command(&app), before);
}

#[test]
fn a_refusal_marks_its_own_field_and_loses_nothing() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    let good = || {
        let form = tab.open(NEW).form(NEW).set("name", "deploy").set("program", "true");
        let rows = [("env", "WORD", "hello"), ("secrets", "TOKEN", "a-value"), ("mounts", "/opt", "false")];
        rows.into_iter().fold(form, |form, (list, name, value)| {
            form.set(list, "3").set(&format!("{list}.3.name"), name).set(&format!("{list}.3.value"), value)
        })
    };

    for (field, wrong) in [
        ("name", "two words"),
        ("program", "./deploy.sh --now"),
        ("env.3.name", "1ST"),
        ("env.3.value", "{{secrets.TOKEN}}"),
        ("secrets.3.name", "WORD"),
        ("secrets.3.value", ""),
        ("mounts.3.name", "opt"),
        ("timeoutSeconds", "0"),
        ("maxOutputKb", "99999999"),
        ("maxCostUsd", "plenty"),
    ] {
        let page = Page::of(&tab.submit(&good().set(field, wrong)), 422);

        assert_eq!(page.attributes("[aria-invalid=true]", "name"), [field]);
        assert_eq!(page.form(NEW).value(field), Some(wrong));
    }
    tab.submit(&good()).is(303);
}

#[test]
fn a_trigger_warns_until_the_coding_agent_is_set() {
    let app = TestApp::start();
    let (admin, lead) = (Tab::of(&app, "admin@example.com"), Tab::of(&app, "lead@example.com"));
    let form = lead.open("/triggers/new?source=generic").form("/triggers/new").set("name", "fix");
    let made = lead.submit(&form);
    let pages = ["/triggers/new", made.header("hx-replace-url").unwrap()];
    for path in pages {
        assert!(lead.open(path).text("main .notice-warn").contains("no coding agent is set"), "{path}");
    }

    let command = json!({ "name": "coder", "argv": ["true"], "teamIds": [app.cast.team] });
    let command = id(&app.admin().post("/api/v1/commands", command).is(201));
    let choice = admin.open("/commands").form("/admin/settings/agent.command").set("value", "coder");
    assert_eq!(destination(&admin.submit(&choice)), "/commands");

    assert_eq!(admin.open("/commands").text(".rows .badge"), "Coding agent");
    for path in pages {
        assert_eq!(lead.open(path).texts("main .notice-warn"), [""; 0], "{path}");
    }
    let editor = format!("/commands/{command}");
    let delete = format!("{editor}/delete");
    let asked = Page::of(&admin.submit(&admin.open(&editor).form(&delete)), 409);
    assert!(asked.text("#warning").contains("The automation “fix”"));
    admin.submit(&asked.form(&delete)).is(303);
    assert!(admin.open("/commands").text("main .notice-warn").contains("No command is called coder"));
}
