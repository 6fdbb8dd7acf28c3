//! The `ai` step, against a fake of each API.

use sluicegate::domain::integration::Provider;

use super::*;
use crate::pages::tab::{Tab, destination};
use crate::support::model_api::{FakeModel, Line};

pub const PROVIDERS: [Provider; 2] = [Provider::Anthropic, Provider::OpenAi];

/// Priced so that each answer costs $0.006.
pub fn connect(gate: &Gate, provider: Provider) -> FakeModel {
    let model = FakeModel::start(provider);
    gate.connect(provider.as_str(), with(model.config(), json!({ "secret": FakeModel::KEY })));
    gate.set("ai.prices", json!({ FakeModel::MODEL: { "input": 3, "output": 15 } }));
    model
}

pub fn step(members: Value) -> Value {
    with(json!({ "id": "ai", "kind": "ai", "instructions": "Look into it." }), members)
}

pub fn tool(step: Value) -> Value {
    with(step, json!({ "description": "Does it." }))
}

fn on_both(story: impl Fn(&TestApp, &FakeModel)) {
    for provider in PROVIDERS {
        let app = TestApp::start();
        story(&app, &connect(&app, provider));
    }
}

#[test]
fn it_is_told_what_fired_the_run_and_yields_a_summary_and_its_cost() {
    on_both(|app, model| {
        model.script([Line::Say(" A flaky test.\n")]);
        let ask = step(json!({ "instructions": "Explain {{payload.workflow_run.name}}." }));
        let (repository, steps) = (app.repository(), json!([ask, note("end", "{{steps.ai.summary}}")]));
        app.on_failure(&repository, json!({ "templateId": app.template(json!({ "steps": steps })) }));
        repository.fail(77, "release-9", "a").is(202);

        let run = app.only_run();

        assert_eq!(
            (&run["steps"][1]["output"]["text"], &run["costUsd"]),
            (&json!("A flaky test."), &json!(0.006))
        );
        let asked = model.requests()[0]["messages"].to_string();
        for part in ["What fired this run", "«release-9»", "Explain «CI»."] {
            assert!(asked.contains(part), "{asked} lacks {part}");
        }
        assert_eq!(app.lead().get("/api/v1/spend").is(200)["spentUsd"], json!(0.006));
    });
}

#[test]
fn it_calls_its_tools_and_is_told_of_their_results_and_failures() {
    on_both(|app, model| {
        let recorder = app.recorder();
        recorder.script([Answer::status(200).body(json!("ticket-41")), Answer::status(503)]);
        let file =
            json!({ "arguments": { "title": "Its title" }, "body": "{{args.title}}", "maxCostUsd": 0.1 });
        let titled = |title: &str| ("file", json!({ "title": title }));
        model.script([
            Line::Call(vec![titled("One"), titled("Two")]),
            Line::Call(vec![("file", json!({})), ("shell", json!({}))]),
        ]);

        let run = app.run_steps(
            json!([step(json!({ "tools": [with(tool(recorder.step("file")), file)] }))]),
            json!({}),
        );

        assert_eq!(
            run["steps"][0]["output"],
            json!({ "summary": "Done.", "costUsd": 0.218, "toolCalls": 4 })
        );
        assert_eq!(column(&run["steps"][0]["toolCalls"], "failed"), json!([false, true, true, true]));
        let calls = recorder.calls();
        assert_eq!((calls.len(), &calls[0].body, &calls[1].body), (2, &json!("One"), &json!("Two")));
        assert_ne!(calls[0].header("idempotency-key"), calls[1].header("idempotency-key"));
        let told = model.requests()[2].to_string();
        for part in ["ticket-41", "answered 503", "title is missing", "no such tool"] {
            assert!(told.contains(part), "{told} lacks {part}");
        }
    });
}

#[test]
fn a_model_that_keeps_calling_tools_is_stopped_by_the_budgets_of_its_run() {
    for (budget, words) in
        [(json!({ "toolCalls": 3 }), "3 tool calls"), (json!({ "externalWrites": 3 }), "3 external writes")]
    {
        let app = TestApp::start();
        let (recorder, model) = (app.recorder(), connect(&app, PROVIDERS[1]));
        model.script((0..10).map(|_| Line::Call(vec![("call", json!({}))])));
        let steps = json!([step(json!({ "tools": [tool(recorder.step("call"))] }))]);

        let run = app.finished(&app.start_run(&app.doing(steps, json!({ "runBudget": budget })), json!({})));

        assert_ended(&run, "FAILED", words);
        assert_eq!((recorder.calls().len(), &run["costUsd"]), (3, &json!(0.024)));
    }
}

#[test]
fn it_never_spends_past_its_own_cap_or_starts_past_a_budget() {
    on_both(|app, model| {
        let recorder = app.recorder();
        model.script((0..10).map(|_| Line::Call(vec![("call", json!({}))])));
        let steps = json!([step(json!({ "maxCostUsd": 0.02, "tools": [tool(recorder.step("call"))] }))]);
        let automation = app.doing(steps, json!({ "monthlyBudgetUsd": 0.025 }));

        let run = app.finished(&app.start_run(&automation, json!({})));

        assert_ended(&run, "FAILED", "maxCostUsd");
        let asked = model.requests();
        assert!(asked.len() > 1 && run["costUsd"].as_f64() <= Some(0.02), "{run}");
        let longest = asked[0].get("max_tokens").or(asked[0].get("max_completion_tokens")).unwrap();
        assert!(longest.as_u64() < Some(20_000 / 15), "{longest}");
        assert_ended(&app.finished(&app.start_run(&automation, json!({}))), "FAILED", "monthly budget");
        assert_eq!(model.requests().len(), asked.len());
    });
}

