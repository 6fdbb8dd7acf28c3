//! The server, its senders and its targets, and the passing of time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sluicegate::domain::time::Timestamp;
use sluicegate::store::ledger::queue;

use super::senders::{Call, Occasion, Sender, Setup};
use crate::support::*;

const SUNDAY_NIGHT: &str = "2027-03-07T23:50:00Z";
/// The share of calls whose sender misses the answer, and sends them again in the next hour.
const RESENT: f64 = 0.15;
const CALLS_AT_ONCE: usize = 32;

pub struct Company {
    pub app: TestApp,
    pub steady: Recorder,
    pub fickle: Recorder,
    pub senders: Vec<Sender>,
    /// For each sender, the distinct selected events that the server has acknowledged.
    pub asked: BTreeMap<&'static str, BTreeSet<String>>,
    chance: StdRng,
    occasions: u64,
    to_resend: Vec<Call>,
}

impl Company {
    pub fn open(seed: u64, senders: &[fn(&Setup) -> Sender]) -> Self {
        let app = TestApp::start_at(SUNDAY_NIGHT);
        let setup =
            Setup { steady: app.recorder(), fickle: app.recorder(), repository: app.repository(), app };
        let senders = Vec::from_iter(senders.iter().map(|sender| sender(&setup)));
        let (Setup { app, steady, fickle, .. }, chance) = (setup, StdRng::seed_from_u64(seed));
        Self {
            app,
            steady,
            fickle,
            senders,
            asked: BTreeMap::new(),
            chance,
            occasions: 0,
            to_resend: Vec::new(),
        }
    }

    /// Goes to the next full hour, and sends its ordinary traffic.
    pub fn begin_hour(&mut self) {
        self.pass_to_minute(60);
        let mut calls = std::mem::take(&mut self.to_resend);
        for index in 0..self.senders.len() {
            let a_day = self.senders[index].occasions_a_day;
            let occasions = a_day / 24 + u32::from(self.chance.random_ratio(a_day % 24, 24));
            calls.extend(self.calls_of(index, occasions));
        }
        self.send(&calls);
    }

    /// Goes to just before midnight, and runs the sweep that the server runs by real hours.
    pub fn end_day(&self) {
        self.pass_to_minute(59);
        block_on(self.app.engine.sweep()).unwrap();
    }

    /// Has one sender take this many occasions at once.
    pub fn burst(&mut self, name: &str, occasions: u32) {
        let calls =
            self.calls_of(self.senders.iter().position(|sender| sender.name == name).unwrap(), occasions);
        self.send(&calls);
    }

    fn calls_of(&mut self, index: usize, occasions: u32) -> Vec<Call> {
        let (sender, mut calls) = (&mut self.senders[index], Vec::new());
        for _ in 0..occasions {
            self.occasions += 1;
            let occasion =
                Occasion { number: self.occasions, now: self.app.clock.now(), chance: &mut self.chance };
            calls.extend((sender.calls)(occasion));
        }
        for call in &calls {
            let work = call.work.iter().map(|label| format!("{}: {label}", sender.name));
            self.asked.entry(sender.name).or_default().extend(work);
            if self.chance.random_bool(RESENT) {
                self.to_resend.push(call.clone());
            }
        }
        calls
    }

    /// Returns once every call has been acknowledged.
    fn send(&self, calls: &[Call]) {
        let (mut slowed, sent) =
            (Vec::new(), calls.iter().filter_map(|call| Some((call, call.request.as_ref()?))));
        for batch in Vec::from_iter(sent).chunks(CALLS_AT_ONCE) {
            let replies = send_together(batch.iter().map(|(_, request)| request().to(&self.app)));
            for (&(call, _), reply) in batch.iter().zip(replies) {
                if reply.status == 429 && call.takes_429 {
                    slowed.push(call.clone());
                } else {
                    assert!(
                        (200..300).contains(&reply.status),
                        "at {}: {}",
                        self.app.clock.now(),
                        reply.text
                    );
                }
            }
        }
        self.await_quiet();
        if !slowed.is_empty() {
            self.pass(MINUTE, MINUTE);
            self.send(&slowed);
        }
    }

    fn pass_to_minute(&self, minute: u32) {
        let now = self.app.clock.now();
        let left = (now.start_of_hour() + MINUTE * minute).since(now);
        // Runs that are retrying need several attempts in an hour.
        self.pass(left, if self.next_run().is_some() { MINUTE * 20 } else { HOUR });
    }

    pub fn pass(&self, mut time: Duration, stride: Duration) {
        while !time.is_zero() {
            let step = time.min(stride);
            self.app.advance_with_runs_open(step);
            self.await_quiet();
            time -= step;
        }
    }

    /// Waits until nothing can go on before the clock moves.
    pub fn await_quiet(&self) {
        let is_idle =
            || self.next_run().is_none_or(|(is_leased, due)| !is_leased && due > self.app.clock.now());
        self.app.polled();
        loop {
            eventually("the runs that are due", || is_idle().then_some(()));
            // A run that has ended can release what is held, and that starts runs.
            block_on(self.app.engine.release_held()).unwrap();
            block_on(self.app.engine.admit_resumed()).unwrap();
            if is_idle() {
                return;
            }
        }
    }

    /// Whether the first run in the queue is being worked on, and when it is due.
    pub fn next_run(&self) -> Option<(bool, Timestamp)> {
        block_on(self.app.engine.app_state.store.read(|conn| Ok(queue::foremost(conn)?))).unwrap()
    }

    pub fn await_alert(&self, kind: &str) {
        eventually(kind, || self.app.open_alerts().iter().any(|open| open == kind).then_some(()));
    }

    /// How many rows a list has, up to 500.
    pub fn listed(&self, list: &str, filter: &str) -> usize {
        self.app.admin().items(&format!("/api/v1/{list}?limit=500&{filter}")).len()
    }
}
