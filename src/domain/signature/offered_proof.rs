//! Reads the proof that a call offers, trusting none of it.

use base64::Engine;

use super::call::parameters;
use super::frame::Frame;
use super::keys::Hash;
use super::lenient_base64::LENIENT_BASE64;
use super::{Encoding, Scheme, SignatureError, SignedCall, URL_PARAMETER, ed25519, in_body, twilio};
use crate::domain::headers::Headers;
use crate::domain::time::Timestamp;

/// Each Ed25519 signature costs a pass over the body, so only this many of a list are tried.
const MAX_SIGNATURES: usize = 4;

/// The escapes that HubSpot decodes in a URL before it signs it.
const HUBSPOT_DECODES: &str = ":/?@!$'()*,;";

pub(super) enum OfferedProof {
    /// The ways to read what the call gives as the secret. One match is enough.
    Secret(Vec<String>),
    /// The call's items each give a secret, and all must match. There is at least one.
    SecretOfEach(Vec<String>),
    Signed(OfferedSignatures),
}

/// There is at least one MAC or signature, and one match is enough.
pub(super) struct OfferedSignatures {
    pub hash: Hash,
    pub macs: Vec<Vec<u8>>,
    /// Those that were made with Ed25519.
    pub signatures: Vec<Vec<u8>>,
    /// What the sender signed around the body. There are several if its URL has several spellings.
    pub frames: Vec<Frame>,
    pub signed_at: Option<i64>,
}

/// The `t` of an `autoswe-v1` signature, in unix seconds. It is the sender's word only once the call verifies.
pub fn autoswe_timestamp(headers: &Headers) -> Option<i64> {
    seconds(sole_stamp(headers.get(Scheme::AutosweV1.header())?)?)
}

impl Scheme {
    /// The time and the id that a verified call's signature covers, as they were signed, if it covers any. It is empty
    /// where they are inside the body.
    pub fn signed_stamp(&self, headers: &Headers) -> Option<String> {
        self.signs_time_or_id().then(|| {
            let offered = self.offered_signatures(&SignedCall { method: "", url: "", headers, body: &[] });
            let frame =
                offered.ok().and_then(|offered| offered.frames.into_iter().next()).unwrap_or_default();
            frame.before + &frame.after
        })
    }

    pub(super) fn proof_header<'a>(&self, call: &SignedCall<'a>) -> Result<&'a str, SignatureError> {
        call.headers.get(self.header()).ok_or(SignatureError::Missing)
    }

    pub(super) fn offered_proof(&self, call: &SignedCall<'_>) -> Result<OfferedProof, SignatureError> {
        let value = || self.proof_header(call);
        match self {
            Self::SharedSecret { .. } => Ok(OfferedProof::Secret(vec![value()?.to_owned()])),
            Self::Bearer => Ok(OfferedProof::Secret(vec![credentials(value()?, "bearer")?.to_owned()])),
            Self::Basic => basic_readings(credentials(value()?, "basic")?).map(OfferedProof::Secret),
            Self::UrlSecret => url_readings(call.url).map(OfferedProof::Secret),
            Self::MicrosoftGraph => in_body::client_states(call).map(OfferedProof::SecretOfEach),
            _ => self.offered_signatures(call).map(OfferedProof::Signed),
        }
    }

    fn offered_signatures(&self, call: &SignedCall<'_>) -> Result<OfferedSignatures, SignatureError> {
        let (headers, value) = (call.headers, || self.proof_header(call));
        let stamp =
            self.stamp_header().map(|name| headers.get(name).ok_or(SignatureError::Missing)).transpose()?;
        match self {
            Self::Github => self.signed(call, value()?.strip_prefix("sha256="), None, ""),
            Self::PagerDuty => self.signed(call, entries(value()?, "v1="), None, ""),
            Self::AutosweV1 | Self::Stripe => {
                let stamp = sole_stamp(value()?).ok_or(SignatureError::Malformed)?;
                self.signed(call, entries(value()?, "v1="), Some(stamp), "")
            }
            Self::Slack | Self::Zoom => self.signed(call, value()?.strip_prefix("v0="), stamp, ""),
            Self::StandardWebhooks => {
                // The id picks the family. Otherwise an unsigned webhook-id, added to a captured Svix call,
                // would make it a new event.
                let family = if headers.get("webhook-id").is_some() { "webhook" } else { "svix" };
                let part = |name| headers.get(&format!("{family}-{name}")).ok_or(SignatureError::Missing);
                let written = part("signature")?
                    .split_whitespace()
                    .filter_map(|entry| entry.strip_prefix("v1,").or(entry.strip_prefix("v1a,")));
                self.signed(call, written, Some(part("timestamp")?), part("id")?)
            }
            Self::Mailgun => {
                let given = in_body::mailgun_signature(call)?;
                self.signed(call, given.macs.iter().map(String::as_str), Some(&given.stamp), &given.token)
            }
            _ => {
                let prefix = self.layout().map_or("", |(_, prefix, _)| prefix);
                self.signed(call, value()?.strip_prefix(prefix), stamp, "")
            }
        }
    }

    fn signed<'w>(
        &self,
        call: &SignedCall<'_>,
        written: impl IntoIterator<Item = &'w str>,
        stamp: Option<&str>,
        id: &str,
    ) -> Result<OfferedSignatures, SignatureError> {
        let decode = |text: &str| match self.encoding()? {
            Encoding::Hex => hex::decode(text.trim()).ok(),
            Encoding::Base64 => LENIENT_BASE64.decode(text.trim()).ok(),
        };
        let hash = if *self == Self::Twilio { twilio::hash(call) } else { self.hash() };
        let mac_bytes = hash.algorithm().digest_algorithm().output_len();
        let takes_signatures = self.uses_key_pair() || *self == Self::StandardWebhooks;
        let (mut macs, mut signatures) = (Vec::new(), Vec::new());
        for bytes in written.into_iter().filter_map(decode) {
            if takes_signatures && bytes.len() == ed25519::SIGNATURE_BYTES {
                signatures.push(bytes);
            } else if !self.uses_key_pair() && bytes.len() == mac_bytes {
                macs.push(bytes);
            }
        }
        signatures.truncate(MAX_SIGNATURES);
        if macs.is_empty() && signatures.is_empty() {
            return Err(SignatureError::Malformed);
        }
        let signed_at =
            stamp.map(|stamp| self.signed_at(stamp).ok_or(SignatureError::Malformed)).transpose()?;
        let frame = |url: &str| self.frame(call.method, url, stamp.unwrap_or(""), id);
        let frames = match self {
            Self::Twilio => twilio::frames(call)?,
            Self::Trello => call.urls().iter().map(|url| frame(url)).collect(),
            Self::HubSpot => {
                call.urls().into_iter().flat_map(hubspot_spellings).map(|url| frame(&url)).collect()
            }
            _ => vec![frame("")],
        };
        Ok(OfferedSignatures { hash, macs, signatures, frames, signed_at })
    }

    /// A signed time in unix seconds.
    fn signed_at(&self, stamp: &str) -> Option<i64> {
        match self {
            Self::HubSpot => seconds(stamp).map(|milliseconds| milliseconds / 1000),
            Self::Zendesk => stamp.parse().ok().map(Timestamp::seconds),
            _ => seconds(stamp),
        }
    }
}

