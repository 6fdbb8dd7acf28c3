//! Two servers on one PostgreSQL database.

use sluicegate::domain::jira::Edition;

use crate::pages::tab::Tab;
use crate::support::*;
use crate::{concurrency, runs};

fn on_two_servers(story: impl FnOnce(&[&TestApp])) {
    required_variable("SLUICEGATE_TEST_POSTGRES");
    let first = TestApp::start();
    story(&[&first, &first.replica()]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_hundred_failures_of_one_commit_start_one_run() {
    on_two_servers(concurrency::one_commit);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn copies_of_one_delivery_make_one_decision() {
    on_two_servers(concurrency::one_delivery);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_hundred_branches_against_a_cap_of_ten_start_ten() {
    on_two_servers(concurrency::cap_of_ten);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn runs_paying_at_once_stay_within_the_budget() {
    on_two_servers(concurrency::budget);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_quota_spans_the_triggers_of_a_service() {
    on_two_servers(concurrency::service_quota);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_decision_is_taken_again_at_most_once() {
    on_two_servers(concurrency::decide_again);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn fifty_runs_at_once_stay_within_the_budget_of_their_organization() {
    on_two_servers(runs::money::organization_budget);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn fifty_runs_at_once_stay_within_the_budget_of_their_automation() {
    on_two_servers(runs::money::automation_budget);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn runs_wait_for_the_reservations_of_another_server() {
    on_two_servers(|servers| runs::budget_waits::ten_cheap_runs_of_a_dear_agent(&[servers[0], servers[1]]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_burst_is_held_as_if_it_had_come_one_by_one() {
    on_two_servers(runs::holding::bursts);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn slots_span_the_servers() {
    on_two_servers(runs::slots::three_overall_and_two_each);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_arrival_ends_once_and_runs_start_in_order() {
    on_two_servers(|servers| runs::waiting_lines::story(servers, 1, "queue", 0));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_change_on_one_server_binds_the_other_at_once() {
    on_two_servers(|servers| {
        let (first, second) = (servers[0], servers[1]);
        let repository = first.repository();
        let automation = first.on_failure(&repository, json!({ "cooldownMinutes": 0, "oneAtATime": false }));
        assert_eq!(repository.failure(1, "main", "a").to(second).send().outcome(), "STARTED");

        first.change_automation(&automation, json!({ "enabled": false }));
        assert_eq!(repository.failure(2, "main", "b").to(second).send().outcome(), "ignored");

        let rotated = first
            .lead()
            .post(&format!("/api/v1/connections/{}/rotate", repository.id), json!({ "overlapHours": 0 }));
        repository.failure(3, "main", "c").to(second).send().refuses(401, "SIGNATURE_INVALID");
        repository
            .with_secret(text(&rotated.is(200)["secret"]))
            .failure(3, "main", "c")
            .to(second)
            .send()
            .is(202);
    });
}

/// A burst is settled by its first few commits, so it races only once. This races for the last place each round.
#[test]
#[ignore = "needs PostgreSQL"]
fn servers_racing_for_a_subject_or_the_last_place_never_both_win() {
    on_two_servers(|servers| {
        let repository = servers[0].repository();
        let automation = servers[0].on_failure(&repository, json!({}));
        let race = |round: u64, commits: [u64; 2]| {
            let entry = |side: usize| {
                let run = round * 2 + side as u64;
                repository
                    .failure(run, &format!("branch-{run}"), &format!("{:040x}", commits[side]))
                    .to(servers[side])
            };
            tally(&send_together([entry(0), entry(1)]))
        };
        for round in 1..=20 {
            servers[0].change_automation(&automation, json!({ "maxRunsPerDay": round }));
            let outcomes = race(round, [round, round + 100]);
            assert_eq!(outcomes, json!({ "STARTED": 1, "SUPPRESSED_DAILY_CAP": 1 }));
        }
        servers[0].change_automation(&automation, json!({ "maxRunsPerDay": 500 }));
        for round in 21..=40 {
            assert_eq!(race(round, [round; 2]), json!({ "STARTED": 1, "SUPPRESSED_SAME_SUBJECT": 1 }));
        }
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sign_in_holds_on_every_server_and_ends_on_all_at_once() {
    on_two_servers(|servers| {
        let (first, second) = (servers[0], servers[1]);
        let tab = Tab::of(first, &first.cast.lead.email);
        let there = tab.request("GET", "/overview").to(second);
        there.send().is(200);

        // A form that one server drew is taken by the other.
        let signing_out = tab.posting(&tab.open("/account").form("/logout"));
        let here = tab.request("GET", "/overview");
        signing_out.to(second).send().is(303);
        assert_eq!([here.send().status, there.send().status], [303; 2]);

        let token = first.lead().post("/api/v1/tokens", json!({ "name": "Spare" })).is(201);
        second.holder_of(text(&token["secret"])).get("/api/v1/me").is(200);
        first.lead().delete(&format!("/api/v1/tokens/{}", id(&token))).is(204);
        second.holder_of(text(&token["secret"])).get("/api/v1/me").refuses(401, "UNAUTHENTICATED");
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_a_setting_and_a_pause_on_one_server_bind_the_other_at_once() {
    on_two_servers(|servers| {
        let (first, second) = (servers[0], servers[1]);
        let endpoint = first.event_endpoint(json!({}));
        let automation = first.on_event(&endpoint, json!({}), json!({}));
        let emit = |n: u32| endpoint.autoswe(json!({ "type": "tick", "n": n }).to_string()).to(second).send();
        assert_eq!(emit(1).outcome(), "STARTED");

        first.admin().post("/api/v1/pause", json!({})).is(200);
        let held = emit(2).is(202);
        assert_eq!(held["outcome"], "HELD");
        first.admin().post("/api/v1/resume", json!({})).is(204);
        eventually("its release", || {
            (second.decision(&held["decisionId"])["outcome"] == "STARTED").then_some(())
        });
        assert_eq!(second.settle().len(), 2);

        first.set("workflow.inboundEventsEnabled", json!(false));
        emit(3).refuses(409, "SOURCE_SWITCHED_OFF");

        let path = format!("/api/v1/automations/events/{automation}");
        second.member().get(&path).is(200);
        first
            .admin()
            .delete(&format!("/api/v1/teams/{}/members/{}", first.cast.team, first.cast.member.id))
            .is(204);
        second.member().get(&path).refuses(404, "NOT_FOUND");
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_source_is_polled_by_one_server_at_a_time_and_each_item_starts_once() {
    on_two_servers(|servers| {
        let app = servers[0];
        app.set("workflow.jiraPollAutomationsEnabled", json!(true));
        let (jira, repository) = (app.jira(Edition::Cloud), app.repository());
        let filters = json!({ "jql": "labels = agent" });
        app.automation(
            json!({ "connectionId": repository.id, "source": "jira.filter.new_issue", "filters": filters }),
        );
        app.polled();
        let searches = jira.calls("/search").len();

        for round in 1..=5 {
            jira.put(&format!("PAY-{round}"), "To Do");
            app.poll_after(MINUTE * 5);
        }

        assert_eq!((jira.calls("/search").len() - searches, app.settle().len()), (5, 5));
        assert_eq!(app.decisions().len(), 5);
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_outlives_the_server_it_began_on_and_its_alert_goes_out_once() {
    required_variable("SLUICEGATE_TEST_POSTGRES");
    let first = TestApp::start();
    let (second, recorder) = (first.replica(), first.recorder());
    let destination = json!({ "kind": "webhook", "target": format!("{}/alert", recorder.url) });
    first.lead().put(&format!("/api/v1/teams/{}/alert-destination", first.cast.team), destination).is(200);
    let steps = json!([recorder.step("before"), { "id": "ask", "kind": "approval" }, recorder.step("after")]);
    let run = first.start_steps(steps, json!({}));
    second.waiting(&run, "APPROVAL");
    recorder.await_calls(2);

    drop(first);
    second.steer(&run, "approve").is(200);

    assert_eq!(second.finished(&run)["status"], "SUCCESS");
    assert_eq!(recorder.paths(), ["/before", "/alert", "/after"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_answers_the_callers_on_both_servers() {
    on_two_servers(crate::responding::waiting::a_resend_waits_beside_its_call);
}

/// What `docs/reliability.md` lists as counted by each server.
#[test]
#[ignore = "needs PostgreSQL"]
fn rates_and_sign_in_attempts_are_counted_by_each_server() {
    on_two_servers(|servers| {
        let endpoint = servers[0].event_endpoint(json!({ "ratePerMinute": 2 }));
        for server in servers {
            let call = || endpoint.autoswe(r#"{"type":"tick"}"#).to(server).send().status;
            assert_eq!([call(), call(), call()], [202, 202, 429]);
            let tab = Tab::new(server);
            let statuses = Vec::from_iter((0..11).map(|_| tab.sign_in("lead@example.com", "a guess").status));
            assert_eq!(statuses.iter().position(|status| *status == 429), Some(10));
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs PostgreSQL and bubblewrap"]
fn a_command_whose_lease_passes_to_the_other_server_is_billed_no_more_than_its_budget() {
    on_two_servers(crate::gateway::hostile::lease_passes_on);
}
