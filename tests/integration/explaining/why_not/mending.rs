//! For each cause, doing what Why not? says gets the event its one run.

use super::*;
use crate::pages::tab::destination;

/// An automation with one event that has had no run, and the change that Why not? asks for.
type Stopped = (String, Box<dyn Fn(&TestApp)>);
type Row = (&'static str, fn(&mut TestApp) -> Stopped);

fn mended_by(automation: String, changes: Value) -> Stopped {
    (automation.clone(), Box::new(move |app| app.change_automation(&automation, changes.clone())))
}

/// Sends this many orders. They share a scope.
fn orders(app: &TestApp, count: u32, members: Value) -> String {
    let members = with(json!({ "whenLimited": "drop" }), members);
    events(app, json!({ "scopePointer": "/country" }), json!({}), members, |endpoint| {
        (0..count).for_each(|number| drop(endpoint.emit(order(number)).is(202)));
    })
}

fn filtered(app: &TestApp, filters: Value) -> Stopped {
    let endpoint = app.event_endpoint(json!({}));
    let automation = app.on_event(&endpoint, filters, json!({}));
    endpoint.emit(order(1)).is(202);
    mended_by(automation, json!({ "filters": { "endpointId": endpoint.id } }))
}

fn matching(pointer: &str, op: &str, value: Value) -> Value {
    json!({ "match": [{ "pointer": pointer, "op": op, "value": value }] })
}

/// An order arrives while `switch` has something off.
fn switched(app: &TestApp, members: Value, switch: impl Fn(&TestApp, &Endpoint, bool) + 'static) -> Stopped {
    let endpoint = app.event_endpoint(json!({}));
    let automation = app.on_event(&endpoint, json!({}), members);
    switch(app, &endpoint, false);
    endpoint.emit(order(1));
    (automation, Box::new(move |app| switch(app, &endpoint, true)))
}

fn cancel_the_last_run(app: &TestApp) {
    app.steer(&id(&app.runs()[0]), "cancel").is(200);
    app.settle();
}

const SELECTION: &[Row] = &[
    ("FILTERED", |app| filtered(app, matching("/country", "eq", json!("FR")))),
    ("FILTERED", |app| filtered(app, json!({ "eventTypes": ["invoice.*"] }))),
    ("MISSING_VALUE", |app| filtered(app, matching("/contry", "eq", json!("DE")))),
    ("WRONG_TYPE", |app| filtered(app, matching("/country", "gt", json!(1)))),
    ("SHADOWED", |app| {
        let endpoint = app.event_endpoint(json!({}));
        let older = app.on_event(&endpoint, json!({}), json!({ "maxRunsPerDay": 1, "whenLimited": "drop" }));
        endpoint.emit(order(1)).is(202);
        let automation = app.on_event(&endpoint, json!({}), json!({}));
        endpoint.emit(order(2)).is(202);
        (automation, mended_by(older, json!({ "enabled": false })).1)
    }),
];

const SWITCHES: &[Row] = &[
    ("AUTOMATION_OFF", |app| {
        mended_by(orders(app, 1, json!({ "enabled": false })), json!({ "enabled": true }))
    }),
    ("OBSERVING", |app| mended_by(orders(app, 1, json!({ "mode": "observe" })), json!({ "mode": "live" }))),
    ("ENDPOINT_OFF", |app| {
        switched(app, json!({}), |app, endpoint, is_on| {
            app.lead()
                .patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "enabled": is_on }))
                .is(200);
        })
    }),
    ("SOURCE_OFF", |app| {
        switched(app, json!({}), |app, _, is_on| app.set("workflow.inboundEventsEnabled", json!(is_on)))
    }),
    ("TEAM_INACTIVE", |app| {
        switched(app, json!({}), |app, _, is_on| {
            app.admin()
                .patch(&format!("/api/v1/teams/{}", app.cast.team), json!({ "active": is_on }))
                .is(200);
        })
    }),
    ("CANNOT_START", |app| {
        let template = app.template(json!({}));
        switched(app, json!({ "templateId": template }), move |app, _, is_on| {
            app.lead()
                .patch(&format!("/api/v1/workflow-templates/{template}"), json!({ "active": is_on }))
                .is(200);
        })
    }),
    ("REPOSITORY_INACTIVE", |app| {
        let repository = app.repository();
        let (automation, path) =
            (app.on_failure(&repository, json!({})), format!("/api/v1/connections/{}", repository.id));
        app.lead().patch(&path, json!({ "active": false })).is(200);
        repository.fail(1, "main", "a").is(202);
        (automation, Box::new(move |app| drop(app.lead().patch(&path, json!({ "active": true })).is(200))))
    }),
];

