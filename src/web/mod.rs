//! What every route shares: errors, bounded bodies, rates, the caller's address, and the route table's form.

pub mod address;
pub mod body;
pub mod error;
pub mod query;
pub mod rate;
pub mod routes;
