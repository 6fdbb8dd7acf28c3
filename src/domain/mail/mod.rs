//! Mailbox settings, decoded messages, search queries, and cursors that tell which messages are new.

pub mod account;
pub mod message;
pub mod position;
pub mod query;
