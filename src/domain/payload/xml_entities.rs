//! The entities of an XML document. Those that it spells out are expanded within limits, and nothing is ever fetched.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use quick_xml::escape::{resolve_predefined_entity, unescape};
use regex::Regex;

use super::refusals::broken_xml;
use crate::domain::problem::Result;

const MAX_ENTITIES: usize = 1000;
const MAX_NESTING: usize = 8;
/// For all of a document's references together.
const MAX_EXPANDED_BYTES: usize = 1024 * 1024;

#[derive(Default)]
pub(super) struct Entities {
    /// An entity that names a file or a URL has no text.
    declared: HashMap<String, Option<Rc<str>>>,
    expanded_bytes: usize,
    nesting: usize,
}

impl Entities {
    /// Learns the entities that a DOCTYPE declares.
    pub(super) fn declare(&mut self, definition: &str) -> Result<()> {
        static DECLARATIONS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"<!ENTITY\s+([^\s%<>]+)\s+(?:"([^"]*)"|'([^']*)'|SYSTEM|PUBLIC)"#)
                .expect("the pattern is fixed")
        });
        for (count, found) in DECLARATIONS.captures_iter(definition).enumerate() {
            if count.max(self.declared.len()) == MAX_ENTITIES {
                return Err(broken_xml(format_args!("it declares more than {MAX_ENTITIES} entities")));
            }
            let text = found.get(2).or(found.get(3)).map(|text| text.as_str().into());
            self.declared.entry(found[1].to_owned()).or_insert(text);
        }
        Ok(())
    }

    /// Appends `written` with its references replaced.
    pub(super) fn expand(&mut self, mut written: &str, into: &mut String) -> Result<()> {
        while let Some((before, rest)) = written.split_once('&') {
            let (name, after) =
                rest.split_once(';').ok_or_else(|| broken_xml("a & must be written as &amp;"))?;
            into.push_str(before);
            self.resolve(name, into)?;
            written = after;
        }
        into.push_str(written);
        Ok(())
    }

    /// Appends what `&name;` stands for.
    pub(super) fn resolve(&mut self, name: &str, into: &mut String) -> Result<()> {
        if name.starts_with('#') || resolve_predefined_entity(name).is_some() {
            into.push_str(&unescape(&format!("&{name};")).map_err(broken_xml)?);
            return Ok(());
        }
        let text = match self.declared.get(name) {
            Some(Some(text)) => text.clone(),
            Some(None) => {
                return Err(broken_xml(format_args!(
                    "the entity {name} is external, and nothing is fetched"
                )));
            }
            None => return Err(broken_xml(format_args!("the entity {name} is not declared"))),
        };
        self.expanded_bytes += text.len();
        if self.expanded_bytes > MAX_EXPANDED_BYTES || self.nesting == MAX_NESTING {
            return Err(broken_xml(format_args!(
                "its entities expand to more than {MAX_EXPANDED_BYTES} bytes, or are nested more than {MAX_NESTING} deep"
            )));
        }
        self.nesting += 1;
        self.expand(&text, into)?;
        self.nesting -= 1;
        Ok(())
    }
}
