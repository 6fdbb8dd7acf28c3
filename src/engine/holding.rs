//! Stores the lines of held decisions. The rules are in `domain::guards::holding`.

use std::collections::HashMap;

use super::candidate::{Candidate, CandidateMode};
use super::gathering::BatchLines;
use super::prelude::*;
use super::turns::Turns;
use crate::domain::guards::deferral::{Deferral, Timing};
use crate::domain::guards::holding::{self, Admission, Burst, HoldQueue, Standing, Suspension};
use crate::domain::guards::{self, DecisionCause, GuardInput, GuardMemory, Recheck, Verdict};
use crate::domain::limits::WhenLimited;
use crate::store::QueryResult;
use crate::store::ledger::batch_lines;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::holds::{self, Hold};

pub(super) fn line_of(case: &GuardInput) -> Key {
    Key::new(&["line", case.automation.as_str()], case.scope.key.as_str())
}

/// The lines of a group's automations, whose locks the transaction has.
pub(super) struct StoredLines<'a> {
    counts: HashMap<AutomationId, i64>,
    /// The length and last place of each line that has only grown since it was read, so that a call with thousands of
    /// events counts a line once.
    extents: HashMap<Key, (i64, i64)>,
    batches: BatchLines,
    turns: Turns<'a>,
    pub stamp: i64,
}

impl<'a> StoredLines<'a> {
    pub fn load(conn: &mut Conn, candidates: &[&Candidate], catalog: &'a Catalog) -> QueryResult<Self> {
        let mut automations: Vec<_> = candidates.iter().map(|candidate| &candidate.case.automation).collect();
        automations.sort_unstable();
        automations.dedup();
        let counts = holds::counts(conn, &automations)?;
        Ok(Self {
            counts,
            extents: HashMap::new(),
            batches: BatchLines::default(),
            turns: Turns::new(catalog),
            stamp: catalog.stamp,
        })
    }

    pub fn held_by(&self, automation: &AutomationId) -> i64 {
        self.counts.get(automation).copied().unwrap_or(0)
    }

    /// Decides a new occurrence, and stores what that does to its line.
    pub fn arrive(
        &mut self,
        conn: &mut Conn,
        candidate: &Candidate,
        memory: &mut GuardMemory,
        now: Timestamp,
    ) -> QueryResult<(Verdict, Timing)> {
        let Candidate { case, decision, .. } = candidate;
        let on_time = Timing { due_at: now, deferral: None };
        if let Some(detail) = candidate.event.missed.clone() {
            return Ok((Verdict::of(DecisionCause::Missed { detail }), on_time));
        }
        let CandidateMode::Arrival(debounce) = &candidate.handling else {
            return Ok((guards::decide(case, memory, now), on_time));
        };
        if candidate.joins_batch() {
            return Ok((self.gather(conn, candidate, memory, now)?, on_time));
        }
        let (debounce, newest_of) = (debounce.as_ref(), case.pause.as_ref().and_then(Suspension::newest_of));
        let key = || line_of(case);
        let held_by_automation = self.held_by(&case.automation);
        let (length, last_place) = match held_by_automation {
            0 => (0, 0),
            _ => self.extents.remove(&key()).map_or_else(|| holds::extent(conn, &key()), Ok)?,
        };
        let mut line = HoldQueue { length, held_by_automation, bursting: None, head: None };
        if let Some(event) = newest_of.filter(|_| length > 0) {
            let anew = Burst { first_at: now, quiet_at: now };
            line.bursting = holds::last_of(conn, &key(), event)?.map(|hold| (anew, hold));
        } else if let Some(debounce) = debounce.filter(|_| length > 0) {
            line.bursting =
                holds::bursting(conn, &key(), &debounce.event, now)?.map(|hold| (hold.burst(), hold));
        }
        if length > 0 && case.limits.when_limited != WhenLimited::Queue {
            line.head = holds::head(conn, &key())?.map(|hold| (hold.held_for, hold));
        }
        // A replay never takes the place of a later delivery.
        if candidate.event.is_replay {
            for hold in line.outdated(case.limits) {
                let waiting = Decision::find(conn, &hold.decision_id)?;
                if let Some(newer) = waiting.filter(|waiting| waiting.delivery_id > decision.delivery_id) {
                    return Ok((Verdict::of(DecisionCause::NewerIsWaiting(newer.id)), on_time));
                }
            }
        }
        let follows = case.limits.when_limited == WhenLimited::Drop
            && line.head.as_ref().is_some_and(|(_, head)| head.deferral.is_some());
        let mut standing = Standing { deferral: follows.then_some(Deferral::Following), gives_way: None };
        let mut admission = line.arrive(case, debounce, &standing, memory, now);
        if self.look_across_lines(conn, candidate, &admission.verdict, &mut standing, memory, now)? {
            admission = line.arrive(case, debounce, &standing, memory, now);
        }
        let Admission { verdict, burst, is_head, superseded } = admission;
        if superseded.is_empty() && verdict.cause.held_for().is_some() {
            self.extents.insert(key(), (length + 1, last_place + 1));
        }
        for hold in superseded {
            hold.end(conn, DecisionCause::Replaced { by: Some(decision.id.clone()) })?;
            self.count(&case.automation, -1);
        }
        if let Some(held_for) = verdict.cause.held_for() {
            self.count(&case.automation, 1);
            let event = newest_of.or(debounce.map(|debounce| &debounce.event)).cloned();
            let hold = Hold {
                decision_id: decision.id.clone(),
                automation_id: case.automation.clone(),
                line: key(),
                place: last_place + 1,
                head: is_head,
                event: event.unwrap_or_else(|| Key::new(&[decision.source.as_str()], "")),
                first_at: burst.first_at,
                quiet_at: burst.quiet_at,
                held_for,
                due_at: verdict.recheck.at.unwrap_or(Timestamp::NEVER),
                waits_for: verdict.recheck.after.clone(),
                stamp: self.stamp,
                deferral: standing.deferral_after(case.limits, &verdict),
                resumed_at: None,
                batch_bytes: None,
                hurried_at: None,
            };
            hold.save(conn)?;
        }
        Ok((verdict, on_time))
    }

