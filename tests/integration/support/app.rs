//! The real server in this process, on a clock that moves only when told.

use std::sync::Arc;
use std::time::Duration;

use sluicegate::app::{App, Config};
use sluicegate::domain::time::Clock;
use sluicegate::engine::Engine;
use sluicegate::store::ledger::polls;

use super::background::Background;
use super::cast::Cast;
use super::{Database, Gate, block_on, eventually};

const START: &str = "2026-03-10T12:00:00Z";

pub struct TestApp {
    gate: Gate,
    pub engine: Arc<Engine>,
    server: Background,
    pub database: Arc<Database>,
}

impl TestApp {
    pub fn start() -> Self {
        Self::start_at(START)
    }

    pub fn start_at(time: &str) -> Self {
        Self::serve(Arc::new(Database::migrated()), Clock::stopped(time.parse().unwrap()), None)
    }

    pub fn serve(database: Arc<Database>, clock: Clock, cast: Option<Cast>) -> Self {
        let listen = "127.0.0.1:0".to_owned();
        let config = Config { storage: database.storage(), listen, public_url: None, clock };
        Self::configured(config, database, cast)
    }

    /// `url` stays the server's own socket, wherever the public URL leads.
    pub fn published(listen: &str, public_url: &str) -> Self {
        let (database, clock) = (Arc::new(Database::migrated()), Clock::stopped(START.parse().unwrap()));
        let (listen, public_url) = (listen.to_owned(), Some(public_url.to_owned()));
        Self::configured(Config { storage: database.storage(), listen, public_url, clock }, database, None)
    }

    fn configured(config: Config, database: Arc<Database>, cast: Option<Cast>) -> Self {
        let clock = config.clock.clone();
        let (server, (engine, address)) = Background::start(async move || {
            let app = App::start(config).await.unwrap();
            ((app.engine.clone(), app.address), app.stop())
        });
        let cast = cast.unwrap_or_else(|| Cast::seed(&engine.app_state));
        Self { gate: Gate { url: format!("http://{address}"), cast, clock }, engine, server, database }
    }

    /// A second server on the same database and clock.
    pub fn replica(&self) -> Self {
        Self::serve(self.database.clone(), self.clock.clone(), Some(self.cast.clone()))
    }

    /// Lets steps in progress end, then serves again on a new port.
    pub fn restart(&mut self) {
        self.restart_after(Duration::ZERO);
    }

    pub fn restart_after(&mut self, downtime: Duration) {
        let clock = self.clock.clone();
        self.restart_around(|| clock.advance(downtime));
    }

    /// Does `meanwhile` while no server runs.
    pub fn restart_around(&mut self, meanwhile: impl FnOnce()) {
        self.server.stop();
        meanwhile();
        // A child that another test is spawning holds a copy of every open file until it has started.
        if let Ok(lock) = std::fs::File::open(self.database.directory().join("server.lock")) {
            lock.lock().and_then(|()| lock.unlock()).unwrap();
        }
        *self = self.replica();
    }

    /// Moves the clock once every run has finished, so that no lease lapses by accident.
    pub fn advance(&self, by: Duration) {
        self.settle();
        self.advance_with_runs_open(by);
    }

    /// Waits until no poll is due or under way.
    pub fn polled(&self) {
        eventually("every poll to end", || {
            let next = block_on(self.engine.app_state.store.read(|conn| Ok(polls::next_due(conn)?))).unwrap();
            next.is_none_or(|next| next > self.clock.now()).then_some(())
        });
    }

    /// Moves the clock between polls, and waits for those that come due.
    pub fn poll_after(&self, by: Duration) {
        self.polled();
        self.advance(by);
        self.polled();
    }

    pub fn advance_with_runs_open(&self, by: Duration) {
        self.clock.advance(by);
        self.engine.app_state.store.work_queued().notify_one();
    }
}

impl std::ops::Deref for TestApp {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}
