//! What the gateway answers, in the shapes that the providers' clients can read.

use std::io;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::clients::models::forwarding::Fault;
use crate::domain::integration::Provider;
use crate::domain::metering::Unbounded;

pub(super) type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;

/// A part of a streamed answer. A stream that closes before its `End` was broken off, and so is its connection.
pub(super) enum Piece {
    Event(Bytes),
    End,
}

/// A request that the gateway does not pass on.
pub(super) struct Refusal {
    pub status: StatusCode,
    /// Sentences that name the cause and the fix.
    pub reason: String,
    /// The provider's own code for this refusal, if its clients find another way when they see it.
    code: Option<&'static str>,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), code: None }
    }

    /// The gateway is closing, or cannot record what it spends.
    pub fn unavailable() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "Sluicegate could not record this call, and did not send it.",
        )
    }

    pub fn reply(&self, provider: Provider) -> Reply {
        let mut body = error(provider, self.status, &self.reason);
        if let Some(code) = self.code {
            body["error"]["details"] = json!({ "error_code": code });
        }
        whole(self.status, HeaderMap::new(), &body)
    }
}

impl From<Unbounded> for Refusal {
    fn from(cause: Unbounded) -> Self {
        // The tool runner of Anthropic's library then sends the whole conversation each time.
        let is_thread = matches!(&cause, Unbounded::StoredContext(member) if member == "thread");
        let code = is_thread.then_some("thread_unsupported_request");
        Self { code, ..Self::new(StatusCode::BAD_REQUEST, cause.to_string()) }
    }
}

fn error(provider: Provider, status: StatusCode, message: &str) -> Value {
    let kind = match status.as_u16() {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    match provider {
        Provider::Anthropic => json!({ "type": "error", "error": { "type": kind, "message": message } }),
        Provider::OpenAi => {
            json!({ "error": { "type": kind, "message": message, "param": null, "code": null } })
        }
    }
}

pub(super) fn failed(provider: Provider, Fault { message, status, headers, body, .. }: Fault) -> Reply {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    whole(status, headers, &body.unwrap_or_else(|| error(provider, status, &message)))
}

pub(super) fn whole(status: StatusCode, headers: HeaderMap, body: &Value) -> Reply {
    let body = Full::new(Bytes::from(body.to_string())).map_err(io::Error::other).boxed_unsync();
    let mut reply = with_headers(Response::new(body), headers, "application/json");
    *reply.status_mut() = status;
    reply
}

pub(super) fn streamed(headers: HeaderMap, mut pieces: mpsc::Receiver<Piece>) -> Reply {
    let frames = futures_util::stream::poll_fn(move |context| {
        pieces.poll_recv(context).map(|piece| match piece {
            Some(Piece::Event(bytes)) => Some(Ok(Frame::data(bytes))),
            Some(Piece::End) => None,
            None => Some(Err(io::Error::from(io::ErrorKind::UnexpectedEof))),
        })
    });
    with_headers(Response::new(StreamBody::new(frames).boxed_unsync()), headers, "text/event-stream")
}

fn with_headers(mut reply: Reply, mut headers: HeaderMap, content_type: &'static str) -> Reply {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    *reply.headers_mut() = headers;
    reply
}
