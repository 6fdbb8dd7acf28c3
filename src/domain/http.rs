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
