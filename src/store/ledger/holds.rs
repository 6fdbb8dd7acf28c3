//! The lines that held decisions wait in. Whoever changes one holds its automation's lock.

use std::collections::HashMap;

use diesel::dsl::{count_star, exists, max, not};

use super::decisions::Decision;
use super::{Page, PageOptions, Visibility, batch_lines, superseded, tallies, visible};
use crate::domain::guards::DecisionCause;
use crate::domain::guards::deferral::Deferral;
use crate::domain::guards::holding::{Burst, HeldFor};
use crate::store::prelude::*;
use crate::store::schema::{decisions, holds, open_runs};

/// Keeps a statement under both databases' limits on parameters.
const MAX_RIVAL_LINES: i64 = 1000;

/// A held decision's place in its line, and what it waits for.
#[derive(Debug, Clone, PartialEq, Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(primary_key(decision_id), treat_none_as_null = true)]
pub struct Hold {
    pub decision_id: DecisionId,
    pub automation_id: AutomationId,
    pub line: Key,
    /// Rises along the line.
    pub place: i64,
    pub head: bool,
    /// Only an occurrence of the same event continues its burst.
    pub event: Key,
    pub first_at: Timestamp,
    pub quiet_at: Timestamp,
    pub held_for: HeldFor,
    pub due_at: Timestamp,
    pub waits_for: Option<RunId>,
    /// The stamp of the configuration it was last judged under.
    pub stamp: i64,
    pub deferral: Option<Deferral>,
    /// When the pause that held it ended.
    pub resumed_at: Option<Timestamp>,
    /// The size of its body, if its line is one of batches.
    pub batch_bytes: Option<i64>,
    /// When someone asked for its batch to start.
    pub hurried_at: Option<Timestamp>,
}

impl Hold {
    pub fn burst(&self) -> Burst {
        Burst { first_at: self.first_at, quiet_at: self.quiet_at }
    }

    pub fn is_gathered(&self) -> bool {
        self.batch_bytes.is_some()
    }

    pub fn find(conn: &mut Conn, id: &DecisionId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| holds::table.find(id).first(conn).optional())
    }

    pub fn save(&self, conn: &mut Conn) -> QueryResult<()> {
        let upsert = diesel::insert_into(holds::table).values(self).on_conflict(holds::decision_id);
        on!(conn, |conn| upsert.do_update().set(self).execute(conn).map(drop))
    }

    /// Leaves the line, whose next becomes its head.
    pub fn leave(&self, conn: &mut Conn) -> QueryResult<()> {
        let first =
            holds::table.filter(holds::line.eq(&self.line)).order(holds::place).select(holds::decision_id);
        on!(conn, |conn| {
            diesel::delete(holds::table.find(&self.decision_id)).execute(conn)?;
            let Some(next) = first.first::<DecisionId>(conn).optional()? else { return Ok(()) };
            diesel::update(holds::table.find(next)).set(holds::head.eq(true)).execute(conn).map(drop)
        })
    }

    /// The decision that stands behind it in its line.
    pub fn next(&self, conn: &mut Conn) -> QueryResult<Option<Self>> {
        let behind = holds::table.filter(holds::line.eq(&self.line)).filter(holds::place.gt(self.place));
        on!(conn, |conn| behind.order(holds::place).first(conn).optional())
    }

    /// Notes for its whole line that a pause holds it, or with a time, that the pause has ended.
    pub fn defer_line(&self, conn: &mut Conn, resumed_at: Option<Timestamp>) -> QueryResult<()> {
        let line = holds::table.filter(holds::line.eq(&self.line));
        on!(conn, |conn| match resumed_at {
            Some(at) => diesel::update(line).set(holds::resumed_at.eq(at)).execute(conn),
            None => diesel::update(line)
                .set((holds::deferral.eq(Deferral::Suspended), holds::resumed_at.eq(None::<Timestamp>)))
                .execute(conn),
        })
        .map(drop)
    }

    pub fn cause(&self, conn: &mut Conn) -> QueryResult<Option<DecisionCause>> {
        let query = decisions::table.find(&self.decision_id).select(decisions::cause);
        let cause: Option<Json<DecisionCause>> = on!(conn, |conn| query.first(conn))?;
        Ok(cause.map(|cause| cause.0))
    }

    /// Gives the decision another reason to be held. It reads nothing of the decision, which may be unreadable.
    pub fn explain(&self, conn: &mut Conn, cause: DecisionCause) -> QueryResult<()> {
        let why = (decisions::reason.eq(cause.sentence()), decisions::cause.eq(Json(cause)));
        let change = diesel::update(decisions::table.find(&self.decision_id)).set(why);
        on!(conn, |conn| change.execute(conn).map(drop))
    }

    /// Ends the decision without a run.
    pub fn end(&self, conn: &mut Conn, cause: DecisionCause) -> QueryResult<()> {
        end_decisions(conn, std::slice::from_ref(&self.decision_id), cause)?;
        batch_lines::hand_over(conn, self)?;
        self.leave(conn)
    }

    /// Ends a decision that the git host has not confirmed. If it had superseded another, that one is held again in its
    /// place, because no run would otherwise do the work of either.
    pub fn give_back(&self, conn: &mut Conn, cause: DecisionCause) -> QueryResult<()> {
        let earlier = match Decision::find(conn, &self.decision_id)? {
            Some(unconfirmed) if self.head => superseded::last_by(conn, &unconfirmed)?,
            _ => None,
        };
        // A body that is not kept went when its decision was superseded.
        let Some(mut earlier) = earlier.filter(|earlier| !earlier.payload_is_transient) else {
            return self.end(conn, cause);
        };
        end_decisions(conn, std::slice::from_ref(&self.decision_id), cause)?;
        on!(conn, |conn| diesel::delete(holds::table.find(&self.decision_id)).execute(conn))?;
        earlier.set_cause(DecisionCause::PlaceGivenBack);
        earlier.save_verdict(conn)?;
        Self { decision_id: earlier.id, held_for: HeldFor::Turn, due_at: self.quiet_at, ..self.clone() }
            .save(conn)
    }

    /// Held decisions, newest first.
    pub fn list(
        conn: &mut Conn,
        visibility: &Visibility,
        automation: Option<&AutomationId>,
        window: &PageOptions,
    ) -> QueryResult<Page<(Decision, Self)>> {
        let rows = on!(conn, |conn| {
            let joined = holds::table.inner_join(decisions::table.on(decisions::id.eq(holds::decision_id)));
            let mut query = joined.select((Decision::as_select(), Self::as_select())).into_boxed();
            query = visible!(query, decisions, visibility);
            if let Some(id) = automation {
                query = query.filter(holds::automation_id.eq(id));
            }
            if let Some(cursor) = &window.cursor {
                query = query.filter(holds::decision_id.lt(cursor));
            }
            query.order(holds::decision_id.desc()).limit(window.limit as i64 + 1).load(conn)
        })?;
        Ok(window.page(rows, |row: &(Decision, Self)| row.0.id.as_str()))
    }
}

