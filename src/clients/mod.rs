//! Everything that calls outward, and the counters that Prometheus collects.

mod fault;
pub mod git;
pub mod git_host;
pub mod http;
pub mod inbox;
pub mod jira;
pub mod mail;
pub mod metrics;
pub mod models;
pub mod oidc;
pub mod sandbox;
mod service;
pub mod slack;
pub mod temporal;

pub use self::fault::{ClientResult, Fault, Recourse};
