//! JSON as webhook reads it: the first value of a text, whatever follows, with numbers as they were spelled.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::node::{MAX_DEPTH, Node, lossy, too_deep};
use crate::domain::json;
use crate::domain::problem::{Code, Result};

/// Returns `None` if the bytes do not start with JSON. `limit` is the most that a body may have.
pub fn read(bytes: &[u8], limit: usize) -> Result<Option<Node>> {
    let text = lossy(bytes);
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
    let Some(Ok(_)) = values.next() else { return Ok(None) };
    let first = &text[..values.byte_offset()];
    json::check_size(first, limit)?;
    let (numbered, spellings) = set_numbers_aside(first);
    convert(json::parse(&numbered, limit, Code::InvalidEvent)?, &spellings, 0).map(Some)
}

/// Like `read`, where only an object will do. Go takes null for an object that is not there.
pub fn read_object(bytes: &[u8], limit: usize) -> Result<Option<Node>> {
    Ok(match read(bytes, limit)? {
        Some(Node::Null) => Some(Node::Unread),
        read => read.filter(|node| matches!(node, Node::Object(_))),
    })
}

/// The parser would turn `1E5` into `1e+5`. So each number of a valid text is replaced by its position in a list of
/// the spellings.
fn set_numbers_aside(text: &str) -> (String, Vec<&str>) {
    let (mut numbered, mut spellings) = (String::with_capacity(text.len()), Vec::new());
    let (bytes, mut at, mut copied, mut is_quoted) = (text.as_bytes(), 0, 0, false);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'\\' => at += 1,
            b'"' => is_quoted = !is_quoted,
            b'-' | b'0'..=b'9' if !is_quoted => {
                let length = bytes[at..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                numbered.push_str(&text[copied..at]);
                numbered.push_str(&spellings.len().to_string());
                spellings.push(&text[at..at + length]);
                (copied, at) = (at + length, at + length - 1);
            }
            _ => {}
        }
        at += 1;
    }
    (numbered + &text[copied..], spellings)
}

fn convert(value: Value, spellings: &[&str], depth: usize) -> Result<Node> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let inner = |value| convert(value, spellings, depth + 1);
    Ok(match value {
        Value::Null => Node::Null,
        Value::Bool(flag) => Node::Literal(flag.to_string()),
        Value::Number(position) => {
            let spelling = position.as_u64().and_then(|position| spellings.get(position as usize));
            Node::Literal(spelling.map_or_else(|| position.to_string(), |spelling| (*spelling).to_owned()))
        }
        Value::String(text) => Node::Text(text.into_bytes()),
        Value::Array(items) => Node::List(items.into_iter().map(inner).collect::<Result<_>>()?),
        Value::Object(members) => {
            let members = members.into_iter().map(|(name, member)| Ok((name.into_bytes(), inner(member)?)));
            Node::Object(members.collect::<Result<_>>()?)
        }
    })
}
