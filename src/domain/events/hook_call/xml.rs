//! XML as webhook reads it. That loses things which the reader of other endpoints keeps: prefixes of names, all
//! but the last piece of an element's text, and the children that follow text.

use std::collections::btree_map::Entry;

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape_with};
use quick_xml::events::{BytesDecl, BytesStart, Event};

use super::node::{MAX_DEPTH, Members, Node, lossy, too_deep};
use crate::domain::problem::{Code, Result};

const MAX_VALUES: usize = 250_000;

/// An element that has not ended yet.
struct OpenElement {
    name: Vec<u8>,
    members: Members,
    /// Text that came before any attribute or child. It is then all that the element is.
    sole_text: Option<Node>,
}

#[derive(Default)]
struct Document {
    open: Vec<OpenElement>,
    /// The text since the last tag, with its references still in it.
    pending_text: String,
    root: Option<Node>,
    values: usize,
    has_broken_bytes: bool,
}

/// Returns `None` where webhook finds the document malformed. Nothing after the first root is looked at, and no entity
/// that a document declares is expanded.
pub fn read(bytes: &[u8]) -> Result<Option<Node>> {
    let text = lossy(bytes);
    let mut reader = Reader::from_str(&text);
    (reader.config_mut().expand_empty_elements, reader.config_mut().check_comments) = (true, true);
    let mut document = Document { has_broken_bytes: text.len() != bytes.len(), ..Document::default() };
    while document.root.is_none() {
        if reader.read_event().ok().and_then(|event| document.take(&event)).is_none() {
            return Ok(None);
        }
        // A repeated element adds a list to the depth.
        if document.open.len() > MAX_DEPTH / 2 {
            return Err(too_deep());
        }
        if document.values > MAX_VALUES {
            return Err(
                Code::PayloadTooLarge.because(format!("The body holds more than {MAX_VALUES} XML values."))
            );
        }
    }
    Ok(document.root)
}

impl Document {
    /// Returns `None` if the document is malformed.
    fn take(&mut self, event: &Event<'_>) -> Option<()> {
        match event {
            Event::Text(text) => self.pending_text.push_str(text),
            Event::GeneralRef(name) => self.pending_text.extend(["&", &**name, ";"]),
            _ => {
                let text = std::mem::take(&mut self.pending_text);
                self.add_text(&self.unescaped(Some(text.as_str()).filter(|text| !text.contains("]]>"))?)?);
            }
        }
        match event {
            Event::Start(tag) => self.start(tag)?,
            Event::End(_) => self.end()?,
            Event::CData(text) => self.add_text(&self.checked(with_lf(text))?),
            Event::Decl(declaration) if !is_plain_utf8(declaration) => return None,
            Event::Eof => return None,
            _ => {}
        }
        Some(())
    }

    fn checked(&self, text: String) -> Option<String> {
        let is_unfit = |character| match character {
            '\t' | '\n' | '\r' => false,
            '\u{fffd}' => self.has_broken_bytes,
            _ => matches!(character, '\0'..' ' | '\u{fffe}' | '\u{ffff}'),
        };
        Some(text).filter(|text| !text.contains(is_unfit))
    }

    fn unescaped(&self, text: &str) -> Option<String> {
        self.checked(unescape_with(&with_lf(text), resolve_xml_entity).ok()?.into_owned())
    }

    fn add_text(&mut self, text: &str) {
        let text = text.trim_matches([' ', '\t', '\r', '\n']);
        let Some(element) = self.open.last_mut().filter(|_| !text.is_empty()) else { return };
        if element.members.is_empty() {
            element.sole_text = Some(Node::Text(text.into()));
        } else {
            element.members.insert(b"#text".to_vec(), Node::Text(text.into()));
        }
    }

    fn start(&mut self, tag: &BytesStart<'_>) -> Option<()> {
        let mut members = Members::new();
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.ok().filter(|attribute| !attribute.value.contains('<'))?;
            let name = format!("-{}", local_name(attribute.key.into_inner())?);
            members.insert(name.into_bytes(), Node::Text(self.unescaped(&attribute.value)?.into_bytes()));
        }
        self.values += 1 + members.len();
        self.open.push(OpenElement {
            name: local_name(tag.name().into_inner())?.into(),
            members,
            sole_text: None,
        });
        Some(())
    }

    fn end(&mut self) -> Option<()> {
        let OpenElement { name, members, sole_text } = self.open.pop()?;
        let value = match sole_text {
            Some(text) => text,
            None if members.is_empty() => Node::Text(Vec::new()),
            None => Node::Object(members),
        };
        match self.open.last_mut().map(|parent| parent.members.entry(name.clone())) {
            None => self.root = Some(Node::Object(Members::from([(name, value)]))),
            Some(Entry::Vacant(first)) => {
                first.insert(value);
            }
            Some(Entry::Occupied(earlier)) => match earlier.into_mut() {
                Node::List(items) => items.push(value),
                only => *only = Node::List(vec![std::mem::replace(only, Node::Null), value]),
            },
        }
        Some(())
    }
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A name without its prefix, or `None` if it is no name.
fn local_name(name: &str) -> Option<&str> {
    let starts = |c: char| c.is_alphabetic() || c == '_' || c == ':';
    let goes_on =
        |c: char| starts(c) || c.is_ascii_digit() || matches!(c, '-' | '.' | '·' | '\u{300}'..='\u{345}');
    let local = match name.split_once(':') {
        Some((prefix, local)) if !prefix.is_empty() && !local.is_empty() && !local.contains(':') => local,
        _ => name,
    };
    (name.starts_with(starts) && name.chars().all(goes_on)).then_some(local)
}

/// webhook reads no other version and no other encoding.
fn is_plain_utf8(declaration: &BytesDecl<'_>) -> bool {
    let encoding = declaration.encoding().and_then(std::result::Result::ok);
    declaration.version().ok().is_none_or(|version| version == "1.0")
        && encoding.is_none_or(|encoding| encoding.eq_ignore_ascii_case("utf-8"))
}
