//! Transitions that Jira posts, and what the history shows of an issue to whom.

use super::*;
use crate::pages::tab::{Page, Tab};

#[test]
fn a_signed_transition_starts_one_run_on_its_issue() {
    let app = TestApp::start();
    let (jira, repository, webhook) = (app.jira(Edition::Cloud), app.repository(), set_up_webhook(&app));
    on_transition(&app, &repository, " ready  for dev", json!({}));
    let moved = transition_of("PAY-12", "Ready for Dev");

    deliver(&webhook.with_secret("another"), &moved).refuses(401, "SIGNATURE_INVALID");
    assert_eq!(deliver(&webhook, &moved).outcome(), "STARTED");
    assert_eq!(deliver(&webhook, &moved).outcome(), "duplicate");
    assert_eq!(
        deliver(&webhook, &transition_of("PAY-12", "READY FOR DEV")).outcome(),
        "SUPPRESSED_SAME_SUBJECT"
    );

    let run = app.only_run();
    assert_eq!(
        [&run["ticketId"], &run["inputs"]["jiraKey"], &run["workBranch"]],
        ["PAY-12", "PAY-12", "auto/PAY-12"]
    );
    let description = text(&run["inputs"]["description"]);
    assert!(description.starts_with(&format!("PAY-12 {}/browse/PAY-12\n\n[UNTRUSTED DATA]", jira.url)));
    assert!(
        description.ends_with("«Status: Ready for Dev\nCheckout is slow\n\nPaying \" takes ages.»"),
        "{description}"
    );
}

#[test]
fn what_starts_nothing_is_logged_with_why() {
    let app = TestApp::start();
    let (_jira, repository, webhook) = (app.jira(Edition::Cloud), app.repository(), set_up_webhook(&app));
    on_transition(&app, &repository, "Ready for Dev", json!({}));
    let ready = || transition_of("PAY-1", "Ready for Dev");

    for (body, why) in [
        (transition_of("PAY-1", "Blocked"), "expected Ready for Dev, found Blocked"),
        (transition_of("HR-1", "Ready for Dev"), "granted HR"),
        (transition_of("no key", "Ready for Dev"), "issue.key"),
        (
            with(ready(), json!({ "changelog": { "items": [{ "field": "labels" }] } })),
            "status did not change",
        ),
        (with(ready(), json!({ "webhookEvent": "jira:issue_created" })), "not an issue's update"),
        (json!([]), "not an issue's update"),
    ] {
        assert_mentions(&deliver(&webhook, &body).is(202)["reason"], why);
    }

    assert!(app.decisions().is_empty());
    assert_eq!(
        column(&json!(app.lead().items("/api/v1/deliveries")), "summary"),
        json!(["PAY-1 moved to Blocked"])
    );
}

#[test]
fn of_all_repositories_the_oldest_match_acts() {
    let app = TestApp::start();
    let (_jira, webhook) = (app.jira(Edition::Cloud), set_up_webhook(&app));
    app.set(PROJECTS, json!(["PAY", "OPS"]));
    let [shop, tools] =
        ["shop", "tools"].map(|name| app.repository_at(&format!("https://github.com/example/{name}")));
    on_transition(&app, &shop, "Ready", json!({ "enabled": false }));
    try_on_transition(&app, &tools, json!({ "status": "Ready", "projectKeys": ["ops "] }), json!({})).is(201);
    let younger = try_on_transition(&app, &shop, json!({ "status": "Ready" }), json!({})).is(201);

    for key in ["OPS-1", "PAY-1"] {
        assert_eq!(deliver(&webhook, &transition_of(key, "Ready")).outcome(), "STARTED");
    }

    assert_eq!(column(&json!(app.settle()), "repository"), json!(["example/shop", "example/tools"]));
    assert_mentions(&younger["warnings"][0], "also listens for OPS issues");
}

#[test]
fn a_runs_own_transition_starts_nothing() {
    let app = TestApp::start();
    let (jira, repository, webhook) = (app.jira(Edition::Cloud), app.repository(), set_up_webhook(&app));
    jira.put("PAY-1", "To Do");
    for status in ["Ready for QA", "Done"] {
        on_transition(&app, &repository, status, json!({}));
    }
    let outcome = |key, status| deliver(&webhook, &transition_of(key, status)).outcome();

    app.run_steps(json!([move_step("PAY-1", "Hand over")]), json!({}));

    assert_eq!(outcome("PAY-1", "Ready for QA"), "SUPPRESSED_OWN_OUTPUT");
    assert_eq!(outcome("PAY-2", "Ready for QA"), "STARTED");
    assert_eq!(outcome("PAY-2", "Done"), "SUPPRESSED_OWN_OUTPUT");
    assert_eq!(outcome("PAY-22", "Done"), "STARTED");
}

