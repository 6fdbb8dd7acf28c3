//! Events of other kinds, groups and resends, among the automation's own.

use super::*;
use crate::git_hosts::{LABELS, label, listening};
use crate::support::github::{FakeGithub, person};

fn invoice(number: u32, currency: &str) -> Value {
    json!({ "type": "invoice.payment_failed", "id": format!("evt_{number}"), "currency": currency })
}

fn customer_update(number: u32) -> Value {
    json!({ "type": "customer.updated", "id": format!("cus_{number}") })
}

fn in_dollars() -> Value {
    json!({ "eventTypes": ["invoice.payment_failed"], "match": [{ "pointer": "/currency", "op": "eq", "value": "usd" }] })
}

#[test]
fn events_of_other_kinds_neither_hide_its_own_nor_block_it() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "ratePerMinute": 0 }));
    let automation = app.on_event(&endpoint, in_dollars(), json!({}));
    let customer = |number| endpoint.autoswe(customer_update(number).to_string());
    customer(0).send().is(202);
    let first = why_not(&app, &automation, "")["items"][0].take();
    assert_eq!(first["status"], "WARNING");
    assert_mentions(&first["finding"], "Nothing of its kind has come, only customer.updated (1)");

    endpoint.emit(invoice(1, "eur")).is(202);
    for batch in 0..5 {
        send_together((1..=25).map(|number| customer(batch * 25 + number)));
    }
    let answer = why_not(&app, &automation, "");
    assert_mentions(&answer["items"][0]["finding"], "eur");
    assert_eq!(groups(&answer), json!([["FILTERED", 1]]));
    assert_eq!(answer["otherKinds"], json!([{ "kind": "customer.updated", "count": 126 }]));
    assert_eq!(answer["lookBack"]["isWhole"], true);
    let own_page = Tab::of(&app, "lead@example.com").open(&format!("/admin/automations/{automation}"));
    assert!(own_page.text("#why-not").contains("eur"));

    endpoint.emit(invoice(2, "usd")).is(202);
    customer(200).send().is(202);
    assert_eq!(why_not(&app, &automation, "")["items"][0]["status"], "OK");
}

#[test]
fn a_decision_is_found_behind_more_deliveries_than_are_looked_through_and_the_page_says_how_far_it_looked() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "idPointer": "/id" }));
    let automation =
        app.on_event(&endpoint, in_dollars(), json!({ "maxRunsPerDay": 1, "whenLimited": "drop" }));
    for event in [invoice(1, "eur"), invoice(2, "usd"), invoice(3, "usd"), customer_update(0)] {
        endpoint.emit(event).is(202);
    }
    let columns =
        "endpoint_id, owner_key, team_id, event, summary, result, trace, received_at, headers, events";
    app.database.execute(&format!(
        "INSERT INTO deliveries (id, {columns}) \
         WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 5100) \
         SELECT id || n, {columns} FROM deliveries, copies WHERE event = 'customer.updated'"
    ));

    let answer = why_not(&app, &automation, "");

    assert_eq!(groups(&answer), json!([["SUPPRESSED_DAILY_CAP", 1], ["STARTED", 1]]));
    assert_eq!(
        (&answer["lookBack"]["isWhole"], &answer["lookBack"]["deliveries"]),
        (&json!(false), &json!(5000))
    );
    assert_mentions(&why_not(&app, &automation, "?event=evt_1")["items"][0]["finding"], "eur");
}

#[test]
fn a_failed_run_comes_before_what_a_repository_sends_afterwards() {
    let app = TestApp::start();
    let repository = app.repository();
    let template = app.template(json!({ "steps": [app.script("false", json!({}))] }));
    let filters = json!({ "events": ["pull_request"], "actions": ["opened"] });
    let members = json!({ "connectionId": repository.id, "source": "github.event", "filters": filters, "templateId": template });
    let pulls = app.automation(members);
    let builds = app.on_failure(&repository, with(on_main(), json!({ "templateId": template })));
    repository.fail(1, "main", "a").is(202);
    for action in ["opened", "closed"] {
        repository
            .github("pull_request", fixtures::pull_request(action, "A title").to_string())
            .send()
            .is(202);
    }
    repository.fail(2, "topic", "b").is(202);
    repository.github("push", fixtures::push("main", "c").to_string()).send().is(202);
    app.settle();

    for automation in [&pulls, &builds] {
        let checks = why_not(&app, automation, "")["items"].take();
        assert_eq!((&checks[0]["cause"], &checks[0]["status"]), (&json!("RUN_FAILED"), &json!("WARNING")));
    }
    assert_eq!(groups(&why_not(&app, &pulls, "")), json!([["RUN_FAILED", 1]]));
}

#[test]
fn of_several_whens_the_one_that_came_closest_gives_the_reason() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let when = |filters| json!({ "source": "inbound.event", "filters": with(json!({ "endpointId": endpoint.id }), filters) });
    let whens = [when(json!({ "eventTypes": ["charge.*"] })), when(in_dollars())];
    let automation = app.automation(json!({ "teamId": app.cast.team, "when": whens }));
    endpoint.emit(invoice(1, "eur")).is(202);

    assert_mentions(&why_not(&app, &automation, "")["items"][0]["finding"], "eur");

    let repository = app.repository();
    let when = |filters| json!({ "source": "github.workflow_run.failed", "filters": filters });
    let nightly = json!({ "branchPatterns": ["release"], "events": ["schedule"] });
    let whens = [when(nightly), when(json!({ "branchPatterns": ["main"] }))];
    let builds = app.automation(json!({ "connectionId": repository.id, "when": whens }));
    repository.fail(1, "topic", "a").is(202);
    assert_mentions(&why_not(&app, &builds, "")["items"][0]["finding"], "expected main, found topic");
}

