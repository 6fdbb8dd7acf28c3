//! The requests that wait on this server. They share their looks at the database, so a run on any server can answer
//! them, and none of them holds a connection.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::{broadcast, watch};
use tokio::time::Instant;

use super::{AwaitedResponse, GRACE};
use crate::domain::response::{Response, may_respond_in_time};
use crate::engine::prelude::*;
use crate::store::ledger::callers::{self, Resend};
use crate::store::{Batches, QueryResult, Store};

/// Further callers get the usual answer at once.
const MAX_WAITING: usize = 512;
const MAX_WAITING_AT_ENDPOINT: usize = 128;
const LOOK_EVERY: Duration = Duration::from_millis(40);
/// How long a request whose time is up waits for storage to record that it leaves.
const TIME_TO_LEAVE: Duration = Duration::from_millis(300);

/// What one request asks of storage.
struct Look {
    delivery: DeliveryId,
    runs: Vec<RunId>,
    until: Timestamp,
}

/// What it learns.
enum Sighting {
    Response(Response),
    NotYet,
    NoneInTime,
}

pub struct WaitingCallers {
    app_state: Arc<AppState>,
    places: Mutex<HashMap<EndpointId, usize>>,
    looks: Batches<Arc<Look>, Sighting>,
    /// Looks are timed from this, so that all requests look at the same moments.
    began: Instant,
    stopping: watch::Sender<bool>,
}

/// One of the limited places to wait in.
struct Place<'a> {
    places: &'a Mutex<HashMap<EndpointId, usize>>,
    endpoint: &'a EndpointId,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut places = self.places.lock();
        if let Some(taken) = places.remove(self.endpoint).filter(|taken| *taken > 1) {
            places.insert(self.endpoint.clone(), taken - 1);
        }
    }
}

/// A request that storage counts as waiting. If it is dropped with its connection, it is taken out of that count.
struct Counted {
    store: Store,
    delivery: Option<DeliveryId>,
}

impl Counted {
    /// The write goes on by itself, however long the request waits for it.
    fn leave(&mut self) -> Option<tokio::task::JoinHandle<Result<Option<Response>>>> {
        let (store, delivery) = (self.store.clone(), self.delivery.take()?);
        let leave = async move { store.write(move |conn| Ok(callers::leave(conn, &delivery)?)).await };
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(leave))
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        drop(self.leave());
    }
}

fn look_at_all(conn: &mut Conn, looks: &[Arc<Look>]) -> QueryResult<Vec<Sighting>> {
    let states = callers::run_states(conn, &Vec::from_iter(looks.iter().flat_map(|look| &look.runs)))?;
    let given = callers::given(conn, &Vec::from_iter(looks.iter().map(|look| &look.delivery)))?;
    let sighting = |look: &Arc<Look>| {
        let mut states = look.runs.iter().filter_map(|run| states.get(run));
        match given.get(&look.delivery) {
            Some(response) => Sighting::Response(response.clone()),
            None if states
                .any(|&(status, cause, until)| may_respond_in_time(status, cause, until, look.until)) =>
            {
                Sighting::NotYet
            }
            None => Sighting::NoneInTime,
        }
    };
    Ok(looks.iter().map(sighting).collect())
}

/// Ends when a step of this process has responded to the call, or may have.
async fn hint_of(hints: &mut broadcast::Receiver<DeliveryId>, delivery: &DeliveryId) {
    while hints.recv().await.is_ok_and(|hinted| hinted != *delivery) {}
}

impl AwaitedResponse {
    pub fn is_resend(&self) -> bool {
        self.counted_in.is_none()
    }
}

impl WaitingCallers {
    pub fn start(app_state: Arc<AppState>) -> Self {
        let store = app_state.store.clone();
        let looks = Batches::start(move |looks: Vec<Arc<Look>>| {
            let store = store.clone();
            async move { store.read(move |conn| Ok(look_at_all(conn, &looks)?)).await }
        });
        Self {
            app_state,
            places: Mutex::default(),
            looks,
            began: Instant::now(),
            stopping: watch::Sender::new(false),
        }
    }

    /// For a server that is stopping: everyone who waits, or is about to, gets the usual answer.
    pub fn release_all(&self) {
        self.stopping.send_replace(true);
    }

    /// Waits for a run's response. `None` means that the caller gets the usual answer. The call is stored whatever
    /// happens here, so a failure of storage only ends the wait.
    pub async fn wait(&self, endpoint: &EndpointId, awaited: AwaitedResponse) -> Option<Response> {
        let AwaitedResponse { counted_in, runs, until } = awaited;
        let AppState { store, clock, .. } = &*self.app_state;
        let (mut hints, now) = (store.responded().subscribe(), clock.now());
        let deadline = clock.elapsed() + until.since(now);
        let delivery = match counted_in {
            Some(delivery) => delivery,
            None => {
                let run = runs.first()?.clone();
                let resend = store.write(move |conn| Ok(callers::resend(conn, &run, until + GRACE, now)?));
                match tokio::time::timeout(until.since(now) + TIME_TO_LEAVE, resend).await.ok()?.ok()? {
                    Resend::Answered(response) => return Some(response),
                    Resend::Waits(delivery) => delivery,
                    Resend::NotAnswerable => return None,
                }
            }
        };
        let mut counted = Counted { store: store.clone(), delivery: Some(delivery.clone()) };
        if let Some(_place) = self.take_place(endpoint) {
            let mut stopping = self.stopping.subscribe();
            let response = tokio::select! {
                response = self.watch(Arc::new(Look { delivery, runs, until }), &mut hints) => response,
                () = self.passing_of(deadline) => None,
                _ = stopping.wait_for(|stopping| *stopping) => None,
            };
            if response.is_some() {
                counted.delivery = None;
                return response;
            }
        }
        tokio::time::timeout(TIME_TO_LEAVE, counted.leave()?).await.ok()?.ok()?.ok()?
    }

    fn take_place<'a>(&'a self, endpoint: &'a EndpointId) -> Option<Place<'a>> {
        let mut places = self.places.lock();
        let taken = places.get(endpoint).copied().unwrap_or(0);
        if taken >= MAX_WAITING_AT_ENDPOINT || places.values().sum::<usize>() >= MAX_WAITING {
            return None;
        }
        places.insert(endpoint.clone(), taken + 1);
        Some(Place { places: &self.places, endpoint })
    }

    /// Looks until there is a response, or none is to be expected.
    async fn watch(&self, look: Arc<Look>, hints: &mut broadcast::Receiver<DeliveryId>) -> Option<Response> {
        loop {
            tokio::select! {
                () = self.next_look() => {}
                () = hint_of(hints, &look.delivery) => {}
            }
            match self.looks.ask(look.clone()).await {
                Ok(Sighting::Response(response)) => return Some(response),
                Ok(Sighting::NoneInTime) => return None,
                Ok(Sighting::NotYet) | Err(_) => {}
            }
        }
    }

    async fn next_look(&self) {
        let into_period = self.began.elapsed().as_micros() % LOOK_EVERY.as_micros();
        tokio::time::sleep(LOOK_EVERY - Duration::from_micros(into_period as u64)).await;
    }

    /// Ends when `Clock::elapsed` has reached the deadline.
    async fn passing_of(&self, deadline: Duration) {
        while self.app_state.clock.elapsed() < deadline {
            self.next_look().await;
        }
    }
}
