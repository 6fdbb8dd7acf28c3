//! Which reviews and comments start a round, and holding one until the host has said where it is.

use super::*;

#[test]
fn a_request_for_changes_or_the_command_counts_on_a_runs_pull_request() {
    let Scene { app, github, repository, member } = Scene::set();
    listening(&app, &repository.id, FEEDBACK, json!({}));
    let (ours, theirs) = (github.pull_request("auto/issue-1"), github.pull_request("topic"));

    for passed_over in [
        review(&repository, &member, &ours, "approved"),
        review(&repository, &member, &ours, "commented"),
        review(&repository, &member, &theirs, "changes_requested"),
        review(&repository, &person("lint[bot]", 8), &ours, "changes_requested"),
        comment(&repository, &member, &ours, "> /auto-swe fix\nDid that work?"),
        comment(&repository, &member, &ours, "<!--\n/auto-swe fix\n-->"),
    ] {
        assert_eq!(passed_over.outcome(), "ignored");
    }
    assert_eq!(github.state().calls, [""; 0]);
    assert_eq!(
        run_of(&app, &review(&repository, &member, &ours, "CHANGES_REQUESTED"))["inputs"]["pullRequestNumber"],
        11
    );

    let commanded = comment(&repository, &member, &ours, "Almost.\r\n/Auto-SWE  fix please");
    assert_eq!(commanded.outcome(), "HELD");
    succeeded(run_of(&app, &commanded));
    assert_eq!(decided(&app, &commanded)["facts"]["pullRequest"]["branch"], "auto/issue-1");

    let elsewhere = decided(&app, &comment(&repository, &member, &theirs, "/auto-swe fix"));
    assert_eq!(elsewhere["outcome"], "DISCARDED");
    assert_mentions(&elsewhere["reason"], "opened by");
}

#[test]
fn others_pull_requests_are_gated_and_reach_the_automation_that_is_for_them() {
    let Scene { app, github, repository, member } = Scene::set();
    listening(&app, &repository.id, FEEDBACK, json!({}));
    let others = json!({ "connectionId": repository.id, "source": FEEDBACK, "filters": { "pullRequests": ["others"] }, "cooldownMinutes": 0 });
    app.try_automation(others.clone()).refuses(400, "OPTION_DISABLED");
    app.set("github.prFeedbackOthersEnabled", json!(true));
    let (automation, theirs) = (app.automation(others), github.pull_request("topic"));
    let last_outcome = || {
        comment(&repository, &member, &theirs, "/auto-swe fix").is(202);
        let path = format!("/api/v1/decisions?automationId={automation}");
        eventually("the host's answer", || {
            Some(app.admin().items(&path).remove(0)).filter(|last| last["outcome"] != "HELD")
        })
    };

    assert_eq!(review(&repository, &member, &theirs, "changes_requested").outcome(), "ignored");
    assert_eq!(last_outcome()["outcome"], "STARTED");
    app.settle();
    github.state().pulls[0]["head"]["repo"]["id"] = 1.into();
    assert_mentions(&last_outcome()["reason"], "fork");
    github.state().pulls[0]["head"]["repo"]["id"] = 4242.into();
    app.set("github.prFeedbackOthersEnabled", json!(false));
    assert_mentions(&last_outcome()["reason"], "github.prFeedbackOthersEnabled");
    assert_eq!(app.runs().len(), 1);
}

#[test]
fn a_listed_review_bot_gets_one_decision_for_each_commit() {
    let Scene { app, github, repository, .. } = Scene::set();
    listening(
        &app,
        &repository.id,
        FEEDBACK,
        json!({ "filters": { "triggers": ["review_bot"], "botAccountIds": [" 77 "] } }),
    );
    let (mut pull, bot) = (github.pull_request("auto/issue-1"), person("reviewer[bot]", 77));

    assert_eq!(review(&repository, &person("reviewer[bot]", 78), &pull, "commented").outcome(), "ignored");
    assert_eq!(run_of(&app, &review(&repository, &bot, &pull, "commented"))["inputs"]["reviewBotId"], 77);
    assert_eq!(review(&repository, &bot, &pull, "commented").outcome(), "duplicate");
    assert_eq!(
        decided(&app, &comment(&repository, &bot, &pull, "A summary."))["outcome"],
        "SUPPRESSED_SAME_SUBJECT"
    );
    pull["head"]["sha"] = fixtures::commit("b").into();
    assert_eq!(review(&repository, &bot, &pull, "commented").outcome(), "STARTED");
}

