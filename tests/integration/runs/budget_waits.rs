//! Runs that wait for other runs' reservations to settle.

use super::crashes::crash;
use super::*;
use crate::pages::tab::Tab;
use crate::support::model_api::Line;

/// It reserves `most`, and reports `cost` once it is released.
fn agent(gate: &Gate, most: u32, cost: f64) -> HeldCommand {
    let members = json!({ "maxCostUsd": most, "costPointer": "/cost" });
    gate.held_command(&format!(r#"echo '{{"cost": {cost}}}'"#), members)
}

fn set_organization_budget(gate: &Gate, dollars: f64) {
    let path = format!("/api/v1/organizations/{}", gate.cast.organization);
    gate.admin().patch(&path, json!({ "monthlyBudgetUsd": dollars })).is(200);
}

fn spent(gate: &Gate) -> Value {
    gate.member().get("/api/v1/spend").is(200)["spentUsd"].clone()
}

/// Starts a run that is younger than all before it, and waits until it is in line.
#[track_caller]
fn line_up(app: &TestApp, automation: &str) -> String {
    app.advance_with_runs_open(SECOND / 1000);
    let run = app.start_run(automation, json!({}));
    app.waiting(&run, "BUDGET");
    run
}

/// The events come while four reservations fill the budget to the cent.
pub fn ten_cheap_runs_of_a_dear_agent(gates: &[&Gate]) {
    let gate = gates[0];
    gate.set("limits.concurrentSteps", json!(10));
    gate.set("limits.concurrentStepsPerAutomation", json!(10));
    let agent = agent(gate, 5, 0.3);
    let automation = gate.doing(json!([agent.step]), json!({ "monthlyBudgetUsd": 20 }));
    let start = |n: usize| gates[n % gates.len()].start_run(&automation, json!({}));
    let mut runs = Vec::from_iter((0..4).map(start));
    agent.await_starts(4);

    runs.extend((4..10).map(start));

    runs[4..].iter().for_each(|run| drop(gate.waiting(run, "BUDGET")));
    assert_eq!((agent.starts().len(), spent(gate)), (4, json!(20)));
    agent.release_all();
    for run in runs.iter().map(|run| gate.finished(run)) {
        assert_succeeded(&run);
        assert_eq!(run["steps"][0]["attempts"], 1);
    }
    assert_eq!((agent.starts().len(), spent(gate)), (10, json!(3)));
    assert_eq!(gate.open_alerts(), [""; 0]);
}

#[test]
fn open_reservations_drop_no_event_fail_no_run_and_raise_no_alert() {
    ten_cheap_runs_of_a_dear_agent(&[&TestApp::start()]);
}

#[test]
fn every_kind_of_paid_step_waits_in_order_of_arrival_and_uses_nothing_meanwhile() {
    let app = TestApp::start();
    set_organization_budget(&app, 10.0);
    app.set("limits.concurrentSteps", json!(2));
    let (recorder, model) = (app.recorder(), ai::connect(&app, ai::PROVIDERS[0]));
    let (first, second) = (agent(&app, 6, 0.0), agent(&app, 10, 0.0));
    app.start_steps(json!([first.step]), json!({}));
    first.await_starts(1);
    let doing = |step: Value| app.doing(json!([step]), json!({ "runBudget": { "externalWrites": 1 } }));

    // The last two would fit beside the first run, but the one before them would then never have its turn.
    let paid_call = with(recorder.step("paid"), json!({ "maxCostUsd": 1 }));
    let runs = [second.step.clone(), paid_call, ai::step(json!({}))].map(|step| line_up(&app, &doing(step)));

    let waiting = app.run(&runs[1]);
    assert_eq!((&waiting["status"], &waiting["steps"][0]["status"]), (&json!("WAITING"), &json!("WAITING")));
    assert_eq!(
        (&waiting["steps"][0]["budgetWait"]["amountUsd"], &waiting["usage"]["externalWrites"]),
        (&json!(1), &json!(0))
    );
    // The second slot is free for a step that costs nothing.
    assert_succeeded(&app.run_steps(json!([app.script("true", json!({}))]), json!({})));
    first.release_all();
    second.await_starts(1);
    assert_eq!((recorder.calls().len(), model.requests().len()), (0, 0));
    second.release_all();
    for run in runs.iter().map(|run| app.finished(run)) {
        assert_succeeded(&run);
        assert_eq!((&run["steps"][0]["attempts"], &run["steps"][0]["budgetWait"]), (&json!(1), &Value::Null));
    }
}

#[test]
fn a_wait_is_explained_and_ends_by_a_cancel_a_raised_budget_or_a_new_month() {
    let app = TestApp::start_at("2026-03-31T23:58:00Z");
    let agent = agent(&app, 5, 5.0);
    let (repository, template) = (app.repository(), app.template(json!({ "steps": [agent.step] })));
    let members = json!({
        "name": "Fixer", "templateId": template, "monthlyBudgetUsd": 5, "cooldownMinutes": 0, "oneAtATime": false,
    });
    let automation = app.on_failure(&repository, members);
    app.set("limits.concurrentStepsPerAutomation", json!(3));
    let fail = |n: u64| {
        app.advance_with_runs_open(SECOND);
        text(&repository.fail(n, "main", &n.to_string()).is(202)["runId"]).to_owned()
    };
    fail(1);
    agent.await_starts(1);
    let [cancelled, raised, next_month] = [2, 3, 4].map(|n| id(&app.waiting(&fail(n), "BUDGET")));

    let tab = Tab::of(&app, "member@example.com");
    let said = tab.open(&format!("/runs/{raised}")).text(".notice-info");
    assert!(said.contains("must first reserve $5.00") && said.contains("budget of Fixer"), "{said}");
    assert_eq!(tab.open(&format!("/runs/{raised}")).text("#cost"), "$0.00");
    assert!(tab.get("/runs").text.contains("Waiting for room in a budget"));
    let why_not = app.member().get(&format!("/api/v1/automations/{automation}/why-not")).is(200).to_string();
    assert!(
        why_not.contains("waiting for room in a monthly budget") && !why_not.contains("BUDGET_SPENT"),
        "{why_not}"
    );
    let tried = app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), json!({})).is(200);
    assert_eq!(tried["counts"], json!({ "STARTED": 4 }));

    app.steer(&cancelled, "cancel").is(200);
    assert_eq!(app.finished(&cancelled)["steps"][0]["status"], "CANCELLED");
    app.change_automation(&automation, json!({ "monthlyBudgetUsd": 10 }));
    assert_eq!(agent.await_starts(2)[1], raised);
    app.waiting(&next_month, "BUDGET");
    app.advance_with_runs_open(MINUTE * 2);
    assert_eq!(agent.await_starts(3)[2], next_month);
    agent.release_all();
    app.settle();
    assert_eq!(spent(&app), 5);
}

