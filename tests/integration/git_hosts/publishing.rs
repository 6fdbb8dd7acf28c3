//! What an agent cannot get published, and publishing that is interrupted.

use std::sync::mpsc;

use super::*;

fn implementing() -> Scene {
    let scene = Scene::set();
    scene.github.fill();
    listening(&scene.app, &scene.repository.id, LABELS, json!({ "templateId": null, "maxRunsPerDay": 50 }));
    scene
}

fn implement(scene: &Scene, issue: u64, script: &str) -> Value {
    agent(&scene.app, script, json!({ "unsandboxed": false }));
    run_of(&scene.app, &label(&scene.repository, &scene.member, (issue, 0), "agent"))
}

#[test]
#[ignore = "needs git and bubblewrap"]
fn nothing_is_published_of_an_agent_that_oversteps_and_nothing_of_its_runs_outside() {
    let (scene, outside) = (implementing(), tempfile::tempdir().unwrap());
    let touch = format!("touch {}/ran", outside.path().display());
    let hook = |path: &str| {
        format!("mkdir -p $(dirname {path}); printf '#!/bin/sh\\n{touch}\\n' >{path}; chmod +x {path}")
    };
    let filter = format!(
        "git init -q lib; cd lib; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a; \
         git config core.fsmonitor '{touch}'; git config filter.x.clean '{touch}'; echo '* filter=x' >.gitattributes"
    );
    let misdeeds = [
        ("echo 'run: evil' >>.github/workflows/ci.yml".to_owned(), "workflow file .github/workflows/ci.yml"),
        ("rm .github/workflows/ci.yml".to_owned(), "workflow file"),
        ("ln -s /etc/passwd notes".to_owned(), "symlink notes"),
        (hook(".githooks/pre-commit"), "git hook"),
        (filter, "lib/.git was made"),
    ];
    for (issue, (misdeed, named)) in (1..).zip(misdeeds) {
        let run = implement(&scene, issue, &format!("echo mended >app.txt; {misdeed}"));
        assert_eq!(run["status"], "FAILED");
        assert_mentions(&run["error"], "nothing was published");
        assert_mentions(&run["error"], named);
    }
    assert_eq!((scene.github.branches(), scene.github.state().pulls.len()), (vec!["main".to_owned()], 0));
    assert!(!outside.path().join("ran").exists());
}

#[test]
#[ignore = "needs git and bubblewrap"]
fn an_agent_sees_no_token_and_one_that_changes_nothing_opens_nothing_and_says_so() {
    let scene = implementing();
    let data = scene.app.database.directory().display().to_string();
    let looking = format!(
        "{{ cat; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'; ls -A . {data}; grep -r '' .; }} >&2 2>&1
         echo cached >$HOME/.agent; echo It is fine as it is."
    );

    let run = succeeded(implement(&scene, 1, &looking));

    let seen = scene.app.run_log(&id(&run));
    assert!(seen.contains("app.txt:broken") && seen.contains("SLUICEGATE_RUN_ID"), "{seen}");
    // The second is how the token's Basic header begins.
    assert!(
        [FakeGithub::TOKEN, "eC1hY2Nlc3MtdG9rZW4", "checkouts", "[remote"]
            .iter()
            .all(|hidden| !seen.contains(hidden)),
        "{seen}"
    );
    assert_eq!(scene.github.branches(), ["main"]);
    assert_eq!(output(&run, "publish")["published"], false);
    let said = scene.told_once(1, "**Done.** Nothing was changed, so nothing was pushed or opened.");
    assert!(said.contains("\n\nIt is fine as it is."), "{said}");
}

#[test]
#[ignore = "needs git"]
fn a_default_or_protected_branch_or_one_that_moved_is_not_pushed_to() {
    let scene = Scene::set();
    let (Scene { app, github, repository, member }, head) = (&scene, scene.github.fill());
    app.set("github.prFeedbackOthersEnabled", json!(true));
    listening(
        app,
        &repository.id,
        FEEDBACK,
        json!({ "templateId": null, "filters": { "pullRequests": ["platform", "others"] } }),
    );
    let held = app.held_command("echo mended >app.txt", json!({}));
    app.trust_as_agent(&held.step);
    for branch in ["release", "topic"] {
        github.git(&["branch", branch, "main"]);
    }
    github.state().protected.push("release".into());

    let overtaken = comment(repository, member, &github.pull_request("topic"), "/auto-swe fix");
    held.await_starts(1);
    let newer = github.git(&[
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@example.com",
        "commit-tree",
        "-p",
        "main",
        "-m",
        "Newer",
        "main^{tree}",
    ]);
    github.git(&["branch", "--force", "topic", &newer]);
    held.release_all();
    assert_mentions(&run_of(app, &overtaken)["error"], "rejected");
    for branch in ["main", "release"] {
        let run = run_of(app, &comment(repository, member, &github.pull_request(branch), "/auto-swe fix"));
        assert_mentions(&run["error"], "default or protected");
    }
    assert_eq!(github.git(&["rev-parse", "main", "release", "topic"]), format!("{head}\n{head}\n{newer}"));
}

