//! The commit's part in releasing a batch: one run, and a verdict for each event.

use std::collections::HashMap;

use super::{GroupState, save_released};
use crate::domain::guards::batching;
use crate::domain::guards::deferral::Timing;
use crate::domain::guards::{DecisionCause, Recheck, RunStart, Verdict};
use crate::domain::sources::summaries;
use crate::domain::text::clip;
use crate::engine::DecisionReceipt;
use crate::engine::candidate::Candidate;
use crate::engine::prelude::*;
use crate::store::QueryResult;
use crate::store::ledger::batch_events;
use crate::store::ledger::batch_lines::Front;
use crate::store::ledger::holds::Hold;

fn released(cause: DecisionCause, at: Timestamp) -> DecisionCause {
    DecisionCause::Released { cause: Box::new(cause), at }
}

impl GroupState<'_> {
    /// `head` is the first of a line of batches, and the first candidate is its decision. The other candidates are the
    /// rest of its batch, if that was due when they were planned.
    pub(super) fn release_batch(
        &mut self,
        conn: &mut Conn,
        head: Hold,
        mut events: Vec<Candidate>,
        now: Timestamp,
    ) -> QueryResult<Option<DecisionReceipt>> {
        let Some(front) = Front::of(conn, &head.line, events[0].batching, now)? else { return Ok(None) };
        let due_at = front.batch.due_at;
        if let Some(verdict) = batching::wait(&events[0].case, due_at, now) {
            return self.keep_waiting(conn, head, due_at, &mut events[0], verdict, now).map(Some);
        }
        if !events[0].brings_batch {
            // It has become due since it was planned. The next round plans all its events.
            Hold { due_at: now, ..head }.save(conn)?;
            return Ok(None);
        }
        // Someone may have discarded an event since.
        let holds = HashMap::<_, _>::from_iter(front.holds.iter().map(|hold| (&hold.decision_id, hold)));
        events.retain(|event| holds.contains_key(&event.decision.id));

        let unfit = |event: &Candidate| batching::unfit_to_lead(&event.case, &self.memory, now);
        let unfit = Vec::from_iter(events.iter().map_while(unfit));
        let mut led = None;
        if let Some(Candidate { case, .. }) = events.get(unfit.len()) {
            let mut verdict = batching::lead(case, None, &self.memory, now);
            if verdict.cause.outcome().passed() {
                let gives_way =
                    self.lines.give_way(conn, (&head.decision_id, case), &mut self.memory, now)?;
                verdict = batching::lead(case, gives_way, &self.memory, now);
            }
            if verdict.cause.held_for().is_some() {
                return self.keep_waiting(conn, head, due_at, &mut events[0], verdict, now).map(Some);
            }
            led = Some(verdict);
        }

        let leaving =
            Vec::from_iter(events.iter().filter_map(|event| holds.get(&event.decision.id).copied()));
        self.lines.end_batch(conn, &leaving)?;
        let (before, rest) = events.split_at_mut(unfit.len());
        for (event, verdict) in before.iter_mut().zip(unfit) {
            self.conclude(event, verdict, now);
        }
        if let Some(((leader, followers), verdict)) = rest.split_first_mut().zip(led) {
            self.start_batch(conn, leader, followers, verdict, head.hurried_at, now)?;
        }
        let receipts = events.iter().map(|event| save_released(conn, event));
        Ok(receipts.collect::<QueryResult<Vec<_>>>()?.into_iter().next())
    }

    fn keep_waiting(
        &mut self,
        conn: &mut Conn,
        head: Hold,
        batch_due_at: Timestamp,
        first: &mut Candidate,
        verdict: Verdict,
        now: Timestamp,
    ) -> QueryResult<DecisionReceipt> {
        let Recheck { at, after: waits_for } = verdict.recheck.clone();
        // The alert for long waits counts from the later of the batch's time and the end of a pause.
        let resumed_at = if head.held_for.is_suspension() { Some(now) } else { head.resumed_at };
        let hold = Hold {
            held_for: verdict.cause.held_for().unwrap_or(head.held_for),
            quiet_at: batch_due_at,
            due_at: at.unwrap_or(Timestamp::NEVER),
            waits_for,
            stamp: self.lines.stamp,
            resumed_at: resumed_at.filter(|resumed_at| *resumed_at > batch_due_at),
            ..head
        };
        hold.save(conn)?;
        self.apply(first, verdict, Timing { due_at: now, deferral: None }, now);
        save_released(conn, first)
    }

    fn conclude(&mut self, event: &mut Candidate, verdict: Verdict, now: Timestamp) {
        let verdict = Verdict { cause: released(verdict.cause, now), ..verdict };
        self.apply(event, verdict, Timing { due_at: now, deferral: None }, now);
    }

    /// Gives the leader its verdict and its run, and each follower what comes of that.
    fn start_batch(
        &mut self,
        conn: &mut Conn,
        leader: &mut Candidate,
        followers: &mut [Candidate],
        verdict: Verdict,
        hurried_at: Option<Timestamp>,
        now: Timestamp,
    ) -> QueryResult<()> {
        let led = verdict.cause.clone();
        self.conclude(leader, verdict, now);
        let run = leader.decision.run_id.clone();
        let start = RunStart { run: run.clone().unwrap_or_else(RunId::simulated), at: now };
        let start = led.outcome().passed().then_some(start);
        let mut taken = Vec::new();
        for follower in followers {
            let verdict = batching::follow(&follower.case, &led, start.as_ref(), &mut self.memory, now);
            self.conclude(follower, verdict, now);
            if follower.decision.outcome.is_batched() {
                follower.decision.run_id.clone_from(&run);
                taken.push(&follower.decision);
            }
        }
        leader.decision.set_cause(released(batching::led_with(led, taken.len(), hurried_at), now));
        if run.is_none() {
            return Ok(());
        }
        taken.insert(0, &leader.decision);
        let ids = Vec::from_iter(taken.iter().map(|decision| decision.id.clone()));
        self.name_last_run(taken.iter().map(|decision| decision.summary.clone()), "");
        batch_events::insert(conn, &leader.decision.id, &ids)
    }

    /// Gives the run that Run again has just started the events of the earlier run, if that was a batch's.
    pub(super) fn repeat_batch(
        &mut self,
        conn: &mut Conn,
        earlier: &DecisionId,
        later: &DecisionId,
    ) -> QueryResult<()> {
        let events = batch_events::list(conn, earlier)?;
        self.name_last_run(events.iter().map(|event| event.summary.clone()), "Again: ");
        batch_events::insert(conn, later, &Vec::from_iter(events.into_iter().map(|event| event.decision_id)))
    }

    /// The run of several events is named after them all.
    fn name_last_run(&mut self, events: impl ExactSizeIterator<Item = String>, prefix: &str) {
        if let Some(queued) = self.runs.last_mut().filter(|_| events.len() > 1) {
            queued.run.summary = clip(&format!("{prefix}{}", summaries::of_group(events.len(), events)), 200);
        }
    }
}
