//! What commands printed, in numbered chunks so that a page can ask for what is new.

use std::ops::Range;

use crate::store::prelude::*;
use crate::store::schema::run_logs;

/// One chunk of a run's log.
#[derive(Debug, Clone, Queryable, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Piece")]
pub struct LogChunk {
    /// The numbers rise over the whole run, and some are skipped.
    pub number: i32,
    /// The position of the step that printed it.
    pub position: i32,
    pub text: String,
}

/// A change to one attempt's log, whose pieces are numbered from 1.
pub struct LogUpdate {
    pub pieces: Vec<(i32, String)>,
    pub dropped: Option<Range<i32>>,
}

impl LogUpdate {
    /// Stores it after the run's chunk numbered `after`, or else after its last, and returns that number. Only the
    /// run's worker writes, so the numbers cannot be taken meanwhile.
    pub fn store(self, conn: &mut Conn, run: &RunId, position: i32, after: Option<i32>) -> QueryResult<i32> {
        let of_run = || run_logs::table.filter(run_logs::run_id.eq(run));
        on!(conn, |conn| {
            let after = match after {
                Some(after) => after,
                None => of_run()
                    .select(diesel::dsl::max(run_logs::number))
                    .first::<Option<i32>>(conn)?
                    .unwrap_or(0),
            };
            if let Some(Range { start, end }) = self.dropped {
                let dropped = run_logs::number.ge(after + start).and(run_logs::number.lt(after + end));
                diesel::delete(of_run().filter(dropped)).execute(conn)?;
            }
            for (number, text) in &self.pieces {
                let row = (
                    run_logs::run_id.eq(run),
                    run_logs::number.eq(after + number),
                    run_logs::position.eq(position),
                    run_logs::text.eq(text),
                );
                diesel::insert_into(run_logs::table).values(row).on_conflict_do_nothing().execute(conn)?;
            }
            Ok(after)
        })
    }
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
