//! Finds the decisions whose place a started one has taken.

use super::decisions::Decision;
use crate::domain::outcome::Outcome;
use crate::store::prelude::*;
use crate::store::schema::decisions;

/// How many of a scope's started and superseded decisions are looked through.
const LOOKED_AT: i64 = 100;

/// The decisions of the same automation and scope that were superseded since the run before this one, newest first.
/// For Run again, they are those of the run that it repeats.
pub fn by(conn: &mut Conn, started: &Decision) -> QueryResult<Vec<Decision>> {
    let Some(scope) = &started.scope_key else { return Ok(Vec::new()) };
    let query = decisions::table
        .filter(decisions::automation_id.eq(&started.automation_id))
        .filter(decisions::id.le(&started.id))
        .filter(decisions::owner_key.eq(&started.owner_key))
        .filter(decisions::source.eq(started.source))
        .filter(decisions::scope_key.eq(scope))
        .filter(decisions::outcome.eq(Outcome::Started).or(decisions::outcome.eq(Outcome::Superseded)))
        .filter(decisions::retried_at.is_null())
        .order(decisions::id.desc())
        .limit(LOOKED_AT);
    let recent: Vec<Decision> = on!(conn, |conn| query.select(Decision::as_select()).load(conn))?;
    let is_same_start =
        |other: &Decision| other.outcome == Outcome::Started && other.subject_key == started.subject_key;
    let first_start = recent.iter().rposition(is_same_start).unwrap_or(0);
    let earlier = recent.into_iter().skip(first_start + 1);
    Ok(earlier.take_while(|other| other.outcome == Outcome::Superseded).collect())
}
