//! A run that is known to be unable to finish does not start.

use super::*;
use crate::pages::tab::Tab;
use crate::runs::note;

fn cannot_start(app: &TestApp, automation: &str) -> bool {
    let checks = app.lead().items(&format!("/api/v1/automations/{automation}/why-not"));
    let is_said = checks.iter().any(|check| check["finding"].to_string().contains("It cannot start a run"));
    let is_listed = column(&automation_view(app, automation)["blockers"], "cause") == json!(["CANNOT_START"]);
    assert_eq!(is_said, is_listed, "{checks:?}");
    is_said
}

fn on_events(app: &TestApp, template: Value) -> (Endpoint, String) {
    let endpoint = app.event_endpoint(json!({}));
    let automation = app.on_event(&endpoint, json!({}), json!({ "templateId": app.template(template) }));
    (endpoint, automation)
}

#[test]
fn after_a_rename_nothing_acts_and_the_event_is_kept_for_its_one_run() {
    let app = TestApp::start();
    let (recorder, step) = (app.recorder(), app.script("true", json!({})));
    let template = app.template(json!({ "steps": [recorder.step("first"), step] }));
    let trigger = app.trigger(&app.service(json!({})), json!({ "templateId": template }));
    let (webhook, command) = (app.webhook(&template), command_path(&app, &step));
    app.admin().patch(&command, json!({ "name": "renamed" })).is(200);

    trigger.generic("{}").send().refuses(409, "CANNOT_FINISH");
    for _ in 0..2 {
        webhook.unsigned("{}").send().refuses(409, "CANNOT_FINISH");
    }

    let kept = app.decisions();
    assert_eq!((kept.len(), app.runs().len(), recorder.calls().len()), (3, 0, 0));
    assert_eq!(app.open_alerts(), ["FAILED_TO_START"; 2]);
    assert!(cannot_start(&app, text(&trigger.view["automationId"])));
    app.admin().patch(&command, json!({ "name": step["command"] })).is(200);
    for decision in &kept {
        assert_eq!(decide_again(&app, decision).outcome(), "STARTED");
    }
    assert_eq!(column(&json!(app.settle()), "status"), json!(["SUCCESS", "SUCCESS", "SUCCESS"]));
    assert_eq!(app.open_alerts(), [""; 0]);
}

#[test]
fn whatever_a_step_lacks_stops_the_run_and_why_not_agrees() {
    let app = TestApp::start();
    let (recorder, _slack) = (app.recorder(), app.slack_api());
    let (secret, command) = (keep_secret(&app, &recorder.url), app.script("true", json!({})));
    let post = json!({ "id": "post", "kind": "slack.message", "channel": "#deploys", "text": "Hello" });
    let ask = json!({ "id": "ask", "kind": "approval", "approvers": [app.cast.member.email] });

    for (step, removed, lack) in [
        (command.clone(), command_path(&app, &command), "no command called"),
        (with(recorder.step("call"), json!({ "body": "{{secrets.TOKEN}}" })), secret, "no secret called"),
        (ask, member_path(&app), "is not a member"),
        (post, "/api/v1/integrations/slack".to_owned(), "not connected"),
    ] {
        let (endpoint, automation) = on_events(&app, json!({ "steps": [note("first", "Hello"), step] }));
        assert!(!cannot_start(&app, &automation));
        app.admin().delete(&removed).is(204);

        let answer = endpoint.emit(json!({ "type": "paid" })).is(202);

        assert_eq!(answer["outcome"], "FAILED_TO_START");
        assert_mentions(&answer["reason"], lack);
        assert!(cannot_start(&app, &automation));
    }
    assert_eq!(app.runs().len(), 0);
}

