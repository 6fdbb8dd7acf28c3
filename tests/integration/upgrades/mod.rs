//! What an earlier version stored opens whole after every later migration.

mod built_ins;
mod filling;
mod first_release;
mod fixture;
mod opening;

use std::collections::BTreeMap;

use crate::backups::give_key;
use crate::pages::tab::Tab;
use crate::support::*;

const MASTER_KEY: &str = "the-master-key-of-the-upgrade-fixture";
/// Of the webhook of the repository on github.com.
const SECRET: &str = "the-secret-of-the-fixture";

fn stored_repository(app: &TestApp) -> Endpoint {
    let all = app.admin().items("/api/v1/connections");
    let stored = all.into_iter().find(|own| text(&own["url"]).contains("github.com")).unwrap();
    Endpoint::of(with(stored, json!({ "secret": SECRET })), &app.clock)
}

/// Opens the page of everything that the API lists, and says how long each list is.
fn open_every_page(app: &TestApp, admin: &str) -> BTreeMap<&'static str, usize> {
    let (tab, mut lengths) = (Tab::of(app, admin), BTreeMap::new());
    tab.open("/overview");
    for (list, page) in [
        ("connections", "/connections"),
        ("automations", "/admin/automations"),
        ("workflow-templates", "/templates"),
        ("endpoints", "/endpoints"),
        ("commands", "/commands"),
        ("deliveries", "/deliveries"),
        ("decisions", "/admin/decisions"),
        ("runs", "/runs"),
    ] {
        let items = app.admin().items(&format!("/api/v1/{list}"));
        tab.open(page);
        items.iter().for_each(|item| drop(tab.open(&format!("{page}/{}", id(item)))));
        lengths.insert(list, items.len());
    }
    lengths
}

/// Resumes the automation that holds a decision, and sees its run through.
fn release_what_is_held(app: &TestApp) {
    let held = app.decisions().into_iter().find(|decision| decision["outcome"] == "HELD").unwrap();
    app.admin().post("/api/v1/resume", json!({ "automationId": held["automationId"] })).is(204);
    let run = eventually("what was held to start", || {
        app.decision(&held["id"])["runId"].as_str().map(String::from)
    });
    assert_eq!(app.finished(&run)["status"], "SUCCESS");
}
