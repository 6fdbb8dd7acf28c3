//! The hosts that each command of a run asked its proxy for. Only the run's worker writes them.

use super::retention::BATCH;
use crate::domain::hosts::contacts::HostLog;
use crate::store::prelude::*;
use crate::store::schema::run_hosts;

pub fn of_run(conn: &mut Conn, run: &RunId) -> QueryResult<Vec<(CommandId, HostLog)>> {
    let query = run_hosts::table
        .filter(run_hosts::run_id.eq(run))
        .order(run_hosts::command_id)
        .select((run_hosts::command_id, run_hosts::contacts));
    let rows: Vec<(CommandId, Json<HostLog>)> = on!(conn, |conn| query.load(conn))?;
    Ok(rows.into_iter().map(|(command, log)| (command, log.0)).collect())
}

pub fn of_command(conn: &mut Conn, run: &RunId, command: &CommandId) -> QueryResult<HostLog> {
    Ok(of_run(conn, run)?.into_iter().find(|(id, _)| id == command).map(|(_, log)| log).unwrap_or_default())
}

pub fn save(conn: &mut Conn, run: &RunId, command: &CommandId, log: HostLog) -> QueryResult<()> {
    let log = Json(log);
    let row = (run_hosts::run_id.eq(run), run_hosts::command_id.eq(command), run_hosts::contacts.eq(&log));
    let upsert =
        diesel::insert_into(run_hosts::table).values(row).on_conflict(run_hosts::table.primary_key());
    on!(conn, |conn| upsert.do_update().set(run_hosts::contacts.eq(&log)).execute(conn).map(drop))
}

/// Deletes those of a batch of runs that were made before the cutoff, and says how many rows went.
pub fn prune(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    let old = run_hosts::table.filter(run_hosts::run_id.lt(RunId::floor(cutoff))).select(run_hosts::run_id);
    on!(conn, |conn| {
        let runs: Vec<RunId> = old.limit(BATCH as i64).load(conn)?;
        diesel::delete(run_hosts::table.filter(run_hosts::run_id.eq_any(runs))).execute(conn)
    })
}