const GUARDS: &[Row] = &[
    ("SUPPRESSED_COOLDOWN", |app| {
        mended_by(orders(app, 2, json!({ "cooldownMinutes": 30 })), json!({ "cooldownMinutes": 0 }))
    }),
    ("SUPPRESSED_COOLDOWN", |app| {
        (orders(app, 2, json!({ "cooldownMinutes": 30 })), Box::new(|app| app.advance(MINUTE * 31)))
    }),
    ("SUPPRESSED_DAILY_CAP", |app| {
        mended_by(orders(app, 2, json!({ "maxRunsPerDay": 1 })), json!({ "maxRunsPerDay": 2 }))
    }),
    ("BUDGET_SPENT", |app| {
        let endpoint = app.event_endpoint(json!({}));
        let automation = app.on_event(
            &endpoint,
            json!({}),
            json!({ "templateId": paid_step(app), "monthlyBudgetUsd": 2 }),
        );
        for number in 0..2 {
            endpoint.emit(order(number)).is(202);
            app.settle();
        }
        mended_by(automation, json!({ "monthlyBudgetUsd": 20 }))
    }),
    ("DISCARDED", |app| {
        let automation = orders(app, 1, json!({ "debounceSeconds": 60 }));
        app.change_automation(&automation, json!({ "enabled": false }));
        app.change_automation(&automation, json!({ "enabled": true }));
        (automation, Box::new(|_| ()))
    }),
    ("MISSED", |app| {
        let filters = json!({ "cron": "0 * * * *", "catchUp": "skip" });
        let automation =
            app.automation(json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": filters }));
        app.polled();
        app.restart_after(MINUTE * 70);
        app.polled();
        (automation, Box::new(|_| ()))
    }),
    ("SUPPRESSED_IN_FLIGHT", |app| {
        (
            orders(app, 2, json!({ "templateId": lasting(app), "oneAtATime": true })),
            Box::new(cancel_the_last_run),
        )
    }),
];

/// These leave runs open or start them by themselves, so they have a server of their own.
const WAITS: &[Row] = &[
    ("PAUSED", |app| {
        switched(app, json!({}), |app, _, is_on| {
            let path = if is_on { "/api/v1/resume" } else { "/api/v1/pause" };
            assert!(app.lead().post(path, json!({ "teamId": app.cast.team })).status < 300);
        })
    }),
    ("HELD", |app| {
        (orders(app, 1, json!({ "debounceSeconds": 60 })), Box::new(|app| app.advance(MINUTE * 2)))
    }),
    ("SUPPRESSED_QUOTA", |app| {
        let trigger = app
            .trigger(&app.service(json!({ "maxConcurrentJobs": 1 })), json!({ "templateId": lasting(app) }));
        trigger.generic("[1]").send().is(202);
        trigger.generic("[2]").send().is(429);
        (of_trigger(&trigger), Box::new(cancel_the_last_run))
    }),
];

fn carry_out(rows: &[Row]) {
    let mut app = TestApp::start();
    for (cause, stop) in rows {
        let (automation, mend) = stop(&mut app);
        let runs = |app: &TestApp| app.lead().items(&format!("/api/v1/runs?automationId={automation}")).len();
        let before = runs(&app);
        assert_eq!(why_not(&app, &automation, "")["items"][0]["cause"], *cause);

        mend(&app);

        if matches!(*cause, "PAUSED" | "HELD") {
            eventually("the held event to start", || (runs(&app) > before).then_some(()));
        } else {
            let first = why_not(&app, &automation, "")["items"][0].take();
            assert_eq!(
                (&first["status"], &first["wouldPass"]),
                (&json!("WARNING"), &json!(true)),
                "{cause}: {first}"
            );
            assert_mentions(&first["finding"], "this would pass now");
            assert_eq!(act(&app, &first)[0]["outcome"], "STARTED", "{cause}");
            assert_eq!(act(&app, &first)[0]["outcome"], Value::Null, "{cause}");
        }
        let answer = why_not(&app, &automation, "");
        assert!(
            !answer.to_string().contains("\"action\":{") && answer["items"][0]["status"] != "BLOCKED",
            "{answer}"
        );
        assert_eq!(runs(&app), before + 1, "{cause}");
    }
}

#[test]
fn widening_what_it_selects_gets_the_event_its_run() {
    carry_out(SELECTION);
}

#[test]
fn switching_on_what_was_off_gets_the_event_its_run() {
    carry_out(SWITCHES);
}

#[test]
fn lifting_a_limit_gets_the_event_its_run() {
    carry_out(GUARDS);
}

#[test]
fn ending_a_wait_gets_the_event_its_run() {
    carry_out(WAITS);
}

#[test]
fn the_buttons_are_for_those_who_may_press_them_and_take_exactly_their_group() {
    let app = TestApp::start();
    let (endpoint, automation) = on_critical_alerts(&app, json!({}));
    notify(&endpoint, &[0, 1, 2].map(|episode| alert(1, episode, "critical")));
    notify(&endpoint, &[alert(1, 3, "critical"), alert(2, 0, "warning")]);
    let wider = json!({ "cooldownMinutes": 0, "filters": firing(&endpoint, &["critical", "warning"]) });
    app.change_automation(&automation, wider);
    let path = format!("/admin/automations/{automation}/why-not");

    let seen = app.member().get(&format!("/api/v1/automations/{automation}/why-not")).is(200);
    assert_eq!(column(&seen["groups"], "wouldPass"), json!([1, 3, 0]));
    assert!(!seen.to_string().contains("\"action\":{"));
    assert!(Tab::of(&app, "member@example.com").open(&path).texts(".retake").is_empty());

    let tab = Tab::of(&app, "lead@example.com");
    let replayed = tab.submit(&tab.open(&path).form_in("[data-cause=FILTERED].cause form"));
    let page = tab.open(destination(&replayed));
    assert!(page.text(".notice").contains("1 run started"));
    assert_eq!(groups(&why_not(&app, &automation, "")), json!([["SUPPRESSED_COOLDOWN", 3], ["STARTED", 2]]));

    let own_page = tab.open(&format!("/admin/automations/{automation}"));
    assert!(own_page.text("#why-not").contains("this would pass now"));
    tab.submit(&own_page.form_in("#why-not form"));
    let decided = tab.submit(&tab.open(&path).form_in("#groups form"));
    assert!(tab.open(destination(&decided)).text(".notice").contains("2 runs started"));
    assert_eq!(groups(&why_not(&app, &automation, "")), json!([["STARTED", 5]]));
}

#[test]
fn where_a_limit_leaves_room_for_one_the_newest_is_offered_and_what_stands_now_is_named() {
    let app = TestApp::start();
    let (endpoint, automation) = on_critical_alerts(&app, json!({ "maxRunsPerDay": 2 }));
    (0..3).for_each(|episode| notify(&endpoint, &[alert(1, episode, "critical")]));
    app.advance(MINUTE * 31);

    let group = why_not(&app, &automation, "")["groups"][0].take();
    assert_eq!((&group["count"], &group["wouldPass"]), (&json!(2), &json!(1)));
    assert_eq!(group["action"]["events"], json!([group["events"][0]["decisionId"]]));
    act(&app, &group);
    app.advance(MINUTE * 31);

    let older = why_not(&app, &automation, "?event=Disk1.1")["items"][0].take();
    assert_eq!((&older["cause"], &older["action"]), (&json!("SUPPRESSED_DAILY_CAP"), &Value::Null));
    assert_mentions(&older["fix"], "Raise the daily cap");
}

#[test]
fn without_the_body_it_cannot_tell_and_offers_nothing() {
    let app = TestApp::start();
    let (endpoint, automation) = on_critical_alerts(&app, json!({}));
    app.lead().patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "keepBodies": false })).is(200);
    notify(&endpoint, &[alert(1, 0, "critical"), alert(1, 1, "critical"), alert(2, 0, "warning")]);
    app.change_automation(&automation, json!({ "cooldownMinutes": 0 }));

    let answer = why_not(&app, &automation, "");

    assert_mentions(&answer["items"][0]["finding"], "cannot tell");
    assert!(!text(&answer["items"][0]["fix"]).contains("Shorten"));
    assert_eq!(column(&answer["groups"], "cannotTell"), json!([1, 1, 0]));
    assert_eq!(column(&answer["groups"], "action"), json!([null, null, null]));
}

