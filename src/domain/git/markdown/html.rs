//! The HTML inside Markdown, as a page shows it: text and bare tags stay, and comments and attributes go.
//!
//! The parser hands HTML over in pieces, with Markdown between them. A comment, an attribute or an element that one piece
//! leaves open hides that Markdown too, so this reads all the pieces as one stream.

use std::collections::HashSet;

use pulldown_cmark::{Event, Parser};
use regex::{Captures, regex};

use crate::domain::git::HostKind;

/// The elements that give text a form or a meaning. Hosts drop the tags of others.
const KEPT: &str = "a b blockquote br code dd del details dl dt em h1 h2 h3 h4 h5 h6 hr i img ins kbd li ol p pre q s \
    samp strike strong sub summary sup table td th tr tt ul var";
/// A browser draws these in place of their content, which runs to the end of their block if they are not closed.
const REPLACED: &str = "audio rp video";
/// Some hosts drop these with their content.
const DROPPED_IF_CLOSED: &str = "math noscript object svg template";
const VOID: &str = "area br col embed hr img input link meta source track wbr";
/// Words that make `<dyn Error>` a type's parameter, and not a tag with an attribute.
const TYPE_WORDS: &str = "const dyn extends impl in keyof long mut out struct typename typeof unsigned";
const MAX_PARAMETER_CHARS: usize = 48;

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

enum State {
    Text,
    Comment,
    /// `<!`, `<?` or `</` with no name after it, which a browser takes for a comment up to the next `>`.
    Declaration,
    /// Inside a tag, with what has been read since its `<`.
    Tag {
        read: String,
        quote: Option<char>,
    },
}

/// An open element whose content is not shown.
struct Hiding {
    name: String,
    depth: usize,
    ends_with_block: bool,
}

pub(super) struct HtmlReader {
    host: HostKind,
    /// The elements that have an end tag anywhere in the text.
    closed: HashSet<String>,
    state: State,
    hiding: Option<Hiding>,
}

impl HtmlReader {
    pub fn new(source: &str, host: HostKind) -> Self {
        let end_tag = regex!("</[A-Za-z]+");
        let closed = end_tag.find_iter(source).map(|tag| tag.as_str()[2..].to_ascii_lowercase()).collect();
        Self { host, closed, state: State::Text, hiding: None }
    }

    /// Whether what comes next is hidden by HTML that is still open.
    pub fn hides(&self) -> bool {
        self.hiding.is_some() || !matches!(self.state, State::Text)
    }

    /// The host's own tags follow a block. They end an open tag, unless it is inside an attribute's value.
    pub fn end_block(&mut self) {
        self.hiding.take_if(|hiding| hiding.ends_with_block);
        match &mut self.state {
            State::Declaration => self.state = State::Text,
            State::Tag { read, quote: None } => {
                let read = std::mem::take(read);
                self.state = State::Text;
                self.tag(&read, false, &mut String::new());
            }
            _ => {}
        }
    }

    /// Reads the next piece, and adds what is shown of it to `shown`.
    pub fn read(&mut self, mut piece: &str, is_inline: bool, shown: &mut String) {
        while !piece.is_empty() {
            piece = match &mut self.state {
                State::Text => self.text(piece, shown),
                State::Comment => self.skip_past(piece, "-->"),
                State::Declaration => self.skip_past(piece, ">"),
                State::Tag { read, quote } => match read_tag(piece, read, quote) {
                    Some(rest) => {
                        let read = std::mem::take(read);
                        self.state = State::Text;
                        self.tag(&read, is_inline, shown);
                        rest
                    }
                    None => "",
                },
            };
        }
    }

