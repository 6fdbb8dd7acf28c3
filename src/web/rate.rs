//! Token buckets, refilled as time passes, whatever the clock is set to. Each replica keeps its own.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::Duration;

use governor::middleware::NoOpMiddleware;
use governor::state::keyed::HashMapStateStore;
use governor::{Quota, RateLimiter};
use parking_lot::Mutex;

use crate::domain::problem::Result;
use crate::domain::refusal::rate_limited;
use crate::domain::time::Clock;

type Buckets = RateLimiter<String, HashMapStateStore<String>, Clock, NoOpMiddleware<Duration>>;

impl governor::clock::Clock for Clock {
    type Instant = Duration;

    fn now(&self) -> Duration {
        self.elapsed()
    }
}

/// The rate limiters of this process, one for each rate in use.
pub struct RateLimiters {
    clock: Clock,
    by_rate: Mutex<HashMap<NonZeroU32, Buckets>>,
}

impl RateLimiters {
    pub fn new(clock: Clock) -> Self {
        Self { clock, by_rate: Mutex::default() }
    }

    /// Takes one of `per_minute` from the bucket `key`; zero is no limit. `what` is a plural noun.
    pub fn take(&self, key: &str, per_minute: u32, what: &str) -> Result<()> {
        let Some(rate) = NonZeroU32::new(per_minute) else { return Ok(()) };
        let mut by_rate = self.by_rate.lock();
        let buckets = by_rate
            .entry(rate)
            .or_insert_with(|| RateLimiter::hashmap_with_clock(Quota::per_minute(rate), self.clock.clone()));
        buckets.check_key(&key.to_owned()).map_err(|until| {
            let wait = until.wait_time_from(governor::clock::Clock::now(&self.clock));
            rate_limited(what, per_minute).retry_in(wait)
        })
    }

    /// Forgets buckets that have filled again.
    pub fn tidy(&self) {
        self.by_rate.lock().retain(|_, buckets| {
            buckets.retain_recent();
            !buckets.is_empty()
        });
    }
}
