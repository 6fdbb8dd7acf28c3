//! The sweep that keeps the record to its stated age. It is harmless to repeat, so every replica may run it.

use std::time::Duration;

use super::Engine;
use crate::domain::problem::Problem;
use crate::domain::settings::Setting;
use crate::domain::time::DAY;
use crate::policy::settings::Settings;
use crate::store::ledger::retention::{self, BATCH, Prune};

pub const DELIVERY_DAYS: u32 = 7;

impl Engine {
    pub async fn sweep(&self) -> Result<(), Problem> {
        let (store, now) = (&self.instance.store, self.instance.clock.now());
        let catalog = store.catalog(Duration::ZERO).await?;
        let decision_days =
            Settings::of(&catalog, None).number(Setting::DecisionRetentionDays).unwrap_or(u32::MAX);
        let sweeps: [(Prune, _); 4] = [
            (retention::by_products, now - DAY * decision_days),
            (retention::idle_decisions, now - DAY * decision_days),
            (retention::deliveries, now - DAY * DELIVERY_DAYS),
            (retention::expired, now),
        ];
        for (prune, cutoff) in sweeps {
            while store.write(move |conn| Ok(prune(conn, cutoff)?)).await? == BATCH {}
        }
        Ok(())
    }
}
