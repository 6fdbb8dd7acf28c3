//! Text with placeholders in it: parsing, storing and rendering.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::csv::CsvWriter;
use super::cursor::Cursor;
use super::expression::{Allowance, Expression};
use super::{Escaping, MAX_TEXT_CHARS, MAX_VALUE_CHARS, Path, RenderError, Scope, listing};
use crate::domain::text::{clip, clip_start, plain, string_conversions};

#[derive(Debug, Clone, PartialEq, Eq)]
enum Segment {
    Literal(String),
    Value(Expression),
}

/// Text with placeholders in it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Text(Vec<Segment>);

impl Text {
    pub fn literal(text: impl Into<String>) -> Self {
        Self(vec![Segment::Literal(text.into())])
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.expressions().map(|expression| &expression.path)
    }

    /// The paths whose values a filter changes so much that a credential among them could not be masked.
    pub fn altered_paths(&self) -> impl Iterator<Item = &Path> {
        self.expressions().filter(|expression| expression.alters_text()).map(|expression| &expression.path)
    }

    /// The paths that may be missing, because they have a `default`.
    pub fn optional_paths(&self) -> impl Iterator<Item = &Path> {
        self.expressions().filter(|expression| expression.has_default()).map(|expression| &expression.path)
    }

    pub fn is_one_placeholder(&self) -> bool {
        self.sole_expression().is_some()
    }

    pub fn is_blank(&self) -> bool {
        self.0.iter().all(|part| matches!(part, Segment::Literal(text) if text.trim().is_empty()))
    }

    /// The path, if the text is one placeholder without filters and nothing else.
    pub fn sole_path(&self) -> Option<&Path> {
        self.sole_expression().filter(|sole| !sole.has_filters()).map(|sole| &sole.path)
    }

    /// Whether the text is one placeholder that ends in `| json`, and nothing else.
    pub fn is_json(&self) -> bool {
        self.sole_expression().is_some_and(Expression::ends_in_json)
    }

    /// The placeholder, if what was typed is one that ends in `| json`, with at most spaces and line breaks around it.
    pub fn as_whole_value(typed: &str) -> Option<Self> {
        typed.trim().parse().ok().filter(Self::is_json)
    }

    /// A copy with a literal in place of each placeholder for which `replace` gives one. It is given that placeholder alone.
    #[must_use]
    pub fn replacing(&self, mut replace: impl FnMut(&Self) -> Option<String>) -> Self {
        let replaced = |part: &Segment| match part {
            Segment::Value(_) => {
                replace(&Self(vec![part.clone()])).map_or_else(|| part.clone(), Segment::Literal)
            }
            Segment::Literal(_) => part.clone(),
        };
        Self(self.0.iter().map(replaced).collect())
    }

    /// The text before the first placeholder.
    pub fn literal_prefix(&self) -> &str {
        match self.0.first() {
            Some(Segment::Literal(text)) => text,
            _ => "",
        }
    }

    /// A value for a program is whole or an error. One for a person or a model is cut with an ellipsis.
    pub fn render(&self, scope: &Scope<'_>, landing: Escaping) -> Result<String, RenderError> {
        let (mut rendered, mut allowance) = (String::new(), Allowance::default());
        let mut csv = (landing == Escaping::Csv).then(CsvWriter::default);
        let (mut bytes, limit) = (0, landing.max_bytes());
        let most_chars = if landing.keeps_values_whole() { usize::MAX } else { MAX_VALUE_CHARS };
        for part in &self.0 {
            match part {
                Segment::Literal(text) => {
                    bytes += text.len();
                    match &mut csv {
                        Some(csv) => csv.push_literal(text),
                        None => rendered.push_str(text),
                    }
                }
                Segment::Value(expression) => {
                    if landing.keeps_values_whole() {
                        expression.check_whole(scope)?;
                    }
                    let whole = plain(&*expression.value(scope, &mut allowance)?);
                    let shorten = if expression.is_printed_output() { clip_start } else { clip };
                    let listed = landing
                        .is_for_a_reader()
                        .then(|| listing::for_reader(expression, scope, &whole, most_chars));
                    let value = listed.flatten().unwrap_or_else(|| shorten(&whole, most_chars));
                    let value = if csv.is_some() { value } else { landing.escape(value) };
                    bytes += value.len();
                    match &mut csv {
                        Some(csv) => csv.push_value(&value),
                        None => rendered.push_str(&value),
                    }
                }
            }
            if bytes > limit {
                return Err(RenderError::TooLong { limit });
            }
        }
        Ok(csv.map_or(rendered, CsvWriter::finish))
    }

