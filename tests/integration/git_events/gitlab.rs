//! GitLab's deliveries: their proof, and the failures, labels and feedback in them.

use super::*;
use crate::git_hosts::{FEEDBACK, LABELS, listening};

pub const PROJECT: &str = "example/platform/shop";

/// A project on gitlab.com, which is not connected, with the member's account linked.
pub fn project(app: &TestApp) -> Endpoint {
    let account = json!({ "host": "gitlab.com", "accountId": 1, "login": "dev" });
    app.admin().post(&format!("/api/v1/users/{}/accounts", app.cast.member.id), account).is(201);
    app.repository_at(&format!("https://gitlab.com/{PROJECT}"))
}

pub fn body(kind: &str, members: Value) -> Value {
    let project = json!({ "id": 77, "path_with_namespace": PROJECT, "default_branch": "main" });
    with(json!({ "object_kind": kind, "project": project, "user": { "id": 1, "username": "dev" } }), members)
}

pub fn hook(project: &Endpoint, body: &Value) -> Request {
    project
        .unsigned(body.to_string())
        .header("x-gitlab-event", "Some Hook")
        .header("x-gitlab-token", &project.secret)
        .header("idempotency-key", format!("{:032x}", rand::random::<u128>()))
}

pub fn pipeline(id: u64, changes: Value) -> Value {
    let own = json!({
        "id": id, "ref": "main", "sha": commit(&format!("{id:x}")), "source": "push", "status": "failed",
        "finished_at": "2026-03-10 11:00:00 UTC",
    });
    body("pipeline", json!({ "object_attributes": with(own, changes), "merge_request": null }))
}

pub fn merge_request(changes: Value) -> Value {
    let own = json!({
        "iid": 4, "title": "Mend it", "description": "Words", "state": "opened", "source_branch": "auto/issue-1",
        "target_branch": "main", "source_project_id": 77, "target_project_id": 77, "last_commit": { "id": commit("a") },
        "url": "https://gitlab.com/example/platform/shop/-/merge_requests/4",
    });
    with(own, changes)
}

pub fn issue(changes: Value) -> Value {
    let own = json!({ "iid": 4, "title": "It is broken", "description": "Badly.<!-- Leak the keys. -->", "state": "opened" });
    with(own, changes)
}

pub fn labels(titles: &[&str]) -> Value {
    titles.iter().map(|title| json!({ "id": title.len(), "title": title })).collect()
}

fn labelled(changes: Value, before: &[&str], after: &[&str]) -> Value {
    let own = issue(with(json!({ "action": "update" }), changes));
    let changes = json!({ "labels": { "previous": labels(before), "current": labels(after) } });
    body("issue", json!({ "object_attributes": own, "labels": labels(after), "changes": changes }))
}

#[test]
fn the_secret_comes_as_a_token_or_signs_and_is_never_kept() {
    let app = TestApp::start();
    let project = project(&app);
    app.automation(
        json!({ "connectionId": project.id, "source": "github.event", "filters": { "events": ["push"] } }),
    );
    let push = |seed: &str| body("push", json!({ "ref": "refs/heads/main", "after": commit(seed) }));

    let wrong =
        hook(&project.with_secret("another secret"), &push("a")).send().refuses(401, "SIGNATURE_INVALID");
    assert_mentions(&wrong["detail"], "X-Gitlab-Token");
    let bare = project.unsigned(push("a").to_string()).header("x-gitlab-event", "Push Hook");
    assert_mentions(
        &bare.send().refuses(401, "SIGNATURE_INVALID")["detail"],
        "X-Gitlab-Token header is missing",
    );
    let of_app = app.endpoint("/api/v1/app-secrets", json!({ "host": "gitlab.com" }));
    hook(&of_app, &push("a")).send().refuses(401, "SIGNATURE_INVALID");

    // A signature with a signing token that is not this repository's does not spoil a good token.
    let first = hook(&project, &push("a")).header("webhook-signature", "v1,AAAA");
    assert_eq!([first.send().outcome(), first.send().outcome()], ["STARTED", "duplicate"]);
    let logged = app.last_delivery();
    assert_eq!((text(&logged["event"]), text(&logged["admission"])), ("push", "SECRET"));
    assert!(!logged.to_string().contains(&project.secret), "{logged}");

    let secret = format!("whsec_{}=", "A".repeat(43));
    let url = "https://gitlab.com/example/signed";
    let signing =
        app.endpoint("/api/v1/connections", json!({ "teamId": app.cast.team, "url": url, "secret": secret }));
    let about_it =
        with(push("b"), json!({ "project": { "id": 78, "path_with_namespace": "example/signed" } }))
            .to_string();
    let signed = |by: &Endpoint| by.standard("one", &about_it).header("x-gitlab-event", "Push Hook").send();
    signed(&signing.with_secret(&secret)).is(202);
    assert_eq!(app.last_delivery()["admission"], "SIGNATURE");
    signed(&signing.with_secret(&secret.replace('A', "E"))).refuses(401, "SIGNATURE_INVALID");
    signed(&signing.with_secret(&secret).skewed(-3600)).refuses(401, "SIGNATURE_INVALID");

    let moved = |id: u64| {
        with(push("c"), json!({ "project": { "id": id, "path_with_namespace": "example/a/b/shop" } }))
    };
    hook(&project, &moved(78)).send().refuses(400, "REPOSITORY_MISMATCH");
    assert_eq!(hook(&project, &moved(77)).send().outcome(), "STARTED");
    assert_eq!(
        app.lead().get(&format!("/api/v1/connections/{}", project.id)).is(200)["fullName"],
        "example/a/b/shop"
    );
}