#[test]
fn a_paused_run_leaves_the_line_and_money_of_unknown_cost_is_not_waited_for() {
    let app = TestApp::start();
    set_organization_budget(&app, 10.0);
    let silent = app.held_command("", json!({ "maxCostUsd": 6, "costPointer": "/cost" }));
    app.start_steps(json!([silent.step]), json!({}));
    silent.await_starts(1);
    let recorder = app.recorder();
    let [dear, cheap] = [5, 1].map(|dollars| {
        app.doing(json!([with(recorder.step("paid"), json!({ "maxCostUsd": dollars }))]), json!({}))
    });
    let (large, small) = (line_up(&app, &dear), line_up(&app, &cheap));

    app.lead().post("/api/v1/pause", json!({ "automationId": dear })).is(200);

    app.waiting(&large, "PAUSE");
    assert_succeeded(&app.finished(&small));
    app.lead().post("/api/v1/resume", json!({ "automationId": dear })).is(204);
    app.waiting(&large, "BUDGET");
    assert_eq!(app.open_alerts(), [""; 0]);
    silent.release_all();
    assert_ended(&app.finished(&large), "FAILED", "past its monthly budget");
    assert!(app.open_alerts().iter().any(|kind| kind == "BUDGET"));
    assert_eq!((recorder.calls().len(), spent(&app)), (1, json!(7)));
}

#[test]
fn a_wait_between_two_attempts_uses_up_neither_them_nor_their_time() {
    let app = TestApp::start();
    set_organization_budget(&app, 10.0);
    let (model, agent) = (ai::connect(&app, ai::PROVIDERS[0]), agent(&app, 10, 0.0));
    model.script((0..3).map(|_| Line::Fail { status: 529, code: "overloaded_error", retry_after: None }));
    let run = app.start_steps(json!([ai::step(json!({ "retry": { "attempts": 2 } }))]), json!({}));
    app.waiting(&run, "RETRY");
    app.start_steps(json!([agent.step]), json!({}));
    agent.await_starts(1);

    app.advance_with_runs_open(SECOND * 10);

    assert_eq!(app.waiting(&run, "BUDGET")["steps"][0]["retry"], Value::Null);
    agent.release_all();
    assert_ended(&app.finished(&run), "FAILED", "overloaded");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_step_that_waits_for_a_person_gives_its_money_back_and_the_line_outlasts_a_crash() {
    let mut server = Process::start();
    set_organization_budget(&server, 1.5);
    let (model, command) = (ai::connect(&server, ai::PROVIDERS[0]), server.held_command("", json!({})));
    model.script([Line::Call(vec![("command", json!({}))])]);
    let step = ai::step(json!({ "tools": [ai::tool(command.step.clone())] }));
    let asking = server.start_steps(json!([step]), json!({}));
    command.await_starts(1);
    let agent = agent(&server, 1, 0.1);
    let other = server.start_steps(json!([agent.step]), json!({}));
    server.waiting(&other, "BUDGET");

    crash(&mut server);

    server.waiting(&asking, "OUTCOME_UNKNOWN");
    agent.await_starts(1);
    server.steer(&asking, "confirm-step").is(200);
    assert_eq!(server.waiting(&asking, "BUDGET")["steps"][0]["budgetWait"]["amountUsd"], json!(0.994));
    agent.release_all();
    let output = server.finished(&asking)["steps"][0]["output"].clone();
    assert_eq!(output, json!({ "summary": "Done.", "costUsd": 0.012, "toolCalls": 1 }));
    assert_eq!((command.starts().len(), spent(&server)), (1, json!(0.112)));
}
