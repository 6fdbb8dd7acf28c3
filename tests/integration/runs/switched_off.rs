//! An automation that its failures switched off holds what arrives.

use super::holding::{outcomes, pass};
use super::*;
use crate::files::Shell;
use crate::pages::tab::{Tab, destination};

/// The members of an automation that its first failure switches off. Its target refuses the first call.
pub fn fragile(app: &TestApp) -> (Recorder, Value) {
    let recorder = app.recorder();
    recorder.script([Answer::status(400)]);
    let template = app.template(json!({ "steps": [recorder.step("call")] }));
    (recorder, json!({ "templateId": template, "disableAfterFailures": 1 }))
}

fn view(app: &TestApp, automation: &str) -> Value {
    app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)
}

#[track_caller]
pub fn await_holding(app: &TestApp, automation: &str) {
    eventually("it to be switched off", || (view(app, automation)["holding"] == true).then_some(()));
}

pub fn switch_on(app: &TestApp, automation: &str) {
    app.change_automation(automation, json!({ "enabled": true }));
    block_on(app.engine.release_held()).unwrap();
}

fn switched_off_alert(app: &TestApp) -> Option<Value> {
    block_on(app.engine.watch_backlogs()).unwrap();
    app.lead()
        .items("/api/v1/alerts?dismissed=false")
        .into_iter()
        .find(|alert| alert["kind"] == "SWITCHED_OFF")
}

/// An automation on an event endpoint, which has failed and holds two events.
fn holding_two(app: &TestApp, limits: Value) -> (Endpoint, String, Recorder) {
    let ((recorder, members), endpoint) = (fragile(app), app.event_endpoint(json!({ "idPointer": "/id" })));
    let automation = app.on_event(&endpoint, json!({}), with(members, limits));
    endpoint.emit(json!({ "type": "order", "id": 0 })).is(202);
    await_holding(app, &automation);
    for id in 1..=2 {
        assert_eq!(endpoint.emit(json!({ "type": "order", "id": id })).is(202)["outcome"], "HELD");
    }
    (endpoint, automation, recorder)
}

#[test]
fn it_says_how_many_it_holds_and_switching_it_on_releases_them_all() {
    let mut app = TestApp::start();
    let limits = json!({ "oneAtATime": true, "whenLimited": "drop" });
    let (_, automation, recorder) = holding_two(&app, limits);
    app.restart();
    app.change_automation(&automation, json!({ "name": "Renamed while off", "enabled": false }));

    let shown = view(&app, &automation);
    assert_eq!(
        [&shown["enabled"], &shown["holding"], &shown["held"]],
        [&json!(false), &json!(true), &json!(2)]
    );
    assert_eq!(
        column(&app.member().items("/api/v1/holds").into(), "heldFor"),
        json!(["SWITCHED_OFF", "SWITCHED_OFF"])
    );
    let alert = switched_off_alert(&app).unwrap();
    assert_eq!(alert["count"], 2);
    assert_mentions(&alert["text"], "2 events are waiting");
    let why_not = app.lead().get(&format!("/api/v1/automations/{automation}/why-not")).is(200);
    assert_mentions(&why_not["items"][0]["finding"], "2 events so far");

    switch_on(&app, &automation);

    recorder.await_calls(3);
    app.settle();
    assert_eq!(outcomes(&app), ["STARTED"; 3]);
    assert_eq!((switched_off_alert(&app), &view(&app, &automation)["holding"]), (None, &json!(false)));
}

#[test]
fn hooks_webhooks_triggers_and_calls_are_answered_202_and_run_later() {
    for kind in ["hook", "webhook", "trigger", "call"] {
        let app = TestApp::start();
        let (recorder, members) = fragile(&app);
        let template = text(&members["templateId"]);
        let endpoint = match kind {
            "webhook" => app.webhook(template),
            "trigger" => app.trigger(&app.service(json!({})), json!({ "templateId": template })),
            _ => app.hook(&app.on_demand(template)),
        };
        let automation = id(&app.lead().items("/api/v1/automations")[0]);
        app.change_automation(&automation, json!({ "disableAfterFailures": 1 }));
        let call = |number: u32| {
            let body = json!({ "number": number }).to_string();
            match kind {
                "hook" => endpoint.bearer(body).send(),
                "webhook" => endpoint.unsigned(body).send(),
                "trigger" => endpoint.generic(body).send(),
                _ => ask_for_run(&app, &automation),
            }
        };
        call(1).is(202);
        await_holding(&app, &automation);

        assert_eq!(call(2).is(202)["outcome"], "HELD", "{kind}");
        switch_on(&app, &automation);

        recorder.await_calls(2);
        assert_eq!(outcomes(&app), ["STARTED"; 2]);
    }
}

