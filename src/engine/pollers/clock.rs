//! The clock as a source.

use serde_json::json;

use super::{Poll, PollResult, PolledEvent};
use crate::domain::polling::{PollError, PollErrorCode};
use crate::domain::schedule::catch_up::Slot;
use crate::domain::schedule::cursor::Cursor;
use crate::domain::sources::{Facts, Occurrence, schedule};
use crate::engine::prelude::*;

pub(super) fn poll(poll: &Poll<'_>, filters: &schedule::Filters) -> Result<PollResult, PollError> {
    let timetable =
        filters.timetable().map_err(|invalid| PollErrorCode::InvalidFilters.because(invalid.to_string()))?;
    let mut cursor = poll.cursor().unwrap_or_else(|| Cursor::at(poll.state.since));
    let slots = cursor.take_due(&timetable, filters.catch_up(), poll.now);
    let found = |slot: Slot| PolledEvent {
        missed: slot.missed.clone(),
        ..PolledEvent::of(Occurrence {
            facts: Facts::Schedule(schedule::Facts::of(&timetable, &slot)),
            payload: Payload::of(json!({})),
        })
    };
    Ok(PollResult {
        found: slots.into_iter().map(found).collect(),
        cursor: Some(json!(cursor)),
        next: Some(cursor.next_slot(&timetable).unwrap_or(Timestamp::NEVER)),
        ..PollResult::default()
    })
}
