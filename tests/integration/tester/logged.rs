//! The tester on deliveries from the log.

use crate::pages::tab::{Page, Tab};
use crate::support::*;

const LOGGED: &str = "test.github.workflow_run.failed.deliveryId";

fn offered(page: &Page) -> Vec<String> {
    page.attributes(".tester-logged option:not([value=''])", "value")
}

#[test]
fn the_unsaved_form_is_tried_on_a_logged_delivery_of_its_owner() {
    let app = TestApp::start();
    let (repository, other) = (app.repository(), app.repository_at("https://github.com/acme/other"));
    repository.fail(1, "release/2", "aaa111").is(202);
    let failure = id(&app.last_delivery());
    repository.github("push", json!({ "ref": "refs/heads/main" }).to_string()).send().is(202);
    let mut elsewhere = fixtures::failed_run(2, "release/2", "bbb222");
    elsewhere["repository"] = json!({ "id": 99, "full_name": "acme/other" });
    other.github("workflow_run", elsewhere.to_string()).send().is(202);
    let foreign = id(&app.last_delivery());

    let tab = Tab::of(&app, &app.cast.lead.email);
    let page = tab.open(&format!("/admin/automations/new?connectionId={}", repository.id));
    assert_eq!(offered(&page), [failure.as_str()]);
    let tried = |delivery: &str, branches: &str| {
        let form = page.form_in("#editor").set("do", "test").set("templateId", RECORD_EVENT);
        tab.submit(&form.set(LOGGED, delivery).set("when.0.branchPatterns", branches))
    };

    let matched = Page::of(&tried(&failure, "release/*"), 200).text(".trial");
    assert!(matched.contains("Would start") && matched.contains("aaa111"), "{matched}");
    let missed = Page::of(&tried(&failure, "main"), 200).text(".trial");
    assert!(missed.contains("No match") && missed.contains("release/2"), "{missed}");
    let refused = Page::of(&tried(&foreign, "release/*"), 422);
    assert!(refused.text(".tester-logged .field-error").contains("no such delivery"));
    assert_eq!(app.decisions().len(), 0);
}

#[test]
fn only_those_who_may_read_a_body_can_try_it() {
    let app = TestApp::start();
    let repository = app.repository();
    let condition = json!({ "path": "payload.note", "op": "is", "value": "other" });
    let automation = app.on_failure(&repository, json!({ "condition": condition }));
    let body = with(fixtures::failed_run(1, "main", "aaa111"), json!({ "note": "for-leads-only" }));
    repository.github("workflow_run", body.to_string()).send().is(202);
    let (delivery, address) = (id(&app.last_delivery()), format!("/admin/automations/{automation}"));

    for (person, may) in [(&app.cast.lead, true), (&app.cast.member, false), (&app.cast.partner, false)] {
        let tab = Tab::of(&app, &person.email);
        let page = tab.open(&address);
        let reply = tab.submit(&page.form_in("#tester").set("do", "test").set(LOGGED, &delivery));
        assert_eq!(offered(&page).len(), usize::from(may), "{}", person.email);
        let trials = Page::of(&reply, if may { 200 } else { 422 }).texts(".trial").concat();
        assert_eq!(trials.contains("for-leads-only"), may, "{}", person.email);
    }
}

#[test]
fn a_teams_form_offers_nothing_of_a_repository_that_the_access_gate_closes() {
    let app = TestApp::start();
    app.repository().fail(1, "main", "aaa111").is(202);
    let tab = Tab::of(&app, &app.cast.lead.email);
    let address = format!("/admin/automations/new?teamId={}&source=github.event", app.cast.team);
    assert_eq!(offered(&tab.open(&address)).len(), 1);

    app.set("github.accessGate", json!("enforce"));

    assert_eq!(offered(&tab.open(&address)).len(), 0);
}

#[test]
fn an_endpoint_that_keeps_no_bodies_offers_nothing() {
    let app = TestApp::start();
    let tab = Tab::of(&app, &app.cast.lead.email);
    for keeps in [true, false] {
        let endpoint = app.event_endpoint(json!({ "keepBodies": keeps }));
        endpoint.emit(json!({ "type": "order.paid" })).is(202);
        let page = tab.open(&format!("/admin/automations/new?endpointId={}", endpoint.id));
        assert_eq!(offered(&page).len(), usize::from(keeps));
    }
}
