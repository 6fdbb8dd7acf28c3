//! YAML to JSON values and back, with the line of every member.

use std::collections::BTreeMap;
use std::io::Read;

use serde::Serializer;
use serde_saphyr::path_map::{PathKey, PathMap};
use serde_saphyr::{FlowSeq, SnippetMode, UserMessageFormatter};

use super::FileError;
use crate::domain::json;
use crate::manage::prelude::*;

pub const MAX_FILE_BYTES: usize = 8 * 1024 * 1024;
const MAX_DEPTH: usize = 48;
/// The most values that a file may have with its aliases expanded.
const MAX_VALUES: usize = 200_000;
/// A list of plain values that is no longer than this is written on one line.
const MAX_INLINE_CHARS: usize = 72;

/// A parsed YAML file, with the position of each value.
pub struct YamlDocument {
    pub value: Value,
    places: PathMap,
}

/// The lines of one list item's members, by field, such as `steps[1].url`. The item itself is the empty field.
#[derive(Debug, Clone, Default)]
pub struct LineNumbers(BTreeMap<String, u64>);

impl LineNumbers {
    pub fn only(line: u64) -> Self {
        Self(BTreeMap::from([(String::new(), line)]))
    }

    /// The line of the field, or else of the nearest value that holds it.
    pub fn of(&self, mut field: &str) -> Option<u64> {
        while !field.is_empty() && !self.0.contains_key(field) {
            field = &field[..field.rfind(['.', '[']).unwrap_or(0)];
        }
        self.0.get(field).copied()
    }
}

impl YamlDocument {
    /// Parses a file. `yes` and `no` stay text, as in YAML 1.2, and so does `007`.
    pub fn read(file: &str, bytes: impl Read) -> Result<Self, FileError> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            allow_numeric_underscores: false,
            reject_unsupported_tags: true,
            with_snippet: false,
            alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_VALUES },
            budget: serde_saphyr::budget! {
                max_reader_input_bytes: Some(MAX_FILE_BYTES),
                max_total_scalar_bytes: 2 * MAX_FILE_BYTES,
                max_depth: MAX_DEPTH,
                max_nodes: MAX_VALUES,
                enforce_alias_anchor_ratio: false,
            },
        };
        let read = serde_saphyr::with_deserializer_from_reader_with_options(bytes, options, |yaml| {
            yaml.deserialize_with_path_map::<Value>()
        });
        let (value, places) = read.map_err(|error| syntax_error(file, &error))?;
        let value = json::admit(value, Code::InvalidRequest)
            .map_err(|problem| FileError::new(file, None, problem))?;
        Ok(Self { value, places })
    }

    fn line_at(&self, path: &PathKey) -> Option<u64> {
        let found = self.places.key_locations_exact(path).or_else(|| self.places.locations_exact(path));
        found.map(|found| found.reference_location.line())
    }

    pub fn line_of_key(&self, key: &str) -> Option<u64> {
        self.line_at(&PathKey::new().join_key(key))
    }

    /// The lines of an item in the list under a top-level key or, without a key, in a document that is a list.
    pub fn lines(&self, key: Option<&str>, index: usize, item: &Value) -> LineNumbers {
        let mut lines = LineNumbers::default();
        let list = key.map_or_else(PathKey::new, |key| PathKey::new().join_key(key));
        self.collect_lines(item, &list.join_index(index), String::new(), &mut lines);
        lines
    }

    fn collect_lines(&self, value: &Value, path: &PathKey, field: String, lines: &mut LineNumbers) {
        for (key, member) in value.as_object().into_iter().flatten() {
            let inner = if field.is_empty() { key.clone() } else { format!("{field}.{key}") };
            self.collect_lines(member, &path.clone().join_key(key), inner, lines);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.collect_lines(item, &path.clone().join_index(index), format!("{field}[{index}]"), lines);
        }
        lines.0.extend(self.line_at(path).map(|line| (field, line)));
    }
}

fn syntax_error(file: &str, error: &serde_saphyr::Error) -> FileError {
    let rendered = error.render_with_options(serde_saphyr::render_options! {
        formatter: &UserMessageFormatter,
        snippets: SnippetMode::Off,
    });
    // Aliases have limits of their own, which are not reported as a breach of the budget.
    let message = if error.budget_breach().is_some() || rendered.contains("too large or too complex") {
        format!(
            "a file may be {} MB, {MAX_DEPTH} levels deep and {MAX_VALUES} values with its aliases expanded; split it",
            MAX_FILE_BYTES >> 20
        )
    } else if rendered.contains("single YAML document") {
        "a file is one YAML document; remove the `---`, or move what follows it to another file".to_owned()
    } else {
        format!(
            "this is not readable as YAML: {rendered}. Indent with spaces, give each key once, and quote a value that \
             starts with {{, * or # or holds a colon"
        )
    };
    FileError::new(file, error.location().map(|location| location.line()), message)
}

/// Serializes a JSON value as YAML. serde_json keeps a number as its digits, which no other serializer understands.
struct YamlValue<'a>(&'a Value);

impl Serialize for YamlValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_plain = |item: &Value| !item.is_object() && !item.is_array();
        match self.0 {
            Value::Number(number) => match number.as_i128() {
                Some(whole) => serializer.serialize_i128(whole),
                None => number.as_f64().serialize(serializer),
            },
            Value::Array(items) => {
                let written = Vec::from_iter(items.iter().map(YamlValue));
                match items.iter().all(is_plain) && self.0.to_string().len() <= MAX_INLINE_CHARS {
                    true => FlowSeq(written).serialize(serializer),
                    false => written.serialize(serializer),
                }
            }
            Value::Object(members) => {
                serializer.collect_map(members.iter().map(|(key, member)| (key, YamlValue(member))))
            }
            plain => plain.serialize(serializer),
        }
    }
}

pub fn write(value: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, compact_list_indent: false };
    serde_saphyr::to_string_with_options(&YamlValue(value), options)
        .map_err(|error| Code::Internal.because(format!("YAML could not be written: {error}")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Value, String> {
        YamlDocument::read("file", text.as_bytes())
            .map(|document| document.value)
            .map_err(|fault| fault.to_string())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_comes_back_as_it_was(
            text in r#"([ \n\r\t:#'"{}\[\],&*!|>%@`?~.\\0-9eE_+a\-\x00\x{85}\x{2028}\x{feff}é]|null|true|no|---|<<|0x){0,8}"#
        ) {
            let value = json!({ "text": text, "list": [text, 1], "rows": [{ text.clone(): [{ "a": text }] }] });
            prop_assert_eq!(read(&write(&value).unwrap()), Ok(value));
        }
    }

    #[test]
    fn numbers_keep_their_digits() {
        let value: Value = serde_json::from_str("[0, -7, 12.5, 0.02, 76159173374952512311234]").unwrap();
        assert_eq!(read(&write(&value).unwrap()), Ok(value));
    }

    #[test]
    fn aliases_and_depth_are_bounded() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
        let bomb = format!("a0: &a0 [x]\n{}", (1..12).map(level).collect::<String>());
        for text in [bomb, format!("{}{}", "[".repeat(100), "]".repeat(100))] {
            let refusal = read(&text).unwrap_err();
            assert!(refusal.contains("split it"), "{refusal}");
        }
    }
}