/// How many each of these automations holds, for those that hold any.
pub fn counts(conn: &mut Conn, automations: &[&AutomationId]) -> QueryResult<HashMap<AutomationId, i64>> {
    let mut counts = HashMap::new();
    for automations in automations.chunks(1000) {
        let query = holds::table
            .filter(holds::automation_id.eq_any(automations.iter().copied()))
            .group_by(holds::automation_id)
            .select((holds::automation_id, count_star()));
        counts.extend(on!(conn, |conn| query.load::<(AutomationId, i64)>(conn))?);
    }
    Ok(counts)
}

pub fn total(conn: &mut Conn) -> QueryResult<i64> {
    on!(conn, |conn| holds::table.count().get_result(conn))
}

/// The automations that hold anything.
pub fn automations(conn: &mut Conn) -> QueryResult<Vec<AutomationId>> {
    on!(conn, |conn| holds::table.select(holds::automation_id).distinct().load(conn))
}

/// The first of each of an automation's lines that waits for one of these, oldest first.
pub fn heads(
    conn: &mut Conn,
    automation: &AutomationId,
    waits: &[HeldFor],
    most: i64,
) -> QueryResult<Vec<Hold>> {
    let query = holds::table
        .filter(holds::automation_id.eq(automation))
        .filter(holds::head.eq(true))
        .filter(holds::held_for.eq_any(waits))
        .order(holds::decision_id)
        .limit(most);
    on!(conn, |conn| query.load(conn))
}

/// The lines in which decisions wait that came before a given one, and may want the same room.
pub struct Rivals<'a> {
    /// `None` is every automation.
    pub automations: Option<Vec<AutomationId>>,
    pub before: &'a DecisionId,
    pub stamp: i64,
    /// A line counts if its first decision is taken again by this time.
    pub due_by: Timestamp,
    /// Whether a line that a pause has made late counts however long it still waits.
    pub or_deferred: bool,
}

