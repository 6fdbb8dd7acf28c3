//! Calls that a sandboxed command makes through the server. The key is added here, and taken out of all that comes back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use sse_stream::{Sse, SseByteStream};
use tokio::time::timeout;

use super::{Model, SERVICE, TIMEOUT, anthropic, key_parts, openai, unreadable};
use crate::clients::RetryAdvice;
use crate::clients::error::root_cause;
use crate::clients::prelude::*;
use crate::clients::service::{ServiceRequest, ServiceResponse};
use crate::domain::integration::{ModelApi, Provider};
use crate::domain::metering::allowed_betas;
use crate::domain::redactor::Redactor;
use crate::domain::time::HOUR;

/// Other headers could choose another account or price, compress the answer, or leave its usage out.
const REQUEST_HEADERS: [&str; 2] = ["anthropic-version", "x-openai-internal-codex-responses-lite"];
const BETAS: &str = "anthropic-beta";
/// Other headers describe the account.
const ANSWER_HEADERS: [&str; 5] =
    ["retry-after", "retry-after-ms", SHOULD_RETRY, "request-id", "x-request-id"];
/// The providers' clients obey this header, whatever the status.
const SHOULD_RETRY: &str = "x-should-retry";
const MAX_EVENT_MEGABYTES: usize = 4;
/// A server that needs no key is often given a word such as `none`, and masking that would garble its answers.
const MIN_DISTINCT_KEY_BYTES: usize = 12;

/// The provider behind a gateway.
pub struct Upstream {
    provider: Provider,
    api: ModelApi,
    key: Option<Secret>,
    redactor: Redactor,
}

/// A call that is ready to be sent.
pub struct PreparedCall {
    request: ServiceRequest,
    model: String,
}

pub struct Answer {
    pub headers: HeaderMap,
    pub content: Content,
}

pub enum Content {
    Whole(Value),
    /// It ends at its first error.
    Events(BoxStream<'static, Result<Event, String>>),
}

/// One event of a streamed answer.
pub struct Event {
    /// Null if its data is not JSON.
    pub json: Value,
    pub encoded: Bytes,
    /// The failure that it reports, as a sentence.
    pub fault: Option<String>,
}

/// A call that brought no answer.
pub struct Fault {
    /// Sentences that name the cause and the fix.
    pub message: String,
    pub may_be_billed: bool,
    /// The status, headers and body to pass on. Without a body, the message takes its place.
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Option<Value>,
}

impl From<ClientError> for Fault {
    fn from(ClientError { message, recourse, without_warning }: ClientError) -> Self {
        let mut headers = HeaderMap::new();
        if recourse == RetryAdvice::None {
            headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
        }
        let message = without_warning.unwrap_or(message);
        Self { message, may_be_billed: recourse == RetryAdvice::Unknown, status: 502, headers, body: None }
    }
}

impl Upstream {
    pub fn new(provider: Provider, api: ModelApi, key: Option<Secret>) -> Self {
        Self { provider, api, redactor: Redactor::new(&key), key }
    }

    pub fn provider(&self) -> Provider {
        self.provider
    }

    pub fn key(&self) -> Option<&Secret> {
        self.key.as_ref()
    }

    fn model<'a>(&'a self, name: &'a str) -> Model<'a> {
        Model { provider: self.provider, api: &self.api, key: self.key(), name }
    }

    /// `path` lies below the API's version, and `offered` are the command's own headers.
    pub fn prepare(
        &self,
        path: &str,
        offered: &HeaderMap,
        body: Option<&Value>,
    ) -> ClientResult<PreparedCall> {
        let mut headers = chosen(offered, &REQUEST_HEADERS, |_| true);
        let betas = Vec::from_iter(offered.get_all(BETAS).iter().filter_map(|value| value.to_str().ok()));
        if let Ok(allowed) = HeaderValue::try_from(allowed_betas(&betas.join(",")))
            && !allowed.is_empty()
        {
            headers.insert(BETAS, allowed);
        }
        let model = body.and_then(|body| body["model"].as_str()).unwrap_or(&self.api.model);
        let request = match self.provider {
            Provider::Anthropic => anthropic::call(&self.model(model), path, body),
            Provider::OpenAi => openai::call(&self.model(model), path, body),
        };
        let request = request?.header("accept-encoding", "identity").headers(headers);
        Ok(PreparedCall { request, model: model.to_owned() })
    }

