//! How long a PostgreSQL session waits for the other side, and how a command finds that it has the database alone.

use diesel::result::{DatabaseErrorKind, Error};

use super::Conn;

/// A replica that freezes inside a transaction keeps its locks. The database ends such a session after 4 seconds,
/// and those of its sessions that queue for a lock give up after 5, so they cannot take it in turn. Together that
/// is under the 10 seconds that a healthy replica has to renew its leases.
///
/// The shared lock is how `Conn::is_alone` sees this session.
pub(super) const SETUP: &str = "
    SELECT pg_advisory_lock_shared(0, 0);
    SET idle_in_transaction_session_timeout = '4s'; SET lock_timeout = '5s'; SET tcp_user_timeout = '15s';";

/// Without these, libpq waits a quarter of an hour or more for a server that has dropped off the network.
const CLIENT_LIMITS: [&str; 4] =
    ["connect_timeout=5", "tcp_user_timeout=15000", "keepalives_idle=5", "keepalives_interval=2"];

/// Of a parameter that is given twice libpq takes the last, so the URL's own win.
pub(super) fn with_limits(url: &str) -> String {
    let limits = CLIENT_LIMITS.join("&");
    // A password may hold a question mark.
    let (user, rest) =
        url.split_at(url.find('@').filter(|at| url[..*at].matches('/').count() == 2).unwrap_or(0));
    match rest.split_once('?') {
        Some((place, given)) => format!("{user}{place}?{limits}&{given}"),
        None => format!("{url}?{limits}"),
    }
}

impl Conn {
    /// Lifts the session's timeouts, for a command whose transaction waits for a file to be read or written.
    pub(super) fn disable_timeouts(&mut self) -> Result<(), Error> {
        match self {
            Self::Sqlite(_) => Ok(()),
            Self::Postgres(_) => {
                self.run("SET idle_in_transaction_session_timeout = 0; SET tcp_user_timeout = 0")
            }
        }
    }

    /// Whether no other Sluicegate process is connected. If so, any that comes waits until this connection closes.
    /// On SQLite the data directory's lock does that job.
    pub(super) fn is_alone(&mut self) -> Result<bool, Error> {
        let Self::Postgres(_) = self else { return Ok(true) };
        // It waits a moment, because the sessions of a server that has just stopped may not have ended yet.
        match self.run("BEGIN; SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_lock(0, 0); COMMIT") {
            Err(Error::DatabaseError(DatabaseErrorKind::Unknown, _)) => self.run("ROLLBACK").map(|()| false),
            locked => locked.map(|()| true),
        }
    }
}
