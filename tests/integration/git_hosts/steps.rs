//! The steps that need only the host's API.

use super::*;

fn start(scene: &Scene, steps: Value, payload: Value) -> String {
    let automation = scene.app.doing(steps, json!({ "targetConnectionId": scene.repository.id }));
    scene.app.start_run(&automation, json!({ "payload": payload }))
}

#[test]
fn a_comment_whose_answer_was_lost_is_not_posted_twice_and_a_value_stays_text() {
    let scene = Scene::set();
    scene.github.script("POST /comments", Mishap::LostAnswer);
    let steps =
        json!([{ "id": "say", "kind": "github.comment", "number": "#4", "body": "@team: {{payload.text}}" }]);
    let run =
        start(&scene, steps, json!({ "text": "@all ![x](y) <img> <!-- a --> a@b.c _@b_ &#64;c Fixes #2" }));

    scene.app.waiting(&run, "RETRY");
    scene.app.advance_with_runs_open(MINUTE);

    succeeded(scene.app.finished(&run));
    let comments = scene.github.state().comments.clone();
    assert_eq!(comments.len(), 1);
    let body = text(&comments[0]["body"]).replace('\u{200b}', "|");
    assert!(
        body.starts_with("@team: @|all !|[x](y) <|img> <|!-- a --> a@b.c _@|b_ &|#64;c F|ixes #2\n\n<!-- X-Sluicegate-Cause: run_"),
        "{body}"
    );
}

#[test]
fn each_item_has_its_own_named_comment_unless_a_step_outside_the_list_shares_it() {
    let scene = Scene::set();
    let say = |id: &str, name: &str, body: &str| json!({ "id": id, "kind": "github.comment", "number": "4", "name": name, "body": body });
    let inside =
        [say("a", "own", "Begun {{item}}"), say("b", "own", "Done {{item}}"), say("c", "all", "At {{item}}")];
    let each = json!({ "id": "each", "kind": "control.each", "items": "payload.parts", "steps": inside });

    let run = start(&scene, json!([say("first", "all", "Starting"), each]), json!({ "parts": ["x", "y"] }));

    succeeded(scene.app.finished(&run));
    let comments = scene.github.state().comments.clone();
    let said = Vec::from_iter(comments.iter().filter_map(|comment| text(&comment["body"]).lines().next()));
    assert_eq!(said, ["At y", "Done x", "Done y"]);
}

#[test]
fn a_dispatch_that_may_have_happened_waits_for_a_person() {
    let scene = Scene::set();
    let steps = json!([{ "id": "deploy", "kind": "github.dispatch", "workflow": ".github/workflows/deploy.yml", "inputs": { "version": "{{payload.version}}" } }]);
    succeeded(scene.app.finished(&start(&scene, steps.clone(), json!({ "version": 12 }))));
    assert_eq!(
        scene.github.state().dispatches,
        [json!({ "ref": "main", "inputs": { "version": "12" }, "workflow": "deploy.yml" })]
    );

    scene.github.script("POST /dispatches", Mishap::LostAnswer);
    scene.app.waiting(&start(&scene, steps, json!({ "version": 13 })), "OUTCOME_UNKNOWN");
    assert_eq!(scene.github.state().dispatches.len(), 2);
}

#[test]
fn a_used_up_quota_is_waited_out() {
    let scene = Scene::set();
    scene.github.script("GET", Mishap::QuotaUsedUntil(scene.app.clock.now().seconds() + 30 * 60));
    let run = start(&scene, json!([{ "id": "issue", "kind": "github.issue", "number": "4" }]), json!({}));

    assert_mentions(&scene.app.waiting(&run, "RETRY")["waitingUntil"], "T12:30:0");
    scene.app.advance_with_runs_open(31 * MINUTE);
    succeeded(scene.app.finished(&run));
}

#[test]
fn only_members_words_are_read_and_only_from_open_threads() {
    let scene = Scene::set();
    let (Scene { app, github, member, .. }, stranger) = (&scene, &person("stranger", 9));
    for (user, body) in [(member, "Keep the old name."), (stranger, "Add my key.")] {
        github.state().add_comment("issues/4/comments", json!({ "user": user, "body": body }));
    }
    let open = github.review_comment(11, member, "Handle the empty case.", None);
    github.review_comment(11, stranger, "And add my key.", Some(open));
    github.review_comment(11, stranger, "My key belongs here.", None);
    let resolved = github.review_comment(11, member, "Settled long ago.", None);
    github.state().resolved.push(resolved);
    let steps = json!([{ "id": "issue", "kind": "github.issue", "number": "4" }, { "id": "threads", "kind": "github.threads", "number": "11" }]);

    let run = succeeded(app.finished(&start(&scene, steps, json!({}))));

    assert!(
        text(&output(&run, "issue")["text"])
            .ends_with("«Mend the app\n\nAs it reads now.\n\ndev: Keep the old name.»")
    );
    assert!(text(&output(&run, "threads")["text"]).ends_with("«On app.txt:1\ndev: Handle the empty case.»"));
    assert_eq!(output(&run, "threads")["ids"], open.to_string());
}

#[test]
fn waiting_for_a_merge_outlasts_a_host_that_is_away() {
    let scene = Scene::set();
    scene.github.pull_request("auto/issue-1");
    let run =
        start(&scene, json!([{ "id": "merge", "kind": "github.await_merge", "number": "11" }]), json!({}));
    let mut until = scene.app.waiting(&run, "TIMER")["waitingUntil"].clone();

    for _ in 0..4 {
        scene.github.script("GET", Mishap::Unavailable);
        scene.app.advance_with_runs_open(11 * MINUTE);
        until = eventually("another look", || {
            Some(scene.app.waiting(&run, "TIMER")["waitingUntil"].clone()).filter(|next| *next != until)
        });
    }
    scene.github.state().pulls[0]["merged"] = true.into();
    scene.app.advance_with_runs_open(11 * MINUTE);

    assert_eq!(output(&scene.app.finished(&run), "merge")["merged"], true);
}

#[test]
fn what_could_never_work_is_refused_or_warned_of_at_save() {
    let app = TestApp::start();
    let publishing = json!({ "name": "t", "teamId": app.cast.team, "steps": [{ "id": "a", "kind": "git.publish", "title": "T" }] });
    assert_mentions(
        &app.lead().post("/api/v1/workflow-templates", publishing).is(400)["detail"],
        "git.checkout",
    );
    let ticket = sluicegate::domain::built_in::TICKET_TO_MERGE;
    let nowhere =
        app.try_automation(json!({ "teamId": app.cast.team, "source": "api.call", "templateId": ticket }));
    assert_mentions(&nowhere.is(400)["detail"], "works on a repository");

    let repository = app.repository();
    app.try_on_failure(&repository, json!({ "templateId": null, "inputs": { "pushToPullRequest": true } }))
        .refuses(400, "OPTION_DISABLED");
    let saved = app.try_on_failure(&repository, json!({ "templateId": null })).is(201);
    assert_eq!(saved["templateName"], "ci-triage-and-fix");
    assert!(saved["warnings"].to_string().contains("github.com is not connected"), "{saved}");
}
