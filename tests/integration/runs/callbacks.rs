//! Telling a template webhook's caller how its run went.

use sluicegate::domain::time::Timestamp;

use super::*;

struct Launcher {
    webhook: Endpoint,
    recorder: Recorder,
    path: String,
    secret: String,
}

impl Launcher {
    fn new(app: &TestApp, step: Value) -> Self {
        let (recorder, webhook) = (app.recorder(), app.webhook(&app.template(json!({ "steps": [step] }))));
        let draft = json!({ "name": "Caller", "url": format!("{}/hooks", recorder.url), "acceptTemplateWebhookLaunches": true });
        let made =
            app.lead().post(&format!("/api/v1/teams/{}/callback-endpoints", app.cast.team), draft).is(201);
        let path = format!("/api/v1/callback-endpoints/{}", id(&made));
        Self { webhook, recorder, path, secret: text(&made["secret"]).to_owned() }
    }

    fn launch(&self, path: &str) -> Reply {
        let callback = json!({ "url": format!("{}{path}", self.recorder.url), "context": { "order": 7 } });
        self.webhook.unsigned(json!({ "callback": callback }).to_string()).send()
    }

    /// Whether the call with this number, from 1, is signed with the secret.
    fn is_signed(&self, number: usize, secret: &str) -> bool {
        let call = &self.recorder.await_calls(number)[number - 1];
        let (stamp, proofs) = call.header("x-autoswe-signature")[2..].split_once(',').unwrap();
        let expected = self.webhook.with_secret(secret).hex(&format!("{stamp}."), call.body.to_string());
        proofs.split(',').any(|proof| proof == format!("v1={expected}"))
    }
}

fn messages(app: &TestApp) -> String {
    format!("/api/v1/teams/{}/messages", app.cast.team)
}

/// The newest message, once it has been tried this often.
#[track_caller]
pub(super) fn after_attempts(app: &TestApp, count: usize) -> Value {
    let newest = || app.lead().items(&messages(app)).into_iter().next();
    eventually("an attempt", || {
        newest().filter(|message| message["attempts"].as_array().unwrap().len() == count)
    })
}

#[test]
fn the_caller_is_told_when_the_run_waits_for_a_person_and_when_it_ends() {
    let app = TestApp::start();
    let launcher = Launcher::new(&app, approval());
    let run = launcher.launch("/hooks/orders").is(202)["runId"].clone();
    launcher.recorder.await_calls(1);

    app.steer(text(&run), "reject").is(200);

    let calls = launcher.recorder.await_calls(2);
    for (call, (event, status)) in
        calls.iter().zip([("run.waiting_for_human", "WAITING"), ("run.completed", "CANCELLED")])
    {
        let body = &call.body;
        assert_eq!(
            (call.path.as_str(), call.header("x-autoswe-event"), text(&body["type"])),
            ("/hooks/orders", event, event)
        );
        assert_eq!(call.header("x-autoswe-delivery"), body["id"]);
        assert_eq!(
            (&body["run"]["id"], text(&body["run"]["status"]), &body["context"]),
            (&run, status, &json!({ "order": 7 }))
        );
    }
    assert!(launcher.is_signed(1, &launcher.secret) && launcher.is_signed(2, &launcher.secret));
    app.member().get(&messages(&app)).is(403);
}

#[test]
fn only_a_registered_address_can_be_asked_for() {
    let app = TestApp::start();
    let launcher = Launcher::new(&app, note("note", ""));
    for path in ["/admin", "/hooks-admin", "/hooks/../admin"] {
        assert_eq!(launcher.launch(path).json["code"], "CALLBACK_NOT_REGISTERED", "{path}");
    }
    app.lead().patch(&launcher.path, json!({ "acceptTemplateWebhookLaunches": false })).is(200);
    assert_eq!(launcher.launch("/hooks").json["code"], "CALLBACK_NOT_REGISTERED");
    assert_eq!(app.runs().len(), 0);
}

