//! The editor's limits follow the template, and it says why.

use super::*;
use crate::pages::tab::{Page, Tab};

fn shown(page: &Page) -> [String; 4] {
    let form = page.form_in("#editor");
    ["cooldownMinutes", "maxRunsPerDay", "oneAtATime", "whenLimited"]
        .map(|name| form.value(name).unwrap().to_owned())
}

#[test]
fn the_limits_and_their_note_follow_the_template_and_its_command() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let (free, priced) = (app.script("true", json!({})), app.script("true", json!({ "maxCostUsd": 1 })));
    let tab = Tab::of(&app, &app.cast.lead.email);
    let choose = |page: &Page, name: &str, value: &str| {
        Page::of(&tab.submit(&page.form_in("#editor").set(name, value)), 200)
    };
    let page = tab.open(&format!("/admin/automations/new?endpointId={}", endpoint.id));
    assert!(page.text("#defaults-note").contains("depend on whether the template can spend money"));

    let page = choose(&page, "templateId", RECORD_EVENT);
    assert_eq!(shown(&page), ["0", "500", "false", "queue"]);
    assert!(page.text("#defaults-note").contains("No step of the template record-event can spend money"));

    let page = choose(&page, "templateId", "tpl_0000000000002command");
    let page = choose(&page, "inputs.command", text(&priced["command"]));
    assert_eq!(shown(&page), ["30", "10", "true", "queue"]);
    assert!(page.text("#defaults-note").contains(&format!("{}, which has a cost", text(&priced["command"]))));

    let page = choose(&page, "maxRunsPerDay", "40");
    let page = choose(&page, "inputs.command", text(&free["command"]));
    assert_eq!(shown(&page), ["0", "40", "false", "queue"]);
    tab.submit(&page.form_in("#editor").set("name", "Orders").set("do", "save")).is(303);
    assert_eq!(limits(&app.admin().items("/api/v1/automations")[0]), json!([0, 40, false, "queue"]));
}
