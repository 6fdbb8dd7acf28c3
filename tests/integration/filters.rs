//! Filters match what people plainly mean, and the rest are refused or warned about with the likely value.

use crate::files::{Shell, assert_says};
use crate::pages::tab::{Tab, destination};
use crate::support::fixtures::{failed_run, pull_request};
use crate::support::*;

fn observing(filters: Value) -> Value {
    json!({ "mode": "observe", "cooldownMinutes": 0, "filters": filters })
}

fn on_host_event(app: &TestApp, repository: &Endpoint, members: Value) -> Reply {
    app.try_automation(with(json!({ "connectionId": repository.id, "source": "github.event" }), members))
}

/// Whether each automation selected the last delivery, oldest first.
fn selected(app: &TestApp) -> Vec<bool> {
    app.last_delivery()["trace"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["result"] == "DECIDED")
        .collect()
}

#[track_caller]
fn assert_warns(saved: &Value, advice: &str) {
    let warnings = saved["warnings"].as_array().map_or(&[][..], Vec::as_slice);
    match advice {
        "" => assert!(warnings.is_empty(), "{warnings:?}"),
        _ => assert!(warnings.len() == 1 && text(&warnings[0]).contains(advice), "{advice}: {warnings:?}"),
    }
}

fn view(app: &TestApp, automation: &str) -> Value {
    app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200)
}

#[test]
fn branches_and_workflows_match_alike_from_the_api_the_page_a_file_and_storage() {
    let app = TestApp::start();
    let repository = app.repository();
    let add = |filters: Value| app.on_failure(&repository, observing(filters));
    add(json!({ "branchPatterns": ["main develop", "release/[0-9]*"], "workflowPatterns": "ci.yml" }));
    let typed = add(json!({ "branchPatterns": ["typed"] }));
    let stored = add(json!({ "branchPatterns": ["stored"] }));
    let tab = Tab::of(&app, "lead@example.com");
    let form = tab.open(&format!("/admin/automations/{typed}/edit")).form_in("#editor");
    let form = form.set("when.0.branchPatterns", "{main,develop}, release/[0-9]*,");
    destination(
        &tab.submit(&form.set("when.0.workflowPatterns", "./.github/workflows/ci.yml").set("do", "save")),
    );
    assert_eq!(view(&app, &typed)["filters"]["branchPatterns"], json!(["{main,develop}", "release/[0-9]*"]));
    // As the released version stored it. Applying the file then has the server load it.
    let whens = r#"[{"source":"github.workflow_run.failed","filters":{"branchPatterns":["{main","develop}","release/[0-9]*"],"workflowPatterns":["ci.yml"]}}]"#;
    app.database.execute(&format!("UPDATE automations SET whens = '{whens}' WHERE id = '{stored}'"));
    let shell = Shell::new(&app.database);
    shell.write(
        "gate.yaml",
        "automations:\n  - {name: From a file, repository: example/shop, source: github.workflow_run.failed, template: record-event, \
         mode: observe, filters: {branchPatterns: 'origin/main, develop release/[0-9]*', workflowPatterns: [ci.yml]}}",
    );
    shell.ok("apply gate.yaml");

    for (run, (branch, workflow, is_selected)) in (1..).zip([
        ("main", ".github/workflows/ci.yml", true),
        ("develop", "ci.yml@refs/heads/develop", true),
        ("release/24.1", ".github/workflows/ci.yml", true),
        ("release/next", ".github/workflows/ci.yml", false),
        ("main", ".github/workflows/docs.yml", false),
    ]) {
        let mut body = failed_run(run, branch, &run.to_string());
        body["workflow_run"]["path"] = workflow.into();
        repository.github("workflow_run", body.to_string()).send().is(202);
        assert_eq!(selected(&app), [is_selected; 4], "{workflow} on {branch}");
    }
}

