//! The backtest agrees with the live path, whatever the source, the limits and the traffic. Unchanged, it gives an
//! automation's own history. Changed, it gives the history of a twin that really had those limits.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sluicegate::store::ledger::{holds, polls};

use super::*;

#[derive(Debug, Clone)]
enum Happening {
    /// An id that comes twice is a redelivery.
    Event {
        id: u64,
        scope: &'static str,
        subject: u8,
    },
    /// Something of another kind, at the same place.
    Sibling(u8),
    Call,
    Minutes(u32),
    ADay,
    OldestRunEnds,
}

fn happenings() -> impl Strategy<Value = Vec<Happening>> {
    let scope = prop::sample::select(vec!["main", "main", "release", "topic"]);
    let event = (0..25_u64, scope, 10..30_u8).prop_map(|(id, scope, subject)| Happening::Event {
        id,
        scope,
        subject,
    });
    let any = prop_oneof![
        12 => event,
        2 => (10..30_u8).prop_map(Happening::Sibling),
        1 => Just(Happening::Call),
        5 => (1..4_u32).prop_map(Happening::Minutes),
        1 => Just(Happening::ADay),
        3 => Just(Happening::OldestRunEnds),
    ];
    prop::collection::vec(any, 12..24)
}

/// Each run costs $4.
fn limits() -> impl Strategy<Value = Value> {
    let (limited, quiet) =
        (prop::sample::select(vec!["drop", "queue", "latest"]), prop::sample::select(vec![0, 0, 60, 120]));
    let (cap, budget) =
        (prop::sample::select(vec![2, 5, 500]), prop::sample::select(vec![None, Some(4), Some(10)]));
    (0..4_u32, cap, any::<bool>(), limited, quiet, budget, prop::bool::weighted(0.1)).prop_map(
        |(cooldown, cap, alone, limited, quiet, budget, observes)| {
            json!({
                "cooldownMinutes": cooldown, "maxRunsPerDay": cap, "oneAtATime": alone, "whenLimited": limited,
                "debounceSeconds": quiet, "monthlyBudgetUsd": budget, "mode": if observes { "observe" } else { "live" },
            })
        },
    )
}

