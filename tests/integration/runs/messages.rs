//! The `email` and `slack.message` steps, and trying an integration's connection.

use super::*;
use crate::support::mailpit::Mailpit;
use crate::support::slack_api::{FakeSlack, Mishap};

fn trial(app: &TestApp, kind: &str) -> Value {
    app.admin().post(&format!("/api/v1/integrations/{kind}/test"), json!({})).is(200)
}

#[test]
fn a_slack_message_is_escaped_and_can_be_answered_in_its_thread() {
    let app = TestApp::start();
    let slack = app.slack_api();
    let reply = with(
        slack_post("Deploys", "More"),
        json!({ "id": "reply", "channel": "deploys", "threadTs": "{{steps.post.ts}}" }),
    );

    let run = app.run_steps(
        json!([slack_post("#deploys", "*New* {{payload.title}}"), reply]),
        json!({ "title": "<!channel> & co" }),
    );

    assert_succeeded(&run);
    let messages = slack.messages();
    assert_eq!(messages[0]["text"], "*New* &lt;!channel&gt; &amp; co");
    assert_eq!(messages[1]["thread_ts"], messages[0]["ts"]);
}

#[test]
fn a_post_is_tried_again_only_when_it_is_known_not_to_have_happened() {
    let app = TestApp::start();
    let slack = app.slack_api();
    slack.script([Mishap::RateLimited(30), Mishap::LostAnswer, Mishap::Error("is_archived")]);
    let automation = app.doing(json!([slack_post("#deploys", "Hello")]), json!({}));
    let run = app.start_run(&automation, json!({}));

    app.waiting(&run, "RETRY");
    app.advance_with_runs_open(SECOND * 30);
    app.waiting(&run, "OUTCOME_UNKNOWN");
    app.advance_with_runs_open(DAY);
    assert!(!has_work_due(&app));
    app.steer(&run, "confirm-step").is(200);

    assert_eq!(app.finished(&run)["usage"]["externalWrites"], 1);
    assert_ended(&app.finished(&app.start_run(&automation, json!({}))), "FAILED", "archived");
    assert_eq!(slack.messages().len(), 1);
}

#[test]
fn a_step_whose_service_is_not_connected_says_so() {
    let app = TestApp::start();
    app.set("grants.slackChannels", json!(["*"]));
    let mail =
        json!({ "id": "mail", "kind": "email", "to": "lead@example.com", "subject": "Hello", "body": "" });
    for step in [mail, slack_post("#deploys", "Hello"), ai::step(json!({}))] {
        let refusal = ask_for_run(&app, &app.doing(json!([step]), json!({}))).refuses(409, "CANNOT_FINISH");
        assert_mentions(&refusal["detail"], "not connected");
    }
}

#[test]
#[ignore = "needs Mailpit"]
fn mail_arrives_with_its_cause_and_no_header_of_the_senders() {
    let (app, mailpit) = (TestApp::start(), Mailpit::start());
    app.connect("smtp", mailpit.config());
    app.set("grants.mailRecipients", json!(["@example.org"]));
    assert_eq!(trial(&app, "smtp")["ok"], true);
    let to = ["member@example.com", "{{payload.to}}"];
    let step = json!({ "id": "mail", "kind": "email", "to": to, "subject": "Re: {{payload.title}}", "body": "{{payload.title}}" });

    let run = app
        .run_steps(json!([step]), json!({ "to": "Ops@Example.org", "title": "Größe\r\nBcc: x@example.net" }));

    assert_succeeded(&run);
    let letters = mailpit.letters();
    let [letter] = letters.as_slice() else { panic!("{} letters", letters.len()) };
    assert_eq!(column(&letter.parsed["To"], "Address"), json!(["member@example.com", "ops@example.org"]));
    assert_mentions(&letter.parsed["Subject"], "Re: Größe");
    assert_eq!(letter.parsed["Bcc"].as_array().map_or(0, Vec::len), 0);
    assert!(letter.header("x-sluicegate-cause").unwrap().contains(&id(&run)));
}

#[test]
fn a_connection_is_tried_without_sending_anything() {
    let app = TestApp::start();
    assert_mentions(&trial(&app, "slack")["message"], "not connected");
    let (slack, [anthropic, openai]) =
        (app.slack_api(), ai::PROVIDERS.map(|provider| ai::connect(&app, provider)));

    for (kind, config) in
        [("slack", slack.config()), ("anthropic", anthropic.config()), ("openai", openai.config())]
    {
        // Without a secret, the stored one stays.
        app.connect(kind, config.clone());
        assert_eq!(trial(&app, kind)["ok"], true, "{kind}");
        app.connect(kind, with(config, json!({ "secret": "a-wrong-secret" })));
        let failed = trial(&app, kind);
        assert!(failed["ok"] == false && !failed.to_string().contains("a-wrong-secret"), "{failed}");
    }
    assert_eq!(slack.messages().len() + anthropic.requests().len() + openai.requests().len(), 0);
}

#[test]
fn a_stored_secret_is_never_shown_and_never_follows_a_new_address() {
    let (app, elsewhere) = (TestApp::start(), FakeSlack::start());
    let _slack = app.slack_api();

    let moved = app.admin().put("/api/v1/integrations/slack", elsewhere.config());

    assert_mentions(&moved.refuses(400, "INVALID_REQUEST")["detail"], "address has changed");
    assert!(!app.admin().get("/api/v1/integrations").text.contains(FakeSlack::TOKEN));
    assert!(!app.lead().get("/api/v1/integrations").text.contains("baseUrl"));
}
