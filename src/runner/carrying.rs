//! Keeping a run's parsed occurrence from one step to the next while it goes through a list, so that a large body is
//! not read and parsed again for every item.

use std::time::{Duration, Instant};

use super::occurrence::{PendingOccurrence, RunOccurrence};
use crate::domain::problem::Result;
use crate::store::Store;

/// After this a body is let go, so that other runs with large bodies get their turn.
const CARRIED_FOR: Duration = Duration::from_secs(1);

/// The occurrence that a run's latest step read.
#[derive(Default)]
pub(super) struct CarriedOccurrence {
    occurrence: Option<RunOccurrence>,
    /// When it was parsed, if the next step may use it too.
    since: Option<Instant>,
}

impl CarriedOccurrence {
    /// Whether the next step can use it. If not, it is let go.
    pub fn is_still_good(&mut self) -> bool {
        if self.since.is_none_or(|since| since.elapsed() > CARRIED_FOR) {
            *self = Self::default();
        }
        self.occurrence.is_some()
    }

    /// The carried occurrence, or else the pending one. `None` if that can no longer be read.
    pub async fn or_unpack(
        &mut self,
        pending: PendingOccurrence,
        is_worth_carrying: bool,
        store: &Store,
    ) -> Result<Option<&RunOccurrence>> {
        if self.occurrence.is_none() {
            let is_carried = is_worth_carrying && !matches!(pending, PendingOccurrence::Unread);
            self.occurrence = pending.unpack(store).await?;
            self.since = is_carried.then(Instant::now);
        }
        Ok(self.occurrence.as_ref())
    }
}
