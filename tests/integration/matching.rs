//! Which automation acts on a delivery, and what the trace says of the others.

use crate::support::fixtures::{failed_run, pull_request, push};
use crate::support::*;

#[test]
fn the_oldest_match_acts_and_the_trace_explains_the_rest() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "filters": { "branchPatterns": ["release/*"] } }));
    app.on_failure(&repository, json!({ "enabled": false }));
    let oldest = app.on_failure(&repository, json!({ "name": "Triage" }));
    app.on_failure(&repository, json!({}));

    repository.fail(1, "main", "a").is(202);

    let trace = &app.last_delivery()["trace"];
    assert_eq!(column(trace, "result"), json!(["FILTERED", "DISABLED", "DECIDED", "SHADOWED"]));
    assert_mentions(&trace[0]["reason"], "release/*");
    assert_mentions(&trace[0]["reason"], "found main");
    assert_mentions(&trace[3]["reason"], "Triage");
    assert_eq!(app.only_run()["automationId"], oldest);

    // A suppressed first match does not hand the occurrence on.
    assert_eq!(repository.fail(2, "main", "b").outcome(), "SUPPRESSED_COOLDOWN");
    assert_eq!(app.decisions().len(), 2);
}

#[test]
fn branch_patterns_stay_in_a_segment_exclude_and_let_the_last_win() {
    let app = TestApp::start();
    let repository = app.repository();
    let patterns = ["$default", "release/*", "!release/old*", "release/old-lts"];
    app.on_failure(&repository, json!({ "filters": { "branchPatterns": patterns } }));

    let branches = ["main", "release/2", "release/2/fix", "release/old-1", "release/old-lts", "topic"];
    let started = (1..)
        .zip(branches)
        .filter(|(n, branch)| repository.fail(*n, branch, &n.to_string()).outcome() == "STARTED");
    assert_eq!(Vec::from_iter(started.map(|(_, branch)| branch)), ["main", "release/2", "release/old-lts"]);
}

#[test]
fn the_kill_switch_resolves_team_then_organization_then_global() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({}));
    let (switch, team) = ("/api/v1/settings/github.ciFailureTriggersEnabled", &app.cast.team);
    let fail = |run: u64| repository.fail(run, &format!("branch-{run}"), &run.to_string()).outcome();
    let effective = || app.member().get(&format!("{switch}?teamId={team}")).is(200)["value"].clone();

    app.admin().put(switch, json!({ "value": false })).is(200);
    assert_eq!((fail(1), effective()), ("ignored".into(), json!(false)));
    assert_eq!(app.last_delivery()["result"], "SWITCHED_OFF");
    assert_mentions(&app.last_delivery()["trace"][0]["reason"], "github.ciFailureTriggersEnabled");
    assert_eq!(app.decisions().len(), 0);

    app.admin().put(switch, json!({ "value": true, "organizationId": app.cast.organization })).is(200);
    assert_eq!((fail(1), effective()), ("STARTED".into(), json!(true)));
    app.admin().put(switch, json!({ "value": false, "teamId": team })).is(200);
    assert_eq!((fail(2), effective()), ("ignored".into(), json!(false)));
    app.admin().delete(&format!("{switch}?teamId={team}")).is(200);
    assert_eq!((fail(2), effective()), ("STARTED".into(), json!(true)));
}

#[test]
fn several_whens_decide_an_occurrence_once_and_share_one_cap() {
    let app = TestApp::start();
    let repository = app.repository();
    let when = json!([
        { "source": "github.workflow_run.failed", "filters": { "branchPatterns": ["main"] } },
        { "source": "github.event", "filters": { "events": ["workflow_run", "pull_request"], "actions": ["completed", "opened"] } },
    ]);
    app.automation(json!({ "connectionId": repository.id, "when": when, "maxRunsPerDay": 2 }));
    let pull = |action, title| {
        repository.github("pull_request", pull_request(action, title).to_string()).send().outcome()
    };

    assert_eq!(repository.fail(1, "main", "a").outcome(), "STARTED");
    assert_eq!([pull("closed", "One"), pull("opened", "One")], ["ignored", "STARTED"]);
    assert_eq!(
        column(&app.decisions().into(), "source"),
        json!(["github.event", "github.workflow_run.failed"])
    );
    app.advance(HOUR);
    assert_eq!(pull("opened", "Two"), "HELD");
    assert_mentions(&app.decisions()[0]["reason"], "its cap of 2 runs");
}

#[test]
fn repository_patterns_hear_only_the_teams_own_and_guard_each_apart() {
    let app = TestApp::start();
    let names = ["example/shop", "example/site", "example/legacy"];
    let own = names.map(|name| app.repository_at(&format!("https://github.com/{name}")));
    let foreign = json!({ "teamId": app.cast.other_team, "url": "https://github.com/example/foreign" });
    let foreign = app.endpoint("/api/v1/connections", foreign);
    app.outsider()
        .post(&format!("/api/v1/connections/{}/shares", foreign.id), json!({ "teamId": app.cast.team }))
        .is(201);
    app.automation(json!({
        "teamId": app.cast.team,
        "source": "github.workflow_run.failed",
        "filters": { "branchPatterns": ["main"] },
        "repositoryPatterns": ["example/*", "!example/legacy"],
    }));
    let fail = |repository: &Endpoint, run: u64| {
        let delivery = failed_run(run, "main", &run.to_string()).to_string();
        let delivery = delivery.replace("example/shop", text(&repository.view["fullName"]));
        repository.github("workflow_run", delivery).send().outcome()
    };

    let outcomes =
        [fail(&own[0], 1), fail(&own[1], 2), fail(&own[2], 3), fail(&foreign, 4), fail(&own[0], 5)];

    assert_eq!(outcomes, ["STARTED", "STARTED", "ignored", "ignored", "SUPPRESSED_COOLDOWN"]);
    assert_eq!(column(&app.settle().into(), "repository"), json!(["example/site", "example/shop"]));
}

#[test]
fn an_inactive_repository_starts_nothing_and_takes_no_enabled_automation() {
    let app = TestApp::start();
    let repository = app.repository();
    app.automation(
        json!({ "connectionId": repository.id, "source": "github.event", "filters": { "events": ["push"] } }),
    );
    app.lead().patch(&format!("/api/v1/connections/{}", repository.id), json!({ "active": false })).is(200);

    assert_eq!(repository.github("push", push("main", "a").to_string()).send().outcome(), "ignored");
    app.try_on_failure(&repository, json!({})).refuses(409, "REPOSITORY_INACTIVE");
    app.try_on_failure(&repository, json!({ "enabled": false })).is(201);
}

#[test]
fn the_tester_names_the_filter_that_rules_a_run_out_and_records_nothing() {
    let app = TestApp::start();
    let automation = app.on_failure(&app.repository(), json!({ "filters": { "branchPatterns": ["main"] } }));
    let test = |sample| {
        let path = format!("/api/v1/automations/{automation}/test");
        app.member().post(&path, json!({ "sample": sample })).is(200)["items"][0].clone()
    };

    assert_eq!(test(json!({ "facts": { "branch": "main" } }))["matches"], true);
    assert_eq!(test(json!({ "payload": failed_run(9, "main", "a") }))["inputs"]["githubRunId"], 9);
    let missed = test(json!({ "facts": { "branch": "topic" } }));
    assert_eq!(missed["matches"], false);
    assert_mentions(&missed["reason"], "found topic");
    assert_eq!([app.database.rows("decisions"), app.database.rows("deliveries")], [0, 0]);
}
