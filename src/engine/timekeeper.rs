//! Keeping one process's clock, the other replicas' clocks and the stored times in agreement.

use tokio::sync::watch;

use super::prelude::*;
use crate::domain::time::{DOUBTED_FOR, TOLERANCE};
use crate::store::ledger::clocks::{self, ClockReport};
use crate::store::ledger::retention::BATCH;
use crate::store::ledger::rewind;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A replica reports this often, so that it is outvoted before it would follow a step of its own machine's clock.
const COMPARE_EVERY: Duration = Duration::from_secs(1);
/// An older report has no vote.
const VOTES_FOR: Duration = Duration::from_secs(6);
/// Replicas whose clocks differ by less each keep their own time.
const AGREEMENT_MICROS: u64 = 5_000_000;

/// The task that records the time that has been reached, and rewinds stored times when the clock goes back.
pub struct Timekeeper {
    app_state: Arc<AppState>,
    /// Whether other machines may share the database.
    is_replica: bool,
    server: i64,
    /// The latest time that may have been stored since the last rewind.
    reached: Timestamp,
    reported: Option<Timestamp>,
}

/// The machine's time and the database's, at one moment.
#[derive(Debug, Clone, Copy)]
struct Comparison {
    machine: Timestamp,
    database: Timestamp,
}

impl Comparison {
    fn of(report: &ClockReport) -> Option<Self> {
        Some(Self { machine: report.machine_time?, database: report.database_time? })
    }

    fn skew(self) -> i64 {
        self.machine.micros() - self.database.micros()
    }

    /// What to add to this machine's time to get that of the live replica that is closest to the database. The database
    /// only decides between replicas, so a wrong clock on its machine moves nothing.
    fn correction(self, others: impl Iterator<Item = Self>) -> i64 {
        let live = others.filter(|other| other.database.distance(self.database) <= VOTES_FOR);
        let best = live.chain([self]).map(Self::skew).min_by_key(|skew| skew.unsigned_abs());
        let difference = best.map_or(0, |best| best - self.skew());
        if difference.unsigned_abs() > AGREEMENT_MICROS { difference } else { 0 }
    }
}

impl Timekeeper {
    /// Returns once the time is settled, and nothing that is stored waits for a time that a wrong clock gave it.
    pub async fn start(app_state: Arc<AppState>) -> Result<Self> {
        let (clock, store) = (app_state.clock.clone(), app_state.store.clone());
        let is_replica = !store.is_embedded() && !clock.is_stopped();
        let server = if is_replica { rand::random() } else { 0 };
        let mut keeper = Self { app_state, is_replica, server, reached: clock.now(), reported: None };
        let earlier = store.read(|conn| Ok(ClockReport::all(conn)?)).await?;
        keeper.compare().await?;
        clock.resume(earlier.iter().max_by_key(|report| report.reached).map(|report| report.confirmed));
        if let Some(leap) = clock.unconfirmed_leap().filter(|_| !clock.is_stopped()) {
            tracing::info!(
                last_seen = %leap.from,
                "the clock is over a day from the last known time, so the server waits a few seconds for a correction"
            );
            tokio::time::sleep(DOUBTED_FOR).await;
        }
        keeper.reached = earlier.iter().map(|report| report.reached).max().unwrap_or_else(|| clock.now());
        keeper.look_and_log().await;
        Ok(keeper)
    }

    pub async fn work(mut self, mut stop: watch::Receiver<bool>) {
        while tokio::time::timeout(LOOK_EVERY, stop.wait_for(|stop| *stop)).await.is_err() {
            self.look_and_log().await;
        }
    }

    async fn look_and_log(&mut self) {
        if let Err(problem) = self.look().await {
            tracing::warn!(%problem, "the time could not be recorded, which will be tried again");
            tokio::time::sleep(COMPARE_EVERY).await;
        }
    }

    async fn look(&mut self) -> Result<()> {
        let now = self.app_state.clock.now();
        if self.reached > now + TOLERANCE {
            self.rewind().await?;
            (self.reached, self.reported) = (now, None);
        }
        self.reached = self.reached.max(now);
        let every = if self.is_replica { COMPARE_EVERY } else { TOLERANCE };
        if self.reported.is_none_or(|reported| now.distance(reported) >= every) {
            self.report(now).await?;
            self.reported = Some(now);
        }
        Ok(())
    }

    async fn rewind(&self) -> Result<()> {
        let (store, clock, reached) = (&self.app_state.store, &self.app_state.clock, self.reached);
        let now = clock.now();
        tracing::warn!(from = %reached, to = %now, "the clock was set back, and stored times go back with it");
        store.write(move |conn| Ok(rewind::all(conn, reached, now)?)).await?;
        store.work_queued().notify_one();
        if clock.unconfirmed_leap().is_none() {
            while store.write(move |conn| Ok(rewind::prune_missed_slots(conn, now)?)).await? == BATCH {}
        }
        Ok(())
    }

    async fn report(&self, now: Timestamp) -> Result<()> {
        let comparison = self.compare().await?;
        let report = ClockReport {
            server: self.server,
            reached: now,
            confirmed: self.app_state.clock.unconfirmed_leap().map_or(now, |leap| leap.from),
            machine_time: comparison.map(|comparison| comparison.machine),
            database_time: comparison.map(|comparison| comparison.database),
        };
        if self.is_replica && comparison.is_none() {
            return Ok(());
        }
        self.app_state.store.write(move |conn| Ok(report.save(conn)?)).await
    }

    /// Has a replica's clock follow the best of the live replicas. `None` if there is nothing to compare with.
    async fn compare(&self) -> Result<Option<Comparison>> {
        if !self.is_replica {
            return Ok(None);
        }
        let (clock, server) = (self.app_state.clock.clone(), self.server);
        let compare = move |conn: &mut Conn| {
            let reports = ClockReport::all(conn)?;
            let (machine, database) = (clock.machine_time(), clocks::database_time(conn)?);
            // After a slow answer, or a step meanwhile, the two are not of one moment.
            let database = database.filter(|_| clock.machine_time().distance(machine) < COMPARE_EVERY);
            let Some(own) = database.map(|database| Comparison { machine, database }) else {
                return Ok(None);
            };
            let others = reports.iter().filter(|report| report.server != server);
            clock.correct_by(own.correction(others.filter_map(Comparison::of)));
            Ok(Some(own))
        };
        self.app_state.store.read(compare).await
    }
}
