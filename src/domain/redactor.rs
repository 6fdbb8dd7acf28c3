//! Masks secrets in text that comes back from outside, however the other side has spelled them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use regex::bytes::Regex;
use serde_json::Value;

use super::placeholder::Escaping;
use super::secret::Secret;

pub const MASK: &str = "[secret]";
/// Masking anything shorter would garble ordinary text and hide nothing.
const MIN_BYTES: usize = 4;
/// How many times over a secret may have been escaped, as in JSON inside a JSON string inside a URL.
const MAX_LAYERS: usize = 4;
/// Base64 is looked for in pieces of this length, because programs wrap it into lines.
const BASE64_PIECE: usize = 16;
/// The room that one escaped byte is allowed in a stream. `\\u002B`, which is escaped twice, takes seven.
const ESCAPED_BYTES: usize = 8;
/// A long text is decoded in windows of this size, since decoding takes many times the memory of the text.
const WINDOW_BYTES: usize = 1 << 20;

/// JSON and URL escapes, the colour codes and control characters that are dropped before text is shown, and the line
/// breaks and indentation with which long values are wrapped.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u) \\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4} | \\u[[:xdigit:]]{4} | \\["\\/bfnrt]
        | %[[:xdigit:]]{2} | \x1b\[[0-?]*[\x20-/]*[@-~] | \x00 | [\r\n][\x20\t]*"#,
    )
    .expect("the pattern is fixed")
});

pub struct Redactor {
    spellings: Option<AhoCorasick>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut spellings = BTreeSet::new();
        for secret in secrets {
            add_spellings(secret.expose().trim(), &mut spellings);
        }
        spellings.retain(|spelling| spelling.len() >= MIN_BYTES);
        let build =
            || AhoCorasick::new(&spellings).expect("secrets are far below the matcher's two gigabytes");
        Self { spellings: (!spellings.is_empty()).then(build) }
    }

    /// How much of the end of an unfinished text may be the start of a secret.
    pub fn longest(&self) -> usize {
        self.spellings.as_ref().map_or(0, |spellings| spellings.max_pattern_len() * ESCAPED_BYTES)
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let Some(spellings) = &self.spellings else { return bytes.to_vec() };
        mask_ranges(bytes, find_spelled(spellings, bytes).map(|(_, range)| range).collect())
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// Masks strings, the names of members, and numbers, which then become strings.
    pub fn json(&self, value: Value) -> Value {
        match value {
            _ if self.spellings.is_none() => value,
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) => match self.text(number.as_str()) {
                masked if masked == number.as_str() => number.into(),
                masked => masked.into(),
            },
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(name, member)| (self.text(&name), self.json(member))).collect()
            }
            Value::Null | Value::Bool(_) => value,
        }
    }
}

/// Finds the matcher's patterns under any layers of escaping. Each hit is a pattern's number and its place in `bytes`.
/// Hits come in no order, and may repeat.
pub(super) fn find_spelled(
    matcher: &AhoCorasick,
    bytes: &[u8],
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let overlap = matcher.max_pattern_len() * ESCAPED_BYTES;
    (0..bytes.len()).step_by(WINDOW_BYTES).flat_map(move |from| {
        let mut found = Vec::new();
        for layer in layers(&bytes[from..bytes.len().min(from + WINDOW_BYTES + overlap)]) {
            for hit in matcher.find_overlapping_iter(&layer.text) {
                let Range { start, end } = layer.origin(hit.range());
                found.push((hit.pattern().as_usize(), from + start..from + end));
            }
        }
        found
    })
}

/// Puts the mask in place of each range. Ranges that overlap share one.
pub(super) fn mask_ranges(bytes: &[u8], mut found: Vec<Range<usize>>) -> Vec<u8> {
    found.sort_unstable_by_key(|range| range.start);
    let (mut masked, mut copied) = (Vec::new(), 0);
    for Range { start, end } in found {
        if start >= copied {
            masked.extend([&bytes[copied..start], MASK.as_bytes()].concat());
        }
        copied = copied.max(end);
    }
    masked.extend(&bytes[copied..]);
    masked
}