#[test]
fn each_alert_of_a_group_counts_once_and_the_one_without_a_run_leads() {
    let app = TestApp::start();
    let (endpoint, automation) = on_critical_alerts(&app, json!({}));
    let (old, dropped) = (alert(1, 0, "critical"), alert(1, 1, "critical"));
    let leads = |alerts: &[Value]| {
        notify(&endpoint, alerts);
        why_not(&app, &automation, "")["items"][0]["cause"].take()
    };

    assert_eq!(leads(std::slice::from_ref(&old)), Value::Null);
    assert_eq!(leads(&[old.clone(), alert(2, 0, "warning")]), "FILTERED");
    assert_eq!(leads(&[dropped.clone(), alert(3, 0, "critical")]), "SUPPRESSED_COOLDOWN");
    assert_eq!(leads(&[alert(4, 0, "critical")]), Value::Null);
    assert_eq!(leads(&[old, dropped]), "SUPPRESSED_COOLDOWN");

    let answer = why_not(&app, &automation, "");
    assert_eq!(groups(&answer), json!([["SUPPRESSED_COOLDOWN", 1], ["FILTERED", 1], ["STARTED", 3]]));
    assert_eq!(answer["groups"][0]["events"][0]["resends"], 1);
}

#[test]
fn other_commands_labels_and_changes_are_counted_as_other_kinds() {
    let app = TestApp::start();
    let members = json!({ "source": "slack", "filter": { "type": "command", "name": "/deploy" } });
    let trigger = app.trigger(&app.service(json!({})), members);
    for (number, command) in ["deploy", "status"].iter().enumerate() {
        trigger
            .slack(format!("command=%2F{command}&text=now&trigger_id={number}"))
            .form_encoded()
            .send()
            .is(200);
    }
    let endpoint = app.event_endpoint(json!({ "format": "changes" }));
    let changes = app.automation(crate::changes::listener(&app, &endpoint, "order.refunded", json!({})));
    for event in ["order.refunded", "order.paid"] {
        endpoint.emit(json!({ "event": event, "id": event, "ids": { "orderId": "7" } })).is(202);
    }
    let github = FakeGithub::start();
    let repository = github.registered(&app);
    let labels = listening(&app, &repository.id, LABELS, json!({}));
    for (number, name) in [(3, "agent"), (4, "bug")] {
        label(&repository, &person("stranger", 9), (number, 0), name).is(202);
    }

    for (automation, other) in
        [(of_trigger(&trigger), "/status"), (changes, "order.paid"), (labels, "another label")]
    {
        let answer = why_not(&app, &automation, "");
        assert_eq!(answer["otherKinds"], json!([{ "kind": other, "count": 1 }]));
        assert_eq!(column(&answer["groups"], "count"), json!([1]), "{other}");
        assert_ne!(answer["items"][0]["cause"], "FILTERED", "{other}");
    }
}

#[test]
fn a_misspelt_event_type_is_named_although_an_earlier_event_started_a_run() {
    let app = TestApp::start();
    let (endpoint, automation) = on_critical_alerts(&app, json!({}));
    notify(&endpoint, &[alert(1, 0, "critical")]);
    app.change_automation(
        &automation,
        json!({ "filters": { "endpointId": endpoint.id, "eventTypes": ["fring"] } }),
    );

    let first = why_not(&app, &automation, "")["items"][0].take();

    assert_eq!((&first["cause"], &first["status"]), (&json!("DOUBTFUL_FILTER"), &json!("WARNING")));
    assert_mentions(&first["finding"], "fring");
}

#[test]
fn the_same_body_on_three_nights_is_three_events_and_each_gets_its_run() {
    let app = TestApp::start();
    let trigger = app.trigger(&app.service(json!({})), json!({}));
    let automation = of_trigger(&trigger);
    app.change_automation(&automation, json!({ "enabled": false }));
    for _ in 0..2 {
        (0..2).for_each(|_| drop(trigger.generic("{}").send().is(404)));
        app.advance(HOUR * 2);
    }
    app.change_automation(&automation, json!({ "enabled": true }));
    trigger.generic("{}").send().is(202);

    let answer = why_not(&app, &automation, "");

    assert_eq!(groups(&answer), json!([["DISABLED", 2], ["STARTED", 1]]));
    assert_eq!(column(&act(&app, &answer["groups"][0]), "outcome"), json!(["STARTED", "STARTED"]));
    assert_eq!(groups(&why_not(&app, &automation, "")), json!([["STARTED", 3]]));
}

#[test]
fn a_filtered_delivery_whose_resend_has_started_asks_for_nothing() {
    let app = TestApp::start();
    let (endpoint, automation) = on_critical_alerts(&app, json!({}));
    let select =
        |severity| app.change_automation(&automation, json!({ "filters": firing(&endpoint, &[severity]) }));
    notify(&endpoint, &[alert(1, 0, "warning")]);
    let query = format!("?event={}", id(&app.last_delivery()));
    select("warning");
    notify(&endpoint, &[alert(1, 0, "warning")]);

    for severity in ["warning", "critical"] {
        select(severity);
        let answer = why_not(&app, &automation, &query);
        assert_eq!(groups(&answer), json!([["STARTED", 1]]));
        assert_eq!(json!([answer["items"][0]["status"], answer["items"][0]["fix"]]), json!(["OK", null]));
    }
}
