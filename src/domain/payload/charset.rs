//! From bytes to text, whatever character set they were saved in.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::domain::problem::{Code, Problem, Result};
use crate::domain::text::clip;

/// Reads a whole document. A byte order mark outranks `declared`, and is not part of the text.
pub fn document<'a>(bytes: &'a [u8], declared: Option<&str>) -> Result<Cow<'a, str>> {
    let (encoding, mark) = match (Encoding::for_bom(bytes), bytes) {
        (_, [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..]) => return Err(unknown("UTF-32")),
        (Some(marked), _) => marked,
        (None, [1..=0x7f, 0, 1..=0xff, 0, ..]) => (UTF_16LE, 0),
        (None, [0, 1..=0x7f, 0, 1..=0xff, ..]) => (UTF_16BE, 0),
        (None, _) => return piece(bytes, declared),
    };
    Ok(encoding.decode_without_bom_handling(&bytes[mark..]).0)
}

/// Reads text that has no byte order mark. Libraries put Latin-1 or UTF-16 on what is really UTF-8, so valid UTF-8
/// is read as that unless the label could be right.
pub fn piece<'a>(bytes: &'a [u8], declared: Option<&str>) -> Result<Cow<'a, str>> {
    let encoding = declared.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let is_doubtful = |encoding: &'static Encoding| {
        encoding == UTF_8 || encoding.is_single_byte() || (is_utf_16(encoding) && !bytes.contains(&0))
    };
    let encoding = match (str::from_utf8(bytes), encoding, declared) {
        (Ok(text), _, _) if encoding.is_none_or(is_doubtful) => return Ok(text.into()),
        (_, Some(encoding), _) if encoding != UTF_8 => encoding,
        (_, None, Some(label)) => return Err(unknown(label)),
        // Text with one whole character of several bytes is damaged UTF-8. Other text was saved on Windows,
        // even if it is labelled as UTF-8.
        _ if bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) => UTF_8,
        _ => WINDOWS_1252,
    };
    Ok(encoding.decode_without_bom_handling(bytes).0)
}

fn is_utf_16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

fn unknown(label: &str) -> Problem {
    Code::UnsupportedMediaType
        .because(format!("The character set {} is not known. Send UTF-8.", clip(label, 40)))
}