#[test]
fn a_limit_at_the_door_that_has_been_raised_is_not_demanded_again() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "maxBodyBytes": 1024 }));
    let automation = app.on_event(&endpoint, json!({}), json!({}));
    endpoint.emit(json!(["x".repeat(2000)])).is(413);
    app.lead().patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "maxBodyBytes": 4096 })).is(200);

    let first = why_not(&app, &automation, "")["items"][0].take();

    assert_eq!((&first["cause"], &first["status"]), (&json!("TOO_LARGE"), &json!("WARNING")));
    assert_mentions(&first["fix"], "send it again");
}

#[test]
fn a_push_that_a_newer_one_has_overtaken_is_offered_only_with_a_warning() {
    let app = TestApp::start();
    let repository = app.repository();
    let members = json!({ "source": "github.event", "filters": { "events": ["push"] }, "enabled": false });
    let automation = app.automation(with(members, json!({ "connectionId": repository.id })));
    let push = |commit| repository.github("push", fixtures::push("main", commit).to_string()).send().is(202);
    push("a");
    app.change_automation(&automation, json!({ "enabled": true }));
    assert_eq!(why_not(&app, &automation, "")["groups"][0]["action"]["caution"], Value::Null);

    push("b");

    assert_mentions(
        &why_not(&app, &automation, "")["groups"][0]["action"]["caution"],
        "has since started a run",
    );
    let page = Tab::of(&app, "lead@example.com").open(&format!("/admin/automations/{automation}/why-not"));
    assert!(page.attributes("#groups form", "data-confirm")[0].contains("may undo its work"));
    assert!(page.text("#answer").contains("1 earlier event started no run"));
}

