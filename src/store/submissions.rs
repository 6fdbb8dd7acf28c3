//! Forms that were saved lately, each known by a digest of what was sent.

use std::time::Duration;

use super::prelude::*;
use super::schema::submissions;

const KEPT: Duration = Duration::from_hours(1);

#[derive(Debug, Queryable, Insertable)]
pub struct Submission {
    pub digest: String,
    /// Where the answer led, once it has been given. It is empty for an answer that was drawn in place.
    pub destination: Option<String>,
    pub created_at: Timestamp,
}

impl Submission {
    /// Records the form, and says whether it is new. Also drops those that are too old to be sent again.
    pub fn record(conn: &mut Conn, digest: &str, now: Timestamp) -> QueryResult<bool> {
        let old = submissions::table.filter(submissions::created_at.lt(now - KEPT));
        on!(conn, |conn| diesel::delete(old).execute(conn))?;
        let row = Self { digest: digest.to_owned(), destination: None, created_at: now };
        let insert = diesel::insert_into(submissions::table).values(&row).on_conflict_do_nothing();
        Ok(on!(conn, |conn| insert.execute(conn))? == 1)
    }

    pub fn find(conn: &mut Conn, digest: &str) -> QueryResult<Option<Self>> {
        on!(conn, |conn| submissions::table.find(digest).first(conn).optional())
    }

    pub fn set_destination(conn: &mut Conn, digest: &str, destination: &str) -> QueryResult<()> {
        let update =
            diesel::update(submissions::table.find(digest)).set(submissions::destination.eq(destination));
        on!(conn, |conn| update.execute(conn).map(drop))
    }
}
