//! The Coding agent page, and a shipped agent in the form of its command.

use super::*;
use crate::pages::tab::{Page, Tab, destination};

const PAGE: &str = "/agent";

#[test]
fn the_form_sets_up_an_agent_and_shows_what_its_test_found() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    let typed = || {
        let form = tab.open(PAGE).form(PAGE).set("path", "/nowhere/claude").set("model", "large");
        form.set("key", " sk-typed-key ").set("input", "$3 / MTok").set("output", "15").set("do", "test")
    };
    for (field, wrong) in [
        ("path", "some where"),
        ("model", ""),
        ("key", ""),
        ("baseUrl", "example.com"),
        ("output", ""),
        ("cacheRead", "cheap"),
        ("cacheWrite", "$3 / 1K tokens"),
        ("maxCostUsd", "0"),
        ("allowedHosts", "*"),
    ] {
        let page = Page::of(&tab.submit(&typed().set(field, wrong)), 422);
        assert_eq!(page.attributes("[aria-invalid=true]", "name"), [field]);
    }

    assert_eq!(destination(&tab.submit(&typed())), PAGE);

    let run = app.only_run();
    let page = tab.open(PAGE);
    assert!(page.text("#present").contains("A test costs at most $1.00"));
    assert!(page.text("#test-result .notice").contains("Claude Code was not found at /nowhere/claude"));
    assert_eq!((page.form(PAGE).value("input"), page.form(PAGE).value("key")), (Some("3"), Some("")));
    assert_eq!(
        app.admin().get(AGENT).is(200)["teamIds"].as_array().unwrap().len(),
        app.admin().items("/api/v1/teams").len()
    );
    for path in [format!("/runs/{}", id(&run)), format!("/admin/decisions/{}", text(&run["decisionId"]))] {
        assert!(!tab.open(&path).text("main").contains("deleted"), "{path}");
    }
    assert!(app.admin().items("/api/v1/alerts").is_empty());
    assert!(app.admin().items("/api/v1/automations").is_empty());
    app.lead().get(&format!("/api/v1/runs/{}", id(&run))).is(404);

    set_up(&app, json!({ "model": "untested" }));
    assert!(tab.open(PAGE).texts("#test-result").is_empty());
}

#[test]
fn the_commands_own_form_keeps_its_wrapper() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    let agent = set_up(&app, json!({}));
    let editor = format!("/commands/{}", text(&agent["commandId"]));
    let form = || tab.open(&editor).form(&editor);

    let page = Page::of(&tab.submit(&form().set("program", "bin/claude")), 422);
    assert_eq!(page.attributes("[aria-invalid=true]", "name"), ["program"]);
    tab.submit(&form().also("argument", "--verbose").set("agent.model", "larger")).is(303);

    let saved = app.admin().get(&format!("/api/v1{editor}")).is(200);
    assert_eq!(saved["agent"], json!({ "kind": "claude", "path": agent["path"], "model": "larger" }));
    assert_eq!(saved["argv"], json!(["--verbose"]));
    assert!(tab.open("/commands").text(".row-main").contains("/opt/agents/bin/claude --verbose"));
}

#[test]
fn choosing_another_agent_keeps_only_what_still_holds() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    set_up(&app, json!({}));
    let mut form = tab.open(PAGE).form(PAGE);

    for (kind, held) in [
        ("aider", ["", "large", "3", "5"]),
        ("codex", ["", "", "", "5"]),
        ("claude", ["/opt/agents/bin/claude", "large", "3", "5"]),
    ] {
        form = Page::of(&tab.submit(&form.set("kind", kind).set("redraw", "true")), 200).form(PAGE);
        assert_eq!(["path", "model", "input", "maxCostUsd"].map(|name| form.value(name)), held.map(Some));
    }
}
