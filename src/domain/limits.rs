//! How often an automation may start runs, and what they may use.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::invalid::Invalid;
use super::money::Usd;
use super::runs::RunBudget;
use super::string_enum::string_enum;
use super::time::span_in_words;

pub const MAX_COOLDOWN_MINUTES: u32 = 7 * 24 * 60;
const MAX_DEBOUNCE_SECONDS: u32 = 60 * 60;
const MAX_BATCH_SECONDS: u32 = 24 * 60 * 60;
pub const MAX_BATCH_EVENTS: u32 = 1000;
const MAX_FAILURES: u32 = 1000;
const MAX_SILENCE_MINUTES: u32 = 7 * 24 * 60;

string_enum! {
    #[derive(Default)]
    Mode {
        #[default]
        Live = "live",
        /// It decides and starts nothing.
        Observe = "observe",
    }
}

string_enum! {
    /// What becomes of an occurrence that a cooldown, an unfinished run, the cap or a quota stops.
    WhenLimited {
        Drop = "drop",
        Queue = "queue",
        Latest = "latest",
    }
}

string_enum! {
    /// Which events share a batch.
    #[derive(Default)]
    BatchBy {
        #[default]
        Scope = "scope",
        Automation = "automation",
    }
}

const fn max_batch_events() -> u32 {
    MAX_BATCH_EVENTS
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub cooldown_minutes: u32,
    /// In any 24 hours. `None` is no cap.
    pub max_runs_per_day: Option<u32>,
    pub one_at_a_time: bool,
    pub when_limited: WhenLimited,
    /// Whether a sender that retries is answered 429 at a full quota, where `when_limited` would hold its call.
    #[serde(default)]
    pub refuse_at_quota: bool,
    pub debounce_seconds: u32,
    /// Events are gathered for this long from the first, and share one run. 0 gathers nothing.
    #[serde(default)]
    pub batch_seconds: u32,
    #[serde(default)]
    pub batch_by: BatchBy,
    /// A batch of this many events goes at once.
    #[serde(default = "max_batch_events")]
    pub batch_max_events: u32,
    /// How many runs in a row may fail or time out before the automation is switched off.
    pub disable_after_failures: Option<u32>,
    pub monthly_budget_usd: Option<Usd>,
    pub run_budget: RunBudget,
    #[serde(default)]
    pub mode: Mode,
    /// If nothing arrives for this long, the team is told.
    #[serde(default)]
    pub expect_every_minutes: Option<u32>,
}

impl Limits {
    pub const NONE: Self = Self {
        cooldown_minutes: 0,
        max_runs_per_day: None,
        one_at_a_time: false,
        when_limited: WhenLimited::Drop,
        refuse_at_quota: false,
        debounce_seconds: 0,
        batch_seconds: 0,
        batch_by: BatchBy::Scope,
        batch_max_events: MAX_BATCH_EVENTS,
        disable_after_failures: None,
        monthly_budget_usd: None,
        run_budget: RunBudget::USUAL,
        mode: Mode::Live,
        expect_every_minutes: None,
    };
    /// For work that costs money, such as a coding agent's.
    pub const CAUTIOUS: Self =
        Self { cooldown_minutes: 30, max_runs_per_day: Some(10), one_at_a_time: true, ..Self::CAPPED };
    /// A run that fails says little about the next sender's, so these stay on.
    pub const CAPPED: Self =
        Self { max_runs_per_day: Some(500), when_limited: WhenLimited::Queue, ..Self::NONE };
    pub const OPEN: Self = Self { disable_after_failures: Some(5), ..Self::CAPPED };

    pub fn observes(self) -> bool {
        self.mode == Mode::Observe
    }

    pub fn debounce(self) -> Duration {
        Duration::from_secs(self.debounce_seconds.into())
    }

    pub fn gathers(self) -> bool {
        self.batch_seconds > 0
    }

    pub fn cooldown(self) -> Duration {
        Duration::from_mins(self.cooldown_minutes.into())
    }

    /// `ceiling` is the setting `limits.maxRunsPerDay`.
    pub fn check(self, ceiling: Option<u32>) -> Result<(), Invalid> {
        for (field, value, least, most) in [
            ("cooldownMinutes", Some(self.cooldown_minutes), 0, MAX_COOLDOWN_MINUTES),
            ("debounceSeconds", Some(self.debounce_seconds), 0, MAX_DEBOUNCE_SECONDS),
            ("batchSeconds", Some(self.batch_seconds), 0, MAX_BATCH_SECONDS),
            ("batchMaxEvents", Some(self.batch_max_events), 1, MAX_BATCH_EVENTS),
            ("disableAfterFailures", self.disable_after_failures, 1, MAX_FAILURES),
            ("expectEveryMinutes", self.expect_every_minutes, 1, MAX_SILENCE_MINUTES),
        ] {
            if value.is_some_and(|value| !(least..=most).contains(&value)) {
                return Err(Invalid::new(field, format!("must be between {least} and {most}")));
            }
        }
        if self.gathers() && self.debounce_seconds > 0 {
            let message =
                "must be 0 while batchSeconds is set, since it drops all but the last event of a burst";
            return Err(Invalid::new("debounceSeconds", message));
        }
        self.run_budget.check().map_err(|invalid| invalid.within("runBudget"))?;
        match ceiling {
            _ if self.max_runs_per_day == Some(0) => Err(Invalid::new("maxRunsPerDay", "must be at least 1")),
            Some(ceiling) if self != self.under(Some(ceiling)) => Err(Invalid::new(
                "maxRunsPerDay",
                format!(
                    "must be between 1 and {ceiling}; an admin can raise the setting limits.maxRunsPerDay"
                ),
            )),
            _ => Ok(()),
        }
    }

    /// The limits that bind, since the ceiling can be lowered after an automation is saved.
    #[must_use]
    pub fn under(self, ceiling: Option<u32>) -> Self {
        Self { max_runs_per_day: self.max_runs_per_day.into_iter().chain(ceiling).min(), ..self }
    }

    /// "at most 10 a day, 30 minutes apart, one at a time".
    pub fn describe(self) -> String {
        let cap = self
            .max_runs_per_day
            .map_or("with no daily cap".to_owned(), |cap| format!("at most {cap} a day"));
        let cooldown = (self.cooldown_minutes > 0).then(|| format!("{} apart", self.cooldown_in_words()));
        let alone = self.one_at_a_time.then(|| "one at a time".to_owned());
        let waiting = match self.when_limited {
            _ if self.gathers() => Some(self.batches_in_words()),
            WhenLimited::Drop => None,
            WhenLimited::Queue => Some("each in turn".to_owned()),
            WhenLimited::Latest => Some("newest wins".to_owned()),
        };
        let quiet = (self.debounce_seconds > 0)
            .then(|| format!("after {} of quiet", span_in_words(self.debounce_seconds.into())));
        let budget = self.monthly_budget_usd.map(|budget| format!("within {budget} a month"));
        [Some(cap), cooldown, alone, waiting, quiet, budget]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// "in batches of 1 day for each scope".
    fn batches_in_words(self) -> String {
        let each = if self.batch_by == BatchBy::Scope { " for each scope" } else { "" };
        format!("in batches of {}{each}", span_in_words(self.batch_seconds.into()))
    }

    pub fn cooldown_in_words(self) -> String {
        span_in_words(self.cooldown().as_secs())
    }
}
