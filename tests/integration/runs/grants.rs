//! What a team's steps may use: checked at save where it can be known, and again after rendering.

use super::*;

fn try_saving(app: &TestApp, step: &Value) -> Reply {
    app.lead().post(
        "/api/v1/workflow-templates",
        json!({ "name": "Try", "teamId": app.cast.team, "steps": [step] }),
    )
}

#[test]
fn what_is_not_granted_is_refused_at_save_and_after_rendering() {
    let app = TestApp::start();
    let slack = app.slack_api();
    let mail_server = Recorder::start();
    let port = url::Url::parse(&mail_server.url).unwrap().port();
    app.connect(
        "smtp",
        json!({ "host": "127.0.0.1", "port": port, "security": "none", "from": "gate@example.com" }),
    );
    app.admin().post("/api/v1/workspaces", json!({ "name": "vault" })).is(201);
    let (own, theirs) =
        (app.script("true", json!({})), app.script("true", json!({ "teamIds": [app.cast.other_team] })));
    let mail = json!({ "id": "mail", "kind": "email", "subject": "Hello", "body": "" });

    for (step, member, value) in [
        (own.clone(), "command", text(&theirs["command"])),
        (own, "workspace", "vault"),
        (mail, "to", "outsider@example.com"),
        (slack_post("", "Hello"), "channel", "#board"),
    ] {
        let literal = with(step.clone(), json!({ member: value }));
        let as_a_tool = ai::step(json!({ "tools": [ai::tool(literal.clone())] }));
        for step in [literal, as_a_tool] {
            let refusal = try_saving(&app, &step);
            assert_eq!(refusal.outcome(), "NOT_GRANTED");
            assert_mentions(&refusal.json["detail"], value);
        }
        // What the event names is known before the run starts, and what an earlier step names is not.
        let from_event =
            app.doing(json!([with(step.clone(), json!({ member: "{{payload.value}}" }))]), json!({}));
        let refusal = app
            .lead()
            .post(&format!("/api/v1/automations/{from_event}/run"), json!({ "payload": { "value": value } }));
        assert_mentions(&refusal.refuses(409, "CANNOT_FINISH")["detail"], "granted");
        let steps =
            json!([note("name", "{{payload.value}}"), with(step, json!({ member: "{{steps.name.text}}" }))]);
        let automation = app.doing(steps, json!({}));
        let ending =
            |value: &str| app.finished(&app.start_run(&automation, json!({ "payload": { "value": value } })));
        assert_ended(&ending(value), "FAILED", "granted");
        assert_eq!(ending("../\0")["status"], "FAILED");
    }
    assert_eq!(slack.messages().len(), 0);
    let stranger = with(approval(), json!({ "approvers": ["outsider@example.com"] }));
    assert_eq!(try_saving(&app, &stranger).outcome(), "NOT_GRANTED");
}

#[test]
fn a_grant_that_is_withdrawn_binds_a_run_in_progress() {
    let app = TestApp::start();
    let slack = app.slack_api();
    let run = app.start_steps(json!([approval(), slack_post("#deploys", "Hello")]), json!({}));
    app.waiting(&run, "APPROVAL");

    app.set("grants.slackChannels", json!([]));
    app.steer(&run, "approve").is(200);

    assert_ended(&app.finished(&run), "FAILED", "grants.slackChannels");
    assert_eq!(slack.messages().len(), 0);
}

fn keep_secret(app: &TestApp, team: &str, origin: &str) {
    let secret = json!({ "name": "TOKEN", "origin": origin, "value": " hunter2/secret\n" });
    app.admin().post(&format!("/api/v1/teams/{team}/secrets"), secret).is(201);
}

#[test]
fn a_team_secret_is_sent_to_its_origin_and_masked_in_every_record() {
    let app = TestApp::start();
    let recorder = app.recorder();
    keep_secret(&app, &app.cast.team, &recorder.url);
    recorder.script([Answer::status(200).body(json!({ "echo": "hunter2/secret hunter2%2Fsecret" }))]);
    let url = format!("{}/?key={{{{secrets.TOKEN}}}}", recorder.url);
    let (headers, body) = (
        json!({ "Authorization": "Bearer {{secrets.TOKEN}}" }),
        json!(["{{secrets.TOKEN}}", "{{payload.text}}"]),
    );
    let step = json!({ "id": "call", "kind": "http", "url": url, "headers": headers, "body": body });

    let run = app.run_steps(json!([step]), json!({ "text": "{{secrets.TOKEN}}" }));

    let call = &recorder.calls()[0];
    assert_eq!(
        (call.path.as_str(), call.header("authorization")),
        ("/?key=hunter2%2Fsecret", "Bearer hunter2/secret")
    );
    assert_eq!(call.body, json!(["hunter2/secret", "{{secrets.TOKEN}}"]));
    assert_eq!(run["steps"][0]["output"]["body"]["echo"], "[secret] [secret]");

    // A failure's words can quote the address.
    app.set("egress.allowedNetworks", json!([]));
    let failed = app.run_steps(json!([step]), json!({ "text": "" }));
    let listed = app.lead().get(&format!("/api/v1/teams/{}/secrets", app.cast.team)).text;
    assert!(!format!("{run}{failed}{listed}").contains("hunter2"));
    assert_eq!(app.database.rows("audit WHERE detail LIKE '%hunter2%'"), 0);
}

#[test]
fn a_secret_goes_to_no_other_origin_team_or_kind_of_step() {
    let app = TestApp::start();
    let (recorder, elsewhere) = (app.recorder(), Recorder::start());
    let sending = |to: &Recorder| with(to.step("call"), json!({ "body": "{{secrets.TOKEN}}" }));
    keep_secret(&app, &app.cast.other_team, &recorder.url);
    assert_mentions(&try_saving(&app, &sending(&recorder)).json["detail"], "no secret called TOKEN");
    keep_secret(&app, &app.cast.team, &recorder.url);
    assert_mentions(&try_saving(&app, &sending(&elsewhere)).json["detail"], "may be sent only to");
    try_saving(&app, &note("leak", "{{secrets.TOKEN}}")).is(400);
    let run = app.start_steps(json!([approval(), sending(&recorder)]), json!({}));
    app.waiting(&run, "APPROVAL");

    keep_secret(&app, &app.cast.team, &elsewhere.url);
    app.steer(&run, "approve").is(200);

    assert_ended(&app.finished(&run), "FAILED", "may be sent only to");
    assert_eq!(recorder.calls().len() + elsewhere.calls().len(), 0);
}

#[test]
fn a_global_template_whose_caller_would_choose_the_command_gets_no_webhook() {
    let app = TestApp::start();
    let templates = app.admin().items("/api/v1/workflow-templates");
    let template = templates.iter().find(|template| template["name"] == "run-command").unwrap();

    let path = format!("/api/v1/workflow-templates/{}/webhook", id(template));
    app.admin().post(&path, json!({})).refuses(403, "NOT_GRANTED");
}
