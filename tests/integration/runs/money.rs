//! Reserve, then settle.

use super::*;

fn spend(app: &TestApp) -> (Value, Value) {
    let month = app.member().get("/api/v1/spend").is(200);
    (month["spentUsd"].clone(), month["unsettledUsd"].clone())
}

/// Every run has started before any may pay, so only the reservation can hold the line.
fn fifty_runs_of_forty(servers: &[&TestApp], automations: usize, members: Value) {
    let (app, recorder) = (servers[0], servers[0].recorder());
    app.set("limits.concurrentSteps", json!(50));
    app.set("limits.concurrentStepsPerAutomation", json!(50));
    recorder.script(vec![Answer::held(); 50]);
    let command = app.held_command("", json!({ "maxCostUsd": 40 }));
    let steps = json!([recorder.step("gather"), command.step]);
    let automations: Vec<_> = (0..automations).map(|_| app.doing(steps.clone(), members.clone())).collect();
    let ask = |(server, automation): (&&TestApp, &String)| {
        server.lead().request("POST", &format!("/api/v1/automations/{automation}/run"), json!({}))
    };
    let asked = servers.iter().cycle().zip(automations.iter().cycle()).take(50).map(ask);
    assert_eq!(tally(&send_together(asked)), json!({ "STARTED": 50 }));
    recorder.await_calls(50);

    recorder.release();

    let is_in_line = |run: &&Value| run["waitingFor"] == "BUDGET";
    let in_line =
        || app.admin().items("/api/v1/runs?status=WAITING&limit=500").iter().filter(is_in_line).count();
    eventually("the others to wait", || (in_line() == 48).then_some(()));
    command.release_all();
    let failed = || app.admin().items("/api/v1/runs?status=FAILED&limit=500");
    let refused = eventually("the others to be refused", || Some(failed()).filter(|runs| runs.len() == 48));
    refused.iter().for_each(|run| assert_mentions(&run["error"], "past its monthly budget"));
    let seen =
        [app.lead(), app.outsider()].map(|own| own.items("/api/v1/runs?status=FAILED&limit=500").len());
    assert_eq!(seen, [48, 0]);
    let is_own = !members["monthlyBudgetUsd"].is_null();
    refused.iter().for_each(|run| assert_eq!(text(&run["error"]).contains("$100.00"), is_own));
    app.settle();
    assert_eq!((command.starts().len(), spend(app).0), (2, json!(80)));
    // Running out of money says nothing about whether an automation works, so none is switched off.
    let kinds = std::collections::BTreeSet::from_iter(app.open_alerts());
    assert_eq!(Vec::from_iter(kinds), ["BUDGET", "RUN_FAILED"]);
}

pub fn organization_budget(servers: &[&TestApp]) {
    let organization = format!("/api/v1/organizations/{}", servers[0].cast.organization);
    servers[0].admin().patch(&organization, json!({ "monthlyBudgetUsd": 100 })).is(200);
    fifty_runs_of_forty(servers, 5, json!({}));
}

pub fn automation_budget(servers: &[&TestApp]) {
    fifty_runs_of_forty(servers, 1, json!({ "monthlyBudgetUsd": 100 }));
    assert_eq!(servers[0].open_alerts(), ["RUN_FAILED", "BUDGET"]);
}

#[test]
fn fifty_runs_at_once_stay_within_the_budget_of_their_organization() {
    organization_budget(&[&TestApp::start()]);
}

#[test]
fn fifty_runs_at_once_stay_within_the_budget_of_their_automation() {
    automation_budget(&[&TestApp::start()]);
}

