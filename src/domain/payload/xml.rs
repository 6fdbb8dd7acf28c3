//! XML, in the shape that adnanh/webhook gives it: an element is a member, an attribute is `-name`, and text beside
//! either is `#text`.

use std::collections::HashMap;
use std::sync::LazyLock;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use serde_json::Value;

use super::refusals::{broken_xml, too_many};
use super::xml_entities::Entities;
use crate::domain::json;
use crate::domain::members::Members;
use crate::domain::problem::Result;

/// An element can be two levels of JSON, a list and an object, and JSON may be 127 deep.
const MAX_DEPTH: usize = 60;
const TEXT: &str = "#text";

/// The character set that an XML declaration names, if the body opens with one.
pub fn declared_charset(body: &[u8]) -> Option<&str> {
    static DECLARATION: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r#"(?-u)\A<\?xml[^>]{1,80}?encoding\s*=\s*["']([\w.:-]{1,40})["']"#)
            .expect("the pattern is fixed")
    });
    let body = Some(body.trim_ascii_start()).filter(|body| body.starts_with(b"<?xml"))?;
    str::from_utf8(DECLARATION.captures(body)?.get(1)?.as_bytes()).ok()
}

/// An element whose end has not come yet, or the document itself.
#[derive(Default)]
struct OpenElement {
    name: String,
    attributes: Vec<(String, Value)>,
    children: Vec<(String, Value)>,
    /// The text before each child. Indentation is left out.
    earlier_texts: Vec<String>,
    text: String,
    /// Where the last CDATA section ends in `text`.
    cdata_end: Option<usize>,
}

impl OpenElement {
    fn open(start: &BytesStart<'_>, entities: &mut Entities, room: &mut Room) -> Result<Self> {
        room.take()?;
        let mut attributes = Vec::new();
        for attribute in start.attributes() {
            room.take()?;
            let (attribute, mut value) = (attribute.map_err(broken_xml)?, String::new());
            entities
                .expand(&attribute.value.replace("\r\n", " ").replace(['\t', '\r', '\n'], " "), &mut value)?;
            attributes.push((attribute.key.into_inner().to_owned(), value.into()));
        }
        Ok(Self { name: start.name().into_inner().to_owned(), attributes, ..Self::default() })
    }

    fn add_cdata(&mut self, content: &str) {
        if self.cdata_end.is_none() && self.text.trim_ascii().is_empty() {
            self.text.clear();
        }
        self.text.push_str(content);
        self.cdata_end = Some(self.text.len());
    }

    /// Takes the text since the last child, without any indentation around its CDATA.
    fn take_text(&mut self) -> String {
        if let Some(end) = self.cdata_end.take().filter(|end| self.text[*end..].trim_ascii().is_empty()) {
            self.text.truncate(end);
        }
        std::mem::take(&mut self.text)
    }

    fn end_text(&mut self) {
        let text = self.take_text();
        self.earlier_texts.extend(Some(text).filter(|text| !text.trim_ascii().is_empty()));
    }

    fn close(mut self) -> (String, Value) {
        if self.attributes.is_empty() && self.children.is_empty() {
            let text = self.take_text();
            return (self.name, text.into());
        }
        self.end_text();
        let attributes = without_prefixes(self.attributes).map(|(name, value)| (format!("-{name}"), value));
        let texts = self.earlier_texts.into_iter().map(|text| (TEXT.to_owned(), Value::from(text)));
        (self.name, Members::from_iter(attributes.chain(without_prefixes(self.children)).chain(texts)).into())
    }
}

fn local_name(name: &str) -> &str {
    name.split_once(':').filter(|(prefix, _)| *prefix != "xmlns").map_or(name, |(_, local)| local)
}

/// Senders choose their prefixes freely, so a name loses its own, unless that alone tells it from a neighbour.
fn without_prefixes(members: Vec<(String, Value)>) -> impl Iterator<Item = (String, Value)> {
    // For each local name: its first spelling, and whether it has another.
    let mut spellings = HashMap::<&str, (&str, bool)>::new();
    for (name, _) in &members {
        let (first, has_another) = spellings.entry(local_name(name)).or_insert((name.as_str(), false));
        *has_another |= *first != name.as_str();
    }
    let shortened = |(name, _): &(String, Value)| match spellings.get(local_name(name)) {
        Some((_, true)) => name.clone(),
        _ => local_name(name).to_owned(),
    };
    let names = Vec::from_iter(members.iter().map(shortened));
    names.into_iter().zip(members.into_iter().map(|(_, value)| value))
}

/// Counts elements and attributes against their limit.
struct Room {
    used: usize,
    most: usize,
}

impl Room {
    fn take(&mut self) -> Result<()> {
        self.used += 1;
        if self.used > self.most { Err(too_many(self.most, "elements and attributes")) } else { Ok(()) }
    }
}

/// `limit` is the most that the body could have been.
pub fn read(text: &str, limit: usize) -> Result<Value> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut entities, mut room) = (Entities::default(), Room { used: 0, most: json::max_values(limit) });
    let (mut current, mut parents) = (OpenElement::default(), Vec::new());
    loop {
        match reader.read_event().map_err(broken_xml)? {
            Event::Start(_) if parents.len() == MAX_DEPTH => {
                return Err(broken_xml(format_args!("it is nested more than {MAX_DEPTH} deep")));
            }
            Event::Start(start) => {
                current.end_text();
                let child = OpenElement::open(&start, &mut entities, &mut room)?;
                parents.push(std::mem::replace(&mut current, child));
            }
            Event::End(_) => {
                let parent =
                    parents.pop().ok_or_else(|| broken_xml("it closes an element that is not open"))?;
                let child = std::mem::replace(&mut current, parent).close();
                current.children.push(child);
            }
            Event::Text(text) => current.text.push_str(&text.xml10_content()),
            Event::CData(data) => current.add_cdata(&data.xml10_content()),
            Event::GeneralRef(name) => entities.resolve(&name, &mut current.text)?,
            Event::DocType(definition) => entities.declare(&definition.xml10_content())?,
            Event::Eof => break,
            Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
        }
    }
    current.end_text();
    match (parents.is_empty(), current.children.len(), current.earlier_texts.is_empty()) {
        (false, ..) => Err(broken_xml(format_args!("the element {} is not closed", current.name))),
        (true, 1, true) => Ok(current.close().1),
        _ => Err(broken_xml("it must be one element, with no text around it")),
    }
}
