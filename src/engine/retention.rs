//! The sweep that keeps the record to its stated age. It is harmless to repeat, so every replica may run it.

use super::prelude::*;
use crate::domain::time::{DAY, HOUR};
use crate::store::ledger::retention::{self, BATCH, Prune};
use crate::store::ledger::trimming::{self, LogPart};
use crate::store::ledger::{
    bulk_jobs, callers, rewind, run_hosts, run_secrets, run_tallies, status_comments, tallies, transcripts,
};

/// With less than this free beside the database, bodies are kept for an hour.
const LOW_DISK_BYTES: u64 = 200 * 1024 * 1024;

/// A day more than any chart shows.
const TALLIES_KEPT: Duration = Duration::from_hours(8 * 24);

impl Engine {
    pub async fn fold_tallies(&self) -> Result<()> {
        let store = &self.app_state.store;
        // Looking first keeps an idle server from writing.
        if store.read(|conn| Ok(tallies::any_unfolded(conn)?)).await? {
            while store.write(|conn| Ok(tallies::fold(conn)?)).await? == tallies::FOLDED_AT_ONCE {}
        }
        if store.read(|conn| Ok(run_tallies::any_unfolded(conn)?)).await? {
            while store.write(|conn| Ok(run_tallies::fold(conn)?)).await? == tallies::FOLDED_AT_ONCE {}
        }
        Ok(())
    }

    pub async fn sweep(&self) -> Result<()> {
        // What is deleted by a wrong clock does not come back when the clock is corrected.
        if self.app_state.clock.unconfirmed_leap().is_some() {
            return Ok(());
        }
        let (store, now) = (&self.app_state.store, self.app_state.clock.now());
        let catalog = self.catalog().await?;
        let [decision_days, delivery_days] = [Setting::DecisionRetentionDays, Setting::DeliveryRetentionDays]
            .map(|setting| Settings::of(&catalog, None).number(setting).unwrap_or(u32::MAX));
        let files_days = Settings::of(&catalog, None).number(Setting::FailedRunFilesDays).unwrap_or_default();
        let sweeps: [(Prune, _); _] = [
            (run_tallies::prune, now - TALLIES_KEPT),
            (tallies::prune, now - TALLIES_KEPT),
            (bulk_jobs::prune, now - DAY * decision_days),
            (retention::by_products, now - DAY * decision_days),
            (run_hosts::prune, now - DAY * decision_days),
            // They outlast the files that may hold them, for as long as a sweep of those may be late.
            (run_secrets::prune, now - DAY * files_days - DAY),
            (status_comments::prune, now - DAY * decision_days),
            (retention::idle_decisions, now - DAY * decision_days),
            (retention::deliveries, now - DAY * delivery_days),
            (retention::transient_payloads, now - DAY * delivery_days),
            (transcripts::prune, now - DAY * delivery_days),
            (retention::expired, now),
            (callers::prune, now),
            (rewind::prune_missed_slots, now),
        ];
        for (prune, cutoff) in sweeps {
            while store.write(move |conn| Ok(prune(conn, cutoff)?)).await? == BATCH {}
        }
        self.sweep_changes(&catalog, now).await
    }

    /// What is free on the disk that holds the database, if that is this machine's.
    pub fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(&self.app_state.data_dir)
            .ok()
            .filter(|_| self.app_state.store.is_embedded())?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Keeps each team's share of the delivery log under its cap, and makes room on a disk that is running low.
    pub async fn trim_deliveries(&self, free_bytes: Option<u64>) -> Result<()> {
        let (store, now) = (&self.app_state.store, self.app_state.clock.now());
        if free_bytes.is_some_and(|free| free < LOW_DISK_BYTES) {
            tracing::warn!(
                free_bytes,
                "the disk is nearly full, so the delivery log keeps bodies for an hour only"
            );
            while store.write(move |conn| Ok(trimming::bodies(conn, now - HOUR)?)).await? == BATCH {}
            while store.write(move |conn| Ok(transcripts::prune(conn, now - HOUR)?)).await? == BATCH {}
        }
        let catalog = self.catalog().await?;
        for (team, size) in store.read(|conn| Ok(trimming::sizes(conn)?)).await? {
            let settings = Settings::of(&catalog, team.as_ref().and_then(|id| catalog.teams.get(id)));
            let cap =
                settings.number(Setting::DeliveryMegabytes).map_or(i64::MAX, |most| i64::from(most) << 20);
            let mut excess = size - cap;
            for layer in [LogPart::Bodies, LogPart::Rows] {
                excess = self.shed(&team, layer, excess).await?;
            }
        }
        Ok(())
    }

    /// Takes a layer from a team's oldest deliveries until `excess` bytes are freed, and says what is still to free.
    async fn shed(&self, team: &Option<TeamId>, layer: LogPart, mut excess: i64) -> Result<i64> {
        let (store, mut after) = (&self.app_state.store, None);
        while excess > 0 {
            let (team, from) = (team.clone(), after.take());
            let oldest =
                store.read(move |conn| Ok(trimming::oldest(conn, team.as_ref(), layer, from.as_ref())?));
            let mut ids = Vec::new();
            for (id, bytes) in oldest.await? {
                if excess > 0 {
                    excess -= bytes;
                    ids.push(id);
                }
            }
            after = ids.last().cloned();
            if ids.is_empty() {
                break;
            }
            store.write(move |conn| Ok(trimming::take(conn, layer, &ids)?)).await?;
        }
        Ok(excess)
    }
}