/// Limits under which events are gathered into batches.
fn batch_limits() -> impl Strategy<Value = Value> {
    let (seconds, most) =
        (prop::sample::select(vec![30, 100, 86_400]), prop::sample::select(vec![2, 3, 1000]));
    (limits(), seconds, most, prop::sample::select(vec!["scope", "automation"])).prop_map(
        |(limits, seconds, most, by)| {
            let batches = json!({ "debounceSeconds": 0, "batchSeconds": seconds, "batchMaxEvents": most, "batchBy": by });
            with(limits, batches)
        },
    )
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Source {
    /// CI failures and pushes in one automation, beside an older one that takes some of the failures.
    Repository,
    /// With a condition on the body.
    Endpoint {
        keeps_bodies: bool,
    },
    /// Its calls have no key, so the same body is a repeat for an hour only.
    Trigger,
    Schedule,
}

/// An automation, and where its events are sent.
struct Listener {
    source: Source,
    automation: String,
    endpoint: Option<Endpoint>,
}

impl Listener {
    fn add(app: &TestApp, source: Source, members: Value, rival: Option<Value>) -> Self {
        let (automation, endpoint) = match source {
            Source::Repository => {
                let repository = app.repository();
                if let Some(rival) = rival {
                    let own = json!({ "templateId": members["templateId"], "filters": { "branchPatterns": ["release"] } });
                    app.on_failure(&repository, with(rival, own));
                }
                let whens = json!([
                    { "source": "github.workflow_run.failed", "filters": { "branchPatterns": ["main", "release"] } },
                    { "source": "github.event", "filters": { "events": ["push"] } },
                ]);
                (
                    app.automation(with(members, json!({ "connectionId": repository.id, "when": whens }))),
                    Some(repository),
                )
            }
            Source::Endpoint { keeps_bodies } => {
                let pointers =
                    json!({ "idPointer": "/id", "subjectPointer": "/subject", "scopePointer": "/scope" });
                let endpoint = app.event_endpoint(with(pointers, json!({ "keepBodies": keeps_bodies })));
                let condition = all_of(json!({ "path": "payload.scope", "op": "is_not", "value": "topic" }));
                (
                    app.on_event(&endpoint, json!({ "eventTypes": ["failed"] }), with(members, condition)),
                    Some(endpoint),
                )
            }
            Source::Trigger => {
                let trigger = app.trigger(&app.service(json!({})), json!({}));
                let automation = id(&app.admin().items("/api/v1/automations")[0]);
                app.change_automation(&automation, members);
                (automation, Some(trigger))
            }
            Source::Schedule => {
                app.set("schedules.minIntervalMinutes", json!(1));
                let when = json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": { "cron": "1-6 0 * * *" } });
                (app.automation(with(members, when)), None)
            }
        };
        Self { source, automation, endpoint }
    }

    fn send(&self, app: &TestApp, happening: &Happening) {
        let request = match (happening, self.source, &self.endpoint) {
            (Happening::Call, ..) => {
                app.lead().request("POST", &format!("/api/v1/automations/{}/run", self.automation), json!({}))
            }
            (Happening::Event { id, scope, subject }, source, Some(endpoint)) => match source {
                Source::Repository => endpoint.failure(*id, scope, &subject.to_string()),
                Source::Trigger => endpoint.generic(json!({ "scope": scope, "odd": id % 3 }).to_string()),
                _ => endpoint.autoswe(
                    json!({ "type": "failed", "id": id, "scope": scope, "subject": subject }).to_string(),
                ),
            },
            (Happening::Sibling(seed), Source::Repository, Some(endpoint)) => {
                endpoint.github("push", fixtures::push("main", &seed.to_string()).to_string())
            }
            (Happening::Sibling(seed), Source::Endpoint { .. }, Some(endpoint)) => {
                endpoint.autoswe(json!({ "type": "passed", "id": format!("p{seed}") }).to_string())
            }
            _ => return,
        };
        request.send();
    }

    /// The outcome of each decision, oldest first.
    fn ledger(&self, app: &TestApp) -> Vec<Value> {
        let rows =
            app.admin().items(&format!("/api/v1/decisions?automationId={}&limit=500", self.automation));
        rows.iter().rev().map(|row| row["outcome"].clone()).collect()
    }
}

/// The outcome of each simulated decision, oldest first.
fn simulated(tried: &Value) -> Vec<Value> {
    let mut items =
        Vec::from_iter(tried["items"].as_array().unwrap().iter().filter(|item| !item["outcome"].is_null()));
    items.sort_by_key(|item| text(&item["deliveryId"]));
    items.into_iter().map(|item| item["outcome"].clone()).collect()
}

/// A template whose runs cost $4 and then stay open.
fn costly_and_lasting(app: &TestApp) -> Value {
    let steps = [
        app.script("true", json!({ "maxCostUsd": 4 })),
        json!({ "id": "wait", "kind": "control.wait", "seconds": 2_000_000 }),
    ];
    json!({ "templateId": app.template(json!({ "steps": steps })) })
}

/// A real clock passes through every moment, so this one stops wherever something held or a slot comes due.
fn pass(app: &TestApp, span: Duration) {
    let (end, store) = (app.clock.now() + span, &app.engine.app_state.store);
    loop {
        block_on(app.engine.release_held()).unwrap();
        app.polled();
        let busy = "runs WHERE finished_at IS NULL AND coalesce(waiting_for, '') <> 'TIMER'";
        eventually("every run to be charged", || (app.database.rows(busy) == 0).then_some(()));
        let now = app.clock.now();
        if now >= end {
            return;
        }
        // Asked for as of the end, these are the first of each line that come due before it.
        let stamp = block_on(store.catalog(Duration::ZERO)).unwrap().stamp;
        let (held, slot) = block_on(
            store.read(move |conn| Ok((holds::ready(conn, stamp, end, 500)?, polls::next_due(conn)?))),
        )
        .unwrap();
        let next = held.iter().map(|hold| hold.due_at).chain(slot).fold(end, Ord::min);
        app.advance_with_runs_open(next.since(now));
    }
}

fn play(app: &TestApp, listeners: &[&Listener], happening: &Happening) {
    match happening {
        Happening::Minutes(minutes) => pass(app, MINUTE * *minutes),
        // Each slot waits for the poller's next look, so a schedule has only its first day's.
        Happening::ADay if listeners[0].source != Source::Schedule => pass(app, DAY),
        Happening::OldestRunEnds => {
            if let Some(run) = app.runs().iter().rfind(|run| run["finishedAt"].is_null()) {
                app.steer(&id(run), "cancel").is(200);
                app.finished(&id(run));
            }
        }
        sent => listeners.iter().for_each(|listener| listener.send(app, sent)),
    }
    // No two happenings share a moment, since the record does not say which of those came first.
    pass(app, SECOND * 7);
}

fn check_history(
    source: Source,
    limits: Value,
    rival: Option<Value>,
    happenings: &[Happening],
) -> Result<(), TestCaseError> {
    let app = TestApp::start_at("2027-03-01T00:00:00.5Z");
    let listener = Listener::add(&app, source, with(limits, costly_and_lasting(&app)), rival);
    happenings.iter().for_each(|happening| play(&app, &[&listener], happening));

    let tried = backtest(&app, &listener.automation, json!({}));

    prop_assert_eq!(simulated(&tried), listener.ledger(&app));
    prop_assert_eq!(
        (&tried["counts"], &tried["costUsd"]),
        (&tried["actual"]["counts"], &tried["actual"]["costUsd"])
    );
    prop_assert!(text(&tried["summary"]).ends_with(", just as it did."), "{tried}");
    Ok(())
}

fn config(cases: u32, seed: u64) -> ProptestConfig {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(seed), None);
    ProptestConfig { cases, max_shrink_iters: 0, rng_seed, failure_persistence, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(5, 3))]

    #[test]
    fn backtesting_an_unchanged_automation_gives_the_decisions_it_made(
        limits in limits(),
        rival in prop::option::of(limits()),
        happenings in happenings(),
    ) {
        check_history(Source::Repository, limits, rival, &happenings)?;
    }
}

