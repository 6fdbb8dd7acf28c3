//! Ed25519 keys, in the spellings that senders show them in.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::Engine;

use super::lenient_base64::LENIENT_BASE64;

/// Standard Webhooks marks its keys with these.
const PUBLIC_PREFIX: &str = "whpk_";
pub(super) const PRIVATE_PREFIX: &str = "whsk_";

const KEY_BYTES: usize = 32;
pub(super) const SIGNATURE_BYTES: usize = 64;

/// What DER puts in front of a key's 32 bytes, and so what a PEM file starts with (RFC 8410).
const PUBLIC_HEADING: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
pub(super) const PRIVATE_HEADING: [u8; 16] =
    [0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20];

pub(super) enum Ed25519Key {
    Public(Vec<u8>),
    Private(Box<Ed25519KeyPair>),
}

pub(super) fn has_prefix(text: &str) -> bool {
    text.starts_with(PUBLIC_PREFIX) || text.starts_with(PRIVATE_PREFIX)
}

impl Ed25519Key {
    /// A key is private only if its prefix or its PEM says so.
    pub(super) fn read(text: &str) -> Option<Self> {
        let private =
            |seed: &[u8]| Ed25519KeyPair::from_seed_unchecked(seed).ok().map(Box::new).map(Self::Private);
        if let Some(written) = text.strip_prefix(PRIVATE_PREFIX) {
            // Some libraries write the public key behind the seed.
            let bytes = decode(written).filter(|bytes| [KEY_BYTES, 2 * KEY_BYTES].contains(&bytes.len()))?;
            return private(&bytes[..KEY_BYTES]);
        }
        let between_pem_lines = text.split("-----").nth(2);
        let bytes = decode(between_pem_lines.or(text.strip_prefix(PUBLIC_PREFIX)).unwrap_or(text))?;
        if let Some(seed) = bytes.strip_prefix(PRIVATE_HEADING.as_slice()) {
            return private(seed);
        }
        let key = bytes.strip_prefix(PUBLIC_HEADING.as_slice()).unwrap_or(&bytes);
        (key.len() == KEY_BYTES).then(|| Self::Public(key.to_vec()))
    }

    pub(super) fn is_private(&self) -> bool {
        matches!(self, Self::Private(_))
    }

    pub(super) fn signed_any(&self, message: &[u8], signatures: &[Vec<u8>]) -> bool {
        let public: &[u8] = match self {
            Self::Public(key) => key,
            Self::Private(pair) => pair.public_key().as_ref(),
        };
        let key = UnparsedPublicKey::new(&ED25519, public);
        signatures.iter().any(|signature| key.verify(message, signature).is_ok())
    }

    /// Returns `None` for a public key.
    pub(super) fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        let Self::Private(pair) = self else { return None };
        Some(pair.sign(message).as_ref().to_vec())
    }
}

/// Reads hex, or base64 in either alphabet, with any spaces and line breaks.
fn decode(written: &str) -> Option<Vec<u8>> {
    let text: String = written.split_whitespace().collect();
    let in_hex = hex::decode(text.strip_prefix("0x").unwrap_or(&text)).ok();
    in_hex.or_else(|| LENIENT_BASE64.decode(text.replace('-', "+").replace('_', "/")).ok())
}
