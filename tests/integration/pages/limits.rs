//! An automation's limits and granted options in its editor, and pausing it from its pages.

use super::tab::{Page, Tab, destination};
use crate::support::*;

const RUN_COMMAND: &str = "tpl_0000000000002command";

fn saved(app: &TestApp, automation: &str) -> Value {
    app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)
}

#[test]
fn every_limit_is_set_in_the_editor_and_survives_an_untouched_save() {
    let app = TestApp::start();
    let automation = app.on_demand(RECORD_EVENT);
    let (tab, path) = (Tab::of(&app, "lead@example.com"), format!("/admin/automations/{automation}/edit"));
    let form = || tab.open(&path).form(&path).set("do", "save");
    let is_unfolded = |page: &Page| !page.texts("details[open] [name=debounceSeconds]").is_empty();
    assert!(!is_unfolded(&tab.open(&path)));

    for (field, wrong) in [("runBudget.toolCalls", "501"), ("debounceSeconds", "soon")] {
        let refused = Page::of(&tab.submit(&form().set(field, wrong)), 422);
        assert_eq!(refused.attributes("details[open] [aria-invalid=true]", "name"), [field]);
    }
    let typed = [
        ("whenLimited", "queue"),
        ("monthlyBudgetUsd", " $1,250.125"),
        ("disableAfterFailures", ""),
        ("debounceSeconds", "10"),
        ("runBudget.wallClockMinutes", "45"),
        ("runBudget.toolCalls", "0"),
        ("runBudget.externalWrites", "3"),
        ("runBudget.rowsTouched", "1,000"),
        ("runBudget.documentWrites", "false"),
    ];
    tab.submit(&typed.into_iter().fold(form(), |form, (name, value)| form.set(name, value))).is(303);

    let after = saved(&app, &automation);
    let expected = json!({
        "whenLimited": "queue",
        "monthlyBudgetUsd": 1250.125,
        "disableAfterFailures": null,
        "debounceSeconds": 10,
        "runBudget": { "wallClockMinutes": 45, "toolCalls": 0, "rowsTouched": 1000, "externalWrites": 3, "documentWrites": false },
    });
    assert_eq!(with(after.clone(), expected), after);
    assert!(is_unfolded(&tab.open(&path)));
    tab.submit(&form()).is(303);
    assert_eq!(saved(&app, &automation), after);
}

#[test]
fn run_command_offers_only_what_the_team_is_granted() {
    let app = TestApp::start();
    for (name, team) in [("deploy", &app.cast.team), ("payroll", &app.cast.other_team)] {
        app.admin()
            .post("/api/v1/commands", json!({ "name": name, "argv": ["true"], "teamIds": [team] }))
            .is(201);
        app.admin().post("/api/v1/workspaces", json!({ "name": format!("{name}-files") })).is(201);
    }
    app.set("grants.workspaces", json!(["deploy-files"]));
    let inputs = json!({ "command": "deploy", "workspace": "deploy-files" });
    let automation = app.automation(
        json!({ "teamId": app.cast.team, "source": "manual", "templateId": RUN_COMMAND, "inputs": inputs }),
    );
    let (tab, page) = (Tab::of(&app, "lead@example.com"), format!("/admin/automations/{automation}"));

    for path in
        [format!("{page}/edit"), format!("{page}/run"), format!("/triggers/new?templateId={RUN_COMMAND}")]
    {
        let form = tab.open(&path);
        for (input, granted) in [("command", "deploy"), ("workspace", "deploy-files")] {
            let offered =
                form.attributes(&format!("[name='inputs.{input}'] option:not([value=''])"), "value");
            assert_eq!(offered, [granted], "{path}");
        }
    }

    app.set("grants.workspaces", json!([]));
    let editor = tab.open(&format!("{page}/edit"));
    assert_eq!(editor.form(&format!("{page}/edit")).value("inputs.workspace"), Some("deploy-files"));
    assert!(editor.text("[id='field-inputs.workspace-notes']").contains("No workspace is granted"));
}

#[test]
fn a_run_asked_for_while_paused_is_held_and_starts_on_resuming() {
    let app = TestApp::start();
    let automation = app.on_demand(RECORD_EVENT);
    let (tab, page) = (Tab::of(&app, "lead@example.com"), format!("/admin/automations/{automation}"));
    let own = |action: &str| format!(":is(.page-header, .rows) form[action='{action}']");

    assert_eq!(destination(&tab.submit(&tab.open(&page).form_in(&own("/pause")))), page);
    let run = format!("{page}/run");
    let answer = tab.submit(&tab.open(&run).form(&run));

    assert!(tab.open(destination(&answer)).text("main .notice").contains("The run is held"));
    assert!(app.runs().is_empty());
    for path in [page.as_str(), "/admin/automations"] {
        let shown = tab.open(path);
        assert!(shown.text("main .badge").contains("Paused"), "{path}");
        assert!(
            shown.text(&format!("a[href='/held?automationId={automation}']")).contains("1 held"),
            "{path}"
        );
    }
    tab.submit(&tab.open("/admin/automations").form_in(&own("/resume"))).is(303);
    eventually("the held run", || app.runs().pop());
}