#[test]
fn a_file_releases_what_is_held_unless_it_leaves_the_automation_off() {
    let app = TestApp::start();
    let (_, automation, recorder) = holding_two(&app, json!({}));
    let shell = Shell::new(&app.database);
    let exported = shell.export().remove("automations.yaml").unwrap();
    assert!(shell.ok("apply exported").contains("Nothing changed."));
    assert_eq!(view(&app, &automation)["held"], 2);

    shell.write("exported/automations.yaml", exported.replace("enabled: false", "enabled: true"));
    shell.ok("apply exported");

    recorder.await_calls(3);
    assert_eq!(outcomes(&app), ["STARTED"; 3]);
    assert_eq!((switched_off_alert(&app), &view(&app, &automation)["holding"]), (None, &json!(false)));
}

#[test]
fn a_trigger_says_that_it_holds_and_its_own_routes_release_it() {
    for is_patched in [true, false] {
        let app = TestApp::start();
        let ((recorder, members), service) = (fragile(&app), app.service(json!({})));
        let endpoint = app.trigger(&service, json!({ "templateId": members["templateId"] }));
        let triggers = format!("/api/services/{service}/triggers");
        let trigger = app.lead().items(&triggers).remove(0);
        let (path, automation) = (format!("{triggers}/{}", id(&trigger)), text(&trigger["automationId"]));
        app.change_automation(automation, json!({ "disableAfterFailures": 1 }));
        let call = |number: u32| endpoint.generic(json!({ "number": number }).to_string()).send().is(202);
        call(1);
        await_holding(&app, automation);
        assert_eq!(call(2)["outcome"], "HELD");
        assert_eq!(app.lead().patch(&path, json!({ "name": "renamed" })).is(200)["holding"], true);

        let switched_on = match is_patched {
            true => app.lead().patch(&path, json!({ "enabled": true })),
            false => app.lead().post(&format!("{path}/enable"), json!({})),
        };

        assert_eq!(switched_on.is(200)["holding"], false);
        recorder.await_calls(2);
        assert_eq!(outcomes(&app), ["STARTED"; 2]);
    }
}

#[test]
fn a_person_can_release_or_discard_from_its_page() {
    for releases in [true, false] {
        let app = TestApp::start();
        let (endpoint, automation, _recorder) = holding_two(&app, json!({}));
        let (tab, path) = (Tab::of(&app, "lead@example.com"), format!("/admin/automations/{automation}"));
        assert!(tab.open("/admin/automations").text(".automation-name").contains("Off, holding 2"));
        assert!(
            tab.open(&format!("/held?automationId={automation}"))
                .text("#holding")
                .contains("2 events are waiting")
        );

        let action = if releases { "switch" } else { "stop-holding" };
        let form = tab.open(&path).form_in(&format!("#holding form[action$='{action}']"));
        assert_eq!(tab.open(destination(&tab.submit(&form))).texts("#holding"), [""; 0]);
        block_on(app.engine.release_held()).unwrap();

        let outcome = if releases { "STARTED" } else { "DISCARDED" };
        assert_eq!(outcomes(&app), ["STARTED", outcome, outcome]);
        assert_eq!(switched_off_alert(&app), None);
        let later = endpoint.emit(json!({ "type": "order", "id": 3 })).outcome();
        assert_eq!(later, if releases { "STARTED" } else { "ignored" });
    }
}

#[test]
fn a_newer_automation_does_not_act_on_what_an_older_one_holds() {
    let app = TestApp::start();
    let ((_recorder, members), repository) = (fragile(&app), app.repository());
    let older = app.on_failure(&repository, members);
    app.on_failure(&repository, json!({}));
    repository.fail(1, "a", "a").is(202);
    await_holding(&app, &older);

    assert_eq!(repository.fail(2, "b", "b").outcome(), "HELD");
    assert_eq!(column(&app.last_delivery()["trace"], "result"), json!(["DECIDED", "SHADOWED"]));

    let stopped = app.lead().post(&format!("/api/v1/automations/{older}/stop-holding"), json!({}));
    assert_eq!(stopped.is(200)["discarded"], 1);
    assert_eq!(repository.fail(3, "c", "c").outcome(), "STARTED");
}

#[test]
fn a_schedule_keeps_its_newest_slot_unless_it_catches_up_on_all() {
    for (catch_up, earlier) in [("latest", "SUPERSEDED"), ("all", "STARTED")] {
        let app = TestApp::start();
        let (_recorder, members) = fragile(&app);
        let filters = json!({ "cron": "0 * * * *", "catchUp": catch_up });
        let schedule = json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": filters });
        let automation = app.automation(with(schedule, members));
        app.poll_after(HOUR);
        await_holding(&app, &automation);
        (0..3).for_each(|_| app.poll_after(HOUR));

        switch_on(&app, &automation);
        eventually("the slots to run", || {
            pass(&app, 0);
            (app.database.rows("holds") == 0).then_some(())
        });

        assert_eq!(outcomes(&app), ["STARTED", earlier, earlier, "STARTED"]);
    }
}