#[test]
fn a_step_stops_only_the_runs_that_are_sure_to_fail_at_it() {
    let app = TestApp::start();
    let step = app.script("true", json!({}));
    let is_prod = |path: &str| json!({ "path": path, "op": "eq", "value": "prod" });
    let first = note("first", "{{payload.env}}");
    let after_first = |second: Value| json!({ "steps": [first, second] });
    let fork = |condition: Value, taken: Value, otherwise: Value| {
        let paths = json!([{ "name": "A", "if": condition, "steps": [taken] }, { "name": "B", "steps": [otherwise] }]);
        after_first(json!({ "id": "fork", "kind": "control.paths", "paths": paths }))
    };
    let (other, found) = (note("other", "Nothing to do"), is_prod("steps.first.text"));
    // Each template, and whether it starts for prod and for dev.
    let cases = [
        (after_first(with(step.clone(), json!({ "if": is_prod("payload.env") }))), [false, true]),
        (after_first(with(step.clone(), json!({ "if": found }))), [true, true]),
        (after_first(with(step.clone(), json!({ "continueOnError": true }))), [true, true]),
        (json!({ "steps": [first], "onFailure": [step] }), [true, true]),
        (fork(is_prod("payload.env"), step.clone(), other.clone()), [false, true]),
        (fork(found.clone(), step.clone(), other.clone()), [true, true]),
        (fork(found.clone(), other, step.clone()), [false, false]),
        (fork(found, with(step.clone(), json!({ "id": "twin" })), step.clone()), [false, false]),
    ];
    let cases = cases.map(|(template, starts)| (on_events(&app, template), starts));
    app.admin().delete(&command_path(&app, &step)).is(204);

    for (index, ((endpoint, automation), starts)) in cases.into_iter().enumerate() {
        let started = ["prod", "dev"]
            .map(|env| endpoint.emit(json!({ "type": "go", "env": env })).outcome() == "STARTED");
        assert_eq!(
            (started, cannot_start(&app, &automation)),
            (starts, starts == [false, false]),
            "case {index}"
        );
        let warnings =
            &app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)["warnings"];
        assert_mentions(&warnings[0], "no command called");
    }
}

#[test]
fn a_pause_holds_events_while_the_command_is_away() {
    let app = TestApp::start();
    let step = app.script("true", json!({}));
    let ((endpoint, automation), command) =
        (on_events(&app, json!({ "steps": [step] })), command_path(&app, &step));
    app.lead().post("/api/v1/pause", json!({ "automationId": automation })).is(200);
    app.admin().patch(&command, json!({ "teamIds": [] })).is(200);

    assert_eq!(endpoint.emit(json!({ "type": "paid" })).outcome(), "HELD");

    app.admin().patch(&command, json!({ "teamIds": [app.cast.team] })).is(200);
    app.lead().post("/api/v1/resume", json!({ "automationId": automation })).is(204);
    assert_eq!(app.finished(&id(&eventually("the run", || app.runs().pop())))["status"], "SUCCESS");
}

#[test]
fn options_that_come_to_rule_out_every_step_start_nothing_and_tell_someone() {
    let app = TestApp::start();
    let schema = |default: &str| json!({ "type": "object", "properties": { "to": { "type": "string", "default": default } } });
    let step = with(note("tell", "Hello"), json!({ "if": { "path": "inputs.to", "op": "is_not_empty" } }));
    let (endpoint, automation) = on_events(&app, json!({ "inputSchema": schema("ops"), "steps": [step] }));
    let template =
        format!("/api/v1/workflow-templates/{}", text(&automation_view(&app, &automation)["templateId"]));
    app.lead().patch(&template, json!({ "inputSchema": schema("") })).is(200);

    let answer = endpoint.emit(json!({ "type": "paid" })).is(202);

    assert_mentions(&answer["reason"], "Every step would be skipped");
    assert_eq!((app.open_alerts(), app.runs().len()), (vec!["FAILED_TO_START".to_owned()], 0));
    assert!(cannot_start(&app, &automation));
    app.change_automation(&automation, json!({ "inputs": { "to": "ops" } }));
    assert_eq!(decide_again(&app, &app.decisions()[0]).outcome(), "STARTED");
}

#[test]
fn lists_mark_an_automation_whose_repository_endpoint_or_team_is_off() {
    let app = TestApp::start();
    let (repository, endpoint) = (app.repository(), app.event_endpoint(json!({})));
    app.on_failure(&repository, json!({}));
    app.on_event(&endpoint, json!({}), json!({}));
    let tab = Tab::of(&app, &app.cast.admin.email);
    let marks = |page: &str| tab.open(page).texts(".automation-name .tone-bad");
    assert_eq!(marks("/admin/automations"), [""; 0]);

    app.admin().patch(&format!("/api/v1/connections/{}", repository.id), json!({ "active": false })).is(200);
    app.admin().patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "enabled": false })).is(200);

    assert_eq!(marks("/admin/automations"), ["Endpoint off", "Repository inactive"]);
    assert_eq!(marks(&format!("/connections/{}", repository.id)), ["Repository inactive"]);
    app.admin().patch(&format!("/api/v1/teams/{}", app.cast.team), json!({ "active": false })).is(200);
    assert_eq!(marks("/admin/automations").iter().filter(|mark| *mark == "Team inactive").count(), 2);
}
