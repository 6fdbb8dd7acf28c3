//! Reading a part of a run's steps, since a run that goes through a list can have thousands.

use diesel::dsl::exists;

use super::runs::RunStep;
use crate::domain::money::Usd;
use crate::domain::steps::route::current_positions;
use crate::domain::steps::{StepKind, Steps};
use crate::store::prelude::*;
use crate::store::schema::run_steps;

/// Whether the run has come to a `control.each` step.
pub fn has_list(conn: &mut Conn, run: &RunId) -> QueryResult<bool> {
    let visits =
        run_steps::table.filter(run_steps::run_id.eq(run)).filter(run_steps::kind.eq(StepKind::Each));
    on!(conn, |conn| diesel::select(exists(visits)).get_result(conn))
}

/// The run's records without those of items that are long over, and how many it has in all.
pub fn current(conn: &mut Conn, run: &RunId, steps: &Steps) -> QueryResult<(Vec<RunStep>, usize)> {
    let of_run = || run_steps::table.filter(run_steps::run_id.eq(run)).order(run_steps::position);
    let all: Vec<i32> = on!(conn, |conn| of_run().select(run_steps::position).load(conn))?;
    let all = Vec::from_iter(all.into_iter().map(|position| position as usize));
    let wanted = Vec::from_iter(current_positions(&steps.placed(), &all).into_iter().map(|at| at as i32));
    let records = on!(conn, |conn| of_run().filter(run_steps::position.eq_any(wanted)).load(conn))?;
    Ok((records, all.len()))
}

/// The latest records of these steps that come before a position, newest first.
pub fn before(
    conn: &mut Conn,
    run: &RunId,
    position: i32,
    step_ids: &[String],
    most: i64,
) -> QueryResult<Vec<RunStep>> {
    on!(conn, |conn| run_steps::table
        .filter(run_steps::run_id.eq(run))
        .filter(run_steps::position.lt(position))
        .filter(run_steps::step_id.eq_any(step_ids))
        .order(run_steps::position.desc())
        .limit(most)
        .load(conn))
}

/// All of the run's records in order, unless it has more than `most`.
pub fn all_if_few(conn: &mut Conn, run: &RunId, most: usize) -> QueryResult<Option<Vec<RunStep>>> {
    let records: Vec<RunStep> = on!(conn, |conn| run_steps::table
        .filter(run_steps::run_id.eq(run))
        .order(run_steps::position)
        .limit(most as i64 + 1)
        .load(conn))?;
    Ok(Some(records).filter(|records| records.len() <= most))
}

/// The position and the cost of each record that has a cost, and whether the real one is unknown.
pub fn costs(conn: &mut Conn, run: &RunId) -> QueryResult<Vec<(i32, Usd, bool)>> {
    on!(conn, |conn| run_steps::table
        .filter(run_steps::run_id.eq(run))
        .filter(run_steps::cost.is_not_null())
        .select((
            run_steps::position,
            run_steps::cost.assume_not_null(),
            run_steps::state.like(r#"%"costUnknown":true%"#),
        ))
        .load(conn))
}
