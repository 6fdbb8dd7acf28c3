//! The pull requests that a draft would have lost, because it would not have started the runs that opened them.

use std::collections::HashMap;

use serde::Serialize;

use crate::domain::pull_requests::PullRequestStatus;
use crate::domain::time::DAY;
use crate::engine::prelude::*;
use crate::store::QueryResult;
use crate::store::ledger::history;
use crate::store::ledger::pull_requests::OpenedPullRequest;
use crate::store::ledger::pushes::Push;

/// How near in time another run for the same scope must be, to be taken for one that may have done the same work.
pub(super) const STAND_IN_WITHIN: Duration = DAY;
/// How many times in a row Run again is followed from a run.
const MAX_REPEATS: usize = 10;

/// A pull request that a real run had a part in.
#[derive(Debug, Clone)]
pub struct Contribution {
    pull_request: OpenedPullRequest,
    /// Why it might exist without that run. `None` if the run opened it.
    doubt: Option<Doubt>,
}

/// Why it cannot be told whether a pull request would have been lost. The first that applies is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(rename = "PullRequestDoubt")]
pub enum Doubt {
    /// Its run's event could not be tried.
    EventNotTried,
    /// Its run would not have started, but one for a neighbouring event of the same scope would, or is still held.
    AnotherRun,
    /// It was opened by Run again, of a run that would not have started.
    RunAgain,
    /// A run that pushed to it later would not have started.
    FollowUp,
    /// Its run would have started with another template or other inputs.
    OtherWork,
}

/// What would have become of a real run's event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RunFate {
    /// It starts, at once or after being held.
    Starts {
        is_same_work: bool,
    },
    Dropped {
        has_stand_in: bool,
    },
    NotTried,
}

#[derive(Debug)]
pub struct Loss {
    pub pull_request: OpenedPullRequest,
    /// `None` if it would not have been opened.
    pub doubt: Option<Doubt>,
}

/// A repository, and the number of a pull request in it.
type PullRequestKey = (ConnectionId, i64);

#[derive(Debug, Default)]
pub struct Losses {
    /// Whether any real run of the period had a part in a pull request that was merged.
    pub has_merged: bool,
    found: HashMap<PullRequestKey, Loss>,
    /// The pull requests that are lost unless a run for their scope is still to come, with their events' times.
    by_scope: HashMap<Key, Vec<(Timestamp, PullRequestKey)>>,
}

/// What each of these runs had a part in, by itself or through Run again.
pub(super) fn contributions(
    conn: &mut Conn,
    runs: &[&RunId],
) -> QueryResult<HashMap<RunId, Vec<Contribution>>> {
    let mut origins: HashMap<RunId, RunId> =
        runs.iter().map(|run| ((*run).clone(), (*run).clone())).collect();
    let mut found = HashMap::<RunId, Vec<Contribution>>::new();
    for repeats in 0..=MAX_REPEATS {
        if origins.is_empty() {
            break;
        }
        let ids = Vec::from_iter(origins.keys());
        for (push, pull_request) in Push::by(conn, &ids)? {
            let doubt = if push.is_follow_up {
                Some(Doubt::FollowUp)
            } else {
                (repeats > 0).then_some(Doubt::RunAgain)
            };
            if let Some(origin) = origins.get(&push.run_id) {
                found.entry(origin.clone()).or_default().push(Contribution { pull_request, doubt });
            }
        }
        let repeated = history::run_again_as(conn, &ids)?;
        origins =
            repeated.into_iter().filter_map(|(run, later)| Some((later, origins.remove(&run)?))).collect();
    }
    Ok(found)
}

impl Losses {
    /// `scope` is the event's scope and time, if it reached the guards.
    pub(super) fn weigh(
        &mut self,
        contributions: &[Contribution],
        fate: RunFate,
        scope: Option<(&Key, Timestamp)>,
    ) {
        for Contribution { pull_request, doubt } in contributions {
            let is_merged = pull_request.status == PullRequestStatus::Merged;
            self.has_merged |= is_merged;
            let doubt = match fate {
                _ if pull_request.status == PullRequestStatus::Closed => continue,
                RunFate::Starts { is_same_work: true } => continue,
                RunFate::Starts { is_same_work: false } => Some(Doubt::OtherWork),
                RunFate::NotTried => Some(Doubt::EventNotTried),
                RunFate::Dropped { has_stand_in } => doubt.or(has_stand_in.then_some(Doubt::AnotherRun)),
            };
            let id = (pull_request.repository_id.clone(), pull_request.number);
            if let Some((scope, at)) = scope.filter(|_| doubt.is_none()) {
                self.by_scope.entry(scope.clone()).or_default().push((at, id.clone()));
            }
            let loss =
                self.found.entry(id).or_insert_with(|| Loss { pull_request: pull_request.clone(), doubt });
            loss.doubt = loss.doubt.min(doubt);
        }
    }

    /// A run that never happened would have started for an event of this scope, or still may.
    pub(super) fn note_stand_in(&mut self, scope: &Key, at: Timestamp) {
        for (lost_at, id) in self.by_scope.remove(scope).unwrap_or_default() {
            if let Some(loss) = self.found.get_mut(&id).filter(|_| lost_at.distance(at) <= STAND_IN_WITHIN) {
                loss.doubt = Some(Doubt::AnotherRun);
            }
        }
    }

    /// Those that were merged come first, and of those the ones that are surely lost. Then the newest come first.
    /// One that is not merged is listed only if it is surely lost.
    pub fn listed(&self) -> Vec<&Loss> {
        let mut losses =
            Vec::from_iter(self.found.values().filter(|loss| loss.is_merged() || loss.doubt.is_none()));
        losses.sort_by_key(|loss| {
            let pull = &loss.pull_request;
            (!loss.is_merged(), loss.doubt.is_some(), std::cmp::Reverse((pull.opened_at, pull.number)))
        });
        losses
    }

    fn count(&self, is_counted: impl Fn(&Loss) -> bool) -> i64 {
        self.found.values().filter(|loss| is_counted(loss)).count() as i64
    }

    pub fn merged(&self) -> i64 {
        self.count(|loss| loss.is_merged() && loss.doubt.is_none())
    }

    pub fn doubtful(&self) -> i64 {
        self.count(|loss| loss.is_merged() && loss.doubt.is_some())
    }

    /// Those that are lost, and that may yet be merged or may have been.
    pub fn undecided(&self) -> i64 {
        self.count(|loss| !loss.is_merged() && loss.doubt.is_none())
    }
}

impl Loss {
    fn is_merged(&self) -> bool {
        self.pull_request.status == PullRequestStatus::Merged
    }
}
