//! Slack triggers, whose sender has habits of its own.

use crate::support::*;

fn trigger(app: &TestApp, kind: &str, name: &str, prompt: &str) -> Endpoint {
    let members = json!({ "source": "slack", "filter": { "type": kind, "name": name }, "template": prompt, "secret": "issued-by-slack" });
    app.trigger(&app.service(json!({})), members)
}

fn message(id: &str, members: Value) -> String {
    let event = json!({ "type": "message", "user": "U1", "channel": "C1", "ts": "1773144000.000100", "text": "hello" });
    json!({ "type": "event_callback", "event_id": id, "event": with(event, members) }).to_string()
}

#[test]
fn the_challenge_and_the_certificate_check_are_answered() {
    let app = TestApp::start();
    let slack = trigger(&app, "event", "message", "{{text}}");
    let challenge = r#"{"type":"url_verification","challenge":"echo-this"}"#;

    assert_eq!(slack.slack(challenge).send().is(200), json!({ "challenge": "echo-this" }));
    slack.unsigned(challenge).send().refuses(401, "bad-signature");
    slack.skewed(-301).slack(challenge).send().refuses(401, "bad-signature");
    slack.unsigned("ssl_check=1&token=x").form_encoded().send().is(200);
    assert_eq!(app.decisions().len(), 0);
}

#[test]
fn a_retry_that_arrives_first_starts_the_run_and_the_original_is_its_duplicate() {
    let app = TestApp::start();
    let slack = trigger(&app, "event", "message", "{{event_type}} [{{command}}] {{text}}");
    let original = slack.slack(message("Ev1", json!({})));

    let retry =
        original.clone().header("x-slack-retry-num", 1).header("x-slack-retry-reason", "http_timeout").send();
    assert_eq!(original.send().is(202), retry.is(202));
    assert_eq!(slack.slack(message("Ev2", json!({}))).send().is(200)["outcome"], "SUPPRESSED_SAME_SUBJECT");
    assert_mentions(&app.only_run()["inputs"]["description"], "«message» [«»] «hello»");
}

#[test]
fn bots_and_other_events_start_nothing() {
    let app = TestApp::start();
    let slack = trigger(&app, "event", "message", "{{text}}");
    for members in
        [json!({ "bot_id": "B1" }), json!({ "subtype": "bot_message" }), json!({ "type": "reaction_added" })]
    {
        assert_eq!(slack.slack(message("Ev1", members)).send().is(200), json!({ "filtered": true }));
    }
    assert_eq!(app.decisions().len(), 0);
}

#[test]
fn a_slash_command_always_gets_200_with_words_for_the_person() {
    let app = TestApp::start();
    let slack =
        trigger(&app, "command", "/deploy", "{{user_name}} in {{channel_name}}: {{command}} {{text}}");
    let command = |name: &str| {
        let form = format!(
            "command=%2F{name}&text=to+staging&user_name=ops&channel_name=releases&trigger_id={name}"
        );
        slack.slack(form).form_encoded().send().is(200)
    };

    let (first, again, other) = (command("deploy"), command("deploy"), command("rollback"));

    let run = app.only_run();
    assert_eq!((&first, &first["response_type"]), (&again, &json!("ephemeral")));
    assert_mentions(&first["text"], &id(&run));
    assert_mentions(&other["text"], "Not started");
    assert_mentions(&run["inputs"]["description"], "«ops» in «releases»: «/deploy» «to staging»");
}

#[test]
fn a_slash_command_over_quota_is_told_so_in_words() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::held()]);
    let template = app.template(json!({ "steps": [recorder.step("work")] }));
    let members =
        json!({ "source": "slack", "filter": { "type": "command", "name": "/go" }, "templateId": template });
    let slack = app.trigger(&app.service(json!({ "maxConcurrentJobs": 1 })), members);
    let command =
        |id: u32| slack.slack(format!("command=%2Fgo&trigger_id={id}")).form_encoded().send().is(200);

    assert_mentions(&command(1)["text"], "Started");
    assert_mentions(&command(2)["text"], "quota is 1");
    recorder.release();
}
