//! Cursors that record how far a mailbox has been read, by UID or by time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Mail can show up in a search this long after the time it is filed under, and clocks differ.
const OVERLAP_SECONDS: i64 = 3600;

/// What an IMAP server says about a message without sending it. Times are in seconds.
#[derive(Debug, Clone, Copy)]
pub struct MessageSummary {
    pub uid: u32,
    pub arrived: i64,
    pub bytes: u32,
    /// Its `Date` header.
    pub written: Option<i64>,
}

/// The latest arrival that has been handled, by the mail server's clock.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct ArrivalMark {
    arrived: i64,
    /// The sizes of the handled messages that arrived in that same second.
    sizes: Vec<u32>,
}

/// The cursor of an IMAP folder, which is read in the order of its UIDs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UidCursor {
    validity: u32,
    pub next: u32,
    latest: ArrivalMark,
    /// After the folder was renumbered: below this UID, only what arrived after this mark is new.
    renumbered: Option<(u32, ArrivalMark)>,
}

impl UidCursor {
    /// `newest` are the last few messages of the folder.
    pub fn baseline(validity: u32, next: u32, newest: &[MessageSummary]) -> Self {
        let mut position = Self { validity, next, latest: ArrivalMark::default(), renumbered: None };
        newest.iter().for_each(|listed| position.pass(listed));
        position
    }

    /// A new UIDVALIDITY voids every UID, so the folder is gone through again by time of arrival.
    pub fn follow(&mut self, validity: u32, next: u32) {
        if validity != self.validity {
            let mark = self.renumbered.take().map_or_else(|| self.latest.clone(), |(_, mark)| mark);
            (self.validity, self.next, self.renumbered) = (validity, 1, Some((next, mark)));
        }
    }

    pub fn is_new(&self, listed: &MessageSummary) -> bool {
        let is_after = |mark: &ArrivalMark| {
            let later = listed.arrived > mark.arrived
                || (listed.arrived == mark.arrived && !mark.sizes.contains(&listed.bytes));
            // A move to another server can stamp years of mail as just arrived.
            later && listed.written.is_none_or(|written| written >= mark.arrived - OVERLAP_SECONDS)
        };
        // A range that ends in `*` includes the last message, however low its UID.
        listed.uid >= self.next
            && self.renumbered.as_ref().is_none_or(|(below, mark)| listed.uid >= *below || is_after(mark))
    }

    pub fn pass(&mut self, listed: &MessageSummary) {
        self.next = self.next.max(listed.uid.saturating_add(1));
        if listed.arrived > self.latest.arrived {
            self.latest = ArrivalMark { arrived: listed.arrived, sizes: Vec::new() };
        }
        if listed.arrived == self.latest.arrived && !self.latest.sizes.contains(&listed.bytes) {
            self.latest.sizes.push(listed.bytes);
        }
    }

    /// Nothing below `next` is left to read.
    pub fn catch_up(&mut self, next: u32) {
        (self.next, self.renumbered) = (self.next.max(next), None);
    }
}

/// The cursor of a mailbox that is searched by time. Searches overlap, and ids tell which messages are new.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TimeCursor {
    /// Where the next search begins, in seconds.
    pub since: i64,
    passed: BTreeMap<String, i64>,
}

impl TimeCursor {
    pub fn baseline(now: i64) -> Self {
        Self { since: now - OVERLAP_SECONDS, passed: BTreeMap::new() }
    }

    pub fn is_new(&self, id: &str) -> bool {
        !self.passed.contains_key(id)
    }

    /// Messages are passed oldest first. A date in the future does not move the search past the present.
    pub fn pass(&mut self, id: String, arrived: i64, now: i64) {
        self.passed.insert(id, arrived);
        self.since = self.since.max(arrived.min(now) - OVERLAP_SECONDS);
    }

    /// Forgets the ids that no search can return any more.
    pub fn prune<'a>(&mut self, listed: impl Iterator<Item = &'a str>) {
        let listed: std::collections::BTreeSet<&str> = listed.collect();
        self.passed
            .retain(|id, arrived| *arrived >= self.since - OVERLAP_SECONDS || listed.contains(id.as_str()));
    }
}
