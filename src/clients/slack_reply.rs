//! One reply to a Slack command, at the address that came with the command. The address is a credential, so no error
//! holds any of it.

use reqwest::header::{CONNECTION, CONTENT_TYPE};
use url::Url;

use super::http::{self, GuardedClient, HttpError};
use super::prelude::*;
use crate::domain::http::Method;
use crate::domain::network::Networks;

const MAX_ANSWER_BYTES: usize = 4096;

/// What Slack made of a reply that it understood.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplyOutcome {
    Posted,
    Expired,
    UsedUp,
}

pub async fn post(
    client: &GuardedClient,
    allowed: &Networks,
    url: &Url,
    message: &Value,
) -> ClientResult<ReplyOutcome> {
    let call = client.request(Method::Post, url, allowed).map_err(|error| failure(&error, true))?;
    // On a kept connection that Slack had closed, a reply that never left would look like one that may have.
    let call = call.header(CONNECTION, "close").header(CONTENT_TYPE, "application/json; charset=utf-8");
    let mut response = call.body(message.to_string()).send().await.map_err(|error| {
        let never_left = error.is_connect();
        failure(&HttpError::from(error), never_left)
    })?;
    let (status, wait) =
        (response.status().as_u16(), http::retry_after(response.headers()).unwrap_or_default());
    let code = error_code(&http::read_body(&mut response, MAX_ANSWER_BYTES).await.unwrap_or_default());
    let code = code.filter(|code| !url.as_str().contains(code.as_str()));
    let said = code.clone().unwrap_or_else(|| format!("status {status}"));
    match (status, code.as_deref()) {
        (_, Some("expired_url")) => Ok(ReplyOutcome::Expired),
        (_, Some("used_url")) => Ok(ReplyOutcome::UsedUp),
        (200..300, None) => Ok(ReplyOutcome::Posted),
        (408 | 429 | 503, _) => {
            Err(ClientError::transient(format!("Slack cannot take the reply now ({said})."), wait))
        }
        (500.., _) => {
            Err(ClientError::may_have_acted(format!("Slack failed while handling the reply ({said}).")))
        }
        _ => Err(ClientError::permanent(format!("Slack refused the reply ({said}). Check the step's body."))),
    }
}

/// Slack names an error in plain text or in JSON. Only a word such as its codes are is ever repeated.
fn error_code(answer: &[u8]) -> Option<String> {
    let code = match serde_json::from_slice::<Value>(answer) {
        Ok(json) => plain(&json["error"]),
        Err(_) => String::from_utf8_lossy(answer).trim().to_owned(),
    };
    let is_code =
        (3..=60).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    is_code.then_some(code)
}

fn failure(error: &HttpError, never_left: bool) -> ClientError {
    let message = format!("The reply to Slack failed: {error}.");
    match error {
        HttpError::BlockedAddress(_) | HttpError::Unsendable(_) => ClientError::permanent(message),
        _ if never_left => ClientError::transient(message, Duration::ZERO),
        _ => ClientError::may_have_acted(message),
    }
}
