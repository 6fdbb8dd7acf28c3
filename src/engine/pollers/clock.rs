//! The clock as a source. The cursor is the instant up to which every slot has been accounted for.

use serde_json::json;

use super::{Poll, PollResult, PolledEvent};
use crate::domain::polling::{PollError, PollErrorCode};
use crate::domain::schedule::catch_up::{self, Slot};
use crate::domain::sources::{Facts, Occurrence, schedule};
use crate::engine::prelude::*;

pub(super) fn poll(poll: &Poll<'_>, filters: &schedule::Filters) -> Result<PollResult, PollError> {
    let timetable =
        filters.timetable().map_err(|invalid| PollErrorCode::InvalidFilters.because(invalid.to_string()))?;
    let after = poll.cursor::<i64>().map_or(poll.state.since, Timestamp::from_micros);
    // A replica whose clock is behind must not take the cursor back.
    let now = poll.now.max(after);
    let found = |slot: Slot| PolledEvent {
        missed: slot.missed.clone(),
        ..PolledEvent::of(Occurrence {
            facts: Facts::Schedule(schedule::Facts::of(&timetable, &slot)),
            payload: Payload::of(json!({})),
        })
    };
    Ok(PollResult {
        found: catch_up::due(&timetable, filters.catch_up(), after, now).into_iter().map(found).collect(),
        cursor: Some(now.micros().into()),
        next: Some(timetable.after(now).next().unwrap_or(Timestamp::NEVER)),
        ..PollResult::default()
    })
}
