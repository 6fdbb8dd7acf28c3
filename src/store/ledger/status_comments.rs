//! The requests whose askers are told how they stand, and the leases under which their comments are written.
//!
//! Nothing that moves a decision or a run writes here. While a request is open its row is watched: `due` compares a
//! fingerprint of the decision and the run with the one that the comment was last written for.

use std::time::Duration;

use diesel::sql_types::{BigInt, Text};

use super::retention::BATCH;
use crate::domain::status_comment::Place;
use crate::domain::status_comment::stage::Refusal;
use crate::store::prelude::*;
use crate::store::schema::status_comments;

/// How long a writer has a row, and its line, to itself.
pub const LEASE: Duration = Duration::from_mins(3);
const JIRA_LINE: &str = "jira";
const AT_ONCE: Timestamp = Timestamp::from_micros(0);

const JOINED: &str = "status_comments s LEFT JOIN decisions d ON d.id = s.decision_id \
    LEFT JOIN runs r ON r.id = s.run_id";
/// Changes whenever the comment's text may have to.
const FINGERPRINT: &str = "(CAST(s.revision AS TEXT) || ' ' || \
    COALESCE(r.status || ' ' || COALESCE(r.waiting_for, ''), d.cause, ''))";

/// A request, and the comment that tells of it.
#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(treat_none_as_default_value = false)]
pub struct StatusComment {
    /// The request's first decision.
    pub id: DecisionId,
    pub decision_id: DecisionId,
    pub run_id: Option<RunId>,
    pub team_id: Option<TeamId>,
    line: String,
    pub place: Json<Place>,
    /// Whether a step posted the comment for a failed CI run. It then gains nothing but the run's failure.
    pub is_diagnosis: bool,
    pub refusal: Option<Json<Refusal>>,
    pub note: Option<Json<Note>>,
    /// Recorded before the comment is first posted.
    pub comment: Option<Json<Comment>>,
    /// The digest of the text that the comment is known to have.
    pub written: Option<String>,
    /// Raised by every change to the row that the writer must look at.
    pub revision: i64,
    seen: String,
    pub is_watched: bool,
    /// The end of a lease, or of the wait after a failure.
    pub due_at: Timestamp,
    /// Whether the other rows of its line wait until then too.
    blocks_line: bool,
    fence: i64,
    failing_since: Option<Timestamp>,
    /// Why the last write failed, if it did.
    pub error: Option<String>,
    updated_at: Timestamp,
}

/// The text that a step of the run has added.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Note {
    pub text: String,
    /// Whether it is about a failure, and so is taken back when the run is resumed.
    pub is_of_failure: bool,
}

/// A comment that has been posted, or may have been.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    /// The two parts of the hidden marker by which it is found again, and its echo is known.
    pub cause: String,
    pub name: String,
    pub begun_at: Timestamp,
    pub posted: Option<Posted>,
}

/// A comment as its host knows it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Posted {
    pub id: u64,
    pub url: String,
}

/// The right to write one row's comment.
#[derive(Debug, Clone)]
pub struct WriteLease {
    pub id: DecisionId,
    fence: i64,
    pub failing_since: Option<Timestamp>,
}

/// The state of a request that a writer has dealt with.
#[derive(Debug, Clone)]
pub struct Seen {
    pub fingerprint: String,
    pub revision: i64,
    /// Whether nothing follows unless a person takes the request up again.
    pub is_last_word: bool,
}

#[derive(QueryableByName)]
struct Found {
    #[diesel(sql_type = Text)]
    found: String,
}

/// Has the writer look at the rows again.
macro_rules! wake {
    () => {
        (
            status_comments::is_watched.eq(true),
            status_comments::revision.eq(status_comments::revision + 1_i64),
        )
    };
}

