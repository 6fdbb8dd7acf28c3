//! Batching: gathering events in a line, and starting one run for many of them.
//!
//! A batch is the front of its line. When it is due, its first sound event meets every guard, as the one start that
//! the limits count. Each of the others meets only the guards that are about an event itself. The commit keeps the
//! lines in the database and the backtest keeps them in memory; both call these functions for every rule.

use std::time::Duration;

use super::deferral::Deferral;
use super::holding::{self, Burst, HeldFor, Standing, refuse_if_full};
use super::{DecisionCause, GuardInput, GuardMemory, Recheck, RunStart, Verdict, decide};
use crate::domain::chain::Chain;
use crate::domain::limits::{Limits, WhenLimited};
use crate::domain::outcome::Outcome;
use crate::domain::time::Timestamp;

/// A batch whose bodies come to this much JSON is full. A larger body is a batch by itself.
pub const MAX_BATCH_BYTES: i64 = 4 * 1024 * 1024;

/// How long a batch gathers, and how many events fill it.
#[derive(Debug, Clone, Copy)]
pub struct Batching {
    window: Duration,
    pub max_events: usize,
}

/// One event in a line of batches.
#[derive(Debug, Clone, Copy)]
pub struct Gathered {
    /// If it is the first of a batch, the window counts from this time.
    pub at: Timestamp,
    pub bytes: i64,
}

/// How much a line of batches holds.
#[derive(Debug, Clone, Copy, Default)]
pub struct LineSize {
    pub events: i64,
    pub bytes: i64,
}

impl LineSize {
    #[must_use]
    pub fn with(self, bytes: i64) -> Self {
        Self { events: self.events + 1, bytes: self.bytes + bytes }
    }
}

/// The batch at the front of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Batch {
    pub events: usize,
    /// When its window ends, or when it filled up or someone asked for it to start.
    pub due_at: Timestamp,
}

impl Batching {
    /// Once `batchSeconds` is removed, what was gathered is due at once. Steps that do not read `batch` would then
    /// miss all but the first event, so each event gets a run of its own.
    pub fn of(limits: Limits, reads_batch: bool) -> Self {
        let max_events = if limits.gathers() || reads_batch { limits.batch_max_events } else { 1 };
        Self { window: Duration::from_secs(limits.batch_seconds.into()), max_events: max_events as usize }
    }

    pub fn is_filled_by(self, line: LineSize) -> bool {
        line.events >= self.max_events as i64 || line.bytes >= MAX_BATCH_BYTES
    }

    /// The batch at the front of a line, whose first event waits for `held_for`.
    ///
    /// A batch that a limit or a pause keeps waiting goes on gathering. Otherwise a window that is shorter than the
    /// cooldown would make batches faster than they can start.
    pub fn front(
        self,
        line: impl IntoIterator<Item = Gathered>,
        held_for: HeldFor,
        hurried_at: Option<Timestamp>,
        now: Timestamp,
    ) -> Batch {
        let mut line = line.into_iter().peekable();
        let closes_at = line.peek().map_or(now, |first| first.at + self.window);
        let takes_late = held_for != HeldFor::Batch || hurried_at.is_some() || self.window.is_zero();
        let (mut size, mut full_at) = (LineSize::default(), None);
        for event in line.take_while(|event| takes_late || event.at < closes_at) {
            let larger = size.with(event.bytes);
            if size.events == 0 || larger.bytes <= MAX_BATCH_BYTES {
                size = larger;
            }
            if self.is_filled_by(larger) {
                full_at = Some(event.at);
                break;
            }
        }
        let early = full_at.into_iter().chain(hurried_at).map(|at| at.min(now));
        Batch { events: size.events as usize, due_at: early.fold(closes_at, Timestamp::min) }
    }

    /// Decides an event that comes to a line of batches. No limit applies to it yet, but an obstacle that no waiting
    /// can remove is reported at once.
    pub fn arrive(
        self,
        case: &GuardInput,
        is_head: bool,
        others_held: i64,
        memory: &GuardMemory,
        now: Timestamp,
    ) -> Verdict {
        let mut verdict = decide(&case.clone().unlimited(), memory, now);
        // It starts no run yet, so it is the batch that waits for the limit on chained runs.
        if verdict.cause.is_chained_too_fast() {
            verdict =
                decide(&GuardInput { chain: Chain::default(), ..case.clone().unlimited() }, memory, now);
        }
        if !verdict.has_passed() {
            return verdict;
        }
        let follows = DecisionCause::Gathering { scope: case.scope.name.clone(), until: None };
        let leads = is_head.then(|| wait(case, now + self.window, now)).flatten();
        // One that follows is judged as soon as it becomes the first.
        (verdict.cause, verdict.recheck) =
            leads.map_or((follows, Recheck::at(now)), |waiting| (waiting.cause, waiting.recheck));
        refuse_if_full(&mut verdict, others_held);
        verdict
    }
}

