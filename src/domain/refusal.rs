//! Why a call was refused before it was logged. The answer and the advice of Why not? are both made from the cause.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::payload::too_large;
use super::problem::{Code, Problem};
use super::signature::{Scheme, SignatureError};

const RETRY_WHEN_BUSY: Duration = Duration::from_secs(5);

/// Its facts come from the configuration and never from the call, or a stranger could add stored rows at will.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum RefusalCause {
    BodyTooLarge {
        limit_bytes: usize,
    },
    BodyTooSlow {
        limit_seconds: u64,
    },
    TooManySlowBodies,
    NoRoomForBody,
    AddressNotAllowed,
    MethodNotAllowed {
        allowed: String,
    },
    BadSignature {
        scheme: Scheme,
        fault: SignatureError,
    },
    SecretMissing,
    SecretMismatch,
    /// An imported hook's rule cannot tell a missing proof from a wrong one.
    ProofFailed {
        wanted: String,
    },
    /// Meta's check of the URL had another token than the endpoint's.
    VerifyTokenMismatch,
    /// A sender brought a key while nobody was waiting for one.
    HandshakeUnexpected,
    NoSigningSecret,
    SecretUnreadable,
    RateLimited {
        per_minute: u32,
    },
}

/// `what` is a plural noun.
pub fn rate_limited(what: &str, per_minute: u32) -> Problem {
    Code::RateLimited.because(format!("Too many {what}: the limit is {per_minute} a minute."))
}

/// A size in the largest unit that it is a whole number of, such as "128 KB".
pub fn size_in_words(bytes: usize) -> String {
    let unit = [(1 << 20, "MB"), (1 << 10, "KB")].into_iter().find(|(size, _)| bytes.is_multiple_of(*size));
    unit.map_or_else(|| format!("{bytes} bytes"), |(size, name)| format!("{} {name}", bytes / size))
}

/// The limit that a verified call was over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Excess {
    Rate {
        per_minute: u32,
    },
    /// Its bytes as sent or once inflated, or the number of JSON values in it.
    Size {
        limit_bytes: usize,
    },
    Events {
        most: usize,
    },
}

impl RefusalCause {
    pub fn problem(&self) -> Problem {
        let busy = |sentence| Code::Unavailable.because(sentence).retry_in(RETRY_WHEN_BUSY);
        match self {
            Self::BodyTooLarge { limit_bytes } => too_large(*limit_bytes),
            Self::BodyTooSlow { limit_seconds } => Code::RequestTimeout
                .because(format!("The body did not arrive within {limit_seconds} seconds.")),
            Self::TooManySlowBodies => busy("Too many bodies are arriving slowly."),
            Self::NoRoomForBody => busy("There is no room for a large body just now."),
            Self::AddressNotAllowed => {
                Code::AddressNotAllowed.because("The caller's address is not on the endpoint's allowlist.")
            }
            Self::MethodNotAllowed { allowed } => {
                Code::MethodNotAllowed.because(format!("This hook takes {allowed}."))
            }
            Self::BadSignature { scheme, fault } => Problem {
                asks_for_basic_auth: *scheme == Scheme::Basic,
                ..Code::SignatureInvalid.because(scheme.explain(*fault))
            },
            Self::VerifyTokenMismatch => Code::Forbidden
                .because("The verify token does not match. Enter the one that the endpoint's page shows."),
            Self::HandshakeUnexpected => Code::Forbidden.because(
                "The endpoint is not waiting for a key. Rotate its secret, and then create the webhook within an hour.",
            ),
            Self::SecretMissing => Code::SignatureInvalid
                .because("The secret is missing. Send it as X-Hero-Webhook-Secret or as a bearer token."),
            Self::SecretMismatch => Code::SignatureInvalid.because("The secret does not match (mismatch)."),
            Self::ProofFailed { wanted } => Code::SignatureInvalid
                .because(format!("The proof is missing or does not match: send {wanted}.")),
            Self::NoSigningSecret => Code::WebhookSigningNotConfigured
                .because("Signed calls are required, but the webhook has no signing secret."),
            Self::SecretUnreadable => {
                Code::Unavailable.because("A stored secret was sealed with another master key.")
            }
            Self::RateLimited { per_minute } => rate_limited("calls", *per_minute),
        }
    }
}
