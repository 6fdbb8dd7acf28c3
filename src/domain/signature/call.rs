//! The parts of a call that a proof may cover.

use crate::domain::headers::Headers;
use crate::domain::text::is_ascii_word;

/// A call as its sender made it.
#[derive(Clone, Copy)]
pub struct SignedCall<'a> {
    /// In upper case.
    pub method: &'a str,
    /// The server's public URL, followed by the path and the query exactly as they were sent.
    pub url: &'a str,
    pub headers: &'a Headers,
    pub body: &'a [u8],
}

/// The query parameter that holds a secret in the URL.
pub const URL_PARAMETER: &str = "token";

/// `secret` holds nothing that a URL must escape.
pub fn url_with_secret(url: &str, secret: &str) -> String {
    with_parameter(url, URL_PARAMETER, secret)
}

pub(super) fn with_parameter(url: &str, name: &str, value: &str) -> String {
    format!("{url}{}{name}={value}", if url.contains('?') { '&' } else { '?' })
}

/// The decoded values of one of a URL's query parameters.
pub(super) fn parameters(url: &str, name: &str) -> Vec<String> {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    let named = form_urlencoded::parse(query.as_bytes()).filter(|(found, _)| found == name);
    named.map(|(_, value)| value.into_owned()).collect()
}

impl SignedCall<'_> {
    /// The URLs that the sender may have been given: the public one, and the same under the host that the call names.
    /// Anyone can name a host, but the path still names this endpoint, so a signature for another one does not fit.
    pub(super) fn urls(&self) -> Vec<String> {
        let host = self.headers.get("x-forwarded-host").or(self.headers.get("host"));
        let host = host.and_then(|hosts| hosts.split(',').next()).map(str::trim);
        let host = host.filter(|host| is_ascii_word(host, "-.:[]"));
        let path = self.url.splitn(4, '/').nth(3);
        let named = host.zip(path).map(|(host, path)| format!("https://{host}/{path}"));
        [self.url.to_owned()].into_iter().chain(named.filter(|named| named != self.url)).collect()
    }
}