    /// An answer may take an hour in all, and a stream may be silent for as long as one whole reply may take.
    pub async fn send(self: &Arc<Self>, call: PreparedCall) -> Result<Answer, Box<Fault>> {
        let failed = |error: ClientError| Box::new(Fault::from(error));
        let response = call.request.respond(HOUR).await.map_err(failed)?;
        let is_clean = |value: &HeaderValue| self.redactor.bytes(value.as_bytes()) == value.as_bytes();
        let (status, headers) = (response.status(), chosen(response.headers(), &ANSWER_HEADERS, is_clean));
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        if status.is_success() && content_type.is_some_and(|kind| kind.starts_with("text/event-stream")) {
            return Ok(Answer { headers, content: Content::Events(self.clone().events(response)) });
        }
        let whole = ServiceResponse::read(SERVICE, response, HOUR).await.map_err(failed)?;
        let said = (!status.is_success() && !whole.body.is_null())
            .then(|| key_parts::masked(whole.body.clone(), self.key()));
        match self.model(&call.model).accept(whole) {
            Ok(Value::Null) => Err(failed(unreadable())),
            Ok(body) if reports_error(&body) => {
                Ok(Answer { headers, content: Content::Whole(key_parts::masked(body, self.key())) })
            }
            Ok(body) if self.has_distinct_key() => {
                Ok(Answer { headers, content: Content::Whole(self.redactor.json(body)) })
            }
            Ok(body) => Ok(Answer { headers, content: Content::Whole(body) }),
            // Agents retry a 401 for minutes, and its body says no more than the message does.
            Err(error) if status == 401 => Err(Box::new(Fault { status: 403, ..error.into() })),
            Err(error) => {
                let status = status.as_u16();
                let may_be_billed = error.recourse == RetryAdvice::Unknown;
                Err(Box::new(Fault { message: error.message, may_be_billed, status, headers, body: said }))
            }
        }
    }

    fn has_distinct_key(&self) -> bool {
        self.key().is_some_and(|key| key.expose().len() >= MIN_DISTINCT_KEY_BYTES)
    }

    fn events(self: Arc<Self>, response: reqwest::Response) -> BoxStream<'static, Result<Event, String>> {
        let unfinished_bytes = Arc::new(AtomicUsize::new(0));
        let counted = unfinished_bytes.clone();
        let chunks = chunks(response).map(move |chunk| {
            let chunk = chunk?;
            if counted.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_EVENT_MEGABYTES << 20 {
                return Err(io::Error::other(format!("an event is over {MAX_EVENT_MEGABYTES} MB")));
            }
            Ok(chunk)
        });
        let read = move |event: Result<Sse, sse_stream::Error>| {
            unfinished_bytes.store(0, Ordering::Relaxed);
            let event = event.map_err(|error| root_cause(&error)).and_then(|event| self.read(event));
            event.map_err(|cause| format!("{SERVICE} broke off its answer: {cause}."))
        };
        SseByteStream::new(chunks).map(read).boxed()
    }

    fn read(&self, Sse { event, mut data, .. }: Sse) -> Result<Event, String> {
        let mut json: Value =
            data.as_deref().and_then(|data| serde_json::from_str(data).ok()).unwrap_or_default();
        if reports_error(&json) {
            json = key_parts::masked(json, self.key());
            data = Some(json.to_string());
        } else if self.has_distinct_key() {
            data = data.map(|data| self.redactor.text(&data));
        }
        let said = json["error"]["message"].as_str().or(json["response"]["error"]["message"].as_str());
        let fault = said.map(|said| format!("{SERVICE} broke off its answer: {}.", quote(said, self.key())));
        let encoded = Sse { event, data, ..Sse::default() }.encode().map_err(|error| error.to_string())?;
        Ok(Event { json, encoded, fault })
    }
}

/// Whether an answer or an event that came with status 200 tells of a failure.
fn reports_error(json: &Value) -> bool {
    json["type"] == "error" || !json["error"].is_null() || !json["response"]["error"].is_null()
}

/// The bytes of a stream, and then an empty line, without which its last event would not count.
fn chunks(response: reqwest::Response) -> impl stream::Stream<Item = io::Result<Bytes>> + Send {
    let next = |mut response: reqwest::Response| async move {
        let chunk = timeout(TIMEOUT, response.chunk()).await?;
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        io::Result::Ok(chunk.map(|chunk| (chunk, response)))
    };
    stream::try_unfold(response, next).chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]))
}

fn chosen(from: &HeaderMap, names: &[&'static str], is_fit: impl Fn(&HeaderValue) -> bool) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for name in names {
        if let Some(value) = from.get(*name).filter(|value| is_fit(value)) {
            headers.insert(*name, value.clone());
        }
    }
    headers
}
