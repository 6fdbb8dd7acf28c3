//! Reading a few columns of many decisions and runs at once, for backtests.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use super::index_ranges::unindexed;
use crate::domain::chain::Chain;
use crate::domain::guards::DecisionCause;
use crate::domain::keys::OwnerKey;
use crate::domain::money::Usd;
use crate::domain::outcome::Outcome;
use crate::store::prelude::*;
use crate::store::schema::{decisions, run_steps, runs};

const CHUNK: usize = 1000;

/// The outcome of a past decision, without its payload or trace.
#[derive(Queryable, Selectable)]
#[diesel(table_name = decisions)]
pub struct PastDecision {
    pub id: DecisionId,
    pub outcome: Outcome,
    pub cause: Option<Json<DecisionCause>>,
    pub reason: String,
    pub run_id: Option<RunId>,
    pub created_at: Timestamp,
    pub chain: Option<Json<Chain>>,
}

/// A past decision that passed every guard.
#[derive(Queryable, Selectable)]
#[diesel(table_name = decisions)]
pub struct PastStart {
    pub id: DecisionId,
    pub owner_key: OwnerKey,
    /// `None` if the automation only observed.
    pub run_id: Option<RunId>,
    pub created_at: Timestamp,
}

/// When a past run started and ended, and what it cost.
#[derive(Debug, Clone)]
pub struct PastRun {
    pub id: RunId,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// What its steps were charged.
    pub cost: Usd,
    /// The cost of each of those steps, with how long after the run's start it was settled.
    pub charges: Vec<(Duration, Usd)>,
}

impl PastRun {
    /// `None` until it has finished.
    pub fn lasted(&self) -> Option<Duration> {
        self.finished_at.map(|end| end.since(self.created_at))
    }
}

pub fn decisions(conn: &mut Conn, ids: &[&DecisionId]) -> QueryResult<HashMap<DecisionId, PastDecision>> {
    let mut found = HashMap::new();
    for ids in ids.chunks(CHUNK) {
        let query = decisions::table.filter(decisions::id.eq_any(ids.iter().copied()));
        let rows: Vec<PastDecision> = on!(conn, |conn| query.select(PastDecision::as_select()).load(conn))?;
        found.extend(rows.into_iter().map(|row| (row.id.clone(), row)));
    }
    Ok(found)
}

/// An automation's latest starts in a span of time, newest first.
pub fn starts(
    conn: &mut Conn,
    automation: &AutomationId,
    span: Range<Timestamp>,
    most: i64,
) -> QueryResult<Vec<PastStart>> {
    let passed = [Outcome::Started, Outcome::WouldStart];
    on!(conn, |conn| {
        decisions::table
            .filter(decisions::automation_id.eq(automation))
            .filter(
                decisions::id
                    .ge(DecisionId::floor(span.start))
                    .and(decisions::id.lt(DecisionId::floor(span.end))),
            )
            .filter(unindexed!(decisions::outcome).eq_any(&passed))
            .select(PastStart::as_select())
            .order(decisions::id.desc())
            .limit(most)
            .load(conn)
    })
}

pub fn runs(conn: &mut Conn, ids: &[&RunId]) -> QueryResult<HashMap<RunId, PastRun>> {
    let mut found: HashMap<RunId, PastRun> = HashMap::new();
    for ids in ids.chunks(CHUNK) {
        let spans = runs::table.filter(runs::id.eq_any(ids.iter().copied()));
        let spans = spans.select((runs::id, runs::created_at, runs::finished_at, runs::failed_millis));
        for (id, created_at, finished_at, failed_millis) in
            on!(conn, |conn| spans.load::<(RunId, Timestamp, Option<Timestamp>, i64)>(conn))?
        {
            // A run was not in flight between its failure and its resume.
            let finished_at =
                finished_at.map(|end| end - Duration::from_millis(failed_millis.unsigned_abs()));
            found.insert(
                id.clone(),
                PastRun { id, created_at, finished_at, cost: Usd::default(), charges: Vec::new() },
            );
        }
        let costs = run_steps::table
            .filter(run_steps::run_id.eq_any(ids.iter().copied()))
            .filter(run_steps::cost.is_not_null())
            .select((
                run_steps::run_id,
                run_steps::cost.assume_not_null(),
                run_steps::started_at,
                run_steps::finished_at,
            ));
        for (id, cost, began_at, ended_at) in
            on!(conn, |conn| costs.load::<(RunId, Usd, Timestamp, Option<Timestamp>)>(conn))?
        {
            let Some(run) = found.get_mut(&id) else { continue };
            run.cost = run.cost + cost;
            run.charges.push((ended_at.unwrap_or(began_at).since(run.created_at), cost));
        }
    }
    Ok(found)
}

/// Those of these runs that were run again, each with the run that repeats it.
pub fn run_again_as(conn: &mut Conn, ids: &[&RunId]) -> QueryResult<Vec<(RunId, RunId)>> {
    let mut found = Vec::new();
    for ids in ids.chunks(CHUNK) {
        let query = runs::table
            .filter(runs::id.eq_any(ids.iter().copied()))
            .filter(runs::run_again_as.is_not_null())
            .select((runs::id, runs::run_again_as.assume_not_null()));
        found.extend(on!(conn, |conn| query.load::<(RunId, RunId)>(conn))?);
    }
    Ok(found)
}

/// The outcome and the time of the decision that has each of these dedupe keys, if it was made before `before`.
pub fn decided_before(
    conn: &mut Conn,
    keys: &[&Key],
    before: Timestamp,
) -> QueryResult<HashMap<Key, (Outcome, Timestamp)>> {
    let mut found = HashMap::new();
    for keys in keys.chunks(CHUNK) {
        let query = decisions::table
            .filter(decisions::dedupe_key.eq_any(keys.iter().copied()))
            .filter(decisions::created_at.lt(before))
            .select((decisions::dedupe_key.assume_not_null(), decisions::created_at, decisions::outcome));
        let rows: Vec<(Key, Timestamp, Outcome)> = on!(conn, |conn| query.load(conn))?;
        found.extend(rows.into_iter().map(|(key, at, outcome)| (key, (outcome, at))));
    }
    Ok(found)
}

/// A team's latest finished runs of a template. With no team, the platform's.
pub fn finished(
    conn: &mut Conn,
    template: &TemplateId,
    team: Option<&TeamId>,
    automation: Option<&AutomationId>,
    since: Timestamp,
    most: i64,
) -> QueryResult<Vec<RunId>> {
    on!(conn, |conn| {
        let mut query = runs::table
            .filter(runs::id.ge(RunId::floor(since)))
            .filter(runs::template_id.eq(template).and(runs::finished_at.is_not_null()))
            .select(runs::id)
            .into_boxed();
        if let Some(automation) = automation {
            query = query.filter(runs::automation_id.eq(automation));
        }
        query = match (team, automation) {
            (Some(team), Some(_)) => query.filter(unindexed!(runs::team_id).eq(team)),
            (Some(team), None) => query.filter(runs::team_id.eq(team)),
            (None, _) => query.filter(runs::team_id.is_null()),
        };
        query.order(runs::id.desc()).limit(most).load(conn)
    })
}
