//! What would have run without a pause runs with it, in order of arrival.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::holding::{Line, assert_no_overlap, outcomes, pass, started};
use super::*;

fn pause(app: &TestApp) {
    app.admin().post("/api/v1/pause", json!({})).is(200);
}

fn resume(app: &TestApp) {
    app.admin().post("/api/v1/resume", json!({})).is(204);
}

fn dropping(limits: Value) -> Value {
    with(limits, json!({ "whenLimited": "drop" }))
}

/// Moves the clock in steps until nothing is held.
fn drain(app: &TestApp, seconds: u32) {
    pass(app, 0);
    eventually("the lines to drain", || {
        pass(app, seconds);
        (app.database.rows("holds") == 0).then_some(())
    });
}

#[test]
fn a_cap_goes_to_the_first_pushes_whatever_their_branch() {
    for (one_at_a_time, when_limited, rest) in [
        (false, "drop", "SUPPRESSED_DAILY_CAP"),
        (true, "drop", "SUPPRESSED_DAILY_CAP"),
        (false, "queue", "HELD"),
        (true, "queue", "HELD"),
    ] {
        let app = TestApp::start();
        let repository = app.repository();
        app.automation(json!({
            "connectionId": repository.id, "source": "github.event", "filters": { "events": ["push"] },
            "templateId": app.template(json!({ "steps": [wait(7)] })),
            "maxRunsPerDay": 3, "oneAtATime": one_at_a_time, "whenLimited": when_limited,
        }));
        pause(&app);
        for (number, branch) in ["main", "main", "main", "f1", "f2"].into_iter().enumerate() {
            let pushed =
                repository.github("push", fixtures::push(branch, &number.to_string()).to_string()).send();
            assert_eq!(pushed.outcome(), "HELD");
        }

        resume(&app);
        [0, 7, 7, 7].into_iter().for_each(|seconds| pass(&app, seconds));

        assert_eq!(outcomes(&app), ["STARTED", "STARTED", "STARTED", rest, rest], "{one_at_a_time}");
    }
}

#[test]
fn four_calls_one_at_a_time_stay_four_and_one_that_comes_after_the_resume_goes_last() {
    let app = TestApp::start();
    let line = Line::new(&app, dropping(json!({ "oneAtATime": true })));
    pause(&app);
    ["A", "B", "C", "D"].iter().for_each(|id| drop(line.emit(&app, id).is(202)));

    resume(&app);
    assert_eq!(line.emit(&app, "E").outcome(), "HELD");
    drain(&app, 7);

    assert_eq!(started(&app), ["A", "B", "C", "D", "E"]);
    pass(&app, 7);
    assert_no_overlap(&Vec::from_iter(app.settle().into_iter().rev()));
    // With the backlog gone, the limit drops again.
    assert_eq!(["F", "G"].map(|id| line.emit(&app, id).outcome()), ["STARTED", "SUPPRESSED_IN_FLIGHT"]);
}

#[test]
fn the_last_run_of_a_backlog_drops_nothing_but_a_backlog_does_not_grow_for_ever() {
    let app = TestApp::start();
    let line = Line::new(&app, dropping(json!({ "oneAtATime": true })));
    pause(&app);
    line.emit(&app, "A").is(202);
    resume(&app);
    pass(&app, 0);

    // Without the pause, C would have met the run of B.
    assert_eq!(["B", "C"].map(|id| line.emit(&app, id).outcome()), ["HELD"; 2]);
    drain(&app, 1);

    assert_eq!(outcomes(&app), ["STARTED", "STARTED", "SUPPRESSED_IN_FLIGHT"]);
}

#[test]
fn a_cooldown_drops_only_what_it_would_have_dropped_and_still_spaces_the_runs() {
    let app = TestApp::start();
    let line = Line::new(&app, dropping(json!({ "cooldownMinutes": 10 })));
    pause(&app);
    for (id, minutes) in [("A", 5), ("B", 6), ("C", 11), ("D", 11)] {
        line.emit(&app, id).is(202);
        pass(&app, minutes * 60);
    }

    resume(&app);
    for (seconds, expected) in [(0, &["A"][..]), (599, &["A"]), (1, &["A", "C"]), (600, &["A", "C", "D"])] {
        pass(&app, seconds);
        assert_eq!(started(&app), expected);
    }
    // The cooldown of D would have ended long ago.
    assert_eq!(line.emit(&app, "E").outcome(), "HELD");
    pass(&app, 600);

    assert_eq!(outcomes(&app), ["STARTED", "SUPPRESSED_COOLDOWN", "STARTED", "STARTED", "STARTED"]);
}

