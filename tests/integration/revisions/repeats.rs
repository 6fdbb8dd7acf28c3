//! Forms that are sent twice at once.

use crate::pages::tab::{Form, Tab};
use crate::support::*;

/// Where both answers to a double click lead.
#[track_caller]
fn double_click(tab: &Tab, form: &Form) -> String {
    let replies = send_together([tab.posting(form), tab.posting(form)]);
    let places = Vec::from_iter(replies.iter().map(|reply| {
        assert!(reply.status < 400, "{}", reply.text);
        reply.header("location").or(reply.header("hx-replace-url")).unwrap()
    }));
    assert_eq!(places[0], places[1]);
    places[0].to_owned()
}

#[test]
fn a_double_click_makes_one_thing_and_one_change_and_meets_no_conflict() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    let entries = || app.admin().items("/api/v1/audit?limit=500").len();
    let before = entries();

    let team = double_click(&tab, &tab.open("/teams/new").form("/teams").set("name", "Support"));
    assert_eq!(double_click(&tab, &tab.open(&team).form(&team).set("name", "Help")), team);
    let callbacks = format!("{team}/callbacks");
    let new = tab.open(&callbacks).form(&callbacks).set("name", "Tracker").set("url", "https://example.com/");
    let callback = double_click(&tab, &new);
    double_click(&tab, &tab.open(&callback).form(&format!("{callback}/rotate")));
    assert_eq!(double_click(&tab, &tab.open(&callback).form(&format!("{callback}/delete"))), callbacks);

    assert_eq!(entries(), before + 5);
}

#[test]
fn of_different_saves_that_race_from_one_form_one_is_made() {
    let app = TestApp::start();
    let (tab, automation) = (Tab::of(&app, "lead@example.com"), app.on_demand(RECORD_EVENT));
    let address = format!("/admin/automations/{automation}/edit");
    let page = tab.open(&address);
    let save = |n: u32| tab.posting(&page.form(&address).set("name", &format!("Name {n}")).set("do", "save"));

    let mut statuses = Vec::from_iter(send_together((0..4).map(save)).iter().map(|reply| reply.status));

    statuses.sort();
    assert_eq!(statuses, [303, 422, 422, 422]);
    assert_eq!(app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)["revision"], 2);
}
