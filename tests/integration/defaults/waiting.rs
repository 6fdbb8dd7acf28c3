//! What becomes of events that meet a default limit or a quota, and what their senders are told.

use std::collections::BTreeSet;

use super::*;
use crate::files::Shell;

fn order_paid(endpoint: &Endpoint, order: u32) -> Reply {
    endpoint.emit(json!({ "type": "order.paid", "order": order }))
}

#[test]
fn a_hundred_distinct_orders_are_each_acted_on_once() {
    let app = TestApp::start();
    let (endpoint, recorder) = (app.event_endpoint(json!({})), app.recorder());
    let ship = json!({ "id": "ship", "kind": "http", "url": format!("{}/ship/{{{{payload.order}}}}", recorder.url) });
    on_events(&app, &endpoint, json!({ "templateId": app.template(json!({ "steps": [ship] })) }));

    let replies = Vec::from_iter((0..100).map(|order| order_paid(&endpoint, order)));

    assert_eq!(tally(&replies), json!({ "STARTED": 100 }));
    assert_eq!(order_paid(&endpoint, 7).outcome(), "duplicate");
    app.settle();
    assert_eq!((recorder.paths().len(), BTreeSet::from_iter(recorder.paths()).len()), (100, 100));
}

#[test]
fn orders_that_cost_money_wait_their_turn_as_the_backtest_says() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let automation = on_events(&app, &endpoint, json!({ "templateId": paid_template(&app) }));

    let replies = Vec::from_iter((0..3).map(|order| order_paid(&endpoint, order)));

    assert_eq!(tally(&replies), json!({ "STARTED": 1, "HELD": 2 }));
    let tried = app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), json!({})).is(200);
    assert_eq!(tried["counts"], json!({ "STARTED": 1, "HELD": 2 }));
    for (held, runs) in replies[1..].iter().zip(2..) {
        app.advance(MINUTE * 30);
        released(&app, &held.json["decisionId"]);
        assert_eq!(app.settle().len(), runs);
    }
}

#[test]
fn a_full_queue_refuses_senders_that_retry_and_holds_for_the_rest() {
    let app = TestApp::start();
    let (plain, alerts) =
        (app.event_endpoint(json!({})), app.event_endpoint(json!({ "preset": "alertmanager" })));
    let (repository, service) = (app.repository(), app.service(json!({})));
    on_events(&app, &plain, json!({}));
    on_events(&app, &alerts, json!({}));
    app.automation(
        json!({ "connectionId": repository.id, "source": "github.event", "filters": { "events": ["push"] } }),
    );
    let (hook, webhook) = (app.hook(&app.on_demand(RECORD_EVENT)), app.webhook(&app.template(json!({}))));
    let generic = app.trigger(&service, json!({}));
    let github = app.trigger(&service, json!({ "source": "github", "filter": { "events": ["push"] } }));
    let blocker = app.start_run(&app.on_demand(&lasting_template(&app)), json!({}));
    app.set("limits.queueDepth", json!(1));
    let alert = json!({ "alerts": [{ "status": "firing", "fingerprint": "f1", "startsAt": "2026-03-10T11:00:00Z" }] });
    let push = fixtures::push("main", "a").to_string();

    let lost_if_refused = [
        alerts.bearer(alert.to_string()),
        repository.github("push", &push),
        github.github("push", &push),
        webhook.unsigned("{}").header("x-gitlab-event", "Push Hook"),
    ];
    let held = lost_if_refused.map(|request| request.send());
    let retried = [
        plain.autoswe(r#"{"type":"order.paid"}"#),
        hook.bearer("{}").header("idempotency-key", "1"),
        webhook.unsigned("{}").header("idempotency-key", "1"),
        generic.generic("{}"),
    ];
    assert_eq!(tally(&held), json!({ "HELD": 4 }));
    for request in &retried {
        let refused = request.send();
        refused.refuses(429, "QUOTA_EXCEEDED");
        assert!(refused.header("retry-after").is_some());
    }

    app.steer(&blocker, "cancel").is(200);
    app.set("limits.queueDepth", json!(100));
    eventually("the held to start", || (app.runs().len() == 5).then_some(()));
    for request in &retried {
        request.send().is(202);
    }
    assert_eq!(app.settle().len(), 9);
}

#[test]
fn a_caller_over_the_cap_is_told_where_to_follow_its_call() {
    let app = TestApp::start();
    let members = json!({ "teamId": app.cast.team, "source": "hook.call", "maxRunsPerDay": 1 });
    let hook = app.hook(&app.automation(members));
    assert_eq!(hook.bearer("{}").send().is(202).get("decisionUrl"), None);

    let held = hook.bearer("{}").send().is(202);

    assert_eq!((&held["outcome"], &held["runId"]), (&json!("HELD"), &Value::Null));
    assert_mentions(&held["reason"], "the next can start at");
    assert_mentions(&held["decisionUrl"], &format!("/admin/decisions/{}", text(&held["decisionId"])));
    app.advance(HOUR * 24);
    released(&app, &held["decisionId"]);
}

#[test]
fn a_slash_command_over_quota_is_held_and_told_not_to_ask_again() {
    let app = TestApp::start();
    let filter = json!({ "type": "command", "name": "/go" });
    let members = json!({ "source": "slack", "filter": filter, "templateId": lasting_template(&app) });
    let slack = app.trigger(&app.service(json!({ "maxConcurrentJobs": 1 })), members);
    let command =
        |id: u32| slack.slack(format!("command=%2Fgo&trigger_id={id}")).form_encoded().send().is(200);
    command(1);

    let told = command(2);

    let decision = app.decisions().remove(0);
    assert_mentions(&told["text"], "Held. The service");
    assert_mentions(
        &told["text"],
        &format!("no need to send it again: {}/admin/decisions/{}", app.url, id(&decision)),
    );
    app.steer(&id(&app.runs()[0]), "cancel").is(200);
    app.advance(SECOND * 3);
    released(&app, &decision["id"]);
}

#[test]
fn an_imported_hook_over_its_cap_keeps_its_answer_and_runs_later() {
    let app = TestApp::start();
    let shell = Shell::new(&app.database);
    shell.write(
        "hooks.json",
        r#"[{"id": "ping", "execute-command": "/bin/true", "response-message": "Taken."}]"#,
    );
    shell.ok("import-hooks hooks.json --team others");
    let automation = eventually("the import", || app.admin().items("/api/v1/automations").pop());
    assert_eq!((limits(&automation), &automation["disableAfterFailures"]), (generous(), &Value::Null));
    app.admin()
        .patch(&format!("/api/v1/automations/events/{}", id(&automation)), json!({ "maxRunsPerDay": 1 }))
        .is(200);
    let call = || Request::new("POST", format!("{}/hooks/ping", app.url)).send();

    let (first, second) = (call(), call());

    assert_eq!((second.status, second.text.as_str()), (200, "Taken."));
    assert_eq!(first.header("x-sluicegate-held"), None);
    let decision = second.header("x-sluicegate-held").unwrap().rsplit('/').next().unwrap();
    app.advance(HOUR * 24);
    released(&app, &json!(decision));
}
