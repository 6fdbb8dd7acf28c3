//! Reading mailboxes. Nothing here changes one, so mail stays unread.

pub mod hosted;
pub mod imap;
mod imap_connection;
pub mod oauth;

use crate::domain::polling::{PollError, PollErrorCode};

/// A message's bytes, and whether they are only its beginning.
pub struct RawMessage {
    pub raw: Vec<u8>,
    pub truncated: bool,
}

fn unavailable(reason: String) -> PollError {
    PollErrorCode::MailboxUnavailable.because(reason)
}
