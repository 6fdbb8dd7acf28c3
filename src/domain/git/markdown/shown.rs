//! Writes Markdown again without what its page does not show.
//!
//! The parser says which parts of the source are text. Those are copied, and so are the marks between them, which keeps
//! the writer's layout. Whatever else stands between them is not on the page, and is left out.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Tag, TagEnd};
use regex::regex;

use super::html::HtmlReader;
use super::{parser_for, shown_address};
use crate::domain::git::HostKind;
use crate::domain::invisible::without_invisible;

/// A page shows nothing of the line that opens a fence, so only the name of a language is kept of it.
const LANGUAGES: &str = "bash c c# c++ clojure cmake console cpp cs csharp css csv dart diff dockerfile elixir erlang go \
    golang gradle graphql groovy haskell hcl html http ini java javascript js json jsonc jsx kotlin log lua make makefile \
    markdown math md mermaid nginx nix patch perl php plaintext powershell proto py python r rb rs ruby rust scala scss sh \
    shell sql suggestion svelte swift terraform text toml ts tsx txt typescript vue xml yaml yml zig zsh";
/// How long a chain of footnotes that refer to each other is followed.
const FOOTNOTE_DEPTH: usize = 3;
const MAX_FOOTNOTES: usize = 200;

pub(super) fn shown(source: &str, host: HostKind) -> String {
    // A footnote is shown only if something that is shown refers to it, which is known once the text has been read.
    let mut written = Writer::write(source, host, &[]);
    let mut footnotes = Vec::new();
    for _ in 0..FOOTNOTE_DEPTH {
        if written.referred == footnotes {
            break;
        }
        footnotes = std::mem::take(&mut written.referred);
        written = Writer::write(source, host, &footnotes);
    }
    written.text
}

struct Written {
    text: String,
    /// The labels of the footnotes that the text refers to, in the order of their numbers.
    referred: Vec<String>,
}

/// A link whose text is being written.
struct OpenLink {
    /// Where its text starts in what is written.
    start: usize,
    address: Option<String>,
}

struct Writer<'a> {
    source: &'a str,
    /// How much of the source has been dealt with.
    cursor: usize,
    text: String,
    html: HtmlReader,
    links: Vec<OpenLink>,
    heading_start: usize,
    referred: Vec<String>,
    /// The footnotes that are still to be shown.
    undefined: HashSet<String>,
}

impl<'a> Writer<'a> {
    fn write(source: &'a str, host: HostKind, footnotes: &[String]) -> Written {
        let mut writer = Self {
            source,
            cursor: 0,
            text: String::new(),
            html: HtmlReader::new(source, host),
            links: Vec::new(),
            heading_start: 0,
            referred: footnotes.to_vec(),
            undefined: footnotes.iter().cloned().collect(),
        };
        let mut events = parser_for(source, host).into_offset_iter();
        while let Some((event, range)) = events.next() {
            if writer.take(event, range.clone()) == Children::Skip {
                let mut depth = 1;
                while depth > 0 {
                    match events.next() {
                        Some((Event::Start(_), _)) => depth += 1,
                        Some((Event::End(_), _)) | None => depth -= 1,
                        Some(_) => {}
                    }
                }
                writer.skip_to(range.end);
            }
        }
        writer.marks_to(source.len());
        Written { text: writer.text, referred: writer.referred }
    }

    fn take(&mut self, event: Event<'_>, range: Range<usize>) -> Children {
        if !matches!(event, Event::End(_)) {
            self.marks_to(range.start);
        }
        match event {
            Event::Start(tag) => return self.start(tag, range),
            Event::End(tag) => {
                self.end(tag, range.end);
                return Children::Read;
            }
            Event::Text(text) => self.push(&text),
            Event::Html(html) => {
                self.html.read(&html, false, &mut self.text);
                if self.text.ends_with("\n\n\n") {
                    self.text.pop();
                }
            }
            Event::InlineHtml(html) => self.html.read(&html, true, &mut self.text),
            // In a list with empty lines, the box is reported after the start of the paragraph that follows it.
            Event::TaskListMarker(is_checked) if range.start < self.cursor => {
                self.push(if is_checked { "[x] " } else { "[ ] " });
            }
            Event::FootnoteReference(label) => {
                let mark = self.footnote_mark(&label);
                self.push(&mark);
            }
            _ => self.push(self.source_to(range.end)),
        }
        self.skip_to(range.end);
        Children::Read
    }

