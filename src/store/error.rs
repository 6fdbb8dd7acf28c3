//! Database errors as problems: 503 if trying again may help, and 500 if it cannot.
//!
//! The cause goes to the log only, because it can quote stored data.

use std::fmt::Display;
use std::time::Duration;

use diesel::result::{DatabaseErrorInformation, DatabaseErrorKind, Error};

use crate::domain::problem::{Code, Problem};

/// PostgreSQL's SQLSTATE classes for a lost connection, a read-only or aborted transaction, a refused sign-in, a
/// deadlock, a full disk or memory, a lock timeout, a cancellation or shutdown, and an I/O error.
const TRANSIENT_CLASSES: [&str; 8] = ["08", "25", "28", "40", "53", "55", "57", "58"];

/// Diesel drops SQLite's result code, so SQLite's own wording is all there is to go by.
const PERMANENT_SQLITE_ERRORS: [&str; 11] = [
    "no such table",
    "no such column",
    "no such function",
    "has no column named",
    "syntax error",
    "too many SQL variables",
    "string or blob too big",
    "datatype mismatch",
    "integer overflow",
    "malformed",
    "file is not a database",
];

pub(super) fn unavailable(cause: impl Display) -> Problem {
    tracing::error!(%cause, "storage failed");
    Code::Unavailable.because("Storage is not available. Try again.").retry_in(Duration::from_secs(5))
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if is_transient(&error) {
            return unavailable(error);
        }
        tracing::error!(cause = %error, "storage failed, and trying again will not help");
        Code::Internal.because("Storage failed; the log says why.")
    }
}

fn is_transient(error: &Error) -> bool {
    match error {
        Error::DatabaseError(kind, information) => is_transient_in_database(*kind, information.as_ref()),
        Error::RollbackErrorOnCommit { commit_error, .. } => is_transient(commit_error),
        Error::BrokenTransactionManager | Error::TransactionRolledBackByDatabase => true,
        _ => false,
    }
}

/// An error that is not recognized counts as transient: a needless retry costs less than a lost event.
fn is_transient_in_database(kind: DatabaseErrorKind, information: &dyn DatabaseErrorInformation) -> bool {
    use DatabaseErrorKind as Kind;
    match (kind, information.sqlstate()) {
        (Kind::ClosedConnection | Kind::UnableToSendCommand, _) => true,
        (_, Some(state)) => TRANSIENT_CLASSES.contains(&state.class().as_str()),
        (
            Kind::UniqueViolation | Kind::ForeignKeyViolation | Kind::NotNullViolation | Kind::CheckViolation,
            _,
        ) => false,
        _ => !PERMANENT_SQLITE_ERRORS.iter().any(|words| information.message().contains(words)),
    }
}
