//! Two servers on one PostgreSQL database.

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
