//! A place in a JSON body.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::placeholder::{Member, Path, is_dotted_path};
use crate::domain::text::{clip, string_conversions, string_newtype};

const MAX_CHARS: usize = 300;

/// A JSON Pointer (RFC 6901), which may be typed as a dotted path. The whole body is written `/` rather
/// than as the empty pointer, which a form cannot tell from a field left blank.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pointer(String);

string_newtype!(Pointer);

impl Pointer {
    pub fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        value.pointer(self.standard())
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

impl std::str::FromStr for Pointer {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let text = typed.trim();
        let pointer =
            if is_dotted_path(text) { format!("/{}", text.replace('.', "/")) } else { text.to_owned() };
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
