//! Reading a request's bytes as they were sent, within a size, a time and a share of memory.

use std::time::Duration;

use actix_web::http::header;
use actix_web::{HttpRequest, web};
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::domain::headers::Headers;
use crate::domain::payload::too_large;
use crate::domain::problem::{Code, Problem};

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Ordinary bodies take nothing from the shared allowance, so large ones cannot lock them out.
const FREE_BYTES: usize = 64 * 1024;
static ALLOWANCE: Semaphore = Semaphore::const_new(64 * 1024 * 1024);

pub struct Body {
    bytes: Vec<u8>,
    _allowance: Vec<SemaphorePermit<'static>>,
}

impl std::ops::Deref for Body {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

pub async fn read(request: &HttpRequest, mut stream: web::Payload, limit: usize) -> Result<Body, Problem> {
    let announced = request
        .headers()
        .get(header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if announced.is_some_and(|length| length > limit) {
        return Err(too_large(limit));
    }
    let reading = async {
        let mut bytes = Vec::with_capacity(announced.unwrap_or(0).min(FREE_BYTES));
        let mut allowance = Vec::new();
        while let Some(chunk) = stream.next().await {
            let chunk = chunk.map_err(|error| {
                Code::InvalidRequest.because(format!("The body could not be read: {error}."))
            })?;
            if bytes.len() + chunk.len() > limit {
                return Err(too_large(limit));
            }
            while bytes.len() + chunk.len() > (allowance.len() + 1) * FREE_BYTES {
                let busy = |_| {
                    Code::Unavailable
                        .because("Too many large bodies are arriving at once.")
                        .retry_in(Duration::from_secs(5))
                };
                allowance.push(ALLOWANCE.try_acquire_many(FREE_BYTES as u32).map_err(busy)?);
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Body { bytes, _allowance: allowance })
    };
    let too_slow = |_| {
        Code::RequestTimeout
            .because(format!("The body did not arrive within {} seconds.", READ_TIMEOUT.as_secs()))
    };
    tokio::time::timeout(READ_TIMEOUT, reading).await.map_err(too_slow)?
}

pub fn headers(request: &HttpRequest) -> Headers {
    request
        .headers()
        .iter()
        .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
        .collect()
}
