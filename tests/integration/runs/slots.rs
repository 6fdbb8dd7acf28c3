//! The few slots that commands and models share.

use super::*;

pub fn three_overall_and_two_each(servers: &[&TestApp]) {
    let (app, command) = (servers[0], servers[0].held_command("", json!({})));
    let [busy, other] = [(); 2].map(|()| app.doing(json!([command.step]), json!({})));
    let mut turns = servers.iter().cycle();
    let mut start = |automation: &str| turns.next().unwrap().start_run(automation, json!({}));
    let first = [start(&busy), start(&busy)];
    command.await_starts(2);
    let third = start(&busy);
    app.waiting(&third, "SLOT");
    assert!(!has_work_due(app));
    let beside = start(&other);
    assert_eq!(command.await_starts(3)[2], beside);
    let last = start(&other);
    app.waiting(&last, "SLOT");
    assert!(!has_work_due(app));
    assert_succeeded(&app.run_steps(json!([note("light", "")]), json!({})));

    // The older run cannot have this slot, since its automation still has two.
    command.release(&beside);
    assert_eq!(command.await_starts(4)[3..], [last]);
    command.release(&first[0]);
    assert_eq!(command.await_starts(5)[4..], [third]);

    command.release_all();
    app.settle().iter().for_each(assert_succeeded);
}

#[test]
fn three_run_at_once_and_two_of_one_automation() {
    three_overall_and_two_each(&[&TestApp::start()]);
}

#[test]
fn a_run_that_a_person_started_goes_first_and_the_rest_by_age() {
    let app = TestApp::start();
    app.set("limits.concurrentSteps", json!(1));
    let command = app.held_command("", json!({}));
    let automation = app.doing(json!([command.step]), json!({}));
    let hook = app.hook(&automation);
    let called = || text(&hook.bearer("{}").send().is(202)["runId"]).to_owned();
    let running = called();
    command.await_starts(1);
    let [older, dropped, newer, asked] =
        [called(), called(), called(), app.start_run(&automation, json!({}))];
    [&older, &dropped, &newer, &asked].iter().for_each(|run| drop(app.waiting(run, "SLOT")));
    app.steer(&dropped, "cancel").is(200);
    assert_eq!(app.finished(&dropped)["steps"], json!([]));

    command.release_all();

    assert_eq!(command.await_starts(4), [running, asked, older, newer]);
}

#[test]
fn a_run_that_waits_holds_no_slot() {
    let app = TestApp::start();
    app.set("limits.concurrentSteps", json!(1));
    let (quick, failing) =
        (app.script("true", json!({})), app.script("false", json!({ "repeatable": true })));
    for (steps, what) in [
        (json!([quick, wait(60)]), "TIMER"),
        (json!([quick, approval()]), "APPROVAL"),
        (json!([failing]), "RETRY"),
    ] {
        app.waiting(&app.start_steps(steps, json!({})), what);
    }
    assert_succeeded(&app.run_steps(json!([quick]), json!({})));
}
