//! The occurrence that started a run, for steps that read it. A parsed body takes many times its size, so large ones take turns.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::events::PackedEvents;
use crate::domain::ids::{EndpointId, RunId};
use crate::domain::payload::{MAX_BODY_BYTES, Payload};
use crate::domain::problem::Result;
use crate::domain::sources::Facts;
use crate::domain::steps::Steps;
use crate::domain::time::Timestamp;
use crate::store::ledger::queue::Lane;
use crate::store::ledger::runs::Run;
use crate::store::{Conn, QueryResult, Store};

/// What the large bodies of one process's runs may add up to.
const ROOM_BYTES: usize = 32 * 1024 * 1024;
/// Up to this a body needs no room, so that large ones never hold up the usual kind.
const SMALL_BYTES: usize = 128 * 1024;
/// When a run that found no room tries again.
pub(super) const RETRY: Duration = Duration::from_secs(1);
/// A run that has not tried again by then was cancelled, or has gone to another server.
const KEPT_FOR: Duration = Duration::from_secs(5);

/// A limit on the bytes of large payloads that the runs of one process have parsed at once.
pub(super) struct PayloadLimiter {
    free: Arc<Semaphore>,
    /// Later runs leave enough for the first of these, or a stream of smaller bodies would starve it.
    waiting: Mutex<BTreeMap<QueuePosition, WaitingRun>>,
}

/// A run's position in the queue.
type QueuePosition = (Timestamp, RunId);

/// A run that waits for room to parse its payload.
struct WaitingRun {
    /// Kept so that trying again does not read the body again.
    bytes: usize,
    at: Timestamp,
}

/// The occurrence that started a run, before it is parsed.
pub(super) enum PendingOccurrence {
    /// No step reads it, or not before the run has a slot.
    Unread,
    Packed(PackedEvents, Option<OwnedSemaphorePermit>),
}

/// The parsed occurrence that started a run.
pub(super) struct RunOccurrence {
    /// The source's keys, and `batch` if a step reads it.
    pub keys: Value,
    pub payload: Payload,
    /// The event endpoint it arrived at, if it was one.
    pub endpoint: Option<EndpointId>,
    _room: Option<OwnedSemaphorePermit>,
}

impl PayloadLimiter {
    pub fn new() -> Self {
        Self { free: Arc::new(Semaphore::new(ROOM_BYTES)), waiting: Mutex::default() }
    }

    /// Loads the run's occurrence, or gives `None` while there is no room for it.
    /// A run with a slot needs none: slots are few, and it may work for hours.
    pub fn admit(
        &self,
        conn: &mut Conn,
        run: &Run,
        steps: &Steps,
        lane: Lane,
        now: Timestamp,
    ) -> QueryResult<Option<PendingOccurrence>> {
        let mut read = || PackedEvents::of(conn, run, steps);
        let place = (run.turn(), run.id.clone());
        let known = self.waiting.lock().remove(&place);
        let (bytes, packed) = match known {
            Some(known) => (known.bytes, None),
            None => read().map(|packed| (packed.body_bytes().min(MAX_BODY_BYTES), Some(packed)))?,
        };
        let needs_room = bytes > SMALL_BYTES && lane != Lane::Heavy;
        let room = match needs_room.then(|| self.take(place, bytes, now)) {
            Some(None) => return Ok(None),
            room => room.flatten(),
        };
        Ok(Some(PendingOccurrence::Packed(packed.map_or_else(read, Ok)?, room)))
    }

    fn take(&self, place: QueuePosition, bytes: usize, now: Timestamp) -> Option<OwnedSemaphorePermit> {
        let mut waiting = self.waiting.lock();
        while waiting.first_key_value().is_some_and(|(_, first)| now.since(first.at) > KEPT_FOR) {
            waiting.pop_first();
        }
        let kept = waiting.range(..&place).next().map_or(0, |(_, first)| first.bytes);
        let fits = self.free.available_permits() >= bytes + kept;
        let room = fits.then(|| self.free.clone().try_acquire_many_owned(bytes as u32).ok()).flatten();
        if room.is_none() {
            waiting.insert(place, WaitingRun { bytes, at: now });
        }
        room
    }
}

impl PendingOccurrence {
    /// `None` if it can no longer be read.
    pub async fn unpack(self, store: &Store) -> Result<Option<RunOccurrence>> {
        let Self::Packed(packed, room) = self else {
            return Ok(Some(RunOccurrence {
                keys: Value::Null,
                payload: Payload::null(),
                endpoint: None,
                _room: None,
            }));
        };
        let unpack = || {
            let Ok((occurrence, keys)) = packed.unpack() else { return Ok(None) };
            let endpoint =
                if let Facts::Inbound(event) = occurrence.facts { Some(event.endpoint_id) } else { None };
            Ok(Some(RunOccurrence { keys, payload: occurrence.payload, endpoint, _room: room }))
        };
        store.parser().run(unpack).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1024 * 1024;

    #[test]
    fn room_is_kept_for_the_first_that_waits_until_it_stops_asking() {
        let (room, now) = (PayloadLimiter::new(), Timestamp::from_seconds(100));
        let take = |turn, bytes, now| room.take((Timestamp::from_seconds(turn), RunId::new(now)), bytes, now);
        let _held = take(1, 20 * MB, now).unwrap();

        assert!(take(3, 13 * MB, now).is_none());
        assert!(take(4, MB, now).is_none());
        assert!(take(2, MB, now).is_some());
        assert!(take(5, MB, now + KEPT_FOR + RETRY).is_some());
    }
}
