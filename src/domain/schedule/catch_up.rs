//! What becomes of the slots that have come due, which after downtime are several.

use std::collections::VecDeque;
use std::time::Duration;

use super::Timetable;
use crate::domain::sentence::{Sentence, sentence};
use crate::domain::string_enum::string_enum;
use crate::domain::text::counted;
use crate::domain::time::Timestamp;

/// A slot that is reached within this long is on time, so a restart misses nothing.
pub(super) const GRACE: Duration = Duration::from_mins(2);
/// How many slots `all` starts.
pub const MAX_CAUGHT_UP: usize = 24;
/// How many slots get a ledger row of their own. The row of the oldest also answers for those before it.
const MAX_ROWS: usize = 100;

string_enum! {
    /// What a schedule does about the slots that passed while no server was running.
    CatchUp {
        Latest = "latest",
        Skip = "skip",
        All = "all",
    }
}

/// One time at which a schedule was due to fire.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    pub at: Timestamp,
    pub late: bool,
    /// Whether it is one of several that are to run one after another.
    pub in_turn: bool,
    /// Why the slot starts nothing, if it was missed.
    pub missed: Option<Sentence>,
    /// The time that the clock had reached before it was set back, if it had passed this slot by mistake.
    pub rewound_from: Option<Timestamp>,
}

/// The slots later than `after` and no later than `now`, oldest first.
pub fn due(timetable: &Timetable, catch_up: CatchUp, after: Timestamp, now: Timestamp) -> Vec<Slot> {
    let (mut recent, mut folded) = (VecDeque::new(), None);
    for at in timetable.after(after).take_while(|at| *at <= now) {
        if recent.len() == MAX_ROWS
            && let Some(oldest) = recent.pop_front()
        {
            folded.get_or_insert((oldest, 0)).1 += 1;
        }
        recent.push_back(at);
    }
    let count = recent.len();
    let slot = |(index, at): (usize, Timestamp)| {
        let (newer, late) = (count - index - 1, now.since(at) > GRACE);
        let rule = match catch_up {
            _ if !late => None,
            CatchUp::Latest => (newer > 0).then(|| "catches up on the latest slot only".to_owned()),
            CatchUp::Skip => Some("skips what it misses".to_owned()),
            CatchUp::All => (newer >= MAX_CAUGHT_UP)
                .then(|| format!("catches up on the latest {MAX_CAUGHT_UP} slots only")),
        };
        let earlier = folded.filter(|_| index == 0).map(|(first, slots): (Timestamp, i64)| {
            sentence![" This row also stands for ", counted(slots, "earlier slot"), " from ", first, " on."]
        });
        let missed = rule.map(|rule| {
            let rest = sentence![", and the schedule ", rule, ".", earlier.unwrap_or_default()];
            sentence!["No server was running to take this slot until ", now, rest]
        });
        Slot { at, late, in_turn: catch_up == CatchUp::All && count > 1, missed, rewound_from: None }
    };
    recent.into_iter().enumerate().map(slot).collect()
}
