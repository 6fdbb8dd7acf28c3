//! The `approval` step.

use super::*;
use crate::support::mailpit::Mailpit;

fn ask(app: &TestApp, recorder: &Recorder, members: Value) -> String {
    let deploy = with(recorder.step("deploy"), json!({ "body": "{{payload.version}} {{steps.ask.by}}" }));
    let run = app.start_steps(json!([with(approval(), members), deploy]), json!({ "version": "v2" }));
    app.waiting(&run, "APPROVAL");
    run
}

#[test]
fn the_step_it_shows_is_found_past_notes_and_waits() {
    let app = TestApp::start();
    let deploy = with(app.recorder().step("deploy"), json!({ "body": "{{steps.plan.text}}" }));
    let run = app.start_steps(json!([approval(), note("plan", "Ship it"), wait(5), deploy]), json!({}));
    app.waiting(&run, "APPROVAL");

    assert_mentions(&app.run(&run)["steps"][0]["next"]["input"][1]["text"], "Ship it");
}

#[test]
fn it_shows_the_next_step_and_goes_on_when_a_lead_approves() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let run = ask(&app, &recorder, json!({ "message": "Ship {{payload.version}}?" }));
    let (step, path) = (&app.run(&run)["steps"][0], format!("/api/v1/runs/{run}/approve"));
    assert_eq!(step["input"][0]["text"], "Ship v2?");
    assert_mentions(&step["next"]["input"][1]["text"], "v2 [approver]");

    assert!(app.lead().get(&path).status >= 400);
    app.member().post(&path, json!({})).is(403);
    app.outsider().post(&path, json!({})).is(404);
    app.lead().post(&path, json!({ "stepId": "another" })).refuses(409, "CONFLICT");
    assert!(!has_work_due(&app));
    assert_eq!((app.open_alerts(), recorder.calls().len()), (vec!["APPROVAL".to_owned()], 0));

    app.lead().post(&path, json!({ "stepId": "ask", "comment": " Go.\r\n" })).is(200);

    assert_eq!(
        app.finished(&run)["steps"][0]["output"],
        json!({ "by": "lead@example.com", "comment": "Go." })
    );
    assert_eq!(recorder.calls()[0].body, "v2 lead@example.com");
    assert_eq!(app.open_alerts(), [""; 0]);
}

#[test]
fn named_approvers_decide_in_place_of_the_leads_and_a_rejection_cancels() {
    let app = TestApp::start();
    let recorder = app.recorder();
    for (caller, name) in [(app.member(), "member"), (app.admin(), "admin")] {
        let run = ask(&app, &recorder, json!({ "approvers": [" Member@Example.com "] }));
        app.steer(&run, "approve").is(403);

        caller.post(&format!("/api/v1/runs/{run}/reject"), json!({ "comment": "Not\0 today" })).is(200);

        assert_ended(&app.finished(&run), "CANCELLED", &format!("Rejected by {name}@example.com: Not"));
    }
    assert_eq!(recorder.calls().len(), 0);
}

#[test]
fn silence_means_what_the_step_says() {
    let app = TestApp::start();
    for (on_timeout, status) in [("reject", "CANCELLED"), ("fail", "TIMED_OUT"), ("approve", "SUCCESS")] {
        let step = with(approval(), json!({ "timeoutSeconds": 7200, "onTimeout": on_timeout }));
        let run = app.start_steps(json!([step, note("after", "")]), json!({}));
        app.waiting(&run, "APPROVAL");
        app.advance_with_runs_open(HOUR * 2 - SECOND);
        assert!(!has_work_due(&app));

        app.advance_with_runs_open(SECOND);

        assert_mentions(&app.steer(&run, "approve").refuses(409, "CONFLICT")["detail"], "has lapsed");
        assert_eq!(app.finished(&run)["status"], status);
        assert_mentions(&app.steer(&run, "reject").refuses(409, "CONFLICT")["detail"], "has lapsed");
    }
    assert_eq!(app.open_alerts(), ["RUN_FAILED"]);
}

#[test]
fn of_many_answers_at_once_exactly_one_counts() {
    let app = TestApp::start();
    let recorder = app.recorder();
    for _ in 0..5 {
        let (run, before) = (ask(&app, &recorder, json!({})), recorder.calls().len());
        let answer = |verb| app.lead().request("POST", &format!("/api/v1/runs/{run}/{verb}"), json!({}));

        let replies = send_together(["approve", "reject"].repeat(5).into_iter().map(answer));

        assert_eq!(tally(&replies), json!({ "200": 1, "CONFLICT": 9 }));
        let approved = replies.iter().step_by(2).any(|reply| reply.status == 200);
        assert_eq!(app.finished(&run)["status"], if approved { "SUCCESS" } else { "CANCELLED" });
        assert_eq!(recorder.calls().len() - before, usize::from(approved));
    }
}

#[test]
#[ignore = "needs Mailpit"]
fn approvers_are_mailed_a_link_to_the_run() {
    let (app, mailpit) = (TestApp::start(), Mailpit::start());
    app.connect("smtp", mailpit.config());
    let recorder = app.recorder();
    for (n, (approvers, to)) in
        [(json!([]), "lead"), (json!(["member@example.com"]), "member")].into_iter().enumerate()
    {
        let run =
            ask(&app, &recorder, json!({ "approvers": approvers, "message": "Ship {{payload.version}}?" }));

        let letter = eventually("the mail", || mailpit.letters().into_iter().nth(n)).parsed;

        assert_eq!(column(&letter["To"], "Address"), json!([format!("{to}@example.com")]));
        assert_mentions(&letter["Subject"], "is waiting for approval");
        for part in ["Ship v2?", "Next: deploy", &format!("{}/runs/{run}", app.url)] {
            assert_mentions(&letter["Text"], part);
        }
    }
}

#[test]
#[ignore = "needs Mailpit"]
fn an_approver_who_also_gets_the_teams_alerts_gets_one_mail() {
    let (app, mailpit) = (TestApp::start(), Mailpit::start());
    app.connect("smtp", mailpit.config());
    let destination = json!({ "kind": "email", "target": "Lead@example.com, lead@example.com" });
    app.lead().put(&format!("/api/v1/teams/{}/alert-destination", app.cast.team), destination).is(200);
    let approvers = json!(["lead@example.com", "member@example.com", "MEMBER@example.com"]);

    ask(&app, &app.recorder(), json!({ "approvers": approvers }));

    let letters = eventually("both mails", || Some(mailpit.letters()).filter(|letters| letters.len() == 2));
    let mut recipients = Vec::from_iter(letters.iter().map(|letter| column(&letter.parsed["To"], "Address")));
    recipients.sort_by_key(Value::to_string);
    assert_eq!(recipients, [json!(["lead@example.com"]), json!(["member@example.com"])]);
}
