//! Makes a fixture of today's schema by using the product until every table has rows.

use std::sync::Arc;

use sluicegate::domain::jira::Edition;
use sluicegate::domain::time::Clock;
use sluicegate::store::ledger::relay;

use super::fixture::Fixture;
use super::opening::assert_opens_whole;
use super::*;
use crate::backups::furnish;
use crate::gateway::transcript::{asking, says, sender};
use crate::git_hosts::checkouts::{checkout, shell, start_on};
use crate::git_hosts::receipts::{paid_change, publishing};
use crate::git_hosts::{LABELS, label, listening};
use crate::sso::provider::Provider;
use crate::support::github::{FakeGithub, person};

fn fill() -> Fixture {
    let database = Arc::new(Database::create());
    give_key(&database, MASTER_KEY);
    // The identity provider dates its tokens by the real time.
    let app = TestApp::serve(database.clone(), Clock::stopped(Clock::system().now()), None);
    // Whoever opens the fixture must not call this test's servers, which are gone by then. So whatever calls out by
    // itself is switched off once it has left its rows.
    app.set("github.redeliveryEnabled", json!(false));
    furnish(&app, &app.recorder());
    app.set("egress.allowedNetworks", json!([]));

    let repository = stored_repository(&app);
    app.admin()
        .post(&format!("/api/v1/connections/{}/rotate", repository.id), json!({ "secret": SECRET }))
        .is(200);
    app.on_failure(&repository, json!({}));
    app.finished(text(&repository.fail(1, "main", "a").is(202)["runId"]));
    repository.with_secret("not-the-secret").fail(1, "main", "a").is(401);

    let tab = Tab::of(&app, &app.cast.admin.email);
    tab.submit(&tab.open("/teams/new").form("/teams").set("name", "Support")).is(303);

    add_receivers(&app);
    leave_work(&app);
    leave_a_transcript(&app);
    poll(&app, &repository);
    sign_in_through_a_provider(&app);
    leave_a_status_comment(&app);
    ask_the_host_for_permissions(&app);
    open_a_pull_request(&app);
    let long_ago = app.clock.now() - HOUR;
    block_on(app.engine.app_state.store.write(move |conn| Ok(relay::hold(conn, 1, long_ago, long_ago)?)))
        .unwrap();

    let idle = app.on_demand(RECORD_EVENT);
    app.change_automation(&idle, json!({ "monthlyBudgetUsd": 5 }));
    app.lead().post(&format!("/api/v1/automations/{idle}/replay-all"), json!({})).is(202);
    eventually("the job to end", || (database.rows("bulk_jobs WHERE status = 'DONE'") > 0).then_some(()));

    // The last decision and run come just after the tallies were folded, so they are still unfolded at the stop.
    repository.fail(2, "main", "b").is(202);
    eventually("the tallies to be folded", || (database.rows("tally_changes") == 0).then_some(()));
    repository.fail(3, "main", "c").is(202);
    app.finished(&app.start_run(&idle, json!({})));
    let (cast, stopped_at) = (app.cast.clone(), app.clock.now());
    drop(app);
    Fixture::of(&database, cast, stopped_at)
}

fn add_receivers(app: &TestApp) {
    app.admin().post("/api/v1/workspaces", json!({ "name": "main" })).is(201);
    let trigger =
        app.trigger(&app.service(json!({ "allowedWorkspaces": ["main"] })), json!({ "workspace": "main" }));
    app.finished(text(&trigger.generic("{}").send().is(202)["run_id"]));
    let template = app.template(json!({}));
    app.webhook(&template);
    app.hook(&app.on_demand(&template));

    let answering = app.doing(json!([{ "id": "answer", "kind": "respond", "body": "Grüße" }]), json!({}));
    app.hook(&answering).bearer("{}").send().is(200);

    // Its rule suppresses other events.
    let restored = json!({ "event": "document.restoreVersion", "id": "1", "ids": { "documentId": "d1" } });
    app.event_endpoint(json!({ "preset": "documents" })).emit(restored).is(202);
}

