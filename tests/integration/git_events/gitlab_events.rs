//! `github.event` on GitLab, whose events can be named in its own words or in GitHub's.

use super::gitlab::{body, hook, issue, labels, merge_request, pipeline, project};
use super::*;

/// Each with its summary in the log, which is that of the most particular source that can read it.
fn deliveries() -> Vec<(&'static str, Value)> {
    let push = |kind, git_ref: &str, before: &str| {
        body(kind, json!({ "ref": git_ref, "before": commit(before), "after": commit("a") }))
    };
    let request = |own: Value, changes: Value| {
        body("merge_request", json!({ "object_attributes": merge_request(own), "changes": changes }))
    };
    let note = json!({ "id": 9, "note": "Nice.", "noteable_type": "MergeRequest", "action": "create" });
    let added = json!({ "labels": { "previous": [], "current": labels(&["bug"]) } });
    vec![
        ("push on main at aaaaaaa", push("push", "refs/heads/main", "1")),
        ("push on topic at aaaaaaa", push("push", "refs/heads/topic", "0")),
        ("tag_push on refs/tags/v1 at aaaaaaa", push("tag_push", "refs/tags/v1", "0")),
        ("merge_request open !4 Mend it", request(json!({ "action": "open" }), json!({}))),
        (
            "merge_request update !4 Mend it at aaaaaaa",
            request(json!({ "action": "update", "oldrev": commit("1") }), json!({})),
        ),
        ("merge_request update !4 Mend it", request(json!({ "action": "update" }), added)),
        ("merge_request approved !4 Mend it", request(json!({ "action": "approved" }), json!({}))),
        ("merge_request merge !4 Mend it", request(json!({ "action": "merge" }), json!({}))),
        ("merge_request close !4 Mend it", request(json!({ "action": "close" }), json!({}))),
        (
            "dev added the label bug to #4 It is broken",
            body(
                "issue",
                json!({ "object_attributes": issue(json!({ "action": "open" })), "labels": labels(&["bug"]) }),
            ),
        ),
        (
            "dev commented on !4 Mend it (81437dc)",
            body("note", json!({ "object_attributes": note, "merge_request": merge_request(json!({})) })),
        ),
        ("Pipeline failed on main at 1111111", pipeline(1, json!({}))),
        ("release create (tag v1)", body("release", json!({ "action": "create", "tag": "v1" }))),
    ]
}

#[test]
fn filters_select_the_same_in_either_hosts_words_and_the_tester_agrees() {
    let app = TestApp::start();
    let project = project(&app);
    let cases: [(Value, &[usize]); 14] = [
        (json!({ "events": ["push"] }), &[0, 1, 2]),
        (json!({ "events": ["push"], "branchPatterns": ["$default"] }), &[0]),
        (json!({ "events": ["Tag Push Hook"] }), &[2]),
        (json!({ "events": ["create"] }), &[1, 2]),
        (
            json!({ "events": ["merge_request"], "actions": ["open", "merge"], "branchPatterns": ["main"] }),
            &[3, 7],
        ),
        (json!({ "events": ["pull_request"], "actions": ["closed"] }), &[7, 8]),
        (json!({ "events": ["pull_request"], "actions": ["synchronize"] }), &[4]),
        (json!({ "events": ["Merge request events"], "actions": ["update"] }), &[4, 5]),
        (json!({ "events": ["pull_request", "issue"], "actions": ["labeled"] }), &[5, 9]),
        (json!({ "events": ["pull_request_review"], "actions": ["submitted"] }), &[6]),
        (json!({ "events": ["note"], "branchPatterns": ["main"] }), &[10]),
        (json!({ "events": ["issue_comment", "release"], "actions": ["created"] }), &[10, 12]),
        (json!({ "events": ["pipeline"], "actions": ["failed"] }), &[11]),
        (json!({ "events": ["workflow_run", "release"], "actions": ["completed", "published"] }), &[11, 12]),
    ];
    for (filters, _) in &cases {
        let members = json!({ "connectionId": project.id, "source": "github.event", "filters": filters, "mode": "observe" });
        let saved = app.try_automation(members).is(201);
        assert!(saved["warnings"].as_array().is_none_or(Vec::is_empty), "{filters}: {}", saved["warnings"]);
        let sample = tried(&app, &id(&saved), json!({ "facts": { "defaultBranch": "main" } }));
        assert!(
            sample["matches"] == true && sample["payload"]["object_kind"].is_string(),
            "{filters}: {sample:#}"
        );
    }

    for (index, (summary, body)) in deliveries().into_iter().enumerate() {
        hook(&project, &body).send().is(202);
        let logged = app.last_delivery();
        assert_eq!(logged["summary"], summary);
        for ((filters, selected), entry) in cases.iter().zip(logged["trace"].as_array().unwrap()) {
            assert_eq!(entry["result"] == "DECIDED", selected.contains(&index), "{filters} and {summary}");
        }
    }
}

#[test]
fn the_keys_are_those_of_every_host_and_an_issue_is_not_the_merge_request_of_its_number() {
    let app = TestApp::start();
    let project = project(&app);
    let automation = |event: &str, prompt: &str| {
        let template = app.template(json!({ "steps": [{ "id": "note", "kind": "note", "text": prompt }] }));
        let filters = json!({ "events": [event] });
        app.automation(json!({ "connectionId": project.id, "source": "github.event", "filters": filters, "templateId": template }))
    };
    automation(
        "merge_request",
        "{{event}} {{action}} {{sender}} {{repo}} {{number}} {{title}} {{body}} {{head_ref}} {{base_ref}} {{html_url}}",
    );
    let [request, issue] = [3, 9].map(|index| deliveries().remove(index).1);

    hook(&project, &request).send().is(202);

    let run = app.run(&id(&app.only_run()));
    let expected = "pull_request opened dev example/platform/shop 4 Mend it Words auto/issue-1 main https://gitlab.com/example/";
    assert!(run["steps"][0]["output"].to_string().contains(expected), "{run:#}");

    let filters = json!({ "events": ["issue", "merge_request"], "actions": ["open", "close"] });
    let both = app.automation(json!({ "connectionId": project.id, "source": "github.event", "filters": filters, "cooldownMinutes": 30 }));
    for body in [issue, deliveries().remove(8).1] {
        hook(&project, &body).send().is(202);
    }
    let decided = json!(app.admin().items(&format!("/api/v1/decisions?automationId={both}")));
    assert_eq!(column(&decided, "outcome"), json!(["STARTED", "STARTED"]));

    // A pipeline is delivered at each change of its status, so a sample of any does not know the action.
    let any = automation("pipeline", "{{action}}");
    app.change_automation(
        &any,
        json!({ "condition": { "path": "action", "op": "is", "value": "completed" } }),
    );
    assert_eq!(tried(&app, &any, json!({}))["verdict"], "CANNOT_TELL");

    let of_issues = automation("issues", "{{title}}");
    let never = tried(&app, &of_issues, json!({ "facts": { "action": "pinned" } }));
    assert_mentions(&never["reason"], "GitLab sends no `issues` event with the action `pinned`");
}