/// What follows the word `kind` in an Authorization header.
fn credentials<'a>(header: &'a str, kind: &str) -> Result<&'a str, SignatureError> {
    let parts = header.split_once(' ').filter(|(word, _)| word.eq_ignore_ascii_case(kind));
    parts.map(|(_, credentials)| credentials.trim()).ok_or(SignatureError::Malformed)
}

/// The secret may have been typed as `user:password`, as a password for any user, as a key that is sent in place of the
/// user, or as it stands in the header.
fn basic_readings(encoded: &str) -> Result<Vec<String>, SignatureError> {
    let bytes = LENIENT_BASE64.decode(encoded).map_err(|_| SignatureError::Malformed)?;
    // Older clients write accents in Latin-1.
    let pair = String::from_utf8(bytes)
        .unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect());
    let (user, password) = pair.split_once(':').ok_or(SignatureError::Malformed)?;
    let alone = if password.is_empty() { user } else { password };
    Ok(vec![alone.to_owned(), encoded.to_owned(), format!("Basic {encoded}"), pair])
}

/// Some senders add a slash or a query of their own to the end of a URL without looking, and a secret has neither.
fn url_readings(url: &str) -> Result<Vec<String>, SignatureError> {
    let given = parameters(url, URL_PARAMETER);
    let readings = given.iter().filter_map(|value| value.split(['?', '/']).next()).map(str::trim);
    let readings = Vec::from_iter(readings.filter(|secret| !secret.is_empty()).map(str::to_owned));
    if readings.is_empty() { Err(SignatureError::Missing) } else { Ok(readings) }
}

fn hubspot_spellings(url: String) -> Vec<String> {
    let decode = |url: String, c: char| url.replace(&format!("%{:02X}", u32::from(c)), &c.to_string());
    let decoded = HUBSPOT_DECODES.chars().fold(url.clone(), decode);
    if decoded == url { vec![url] } else { vec![url, decoded] }
}

/// The values under one key in a list such as `t=1,v1=ab,v1=cd`.
fn entries<'a>(list: &'a str, key: &'static str) -> impl Iterator<Item = &'a str> {
    list.split(',').filter_map(move |entry| entry.trim().strip_prefix(key))
}

/// With two timestamps it would be unclear which one was signed.
fn sole_stamp(list: &str) -> Option<&str> {
    let mut stamps = entries(list, "t=");
    stamps.next().filter(|_| stamps.next().is_none())
}

/// Plain decimal only, so that an instant has one spelling.
fn seconds(stamp: &str) -> Option<i64> {
    stamp.parse().ok().filter(|seconds: &i64| *seconds >= 0 && seconds.to_string() == stamp)
}
