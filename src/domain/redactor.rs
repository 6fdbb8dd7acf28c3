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

/// JSON and URL escapes, the colour codes and control characters that are dropped before text is shown, and the line
/// breaks with which base64 is wrapped.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x-u) \\u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4} | \\u[[:xdigit:]]{4} | \\["\\/bfnrt]
        | %[[:xdigit:]]{2} | \x1b\[[0-?]*[\x20-/]*[@-~] | [\x00\r\n]"#,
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
        let mut found = Vec::new();
        for layer in layers(bytes) {
            found.extend(spellings.find_overlapping_iter(&layer.text).map(|hit| layer.origin(hit.range())));
        }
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

fn add_spellings(secret: &str, spellings: &mut BTreeSet<Vec<u8>>) {
    if secret.len() < MIN_BYTES {
        return;
    }
    for line in secret.lines().map(str::trim) {
        spellings.insert(line.replace(' ', "+").into_bytes());
        // A secret that itself looks escaped is unescaped along with the text around it.
        spellings.extend(layers(line.as_bytes()).map(|layer| layer.text.into_owned()));
    }
    let in_json = Value::from(secret).to_string();
    let in_json = &in_json[1..in_json.len() - 1];
    let in_url = String::from_iter(form_urlencoded::byte_serialize(secret.as_bytes()));
    let forms = BTreeSet::from([secret, in_json, &in_json.replace('/', r"\/"), &in_url].map(str::to_owned));
    for piece in forms.iter().flat_map(|form| base64_pieces(form)) {
        spellings.insert(piece.replace('+', "-").replace('/', "_").into_bytes());
        spellings.insert(piece.into_bytes());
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

/// Overlapping pieces of the secret's base64, for each of the three places it can have within a longer text.
fn base64_pieces(secret: &str) -> Vec<String> {
    let padded = STANDARD.encode(secret);
    let mut forms = vec![padded.trim_end_matches('=').to_owned(), padded];
    for before in 0..3 {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        // The characters at either end also depend on the neighbouring bytes.
        forms.push(encoded[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6].to_owned());
    }
    let mut pieces = Vec::new();
    for form in forms {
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
            ("two words", "two+words"),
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
