//! The guards against a model that keeps every start and simply counts.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::domain::ids::RunId;
use crate::domain::outcome::Outcome;
use crate::domain::problem::Code;

const LOOK_BACK_MINUTES: i64 = 24 * 60;
const BUDGET: i64 = 3;
const QUOTA: usize = 3;
const QUEUE_DEPTH: usize = 5;

#[derive(Debug, Clone)]
struct Arrival {
    automation: usize,
    commit: u8,
    branch: u8,
    cannot_start: bool,
    start_error: bool,
}

#[derive(Debug, Clone)]
enum Happening {
    /// Arrivals decided together, from one load of the marks.
    Group(Vec<Arrival>),
    Wait(i64),
    Finish(usize),
    Produce(u8),
    Spend,
    Relimit(usize, Limits),
}

struct Run {
    arrival: Arrival,
    minute: i64,
    open: bool,
    id: RunId,
}

#[derive(Default)]
struct Model {
    runs: Vec<Run>,
    produced: Vec<u8>,
    spent: i64,
    minute: i64,
}

impl Model {
    fn outcome(&self, arrival: &Arrival, limits: Limits) -> Outcome {
        let within = |minutes: i64| self.runs.iter().filter(move |run| self.minute - run.minute < minutes);
        let on_branch = |run: &Run| run.arrival.branch == arrival.branch;
        let is_same_automation = |run: &&Run| run.arrival.automation == arrival.automation;
        let open = || self.runs.iter().filter(|run| run.open);
        let obstacles = [
            (arrival.cannot_start, Outcome::Precondition),
            (arrival.automation == 1 && self.spent >= BUDGET, Outcome::Budget),
            (self.produced.contains(&arrival.commit), Outcome::OwnOutput),
            (self.runs.iter().any(|run| run.arrival.commit == arrival.commit), Outcome::SameSubject),
            (within(limits.cooldown_minutes.into()).any(on_branch), Outcome::Cooldown),
            (
                limits.one_at_a_time && within(LOOK_BACK_MINUTES).any(|run| run.open && on_branch(run)),
                Outcome::InFlight,
            ),
            (
                limits
                    .max_runs_per_day
                    .is_some_and(|cap| within(24 * 60).filter(is_same_automation).count() >= cap as usize),
                Outcome::DailyCap,
            ),
            (arrival.automation == 0 && open().filter(is_same_automation).count() >= QUOTA, Outcome::Quota),
            (open().count() >= QUEUE_DEPTH, Outcome::Quota),
            (arrival.start_error, Outcome::FailedToStart),
        ];
        obstacles.into_iter().find(|(applies, _)| *applies).map_or(Outcome::Started, |(_, outcome)| outcome)
    }
}

fn at(minute: i64) -> Timestamp {
    Timestamp::from_seconds(minute * 60)
}

fn named(kind: &str, number: u8) -> NamedKey {
    NamedKey { key: Key::new(&[kind], &number.to_string()), name: format!("{kind} {number}") }
}

fn case(arrival: &Arrival, limits: Limits) -> GuardInput {
    let budget = Budget {
        payer: Payer::Organization("org".parse().unwrap()),
        name: "Acme".into(),
        monthly: Usd::from_micros(BUDGET),
    };
    let quota = Quota { service: "svc".parse().unwrap(), name: "ops".into(), max_open: QUOTA as u32 };
    GuardInput {
        team: None,
        pause: None,
        chain: Chain::default(),
        automation: format!("aut_{}", arrival.automation).parse().unwrap(),
        limits,
        subject: Some(named("commit", arrival.commit)),
        subject_aliases: Vec::new(),
        scope: named("branch", arrival.branch),
        commit: Some(named("produced", arrival.commit)),
        moved: None,
        cooldown_scope: None,
        request: None,
        sender_retries: false,
        look_back: Duration::from_mins(LOOK_BACK_MINUTES as u64),
        cannot_start: arrival.cannot_start.then(|| "No pull request is open.".into()),
        awaits: None,
        start_error: arrival.start_error.then(|| Code::InvalidInputs.because("No longer fits.")),
        budgets: Vec::from_iter((arrival.automation == 1).then_some(budget)),
        quota: (arrival.automation == 0).then_some(quota),
        queue_depth: QUEUE_DEPTH as u32,
    }
}

/// Loads only what the memory asks for, as the store does.
fn load(stored: &HashMap<Key, StartMark>, model: &Model, cases: &[&GuardInput]) -> GuardMemory {
    let fetch = |key: Key| stored.get(&key).cloned().map(|mark| (key, mark));
    let mut memory =
        GuardMemory::with_marks(cases, |keys| Ok::<_, ()>(keys.into_iter().filter_map(fetch).collect()))
            .unwrap();
    for run in model.runs.iter().filter(|run| run.open) {
        memory.open.insert(
            named("branch", run.arrival.branch).key,
            RunStart { run: run.id.clone(), at: at(run.minute) },
        );
        memory.queued += 1;
        *memory.open_by_service.entry("svc".parse().unwrap()).or_default() +=
            i64::from(run.arrival.automation == 0);
    }
    memory.spent.insert(Payer::Organization("org".parse().unwrap()), Usd::from_micros(model.spent));
    memory
}