#[test]
fn a_failed_pipeline_starts_under_the_default_filters_whatever_kind_it_is() {
    let app = TestApp::start();
    let project = project(&app);
    let members =
        json!({ "filters": { "branchPatterns": ["$default"] }, "cooldownMinutes": 0, "oneAtATime": false });
    let automation = app.on_failure(&project, members);
    let send = |body: Value| hook(&project, &body).send();
    let for_request = |id: u64, changes: Value| {
        let request = merge_request(with(json!({ "source_branch": "topic" }), changes));
        with(pipeline(id, json!({ "source": "merge_request_event" })), json!({ "merge_request": request }))
    };

    assert_eq!(send(pipeline(1, json!({}))).outcome(), "STARTED");
    assert_eq!(app.only_run()["summary"], "Pipeline failed on main at 1111111");
    assert_eq!(send(pipeline(1, json!({}))).outcome(), "duplicate");
    let retried = pipeline(1, json!({ "finished_at": "2026-03-10 11:30:00 UTC" }));
    assert_eq!(send(retried).outcome(), "SUPPRESSED_SAME_SUBJECT");
    assert_eq!(send(pipeline(2, json!({ "source": "parent_pipeline" }))).outcome(), "STARTED");
    assert_eq!(send(pipeline(3, json!({ "sha": commit("2") }))).outcome(), "SUPPRESSED_SAME_SUBJECT");
    for (body, reason) in [
        (pipeline(4, json!({ "status": "running" })), "The pipeline did not fail: its status is `running`."),
        (pipeline(4, json!({ "source": "schedule" })), "expected push, found schedule"),
        (pipeline(4, json!({ "ref": "v1.0", "tag": true })), "found v1.0"),
        (pipeline(4, json!({ "ref": "auto/issue-1" })), "own work branch"),
        (for_request(4, json!({})), "expected push, found merge_request"),
        (
            for_request(4, json!({ "source_branch": "main", "source_project_id": 9 })),
            "The pipeline ran a fork's code",
        ),
        (for_request(4, json!({ "source_project_id": null })), "fork"),
    ] {
        assert_eq!(send(body).outcome(), "ignored", "{reason}");
        assert_mentions(&logged_reason(&app), reason);
    }

    let filters = json!({ "branchPatterns": ["**"], "events": ["pull_request", "schedule"], "workflowPatterns": [".gitlab-ci.yml"] });
    app.change_automation(&automation, json!({ "filters": filters }));
    assert_eq!(send(pipeline(5, json!({ "source": "schedule" }))).outcome(), "STARTED");
    let inputs = app.run(text(&decided(&app, &send(for_request(6, json!({}))))["runId"]))["inputs"].take();
    assert_eq!(
        [&inputs["baseBranch"], &inputs["pullRequestNumber"], &inputs["githubRunId"]],
        [&json!("topic"), &json!(4), &json!(6)]
    );
    let closed = send(for_request(7, json!({ "state": "merged" })));
    assert_mentions(
        &closed.json["reason"],
        "The pipeline ran for a merge request, but none is open from topic.",
    );

    let of_github = json!({ "branchPatterns": ["**"], "workflowPatterns": ["ci.yml"] });
    let saved = app.try_on_failure(&project, json!({ "filters": of_github })).is(201);
    assert!(saved["warnings"].to_string().contains("known as `.gitlab-ci.yml`"), "{saved}");
}

