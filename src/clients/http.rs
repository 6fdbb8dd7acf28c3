//! The one client for addresses that a team chose. It connects only to addresses it has checked, uses no
//! proxy, and follows no redirect.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_TYPE, DATE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use url::{Host, Url};

use super::TimeLimit;
use crate::domain::http::{Method, Request, charset};
use crate::domain::network::{BlockedAddress, Networks, check_egress};
use crate::domain::time::{Clock, Timestamp};

pub const TIMEOUT: Duration = Duration::from_secs(30);
pub const MAX_RESPONSE_BYTES: usize = 256 * 1024;

pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    /// Names are in lower case, and the values of a repeated header are joined with commas.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// Whether the body was cut at `MAX_RESPONSE_BYTES`.
    pub is_truncated: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("{0}")]
    BlockedAddress(#[from] BlockedAddress),
    #[error("the request could not be made: {0}")]
    Unsendable(String),
    /// It holds the time that was allowed, in words.
    #[error("no answer came within {0}")]
    TimedOut(String),
    #[error("the server could not be reached: {0}")]
    Unreachable(String),
}

impl From<reqwest::Error> for HttpError {
    /// Only the innermost cause is kept: the outer ones quote the URL, which may hold a token.
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = std::iter::successors(Some(&error as &(dyn Error + 'static)), |cause| (*cause).source())
            .last()
            .unwrap_or(&error);
        match cause.downcast_ref::<BlockedAddress>() {
            Some(blocked) => Self::BlockedAddress(*blocked),
            None if error.is_timeout() => Self::TimedOut(TimeLimit::or(TIMEOUT).in_words()),
            None if error.is_builder() => Self::Unsendable(cause.to_string()),
            None => Self::Unreachable(cause.to_string()),
        }
    }
}

/// The HTTP client that enforces egress rules. Each allowlist has its own pool, so teams never share a connection.
#[derive(Default)]
pub struct GuardedClient(Mutex<HashMap<Vec<String>, reqwest::Client>>);

/// A DNS resolver that returns only allowed addresses, so a name cannot resolve differently after the check.
struct CheckedResolver(Networks);

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = self.0.clone();
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            Ok(Box::new(usable_addresses(found, &allowed)?.into_iter()) as Addrs)
        })
    }
}

/// Keeps those of a name's addresses that may be reached. If none may, the error says why the first may not.
pub(super) fn usable_addresses(
    found: Vec<SocketAddr>,
    allowed: &Networks,
) -> Result<Vec<SocketAddr>, BlockedAddress> {
    let check = |address: &SocketAddr| check_egress(address.ip(), allowed);
    let usable: Vec<SocketAddr> = found.iter().copied().filter(|address| check(address).is_ok()).collect();
    if usable.is_empty() {
        found.iter().try_for_each(check)?;
    }
    Ok(usable)
}

/// Returns the settings that every HTTP client of this binary starts from.
pub fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("Sluicegate/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(TIMEOUT)
        .no_proxy()
}

/// Reads at most `limit` bytes of a response's body.
pub async fn read_body(response: &mut reqwest::Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    body.truncate(limit);
    Ok(body)
}

/// Reads `Retry-After`, which is a number of seconds or a date. A date is measured from the answer's own `Date`, so
/// it does not matter whose clock is wrong.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: HeaderName| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |text: &str| {
        let parsed = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(Timestamp::from_seconds(parsed.as_second()))
    };
    let asked = text(RETRY_AFTER)?;
    match asked.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            Some(date(asked)?.since(text(DATE).and_then(date).unwrap_or_else(|| Clock::system().now())))
        }
    }
}

impl GuardedClient {
    fn client(&self, allowed: &Networks) -> Result<reqwest::Client, HttpError> {
        let mut clients = self.0.lock();
        if let Some(client) = clients.get(&allowed.ranges()) {
            return Ok(client.clone());
        }
        let client = builder().dns_resolver(CheckedResolver(allowed.clone())).build()?;
        clients.insert(allowed.ranges(), client.clone());
        Ok(client)
    }

    /// Begins a request that can reach only allowed addresses, within the step's time limit.
    pub(super) fn request(
        &self,
        method: Method,
        url: &Url,
        allowed: &Networks,
    ) -> Result<reqwest::RequestBuilder, HttpError> {
        match url.host() {
            Some(Host::Ipv4(address)) => check_egress(address.into(), allowed)?,
            Some(Host::Ipv6(address)) => check_egress(address.into(), allowed)?,
            _ => {}
        }
        let method = method.as_str().parse().expect("each of our methods is an HTTP method");
        Ok(self.client(allowed)?.request(method, url.clone()).timeout(TimeLimit::or(TIMEOUT).left()))
    }

    pub async fn send(&self, request: &Request, allowed: &Networks) -> Result<Response, HttpError> {
        let mut call = self.request(request.method, &request.url, allowed)?;
        let mut headers = HeaderMap::new();
        let content_type = request.body.as_ref().map(|body| (CONTENT_TYPE.as_str(), &body.content_type));
        for (name, value) in
            request.headers.iter().map(|(name, value)| (name.as_str(), value)).chain(content_type)
        {
            let unsendable = || HttpError::Unsendable(format!("the header {name} is not valid"));
            headers.insert(
                HeaderName::try_from(name).map_err(|_| unsendable())?,
                HeaderValue::try_from(value).map_err(|_| unsendable())?,
            );
        }
        if let Some(body) = &request.body {
            call = call.body(body.bytes.clone());
        }
        let mut response = call.headers(headers).send().await?;
        let body = read_body(&mut response, MAX_RESPONSE_BYTES + 1).await?;
        let headers = joined(response.headers());
        let encoding = headers.get(CONTENT_TYPE.as_str()).and_then(|typed| charset(typed));
        let kept = &body[..body.len().min(MAX_RESPONSE_BYTES)];
        Ok(Response {
            status: response.status().as_u16(),
            retry_after: retry_after(response.headers()),
            headers,
            body: encoding.unwrap_or(encoding_rs::UTF_8).decode(kept).0.into_owned(),
            is_truncated: body.len() > MAX_RESPONSE_BYTES,
        })
    }
}

fn joined(headers: &HeaderMap) -> BTreeMap<String, String> {
    let values = |name| headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    headers.keys().map(|name| (name.to_string(), Vec::from_iter(values(name)).join(", "))).collect()
}
