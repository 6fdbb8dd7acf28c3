//! The runs whose steps are being retried, by the origin that they wait for. It is all kept in their queue rows, so
//! it ends with the run.

use diesel::dsl::{count_star, exists, min};

use super::alerts::{Alert, AlertKind};
use super::index_ranges::unindexed;
use super::queue::Lane;
use super::runs::RunStep;
use crate::domain::steps::back_off::{BackOff, Outage, probe_interval};
use crate::store::prelude::*;
use crate::store::schema::{alerts, open_runs};

/// When an origin last answered a run.
#[derive(Debug, Clone, Copy)]
pub struct Answered {
    pub at: Timestamp,
    /// When it last answered one that it had kept failing. Only that wakes a run that fails alone.
    pub recovered_at: Option<Timestamp>,
}

/// The runs of one automation that are retrying at one origin.
#[derive(Debug, Clone, Queryable)]
pub struct RetryingGroup {
    pub automation_id: AutomationId,
    pub origin: Option<String>,
    pub runs: i64,
    /// When the first of them began to fail.
    pub since: Option<Timestamp>,
}

impl RunStep {
    /// Forgets the step's failed attempts, so that it has all of its `retry` again.
    pub fn renew_retries(&mut self) {
        let state = &mut self.state.0;
        (state.earlier_attempts, state.back_off, state.interruptions) = (self.attempts, None, 0);
    }
}

/// Records what the run waits for, or with `None` that it is not retrying.
pub fn save(conn: &mut Conn, run: &RunId, back_off: Option<&BackOff>) -> QueryResult<()> {
    let change = diesel::update(open_runs::table.find(run)).set((
        open_runs::retry_since.eq(back_off.map(|back_off| back_off.since)),
        open_runs::retry_origin.eq(back_off.and_then(|back_off| back_off.origin.as_deref())),
        open_runs::retry_failed_at.eq(back_off.map(|back_off| back_off.failed_at)),
        open_runs::retry_not_before.eq(back_off.map(|back_off| back_off.not_before)),
        open_runs::retry_may_probe.eq(back_off.is_some_and(|back_off| back_off.may_probe)),
        open_runs::retry_fails_alone.eq(back_off.is_some_and(|back_off| back_off.fails_alone)),
        open_runs::retry_woken.eq(false),
    ));
    on!(conn, |conn| change.execute(conn).map(drop))
}

/// Has the `RETRYING` alert count the run. It keeps its own times of asking, so it is neither probed nor woken.
pub fn save_outage(conn: &mut Conn, run: &RunId, outage: &Outage) -> QueryResult<()> {
    let change = diesel::update(open_runs::table.find(run))
        .set((open_runs::retry_since.eq(outage.since), open_runs::retry_origin.eq(outage.origin.as_deref())));
    on!(conn, |conn| change.execute(conn).map(drop))
}

pub fn was_woken(conn: &mut Conn, run: &RunId) -> QueryResult<bool> {
    let woken = open_runs::table.find(run).filter(open_runs::retry_woken);
    on!(conn, |conn| diesel::select(exists(woken)).get_result(conn))
}

pub fn others_waiting(conn: &mut Conn, origin: &str, run: &RunId) -> QueryResult<i64> {
    let others =
        open_runs::table.filter(open_runs::retry_origin.eq(origin)).filter(open_runs::run_id.ne(run));
    on!(conn, |conn| others.count().get_result(conn))
}

/// Each origin that runs wait for, with their number.
pub fn origins(conn: &mut Conn) -> QueryResult<Vec<(String, i64)>> {
    let query = open_runs::table
        .filter(open_runs::retry_origin.is_not_null())
        .group_by(open_runs::retry_origin)
        .select((open_runs::retry_origin, count_star()));
    let counted: Vec<(Option<String>, i64)> = on!(conn, |conn| query.load(conn))?;
    Ok(counted.into_iter().filter_map(|(origin, runs)| Some((origin?, runs))).collect())
}

/// The runs that sleep until their next attempt at the origin, and may make it now.
macro_rules! sleeping {
    ($origin:expr, $now:expr) => {
        open_runs::table
            .filter(open_runs::retry_origin.eq($origin))
            .filter(unindexed!(open_runs::lane).eq(Lane::Light))
            .filter(open_runs::leased.eq(false))
            .filter(open_runs::due_at.gt($now))
            .filter(open_runs::retry_not_before.le($now))
    };
}