#[test]
fn an_issues_text_is_kept_from_those_who_may_have_no_access_to_it() {
    let app = TestApp::start();
    let (_jira, repository, webhook) = (app.jira(Edition::Cloud), app.repository(), set_up_webhook(&app));
    let comparisons = [("title", "out"), ("payload.issue.fields.description", "takes")]
        .map(|(path, value)| json!({ "path": path, "op": "contains", "value": value }));
    let filled_in = json!({ "left": "{{key}}", "op": "is_not", "right": "{{title}}" });
    let condition = json!({ "and": [comparisons[0], comparisons[1], filled_in] });
    on_transition(&app, &repository, "Ready", json!({ "condition": condition }));
    let answer = deliver(&webhook, &transition_of("PAY-1", "Ready")).is(202);
    let path = format!("/api/v1/decisions/{}", text(&answer["decisionId"]));
    app.settle();

    assert_eq!(app.lead().get(&path).is(200)["summary"], "PAY-1 moved to Ready: Checkout is slow");
    assert!(!app.lead().get(&path).is(200)["facts"].to_string().contains("ages"));
    for reader in [app.member(), app.partner()] {
        let facts = &reader.get(&path).is(200)["facts"];
        assert_eq!([&facts["key"], &facts["project"]], ["PAY-1", "PAY"]);
        assert_mentions(&facts["url"], "/browse/PAY-1");
        for path in [&path, "/api/v1/decisions", "/api/v1/automations"] {
            assert!(!["Checkout", "ages"].iter().any(|word| reader.get(path).text.contains(word)), "{path}");
        }
    }
    assert!(["/api/v1/runs", "/api/v1/deliveries"].iter().all(|path| app.partner().items(path).is_empty()));
    assert_eq!(app.member().items("/api/v1/runs").len(), 1);
    Tab::of(&app, "partner@example.com").open(&path.replace("/api/v1", "/admin"));
}

#[test]
fn a_decision_is_not_taken_again_once_its_project_is_withdrawn() {
    let app = TestApp::start();
    let (_jira, repository, webhook) = (app.jira(Edition::Cloud), app.repository(), set_up_webhook(&app));
    on_transition(&app, &repository, "Ready", json!({ "templateId": lasting_template(&app) }));
    on_transition(&app, &repository, "Reopened", json!({ "whenLimited": "drop" }));
    let open = deliver(&webhook, &transition_of("PAY-1", "Ready")).is(202);
    assert_eq!(deliver(&webhook, &transition_of("PAY-1", "Reopened")).outcome(), "SUPPRESSED_IN_FLIGHT");
    app.steer(text(&open["runId"]), "cancel").is(200);
    app.settle();

    app.set(PROJECTS, json!(["OPS"]));
    assert_mentions(
        &retry(&app, &app.decisions()[0]).refuses(409, "NOT_RETRYABLE")["detail"],
        "`PAY` is not granted",
    );
    app.steer(text(&open["runId"]), "run-again").refuses(409, "NOT_RETRYABLE");
    app.set(PROJECTS, json!(["PAY"]));

    assert_eq!(retry(&app, &app.decisions()[0]).outcome(), "STARTED");
    assert_mentions(&app.settle()[0]["inputs"]["description"], "takes ages");
}

#[test]
fn saving_names_what_an_admin_has_yet_to_do() {
    let app = TestApp::start();
    let repository = app.repository();
    let save = |filters: Value, members| {
        try_on_transition(&app, &repository, with(json!({ "status": "Ready" }), filters), members)
    };

    save(json!({}), json!({ "connectionId": null, "teamId": app.cast.team }))
        .refuses(400, "SOURCE_TARGET_MISMATCH");
    save(json!({ "status": " " }), json!({})).refuses(400, "INVALID_FILTERS");
    save(json!({ "projectKeys": ["PAY-1"] }), json!({})).refuses(400, "INVALID_FILTERS");
    save(json!({}), json!({})).refuses(400, "NO_ALLOWED_PROJECTS");
    save(json!({}), json!({ "enabled": false })).is(201);
    app.set(PROJECTS, json!(["PAY"]));
    save(json!({}), json!({})).refuses(400, "TRACKER_NOT_CONFIGURED");
    let _jira = app.jira(Edition::Cloud);
    save(json!({ "projectKeys": ["HR"] }), json!({})).refuses(403, "NOT_GRANTED");
    assert_mentions(&save(json!({}), json!({})).is(201)["warnings"][0], "webhook is not set up");

    let tab = Tab::of(&app, "admin@example.com");
    let page = Page::of(&tab.submit(&tab.open("/integrations").form("/integrations/jira/webhook")), 200);
    assert_eq!(page.texts("#secret").len(), 1);
    app.admin().post("/api/v1/integrations/jira/webhook", json!({})).refuses(409, "CONFLICT");
}