fn limits() -> impl Strategy<Value = Limits> {
    (prop::sample::select(vec![0, 0, 30, 600, 10_080]), prop::option::of(1..5u32), any::<bool>()).prop_map(
        |(cooldown_minutes, max_runs_per_day, one_at_a_time)| Limits {
            cooldown_minutes,
            max_runs_per_day,
            one_at_a_time,
            ..Limits::NONE
        },
    )
}

fn happening() -> impl Strategy<Value = Happening> {
    let arrival = (0..2usize, 0..60u8, 0..4u8, prop::bool::weighted(0.05), prop::bool::weighted(0.05))
        .prop_map(|(automation, commit, branch, cannot_start, start_error)| Arrival {
            automation,
            commit,
            branch,
            cannot_start,
            start_error,
        });
    prop_oneof![
        8 => prop::collection::vec(arrival, 1..6).prop_map(Happening::Group),
        6 => prop::sample::select(vec![1, 29, 30, 600, 1439, 1440, 10_080]).prop_map(Happening::Wait),
        10 => (0..5usize).prop_map(Happening::Finish),
        1 => (0..60u8).prop_map(Happening::Produce),
        1 => Just(Happening::Spend),
        1 => (0..2usize, limits()).prop_map(|(automation, limits)| Happening::Relimit(automation, limits)),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn guards_agree_with_the_model(mut limits in [limits(), limits()], history in prop::collection::vec(happening(), 1..80)) {
        let (mut model, mut stored) = (Model::default(), HashMap::<Key, StartMark>::new());
        for happening in history {
            let now = at(model.minute);
            match happening {
                Happening::Wait(minutes) => {
                    model.minute += minutes;
                    stored.retain(|_, mark| mark.expires_at.is_none_or(|expiry| expiry > at(model.minute)));
                }
                Happening::Finish(nth) => {
                    model.runs.iter_mut().filter(|run| run.open).skip(nth).take(1).for_each(|run| run.open = false);
                }
                Happening::Produce(commit) => {
                    model.produced.push(commit);
                    let start = RunStart { run: RunId::new(now), at: now };
                    stored.insert(named("produced", commit).key, StartMark { start, number: 0, expires_at: None });
                }
                Happening::Spend => model.spent += 1,
                Happening::Relimit(automation, changed) => limits[automation] = changed,
                Happening::Group(arrivals) => {
                    let cases: Vec<GuardInput> = arrivals.iter().map(|arrival| case(arrival, limits[arrival.automation])).collect();
                    let mut memory = load(&stored, &model, &cases.iter().collect::<Vec<_>>());
                    for (arrival, case) in arrivals.into_iter().zip(&cases) {
                        let verdict = decide(case, &memory, now);
                        prop_assert_eq!(verdict.cause.outcome(), model.outcome(&arrival, case.limits), "{}", verdict.cause.sentence());
                        prop_assert_eq!(verdict.trace.iter().all(|clause| clause.holds), verdict.cause.outcome() == Outcome::Started);
                        if verdict.cause.outcome() == Outcome::Started {
                            let id = RunId::new(now);
                            memory.record_start(case, &RunStart { run: id.clone(), at: now });
                            model.runs.push(Run { arrival, minute: model.minute, open: true, id });
                        }
                    }
                    stored.extend(memory.changes().map(|(key, mark)| (key.clone(), mark.clone())));
                }
            }
        }
    }
}

#[test]
fn a_cooldown_says_which_run_and_until_when() {
    let arrival =
        |commit| Arrival { automation: 0, commit, branch: 0, cannot_start: false, start_error: false };
    let mut memory = GuardMemory::default();
    memory.record_start(
        &case(&arrival(1), Limits::CAUTIOUS),
        &RunStart { run: "run_1".parse().unwrap(), at: at(0) },
    );
    assert_eq!(
        decide(&case(&arrival(2), Limits::CAUTIOUS), &memory, at(29)).cause.sentence(),
        "Run run_1 started for branch 0 at 1970-01-01 00:00:00 UTC; \
         the cooldown of 30 minutes lasts until 1970-01-01 00:30:00 UTC."
    );
}

#[test]
fn an_automation_that_holds_its_most_refuses_the_next() {
    use super::holding::{HoldQueue, MAX_HELD};
    let arrival = Arrival { automation: 0, commit: 0, branch: 0, cannot_start: false, start_error: false };
    let outcome = |held_by_automation| {
        let line = HoldQueue::<()> { length: 1, held_by_automation, bursting: None, head: None };
        line.arrive(&case(&arrival, Limits::NONE), None, &Default::default(), &GuardMemory::default(), at(0))
            .verdict
            .cause
            .outcome()
    };
    assert_eq!([MAX_HELD - 1, MAX_HELD].map(outcome), [Outcome::Held, Outcome::Quota]);
}
