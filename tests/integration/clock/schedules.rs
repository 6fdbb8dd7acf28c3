use super::*;

const START: &str = "2027-01-05T08:01:00Z";

fn scheduled(cron: &str) -> (TestApp, String) {
    let app = TestApp::start_at(START);
    let filters = json!({ "cron": cron });
    let automation =
        app.automation(json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": filters }));
    app.polled();
    (app, automation)
}

fn go_to(app: &TestApp, time: &str) {
    app.poll_after(at(time).since(app.clock.now()));
    app.settle();
}

fn jump_to(app: &TestApp, time: &str) {
    set_clock(app, at(time));
    app.polled();
    app.settle();
}

/// The slot of each run, to the minute, in the order of the slots.
fn started(app: &TestApp) -> Vec<String> {
    let decisions = app.admin().items("/api/v1/decisions?outcome=STARTED&limit=500");
    let mut slots = Vec::from_iter(decisions.iter().map(|row| text(&row["facts"]["slot"])[5..16].to_owned()));
    slots.sort();
    slots
}

#[test]
fn a_jump_of_three_seconds_leaves_no_trace() {
    for wrong in [at(START) + MONTH, at(START) - MONTH] {
        let (app, _) = scheduled("*/5 * * * *");
        app.clock.set_machine_time(wrong);
        app.poll_after(SECOND * 3);
        app.clock.set_machine_time(at(START) + SECOND * 3);

        go_to(&app, "2027-01-05T08:05:00Z");
        assert_eq!((started(&app), app.decisions().len()), (vec!["01-05T08:05".to_owned()], 1));
    }
}

#[test]
fn after_a_jump_that_was_believed_the_next_real_slot_fires_and_is_the_last_decision() {
    let (app, automation) = scheduled("*/5 * * * *");
    jump_to(&app, "2027-02-04T08:01:00Z");
    assert_eq!((started(&app), app.decisions().len()), (vec!["02-04T08:00".to_owned()], 100));

    jump_to(&app, "2027-01-05T08:02:00Z");
    eventually("the missed slots of the future to go", || (app.decisions().len() == 1).then_some(()));
    let view = || app.lead().get(&format!("/api/v1/scheduled-work-requests/{automation}")).is(200);
    assert_mentions(&view()["nextRunAt"], "2027-01-05T08:05");

    go_to(&app, "2027-01-05T08:05:00Z");
    go_to(&app, "2027-01-05T08:10:00Z");
    assert_eq!(started(&app), ["01-05T08:05", "01-05T08:10", "02-04T08:00"]);
    assert_mentions(&view()["lastDecision"]["createdAt"], "2027-01-05T08:10");
}

#[test]
fn a_slot_that_fired_during_the_jump_fires_when_it_really_comes() {
    let (app, _) = scheduled("0 6 1 * *");
    jump_to(&app, "2027-02-04T08:01:00Z");
    jump_to(&app, "2027-01-05T08:02:00Z");
    assert_eq!(started(&app), ["02-01T06:00"]);

    go_to(&app, "2027-02-01T06:00:00Z");
    go_to(&app, "2027-03-01T06:00:00Z");
    assert_eq!(started(&app), ["02-01T06:00", "02-01T06:00", "03-01T06:00"]);
}

#[test]
fn a_restart_during_the_jump_or_after_it_recovers_too() {
    for restarts_into_the_jump in [true, false] {
        let (mut app, _) = scheduled("*/5 * * * *");
        if restarts_into_the_jump {
            restart_at(&mut app, at("2027-02-04T08:01:00Z"));
            app.polled();
            app.settle();
            jump_to(&app, "2027-01-05T08:02:00Z");
        } else {
            jump_to(&app, "2027-02-04T08:01:00Z");
            restart_at(&mut app, at("2027-01-05T08:02:00Z"));
        }
        go_to(&app, "2027-01-05T08:05:00Z");
        assert_eq!(started(&app), ["01-05T08:05", "02-04T08:00"]);
    }
}

#[test]
fn after_a_jump_of_minutes_the_slots_it_missed_fire_and_the_one_it_ran_does_not() {
    let (app, _) = scheduled("*/5 * * * *");
    jump_to(&app, "2027-01-05T08:16:00Z");
    jump_to(&app, "2027-01-05T08:02:00Z");
    for minute in ["05", "10", "15", "20"] {
        go_to(&app, &format!("2027-01-05T08:{minute}:00Z"));
    }
    assert_eq!(started(&app), ["01-05T08:05", "01-05T08:10", "01-05T08:15", "01-05T08:20"]);
}

#[test]
fn a_backward_jump_that_is_corrected_fires_no_slot_twice() {
    let (app, _) = scheduled("0 * * * *");
    for hour in ["09", "10", "11", "12"] {
        go_to(&app, &format!("2027-01-05T{hour}:00:00Z"));
    }
    jump_to(&app, "2027-01-05T08:59:00Z");
    go_to(&app, "2027-01-05T09:00:00Z");
    jump_to(&app, "2027-01-05T12:01:30Z");
    go_to(&app, "2027-01-05T13:00:00Z");

    assert_eq!(started(&app), ["09", "10", "11", "12", "13"].map(|hour| format!("01-05T{hour}:00")));
    assert_eq!(app.decisions().len(), 5);
}