#[test]
fn a_debounce_merges_only_what_came_close_together_during_a_pause() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({ "debounceSeconds": 10 }));
    pause(&app);
    for (id, gap) in [("A", 4), ("B", 60), ("C", 60)] {
        line.emit(&app, id).is(202);
        pass(&app, gap);
    }

    resume(&app);
    pass(&app, 0);

    assert_eq!(outcomes(&app), ["SUPERSEDED", "STARTED", "STARTED"]);
}

#[test]
fn automations_that_share_a_quota_or_the_queue_take_turns_by_arrival() {
    for shares_the_queue in [false, true] {
        let app = TestApp::start();
        let template = app.template(json!({ "steps": [note("name", "{{payload.id}}"), wait(7)] }));
        let service = app.service(json!({ "maxConcurrentJobs": if shares_the_queue { 100 } else { 1 } }));
        app.set("limits.queueDepth", json!(if shares_the_queue { 1 } else { 100 }));
        let triggers = [(); 2].map(|()| app.trigger(&service, json!({ "templateId": template })));
        app.change_automation(text(&triggers[1].view["automationId"]), dropping(json!({})));
        let call = |trigger: usize, id: &str| {
            assert_eq!(triggers[trigger].generic(json!({ "id": id }).to_string()).send().outcome(), "HELD");
        };
        pause(&app);
        [(0, "A"), (0, "B"), (1, "C"), (0, "D"), (1, "E"), (1, "F")]
            .into_iter()
            .for_each(|(n, id)| call(n, id));

        resume(&app);
        call(1, "G");
        drain(&app, 3);

        assert_eq!(started(&app), ["A", "B", "C", "D", "E", "F", "G"]);
    }
}

#[test]
fn runs_that_a_pause_parked_get_their_slots_in_order() {
    let app = TestApp::start();
    app.set("limits.concurrentSteps", json!(1));
    let command = app.held_command("", json!({}));
    let automation = app.doing(json!([command.step]), json!({}));
    let blocked = app.held_command("", json!({}));
    let first = app.start_steps(json!([blocked.step]), json!({}));
    blocked.await_starts(1);
    let runs = [(); 6].map(|()| app.start_run(&automation, json!({})));
    pause(&app);
    blocked.release(&first);
    runs.iter().for_each(|run| drop(app.waiting(run, "PAUSE")));

    command.release_all();
    resume(&app);

    assert_eq!(command.await_starts(6), runs);
}

#[test]
fn five_hundred_go_in_one_look() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "itemsPointer": "/events", "idPointer": "/id" }));
    app.on_event(&endpoint, json!({}), json!({}));
    pause(&app);
    for hundred in 0..5 {
        let events = (0..100).map(|n| json!({ "type": format!("kind {}", n % 3), "id": hundred * 100 + n }));
        endpoint.emit(json!({ "events": Vec::from_iter(events) })).is(202);
    }

    resume(&app);
    block_on(app.engine.release_held()).unwrap();

    assert_eq!(column(&app.runs().into(), "decisionId"), column(&app.decisions().into(), "id"));
    assert_eq!(app.database.rows("runs"), 500);
}

/// Which events start runs in a seeded story of arrivals in two scopes, with or without a pause in its middle.
fn story(seed: u64, limits: Value, is_paused: bool) -> Vec<usize> {
    let (app, mut random) = (TestApp::start(), StdRng::seed_from_u64(seed));
    let endpoint = app.event_endpoint(json!({ "idPointer": "/id" }));
    app.on_event(&endpoint, json!({}), dropping(limits));
    let go_on = |by: std::time::Duration| {
        block_on(app.engine.release_held()).unwrap();
        app.advance_with_runs_open(by);
        block_on(app.engine.release_held()).unwrap();
    };
    for number in 0..24 {
        match number {
            4 if is_paused => pause(&app),
            16 if is_paused => resume(&app),
            _ => {}
        }
        let scope = ["left", "right"][random.random_range(0..2)];
        endpoint.emit(json!({ "type": scope, "id": number })).is(202);
        go_on(MINUTE * 30 * random.random_range(1..12_u32) + SECOND * 10);
    }
    eventually("the lines to drain", || {
        go_on(DAY);
        (app.database.rows("holds") == 0).then_some(())
    });
    let numbered = outcomes(&app).into_iter().enumerate();
    numbered.filter(|(_, outcome)| outcome == "STARTED").map(|(number, _)| number).collect()
}

#[test]
fn whatever_runs_without_a_pause_runs_with_it() {
    let limits = [
        json!({ "maxRunsPerDay": 3 }),
        json!({ "cooldownMinutes": 300 }),
        json!({ "maxRunsPerDay": 4, "cooldownMinutes": 200 }),
    ];
    for (seed, limits) in (0..).zip(limits) {
        let [without, with] = [false, true].map(|is_paused| story(seed, limits.clone(), is_paused));
        assert!(without.iter().all(|id| with.contains(id)), "{limits}: {without:?} and {with:?}");
        assert!(with.len() < 24, "{limits} dropped nothing");
    }
}
