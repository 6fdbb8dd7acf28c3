//! Reads the proof a call offers out of its headers, trusting none of it.

use base64::Engine;

use super::keys::{LENIENT_BASE64, MacTag};
use super::{Encoding, Scheme, SignatureError};
use crate::domain::headers::Headers;

pub(super) enum OfferedProof<'a> {
    Secret(&'a str),
    Macs {
        /// The offered MACs. There is at least one, and one match is enough.
        tags: Vec<MacTag>,
        /// What the sender signed in front of the body.
        preamble: String,
        signed_at: Option<i64>,
    },
}

/// The `t` of an `autoswe-v1` signature, in unix seconds. It is the sender's word only once the call verifies.
pub fn autoswe_timestamp(headers: &Headers) -> Option<i64> {
    seconds(sole_stamp(headers.get(Scheme::AutosweV1.header())?)?)
}

impl Scheme {
    pub(super) fn offered_proof<'a>(&self, headers: &'a Headers) -> Result<OfferedProof<'a>, SignatureError> {
        let value = || headers.get(self.header()).ok_or(SignatureError::Missing);
        match self {
            Self::SharedSecret { .. } => Ok(OfferedProof::Secret(value()?)),
            Self::Bearer => match value()?.split_once(' ') {
                Some((kind, token)) if kind.eq_ignore_ascii_case("bearer") => {
                    Ok(OfferedProof::Secret(token.trim()))
                }
                _ => Err(SignatureError::Malformed),
            },
            Self::Hmac { prefix, .. } => self.macs(value()?.strip_prefix(prefix.as_str()), None, ""),
            Self::Github => self.macs(value()?.strip_prefix("sha256="), None, ""),
            Self::Linear => self.macs([value()?], None, ""),
            Self::PagerDuty => self.macs(entries(value()?, "v1="), None, ""),
            Self::AutosweV1 | Self::Stripe => {
                let stamp = sole_stamp(value()?).ok_or(SignatureError::Malformed)?;
                self.macs(entries(value()?, "v1="), Some(stamp), "")
            }
            Self::Slack => {
                let stamp = headers.get("x-slack-request-timestamp").ok_or(SignatureError::Missing)?;
                self.macs(value()?.strip_prefix("v0="), Some(stamp), "")
            }
            Self::StandardWebhooks => {
                // The id picks the family. Otherwise an unsigned webhook-id, added to a captured Svix call,
                // would make it a new event.
                let family = if headers.get("webhook-id").is_some() { "webhook" } else { "svix" };
                let part = |name| headers.get(&format!("{family}-{name}")).ok_or(SignatureError::Missing);
                let written =
                    part("signature")?.split_whitespace().filter_map(|entry| entry.strip_prefix("v1,"));
                self.macs(written, Some(part("timestamp")?), part("id")?)
            }
        }
    }

    fn macs<'a>(
        &self,
        written: impl IntoIterator<Item = &'a str>,
        stamp: Option<&str>,
        id: &str,
    ) -> Result<OfferedProof<'a>, SignatureError> {
        let decode = |text: &str| match self.encoding()? {
            Encoding::Hex => hex::decode(text.trim()).ok()?.try_into().ok(),
            Encoding::Base64 => LENIENT_BASE64.decode(text.trim()).ok()?.try_into().ok(),
        };
        let tags: Vec<MacTag> = written.into_iter().filter_map(decode).collect();
        if tags.is_empty() {
            return Err(SignatureError::Malformed);
        }
        let signed_at = stamp.map(|stamp| seconds(stamp).ok_or(SignatureError::Malformed)).transpose()?;
        Ok(OfferedProof::Macs { tags, preamble: self.preamble(stamp.unwrap_or(""), id), signed_at })
    }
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
