//! Replies to slash commands. A recorder stands in for Slack, at the address of the Slack integration.

use super::*;

const REPLY_PATH: &str = "/commands/T1/42/ReplyCredential";

fn slack_at(gate: &Gate) -> Recorder {
    let slack = gate.recorder();
    gate.connect("slack", json!({ "baseUrl": format!("{}/api", slack.url), "secret": "never-used" }));
    slack
}

fn trigger_doing(gate: &Gate, steps: Value) -> Endpoint {
    let (filter, template) =
        (json!({ "type": "command", "name": "/stock" }), gate.template(json!({ "steps": steps })));
    gate.trigger(
        &gate.service(json!({})),
        json!({ "source": "slack", "filter": filter, "templateId": template }),
    )
}

fn command(endpoint: &Endpoint, slack: &Recorder) -> Request {
    let (url, id) = (format!("{}{REPLY_PATH}", slack.url), rand::random::<u64>().to_string());
    let fields =
        [("command", "/stock"), ("text", "<!channel> & co"), ("trigger_id", &id), ("response_url", &url)];
    endpoint
        .slack(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish())
        .form_encoded()
}

fn say(id: &str) -> Value {
    respond(id, json!({ "body": "Found {{payload.text}}" }))
}

#[test]
fn a_command_is_acknowledged_at_once_and_gets_its_replies_with_values_escaped() {
    let app = TestApp::start();
    let slack = slack_at(&app);
    let block = json!({ "type": "section", "text": { "type": "mrkdwn", "text": "{{payload.text | json}}" } });
    let steps = json!([
        say("text"),
        respond("blocks", json!({ "body": { "blocks": [block] }, "inChannel": true })),
        respond("data", json!({ "body": { "total": 3 } })),
        respond("nothing", json!({})),
    ]);
    let call = command(&trigger_doing(&app, steps), &slack);

    assert_mentions(&call.send().is(200)["text"], "Started");
    assert_eq!(results(&newest_run(&app)), ["ANSWERED", "ANSWERED", "ANSWERED", "EMPTY"]);
    assert_mentions(&call.send().is(200)["text"], "Started");

    assert_eq!(slack.paths(), [REPLY_PATH; 3]);
    let escaped = json!({ "type": "mrkdwn", "text": "&lt;!channel&gt; &amp; co", "verbatim": true });
    assert_eq!(
        Value::from_iter(slack.calls().into_iter().map(|call| call.body)),
        json!([
            { "text": "Found &lt;!channel&gt; &amp; co", "response_type": "ephemeral" },
            { "blocks": [{ "type": "section", "text": escaped }], "response_type": "in_channel" },
            { "text": "```\n{\n  \"total\": 3\n}\n```", "response_type": "ephemeral" },
        ])
    );
}

#[test]
fn an_event_endpoint_for_slack_replies_too() {
    let app = TestApp::start();
    let (slack, endpoint) =
        (slack_at(&app), app.event_endpoint(json!({ "scheme": "slack", "typePointer": "/command" })));
    app.on_event(
        &endpoint,
        json!({}),
        json!({ "templateId": app.template(json!({ "steps": [say("say")] })) }),
    );

    let acknowledged = command(&endpoint, &slack).send();

    assert_eq!((acknowledged.status, acknowledged.text.as_str()), (200, ""));
    assert_eq!((results(&newest_run(&app)), slack.calls().len()), (vec!["ANSWERED"], 1));
    assert!(!app.last_delivery().to_string().contains("ReplyCredential"));
}

#[test]
fn an_event_endpoint_shows_the_address_only_to_commands_and_http_steps() {
    let app = TestApp::start();
    let (slack, service) = (slack_at(&app), app.recorder());
    let spec = json!({ "scheme": "slack", "typePointer": "/command", "idPointer": "/response_url" });
    let endpoint = app.event_endpoint(spec);
    let steps = json!([
        app.script("tee /dev/stderr | grep -c Reply[C]redential", json!({})),
        with(service.step("forward"), json!({ "body": "{{payload | json}}" })),
        { "id": "all", "kind": "note", "text": "{{payload}}" },
    ]);
    app.on_event(&endpoint, json!({}), json!({ "templateId": app.template(json!({ "steps": steps })) }));
    let url = format!("{}{REPLY_PATH}", slack.url);
    service.script([Answer::status(200).body(url.clone())]);

    command(&endpoint, &slack).send().is(202);

    let run = newest_run(&app);
    assert_eq!(text(&run["steps"][0]["output"]["stdout"]).trim(), "1");
    let forwarded = &service.calls()[0].body;
    assert_eq!([&forwarded["response_url"], &forwarded["sealed"]], [&json!(url), &Value::Null]);
    let decision = app.decision(&app.decisions()[0]["id"]);
    let seen = format!("{run}{decision}{}{}", app.last_delivery(), app.run_log(&id(&run)));
    assert!(seen.contains("[secret /response_url") && !seen.contains("ReplyCredential"), "{seen}");
    // Another address is another event.
    assert!(command(&endpoint, &service).send().is(202)["duplicate"] != true);
}

