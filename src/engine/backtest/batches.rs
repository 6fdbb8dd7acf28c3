//! Gathers events and releases their batches on the simulated clock. The rules are in `domain::guards::batching`.

use std::collections::VecDeque;

use super::lines::HeldDecision;
use super::simulator::{SimulatedDecision, Simulator};
use crate::domain::guards::batching::{self, Batch, Batching, Gathered};
use crate::domain::guards::holding::{Burst, HeldFor};
use crate::domain::guards::{RunStart, Verdict};
use crate::engine::prelude::*;

type Line = VecDeque<HeldDecision>;

fn front(line: &Line, rules: Batching, now: Timestamp) -> Batch {
    let gathered = |held: &HeldDecision| Gathered {
        at: held.burst.first_at,
        bytes: held.attempt.gathered.map_or(0, |(_, bytes)| bytes),
    };
    let held_for = line.front().and_then(|head| head.cause.held_for()).unwrap_or(HeldFor::Batch);
    let hurried_at = line.front().and_then(|head| head.attempt.hurried_at());
    let batch = rules.front(line.iter().map(gathered), held_for, hurried_at.filter(|at| *at <= now), now);
    // The simulation knows beforehand when someone will press the button.
    Batch { due_at: batch.due_at.min(hurried_at.unwrap_or(Timestamp::NEVER)), ..batch }
}

impl Simulator {
    pub fn gather(&mut self, line: &mut Line, attempt: SimulatedDecision, rules: Batching, others_held: i64) {
        let (memory, now) = (self.memory(&attempt), self.now);
        let verdict = rules.arrive(&attempt.case, line.is_empty(), others_held, &memory, now);
        let Some(due_at) = self.due_at(&attempt.case, &verdict) else {
            return self.settle(attempt, &verdict.cause);
        };
        let burst = Burst { first_at: now, quiet_at: now };
        line.push_back(HeldDecision { attempt, burst, cause: verdict.cause, due_at });
        // It may have filled the batch.
        if line[0].cause.held_for() == Some(HeldFor::Batch) {
            line[0].due_at = line[0].due_at.min(front(line, rules, now).due_at);
        }
    }

    pub fn retake_batch(&mut self, line: &mut Line, rules: Batching) {
        let Some(head) = line.front() else { return };
        self.now = self.now.max(head.due_at);
        let (batch, now) = (front(line, rules, self.now), self.now);
        if let Some(verdict) = batching::wait(&head.attempt.case, batch.due_at, now) {
            return self.keep_waiting(&mut line[0], verdict);
        }
        let (mut unfit, mut led) = (Vec::new(), None);
        for HeldDecision { attempt, .. } in line.iter().take(batch.events) {
            let memory = self.memory(attempt);
            let Some(verdict) = batching::unfit_to_lead(&attempt.case, &memory, now) else {
                led = Some(batching::lead(&attempt.case, None, &memory, now));
                break;
            };
            unfit.push(verdict);
        }
        if let Some(verdict) = led.take_if(|verdict| verdict.cause.held_for().is_some()) {
            return self.keep_waiting(&mut line[0], verdict);
        }

        let mut events = line.drain(..batch.events).map(|held| held.attempt);
        for (verdict, attempt) in unfit.into_iter().zip(&mut events) {
            self.settle(attempt, &verdict.cause);
        }
        let Some((leader, Verdict { cause: led, .. })) = events.next().zip(led) else { return };
        let start = led.outcome().passed().then(|| RunStart { run: RunId::simulated(), at: now });
        // The leader is settled last, when its batch has been counted, but its subject is taken first.
        if let Some(start) = &start {
            let mut memory = self.memory(&leader);
            memory.record_subject(&leader.case, start);
            self.keep_marks(&memory);
        }
        let mut taken = 0;
        for follower in events {
            let mut memory = self.memory(&follower);
            let verdict = batching::follow(&follower.case, &led, start.as_ref(), &mut memory, now);
            self.keep_marks(&memory);
            taken += usize::from(verdict.cause.outcome().is_batched());
            self.settle(follower, &verdict.cause);
        }
        let cause = batching::led_with(led, taken, leader.hurried_at().filter(|at| *at <= now));
        self.settle(leader, &cause);
    }

    fn keep_waiting(&self, head: &mut HeldDecision, verdict: Verdict) {
        let due_at = self.due_at(&head.attempt.case, &verdict).unwrap_or(Timestamp::NEVER);
        // Always later, so that the clock keeps moving.
        (head.cause, head.due_at) = (verdict.cause, due_at.max(self.now + Duration::from_micros(1)));
    }
}
