//! Sources that are polled. One loop leases each polled when as it comes due and asks that source's poller
//! what is new; `commit` stores the answer in one transaction.
//!
//! A poller only reads. Adding one is a file here, and an arm in `pace` and in `gather`.

mod clock;
mod commit;
mod jira;
mod mail;
pub mod mailbox;

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use tokio::sync::watch;
use tokio::task::{self, JoinSet};

use super::prelude::*;
use crate::domain::polling::{PollError, PollErrorCode};
use crate::domain::sentence::Sentence;
use crate::domain::sources::{Occurrence, SourceKind, When};
use crate::domain::time::span_in_words;
use crate::store::ledger::polls::{self, PollState};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// For each source, so that one slow server cannot hold up another source.
const POLLS_AT_ONCE: usize = 8;
/// How long a lease outlasts its poll's time limit.
const TIME_TO_COMMIT: Duration = Duration::from_secs(30);

/// One poll of one when, as its poller sees it.
pub struct Poll<'a> {
    pub app_state: &'a AppState,
    pub catalog: &'a Catalog,
    pub automation: &'a Automation,
    pub state: &'a PollState,
    pub now: Timestamp,
}

impl Poll<'_> {
    /// `None` until a poll has stored one, which is again so after an edit or switching on.
    pub fn cursor<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.state.cursor.as_ref()?.0).ok()
    }

    /// Those of `keys` that the automation has seen. The set outlives edits, and goes with the automation.
    pub async fn seen_among(&self, keys: Vec<Key>) -> Result<HashSet<Key>> {
        let automation = self.automation.id.clone();
        self.app_state.store.read(move |conn| Ok(polls::seen_among(conn, &automation, &keys)?)).await
    }
}

/// One thing a poll found. It becomes a delivery.
#[derive(Clone)]
pub struct PolledEvent {
    pub occurrence: Occurrence,
    /// The run whose marker it carried.
    pub cause: Option<RunId>,
    /// Joins the seen set when it has been decided.
    pub seen_as: Option<Key>,
    /// Why it is recorded as `MISSED` instead of going through the guards.
    pub missed: Option<Sentence>,
}

impl PolledEvent {
    pub fn of(occurrence: Occurrence) -> Self {
        Self { occurrence, cause: None, seen_as: None, missed: None }
    }
}

/// What a poll brings back. All of it is stored, or none.
#[derive(Default)]
pub struct PollResult {
    pub found: Vec<PolledEvent>,
    /// Whether one that fails to start stays unseen and stops those behind it, as `START_FAILED`.
    pub stops_at_failure: bool,
    /// Joins the seen set with no delivery, as a baseline does.
    pub seen: Vec<Key>,
    /// Replaces the cursor; `None` forgets it.
    pub cursor: Option<Value>,
    /// Why the poll did not get to the end. What it found before that still counts.
    pub stall: Option<PollError>,
    /// When to poll next, if not at the source's usual pace.
    pub next: Option<Timestamp>,
}

struct PollTiming {
    /// From the end of one poll to the next.
    every: Duration,
    time_limit: Duration,
}

fn pace(catalog: &Catalog, source: SourceKind) -> PollTiming {
    match source {
        SourceKind::Schedule => {
            PollTiming { every: Duration::from_secs(5), time_limit: Duration::from_secs(15) }
        }
        SourceKind::JiraNewIssue | SourceKind::JiraStatusChange => jira::pace(catalog),
        _ => mail::pace(catalog),
    }
}

/// An error stalls the poll, and leaves its cursor and the seen set as they were.
async fn gather(poll: &Poll<'_>) -> Result<PollResult, PollError> {
    let source = poll.state.source;
    let settings = Settings::of(poll.catalog, poll.catalog.team_of(&poll.automation.owner()));
    if let Some(switch) = settings.switched_off(source) {
        let stall = PollErrorCode::SwitchedOff.because(format!("The setting {switch} is off."));
        return Ok(PollResult { stall: Some(stall), ..PollResult::default() });
    }
    match poll.automation.whens().iter().find(|when| when.digest() == poll.state.when_digest) {
        Some(When::Mail(filters)) => mail::poll(poll, filters).await,
        Some(When::Schedule(filters)) => clock::poll(poll, filters),
        Some(When::JiraNewIssue(filters) | When::JiraStatusChange(filters)) => {
            jira::poll(poll, filters).await
        }
        _ => Err(PollErrorCode::InvalidFilters.because("Its filters can no longer be read. Set them again.")),
    }
}

