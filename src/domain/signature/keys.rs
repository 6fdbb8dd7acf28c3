//! How each scheme generates and validates secrets, and derives its key from one.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Scheme;
use super::ed25519::{self, Ed25519Key};
use super::lenient_base64::LENIENT_BASE64;
use crate::domain::invalid::Invalid;
use crate::domain::secret::Secret;
use crate::domain::text::is_ascii_word;

pub(super) const SECRET_PREFIX: &str = "whsec_";
const MIN_SECRET_CHARS: usize = 8;
const MAX_SECRET_CHARS: usize = 512;
/// The longest clientState that Microsoft Graph takes for every kind of subscription.
const MAX_CLIENT_STATE_CHARS: usize = 128;

/// What a secret stands for.
pub(super) enum Key {
    Shared(Vec<u8>),
    Pair(Ed25519Key),
}

/// The hash function of an HMAC.
#[derive(Clone, Copy)]
pub(super) enum Hash {
    Sha1,
    Sha256,
    Sha512,
}

impl Hash {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Sha512 => "sha512",
        }
    }

    pub(super) fn algorithm(self) -> hmac::Algorithm {
        match self {
            Self::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha512 => hmac::HMAC_SHA512,
        }
    }

    /// The MAC of the parts, one after the other.
    pub(super) fn mac(self, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
        let mut context = hmac::Context::with_key(&hmac::Key::new(self.algorithm(), key));
        parts.iter().for_each(|part| context.update(part));
        context.sign().as_ref().to_vec()
    }
}

impl Scheme {
    /// For a scheme with a key pair this is the private key, which the sender then signs with.
    pub fn generate_secret(&self) -> Secret {
        // Standard Webhooks libraries decode the secret, and do not know the URL-safe alphabet.
        let encoded =
            |prefix| Secret::new(format!("{prefix}{}", STANDARD.encode(rand::random::<[u8; 32]>())));
        match self {
            _ if self.uses_key_pair() => encoded(ed25519::PRIVATE_PREFIX),
            Self::StandardWebhooks => encoded(SECRET_PREFIX),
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
        // A key in PEM has several lines.
        if text.contains(char::is_control) && !self.uses_key_pair() {
            return refuse("must not contain line breaks or other control characters");
        }
        match self {
            Self::SharedSecret { .. } | Self::Bearer if !text.is_ascii() => {
                return refuse("must be ASCII, because it is sent in a header");
            }
            Self::UrlSecret if !is_ascii_word(text, "-._~") => {
                return refuse("may hold only letters, digits and -._~, because it is part of the URL");
            }
            Self::MicrosoftGraph if text.chars().count() > MAX_CLIENT_STATE_CHARS => {
                return refuse(&format!(
                    "must be at most {MAX_CLIENT_STATE_CHARS} characters, as a clientState is"
                ));
            }
            _ => {}
        }
        let secret = Secret::new(text);
        self.key(&secret)?;
        Ok(secret)
    }

    /// Whether a call can be signed with this secret. It cannot with a public key.
    pub fn can_sign_with(&self, secret: &Secret) -> bool {
        !matches!(self.key(secret), Ok(Key::Pair(key)) if !key.is_private())
    }

    pub(super) fn hash(&self) -> Hash {
        match self {
            Self::HmacSha1 { .. } | Self::Trello | Self::Twilio => Hash::Sha1,
            Self::HmacSha512 { .. } => Hash::Sha512,
            _ => Hash::Sha256,
        }
    }

    pub(super) fn key(&self, secret: &Secret) -> Result<Key, Invalid> {
        let text = secret.expose();
        let is_standard = *self == Self::StandardWebhooks;
        if self.uses_key_pair() || (is_standard && ed25519::has_prefix(text)) {
            return Ed25519Key::read(text).map(Key::Pair).ok_or_else(|| {
                Invalid::new(
                    "secret",
                    "must be the sender's Ed25519 public key: 32 bytes in hex, base64 or PEM",
                )
            });
        }
        if !is_standard {
            return Ok(Key::Shared(text.into()));
        }
        let key = LENIENT_BASE64.decode(text.strip_prefix(SECRET_PREFIX).unwrap_or(text));
        key.ok().filter(|key| key.len() >= MIN_SECRET_CHARS).map(Key::Shared).ok_or_else(|| {
            let shape =
                format!("{SECRET_PREFIX} followed by at least {MIN_SECRET_CHARS} bytes in standard base64");
            Invalid::new("secret", format!("must be {shape}, as the sender shows it"))
        })
    }
}
