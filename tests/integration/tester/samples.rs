//! What a sample knows, and what the tester says when it does not.

use super::{is, tried};
use crate::pages::tab::{Page, Tab};
use crate::support::github::FakeGithub;
use crate::support::mail_api::MailApi;
use crate::support::*;

fn verdict(app: &Gate, automation: &str, facts: Value) -> Value {
    tried(app, automation, json!({ "facts": facts }))["verdict"].clone()
}

#[test]
fn the_sample_follows_the_repository_and_the_typed_branch() {
    let app = TestApp::start();
    let repository = app.repository_at("https://github.com/acme/shop");
    let filters = json!({ "branchPatterns": ["$default"] });
    let ci = app
        .on_failure(&repository, json!({ "filters": filters, "condition": is("repository", "acme/shop") }));

    assert_eq!(verdict(&app, &ci, json!({})), "WOULD_START");
    let unheard = tried(&app, &ci, json!({ "facts": { "branch": "master" } }));
    assert_eq!([&unheard["verdict"], &unheard["matches"]], [&json!("CANNOT_TELL"), &Value::Null]);
    assert_mentions(&unheard["notes"][0], "default branch");
    let named = json!({ "repository": { "full_name": "acme/shop", "default_branch": "master" } });
    repository.github("star", named.to_string()).send().is(202);
    assert_eq!(
        ["master", "main"].map(|branch| verdict(&app, &ci, json!({ "branch": branch }))),
        ["WOULD_START", "NO_MATCH"]
    );
    assert_mentions(
        &tried(&app, &ci, json!({}))["inputs"]["description"],
        "https://github.com/acme/shop/actions/runs/",
    );

    let pushes = app.automation(json!({
        "teamId": app.cast.team, "source": "github.event", "filters": { "events": ["push"] },
        "repositoryPatterns": ["acme/s*"], "condition": is("ref", "refs/heads/main"),
    }));
    assert_eq!(
        ["main", "develop"].map(|branch| verdict(&app, &pushes, json!({ "branch": branch }))),
        ["WOULD_START", "NO_MATCH"]
    );
    app.repository_at("https://github.com/acme/blog");
    assert_mentions(
        &tried(&app, &pushes, json!({ "facts": { "repository": "acme/blog" } }))["reason"],
        "leave out acme/blog",
    );
    // A body is read as the event that it is, and not as the one that the filters name.
    let pull = with(fixtures::pull_request("opened", "Work"), named);
    assert_mentions(&tried(&app, &pushes, json!({ "payload": pull }))["reason"], "found pull_request");
    let filters = json!({ "events": ["pull_requests"], "actions": ["open"] });
    let pulls = app
        .automation(json!({ "connectionId": repository.id, "source": "github.event", "filters": filters }));
    let as_typed = tried(&app, &pulls, json!({ "facts": { "event": "Pull requests", "action": "open" } }));
    assert_eq!([&as_typed["verdict"], &as_typed["payload"]["action"]], ["WOULD_START", "opened"]);
    let misspelt = json!({ "sample": { "facts": { "brnach": "main" } } });
    app.lead().post(&format!("/api/v1/automations/{ci}/test"), misspelt).refuses(400, "INVALID_REQUEST");

    app.set("github.ciFailureTriggersEnabled", json!(false));
    let switched_off = tried(&app, &ci, json!({}));
    assert_eq!([&switched_off["verdict"], &switched_off["result"]], ["WOULD_NOT_START", "SWITCHED_OFF"]);
}

#[test]
fn a_connected_host_names_the_default_branch_and_a_members_comment_would_start() {
    let (app, host) = (TestApp::start(), FakeGithub::start());
    let repository = host.registered(&app);
    let ci = app.on_failure(&repository, json!({ "filters": { "branchPatterns": ["$default"] } }));
    assert_eq!(
        ["main", "master"].map(|branch| verdict(&app, &ci, json!({ "branch": branch }))),
        ["WOULD_START", "NO_MATCH"]
    );

    app.set("github.prFeedbackAutomationsEnabled", json!(true));
    let [older, newer] = ["Older", "Newer"].map(|name| {
        app.automation(
            json!({ "name": name, "connectionId": repository.id, "source": "github.pull_request.feedback" }),
        )
    });
    let comment = json!({ "facts": { "kind": "comment" } });
    assert_mentions(&tried(&app, &older, comment.clone())["reason"], "linked to no user");
    host.link(&app, &app.cast.member.id, ("mira", 7001));
    assert_eq!(tried(&app, &older, comment.clone())["verdict"], "WOULD_START");
    assert_mentions(&tried(&app, &newer, comment)["reason"], "the older automation Older");
}

