//! Connecting, trying, changing and disconnecting the outside services.

use sluicegate::domain::integration::Provider;
use sluicegate::domain::text::plain;

use super::tab::{Form, Page, Tab};
use crate::support::mailpit::Mailpit;
use crate::support::model_api::FakeModel;
use crate::support::slack_api::FakeSlack;
use crate::support::*;

fn form_of(tab: &Tab, kind: &str, typed: &Value) -> Form {
    let path = format!("/integrations/{kind}");
    let fields = typed.as_object().unwrap().iter();
    fields.fold(tab.open(&path).form(&path), |form, (name, value)| form.set(name, &plain(value)))
}

#[track_caller]
fn passes_its_test(tab: &Tab, kind: &str) -> bool {
    let pressed = tab.open("/integrations").form(&format!("/integrations/{kind}/test"));
    let results =
        Page::of(&tab.submit(&pressed), 200).attributes(&format!("#integration-{kind} .notice"), "class");
    results[0].contains("notice-success")
}

#[test]
fn a_secret_is_tried_kept_by_a_blank_field_and_never_shown() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    let (slack, anthropic, openai) =
        (FakeSlack::start(), FakeModel::start(Provider::Anthropic), FakeModel::start(Provider::OpenAi));

    for (kind, config, secret) in [
        ("slack", slack.config(), FakeSlack::TOKEN),
        ("anthropic", anthropic.config(), FakeModel::KEY),
        ("openai", openai.config(), FakeModel::KEY),
    ] {
        let path = format!("/integrations/{kind}");
        tab.submit(&form_of(&tab, kind, &config).set("secret", "wrong")).is(303);
        assert!(!passes_its_test(&tab, kind), "{kind}");

        tab.submit(&form_of(&tab, kind, &json!({ "secret": format!(" {secret} ") }))).is(303);
        tab.submit(&form_of(&tab, kind, &json!({}))).is(303);
        assert!(passes_its_test(&tab, kind), "{kind}");
        assert!([path.as_str(), "/integrations"].iter().all(|page| !tab.get(page).text.contains(secret)));

        let moved = json!({ "baseUrl": format!("{}/elsewhere", text(&config["baseUrl"])) });
        let refused = Page::of(&tab.submit(&form_of(&tab, kind, &moved)), 422);
        assert_eq!(refused.attributes("[aria-invalid=true]", "name"), ["secret"]);

        tab.submit(&tab.open(&path).form(&format!("{path}/disconnect"))).is(303);
        assert_eq!(tab.open("/integrations").text(&format!("#integration-{kind} .badge")), "Not connected");
    }
}

#[test]
fn mail_names_the_field_at_fault_and_can_forget_its_password() {
    let app = TestApp::start();
    let tab = Tab::of(&app, "admin@example.com");
    let good =
        json!({ "host": "127.0.0.1", "from": "gate@example.com", "username": "gate", "secret": "hunter2" });
    for (field, wrong) in [("host", " "), ("host", "a b"), ("port", "70000"), ("from", "nobody")] {
        let page = Page::of(&tab.submit(&form_of(&tab, "smtp", &good).set(field, wrong)), 422);
        assert_eq!(page.attributes("[aria-invalid=true]", "name"), [field]);
    }
    let has_secret = || app.admin().items("/api/v1/integrations")[0]["hasSecret"].clone();

    tab.submit(&form_of(&tab, "smtp", &good)).is(303);
    assert_eq!(has_secret(), true);
    tab.submit(&form_of(&tab, "smtp", &json!({ "forget": true }))).is(303);
    assert_eq!(has_secret(), false);
}

#[test]
#[ignore = "needs Mailpit and bubblewrap"]
fn a_real_mail_server_and_the_sandbox_pass_their_tests() {
    let (app, mailpit) = (TestApp::start(), Mailpit::start());
    let tab = Tab::of(&app, "admin@example.com");

    tab.submit(&form_of(&tab, "smtp", &mailpit.config())).is(303);

    assert!(passes_its_test(&tab, "smtp"));
    assert!(mailpit.letters().is_empty());
    let tried = Page::of(&tab.submit(&tab.open("/integrations").form("/sandbox/test")), 200);
    assert_eq!(tried.texts("#sandbox .notice-success").len(), 1);
}
