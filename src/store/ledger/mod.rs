//! The stored history: what arrived, what was decided, what ran, and who changed what.

pub(crate) mod alerts;
pub(crate) mod audit;
pub(crate) mod batch_events;
pub(crate) mod batch_lines;
pub(crate) mod budget_waits;
pub(crate) mod budgets;
pub(crate) mod bulk_jobs;
pub(crate) mod callers;
pub(crate) mod clocks;
pub(crate) mod decisions;
pub(crate) mod deliveries;
pub(crate) mod failed_runs;
pub(crate) mod heard;
pub(crate) mod history;
pub mod holds;
mod index_ranges;
pub(crate) mod item_steps;
pub(crate) mod lineages;
pub(crate) mod logs;
pub(crate) mod memory;
pub(crate) mod outbox;
pub(crate) mod overtaking;
pub mod polls;
pub(crate) mod pull_request_counts;
pub(crate) mod pull_requests;
pub(crate) mod pushes;
pub mod queue;
pub(crate) mod recent_calls;
pub(crate) mod refusals;
pub mod relay;
pub(crate) mod resumed_runs;
pub(crate) mod retention;
pub(crate) mod retries;
pub(crate) mod rewind;
pub(crate) mod run_changes;
pub(crate) mod run_hosts;
pub(crate) mod run_secrets;
pub(crate) mod run_tallies;
pub(crate) mod runs;
mod search;
pub(crate) mod spend;
pub(crate) mod start_failures;
pub(crate) mod status_comments;
pub(crate) mod streaks;
pub(crate) mod superseded;
pub(crate) mod suppressions;
pub(crate) mod tallies;
pub(crate) mod transcripts;
pub(crate) mod trimming;
#[cfg(feature = "temporal")]
pub(crate) mod turns;

use serde::Serialize;

use crate::domain::ids::{ConnectionId, TeamId};

/// Whose rows a reader may see.
#[derive(Debug, Clone)]
pub enum Visibility {
    Everything,
    Only {
        teams: Vec<TeamId>,
        connections: Vec<ConnectionId>,
        /// Their teams' repositories that the access gate closes to them.
        barred: Vec<ConnectionId>,
        /// The other teams that own any of `connections`.
        lenders: Vec<TeamId>,
    },
}

impl Visibility {
    pub fn covers(&self, team: Option<&TeamId>, connection: Option<&ConnectionId>) -> bool {
        match self {
            Self::Everything => true,
            Self::Only { barred, .. } if connection.is_some_and(|id| barred.contains(id)) => false,
            Self::Only { teams, connections, .. } => {
                team.is_some_and(|team| teams.contains(team))
                    || connection.is_some_and(|id| connections.contains(id))
            }
        }
    }
}

/// Which page to read: rows older than the one `cursor` names.
#[derive(Debug, Clone)]
pub struct PageOptions {
    pub cursor: Option<String>,
    pub limit: usize,
    /// How many rows of a large table to look through. A page that this cuts short still has a `next`.
    pub reach: Option<i64>,
}

/// How many rows a first page looks through. That takes a few hundredths of a second.
pub const SCAN_LIMIT: i64 = 10_000;

/// One page of a list, newest first.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next, older page.
    pub next: Option<String>,
}

impl PageOptions {
    /// For lists that are read from the catalog, which is in memory anyway.
    pub const WHOLE: Self = Self { cursor: None, limit: i32::MAX as usize, reach: None };

    pub fn first(limit: usize) -> Self {
        Self { cursor: None, limit, reach: None }
    }

    /// The newest rows whose ids are below `id`.
    pub fn before(id: &str, limit: usize) -> Self {
        Self { cursor: Some(id.to_owned()), ..Self::first(limit) }
    }

    /// Limits how many rows the first page looks through, so that a person sees it at once. Later pages have no limit.
    #[must_use]
    pub fn with_scan_limit(self) -> Self {
        Self { reach: self.cursor.is_none().then_some(SCAN_LIMIT), ..self }
    }

    /// Pages rows that are already newest first.
    pub fn page<T>(&self, rows: impl IntoIterator<Item = T>, id: impl Fn(&T) -> &str) -> Page<T> {
        let older = |row: &T| self.cursor.as_deref().is_none_or(|cursor| id(row) < cursor);
        let mut items: Vec<T> = rows.into_iter().filter(older).take(self.limit + 1).collect();
        let more = items.len() > self.limit;
        items.truncate(self.limit);
        Page { next: items.last().filter(|_| more).map(|last| id(last).to_owned()), items }
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }

    pub fn try_map<U, E>(self, convert: impl FnMut(T) -> Result<U, E>) -> Result<Page<U>, E> {
        Ok(Page { items: self.items.into_iter().map(convert).collect::<Result<_, _>>()?, next: self.next })
    }
}

/// Narrows a boxed query to a window, newest first, with one row to spare that says whether more follow.
macro_rules! windowed {
    ($query:ident, $table:ident, $window:expr) => {{
        if let Some(cursor) = &$window.cursor {
            $query = $query.filter($table::id.lt(cursor));
        }
        $query.order($table::id.desc()).limit($window.limit as i64 + 1)
    }};
}

/// The condition on a table's rows that `Visibility::Only` makes.
macro_rules! within {
    ($table:ident, $teams:expr, $connections:expr, $barred:expr) => {
        $crate::store::ledger::index_ranges::unindexed!($table::team_id)
            .eq_any($teams)
            .or($table::connection_id.eq_any($connections))
            .and($table::connection_id.is_null().or($table::connection_id.ne_all($barred)))
    };
}

/// Narrows a boxed query to the rows of its table that the reader may see.
macro_rules! visible {
    ($query:expr, $table:ident, $visibility:expr) => {
        match $visibility {
            Visibility::Everything => $query,
            Visibility::Only { teams, connections, barred, .. } => {
                $query.filter($crate::store::ledger::within!($table, teams, connections, barred))
            }
        }
    };
}

use {visible, windowed, within};