/// Why a batch does not meet the guards yet, if it does not. `first` is its first event.
pub fn wait(first: &GuardInput, due_at: Timestamp, now: Timestamp) -> Option<Verdict> {
    if let Some(pause) = &first.pause {
        return Some(Verdict::of(pause.cause()));
    }
    let gathering = DecisionCause::Gathering { scope: first.scope.name.clone(), until: Some(due_at) };
    (now < due_at).then(|| Verdict { recheck: Recheck::at(due_at), ..Verdict::of(gathering) })
}

/// The event without what is about the run as a whole. Its chain was checked when it arrived, and cannot change.
fn by_itself(case: &GuardInput) -> GuardInput {
    GuardInput { chain: Chain::default(), start_error: None, ..case.clone().unlimited() }
}

/// Why the batch's run cannot be made from this event. The event then ends alone, and the next one is tried.
pub fn unfit_to_lead(case: &GuardInput, memory: &GuardMemory, now: Timestamp) -> Option<Verdict> {
    let verdict =
        decide(&GuardInput { start_error: case.start_error.clone(), ..by_itself(case) }, memory, now);
    (!verdict.has_passed()).then_some(verdict)
}

/// Decides the one start of a batch that is due. It waits for every limit, whatever `whenLimited` says.
pub fn lead(case: &GuardInput, gives_way: Option<Recheck>, memory: &GuardMemory, now: Timestamp) -> Verdict {
    let limits = Limits { when_limited: WhenLimited::Queue, ..case.limits };
    let case = GuardInput { limits, awaits: None, ..case.clone() };
    // Like an event that a pause held, it met the limit on chained runs when it arrived, and now waits for that limit.
    let standing = Standing { deferral: Some(Deferral::Suspended), gives_way };
    holding::retake(&case, memory, Burst { first_at: now, quiet_at: now }, &standing, false, now)
}

/// Decides an event that stands behind the one that leads its batch. `led` is that one's final cause, and `start` is
/// the start that it made, if it passed.
pub fn follow(
    case: &GuardInput,
    led: &DecisionCause,
    start: Option<&RunStart>,
    memory: &mut GuardMemory,
    now: Timestamp,
) -> Verdict {
    let mut verdict = decide(&by_itself(case), memory, now);
    if verdict.has_passed() {
        verdict.cause = match start {
            Some(_) if led.outcome() == Outcome::WouldStart => DecisionCause::WouldBatch,
            Some(start) => DecisionCause::Batched { run: start.run.clone() },
            None => led.clone(),
        };
        if let Some(start) = start {
            memory.record_subject(case, start);
        }
    }
    verdict
}

/// The cause of the event that led a batch, once it is known how many events went with it.
pub fn led_with(led: DecisionCause, followers: usize, hurried_at: Option<Timestamp>) -> DecisionCause {
    match led.outcome() {
        outcome if outcome.passed() => DecisionCause::StartedBatch {
            events: followers as u32 + 1,
            observes: outcome == Outcome::WouldStart,
            hurried_at,
        },
        _ => led,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// Taking the front again and again uses up a line in order, and no batch breaks a bound.
        #[test]
        fn batches_cover_a_line_within_their_bounds(
            arrivals in prop::collection::vec((0..40_i64, 0..MAX_BATCH_BYTES * 5 / 4), 1..30),
            batch_seconds in 1..90_u32,
            batch_max_events in 1..6_u32,
        ) {
            let batching = Batching::of(Limits { batch_seconds, batch_max_events, ..Limits::NONE }, true);
            let mut seconds = 0;
            let line = Vec::from_iter(arrivals.into_iter().map(|(gap, bytes)| {
                seconds += gap;
                Gathered { at: Timestamp::from_seconds(seconds), bytes }
            }));
            let (mut rest, now) = (line.as_slice(), Timestamp::from_seconds(seconds));
            while let Some(first) = rest.first() {
                let batch = batching.front(rest.iter().copied(), HeldFor::Batch, None, now);
                let closes_at = first.at + batching.window;
                let (taken, left) = rest.split_at(batch.events);
                let bytes: i64 = taken.iter().map(|event| event.bytes).sum();
                prop_assert!((1..=batching.max_events).contains(&taken.len()));
                prop_assert!(taken.len() == 1 || bytes <= MAX_BATCH_BYTES);
                prop_assert!(taken.iter().all(|event| event.at < closes_at && event.at <= batch.due_at));
                let next = left.first().filter(|next| next.at < closes_at);
                let is_full = taken.len() == batching.max_events
                    || bytes + next.map_or(0, |next| next.bytes) >= MAX_BATCH_BYTES;
                prop_assert_eq!(batch.due_at < closes_at, is_full);
                prop_assert!(is_full || next.is_none());
                rest = left;
            }
        }
    }
}
