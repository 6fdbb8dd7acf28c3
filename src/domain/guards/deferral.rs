//! What would have run without a pause runs with it.
//!
//! A pause bunches events that came far apart, and the runs that it made late stand in the way of others. So under
//! `WhenLimited::Drop` a limit drops an event only if it would have done so without the pause as well. To tell,
//! the guards keep a second set of marks, with the times at which runs would have started. These "undelayed" marks
//! are written only while they differ from the real ones.

use std::time::Duration;

use super::memory::Series;
use super::{DecisionCause, GuardInput, GuardMemory, QUOTA_RECHECK, Recheck, RunStart, StartMark, Verdict};
use crate::domain::ids::RunId;
use crate::domain::keys::Key;
use crate::domain::limits::{MAX_COOLDOWN_MINUTES, WhenLimited};
use crate::domain::string_enum::string_enum;
use crate::domain::time::{DAY, Timestamp};

const KEPT_FOR: Duration = Duration::from_mins(MAX_COOLDOWN_MINUTES as u64);

string_enum! {
    /// Why a held decision is later than it would have been.
    Deferral {
        /// It was held while its automation was paused, or switched off by its failures.
        Suspended = "SUSPENDED",
        /// It came afterwards, and found the backlog in its way.
        Following = "FOLLOWING",
    }
}

/// When a decision would have been made without a pause, and what has made it late, if anything has.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub due_at: Timestamp,
    pub deferral: Option<Deferral>,
}

/// When to look again, if the verdict names a limit that stands in the way only because of a pause.
pub(super) fn reprieve(
    case: &GuardInput,
    memory: &GuardMemory,
    verdict: &Verdict,
    Timing { due_at, deferral }: Timing,
    now: Timestamp,
) -> Option<Recheck> {
    let mut recheck = verdict.recheck.clone();
    let waits = match &verdict.cause {
        DecisionCause::Cooldown { .. } => !memory.was_cooling_down(case, due_at),
        DecisionCause::DailyCap { .. } => !memory.was_capped(case, due_at),
        DecisionCause::ServiceQuota { .. } | DecisionCause::QueueFull { .. } => deferral.is_some(),
        DecisionCause::InFlight { earlier, .. } => {
            let late = |deferral| memory.start(&late_run_key(deferral, &earlier.run));
            if deferral == Some(Deferral::Suspended) || late(Deferral::Suspended).is_some() {
                true
            } else {
                // Once that run has lasted as long as the two came apart, it would have been in the way anyhow.
                // Without this, a backlog under more traffic than it can take would never drain.
                let until = earlier.at + due_at.since(late(Deferral::Following)?.at);
                recheck.at = recheck.at.into_iter().chain([until]).min();
                now < until
            }
        }
        cause if is_bunched_chain(cause, deferral) => {
            recheck = Recheck::at(now + QUOTA_RECHECK);
            true
        }
        _ => false,
    };
    waits.then_some(recheck)
}

/// A decision that a pause holds met the limit on chained runs when it arrived, so it waits for that limit later.
/// The calls of a list's items come together by design, so they wait for it too.
pub(super) fn is_bunched_chain(cause: &DecisionCause, deferral: Option<Deferral>) -> bool {
    let is_of_list =
        matches!(cause, DecisionCause::Loop { chain, .. } if chain.0.iter().any(|link| link.has_list));
    (is_of_list || deferral == Some(Deferral::Suspended)) && cause.is_chained_too_fast()
}

/// Its mark says when a late run would have started.
fn late_run_key(deferral: Deferral, run: &RunId) -> Key {
    Key::new(&["late", deferral.as_str()], run.as_str())
}

/// Its mark names the scope's latest run, and the time from which the cooldown would have counted.
fn cooldown_key(case: &GuardInput) -> Key {
    Key::new(&["undelayed", "cooldown"], case.cooldown_key().as_str())
}

/// Its mark has the first late run, the time of the last, and the number of the latest undelayed start.
fn series_key(series: Series<'_>) -> Key {
    Key::new(&["undelayed", "latest"], &series.name())
}

fn numbered_key(first_late_run: &RunId, series: Series<'_>, number: i64) -> Key {
    Key::new(&["undelayed", &series.name(), first_late_run.as_str()], &format!("{number:012}"))
}

fn drops(case: &GuardInput) -> bool {
    case.limits.when_limited == WhenLimited::Drop
}

