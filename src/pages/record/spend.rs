//! A month's spend: by day, by automation, and against each organization's budget.

use super::add_automation_filter;
use super::chart::SpendChart;
use crate::domain::money::Usd;
use crate::domain::time::{DAY, Timestamp};
use crate::manage::spend::{self, SpendView};
use crate::pages::explaining::pull_requests::CostInWords;
use crate::pages::listing::{Choices, Listing};
use crate::pages::prelude::*;
use crate::pages::tones::usage_tone;

const EARLIER_MONTHS: usize = 12;

#[derive(Template)]
#[template(path = "record/spend.html")]
struct SpendPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    spend: SpendView,
    chart: SpendChart,
}

fn earlier_months(now: Timestamp) -> Choices {
    let days = std::iter::successors(Some(now), |day| Some(*day - DAY));
    let firsts = days.filter(|day| day.format("%d") == "01").skip(1).take(EARLIER_MONTHS);
    firsts.map(|first| (first.month(), first.format("%B %Y"))).collect()
}

fn is_nonzero(amount: &Usd) -> bool {
    *amount != Usd::default()
}

pub async fn show(req: PageRequest) -> Reply {
    let spend = spend::of_month(&req.caller, req.query()?).await?;
    let (mut listing, chart) = (Listing::unpaged(&req), SpendChart::of(&spend));
    if !listing.is_fragment {
        listing.add_select("month", "Month", "This month", earlier_months(req.engine.app_state.clock.now()));
        add_automation_filter(&req, &mut listing).await?;
    }
    listing.respond(SpendPage { shell: req.shell(Section::Spend), listing: &listing, spend, chart })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_picker_starts_at_last_month_on_any_day() {
        for today in ["2026-03-01", "2026-03-31T23:59:59Z"] {
            let months = earlier_months(today.parse().unwrap());
            assert_eq!((months[0].1.as_str(), months[11].0.as_str()), ("February 2026", "2025-03"));
        }
    }
}
