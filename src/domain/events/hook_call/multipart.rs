//! A multipart form as webhook reads it: the first value of each field, and of its files only those that are JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;

use futures_util::FutureExt;

use super::json;
use super::node::{Members, Node};
use crate::domain::problem::{Code, Problem, Result};

const MAX_PARTS: usize = 1000;

struct Part {
    name: String,
    is_file: bool,
    says_json: bool,
    content: Vec<u8>,
}

fn unreadable(cause: impl std::fmt::Display) -> Problem {
    Code::InvalidEvent.because(format!("The body could not be read as a multipart form: {cause}."))
}

/// `is_json` says whether the hook parses a name as JSON, so that such a file need not declare it.
pub fn read(content_type: &str, body: &[u8], is_json: impl Fn(&str) -> bool, limit: usize) -> Result<Node> {
    let boundary = multer::parse_boundary(content_type).map_err(unreadable)?;
    let body = with_crlf_framing(body, &boundary).into_owned();
    // All of the body is there, so the parser never has to wait.
    let parts = parts(body, boundary).now_or_never().ok_or_else(|| unreadable("it ends too early"))??;
    let (mut fields, mut files) = (Members::new(), BTreeMap::new());
    for part in parts {
        if part.is_file {
            files.entry(part.name.clone()).or_insert(part);
        } else {
            fields.entry(part.name.into_bytes()).or_insert(Node::Text(part.content));
        }
    }
    for file in files.into_values().filter(|file| file.says_json || is_json(&file.name)) {
        fields
            .insert(file.name.into_bytes(), json::read_object(&file.content, limit)?.unwrap_or(Node::Unread));
    }
    Ok(if fields.is_empty() { Node::Unread } else { Node::Object(fields) })
}

async fn parts(body: Vec<u8>, boundary: String) -> Result<Vec<Part>> {
    let mut reader =
        multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut parts = Vec::new();
    while let Some(field) = reader.next_field().await.map_err(unreadable)? {
        let has = |name: &str, is_wanted: fn(&[u8]) -> bool| {
            field.headers().get_all(name).iter().any(|value| is_wanted(value.as_bytes()))
        };
        if field.index() >= MAX_PARTS {
            return Err(unreadable(format!("it has more than {MAX_PARTS} parts")));
        }
        if has("content-transfer-encoding", |value| value.eq_ignore_ascii_case(b"quoted-printable")) {
            return Err(unreadable("a part is in quoted-printable"));
        }
        let is_field =
            has("content-disposition", |value| value.to_ascii_lowercase().starts_with(b"form-data"));
        let says_json = has("content-type", |value| value == b"application/json");
        let name = field.name().unwrap_or_default().to_owned();
        let is_file = field.file_name().is_some_and(|name| !name.is_empty());
        let content = field.bytes().await.map_err(unreadable)?.to_vec();
        if is_field && !name.is_empty() {
            parts.push(Part { name, is_file, says_json, content });
        }
    }
    Ok(parts)
}

/// Go also takes a body whose lines end in LF alone, and the parser here does not. This mends the line ends around
/// boundaries and headers, and leaves those inside the parts as they are.
fn with_crlf_framing<'a>(body: &'a [u8], boundary: &str) -> Cow<'a, [u8]> {
    let (opening, closing) = (format!("--{boundary}"), format!("--{boundary}--"));
    let is_line = |line: &[u8], text: &str| line.trim_ascii_end() == text.as_bytes();
    let lines = || body.split_inclusive(|byte| *byte == b'\n');
    if lines().find(|line| is_line(line, &opening)).is_none_or(|line| line.ends_with(b"\r\n")) {
        return body.into();
    }
    let (mut framed, mut is_in_head) = (Vec::<u8>::with_capacity(body.len()), false);
    for line in lines() {
        let is_boundary = is_line(line, &opening) || is_line(line, &closing);
        if is_boundary && framed.pop_if(|byte| *byte == b'\n').is_some() {
            framed.extend(b"\r\n");
        }
        if is_boundary || is_in_head {
            framed.extend([line.trim_ascii_end(), b"\r\n"].concat());
            is_in_head = !line.trim_ascii_end().is_empty();
        } else {
            framed.extend(line);
        }
    }
    framed.into()
}
