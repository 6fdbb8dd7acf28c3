//! Decides whether a call's proof is good, and says why not.

use std::borrow::Cow;

use serde::Deserialize;
use subtle::{Choice, ConstantTimeEq};

use super::keys::{MacTag, tag};
use super::offered_proof::OfferedProof;
use super::{Scheme, SignatureError};
use crate::domain::headers::Headers;
use crate::domain::secret::Secret;

use crate::domain::time::Timestamp;

/// How far a signed time may be from ours, in either direction.
pub(super) const TOLERANCE_SECONDS: u64 = 300;

impl Scheme {
    /// Passes if the call proves any one of `secrets`, which lets a rotation overlap.
    pub fn verify(
        &self,
        secrets: &[Secret],
        headers: &Headers,
        body: &[u8],
        now: Timestamp,
    ) -> Result<(), SignatureError> {
        let proven = match self.offered_proof(headers)? {
            OfferedProof::Secret(offered) => {
                secrets.iter().fold(false, |proven, secret| proven | secret.is(offered))
            }
            OfferedProof::Macs { tags, preamble, signed_at } => {
                signed_at.map_or(Ok(()), |seconds| fresh(seconds, now))?;
                let is_signed = |message: &[u8]| self.any_matches(secrets, &tags, &preamble, message);
                is_signed(body)
                    || (*self == Self::Github
                        && gitea_form_payload(headers, body)
                            .is_some_and(|payload| is_signed(payload.as_bytes())))
            }
        };
        match self {
            _ if !proven => Err(SignatureError::Mismatch),
            // The body's time is checked after the signature, so that a stranger's body is never parsed.
            Self::Linear => linear_fresh(body, now),
            _ => Ok(()),
        }
    }

    fn any_matches(&self, secrets: &[Secret], offered: &[MacTag], preamble: &str, body: &[u8]) -> bool {
        let mut matched = Choice::from(0);
        for key in secrets.iter().filter_map(|secret| self.key(secret).ok()) {
            let expected = tag(&key, preamble, body);
            offered.iter().for_each(|offered| matched |= expected.as_slice().ct_eq(offered));
        }
        matched.into()
    }

    /// A sentence for the sender: what was wrong, and the fix.
    pub fn explain(&self, rejection: SignatureError) -> String {
        let header = self.header();
        let (companion, timestamp) = match self {
            Self::Slack => (" or its timestamp header", " or its timestamp"),
            Self::StandardWebhooks => (" or its id or timestamp header", " or its timestamp"),
            Self::Linear => ("", " or the body's webhookTimestamp"),
            _ => ("", ""),
        };
        match rejection {
            SignatureError::Missing => {
                format!(
                    "The {header} header{companion} is missing: set the sender up to send {}.",
                    self.describe()
                )
            }
            SignatureError::Malformed => {
                format!("The {header} header{timestamp} is malformed: send {}.", self.describe())
            }
            SignatureError::Stale => format!(
                "The {header} header is stale: its signed time is over {TOLERANCE_SECONDS} seconds from this \
                 server's clock, so sign just before sending and check both clocks."
            ),
            SignatureError::Mismatch => {
                let bytes =
                    if self.encoding().is_some() { " and signs exactly the bytes it sends" } else { "" };
                format!(
                    "The {header} header does not match (mismatch): check that the sender has the current secret{bytes}."
                )
            }
        }
    }
}

pub(super) fn fresh(signed_at: i64, now: Timestamp) -> Result<(), SignatureError> {
    if signed_at.abs_diff(now.seconds()) <= TOLERANCE_SECONDS { Ok(()) } else { Err(SignatureError::Stale) }
}

pub(super) fn linear_fresh(body: &[u8], now: Timestamp) -> Result<(), SignatureError> {
    #[derive(Deserialize)]
    struct LinearTimestamp {
        #[serde(rename = "webhookTimestamp")]
        milliseconds: i64,
    }
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let sent: LinearTimestamp = serde_json::from_slice(json).map_err(|_| SignatureError::Malformed)?;
    fresh(sent.milliseconds / 1000, now)
}

pub(super) fn is_gitea_form(headers: &Headers) -> bool {
    headers.get("x-gitea-event").or(headers.get("x-forgejo-event")).is_some()
        && headers.content_type() == "application/x-www-form-urlencoded"
}

/// In form mode Gitea and Forgejo sign the decoded `payload` field instead of the body. It must be the
/// whole form, or unsigned fields could ride along with a captured one.
fn gitea_form_payload<'a>(headers: &Headers, body: &'a [u8]) -> Option<Cow<'a, str>> {
    let applies = is_gitea_form(headers) && body.starts_with(b"payload=") && !body.contains(&b'&');
    applies.then(|| form_urlencoded::parse(body).next())?.map(|(_, payload)| payload)
}
