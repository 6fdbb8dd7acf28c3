//! Runs that cause runs.

use super::*;

const CAUSE: &str = "x-sluicegate-cause";

/// Automations with a hook each. Every one calls the hook of the next, and the last that of `back_to`.
fn relay(app: &TestApp, names: &[&str], back_to: Option<usize>) -> Vec<Endpoint> {
    app.set("egress.allowedNetworks", json!(["127.0.0.1/32"]));
    let make = |name: &&str| {
        let automation =
            app.automation(json!({ "name": name, "teamId": app.cast.team, "source": "hook.call" }));
        (app.hook(&automation), automation)
    };
    let (hooks, automations): (Vec<_>, Vec<_>) = names.iter().map(make).unzip();
    for (automation, next) in automations.iter().zip((1..names.len()).chain(back_to)) {
        let headers = json!({ "Authorization": format!("Bearer {}", hooks[next].secret) });
        let call =
            json!({ "id": "next", "kind": "http", "url": hooks[next].url, "headers": headers, "body": {} });
        app.change_automation(automation, json!({ "templateId": app.template(json!({ "steps": [call] })) }));
    }
    hooks
}

/// Sets the first off, and returns the decisions once the chain has ended, oldest first.
fn set_off(app: &TestApp, hooks: &[Endpoint]) -> Value {
    hooks[0].bearer("{}").send().is(202);
    app.settle();
    app.decisions().iter().rev().map(|decision| app.decision(&decision["id"])).collect()
}

#[test]
fn a_starts_b_which_names_its_cause_and_cannot_start_a_again() {
    let app = TestApp::start();

    let decisions = set_off(&app, &relay(&app, &["A", "B"], Some(0)));

    assert_eq!(column(&decisions, "outcome"), json!(["STARTED", "STARTED", "SUPPRESSED_LOOP"]));
    assert_eq!(column(&decisions[1]["chain"], "runId"), json!([decisions[0]["runId"]]));
    assert_mentions(&decisions[1]["reason"], &format!("{} of A caused it", text(&decisions[0]["runId"])));
    assert_mentions(&decisions[2]["reason"], "A → B");
}

#[test]
fn a_chain_ends_at_a_depth_of_three() {
    let app = TestApp::start();

    let decisions = set_off(&app, &relay(&app, &["A", "B", "C", "D", "E"], None));

    assert_eq!(
        column(&decisions, "outcome"),
        json!(["STARTED", "STARTED", "STARTED", "STARTED", "SUPPRESSED_LOOP"])
    );
    assert_mentions(&decisions[4]["reason"], "deeper than 3");
}

/// An automation whose runs call the recorder, with the marker of one of them.
fn marked(app: &TestApp, recorder: &Recorder) -> (String, String) {
    let automation = app.doing(json!([recorder.step("call")]), json!({}));
    app.finished(&app.start_run(&automation, json!({})));
    (automation, recorder.calls()[0].header(CAUSE).to_owned())
}

#[test]
fn runs_cause_at_most_twenty_others_a_minute() {
    let app = TestApp::start();
    let ((_, marker), hook) = (marked(&app, &app.recorder()), &relay(&app, &["B"], None)[0]);
    let caused = || hook.bearer("{}").header(CAUSE, &marker);

    let replies = send_together((0..25).map(|_| caused()));

    assert_eq!(tally(&replies), json!({ "STARTED": 20, "SUPPRESSED_LOOP": 5 }));
    assert_eq!(hook.bearer("{}").send().outcome(), "STARTED");
    app.advance(MINUTE);
    assert_eq!(caused().send().outcome(), "STARTED");
}

#[test]
fn a_marker_that_the_server_did_not_sign_names_no_cause() {
    let app = TestApp::start();
    let (automation, marker) = marked(&app, &app.recorder());
    let (run, path) = (id(&app.runs()[0]), format!("/api/v1/automations/{automation}/run"));
    let carrying = |marker: &str| app.lead().request("POST", &path, json!({})).header(CAUSE, marker).send();
    assert_eq!(carrying(&marker).outcome(), "SUPPRESSED_LOOP");
    let other = text(&carrying("nonsense").is(202)["runId"]).to_owned();

    for forged in [run.clone(), marker[..marker.len() - 1].to_owned(), marker.replace(&run, &other)] {
        assert_eq!(app.decision(&carrying(&forged).is(202)["decisionId"])["chain"], json!([]), "{forged}");
    }
}

#[test]
fn an_event_about_what_a_run_has_just_written_is_its_doing_for_a_minute() {
    let app = TestApp::start();
    let (recorder, endpoint) = (app.recorder(), app.event_endpoint(json!({ "scopePointer": "/row" })));
    let write = with(recorder.step("write"), json!({ "produces": { "entity": "{{payload.row}}" } }));
    app.on_event(&endpoint, json!({}), json!({ "templateId": app.template(json!({ "steps": [write] })) }));
    let changed =
        |row: &str, n: u32| endpoint.emit(json!({ "type": "changed", "row": row, "n": n })).outcome();
    assert_eq!(changed("order-1", 1), "STARTED");

    app.advance(SECOND * 59);
    assert_eq!([changed("order-1", 2), changed("order-2", 3)], ["SUPPRESSED_LOOP", "STARTED"]);
    app.advance(SECOND);
    assert_eq!(changed("order-1", 4), "STARTED");
}

#[test]
fn a_held_decision_keeps_its_cause() {
    let app = TestApp::start();
    let hooks = relay(&app, &["A", "B"], Some(0));
    let b = app.admin().items("/api/v1/automations").into_iter().find(|own| own["name"] == "B").unwrap();
    app.change_automation(&id(&b), json!({ "debounceSeconds": 5 }));
    assert_eq!(column(&set_off(&app, &hooks), "outcome"), json!(["STARTED", "HELD"]));

    app.advance(SECOND * 5);
    block_on(app.engine.release_held()).unwrap();

    assert_eq!(app.settle().len(), 2);
    assert_eq!(app.decisions()[0]["outcome"], "SUPPRESSED_LOOP");
}

#[test]
fn a_command_is_given_the_marker_of_its_run() {
    let app = TestApp::start();
    let run = app.run_steps(json!([app.script("echo $SLUICEGATE_CAUSE", json!({}))]), json!({}));

    let call =
        relay(&app, &["B"], None)[0].bearer("{}").header(CAUSE, text(&run["steps"][0]["output"]["stdout"]));

    assert_eq!(app.decision(&call.send().is(202)["decisionId"])["chain"][0]["runId"], run["id"]);
}
