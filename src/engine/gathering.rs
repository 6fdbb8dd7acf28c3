//! Stores the events that join a line of batches. The rules are in `domain::guards::batching`.

use std::collections::HashMap;

use super::candidate::Candidate;
use super::prelude::*;
use crate::domain::guards::batching::LineSize;
use crate::domain::guards::{GuardInput, GuardMemory, Verdict};
use crate::store::QueryResult;
use crate::store::ledger::batch_lines;
use crate::store::ledger::holds::Hold;

/// Batches have lines of their own, so that a press of Run never waits behind one.
pub(super) fn batch_line_of(case: &GuardInput) -> Key {
    Key::new(&["batch", case.automation.as_str()], case.scope.key.as_str())
}

/// The size and the last place of each line that a group has added to, so that it counts a line once.
#[derive(Default)]
pub(super) struct BatchLines(HashMap<Key, (LineSize, i64)>);

impl BatchLines {
    /// Decides an event that comes to its line, and stores its place there if it is held.
    pub fn join(
        &mut self,
        conn: &mut Conn,
        candidate: &Candidate,
        held_by_automation: i64,
        memory: &GuardMemory,
        stamp: i64,
        now: Timestamp,
    ) -> QueryResult<Verdict> {
        let Candidate { case, decision, batching, .. } = candidate;
        let line = batch_line_of(case);
        let (size, last_place) = match self.0.get(&line) {
            _ if held_by_automation == 0 => Default::default(),
            Some(known) => *known,
            None => batch_lines::extent(conn, &line)?,
        };
        let is_head = size.events == 0;
        let verdict = batching.arrive(case, is_head, held_by_automation, memory, now);
        let Some(held_for) = verdict.cause.held_for() else { return Ok(verdict) };
        let bytes = candidate.body_bytes();
        let hold = Hold {
            decision_id: decision.id.clone(),
            automation_id: case.automation.clone(),
            line,
            place: last_place + 1,
            head: is_head,
            event: Key::new(&[decision.source.as_str()], ""),
            first_at: now,
            quiet_at: verdict.recheck.at.unwrap_or(now),
            held_for,
            due_at: verdict.recheck.at.unwrap_or(Timestamp::NEVER),
            waits_for: None,
            stamp,
            deferral: None,
            resumed_at: None,
            batch_bytes: Some(bytes),
            hurried_at: None,
        };
        hold.save(conn)?;
        if batching.is_filled_by(size.with(bytes)) && !batching.is_filled_by(size) {
            batch_lines::wake(conn, &hold.line, now)?;
        }
        self.0.insert(hold.line, (size.with(bytes), hold.place));
        Ok(verdict)
    }

    /// Events have left the line.
    pub fn forget(&mut self, line: &Key) {
        self.0.remove(line);
    }
}
