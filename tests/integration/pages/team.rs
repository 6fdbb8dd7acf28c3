//! A team's grants, secrets, alert destination, callback endpoints and pause.

use super::tab::{Page, Tab, destination};
use crate::support::slack_api::FakeSlack;
use crate::support::*;

fn of_team(app: &TestApp, tab: &str) -> String {
    format!("/teams/{}/{tab}", app.cast.team)
}

#[track_caller]
fn await_badge(tab: &Tab, path: &str, words: &str) -> Page {
    eventually(words, || Some(tab.open(path)).filter(|page| page.text("h1 .badge") == words))
}

#[test]
fn an_admin_grants_and_what_is_untouched_stays_inherited() {
    let app = TestApp::start();
    let command = json!({ "name": "deploy", "argv": ["true"], "teamIds": [app.cast.other_team] });
    app.admin().post("/api/v1/commands", command).is(201);
    app.set("grants.workspaces", json!(["*"]));
    let (admin, path) = (Tab::of(&app, "admin@example.com"), of_team(&app, "grants"));
    let form = || admin.open(&path).form(&path);
    let teams_granted = || app.admin().items("/api/v1/commands")[0]["teamIds"].as_array().unwrap().len();

    let refused =
        Page::of(&admin.submit(&form().set("commands", "deploy").set("channels", &"x".repeat(500))), 422);
    assert_eq!(refused.attributes("[aria-invalid=true]", "name"), ["channels"]);
    assert_eq!((refused.form(&path).value("commands"), teams_granted()), (Some("deploy"), 1));

    admin
        .submit(&form().set("commands", "deploy").set("channels", " #deploys\r\n\r\n#alerts, #deploys"))
        .is(303);
    let shown = Tab::of(&app, "member@example.com").open(&path).texts(".facts .tag");
    assert_eq!(shown, ["deploy", "*", "#deploys", "#alerts"]);
    let workspaces = format!("/api/v1/settings/grants.workspaces?teamId={}", app.cast.team);
    assert_eq!(app.admin().get(&workspaces).is(200)["origin"], "GLOBAL");

    let audit = app.admin().items("/api/v1/audit");
    admin.submit(&form()).is(303);
    assert_eq!((app.admin().items("/api/v1/audit"), teams_granted()), (audit, 2));
    admin.submit(&form().set("commands", "")).is(303);
    assert_eq!(app.admin().items("/api/v1/commands")[0]["teamIds"], json!([app.cast.other_team]));
}

#[test]
fn a_replaced_secret_is_what_steps_send_and_is_never_shown() {
    let app = TestApp::start();
    let (recorder, tab, path) = (app.recorder(), Tab::of(&app, "lead@example.com"), of_team(&app, "secrets"));
    let form = || tab.open(&path).form(&path).set("name", "TOKEN").set("value", "first-value");
    let refused = Page::of(&tab.submit(&form().set("origin", "example.com")), 422);
    assert_eq!(refused.attributes("[aria-invalid=true]", "name"), ["origin"]);
    tab.submit(&form().set("origin", &recorder.url)).is(303);

    let replace = tab.open(&path).attributes("a[title=Replace]", "href").remove(0);
    tab.submit(&tab.open(&replace).form(&path).set("value", "second-value")).is(303);

    let step = with(recorder.step("call"), json!({ "headers": { "X-Token": "{{secrets.TOKEN}}" } }));
    app.start_run(&app.on_demand(&app.template(json!({ "steps": [step] }))), json!({}));
    assert_eq!(recorder.await_calls(1)[0].header("x-token"), "second-value");
    assert!(!tab.get(&replace).text.contains("second-value"));
    let delete = tab.open(&path).attributes("form[action$='/delete']", "action").remove(0);
    let asked = Page::of(&tab.submit(&tab.open(&path).form(&delete)), 409);
    assert!(asked.text("#warning").contains("no secret called TOKEN"));
    tab.submit(&asked.form(&delete)).is(303);
    assert_eq!(tab.open(&path).text(".empty h2"), "No secrets yet");
}

