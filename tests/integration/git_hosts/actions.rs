//! Gitea's and Forgejo's failed runs, which start runs and have their logs read, and Forgejo's pull requests.

use super::*;
use crate::support::forgejo::FakeForgejo;
use crate::support::gitea::Gitea;
use crate::support::test_host::{RunOf, TestHost};

/// Imports the repository, and adds an automation that reads the logs of its failed runs.
fn read_logs(app: &TestApp, host: &dyn TestHost) -> String {
    let steps = json!([
        { "id": "logs", "kind": "github.logs", "run": "{{inputs.githubRunId}}", "attempt": "{{inputs.runAttempt}}" },
    ]);
    let inputs = json!({
        "githubRunId": { "type": "integer" }, "runAttempt": { "type": "integer" },
        "baseBranch": { "type": "string" }, "pullRequestNumber": { "type": "integer" },
    });
    let template =
        app.template(json!({ "steps": steps, "inputSchema": { "type": "object", "properties": inputs } }));
    app.automation(json!({
        "connectionId": host.import(app), "source": "github.workflow_run.failed", "templateId": template,
        "filters": { "branchPatterns": ["$default"] },
    }))
}

/// Fails a run on the host, and returns the run that this started.
#[track_caller]
fn fail(app: &TestApp, host: &dyn TestHost, of: RunOf<'_>, log: &str) -> Value {
    let before = app.decisions().len();
    host.fail_run(of, log);
    let decision = eventually("the failure to be decided", || {
        Some(app.decisions()).filter(|all| all.len() > before && all[0]["outcome"] != "HELD")
    })
    .remove(0);
    assert_eq!(decision["outcome"], "STARTED", "{decision:#}");
    succeeded(app.finished(text(&decision["runId"])))
}

fn failures_start_runs_that_read_the_logs(app: &TestApp, host: &dyn TestHost) {
    let automation = read_logs(app, host);
    let log = format!("expected 2\n  \u{274c}  Failure - Main Run tests\n{}", "cleaning up\n".repeat(50));
    let run = fail(app, host, RunOf::Branch("main"), &log);
    let read = output(&run, "logs");
    assert_eq!((text(&run["inputs"]["baseBranch"]), text(&read["jobs"])), ("main", "test"));
    assert_mentions(&read["text"], "«The job test failed:\nexpected 2\n");
    assert_eq!(text(&read["text"]).matches("cleaning up").count(), 5);

    app.change_automation(
        &automation,
        json!({ "filters": { "branchPatterns": ["topic"], "events": ["pull_request"] } }),
    );
    host.push("topic", "app.txt", "worse\n");
    let pull = host.open_pull_request("topic");
    let run = fail(app, host, RunOf::PullRequest(pull), "expected 3");
    assert_eq!(
        (text(&run["inputs"]["baseBranch"]), &run["inputs"]["pullRequestNumber"]),
        ("topic", &json!(pull))
    );
    assert_mentions(&output(&run, "logs")["text"], "«The job test failed:\nexpected 3»");
}

#[test]
#[ignore = "needs Gitea and git"]
fn a_real_giteas_failures_start_runs_that_read_the_logs() {
    let (app, gitea) = (TestApp::start(), Gitea::start());
    failures_start_runs_that_read_the_logs(&app, &gitea);

    // A pull request that was opened by a push to `refs/for/` looks like the repository's own in all but its ref.
    let pull = gitea.open_branchless_pull_request("topic");
    let connection = id(&app.admin().items("/api/v1/connections")[0]);
    let steps = json!([{ "id": "checkout", "kind": "git.checkout", "pullRequest": pull.to_string() }]);
    let checking_out = app.doing(steps, json!({ "targetConnectionId": connection }));
    let run = app.finished(&app.start_run(&checking_out, json!({})));
    assert_mentions(&run["steps"][0]["error"], "comes from a fork");
}

#[test]
#[ignore = "needs git"]
fn forgejos_failures_start_runs_that_read_the_logs() {
    failures_start_runs_that_read_the_logs(&TestApp::start(), &FakeForgejo::start());
}