impl StatusComment {
    /// `repository` is `None` for a Jira issue.
    pub fn new(
        id: DecisionId,
        team_id: Option<TeamId>,
        repository: Option<&ConnectionId>,
        place: Place,
        now: Timestamp,
    ) -> Self {
        Self {
            decision_id: id.clone(),
            id,
            run_id: None,
            team_id,
            line: repository.map_or(JIRA_LINE, ConnectionId::as_str).to_owned(),
            place: Json(place),
            is_diagnosis: false,
            refusal: None,
            note: None,
            comment: None,
            written: None,
            revision: 0,
            seen: String::new(),
            is_watched: true,
            due_at: AT_ONCE,
            blocks_line: false,
            fence: 0,
            failing_since: None,
            error: None,
            updated_at: now,
        }
    }

    pub fn repository(&self) -> Option<ConnectionId> {
        self.line.parse().ok().filter(|_| self.line != JIRA_LINE)
    }

    pub fn posted(&self) -> Option<&Posted> {
        self.comment.as_ref()?.posted.as_ref()
    }

    pub fn find(conn: &mut Conn, id: &DecisionId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| status_comments::table.find(id).first(conn).optional())
    }

    pub fn of_run(conn: &mut Conn, run: &RunId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| status_comments::table
            .filter(status_comments::run_id.eq(run))
            .first(conn)
            .optional())
    }

    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        let insert = diesel::insert_into(status_comments::table).values(self);
        on!(conn, |conn| insert.on_conflict_do_nothing().execute(conn).map(drop))
    }

    /// Gives the stored row of this id the latest decision and its run, and says whether there is such a row.
    pub fn save_decision(&self, conn: &mut Conn) -> QueryResult<bool> {
        let change = (
            status_comments::decision_id.eq(&self.decision_id),
            status_comments::run_id.eq(&self.run_id),
            status_comments::refusal.eq(&self.refusal),
            status_comments::note.eq(None::<String>),
            wake!(),
        );
        let update = diesel::update(status_comments::table.find(&self.id)).set(change);
        Ok(on!(conn, |conn| update.execute(conn))? == 1)
    }

    pub fn save_note(conn: &mut Conn, run: &RunId, note: &Note) -> QueryResult<()> {
        let update = diesel::update(status_comments::table.filter(status_comments::run_id.eq(run)));
        on!(conn, |conn| update.set((status_comments::note.eq(Json(note)), wake!())).execute(conn).map(drop))
    }

    /// Stores a diagnosis that a step has posted or edited itself.
    pub fn save_diagnosis(&self, conn: &mut Conn) -> QueryResult<()> {
        self.insert(conn)?;
        let change = (
            status_comments::place.eq(&self.place),
            status_comments::note.eq(&self.note),
            status_comments::comment.eq(&self.comment),
            status_comments::written.eq(&self.written),
            wake!(),
        );
        let update = diesel::update(status_comments::table.find(&self.id)).set(change);
        on!(conn, |conn| update.execute(conn).map(drop))
    }

    pub fn fingerprint(&self, conn: &mut Conn) -> QueryResult<String> {
        let query = format!("SELECT {FINGERPRINT} AS found FROM {JOINED} WHERE s.id = $1");
        let query = diesel::sql_query(query).bind::<Text, _>(self.id.as_str());
        Ok(on!(conn, |conn| query.get_result::<Found>(conn))?.found)
    }

    /// The newest other requests in the same place that have a comment and no run.
    pub fn neighbours(&self, conn: &mut Conn) -> QueryResult<Vec<Self>> {
        let query = status_comments::table
            .filter(status_comments::line.eq(&self.line))
            .filter(status_comments::place.eq(&self.place))
            .filter(status_comments::comment.is_not_null())
            .filter(status_comments::run_id.is_null())
            .order(status_comments::updated_at.desc())
            .limit(50);
        on!(conn, |conn| query.load(conn))
    }

    /// The latest decisions of the earlier requests in the same place that are still open and have a comment.
    pub fn open_before(&self, conn: &mut Conn) -> QueryResult<Vec<DecisionId>> {
        let query = watched()
            .filter(status_comments::line.eq(&self.line))
            .filter(status_comments::place.eq(&self.place))
            .filter(status_comments::id.lt(&self.id))
            .filter(status_comments::comment.is_not_null())
            .select(status_comments::decision_id)
            .limit(50);
        on!(conn, |conn| query.load(conn))
    }

    /// Takes its comment from a request that is over, and says whether it still was.
    pub fn give_up_comment(&self, conn: &mut Conn) -> QueryResult<bool> {
        let over = status_comments::table.find(&self.id).filter(status_comments::is_watched.eq(false));
        let none = None::<String>;
        let change = (status_comments::comment.eq(&none), status_comments::written.eq(&none));
        Ok(on!(conn, |conn| diesel::update(over).set(change).execute(conn))? == 1)
    }
}

