use sluicegate::store::ledger::polls;

use super::{go_to, ledger, schedule};
use crate::support::*;

fn next_slot(app: &Gate, automation: &str) -> Value {
    app.member().get(&format!("/api/v1/automations/events/{automation}")).is(200)["polls"][0]["nextAt"]
        .clone()
}

/// An hourly schedule whose server is down from 09:50 for as long as given.
fn down_for(downtime: std::time::Duration, catch_up: Value) -> TestApp {
    let mut app = TestApp::start_at("2027-01-05T09:50:00Z");
    schedule(&app, json!({ "cron": "0 * * * *", "catchUp": catch_up }));
    app.polled();
    app.restart_after(downtime);
    app.polled();
    app
}

#[test]
fn a_weekday_schedule_fires_on_friday_and_next_on_monday() {
    let app = TestApp::start_at("2026-12-31T12:00:00Z");
    let automation = schedule(&app, json!({ "mode": "recurring", "cron": "0 7 * * 1-5", "timezone": "UTC" }));

    go_to(&app, "2027-01-01T06:59:59Z");
    assert!(ledger(&app).is_empty());
    go_to(&app, "2027-01-01T07:00:00Z");
    assert_eq!(ledger(&app), ["2027-01-01T07:00 STARTED"]);
    assert_eq!(app.only_run()["inputs"]["description"], "Scheduled for Fri 1 Jan 2027, 07:00 UTC");
    assert_eq!(next_slot(&app, &automation), "2027-01-04T07:00:00.000Z");

    for time in ["2027-01-02T07:00:00Z", "2027-01-03T07:00:00Z", "2027-01-04T07:00:00Z"] {
        go_to(&app, time);
    }
    assert_eq!(ledger(&app), ["2027-01-01T07:00 STARTED", "2027-01-04T07:00 STARTED"]);
}

#[test]
fn a_fixed_time_fires_once_when_the_clocks_change() {
    for (cron, day, slot) in [("30 2 * * *", "2027-03-14", "07:00"), ("30 1 * * *", "2026-11-01", "05:30")] {
        let app = TestApp::start_at(&format!("{day}T04:00:00Z"));
        schedule(&app, json!({ "cron": cron, "timezone": "America/New_York" }));
        (0..10).for_each(|_| app.poll_after(MINUTE * 30));
        app.poll_after(HOUR * 15);
        assert_eq!(ledger(&app), [format!("{day}T{slot} STARTED")]);
        assert_mentions(&app.decisions()[0]["createdAt"], &format!("{day}T{slot}"));
    }
}

#[test]
fn downtime_gives_one_run_and_a_missed_row_for_each_other_slot() {
    let app = down_for(MINUTE * 140, Value::Null);
    assert_eq!(
        ledger(&app),
        ["2027-01-05T10:00 MISSED", "2027-01-05T11:00 MISSED", "2027-01-05T12:00 STARTED"]
    );
    app.only_run();

    let missed = &app.decisions()[1];
    assert_mentions(&missed["reason"], "until 2027-01-05 12:10:00 UTC");
    let path =
        format!("/api/v1/automations/events/{}/fires/{}/retry", text(&missed["automationId"]), id(missed));
    assert_eq!(app.lead().post(&path, json!({})).is(200)["outcome"], "STARTED");
}

#[test]
fn skipping_starts_nothing_late_but_survives_a_restart() {
    let app = down_for(MINUTE * 80, json!("skip"));
    assert_eq!(ledger(&app), ["2027-01-05T10:00 MISSED", "2027-01-05T11:00 MISSED"]);
    drop(app);
    assert_eq!(ledger(&down_for(MINUTE * 11, json!("skip"))), ["2027-01-05T10:00 STARTED"]);
}

#[test]
fn catching_up_on_all_runs_each_slot_in_turn() {
    let app = down_for(MINUTE * 140, json!("all"));
    let started = ["10", "11", "12"].map(|hour| format!("2027-01-05T{hour}:00 STARTED"));
    eventually("every slot to start", || (ledger(&app) == started).then_some(()));
    let runs = app.settle();
    assert!(runs.windows(2).all(|pair| text(&pair[0]["createdAt"]) >= text(&pair[1]["finishedAt"])));
}

#[test]
fn a_long_downtime_is_bounded_and_still_accounts_for_every_slot() {
    let app = down_for(HOUR * 130, json!("all"));
    let decisions = app.decisions();
    let missed = decisions.iter().filter(|row| row["outcome"] == "MISSED").count();
    assert_eq!((decisions.len(), missed), (100, 76));
    assert_mentions(&decisions[99]["reason"], "30 earlier slots from 2027-01-05 10:00:00 UTC");
}