#[test]
fn a_git_hosts_events_and_actions_are_read_as_meant_or_doubted() {
    let app = TestApp::start();
    let repository = app.repository();
    for filters in [
        json!({ "events": ["pull_requests"] }),
        json!({ "events": "Pull Request", "actions": ["open", "synchronize"] }),
        json!({ "events": ["push pull-request"] }),
        json!({ "events": ["pull_request.opened", "pull_request.synchronize"] }),
    ] {
        assert_warns(&on_host_event(&app, &repository, observing(filters)).is(201), "");
    }
    for action in ["opened", "synchronized"] {
        repository.github("pull_request", pull_request(action, "Fix").to_string()).send().is(202);
        assert_eq!(selected(&app), [true; 4], "{action}");
    }

    let on_push = |path: &str, value: &str| json!({ "filters": { "events": ["push"] }, "condition": { "path": path, "op": "is", "value": value } });
    let typo = json!({ "path": "payload.pull_request.titel", "op": "exists" });
    for (members, advice) in [
        (observing(json!({ "events": ["pul_request"] })), "Did you mean `pull_request`?"),
        (observing(json!({ "events": ["pull_request"], "actions": ["merged"] })), "A merge is `closed`"),
        (
            observing(json!({ "events": ["push", "issues"], "actions": ["opened"] })),
            "No `push` event has the action",
        ),
        (
            observing(json!({ "events": ["push", "release"], "branchPatterns": ["main"] })),
            "No `release` event has a branch",
        ),
        (observing(json!({ "events": ["push"], "branchPatterns": ["Main"] })), "Did you mean `main`?"),
        (observing(json!({ "events": ["push"], "branchPatterns": ["v*"] })), "never a tag"),
        (observing(json!({ "events": ["push"], "branchPatterns": ["!wip/*", "**"] })), "has no effect"),
        (observing(json!({ "events": ["repository_dispatch"], "actions": ["deploy-prod"] })), ""),
        (on_push("ref", "main"), "Did you mean `refs/heads/main`?"),
        (on_push("branch", "release/*"), "matches the pattern"),
        (on_push("branch", "main"), ""),
        (
            json!({ "filters": { "events": ["pull_request"] }, "condition": typo }),
            "`payload.pull_request.title`?",
        ),
    ] {
        assert_warns(&on_host_event(&app, &repository, members).is(201), advice);
    }
    let regex = observing(json!({ "events": ["push"], "branchPatterns": ["^release/.*"] }));
    let refused = on_host_event(&app, &repository, regex).refuses(400, "INVALID_FILTERS");
    assert_mentions(&refused["detail"], "Did you mean `release/*`?");

    for (pattern, advice) in [
        ("shop", ""),
        ("https://github.com/example/shop", ""),
        ("example", "`example/*`"),
        ("shpo", "`example/shop`"),
    ] {
        let owner =
            json!({ "teamId": app.cast.team, "source": "github.event", "repositoryPatterns": [pattern] });
        assert_warns(
            &app.try_automation(with(owner, observing(json!({ "events": ["push"] })))).is(201),
            advice,
        );
    }
}

#[test]
fn a_type_that_a_known_sender_does_not_send_is_doubted() {
    let app = TestApp::start();
    let cases: [(&str, &[(&str, &str)]); 6] = [
        (
            "stripe",
            &[
                ("invoice.payment.failed", "`invoice.payment_failed`"),
                ("invoice", "`invoice.*`"),
                ("price.created", ""),
            ],
        ),
        (
            "gitlab",
            &[
                ("Merge Request Hook", "`merge_request.*`"),
                ("merge_request.opened", "`merge_request.open`"),
                ("push", ""),
            ],
        ),
        (
            "alertmanager",
            &[("firing resolved", "`firing, resolved`"), ("HighLatency", "such as firing"), ("FIRING", "")],
        ),
        ("shopify", &[("orders.create", "`orders/create`"), ("orders/update", "`orders/updated`")]),
        ("linear", &[("Issue.created", "`Issue.create`"), ("issue.{create,update}", "")]),
        ("jira", &[("issue_created", "`jira:issue_created`")]),
    ];
    for (preset, types) in cases {
        let endpoint = app.event_endpoint(json!({ "preset": preset }));
        for (kind, advice) in types {
            let automation =
                app.on_event(&endpoint, json!({ "eventTypes": [kind] }), json!({ "mode": "observe" }));
            assert_warns(&view(&app, &automation), advice);
        }
    }
}