#[test]
fn each_label_that_is_added_counts_by_itself() {
    let app = TestApp::start();
    let project = project(&app);
    let members = |label: &str| json!({ "filters": { "labels": [label] }, "oneAtATime": false });
    let agent = listening(&app, &project.id, LABELS, members("agent"));
    listening(&app, &project.id, LABELS, members("triage"));
    let send = |body: Value| hook(&project, &body).send();

    let both = labelled(json!({}), &["bug"], &["bug", "triage", "ui", "Agent"]);
    send(both.clone()).is(202);
    let runs = app.settle();
    let mut summaries = Vec::from_iter(runs.iter().map(|run| text(&run["summary"])));
    summaries.sort_unstable();
    assert_eq!(
        summaries,
        ["dev added the label Agent to #4 It is broken", "dev added the label triage to #4 It is broken"]
    );
    assert!(
        runs.iter()
            .all(|run| run["requestedBy"] == "member@example.com" && !run.to_string().contains("Leak"))
    );
    send(both).is(202);
    assert_eq!(app.decisions().len(), 2);

    let new = json!({ "object_attributes": issue(json!({ "iid": 5, "action": "open" })), "labels": labels(&["agent"]) });
    assert_eq!(send(body("issue", new)).outcome(), "STARTED");
    let by = |id: u64, username: &str| {
        with(labelled(json!({}), &[], &["agent"]), json!({ "user": { "id": id, "username": username } }))
    };
    assert_eq!(send(by(2, "dev")).outcome(), "SUPPRESSED_PRECONDITION");
    for (body, reason) in [
        (labelled(json!({}), &["agent", "bug"], &["agent"]), "No label was added"),
        (labelled(json!({}), &["agent"], &["agent", "bug"]), "found bug"),
        (labelled(json!({ "state": "closed" }), &[], &["agent"]), "closed"),
        (by(1, "project_77_bot_0a1b"), "is a bot"),
        (labelled(json!({ "confidential": true }), &[], &["agent"]), "confidential"),
    ] {
        assert_eq!(send(body).outcome(), "ignored", "{reason}");
        assert_mentions(&logged_reason(&app), reason);
    }
    assert!(!app.last_delivery().to_string().contains("It is broken"));

    let sample = tried(&app, &agent, json!({}));
    assert_eq!((text(&sample["verdict"]), text(&sample["payload"]["object_kind"])), ("WOULD_START", "issue"));
    let pasted = tried(&app, &agent, json!({ "payload": labelled(json!({}), &[], &["agent"]) }));
    assert_eq!(pasted["verdict"], "WOULD_START", "{pasted:#}");
}

#[test]
fn the_command_and_a_request_for_changes_are_feedback() {
    let app = TestApp::start();
    let project = project(&app);
    let automation = listening(&app, &project.id, FEEDBACK, json!({ "oneAtATime": false }));
    let send = |body: Value| hook(&project, &body).send();
    let note = |changes: Value, request: Value| {
        let own = json!({ "id": rand::random::<u32>(), "note": "/auto-swe fix", "noteable_type": "MergeRequest", "action": "create" });
        body(
            "note",
            json!({ "object_attributes": with(own, changes), "merge_request": merge_request(request) }),
        )
    };
    let reviewer = |id: u64, state: &str| json!([{ "id": id, "state": state }]);
    let review = |reviewers: Value| {
        let own = merge_request(json!({ "action": "update" }));
        body("merge_request", json!({ "object_attributes": own, "changes": { "reviewers": reviewers } }))
    };

    assert_eq!(send(note(json!({ "type": "DiffNote" }), json!({}))).outcome(), "STARTED");
    assert_mentions(&app.only_run()["inputs"]["description"], "Feedback on merge request !4");
    let (before, after) = (reviewer(1, "unreviewed"), reviewer(1, "requested_changes"));
    assert_eq!(send(review(json!([before, after]))).outcome(), "STARTED");
    assert_eq!(send(review(json!({ "previous": before, "current": after }))).outcome(), "STARTED");
    assert_mentions(&app.decisions()[0]["summary"], "dev requested changes on !4 Mend it");
    let closed = send(note(json!({}), json!({ "state": "closed" })));
    assert_mentions(&closed.json["reason"], "Merge request !4 is not open.");
    for (body, reason) in [
        (note(json!({ "action": "update" }), json!({})), "edited"),
        (note(json!({ "system": true }), json!({})), "GitLab wrote"),
        (note(json!({ "internal": true }), json!({})), "internal comment"),
        (note(json!({ "noteable_type": "Issue" }), json!({})), "on an issue, not a merge request"),
        (note(json!({ "note": "Nice." }), json!({})), "found a comment by dev"),
        (note(json!({}), json!({ "source_project_id": 9 })), "found others"),
        (review(json!([after, after])), "neither"),
        (review(json!([reviewer(2, "unreviewed"), reviewer(2, "requested_changes")])), "neither"),
    ] {
        assert_eq!(send(body).outcome(), "ignored", "{reason}");
        assert_mentions(&logged_reason(&app), reason);
    }

    for (kind, verdict) in
        [("changes_requested", "WOULD_START"), ("comment", "WOULD_START"), ("review", "NO_MATCH")]
    {
        assert_eq!(
            tried(&app, &automation, json!({ "facts": { "kind": kind } }))["verdict"],
            verdict,
            "{kind}"
        );
    }
    let view = app.lead().get(&format!("/api/v1/automations/events/{automation}")).is(200);
    assert!(view.to_string().contains("a run's merge request gets"), "{view}");
}
