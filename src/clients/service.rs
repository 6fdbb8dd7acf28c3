//! One JSON call to a service that an admin configured. Its address is trusted, so the egress guard does not
//! apply, but no redirect is followed, and time and size are limited.

use std::sync::LazyLock;

use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};

use super::error::{is_bad_handshake, root_cause};
use super::prelude::*;
use super::{TimeLimit, http};
use crate::domain::time::HOUR;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_MEGABYTES: usize = 4;
const MAX_RETRY_AFTER: Duration = HOUR;

/// No connection is kept: one that the server had closed would turn a call that never left into an unknown.
static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> =
    LazyLock::new(|| http::builder().connect_timeout(CONNECT_TIMEOUT).pool_max_idle_per_host(0).build());

pub struct ServiceRequest {
    /// How messages name the service, at the start of a sentence.
    service: &'static str,
    request: reqwest::RequestBuilder,
}

pub struct ServiceResponse {
    pub status: u16,
    /// The `Retry-After` header, or zero if there is none.
    pub retry_after: Duration,
    pub headers: HeaderMap,
    /// The parsed body, or null if it is not JSON.
    pub body: Value,
}

impl ServiceRequest {
    /// Prepares a POST if there is a body, and otherwise a GET.
    pub fn new(service: &'static str, url: &str, body: Option<&Value>) -> ClientResult<Self> {
        Self::with_method(service, if body.is_some() { Method::POST } else { Method::GET }, url, body)
    }

    pub fn with_method(
        service: &'static str,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> ClientResult<Self> {
        let client = CLIENT.as_ref().map_err(|error| {
            let cause = root_cause(error);
            ClientError::permanent(format!(
                "TLS could not be set up: {cause}. Install the system's CA certificates."
            ))
        })?;
        let mut request = client.request(method, url);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json; charset=utf-8").body(body.to_string());
        }
        Ok(Self { service, request })
    }

    pub fn header(self, name: &'static str, value: &'static str) -> Self {
        Self { request: self.request.header(name, value), ..self }
    }

    /// Sets these headers, in place of any of the same names.
    pub fn headers(self, headers: HeaderMap) -> Self {
        Self { request: self.request.headers(headers), ..self }
    }

    pub fn credential(
        self,
        header: &'static str,
        prefix: &str,
        secret: Option<&Secret>,
    ) -> ClientResult<Self> {
        let Some(secret) = secret else { return Ok(self) };
        let mut value =
            HeaderValue::try_from(format!("{prefix}{}", secret.expose().trim())).map_err(|_| {
                ClientError::permanent(
                    "The integration's secret holds a line break or a control character. Enter it again.",
                )
            })?;
        value.set_sensitive(true);
        Ok(Self { request: self.request.header(header, value), ..self })
    }

    pub async fn send(self, timeout: Duration) -> ClientResult<ServiceResponse> {
        let service = self.service;
        ServiceResponse::read(service, self.respond(timeout).await?, timeout).await
    }

    /// Sends the request, and returns the response with its body unread. It may be a redirect.
    pub async fn respond(self, timeout: Duration) -> ClientResult<reqwest::Response> {
        let limit = TimeLimit::or(timeout);
        if limit.has_passed() {
            let message = format!("The step's {} had passed before its next call.", limit.in_words());
            return Err(ClientError::transient(message, Duration::ZERO));
        }
        self.request.timeout(limit.left()).send().await.map_err(|error| broken(self.service, timeout, error))
    }
}

impl ServiceResponse {
    pub async fn read(
        service: &str,
        mut response: reqwest::Response,
        timeout: Duration,
    ) -> ClientResult<Self> {
        let broken = |error| broken(service, timeout, error);
        if response.status().is_redirection() {
            return Err(ClientError::permanent(format!(
                "{service} answered with a redirect, which is not followed. Set the integration's base URL to \
                 the final address."
            )));
        }
        let body = http::read_body(&mut response, (MAX_ANSWER_MEGABYTES << 20) + 1).await.map_err(broken)?;
        if body.len() > MAX_ANSWER_MEGABYTES << 20 {
            return Err(ClientError::unknown(format!(
                "{service} answered with more than {MAX_ANSWER_MEGABYTES} MB. Check the integration's base URL."
            )));
        }
        let wait = http::retry_after(response.headers());
        Ok(Self {
            status: response.status().as_u16(),
            retry_after: wait.unwrap_or_default().min(MAX_RETRY_AFTER),
            headers: std::mem::take(response.headers_mut()),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        })
    }
}

pub fn broken(service: &str, timeout: Duration, error: reqwest::Error) -> ClientError {
    let error = error.without_url();
    let cause = root_cause(&error);
    if error.is_builder() {
        ClientError::permanent(format!(
            "{service} could not be called: {cause}. Check the integration's base URL."
        ))
    } else if error.is_connect() && is_bad_handshake(&error) {
        ClientError::permanent(format!(
            "{service} could not be reached securely: {cause}. Check the integration's base URL, and that this \
             machine trusts the server's certificate."
        ))
    } else if error.is_connect() {
        let message = format!(
            "{service} could not be reached: {cause}. Check the integration's base URL and this machine's network."
        );
        ClientError::transient(message, Duration::ZERO)
    } else if error.is_timeout() {
        let allowed = TimeLimit::or(timeout).in_words();
        ClientError::may_have_acted(format!("{service} did not answer within {allowed}."))
    } else {
        ClientError::may_have_acted(format!("{service} broke off before it had answered: {cause}."))
    }
}
