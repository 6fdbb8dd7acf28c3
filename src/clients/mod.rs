//! Everything that calls outward.

pub mod http;
