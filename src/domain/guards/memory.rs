//! What the guards remember, as marks found by key.
//!
//! No guard counts ledger rows. The daily cap numbers an automation's starts and looks at just one of them,
//! the cap-th latest, so its cost grows with neither the ledger nor the cap.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{GuardInput, MAX_CHAINED_A_MINUTE, NamedKey};
use crate::domain::ids::{AutomationId, RunId, ServiceId, TeamId};
use crate::domain::keys::Key;
use crate::domain::limits::MAX_COOLDOWN_MINUTES;
use crate::domain::money::{Payer, Usd};
use crate::domain::sentence::{Part, Sentence};
use crate::domain::time::{DAY, Timestamp};

/// A run and when it started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunStart {
    pub run: RunId,
    pub at: Timestamp,
}

impl RunStart {
    /// The run as the subject of a sentence.
    pub(super) fn subject(&self) -> Sentence {
        if self.run == RunId::simulated() {
            "A simulated run".into()
        } else {
            Part::run(&self.run, "An earlier run")
        }
    }
}

/// A start that the guards remember under a key, such as a subject's or a scope's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StartMark {
    pub start: RunStart,
    /// Which of its series this start was, from 1; 0 outside a series.
    pub number: i64,
    /// When no guard can need it any more.
    pub expires_at: Option<Timestamp>,
}

/// What the guards know of earlier starts, unfinished runs and spending.
#[derive(Debug, Default)]
pub struct GuardMemory {
    pub marks: HashMap<Key, StartMark>,
    /// The latest unfinished run of each scope.
    pub open: HashMap<Key, RunStart>,
    pub open_by_automation: HashMap<AutomationId, RunStart>,
    pub open_by_service: HashMap<ServiceId, i64>,
    pub queued: i64,
    pub tickets_with_runs: BTreeSet<String>,
    /// What each payer has spent this month, without the reservations of steps that are still working.
    pub spent: HashMap<Payer, Usd>,
    changed: BTreeSet<Key>,
}