    fn start(&mut self, tag: Tag<'_>, range: Range<usize>) -> Children {
        match tag {
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => {
                self.push(self.source_to(range.end));
                return Children::Skip;
            }
            Tag::Image { dest_url, .. } => {
                self.push(&format!("![]({})", shown_address(&dest_url).unwrap_or_default()));
                return Children::Skip;
            }
            Tag::Link { dest_url, .. } => {
                let address = shown_address(&dest_url).filter(|_| !self.html.hides());
                self.push(if address.is_some() { "[" } else { "" });
                self.links.push(OpenLink { start: self.text.len(), address });
                self.skip_to(range.start + 1);
            }
            Tag::FootnoteDefinition(label) => {
                if !self.undefined.remove(&label.to_lowercase()) {
                    return Children::Skip;
                }
                let mark = self.footnote_mark(&label);
                self.push(&format!("{mark}:"));
                self.skip_to(self.cursor + self.source_to(range.end).find("]:").map_or(0, |end| end + 2));
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let line = self.source_to(range.end).lines().next().unwrap_or_default();
                let fence = line.len() - line.trim_start().trim_start_matches(['`', '~']).len();
                let language = info.split([' ', ',', ':', '{']).next().unwrap_or_default();
                let is_known = LANGUAGES.split_whitespace().any(|known| known.eq_ignore_ascii_case(language));
                self.push(&line[..fence]);
                self.push(if is_known { language } else { "" });
                self.skip_to(self.cursor + line.len());
            }
            Tag::Heading { .. } => self.heading_start = self.text.len(),
            _ => {}
        }
        Children::Read
    }

    fn end(&mut self, tag: TagEnd, end: usize) {
        match tag {
            TagEnd::Link => self.end_link(end),
            // What follows the last cell is cells that the table has no column for.
            TagEnd::TableRow => {
                let rest = self.source_to(end);
                self.push(if rest.contains('|') { "|" } else { "" });
                self.push(if rest.ends_with('\n') { "\n" } else { "" });
                self.skip_to(end);
            }
            TagEnd::Heading(_) => {
                self.drop_heading_attributes();
                self.html.end_block();
            }
            // Its range can take in a paragraph after it, which the parser first took for another term.
            TagEnd::DefinitionList => return,
            TagEnd::Paragraph
            | TagEnd::HtmlBlock
            | TagEnd::TableCell
            | TagEnd::Item
            | TagEnd::DefinitionListTitle
            | TagEnd::DefinitionListDefinition => self.html.end_block(),
            _ => {}
        }
        self.marks_to(end);
    }

    /// Writes the address in place, whether it stood there or in a definition. A link with no text cannot be seen.
    fn end_link(&mut self, end: usize) {
        let is_collapsed = self.source.get(end..).is_some_and(|rest| rest.starts_with("[]"));
        self.skip_to(if is_collapsed { end + 2 } else { end });
        let Some(OpenLink { start, address: Some(address) }) = self.links.pop() else { return };
        if without_invisible(&self.text[start..]).trim().is_empty() {
            self.text.truncate(start - 1);
        } else {
            self.text.push_str(&format!("]({address})"));
        }
    }

    /// Gitea and Forgejo take `{#id title="…"}` at the end of a heading for its attributes.
    fn drop_heading_attributes(&mut self) {
        let attributes =
            regex!(r#" *\{(?:[\s,]*(?:[#.][^\s}]+|[\w:.-]+ *= *(?:"[^"]*"|[^\s}]+)))+\s*\}\s*$"#);
        if let Some(start) = attributes.find(&self.text[self.heading_start..]).map(|found| found.start()) {
            self.text.truncate(self.heading_start + start);
        }
    }

    /// A page numbers its footnotes, and shows no label.
    fn footnote_mark(&mut self, label: &str) -> String {
        let label = label.to_lowercase();
        let number = self.referred.iter().position(|known| *known == label).unwrap_or(self.referred.len());
        if number == self.referred.len() && number < MAX_FOOTNOTES && !self.html.hides() {
            self.referred.push(label);
        }
        format!("[^{}]", number + 1)
    }

    /// Copies the marks of lists, quotations, tables and emphasis. Only definitions of links put more than marks between
    /// the parser's events, and those start with a bracket and end with their line.
    fn marks_to(&mut self, end: usize) {
        let between = self.source_to(end);
        let (before, after) = match between.find(|c: char| c == '[' || c.is_alphabetic()) {
            None => (between, ""),
            Some(hidden) => {
                let last_line = between[hidden..].rfind('\n').map_or("", |at| &between[hidden + at..]);
                let is_marks = last_line.chars().all(|c| c == '>' || c.is_whitespace());
                (&between[..hidden], if is_marks { last_line } else { "" })
            }
        };
        if !self.html.hides() {
            for c in before.chars().chain(after.chars()) {
                // A page shows any number of empty lines as one, so they must not use up the limit on length.
                if c != '\n' || !self.text.ends_with("\n\n") {
                    self.text.push(c);
                }
            }
        }
        self.skip_to(end);
    }

    fn source_to(&self, end: usize) -> &'a str {
        self.source.get(self.cursor..end).unwrap_or_default()
    }

    fn skip_to(&mut self, end: usize) {
        self.cursor = self.cursor.max(end);
    }

    fn push(&mut self, text: &str) {
        if !self.html.hides() {
            self.text.push_str(text);
        }
    }
}

/// What is done with the events inside an element that has just started.
#[derive(PartialEq, Eq)]
enum Children {
    Read,
    Skip,
}
