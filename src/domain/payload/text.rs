//! Bodies that have no fields: plain text, and bytes that are not text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::media_type::MediaType;

/// `text` is the same however its lines were ended. `original` is there if the body was not exactly that.
pub fn read(sent: &str) -> Value {
    let text = sent.replace("\r\n", "\n");
    let text = text.trim_end_matches(['\r', '\n']);
    if text == sent { json!({ "text": text }) } else { json!({ "text": text, "original": sent }) }
}

/// The text of a payload that `read` could have made.
pub fn plain_text(payload: &Value) -> Option<&Value> {
    let text = payload.get("text")?;
    let sent = payload.get("original").unwrap_or(text).as_str()?;
    (payload.as_object()?.len() <= 2 && read(sent) == *payload).then_some(text)
}

pub fn binary(media_type: MediaType<'_>, bytes: &[u8]) -> Value {
    let essence = Some(media_type.essence()).filter(|essence| !essence.is_empty());
    let essence = essence.as_deref().unwrap_or("application/octet-stream");
    json!({ "contentType": essence, "size": bytes.len(), "contentBase64": STANDARD.encode(bytes) })
}

/// Whether it holds characters that no text file has. A terminal's bell and colours are text.
pub fn has_controls(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f))
}
