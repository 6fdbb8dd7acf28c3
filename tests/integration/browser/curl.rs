//! The `curl` line beside a new secret, run as it is shown.

use std::process::Command;

use sluicegate::domain::events::Preset;

use crate::pages::tab::{Form, Page, Tab};
use crate::support::*;

/// Sends the form, runs the line on the page that answers, and returns what it printed.
#[track_caller]
fn paste(app: &Gate, tab: &Tab, form: &Form) -> String {
    let line = Page::of(&tab.submit(form), 200).texts(".secret code, #curl pre code").pop().unwrap();
    assert!(line.contains(&app.url), "{line}");
    let ran = Command::new("sh").args(["-c", &line]).env("no_proxy", "*").output().unwrap();
    assert!(ran.status.success(), "{line}\n{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

#[test]
#[ignore = "needs sh, curl and openssl"]
fn the_line_is_let_in_by_every_kind_of_endpoint() {
    // The shell signs with the real time, so the server needs the real clock.
    let app = Process::start();
    app.set("workflow.inboundEventsEnabled", json!(true));
    let (tab, team) = (Tab::of(&app, "admin@example.com"), &app.cast.team);
    let blank = |path: &str, query: &str| tab.open(&format!("{path}?teamId={team}&{query}")).form(path);
    let delivers = |form: Form| {
        let count = || app.admin().items("/api/v1/deliveries?limit=500").len();
        let before = count();
        let printed = paste(&app, &tab, &form);
        assert_eq!(count(), before + 1, "{printed}");
    };

    delivers(tab.open("/connections/new").form("/connections").set("url", "https://github.com/example/shop"));
    delivers(blank("/endpoints/new/app", ""));
    for preset in Preset::ALL.iter().map(|preset| preset.as_str()).chain(["custom"]) {
        delivers(blank("/endpoints/new", &format!("preset={preset}")).set("name", preset));
    }
    let trigger = |source: &str| blank("/triggers/new", &format!("source={source}")).set("name", source);
    delivers(trigger("github"));
    let slack = trigger("slack").set("filter.name", "/deploy");
    assert!(paste(&app, &tab, &slack).contains("sample"));
    assert_eq!(app.runs().len(), 0);

    delivers(trigger("generic").set("templateId", RECORD_EVENT).set("template", "Look into {{order.id}}."));
    let template = app.template(json!({}));
    let (page, automation) = (format!("/templates/{template}"), app.on_demand(&template));
    delivers(tab.open(&page).form(&format!("{page}/webhook")));
    let page = format!("/admin/automations/{automation}");
    delivers(tab.open(&page).form(&format!("{page}/hook")));
    assert_eq!(column(&app.settle().into(), "status"), json!(["SUCCESS", "SUCCESS", "SUCCESS"]));
}

#[test]
#[ignore = "needs sh and curl"]
fn the_line_beside_a_new_token_reads_the_ledger() {
    let app = TestApp::start();
    let run = app.start_run(&app.on_demand(&app.template(json!({}))), json!({}));
    let tab = Tab::of(&app, "member@example.com");

    let printed = paste(&app, &tab, &tab.open("/account").form("/account/tokens").set("name", "Script"));

    assert!(printed.contains(&run), "{printed}");
}