#[test]
fn a_host_that_is_limiting_is_asked_again_when_it_says() {
    let Scene { app, github, repository, member } = Scene::set();
    listening(&app, &repository.id, FEEDBACK, json!({}));
    github.script("GET", Mishap::QuotaUsedUntil(app.clock.now().seconds() + 20 * 60));
    let reply = comment(&repository, &member, &github.pull_request("auto/issue-1"), "/auto-swe fix");

    let waiting = |decision: &Value| text(&decision["reason"]).contains("limiting");
    let held = eventually("the refusal", || Some(app.decision(&reply.json["decisionId"])).filter(waiting));
    assert_mentions(&held["reason"], "12:20");
    assert_eq!(app.lead().items("/api/v1/holds")[0]["heldFor"], "LOOKUP");
    app.advance(19 * MINUTE);
    block_on(app.engine.look_up()).unwrap();
    assert_eq!(github.state().calls.len(), 1);

    app.advance(2 * MINUTE);
    succeeded(run_of(&app, &reply));
}

#[test]
fn a_host_that_cannot_answer_is_named_and_the_decision_can_be_taken_again() {
    let Scene { app, github, repository, member } = Scene::set();
    let (automation, pull) =
        (listening(&app, &repository.id, FEEDBACK, json!({})), github.pull_request("auto/issue-1"));
    let host = format!("/api/v1/git-hosts/{}", id(&app.admin().items("/api/v1/git-hosts")[0]));
    app.admin().patch(&host, json!({ "token": "expired" })).is(200);

    let refused = decided(&app, &comment(&repository, &member, &pull, "/auto-swe fix"));
    assert_eq!(refused["outcome"], "SUPPRESSED_PRECONDITION");
    assert_mentions(&refused["reason"], "refused the credential");

    app.admin().patch(&host, json!({ "token": FakeGithub::TOKEN })).is(200);
    app.lead()
        .post(&format!("/api/v1/automations/events/{automation}/fires/{}/retry", id(&refused)), json!({}));
    eventually("the run", || app.runs().pop());

    app.admin().delete(&host).is(204);
    assert_mentions(
        &decided(&app, &comment(&repository, &member, &pull, "/auto-swe fix"))["reason"],
        "is not connected",
    );
}

#[test]
fn filters_that_could_never_work_are_refused() {
    let Scene { app, repository, github: _github, .. } = Scene::set();
    for (filters, field) in [
        (json!({ "triggers": [] }), "filters.triggers"),
        (json!({ "triggers": ["review_bot"] }), "filters.botAccountIds"),
        (json!({ "triggers": ["review_bot"], "botAccountIds": ["qodo"] }), "filters.botAccountIds"),
        (json!({ "triggers": ["changes_requested"], "pullRequests": ["others"] }), "filters.pullRequests"),
        (json!({ "command": " " }), "filters.command"),
    ] {
        let refused = app
            .try_automation(json!({ "connectionId": repository.id, "source": FEEDBACK, "filters": filters }));
        assert_mentions(&refused.refuses(400, "INVALID_FILTERS")["detail"], field);
    }
}

#[test]
fn the_older_automation_keeps_a_command_even_when_its_cap_stops_it() {
    let Scene { app, github, repository, member } = Scene::set();
    let older =
        listening(&app, &repository.id, FEEDBACK, json!({ "maxRunsPerDay": 1, "whenLimited": "drop" }));
    let newer = listening(&app, &repository.id, FEEDBACK, json!({}));

    for branch in ["auto/issue-1", "auto/issue-2"] {
        comment(&repository, &member, &github.pull_request(branch), "/auto-swe fix").is(202);
        eventually("the host's answers", || app.lead().items("/api/v1/holds").is_empty().then_some(()));
    }

    let outcomes = |automation: &str| {
        column(&json!(app.lead().items(&format!("/api/v1/decisions?automationId={automation}"))), "outcome")
    };
    assert_eq!(outcomes(&older), json!(["SUPPRESSED_DAILY_CAP", "STARTED"]));
    assert_eq!(outcomes(&newer), json!(["DISCARDED", "DISCARDED"]));
    let backtest = app
        .lead()
        .post(&format!("/api/v1/automations/{older}/backtest"), json!({ "maxRunsPerDay": 5 }))
        .is(200);
    assert_eq!(backtest["counts"]["STARTED"], 2, "{backtest}");
}

#[test]
fn more_questions_than_are_asked_at_once_are_all_answered() {
    let Scene { app, github, repository, member } = Scene::set();
    (0..20).for_each(|_| drop(listening(&app, &repository.id, FEEDBACK, json!({}))));

    comment(&repository, &member, &github.pull_request("auto/issue-1"), "/auto-swe fix").is(202);

    eventually("the host's answers", || app.lead().items("/api/v1/holds").is_empty().then_some(()));
    assert_eq!(app.runs().len(), 1);
}
