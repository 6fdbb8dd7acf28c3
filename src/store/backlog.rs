//! How many runs are unfinished, without counting a long queue for every group of decisions.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::domain::guards::GuardInput;
use crate::store::ledger::queue;
use crate::store::{Conn, QueryResult};

/// Other replicas add to the queue too.
const COUNT_EVERY: Duration = Duration::from_secs(1);

/// A cached count of the unfinished runs: when the queue was last counted, and that count plus the cases decided since.
#[derive(Default)]
pub struct Backlog(Mutex<Option<(Instant, i64)>>);

impl Backlog {
    /// The length of the queue before these cases are decided. It is exact once it reaches half of a case's limit. Below
    /// that it may be too high, which changes no decision.
    pub fn before(&self, conn: &mut Conn, cases: &[&GuardInput]) -> QueryResult<i64> {
        let Some(limit) = cases.iter().map(|case| i64::from(case.queue_depth)).min() else { return Ok(0) };
        let (mut known, more) = (self.0.lock(), cases.len() as i64);
        let (at, length) = match *known {
            Some((at, length)) if at.elapsed() < COUNT_EVERY && length + more < limit / 2 => (at, length),
            _ => (Instant::now(), queue::length(conn)?),
        };
        *known = Some((at, length + more));
        Ok(length)
    }
}