#[test]
fn types_and_paths_are_held_against_recent_events_of_the_automations_own_kind() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let add = |kind: &str, pointer: &str| {
        let filters = json!({ "eventTypes": [kind], "match": [{ "pointer": pointer, "op": "exists" }] });
        app.on_event(&endpoint, filters, json!({ "mode": "observe" }))
    };
    assert_warns(&view(&app, &add("order.paid", "payload.data.total")), "as /data/total does");
    endpoint.emit(json!({ "type": "order.paid", "data": { "order": { "total": 5 } } })).is(202);
    endpoint.emit(json!({ "type": "customer.updated" })).is(202);

    for (kind, pointer, advice) in [
        ("order.paid", "/data/order/total", ""),
        ("order.paid", "/data/total", "Did you mean `payload.data.order.total`?"),
        ("order.paid", "/data.order.Total", "Did you mean `payload.data.order.total`?"),
        ("order_payd", "/type", "Did you mean `order.paid`?"),
        ("order.refunded", "/refund", ""),
    ] {
        assert_warns(&view(&app, &add(kind, pointer)), advice);
    }
    // A member may not learn what bodies hold.
    let probing = add("order.paid", "/data/total");
    assert_warns(&app.member().get(&format!("/api/v1/automations/events/{probing}")).is(200), "");
}

#[test]
fn a_warning_reaches_the_page_a_plan_and_a_triggers_api() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = id(&on_host_event(&app, &repository, observing(json!({ "events": ["push"] }))).is(201));
    let tab = Tab::of(&app, "lead@example.com");
    let form =
        tab.open(&format!("/admin/automations/{automation}/edit")).form_in("#editor").set("do", "save");
    let saved = tab.submit(&form.set("when.0.events", "relaese"));
    let page = tab.open(destination(&saved));
    assert!(page.texts(".notice-warn").concat().contains("Did you mean `release`?"));

    let shell = Shell::new(&app.database);
    shell.write(
        "gate.yaml",
        "automations:\n  - {name: Tags, repository: example/shop, source: github.event, template: record-event, filters: {events: [tag]}}",
    );
    assert_says(&shell.ok("plan gate.yaml"), &["A tag arrives as `push`"]);

    let triggers = format!("/api/services/{}/triggers", app.service(json!({})));
    for (name, advice) in
        [("message.channels", "sends as `message`"), ("app-mention", "`app_mention`"), ("'app_mention'", "")]
    {
        let filter = json!({ "type": "event", "name": name });
        let trigger = json!({ "name": name.replace('\'', ""), "source": "slack", "filter": filter, "template": "Look.", "templateId": RECORD_EVENT, "secret": "8f742231b10e8888abcd99yyyzzz85a5" });
        assert_warns(&app.admin().post(&triggers, trigger).is(201), advice);
    }
}

#[test]
fn labels_and_jira_keys_are_read_from_a_typed_list() {
    let app = TestApp::start();
    let repository = app.repository();
    let save = |source: &str, filters: Value| {
        app.try_automation(
            json!({ "connectionId": repository.id, "source": source, "filters": filters, "enabled": false }),
        )
        .is(201)
    };
    let moved =
        save("jira.issue.transitioned", json!({ "status": "\"Ready for Dev\"", "projectKeys": "pay ops," }));
    assert_eq!(moved["filters"], json!({ "status": "Ready for Dev", "projectKeys": ["PAY", "OPS"] }));
    assert_warns(&save("github.issues.labeled", json!({ "labels": ["'good first issue', bug"] })), "");
    let issue = json!({ "number": 1, "updated_at": app.clock.now() });
    let sender = json!({ "id": 1, "login": "max", "type": "User" });
    let label = json!({ "name": "Good First Issue" });
    let body = json!({ "action": "labeled", "issue": issue, "label": label, "sender": sender, "repository": fixtures::repository() });
    repository.github("issues", body.to_string()).send().is(202);
    assert_eq!(app.last_delivery()["result"], "DISABLED");
    assert_warns(
        &save("github.issues.labeled", json!({ "labels": ["good-first-issue"] })),
        "`Good First Issue`?",
    );
    assert_warns(&save("github.issues.labeled", json!({ "labels": ["agent*"] })), "compared whole");
}
