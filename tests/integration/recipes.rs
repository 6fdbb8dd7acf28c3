//! Each recipe, from its card to a run, with nothing typed.

use crate::git_hosts::label;
use crate::pages::tab::{Page, Tab, destination};
use crate::support::github::FakeGithub;
use crate::support::*;

/// The form that the recipe fills in for this owner.
fn open(tab: &Tab, recipe: &str, owner: &str) -> Page {
    let address = format!("/admin/automations/new?recipe={recipe}");
    assert!(tab.open("/admin/automations/new").attributes(".recipes a", "href").contains(&address));
    if recipe == "label-to-pull-request" {
        return tab.open(&format!("{address}&{owner}"));
    }
    assert!(tab.open(&address).attributes("[name=owner] option", "value").contains(&owner.to_owned()));
    tab.open(destination(&tab.get(&format!("{address}&continue=true&owner={}", owner.replace('=', "%3D")))))
}

fn missing(page: &Page) -> Vec<String> {
    page.texts(".needs li").into_iter().filter(|need| need.contains("Missing")).collect()
}

/// Checks what it lacks at first, sets that up, and saves the form as it then is.
#[track_caller]
fn follow<T>(app: &TestApp, recipe: &str, owner: &str, lacks: &[&str], set_up: impl FnOnce() -> T) -> T {
    let tab = Tab::of(app, &app.cast.lead.email);
    let lacking = missing(&open(&tab, recipe, owner));
    assert!(
        lacking.len() == lacks.len() && lacking.iter().zip(lacks).all(|(line, part)| line.contains(part)),
        "{lacking:?}"
    );
    let made = set_up();
    let page = open(&tab, recipe, owner);
    assert_eq!(missing(&page), [""; 0]);
    tab.submit(&page.form_in("#editor").set("do", "save")).is(303);
    made
}

fn team(app: &TestApp) -> String {
    format!("teamId={}", app.cast.team)
}

#[track_caller]
fn assert_ran(app: &TestApp) {
    let run = app.only_run();
    assert_eq!(run["status"], "SUCCESS", "{run:#}");
    assert!(app.run_log(&id(&run)).contains("it ran"));
}

#[test]
fn a_ci_failure_reaches_slack() {
    let app = TestApp::start();
    let repository = app.repository();
    let slack = follow(
        &app,
        "ci-to-slack",
        &format!("connectionId={}", repository.id),
        &["Slack", "A channel"],
        || {
            let slack = app.slack_api();
            app.set("grants.slackChannels", json!(["#deploys"]));
            slack
        },
    );
    assert_eq!(repository.fail(1, "topic", "a").outcome(), "ignored");
    repository.fail(2, "main", "b").is(202);

    assert_eq!(app.only_run()["status"], "SUCCESS");
    assert_mentions(&slack.messages()[0]["text"], "CI failure to Slack");
}

#[test]
#[ignore = "needs git"]
fn a_label_becomes_a_draft_pull_request() {
    let (app, github) = (TestApp::start(), FakeGithub::start());
    let (repository, member) = (github.registered(&app), github.link(&app, &app.cast.member.id, ("dev", 1)));
    github.fill();
    follow(
        &app,
        "label-to-pull-request",
        &format!("connectionId={}", repository.id),
        &["coding agent"],
        || {
            app.trust_as_agent(&app.script("echo mended > app.txt; echo it ran", json!({})));
            app.set("github.issueLabelAutomationsEnabled", json!(true));
        },
    );
    label(&repository, &member, (3, 0), "agent").is(202);

    eventually("the run", || app.runs().pop());
    assert_ran(&app);
    assert!(github.branches().iter().any(|branch| branch.starts_with("auto/issue-3")));
}

#[test]
fn a_push_deploys() {
    let app = TestApp::start();
    let repository = app.repository();
    follow(&app, "deploy-on-push", &team(&app), &["A command"], || app.script("echo it ran", json!({})));
    for branch in ["topic", "main"] {
        repository.github("push", fixtures::push(branch, branch).to_string()).send().is(202);
    }

    assert_ran(&app);
    let saved = app.lead().items("/api/v1/automations").remove(0);
    assert_eq!((&saved["oneAtATime"], &saved["whenLimited"]), (&json!(true), &json!("latest")));
}

