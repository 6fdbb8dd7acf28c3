//! Alerts and callbacks. Each is written in the transaction of the change it tells of, and sent afterwards.

pub mod alerts;
pub mod callbacks;
mod courier;

pub use self::courier::OutboxSender;
