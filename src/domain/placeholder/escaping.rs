//! Keeping a value inside its place, and deciding whether it may be cut there.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{MAX_RENDERED_BYTES, MAX_WHOLE_BYTES, csv};
use crate::domain::defuse;
use crate::domain::invisible::without_invisible;
use crate::domain::text::clip;

const MAX_PROMPT_VALUE_CHARS: usize = 4_000;

/// Where a rendered value lands, which decides how it is escaped and whether it may be cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Escaping {
    /// Plain text for a program, or a JSON string that a serializer will quote.
    Text,
    Url,
    Header,
    /// An element's text or a quoted attribute, in XML or HTML.
    Xml,
    /// A field of a CSV record, or a part of one.
    Csv,
    /// Plain text for a person.
    Prose,
    /// Plain text for a person, which lists events and so must not be cut.
    Digest,
    /// One line for a person, such as a mail's subject.
    Line,
    /// A value cannot mention anyone or make a link with a false label.
    Slack,
    /// Jira's wiki markup: a value cannot mention anyone, label a link, embed an image or open a macro.
    Wiki,
    /// A value keeps its formatting, but cannot mention anyone, close an issue, hide text, or load an image or HTML.
    Markdown,
    /// One line that is also a commit's subject: a value cannot close an issue.
    Title,
    /// Text for a model: invisible characters go, and a value cannot close the fence around it.
    Fenced,
    /// Fenced, and cut short, since a trigger's prompt is itself a value further on.
    Prompt,
}

impl Escaping {
    /// Whether a value must arrive whole or not at all, as it must for a program.
    pub fn keeps_values_whole(self) -> bool {
        matches!(self, Self::Text | Self::Url | Self::Header | Self::Xml | Self::Csv | Self::Digest)
    }

    /// Whether a person or a model reads the text.
    pub(super) fn is_for_a_reader(self) -> bool {
        self == Self::Digest || !self.keeps_values_whole()
    }

    pub(super) fn max_bytes(self) -> usize {
        if self.keeps_values_whole() { MAX_WHOLE_BYTES } else { MAX_RENDERED_BYTES }
    }

    pub fn escape(self, value: String) -> String {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
        match self {
            Self::Text | Self::Prose | Self::Digest => value,
            Self::Url => utf8_percent_encode(&value, RESERVED).to_string(),
            Self::Header | Self::Line => value.replace(char::is_control, " "),
            Self::Xml => xml(&value),
            Self::Csv => csv::field(value),
            Self::Slack => value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            Self::Wiki => {
                ['[', ']', '{', '}', '!'].into_iter().fold(value.replace('\\', "&#92;"), |value, markup| {
                    value.replace(markup, &format!("\\{markup}"))
                })
            }
            Self::Markdown => defuse::markdown(&value),
            Self::Title => defuse::closings(&Self::Line.escape(value)),
            Self::Prompt => Self::Fenced.escape(clip(&value, MAX_PROMPT_VALUE_CHARS)),
            Self::Fenced => format!("«{}»", without_invisible(&value).replace(['«', '»'], "\"")),
        }
    }
}

/// Line breaks and tabs become references, because a parser turns them into spaces inside an attribute.
fn xml(value: &str) -> String {
    let mut escaped = String::with_capacity(value.len());
    for c in value.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            '\t' => escaped.push_str("&#9;"),
            '\n' => escaped.push_str("&#10;"),
            '\r' => escaped.push_str("&#13;"),
            // XML has no spelling for these.
            '\0'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(c),
        }
    }
    escaped
}
