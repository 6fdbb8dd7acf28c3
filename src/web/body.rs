//! Reading a request's bytes as they were sent, within a size, a time and a share of memory.
//!
//! A large body waits in a temporary file until all of it has come. Stalled uploads therefore hold no memory,
//! and a whole body waits for its share rather than being refused.

use std::io::{Read, Seek, Write};
use std::time::Duration;

use actix_web::error::PayloadError;
use actix_web::http::header;
use actix_web::web::Bytes;
use actix_web::{HttpRequest, web};
use futures_util::StreamExt;
use tempfile::{SpooledData, SpooledTempFile};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};

use crate::domain::headers::Headers;
use crate::domain::problem::{Code, Problem};
use crate::domain::refusal::RefusalCause;

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A body that takes longer needs one of a few places, so slow senders cannot hold every connection.
const PROMPT: Duration = Duration::from_secs(2);
static SLOW: Semaphore = Semaphore::const_new(256);
/// Ordinary bodies take nothing from either allowance, so large ones cannot lock them out.
pub const FREE_BYTES: usize = 64 * 1024;
static MEMORY: Semaphore = Semaphore::const_new(64 * 1024 * 1024);
/// In blocks of `FREE_BYTES`: 2 GB.
static DISK: Semaphore = Semaphore::const_new(32 * 1024);

/// Bodies that are not kept have places of their own, so that they take none from those that are.
static SKIMMING: Semaphore = Semaphore::const_new(256);

/// A request's whole body, with the share of memory that it holds.
#[derive(Default)]
pub struct RequestBody {
    bytes: Vec<u8>,
    _memory: Option<SemaphorePermit<'static>>,
}

/// For a body that did not come over the network.
impl From<Vec<u8>> for RequestBody {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, _memory: None }
    }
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
    let mut body = IncomingBody::new(request, stream);
    body.receive(limit).await?;
    body.keep().await
}

/// A body that is still arriving.
pub struct IncomingBody {
    stream: web::Payload,
    announced: Option<usize>,
    spool: SpooledTempFile,
    /// How many bytes have been spooled or skimmed.
    size: usize,
    blocks: Vec<SemaphorePermit<'static>>,
    /// The chunk that went over the limit, which is not in the spool.
    excess: Option<Bytes>,
    began: Instant,
}

impl IncomingBody {
    pub fn new(request: &HttpRequest, stream: web::Payload) -> Self {
        let announced = request.headers().get(header::CONTENT_LENGTH);
        Self {
            stream,
            announced: announced.and_then(|length| length.to_str().ok()?.parse().ok()),
            spool: SpooledTempFile::new(FREE_BYTES),
            size: 0,
            blocks: Vec::new(),
            excess: None,
            began: Instant::now(),
        }
    }

    /// Whether the body is known to be over `limit`, by its stated length or by what has come.
    pub fn is_over(&self, limit: usize) -> bool {
        let arrived = self.size + self.excess.as_ref().map_or(0, Bytes::len);
        arrived.max(self.announced.unwrap_or(0)) > limit
    }

    /// Waits for the rest of the body. If it is too large, this can be called again with a higher limit.
    pub async fn receive(&mut self, limit: usize) -> Result<(), BodyError> {
        if self.is_over(limit) {
            return Err(too_large(limit));
        }
        let began = self.began;
        let mut received = std::pin::pin!(self.collect(limit));
        if let Ok(received) = timeout_at(began + PROMPT, &mut received).await {
            return received;
        }
        let _place = SLOW.try_acquire().map_err(|_| BodyError::Refused(RefusalCause::TooManySlowBodies))?;
        let too_slow =
            |_| BodyError::Refused(RefusalCause::BodyTooSlow { limit_seconds: READ_TIMEOUT.as_secs() });
        timeout_at(began + READ_TIMEOUT, received).await.map_err(too_slow)?
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        match self.excess.take() {
            Some(chunk) => Ok(Some(chunk)),
            None => self.stream.next().await.transpose().map_err(BodyError::Broken),
        }
    }

    async fn collect(&mut self, limit: usize) -> Result<(), BodyError> {
        while let Some(chunk) = self.next_chunk().await? {
            if self.size + chunk.len() > limit {
                self.excess = Some(chunk);
                return Err(too_large(limit));
            }
            self.size += chunk.len();
            while self.size > (self.blocks.len() + 1) * FREE_BYTES {
                self.blocks.push(DISK.try_acquire().map_err(no_room)?);
            }
            self.spool.write_all(&chunk).map_err(no_room)?;
        }
        Ok(())
    }

    /// Brings a body that has been received into memory. Waiting for room there is not the sender's slowness.
    pub async fn keep(self) -> Result<RequestBody, BodyError> {
        let Self { spool, size, blocks: _blocks, .. } = self;
        match spool.into_inner() {
            SpooledData::InMemory(cursor) => Ok(RequestBody { bytes: cursor.into_inner(), _memory: None }),
            SpooledData::OnDisk(mut file) => {
                let memory = timeout(READ_TIMEOUT, MEMORY.acquire_many(size as u32)).await;
                let memory = memory.map_err(no_room)?.map_err(no_room)?;
                let mut bytes = Vec::with_capacity(size);
                file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(no_room)?;
                Ok(RequestBody { bytes, _memory: Some(memory) })
            }
        }
    }

    /// Shows the whole body to `look` without keeping it. Returns `None` if it is over `limit`, stalls or breaks off.
    pub async fn skim(&mut self, limit: usize, mut look: impl FnMut(&[u8])) -> Option<()> {
        let _place = SKIMMING.try_acquire().ok().filter(|_| !self.is_over(limit))?;
        self.spool.rewind().ok()?;
        let mut buffer = vec![0; FREE_BYTES];
        while let read @ 1.. = self.spool.read(&mut buffer).ok()? {
            look(&buffer[..read]);
        }
        (self.spool, self.blocks) = (SpooledTempFile::new(0), Vec::new());
        let deadline = self.began + READ_TIMEOUT;
        let next = || deadline.min(Instant::now() + PROMPT);
        while let Some(chunk) = timeout_at(next(), self.next_chunk()).await.ok()?.ok()? {
            self.size += chunk.len();
            if self.is_over(limit) || Instant::now() > deadline {
                return None;
            }
            look(&chunk);
        }
        Some(())
    }
}

pub fn headers(request: &HttpRequest) -> Headers {
    request
        .headers()
        .iter()
        .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
        .collect()
}