/// Starts that are numbered so that a rate can be put on them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Series<'a> {
    Starts(&'a AutomationId),
    /// What an automation would have started while it only observed.
    Observed(&'a AutomationId),
    /// A team's runs that other runs caused.
    Chained(Option<&'a TeamId>),
}

impl<'a> Series<'a> {
    /// The series that a start for this case joins, each with its limit if it has one.
    pub(super) fn of(case: &'a GuardInput) -> impl Iterator<Item = (Self, Option<u32>)> {
        let chained = (Self::Chained(case.team.as_ref()), Some(MAX_CHAINED_A_MINUTE));
        let capped = (Self::capped(case), case.limits.max_runs_per_day);
        [capped].into_iter().chain((!case.chain.0.is_empty() && !case.limits.observes()).then_some(chained))
    }

    /// The series that the daily cap counts.
    pub(super) fn capped(case: &'a GuardInput) -> Self {
        if case.limits.observes() { Self::Observed(&case.automation) } else { Self::Starts(&case.automation) }
    }

    pub(super) fn name(self) -> Cow<'a, str> {
        match self {
            Self::Starts(automation) => automation.as_str().into(),
            Self::Observed(automation) => format!("observed {automation}").into(),
            Self::Chained(team) => team.map_or("platform", TeamId::as_str).into(),
        }
    }

    pub(super) fn latest_key(self) -> Key {
        Key::new(&["latest"], &self.name())
    }

    pub(super) fn numbered_key(self, number: i64) -> Key {
        Key::new(&["start", &self.name()], &format!("{number:012}"))
    }
}

impl GuardMemory {
    pub(super) fn start(&self, key: &Key) -> Option<&RunStart> {
        self.marks.get(key).map(|mark| &mark.start)
    }

    /// The whole automation overlaps each of its scopes, so a pressed Run and a push never run together.
    pub(super) fn in_flight(&self, case: &GuardInput) -> impl Iterator<Item = &RunStart> {
        let overlapping = match case.is_whole() {
            true => self.open_by_automation.get(&case.automation),
            false => self.open.get(&NamedKey::whole(&case.automation).key),
        };
        self.open.get(&case.scope.key).into_iter().chain(overlapping)
    }

    pub(super) fn count(&self, series: Series<'_>) -> i64 {
        self.marks.get(&series.latest_key()).map_or(0, |mark| mark.number)
    }

    pub(super) fn nth_latest(&self, series: Series<'_>, nth: u32) -> Option<&RunStart> {
        self.start(&series.numbered_key(self.count(series) + 1 - i64::from(nth)))
    }

    /// The mark that `has_room_under_cap` reads, if it reads one.
    pub fn cap_key_after(&self, case: &GuardInput, earlier: i64) -> Option<Key> {
        let (series, cap) = (Series::capped(case), i64::from(case.limits.max_runs_per_day?));
        let number = self.count(series) + 1 + earlier - cap;
        (earlier < cap && number > 0).then(|| series.numbered_key(number))
    }

    /// Whether the daily cap would still let this case start if `earlier` others started first.
    pub fn has_room_under_cap(&self, case: &GuardInput, earlier: i64, now: Timestamp) -> bool {
        let oldest = self.cap_key_after(case, earlier).and_then(|key| self.start(&key));
        case.limits.max_runs_per_day.is_none_or(|cap| earlier < i64::from(cap))
            && oldest.is_none_or(|start| start.at + DAY <= now)
    }

    /// How many more runs fit under the quota of the case's service, and under the queue depth, which names no service.
    pub fn shared_room<'a>(&self, case: &'a GuardInput) -> Vec<(Option<&'a ServiceId>, i64)> {
        let of_service = case.quota.iter().map(|quota| {
            let open = self.open_by_service.get(&quota.service).copied().unwrap_or(0);
            (Some(&quota.service), i64::from(quota.max_open) - open)
        });
        of_service.chain([(None, i64::from(case.queue_depth) - self.queued)]).collect()
    }

    pub(super) fn set_mark(&mut self, key: Key, mark: StartMark) {
        self.changed.insert(key.clone());
        self.marks.insert(key, mark);
    }

    /// Notes that the case's subject has had its run, which counts against no limit.
    pub fn record_subject(&mut self, case: &GuardInput, start: &RunStart) {
        for key in case.subject_keys() {
            self.set_mark(key.clone(), StartMark { start: start.clone(), number: 0, expires_at: None });
        }
    }

    pub fn record_start(&mut self, case: &GuardInput, start: &RunStart) {
        let longest_cooldown = Duration::from_mins(MAX_COOLDOWN_MINUTES.into());
        let mut marks = vec![(case.cooldown_key().clone(), 0, Some(start.at + longest_cooldown))];
        self.record_subject(case, start);
        marks.extend(case.request.iter().map(|request| (request.clone(), 0, None)));
        for (series, _) in Series::of(case) {
            let number = self.count(series) + 1;
            marks.push((series.latest_key(), number, None));
            marks.push((series.numbered_key(number), number, Some(start.at + DAY)));
        }
        for (key, number, expires_at) in marks {
            self.set_mark(key, StartMark { start: start.clone(), number, expires_at });
        }
        if case.limits.observes() {
            return;
        }
        self.open.insert(case.scope.key.clone(), start.clone());
        self.open_by_automation.insert(case.automation.clone(), start.clone());
        self.queued += 1;
        if let Some(quota) = &case.quota {
            *self.open_by_service.entry(quota.service.clone()).or_default() += 1;
        }
    }

    /// The marks that `record_start` wrote, to be stored.
    pub fn changes(&self) -> impl Iterator<Item = (&Key, &StartMark)> {
        self.changed.iter().filter_map(|key| self.marks.get_key_value(key))
    }
}