/// How many runs were woken for the origin and have yet to end that attempt.
pub fn awake(conn: &mut Conn, origin: &str) -> QueryResult<i64> {
    let woken = open_runs::table
        .filter(open_runs::retry_origin.eq(origin))
        .filter(open_runs::retry_woken)
        .filter(open_runs::lane.ne_all([Lane::Paused, Lane::PausedHeavy]));
    on!(conn, |conn| woken.count().get_result(conn))
}

/// The oldest runs that have not been tried since their origin answered.
pub fn to_wake(
    conn: &mut Conn,
    origin: &str,
    answered: Answered,
    now: Timestamp,
    most: i64,
) -> QueryResult<Vec<RunId>> {
    let with_others = open_runs::retry_fails_alone.eq(false).and(open_runs::retry_failed_at.lt(answered.at));
    let query = sleeping!(origin, now)
        .filter(with_others.or(open_runs::retry_failed_at.lt(answered.recovered_at)))
        .order(open_runs::created_at)
        .limit(most)
        .select(open_runs::run_id);
    on!(conn, |conn| query.load(conn))
}

/// The run that has gone longest without an attempt, if it is time for a probe among those that do or do not fail alone.
pub fn to_probe(
    conn: &mut Conn,
    origin: &str,
    fails_alone: bool,
    now: Timestamp,
) -> QueryResult<Option<RunId>> {
    let interval = probe_interval(fails_alone);
    // A probe far ahead was made under a clock that has since been put back.
    let probed = open_runs::table
        .filter(open_runs::retry_origin.eq(origin))
        .filter(open_runs::retry_fails_alone.eq(fails_alone))
        .filter(open_runs::retry_probed_at.gt(now - interval))
        .filter(open_runs::retry_probed_at.lt(now + interval));
    if on!(conn, |conn| diesel::select(exists(probed)).get_result(conn))? {
        return Ok(None);
    }
    let query = sleeping!(origin, now)
        .filter(open_runs::retry_fails_alone.eq(fails_alone))
        .filter(open_runs::retry_may_probe)
        .filter(open_runs::retry_failed_at.le(now - interval))
        .order(open_runs::retry_failed_at)
        .select(open_runs::run_id);
    on!(conn, |conn| query.first(conn).optional())
}

/// Makes the runs due. Raising the fence is what has Temporal's relay signal their sleeping workflows.
pub fn wake(conn: &mut Conn, runs: &[RunId], now: Timestamp) -> QueryResult<()> {
    let asleep = open_runs::table.filter(open_runs::run_id.eq_any(runs)).filter(open_runs::leased.eq(false));
    let change = diesel::update(asleep.filter(open_runs::due_at.gt(now))).set((
        open_runs::due_at.eq(open_runs::created_at),
        open_runs::fence.eq(open_runs::fence + 1),
        open_runs::retry_woken.eq(true),
    ));
    on!(conn, |conn| change.execute(conn))?;
    // A run that was made under a clock that ran ahead has its time of making in the future.
    let ahead = open_runs::table.filter(open_runs::run_id.eq_any(runs)).filter(open_runs::leased.eq(false));
    let change = diesel::update(ahead.filter(open_runs::due_at.gt(now))).set(open_runs::due_at.eq(now));
    on!(conn, |conn| change.execute(conn).map(drop))
}

/// Makes the run due as `wake` does, to learn whether its origin is back.
pub fn probe(conn: &mut Conn, run: &RunId, now: Timestamp) -> QueryResult<()> {
    let asleep = open_runs::table.find(run).filter(open_runs::leased.eq(false));
    let change = diesel::update(asleep.filter(open_runs::due_at.gt(now))).set((
        open_runs::due_at.eq(now),
        open_runs::fence.eq(open_runs::fence + 1),
        open_runs::retry_probed_at.eq(now),
    ));
    on!(conn, |conn| change.execute(conn).map(drop))
}

pub fn groups(conn: &mut Conn) -> QueryResult<Vec<RetryingGroup>> {
    let query = open_runs::table
        .filter(open_runs::retry_since.is_not_null())
        .group_by((open_runs::automation_id, open_runs::retry_origin))
        .select((
            open_runs::automation_id,
            open_runs::retry_origin,
            count_star(),
            min(open_runs::retry_since),
        ));
    on!(conn, |conn| query.load(conn))
}

/// The `RETRYING` alerts that have not been cleared, those that a person dismissed included.
pub fn standing_alerts(conn: &mut Conn) -> QueryResult<Vec<Alert>> {
    let kind = AlertKind::Retrying;
    // Their keys start with the kind and `|`, and `}` is the character after that.
    let query = alerts::table.filter(alerts::key.between(format!("{kind}|"), format!("{kind}}}")));
    on!(conn, |conn| query.load(conn))
}
