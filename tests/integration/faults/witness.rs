//! The server that steps call. It gives each call a serial number, which the run's next step has to quote.
//! It refuses one step until the run has reported a number of failures through its `onFailure` steps.

use std::collections::{HashMap, HashSet};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::wire::Wire;
use super::workload::{FAILURES, FRAGILE_STEP, ON_FAILURE_STEPS};
use crate::support::*;

#[derive(Debug, Clone)]
pub struct Call {
    pub run: String,
    /// As its Idempotency-Key names it, which is `<id>.2` for an `onFailure` step at the second failure.
    pub step: String,
    pub serial: String,
    /// The serial number of the answer that the step before it got.
    pub quotes: String,
}

#[derive(Default)]
struct Notes {
    calls: Vec<Call>,
    /// The rounds of `onFailure` steps that each run has begun.
    reports: HashMap<String, HashSet<String>>,
    held: HashSet<&'static str>,
    is_closed: bool,
}

type Shared = Arc<(Mutex<Notes>, Condvar)>;

pub struct Witness {
    address: SocketAddr,
    shared: Shared,
}

fn attend(mut wire: Wire, shared: &Shared) -> std::io::Result<()> {
    loop {
        let request = wire.receive()?;
        let (run, step) = request.header("idempotency-key").unwrap().split_once('/').unwrap();
        let quotes = serde_json::from_slice(&request.body).unwrap_or_default();
        let mut notes = shared.0.lock();
        let serial = format!("call-{}", notes.calls.len());
        notes.calls.push(Call { run: run.into(), step: step.into(), serial: serial.clone(), quotes });
        if step.starts_with(ON_FAILURE_STEPS[0]) {
            notes.reports.entry(run.into()).or_default().insert(step.into());
        }
        let is_refused = step == FRAGILE_STEP && notes.reports.get(run).map_or(0, HashSet::len) < FAILURES;
        shared.1.wait_while(&mut notes, |notes| notes.held.contains(step) && !notes.is_closed);
        drop(notes);
        wire.send(
            if is_refused { "HTTP/1.1 422 Refused" } else { "HTTP/1.1 200 OK" },
            &format!("\"{serial}\""),
        )?;
    }
}

impl Witness {
    pub fn start() -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Shared::default());
        let witness = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.0.lock().is_closed) {
                let shared = shared.clone();
                std::thread::spawn(move || attend(Wire::of(stream), &shared));
            }
        });
        witness
    }

    /// Steps of these ids, each quoting the one before.
    pub fn steps(&self, ids: &[&str]) -> Value {
        let step = |(index, id): (usize, &&str)| {
            let before = index.checked_sub(1).map(|before| format!("{{{{steps.{}.body}}}}", ids[before]));
            let url = format!("http://{}/{id}", self.address);
            json!({ "id": id, "kind": "http", "url": url, "body": before.unwrap_or("none".into()) })
        };
        ids.iter().enumerate().map(step).collect()
    }

    /// Calls by steps of this id get no answer until it is released.
    pub fn hold(&self, step: &'static str) {
        self.shared.0.lock().held.insert(step);
    }

    pub fn release(&self, step: &str) {
        self.shared.0.lock().held.remove(step);
        self.shared.1.notify_all();
    }

    /// How many runs have called from a step of this id.
    pub fn runs_at(&self, step: &str) -> usize {
        let notes = self.shared.0.lock();
        notes
            .calls
            .iter()
            .filter(|call| call.step == step)
            .map(|call| &call.run)
            .collect::<HashSet<_>>()
            .len()
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.0.lock().calls.clone()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.shared.0.lock().is_closed = true;
        self.shared.1.notify_all();
        // Wakes the listener.
        TcpStream::connect(self.address).ok();
    }
}
