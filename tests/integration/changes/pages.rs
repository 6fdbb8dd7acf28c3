//! Rules and automations for data changes, made in the dashboard.

use super::*;
use crate::pages::tab::{Form, Page, Tab, destination};

fn typed(form: Form, fields: &[(&str, &str)]) -> Form {
    fields.iter().fold(form, |form, (name, value)| form.set(name, value))
}

/// Sends the form with these fields, and returns it as it is drawn again.
#[track_caller]
fn redraw(tab: &Tab, action: &str, form: Form, fields: &[(&str, &str)]) -> Form {
    Page::of(&tab.submit(&typed(form, fields)), 200).form(action)
}

impl Feed {
    fn tab(&self) -> Tab {
        Tab::of(&self.app, &self.app.cast.lead.email)
    }

    fn path(&self, rest: &str) -> String {
        format!("/endpoints/{}/{rest}", self.endpoint.id)
    }

    fn rules(&self) -> Value {
        self.app.lead().get(&format!("/api/v1/endpoints/{}", self.endpoint.id)).is(200)["rules"].clone()
    }
}

#[test]
fn a_rule_is_written_without_json_and_a_refusal_keeps_what_was_typed() {
    let feed = Feed::new(json!({}));
    let (tab, action) = (feed.tab(), feed.path("rule"));
    let mut form = tab.open(&action).form(&action);
    for list in ["after", "ids"] {
        form = redraw(&tab, &action, form, &[("addRow", list)]);
    }
    let fields = [
        ("event", " order.paid "),
        ("collection", "orders"),
        ("operation", "insert"),
        ("changed", "status, paid_at"),
        ("after.0.left", "status"),
        ("after.0.value", "paid"),
        ("ids.0.id", "orderId"),
        ("ids.0.pointer", "id"),
        ("entity", "orderId"),
        ("do", "save"),
    ];

    let refused = Page::of(&tab.submit(&typed(form, &fields)), 422);
    assert_eq!(refused.attributes("[aria-invalid=true]", "name"), ["changed"]);
    let mended = typed(refused.form(&action), &[("operation", "update"), ("do", "save")]);
    for _click in 0..2 {
        assert_eq!(destination(&tab.submit(&mended)), feed.path("rules"));
    }

    assert_eq!(feed.rules().as_array().unwrap().len(), 1);
    assert!(
        tab.open(&feed.path("rules"))
            .text(".rule-rows")
            .contains("An update of orders that changes status or paid_at")
    );
    feed.on("order.paid");
    feed.send(update("orders", json!({ "_id": 7, "status": "open" }), json!({ "status": "paid" })));
    assert_eq!(feed.fired(), json!(["order.paid order/7"]));
}

#[test]
fn every_rule_of_the_preset_is_saved_as_it_was_opened() {
    let feed = Feed::documents();
    let (tab, action, rules) = (feed.tab(), feed.path("rule"), feed.rules());

    for number in 1..=rules.as_array().unwrap().len() {
        let page = tab.open(&format!("{action}?number={number}"));
        assert!(page.texts(".kept").is_empty(), "rule {number} has a line that cannot be edited");
        tab.submit(&page.form(&action).set("do", "save")).is(303);
    }

    assert_eq!(feed.rules(), rules);
}

#[test]
fn rules_are_moved_removed_and_reset_but_not_from_a_stale_page() {
    let feed = Feed::documents();
    let (tab, action, preset) = (feed.tab(), feed.path("rules"), feed.rules());
    let press = |button: &str| tab.open(&action).form(&action).set("press", button);
    let (stale, opened) = (press("remove 1"), tab.open(&feed.path("rule?number=1")).form(&feed.path("rule")));

    tab.submit(&press("down 1")).is(303);
    tab.submit(&stale).is(422);
    tab.submit(&opened.set("do", "save")).is(422);
    assert_eq!((&feed.rules()[0], &feed.rules()[1]), (&preset[1], &preset[0]));

    tab.submit(&press("remove 1")).is(303);
    assert_eq!((&feed.rules()[0], &feed.rules()[1]), (&preset[0], &preset[2]));
    tab.submit(&press("reset")).is(303);
    assert_eq!(feed.rules(), preset);
}