#[test]
fn a_callback_is_tried_for_24_hours_and_can_then_be_sent_again() {
    let app = TestApp::start();
    let launcher = Launcher::new(&app, note("note", ""));
    launcher.recorder.script(vec![Answer::status(500); 13]);
    launcher.launch("/hooks").is(202);

    let mut waits = Vec::new();
    while let Some(next) = after_attempts(&app, waits.len() + 1)["nextAttemptAt"].as_str() {
        let wait = next.parse::<Timestamp>().unwrap().since(app.clock.now());
        waits.push((wait + SECOND).as_secs() / 60);
        app.advance(wait + SECOND / 1000);
    }
    assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 417]);
    let dead = after_attempts(&app, 12);
    assert_eq!(
        (&dead["status"], &dead["attempts"][11]["error"]),
        (&json!("DEAD"), &json!("The server answered 500."))
    );

    app.advance(HOUR);
    app.lead().post(&format!("{}/{}/redeliver", messages(&app), id(&dead)), json!({})).is(200);

    assert_eq!(after_attempts(&app, 13)["status"], "PENDING");
    app.advance(MINUTE);
    assert_eq!(after_attempts(&app, 14)["status"], "DELIVERED");
    assert!(launcher.recorder.calls().iter().all(|call| call.header("x-autoswe-delivery") == dead["id"]));
}

#[test]
fn both_secrets_sign_while_a_rotation_overlaps() {
    let app = TestApp::start();
    let launcher = Launcher::new(&app, note("note", ""));
    let rotated = app.lead().post(&format!("{}/rotate", launcher.path), json!({})).is(200);

    for (number, old_signs) in [(1, true), (2, false)] {
        launcher.launch("/hooks").is(202);
        assert!(launcher.is_signed(number, text(&rotated["secret"])));
        assert_eq!(launcher.is_signed(number, &launcher.secret), old_signs);
        after_attempts(&app, 1);
        app.advance(DAY);
    }
}

#[test]
fn a_secret_signs_through_later_rotations_until_it_is_ended() {
    let app = TestApp::start();
    let launcher = Launcher::new(&app, note("note", ""));
    let [second, third] =
        [(); 2].map(|()| app.lead().post(&format!("{}/rotate", launcher.path), json!({})).is(200));
    let signers = |number| {
        [launcher.secret.as_str(), text(&second["secret"]), text(&third["secret"])]
            .map(|secret| launcher.is_signed(number, secret))
    };

    launcher.launch("/hooks").is(202);
    assert_eq!(signers(1), [true, true, true]);
    app.lead()
        .delete(&format!("{}/previous-secrets/{}", launcher.path, id(&third["previousSecrets"][1])))
        .is(204);
    launcher.launch("/hooks").is(202);
    assert_eq!(signers(2), [false, true, true]);
}

#[test]
fn a_callback_outlasts_a_restart_and_waits_for_an_endpoint_that_is_off() {
    let mut app = TestApp::start();
    let launcher = Launcher::new(&app, wait(5));
    app.waiting(text(&launcher.launch("/hooks").is(202)["runId"]), "TIMER");
    app.lead().patch(&launcher.path, json!({ "enabled": false })).is(200);
    app.advance_with_runs_open(SECOND * 5);
    assert_mentions(&after_attempts(&app, 1)["attempts"][0]["error"], "is off");

    app.restart();
    app.lead().patch(&launcher.path, json!({ "enabled": true })).is(200);
    app.advance(MINUTE);

    assert_eq!(after_attempts(&app, 2)["status"], "DELIVERED");
    assert_eq!(launcher.recorder.calls().len(), 1);
}

#[test]
fn the_caller_is_told_again_when_a_resumed_run_ends() {
    let app = TestApp::start();
    let target = app.recorder();
    target.script([Answer::status(422)]);
    let launcher = Launcher::new(&app, target.step("ship"));
    let run = launcher.launch("/hooks/orders").is(202)["runId"].clone();
    launcher.recorder.await_calls(1);

    app.steer(text(&run), "resume").is(200);

    let calls = launcher.recorder.await_calls(2);
    let said = |call: usize| {
        let body = &calls[call].body;
        json!([body["type"], body["run"]["status"], body["run"]["resumes"]])
    };
    assert_eq!(
        [said(0), said(1)],
        [json!(["run.completed", "FAILED", 0]), json!(["run.completed", "SUCCESS", 1])]
    );
    assert_ne!(calls[0].body["id"], calls[1].body["id"]);
}