#[test]
fn every_presets_sample_has_the_type_and_knows_nothing_else() {
    let app = TestApp::start();
    for (preset, kind) in [
        ("stripe", "charge.dispute.created"),
        ("shopify", "refunds/create"),
        ("linear", "Comment.create"),
        ("sentry", "metric_alert.critical"),
        ("alertmanager", "resolved"),
        ("gitlab", "push"),
        ("cloudevents", "com.example.paid"),
        ("uptime-kuma", "down"),
        ("discord", "command.deploy"),
        ("hubspot", "deal.creation"),
        ("twilio", "delivered"),
        ("zendesk", "trigger"),
    ] {
        let endpoint = app.event_endpoint(json!({ "preset": preset }));
        let automation = app.on_event(&endpoint, json!({ "eventTypes": [kind] }), json!({}));
        assert_eq!(verdict(&app, &automation, json!({})), "WOULD_START", "{preset}");
        assert_eq!(verdict(&app, &automation, json!({ "type": "other" })), "NO_MATCH", "{preset}");
        app.change_automation(
            &automation,
            json!({ "condition": { "path": "payload.note", "op": "is_empty" } }),
        );
        let doubted = tried(&app, &automation, json!({}));
        assert_eq!(doubted["unknown"], json!(["payload.note"]), "{preset}");
        assert_mentions(&doubted["reason"], "paste a real body");
    }

    let imported = app.event_endpoint(json!({ "hook": { "id": "deploy", "proofs": [] } }));
    let automation =
        app.on_event(&imported, json!({}), json!({ "condition": is("payload.headers.x-stage", "live") }));
    assert_eq!(verdict(&app, &automation, json!({})), "CANNOT_TELL");
    let request = json!({ "headers": { "X-Stage": "live" }, "body": {} });
    assert_eq!(tried(&app, &automation, json!({ "payload": request }))["verdict"], "WOULD_START");
}

#[test]
fn a_blank_message_is_one_that_the_query_selects() {
    let app = TestApp::start();
    let inbox = MailApi::start("gmail", &app.clock);
    let mailbox = with(
        inbox.account(),
        json!({ "name": "Desk", "teamIds": [app.cast.team], "refreshToken": "refresh-0" }),
    );
    let mailbox = id(&app.admin().post("/api/v1/mailboxes", mailbox).is(201));
    for (query, expected) in [
        ("from:bank.example to:desk@ cc:@example.org subject:\"signed copy\" urgent -draft", "WOULD_START"),
        ("filename:*.pdf has:attachment", "WOULD_START"),
        ("label:invoices", "CANNOT_TELL"),
    ] {
        let filters = json!({ "mailboxId": mailbox, "query": query });
        let automation =
            app.automation(json!({ "teamId": app.cast.team, "source": "mail.received", "filters": filters }));
        assert_eq!(verdict(&app, &automation, json!({})), expected, "{query}");
    }
}

#[test]
fn inputs_and_prompts_that_read_the_body_cannot_be_told_from_a_sample() {
    let app = TestApp::start();
    let schema =
        json!({ "type": "object", "required": ["order"], "properties": { "order": { "type": "string" } } });
    let template = app.template(json!({ "inputSchema": schema }));
    let mapped = json!({ "fields": { "order": "/data/order" } });
    let mapping = app.on_event(&app.event_endpoint(json!({})), mapped, json!({ "templateId": template }));
    let trigger =
        app.trigger(&app.service(json!({})), json!({ "template": "Look at {{payload.data.order}}." }));
    let webhook = app.webhook(&template);
    let whole = json!({ "type": "paid", "order": "17", "data": { "order": "17" } });

    for automation in
        [mapping.as_str(), text(&trigger.view["automationId"]), text(&webhook.view["automationId"])]
    {
        let doubted = tried(&app, automation, json!({}));
        assert_eq!([&doubted["verdict"], &doubted["matches"]], [&json!("CANNOT_TELL"), &json!(true)]);
        assert_eq!(tried(&app, automation, json!({ "payload": whole }))["verdict"], "WOULD_START");
        assert_eq!(
            tried(&app, automation, json!({ "payload": { "type": "paid" } }))["outcome"],
            "FAILED_TO_START"
        );
    }
}

