//! Pausing an automation, a team or everything.

use super::holding::{Line, outcomes, pass, started};
use super::*;

#[test]
fn pausing_everything_stops_the_next_step_of_every_run() {
    let app = TestApp::start();
    let (recorder, command) = (app.recorder(), app.held_command("", json!({})));
    recorder.script([Answer::held()]);
    let firsts = [recorder.step("first"), command.step.clone(), wait(5), approval(), approval()];
    let runs = firsts.map(|first| app.start_steps(json!([first, recorder.step("next")]), json!({})));
    recorder.await_calls(1);
    command.await_starts(1);
    runs[2..]
        .iter()
        .zip(["TIMER", "APPROVAL", "APPROVAL"])
        .for_each(|(run, what)| drop(app.waiting(run, what)));

    app.lead().post("/api/v1/pause", json!({})).is(403);
    app.admin().post("/api/v1/pause", json!({})).is(200);
    recorder.release();
    command.release_all();
    app.advance_with_runs_open(SECOND * 5);
    runs[3..].iter().for_each(|run| drop(app.steer(run, "approve").is(200)));

    runs.iter().for_each(|run| drop(app.waiting(run, "PAUSE")));
    app.steer(&runs[4], "cancel").is(200);
    assert_eq!(app.finished(&runs[4])["status"], "CANCELLED");
    assert_eq!(recorder.paths(), ["/first"]);

    app.advance_with_runs_open(DAY * 7);
    app.admin().post("/api/v1/resume", json!({})).is(204);
    runs[..4].iter().for_each(|run| assert_succeeded(&app.finished(run)));
    assert_eq!((recorder.calls().len(), command.starts().len()), (5, 1));
}

#[test]
fn a_pause_holds_the_arrivals_it_covers_until_every_pause_over_them_has_ended() {
    let app = TestApp::start();
    let (line, beside) = (Line::new(&app, json!({})), Line::new(&app, json!({})));
    let (own, team) = (json!({ "automationId": line.automation }), json!({ "teamId": app.cast.team }));
    app.member().post("/api/v1/pause", own.clone()).is(403);
    app.admin().post("/api/v1/pause", json!({ "teamId": app.cast.other_team })).is(200);
    app.lead().post("/api/v1/pause", own.clone()).is(200);
    assert_eq!([line.emit(&app, "A").outcome(), beside.emit(&app, "X").outcome()], ["HELD", "STARTED"]);
    pass(&app, 7);

    app.lead().post("/api/v1/pause", team.clone()).is(200);
    assert_mentions(&beside.emit(&app, "Y").is(202)["reason"], "The team was paused by lead@example.com");
    line.emit(&app, "B").is(202);
    assert_eq!(app.member().items("/api/v1/pauses").len(), 2);
    assert_eq!(
        column(&app.member().items("/api/v1/holds").into(), "heldFor"),
        json!(["PAUSE", "PAUSE", "PAUSE"])
    );

    for (scope, expected) in [(team, &["X", "Y"][..]), (own, &["X", "Y", "A", "B"])] {
        app.lead().post("/api/v1/resume", scope).is(204);
        pass(&app, 0);
        assert_eq!(started(&app), expected);
    }
}

#[test]
fn what_a_pause_held_still_passes_every_guard() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({ "maxRunsPerDay": 2, "whenLimited": "drop" }));
    app.admin().post("/api/v1/pause", json!({})).is(200);
    ["A", "B", "C"].iter().for_each(|id| drop(line.emit(&app, id).is(202)));

    app.admin().post("/api/v1/resume", json!({})).is(204);

    pass(&app, 0);
    assert_eq!(outcomes(&app), ["STARTED", "STARTED", "SUPPRESSED_DAILY_CAP"]);
}

#[test]
fn the_command_line_pauses_and_resumes_a_running_server() {
    let server = Process::start();
    let automation = server.doing(json!([note("note", "")]), json!({ "name": "Deploy" }));
    let said = |arguments: &[&str]| {
        let output = command(&server.database).args(arguments).output().unwrap();
        String::from_utf8(if output.status.success() { output.stdout } else { output.stderr }).unwrap()
    };
    assert!(said(&["pause", "--team", "nobody"]).contains("there is no team called nobody"));

    for flags in [&[][..], &["--team", &server.cast.team], &["--automation", " deploy "]] {
        assert!(said(&[&["pause"], flags].concat()).contains("is paused"));
        let held = ask_for_run(&server, &automation).is(202);
        assert_eq!(held["outcome"], "HELD");

        assert_eq!(said(&[&["resume"], flags].concat()), "Nothing is paused.\n");
        let run =
            eventually("a run", || server.decision(&held["decisionId"])["runId"].as_str().map(str::to_owned));
        assert_succeeded(&server.finished(&run));
    }
}
