//! Reading a request's body within bounds on time and memory.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::answers::Refusal;

const MAX_MEGABYTES: usize = 16;
const MAX_BYTES: usize = MAX_MEGABYTES << 20;
/// How much of one command's requests is in memory at once. Further requests wait unread.
pub(super) const ROOM_BYTES: usize = 2 * MAX_BYTES;
/// A parsed value takes about fifty times the memory of the shortest text for one.
const MAX_VALUES: usize = 200_000;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns the body, with the room that it takes.
pub(super) async fn read(
    body: &mut Incoming,
    room: &Arc<Semaphore>,
) -> Result<(Vec<u8>, OwnedSemaphorePermit), Refusal> {
    let expected = body.size_hint().exact().unwrap_or(u64::MAX).min(MAX_BYTES as u64);
    let mut room =
        room.clone().acquire_many_owned(expected as u32).await.map_err(|_| Refusal::unavailable())?;
    let bytes = timeout(BODY_TIMEOUT, collect(body)).await.map_err(|_| unfinished())??;
    let taken = room.split(bytes.len()).unwrap_or(room);
    Ok((bytes, taken))
}

async fn collect(body: &mut Incoming) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| unfinished())?.into_data().unwrap_or_default();
        if bytes.len() + data.len() > MAX_BYTES {
            return Err(too_large(&format!("{MAX_MEGABYTES} MB")));
        }
        bytes.extend_from_slice(&data);
    }
    Ok(bytes)
}

fn unfinished() -> Refusal {
    Refusal::new(StatusCode::REQUEST_TIMEOUT, "The request's body did not arrive whole.")
}

/// A connection that is closed with unread bytes is reset, and its client might never see why it was refused.
pub(super) async fn discard(body: &mut Incoming) {
    timeout(BODY_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await.ok();
}

pub(super) fn parse(body: &[u8]) -> Result<Value, Refusal> {
    if count_values(body) > MAX_VALUES {
        return Err(too_large(&format!("{MAX_VALUES} JSON values")));
    }
    serde_json::from_slice(body).map_err(|error| {
        Refusal::new(
            StatusCode::BAD_REQUEST,
            format!("The request's body must be JSON, not compressed: {error}."),
        )
    })
}

fn too_large(limit: &str) -> Refusal {
    Refusal::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("The request is over {limit}. Send less of the conversation."),
    )
}

/// Every value but the outermost follows a comma or an opening bracket that is not in a string.
fn count_values(json: &[u8]) -> usize {
    let (mut values, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => {
                bytes.next();
            }
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}
