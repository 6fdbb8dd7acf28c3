//! What fired a run, for steps that read it. A parsed body takes about ten times its size, so large ones take turns.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::domain::payload::{MAX_BODY_BYTES, Payload};
use crate::domain::problem::{Code, Problem};
use crate::store::ledger::decisions::PackedOccurrence;

/// What the large bodies of one process's runs may add up to.
const ROOM_BYTES: usize = 32 * 1024 * 1024;
/// Up to this a body needs no room, so that large ones never hold up the usual kind.
const SMALL_BYTES: usize = 128 * 1024;
const PARSED_AT_ONCE: usize = 2;

pub(super) struct Bodies {
    room: Arc<Semaphore>,
    parsing: Semaphore,
}

pub(super) enum Admitted {
    /// No step reads it.
    Unread,
    Packed(PackedOccurrence, OwnedSemaphorePermit),
}

pub(super) struct Fired {
    /// The source's keys.
    pub keys: Value,
    pub payload: Payload,
    _room: Option<OwnedSemaphorePermit>,
}

impl Bodies {
    pub fn new() -> Self {
        Self { room: Arc::new(Semaphore::new(ROOM_BYTES)), parsing: Semaphore::new(PARSED_AT_ONCE) }
    }

    /// `None` while there is no room for it.
    pub fn admit(&self, packed: PackedOccurrence) -> Option<Admitted> {
        let bytes = Some(packed.body_bytes()).filter(|bytes| *bytes > SMALL_BYTES).unwrap_or(0);
        let room = self.room.clone().try_acquire_many_owned(bytes.min(MAX_BODY_BYTES) as u32).ok()?;
        Some(Admitted::Packed(packed, room))
    }

    /// `None` if it can no longer be read. This is apart from loading, because each thread that parsed a whole
    /// batch of bodies would keep their memory.
    pub async fn unpack(&self, admitted: Admitted) -> Result<Option<Fired>, Problem> {
        let Admitted::Packed(packed, room) = admitted else {
            return Ok(Some(Fired { keys: Value::Null, payload: Payload::null(), _room: None }));
        };
        let unpack = || {
            let fired = packed.unpack().ok()?;
            let keys = fired.facts.slots(fired.payload.json());
            Some(Fired { keys, payload: fired.payload, _room: Some(room) })
        };
        let _turn = self.parsing.acquire().await;
        let unpacked = tokio::task::spawn_blocking(unpack).await;
        unpacked.map_err(|_| Code::Internal.because("The run's payload cannot be read."))
    }
}