/// Watches the request of a run that has been resumed.
pub fn watch_run(conn: &mut Conn, run: &RunId) -> QueryResult<()> {
    let Some(row) = StatusComment::of_run(conn, run)? else { return Ok(()) };
    let note = row.note.filter(|note| !note.is_of_failure);
    let update = diesel::update(status_comments::table.find(&row.id));
    on!(conn, |conn| update.set((status_comments::note.eq(&note), wake!())).execute(conn).map(drop))
}

/// In each line that is free, the oldest request that has changed since its comment was written.
pub fn due(conn: &mut Conn, now: Timestamp, most: usize) -> QueryResult<Vec<DecisionId>> {
    let query = format!(
        "SELECT MIN(s.id) AS found FROM {JOINED}
         WHERE s.is_watched AND s.due_at <= $1 AND s.seen <> {FINGERPRINT}
             AND s.line NOT IN (SELECT line FROM status_comments WHERE is_watched AND blocks_line AND due_at > $1)
         GROUP BY s.line ORDER BY 1 LIMIT {most}"
    );
    let query = diesel::sql_query(query).bind::<BigInt, _>(now.micros());
    let rows: Vec<Found> = on!(conn, |conn| query.load(conn))?;
    Ok(rows.iter().filter_map(|row| row.found.parse().ok()).collect())
}

impl WriteLease {
    /// `None` if another writer has got to the row or to its line first.
    pub fn claim(conn: &mut Conn, id: DecisionId, now: Timestamp) -> QueryResult<Option<Self>> {
        let line = status_comments::table.find(&id).select(status_comments::line);
        let Some(line) = on!(conn, |conn| line.first::<String>(conn).optional())? else { return Ok(None) };
        conn.lock([format!("status comments|{line}").as_str()])?;
        let blocking = watched()
            .filter(status_comments::line.eq(&line))
            .filter(status_comments::blocks_line)
            .filter(status_comments::due_at.gt(now));
        if on!(conn, |conn| blocking.count().get_result::<i64>(conn))? > 0 {
            return Ok(None);
        }
        let free = watched().filter(status_comments::id.eq(&id)).filter(status_comments::due_at.le(now));
        let lease = (
            status_comments::due_at.eq(now + LEASE),
            status_comments::blocks_line.eq(true),
            // Unless the writer finishes, the row is due again even if its request returns to the state last seen.
            status_comments::seen.eq(""),
            status_comments::fence.eq(status_comments::fence + 1_i64),
        );
        let claim = diesel::update(free)
            .set(lease)
            .returning((status_comments::fence, status_comments::failing_since));
        let claimed: Option<(i64, Option<Timestamp>)> = on!(conn, |conn| claim.get_result(conn).optional())?;
        Ok(claimed.map(|(fence, failing_since)| Self { id, fence, failing_since }))
    }

    /// Records the comment and the digest of its text, and says whether the lease is still held.
    pub fn save_comment(
        &self,
        conn: &mut Conn,
        comment: &Comment,
        written: Option<&str>,
    ) -> QueryResult<bool> {
        let held = status_comments::table.find(&self.id).filter(status_comments::fence.eq(self.fence));
        let change = (status_comments::comment.eq(Json(comment)), status_comments::written.eq(written));
        Ok(on!(conn, |conn| diesel::update(held).set(change).execute(conn))? == 1)
    }

