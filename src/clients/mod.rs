//! Everything that calls outward, and the counters that Prometheus collects.

pub(crate) mod agents;
mod error;
pub(crate) mod git;
pub(crate) mod git_host;
pub mod http;
pub(crate) mod inbox;
pub(crate) mod jira;
pub mod mail;
pub(crate) mod metrics;
pub mod models;
pub(crate) mod oidc;
mod prelude;
pub(crate) mod proxy;
pub mod sandbox;
mod service;
pub mod slack;
pub(crate) mod slack_reply;
pub mod temporal;
mod time_limit;

pub use self::error::{ClientError, ClientResult, RetryAdvice};
pub(crate) use self::time_limit::TimeLimit;