proptest! {
    #![proptest_config(config(5, 4))]

    #[test]
    fn so_it_does_for_an_endpoint_with_or_without_its_bodies(
        keeps_bodies in any::<bool>(),
        limits in limits(),
        happenings in happenings(),
    ) {
        check_history(Source::Endpoint { keeps_bodies }, limits, None, &happenings)?;
    }
}

proptest! {
    #![proptest_config(config(3, 5))]

    #[test]
    fn so_it_does_for_a_trigger_and_a_schedule(limits in limits(), happenings in happenings()) {
        check_history(Source::Trigger, limits.clone(), None, &happenings)?;
        check_history(Source::Schedule, limits, None, &happenings)?;
    }
}

proptest! {
    #![proptest_config(config(4, 6))]

    #[test]
    fn backtesting_other_limits_gives_the_decisions_of_a_twin_that_had_them(
        own in limits(),
        other in limits(),
        happenings in happenings(),
    ) {
        check_twin(own, other, happenings)?;
    }
}

proptest! {
    #![proptest_config(config(5, 7))]

    #[test]
    fn backtesting_an_automation_that_gathers_gives_the_batches_it_made(
        source in prop::sample::select(vec![Source::Repository, Source::Endpoint { keeps_bodies: true }, Source::Trigger]),
        limits in batch_limits(),
        happenings in happenings(),
    ) {
        check_history(source, limits, None, &happenings)?;
    }
}

proptest! {
    #![proptest_config(config(3, 8))]

    #[test]
    fn backtesting_a_window_gives_the_batches_of_a_twin_that_had_it(
        own in limits(),
        other in batch_limits(),
        happenings in happenings(),
    ) {
        check_twin(own, other, happenings)?;
    }
}

/// How long a run that never happened would have lasted is an estimate, so neither twin waits for runs.
fn check_twin(own: Value, other: Value, mut happenings: Vec<Happening>) -> Result<(), TestCaseError> {
    let app = TestApp::start_at("2027-03-01T00:00:00Z");
    let template = json!({ "templateId": app.template(json!({ "steps": [app.script("true", json!({ "maxCostUsd": 4 }))] })) });
    let [own, other] =
        [own, other].map(|limits| with(limits, json!({ "oneAtATime": false, "mode": "live" })));
    let [listener, twin] = [&own, &other].map(|limits| {
        Listener::add(
            &app,
            Source::Endpoint { keeps_bodies: true },
            with(limits.clone(), template.clone()),
            None,
        )
    });
    // A first run of each gives the backtest a cost to go by.
    happenings.splice(0..0, [Happening::Event { id: 99, scope: "main", subject: 99 }, Happening::Minutes(3)]);
    happenings.iter().for_each(|happening| play(&app, &[&listener, &twin], happening));

    let tried = backtest(&app, &listener.automation, other);

    prop_assert_eq!(simulated(&tried), twin.ledger(&app));
    Ok(())
}