    /// For a writer that finds its lease gone after it has written, perhaps over something newer.
    pub fn distrust_text(&self, conn: &mut Conn) -> QueryResult<()> {
        let update = diesel::update(status_comments::table.find(&self.id));
        on!(conn, |conn| update
            .set((status_comments::written.eq(None::<String>), wake!()))
            .execute(conn)
            .map(drop))
    }

    /// Ends the lease. With an `error`, the writer has given up on this state.
    pub fn finish(
        &self,
        conn: &mut Conn,
        seen: &Seen,
        error: Option<&str>,
        now: Timestamp,
    ) -> QueryResult<()> {
        let held = status_comments::table.find(&self.id).filter(status_comments::fence.eq(self.fence));
        // No row has a negative revision, so an open request stays watched whatever its revision is.
        let settled_revision = if seen.is_last_word { seen.revision } else { -1 };
        let change = (
            status_comments::seen.eq(&seen.fingerprint),
            status_comments::is_watched.eq(status_comments::revision.ne(settled_revision)),
            status_comments::due_at.eq(AT_ONCE),
            status_comments::blocks_line.eq(false),
            status_comments::failing_since.eq(None::<Timestamp>),
            status_comments::error.eq(error),
            status_comments::updated_at.eq(now),
        );
        on!(conn, |conn| diesel::update(held).set(change).execute(conn).map(drop))
    }

    /// Ends the lease after a failure. If the host has asked for the wait, the whole line keeps to it.
    pub fn postpone(
        &self,
        conn: &mut Conn,
        error: &str,
        (since, until): (Timestamp, Timestamp),
        blocks_line: bool,
    ) -> QueryResult<()> {
        let held = status_comments::table.find(&self.id).filter(status_comments::fence.eq(self.fence));
        let change = (
            status_comments::due_at.eq(until),
            status_comments::blocks_line.eq(blocks_line),
            status_comments::failing_since.eq(since),
            status_comments::error.eq(error),
        );
        on!(conn, |conn| diesel::update(held).set(change).execute(conn).map(drop))
    }
}

fn watched() -> diesel::dsl::Filter<status_comments::table, status_comments::is_watched> {
    status_comments::table.filter(status_comments::is_watched)
}

/// Frees every lease. The caller knows that no other server is running.
pub fn reclaim_all(conn: &mut Conn) -> QueryResult<()> {
    let update = diesel::update(watched().filter(status_comments::blocks_line));
    on!(conn, |conn| update.set(status_comments::due_at.eq(AT_ONCE)).execute(conn).map(drop))
}

/// After the clock has been set back, nothing waits for longer than a lease.
pub(super) fn rewind(conn: &mut Conn, now: Timestamp) -> QueryResult<()> {
    on!(conn, |conn| {
        diesel::update(watched().filter(status_comments::due_at.gt(now + LEASE)))
            .set(status_comments::due_at.eq(now + LEASE))
            .execute(conn)?;
        diesel::update(watched().filter(status_comments::failing_since.gt(now)))
            .set(status_comments::failing_since.eq(now))
            .execute(conn)
            .map(drop)
    })
}

/// Forgets requests that ended before the cutoff. Their comments stay on the host.
pub fn prune(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    let ended = || status_comments::is_watched.eq(false).and(status_comments::updated_at.lt(cutoff));
    let old =
        status_comments::table.filter(status_comments::id.lt(DecisionId::floor(cutoff))).filter(ended());
    on!(conn, |conn| {
        let ids: Vec<DecisionId> = old.select(status_comments::id).limit(BATCH as i64).load(conn)?;
        diesel::delete(status_comments::table.filter(status_comments::id.eq_any(ids)).filter(ended()))
            .execute(conn)
    })
}
