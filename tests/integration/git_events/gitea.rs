//! Failed runs as Gitea and Forgejo tell of them. They answer for a pull request as GitHub does, so its fake serves.

use super::*;
use crate::support::github::FakeGithub;

fn gitea_run(repository: &Endpoint, id: u64, git_ref: &str, changes: Value) -> Request {
    let run = json!({
        "id": id, "event": if git_ref.starts_with("refs/pull/") { "pull_request_sync" } else { "push" },
        "path": format!("ci.yml@{git_ref}"), "head_branch": git_ref.strip_prefix("refs/heads/"),
        "head_sha": commit(&id.to_string()), "run_attempt": 0, "conclusion": "failure", "completed_at": "2026-03-10T11:00:00Z",
    });
    let body = json!({
        "action": "completed", "workflow": { "name": "CI", "path": ".gitea/workflows/ci.yml" },
        "workflow_run": with(run, changes), "repository": fixtures::repository(),
    });
    repository.github("workflow_run", body.to_string()).header("x-gitea-event", "workflow_run")
}

fn forgejo_run(repository: &Endpoint, id: u64, changes: Value) -> Reply {
    let run = json!({
        "id": id, "workflow_id": "ci.yml", "prettyref": "main", "commit_sha": commit(&id.to_string()), "event": "",
        "trigger_event": "push", "status": "failure", "repository": fixtures::repository(),
        "trigger_user": { "login": "dev" },
    });
    let body = json!({ "action": "failure", "run": with(run, changes) }).to_string();
    repository.github("action_run_failure", body).header("x-forgejo-event", "action_run_failure").send()
}

fn pull_from(branch: &str, repository: u64) -> Value {
    json!({ "number": 7, "head": { "ref": branch, "repo": { "id": repository } }, "base": { "repo": { "id": 4242 } } })
}

#[test]
fn a_push_fails_under_the_default_filters_and_a_second_try_is_no_duplicate() {
    let app = TestApp::start();
    let repository = app.repository();
    let automation = app.on_failure(
        &repository,
        json!({ "filters": { "branchPatterns": ["$default"] }, "cooldownMinutes": 0 }),
    );
    let fail = |changes: Value| gitea_run(&repository, 1, "refs/heads/main", changes).send().outcome();

    assert_eq!([fail(json!({})), fail(json!({}))], ["STARTED", "duplicate"]);
    assert_eq!(fail(json!({ "completed_at": "2026-03-10T11:05:00Z" })), "SUPPRESSED_SAME_SUBJECT");
    let run = app.only_run();
    assert_eq!(
        (&run["summary"], &run["inputs"]["runAttempt"]),
        (&json!("CI failed on main at 1111111"), &json!(1))
    );

    assert_eq!(forgejo_run(&repository, 2, json!({ "status": "cancelled" })).outcome(), "ignored");
    assert_mentions(&logged_reason(&app), "it ended `cancelled`");
    assert_eq!(forgejo_run(&repository, 2, json!({})).outcome(), "STARTED");
    app.settle();

    // A filter could name the workflow as Gitea reports it, with its ref.
    let filters = json!({ "branchPatterns": ["**"], "workflowPatterns": ["ci.yml@refs/heads/main"] });
    app.change_automation(&automation, json!({ "filters": filters }));
    assert_eq!(gitea_run(&repository, 3, "refs/heads/topic", json!({})).send().outcome(), "ignored");
    assert_eq!(gitea_run(&repository, 4, "refs/heads/main", json!({})).send().outcome(), "STARTED");
}

#[test]
fn without_a_connected_host_a_pull_requests_run_needs_its_branch_in_the_delivery() {
    let app = TestApp::start();
    let repository = app.repository();
    let filters = json!({ "branchPatterns": ["**"], "events": ["pull_request"] });
    app.on_failure(&repository, json!({ "filters": filters }));
    let on_gitea = |id, pull: Value| {
        gitea_run(&repository, id, "refs/pull/7/head", json!({ "pull_requests": [pull] })).send()
    };
    let on_forgejo = |id, pull: Value| {
        let cause = json!({ "pull_request": pull }).to_string();
        forgejo_run(
            &repository,
            id,
            json!({ "trigger_event": "pull_request", "prettyref": "#7", "event_payload": cause }),
        )
    };

    for (pull, reason) in [
        (pull_from("main", 9), "fork"),
        (pull_from("refs/pull/7/head", 4242), "fork"),
        (pull_from("auto/issue-1", 4242), "work branch"),
    ] {
        assert_eq!(on_gitea(1, pull.clone()).outcome(), "ignored");
        assert_mentions(&logged_reason(&app), reason);
        assert_eq!(on_forgejo(1, pull).outcome(), "ignored");
        assert_mentions(&logged_reason(&app), reason);
    }
    assert_eq!(on_gitea(2, pull_from("one", 4242)).outcome(), "STARTED");
    assert_eq!(on_forgejo(3, pull_from("two", 4242)).outcome(), "STARTED");
    assert_eq!(app.settle().iter().filter(|run| run["inputs"]["pullRequestNumber"] == 7).count(), 2);

    let unnamed = gitea_run(&repository, 4, "refs/pull/7/head", json!({})).send();
    assert_eq!(unnamed.outcome(), "SUPPRESSED_PRECONDITION");
    assert_mentions(&unnamed.json["reason"], "is not connected");
    let named = gitea_run(&repository, 5, "refs/pull/8/head", json!({ "head_branch": "three" })).send();
    assert_eq!(named.outcome(), "STARTED");
}

