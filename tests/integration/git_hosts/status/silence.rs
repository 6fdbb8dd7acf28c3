//! What must cause no comment, and what a comment must not cause.

use super::*;

#[test]
fn strangers_repeats_and_what_is_not_selected_cause_no_comment() {
    let scene = Scene::set();
    let Scene { app, github, repository, member } = &scene;
    scene.on(LABELS, json!([approval(), note("Mended it.")]), json!({}));
    let feedback = scene.on(FEEDBACK, json!([note("Addressed.")]), json!({}));
    let (ours, theirs, stranger) =
        (github.pull_request("auto/issue-1"), github.pull_request("topic"), person("passer", 9));
    let run = scene.ask(3, 0);

    assert_eq!(label(repository, member, (3, 0), "agent").outcome(), "duplicate");
    assert_eq!(label(repository, member, (3, 1), "agent").outcome(), "SUPPRESSED_IN_FLIGHT");
    assert_eq!(label(repository, member, (4, 0), "bug").outcome(), "ignored");
    assert_eq!(comment(repository, &stranger, &ours, "/auto-swe fix").outcome(), "SUPPRESSED_PRECONDITION");
    assert_eq!(
        review(repository, &stranger, &ours, "changes_requested").outcome(),
        "SUPPRESSED_PRECONDITION"
    );
    assert_eq!(decided(app, &comment(repository, member, &theirs, "/auto-swe fix"))["outcome"], "DISCARDED");
    // A pause holds this one before the host has said whose pull request it is on.
    app.lead().post("/api/v1/pause", json!({ "automationId": feedback })).is(200);
    let held = comment(repository, member, &theirs, "/auto-swe fix");
    let looked_at =
        format!("status_comments WHERE id = '{}' AND seen <> ''", text(&held.is(202)["decisionId"]));
    eventually("the held one to be looked at", || (app.database.rows(&looked_at) == 1).then_some(()));
    app.lead().post("/api/v1/resume", json!({ "automationId": feedback })).is(204);
    scene.approve(&run);

    all_written(app);
    assert_eq!(column(&json!(github.state().comments), "on"), json!(["issues/3/comments"]));
}

#[test]
fn an_automation_that_only_notifies_or_observes_posts_nothing_and_nor_does_one_that_is_switched_off() {
    let scene = Scene::set();
    let Scene { app, github, repository, member } = &scene;
    let only = |name: &str| json!({ "filters": { "labels": [name] } });
    scene.on(LABELS, json!([{ "id": "tell", "kind": "note", "text": "Seen." }]), only("notify"));
    scene.on(LABELS, json!([note("Never.")]), with(only("watch"), json!({ "mode": "observe" })));
    scene.on(LABELS, json!([note("Mended it.")]), json!({}));

    succeeded(run_of(app, &label(repository, member, (1, 0), "notify")));
    label(repository, &person("new", 5), (1, 1), "notify").is(202);
    assert_eq!(label(repository, member, (2, 0), "watch").outcome(), "WOULD_START");
    label(repository, &person("new", 5), (2, 1), "watch").is(202);
    app.set("github.statusCommentsEnabled", json!(false));
    label(repository, &person("new", 5), (4, 0), "agent").is(202);
    succeeded(app.finished(&scene.ask(3, 0)));

    assert_eq!((app.database.rows("status_comments"), github.state().comments.len()), (0, 1));
    assert!(scene.comments(3)[0].starts_with("Mended it.\n\n<!-- "));
}

#[test]
fn nobody_can_have_an_issue_or_a_pull_request_flooded() {
    let scene = Scene::set();
    let Scene { app, github, repository, member } = &scene;
    scene.on(LABELS, json!([note("Mended it.")]), json!({}));
    scene.on(FEEDBACK, json!([note("Addressed.")]), json!({}));
    let closed = with(github.pull_request("auto/issue-1"), json!({ "state": "closed" }));

    for second in 0..8 {
        label(repository, &person("new", 5), (3, second), "agent").is(202);
        review(repository, member, &closed, "changes_requested").is(202);
    }

    all_written(app);
    scene.told_once(3, "is not linked");
    assert_eq!(scene.told(11, "Nothing is pushed to a pull request that is closed").len(), 3);
    // A member's label takes the place of the refusal, which is no longer true of the issue.
    scene.ask(3, 9);
    scene.told_once(3, "**Done.**");
}

#[test]
fn its_echo_starts_and_supersedes_nothing() {
    let scene = Scene::set();
    let Scene { app, github, repository, member } = &scene;
    let owner = github.link(app, &app.cast.lead.id, FakeGithub::OWNER);
    scene.on(FEEDBACK, json!([note("Ask again with\n/auto-swe fix")]), json!({ "cooldownMinutes": 30 }));
    let pull = github.pull_request("auto/issue-1");
    run_of(app, &review(repository, member, &pull, "changes_requested"));
    let done = scene.told_once(11, "**Done.**");
    let waiting = review(repository, member, &pull, "changes_requested").is(202)["decisionId"].clone();
    let held = scene.told(11, "**Held.**").remove(1);

    assert_eq!(comment(repository, &owner, &pull, &done).outcome(), "SUPPRESSED_OWN_OUTPUT");
    let anything = json!({ "filters": { "events": ["issue_comment"] } });
    listening(app, &repository.id, "github.event", anything);
    for action in ["created", "edited"] {
        let about = json!({ "issue": { "number": 11 }, "comment": { "id": 1, "body": held } });
        let echo = repository.github("issue_comment", delivery(action, &owner, about)).send();
        assert_eq!(echo.outcome(), "SUPPRESSED_OWN_OUTPUT");
        assert_mentions(&decided(app, &echo)["reason"], "own status comment");
    }

    assert_eq!(app.decision(&waiting)["outcome"], "HELD");
    assert_eq!((app.runs().len(), app.database.rows("status_comments")), (1, 2));
}

#[test]
fn requests_from_before_the_upgrade_get_no_comment_unless_their_run_starts_after_it() {
    let mut scene = Scene::set();
    let automation = scene.on(LABELS, json!([note("Mended it.")]), json!({}));
    // With the switch off they leave what the earlier release left.
    scene.app.set("github.statusCommentsEnabled", json!(false));
    label(&scene.repository, &person("new", 5), (1, 0), "agent").is(202);
    scene.app.lead().post("/api/v1/pause", json!({ "automationId": automation })).is(200);
    label(&scene.repository, &scene.member, (2, 0), "agent").is(202);

    scene.app.set("github.statusCommentsEnabled", json!(true));
    scene.app.restart();
    block_on(scene.app.engine.release_held()).unwrap();
    assert_eq!(scene.app.database.rows("status_comments"), 0);

    scene.app.lead().post("/api/v1/resume", json!({ "automationId": automation })).is(204);
    scene.told_once(2, "**Done.**");
    assert_eq!(scene.comments(1), [""; 0]);
}
