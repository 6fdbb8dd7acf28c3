//! What every route shares: errors, bounded bodies, rates, the caller's address, ids, the path prefix and the route table's form.

pub mod address;
pub mod body;
pub mod download;
pub mod error;
pub mod prefix;
pub mod query;
pub mod rate;
pub mod requests;
pub mod routes;
pub(crate) mod sender_paths;
