//! The parts of a call that a proof may cover.

use crate::domain::headers::Headers;

/// A call as its sender made it.
#[derive(Clone, Copy)]
pub struct SignedCall<'a> {
    /// In upper case.
    pub method: &'a str,
    /// The server's public URL, followed by the path and the query exactly as they were sent.
    pub url: &'a str,
    pub headers: &'a Headers,
    pub body: &'a [u8],
}
