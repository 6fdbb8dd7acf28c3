//! The sender's side of each scheme.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::call::parameters;
use super::frame::Frame;
use super::keys::{Hash, Key};
use super::verify::linear_fresh;
use super::{Encoding, Scheme, URL_PARAMETER, ed25519, twilio, url_with_secret};
use crate::domain::invalid::Invalid;
use crate::domain::secret::Secret;
use crate::domain::text::digest;
use crate::domain::time::Timestamp;

/// The user that goes with a secret that is only a password. Any other would do.
pub(super) const BASIC_USER: &str = "sluicegate";

/// A POST with its proof in place, which may have changed its URL or its body.
pub struct SignedRequest {
    pub url: String,
    /// Only the headers that the proof needs.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Scheme {
    /// Makes a POST of `body` to `url` that verifies at `now`.
    pub fn sign(
        &self,
        secret: &Secret,
        url: &str,
        body: &[u8],
        now: Timestamp,
    ) -> Result<SignedRequest, Invalid> {
        if *self == Self::Linear && linear_fresh(body, now).is_err() {
            let message = format!(
                "must be JSON whose webhookTimestamp is within {} seconds of now, such as {}",
                self.tolerance_seconds(),
                now.micros() / 1000
            );
            return Err(Invalid::new("body", message));
        }
        let stamp = match self {
            Self::HubSpot => (now.micros() / 1000).to_string(),
            Self::Zendesk => now.format("%Y-%m-%dT%H:%M:%SZ"),
            _ => now.seconds().to_string(),
        };
        let id = format!("msg_{:x}{:.12}", now.micros(), digest(body));
        let (url, frame) = self.addressed(url, body, secret.expose(), &stamp, &id);
        let key = self.key(secret)?;
        let proof =
            self.proof(secret, &key, &frame.around(if self.signs_body_bytes() { body } else { &[] }))?;
        let body = self
            .with_proof_in_body(body, &stamp, &id, &proof)?
            .map_or_else(|| body.to_vec(), String::into_bytes);
        Ok(SignedRequest {
            url,
            headers: self.write_headers(&stamp, &id, &proof, matches!(key, Key::Pair(_))),
            body,
        })
    }

    /// The URL to post `body` to, and what is signed around it.
    pub(super) fn addressed(
        &self,
        url: &str,
        body: &[u8],
        secret: &str,
        stamp: &str,
        id: &str,
    ) -> (String, Frame) {
        match self {
            Self::Twilio => twilio::addressed(url, body),
            Self::UrlSecret if !parameters(url, URL_PARAMETER).iter().any(|given| given == secret) => {
                (url_with_secret(url, secret), Frame::default())
            }
            _ => (url.to_owned(), self.frame("POST", url, stamp, id)),
        }
    }

    fn proof(&self, secret: &Secret, key: &Key, message: &[&[u8]]) -> Result<String, Invalid> {
        let text = secret.expose();
        let Some(encoding) = self.encoding() else {
            return Ok(match self {
                Self::Basic if text.contains(':') => STANDARD.encode(text),
                Self::Basic => STANDARD.encode(format!("{BASIC_USER}:{text}")),
                _ => text.to_owned(),
            });
        };
        let signature = match key {
            Key::Shared(key) => self.hash().mac(key, message),
            Key::Pair(key) => key.sign(&message.concat()).ok_or_else(|| {
                let wanted = format!("{} and its 32 bytes in base64 or hex, or PEM", ed25519::PRIVATE_PREFIX);
                Invalid::new(
                    "secret",
                    format!("is a public key, which cannot sign; give the private key as {wanted}"),
                )
            })?,
        };
        Ok(match encoding {
            Encoding::Hex => hex::encode(signature),
            Encoding::Base64 => STANDARD.encode(signature),
        })
    }

    /// The value of `X-AutoSwe-Signature`, with a proof for each secret so that either side of a rotation verifies.
    pub fn autoswe_signature(secrets: &[Secret], body: &[u8], now: Timestamp) -> String {
        let stamp = now.seconds().to_string();
        let frame = Self::AutosweV1.frame("", "", &stamp, "");
        let proof =
            |secret: &Secret| hex::encode(Hash::Sha256.mac(secret.expose().as_bytes(), &frame.around(body)));
        secrets.iter().map(proof).fold(format!("t={stamp}"), |header, proof| format!("{header},v1={proof}"))
    }

    /// The `encryptedToken` that answers Zoom's check of a URL. There is none for a token with a colon, because that
    /// could be the text that Zoom signs for a call, and the answer would then be its signature.
    pub fn zoom_token(secret: &Secret, plain_token: &str) -> Option<String> {
        let mac = || hex::encode(Hash::Sha256.mac(secret.expose().as_bytes(), &[plain_token.as_bytes()]));
        (!plain_token.contains(':')).then(mac)
    }

    /// Whether signing adds this header, so that nothing else should.
    pub fn writes_header(&self, name: &str) -> bool {
        self.write_headers("", "", "", false).iter().any(|(written, _)| written.eq_ignore_ascii_case(name))
    }

    /// What is signed around the body. Twilio's depends on the body, and is made in `twilio.rs`.
    pub(super) fn frame(&self, method: &str, url: &str, stamp: &str, id: &str) -> Frame {
        match self {
            Self::AutosweV1 | Self::Stripe => Frame::before(format!("{stamp}.")),
            Self::Slack | Self::Zoom => Frame::before(format!("v0:{stamp}:")),
            Self::StandardWebhooks => Frame::before(format!("{id}.{stamp}.")),
            Self::Discord | Self::Zendesk => Frame::before(stamp.to_owned()),
            Self::Mailgun => Frame::before(format!("{stamp}{id}")),
            Self::HubSpot => Frame { before: format!("{method}{url}"), after: stamp.to_owned() },
            Self::Trello => Frame { before: String::new(), after: url.to_owned() },
            _ => Frame::default(),
        }
    }

    /// Takes text rather than values, so that descriptions and shell snippets share the one layout.
    pub(super) fn write_headers(
        &self,
        stamp: &str,
        id: &str,
        proof: &str,
        by_key_pair: bool,
    ) -> Vec<(String, String)> {
        let value = match self {
            Self::UrlSecret | Self::Mailgun | Self::MicrosoftGraph => return Vec::new(),
            Self::AutosweV1 | Self::Stripe => format!("t={stamp},v1={proof}"),
            Self::Bearer => format!("Bearer {proof}"),
            Self::Basic => format!("Basic {proof}"),
            Self::Github => format!("sha256={proof}"),
            Self::PagerDuty => format!("v1={proof}"),
            Self::Slack | Self::Zoom => format!("v0={proof}"),
            Self::StandardWebhooks if by_key_pair => format!("v1a,{proof}"),
            Self::StandardWebhooks => format!("v1,{proof}"),
            _ => format!("{}{proof}", self.layout().map_or("", |(_, prefix, _)| prefix)),
        };
        let companions = match self {
            Self::StandardWebhooks => vec![("webhook-id", id), ("webhook-timestamp", stamp)],
            _ => Vec::from_iter(self.stamp_header().map(|name| (name, stamp))),
        };
        let headers = [(self.header(), value.as_str())].into_iter().chain(companions);
        headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}
