//! A release brings its built-in templates to a database that has older ones.

use sluicegate::domain::built_in::{ADDRESS_PR_FEEDBACK, AGENT_JOB, CI_TRIAGE_AND_FIX, TICKET_TO_MERGE};

use crate::pages::tab::Tab;
use crate::support::*;

fn path(template: &str) -> String {
    format!("/api/v1/workflow-templates/{template}")
}

fn says(words: &str) -> Value {
    json!([{ "id": "say", "kind": "note", "text": words }])
}

#[test]
fn an_untouched_template_is_updated_and_an_edited_one_is_offered_the_update() {
    let mut app = TestApp::start();
    let shipped = app.admin().get(&path(TICKET_TO_MERGE)).is(200);
    let versions = |app: &TestApp| {
        [TICKET_TO_MERGE, CI_TRIAGE_AND_FIX, ADDRESS_PR_FEEDBACK, AGENT_JOB].map(|template| {
            let found = app.admin().get(&path(template)).is(200);
            json!([found["version"], found["offeredVersion"]])
        })
    };
    app.admin().patch(&path(AGENT_JOB), json!({ "name": "Our jobs" })).is(200);
    for edited in [CI_TRIAGE_AND_FIX, ADDRESS_PR_FEEDBACK] {
        app.admin().patch(&path(edited), json!({ "steps": says("Ours") })).is(200);
    }
    app.admin().patch(&path(ADDRESS_PR_FEEDBACK), json!({ "version": 1 })).is(200);
    app.database.execute(&format!(
        "UPDATE template_versions SET steps = '{}' WHERE version = 1 AND template_id IN \
         ('{TICKET_TO_MERGE}', '{CI_TRIAGE_AND_FIX}', '{ADDRESS_PR_FEEDBACK}', '{AGENT_JOB}')",
        says("An earlier release")
    ));
    app.database.execute("UPDATE config_stamp SET stamp = stamp + 1");

    app.restart();
    app.restart();

    assert_eq!(versions(&app), [json!([2, null]), json!([2, 3]), json!([3, null]), json!([1, 2])]);
    let updated = app.admin().get(&path(TICKET_TO_MERGE)).is(200);
    assert_eq!(
        json!([updated["steps"], updated["inputSchema"]]),
        json!([shipped["steps"], shipped["inputSchema"]])
    );
    let audited = app.admin().items("/api/v1/audit");
    assert_eq!(audited.iter().filter(|entry| entry["actor"] == "Sluicegate").count(), 2);

    let (tab, here) = (Tab::of(&app, &app.cast.admin.email), format!("/templates/{CI_TRIAGE_AND_FIX}"));
    assert_eq!(tab.open("/templates").text(".rows").matches("Update available").count(), 2);
    let review = tab.open(&tab.open(&here).attributes("#update a", "href")[0]);
    assert!(review.text("#changes").contains("Ours"));
    tab.submit(&review.form(&format!("{here}/version")).set("version", "3")).is(303);
    assert_eq!(versions(&app)[1], json!([3, null]));
}
