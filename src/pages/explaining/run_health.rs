//! How runs ended, as a line in a list and as a card. Every count links to the runs that it counts.

use std::time::Duration;

use crate::domain::outcome::RunStatus;
use crate::domain::run_health::{DAYS, RunHealth};
use crate::pages::display;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "explaining/run_health.html", blocks = ["in_row", "in_card"])]
pub struct RunHealthPanel {
    health: RunHealth,
    counts: Vec<RunCount>,
}

struct RunCount {
    count: i64,
    tone: &'static str,
    words: String,
    address: String,
}

impl RunHealthPanel {
    /// Without an automation, the links lead to the runs of all.
    pub fn of(health: &RunHealth, automation: Option<&AutomationId>) -> Self {
        let only = automation.map(|id| format!("automationId={id}&")).unwrap_or_default();
        let since = health.since.format("%Y-%m-%d");
        let ended = health.counts.iter().map(|(status, count)| RunCount {
            count: *count,
            tone: status.tone(),
            words: status.words().to_lowercase(),
            address: format!("/runs?{only}status={status}&since={since}"),
        });
        let retrying = (health.retrying > 0).then(|| RunCount {
            count: health.retrying,
            tone: "warn",
            words: "retrying".to_owned(),
            address: format!("/runs?{only}status={}", RunStatus::Waiting),
        });
        Self { counts: ended.chain(retrying).collect(), health: health.clone() }
    }

    /// It reads 0% or 100% only if it is exactly that.
    fn failure_rate(&self) -> Option<String> {
        self.health.failure_rate.map(|rate| match rate * 100.0 {
            percent if percent > 0.0 && percent < 1.0 => "under 1%".to_owned(),
            percent if percent > 99.0 && percent < 100.0 => "over 99%".to_owned(),
            percent => format!("{percent:.0}%"),
        })
    }

    fn has_failures(&self) -> bool {
        self.health.failure_rate.is_some_and(|rate| rate > 0.0)
    }

    /// The median and the slowest.
    fn durations(&self) -> Option<(String, String)> {
        let words = |millis: i64| display::duration(Duration::from_millis(millis.unsigned_abs()));
        Some((words(self.health.median_millis?), words(self.health.slowest_millis?)))
    }
}
