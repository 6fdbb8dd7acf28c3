//! How close together an automation's slots may be.

use std::time::Duration;

use super::{ScheduleRule, Timetable};
use crate::domain::settings::Setting;
use crate::domain::time::{Timestamp, span_in_words};

/// A pattern's times of day repeat, so this many slots in a row show its closest pair.
const SLOTS_TRIED: usize = 400;

/// Why a schedule cannot be saved beside the `others` of its automation, if it cannot.
pub fn objection(
    timetable: &Timetable,
    others: &[Timetable],
    floor: Duration,
    now: Timestamp,
) -> Option<String> {
    let zone = &timetable.zone;
    if let ScheduleRule::Once(at) = timetable.rule
        && at <= now
    {
        return Some(format!("{} has passed; choose a time after {}", zone.in_words(at), zone.in_words(now)));
    }
    let alone = within(timetable, floor, now).map(|pair| ("it fires", pair));
    let (who, (first, second)) = alone.or_else(|| {
        let pair = others.iter().find_map(|other| between(timetable, other, floor, now))?;
        Some(("together with another schedule of this automation, it fires", pair))
    })?;
    Some(format!(
        "{who} at {} and {}, and slots must be at least {} apart; an admin can change the setting {}",
        zone.format(first, "%H:%M"),
        zone.format(second, "%H:%M on %-d %b %Y"),
        span_in_words(floor.as_secs()),
        Setting::ScheduleFloor
    ))
}

/// The first two slots of one schedule that are less than `floor` apart.
fn within(timetable: &Timetable, floor: Duration, now: Timestamp) -> Option<(Timestamp, Timestamp)> {
    let mut slots = timetable.after(now).take(SLOTS_TRIED);
    let mut last = slots.next()?;
    slots
        .map(|next| (std::mem::replace(&mut last, next), next))
        .find(|(first, second)| *second < *first + floor)
}

/// The first slots of two schedules that are less than `floor` apart, the earlier first.
fn between(
    one: &Timetable,
    other: &Timetable,
    floor: Duration,
    now: Timestamp,
) -> Option<(Timestamp, Timestamp)> {
    // Each leaps to just before the other's next slot, so a rare schedule is followed for years.
    let (mut leading, mut following) = (one, other);
    let mut slot = leading.after(now).next()?;
    for _ in 0..2 * SLOTS_TRIED {
        let next = following.after((slot - floor).max(now)).next()?;
        if next < slot + floor {
            return Some((slot.min(next), slot.max(next)));
        }
        (leading, following, slot) = (following, leading, next);
    }
    None
}
