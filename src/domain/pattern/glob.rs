//! One wildcard pattern, as shells and GitHub's workflow filters write it, turned into a regular expression.
//!
//! The glob crates read only the shell's dialect. They lack GitHub's `[0-9]+`, its `?` and its `**` inside a segment.

use std::sync::LazyLock;

use regex::Regex;

use super::typed::split_outside_brackets;

/// How many patterns the braces of one pattern may stand for.
pub const MAX_ALTERNATIVES: usize = 50;

/// An escaped mark, a wildcard, a set of characters, or any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\\[[:punct:]]|\*\*/|\*+|\[[!^]?(?:\[:[a-z]+:\]|[^\]])+\]\+?|.")
        .expect("the pattern is fixed")
});

fn tokens(pattern: &str) -> impl Iterator<Item = &str> {
    TOKEN.find_iter(pattern).map(|token| token.as_str())
}

/// Whether the pattern, once its braces are expanded, matches only its own text.
pub fn is_literal(pattern: &str) -> bool {
    !pattern.contains(['*', '?', '[', '\\'])
}

/// The patterns that `a{b,c}` stands for, or `None` if they are more than `MAX_ALTERNATIVES`.
pub fn expand(pattern: &str) -> Option<Vec<String>> {
    let (mut done, mut open) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(next) = open.pop() {
        match first_braces(&next) {
            None => done.push(next),
            Some((start, end)) => {
                let choices = split_outside_brackets(&next[start + 1..end], |mark| mark == ',');
                let filled =
                    |choice: &&str| format!("{}{}{}", &next[..start], choice.trim(), &next[end + 1..]);
                open.extend(choices.iter().rev().map(filled));
            }
        }
        if done.len() + open.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(done)
}

/// Where the first pair of braces opens and closes.
fn first_braces(pattern: &str) -> Option<(usize, usize)> {
    let (mut start, mut depth) = (0, 0);
    for token in TOKEN.find_iter(pattern) {
        match (token.as_str(), depth) {
            ("{", 0) => (start, depth) = (token.start(), 1),
            ("{", _) => depth += 1,
            ("}", 1) => return Some((start, token.start())),
            ("}", 2..) => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The expression for a pattern without braces. With `has_segments`, only `**` crosses a slash.
pub fn expression(pattern: &str, has_segments: bool) -> String {
    let one = if has_segments { "[^/]" } else { "." };
    let translated = |question_mark: &str| -> String {
        let translate = |token: &str| match token {
            "?" => question_mark.to_owned(),
            "*" => format!("(?:{one}*)"),
            "**/" if has_segments => "(?:(?:.*/)?)".to_owned(),
            "**/" => ".*/".to_owned(),
            stars if stars.starts_with('*') => "(?:.*)".to_owned(),
            set if is_set(set) => set_expression(set, one),
            other => regex::escape(unescaped(other)),
        };
        tokens(pattern).map(translate).collect()
    };
    // A shell's `?` is any one character, and GitHub's makes the character before it optional. Either may be meant.
    match pattern.contains('?') && !pattern.starts_with('?') && !pattern.contains("??") {
        true => format!("{}|{}", translated(one), translated("?")),
        false => translated(one),
    }
}

/// The expression in which only stars are special, so that a name with brackets or braces in it can be written out.
pub fn expression_as_written(pattern: &str, has_segments: bool) -> String {
    let escaped = regex::escape(pattern);
    match has_segments {
        true => escaped.replace(r"\*\*/", "(?:.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*"),
        false => escaped.replace(r"\*", ".*"),
    }
}

fn is_set(token: &str) -> bool {
    token.starts_with('[') && token.len() > 1
}

fn unescaped(token: &str) -> &str {
    token.strip_prefix('\\').filter(|mark| !mark.is_empty()).unwrap_or(token)
}

fn set_expression(token: &str, one: &str) -> String {
    let (set, repeats) = token.strip_suffix('+').map_or((token, ""), |set| (set, "+"));
    let members = &set[1..set.len() - 1];
    let (members, negation) =
        members.strip_prefix(['!', '^']).map_or((members, ""), |members| (members, "^"));
    let members = members.replace('\\', r"\\").replace('&', r"\&").replace('~', r"\~");
    let members = members.replace('[', r"\[").replace(r"\[:", "[:");
    let slash = if negation.is_empty() || one == "." { "" } else { "/" };
    format!("(?:[{negation}{members}{slash}]{repeats})").replace("-/]", r"\-/]")
}

/// A text that a pattern without braces matches, or `None` if one of its sets has no member.
pub fn example(pattern: &str) -> Option<String> {
    let fill = |token: &str| match token {
        "?" => Some("x".to_owned()),
        "**/" => Some("example/".to_owned()),
        stars if stars.starts_with('*') => Some("example".to_owned()),
        set if is_set(set) => {
            let members = Regex::new(&set_expression(set, "[^/]")).ok()?;
            let usual = ('1'..='9').chain('a'..='z').chain('A'..='Z');
            usual.chain(set.chars()).map(String::from).find(|member| members.is_match(member))
        }
        other => Some(unescaped(other).to_owned()),
    };
    tokens(pattern).map(fill).collect()
}

/// The wildcard pattern that was probably meant, if the text looks like a regular expression.
pub fn from_regex(text: &str) -> Option<String> {
    let bare =
        text.trim_start_matches("/^").trim_start_matches('^').trim_end_matches("$/").trim_end_matches('$');
    let rewrites =
        [(r"\.", "\0"), (".*", "*"), (".+", "*"), (r"\d", "[0-9]"), (r"\w+", "*"), (r"\/", "/"), ("\0", ".")];
    let pattern = rewrites.into_iter().fold(bare.to_owned(), |pattern, (from, to)| pattern.replace(from, to));
    (pattern != text && !pattern.is_empty()).then_some(pattern)
}