/// The spellings of a value that stand for all of it, so that finding one proves that a text holds the value.
pub(super) fn whole_spellings(value: &str) -> BTreeSet<Vec<u8>> {
    let mut spellings = BTreeSet::from_iter(plain_spellings(value));
    for encoded in escaped_forms(value).iter().flat_map(|form| base64_forms(form)) {
        spellings.extend(both_alphabets(encoded));
    }
    let spaced_hex = Vec::from_iter(value.bytes().map(|byte| hex::encode([byte]))).join(" ");
    spellings.extend([spaced_hex.to_uppercase(), spaced_hex].map(String::into_bytes));
    // Decoding drops NUL, which is all that UTF-16 adds to ASCII.
    if !value.is_ascii() {
        spellings.insert(value.encode_utf16().flat_map(u16::to_le_bytes).collect());
        spellings.insert(value.encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
    spellings.retain(|spelling| spelling.len() >= MIN_BYTES);
    spellings
}

fn plain_spellings(text: &str) -> impl Iterator<Item = Vec<u8>> {
    // A secret that itself looks escaped is unescaped along with the text around it.
    let unescaped = layers(text.as_bytes()).map(|layer| layer.text.into_owned());
    let hex = (text.len() >= MIN_BYTES).then(|| [hex::encode(text), hex::encode_upper(text)]);
    // As a form, XML and CSV spell it.
    let in_bodies =
        [text.replace(' ', "+"), Escaping::Xml.escape(text.to_owned()), text.replace('"', "\"\"")];
    unescaped.chain(hex.into_iter().flatten().chain(in_bodies).map(String::into_bytes))
}

/// The secret as it may stand in a text that is then encoded: bare, in JSON or in a URL.
fn escaped_forms(secret: &str) -> BTreeSet<String> {
    let in_json = Value::from(secret).to_string();
    let in_json = &in_json[1..in_json.len() - 1];
    let in_url = String::from_iter(form_urlencoded::byte_serialize(secret.as_bytes()));
    BTreeSet::from([secret, in_json, &in_json.replace('/', r"\/"), &in_url].map(str::to_owned))
}

fn both_alphabets(base64: String) -> [Vec<u8>; 2] {
    [base64.replace('+', "-").replace('/', "_"), base64].map(String::into_bytes)
}

fn add_spellings(secret: &str, spellings: &mut BTreeSet<Vec<u8>>) {
    if secret.len() < MIN_BYTES {
        return;
    }
    spellings.extend(secret.lines().map(str::trim).flat_map(plain_spellings));
    for piece in escaped_forms(secret).iter().flat_map(|form| base64_pieces(form)) {
        spellings.extend(both_alphabets(piece));
    }
    // A secret that is a JSON document, such as a service account's key, may come back laid out anew or in parts.
    let mut values = Vec::from_iter(serde_json::from_str(secret).ok());
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) => add_spellings(&text, spellings),
            Value::Array(items) => values.extend(items),
            Value::Object(members) => values.extend(members.into_values()),
            _ => {}
        }
    }
}

/// The secret's base64 by itself, and for each of the three places it can have within a longer text.
fn base64_forms(secret: &str) -> Vec<String> {
    let padded = STANDARD.encode(secret);
    let mut forms = vec![padded.trim_end_matches('=').to_owned(), padded];
    for before in 0..3 {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        // The characters at either end also depend on the neighbouring bytes.
        forms.push(encoded[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6].to_owned());
    }
    forms
}

/// Overlapping pieces of each form of the secret's base64.
fn base64_pieces(secret: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for form in base64_forms(secret) {
        let last = form.len().saturating_sub(BASE64_PIECE);
        let starts = (0..last).step_by(BASE64_PIECE - 4).chain([last]);
        pieces.extend(starts.map(|start| form[start..form.len().min(start + BASE64_PIECE)].to_owned()));
    }
    pieces
}

/// A text with some layers of escaping taken off.
struct DecodedText<'a> {
    text: Cow<'a, [u8]>,
    /// The bytes of the original that each byte came from. It is empty for the original.
    origins: Vec<Range<usize>>,
}

