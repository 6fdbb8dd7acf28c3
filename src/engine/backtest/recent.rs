//! A map of bounded size, which forgets what was used least recently.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::domain::keys::Key;

/// It always holds at least this many of the latest keys, and never over twice as many.
pub const GENERATION: usize = 28_000;

pub struct RecentMap<V> {
    /// Keys are kept as 64-bit digests. Two of them meet in about one backtest of ten billion.
    digests: RandomState,
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
    pub has_forgotten: bool,
}

impl<V> Default for RecentMap<V> {
    fn default() -> Self {
        Self { digests: RandomState::new(), young: HashMap::new(), old: HashMap::new(), has_forgotten: false }
    }
}

impl<V> RecentMap<V> {
    pub fn get(&mut self, key: &Key) -> Option<&mut V> {
        let digest = self.digests.hash_one(key);
        if let Some(value) = self.old.remove(&digest) {
            self.insert(key, value);
        }
        self.young.get_mut(&digest)
    }

    pub fn insert(&mut self, key: &Key, value: V) {
        if self.young.len() >= GENERATION {
            self.has_forgotten |= !self.old.is_empty();
            self.old.clear();
            std::mem::swap(&mut self.young, &mut self.old);
        }
        let digest = self.digests.hash_one(key);
        self.old.remove(&digest);
        self.young.insert(digest, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_bounded_and_keeps_what_is_in_use() {
        let (mut recent, key) = (RecentMap::default(), |number: usize| Key::new(&[], &number.to_string()));
        for number in 0..5 * GENERATION {
            recent.insert(&key(number), number);
            assert_eq!(recent.get(&key(0)), Some(&mut 0));
            assert!(recent.young.len() + recent.old.len() <= 2 * GENERATION);
        }
        assert!(recent.has_forgotten && recent.get(&key(1)).is_none());
        assert!(recent.get(&key(4 * GENERATION + 10)).is_some());
    }
}
