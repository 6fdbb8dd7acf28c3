//! The error of every client: why a call to an outside service failed, and whether to retry.

use std::error::Error;
use std::io;

use super::prelude::*;
use crate::domain::redactor::Redactor;
use crate::domain::text::clip;

const MAX_QUOTED_CHARS: usize = 300;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ClientError {
    /// Sentences that name the cause and the fix. They never hold a secret.
    pub message: String,
    pub recourse: RetryAdvice,
    /// The message without its warning that the service may have acted, if it has one.
    pub without_warning: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetryAdvice {
    /// The call had no effect, and retrying will not help.
    None,
    /// The call had no effect. Retry no sooner than this, which is zero if the service did not say.
    Retry(Duration),
    /// The call may have taken effect.
    Unknown,
}

pub type ClientResult<T> = Result<T, ClientError>;

impl ClientError {
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), recourse: RetryAdvice::None, without_warning: None }
    }

    pub(super) fn transient(message: impl Into<String>, wait: Duration) -> Self {
        Self { message: message.into(), recourse: RetryAdvice::Retry(wait), without_warning: None }
    }

    pub(super) fn unknown(message: impl Into<String>) -> Self {
        Self { message: message.into(), recourse: RetryAdvice::Unknown, without_warning: None }
    }

    /// Like `unknown`, and adds the warning that the service may have acted.
    pub(super) fn may_have_acted(message: String) -> Self {
        Self {
            without_warning: Some(message.clone()),
            ..Self::unknown(message + " It may still have acted.")
        }
    }

    /// Turns an unknown outcome into a retry, for a call that changes nothing or whose effect is looked for first.
    #[must_use]
    pub fn into_retryable(self) -> Self {
        match self.recourse {
            RetryAdvice::Unknown => {
                Self::transient(self.without_warning.unwrap_or(self.message), Duration::ZERO)
            }
            _ => self,
        }
    }
}

/// Prepares a service's own words for use in a message: one short line, without the secret it may have echoed.
pub(super) fn quote(said: &str, secret: Option<&Secret>) -> String {
    let said = Redactor::new(secret).text(said);
    clip(one_line(&said).trim_end_matches('.'), MAX_QUOTED_CHARS)
}

pub(super) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// Yields an error and its sources, including what an `io::Error` wraps, which its `source` skips.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |cause| match cause.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => (*cause).source(),
    })
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// rustls reports a bad certificate, or a peer that does not speak TLS, as invalid data.
pub(super) fn is_bad_handshake(error: &(dyn Error + 'static)) -> bool {
    causes(error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|io| io.kind() == io::ErrorKind::InvalidData)
}