    fn skip_past<'a>(&mut self, piece: &'a str, end: &str) -> &'a str {
        let Some((_, rest)) = piece.split_once(end) else { return "" };
        self.state = State::Text;
        rest
    }

    /// Reads up to and including the next `<`.
    fn text<'a>(&mut self, piece: &'a str, shown: &mut String) -> &'a str {
        let (text, markup) = piece.split_once('<').map_or((piece, None), |(text, rest)| (text, Some(rest)));
        if self.hiding.is_none() {
            push_decoded(text, shown);
        }
        let Some(rest) = markup else { return "" };
        let name = name_of(rest);
        let is_printed = lists(self.host.profile().html.printed, &name)
            || (self.host.profile().html.prints_instructions && rest.starts_with('?'));
        self.state = match () {
            () if is_printed => State::Text,
            () if rest.starts_with("!--") => State::Comment,
            () if !name.is_empty() => State::Tag { read: String::new(), quote: None },
            () if rest.starts_with(['!', '?', '/']) => State::Declaration,
            () => State::Text,
        };
        if !self.hides() {
            shown.push('<');
        }
        rest
    }

    /// `tag` is what stands between the angle brackets.
    fn tag(&mut self, tag: &str, is_inline: bool, shown: &mut String) {
        let (name, is_end) = (name_of(tag), tag.starts_with('/'));
        if let Some(hiding) = &mut self.hiding {
            if hiding.name == name {
                hiding.depth = if is_end { hiding.depth - 1 } else { hiding.depth + 1 };
            }
            self.hiding.take_if(|hiding| hiding.depth == 0);
            return;
        }
        if is_inline && is_type_parameter(shown, tag) && !self.closed.contains(&name) {
            shown.push_str(&format!("<{tag}>"));
        } else if lists(KEPT, &name) && !is_marked_hidden(tag) {
            shown.push_str(&bare_tag(&name, is_end, tag));
        }
        let swallows = lists(self.host.profile().html.swallowing, &name);
        let is_dropped = lists(DROPPED_IF_CLOSED, &name) && self.closed.contains(&name);
        let is_undrawn = lists(REPLACED, &name) || (is_marked_hidden(tag) && !lists(VOID, &name));
        if !is_end && (swallows || is_dropped || is_undrawn) {
            self.hiding =
                Some(Hiding { name, depth: 1, ends_with_block: is_inline && !swallows && !is_dropped });
        }
    }
}

/// Adds to `read` up to the `>` that ends the tag, and returns what follows it. `None` if the tag goes on.
fn read_tag<'a>(piece: &'a str, read: &mut String, quote: &mut Option<char>) -> Option<&'a str> {
    for (at, c) in piece.char_indices() {
        match (*quote, c) {
            (None, '>') => return piece.get(at + 1..),
            (None, '"' | '\'') if read.trim_end().ends_with('=') => *quote = Some(c),
            (Some(open), _) if open == c => *quote = None,
            _ => {}
        }
        read.push(c);
    }
    None
}

/// The element that the text after a `<` names, in lower case. It is empty if the text starts no tag.
fn name_of(tag: &str) -> String {
    let tag = tag.strip_prefix('/').unwrap_or(tag);
    let name = tag.split(|c: char| c.is_ascii_whitespace() || "/<>".contains(c)).next().unwrap_or_default();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.to_ascii_lowercase()
    } else {
        String::new()
    }
}

/// Hosts take the `<String>` of `Vec<String>` for a tag and drop it. It is kept, since the writer meant it to be read,
/// and one word says no more than the reader could guess.
fn is_type_parameter(before: &str, tag: &str) -> bool {
    let words = Vec::from_iter(tag.split(' '));
    let is_word = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
    let is_type = words.len() == 1 || (words.len() <= 3 && words.iter().any(|word| lists(TYPE_WORDS, word)));
    (before.ends_with(|c: char| c.is_ascii_alphanumeric()) || before.ends_with("::"))
        && tag.len() <= MAX_PARAMETER_CHARS
        && words.iter().all(is_word)
        && is_type
}

fn is_marked_hidden(tag: &str) -> bool {
    let hidden = regex!(
        r#"(?ix) ^[a-z0-9]+ (?: \s+[\w:-]+ (?:\s*=\s*(?:"[^"]*"|'[^']*'|[\w.-]+))? )*? \s+hidden(?:[\s=/]|$)
            | display\s*:\s*none | visibility\s*:\s*hidden"#
    );
    hidden.is_match(tag)
}

/// The tag with no attribute but the address of a link or an image.
fn bare_tag(name: &str, is_end: bool, tag: &str) -> String {
    let address = regex!(r#"\s((?i-u:href|src))\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))"#);
    if is_end {
        return format!("</{name}>");
    }
    let found = matches!(name, "a" | "img").then(|| address.captures(tag)).flatten();
    let attribute = found.and_then(|found| {
        let address = super::shown_address(found.get(2).or(found.get(3)).or(found.get(4))?.as_str())?;
        Some(format!(" {}=\"{address}\"", &found[1]))
    });
    format!("<{name}{}>", attribute.unwrap_or_default())
}

/// An entity may stand for an invisible character, so entities are decoded, by the parser that knows their names.
fn push_decoded(text: &str, shown: &mut String) {
    let entity = regex!("&#[xX]?[0-9a-fA-F]{1,7};?|&[A-Za-z0-9]{2,32};");
    let decoded = |found: &Captures<'_>| {
        let entity = format!("{};", found[0].trim_end_matches(';'));
        let texts = Parser::new(&entity).filter_map(|event| match event {
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
        String::from_iter(texts)
    };
    shown.push_str(&entity.replace_all(text, decoded));
}
