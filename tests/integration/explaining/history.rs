//! The backtest of an unchanged automation is its history, whatever its limits and its traffic.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sluicegate::store::ledger::holds;

use super::*;

#[derive(Debug, Clone)]
enum Happening {
    /// A run id that comes twice is a redelivery.
    Failure {
        run: u64,
        branch: &'static str,
        commit: u8,
    },
    Push,
    Minutes(u32),
    ADay,
    OldestRunEnds,
}

fn happenings() -> impl Strategy<Value = Vec<Happening>> {
    let branch = prop::sample::select(vec!["main", "main", "release", "topic"]);
    let failure = (0..40_u64, branch, 10..40_u8).prop_map(|(run, branch, commit)| Happening::Failure {
        run,
        branch,
        commit,
    });
    let any = prop_oneof![
        12 => failure,
        1 => Just(Happening::Push),
        5 => (1..4_u32).prop_map(Happening::Minutes),
        1 => Just(Happening::ADay),
        3 => Just(Happening::OldestRunEnds),
    ];
    prop::collection::vec(any, 10..36)
}

fn limits() -> impl Strategy<Value = Value> {
    let (limited, quiet) =
        (prop::sample::select(vec!["drop", "queue", "latest"]), prop::sample::select(vec![0, 0, 60, 120]));
    (0..4_u32, prop::sample::select(vec![2, 5, 500]), any::<bool>(), limited, quiet, prop::bool::weighted(0.15)).prop_map(
        |(cooldown, cap, alone, limited, quiet, observes)| {
            json!({
                "cooldownMinutes": cooldown, "maxRunsPerDay": cap, "oneAtATime": alone, "whenLimited": limited,
                "debounceSeconds": quiet, "mode": if observes { "observe" } else { "live" },
            })
        },
    )
}

/// A real clock passes through every moment, so this one stops wherever something held comes due.
fn pass(app: &TestApp, span: Duration) {
    let end = app.clock.now() + span;
    loop {
        block_on(app.engine.release_held()).unwrap();
        let now = app.clock.now();
        if now >= end {
            return;
        }
        // Asked for as of the end, these are the first of each line that come due before it.
        let stamp = block_on(app.engine.app_state.store.catalog(Duration::ZERO)).unwrap().stamp;
        let due =
            block_on(app.engine.app_state.store.read(move |conn| Ok(holds::ready(conn, stamp, end, 500)?)))
                .unwrap();
        app.advance_with_runs_open(
            due.iter().map(|hold| hold.due_at).min().unwrap_or(end).min(end).since(now),
        );
    }
}

fn play(app: &TestApp, repository: &Endpoint, happening: &Happening) {
    match happening {
        Happening::Failure { run, branch, commit } => {
            drop(repository.fail(*run, branch, &commit.to_string()).is(202))
        }
        Happening::Push => {
            drop(repository.github("push", fixtures::push("main", "a").to_string()).send().is(202))
        }
        Happening::Minutes(minutes) => pass(app, MINUTE * *minutes),
        Happening::ADay => pass(app, DAY),
        Happening::OldestRunEnds => {
            if let Some(run) = app.runs().iter().rfind(|run| run["finishedAt"].is_null()) {
                app.steer(&id(run), "cancel").is(200);
                app.finished(&id(run));
            }
        }
    }
    // No two happenings share a moment, since the record does not say which of those came first.
    pass(app, SECOND * 7);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, max_shrink_iters: 30, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn backtesting_an_unchanged_automation_gives_the_decisions_it_made(
        limits in limits(),
        rival in prop::option::of(limits()),
        happenings in happenings(),
    ) {
        let app = TestApp::start();
        let (repository, steps) = (app.repository(), json!([{ "id": "wait", "kind": "control.wait", "seconds": 604_800 }]));
        let template = json!({ "templateId": app.template(json!({ "steps": steps })) });
        if let Some(rival) = rival {
            let filters = json!({ "filters": { "branchPatterns": ["release"] } });
            app.on_failure(&repository, with(with(rival, filters), template.clone()));
        }
        let filters = json!({ "filters": { "branchPatterns": ["main", "release"] } });
        let automation = app.on_failure(&repository, with(with(limits, filters), template));
        happenings.iter().for_each(|happening| play(&app, &repository, happening));

        let tried = backtest(&app, &automation, json!({}));

        let by_delivery = |rows: &[Value]| -> BTreeMap<String, Value> {
            let decided = rows.iter().filter(|row| !row["outcome"].is_null());
            decided.map(|row| (text(&row["deliveryId"]).to_owned(), row["outcome"].clone())).collect()
        };
        let ledger = app.admin().items(&format!("/api/v1/decisions?automationId={automation}&limit=500"));
        prop_assert_eq!(by_delivery(tried["items"].as_array().unwrap()), by_delivery(&ledger));
        prop_assert_eq!(&tried["counts"], &tried["actual"]["counts"]);
        prop_assert_eq!((&tried["differing"], &tried["estimatedRuns"]), (&json!(0), &json!(0)));
    }
}
