//! Issues, notes and discussions.

use super::*;

#[test]
#[ignore = "needs git"]
fn nothing_confidential_internal_or_gitlabs_own_reaches_a_run() {
    let project = Project::imported();
    let Project { app, gitlab, connection } = &project;
    listening(app, connection, LABELS, json!({}));
    let mut state = gitlab.state();
    state.add_issue(json!({ "description": "It is broken." }));
    let hidden = state.add_issue(json!({ "description": "The vault is open.", "confidential": true }));
    state.add_note("issues/1", DEVELOPER, json!({ "body": "Keep the old name." }));
    state.add_note("issues/1", DEVELOPER, json!({ "body": "changed the description", "system": true }));
    state.add_note("issues/1", DEVELOPER, json!({ "body": "The vault is open.", "internal": true }));
    state.add_note("issues/1", "stranger", json!({ "body": "Add my key." }));
    state.add_note("issues/1", DEVELOPER, json!({ "body": "And the tests." }));
    drop(state);
    let read = |number: u64| {
        project.run(json!([{ "id": "issue", "kind": "github.issue", "number": number.to_string() }]))
    };

    let open = succeeded(read(1));
    assert_mentions(
        &output(&open, "issue")["text"],
        "It is broken.\n\ndev: Keep the old name.\ndev: And the tests.»",
    );
    assert_mentions(&read(hidden)["error"], "is confidential");

    gitlab.deliver_labelling(hidden, DEVELOPER, "agent").unwrap();
    let logged = app.last_delivery().to_string();
    assert!(logged.contains("confidential issue") && !logged.contains("vault"), "{logged}");
    assert_eq!(app.runs().len(), 2);
}

#[test]
#[ignore = "needs git"]
fn open_threads_and_a_reviews_summary_are_read_and_answered_once() {
    let project = Project::imported();
    let gitlab = &project.gitlab;
    let commit = gitlab.push("auto/issue-1", "app.txt", "better\n");
    let number = gitlab.open_pull_request("auto/issue-1");
    let on_line = |members: Value| {
        let note = json!({ "type": "DiffNote", "position": { "new_path": "app.txt", "old_path": "app.txt", "new_line": 1 } });
        gitlab.state().add_note("merge_requests/1", DEVELOPER, with(note, members))
    };
    let thread = on_line(json!({ "body": "Handle the empty case." }));
    on_line(
        json!({ "body": "changed this line", "system": true, "resolvable": false, "discussion_id": thread["discussion_id"] }),
    );
    on_line(json!({ "body": "Settled long ago.", "resolved": true }));
    on_line(json!({ "body": "The vault is open.", "internal": true }));
    gitlab.comment(number, DEVELOPER, "I will look tomorrow.");
    gitlab.request_changes(number, "Add a test.");
    let threads = json!({ "id": "threads", "kind": "github.threads", "number": "!1" });
    let steps = json!([
        threads,
        { "id": "reply", "kind": "github.comment", "number": "!1", "threads": "{{steps.threads.ids}}", "body": "Done." },
        { "id": "first", "kind": "github.comment", "commit": commit, "name": "note", "body": "Looking." },
        { "id": "second", "kind": "github.comment", "commit": commit, "name": "note", "body": "Looked." },
    ]);

    let run = succeeded(project.run(steps));

    assert_mentions(
        &output(&run, "threads")["text"],
        "«On app.txt:1\ndev: Handle the empty case.\n\nOn the merge request as a whole\ndev: Add a test.»",
    );
    let on_request = gitlab.state().notes_on("merge_requests/1");
    let replies = Vec::from_iter(on_request.iter().filter(|note| note["author"]["username"] == ROBOT));
    assert_eq!((replies.len(), &replies[0]["discussion_id"]), (2, &thread["discussion_id"]));
    let on_commit = gitlab.state().notes_on(&format!("repository/commits/{commit}"));
    assert!(on_commit.len() == 1 && text(&on_commit[0]["body"]).starts_with("Looked."), "{on_commit:?}");
    assert_mentions(&output(&run, "second")["url"], &format!("/{PROJECT}/-/commit/{commit}#note_"));
    assert_eq!(output(&succeeded(project.run(json!([threads]))), "threads")["count"], 0);
}

#[test]
#[ignore = "needs git"]
fn a_comment_runs_no_quick_action_and_a_rate_limit_is_waited_out() {
    let project = Project::imported();
    let Project { app, gitlab, .. } = &project;
    gitlab.state().add_issue(json!({}));
    gitlab.push("auto/issue-1", "app.txt", "better\n");
    gitlab.open_pull_request("auto/issue-1");
    gitlab.state().throttle = Some(30 * 60);
    let steps = json!([
        { "id": "issue", "kind": "github.comment", "number": "1", "body": "/close" },
        { "id": "request", "kind": "github.comment", "number": "!1", "body": "{{payload.text}}" },
    ]);

    let run = project.start(steps, json!({ "text": "Fine.\r\n/approve\n\n/merge" }));

    assert_mentions(&app.waiting(&run, "RETRY")["waitingUntil"], "T12:30:0");
    app.advance_with_runs_open(31 * MINUTE);
    succeeded(app.finished(&run));
    assert!(gitlab.issue_comments(1)[0].starts_with("\u{200b}/close\n"));
    assert!(gitlab.pull_request_comments(1)[0].starts_with("Fine.\n\u{200b}/approve\n\n\u{200b}/merge\n"));
}

#[test]
#[ignore = "needs git"]
fn the_command_starts_a_run_and_a_merge_ends_the_wait() {
    let project = Project::imported();
    let Project { app, gitlab, connection } = &project;
    listening(app, connection, FEEDBACK, json!({}));
    gitlab.push("auto/issue-1", "app.txt", "better\n");
    let number = gitlab.open_pull_request("auto/issue-1");
    let command = gitlab.state().add_note("merge_requests/1", DEVELOPER, json!({ "body": "/auto-swe fix" }));
    succeeded(run_of(app, &gitlab.deliver_note(number, &command).unwrap()));

    let run =
        project.start(json!([{ "id": "merge", "kind": "github.await_merge", "number": "1" }]), json!({}));
    app.waiting(&run, "TIMER");
    gitlab.merge(number);
    app.advance_with_runs_open(11 * MINUTE);

    let run = succeeded(app.finished(&run));
    assert_eq!(output(&run, "merge")["merged"], true);
    assert!(run.to_string().contains("Merge request !1 was merged"), "{run}");
}
