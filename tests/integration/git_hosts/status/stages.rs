//! What the comment says as its request moves on.

use super::*;

#[test]
fn one_comment_goes_from_held_to_done_and_takes_a_steps_text() {
    let scene = Scene::set();
    let Scene { app, repository, member, .. } = &scene;
    let agent = app.held_command("true", json!({}));
    let automation = scene.on(LABELS, json!([approval(), agent.step, note("Mended it.")]), json!({}));
    app.lead().post("/api/v1/pause", json!({ "automationId": automation })).is(200);

    let asked = label(repository, member, (3, 0), "agent");
    let held = scene.told_once(3, "**Held.** This request waits until a maintainer ends the pause");
    assert!(!held.contains("example.com"), "{held}");
    app.lead().post("/api/v1/resume", json!({ "automationId": automation })).is(204);
    scene.told_once(3, "**Waiting for approval.**");
    let run = text(&decided(app, &asked)["runId"]).to_owned();
    scene.approve(&run);
    scene.told_once(3, "**In progress.**");
    agent.release_all();

    let done = scene.told_once(3, "**Done.**");
    let expected =
        format!("**Done.** The run has finished. [The run]({}/runs/{run})\n\nMended it.\n\n<!-- ", app.url);
    assert!(done.starts_with(&expected), "{done}");
    let (run, url) = (succeeded(app.finished(&run)), scene.github.state().comments[0]["html_url"].clone());
    assert_eq!((&run["statusComment"]["url"], &output(&run, "say")["url"]), (&url, &url));
}

#[test]
fn a_failure_shows_nothing_private_and_resume_and_run_again_edit_the_same_comment() {
    let scene = Scene::set();
    let app = &scene.app;
    let failing =
        app.script("[ -e tried ] && exit 0; touch tried; echo db.internal refused >&2; exit 3", json!({}));
    let mut sorry = note("Sorry about that.");
    sorry["id"] = "sorry".into();
    let template = app.template(json!({ "steps": [failing, approval()], "onFailure": [sorry] }));
    listening(
        app,
        &scene.repository.id,
        LABELS,
        json!({ "templateId": template, "name": "Project Nightjar" }),
    );

    let run = scene.ask(3, 0);
    let failed = scene.told_once(3, "**Failed.** The agent or another command ended with an error.");
    assert!(failed.contains("Sorry about that."), "{failed}");
    for private in ["db.internal", text(&failing["command"]), "Nightjar", "example.com"] {
        assert!(!failed.contains(private), "{failed}");
    }

    all_written(app);
    app.steer(&run, "resume").is(200);
    assert!(!scene.told_once(3, "**Waiting for approval.**").contains("Sorry"));
    app.steer(&run, "reject").is(200);
    scene.told_once(3, "**Cancelled.** The work was not approved.");
    let again = app.steer(&run, "run-again").is(200);
    scene.told_once(3, text(&again["runId"]));
}

#[test]
fn a_run_that_is_paused_cancelled_or_too_late_says_so() {
    let scene = Scene::set();
    let app = &scene.app;
    let lapsing = with(approval(), json!({ "timeoutSeconds": 60, "onTimeout": "fail" }));
    let automation = scene.on(LABELS, json!([lapsing, note("Never.")]), json!({}));
    let (stopped, late) = (scene.ask(1, 0), scene.ask(2, 0));
    app.waiting(&late, "APPROVAL");
    app.waiting(&stopped, "APPROVAL");

    app.lead().post("/api/v1/pause", json!({ "automationId": automation })).is(200);
    scene.approve(&stopped);
    scene.told_once(1, "**Paused.**");
    app.steer(&stopped, "cancel").is(200);
    scene.told_once(1, "**Cancelled.** The run was stopped.");
    app.lead().post("/api/v1/resume", json!({ "automationId": automation })).is(204);
    app.advance_with_runs_open(Duration::from_mins(1));
    scene.told_once(2, "**Failed.** Nobody approved the work in time.");
}

#[test]
fn feedback_in_a_cooldown_hears_until_when_and_that_a_newer_took_its_place() {
    let scene = Scene::set();
    let Scene { app, github, repository, member } = &scene;
    scene.on(FEEDBACK, json!([note("Addressed.")]), json!({ "cooldownMinutes": 30 }));
    let pull = github.pull_request("auto/issue-1");
    succeeded(run_of(app, &review(repository, member, &pull, "changes_requested")));
    scene.told_once(11, "**Done.**");

    review(repository, member, &pull, "changes_requested").is(202);
    assert_eq!(scene.told(11, "**Held.** This request waits until 2026-03-10 12:30 UTC,").len(), 2);
    comment(repository, member, &pull, "/auto-swe fix").is(202);
    eventually("the newer one's comment", || (scene.comments(11).len() == 3).then_some(()));
    app.advance(Duration::from_mins(30));

    let all = scene.told(11, "**Done.**");
    let headings = Vec::from_iter(all.iter().map(|said| said.split(' ').next().unwrap()));
    assert_eq!(headings, ["**Done.**", "**Superseded.**", "**Done.**"]);
}

