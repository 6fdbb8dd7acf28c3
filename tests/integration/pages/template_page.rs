//! A template's page: its steps, and its versions.

use super::tab::Tab;
use super::template_editor::template_of_every_kind;
use crate::support::*;

#[test]
fn every_kind_reads_with_its_branches_and_conditions() {
    let app = TestApp::start();
    let address = format!("/templates/{}", template_of_every_kind(&app));

    let page = Tab::of(&app, "lead@example.com").open(&address);

    assert_eq!(
        page.texts(".branch > h4"),
        ["Live if payload.live is true", "Else if no other path is taken"]
    );
    assert_eq!(page.texts(".branch .tag"), ["ask", "ship", "tell", "rest", "mail"]);
    let facts = page.texts(".reading dd");
    for fact in
        ["90 minutes", "Fail the run", "$2.50", "title: Its title", "steps.think.summary contains \"urgent\""]
    {
        assert!(facts.iter().any(|shown| shown == fact), "{fact} is not among {facts:?}");
    }
    let for_a_member = Tab::of(&app, "member@example.com").open(&address).text("main");
    assert!(page.text("main").contains("/tickets") && !for_a_member.contains("/tickets"));
}

#[test]
fn versions_say_what_they_changed_and_an_old_one_is_restored() {
    let app = TestApp::start();
    let note = |id: &str, text: &str| json!({ "id": id, "kind": "note", "text": text });
    let template = app.template(json!({ "steps": [note("a", "Tell the team now"), note("b", "Gone soon")] }));
    let (resource, address) =
        (format!("/api/v1/workflow-templates/{template}"), format!("/templates/{template}"));
    let (a, c) = (note("a", "Tell the lead now"), note("c", "New"));
    for steps in [json!([a, c]), json!([c, a])] {
        app.lead().patch(&resource, json!({ "steps": steps })).is(200);
    }
    let tab = Tab::of(&app, "lead@example.com");

    assert_eq!(
        tab.open(&address).texts("#versions .small"),
        ["Changed the order", "Added c · Changed a · Removed b"]
    );
    let second = tab.open(&format!("{address}?version=2"));
    assert_eq!(second.texts("#changes del"), ["team", "Note", "Gone soon"]);
    assert_eq!(second.texts("#changes ins"), ["lead", "Note", "New"]);
    assert_eq!(tab.open(&format!("{address}?version=2&against=3")).texts("#changes del"), ["c, a"]);
    tab.get(&format!("{address}?version=2&against=9")).is(404);

    let first = tab.open(&format!("{address}?version=1"));
    tab.submit(&first.form(&format!("{address}/version")).set("version", "1")).is(303);
    assert_eq!(app.lead().get(&resource).is(200)["steps"][1]["id"], "b");
}