#[test]
fn a_rule_that_an_earlier_one_shadows_is_marked_until_it_is_put_first() {
    let feed = Feed::documents();
    let (tab, action) = (feed.tab(), feed.path("rule"));
    let warnings = || tab.open(&feed.path("rules")).texts(".rule-rows .tone-warn");
    assert_eq!(warnings(), [""; 0]);
    let fields = [
        ("event", "document.starred"),
        ("collection", "documents"),
        ("operation", "update"),
        ("changed", "starred"),
        ("do", "save"),
    ];

    tab.submit(&typed(tab.open(&action).form(&action), &fields)).is(303);
    assert_eq!(warnings(), ["Never reached: rule 7 fits first"]);
    let last = format!("{action}?number={}", feed.rules().as_array().unwrap().len());
    tab.submit(&typed(tab.open(&last).form(&action), &[("place", "6"), ("do", "save")])).is(303);

    assert_eq!(warnings(), [""; 0]);
    feed.on("document.starred");
    feed.send(update("Documents", document("d1"), json!({ "starred": true })));
    assert_eq!(feed.fired(), json!(["document.starred Documents/d1"]));
}

#[test]
fn the_endpoints_form_offers_the_tenant_and_leaves_the_rules_alone() {
    let app = TestApp::start();
    let tab = Tab::of(&app, &app.cast.lead.email);
    let form = tab.open("/endpoints/new?preset=documents").form("/endpoints/new");
    tab.submit(&form.set("name", "Contracts")).is(200);
    let made = app.lead().items("/api/v1/endpoints").remove(0);
    assert_eq!(made["tenantPointer"], "/workspaceId");

    let action = format!("/endpoints/{}/edit", id(&made));
    tab.submit(&tab.open(&action).form(&action).set("tenantPointer", "")).is(303);

    assert_eq!(
        app.lead().items("/api/v1/endpoints")[0],
        with(made, json!({ "tenantPointer": null, "revision": 2 }))
    );
}

#[test]
fn the_editor_offers_what_the_event_has_and_marks_what_it_has_not() {
    let feed = Feed::new(json!({ "preset": "documents", "tenantPointer": "/workspaceId" }));
    let (tab, action) = (feed.tab(), "/admin/automations/new");
    let form = tab.open(&format!("{action}?endpointId={}", feed.endpoint.id)).form(action);
    assert_eq!(form.value("debounceSeconds"), Some("5"));
    let chosen = [
        ("name", "Won deals"),
        ("templateId", RECORD_EVENT),
        ("when.0.event", "cell.changed"),
        ("addRow", "condition"),
    ];
    let form = redraw(&tab, action, form, &chosen);
    assert_eq!(
        [form.value("when.0.filter.columnId"), form.value("when.0.filter.documentIds")],
        [Some(""), None]
    );
    let fields = [
        ("when.0.filter.columnId", "c1, c2"),
        ("when.0.tenant", "w1"),
        ("when.0.event", "row.created"),
        ("condition.0.left", "Column: stage"),
        ("condition.0.value", "won"),
        ("do", "save"),
    ];

    let refused = Page::of(&tab.submit(&typed(form, &fields)), 422);
    assert_eq!(refused.attributes("[aria-invalid=true]", "name"), ["when.0.filter.columnId"]);
    let saved = tab.submit(&typed(refused.form(action), &[("when.0.event", "cell.changed"), ("do", "save")]));

    let (page, api) = (
        destination(&saved),
        destination(&saved).replace("/admin/automations", "/api/v1/automations/events"),
    );
    let made = feed.app.lead().get(&api).is(200);
    assert_eq!(made["filters"]["filter"], json!({ "columnId": ["c1", "c2"] }));
    assert_eq!(made["condition"], json!({ "and": [{ "columnId": "stage", "op": "is", "value": "won" }] }));
    let edit = format!("{page}/edit");
    tab.submit(&tab.open(&edit).form(&edit).set("do", "save")).is(303);
    assert_eq!(feed.app.lead().get(&api).is(200)["revision"], 1);

    let cell = json!({ "_id": "x", "workspaceId": "w1", "tableId": "t1", "rowId": "r1", "columnId": "c2" });
    let record = with(update("Cells", cell, json!({ "value": 1 })), json!({ "row": { "stage": "Won" } }));
    let trial = [(&*format!("test.{}.payload", feed.endpoint.id), &*record.to_string()), ("do", "test")];
    let tested = Page::of(&tab.submit(&typed(tab.open(&edit).form(&edit), &trial)), 200);
    assert!(tested.text(".trial").contains("Would start"), "{}", tested.text(".trial"));
}
