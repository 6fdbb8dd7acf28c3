//! Bringing retries forward: one waiting run probes each failing origin, and the rest are woken once it answers.
//!
//! Each process remembers the answers that it saw, so a step that succeeds costs no query. An answer that a crash
//! forgets is seen again by the next probe.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Runner;
use crate::domain::ids::RunId;
use crate::domain::problem::Result;
use crate::domain::time::Timestamp;
use crate::store::ledger::queue;
use crate::store::ledger::retries::{self, Answered};
use crate::store::{Conn, QueryResult};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const LOOKS_PER_ALERT_CHECK: u32 = 4;
/// How long an answer goes on waking runs. Each woken run that succeeds renews it.
const ANSWER_LASTS: Duration = Duration::from_secs(15);
/// One look wakes a tenth of an origin's waiting runs, within these bounds.
const FEWEST_AT_A_LOOK: i64 = 5;
const MOST_AT_A_LOOK: i64 = 25;
/// No more are woken while this many woken runs are still calling the origin.
const MOST_AWAKE: i64 = 50;

/// The origins that have lately answered this process.
#[derive(Default)]
pub(super) struct Answers(Mutex<HashMap<String, Answered>>);

impl Answers {
    pub fn note(&self, origin: String, at: Timestamp, is_recovery: bool) {
        let mut answers = self.0.lock();
        let answered = answers.entry(origin).or_insert(Answered { at, recovered_at: None });
        (answered.at, answered.recovered_at) = (at, is_recovery.then_some(at).or(answered.recovered_at));
    }

    /// The answers that still count. One from far ahead was seen under a clock that has since been put back.
    fn recent(&self, now: Timestamp) -> HashMap<String, Answered> {
        let is_recent = |at: &Timestamp| (now - ANSWER_LASTS..now + ANSWER_LASTS).contains(at);
        let mut answers = self.0.lock();
        answers.retain(|_, answered| {
            answered.recovered_at = answered.recovered_at.filter(is_recent);
            is_recent(&answered.at)
        });
        answers.clone()
    }
}

/// The runs that are to be tried before they are due.
#[derive(Default)]
struct EarlyRuns {
    woken: Vec<RunId>,
    probes: Vec<RunId>,
}

impl EarlyRuns {
    fn choose(conn: &mut Conn, answers: &HashMap<String, Answered>, now: Timestamp) -> QueryResult<Self> {
        let mut early = Self::default();
        for (origin, waiting) in retries::origins(conn)? {
            if let Some(answered) = answers.get(&origin) {
                let room = (MOST_AWAKE - retries::awake(conn, &origin)?).max(0);
                let most = (waiting / 10).clamp(FEWEST_AT_A_LOOK, MOST_AT_A_LOOK).min(room);
                early.woken.extend(retries::to_wake(conn, &origin, *answered, now, most)?);
            }
            for fails_alone in [false, true] {
                early.probes.extend(retries::to_probe(conn, &origin, fails_alone, now)?);
            }
        }
        Ok(early)
    }
}

impl Runner {
    /// Never ends. It runs beside whatever drives the runs, in each process that does.
    pub(super) async fn tend_waits(&self) {
        for look in (0..LOOKS_PER_ALERT_CHECK).cycle() {
            tokio::time::sleep(LOOK_EVERY).await;
            let mut tended = self.bring_retries_forward().await.and(self.wake_funded_runs().await);
            if look == 0 {
                tended = tended.and(self.align_retrying_alerts().await);
            }
            if let Err(problem) = tended {
                tracing::debug!(%problem, "the runs that are retrying or wait for a budget could not be looked at");
            }
        }
    }

    async fn bring_retries_forward(&self) -> Result<()> {
        let (store, now) = (&self.app_state.store, self.app_state.clock.now());
        let answers = Arc::new(self.answers.recent(now));
        // Looking first keeps an idle server from writing.
        let seen = answers.clone();
        let early = store.read(move |conn| Ok(EarlyRuns::choose(conn, &seen, now)?)).await?;
        if early.woken.is_empty() && early.probes.is_empty() {
            return Ok(());
        }
        let write = move |conn: &mut Conn| {
            // They are chosen again under the lock, or each replica would send a probe of its own.
            queue::lock(conn)?;
            let early = EarlyRuns::choose(conn, &answers, now)?;
            retries::wake(conn, &early.woken, now)?;
            Ok(early.probes.iter().try_for_each(|run| retries::probe(conn, run, now))?)
        };
        store.write(write).await?;
        store.work_queued().notify_one();
        Ok(())
    }
}
