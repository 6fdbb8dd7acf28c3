//! A delivery's body, from bytes on the wire to JSON and to its stored form.

pub(crate) mod charset;
mod form;
mod media_type;
mod multipart;
mod ndjson;
mod reading;
mod refusals;
mod text;
pub(crate) mod xml;
mod xml_entities;

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{ErrorKind, Read};
use std::sync::{Arc, LazyLock, OnceLock};

use serde_json::Value;

pub use self::media_type::{BodyKind, MediaType};
pub use self::reading::likely_type;
pub use self::text::plain_text;
use super::headers::Headers;
use super::json;
use super::outline::Outline;
use super::problem::{Code, Problem, Result};
use super::query::Query;
use super::request_head::RequestHead;

/// The most any endpoint takes, which is the most GitHub sends.
pub const MAX_BODY_BYTES: usize = 25 * 1024 * 1024;
/// Mending broken UTF-8, or escaping a form's control characters, makes a text longer than its body.
const MAX_TEXT_BYTES: u64 = 6 * MAX_BODY_BYTES as u64 + 4096;

/// JSON together with its compressed text. Compressing happens here, on the request's thread, so the one
/// writer only copies bytes. Clones share both.
#[derive(Debug, Clone)]
pub struct Payload(Arc<PayloadData>, Option<RequestHead>);

#[derive(Debug)]
struct PayloadData {
    packed: Box<[u8]>,
    /// The whole tree. If there is an outline, this is parsed when it is first asked for.
    whole: OnceLock<Value>,
    outline: Option<Value>,
}

impl Payload {
    /// Reads a verified body. `limit` bounds it again after inflating.
    pub fn decode(headers: &Headers, body: &[u8], limit: usize) -> Result<Self> {
        Self::decode_in_outline(headers, body, limit, None)
    }

    /// Refuses what `decode` does, but builds only the members in `outline` until more is asked for.
    pub fn decode_in_outline(
        headers: &Headers,
        body: &[u8],
        limit: usize,
        outline: Option<&Outline>,
    ) -> Result<Self> {
        reading::read(MediaType::of(headers), &inflate(headers, body, limit)?, limit, outline)
    }

    /// Reads the query of a GET as the form that a POST would have carried.
    pub fn of_query(query: &Query, limit: usize) -> Result<Self> {
        Self::checked(&form::read(query.raw(), None, limit)?, limit)
    }

    fn of_json(text: &str, limit: usize, outline: Option<&Outline>) -> Result<Self> {
        Self::parse(text, pack(text.as_bytes()), limit, outline)
    }

    /// Holds what another reader made to the limits of JSON, so that it can be read back once it is stored.
    pub fn checked(value: &Value, limit: usize) -> Result<Self> {
        let text = value.to_string();
        if text.len() as u64 > MAX_TEXT_BYTES {
            return Err(too_large(limit));
        }
        Self::of_json(&text, limit, None)
    }

    fn parse(text: &str, packed: Box<[u8]>, limit: usize, outline: Option<&Outline>) -> Result<Self> {
        json::check_size(text, limit)?;
        let (outline, whole) = (outline.and_then(|outline| outline.read(text)), OnceLock::new());
        let whole =
            if outline.is_some() { whole } else { json::parse(text, limit, Code::InvalidEvent)?.into() };
        Ok(Self::holding(PayloadData { packed, whole, outline }))
    }

    pub fn of(json: Value) -> Self {
        Self::holding(PayloadData {
            packed: pack(json.to_string().as_bytes()),
            whole: json.into(),
            outline: None,
        })
    }

    /// Returns the placeholder for a payload that was not kept or is not needed.
    pub fn null() -> Self {
        static NULL: LazyLock<Payload> = LazyLock::new(|| Payload::of(Value::Null));
        NULL.clone()
    }

    /// One event of a body that may hold several.
    #[must_use]
    pub fn part(&self, part: &Value) -> Self {
        if std::ptr::eq(part, self.json()) { self.clone() } else { Self::of(part.clone()) }
    }

    pub fn unpack(packed: &[u8]) -> std::io::Result<Self> {
        Self::parse(&unpack(packed)?, packed.into(), MAX_BODY_BYTES, None).map_err(std::io::Error::other)
    }

    /// For a reader that knows all it will ask for: other members may be missing even from `json`.
    pub fn unpack_only(packed: &[u8], outline: &Outline) -> std::io::Result<Self> {
        let Some(kept) = outline.read(&unpack(packed)?) else { return Self::unpack(packed) };
        Ok(Self::holding(PayloadData { packed: packed.into(), whole: kept.into(), outline: None }))
    }

    pub fn json(&self) -> &Value {
        // It cannot fail: reading the outline checked the whole text.
        let parse = || serde_json::from_str(&unpack(self.packed()).ok()?).ok();
        self.0.whole.get_or_init(|| parse().unwrap_or_default())
    }

    /// Returns at least the members that sources read. Conditions and templates need `json` instead.
    pub fn outline(&self) -> &Value {
        self.0.outline.as_ref().unwrap_or_else(|| self.json())
    }

