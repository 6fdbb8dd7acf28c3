//! A call's headers, query and body as webhook has them, and the value of each parameter.

use super::node::{Absence, Members, Node};
use super::parameter::{Parameter, Source};
use super::{HookRequest, Reading, form, json, multipart, xml};
use crate::domain::problem::{Code, Result};
use crate::domain::text::clip;

const GARBLED: &str = "As in webhook, the body was read as a form, because its Content-Type says so. It looks like JSON or XML.";

pub struct Call<'a> {
    pub sent: HookRequest<'a>,
    pub headers: Node,
    pub query: Node,
    pub body: Node,
    /// Why a body that is not empty has no fields.
    pub unread: Option<String>,
    /// Whether the body is JSON or XML that was read as a form, as one from `curl -d` is. Its text is then in the names
    /// of fields, where no credential can be found. So only the rule and the command get those fields.
    pub is_garbled: bool,
    /// webhook keeps nothing of a multipart form's bytes.
    raw_body: &'a [u8],
}

/// A parameter that a call has.
pub struct Found {
    pub text: Vec<u8>,
    /// The members that lead to it in an event's payload. The method and the address have none.
    pub place: Vec<String>,
}

/// Go's spelling of a header's name, such as `X-Github-Event`.
fn canonical(name: &str) -> String {
    let capitalized = |word: &str| {
        let mut word = word.to_ascii_lowercase();
        word.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        word
    };
    Vec::from_iter(name.split('-').map(capitalized)).join("-")
}

fn read_headers(sent: &HookRequest<'_>) -> Node {
    // Go's server takes these out, and reads `Pragma: no-cache` as a `Cache-Control` too.
    let kept = sent.headers.iter().filter(|(name, _)| !matches!(*name, "host" | "transfer-encoding"));
    let implied =
        sent.headers.get("pragma").filter(|value| *value == "no-cache").map(|value| ("cache-control", value));
    let member = |(name, value): (&str, &str)| (canonical(name).into_bytes(), Node::Text(value.into()));
    let mut members = Members::new();
    members.extend(implied.into_iter().chain(kept).map(member));
    Node::Object(members)
}

impl<'a> Call<'a> {
    /// `limit` is the most that the body could have been.
    pub fn read(reading: &Reading, sent: HookRequest<'a>, limit: usize) -> Result<Self> {
        let mut call = Self::of_head(sent)?;
        call.read_body(reading, limit)?;
        call.parse_parameters(reading, limit)?;
        Ok(call)
    }

    /// The call as it is known before its body has been read.
    pub fn without_body(reading: &Reading, sent: HookRequest<'a>, limit: usize) -> Result<Self> {
        let mut call = Self::of_head(sent)?;
        call.parse_parameters(reading, limit)?;
        Ok(call)
    }

    fn of_head(sent: HookRequest<'a>) -> Result<Self> {
        let query = Node::Object(form::read(sent.query.raw().as_bytes())?.fields);
        Ok(Self {
            sent,
            headers: read_headers(&sent),
            query,
            body: Node::Unread,
            unread: None,
            is_garbled: false,
            raw_body: sent.body,
        })
    }

    /// Only the declared type decides, by the words that it contains, and their case counts.
    fn read_body(&mut self, reading: &Reading, limit: usize) -> Result<()> {
        let declared = self.sent.headers.get("content-type").unwrap_or_default();
        let kind =
            if self.sent.is_json { "json" } else { reading.content_type.as_deref().unwrap_or(declared) };
        let is_multipart = kind.starts_with("multipart/form-data;");
        if is_multipart {
            self.raw_body = &[];
        }
        let read = if kind.contains("json") {
            match json::read(self.raw_body, limit)? {
                Some(list @ Node::List(_)) => Ok(Node::Object(Members::from([(b"root".to_vec(), list)]))),
                Some(object @ Node::Object(_)) => Ok(object),
                _ => Err("it is not a JSON object or list".to_owned()),
            }
        } else if kind.contains("x-www-form-urlencoded") {
            let form = Some(form::read(self.raw_body)?).filter(|form| !form.has_fault);
            if form.is_some() && matches!(self.raw_body.trim_ascii_start(), [b'{' | b'[' | b'<', ..]) {
                self.is_garbled = true;
                self.unread = Some(GARBLED.to_owned());
            }
            form.map(|form| Node::Object(form.fields))
                .ok_or_else(|| "it is a form with a `;` or a stray `%`".to_owned())
        } else if kind.contains("xml") {
            xml::read(self.raw_body)?.ok_or_else(|| "it is not well-formed XML 1.0 in UTF-8".to_owned())
        } else if is_multipart {
            if form::read(self.sent.query.raw().as_bytes())?.has_fault {
                return Err(
                    Code::InvalidEvent.because("The query beside a multipart form has a `;` or a stray `%`.")
                );
            }
            let is_json = |name: &str| {
                reading.parse_as_json.iter().any(|one| one.source == Source::Payload && one.name == name)
            };
            Ok(multipart::read(declared, self.sent.body, is_json, limit)?)
        } else {
            Err(format!("its Content-Type, \"{}\", names neither JSON, a form nor XML", clip(kind, 80)))
        };
        match read {
            Ok(body) => self.body = body,
            Err(_) if self.sent.body.is_empty() => {}
            Err(cause) => {
                self.unread = Some(format!("As in webhook, the body has no fields, because {cause}."))
            }
        }
        Ok(())
    }

    /// Replaces each parameter that the hook parses as JSON, if it is an object's text.
    fn parse_parameters(&mut self, reading: &Reading, limit: usize) -> Result<()> {
        for Parameter { source, name } in &reading.parse_as_json {
            let (part, name) = match source {
                Source::Header => (&mut self.headers, canonical(name)),
                Source::Query => (&mut self.query, name.clone()),
                Source::Payload => (&mut self.body, name.clone()),
                _ => continue,
            };
            if let Node::Object(members) = part
                && let Some(member) = members.get_mut(name.as_bytes())
                && let Some(parsed) = json::read_object(&member.text(), limit)?
            {
                *member = parsed;
            }
        }
        Ok(())
    }

    pub fn get(&self, parameter: &Parameter) -> Result<Found, Absence> {
        let mut place = Vec::from_iter(parameter.source.part().map(str::to_owned));
        let text = match parameter.source {
            Source::Header => {
                let text = self.headers.find(&canonical(&parameter.name), &mut place)?.text();
                place.iter_mut().take(2).for_each(|member| member.make_ascii_lowercase());
                text
            }
            Source::Query => self.query.find(&parameter.name, &mut place)?.text(),
            Source::Payload => self.body.find(&parameter.name, &mut place)?.text(),
            Source::Request if parameter.key() == "method" => self.sent.method.into(),
            Source::Request => self.sent.peer.ok_or(Absence::Missing)?.to_string().into_bytes(),
            Source::RawBody => self.raw_body.to_vec(),
            Source::EntirePayload => self.body.text(),
            Source::EntireQuery => self.query.text(),
            Source::EntireHeaders => self.headers.text(),
        };
        Ok(Found { text, place })
    }
}