impl Rivals<'_> {
    /// The first of each such line, oldest first.
    pub fn heads(&self, conn: &mut Conn) -> QueryResult<Vec<Hold>> {
        on!(conn, |conn| {
            let awaited = open_runs::table.filter(open_runs::run_id.nullable().eq(holds::waits_for));
            let ended = holds::waits_for.is_not_null().and(not(exists(awaited)));
            let is_due = holds::due_at.le(self.due_by).or(holds::stamp.ne(self.stamp)).or(ended);
            let mut query = holds::table.filter(holds::held_for.ne(HeldFor::Lookup).and(is_due)).into_boxed();
            if self.or_deferred {
                query = query.or_filter(holds::deferral.is_not_null());
            }
            if let Some(ids) = &self.automations {
                query = query.filter(holds::automation_id.eq_any(ids));
            }
            let earlier = query.filter(holds::head.eq(true)).filter(holds::decision_id.lt(self.before));
            earlier.order(holds::decision_id).limit(MAX_RIVAL_LINES).load(conn)
        })
    }

    /// How many of the decisions in the lines of these heads came before the given one.
    pub fn count_in(&self, conn: &mut Conn, heads: &[Hold]) -> QueryResult<i64> {
        if heads.is_empty() {
            return Ok(0);
        }
        let lines = holds::table.filter(holds::line.eq_any(heads.iter().map(|head| &head.line)));
        on!(conn, |conn| lines.filter(holds::decision_id.lt(self.before)).count().get_result(conn))
    }
}

/// How many decisions wait in a line, and the place of the last.
pub fn extent(conn: &mut Conn, line: &Key) -> QueryResult<(i64, i64)> {
    let query = holds::table.filter(holds::line.eq(line)).select((count_star(), max(holds::place)));
    let (length, last): (i64, Option<i64>) = on!(conn, |conn| query.get_result(conn))?;
    Ok((length, last.unwrap_or(0)))
}

/// The one in this line whose burst of this event has not gone quiet.
pub fn bursting(conn: &mut Conn, line: &Key, event: &Key, now: Timestamp) -> QueryResult<Option<Hold>> {
    let query = holds::table.filter(holds::line.eq(line)).filter(holds::quiet_at.gt(now));
    on!(conn, |conn| query.filter(holds::event.eq(event)).first(conn).optional())
}

/// The last in this line that is of this event.
pub fn last_of(conn: &mut Conn, line: &Key, event: &Key) -> QueryResult<Option<Hold>> {
    let query = holds::table.filter(holds::line.eq(line)).filter(holds::event.eq(event));
    on!(conn, |conn| query.order(holds::place.desc()).first(conn).optional())
}

pub fn head(conn: &mut Conn, line: &Key) -> QueryResult<Option<Hold>> {
    on!(conn, |conn| holds::table.filter(holds::line.eq(line)).order(holds::place).first(conn).optional())
}

/// Heads that are worth taking again, oldest first.
pub fn ready(conn: &mut Conn, stamp: i64, now: Timestamp, most: i64) -> QueryResult<Vec<Hold>> {
    let awaited = open_runs::table.filter(open_runs::run_id.nullable().eq(holds::waits_for));
    let ended = holds::waits_for.is_not_null().and(not(exists(awaited)));
    let query = holds::table
        .filter(holds::head.eq(true))
        .filter(holds::held_for.ne(HeldFor::Lookup))
        .filter(holds::due_at.le(now).or(holds::stamp.ne(stamp)).or(ended))
        .order(holds::decision_id)
        .limit(most);
    on!(conn, |conn| query.load(conn))
}

/// Heads for which the git host is due to be asked, oldest first.
pub fn asking(conn: &mut Conn, now: Timestamp, most: i64) -> QueryResult<Vec<Hold>> {
    let heads = holds::table.filter(holds::head.eq(true)).filter(holds::held_for.eq(HeldFor::Lookup));
    on!(conn, |conn| heads.filter(holds::due_at.le(now)).order(holds::decision_id).limit(most).load(conn))
}

/// Ends everything an automation holds, and says how many that was.
pub fn discard_all(conn: &mut Conn, automation: &AutomationId, cause: DecisionCause) -> QueryResult<usize> {
    conn.lock([automation.as_str()])?;
    let held = holds::table.filter(holds::automation_id.eq(automation));
    let ids = on!(conn, |conn| held.clone().select(holds::decision_id).load(conn))?;
    end_decisions(conn, &ids, cause)?;
    on!(conn, |conn| diesel::delete(held).execute(conn))
}

fn end_decisions(conn: &mut Conn, ids: &[DecisionId], cause: DecisionCause) -> QueryResult<()> {
    let (outcome, reason, cause) = (cause.outcome(), cause.sentence(), Json(cause));
    tallies::note_outcome(conn, ids, outcome)?;
    for ids in ids.chunks(1000) {
        let rows = diesel::update(decisions::table.filter(decisions::id.eq_any(ids)));
        let verdict =
            (decisions::outcome.eq(outcome), decisions::reason.eq(&reason), decisions::cause.eq(&cause));
        on!(conn, |conn| rows.set(verdict).execute(conn))?;
    }
    Decision::drop_transient_payloads(conn, &Vec::from_iter(ids))
}
