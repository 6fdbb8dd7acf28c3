//! Reading a request's bytes as they were sent, within a size, a time and a share of memory.
//!
//! A large body waits in a temporary file until all of it has come. Stalled uploads therefore hold no memory,
//! and a whole body waits for its share rather than being refused.

use std::io::{Read, Seek, Write};
use std::time::Duration;

use actix_web::error::PayloadError;
use actix_web::http::header;
use actix_web::{HttpRequest, web};
use futures_util::StreamExt;
use tempfile::{SpooledData, SpooledTempFile};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::domain::headers::Headers;
use crate::domain::problem::{Code, Problem};
use crate::domain::refusal::RefusalCause;

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A body that takes longer needs one of a few places, so slow senders cannot hold every connection.
const PROMPT: Duration = Duration::from_secs(2);
static SLOW: Semaphore = Semaphore::const_new(256);
/// Ordinary bodies take nothing from either allowance, so large ones cannot lock them out.
const FREE_BYTES: usize = 64 * 1024;
static MEMORY: Semaphore = Semaphore::const_new(64 * 1024 * 1024);
/// In blocks of `FREE_BYTES`: 2 GB.
static DISK: Semaphore = Semaphore::const_new(32 * 1024);

/// A request's whole body, with the share of memory that it holds.
pub struct RequestBody {
    bytes: Vec<u8>,
    _memory: Option<SemaphorePermit<'static>>,
}

impl std::ops::Deref for RequestBody {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

pub enum BodyError {
    Refused(RefusalCause),
    /// The connection broke, or the body's framing was wrong.
    Broken(PayloadError),
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Refused(cause) => cause.problem(),
            BodyError::Broken(error) => {
                Code::InvalidRequest.because(format!("The body could not be read: {error}."))
            }
        }
    }
}

fn too_large(limit_bytes: usize) -> BodyError {
    BodyError::Refused(RefusalCause::BodyTooLarge { limit_bytes })
}

fn no_room<E>(_: E) -> BodyError {
    BodyError::Refused(RefusalCause::NoRoomForBody)
}

pub async fn read(
    request: &HttpRequest,
    stream: web::Payload,
    limit: usize,
) -> Result<RequestBody, BodyError> {
    let announced = request.headers().get(header::CONTENT_LENGTH);
    if announced
        .and_then(|length| length.to_str().ok()?.parse::<usize>().ok())
        .is_some_and(|length| length > limit)
    {
        return Err(too_large(limit));
    }
    let mut body = std::pin::pin!(collect(stream, limit));
    if let Ok(body) = timeout(PROMPT, &mut body).await {
        return body;
    }
    let _place = SLOW.try_acquire().map_err(|_| BodyError::Refused(RefusalCause::TooManySlowBodies))?;
    let too_slow =
        |_| BodyError::Refused(RefusalCause::BodyTooSlow { limit_seconds: READ_TIMEOUT.as_secs() });
    timeout(READ_TIMEOUT - PROMPT, body).await.map_err(too_slow)?
}

async fn collect(mut stream: web::Payload, limit: usize) -> Result<RequestBody, BodyError> {
    let (mut spool, mut size, mut blocks) = (SpooledTempFile::new(FREE_BYTES), 0, Vec::new());
    while let Some(chunk) = stream.next().await {
        let chunk = chunk.map_err(BodyError::Broken)?;
        size += chunk.len();
        if size > limit {
            return Err(too_large(limit));
        }
        while size > (blocks.len() + 1) * FREE_BYTES {
            blocks.push(DISK.try_acquire().map_err(no_room)?);
        }
        spool.write_all(&chunk).map_err(no_room)?;
    }
    match spool.into_inner() {
        SpooledData::InMemory(cursor) => Ok(RequestBody { bytes: cursor.into_inner(), _memory: None }),
        SpooledData::OnDisk(mut file) => {
            let memory = MEMORY.acquire_many(size as u32).await.map_err(no_room)?;
            let mut bytes = Vec::with_capacity(size);
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(no_room)?;
            Ok(RequestBody { bytes, _memory: Some(memory) })
        }
    }
}

pub fn headers(request: &HttpRequest) -> Headers {
    request
        .headers()
        .iter()
        .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
        .collect()
}
