//! How far a schedule has got, and what a clock that is set back does to that.

use serde::{Deserialize, Serialize};

use super::Timetable;
use super::catch_up::{self, CatchUp, GRACE, Slot};
use crate::domain::time::{CONFIRMED_AFTER, TOLERANCE, Timestamp};

/// The instant up to which every slot of a schedule has been accounted for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Cursor {
    after: Timestamp,
    /// Kept while the schedule goes through a stretch of time for the second time.
    rewind: Option<Rewind>,
}

/// The times before and after the clock was set back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Rewind {
    from: Timestamp,
    to: Timestamp,
}

/// A cursor in microseconds.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Plain(i64),
    Rewound { after: i64, from: i64, to: i64 },
}

impl From<Stored> for Cursor {
    fn from(stored: Stored) -> Self {
        let at = Timestamp::from_micros;
        match stored {
            Stored::Plain(after) => Self::at(at(after)),
            Stored::Rewound { after, from, to } => {
                Self { after: at(after), rewind: Some(Rewind { from: at(from), to: at(to) }) }
            }
        }
    }
}

impl From<Cursor> for Stored {
    fn from(Cursor { after, rewind }: Cursor) -> Self {
        let after = after.micros();
        rewind.map_or(Self::Plain(after), |Rewind { from, to }| Self::Rewound {
            after,
            from: from.micros(),
            to: to.micros(),
        })
    }
}

impl Cursor {
    pub fn at(after: Timestamp) -> Self {
        Self { after, rewind: None }
    }

    pub fn next_slot(self, timetable: &Timetable) -> Option<Timestamp> {
        timetable.after(self.after).next()
    }

    /// Moves to `now`, and returns the slots on the way, oldest first.
    pub fn take_due(&mut self, timetable: &Timetable, catch_up: CatchUp, now: Timestamp) -> Vec<Slot> {
        let is_late = self.next_slot(timetable).is_some_and(|next| now.since(next) > GRACE);
        if self.after > now + TOLERANCE {
            // It goes back a little further, for a slot that passed while the correction was still doubted.
            *self = Self { after: now - TOLERANCE, rewind: Some(Rewind { from: self.after, to: now }) };
        } else if let Some(rewind) = self.rewind.filter(|rewind| is_late && rewind.from <= now) {
            // The clock has jumped forward again, so setting it back was the mistake.
            self.after = rewind.from;
        }
        // A replica whose clock is a little behind must not take the cursor back.
        let now = now.max(self.after);
        let mut slots = catch_up::due(timetable, catch_up, self.after, now);
        if let Some(Rewind { from, to }) = self.rewind {
            // A slot that comes again soon after the rewind is the one that has just run, and is a duplicate. Once the
            // new time has proved itself, a slot is new whatever the wrong clock did with it.
            for slot in slots.iter_mut().filter(|slot| to + CONFIRMED_AFTER < slot.at && slot.at <= from) {
                slot.rewound_from = Some(from);
            }
        }
        *self = Self { after: now, rewind: self.rewind.filter(|rewind| now < rewind.from) };
        slots
    }
}