/// The text itself, and then what is left each time its escapes are decoded.
fn layers(text: &[u8]) -> impl Iterator<Item = DecodedText<'_>> {
    let original = DecodedText { text: text.into(), origins: Vec::new() };
    std::iter::successors(Some(original), DecodedText::decoded).take(1 + MAX_LAYERS)
}

impl DecodedText<'_> {
    fn origin(&self, range: Range<usize>) -> Range<usize> {
        let of = |at: usize| self.origins.get(at).cloned().unwrap_or(at..at + 1);
        of(range.start).start..of(range.end - 1).end
    }

    fn decoded(&self) -> Option<Self> {
        let (mut text, mut origins, mut copied) = (Vec::new(), Vec::new(), 0);
        for escape in ESCAPE.find_iter(&self.text) {
            text.extend(&self.text[copied..escape.start()]);
            origins.extend((copied..escape.start()).map(|at| self.origin(at..at + 1)));
            text.extend(match escape.as_bytes() {
                escaped @ [b'\\', ..] => serde_json::from_slice::<String>(&[b"\"", escaped, b"\""].concat())
                    .unwrap_or_default()
                    .into(),
                escaped @ [b'%', ..] => percent_encoding::percent_decode(escaped).collect(),
                _ => Vec::new(),
            });
            origins.resize(text.len(), self.origin(escape.range()));
            copied = escape.end();
        }
        (copied > 0).then(|| {
            text.extend(&self.text[copied..]);
            origins.extend((copied..self.text.len()).map(|at| self.origin(at..at + 1)));
            Self { text: text.into(), origins }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masked(secret: &str, text: &str) -> String {
        Redactor::new([&Secret::new(secret)]).text(text)
    }

    #[test]
    fn every_escaped_spelling_is_masked_and_the_rest_stays() {
        for (secret, spelled) in [
            ("k9/Zr+4=", r"k9\/Zr\u002b4\u003D"),
            ("k9/Zr+4=", r"k9\\\/Zr\\u002B4="),
            ("k9/Zr+4=", "k9%2fZr%252B4%3D"),
            ("k9/Zr+4=", "k9/\x1b[1;31mZr+4="),
            ("k9/Zr+4=", "azkvWnIrND0="),
            ("k9/Zr+4=", "azkvWnIrND0%3D"),
            ("k9/Zr+4=", "azkv\r\nWnIrND0="),
            ("k9/Zr+4=", "azlcL1pyKzQ9"),
            ("k9/Zr+4=", "azklMkZaciUyQjQlM0Q="),
            (r#"{"id": 7, "key": "k9/Zr+4="}"#, "k9/Zr+4="),
            ("pässwort 😀", r"p\u00e4sswort \ud83d\ude00"),
            ("k9/Zr+4=", "6b392f5a722b343d"),
            ("two words", "two+words"),
            ("R&D <key>", "R&amp;D &lt;key&gt;"),
            (r#"a%41\n"/"#, r#"a%41\\n\"\/"#),
            ("????>>>>", "Pz8_Pz4-Pj4"),
        ] {
            assert_eq!(masked(secret, &format!(r"<%20 {spelled} \n>")), r"<%20 [secret] \n>", "{spelled}");
        }
    }

    #[test]
    fn base64_is_masked_within_a_longer_text_and_across_lines() {
        let secret = "0123456789/abcdefghijklmnopqrstuvwxyz+ABCDEFGHIJKLMNOPQRSTUVWXYZ=";
        for user in ["", "a", "me", "api:"] {
            let encoded = STANDARD.encode(format!("{user}{secret}!"));
            let left = masked(secret, &encoded).replace(MASK, "");
            assert!(left.len() <= user.len() * 2 + 4, "{left}");
            let left = masked(secret, &format!("{}\n{}", &encoded[..64], &encoded[64..])).replace(MASK, "");
            assert!(left.len() <= user.len() * 2 + 4, "{left}");
        }
    }

    #[test]
    fn json_keeps_its_shape() {
        let redactor = Redactor::new([&Secret::new("271828")]);
        let echoed = json!({ "271828": [271_828, 7, "pin 271828", null] });
        assert_eq!(redactor.json(echoed), json!({ MASK: [MASK, 7, "pin [secret]", null] }));
    }
}
