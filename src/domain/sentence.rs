//! Text that knows which of its words are times, runs and decisions.
//!
//! The API, mail and search get the plain text, with ids and UTC. A page shows links and local times in their place.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::ids::{DecisionId, RunId};
use super::time::Timestamp;

/// Joins text, times, parts and other sentences: `sentence!["It waits until ", at, "."]`.
macro_rules! sentence {
    ($($piece:expr),+ $(,)?) => {
        $crate::domain::sentence::Sentence::default()$(.and($piece))+
    };
}

pub(crate) use sentence;

/// Plain text, and what a page shows in place of some of it. It is serialized as the text alone, except by `stored`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sentence {
    text: String,
    parts: Vec<(Range<usize>, Part)>,
}

/// What a page shows in place of a stretch of a sentence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Time(Timestamp),
    Link { path: String, words: String },
}

impl Part {
    /// Reads "run run_…" as plain text, with a capital if `words` begins with one.
    pub fn run(id: &RunId, words: &str) -> Sentence {
        let noun = if words.starts_with(char::is_uppercase) { "Run" } else { "run" };
        Self::Link { path: format!("/runs/{id}"), words: words.to_owned() }
            .in_place_of(format!("{noun} {id}"))
    }

    /// Reads as the decision's id in plain text.
    pub fn decision(id: &DecisionId, words: &str) -> Sentence {
        Self::Link { path: format!("/admin/decisions/{id}"), words: words.to_owned() }
            .in_place_of(id.to_string())
    }

    /// Reads as `words` in plain text too.
    pub fn link(path: impl Into<String>, words: &str) -> Sentence {
        Self::Link { path: path.into(), words: words.to_owned() }.in_place_of(words.to_owned())
    }

    fn in_place_of(self, text: String) -> Sentence {
        Sentence { parts: vec![(0..text.len(), self)], text }
    }
}

impl Sentence {
    #[must_use]
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        let (more, offset) = (more.into(), self.text.len());
        let moved = |(range, part): (Range<usize>, Part)| (range.start + offset..range.end + offset, part);
        self.parts.extend(more.parts.into_iter().map(moved));
        self.text.push_str(&more.text);
        self
    }

    /// Stored text that is known to mention the time `at`.
    pub fn mentioning(text: &str, at: Timestamp) -> Self {
        text.split_once(&at.in_words())
            .map_or_else(|| text.into(), |(before, after)| sentence![before, at, after])
    }

    /// A reason that was stored as text alone. Its runs, decisions and times are known by their form, only to be drawn.
    pub fn recorded(text: &str) -> Self {
        static NAMED: LazyLock<Regex> = LazyLock::new(|| {
            let run = r"(?:(?<capital>Run )|run )?(?<run>run_[0-9a-f]{22})";
            let time = r"(?<time>[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}) UTC";
            Regex::new(&format!(r"\b(?:{run}|(?<decision>dec_[0-9a-f]{{22}})|{time})\b"))
                .expect("the pattern is fixed")
        });
        let part = |found: Captures<'_>| {
            let link = |path: String, words: &str| Part::Link { path, words: words.to_owned() };
            let part = if let Some(run) = found.name("run") {
                let words = if found.name("capital").is_some() { "A run" } else { "a run" };
                link(format!("/runs/{}", run.as_str()), words)
            } else if let Some(decision) = found.name("decision") {
                link(format!("/admin/decisions/{}", decision.as_str()), "see what became of it")
            } else {
                Part::Time(found.name("time")?.as_str().parse().ok()?)
            };
            Some((found.get(0)?.range(), part))
        };
        Self { text: text.to_owned(), parts: NAMED.captures_iter(text).filter_map(part).collect() }
    }

    /// The sentence for a place that can hold no link, with each link's words in place of its id.
    pub fn tooltip(&self) -> String {
        let piece = |(before, part): (&str, Option<&Part>)| match part {
            Some(Part::Time(at)) => format!("{before}{}", at.in_words()),
            Some(Part::Link { words, .. }) => format!("{before}{words}"),
            None => before.to_owned(),
        };
        self.pieces().into_iter().map(piece).collect()
    }

    /// The sentence as a page draws it: some text, then the part that follows, if one does.
    pub fn pieces(&self) -> Vec<(&str, Option<&Part>)> {
        let (mut pieces, mut taken) = (Vec::new(), 0);
        for (range, part) in &self.parts {
            pieces.push((self.text.get(taken..range.start).unwrap_or_default(), Some(part)));
            taken = range.end;
        }
        pieces.push((self.text.get(taken..).unwrap_or_default(), None));
        pieces
    }
}

impl Deref for Sentence {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl AsRef<str> for Sentence {
    fn as_ref(&self) -> &str {
        self
    }
}

impl fmt::Display for Sentence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl Serialize for Sentence {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl schemars::JsonSchema for Sentence {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

impl From<String> for Sentence {
    fn from(text: String) -> Self {
        Self { text, parts: Vec::new() }
    }
}

impl From<&String> for Sentence {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&str> for Sentence {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&Self> for Sentence {
    fn from(sentence: &Self) -> Self {
        sentence.clone()
    }
}

impl From<Timestamp> for Sentence {
    fn from(at: Timestamp) -> Self {
        Part::Time(at).in_place_of(at.in_words())
    }
}

impl From<Sentence> for String {
    fn from(sentence: Sentence) -> Self {
        sentence.text
    }
}

/// For `#[serde(with)]` on a sentence that is stored with its parts. One without any is a plain string.
pub mod stored {
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, Part, Range, Sentence, Serialize};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Text(String),
        WithParts { text: String, parts: Vec<(Range<usize>, Part)> },
    }

    pub fn serialize<S: Serializer>(sentence: &Sentence, serializer: S) -> Result<S::Ok, S::Error> {
        let Sentence { text, parts } = sentence.clone();
        let stored = if parts.is_empty() { Stored::Text(text) } else { Stored::WithParts { text, parts } };
        stored.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Sentence, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Text(text) => text.into(),
            Stored::WithParts { text, parts } => Sentence { text, parts },
        })
    }
}
