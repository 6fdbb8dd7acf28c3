//! Writing values into CSV. Quotes go around a whole field, so a value cannot be escaped without its neighbours.

const DELIMITERS: [char; 3] = [',', ';', '\t'];

fn needs_quotes(value: &str) -> bool {
    value.contains(DELIMITERS) || value.contains(['"', '\r', '\n', '|'])
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// A value as a field of its own.
pub(super) fn field(value: String) -> String {
    if needs_quotes(&value) { quoted(&value) } else { value }
}

/// Joins an author's text and values. The first comma, semicolon or tab outside quotes sets the delimiter.
#[derive(Default)]
pub(super) struct CsvWriter {
    written: String,
    delimiter: Option<char>,
    /// The text of the current field, without its quotes.
    field: String,
    is_in_quotes: bool,
    /// Whether the last character was a closing quote, which makes a quote that follows it part of the text.
    is_after_quotes: bool,
    field_needs_quotes: bool,
}

impl CsvWriter {
    pub fn push_literal(&mut self, text: &str) {
        for c in text.chars() {
            let is_after_quotes = std::mem::take(&mut self.is_after_quotes);
            match c {
                '"' if self.is_in_quotes => (self.is_in_quotes, self.is_after_quotes) = (false, true),
                '"' if is_after_quotes || self.field.is_empty() => {
                    self.field.extend(is_after_quotes.then_some('"'));
                    (self.is_in_quotes, self.field_needs_quotes) = (true, true);
                }
                _ if self.is_in_quotes => self.field.push(c),
                '\r' | '\n' => self.end_field(Some(c)),
                _ if DELIMITERS.contains(&c) && *self.delimiter.get_or_insert(c) == c => {
                    self.end_field(Some(c))
                }
                _ => self.field.push(c),
            }
        }
    }

    pub fn push_value(&mut self, value: &str) {
        self.is_after_quotes = false;
        self.field_needs_quotes |= needs_quotes(value);
        self.field.push_str(value);
    }

    pub fn finish(mut self) -> String {
        self.end_field(None);
        self.written
    }

    fn end_field(&mut self, separator: Option<char>) {
        let field = std::mem::take(&mut self.field);
        let needs_quotes = std::mem::take(&mut self.field_needs_quotes);
        self.written.push_str(&if needs_quotes { quoted(&field) } else { field });
        self.written.extend(separator);
    }
}
