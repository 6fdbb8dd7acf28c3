//! The one search box.

use super::*;

const KINDS: [&str; 4] = ["automations", "deliveries", "decisions", "runs"];

fn hits(caller: &Caller<'_>, typed: &str) -> [usize; 4] {
    let query = form_urlencoded::Serializer::new(String::new()).append_pair("q", typed).finish();
    let found = caller.get(&format!("/api/v1/search?{query}")).is(200);
    KINDS.map(|kind| found[kind]["items"].as_array().unwrap().len())
}

#[test]
fn a_commit_a_ticket_an_alert_and_any_id_are_found_as_people_type_them() {
    let app = TestApp::start();
    let (repository, alerts) = (app.repository(), app.event_endpoint(json!({ "preset": "alertmanager" })));
    app.on_failure(&repository, with(on_main(), json!({ "name": "Triage" })));
    let failure = repository.failure(1, "main", "abc1");
    let started = failure.send().is(202);
    repository.fail(2, "topic", "def2").is(202);
    let alert = json!({ "status": "firing", "fingerprint": "1", "startsAt": "2026-03-10T11:00:00Z", "labels": { "alertname": "DiskFull" } });
    assert!(alerts.bearer(json!({ "alerts": [alert] }).to_string()).send().status < 300);
    app.start_run(&app.on_demand(RECORD_EVENT), json!({ "inputs": { "ticketId": "PAY-42" } }));
    let member = app.member();

    assert_eq!(hits(&member, &fixtures::commit("abc1")), [0, 1, 1, 1]);
    assert_eq!(hits(&member, " DEF2DEF "), [0, 1, 0, 0]);
    assert_eq!(hits(&member, "pay-42")[3], 1);
    assert_eq!(hits(&member, "diskfull"), [0, 1, 0, 0]);
    assert_eq!(hits(&member, failure.header_value("x-github-delivery")), [0, 1, 0, 0]);
    assert_eq!(hits(&member, text(&started["runId"])), [0, 0, 1, 1]);
    assert_eq!([hits(&member, "%"), hits(&member, ""), hits(&member, "\0")], [[0; 4]; 3]);

    let tab = Tab::of(&app, "member@example.com");
    for (list, member) in
        [("/deliveries", "deliveryId"), ("/runs", "runId"), ("/admin/decisions", "decisionId")]
    {
        let id = text(&started[member]);
        assert_eq!(
            crate::pages::tab::destination(&tab.get(&format!("/search?q={id}"))),
            format!("{list}/{id}")
        );
    }
    assert_eq!(tab.open("/deliveries?q=def2def").texts("#list tbody tr").len(), 1);
}

#[test]
fn case_is_ignored_in_every_alphabet_and_rows_are_found_by_what_they_show() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "name": "Échec du ПЛАТЁЖ", "idPointer": "/id" }));
    let steps = json!([{ "id": "note", "kind": "note", "text": "Done" }]);
    let template = app.template(json!({ "name": "Überweisung", "steps": steps }));
    app.on_event(
        &endpoint,
        json!({ "eventTypes": ["*"] }),
        json!({ "name": "ΟΔΌΣ Ñandú", "templateId": template }),
    );
    endpoint.emit(json!({ "id": "ÅNGSTRÖM-1", "type": "order.paid" })).is(202);
    let member = app.member();

    assert_eq!(hits(&member, "ångström")[1], 1);
    assert_eq!(hits(&member, "angstrom"), [0; 4]);
    for typed in ["οδός", "ñANDÚ"] {
        assert_eq!(hits(&member, typed), [1, 0, 1, 1], "{typed}");
    }
    assert_eq!(hits(&member, "überweisung")[3], 1);

    let endpoints = |caller: &Caller<'_>, typed: &str| {
        column(&caller.get(&format!("/api/v1/search?q={typed}")).is(200)["endpoints"]["items"], "id")
    };
    for typed in ["échec", "платёж", "event endpoint"] {
        assert_eq!(endpoints(&member, typed), json!([endpoint.id]), "{typed}");
    }
    assert_eq!(endpoints(&app.outsider(), "échec"), json!([]));
    let tab = Tab::of(&app, "member@example.com");
    assert_eq!(tab.open("/endpoints?q=échec").texts("#endpoints a.row-link"), ["Échec du ПЛАТЁЖ"]);
    assert_eq!(tab.open("/endpoints?q=other").texts("#endpoints a.row-link"), [""; 0]);
}

