//! How often an automation may start runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::invalid::Invalid;
use super::text::counted;

pub const MAX_COOLDOWN_MINUTES: u32 = 7 * 24 * 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub cooldown_minutes: u32,
    /// In any 24 hours. `None` is no cap.
    pub max_runs_per_day: Option<u32>,
    pub one_at_a_time: bool,
}

impl Limits {
    /// For sources that usually start a coding agent.
    pub const CAUTIOUS: Self = Self { cooldown_minutes: 30, max_runs_per_day: Some(10), one_at_a_time: true };
    pub const OPEN: Self = Self { cooldown_minutes: 0, max_runs_per_day: Some(500), one_at_a_time: false };

    pub fn cooldown(self) -> Duration {
        Duration::from_mins(self.cooldown_minutes.into())
    }

    /// `ceiling` is the setting `limits.maxRunsPerDay`.
    pub fn check(self, ceiling: Option<u32>) -> Result<(), Invalid> {
        if self.cooldown_minutes > MAX_COOLDOWN_MINUTES {
            return Err(Invalid::new(
                "cooldownMinutes",
                format!("must be between 0 and {MAX_COOLDOWN_MINUTES}"),
            ));
        }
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
        [Some(cap), cooldown, alone].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    pub fn cooldown_in_words(self) -> String {
        match self.cooldown_minutes {
            minutes if minutes % 1440 == 0 => counted(minutes / 1440, "day"),
            minutes if minutes % 60 == 0 => counted(minutes / 60, "hour"),
            minutes => counted(minutes, "minute"),
        }
    }
}
