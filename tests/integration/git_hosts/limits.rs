//! Rate limits, and the errors that GitHub's GraphQL API sends with the status 200.

use super::*;

fn read_threads(scene: &Scene, status: u16, headers: &[(&'static str, i64)], body: Value) -> String {
    let headers = headers.iter().map(|(name, value)| (*name, value.to_string())).collect();
    scene.github.script("POST /graphql", Mishap::Answers(status, headers, body));
    let steps = json!([{ "id": "threads", "kind": "github.threads", "number": "11" }]);
    let automation = scene.app.doing(steps, json!({ "targetConnectionId": scene.repository.id }));
    scene.app.start_run(&automation, json!({}))
}

fn error(kind: Option<&str>, message: &str) -> Value {
    json!({ "errors": [{ "type": kind, "message": message }] })
}

/// Data in which no thread is resolved.
fn data() -> Value {
    let threads = json!({ "pageInfo": { "hasNextPage": false }, "nodes": [] });
    json!({ "data": { "repository": { "pullRequest": { "reviewThreads": threads } } } })
}

#[test]
fn a_limit_or_a_passing_fault_is_waited_for_and_partial_data_is_not_used() {
    let scene = Scene::set();
    let Scene { app, github, member, .. } = &scene;
    let settled = github.review_comment(11, member, "Settled long ago.", None);
    github.state().resolved.push(settled);
    let quota =
        |left| [("x-ratelimit-remaining", left), ("x-ratelimit-reset", app.clock.now().seconds() + 30 * 60)];
    let (spent, secondary) = ("API rate limit exceeded", "You have exceeded a secondary rate limit.");
    let cases = [
        (200, quota(0).to_vec(), error(Some("RATE_LIMITED"), spent), "T12:30:"),
        (200, quota(3).to_vec(), error(Some("RATE_LIMIT"), spent), "T12:30:"),
        (200, vec![("retry-after", 600)], error(None, secondary), "T12:10:"),
        (200, quota(4000).to_vec(), error(Some("RATE_LIMITED"), secondary), "T12:01:"),
        (200, vec![], json!({ "message": secondary }), "T12:01:"),
        (403, quota(4000).to_vec(), json!({ "message": secondary }), "T12:01:"),
        (200, vec![], error(None, "Something went wrong while executing your query."), "T12:00:"),
        (200, vec![], with(data(), error(Some("SERVICE_UNAVAILABLE"), "Try later.")), "T12:00:"),
    ];

    let runs = cases.map(|(status, headers, body, until)| {
        let run = read_threads(&scene, status, &headers, body);
        assert_mentions(&app.waiting(&run, "RETRY")["waitingUntil"], until);
        run
    });
    app.advance_with_runs_open(31 * MINUTE);

    for run in runs {
        assert_eq!(output(&succeeded(app.finished(&run)), "threads")["count"], 0);
    }
}

#[test]
fn a_refused_query_fails_with_githubs_words_and_the_last_of_the_quota_is_used() {
    let scene = Scene::set();
    let unknown =
        json!({ "errors": [{ "message": "No such field", "locations": [{ "line": 1, "column": 9 }] }] });
    for (body, words) in [
        (with(data(), error(Some("FORBIDDEN"), "Not accessible")), "Not accessible. Give it that permission"),
        (error(Some("NOT_FOUND"), &format!("Nothing for {}", FakeGithub::TOKEN)), "Nothing for [secret]"),
        (unknown, "No such field"),
        (json!("A proxy's page"), "did not come from a git host's API"),
    ] {
        let run = scene.app.finished(&read_threads(&scene, 200, &[], body));
        assert_eq!(run["status"], "FAILED");
        assert_mentions(&run["steps"][0]["error"], words);
    }

    succeeded(scene.app.finished(&read_threads(&scene, 200, &[("x-ratelimit-remaining", 0)], data())));
}