#[test]
fn an_alert_runs_its_runbook_once_approved() {
    let app = TestApp::start();
    let endpoint = follow(&app, "alert-to-runbook", &team(&app), &["An endpoint", "A command"], || {
        app.script("echo it ran", json!({}));
        app.event_endpoint(json!({ "preset": "alertmanager" }))
    });
    let alert = json!({ "status": "firing", "fingerprint": "f1", "startsAt": "2026-03-10T11:00:00Z", "labels": { "alertname": "DiskFull" } });
    let run =
        text(&endpoint.bearer(json!({ "alerts": [alert] }).to_string()).send().json["runId"]).to_owned();

    app.waiting(&run, "APPROVAL");
    assert_eq!(app.run_log(&run), "");
    app.steer(&run, "approve").is(200);
    assert_ran(&app);
}

#[test]
fn the_nightly_job_runs_at_two() {
    let app = TestApp::start();
    follow(&app, "nightly-job", &team(&app), &["A command"], || app.script("echo it ran", json!({})));
    app.poll_after(13 * HOUR);
    assert_eq!(app.runs().len(), 0);

    app.poll_after(HOUR + SECOND);
    assert_ran(&app);
}

#[test]
fn a_slack_command_reaches_the_agent() {
    let app = TestApp::start();
    let tab = Tab::of(&app, &app.cast.lead.email);
    assert!(open(&tab, "slack-command", &team(&app)).text(".notice-warn").contains("no coding agent"));
    app.trust_as_agent(&app.script("cat; echo it ran", json!({})));
    tab.submit(
        &open(&tab, "slack-command", &team(&app)).form("/triggers/new").set("secret", "issued-by-slack"),
    )
    .is(200);

    let trigger = Endpoint::of(app.lead().items("/api/v1/endpoints").remove(0), &app.clock)
        .with_secret("issued-by-slack");
    let typed = "command=%2Fask&text=why+so+slow&user_id=U1&user_name=ann&channel_id=C1&channel_name=ops&trigger_id=1.2";
    trigger.slack(typed).form_encoded().send().is(200);

    assert_ran(&app);
    assert!(app.run_log(&id(&app.only_run())).contains("why so slow"));
}

#[test]
fn an_open_recipe_notices_what_is_set_up_meanwhile() {
    let app = TestApp::start();
    app.set("workflow.inboundEventsEnabled", json!(true));
    let tab = Tab::of(&app, &app.cast.lead.email);
    let page = open(&tab, "alert-to-runbook", &team(&app));
    let poll =
        || tab.send(&tab.posting(&page.form_in("#editor").set("do", "poll")).header("hx-request", "true"));
    assert_eq!(
        (missing(&page).len(), page.texts("[hx-trigger='every 3s']").len(), poll().status),
        (2, 1, 204)
    );

    let command = app.script("true", json!({}))["command"].clone();
    let endpoint = app.event_endpoint(json!({ "preset": "alertmanager" }));

    let redrawn = Page::of(&poll(), 200);
    assert_eq!((missing(&redrawn).len(), redrawn.texts("[hx-trigger='every 3s']").len()), (0, 0));
    tab.submit(&redrawn.form_in("#editor").set("do", "save")).is(303);
    let saved = app.lead().items("/api/v1/automations").remove(0);
    assert_eq!(saved["inputs"]["command"], command);
    assert_eq!(
        (&saved["filters"]["endpointId"], &saved["filters"]["eventTypes"]),
        (&json!(endpoint.id), &json!(["firing"]))
    );
}

#[test]
fn a_notification_with_nobody_to_tell_is_not_saved() {
    let app = TestApp::start();
    let (_slack, tab) = (app.slack_api(), Tab::of(&app, &app.cast.lead.email));
    app.set("grants.slackChannels", json!(["*"]));
    let page = open(&tab, "ci-to-slack", &format!("connectionId={}", app.repository().id));

    let refused = Page::of(&tab.submit(&page.form_in("#editor").set("do", "save")), 422);

    assert_eq!(refused.attributes("[aria-invalid=true]", "name"), ["inputs.slackChannel"]);
    assert!(refused.text("#editor").contains("Set “Slack channel” or “Mail to”."));
    tab.submit(&refused.form_in("#editor").set("inputs.slackChannel", "#ci").set("do", "save")).is(303);
}