/// The undelayed marks that a case needs first.
pub(super) fn first_keys(case: &GuardInput) -> impl Iterator<Item = Key> {
    let cooldown = (drops(case) && case.limits.cooldown_minutes > 0).then(|| cooldown_key(case));
    let is_capped = drops(case) && case.limits.max_runs_per_day.is_some();
    cooldown.into_iter().chain(is_capped.then(|| series_key(Series::capped(case))))
}

impl GuardMemory {
    /// The marks that may hold the cap-th latest undelayed start, for the case at `place` in its group.
    pub(super) fn undelayed_cap_keys(&self, series: Series<'_>, place: i64, cap: u32) -> Vec<Key> {
        let Some(latest) = self.marks.get(&series_key(series)) else { return Vec::new() };
        let number = latest.number + place - i64::from(cap);
        vec![numbered_key(&latest.start.run, series, number), series.numbered_key(number)]
    }

    /// The marks that say whether the unfinished runs are late, if any of these cases may ask.
    pub fn late_run_keys(&self, cases: &[&GuardInput]) -> Vec<Key> {
        let asking = cases.iter().filter(|case| drops(case) && case.limits.one_at_a_time);
        let open = asking.flat_map(|case| self.in_flight(case));
        open.flat_map(|open| Deferral::ALL.iter().map(move |deferral| late_run_key(*deferral, &open.run)))
            .collect()
    }

    fn undelayed_cooldown_start(&self, case: &GuardInput) -> Option<Timestamp> {
        let real = self.start(case.cooldown_key())?;
        Some(self.start(&cooldown_key(case)).filter(|start| start.run == real.run).unwrap_or(real).at)
    }

    fn was_cooling_down(&self, case: &GuardInput, at: Timestamp) -> bool {
        let cooldown = case.limits.cooldown();
        !cooldown.is_zero() && self.undelayed_cooldown_start(case).is_some_and(|start| at < start + cooldown)
    }

    /// A day after the last late start, the cap counts the same starts either way.
    fn undelayed_series(&self, series: Series<'_>, at: Timestamp) -> Option<&StartMark> {
        self.marks.get(&series_key(series)).filter(|latest| at < latest.start.at + DAY)
    }

    fn was_capped(&self, case: &GuardInput, at: Timestamp) -> bool {
        let (series, Some(cap)) = (Series::capped(case), case.limits.max_runs_per_day) else { return false };
        let oldest = match self.undelayed_series(series, at) {
            Some(latest) => {
                let number = latest.number + 1 - i64::from(cap);
                let undelayed = self.start(&numbered_key(&latest.start.run, series, number));
                undelayed.or_else(|| self.start(&series.numbered_key(number)))
            }
            None => self.nth_latest(series, cap),
        };
        oldest.is_some_and(|start| at < start.at + DAY)
    }

    /// Notes when a run would have started without a pause. It comes before `record_start`.
    pub fn record_timing(&mut self, case: &GuardInput, start: &RunStart, timing: Timing) {
        if !drops(case) {
            return;
        }
        let is_late = timing.deferral.is_some();
        let due_at = if is_late { timing.due_at } else { start.at };
        let mark = |at, number, kept_for: Duration| StartMark {
            start: RunStart { run: start.run.clone(), at },
            number,
            expires_at: Some(start.at + kept_for),
        };
        // A limit would have dropped this one, and has passed since. It must not cost a later event its run.
        let is_extra = is_late && (self.was_cooling_down(case, due_at) || self.was_capped(case, due_at));
        if case.limits.cooldown_minutes > 0 && (is_late || self.marks.contains_key(&cooldown_key(case))) {
            let earlier = self.undelayed_cooldown_start(case).unwrap_or(Timestamp::from_micros(0));
            self.set_mark(cooldown_key(case), mark(if is_extra { earlier } else { due_at }, 0, KEPT_FOR));
        }
        let series = Series::capped(case);
        let latest = self.undelayed_series(series, due_at).cloned();
        let latest = latest.or_else(|| is_late.then(|| mark(start.at, self.count(series), DAY)));
        if let Some(mut latest) = latest.filter(|_| case.limits.max_runs_per_day.is_some()) {
            if is_late {
                (latest.start.at, latest.expires_at) = (start.at, Some(start.at + DAY));
            }
            if !is_extra {
                latest.number += 1;
                let key = numbered_key(&latest.start.run, series, latest.number);
                self.set_mark(key, mark(due_at, latest.number, DAY));
            }
            self.set_mark(series_key(series), latest);
        }
        if let Some(deferral) = timing.deferral.filter(|_| case.limits.one_at_a_time) {
            self.set_mark(late_run_key(deferral, &start.run), mark(due_at, 0, KEPT_FOR));
        }
    }
}
