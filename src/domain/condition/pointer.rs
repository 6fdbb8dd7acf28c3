//! A place in a JSON body.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::placeholder::{Items, Member, Path, child_of, is_dotted_path};
use crate::domain::text::{clip, string_conversions, string_newtype};

const MAX_CHARS: usize = 300;

/// A JSON Pointer (RFC 6901), which may be typed as a dotted path. The whole body is written `/` rather
/// than as the empty pointer, which a form cannot tell from a field left blank. A `*` stands for any item of a list.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pointer(String);

string_newtype!(Pointer);

impl Pointer {
    /// The one value at this place, for which a `*` is a name like any other.
    pub fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        value.pointer(self.standard())
    }

    pub fn items<'a>(&self, value: &'a Value) -> Items<'a> {
        match self.get(value) {
            Some(found) => Items::One(found),
            None if self.0.split('/').any(|member| member == "*") => Items::at(value, &self.path().members),
            None => Items::Missing,
        }
    }

    /// The value at this place. With a `*` it is the list of the values that were found.
    pub fn find<'a>(&self, value: &'a Value) -> Option<Cow<'a, Value>> {
        self.items(value).into_value()
    }

    /// This pointer once for each value that it finds, with that item's position in place of each `*`.
    pub fn places_in(&self, value: &Value) -> Vec<Self> {
        let mut places = vec![(String::new(), value)];
        for (written, name) in self.standard().split('/').skip(1).zip(self.members()) {
            let mut below = Vec::new();
            for (place, value) in places {
                match (child_of(value, &name), value) {
                    (Some(child), _) => below.push((format!("{place}/{written}"), child)),
                    (None, Value::Array(items)) if name == "*" => {
                        below.extend(
                            items.iter().enumerate().map(|(index, item)| (format!("{place}/{index}"), item)),
                        );
                    }
                    (None, lone) if name == "*" => below.push((place, lone)),
                    (None, _) => {}
                }
            }
            places = below;
        }
        places
            .into_iter()
            .map(|(place, _)| Self(if place.is_empty() { "/".to_owned() } else { place }))
            .collect()
    }

    pub fn get_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        value.pointer_mut(self.standard())
    }

    /// The names and indexes along the way, unescaped.
    pub fn members(&self) -> Vec<String> {
        self.standard()
            .split('/')
            .skip(1)
            .map(|member| member.replace("~1", "/").replace("~0", "~"))
            .collect()
    }

    /// The same place as a path under `payload`.
    pub fn path(&self) -> Path {
        let members = self.members().iter().map(|member| Member::unquoted(member)).collect();
        Path { root: "payload".to_owned(), members }
    }

    fn standard(&self) -> &str {
        if self.0 == "/" { "" } else { &self.0 }
    }
}

/// Respells `data.id`, `labels.*.name` or `["Full Name"]` as a JSON Pointer.
fn from_dotted(text: &str) -> Option<String> {
    if is_dotted_path(text) {
        return Some(format!("/{}", text.replace('.', "/")));
    }
    let path: Path = format!("body.{text}").parse().ok()?;
    Some(path.names().map(|name| format!("/{}", name.replace('~', "~0").replace('/', "~1"))).collect())
}

impl std::str::FromStr for Pointer {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let text = typed.trim();
        let pointer = from_dotted(text).unwrap_or_else(|| text.to_owned());
        let fault = if !pointer.starts_with('/') || pointer.contains(char::is_control) {
            "is not a JSON Pointer such as /data/id or a dotted path such as data.id".to_owned()
        } else if !pointer.split('~').skip(1).all(|rest| rest.starts_with(['0', '1'])) {
            "has a stray ~; inside a name, write ~0 for ~ and ~1 for /".to_owned()
        } else if pointer.chars().count() > MAX_CHARS {
            format!("is over {MAX_CHARS} characters")
        } else {
            return Ok(Self(pointer));
        };
        Err(format!("`{}` {fault}", clip(text, 60)))
    }
}

string_conversions!(Pointer);