#[test]
fn a_transition_starts_once_whichever_repository_hears_it_and_brings_only_its_own_issue() {
    let app = TestApp::start();
    let (_jira, webhook) = (app.jira(Edition::Cloud), set_up_webhook(&app));
    let first = on_transition(&app, &app.repository(), "Ready", json!({}));
    on_transition(&app, &app.repository_at("https://github.com/example/other"), "Ready", json!({}));
    let mut moved = transition_of("PAY-12", "Ready");
    moved["issue"]["fields"]["parent"] = json!({ "key": "HR-1", "fields": { "summary": "Ungranted" } });
    moved["issue"]["fields"]["comment"] = json!({ "comments": [{ "body": "Restricted" }] });

    assert_eq!(deliver(&webhook, &moved).outcome(), "STARTED");
    let kept = app.last_delivery()["body"].to_string();
    assert!(
        kept.contains("Checkout is slow") && !kept.contains("Ungranted") && !kept.contains("Restricted"),
        "{kept}"
    );

    app.change_automation(&first, json!({ "enabled": false }));
    assert_eq!(deliver(&webhook, &moved).outcome(), "duplicate");
}

#[test]
fn a_transition_for_an_inactive_repository_is_logged_and_can_be_replayed() {
    let app = TestApp::start();
    let (_jira, repository, webhook) = (app.jira(Edition::Cloud), app.repository(), set_up_webhook(&app));
    on_transition(&app, &repository, "Ready", json!({}));
    let path = format!("/api/v1/connections/{}", repository.id);
    app.lead().patch(&path, json!({ "active": false })).is(200);

    let answer = deliver(&webhook, &transition_of("PAY-1", "Ready")).is(202);

    assert_eq!(answer["result"], "SWITCHED_OFF");
    on_transition(&app, &app.repository_at("https://github.com/example/other"), "Ready", json!({}));
    assert_eq!(deliver(&webhook, &transition_of("PAY-2", "Ready")).outcome(), "STARTED");
    app.lead().patch(&path, json!({ "active": true })).is(200);
    let replay = format!("/api/v1/deliveries/{}/replay", text(&answer["deliveryId"]));
    assert_eq!(app.lead().post(&replay, json!({})).is(200)["items"][0]["outcome"], "STARTED");
}

#[test]
fn a_duplicate_shows_nothing_of_another_teams_original() {
    let app = TestApp::start();
    let (_jira, webhook) = (app.jira(Edition::Cloud), set_up_webhook(&app));
    let ours = on_transition(&app, &app.repository(), "Ready", json!({}));
    let connection = json!({ "teamId": app.cast.other_team, "url": "https://github.com/example/other" });
    let theirs = json!({
        "name": "Theirs",
        "connectionId": app.endpoint("/api/v1/connections", connection).id,
        "source": "jira.issue.transitioned",
        "filters": { "status": "Ready" },
        "templateId": RECORD_EVENT,
    });
    let theirs = id(&app.admin().post("/api/v1/automations/events", theirs).is(201));
    let moved = transition_of("PAY-1", "Ready");
    let original = deliver(&webhook, &moved).is(202);
    app.change_automation(&ours, json!({ "enabled": false }));

    let delivery = format!("/deliveries/{}", text(&deliver(&webhook, &moved).is(202)["deliveryId"]));

    let (tab, api) = (Tab::of(&app, &app.cast.outsider.email), format!("/api/v1{delivery}"));
    assert_eq!(app.admin().get(&api).is(200)["statuses"][0]["run"]["id"], original["runId"]);
    assert_mentions(&app.outsider().get(&api).is(200)["statuses"][0]["reason"], "Another team's");
    let why_not = format!("/api/v1/automations/{theirs}/why-not");
    let replayed = app.outsider().post(&format!("{api}/replay"), json!({}));
    assert_eq!(replayed.json["items"][0]["result"], "DUPLICATE");
    for shown in [app.outsider().get(&api), app.outsider().get(&why_not), tab.get(&delivery), replayed] {
        for hidden in [text(&original["runId"]), text(&original["decisionId"]), ours.as_str()] {
            assert!(shown.status == 200 && !shown.text.contains(hidden), "{}", shown.text);
        }
    }
}
