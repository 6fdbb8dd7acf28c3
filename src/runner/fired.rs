//! What fired a run, for steps that read it. A parsed body takes about ten times its size, so large ones take turns.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::domain::ids::RunId;
use crate::domain::payload::{MAX_BODY_BYTES, Payload};
use crate::domain::problem::Problem;
use crate::domain::time::Timestamp;
use crate::store::Store;
use crate::store::ledger::decisions::PackedOccurrence;
use crate::store::ledger::queue::Lane;

/// What the large bodies of one process's runs may add up to.
const ROOM_BYTES: usize = 32 * 1024 * 1024;
/// Up to this a body needs no room, so that large ones never hold up the usual kind.
const SMALL_BYTES: usize = 128 * 1024;
/// When a run that found no room tries again.
pub(super) const RETRY: Duration = Duration::from_secs(1);
/// A run that has not tried again by then was cancelled, or has gone to another server.
const KEPT_FOR: Duration = Duration::from_secs(5);

pub(super) struct Room {
    free: Arc<Semaphore>,
    /// Later runs leave enough for the oldest that was turned away, or a stream of smaller bodies would starve it.
    oldest: Mutex<Option<TurnedAway>>,
}

struct TurnedAway {
    run: RunId,
    bytes: usize,
    at: Timestamp,
}

pub(super) enum Admitted {
    /// No step reads it.
    Unread,
    Packed(PackedOccurrence, Option<OwnedSemaphorePermit>),
}

pub(super) struct Fired {
    /// The source's keys.
    pub keys: Value,
    pub payload: Payload,
    _room: Option<OwnedSemaphorePermit>,
}

impl Room {
    pub fn new() -> Self {
        Self { free: Arc::new(Semaphore::new(ROOM_BYTES)), oldest: Mutex::default() }
    }

    /// `None` while there is no room for it. A run with a slot needs none: slots are few, and it may work for hours.
    pub fn admit(
        &self,
        run: &RunId,
        lane: Lane,
        packed: PackedOccurrence,
        now: Timestamp,
    ) -> Option<Admitted> {
        let bytes = packed.body_bytes().min(MAX_BODY_BYTES);
        if bytes <= SMALL_BYTES || lane == Lane::Heavy {
            return Some(Admitted::Packed(packed, None));
        }
        let mut oldest = self.oldest.lock();
        oldest.take_if(|oldest| oldest.run == *run || now.since(oldest.at) > KEPT_FOR);
        let kept = oldest.as_ref().filter(|oldest| oldest.run < *run).map(|oldest| oldest.bytes);
        let fits = self.free.available_permits() >= bytes + kept.unwrap_or(0);
        let room = fits.then(|| self.free.clone().try_acquire_many_owned(bytes as u32).ok()).flatten();
        if room.is_none() && kept.is_none() {
            *oldest = Some(TurnedAway { run: run.clone(), bytes, at: now });
        }
        room.map(|room| Admitted::Packed(packed, Some(room)))
    }
}

impl Admitted {
    /// `None` if it can no longer be read.
    pub async fn unpack(self, store: &Store) -> Result<Option<Fired>, Problem> {
        let Self::Packed(packed, room) = self else {
            return Ok(Some(Fired { keys: Value::Null, payload: Payload::null(), _room: None }));
        };
        let unpack = || {
            let Ok(fired) = packed.unpack() else { return Ok(None) };
            let keys = fired.facts.slots(fired.payload.json());
            Ok(Some(Fired { keys, payload: fired.payload, _room: room }))
        };
        store.parser().run(unpack).await
    }
}
