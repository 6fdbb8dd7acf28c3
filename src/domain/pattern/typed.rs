//! Lists as people type and paste them: with quotes, brackets, and any of several marks between the entries.

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];
const SEPARATORS: [char; 4] = [',', ';', '|', '\n'];
/// Words that stand between the entries of a list, and YAML's mark before one.
const CONNECTORS: [&str; 5] = ["or", "and", "&", "&&", "-"];
/// Words that turn the next entry into an exclusion.
const NEGATIONS: [&str; 3] = ["!", "not", "except"];

/// Deserializes a list of texts, or one text as a list of one.
pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(only) => Ok(vec![only]),
        other => Vec::deserialize(other).map_err(de::Error::custom),
    }
}

/// The text without the quotes, spaces and stray separators around it.
pub fn unquoted(text: &str) -> &str {
    text.trim_matches(|mark: char| {
        mark.is_whitespace() || QUOTES.contains(&mark) || SEPARATORS.contains(&mark)
    })
}

fn nesting(mark: char) -> i32 {
    i32::from(matches!(mark, '{' | '[' | '(')) - i32::from(matches!(mark, '}' | ']' | ')'))
}

pub(super) fn is_balanced(text: &str) -> bool {
    text.chars().map(nesting).sum::<i32>() == 0
}

/// Puts back together what a form has cut apart at the commas inside braces or brackets.
pub(super) fn rejoined(mut entries: &[String]) -> Vec<String> {
    let mut joined = Vec::new();
    while !entries.is_empty() {
        let mut depth = 0;
        let closes = |entry: &String| {
            depth += entry.chars().map(nesting).sum::<i32>();
            depth <= 0
        };
        let (whole, rest) = entries.split_at(entries.iter().position(closes).unwrap_or(0) + 1);
        joined.push(whole.join(","));
        entries = rest;
    }
    joined
}

pub(super) fn split_outside_brackets(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut depth = 0;
    let ends_an_entry = move |mark: char| {
        depth = (depth + nesting(mark)).max(0);
        depth == 0 && is_separator(mark)
    };
    text.split(ends_an_entry).collect()
}

/// The inside of a pasted list such as `[main, develop]`. A set such as `[a-z0-9]` has no three letters in a row.
fn inside_list(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('[')?.strip_suffix(']')?;
    let has_word = inside.split(|mark: char| !mark.is_alphanumeric()).any(|word| word.len() > 2);
    let closes_early = inside.find(']').is_some_and(|close| !inside[..close].contains('['));
    ((has_word || inside.contains(QUOTES)) && !closes_early && !inside.starts_with("[:")).then_some(inside)
}

/// Whether the text has none of the marks of a pasted list, so that a comma in it may be part of a name.
pub(super) fn is_one_word(text: &str) -> bool {
    !text.contains(char::is_whitespace) && !text.contains(QUOTES) && inside_list(text).is_none()
}

/// The entries that one typed text holds. It is split at its spaces only if each word then `stands_alone`.
pub fn entries(text: &str, stands_alone: impl Fn(&str) -> bool) -> Vec<String> {
    let text = unquoted(text);
    let is_among = |words: &[&str], word: &str| words.iter().any(|other| other.eq_ignore_ascii_case(word));
    let mut entries = Vec::new();
    for part in split_outside_brackets(inside_list(text).unwrap_or(text), |mark| SEPARATORS.contains(&mark)) {
        let mut words = split_outside_brackets(part, char::is_whitespace);
        words.retain(|word| !unquoted(word).is_empty());
        if words.len() < 2 {
            entries.extend(words.into_iter().map(|word| entry(word, false)));
            continue;
        }
        words.retain(|word| !is_among(&CONNECTORS, word));
        if !words.iter().all(|word| is_among(&NEGATIONS, word) || stands_alone(unquoted(word))) {
            entries.push(entry(part, false));
            continue;
        }
        let mut excludes = false;
        for word in words {
            let negates = is_among(&NEGATIONS, word);
            entries.extend((!negates).then(|| entry(word, excludes)));
            excludes = negates;
        }
        entries.extend(excludes.then(|| "!".to_owned()));
    }
    entries
}

fn entry(text: &str, excludes: bool) -> String {
    match unquoted(text).strip_prefix('!') {
        Some(excluded) => format!("!{}", unquoted(excluded)),
        None if excludes => format!("!{}", unquoted(text)),
        None => unquoted(text).to_owned(),
    }
}

/// The text's letters and digits, in lower case.
pub fn letters(text: &str) -> String {
    text.chars().filter(|mark| mark.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether `typed` is `real` but for case, punctuation and one slip of the fingers. Other digits are no slip.
pub fn is_slip(typed: &str, real: &str) -> bool {
    let [typed, real] = [typed, real].map(|text| Vec::from_iter(letters(text).chars()));
    let same_start = typed.iter().zip(&real).take_while(|(one, other)| one == other).count();
    let (typed_rest, real_rest) = (&typed[same_start..], &real[same_start..]);
    let ends = typed_rest.iter().rev().zip(real_rest.iter().rev());
    let same_end = ends.take_while(|(one, other)| one == other).count();
    match (&typed_rest[..typed_rest.len() - same_end], &real_rest[..real_rest.len() - same_end]) {
        ([], []) => !real.is_empty(),
        (one, other) if real.len() < 4 || one.iter().chain(other).any(char::is_ascii_digit) => false,
        ([] | [_], [] | [_]) => true,
        ([first, second], [third, fourth]) => first == fourth && second == third,
        _ => false,
    }
}