    fn gather(
        &mut self,
        conn: &mut Conn,
        candidate: &Candidate,
        memory: &GuardMemory,
        now: Timestamp,
    ) -> QueryResult<Verdict> {
        let held = self.held_by(&candidate.case.automation);
        let verdict = self.batches.join(conn, candidate, held, memory, self.stamp, now)?;
        self.count(&candidate.case.automation, verdict.cause.held_for().is_some().into());
        Ok(verdict)
    }

    /// Takes the decisions of a batch out of their line.
    pub fn end_batch(&mut self, conn: &mut Conn, leaving: &[&Hold]) -> QueryResult<()> {
        let Some(first) = leaving.first() else { return Ok(()) };
        self.count(&first.automation_id, -(leaving.len() as i64));
        self.batches.forget(&first.line);
        batch_lines::leave(conn, leaving)
    }

    /// When to look at a batch again, if earlier decisions in other lines need the room that its run would take.
    pub fn give_way(
        &mut self,
        conn: &mut Conn,
        (id, case): (&DecisionId, &GuardInput),
        memory: &mut GuardMemory,
        now: Timestamp,
    ) -> QueryResult<Option<Recheck>> {
        let held = self.held_by(&case.automation);
        self.turns.give_way(conn, (id, case), memory, held, now)
    }

    /// Decides the first of a line again, unless that is a line of batches.
    pub fn retake(
        &mut self,
        conn: &mut Conn,
        candidate: &Candidate,
        mut hold: Hold,
        memory: &mut GuardMemory,
        now: Timestamp,
    ) -> QueryResult<(Verdict, Timing)> {
        // It was held before the automation gathered events, or until the git host had answered.
        if candidate.joins_batch() {
            self.leave(conn, &hold)?;
            return Ok((self.gather(conn, candidate, memory, now)?, Timing { due_at: now, deferral: None }));
        }
        let case = &candidate.case;
        let was_suspended = hold.deferral == Some(Deferral::Suspended) && hold.resumed_at.is_none();
        if case.pause.is_some() != was_suspended {
            hold.resumed_at = was_suspended.then_some(now);
            hold.defer_line(conn, hold.resumed_at)?;
        }
        let has_followers = case.limits.when_limited == WhenLimited::Latest && hold.next(conn)?.is_some();
        let mut standing = Standing { deferral: hold.deferral, gives_way: None };
        let mut verdict = holding::retake(case, memory, hold.burst(), &standing, has_followers, now);
        if self.look_across_lines(conn, candidate, &verdict, &mut standing, memory, now)? {
            verdict = holding::retake(case, memory, hold.burst(), &standing, has_followers, now);
        }
        let timing =
            Timing { due_at: hold.quiet_at, deferral: standing.deferral_after(case.limits, &verdict) };
        if let Some(held_for) = verdict.cause.held_for() {
            let (due_at, waits_for) =
                (verdict.recheck.at.unwrap_or(Timestamp::NEVER), verdict.recheck.after.take());
            Hold { held_for, due_at, waits_for, stamp: self.stamp, deferral: timing.deferral, ..hold }
                .save(conn)?;
        } else {
            verdict.cause = DecisionCause::Released { cause: Box::new(verdict.cause), at: now };
            self.leave(conn, &hold)?;
        }
        Ok((verdict, timing))
    }

    fn leave(&mut self, conn: &mut Conn, hold: &Hold) -> QueryResult<()> {
        self.count(&hold.automation_id, -1);
        self.extents.remove(&hold.line);
        hold.leave(conn)
    }

    /// Adds to `standing` what other lines mean for a verdict that its own line allows. Returns whether they change it.
    fn look_across_lines(
        &mut self,
        conn: &mut Conn,
        Candidate { case, decision, .. }: &Candidate,
        verdict: &Verdict,
        standing: &mut Standing,
        memory: &mut GuardMemory,
        now: Timestamp,
    ) -> QueryResult<bool> {
        let (outcome, held) = (verdict.cause.outcome(), self.held_by(&case.automation));
        if outcome.passed() {
            standing.gives_way = self.turns.give_way(conn, (&decision.id, case), memory, held, now)?;
            return Ok(standing.gives_way.is_some());
        }
        let follows = outcome == Outcome::Quota
            && case.limits.when_limited == WhenLimited::Drop
            && standing.deferral.is_none()
            && self.turns.is_behind_backlog(conn, (&decision.id, case), memory, now)?;
        if follows {
            standing.deferral = Some(Deferral::Following);
        }
        Ok(follows)
    }

    fn count(&mut self, automation: &AutomationId, change: i64) {
        *self.counts.entry(automation.clone()).or_default() += change;
    }
}