#[test]
fn an_edited_schedule_never_fires_at_its_old_time() {
    let app = TestApp::start_at("2027-01-05T08:00:00Z");
    let automation = schedule(&app, json!({ "cron": "0 9 * * *" }));
    go_to(&app, "2027-01-05T08:59:00Z");
    app.change_automation(&automation, json!({ "filters": { "cron": "30 8,10 * * *" } }));

    go_to(&app, "2027-01-05T09:00:00Z");
    go_to(&app, "2027-01-05T10:30:00Z");
    assert_eq!(ledger(&app), ["2027-01-05T10:30 STARTED"]);
}

#[test]
fn switching_on_never_replays_the_past() {
    let app = TestApp::start_at("2027-01-05T08:30:00Z");
    let automation = schedule(&app, json!({ "cron": "0 * * * *", "catchUp": "all" }));
    app.change_automation(&automation, json!({ "enabled": false }));
    go_to(&app, "2027-01-05T12:30:00Z");
    app.change_automation(&automation, json!({ "enabled": true }));

    go_to(&app, "2027-01-05T13:00:00Z");
    assert_eq!(ledger(&app), ["2027-01-05T13:00 STARTED"]);
}

#[test]
fn one_instant_fires_once_and_can_still_be_renamed() {
    let app = TestApp::start_at("2027-01-05T08:00:00Z");
    let automation = schedule(&app, json!({ "mode": "once", "runAt": 1_799_139_600_000_i64 }));
    go_to(&app, "2027-01-05T09:00:00Z");
    app.change_automation(&automation, json!({ "name": "Done" }));
    app.poll_after(DAY * 400);

    assert_eq!(ledger(&app), ["2027-01-05T09:00 STARTED"]);
    assert_eq!(next_slot(&app, &automation), Value::Null);
}

#[test]
fn a_slot_is_skipped_while_the_last_run_is_unfinished() {
    let app = TestApp::start_at("2027-01-05T08:30:00Z");
    let waits =
        app.template(json!({ "steps": [{ "id": "wait", "kind": "control.wait", "seconds": 86_400 }] }));
    let automation = schedule(&app, json!({ "cron": "0 * * * *" }));
    app.change_automation(&automation, json!({ "templateId": waits }));
    go_to(&app, "2027-01-05T09:00:00Z");
    eventually("the run to wait", || (app.runs()[0]["status"] == "WAITING").then_some(()));
    app.advance_with_runs_open(HOUR);
    app.polled();

    assert_eq!(ledger(&app), ["2027-01-05T09:00 STARTED", "2027-01-05T10:00 SUPPRESSED_IN_FLIGHT"]);
}

#[test]
fn a_slot_that_cannot_be_stored_keeps_its_place_and_shows_as_a_stall() {
    let app = TestApp::start_at("2027-01-05T08:30:00Z");
    let path = format!("/api/v1/automations/events/{}", schedule(&app, json!({ "cron": "0 * * * *" })));
    app.polled();
    app.database.execute("ALTER TABLE deliveries RENAME TO elsewhere");
    go_to(&app, "2027-01-05T09:00:00Z");
    app.poll_after(SECOND * 10);
    let poll = app.member().get(&path).is(200)["polls"][0].clone();
    assert_eq!((&poll["healthy"], &poll["stall"]["code"]), (&json!(false), &json!("INTERNAL")));
    assert_mentions(&poll["stall"]["since"], "09:00:00");
    assert!(ledger(&app).is_empty());

    app.database.execute("ALTER TABLE elsewhere RENAME TO deliveries");
    app.poll_after(SECOND * 10);
    assert_eq!(ledger(&app), ["2027-01-05T09:00 STARTED"]);
    assert_eq!(app.member().get(&path).is(200)["polls"][0]["stall"], Value::Null);
}

#[test]
fn a_lapsed_lease_is_taken_over_and_its_holder_can_write_nothing() {
    let app = TestApp::start_at("2027-01-05T08:30:00Z");
    schedule(&app, json!({ "cron": "0 * * * *" }));
    app.polled();
    let (store, slot) = (&app.engine.app_state.store, app.clock.now() + MINUTE * 30);
    let source = "schedule.fire".parse().unwrap();
    let claim = store.write(move |conn| Ok(polls::claim(conn, source, slot, slot + MINUTE, 1)?));
    let late = block_on(claim).unwrap().remove(0);

    go_to(&app, "2027-01-05T09:01:01Z");
    assert_eq!(ledger(&app), ["2027-01-05T09:00 STARTED"]);
    let next =
        store.write(move |conn| Ok((late.is_held(conn)?, late.release(conn)?, polls::next_due(conn)?)));
    assert_eq!(block_on(next).unwrap(), (false, (), "2027-01-05T10:00:00Z".parse().ok()));
}
