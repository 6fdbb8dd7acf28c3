//! A webhook request as a sender makes it, and the response it gets.

use std::fmt;

use anyhow::Context;
use reqwest::header::HeaderValue;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use url::Url;

use crate::clients::http::{HttpError, MAX_RESPONSE_BYTES, read_body};
use crate::domain::payload::likely_type;

#[derive(Debug, Clone)]
pub(in crate::cli) struct WebhookRequest {
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub(in crate::cli) struct WebhookResponse {
    pub status: StatusCode,
    /// The body, cut at `MAX_RESPONSE_BYTES`.
    pub body: String,
}

impl WebhookRequest {
    /// Its `Content-Type` follows from what the body holds.
    pub fn of(body: impl Into<Vec<u8>>) -> Self {
        let body: Vec<u8> = body.into();
        let kind = likely_type(&body);
        Self { headers: Vec::new(), body }.with("Content-Type", kind)
    }

    /// Replaces any header of that name.
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    pub fn with_all(self, headers: impl IntoIterator<Item = (String, String)>) -> Self {
        headers.into_iter().fold(self, |call, (name, value)| call.with(&name, value))
    }

    pub async fn post(self, client: &Client, url: Url) -> anyhow::Result<WebhookResponse> {
        let mut request = client.post(url).body(self.body);
        for (name, value) in self.headers {
            let value = HeaderValue::try_from(value).ok();
            request = request
                .header(&name, value.with_context(|| format!("the header {name} must be one line of text"))?);
        }
        // `HttpError` keeps only the cause: the client's own errors quote the URL, which may hold a token.
        let plain = |error| anyhow::Error::msg(HttpError::from(error).to_string());
        let mut response = request.send().await.map_err(plain)?;
        let body = read_body(&mut response, MAX_RESPONSE_BYTES).await.map_err(plain)?;
        Ok(WebhookResponse { status: response.status(), body: String::from_utf8_lossy(&body).into_owned() })
    }
}

impl fmt::Display for WebhookResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        match (serde_json::from_str::<Value>(&self.body), self.body.trim()) {
            (Ok(json), _) => write!(f, "\n{json:#}"),
            (_, "") => Ok(()),
            // Whoever answers must not be able to drive the terminal.
            (_, text) => {
                write!(f, "\n{}", text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), ""))
            }
        }
    }
}
