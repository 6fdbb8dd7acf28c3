//! What a run may answer a caller with, and how long a caller waits for that.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::headers::Headers;
use super::outcome::RunStatus;
use super::runs::WaitingFor;
use super::time::{DAY, Timestamp};

/// For this long after a call, the same call gets the same response.
pub const KEPT_FOR: Duration = DAY;
pub const MAX_WAIT_SECONDS: u32 = 3600;
pub const MAX_BODY_BYTES: usize = 4 * 1024 * 1024;
/// Responses come from the dashboard's origin. Under this policy a browser runs and loads nothing in them.
pub const CONTENT_SECURITY_POLICY: &str = "sandbox; default-src 'none'; frame-ancestors 'none'";

const STANDARD_HEADERS: [&str; 11] = [
    "allow",
    "cache-control",
    "content-disposition",
    "content-language",
    "content-type",
    "etag",
    "expires",
    "last-modified",
    "location",
    "retry-after",
    "vary",
];
/// The beginnings of the `X-` headers that a browser or a proxy obeys, and of the server's own.
const RESERVED_HEADERS: [&str; 12] = [
    "x-accel-",
    "x-content-security-policy",
    "x-content-type-options",
    "x-frame-options",
    "x-lighttpd-",
    "x-litespeed-",
    "x-reproxy-",
    "x-request-id",
    "x-sendfile",
    "x-sluicegate-",
    "x-webkit-csp",
    "x-xss-protection",
];

/// All of a response but its body.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ResponseHead {
    pub status: u16,
    pub headers: Vec<(String, String)>,
}

/// What a `respond` step gives a caller.
#[derive(Debug, Clone)]
pub struct Response {
    pub head: ResponseHead,
    pub body: Vec<u8>,
}

/// Refuses a header that could act on the dashboard's origin or on a proxy in front of it.
pub fn check_header(name: &str) -> Result<(), String> {
    let name = name.to_ascii_lowercase();
    if RESERVED_HEADERS.iter().any(|reserved| name.starts_with(reserved)) {
        return Err("is meant for the server, a proxy or the browser, so a step cannot set it".to_owned());
    }
    if STANDARD_HEADERS.contains(&name.as_str())
        || name.starts_with("x-")
        || name.starts_with("access-control-")
    {
        return Ok(());
    }
    Err(format!(
        "cannot be set, because the dashboard is served from the same address; a response may have {}, \
         access-control-… and x-… headers",
        STANDARD_HEADERS.join(", ")
    ))
}

/// Refuses a type that the dashboard's pages would accept as their own code or style, since it comes from their origin.
pub fn check_content_type(content_type: &str) -> Result<(), String> {
    let lower = content_type.to_ascii_lowercase();
    // A browser goes by the last of several types.
    if lower.contains(',') {
        return Err("must be one type".to_owned());
    }
    let essence = lower.split(';').next().unwrap_or_default().trim();
    if essence.contains("script")
        || essence.starts_with("multipart/")
        || ["text/css", "application/wasm"].contains(&essence)
    {
        return Err(format!("cannot be {essence}, because the dashboard is served from the same address"));
    }
    Ok(())
}

/// Whether HTTP lets a response with this status have a body.
pub fn takes_body(status: u16) -> bool {
    !matches!(status, 204 | 205 | 304)
}

/// How long a caller waits unless a step says otherwise. It is less than the time after which such a sender gives up.
/// `is_service` says that the endpoint or the call's headers are known to be an outside service's.
pub fn usual_wait(headers: &Headers, is_service: bool) -> Duration {
    const SERVICE_HEADERS: [&str; 8] = [
        "linear-delivery",
        "stripe-signature",
        "x-event-key",
        "x-pagerduty-signature",
        "x-shopify-topic",
        "x-signature-ed25519",
        "x-slack-signature",
        "x-zm-signature",
    ];
    if headers.get("sentry-hook-resource").is_some() {
        Duration::from_millis(500)
    } else if is_service || SERVICE_HEADERS.iter().any(|name| headers.get(name).is_some()) {
        Duration::from_secs(2)
    } else {
        Duration::from_secs(8)
    }
}

/// Whether a run in this state is worth waiting for until `deadline`.
pub fn may_respond_in_time(
    status: RunStatus,
    waiting_for: Option<WaitingFor>,
    waiting_until: Option<Timestamp>,
    deadline: Timestamp,
) -> bool {
    status.is_open()
        && match waiting_for {
            None | Some(WaitingFor::Slot) => true,
            Some(WaitingFor::Timer | WaitingFor::Workflow) => {
                waiting_until.is_some_and(|until| until < deadline)
            }
            Some(_) => false,
        }
}