#[test]
fn a_model_without_a_price_is_charged_all_it_reserved_as_unknown() {
    let app = TestApp::start();
    let _model = connect(&app, PROVIDERS[1]);

    let chosen = app.run_steps(json!([step(json!({ "model": FakeModel::REASONING_MODEL }))]), json!({}));
    assert_ended(&chosen, "FAILED", "has no price");
    let free =
        json!({ "name": "Free", "teamId": app.cast.team, "steps": [step(json!({ "maxCostUsd": 0 }))] });
    app.lead().post("/api/v1/workflow-templates", free).refuses(400, "INVALID_TEMPLATE");

    app.set("ai.prices", json!({}));
    let run = app.run_steps(json!([step(json!({ "maxCostUsd": 2 }))]), json!({}));

    assert_eq!(run["steps"][0]["output"], json!({ "summary": "Done.", "costUsd": null, "toolCalls": 0 }));
    assert_eq!((&run["costUsd"], &run["costUnknown"]), (&json!(2), &json!(true)));
}

#[test]
fn a_model_without_a_price_cannot_spend_past_the_limit_of_its_step() {
    on_both(|app, model| {
        app.set("ai.prices", json!({}));
        let recorder = app.recorder();
        model.script((0..9).map(|_| Line::Call(vec![("call", json!({}))])));
        let ask = step(json!({ "maxCostUsd": 0.4, "tools": [tool(recorder.step("call"))] }));

        assert_ended(&app.run_steps(json!([ask]), json!({})), "FAILED", "the model has no price");

        let bill = model.billed(&json!({ FakeModel::MODEL: { "input": 30, "output": 180 } }));
        assert!(bill > 0.1 && bill <= 0.4, "{bill}");
    });
}

#[test]
fn the_page_that_connects_a_provider_asks_for_the_price_of_its_model() {
    let app = TestApp::start();
    let tab = Tab::of(&app, &app.cast.admin.email);
    let form = || {
        let empty = tab.open("/integrations/openai").form("/integrations/openai");
        empty.set("baseUrl", "http://127.0.0.1:9").set("model", "local")
    };
    let notice = |form| tab.open(destination(&tab.submit(&form))).text(".notice");
    assert!(notice(form()).contains("has no price"));

    tab.submit(&form().set("input", "0").set("output", "$0")).is(303);
    assert!(notice(form()).contains("Test the connection"));

    let prices = app.admin().get("/api/v1/settings/ai.prices").is(200);
    assert_eq!(prices["value"], json!({ "local": { "input": 0, "output": 0 } }));
}

#[test]
fn a_rate_limit_is_waited_out_mid_conversation_even_across_a_restart() {
    for provider in PROVIDERS {
        let mut app = TestApp::start();
        let (recorder, model) = (app.recorder(), connect(&app, provider));
        let limited = || Line::Fail { status: 429, code: "rate_limit_error", retry_after: Some(20) };
        // Each turn has attempts of its own, or no long conversation would survive a busy hour.
        model.script((0..3).flat_map(|_| [Line::Call(vec![("call", json!({}))]), limited()]));
        let run =
            app.start_steps(json!([step(json!({ "tools": [tool(recorder.step("call"))] }))]), json!({}));

        for turn in 1..=3 {
            recorder.await_calls(turn);
            app.waiting(&run, "RETRY");
            app.restart();
            app.advance_with_runs_open(SECOND * 20);
        }

        let run = app.finished(&run);
        assert_eq!(
            run["steps"][0]["output"],
            json!({ "summary": "Done.", "costUsd": 0.024, "toolCalls": 3 })
        );
        assert_eq!(recorder.calls().len(), 3);
    }
}

#[test]
fn a_turn_that_keeps_failing_a_cut_answer_and_a_refusal_fail_the_step() {
    on_both(|app, model| {
        model.script((0..3).map(|_| Line::Fail { status: 429, code: "rate_limit_error", retry_after: None }));
        let run = app.start_steps(json!([step(json!({ "retry": { "attempts": 3 } }))]), json!({}));
        for attempt in 1..=2 {
            eventually("the attempt", || (model.requests().len() == attempt).then_some(()));
            app.waiting(&run, "RETRY");
            app.advance_with_runs_open(SECOND * 10);
        }
        let run = app.finished(&run);
        assert_eq!((&run["status"], &run["costUsd"]), (&json!("FAILED"), &json!(0)));

        for (line, why) in [(Line::CutShort("It was"), "cut short"), (Line::Refuse, "declined")] {
            model.script([line]);
            let run = app.run_steps(json!([step(json!({}))]), json!({}));
            assert_ended(&run, "FAILED", why);
            assert_eq!(run["costUsd"], json!(0.006));
        }
    });
}

#[test]
fn a_pause_and_a_cancel_take_hold_between_turns() {
    let app = TestApp::start();
    let (model, command) = (connect(&app, PROVIDERS[0]), app.held_command("", json!({})));
    model.script([Line::Call(vec![("command", json!({}))])]);
    let run = app.start_steps(json!([step(json!({ "tools": [tool(command.step.clone())] }))]), json!({}));
    command.await_starts(1);

    app.admin().post("/api/v1/pause", json!({})).is(200);
    command.release_all();
    app.waiting(&run, "PAUSE");
    app.steer(&run, "cancel").is(200);

    assert_eq!((&app.finished(&run)["status"], model.requests().len()), (&json!("CANCELLED"), 1));
    let month = app.lead().get("/api/v1/spend").is(200);
    assert_eq!((&month["spentUsd"], &month["unsettledUsd"]), (&json!(0.006), &json!(0)));
}
