//! Finds the decisions whose place another has taken.

use super::decisions::Decision;
use super::index_ranges::unindexed;
use crate::domain::guards::DecisionCause;
use crate::domain::outcome::Outcome;
use crate::store::prelude::*;
use crate::store::schema::decisions;

/// How many of a scope's decisions are looked through.
const LOOKED_AT: i64 = 100;
/// How many superseded decisions are searched for those that name a newer one.
const SEARCHED: i64 = 2000;

/// The decisions with these outcomes in the same automation and scope, from this one back.
fn recent(conn: &mut Conn, from: &Decision, outcomes: &[Outcome]) -> QueryResult<Vec<Decision>> {
    let Some(scope) = &from.scope_key else { return Ok(Vec::new()) };
    let query = decisions::table
        .filter(decisions::automation_id.eq(&from.automation_id))
        .filter(decisions::id.le(&from.id))
        .filter(decisions::owner_key.eq(&from.owner_key))
        .filter(decisions::source.eq(from.source))
        .filter(decisions::scope_key.eq(scope))
        .filter(decisions::outcome.eq_any(outcomes))
        .filter(decisions::retried_at.is_null())
        .order(decisions::id.desc())
        .limit(LOOKED_AT);
    on!(conn, |conn| query.select(Decision::as_select()).load(conn))
}

/// The decisions of the same automation and scope that were superseded since the run before this one, newest first.
/// For Run again, they are those of the run that it repeats.
pub fn by(conn: &mut Conn, started: &Decision) -> QueryResult<Vec<Decision>> {
    let recent = recent(conn, started, &[Outcome::Started, Outcome::Superseded])?;
    let is_same_start =
        |other: &Decision| other.outcome == Outcome::Started && other.subject_key == started.subject_key;
    let first_start = recent.iter().rposition(is_same_start).unwrap_or(0);
    let earlier = recent.into_iter().skip(first_start + 1);
    Ok(earlier.take_while(|other| other.outcome == Outcome::Superseded).collect())
}

/// The last decision that gave its place to this one, which is the first of its line.
pub fn last_by(conn: &mut Conn, head: &Decision) -> QueryResult<Option<Decision>> {
    let had_the_place = |other: &Decision| match other.cause.as_deref() {
        // The first two gave the place back, and the third never had it.
        Some(
            DecisionCause::RuledOutByHost { .. }
            | DecisionCause::HostUnreachable { .. }
            | DecisionCause::NewerIsWaiting(_),
        ) => false,
        Some(DecisionCause::Released { .. }) => true,
        _ => matches!(other.outcome, Outcome::Started | Outcome::Superseded | Outcome::Discarded),
    };
    let last = recent(conn, head, Outcome::ALL)?.into_iter().find(had_the_place);
    Ok(last.filter(|last| last.outcome == Outcome::Superseded))
}

/// The decisions whose place this one took when it arrived, among the last of any automation that were superseded.
pub fn replaced_by(conn: &mut Conn, newer: &Decision) -> QueryResult<Vec<DecisionId>> {
    let before = || {
        let superseded = decisions::table.filter(decisions::outcome.eq(Outcome::Superseded));
        superseded.filter(decisions::id.lt(&newer.id)).order(decisions::id.desc()).select(decisions::id)
    };
    let beyond: Option<DecisionId> = on!(conn, |conn| before().offset(SEARCHED).first(conn).optional())?;
    let query = before()
        .filter(decisions::id.gt(beyond.as_ref().map_or("", DecisionId::as_str)))
        .filter(unindexed!(decisions::automation_id).eq(&newer.automation_id))
        .filter(decisions::cause.assume_not_null().like(format!("%{}%", newer.id)));
    on!(conn, |conn| query.load(conn))
}
