//! Reading JSON that came from outside, within limits that keep a small body from becoming a large tree.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{DeserializeOwned, Deserializer, Visitor};
use serde_json::{Map, Value};

use super::problem::{Code, Result};

/// serde_json reads an object that opens with this member as a number, so one that holds it could be stored
/// and never read back.
pub const RESERVED_MEMBER: &str = "$serde_json::private::Number";

/// A value takes about a hundred bytes in memory however short its text.
pub fn max_values(size_limit: usize) -> usize {
    (size_limit / 25).max(250_000)
}

/// Every string in a value, at any depth. The names of members are left out.
pub fn strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    let mut pending = Vec::from_iter(value);
    std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                Value::String(text) => return Some(text.as_str()),
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values()),
                _ => {}
            }
        }
    })
}

/// `size_limit` is the most that the text could have been.
pub fn check_size(text: &str, size_limit: usize) -> Result<()> {
    let most = max_values(size_limit);
    if text.len() > most && count_values(text) > most {
        return Err(Code::PayloadTooLarge.because(format!("The body holds more than {most} JSON values.")));
    }
    Ok(())
}

/// `code` is for text that is not JSON.
pub fn parse(text: &str, size_limit: usize, code: Code) -> Result<Value> {
    check_size(text, size_limit)?;
    parse_named(text, &"The body", code)
}

/// For a text whose size has been checked. `name` is what a refusal calls it.
pub fn parse_named(text: &str, name: &dyn std::fmt::Display, code: Code) -> Result<Value> {
    let value = serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&mend_surrogates(text)))
        .map_err(|error| {
            let cause =
                error.to_string().replace("recursion limit exceeded", "it is nested more than 127 deep");
            code.because(format!("{name} could not be read as JSON: {cause}."))
        })?;
    admit(value, code)
}

pub fn admit(value: Value, code: Code) -> Result<Value> {
    fn is_reserved(value: &Value) -> bool {
        match value {
            Value::Object(members) => {
                members.iter().any(|(name, member)| name == RESERVED_MEMBER || is_reserved(member))
            }
            Value::Array(items) => items.iter().any(is_reserved),
            _ => false,
        }
    }
    if is_reserved(&value) {
        Err(code.because(format!("A member may not be called {RESERVED_MEMBER}.")))
    } else {
        Ok(value)
    }
}

fn count_values(text: &str) -> usize {
    let (mut values, mut quoted, mut escaped) = (1, false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b',' | b'[' | b'{' if !quoted => values += 1,
            _ => {}
        }
    }
    values
}

/// A JavaScript sender that cuts a string in the middle of an emoji writes half of a pair.
fn mend_surrogates(text: &str) -> std::borrow::Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("the pattern is fixed")
    });
    ESCAPES.replace_all(text, |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned())
}

/// The names of the members that a struct is deserialized from, in the order they are declared.
pub fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names: &[&str] = &[];
    drop(T::deserialize(FieldProbe(&mut names)));
    names
}

/// Takes the members that the struct `T` has out of an object.
pub fn take_members<T: DeserializeOwned>(object: &mut Map<String, Value>) -> Map<String, Value> {
    field_names::<T>().iter().filter_map(|name| object.shift_remove_entry(*name)).collect()
}

/// A deserializer that has no data, and only notes which fields a struct asks it for.
struct FieldProbe<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldProbe<'_> {
    type Error = serde::de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(serde::de::Error::custom("there is nothing to read"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Value, Code> {
        parse(text, 0, Code::InvalidEvent).map_err(|problem| problem.code)
    }

    #[test]
    fn half_an_emoji_is_replaced_and_a_whole_one_kept() {
        assert_eq!(
            read(r#"["cut \ud83d", "\ud83d\ude00", "\\ud83d"]"#),
            Ok(json!(["cut \u{fffd}", "😀", r"\ud83d"]))
        );
    }

    #[test]
    fn values_are_counted_outside_strings_only() {
        assert_eq!(read(&format!("[{}0]", "0,".repeat(250_000))), Err(Code::PayloadTooLarge));
        assert!(read(&format!(r#"["\"{}"]"#, "0,".repeat(250_000))).is_ok());
    }

    #[test]
    fn the_reserved_member_is_refused_however_it_is_spelled() {
        assert_eq!(read(r#"[{"a":1,"\u0024serde_json::private::Number":"x"}]"#), Err(Code::InvalidEvent));
    }
}
