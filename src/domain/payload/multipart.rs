//! Multipart bodies. A field is read as a form's is, and a file keeps its name, type, size and content.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Value, json};

use super::media_type::{BodyKind, MediaType};
use super::refusals::{too_many, unreadable};
use super::{charset, form, text};
use crate::domain::members::Members;
use crate::domain::problem::{Problem, Result};

const MAX_PARTS: usize = 10_000;
const MAX_BOUNDARY_BYTES: usize = 200;
/// The name of a part that has none, as in `multipart/mixed`.
const UNNAMED: &str = "part";

/// One part as it was sent.
struct Part {
    disposition: String,
    content_type: Option<String>,
    content: Bytes,
}

/// If `media_type` names no boundary, the first line is taken for it. `limit` is the most that the body could have been.
pub fn read(body: &[u8], media_type: MediaType<'_>, limit: usize) -> Result<Value> {
    let mut fields = Members::default();
    if !body.trim_ascii().is_empty() {
        let first_line = || str::from_utf8(body.trim_ascii().split(|byte| *byte == b'\n').next()?).ok();
        let boundary = media_type.parameter("boundary").or_else(|| first_line()?.trim().strip_prefix("--"));
        let boundary = boundary.filter(|boundary| (1..=MAX_BOUNDARY_BYTES).contains(&boundary.len()));
        let boundary = boundary.ok_or_else(|| broken("its Content-Type names no usable boundary"))?;
        // All of the body is at hand, so the reader never has to wait.
        let parts = split(with_crlf(body, boundary), boundary).now_or_never();
        let parts = parts.unwrap_or_else(|| Err(broken("it ends too early")))?;
        let named = parts.iter().find(|part| part.parameter("name").as_deref() == Some("_charset_"));
        let declared = media_type.parameter("charset").or_else(|| str::from_utf8(&named?.content).ok());
        for part in &parts {
            fields.add(part.parameter("name").unwrap_or_else(|| UNNAMED.to_owned()), part.value(declared));
        }
    }
    Ok(form::with_json_field(fields, limit))
}

fn broken(cause: &str) -> Problem {
    unreadable("multipart", cause)
}

async fn split(body: Vec<u8>, boundary: &str) -> Result<Vec<Part>> {
    let refuse = |error: multer::Error| match error {
        multer::Error::IncompleteStream | multer::Error::IncompleteFieldData { .. } => {
            broken("it does not open and close with its boundary")
        }
        _ => broken("a part's headers are malformed"),
    };
    let mut reader = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut parts = Vec::new();
    while let Some(field) = reader.next_field().await.map_err(refuse)? {
        if parts.len() == MAX_PARTS {
            return Err(too_many(MAX_PARTS, "parts"));
        }
        let [disposition, content_type] = ["content-disposition", "content-type"].map(|name| {
            charset::piece(field.headers().get(name)?.as_bytes(), None).ok().map(Cow::into_owned)
        });
        let encoding = field.headers().get("content-transfer-encoding");
        let is_base64 = encoding.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"base64"));
        let mut content = field.bytes().await.map_err(refuse)?;
        if is_base64 {
            let written = Vec::from_iter(content.iter().copied().filter(|byte| !byte.is_ascii_whitespace()));
            content = STANDARD.decode(written).map_or(content, Bytes::from);
        }
        parts.push(Part { disposition: disposition.unwrap_or_default(), content_type, content });
    }
    Ok(parts)
}

/// A body that was written by hand ends its lines with LF alone. This gives CRLF to its boundaries and its parts'
/// headers, and leaves their content as it is.
fn with_crlf(body: &[u8], boundary: &str) -> Vec<u8> {
    let delimiter = format!("--{boundary}");
    let is_delimiter = |line: &[u8]| {
        line.strip_prefix(delimiter.as_bytes()).is_some_and(|rest| matches!(rest.trim_ascii(), b"" | b"--"))
    };
    let lines = || body.split_inclusive(|byte| *byte == b'\n');
    if lines().find(|line| is_delimiter(line)).is_none_or(|first| first.ends_with(b"\r\n")) {
        return body.to_vec();
    }
    let (mut mended, mut is_in_headers) = (Vec::with_capacity(body.len()), false);
    for line in lines() {
        if is_delimiter(line) {
            mended.pop_if(|last| *last == b'\n');
            mended.extend_from_slice(b"\r\n");
            is_in_headers = true;
        }
        if is_in_headers {
            mended.extend_from_slice(line.trim_ascii_end());
            mended.extend_from_slice(b"\r\n");
            is_in_headers = !line.trim_ascii().is_empty();
        } else {
            mended.extend_from_slice(line);
        }
    }
    mended
}

impl Part {
    /// A parameter of its `Content-Disposition`. The library reads none that is in upper case or in Latin-1.
    fn parameter(&self, wanted: &str) -> Option<String> {
        static PARAMETERS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#";\s*([A-Za-z*]+)\s*=\s*(?:"((?:\\"|[^"])*)"|([^;]*))"#)
                .expect("the pattern is fixed")
        });
        let found = PARAMETERS
            .captures_iter(&self.disposition)
            .find(|found| found[1].eq_ignore_ascii_case(wanted))?;
        Some(
            found
                .get(2)
                .map_or_else(|| found[3].trim().to_owned(), |quoted| quoted.as_str().replace("\\\"", "\"")),
        )
    }

    /// `filename*` holds a character set, a language and the percent-encoded name.
    fn filename(&self) -> Option<String> {
        let extended = || {
            let written = self.parameter("filename*")?;
            let (charset, rest) = written.split_once('\'')?;
            let bytes = Vec::from_iter(percent_decode_str(rest.split_once('\'')?.1));
            charset::piece(&bytes, Some(charset)).ok().map(Cow::into_owned)
        };
        extended().or_else(|| self.parameter("filename"))
    }

    /// `declared` is the character set of the whole body.
    fn value(&self, declared: Option<&str>) -> Value {
        let (media_type, filename) = (MediaType::new(self.content_type.as_deref()), self.filename());
        let is_field = filename.is_none() && media_type.kind() != BodyKind::Other;
        // A file's bytes must be recoverable, so only UTF-8 counts as its text.
        let content = match is_field {
            true => charset::document(&self.content, media_type.parameter("charset").or(declared)).ok(),
            false => str::from_utf8(&self.content).ok().map(Cow::Borrowed),
        };
        let content = content.filter(|content| !text::has_controls(content));
        if let Some(content) = content.as_deref().filter(|_| filename.is_none()) {
            return content.into();
        }
        let essence = Some(media_type.essence()).filter(|essence| !essence.is_empty());
        let mut file = json!({ "filename": filename, "contentType": essence, "size": self.content.len() });
        match content {
            Some(content) => file["content"] = content.into(),
            None => file["contentBase64"] = STANDARD.encode(&self.content).into(),
        }
        file
    }
}