    fn holding(data: PayloadData) -> Self {
        Self(Arc::new(data), None)
    }

    /// The headers and the query of the call that brought it. They are kept for as long as it is.
    pub fn head(&self) -> Option<&RequestHead> {
        self.1.as_ref()
    }

    #[must_use]
    pub fn with_head(&self, head: Option<RequestHead>) -> Self {
        Self(self.0.clone(), head)
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn packed(&self) -> &[u8] {
        &self.0.packed
    }
}

/// The length of a packed body's text. `None` if it is damaged.
pub fn unpacked_bytes(packed: &[u8]) -> Option<usize> {
    Some(zstd::zstd_safe::get_frame_content_size(packed).ok()??.min(MAX_TEXT_BYTES) as usize)
}

fn unpack(packed: &[u8]) -> std::io::Result<String> {
    thread_local! {
        static CONTEXT: RefCell<zstd::zstd_safe::DCtx<'static>> = RefCell::default();
    }
    let mut text = Vec::with_capacity(unpacked_bytes(packed).ok_or(ErrorKind::InvalidData)?);
    CONTEXT
        .with_borrow_mut(|context| context.decompress(&mut text, packed))
        .map_err(|_| ErrorKind::InvalidData)?;
    String::from_utf8(text).map_err(std::io::Error::other)
}

fn pack(text: &[u8]) -> Box<[u8]> {
    thread_local! {
        // Setting up a context costs as much as compressing a typical body.
        static CONTEXT: RefCell<zstd::zstd_safe::CCtx<'static>> = RefCell::default();
    }
    let mut packed = Vec::with_capacity(zstd::zstd_safe::compress_bound(text.len()));
    CONTEXT
        .with_borrow_mut(|context| context.compress(&mut packed, text, 1))
        .expect("the buffer fits the worst case");
    packed.as_slice().into()
}

pub fn inflate<'a>(headers: &Headers, body: &'a [u8], limit: usize) -> Result<Cow<'a, [u8]>> {
    match headers.get("content-encoding").map(str::to_ascii_lowercase).as_deref() {
        None | Some("identity") => Ok(body.into()),
        Some("gzip" | "x-gzip") => {
            let inflating = || flate2::read::MultiGzDecoder::new(body).take(limit as u64 + 1);
            let broken = |error| Code::InvalidEvent.because(format!("The body is not valid gzip: {error}."));
            // Measured before it is kept, so that a body which over-inflates costs no memory.
            let size = std::io::copy(&mut inflating(), &mut std::io::sink()).map_err(broken)? as usize;
            if size > limit {
                return Err(too_large(limit));
            }
            let mut inflated = Vec::with_capacity(size);
            inflating().read_to_end(&mut inflated).map_err(broken)?;
            Ok(inflated.into())
        }
        Some(_) => Err(Code::UnsupportedMediaType.because("The only Content-Encoding taken is gzip.")),
    }
}

pub fn too_large(limit: usize) -> Problem {
    Code::PayloadTooLarge.because(format!("The body is over the limit of {limit} bytes."))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    fn decode(headers: &[(&str, &str)], body: &[u8]) -> Result<Value, Code> {
        let payload = Payload::decode(&headers.iter().copied().collect(), body, 1000)
            .map_err(|problem| problem.code)?;
        assert_eq!(Payload::unpack(payload.packed()).unwrap().json(), payload.json());
        let outline = Outline::of(&["other"]);
        let lazy = Payload::decode_in_outline(&headers.iter().copied().collect(), body, 1000, Some(&outline));
        assert_eq!(lazy.unwrap().json(), payload.json());
        Ok(payload.json().clone())
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn every_encoding_gives_the_same_json() {
        let form = [("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8")];
        let expected = Ok(json!({ "a": "b c" }));
        assert_eq!(decode(&[], "\u{feff}{\"a\":\"b c\"}".as_bytes()), expected);
        assert_eq!(decode(&form, b"payload=%7B%22a%22%3A%22b+c%22%7D"), expected);
        assert_eq!(decode(&form, b"a=b+c"), expected);
        assert_eq!(decode(&form, br#"{"a":"b c"}"#), expected);
        assert_eq!(decode(&[("Content-Encoding", "GZIP")], &gzip(br#"{"a":"b c"}"#)), expected);
    }

    #[test]
    fn digits_and_broken_text_survive() {
        assert_eq!(
            decode(&[], b"[76159173374952512311234]").unwrap().to_string(),
            "[76159173374952512311234]"
        );
        assert_eq!(decode(&[], b"[\"\xff\\u0000\"]"), Ok(json!(["ÿ\0"])));
    }

    #[test]
    fn depth_and_inflation_are_bounded() {
        let json = [("Content-Type", "application/json")];
        assert_eq!(decode(&json, "[".repeat(500).as_bytes()), Err(Code::InvalidEvent));
        assert_eq!(decode(&[("Content-Encoding", "gzip")], &gzip(&[b' '; 1001])), Err(Code::PayloadTooLarge));
    }
}
