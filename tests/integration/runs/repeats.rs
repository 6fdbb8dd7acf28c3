//! `control.repeat`: its rounds, their money and their records.

use super::*;
use crate::support::model_api::Line;

pub fn repeat(max_repeats: impl Into<Value>, until: Value, steps: Value) -> Value {
    json!({ "id": "again", "kind": "control.repeat", "maxRepeats": max_repeats.into(), "until": until, "steps": steps })
}

pub fn is(path: &str, value: impl Into<Value>) -> Value {
    json!({ "path": path, "op": "is", "value": value.into() })
}

fn never() -> Value {
    is("steps.again.round", 0)
}

fn keys(recorder: &Recorder, run: &str) -> Vec<String> {
    recorder
        .calls()
        .iter()
        .map(|call| call.header("idempotency-key").replace(&format!("{run}/"), ""))
        .collect()
}

pub fn rounds_go_on_until_the_condition_holds(gate: &Gate) {
    let recorder = gate.recorder();
    recorder
        .script(["queued", "busy", "ready"].map(|state| Answer::status(200).body(json!({ "state": state }))));
    let body = json!({ "round": "{{steps.again.round}}", "before": "{{steps.poll.body.state}}" });
    let fork = json!({ "id": "fork", "kind": "control.paths", "paths": [
        { "name": "Busy", "if": is("steps.poll.body.state", "busy"), "steps": [note("busy", "Still busy")] },
    ] });
    let steps = json!([with(recorder.step("poll"), json!({ "body": body })), fork]);
    let again = repeat("{{payload.most}}", is("steps.poll.body.state", "ready"), steps);
    // Its `if` stops holding after the first round, which must not end it.
    let again = with(again, json!({ "if": { "path": "steps.poll.body", "op": "is_empty" } }));
    let end = note("end", "{{steps.poll.body.state}} in {{steps.again.round}}{{steps.busy.text}}");

    let run = gate.run_steps(json!([again, end]), json!({ "most": 5 }));

    assert_succeeded(&run);
    let ids =
        ["again", "poll", "fork", "again", "poll", "fork", "busy", "again", "poll", "fork", "again", "end"];
    assert_eq!(column(&run["steps"], "id"), json!(ids));
    assert_eq!(column(&run["steps"], "round"), json!([null, 1, 1, null, 2, 2, 2, null, 3, 3, null, null]));
    assert_eq!(
        column(&run["steps"], "position"),
        json!([0, 1, 2, 100, 101, 102, 103, 200, 201, 202, 300, 304])
    );
    assert_eq!(run["steps"][11]["output"]["text"], "ready in 3", "a path of an earlier round reads as empty");
    assert_eq!(keys(&recorder, &id(&run)), ["poll", "poll.round2", "poll.round3"]);
    let before = Vec::from_iter(recorder.calls().into_iter().map(|call| call.body["before"].clone()));
    assert_eq!(before, ["", "queued", "busy"]);
    assert_eq!(run["usage"]["externalWrites"], 3);
}

#[test]
fn each_round_has_its_own_records_and_keys_and_reads_the_round_before() {
    rounds_go_on_until_the_condition_holds(&TestApp::start());
}

#[test]
fn a_repeat_ends_at_its_bound_or_at_a_budget_and_may_be_skipped_or_passed() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let notes = || json!([note("say", "{{steps.again.round}}")]);
    let run_with = |again: Value, most: Value| {
        app.run_steps(
            json!([again, note("end", "{{steps.again.failed}} {{steps.say.text}}")]),
            json!({ "most": most }),
        )
    };
    let last_text = |run: Value| run["steps"].as_array().unwrap().last().unwrap()["output"]["text"].clone();
    let bounded = || repeat("{{payload.most}}", never(), notes());

    assert_ended(&run_with(bounded(), json!(0)), "FAILED", "did not hold after 1 round. steps.again.round");
    for most in [json!(21), json!(-1), json!("many"), json!("")] {
        assert_ended(&run_with(bounded(), most), "FAILED", "maxRepeats must be a whole number from 0 to 20");
    }
    assert_eq!(
        last_text(run_with(with(bounded(), json!({ "continueOnError": true })), json!(" 2 "))),
        "true 3"
    );
    assert_eq!(
        last_text(run_with(with(bounded(), json!({ "if": is("payload.most", 1) })), json!(2))),
        "false "
    );

    let writing = app.run_steps(json!([repeat(20, never(), json!([recorder.step("call")]))]), json!({}));
    assert_ended(&writing, "FAILED", "budget of 10 external writes");
    assert_eq!(recorder.calls().len(), 10);
}

#[test]
fn a_resume_goes_on_in_its_round_or_gives_more_rounds_and_on_failure_steps_may_repeat_too() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([200, 400, 200, 200, 200, 200, 200, 201].map(Answer::status));
    let steps =
        json!([repeat(1, is("steps.call.status", 201), json!([recorder.step("call")])), note("end", "")]);
    let twice = repeat(1, is("steps.twice.round", 2), json!([recorder.step("tell")]));
    let on_failure = json!([with(twice, json!({ "id": "twice" }))]);
    let run = app.start_run(
        &app.on_demand(&app.template(json!({ "steps": steps, "onFailure": on_failure }))),
        json!({}),
    );
    assert_ended(&app.finished(&run), "FAILED", "Step call failed");

    app.steer(&run, "resume").is(200);
    assert_ended(&app.finished(&run), "FAILED", "did not hold after 2 rounds");
    app.steer(&run, "resume").is(200);

    assert_succeeded(&app.finished(&run));
    let expected = [
        "call",
        "call.round2",
        "tell",
        "tell.round2",
        "call.round2",
        "tell.2",
        "tell.2.round2",
        "call.round3",
    ];
    assert_eq!(keys(&recorder, &run), expected);
    let page = crate::pages::tab::Tab::of(&app, &app.cast.lead.email).open(&format!("/runs/{run}"));
    let mut ids = page.attributes("#run-steps [id]", "id");
    let count = ids.len();
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), count, "no part of the page is there twice");
    assert_eq!(page.texts("#run-steps [id^=step-tell] .step-action").len(), 4);
}

