//! The comment through outages, rate limits, lost answers, deletions and forgeries.

use super::*;
use crate::pages::tab::Tab;

#[test]
fn a_lost_answer_a_restart_and_a_copied_marker_leave_one_comment_of_ours() {
    let mut scene = Scene::set();
    scene.on(LABELS, json!([approval(), note("Mended it.")]), json!({}));
    scene.github.script("POST /comments", Mishap::LostAnswer);
    let run = scene.ask(3, 0);
    assert_eq!(scene.trouble(&run)["url"], Value::Null);

    let ours = scene.github.state().comments[0].clone();
    let copy = with(ours, json!({ "id": 7, "user": person("forger", 9) }));
    scene.github.state().comments.insert(0, copy.clone());
    scene.approve(&run);
    succeeded(scene.app.finished(&run));
    scene.app.restart_after(FIRST_RETRY);

    assert_eq!(scene.told(3, "Mended it.").len(), 2);
    assert_eq!(scene.github.state().comments[0], copy);
}

#[test]
fn a_deleted_comment_is_posted_again_at_the_next_change() {
    let scene = Scene::set();
    scene.on(LABELS, json!([approval(), note("Mended it.")]), json!({}));
    let run = scene.ask(3, 0);
    scene.told_once(3, "**Waiting for approval.**");

    // Only a copy of it is left.
    let copy =
        with(scene.github.state().comments[0].clone(), json!({ "id": 7, "user": person("forger", 9) }));
    scene.github.state().comments = vec![copy.clone()];
    scene.approve(&run);

    assert_eq!(scene.told(3, "**Done.**").len(), 2);
    assert_eq!(scene.github.state().comments[0], copy);
}

#[test]
fn a_rate_limit_delays_no_run_and_is_waited_for_by_the_whole_repository() {
    let scene = Scene::set();
    let Scene { app, github, .. } = &scene;
    scene.on(LABELS, json!([note("Mended it.")]), json!({}));
    let reset = app.clock.now() + Duration::from_mins(20);
    github.script("POST /comments", Mishap::QuotaUsedUntil(reset.seconds()));

    let run = scene.ask(3, 0);
    assert_eq!(scene.trouble(&run)["nextAttemptAt"], json!(reset));
    let calls = github.state().calls.len();
    succeeded(app.finished(&run));
    let other = succeeded(app.finished(&scene.ask(4, 0)));

    assert_eq!(output(&other, "say")["url"], "https://example.com/issues/4");
    let page = Tab::of(app, "member@example.com").open(&format!("/runs/{run}")).text("#status-comment");
    assert!(page.contains("Not posted") && page.contains("limiting"), "{page}");
    assert_eq!(github.state().calls.len(), calls);
    app.advance(Duration::from_mins(20));
    all_written(app);
    assert_eq!([3, 4].map(|issue| scene.told_once(issue, "**Done.**").contains("Mended it.")), [true; 2]);
    assert_eq!(app.run(&run)["statusComment"]["error"], Value::Null);
}

#[test]
fn a_refusal_is_tried_for_three_days_and_stays_on_the_decisions_page() {
    let scene = Scene::set();
    let Scene { app, github, repository, .. } = &scene;
    scene.on(LABELS, json!([note("Mended it.")]), json!({}));
    let locked = || Mishap::Answers(403, Vec::new(), json!({ "message": "The issue is locked" }));
    (0..2).for_each(|_| github.script("POST /comments", locked()));
    let decision = label(repository, &person("new", 5), (3, 0), "agent").is(202)["decisionId"].clone();
    let shown = || app.decision(&decision)["statusComment"].clone();
    eventually("the refusal", || shown()["nextAttemptAt"].as_str().map(drop));

    app.advance(Duration::from_hours(72));

    all_written(app);
    assert_mentions(&shown()["error"], "The issue is locked");
    assert_eq!((&shown()["nextAttemptAt"], scene.comments(3).len()), (&Value::Null, 0));
}

#[test]
fn a_writer_that_outlives_its_lease_does_not_have_the_last_word() {
    let scene = Scene::set();
    let Scene { app, github, .. } = &scene;
    scene.on(LABELS, json!([approval(), note("Mended it.")]), json!({}));
    let ((arrived, has_arrived), (release, until)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel());
    github.script("POST /comments", Mishap::Hangs { arrived, until, acts: true });
    let run = scene.ask(3, 0);
    has_arrived.recv().unwrap();

    scene.approve(&run);
    app.advance(Duration::from_mins(3));
    eventually("another writer", || {
        (app.database.rows("status_comments WHERE fence = 2") == 1).then_some(())
    });
    drop(release);

    all_written(app);
    scene.told_once(3, "**Done.**");
}