    /// Renders a string of a JSON document. One placeholder that ends in `| json`, with nothing around it, gives the
    /// value itself. Anything else gives a string.
    pub fn render_json(&self, scope: &Scope<'_>) -> Result<Value, RenderError> {
        match self.sole_expression().filter(|sole| sole.ends_in_json()) {
            Some(sole) => {
                sole.check_whole(scope)?;
                sole.value_before_last_filter(scope).map(Cow::into_owned)
            }
            None => self.render(scope, Escaping::Text).map(Value::String),
        }
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.0.iter().filter_map(|part| match part {
            Segment::Value(expression) => Some(expression),
            Segment::Literal(_) => None,
        })
    }

    fn sole_expression(&self) -> Option<&Expression> {
        self.expressions().next().filter(|_| self.0.len() == 1)
    }
}

/// Rewrites `hero:trigger/event` and `@[Label](hero:step/a1.summary)` as placeholders.
/// `hero:column/<table>.<column>` is that cell of the changed row. Quoted text inside a placeholder is left alone.
fn respell_tokens(text: &str) -> Cow<'_, str> {
    const TOKEN: &str = r"hero:((?:trigger|step|column)/[\w-]+(?:\.[\w-]+)*|now\b|today\b)";
    const PLACEHOLDER: &str = r#"\{\{(?:"(?:[^"\\]|\\.)*"|[^"}])*\}\}"#;
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"{PLACEHOLDER}|@\[[^\]]*\]\({TOKEN}\)|\b{TOKEN}")).expect("the pattern is fixed")
    });
    if !text.contains("hero:") {
        return text.into();
    }
    TOKENS.replace_all(text, |found: &Captures<'_>| {
        let Some(token) = found.get(1).or(found.get(2)) else { return found[0].to_owned() };
        let token = token.as_str();
        let path = match token.split_once('/') {
            Some(("step", rest)) => format!("steps.{rest}"),
            Some(("column", rest)) => format!("row.{}", rest.rsplit('.').next().unwrap_or(rest)),
            _ => token.replacen('/', ".", 1),
        };
        format!("{{{{{path}}}}}")
    })
}

impl std::str::FromStr for Text {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let check_length = |text: &str| match text.chars().count() {
            ..=MAX_TEXT_CHARS => Ok(()),
            _ => Err(format!("must be at most {MAX_TEXT_CHARS} characters")),
        };
        check_length(typed)?;
        let text = respell_tokens(typed).replace("\r\n", "\n");
        let (mut parts, mut cursor) = (Vec::new(), Cursor(&text));
        while let Some((literal, after)) = cursor.0.split_once("{{") {
            cursor.0 = after;
            parts.extend([
                Segment::Literal(literal.to_owned()),
                Segment::Value(Expression::read(&mut cursor)?),
            ]);
        }
        parts.push(Segment::Literal(cursor.0.to_owned()));
        parts.retain(|part| !matches!(part, Segment::Literal(text) if text.is_empty()));
        let parsed = Self(parts);
        // The stored spelling has spaces around each filter, and must be within the limit to be read again.
        if parsed.paths().next().is_some() {
            check_length(&parsed.to_string())?;
        }
        Ok(parsed)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Segment::Literal(text) => f.write_str(text),
            Segment::Value(expression) => write!(f, "{expression}"),
        })
    }
}

string_conversions!(Text);
