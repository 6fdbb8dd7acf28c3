//! Which marks a group of cases needs. The commit finds them in storage, and the backtest in memory.

use std::collections::{BTreeSet, HashMap};

use super::memory::Series;
use super::{GuardInput, GuardMemory, StartMark, deferral};
use crate::domain::keys::Key;

impl GuardMemory {
    /// A memory of the marks that these cases need, which `load` finds by key.
    pub fn with_marks<E>(
        cases: &[&GuardInput],
        mut load: impl FnMut(BTreeSet<Key>) -> Result<HashMap<Key, StartMark>, E>,
    ) -> Result<Self, E> {
        let mut keys = BTreeSet::new();
        for case in cases {
            keys.extend(case.subject_keys().chain(case.commit.iter().map(|commit| &commit.key)).cloned());
            keys.extend((case.limits.cooldown_minutes > 0).then(|| case.cooldown_key().clone()));
            keys.extend(case.request.clone());
            keys.extend(deferral::first_keys(case));
            keys.extend(case.moved.iter().map(|(issue, status)| Key::produced_status(issue, status)));
            keys.extend(Series::of(case).map(|(series, _)| series.latest_key()));
        }
        let mut memory = Self::default();
        memory.marks.extend(load(keys)?);
        // Then each start that can become the cap-th latest while these cases are decided.
        let mut ahead = HashMap::<Series<'_>, i64>::new();
        let mut keys = BTreeSet::new();
        for (series, cap) in cases.iter().flat_map(|case| Series::of(case)) {
            let place = ahead.entry(series).or_default();
            *place += 1;
            if let Some(cap) = cap {
                let number = memory.count(series) + *place - i64::from(cap);
                keys.extend((number > 0).then(|| series.numbered_key(number)));
                keys.extend(memory.undelayed_cap_keys(series, *place, cap));
            }
        }
        memory.marks.extend(load(keys)?);
        Ok(memory)
    }
}