#[test]
fn the_rounds_of_a_step_share_its_ceiling_until_a_resume() {
    let app = TestApp::start();
    let spending = app.script(
        r#"left=$(grep -o '"maxCostUsd":[0-9.]*' | tail -n 1 | cut -d: -f2); echo "{\"cost\": 1, \"left\": $left}""#,
        json!({ "maxCostUsd": 2, "costPointer": "/cost" }),
    );
    let run = app.start_steps(json!([repeat(5, is("steps.again.round", 4), json!([spending]))]), json!({}));
    let stopped = app.finished(&run);
    assert_ended(&stopped, "FAILED", "its earlier rounds have used its maxCostUsd of $2.00");
    assert_eq!(stopped["costUsd"], 2);

    app.steer(&run, "resume").is(200);

    let run = app.finished(&run);
    assert_succeeded(&run);
    let left =
        run["steps"].as_array().unwrap().iter().filter_map(|step| step["output"]["json"]["left"].as_u64());
    assert_eq!(Vec::from_iter(left), [2, 1, 2, 1]);

    let model = ai::connect(&app, ai::PROVIDERS[0]);
    model.script((0..21).map(|_| Line::Say("Not yet.")));
    let asking = json!([ai::step(json!({ "maxCostUsd": 0.03 }))]);
    let run = app.run_steps(json!([repeat(20, never(), asking)]), json!({}));
    assert_ended(&run, "FAILED", "Step ai failed");
    assert!((0.012..=0.03).contains(&run["costUsd"].as_f64().unwrap()), "{run}");
}

#[test]
fn an_approval_is_asked_in_each_round_and_a_restart_loses_none() {
    let mut app = TestApp::start();
    let recorder = app.recorder();
    let again = repeat(3, is("steps.again.round", 2), json!([recorder.step("deploy"), approval()]));
    let run = app.start_steps(json!([again, recorder.step("announce")]), json!({}));

    for (round, next) in [(1, "deploy"), (2, "announce")] {
        let asked = eventually("the approval of the round", || {
            let last = app.waiting(&run, "APPROVAL")["steps"].as_array()?.last()?.clone();
            (last["round"] == round).then_some(last)
        });
        assert_eq!(asked["next"]["id"], next);
        app.restart();
        app.steer(&run, "approve").is(200);
    }

    assert_succeeded(&app.finished(&run));
    assert_eq!(keys(&recorder, &run), ["deploy", "deploy.round2", "announce"]);
}

#[test]
fn a_repeat_or_a_check_that_could_not_work_is_refused_where_it_is_wrong() {
    let app = TestApp::start();
    let command = app.script("true", json!({ "unsandboxed": false }));
    let (check, checkout) =
        (with(command.clone(), json!({ "verifies": true })), json!({ "id": "get", "kind": "git.checkout" }));
    let usual = |members: Value| json!([with(repeat(2, never(), json!([note("say", "")])), members)]);
    let inner = with(repeat(1, never(), json!([note("say", "")])), json!({ "id": "inner" }));
    for (steps, place, why) in [
        (usual(json!({ "maxRepeats": 21 })), "steps[0].maxRepeats", "from 0 to 20"),
        (usual(json!({ "maxRepeats": 1.5 })), "steps[0].maxRepeats", "whole number"),
        (usual(json!({ "maxRepeats": null })), "steps[0].maxRepeats", "is required"),
        (usual(json!({ "until": null })), "steps[0].until", "when to stop"),
        (usual(json!({ "until": is("steps.absent.text", "") })), "steps[0]", "does not name an earlier step"),
        (usual(json!({ "steps": [] })), "steps[0].steps", "a step to repeat"),
        (usual(json!({ "rounds": 2 })), "steps[0].rounds", "does not belong here"),
        (usual(json!({ "steps": [inner] })), "steps[0].steps[0]", "cannot be inside a repeat"),
        (usual(json!({ "steps": [checkout] })), "steps[0].steps[0]", "cannot be inside a repeat"),
        (json!([note("early", "{{steps.say.text}}"), usual(json!({}))[0]]), "steps[0]", "an earlier step"),
        (json!([check]), "steps[0].verifies", "nothing to verify"),
        (
            json!([checkout, with(check.clone(), json!({ "workspace": "w" }))]),
            "steps[1].workspace",
            "must be removed",
        ),
        (
            json!([checkout, ai::step(json!({ "tools": [ai::tool(check.clone())] }))]),
            "steps[1].tools[0].verifies",
            "not for a tool",
        ),
        (json!([command, note("say", "{{steps.command.passed}}")]), "steps[1]", "is not an output"),
    ] {
        let template = json!({ "name": "Wrong", "teamId": app.cast.team, "steps": steps });
        let refusal = app.lead().post("/api/v1/workflow-templates", template);
        assert!(
            refusal.status == 400 && refusal.text.contains(place) && refusal.text.contains(why),
            "{}",
            refusal.text
        );
    }
}
