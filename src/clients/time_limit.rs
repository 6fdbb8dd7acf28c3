//! A step's `timeoutSeconds`, which takes the place of each client's own time-out while the step calls it. The
//! clients stop themselves, because only they know whether a call that is cut short may have had its effect.

use std::time::Duration;

use tokio::time::Instant;

tokio::task_local! {
    static LIMIT: Option<TimeLimit>;
}

/// How long all the calls of one attempt may take together.
#[derive(Debug, Clone, Copy)]
pub struct TimeLimit {
    length: Duration,
    ends: Instant,
}

impl TimeLimit {
    pub fn from_now(length: Duration) -> Self {
        Self { length, ends: Instant::now() + length }
    }

    /// The limit of the attempt that is making the call, or else a client's `usual` time-out for one call.
    pub(super) fn or(usual: Duration) -> Self {
        LIMIT.try_with(|limit| *limit).ok().flatten().unwrap_or_else(|| Self::from_now(usual))
    }

    /// Puts every call that `attempt` makes under the limit, if there is one.
    pub async fn over<T>(limit: Option<Self>, attempt: impl Future<Output = T>) -> T {
        LIMIT.scope(limit, attempt).await
    }

    pub(super) fn left(self) -> Duration {
        self.ends.saturating_duration_since(Instant::now())
    }

    pub fn has_passed(self) -> bool {
        self.left().is_zero()
    }

    pub(super) fn in_words(self) -> String {
        crate::domain::text::counted(self.length.as_secs_f64().ceil() as i64, "second")
    }
}