#[test]
fn a_secret_that_has_been_corrected_is_not_demanded_again() {
    let app = TestApp::start();
    let (endpoint, automation) = on_critical_alerts(&app, json!({}));
    let first = || why_not(&app, &automation, "")["items"][0].take();
    let refused = |secret: &str| endpoint.with_secret(secret).bearer("{}").send().is(401);
    refused("the-senders-secret");
    assert_eq!(first()["status"], "BLOCKED");

    let rotate = format!("/api/v1/endpoints/{}/rotate", endpoint.id);
    app.lead().post(&rotate, json!({ "secret": "the-senders-secret" })).is(200);

    assert_eq!(first()["status"], "WARNING");
    assert_mentions(&first()["fix"], "send it again");
    refused("yet-another-secret");
    assert_eq!(first()["status"], "BLOCKED");
}

#[test]
fn what_has_not_changed_is_said_once_and_keeps_its_fix() {
    let app = TestApp::start();
    let cooling = orders(&app, 2, json!({ "cooldownMinutes": 30 }));
    let repository = app.repository();
    let inactive = app.on_failure(&repository, json!({}));
    app.lead().patch(&format!("/api/v1/connections/{}", repository.id), json!({ "active": false })).is(200);
    repository.fail(1, "main", "a").is(202);

    for (automation, fix) in [(cooling, "Shorten the cooldown"), (inactive, "Switch it on")] {
        let group = why_not(&app, &automation, "")["groups"][0].take();
        assert!(!text(&group["finding"]).contains("What stopped it earlier"), "{group}");
        assert_mentions(&group["fix"], fix);
    }
}

#[test]
fn nothing_says_to_replay_where_bodies_are_not_kept() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "keepBodies": false }));
    let members = json!({ "templateId": paid_step(&app), "monthlyBudgetUsd": 2 });
    let automation = app.on_event(&endpoint, json!({}), members);
    for number in 0..2 {
        endpoint.emit(order(number)).is(202);
        app.settle();
    }
    app.change_automation(&automation, json!({ "monthlyBudgetUsd": 20 }));
    let alerts = app.lead().items("/api/v1/alerts");
    let dropped = alerts.iter().find(|alert| alert["kind"] == "DROPPED").unwrap();
    assert_mentions(&dropped["text"], "sent again");

    app.change_automation(&automation, json!({ "enabled": false }));
    endpoint.emit(order(2)).is(202);

    let answer = why_not(&app, &automation, "");
    assert_mentions(&answer["items"][0]["fix"], "must be sent again");
    assert_mentions(&answer["groups"][0]["fix"], "send this one again");
    assert_mentions(&answer["groups"][1]["fix"], "send this one as a new event");
}
