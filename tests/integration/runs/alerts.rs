//! Alerts, and where a team's go.

use super::*;
use crate::support::mailpit::Mailpit;

fn destination(app: &TestApp) -> String {
    format!("/api/v1/teams/{}/alert-destination", app.cast.team)
}

fn send_to(app: &TestApp, kind: &str, target: &str) -> Reply {
    app.lead().put(&destination(app), json!({ "kind": kind, "target": target }))
}

/// Returns once the alert's message is due.
fn reach_cap(app: &TestApp, name: &str) -> String {
    let members = json!({ "name": name, "maxRunsPerDay": 1, "whenLimited": "drop" });
    let automation = app.doing(json!([note("note", "")]), members);
    (0..4).for_each(|_| drop(ask_for_run(app, &automation)));
    app.advance(SECOND * 6);
    automation
}

#[test]
fn a_cap_is_told_once_a_day_to_its_team_alone() {
    let app = TestApp::start();
    let automation = reach_cap(&app, "Deploy");
    let alerts = app.member().items("/api/v1/alerts");
    assert_eq!(column(&alerts.clone().into(), "path"), json!([format!("/admin/automations/{automation}")]));
    assert_eq!(app.outsider().items("/api/v1/alerts").len(), 0);

    let dismiss = format!("/api/v1/alerts/{}/dismiss", id(&alerts[0]));
    app.member().post(&dismiss, json!({})).is(403);
    app.lead().post(&dismiss, json!({})).is(204);
    ask_for_run(&app, &automation).is(200);
    assert_eq!(app.open_alerts(), ["DROPPED"]);

    app.advance(HOUR * 13);
    ask_for_run(&app, &automation).is(200);
    assert_eq!(app.open_alerts(), ["DAILY_CAP", "DROPPED"]);
}

#[test]
fn alerts_go_to_a_webhook_whose_path_is_never_shown() {
    let app = TestApp::start();
    let recorder = app.recorder();
    let saved = send_to(&app, "webhook", &format!("{}/hooks/token", recorder.url)).is(200);
    assert_eq!(saved["label"], recorder.url);

    app.lead().post(&format!("{}/test", destination(&app)), json!({})).is(202);
    recorder.await_calls(1);
    let run = app.start_steps(json!([approval()]), json!({}));

    let call = &recorder.await_calls(2)[1];
    assert_eq!(
        (call.path.as_str(), text(&call.body["url"])),
        ("/hooks/token", &*format!("{}/runs/{run}", app.url))
    );
    assert_mentions(&call.body["text"], "is waiting for approval");
}

#[test]
fn alerts_go_to_a_slack_channel_only_while_it_is_granted() {
    let app = TestApp::start();
    send_to(&app, "slack", "#deploys").refuses(409, "CONFLICT");
    let slack = app.slack_api();
    assert_eq!(send_to(&app, "slack", "#board").outcome(), "NOT_GRANTED");
    send_to(&app, "slack", "#deploys").is(200);

    reach_cap(&app, "<!channel>");
    let message = eventually("the alert", || slack.messages().pop());
    assert_mentions(&message["text"], "&lt;!channel&gt; has reached its daily cap");

    app.set("grants.slackChannels", json!([]));
    reach_cap(&app, "Later");
    let attempt = callbacks::after_attempts(&app, 1)["attempts"][0].clone();
    assert_eq!(slack.messages().len(), 1);
    assert_mentions(&attempt["error"], "not granted");
}

#[test]
#[ignore = "needs Mailpit"]
fn alerts_go_by_mail() {
    let (app, mailpit) = (TestApp::start(), Mailpit::start());
    app.connect("smtp", mailpit.config());
    assert_eq!(send_to(&app, "email", "outsider@example.com").outcome(), "NOT_GRANTED");
    send_to(&app, "email", "Member@example.com; lead@example.com").is(200);

    reach_cap(&app, "Deploy");

    let letter = eventually("the mail", || mailpit.letters().pop()).parsed;
    assert_eq!(letter["Subject"], "Deploy has reached its daily cap.");
    assert_eq!(letter["To"].as_array().unwrap().len(), 2);
}