#[test]
#[ignore = "needs git"]
fn forgejos_reviews_start_runs_and_its_pull_requests_are_read_to_their_end() {
    let (app, forgejo) = (TestApp::start(), FakeForgejo::start());
    let connection = forgejo.import(&app);
    let threads = json!([{ "id": "threads", "kind": "github.threads", "number": "1" }]);
    listening(
        &app,
        &connection,
        FEEDBACK,
        json!({ "templateId": app.template(json!({ "steps": threads })) }),
    );
    let [first, second] = ["auto/issue-8", "auto/issue-9"].map(|branch| {
        forgejo.push(branch, "app.txt", "mended\n");
        forgejo.open_pull_request(branch)
    });

    forgejo.request_changes(first, "Not yet.");
    succeeded(app.finished(&id(&eventually("the review's run", || app.runs().pop()))));

    forgejo.merge(first);
    forgejo.close(second);
    let steps = json!([
        { "id": "first", "kind": "github.await_merge", "number": first.to_string() },
        { "id": "second", "kind": "github.await_merge", "number": second.to_string() },
    ]);
    let waiting = app.doing(steps, json!({ "targetConnectionId": connection }));
    let run = succeeded(app.finished(&app.start_run(&waiting, json!({}))));
    assert_eq!(["first", "second"].map(|step| text(&output(&run, step)["state"])), ["merged", "closed"]);
}

#[test]
#[ignore = "needs git"]
fn a_forgejo_that_serves_no_logs_still_names_the_failed_job() {
    let (app, forgejo) = (TestApp::start(), FakeForgejo::start());
    forgejo.state().is_before_16 = true;
    read_logs(&app, &forgejo);

    let run = fail(&app, &forgejo, RunOf::Branch("main"), "expected 2");

    assert_eq!(output(&run, "logs")["jobs"], "test");
    assert_mentions(&output(&run, "logs")["text"], "offers no way to read it");
}

#[test]
#[ignore = "needs git"]
fn a_forgejo_that_is_connected_as_gitea_reports_its_failures() {
    let forgejo = FakeForgejo::start();
    forgejo.state().passes_for_gitea = true;
    failures_start_runs_that_read_the_logs(&TestApp::start(), &forgejo);
}

/// Imports the repository, and has the built-in template explain the failures of every branch.
fn triage(app: &TestApp, host: &dyn TestHost) {
    let connection = host.import(app);
    agent(app, "echo A typo.", json!({}));
    let members = json!({ "templateId": null, "filters": { "branchPatterns": ["**"] } });
    listening(app, &connection, "github.workflow_run.failed", members);
}

fn the_diagnoses_of_failed_pushes_share_one_issue(app: &TestApp, host: &dyn TestHost) {
    triage(app, host);

    let commits = ["one", "two"].map(|branch| {
        let commit = host.push(branch, "app.txt", branch);
        fail(app, host, RunOf::Branch(branch), "expected 2");
        commit
    });

    let comments = host.issue_comments(1);
    assert_eq!(comments.len(), 2, "{comments:?}");
    for (comment, commit) in comments.iter().zip(commits) {
        assert!(comment.contains(&commit) && comment.contains("A typo."), "{comment}");
    }
}

#[test]
#[ignore = "needs Gitea and git"]
fn a_real_gitea_is_told_the_diagnosis_of_a_failed_push() {
    let (app, gitea) = (TestApp::start(), Gitea::start());
    the_diagnoses_of_failed_pushes_share_one_issue(&app, &gitea);

    // Once the issue is closed a new one is opened, which starts nothing.
    let connection = id(&app.admin().items("/api/v1/connections")[0]);
    let opened = json!({ "filters": { "events": ["issues"], "actions": ["opened"] } });
    let echoes = listening(&app, &connection, "github.event", opened);
    gitea
        .call(Gitea::ADMIN, "PATCH", &format!("{}/issues/1", Gitea::SHOP), json!({ "state": "closed" }))
        .is(201);
    gitea.push("three", "app.txt", "three");
    gitea.fail_run(RunOf::Branch("three"), "expected 2");
    let is_echo = |decision: &Value| decision["automationId"] == echoes;
    let echo = eventually("the new issue's echo", || app.decisions().into_iter().find(is_echo));
    assert_eq!(echo["outcome"], "SUPPRESSED_OWN_OUTPUT", "{echo}");
    eventually("the diagnosis", || gitea.issue_comments(2).pop());
}

#[test]
#[ignore = "needs git"]
fn forgejo_is_told_the_diagnosis_of_a_failed_push_if_it_has_issues() {
    the_diagnoses_of_failed_pushes_share_one_issue(&TestApp::start(), &FakeForgejo::start());

    let (app, forgejo) = (TestApp::start(), FakeForgejo::start());
    forgejo.state().has_no_issues = true;
    triage(&app, &forgejo);
    let run = fail(&app, &forgejo, RunOf::Branch("main"), "expected 2");
    assert!(run.to_string().contains("can open no issue there"), "{run:#}");
}
