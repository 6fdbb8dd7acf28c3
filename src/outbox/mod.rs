//! Alerts and callbacks. Each is written in the transaction of the change it tells of, and sent afterwards.

pub mod alerts;
pub mod callbacks;
pub mod failed_runs;
pub mod limit_alerts;
pub mod retired;
mod sender;

pub use self::sender::OutboxSender;
