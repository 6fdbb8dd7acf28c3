//! HTTP requests and API addresses, independent of any HTTP library.

use serde_json::Value;
use url::Url;

use super::string_enum::string_enum;

string_enum! {
    /// An HTTP method that a step may send or an imported hook may accept.
    Method { Get = "GET", Post = "POST", Put = "PUT", Patch = "PATCH", Delete = "DELETE" }
}

impl Method {
    pub fn writes(self) -> bool {
        self != Self::Get
    }
}

/// An outgoing request to an address that a team chose: an `http` step, a callback or an alert.
#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Option<Value>,
}

/// Parses an `http` or `https` URL as a person typed it.
pub fn parse_url(typed: &str) -> Option<Url> {
    Url::parse(typed.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Like `parse_url`, for a URL that the server stores and calls: it is bounded, and holds no user name or password.
pub fn plain_url(typed: &str) -> Option<Url> {
    parse_url(typed)
        .filter(|url| url.as_str().len() <= 2000 && url.username().is_empty() && url.password().is_none())
}
