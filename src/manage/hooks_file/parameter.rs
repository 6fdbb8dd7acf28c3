//! The parameters of a hooks file, as places in an event's payload.

use serde_json::Value;

use super::items;
use crate::domain::condition::Pointer;
use crate::domain::events::hook::RequestPart;
use crate::domain::headers::Headers;
use crate::domain::placeholder::Path;
use crate::domain::secret_names::sounds_secret;
use crate::domain::text::{clip, plain};

/// The part of a call that a rule or an argument reads.
#[derive(Debug, Clone)]
pub struct Parameter {
    /// `None` for the method, and for a whole body, query or set of headers.
    pub part: Option<RequestPart>,
    pub name: String,
    /// The path from the top of the payload.
    members: Vec<String>,
}

fn pointer(members: &[String]) -> Result<Pointer, String> {
    members
        .iter()
        .map(|member| format!("/{}", member.replace('~', "~0").replace('/', "~1")))
        .collect::<String>()
        .parse()
}

impl Parameter {
    pub fn pointer(&self) -> Result<Pointer, String> {
        pointer(&self.members)
    }

    /// The name by which a proof refers to the parameter.
    pub fn name_in_part(&self) -> Result<String, String> {
        match self.part {
            Some(RequestPart::Body) => pointer(&self.members[1..]).map(String::from),
            _ => Ok(self.name.clone()),
        }
    }

    /// The parameter as a dotted path, if one can spell it.
    pub fn path(&self) -> Option<Path> {
        let path: Path = format!("payload.{}", self.members.join(".")).parse().ok()?;
        (!path.has_wildcard() && path.names().eq(self.members.iter().map(String::as_str))).then_some(path)
    }

    /// Whether it is a header that the payload has only as `[redacted]`.
    pub fn is_withheld(&self) -> bool {
        let kept = Headers::from_iter([(&self.name, "kept")]).without_credentials(None, &[]);
        self.part == Some(RequestPart::Header) && kept.get(&self.name) != Some("kept")
    }

    pub fn holds_a_secret(&self) -> bool {
        let last = self.members.last().map_or(String::new(), |last| last.to_lowercase());
        match self.part {
            Some(RequestPart::Header) => self.is_withheld() || sounds_secret(&last) || last.contains("auth"),
            Some(RequestPart::Query) => {
                sounds_secret(&last) || ["key", "auth", "pass"].contains(&last.as_str())
            }
            Some(RequestPart::Body) => sounds_secret(&last),
            None => false,
        }
    }
}

/// Reads the parameters of one hook.
pub struct ParameterReader {
    /// Whether the hook parses a form's field `payload` as JSON. Here that field is the body.
    has_form_payload: bool,
}

impl ParameterReader {
    pub fn of(hook: &Value) -> Result<Self, String> {
        let mut parsed = items(&hook["parse-parameters-as-json"]).peekable();
        let has_form_payload = parsed.peek().is_some();
        match parsed.find(|one| one["source"] != "payload" || one["name"] != "payload") {
            Some(other) => Err(format!(
                "it parses {} as JSON; only a form's payload is",
                clip(&plain(&other["name"]), 60)
            )),
            None => Ok(Self { has_form_payload }),
        }
    }

    pub fn read(&self, parameter: &Value) -> Result<Parameter, String> {
        let (source, name) = (plain(&parameter["source"]), plain(&parameter["name"]));
        let (part, members) = match source.as_str() {
            "header" => (Some(RequestPart::Header), vec!["headers".to_owned(), name.to_lowercase()]),
            "url" | "query" => (Some(RequestPart::Query), vec!["query".to_owned(), name.clone()]),
            "payload" => {
                let mut inner: Vec<&str> = name.split('.').collect();
                // A body that is a list is read under `root`.
                let is_list = matches!(inner[..], ["root", index, ..] if index.parse::<usize>().is_ok());
                if is_list || (self.has_form_payload && inner[0] == "payload") {
                    inner.remove(0);
                }
                (Some(RequestPart::Body), ["body"].into_iter().chain(inner).map(str::to_owned).collect())
            }
            "request" if name.eq_ignore_ascii_case("method") => (None, vec!["method".to_owned()]),
            "entire-payload" => (None, vec!["body".to_owned()]),
            "entire-query" => (None, vec!["query".to_owned()]),
            "entire-headers" => (None, vec!["headers".to_owned()]),
            _ => {
                return Err(format!(
                    "it reads `{}`, which a run is not given",
                    clip(format!("{source} {name}").trim(), 80)
                ));
            }
        };
        Ok(Parameter { part, name, members })
    }
}
