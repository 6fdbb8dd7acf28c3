//! The ledger and the pages around it.

use super::tab::{Page, Tab};
use crate::support::*;

fn listed(page: &Page) -> Vec<String> {
    page.attributes("#list a.row-link", "id")
}

#[test]
fn markup_in_names_branches_and_payloads_stays_text() {
    let app = TestApp::start();
    let [name, branch, field] =
        ["name", "branch", "field"].map(|place| format!("'><marquee>{place}</marquee>&lt;"));
    let repository = app.repository();
    let steps = json!([{ "id": "say", "kind": "note", "text": "{{payload.remark}}" }]);
    let template = app.template(json!({ "name": name, "steps": steps }));
    let automation = app.on_failure(&repository, json!({ "name": name, "templateId": template }));
    let event = with(fixtures::failed_run(1, &branch, "a"), json!({ "remark": field }));
    let started = repository.github("workflow_run", event.to_string()).send().is(202);
    app.settle();
    let tab = Tab::of(&app, "lead@example.com");

    for (path, shown) in [
        ("/admin/automations".to_owned(), vec![&name]),
        (format!("/admin/automations/{automation}"), vec![&name, &branch]),
        (format!("/admin/automations/{automation}/edit"), vec![&name]),
        (format!("/connections/{}", repository.id), vec![&name, &branch]),
        (format!("/templates/{template}"), vec![&name]),
        ("/admin/decisions".to_owned(), vec![&name, &branch]),
        (format!("/admin/decisions/{}", text(&started["decisionId"])), vec![&name, &branch]),
        ("/runs".to_owned(), vec![&name]),
        (format!("/runs/{}", text(&started["runId"])), vec![&name, &field]),
        ("/deliveries".to_owned(), vec![&branch]),
        (format!("/deliveries/{}", text(&started["deliveryId"])), vec![&name, &branch, &field]),
    ] {
        let page = tab.open(&path);
        assert_eq!(page.texts("marquee"), [""; 0], "{path}");
        for words in shown {
            assert!(page.text("main").contains(words.as_str()), "{path} does not show {words}");
        }
    }
}

#[test]
fn the_ledger_filters_and_its_pages_keep_the_filter() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    let decide = |run: u64| {
        app.advance(SECOND);
        text(&repository.fail(run, "main", &run.to_string()).is(202)["decisionId"]).to_owned()
    };
    let started = decide(1);
    let mut held = Vec::from([2, 3, 4, 5, 6].map(decide));
    held.reverse();
    let outcome = text(&app.decisions()[0]["outcome"]).to_owned();
    app.advance(DAY);
    let other = app.on_demand(&app.template(json!({})));
    let run = app.start_run(&other, json!({}));
    let asked = id(&app.decisions()[0]);
    let tab = Tab::of(&app, "member@example.com");
    let found = |query: &str| listed(&tab.open(&format!("/admin/decisions?{query}")));

    assert_eq!(found("outcome=STARTED&q=&automationId=&since="), [asked.as_str(), started.as_str()]);
    assert_eq!(found(&format!("outcome=STARTED&connectionId={}", repository.id)), [started]);
    for query in [format!("automationId={other}"), format!("q={run}"), "since=2026-03-11".to_owned()] {
        assert_eq!(found(&query), [asked.as_str()], "{query}");
    }
    assert_eq!(found("until=2026-03-10").len(), 6);
    assert_eq!(tab.open("/admin/decisions?q=absent").text(".empty h2"), "No decisions match");

    let (mut pages, mut next) = (Vec::new(), Some(format!("/admin/decisions?outcome={outcome}&limit=2")));
    while let Some(path) = next {
        let page = tab.open(&path);
        pages.push(listed(&page));
        next = page.attributes("#older", "href").pop();
    }
    assert_eq!(pages, Vec::from_iter(held.chunks(2)));
}

#[test]
fn the_export_holds_what_the_list_does_and_no_formula() {
    let app = TestApp::start();
    let (repository, name) = (app.repository(), "=SUM(1,2) \"quoted\"");
    app.on_failure(&repository, json!({ "name": name }));
    let started = repository.fail(1, "main", "a").is(202);
    repository.fail(2, "main", "b").is(202);
    let tab = Tab::of(&app, "member@example.com");
    let link = tab.open("/admin/decisions?outcome=STARTED").attributes("#export", "href").remove(0);
    let rows = |tab: &Tab| -> Vec<std::collections::BTreeMap<String, String>> {
        let export = tab.get(&link);
        assert_eq!(export.header("content-type"), Some("text/csv; charset=utf-8"));
        csv::Reader::from_reader(export.text.as_bytes()).deserialize().map(Result::unwrap).collect()
    };

    let own = rows(&tab);
    assert_eq!(own.len(), 1);
    assert_eq!(own[0]["id"], text(&started["decisionId"]));
    assert_eq!(own[0]["automationName"], format!("'{name}"));
    assert_eq!(rows(&Tab::of(&app, "outsider@example.com")).len(), 0);
}
