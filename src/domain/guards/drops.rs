//! Which suppressions lose work that a team should be told of.

use super::DecisionCause;
use super::holding::MAX_HELD;
use crate::domain::text::counted;
use crate::domain::time::span_in_words;

impl DecisionCause {
    /// The limit that dropped the event or makes it wait, as it is named after "stopped by".
    ///
    /// `None` for every other cause. That includes a repeated subject or request, whose work is done already.
    pub fn limit_in_words(&self) -> Option<String> {
        Some(match self.underlying() {
            Self::Cooldown { seconds, .. } => format!("its cooldown of {}", span_in_words(*seconds)),
            Self::InFlight { .. } => "its limit of one run at a time".to_owned(),
            Self::DailyCap { cap, .. } => format!("its daily cap of {}", counted(*cap, "run")),
            Self::ServiceQuota { service, max_open, .. } => {
                format!("the quota of {} of the service {service}", counted(*max_open, "unfinished run"))
            }
            Self::QueueFull { depth, .. } => format!("the setting limits.queueDepth, which is {depth}"),
            Self::TooManyHeld => format!("the limit of {MAX_HELD} events that an automation can hold"),
            Self::Budget { is_automation: true, .. } => "its monthly budget".to_owned(),
            Self::Budget { payer, .. } => format!("the monthly budget of {payer}"),
            _ => return None,
        })
    }
}