#[test]
fn a_test_alert_shows_why_it_failed_and_can_be_sent_again() {
    let app = TestApp::start();
    let (recorder, tab, path) = (app.recorder(), Tab::of(&app, "lead@example.com"), of_team(&app, "alerts"));
    recorder.script([Answer::status(503)]);
    let form = || tab.open(&path).form(&path);
    tab.submit(&form().set("kind", "webhook").set("webhook", &format!("{}/private-path", recorder.url)))
        .is(303);
    tab.submit(&form()).is(303);
    assert!(!tab.get(&path).text.contains("private-path"));

    let sent = tab.submit(&tab.open(&path).form(&format!("{path}/test")));
    let message = destination(&sent);
    let failed = await_badge(&tab, message, "Retrying");
    assert!(failed.text(".timeline .tone-bad").contains("503"));
    tab.submit(&failed.form(&format!("{message}/redeliver"))).is(303);

    assert_eq!(await_badge(&tab, message, "Delivered").texts(".timeline h3"), ["Failed", "Delivered"]);
    assert_eq!(recorder.paths(), ["/private-path"; 2]);
    let listed =
        |status| tab.open(&of_team(&app, &format!("messages?status={status}"))).texts("#list .row").len();
    assert_eq!([listed("DELIVERED"), listed("DEAD")], [1, 0]);
}

#[test]
fn alerts_go_only_to_a_granted_channel() {
    let (app, slack) = (TestApp::start(), FakeSlack::start());
    app.admin()
        .put("/api/v1/integrations/slack", with(slack.config(), json!({ "secret": FakeSlack::TOKEN })))
        .is(200);
    let (tab, path) = (Tab::of(&app, "lead@example.com"), of_team(&app, "alerts"));
    let form = tab.open(&path).form(&path).set("slack", "#deploys");

    assert_eq!(Page::of(&tab.submit(&form), 422).attributes("[aria-invalid=true]", "name"), ["slack"]);
    app.set("grants.slackChannels", json!(["deploys"]));
    tab.submit(&form).is(303);

    await_badge(&tab, destination(&tab.submit(&tab.open(&path).form(&format!("{path}/test")))), "Delivered");
    assert_eq!(slack.messages().len(), 1);
    tab.submit(&tab.open(&path).form(&format!("{path}/remove"))).is(303);
    assert_eq!(tab.open(&path).text(".card h2"), "No destination yet");
}

#[test]
fn a_callback_asked_for_as_the_page_says_is_signed_with_the_secrets_it_showed() {
    let app = TestApp::start();
    let (recorder, tab, path) =
        (app.recorder(), Tab::of(&app, "lead@example.com"), of_team(&app, "callbacks"));
    let form =
        tab.open(&path).form(&path).set("name", "Tracker").set("url", &recorder.url).set("launches", "true");
    let made = tab.submit(&form);
    let (own, first) = (made.header("hx-replace-url").unwrap(), Page::of(&made, 200).text("#secret code"));
    let second =
        Page::of(&tab.submit(&tab.open(own).form(&format!("{own}/rotate"))), 200).text("#secret code");
    tab.submit(&tab.open(own).form(own)).is(303);

    let asking = tab.open(own).text(".steps .code code");
    let webhook = app.webhook(&app.template(json!({})));
    assert!(webhook.unsigned(format!("{{{asking}}}")).send().status < 300);

    let call = recorder.await_calls(1).remove(0);
    for secret in [&first, &second] {
        let signer = webhook.with_secret(secret);
        let signature = signer.hex(&format!("{}.", signer.seconds()), call.body.to_string());
        assert!(call.header("x-autoswe-signature").contains(&format!("v1={signature}")));
        assert!(!tab.get(own).text.contains(secret));
    }
    let message = tab.open(own).attributes(".rows a.row-link", "href").remove(0);
    assert!(await_badge(&tab, &message, "Delivered").text(".code").contains("\"ticket\": 42"));
}

#[test]
fn a_lead_pauses_and_resumes_the_team_from_any_tab() {
    let app = TestApp::start();
    let (tab, path) = (Tab::of(&app, "lead@example.com"), of_team(&app, "secrets"));
    let press =
        |action: &str| tab.submit(&tab.open(&path).form_in(&format!(".page-header form[action='{action}']")));

    assert_eq!(destination(&press("/pause")), path);
    assert_eq!(app.lead().items("/api/v1/pauses")[0]["teamId"], app.cast.team);
    press("/resume").is(303);
    assert!(app.lead().items("/api/v1/pauses").is_empty());
}
