//! The first page: what needs a person, how the runs ended, what was decided and why not more, and what it cost.

use super::bars::{DecisionChart, GROUPS};
use super::run_health::RunHealthPanel;
use crate::domain::run_health::DAYS;
use crate::explain::overview::{self, Overview, SuppressionCount};
use crate::manage::spend::{self, SpendQuery, SpendView};
use crate::pages::prelude::*;
use crate::pages::tones::usage_tone;

const MAX_NEEDS: usize = 12;
const MAX_LINES: usize = 6;

#[derive(Template)]
#[template(path = "explaining/overview.html")]
struct OverviewPage {
    shell: Shell,
    overview: Overview,
    chart: DecisionChart,
    runs: RunHealthPanel,
    spend: SpendView,
}

impl OverviewPage {
    fn ledger_of(&self, suppression: &SuppressionCount) -> String {
        let since = self.overview.decisions.first().map(|first| first.from.format("%Y-%m-%d"));
        format!("/admin/decisions?outcome={}&since={}", suppression.outcome, since.unwrap_or_default())
    }

    fn commonest(&self) -> i64 {
        self.overview.suppressions.first().map_or(1, |first| first.count)
    }
}

pub async fn show(req: PageRequest) -> Reply {
    let overview = overview::take(&req.caller).await?;
    page(OverviewPage {
        shell: req.shell(Section::Overview),
        chart: DecisionChart::of(&overview.decisions, "%a %-d %b from %H:%M UTC"),
        runs: RunHealthPanel::of(&overview.run_health, None),
        spend: spend::of_month(&req.caller, SpendQuery::default()).await?,
        overview,
    })
}
