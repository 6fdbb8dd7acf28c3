//! Reading the inside of a placeholder from left to right.

use std::fmt;

/// Each opening quote with the quotes that close it. Word processors and phones turn straight quotes into the others.
const QUOTES: [(char, &str); 9] = [
    ('"', "\""),
    ('\'', "'"),
    ('“', "”“\""),
    ('”', "”\""),
    ('„', "“”\""),
    ('‘', "’‘'"),
    ('’', "’'"),
    ('‚', "‘’'"),
    ('«', "»"),
];

/// The text that has not been read yet.
pub(super) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn skip_spaces(&mut self) {
        self.0 = self.0.trim_start();
    }

    /// Takes `token` if it comes next.
    pub fn take(&mut self, token: &str) -> bool {
        let Some(rest) = self.0.strip_prefix(token) else { return false };
        self.0 = rest;
        true
    }

    /// Takes any spaces, and then `token` if it comes next.
    pub fn take_after_spaces(&mut self, token: &str) -> bool {
        self.skip_spaces();
        self.take(token)
    }

    pub fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !is_wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    /// Takes quoted text if a quote comes next. A backslash that starts no known escape stands for itself.
    pub fn take_quoted(&mut self) -> Result<Option<String>, String> {
        let mut chars = self.0.chars();
        let opening = chars.next();
        let Some((_, closing)) = QUOTES.into_iter().find(|(quote, _)| Some(*quote) == opening) else {
            return Ok(None);
        };
        let mut text = String::new();
        while let Some(c) = chars.next() {
            if closing.contains(c) {
                self.0 = chars.as_str();
                return Ok(Some(text));
            }
            let escaped = match (c, chars.clone().next()) {
                ('\\', Some('n')) => Some('\n'),
                ('\\', Some('r')) => Some('\r'),
                ('\\', Some('t')) => Some('\t'),
                ('\\', Some(next)) if "\\\"'".contains(next) || closing.contains(next) => Some(next),
                _ => None,
            };
            if escaped.is_some() {
                chars.next();
            }
            text.push(escaped.unwrap_or(c));
        }
        Err("has a quote that is never closed".to_owned())
    }
}

/// Writes text so that `Cursor::take_quoted` reads it back.
pub(super) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"")?;
        self.0.chars().try_for_each(|c| match c {
            '\n' => f.write_str(r"\n"),
            '\r' => f.write_str(r"\r"),
            '\t' => f.write_str(r"\t"),
            '\\' | '"' => write!(f, "\\{c}"),
            _ => write!(f, "{c}"),
        })?;
        f.write_str("\"")
    }
}
