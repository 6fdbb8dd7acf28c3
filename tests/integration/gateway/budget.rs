//! What a metered command is charged, and how its budget ends it.

use std::sync::mpsc;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::http::StatusCode;

use super::*;
use crate::pages::tab::Tab;
use crate::support::hosted::serve;

fn limits_sent(model: &FakeModel) -> Vec<u64> {
    model.requests().iter().map(|request| request["max_tokens"].as_u64().unwrap()).collect()
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_cost_shows_live_and_a_stream_that_was_cut_is_settled_at_its_usage() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    model.script([Line::Say("One."), held()]);
    // The third call fits only once the second has been settled.
    let python = "call(question())
send(question(60000, stream=True)).close()
print('hung up', flush=True)
report(call(question(60000)))";
    let run = app.start_steps(json!([script(&app, python, json!({}))]), json!({}));
    eventually("the script to hang up", || app.run_log(&run).contains("hung up").then_some(()));

    let live = app.run(&run);
    assert_eq!(json!([live["costUsd"], live["steps"][0]["reservedUsd"]]), json!([0.006, 1]));
    let page = Tab::of(&app, &app.cast.lead.email).open(&format!("/runs/{run}"));
    assert_eq!(page.text("#cost"), "$0.006 so far, $1.00 reserved");
    assert_eq!((spend(&app), model.requests().len()), (json!([1, 1]), 2));

    model.release();

    let run = app.finished(&run);
    assert_eq!(json!([run["status"], run["costUsd"], run["costUnknown"]]), json!(["SUCCESS", 0.018, false]));
    assert_eq!((spend(&app), limits_sent(&model)), (json!([0.018, 0]), vec![1000, 60_000, 60_000]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_refusal_by_the_provider_is_free_and_an_answer_that_is_lost_keeps_its_stake() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    let fail = |status| Line::Fail { status, code: "not_now", retry_after: None };
    let thrice = script(&app, "report([call(question(10000, stream=n == 1)) for n in range(3)])", json!({}));

    model.script([400, 429, 529].map(fail));
    let refused = app.run_steps(json!([thrice]), json!({}));
    model.script([fail(504), Turn::saying("Half").broken().into(), Turn::saying("Half").broken().into()]);
    let lost = app.run_steps(json!([thrice]), json!({}));

    assert_eq!(reported(&app, &refused), json!([400, 429, 529]));
    assert_eq!(json!([refused["costUsd"], refused["costUnknown"]]), json!([0, false]));
    assert_eq!(reported(&app, &lost), json!([504, "broken", 502]));
    assert!(
        (0.45..0.5).contains(&lost["costUsd"].as_f64().unwrap()) && lost["costUnknown"] == true,
        "{lost}"
    );
    assert_eq!(spend(&app), json!([lost["costUsd"], lost["costUsd"]]));

    model.script([Turn::saying("Half").broken().into()]);
    let twice = script(&app, "[call(question(100000, stream=True)) for n in range(2)]", json!({}));
    let stopped = app.run_steps(json!([twice]), json!({}));
    assert_failed(&stopped, &["stopped by its budget", "is the worst case of calls that broke off"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_server_error_that_comes_late_keeps_the_stake_of_a_call_that_is_not_streamed() {
    let app = TestApp::start();
    let (arrived, arrivals) = mpsc::channel();
    let (answer, statuses) = mpsc::channel();
    let statuses = parking_lot::Mutex::new(statuses);
    let (_proxy, url) = serve(move |_, _| {
        arrived.send(()).unwrap();
        HttpResponse::new(statuses.lock().recv().unwrap())
    });
    app.connect("anthropic", json!({ "baseUrl": url, "model": FakeModel::MODEL, "secret": FakeModel::KEY }));
    app.set("ai.prices", prices());
    let python = "report([call(question(10000, stream=n == 0)) for n in range(3)])";
    let run = app.start_steps(json!([script(&app, python, json!({}))]), json!({}));

    for status in [StatusCode::BAD_GATEWAY, StatusCode::TOO_MANY_REQUESTS, StatusCode::BAD_GATEWAY] {
        arrivals.recv_timeout(Duration::from_secs(30)).unwrap();
        app.advance_with_runs_open(Duration::from_secs(20));
        answer.send(status).unwrap();
    }

    let run = app.finished(&run);
    assert_eq!(json!([reported(&app, &run), run["costUnknown"]]), json!([[502, 429, 502], true]));
    assert!((0.15..0.17).contains(&run["costUsd"].as_f64().unwrap()), "{run}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_cancel_keeps_the_stake_of_the_call_under_way_and_frees_the_rest() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    model.script([held()]);
    let run =
        app.start_steps(json!([script(&app, "call(question(10000, stream=True))", json!({}))]), json!({}));
    await_requests(&model, 1);

    app.steer(&run, "cancel").is(200);

    let run = app.finished(&run);
    assert_eq!(json!([run["status"], run["costUnknown"]]), json!(["CANCELLED", true]));
    assert!((0.15..0.17).contains(&run["costUsd"].as_f64().unwrap()), "{run}");
    assert_eq!(spend(&app), json!([run["costUsd"], run["costUsd"]]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn attempts_share_one_budget_and_a_resume_has_it_whole_again() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    model.count(Counting::Greedy);
    let python = "print(INPUT['maxCostUsd']); call(question(40000)); sys.exit(1)";
    let run = app.start_steps(json!([script(&app, python, json!({ "repeatable": true }))]), json!({}));
    app.waiting(&run, "RETRY");
    app.advance_with_runs_open(Duration::from_secs(3));

    let stopped = app.finished(&run);

    assert_failed(&stopped, &["stopped by its budget of $1.00", "did not pay for a whole answer"]);
    let (limits, log) = (limits_sent(&model), app.run_log(&run));
    assert!(matches!(limits[..], [40_000, 24_000..27_000]), "{limits:?}");
    assert!(log.starts_with("1\n0.39"), "{log}");
    assert!(model.billed(&prices()) <= 1.0);

    app.steer(&run, "resume").is(200);
    app.waiting(&run, "RETRY");
    assert_eq!(limits_sent(&model)[2], 40_000);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_that_goes_on_after_its_budget_is_killed_and_not_retried() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    let python =
        "for _ in range(600):\n print(send(question()).read().decode(), flush=True); time.sleep(0.1)";
    let members = json!({ "maxCostUsd": 0.001, "retry": { "attempts": 3 } });
    let run = app.start_steps(json!([with(script(&app, python, json!({})), members)]), json!({}));
    let refusal = eventually("a refusal", || app.run_log(&run).lines().next().map(str::to_owned));

    app.advance_with_runs_open(Duration::from_secs(30));

    let refusal: Value = serde_json::from_str(&refusal).unwrap();
    assert_eq!(json!([refusal["type"], refusal["error"]["type"]]), json!(["error", "permission_error"]));
    assert_mentions(&refusal["error"]["message"], "budget of $0.001");
    let run = app.finished(&run);
    assert_failed(&run, &["budget of $0.001: $0.00 is spent", "Raise or remove the step's maxCostUsd"]);
    assert_eq!((&run["steps"][0]["attempts"], model.received().len()), (&json!(1), 0));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_tool_spends_from_its_ai_step_and_an_on_failure_step_from_its_own_budget() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    let asks = script(&app, "report([INPUT['maxCostUsd'], call(question())])", json!({}));
    let uses_tool = || Line::Call(vec![("command", json!({}))]);
    model.script([uses_tool(), Line::Say("One."), uses_tool(), Line::Say("Two.")]);
    let tools = [with(asks.clone(), json!({ "description": "Asks." }))];
    let ai =
        json!({ "id": "ai", "kind": "ai", "instructions": "Ask twice.", "maxCostUsd": 0.5, "tools": tools });
    let fails = with(app.script("exit 1", json!({})), json!({ "id": "fails" }));
    let template =
        app.template(json!({ "steps": [ai, fails], "onFailure": [with(asks, json!({ "id": "last" }))] }));

    let run = app.finished(&app.start_run(&app.on_demand(&template), json!({})));

    let results = column(&run["steps"][0]["toolCalls"], "result");
    assert_mentions(&results[0], "[0.494, 200]");
    assert_mentions(&results[1], "[0.482, 200]");
    assert_eq!(column(&run["steps"], "costUsd"), json!([0.03, null, 0.006]));
    assert_eq!((&run["steps"][2]["output"]["json"], spend(&app)), (&json!([1, 200]), json!([0.036, 0])));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_rounds_of_a_repeat_share_one_budget_and_each_has_its_transcript() {
    use crate::runs::repeats::{is, repeat};
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    let python = "report(INPUT['maxCostUsd'])\nsys.exit(call(question()) != 200)";
    let steps = json!([script(&app, python, json!({ "maxCostUsd": 0.03 }))]);

    let run = app.run_steps(json!([repeat(20, is("steps.again.round", 0), steps)]), json!({}));

    assert_failed(&run, &["stopped by its budget of $0.03"]);
    assert!(run["costUsd"].as_f64().unwrap() <= 0.03, "{run}");
    assert_eq!(json!([1, 3].map(|index| &run["steps"][index]["output"]["json"])), json!([0.03, 0.024]));
    let turns = app.lead().items(&format!("/api/v1/runs/{}/transcript?position=101", id(&run)));
    assert!(turns.len() == 1 && model.requests().len() > 1, "{turns:?}");
}