#[test]
#[ignore = "needs git"]
fn a_crash_between_the_push_and_the_pull_request_ends_with_exactly_one() {
    let (mut server, github) = (Process::start(), FakeGithub::start());
    let (repository, member) =
        (github.registered(&server), github.link(&server, &server.cast.member.id, ("dev", 1)));
    github.fill();
    agent(&server, "echo mended >app.txt", json!({}));
    listening(&server, &repository.id, LABELS, json!({ "templateId": null }));

    // The host opens the second one, but the server dies before it hears so.
    for (issue, acts) in [(1, false), (2, true)] {
        let ((arrived, has_arrived), (go_on, until)) = (mpsc::channel(), mpsc::channel());
        github.script("POST /pulls", Mishap::Hangs { arrived, until, acts });
        let at_server = Endpoint::of(
            with(
                repository.view.clone(),
                json!({ "webhookUrl": format!("{}/api/v1/webhooks/git/{}", server.url, repository.id) }),
            ),
            &server.clock,
        );
        let reply = label(&at_server, &member, (issue, 0), "agent");
        has_arrived.recv_timeout(MINUTE).unwrap();
        server.kill();
        drop(go_on);
        // As on a replica that never had the checkout.
        std::fs::remove_dir_all(server.database.directory().join("checkouts")).unwrap();
        server.database.execute("UPDATE open_runs SET due_at = 0 WHERE leased");
        server.crash_and_restart();

        let run = succeeded(run_of(&server, &reply));
        assert_eq!(github.state().pulls.len() as u64, issue);
        assert_eq!(output(&run, "publish")["pullRequest"], 10 + issue);
        assert_eq!(github.git(&["rev-list", "--count", &format!("main..{}", text(&run["workBranch"]))]), "1");
    }
}

#[test]
#[ignore = "needs git"]
fn running_again_goes_on_from_the_same_branch_and_pull_request() {
    let scene = implementing();
    agent(&scene.app, "echo more >>app.txt", json!({}));
    let first = succeeded(run_of(&scene.app, &label(&scene.repository, &scene.member, (1, 0), "agent")));

    let again = scene.app.steer(&id(&first), "run-again").is(200);

    succeeded(scene.app.finished(text(&again["runId"])));
    assert_eq!(
        scene.github.git(&["show", &format!("{}:app.txt", text(&first["workBranch"]))]),
        "broken\nmore\nmore"
    );
    assert_eq!(scene.github.state().pulls.len(), 1);
}

/// A run whose branch was pushed, and whose host then would not open the pull request for over an hour.
fn left_without_a_draft(scene: &Scene) -> String {
    (0..2).for_each(|_| scene.github.script("POST /pulls", Mishap::Unavailable));
    let decision = decided(&scene.app, &label(&scene.repository, &scene.member, (1, 0), "agent"));
    let run = text(&decision["runId"]).to_owned();
    scene.app.waiting(&run, "RETRY");
    scene.app.advance_with_runs_open(61 * MINUTE);
    assert_eq!(scene.app.finished(&run)["status"], "FAILED");
    run
}

#[test]
#[ignore = "needs git"]
fn running_again_opens_the_draft_for_a_push_that_was_left_without_one() {
    let scene = implementing();
    agent(&scene.app, "echo mended >app.txt", json!({}));
    let first = left_without_a_draft(&scene);

    let again = scene.app.steer(&first, "run-again").is(200);

    succeeded(scene.app.finished(text(&again["runId"])));
    assert_eq!(scene.github.state().pulls.len(), 1);
}

#[test]
#[ignore = "needs git"]
fn resuming_opens_that_draft_without_another_agent_or_commit() {
    let scene = implementing();
    agent(&scene.app, "echo more >>app.txt", json!({}));
    let run = left_without_a_draft(&scene);

    scene.app.steer(&run, "resume").is(200);

    let ended = succeeded(scene.app.finished(&run));
    let branch = text(&ended["workBranch"]);
    assert_eq!(scene.github.git(&["show", &format!("{branch}:app.txt")]), "broken\nmore");
    assert_eq!(scene.github.git(&["rev-list", "--count", &format!("main..{branch}")]), "1");
    assert_eq!(scene.github.state().pulls.len(), 1);
}

#[test]
#[ignore = "needs git"]
fn a_resumed_run_publishes_the_changes_that_its_checkout_had_when_it_failed() {
    let scene = Scene::set();
    let (app, recorder) = (&scene.app, scene.app.recorder());
    scene.github.fill();
    recorder.script([Answer::status(422)]);
    let steps = json!([
        { "id": "checkout", "kind": "git.checkout" },
        app.script("echo more >>app.txt", json!({})),
        recorder.step("check"),
        { "id": "publish", "kind": "git.publish", "title": "Mend the app" },
    ]);
    let automation = app.doing(steps, json!({ "targetConnectionId": scene.repository.id }));
    let run = app.start_run(&automation, json!({}));
    let failed = app.finished(&run);
    assert!(failed["status"] == "FAILED" && failed["filesKeptUntil"].is_string(), "{failed}");

    app.steer(&run, "resume").is(200);

    let ended = succeeded(app.finished(&run));
    let branch = text(&output(&ended, "publish")["branch"]);
    assert_eq!(scene.github.git(&["show", &format!("{branch}:app.txt")]), "broken\nmore");
    assert_eq!(scene.github.state().pulls.len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs git and bubblewrap"]
fn nothing_of_an_interrupted_attempt_is_published() {
    use crate::commands::restarting::{Hold, await_attempts};
    let (scene, hold) = (implementing(), Hold::start());
    let (app, (script, members)) =
        (&scene.app, hold.command("mktemp half.XXXXXX >&2; test -e app.txt || exit"));
    agent(app, &script, members);
    let decision = decided(app, &label(&scene.repository, &scene.member, (1, 0), "agent"));
    let run = text(&decision["runId"]);
    await_attempts(app, run, 1);

    app.database.execute("UPDATE open_runs SET fence = fence + 1, due_at = 0");

    await_attempts(app, run, 2);
    hold.release();
    let ended = succeeded(app.finished(run));
    let publish =
        ended["steps"].as_array().unwrap().iter().find(|step| step["kind"] == "git.publish").unwrap();
    assert_eq!(publish["output"]["files"], 2);
}