#[test]
fn a_reported_cost_replaces_the_reservation_and_frees_the_rest() {
    let app = TestApp::start();
    let members = json!({ "maxCostUsd": 40, "costPointer": "/cost" });
    let command = app.held_command(r#"echo working; echo '{"cost": 12.5}'"#, members);
    let automation = app.doing(json!([command.step]), json!({ "monthlyBudgetUsd": 60 }));
    let first = app.start_run(&automation, json!({}));
    command.await_starts(1);
    assert_eq!(
        (spend(&app), &app.run(&first)["steps"][0]["reservedUsd"]),
        ((json!(40), json!(40)), &json!(40))
    );
    let second = app.start_run(&automation, json!({}));
    app.waiting(&second, "BUDGET");

    command.release_all();

    let first = app.finished(&first);
    assert_eq!((&first["costUsd"], &first["costUnknown"]), (&json!(12.5), &json!(false)));
    assert_succeeded(&app.finished(&second));
    assert_eq!(spend(&app), (json!(25), json!(0)));
}

#[test]
fn a_cost_that_is_not_reported_is_unknown_and_its_reservation_stands() {
    let app = TestApp::start();
    for said in ["done", r#"{"cost": null}"#, r#"{"cost": -3}"#] {
        let step = app.script(&format!("echo '{said}'"), json!({ "maxCostUsd": 2, "costPointer": "/cost" }));
        // A team cannot lower what an admin registered.
        let run = app.run_steps(json!([with(step, json!({ "maxCostUsd": 0 }))]), json!({}));
        assert_eq!((&run["costUsd"], &run["costUnknown"]), (&json!(2), &json!(true)), "{said}");
    }
    assert_eq!(spend(&app), (json!(6), json!(6)));
    let priced = app.script("echo '{\"cost\": 0}'", json!({ "maxCostUsd": 2 }));
    let undercut = with(priced, json!({ "costPointer": "/cost" }));
    assert_eq!(app.run_steps(json!([undercut]), json!({}))["costUsd"], 2);
    let unreserved = with(app.script("echo done", json!({})), json!({ "costPointer": "/cost" }));
    assert_eq!(app.run_steps(json!([unreserved]), json!({}))["costUnknown"], true);
    assert_eq!(app.run_steps(json!([app.script("true", json!({}))]), json!({}))["costUsd"], Value::Null);
}

#[test]
fn spend_is_told_by_day_and_automation_and_a_new_month_begins_afresh() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let costing = |dollars: u32, members| {
        app.doing(json!([with(recorder.step("paid"), json!({ "maxCostUsd": dollars }))]), members)
    };
    let (cheap, dear) = (costing(1, json!({})), costing(5, json!({ "monthlyBudgetUsd": 10 })));
    for automation in [&cheap, &dear, &dear] {
        app.start_run(automation, json!({}));
        app.advance(HOUR * 8);
    }

    let month = app.member().get("/api/v1/spend").is(200);
    assert_eq!(column(&month["days"], "day"), json!(["2026-03-10", "2026-03-11"]));
    assert_eq!(column(&month["days"], "spentUsd"), json!([6, 5]));
    assert_eq!(column(&month["automations"], "automationId"), json!([dear, cheap]));
    assert_eq!(app.outsider().get("/api/v1/spend").is(200)["spentUsd"], 0);
    assert_eq!(ask_for_run(&app, &dear).outcome(), "SUPPRESSED_BUDGET");

    app.advance(DAY * 21);
    assert_succeeded(&app.finished(&app.start_run(&dear, json!({}))));
    assert_eq!(spend(&app).0, 5);
    assert_eq!(app.member().get("/api/v1/spend?month=2026-03").is(200)["spentUsd"], 11);
    for dollars in [20, 30] {
        app.change_automation(&dear, json!({ "monthlyBudgetUsd": dollars }));
    }
    let path = format!("/api/v1/organizations/{}", app.cast.organization);
    app.admin().patch(&path, json!({ "monthlyBudgetUsd": 500 })).is(200);
    let member = crate::pages::tab::Tab::of(&app, "member@example.com");
    for (month, budget, of_organization) in [("2026-03", 10, "no budget"), ("2026-04", 30, "of $500")] {
        let spend = app.member().get(&format!("/api/v1/spend?month={month}")).is(200);
        assert_eq!(spend["automations"][0]["monthlyBudgetUsd"], budget);
        assert!(
            member.open(&format!("/spend?month={month}")).text("#organizations").contains(of_organization)
        );
    }
    app.member().get("/api/v1/spend?month=March").refuses(400, "INVALID_REQUEST");
}