#[test]
fn whoever_starts_nothing_hears_why_and_decide_again_edits_that_comment() {
    let scene = Scene::set();
    let Scene { app, github, repository, member } = &scene;
    let automation = scene.on(LABELS, json!([note("Mended it.")]), json!({}));

    let unlinked = decided(app, &label(repository, &person("new", 5), (1, 0), "agent"));
    scene.told_once(1, "**Not started.** The account that added the label is not linked");
    github.link(app, &app.cast.lead.id, ("new", 5));
    let again = format!("/api/v1/automations/events/{automation}/fires/{}/retry", id(&unlinked));
    assert_eq!(app.lead().post(&again, json!({})).json["outcome"], "STARTED");
    scene.told_once(1, "**Done.**");

    app.change_automation(&automation, json!({ "monthlyBudgetUsd": 17 }));
    app.database.execute(&format!("INSERT INTO spend VALUES ('{automation}', '2026-03', 17000000)"));
    assert_eq!(label(repository, member, (2, 0), "agent").outcome(), "SUPPRESSED_BUDGET");
    assert!(!scene.told_once(2, "This request was dropped, because a budget is used up.").contains('$'));
    app.change_automation(&automation, json!({ "monthlyBudgetUsd": 50 }));
    let replay = format!("/api/v1/deliveries/{}/replay", id(&app.last_delivery()));
    assert!(app.lead().post(&replay, json!({})).status < 300);
    scene.told_once(2, "**Done.**");
}

#[test]
fn a_missing_agent_and_a_discarded_request_are_told() {
    let scene = Scene::set();
    let Scene { app, repository, member, .. } = &scene;
    agent(app, "true", json!({}));
    let automation = listening(app, &repository.id, LABELS, json!({ "templateId": null }));
    app.lead().post("/api/v1/pause", json!({ "automationId": automation })).is(200);
    let held = label(repository, member, (1, 0), "agent").is(202)["decisionId"].clone();
    scene.told_once(1, "**Held.**");
    app.lead().post(&format!("/api/v1/decisions/{}/discard", text(&held)), json!({})).is(200);
    scene.told_once(1, "**Not started.** A maintainer discarded this request.");

    app.lead().post("/api/v1/resume", json!({ "automationId": automation })).is(204);
    app.database.execute("DELETE FROM settings WHERE key = 'agent.command'");
    app.set("github.redeliveryEnabled", json!(false));
    assert_eq!(label(repository, member, (2, 0), "agent").outcome(), "FAILED_TO_START");
    scene.told_once(2, "Something that the automation needs is not set up.");
}

#[test]
fn a_run_for_a_failed_build_adds_its_own_failure_to_its_diagnosis() {
    let scene = Scene::set();
    let Scene { app, github, repository, .. } = &scene;
    let diagnosis = with(note("The app is broken."), json!({ "number": null, "commit": "{{headSha}}" }));
    let failing = app.script("[ -e tried ] && exit 0; touch tried; exit 3", json!({}));
    app.on_failure(
        repository,
        json!({ "templateId": app.template(json!({ "steps": [diagnosis, failing] })) }),
    );
    let only = |start: &str| {
        let all = || github.state().comments.clone();
        let all = eventually(start, || {
            Some(all()).filter(|all| all.iter().any(|it| text(&it["body"]).starts_with(start)))
        });
        assert_eq!(all.len(), 1);
        all[0]["body"].clone()
    };

    let run = text(&repository.fail(1, "main", "a").is(202)["runId"]).to_owned();

    assert_mentions(&only("**Failed.**"), "\n\nThe app is broken.\n\n<!-- ");
    app.steer(&run, "resume").is(200);
    only("The app is broken.");
}

#[test]
#[ignore = "needs git"]
fn the_built_in_template_leaves_one_comment_with_the_draft_or_with_the_kept_change() {
    let scene = Scene::set();
    let Scene { app, github, repository, .. } = &scene;
    github.fill();
    agent(
        app,
        "grep -q 'Issue #4' && echo 'on: pull' >.github/workflows/ci.yml; echo mended >app.txt; echo Mended.",
        json!({}),
    );
    listening(app, &repository.id, LABELS, json!({ "templateId": null }));

    let (_, refused) = (scene.ask(3, 0), scene.ask(4, 0));

    let done = scene.told_once(3, "**Done.** The change is in [pull request #11](");
    assert!(done.contains("Mended."), "{done}");
    let failed =
        scene.told_once(4, "**Failed.** The change was not published, because it has a kind of file");
    assert!(
        failed.contains("The change is kept") && failed.contains(&format!("/runs/{refused}#change")),
        "{failed}"
    );
}

#[test]
#[ignore = "needs git"]
fn no_agent_starts_for_what_was_closed_while_it_waited_and_the_comment_says_so() {
    let scene = Scene::set();
    let Scene { app, github, repository, member } = &scene;
    github.fill();
    github.git(&["branch", "auto/work", "main"]);
    agent(app, "exit 1", json!({}));
    for source in [LABELS, FEEDBACK] {
        listening(app, &repository.id, source, json!({ "templateId": null }));
    }
    // The deliveries say that both are open, and the host that they no longer are.
    let pull = github.pull_request("auto/work");
    github.state().pulls[0]["state"] = "closed".into();
    let issue =
        json!({ "number": 1, "state": "closed", "title": "Mend the app", "body": "", "html_url": "" });
    github.state().issues.push(issue);

    let round = run_of(app, &review(repository, member, &pull, "changes_requested"));
    scene.ask(1, 0);

    assert_eq!(round["status"], "CANCELLED", "{round:#}");
    scene.told_once(11, "**Cancelled.** The pull request was merged or closed while this request waited.");
    scene.told_once(1, "The issue has been closed since, so nothing was done.");
}