#[test]
fn a_held_command_is_answered_within_slacks_time_and_after_it_the_team_is_told() {
    let app = TestApp::start();
    let slack = slack_at(&app);
    let trigger = trigger_doing(&app, json!([say("say"), { "id": "work", "kind": "note", "text": "Done" }]));

    for (held_for, result) in [(MINUTE * 29, "ANSWERED"), (MINUTE * 31, "TOO_LATE")] {
        let (before, team) = (app.runs().len(), json!({ "teamId": app.cast.team }));
        app.lead().post("/api/v1/pause", team.clone()).is(200);
        assert_mentions(&command(&trigger, &slack).send().is(200)["text"], "Held");
        app.advance(held_for);
        block_on(app.engine.sweep()).unwrap();
        app.lead().post("/api/v1/resume", team).is(204);
        eventually("the release", || (app.runs().len() > before).then_some(()));

        let run = newest_run(&app);
        assert_eq!((results(&run), &run["steps"][1]["output"]["text"]), (vec![result], &json!("Done")));
    }
    assert_eq!(slack.calls().len(), 1);
    assert!(app.open_alerts().contains(&"REPLY_LOST".to_owned()));
    assert_eq!(app.database.rows("callers WHERE reply_url IS NOT NULL"), 0);
}

#[test]
fn a_reply_is_tried_again_only_when_that_is_safe_and_there_are_at_most_five() {
    let app = TestApp::start();
    let slack = slack_at(&app);
    let trigger = trigger_doing(&app, json!([say("say")]));
    let start = |answer: Answer| {
        slack.script([answer]);
        command(&trigger, &slack).send().is(200);
        id(&app.runs()[0])
    };

    let limited = start(Answer::status(429).header("retry-after", 3));
    app.waiting(&limited, "RETRY");
    app.advance_with_runs_open(MINUTE);
    assert_eq!(results(&app.finished(&limited)), ["ANSWERED"]);
    app.waiting(&start(Answer::status(500)), "OUTCOME_UNKNOWN");
    assert_mentions(
        &app.finished(&start(Answer::status(400).body("invalid_blocks")))["error"],
        "invalid_blocks",
    );
    assert!(app.open_alerts().contains(&"RUN_FAILED".to_owned()));
    assert_eq!(results(&app.finished(&start(Answer::status(404).body("expired_url")))), ["TOO_LATE"]);
    assert_eq!(slack.calls().len(), 5);

    command(&trigger_doing(&app, ["a", "b", "c", "d", "e", "f"].map(say).to_vec().into()), &slack)
        .send()
        .is(200);
    assert_eq!(results(&newest_run(&app))[4..], ["ANSWERED", "ALREADY_ANSWERED"]);
    assert_eq!(slack.calls().len(), 10);
}

#[test]
fn a_reply_goes_only_to_slack_and_its_address_is_nowhere_to_be_read() {
    let mut server = Process::start();
    let (slack, other) = (slack_at(&server), Recorder::start());
    let trigger = trigger_doing(&server, json!([respond("all", json!({ "body": "{{payload | json}}" }))]));
    let error_of = |to: &Recorder| {
        command(&trigger, to).send().is(200);
        newest_run(&server)["error"].clone()
    };

    assert_eq!(error_of(&slack), Value::Null);
    slack.script([Answer::status(404).body(format!("No {REPLY_PATH} here"))]);
    assert_mentions(&error_of(&slack), "status 404");
    assert_mentions(&error_of(&other), "not an address of Slack's");
    server.set("egress.allowedNetworks", json!([]));
    assert_mentions(&error_of(&slack), "not a public address");
    assert_eq!((slack.calls().len(), other.calls().len()), (2, 0));
    let submission = json!({ "type": "view_submission", "response_urls": [{ "response_url": REPLY_PATH }] });
    trigger.slack(fixtures::payload_form(&submission.to_string())).form_encoded().send().is(200);

    let mut seen = slack.calls()[0].text().to_owned() + &server.admin().get("/api/v1/alerts").text;
    for list in ["decisions", "deliveries", "runs"] {
        for item in server.admin().items(&format!("/api/v1/{list}")) {
            seen += &server.admin().get(&format!("/api/v1/{list}/{}", id(&item))).text;
        }
    }
    server.kill();
    seen += &server.log();
    for file in std::fs::read_dir(server.database.directory()).unwrap() {
        seen += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
    }
    assert!(seen.contains("view_submission") && !seen.contains("ReplyCredential"));
}
