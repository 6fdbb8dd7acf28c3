//! What commands printed, in numbered chunks so that a page can ask for what is new.

use crate::store::prelude::*;
use crate::store::schema::run_logs;

/// One chunk of a run's log.
#[derive(Debug, Clone, Queryable, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Piece")]
pub struct LogChunk {
    /// Chunks are numbered from 1, over the whole run.
    pub number: i32,
    /// The position of the step that printed it.
    pub position: i32,
    pub text: String,
}

/// Only the run's worker writes, so the next number cannot be taken meanwhile.
pub fn append(conn: &mut Conn, run: &RunId, position: i32, text: &str) -> QueryResult<()> {
    let last = run_logs::table.filter(run_logs::run_id.eq(run)).select(diesel::dsl::max(run_logs::number));
    on!(conn, |conn| {
        let number = last.first::<Option<i32>>(conn)?.unwrap_or(0) + 1;
        let row = (
            run_logs::run_id.eq(run),
            run_logs::number.eq(number),
            run_logs::position.eq(position),
            run_logs::text.eq(text),
        );
        diesel::insert_into(run_logs::table).values(row).execute(conn).map(drop)
    })
}

/// The chunks after the one numbered `after`, oldest first; with a position, only that step's.
pub fn read(
    conn: &mut Conn,
    run: &RunId,
    position: Option<i32>,
    after: i32,
    most: i64,
) -> QueryResult<Vec<LogChunk>> {
    let positions = run_logs::position.between(position.unwrap_or(0), position.unwrap_or(i32::MAX));
    let query = run_logs::table
        .filter(run_logs::run_id.eq(run))
        .filter(run_logs::number.gt(after))
        .filter(positions)
        .order(run_logs::number)
        .limit(most)
        .select((run_logs::number, run_logs::position, run_logs::text));
    on!(conn, |conn| query.load(conn))
}
