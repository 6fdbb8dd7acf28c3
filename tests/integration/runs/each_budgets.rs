//! What a list may use, and the lists that fail before their first item.

use super::each::{each, order, posting};
use super::repeats::is;
use super::*;

fn run_under(app: &TestApp, steps: Value, members: Value, lines: u32) -> Value {
    app.finished(&app.start_run(&app.doing(steps, members), json!({ "payload": order(lines) })))
}

#[test]
fn a_hundred_items_with_a_write_each_fit_the_default_budgets() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let call = with(posting(&recorder, "{{item.sku}}"), json!({ "maxCostUsd": 0.01 }));
    let done =
        with(posting(&recorder, "{{steps.lines.results.*.call.status | count}}"), json!({ "id": "done" }));

    let run = app.run_steps(json!([each("payload.lines", json!([call])), done]), order(100));

    assert_succeeded(&run);
    assert_eq!((recorder.calls().len(), &run["usage"]["externalWrites"]), (101, &json!(101)));
    assert_eq!(recorder.calls()[100].body["text"], "100");
    let listed = &app.runs()[0];
    assert_eq!(column(&listed["steps"], "id"), json!(["lines", "call", "lines", "done"]));
    assert_eq!([&listed["costUsd"], &run["costUsd"]], [1, 1]);
}

#[test]
fn a_list_that_cannot_finish_fails_before_its_first_item_and_names_the_fix() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let call = |members: Value| json!([each("payload.lines", json!([with(recorder.step("call"), members)]))]);
    let budget = |budget: Value| json!({ "runBudget": budget });
    let notes = Vec::from_iter((0..10).map(|number| note(&format!("note{number}"), "")));
    let inner = with(each("payload.lines", json!([note("say", "")])), json!({ "id": "inner" }));
    let dear = app.script("true", json!({ "maxCostUsd": 5, "costPointer": "/cost" }));
    for (steps, members, lines, why) in [
        (call(json!({})), json!({}), 251, "runBudget.externalWrites to at least 251"),
        (call(json!({})), budget(json!({ "externalWrites": 10 })), 11, "has a budget of 10"),
        (
            json!([call(json!({}))[0], recorder.step("after")]),
            budget(json!({ "externalWrites": 3 })),
            3,
            "at least 4",
        ),
        (call(json!({ "produces": { "rows": 3 } })), json!({}), 67, "runBudget.rowsTouched to at least 201"),
        (
            call(json!({ "produces": { "document": true } })),
            budget(json!({ "documentWrites": false })),
            1,
            "documentWrites",
        ),
        (call(json!({ "maxCostUsd": 1 })), json!({ "monthlyBudgetUsd": 5 }), 6, "cost of $6.00"),
        (
            json!([each("payload.lines", json!([dear]))]),
            json!({ "monthlyBudgetUsd": null }),
            21,
            "up to $105.00",
        ),
        (call(json!({})), json!({}), 1001, "at most 1000"),
        (json!([each("payload.lines", json!(notes))]), json!({}), 1000, "over 10000"),
        (json!([each("payload.lines", json!([inner]))]), json!({}), 1000, "over 10000"),
    ] {
        let run = run_under(&app, steps, members, lines);
        assert_ended(&run, "FAILED", why);
        assert_eq!(column(&run["steps"], "id"), json!(["lines"]));
    }
    assert!(recorder.calls().is_empty());
}

#[test]
fn only_what_is_sure_to_run_counts_and_a_raised_budget_lets_the_run_go_on() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let under_two = |steps: Value| {
        run_under(
            &app,
            json!([each("payload.lines", steps)]),
            json!({ "runBudget": { "externalWrites": 2 } }),
            4,
        )
    };
    let call_if = |test: Value| with(recorder.step("call"), json!({ "if": test }));
    let over = |least: u32| json!({ "path": "item.quantity", "op": "gt", "value": least });
    let fork = |otherwise: Value| {
        json!({ "id": "fork", "kind": "control.paths", "paths": [
            { "name": "One", "if": is("steps.look.text", "S1"), "steps": [recorder.step("call")] },
            { "name": "Other", "steps": [otherwise] },
        ] })
    };
    let look = note("look", "{{item.sku}}");

    assert_succeeded(&under_two(json!([call_if(over(2))])));
    assert_succeeded(&under_two(json!([look, fork(note("other", ""))])));
    assert_ended(
        &under_two(json!([look, fork(recorder.step("other"))])),
        "FAILED",
        "needs 4 external writes",
    );
    let refused = under_two(json!([call_if(over(1))]));
    assert_ended(
        &refused,
        "FAILED",
        "none of its 4 items was begun, because the run needs 3 external writes",
    );
    assert_eq!(recorder.calls().len(), 3);

    app.change_automation(text(&refused["automationId"]), json!({ "runBudget": { "externalWrites": 3 } }));
    app.steer(&id(&refused), "resume").is(200);
    assert_succeeded(&app.finished(&id(&refused)));

    // What could not be foreseen is still bound.
    let unforeseen =
        under_two(json!([look, call_if(json!({ "path": "steps.look.text", "op": "is_not_empty" }))]));
    assert_ended(&unforeseen, "FAILED", "for item 3: the run has used its budget of 2 external writes");
}

#[test]
fn a_command_is_given_its_item_and_its_money_anew_for_each() {
    let app = TestApp::start();
    let command = app.script(r#"grep -o '"item":{"sku":"S."' | tail -n 1"#, json!({ "maxCostUsd": 1 }));

    let run = app.run_steps(json!([each("payload.lines", json!([command]))]), order(2));

    assert_succeeded(&run);
    assert_eq!(run["costUsd"], 2);
    assert_mentions(&run["steps"][3]["output"]["stdout"], "S2");
}

#[test]
fn the_runs_that_items_cause_wait_for_the_limit_on_chains_and_none_is_dropped() {
    let app = TestApp::start();
    app.set("egress.allowedNetworks", json!(["127.0.0.1/32"]));
    let hook = app.hook(&app.automation(json!({ "teamId": app.cast.team, "source": "hook.call" })));
    let headers = json!({ "Authorization": format!("Bearer {}", hook.secret) });
    let call = json!({ "id": "call", "kind": "http", "url": hook.url, "headers": headers, "body": { "sku": "{{item.sku}}" } });

    assert_succeeded(&app.run_steps(json!([each("payload.lines", json!([call]))]), order(23)));

    let count = |outcome: &str| app.decisions().iter().filter(|one| one["outcome"] == outcome).count();
    assert_eq!([count("STARTED"), count("HELD")], [21, 3]);
    app.advance(MINUTE);
    eventually("the held calls to start", || {
        block_on(app.engine.release_held()).unwrap();
        (count("STARTED") == 24).then_some(())
    });
}
