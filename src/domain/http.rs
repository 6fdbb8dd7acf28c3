//! HTTP requests and API addresses, independent of any HTTP library.

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use url::Url;

use super::string_enum::string_enum;
use super::text::string_newtype;

pub const JSON: &str = "application/json";
pub const FORM: &str = "application/x-www-form-urlencoded";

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
    pub body: Option<RenderedBody>,
}

/// A body as it is sent.
#[derive(Debug, Clone)]
pub struct RenderedBody {
    pub content_type: String,
    pub bytes: Vec<u8>,
}

/// How a body that is sent is encoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyFormat {
    Json,
    JsonLines,
    Form,
    Multipart,
    /// XML or HTML.
    Xml,
    Csv,
    Text,
}

impl BodyFormat {
    /// The format that a Content-Type names. Without one it is JSON.
    pub fn of(content_type: Option<&str>) -> Self {
        let name = content_type.and_then(|typed| typed.split(';').next()).unwrap_or_default();
        match name.trim().to_ascii_lowercase().as_str() {
            "" => Self::Json,
            FORM => Self::Form,
            "multipart/form-data" => Self::Multipart,
            "text/csv" => Self::Csv,
            name if ["ndjson", "jsonl", "jsonlines"].iter().any(|end| name.ends_with(end)) => Self::JsonLines,
            name if name.contains("json") => Self::Json,
            name if name.ends_with("xml") || name == "text/html" => Self::Xml,
            _ => Self::Text,
        }
    }
}

/// The character set that a Content-Type names, if it is a known one.
pub fn charset(content_type: &str) -> Option<&'static Encoding> {
    let parsed: mime::Mime = content_type.trim().parse().ok()?;
    Encoding::for_label(parsed.get_param(mime::CHARSET)?.as_str().as_bytes())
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

/// The URL that an API's paths start from, without a trailing slash.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(String);

string_newtype!(BaseUrl);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(typed: String) -> Result<Self, Self::Error> {
        let url = plain_url(&typed).filter(|url| url.query().is_none() && url.fragment().is_none());
        url.map(|url| Self(url.as_str().trim_end_matches('/').to_owned()))
            .ok_or("must start with http:// or https://, and have no user name or query")
    }
}