impl Engine {
    pub async fn poll_sources(self: Arc<Self>, mut stop: watch::Receiver<bool>) {
        let (mut working, mut leases) = (JoinSet::new(), HashMap::<task::Id, PollState>::new());
        loop {
            match self.claim_polls(leases.values().map(|state| state.source).collect()).await {
                Ok(claimed) => leases.extend(
                    claimed
                        .into_iter()
                        .map(|state| (working.spawn(self.clone().poll(state.clone())).id(), state)),
                ),
                Err(problem) => {
                    tracing::warn!(%problem, "polls could not be claimed and will be tried again")
                }
            }
            tokio::select! {
                Some(ended) = working.join_next_with_id() => {
                    leases.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                }
                () = tokio::time::sleep(LOOK_EVERY) => {}
                _ = stop.wait_for(|stop| *stop) => break,
            }
        }
        working.shutdown().await;
        if !leases.is_empty() {
            let hand_back =
                move |conn: &mut _| Ok(leases.values().try_for_each(|state| state.release(conn))?);
            self.app_state.store.write(hand_back).await.ok();
        }
    }

    /// `busy` has the source of each poll that this server has under way.
    async fn claim_polls(&self, busy: Vec<SourceKind>) -> Result<Vec<PollState>> {
        let (store, now) = (&self.app_state.store, self.app_state.clock.now());
        let mut claimed = Vec::new();
        // Looking first keeps an idle server from writing.
        for source in store.read(move |conn| Ok(polls::sources_due(conn, now)?)).await? {
            let free = POLLS_AT_ONCE.saturating_sub(busy.iter().filter(|other| **other == source).count());
            if free > 0 {
                let until = now + pace(&*self.catalog().await?, source).time_limit + TIME_TO_COMMIT;
                claimed.extend(
                    store.write(move |conn| Ok(polls::claim(conn, source, now, until, free)?)).await?,
                );
            }
        }
        Ok(claimed)
    }

    async fn poll(self: Arc<Self>, state: PollState) {
        if let Err(problem) = self.try_poll(&state).await {
            let automation = &state.automation_id;
            tracing::warn!(%automation, %problem, "a poll was not stored and is repeated when its lease ends");
        }
    }

    async fn try_poll(&self, state: &PollState) -> Result<()> {
        let (app_state, now) = (&*self.app_state, self.app_state.clock.now());
        let catalog = self.catalog().await?;
        let Some(automation) = catalog.automations.get(&state.automation_id) else { return Ok(()) };
        let PollTiming { every, time_limit } = pace(&catalog, state.source);
        let began = app_state.clock.elapsed();
        let overdue = async {
            while app_state.clock.elapsed() < began + time_limit {
                tokio::time::sleep(LOOK_EVERY).await;
            }
            let limit = span_in_words(time_limit.as_secs());
            PollErrorCode::TimedOut.because(format!("The server did not finish answering within {limit}."))
        };
        let poll = Poll { app_state, catalog: &catalog, automation, state, now };
        let gathered = tokio::select! {
            biased;
            gathered = gather(&poll) => gathered,
            stall = overdue => Err(stall),
        };
        let unmoved = |stall| PollResult {
            cursor: state.cursor.clone().map(|cursor| cursor.0),
            stall: Some(stall),
            ..PollResult::default()
        };
        match self.store_poll(&catalog, state, gathered.unwrap_or_else(unmoved), every).await {
            Ok(()) => Ok(()),
            Err(problem) => self.store_poll(&catalog, state, unmoved(problem.into()), every).await,
        }
    }
}