#[test]
#[ignore = "needs git"]
fn the_host_says_whose_branch_a_pull_requests_run_was_on() {
    let (app, host) = (TestApp::start(), FakeGithub::start());
    host.fill();
    let repository = host.registered(&app);
    let filters = |branches: &str| json!({ "branchPatterns": [branches], "events": ["pull_request"] });
    let older = app.on_failure(&repository, json!({ "filters": filters("docs/*") }));
    let condition = json!({ "path": "branch", "op": "is", "value": "topic" });
    let automation = app.on_failure(&repository, json!({ "filters": filters("**"), "condition": condition }));
    let fail = |run: u64, branch: &str, changes: Value| {
        host.git(&["branch", "-f", branch, "main"]);
        let number = host.pull_request(branch)["number"].clone();
        let pull = host.state().pulls.pop().unwrap();
        host.state().pulls.push(with(pull, changes));
        let reply = gitea_run(&repository, run, &format!("refs/pull/{number}/head"), json!({})).send();
        eventually("the host's answers", || {
            app.decisions().iter().all(|one| one["outcome"] != "HELD").then_some(())
        });
        let its =
            |one: &Value| one["deliveryId"] == reply.json["deliveryId"] && one["automationId"] == *automation;
        app.decisions().into_iter().find(its).unwrap()
    };

    let fork = json!({ "head": { "ref": "topic", "sha": commit("1"), "repo": { "id": 9 } } });
    for (run, branch, changes, outcome, reason) in [
        (1, "topic", fork, "DISCARDED", "fork's code"),
        (2, "auto/issue-1", json!({}), "DISCARDED", "own work branch"),
        (3, "other", json!({}), "DISCARDED", "found \"other\""),
        (4, "topic", json!({ "state": "closed" }), "SUPPRESSED_PRECONDITION", "none is open from topic"),
    ] {
        let decision = fail(run, branch, changes);
        assert_eq!(decision["outcome"], outcome, "{decision:#}");
        assert_mentions(&decision["reason"], reason);
    }
    let started = fail(5, "topic", json!({}));
    assert_eq!(
        (text(&started["outcome"]), text(&started["summary"])),
        ("STARTED", "CI failed on topic at 5555555")
    );
    assert_eq!(app.only_run()["inputs"]["baseBranch"], "topic");
    assert_eq!(fail(6, "topic", json!({}))["outcome"], "SUPPRESSED_COOLDOWN");

    // The backtest goes by what the host said, and not by the delivery, which names no branch.
    let starts = |automation: &str, changes: Value| {
        let tried = app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), changes).is(200);
        tried["counts"]["STARTED"].as_u64().unwrap_or(0)
    };
    assert_eq!(starts(&automation, json!({})), 1);
    assert_eq!(starts(&automation, json!({ "filters": filters("release/*") })), 0);
    assert_eq!(starts(&older, json!({})), 0);
}

#[test]
fn the_testers_sample_of_a_failure_is_each_hosts_own() {
    let app = TestApp::start();
    for (kind, event) in
        [("gitea", "workflow_run"), ("forgejo", "action_run_failure"), ("gitlab", "Pipeline Hook")]
    {
        // Only its address is used.
        let host = FakeGithub::start();
        let (url, token) = (&host.url, FakeGithub::TOKEN);
        app.admin().post("/api/v1/git-hosts", json!({ "url": url, "kind": kind, "token": token })).is(201);
        let repository = app.repository_at(&format!("{url}/example/shop"));
        let filters = json!({ "branchPatterns": ["topic"], "events": ["push", "pull_request"] });
        let automation = app.on_failure(&repository, json!({ "filters": filters }));
        let verdict = |facts: Value| {
            let facts = with(json!({ "branch": "topic", "defaultBranch": "main" }), facts);
            let result = tried(&app, &automation, json!({ "facts": facts }));
            assert_eq!(result["headers"][format!("x-{kind}-event")], event, "{result:#}");
            result["verdict"].clone()
        };

        assert_eq!(verdict(json!({ "event": "push" })), "WOULD_START", "{kind}");
        assert_eq!(verdict(json!({ "event": "pull_request" })), "WOULD_START", "{kind}");
        assert_eq!(verdict(json!({ "event": "pull_request", "branch": "other" })), "NO_MATCH", "{kind}");
        assert_ne!(verdict(json!({ "event": "pull_request", "fork": true })), "WOULD_START", "{kind}");
    }
}