#[test]
fn nobody_finds_or_reads_what_is_not_theirs() {
    let app = TestApp::start();
    let (repository, endpoint) = (app.repository(), app.event_endpoint(json!({ "idPointer": "/id" })));
    let shared = app.on_failure(&repository, json!({ "name": "needle on the repository" }));
    let own = json!({ "name": "needle of the team", "connectionId": null, "teamId": app.cast.team, "repositoryPatterns": ["*"], "mode": "observe" });
    app.on_failure(&repository, own);
    app.on_event(&endpoint, json!({}), json!({}));
    let failure = with(fixtures::failed_run(1, "needle", "a"), json!({ "remark": "only-in-the-body" }));
    let delivery =
        repository.github("workflow_run", failure.to_string()).send().is(202)["deliveryId"].clone();
    let event = endpoint.emit(json!({ "type": "needle", "id": 1, "remark": "only-in-the-body" })).is(202);

    assert_eq!(hits(&app.member(), "needle"), [2, 2, 3, 2]);
    assert_eq!(hits(&app.partner(), "needle"), [1, 1, 1, 1]);
    assert_eq!([hits(&app.outsider(), "needle"), hits(&app.lead(), "only-in-the-body")], [[0; 4]; 2]);
    assert_eq!(hits(&app.partner(), text(&event["deliveryId"])), [0; 4]);

    let paths = [
        format!("/deliveries/{}", text(&delivery)),
        format!("/admin/automations/{shared}/why-not"),
        "/search?q=needle".to_owned(),
        "/overview".to_owned(),
        "/deliveries".to_owned(),
    ];
    for (reader, hidden) in [
        ("member", &["only-in-the-body"][..]),
        ("partner", &["only-in-the-body", "needle of the team"]),
        ("outsider", &["only-in-the-body", "needle of the team", "needle on the repository", "on needle"]),
    ] {
        let tab = Tab::of(&app, &format!("{reader}@example.com"));
        for path in &paths {
            let shown = tab.get(path).text;
            assert!(hidden.iter().all(|words| !shown.contains(words)), "{reader} at {path}");
        }
    }
    assert!(Tab::of(&app, "lead@example.com").get(&paths[0]).text.contains("only-in-the-body"));
}

#[test]
fn a_team_that_shares_a_repository_learns_neither_the_owners_automations_nor_its_money() {
    let app = TestApp::start();
    let repository = app.repository();
    let organization = format!("/api/v1/organizations/{}", app.cast.organization);
    app.admin().patch(&organization, json!({ "monthlyBudgetUsd": 4321 })).is(200);
    let own = json!({ "name": "Kept quiet", "connectionId": null, "teamId": app.cast.team, "repositoryPatterns": ["*"] });
    app.on_failure(&repository, with(own, json!({ "filters": { "branchPatterns": ["private"] } })));
    app.advance(SECOND);
    app.on_failure(&repository, json!({ "filters": { "branchPatterns": ["main", "private"] } }));
    let (open, private) =
        (repository.fail(1, "main", "a").is(202), repository.fail(2, "private", "b").is(202));

    let delivery = format!("/api/v1/deliveries/{}", text(&private["deliveryId"]));
    assert!(app.member().get(&delivery).text.contains("Kept quiet"));
    for path in [
        delivery,
        "/api/v1/deliveries".to_owned(),
        format!("/api/v1/decisions/{}", text(&open["decisionId"])),
    ] {
        let shown = app.partner().get(&path).is(200).to_string();
        assert!(!shown.contains("Kept quiet") && !shown.contains('$'), "{path}: {shown}");
    }
}

#[test]
fn a_jira_issues_title_is_neither_found_nor_shown_to_a_member() {
    let app = TestApp::start();
    let _jira = app.jira(sluicegate::domain::jira::Edition::Cloud);
    let when = json!({ "connectionId": app.repository().id, "source": "jira.issue.transitioned", "filters": { "status": "Ready" } });
    let automation =
        app.automation(with(when, all_of(json!({ "path": "title", "op": "eq", "value": "Another" }))));
    transition(&app, "Ready");
    let delivery = id(&app.last_delivery());

    assert_eq!([hits(&app.member(), "pay-1"), hits(&app.member(), "takeover")], [[0, 1, 0, 0], [0; 4]]);
    for path in
        [format!("/api/v1/deliveries/{delivery}"), format!("/api/v1/automations/{automation}/why-not")]
    {
        let shown = [app.lead(), app.member()].map(|reader| reader.get(&path).text.contains("takeover"));
        assert_eq!(shown, [true, false], "{path}");
    }
}
