//! A month's spend: by day, by automation, and against each organization's budget.

use askama::Template;

use super::automation_choices;
use super::chart::Chart;
use crate::domain::money::Usd;
use crate::domain::time::{DAY, Timestamp};
use crate::manage::spend::{self, SpendView};
use crate::pages::listing::{Choices, Listing};
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::of_use;

const EARLIER_MONTHS: usize = 12;

#[derive(Template)]
#[template(path = "record/spend.html", blocks = ["list"])]
struct SpendPage {
    shell: Shell,
    listing: Listing,
    spend: SpendView,
    chart: Chart,
    months: Choices,
    automations: Choices,
}

fn earlier_months(now: Timestamp) -> Choices {
    let days = std::iter::successors(Some(now), |day| Some(*day - DAY));
    let firsts = days.filter(|day| day.format("%d") == "01").skip(1).take(EARLIER_MONTHS);
    firsts.map(|first| (first.month(), first.format("%B %Y"))).collect()
}

fn is_some(amount: &Usd) -> bool {
    *amount != Usd::default()
}

pub async fn show(req: PageRequest) -> Reply {
    let spend = spend::of_month(&req.caller, req.query()?).await?;
    let listing = Listing::new(&req, None);
    let mut shown = SpendPage {
        shell: req.shell(Section::Spend),
        months: listing.choices("month", earlier_months(req.engine.app_state.clock.now())),
        automations: Choices::new(),
        chart: Chart::of(&spend),
        listing,
        spend,
    };
    if req.is_partial() {
        return shown.listing.fragment(&req, shown.as_list());
    }
    shown.automations = automation_choices(&req, &shown.listing).await?;
    page(shown)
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