#[test]
fn the_form_tries_what_is_unsaved_and_a_blank_field_follows_its_filters() {
    let app = TestApp::start();
    let (repository, tab) = (app.repository(), Tab::of(&app, &app.cast.lead.email));
    let shown = |query: String, fields: &[(&str, &str)]| {
        let form = tab.open(&format!("/admin/automations/new?{query}")).form_in("#editor");
        let form = fields
            .iter()
            .fold(form.set("templateId", RECORD_EVENT), |form, (name, value)| form.set(name, value));
        Page::of(&tab.submit(&form.set("do", "test")), 200).text(".trial .automation-name")
    };
    let of_repository = || format!("connectionId={}", repository.id);

    assert!(
        shown(of_repository(), &[("when.0.branchPatterns", "develop")])
            .starts_with("Would start CI failed on develop")
    );
    assert!(shown(of_repository(), &[("mode", "observe")]).starts_with("Only observes"));
    for source in ["hook.call", "manual"] {
        assert!(shown(format!("teamId={}&source={source}", app.cast.team), &[]).starts_with("Would start"));
    }
    app.on_failure(&repository, json!({}));
    assert!(shown(of_repository(), &[]).starts_with("Would not start"));
}

#[test]
fn the_facts_of_any_decision_can_be_tried_again() {
    let app = TestApp::start();
    let (repository, endpoint) = (app.repository(), app.event_endpoint(json!({})));
    let ci = app.on_failure(&repository, json!({}));
    let pushes = app.automation(
        json!({ "connectionId": repository.id, "source": "github.event", "filters": { "events": ["push"] } }),
    );
    let failed = repository.fail(1, "main", "a").is(202);
    let pushed = repository.github("push", fixtures::push("main", "b").to_string()).send().is(202);
    for (automation, answer) in [(&ci, failed), (&pushes, pushed)] {
        let decision = app.decision(&answer["decisionId"]);
        let result = tried(&app, automation, json!({ "facts": decision["facts"] }));
        assert_eq!([&result["verdict"], &result["summary"]], [&json!("WOULD_START"), &decision["summary"]]);
    }

    let orders = app.on_event(&endpoint, json!({}), json!({ "condition": is("subject", "order-7") }));
    assert_eq!(
        [json!({}), json!({ "subject": "order-7" }), json!({ "subject": "order-8" })]
            .map(|facts| verdict(&app, &orders, facts)),
        ["CANNOT_TELL", "WOULD_START", "NO_MATCH"]
    );
    let filters = json!({ "branchPatterns": ["main"], "events": ["pull_request"] });
    app.change_automation(&ci, json!({ "filters": filters }));
    let closed = tried(&app, &ci, json!({ "facts": { "pullRequestNumber": null } }));
    assert_eq!(closed["outcome"], "SUPPRESSED_PRECONDITION");
}

#[test]
fn a_sample_that_only_the_filters_would_make_comes_with_their_warning() {
    let app = TestApp::start();
    let repository = app.repository_at("https://github.com/acme/shop");
    let named = json!({ "repository": { "full_name": "acme/shop", "default_branch": "master" } });
    repository.github("star", named.to_string()).send().is(202);
    let notes = |source: &str, filters: Value| {
        let unsaved = json!({
            "name": "Unsaved", "templateId": RECORD_EVENT, "connectionId": repository.id, "source": source, "filters": filters,
        });
        let answer =
            app.lead().post("/api/v1/automations/events/test", json!({ "automation": unsaved })).is(200);
        answer["items"][0]["notes"].clone()
    };
    let of_branches = |list: &str| notes("github.workflow_run.failed", json!({ "branchPatterns": [list] }));

    assert_mentions(&notes("github.event", json!({ "events": ["merge"] }))[0], "A merge arrives as");
    assert_mentions(&of_branches("main develop")[0], "The default branch is `master`");
    assert_eq!(of_branches("main master"), json!([]));
    let pushed = with(json!({ "ref": "refs/heads/main" }), named);
    repository.github("push", pushed.to_string()).send().is(202);
    assert_eq!(of_branches("main"), json!([]));
}
