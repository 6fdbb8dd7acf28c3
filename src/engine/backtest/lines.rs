//! Keeps the lines of held decisions in memory, and takes them again on the simulated clock.
//! The rules are in `domain::guards::holding`.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::simulator::{SimulatedDecision, Simulator};
use crate::domain::guards::holding::{self, Admission, Burst, HoldQueue, Standing};
use crate::domain::guards::{DecisionCause, GuardInput, Verdict};
use crate::engine::prelude::*;

/// The live loop looks this often, and takes all that it finds due in order of arrival.
const LOOK: Duration = Duration::from_millis(250);

pub struct HeldDecision {
    pub attempt: SimulatedDecision,
    pub burst: Burst,
    pub cause: DecisionCause,
    pub due_at: Timestamp,
}

/// An automation, a scope, and whether the line is one of batches.
type LineKey = (AutomationId, Key, bool);

#[derive(Default)]
pub struct SimulatedLines {
    lines: HashMap<LineKey, VecDeque<HeldDecision>>,
    counts: HashMap<AutomationId, i64>,
    /// No head is due before this.
    due_at: Option<Timestamp>,
}

impl SimulatedLines {
    pub fn into_held(self) -> impl Iterator<Item = (SimulatedDecision, DecisionCause)> {
        self.lines.into_values().flatten().map(|held| (held.attempt, held.cause))
    }

    fn take(&mut self, line: &LineKey) -> VecDeque<HeldDecision> {
        let queue = self.lines.remove(line).unwrap_or_default();
        *self.counts.entry(line.0.clone()).or_default() -= queue.len() as i64;
        queue
    }

    fn put(&mut self, line: LineKey, queue: VecDeque<HeldDecision>) {
        let Some(head) = queue.front() else { return };
        self.due_at = self.due_at.into_iter().chain([head.due_at]).min();
        *self.counts.entry(line.0.clone()).or_default() += queue.len() as i64;
        self.lines.insert(line, queue);
    }

    fn heads(&self) -> impl Iterator<Item = (&LineKey, &HeldDecision)> {
        self.lines.iter().filter_map(|(line, queue)| Some((line, queue.front()?)))
    }
}

impl Simulator {
    /// Decides a new occurrence, and does to its line what follows.
    pub fn line_up(&mut self, attempt: SimulatedDecision) {
        let (memory, case, now) = (self.memory(&attempt), &attempt.case, self.now);
        let key = (case.automation.clone(), case.scope.key.clone(), attempt.gathered.is_some());
        let debounce = attempt.debounce.as_ref();
        let held_by_automation = self.lines.counts.get(&key.0).copied().unwrap_or(0);
        let mut queue = self.lines.take(&key);
        if let Some((batching, _)) = attempt.gathered {
            self.gather(&mut queue, attempt, batching, held_by_automation);
            return self.lines.put(key, queue);
        }
        let bursting = debounce.and_then(|debounce| {
            let is_same_event = |held: &SimulatedDecision| {
                held.debounce.as_ref().is_some_and(|held| held.event == debounce.event)
            };
            queue.iter().rposition(|held| now < held.burst.quiet_at && is_same_event(&held.attempt))
        });
        let line = HoldQueue {
            length: queue.len() as i64,
            held_by_automation,
            bursting: bursting.map(|place| (queue[place].burst, place)),
            head: queue.front().and_then(|head| Some((head.cause.held_for()?, 0))),
        };
        let Admission { verdict, burst, superseded, .. } =
            line.arrive(case, debounce, &Standing::default(), &memory, now);
        for held in superseded.into_iter().filter_map(|place| queue.remove(*place)) {
            self.settle(held.attempt, &DecisionCause::Replaced { by: None });
        }
        match self.due_at(case, &verdict) {
            Some(due_at) => queue.push_back(HeldDecision { attempt, burst, cause: verdict.cause, due_at }),
            None => self.settle(attempt, &verdict.cause),
        }
        self.lines.put(key, queue);
    }

    /// `None` unless the verdict is to hold.
    pub fn due_at(&self, case: &GuardInput, Verdict { cause, recheck, .. }: &Verdict) -> Option<Timestamp> {
        cause.held_for()?;
        let ended = recheck.after.as_ref().and_then(|run| self.open.as_ref()?.end_of(case, run));
        Some(recheck.at.into_iter().chain(ended).min().unwrap_or(Timestamp::NEVER))
    }

    pub fn release_until(&mut self, until: Timestamp) {
        while let Some(due_at) = self.lines.due_at.filter(|due_at| *due_at <= until) {
            let horizon = (due_at.max(self.now) + LOOK).min(until);
            let ready = self.lines.heads().filter(|(_, head)| head.due_at <= horizon);
            let mut ready = BTreeSet::from_iter(ready.map(|(line, head)| (head.attempt.at, line.clone())));
            let mut capped = HashMap::new();
            while let Some((arrived_at, line)) = ready.pop_first() {
                self.retake(line.clone(), &mut capped);
                // If it has left, the next of its line takes its turn among the others.
                let next = self.lines.lines.get(&line).and_then(VecDeque::front);
                let next = next.filter(|next| next.attempt.at != arrived_at && next.due_at <= horizon);
                ready.extend(next.map(|next| (next.attempt.at, line)));
            }
            self.lines.due_at = self.lines.heads().map(|(_, head)| head.due_at).min();
        }
    }

    /// `capped` says until when each automation was just found at its cap, which saves asking for each of its lines.
    fn retake(&mut self, line: LineKey, capped: &mut HashMap<AutomationId, Timestamp>) {
        let head = self.lines.lines.get_mut(&line).and_then(VecDeque::front_mut);
        if let Some((batching, _)) = head.as_ref().and_then(|head| head.attempt.gathered) {
            let mut queue = self.lines.take(&line);
            self.retake_batch(&mut queue, batching);
            return self.lines.put(line, queue);
        }
        let is_capped = |cause: &DecisionCause| matches!(cause.underlying(), DecisionCause::DailyCap { .. });
        if let (Some(head), Some(until)) = (head.filter(|head| is_capped(&head.cause)), capped.get(&line.0)) {
            head.due_at = *until;
            return;
        }
        let mut queue = self.lines.take(&line);
        let Some(head) = queue.pop_front() else { return };
        self.now = self.now.max(head.due_at);
        let (memory, case) = (self.memory(&head.attempt), &head.attempt.case);
        let verdict =
            holding::retake(case, &memory, head.burst, &Standing::default(), !queue.is_empty(), self.now);
        // Always later, so that the clock keeps moving.
        match self.due_at(case, &verdict).map(|due_at| due_at.max(self.now + Duration::from_micros(1))) {
            Some(due_at) => {
                capped.extend(is_capped(&verdict.cause).then(|| (line.0.clone(), due_at)));
                queue.push_front(HeldDecision { cause: verdict.cause, due_at, ..head });
            }
            None => self.settle(head.attempt, &verdict.cause),
        }
        self.lines.put(line, queue);
    }
}
