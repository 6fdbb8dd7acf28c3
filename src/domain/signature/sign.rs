//! The sender's side of each scheme.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::keys::tag;
use super::verify::{TOLERANCE_SECONDS, linear_fresh};
use super::{Encoding, Scheme};
use crate::domain::invalid::Invalid;
use crate::domain::secret::Secret;
use crate::domain::text::digest;
use crate::domain::time::Timestamp;

impl Scheme {
    /// The headers that make `body` verify at `now`.
    pub fn sign(
        &self,
        secret: &Secret,
        body: &[u8],
        now: Timestamp,
    ) -> Result<Vec<(String, String)>, Invalid> {
        if *self == Self::Linear && linear_fresh(body, now).is_err() {
            let message = format!(
                "must be JSON whose webhookTimestamp is within {TOLERANCE_SECONDS} seconds of now, such as {}",
                now.micros() / 1000
            );
            return Err(Invalid::new("body", message));
        }
        let stamp = now.seconds().to_string();
        let id = format!("msg_{:x}{:.12}", now.micros(), digest(body));
        let mac = tag(&self.key(secret)?, &self.preamble(&stamp, &id), body);
        let proof = match self.encoding() {
            None => secret.expose().to_owned(),
            Some(Encoding::Hex) => hex::encode(mac),
            Some(Encoding::Base64) => STANDARD.encode(mac),
        };
        Ok(self.write_headers(&stamp, &id, &proof))
    }

    /// The value of `X-AutoSwe-Signature`, with a proof for each secret so that either side of a rotation verifies.
    pub fn autoswe_signature(secrets: &[Secret], body: &[u8], now: Timestamp) -> String {
        let stamp = now.seconds().to_string();
        let preamble = Self::AutosweV1.preamble(&stamp, "");
        let proofs =
            secrets.iter().map(|secret| hex::encode(tag(secret.expose().as_bytes(), &preamble, body)));
        proofs.fold(format!("t={stamp}"), |header, proof| format!("{header},v1={proof}"))
    }

    /// Whether signing adds this header, so that nothing else should.
    pub fn writes_header(&self, name: &str) -> bool {
        self.write_headers("", "", "").iter().any(|(written, _)| written.eq_ignore_ascii_case(name))
    }

    /// What is signed in front of the body.
    pub(super) fn preamble(&self, stamp: &str, id: &str) -> String {
        match self {
            Self::AutosweV1 | Self::Stripe => format!("{stamp}."),
            Self::Slack => format!("v0:{stamp}:"),
            Self::StandardWebhooks => format!("{id}.{stamp}."),
            _ => String::new(),
        }
    }

    /// Takes text rather than values, so that descriptions and shell snippets share the one layout.
    pub(super) fn write_headers(&self, stamp: &str, id: &str, proof: &str) -> Vec<(String, String)> {
        let (value, companions) = match self {
            Self::AutosweV1 | Self::Stripe => (format!("t={stamp},v1={proof}"), vec![]),
            Self::Hmac { prefix, .. } => (format!("{prefix}{proof}"), vec![]),
            Self::SharedSecret { .. } | Self::Linear => (proof.to_owned(), vec![]),
            Self::Bearer => (format!("Bearer {proof}"), vec![]),
            Self::Github => (format!("sha256={proof}"), vec![]),
            Self::PagerDuty => (format!("v1={proof}"), vec![]),
            Self::Slack => (format!("v0={proof}"), vec![("X-Slack-Request-Timestamp", stamp)]),
            Self::StandardWebhooks => {
                (format!("v1,{proof}"), vec![("webhook-id", id), ("webhook-timestamp", stamp)])
            }
        };
        let headers = [(self.header(), value.as_str())].into_iter().chain(companions);
        headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}