/// A paid run that failed, one that was refused a host, one that sleeps, one of a batch, and a held decision.
fn leave_work(app: &TestApp) {
    let failing = app.script("echo Broken; exit 1", json!({ "maxCostUsd": 1 }));
    assert_eq!(app.run_steps(json!([failing]), json!({}))["status"], "FAILED");

    let contained = json!({ "unsandboxed": false, "allowedHosts": ["allowed.invalid"] });
    app.run_steps(json!([app.script("curl -s http://refused.invalid", contained)]), json!({}));

    let steps = json!([
        { "id": "greet", "kind": "note", "text": "Grüße" },
        { "id": "sleep", "kind": "control.wait", "seconds": 600 },
        { "id": "leave", "kind": "note", "text": "{{steps.greet.text}}, and {{payload.word}}" },
    ]);
    app.waiting(&app.start_steps(steps, json!({ "word": "goodbye" })), "TIMER");

    let gathering = app.on_demand(RECORD_EVENT);
    app.change_automation(&gathering, json!({ "batchSeconds": 60, "batchMaxEvents": 1 }));
    app.lead().post(&format!("/api/v1/automations/{gathering}/run"), json!({})).is(202);
    let batched = eventually("the batch's run", || {
        app.lead().items(&format!("/api/v1/runs?automationId={gathering}")).pop()
    });
    app.finished(&id(&batched));

    let paused = app.on_demand(RECORD_EVENT);
    app.lead().post("/api/v1/pause", json!({ "automationId": paused })).is(200);
    assert_eq!(app.lead().post(&format!("/api/v1/automations/{paused}/run"), json!({})).outcome(), "HELD");
}

fn leave_a_transcript(app: &TestApp) {
    let (_model, step) = sender(app, sluicegate::domain::integration::Provider::Anthropic);
    app.run_steps(json!([step]), json!({ "requests": [asking(&[says("user", "Grüße")])] }));
}

fn poll(app: &TestApp, repository: &Endpoint) {
    app.automation(
        json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": { "cron": "@yearly" } }),
    );

    app.set("workflow.jiraPollAutomationsEnabled", json!(true));
    let jira = app.jira(Edition::Cloud);
    jira.put("PAY-1", "To Do");
    let (source, filters) = ("jira.filter.new_issue", json!({ "jql": "labels = agent" }));
    let watching =
        app.automation(json!({ "connectionId": repository.id, "source": source, "filters": filters }));
    app.polled();
    app.change_automation(&watching, json!({ "enabled": false }));
}

fn sign_in_through_a_provider(app: &TestApp) {
    let provider = Provider::start(app);
    let rules = json!([{ "group": "eng", "role": "MEMBER", "teamId": app.cast.team }]);
    app.admin().put(crate::sso::SETTINGS, provider.settings(rules)).is(200);
    provider.sign_in(&Tab::new(app), &crate::sso::person("kim", &["eng"])).is(303);
}

fn leave_a_status_comment(app: &TestApp) {
    let github = FakeGithub::start();
    let (repository, template) = (
        github.registered(app),
        json!({ "steps": [{ "id": "say", "kind": "github.comment", "number": "1", "body": "Done." }] }),
    );
    listening(app, &repository.id, LABELS, json!({ "templateId": app.template(template) }));
    label(&repository, &person("unlinked", 5), (1, 0), "agent").is(202);
    eventually("the comment", || {
        (app.database.rows("status_comments WHERE NOT is_watched") > 0).then_some(())
    });
}

fn ask_the_host_for_permissions(app: &TestApp) {
    let github = FakeGithub::start();
    github.registered(app);
    github.link(app, &app.cast.member.id, ("dev", 1));
    app.set("github.accessGate", json!("enforce"));
    eventually("the host's answer", || (app.database.rows("host_permissions") > 0).then_some(()));
    app.set("github.accessGate", json!("off"));
}

fn open_a_pull_request(app: &TestApp) {
    let github = FakeGithub::start();
    github.fill();
    let template = publishing(app, json!({}), &[paid_change(app)]);
    let repository = github.registered(app);
    let members = json!({ "connectionId": repository.id, "source": "api.call", "templateId": template });
    let run = app.finished(&app.start_run(&app.automation(members), json!({})));
    assert_eq!(run["pullRequests"][0]["status"], "OPEN", "{run:#}");
    app.database.execute(&format!("UPDATE pull_requests SET due_at = {}", i64::MAX));

    let steps = json!([checkout(), shell(app, "edit", "echo unpublished >app.txt", json!({}))]);
    app.finished(&start_on(app, &repository, steps));
    // This drops the empty change that the published run has left, as whoever opens the fixture would.
    block_on(app.engine.sweep()).unwrap();
}

/// With `SLUICEGATE_TEST_KEEP_FIXTURE` set, the fixture is kept for all later migrations to open.
#[test]
#[ignore = "needs Node, oidc-provider, bubblewrap and curl"]
fn a_new_fixture_has_rows_in_every_table_and_opens_whole() {
    let fixture = fill();

    let empty = fixture.notes.rows.iter().filter(|(_, rows)| **rows == 0);
    assert_eq!(Vec::from_iter(empty.map(|(table, _)| table.as_str())), [""; 0], "`fill` leaves these empty");
    assert_opens_whole(&fixture);
    if std::env::var_os("SLUICEGATE_TEST_KEEP_FIXTURE").is_some() {
        fixture.keep();
    }
}
