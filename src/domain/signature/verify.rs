//! Decides whether a call's proof is good.

use std::borrow::Cow;

use serde::Deserialize;
use subtle::{Choice, ConstantTimeEq};

use super::keys::Key;
use super::offered_proof::{OfferedProof, OfferedSignatures};
use super::{Scheme, SignatureError, SignedCall};
use crate::domain::headers::Headers;
use crate::domain::secret::Secret;
use crate::domain::time::Timestamp;

impl Scheme {
    /// Passes if the call proves any one of `secrets`, which lets a rotation overlap.
    pub fn verify(
        &self,
        secrets: &[Secret],
        call: &SignedCall<'_>,
        now: Timestamp,
    ) -> Result<(), SignatureError> {
        let is_a_secret =
            |offered: &str| secrets.iter().fold(false, |proven, secret| proven | secret.is(offered));
        let proven = match self.offered_proof(call)? {
            OfferedProof::Secret(readings) => readings.iter().any(|offered| is_a_secret(offered)),
            OfferedProof::SecretOfEach(items) => items.iter().all(|offered| is_a_secret(offered)),
            OfferedProof::Signed(offered) => {
                offered.signed_at.map_or(Ok(()), |seconds| self.fresh(seconds, now))?;
                let is_signed = |body: &[u8]| self.any_matches(secrets, &offered, body);
                is_signed(if self.signs_body_bytes() { call.body } else { &[] })
                    || (*self == Self::Github
                        && gitea_form_payload(call.headers, call.body)
                            .is_some_and(|payload| is_signed(payload.as_bytes())))
            }
        };
        match self {
            _ if !proven => Err(SignatureError::Mismatch),
            // The body's time is checked after the signature, so that a stranger's body is never parsed.
            Self::Linear => linear_fresh(call.body, now),
            _ => Ok(()),
        }
    }

    fn any_matches(&self, secrets: &[Secret], offered: &OfferedSignatures, body: &[u8]) -> bool {
        let mut matched = Choice::from(0);
        for key in secrets.iter().filter_map(|secret| self.key(secret).ok()) {
            for frame in &offered.frames {
                match &key {
                    Key::Shared(key) => {
                        let expected = offered.hash.mac(key, &frame.around(body));
                        offered.macs.iter().for_each(|mac| matched |= expected.as_slice().ct_eq(mac));
                    }
                    Key::Pair(key) => {
                        let is_signed = key.signed_any(&frame.around(body).concat(), &offered.signatures);
                        matched |= Choice::from(u8::from(is_signed));
                    }
                }
            }
        }
        matched.into()
    }

    /// Twilio signs a form's decoded fields, and Mailgun only a time and a token.
    pub(super) fn signs_body_bytes(&self) -> bool {
        !matches!(self, Self::Twilio | Self::Mailgun)
    }

    /// How far a signed time may be from ours, in either direction.
    pub(super) fn tolerance_seconds(&self) -> u64 {
        match self {
            // Mailgun warns that its calls can be late, and it tries again for eight hours.
            Self::Mailgun => 9 * 3600,
            _ => 300,
        }
    }

    pub(super) fn fresh(&self, signed_at: i64, now: Timestamp) -> Result<(), SignatureError> {
        let is_fresh = signed_at.abs_diff(now.seconds()) <= self.tolerance_seconds();
        if is_fresh { Ok(()) } else { Err(SignatureError::Stale) }
    }
}

pub(super) fn linear_fresh(body: &[u8], now: Timestamp) -> Result<(), SignatureError> {
    #[derive(Deserialize)]
    struct LinearTimestamp {
        #[serde(rename = "webhookTimestamp")]
        milliseconds: i64,
    }
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let sent: LinearTimestamp = serde_json::from_slice(json).map_err(|_| SignatureError::Malformed)?;
    Scheme::Linear.fresh(sent.milliseconds / 1000, now)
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
