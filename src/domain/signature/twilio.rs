//! Twilio signs the URL that it calls, followed by a form's fields in order.

use std::collections::BTreeSet;

use url::{Position, Url};

use super::call::{parameters, with_parameter};
use super::frame::Frame;
use super::keys::Hash;
use super::{SignatureError, SignedCall};
use crate::domain::text::digest;

/// Any other body is signed through its digest, which Twilio adds to the URL under this name.
const BODY_DIGEST: &str = "bodySHA256";

/// A stranger's form is sorted before anything is known of it, so its size is bounded.
const MAX_FIELDS: usize = 1000;

/// A form's names and values as they are signed. Returns `None` if there are too many.
fn fields(body: &[u8]) -> Option<String> {
    let fields = Vec::from_iter(form_urlencoded::parse(body).take(MAX_FIELDS + 1));
    let fits = fields.len() <= MAX_FIELDS;
    fits.then(|| BTreeSet::from_iter(fields).into_iter().flat_map(|(name, value)| [name, value]).collect())
}

/// The URL to post `body` to, and what is signed for it.
pub(super) fn addressed(url: &str, body: &[u8]) -> (String, Frame) {
    let is_json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
    match fields(body).filter(|_| !is_json) {
        Some(fields) => (url.to_owned(), Frame::before(format!("{url}{fields}"))),
        None => {
            let url = with_parameter(url, BODY_DIGEST, &digest(body));
            (url.clone(), Frame::before(url))
        }
    }
}

/// A webhook that is signed with a shared key names its hash in a header.
pub(super) fn hash(call: &SignedCall<'_>) -> Hash {
    let settings = call.headers.get("x-twilio-webhooks-signature-settings").unwrap_or_default();
    let is_sha256 =
        settings.split(',').any(|setting| setting.trim().eq_ignore_ascii_case("algorithm=HMAC_SHA256"));
    if is_sha256 { Hash::Sha256 } else { Hash::Sha1 }
}

/// Each text that Twilio may have signed for this call.
pub(super) fn frames(call: &SignedCall<'_>) -> Result<Vec<Frame>, SignatureError> {
    let is_form = call.headers.content_type() == "application/x-www-form-urlencoded";
    let fields = match parameters(call.url, BODY_DIGEST).first() {
        Some(signed) if *signed == digest(call.body) => String::new(),
        None if is_form || call.body.is_empty() => fields(call.body).ok_or(SignatureError::Mismatch)?,
        _ => return Err(SignatureError::Mismatch),
    };
    let urls = call.urls().into_iter().flat_map(|url| with_and_without_port(&url));
    Ok(urls.map(|url| Frame::before(format!("{url}{fields}"))).collect())
}

/// Twilio's products differ in whether they sign the port, so its own libraries try both.
fn with_and_without_port(url: &str) -> Vec<String> {
    let Some((parsed, path)) = Url::parse(url).ok().zip(url.splitn(4, '/').nth(3)) else { return Vec::new() };
    let host = &parsed[..Position::AfterHost];
    let port = parsed.port_or_known_default().unwrap_or_default();
    vec![format!("{host}/{path}"), format!("{host}:{port}/{path}")]
}
