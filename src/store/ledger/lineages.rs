//! Reads all the decisions of many events at once, and their runs.

use std::collections::BTreeSet;

use crate::domain::guards::DecisionCause;
use crate::domain::outcome::{Outcome, RunStatus};
use crate::domain::problem::Code;
use crate::domain::runs::WaitingFor;
use crate::domain::status::{DecisionState, Lineages, RunState};
use crate::store::prelude::*;
use crate::store::schema::{decisions, runs};

/// Keeps a statement under both databases' limits on parameters.
const CHUNK: usize = 1000;

#[derive(Queryable, Selectable)]
#[diesel(table_name = decisions)]
struct DecisionRow {
    id: DecisionId,
    first_id: Option<DecisionId>,
    automation_id: AutomationId,
    automation_name: String,
    delivery_id: Option<DeliveryId>,
    team_id: Option<TeamId>,
    connection_id: Option<ConnectionId>,
    outcome: Outcome,
    code: Option<Code>,
    cause: Option<Json<DecisionCause>>,
    reason: String,
    run_id: Option<RunId>,
    retried_at: Option<Timestamp>,
    created_at: Timestamp,
}

impl From<DecisionRow> for DecisionState {
    fn from(row: DecisionRow) -> Self {
        Self {
            first_id: row.first_id.unwrap_or_else(|| row.id.clone()),
            id: row.id,
            automation_id: row.automation_id,
            automation_name: row.automation_name,
            delivery_id: row.delivery_id,
            team_id: row.team_id,
            connection_id: row.connection_id,
            outcome: row.outcome,
            code: row.code,
            cause: row.cause.map(|cause| cause.0),
            reason: row.reason,
            run_id: row.run_id,
            retried_at: row.retried_at,
            created_at: row.created_at,
        }
    }
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = runs)]
struct RunRow {
    id: RunId,
    status: RunStatus,
    error: Option<String>,
    waiting_for: Option<WaitingFor>,
    run_again_as: Option<RunId>,
    team_id: Option<TeamId>,
    connection_id: Option<ConnectionId>,
    created_at: Timestamp,
}

/// The decisions of the events that these decisions are about, without their runs.
pub fn load<'a>(conn: &mut Conn, ids: impl IntoIterator<Item = &'a DecisionId>) -> QueryResult<Lineages> {
    let (ids, mut lineages) = (Vec::from_iter(BTreeSet::from_iter(ids)), Lineages::default());
    add_by_id(conn, &ids, &mut lineages)?;
    // Most decisions are their event's only one. One that has expired may have been the first of several.
    let first_of_several = |id: &&DecisionId| match lineages.decision(id) {
        Some(only) if only.first_id == only.id && only.retried_at.is_none() => None,
        Some(decision) => Some(decision.first_id.clone()),
        None => Some((*id).clone()),
    };
    let firsts = BTreeSet::from_iter(ids.iter().filter_map(first_of_several));
    let unread = firsts.iter().filter(|first| ids.binary_search(first).is_err());
    add_by_id(conn, &Vec::from_iter(unread), &mut lineages)?;
    for firsts in Vec::from_iter(firsts).chunks(CHUNK) {
        let query = decisions::table.filter(decisions::first_id.eq_any(firsts));
        let rows: Vec<DecisionRow> = on!(conn, |conn| query.select(DecisionRow::as_select()).load(conn))?;
        rows.into_iter().for_each(|row| lineages.add(row.into()));
    }
    Ok(lineages)
}

fn add_by_id(conn: &mut Conn, ids: &[&DecisionId], lineages: &mut Lineages) -> QueryResult<()> {
    for ids in ids.chunks(CHUNK) {
        let query = decisions::table.filter(decisions::id.eq_any(ids.iter().copied()));
        let rows: Vec<DecisionRow> = on!(conn, |conn| query.select(DecisionRow::as_select()).load(conn))?;
        rows.into_iter().for_each(|row| lineages.add(row.into()));
    }
    Ok(())
}

/// Adds the runs that do these decisions' work, and those that Run again made of them.
pub fn add_runs(conn: &mut Conn, lineages: &mut Lineages) -> QueryResult<()> {
    let mut wanted = Vec::from_iter(lineages.all().filter_map(DecisionState::responsible_run).cloned());
    while !wanted.is_empty() {
        let query = runs::table.filter(runs::id.eq_any(wanted.split_off(wanted.len().saturating_sub(CHUNK))));
        let rows: Vec<RunRow> = on!(conn, |conn| query.select(RunRow::as_select()).load(conn))?;
        for RunRow { id, status, error, waiting_for, run_again_as, team_id, connection_id, created_at } in
            rows
        {
            wanted.extend(run_again_as.clone());
            let run =
                RunState { id, status, error, waiting_for, run_again_as, team_id, connection_id, created_at };
            lineages.runs.insert(run.id.clone(), run);
        }
    }
    Ok(())
}

/// An automation's decisions about a delivery whose event has no identity.
pub fn without_identity(
    conn: &mut Conn,
    delivery: &DeliveryId,
    automation: &AutomationId,
) -> QueryResult<Vec<DecisionId>> {
    let query = decisions::table
        .filter(decisions::dedupe_key.is_null())
        .filter(decisions::delivery_id.eq(delivery))
        .filter(decisions::run_again_of.is_null())
        .select((decisions::id, decisions::automation_id));
    let rows: Vec<(DecisionId, AutomationId)> = on!(conn, |conn| query.load(conn))?;
    Ok(rows.into_iter().filter(|(_, by)| by == automation).map(|(id, _)| id).collect())
}

/// The decisions that have or had this dedupe key, and whose deliveries arrived between two times.
pub fn with_identity_between(
    conn: &mut Conn,
    key: &Key,
    (from, until): (Timestamp, Timestamp),
) -> QueryResult<Vec<DecisionId>> {
    // A key that was given up is followed by a tilde and the id of its decision, which is no older than the delivery.
    let given_up = |id: &str| format!("{key}~{id}");
    let had_it = decisions::dedupe_key.between(given_up(DecisionId::floor(from).as_str()), given_up("~"));
    let query = decisions::table
        .filter(decisions::dedupe_key.eq(key).or(had_it))
        .filter(decisions::delivery_id.between(DeliveryId::floor(from), DeliveryId::floor(until)))
        .select(decisions::id);
    on!(conn, |conn| query.load(conn))
}

/// Makes these decisions part of the lineage that begins with `first`.
pub fn join(conn: &mut Conn, ids: &[&DecisionId], first: &DecisionId) -> QueryResult<()> {
    for ids in ids.chunks(CHUNK) {
        let change = diesel::update(decisions::table.filter(decisions::id.eq_any(ids.iter().copied())));
        on!(conn, |conn| change.set(decisions::first_id.eq(first)).execute(conn))?;
    }
    Ok(())
}
