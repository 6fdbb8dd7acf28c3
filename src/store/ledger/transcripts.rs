//! What agents did, in numbered turns. A turn changes while it is answered, and when its tools' results come.

use diesel::dsl::max;

use super::retention::BATCH;
use crate::domain::money::Usd;
use crate::domain::transcript::{Changes, Tally, Turn, TurnStatus};
use crate::store::prelude::*;
use crate::store::schema::transcript_turns;

/// All of a stored turn but its texts.
#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
#[diesel(table_name = transcript_turns)]
pub struct TurnHead {
    pub number: i32,
    pub position: i32,
    pub attempt: i32,
    pub revision: i32,
    pub is_answering: bool,
    pub bytes: i32,
    turns: i64,
    input_tokens: i64,
    output_tokens: i64,
    cost: Usd,
    cost_unknown: bool,
}

impl TurnHead {
    /// The sum of the turn and those that are left out before it.
    pub fn tally(&self) -> Tally {
        Tally {
            turns: self.turns.unsigned_abs(),
            input_tokens: self.input_tokens.unsigned_abs(),
            output_tokens: self.output_tokens.unsigned_abs(),
            cost_usd: self.cost,
            cost_unknown: self.cost_unknown,
        }
    }
}

/// A change to one attempt's transcript, whose turns are numbered from 1.
pub struct TranscriptUpdate {
    pub position: i32,
    pub attempt: i32,
    pub began_at: Timestamp,
    /// The number that the attempt's turns follow in the run; `None` for its first update.
    pub numbered_after: Option<i32>,
    pub changes: Changes,
}

impl TranscriptUpdate {
    /// Returns the number that the attempt's turns follow. Only the run's worker writes, so no number can be taken
    /// meanwhile.
    pub fn store(self, conn: &mut Conn, run: &RunId) -> QueryResult<i32> {
        let of_run = || transcript_turns::table.filter(transcript_turns::run_id.eq(run));
        let highest = of_run().select((max(transcript_turns::number), max(transcript_turns::revision)));
        let (last, revision): (Option<i32>, Option<i32>) = on!(conn, |conn| highest.get_result(conn))?;
        let after = self.numbered_after.or(last).unwrap_or(0);
        let in_run = |number: u32| after.saturating_add_unsigned(number);
        let Changes { turns, dropped, .. } = self.changes;
        let replaced = Vec::from_iter(turns.iter().map(|(number, _)| *number).chain(dropped).map(in_run));
        let old = of_run().filter(transcript_turns::number.eq_any(replaced));
        on!(conn, |conn| diesel::delete(old).execute(conn))?;
        for (number, turn) in turns {
            let (tally, signed) = (turn.tally(), |count: u64| i64::try_from(count).unwrap_or(i64::MAX));
            let head = TurnHead {
                number: in_run(number),
                position: self.position,
                attempt: self.attempt,
                revision: revision.unwrap_or(0) + 1,
                is_answering: turn.status == TurnStatus::Answering,
                bytes: turn.bytes().try_into().unwrap_or(i32::MAX),
                turns: signed(tally.turns),
                input_tokens: signed(tally.input_tokens),
                output_tokens: signed(tally.output_tokens),
                cost: tally.cost_usd,
                cost_unknown: tally.cost_unknown,
            };
            let row = (
                head,
                transcript_turns::run_id.eq(run),
                transcript_turns::began_at.eq(self.began_at),
                transcript_turns::content.eq(Json(turn)),
            );
            on!(conn, |conn| diesel::insert_into(transcript_turns::table).values(row).execute(conn))?;
        }
        Ok(after)
    }
}

/// Oldest first.
pub fn heads(conn: &mut Conn, run: &RunId) -> QueryResult<Vec<TurnHead>> {
    let query =
        transcript_turns::table.filter(transcript_turns::run_id.eq(run)).order(transcript_turns::number);
    on!(conn, |conn| query.select(TurnHead::as_select()).load(conn))
}

/// The turns that have these numbers.
pub fn read(conn: &mut Conn, run: &RunId, numbers: Vec<i32>) -> QueryResult<Vec<(i32, Json<Turn>)>> {
    let query = transcript_turns::table
        .filter(transcript_turns::run_id.eq(run))
        .filter(transcript_turns::number.eq_any(numbers))
        .select((transcript_turns::number, transcript_turns::content));
    on!(conn, |conn| query.load(conn))
}

/// Deletes the transcripts of the attempts that began before the cutoff.
pub fn prune(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    let old = || transcript_turns::table.filter(transcript_turns::began_at.lt(cutoff));
    on!(conn, |conn| {
        let runs: Vec<RunId> = old().select(transcript_turns::run_id).limit(BATCH as i64).load(conn)?;
        diesel::delete(old().filter(transcript_turns::run_id.eq_any(&runs))).execute(conn)?;
        Ok(runs.len())
    })
}
