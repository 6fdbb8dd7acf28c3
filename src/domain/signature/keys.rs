//! How each scheme generates and validates secrets, and derives its MAC key from one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Scheme;
use crate::domain::invalid::Invalid;
use crate::domain::secret::Secret;

pub(super) const SECRET_PREFIX: &str = "whsec_";
const MIN_SECRET_CHARS: usize = 8;
const MAX_SECRET_CHARS: usize = 512;

/// Reads what senders' own libraries read: they do not insist on padding.
pub(super) const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub(super) type MacTag = [u8; 32];

impl Scheme {
    pub fn generate_secret(&self) -> Secret {
        match self {
            // Standard Webhooks libraries decode the secret, and do not know the URL-safe alphabet.
            Self::StandardWebhooks => {
                Secret::new(format!("{SECRET_PREFIX}{}", STANDARD.encode(rand::random::<[u8; 32]>())))
            }
            _ => Secret::generate(SECRET_PREFIX),
        }
    }

    /// A sender's own secret as it will be stored.
    pub fn accept_secret(&self, pasted: &Secret) -> Result<Secret, Invalid> {
        let text = pasted.expose().trim();
        let refuse = |message: &str| Err(Invalid::new("secret", message));
        if !(MIN_SECRET_CHARS..=MAX_SECRET_CHARS).contains(&text.chars().count()) {
            return refuse(&format!("must be {MIN_SECRET_CHARS} to {MAX_SECRET_CHARS} characters"));
        }
        if text.contains(char::is_control) {
            return refuse("must not contain line breaks or other control characters");
        }
        if self.encoding().is_none() && !text.is_ascii() {
            return refuse("must be ASCII, because it is sent in a header");
        }
        let secret = Secret::new(text);
        self.key(&secret)?;
        Ok(secret)
    }

    pub(super) fn key(&self, secret: &Secret) -> Result<Vec<u8>, Invalid> {
        let text = secret.expose();
        if *self != Self::StandardWebhooks {
            return Ok(text.into());
        }
        let key = LENIENT_BASE64.decode(text.strip_prefix(SECRET_PREFIX).unwrap_or(text));
        key.ok().filter(|key| key.len() >= MIN_SECRET_CHARS).ok_or_else(|| {
            let shape =
                format!("{SECRET_PREFIX} followed by at least {MIN_SECRET_CHARS} bytes in standard base64");
            Invalid::new("secret", format!("must be {shape}, as the sender shows it"))
        })
    }
}

pub(super) fn tag(key: &[u8], preamble: &str, body: &[u8]) -> MacTag {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(preamble).chain_update(body).finalize().into_bytes().into()
}
