//! What the guards remember, as marks found by key.
//!
//! No guard counts ledger rows. The daily cap numbers an automation's starts and looks at just one of them,
//! the cap-th latest, so its cost grows with neither the ledger nor the cap.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::Case;
use crate::domain::ids::{AutomationId, OrganizationId, RunId, ServiceId};
use crate::domain::keys::Key;
use crate::domain::limits::MAX_COOLDOWN_MINUTES;
use crate::domain::money::Usd;
use crate::domain::time::{DAY, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Start {
    pub run: RunId,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    pub start: Start,
    /// Which of its automation's starts this was, from 1.
    pub number: i64,
    /// When no guard can need it any more.
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub struct Memory {
    pub marks: HashMap<Key, Mark>,
    /// The latest unfinished run of each scope.
    pub open: HashMap<Key, Start>,
    pub open_by_service: HashMap<ServiceId, i64>,
    pub queued: i64,
    /// This month's.
    pub spent: HashMap<OrganizationId, Usd>,
    changed: BTreeSet<Key>,
}

fn latest_key(automation: &AutomationId) -> Key {
    Key::new(&["latest"], automation.as_str())
}

fn numbered_key(automation: &AutomationId, number: i64) -> Key {
    Key::new(&["start", automation.as_str()], &format!("{number:012}"))
}

impl Memory {
    /// The marks to load first for these cases.
    pub fn wanted(cases: &[&Case]) -> BTreeSet<Key> {
        let keys = |case: &&Case| {
            let cooling = (case.limits.cooldown_minutes > 0).then_some(&case.scope);
            let named =
                [case.subject.as_ref(), case.commit.as_ref(), cooling].map(|named| Some(named?.key.clone()));
            named.into_iter().flatten().chain([latest_key(&case.automation)])
        };
        cases.iter().flat_map(keys).collect()
    }

    /// The marks to load next: each start that can become the cap-th latest while these cases are decided.
    pub fn wanted_for_caps(&self, cases: &[&Case]) -> BTreeSet<Key> {
        let mut ahead = HashMap::<&AutomationId, i64>::new();
        let mut keys = BTreeSet::new();
        for case in cases {
            let place = ahead.entry(&case.automation).or_default();
            *place += 1;
            if let Some(cap) = case.limits.max_runs_per_day {
                let number = self.starts(&case.automation) + *place - i64::from(cap);
                keys.extend((number > 0).then(|| numbered_key(&case.automation, number)));
            }
        }
        keys
    }

    pub(super) fn start(&self, key: &Key) -> Option<&Start> {
        self.marks.get(key).map(|mark| &mark.start)
    }

    fn starts(&self, automation: &AutomationId) -> i64 {
        self.marks.get(&latest_key(automation)).map_or(0, |mark| mark.number)
    }

    pub(super) fn nth_latest_start(&self, automation: &AutomationId, nth: u32) -> Option<&Start> {
        self.start(&numbered_key(automation, self.starts(automation) + 1 - i64::from(nth)))
    }

    pub fn record_start(&mut self, case: &Case, start: &Start) {
        let number = self.starts(&case.automation) + 1;
        let longest_cooldown = Duration::from_mins(MAX_COOLDOWN_MINUTES.into());
        let marks = [
            (latest_key(&case.automation), None),
            (numbered_key(&case.automation, number), Some(start.at + DAY)),
            (case.scope.key.clone(), Some(start.at + longest_cooldown)),
        ];
        for (key, expires_at) in
            marks.into_iter().chain(case.subject.iter().map(|subject| (subject.key.clone(), None)))
        {
            self.changed.insert(key.clone());
            self.marks.insert(key, Mark { start: start.clone(), number, expires_at });
        }
        self.open.insert(case.scope.key.clone(), start.clone());
        self.queued += 1;
        if let Some(quota) = &case.quota {
            *self.open_by_service.entry(quota.service.clone()).or_default() += 1;
        }
    }

    /// The marks that `record_start` wrote, to be stored.
    pub fn changes(&self) -> impl Iterator<Item = (&Key, &Mark)> {
        self.changed.iter().filter_map(|key| self.marks.get_key_value(key))
    }
}
