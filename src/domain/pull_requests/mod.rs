//! The pull requests that runs open: the receipt that each carries, and what becomes of it.

pub mod description;
pub mod following;
pub mod receipt;
pub mod totals;

use super::string_enum::string_enum;

string_enum! {
    /// What has become of a pull request that a run opened.
    PullRequestStatus {
        Open = "OPEN",
        Merged = "MERGED",
        /// Closed without a merge.
        Closed = "CLOSED",
        /// Its host has not been asked yet, or can no longer be asked.
        Unknown = "UNKNOWN",
    }
}
