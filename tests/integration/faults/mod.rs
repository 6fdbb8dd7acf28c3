//! The fault harness: real servers are killed under load, and the record is then held against what was sent.
//! `docs/reliability.md` says what it checks and how to run it at length.

mod audit;
mod fleet;
mod record;
mod replicas;
mod resumers;
mod traffic;
mod wire;
mod witness;
mod workload;

use std::sync::Arc;
use std::time::Instant;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use self::fleet::Fleet;
use self::record::Record;
use self::resumers::Resumers;
use self::traffic::Traffic;
use self::witness::Witness;
use self::workload::Workload;
use crate::support::*;

fn variable(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.trim().parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

struct Trial {
    // The senders stop first, and then the servers.
    traffic: Traffic,
    resumers: Resumers,
    fleet: Fleet,
    witness: Witness,
    workload: Arc<Workload>,
    chance: StdRng,
    kills: usize,
    began: Instant,
}

impl Trial {
    fn begin(database: Database, servers: usize) -> Self {
        let deliveries = variable("SLUICEGATE_FAULT_DELIVERIES").unwrap_or(1200) as usize;
        let kills = variable("SLUICEGATE_FAULT_KILLS").unwrap_or(5) as usize;
        let seed = variable("SLUICEGATE_FAULT_SEED").unwrap_or_else(|| rand::random::<u32>().into());
        println!("{deliveries} deliveries and {kills} kills, with the seed {seed}");
        let mut chance = StdRng::seed_from_u64(seed);
        let (fleet, witness) = (Fleet::start(database, servers), Witness::start());
        let workload = Arc::new(Workload::set_up(&fleet.gate(), &witness, deliveries, &mut chance));
        let traffic = Traffic::start(workload.clone(), fleet.addresses.clone());
        let resumers = Resumers::start(&fleet.gate(), fleet.addresses.clone(), &workload.failing);
        Self { traffic, resumers, fleet, witness, workload, chance, kills, began: Instant::now() }
    }

    /// Lets `calls` more be sent, and returns somewhere in the middle of them, so that a fault meets a busy server.
    fn reach_the_middle_of(&mut self, calls: usize) {
        let before = self.traffic.allow(calls);
        self.traffic.await_answers(before + self.chance.random_range(calls / 5..=calls * 3 / 5));
    }

    fn kill_one(&mut self) {
        let server = self.chance.random_range(0..self.fleet.addresses.len());
        self.fleet.kill(server);
        self.fleet.revive(server);
    }

    fn end(mut self) {
        let sent = self.traffic.finish();
        println!(
            "sent after {:.0?}, with {} calls that failed and were made again",
            self.began.elapsed(),
            sent.failed
        );
        let record = Record::once_settled(&self.fleet.gate(), &self.workload.failing);
        let presses = self.resumers.finish();
        let calls = self.witness.calls();
        let (decisions, runs) = (record.decisions.len(), record.runs.len());
        println!(
            "read after {:.0?}: {decisions} decisions, {runs} runs, {} resumes, {} calls by steps; {} kills",
            self.began.elapsed(),
            record.runs.iter().map(|run| run.resumes).sum::<usize>(),
            calls.len(),
            self.fleet.kills
        );
        audit::assert_sound(&self.workload, &sent, &presses, &record, &calls);
        self.fleet.assert_no_panic();
    }
}

#[test]
fn one_server_on_sqlite_is_killed_under_load() {
    let mut trial = Trial::begin(Database::at(Place::Sqlite), 1);
    for _ in 0..trial.kills {
        trial.reach_the_middle_of(trial.workload.calls.len() / trial.kills);
        trial.kill_one();
    }
    trial.end();
}
