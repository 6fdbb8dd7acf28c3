//! What each server last took the time to be.

use std::time::Duration;

use diesel::dsl::sql;
use diesel::sql_types::BigInt;

use crate::store::prelude::*;
use crate::store::schema::clocks;

/// After this long without a report, a replica's row is deleted.
const KEPT: Duration = Duration::from_mins(1);

/// One server's report.
#[derive(Debug, Clone, Copy, Queryable, Insertable, AsChangeset)]
#[diesel(table_name = clocks, primary_key(server), treat_none_as_null = true)]
pub struct ClockReport {
    pub server: i64,
    pub reached: Timestamp,
    /// The same, unless a leap led there that may still turn out to be a mistake. Then it is where the leap began.
    pub confirmed: Timestamp,
    /// For a replica, what its machine's clock and the database's said at one moment.
    pub machine_time: Option<Timestamp>,
    pub database_time: Option<Timestamp>,
}

impl ClockReport {
    pub fn all(conn: &mut Conn) -> QueryResult<Vec<Self>> {
        on!(conn, |conn| clocks::table.load(conn))
    }

    /// Also drops the reports of servers that have gone.
    pub fn save(&self, conn: &mut Conn) -> QueryResult<()> {
        conn.lock(["clocks"])?;
        let recent = self.database_time.map_or(Timestamp::NEVER, |now| now - KEPT);
        let is_old = clocks::database_time.is_null().or(clocks::database_time.assume_not_null().lt(recent));
        let gone = clocks::table.filter(clocks::server.ne(self.server)).filter(is_old);
        on!(conn, |conn| diesel::delete(gone).execute(conn))?;
        let upsert = diesel::insert_into(clocks::table).values(self).on_conflict(clocks::server);
        on!(conn, |conn| upsert.do_update().set(self).execute(conn).map(drop))
    }
}

/// The time on PostgreSQL's machine. SQLite has none of its own.
pub fn database_time(conn: &mut Conn) -> QueryResult<Option<Timestamp>> {
    let Conn::Postgres(conn) = conn else { return Ok(None) };
    let micros = sql::<BigInt>("CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)");
    diesel::select(micros).get_result::<Timestamp>(conn).map(Some)
}
