//! From a Jira issue to a merged pull request, with the built-in template.

use super::status_comment::told;
use super::*;
use crate::support::github::FakeGithub;

/// A filter with the default template, and an agent that runs `script`.
fn prepare(script: &str) -> (Watch, FakeGithub) {
    let (app, github) = (TestApp::start(), FakeGithub::start());
    app.set(POLLING, json!(true));
    app.trust_as_agent(&app.script(script, json!({})));
    let watch = Watch { jira: app.jira(Edition::Cloud), repository: github.registered(&app), app };
    watch.add(NEW_ISSUE, json!({ "templateId": null }));
    (watch, github)
}

fn start(Watch { app, jira, .. }: &Watch, status: &str) -> String {
    jira.put("PAY-7", status);
    jira.site().issue("PAY-7").fields["comment"]["comments"] = json!([{ "body": "Only with a coupon." }]);
    app.poll_after(INTERVAL);
    id(&app.runs()[0])
}

#[test]
#[ignore = "needs git"]
fn the_issue_is_in_progress_then_in_review_and_done_only_on_merge() {
    for merged in [true, false] {
        let (watch, github) =
            prepare("grep -q 'Only with a coupon' && echo mended >mended.txt && echo 'Mended it.'");
        let Watch { app, jira, .. } = &watch;
        github.fill();

        let run = start(&watch, "To Do");
        app.waiting(&run, "TIMER");

        assert_eq!(jira.site().moves, ["In Progress", "In Review"]);
        let pull = github.state().pulls[0].clone();
        assert_eq!([&pull["title"], &pull["head"]["ref"]], ["PAY-7 Checkout is slow", "auto/PAY-7"]);
        assert_mentions(&pull["body"], "/browse/PAY-7");
        assert_eq!(told(jira, text(&pull["html_url"])).len(), 2);

        github.state().pulls[0] = with(pull, json!({ "state": "closed", "merged": merged }));
        app.advance_with_runs_open(DAY * 20);

        assert_eq!(app.finished(&run)["status"], "SUCCESS");
        assert_eq!(jira.site().moves.last().unwrap(), if merged { "Done" } else { "In Review" });
    }
}

#[test]
#[ignore = "needs git"]
fn an_agent_that_changes_nothing_says_why_on_the_issue() {
    let (watch, github) = prepare("echo 'It is unclear.'");
    github.fill();

    let run = watch.app.finished(&start(&watch, "To Do"));

    assert_eq!(run["status"], "SUCCESS", "{run}");
    assert_eq!(watch.jira.site().moves, ["In Progress"]);
    assert_eq!(told(&watch.jira, "It is unclear.").len(), 2);
    assert!(github.state().pulls.is_empty());
}

#[test]
#[ignore = "needs git and bubblewrap"]
fn a_change_that_still_fails_its_check_opens_nothing_and_the_issue_is_told() {
    let (watch, github) = prepare("echo worse >>app.txt; echo 'All tests pass.'");
    let app = &watch.app;
    github.fill();
    let check = app.script("false", json!({ "unsandboxed": false }));
    let automation = id(&app.lead().items("/api/v1/automations/events")[0]);
    app.change_automation(
        &automation,
        json!({ "inputs": { "verifyCommand": check["command"], "repairRounds": 0 } }),
    );

    let run = app.finished(&start(&watch, "To Do"));

    assert_mentions(&run["error"], "still failed its check");
    assert_eq!(watch.jira.site().moves, ["In Progress"]);
    assert_eq!(told(&watch.jira, "it did not pass its checks").len(), 2);
    assert!(github.state().pulls.is_empty());
}

#[test]
fn a_finished_issue_is_left_alone() {
    let (watch, _github) = prepare("exit 1");

    let run = watch.app.finished(&start(&watch, "Declined"));

    assert_eq!(run["status"], "SUCCESS", "{run}");
    eventually("the last word", || {
        (watch.app.database.rows("status_comments WHERE is_watched") == 0).then_some(())
    });
    assert!(watch.jira.calls("POST /rest/api/3/issue").is_empty());
}
