//! The templates that every server has.

use super::*;
use crate::support::mailpit::Mailpit;

const NOTIFY: &str = "tpl_00000000000001notify";
const RUN_COMMAND: &str = "tpl_0000000000002command";

fn starting(app: &TestApp, template: &str, options: Value) -> Reply {
    app.try_automation(
        json!({ "teamId": app.cast.team, "source": "api.call", "templateId": template, "inputs": options }),
    )
}

fn run_of(app: &TestApp, template: &str, options: Value) -> Value {
    app.finished(
        &app.start_run(&id(&starting(app, template, options).is(201)), json!({ "payload": { "n": 1 } })),
    )
}

#[test]
fn notify_posts_to_a_granted_channel() {
    let app = TestApp::start();
    let slack = app.slack_api();
    assert_eq!(starting(&app, NOTIFY, json!({ "slackChannel": "#board" })).outcome(), "NOT_GRANTED");
    assert_eq!(run_of(&app, NOTIFY, json!({}))["status"], "SKIPPED");

    let run = run_of(&app, NOTIFY, json!({ "slackChannel": "#deploys" }));

    assert_succeeded(&run);
    assert_mentions(&slack.messages()[0]["text"], &format!("/runs/{}", id(&run)));
}

#[test]
#[ignore = "needs Mailpit"]
fn notify_mails() {
    let (app, mailpit) = (TestApp::start(), Mailpit::start());
    app.connect("smtp", mailpit.config());

    let run = run_of(&app, NOTIFY, json!({ "mailTo": "member@example.com" }));

    assert_mentions(&mailpit.letters()[0].parsed["Text"], &id(&run));
}

#[test]
fn run_command_runs_a_granted_command_and_reports() {
    let app = TestApp::start();
    let (slack, name) = (app.slack_api(), app.script("cat", json!({}))["command"].clone());
    assert_eq!(starting(&app, RUN_COMMAND, json!({ "command": "unknown" })).outcome(), "NOT_GRANTED");

    let run = run_of(&app, RUN_COMMAND, json!({ "command": name, "slackChannel": "#deploys" }));

    assert_eq!(run["steps"][0]["output"]["json"]["payload"], json!({ "n": 1 }), "{run}");
    assert_mentions(&slack.messages()[0]["text"], text(&name));
}

#[test]
fn a_trigger_gives_its_prompt_to_the_agent_in_its_workspace() {
    let app = TestApp::start();
    app.admin().post("/api/v1/workspaces", json!({ "name": "shop" })).is(201);
    let path = format!("/api/services/{}/triggers", app.service(json!({ "allowedWorkspaces": ["shop"] })));
    let draft = json!({ "name": "Fix", "source": "generic", "workspace": "shop", "template": "Fix {{payload.bug}}." });
    let trigger = app.endpoint(&path, draft);
    let job = |bug: &str| {
        app.finished(text(&trigger.generic(json!({ "bug": bug }).to_string()).send().is(202)["job_id"]))
    };
    let refusal = trigger.generic(r#"{"bug": "the first"}"#).send().refuses(409, "CANNOT_FINISH");
    assert_mentions(&refusal["detail"], "agent.command");

    app.trust_as_agent(&app.script("touch here; cat", json!({})));

    assert_mentions(&job("the cart")["steps"][0]["output"]["json"]["input"], "the cart");
    assert!(app.database.directory().join("workspaces/shop/here").exists());
}
