//! The parts of a call that a hooks file can name.

use serde::{Deserialize, Serialize};

use crate::domain::secret_names::may_be_secret;
use crate::domain::string_enum::string_enum;
use crate::domain::text::clip;

const MAX_NAME_BYTES: usize = 200;

string_enum! {
    /// Where a parameter is, in the words of a hooks file.
    Source {
        Header = "header",
        Query = "url",
        Payload = "payload",
        Request = "request",
        RawBody = "raw-request-body",
        EntirePayload = "entire-payload",
        EntireQuery = "entire-query",
        EntireHeaders = "entire-headers",
    }
}

string_enum! {
    /// How a value reaches the command: as itself, or as the path of a file that holds it or what it decodes to.
    PassedAs { Text = "text", File = "file", Base64File = "base64-file" }
}

/// A part of a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "HookParameter")]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub source: Source,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// A part of a call that a command is given.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "HookPassedValue")]
#[serde(deny_unknown_fields)]
pub struct PassedValue {
    pub parameter: Parameter,
    #[serde(rename = "as")]
    pub passed_as: PassedAs,
    /// Whether it is a credential, whatever the call names it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

impl Source {
    /// The member of an event's payload that holds this source.
    pub fn part(self) -> Option<&'static str> {
        match self {
            Self::Header | Self::EntireHeaders => Some("headers"),
            Self::Query | Self::EntireQuery => Some("query"),
            Self::Payload | Self::EntirePayload | Self::RawBody => Some("body"),
            Self::Request => None,
        }
    }

    /// Whether it is all of a part, and so needs no name.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::RawBody | Self::EntirePayload | Self::EntireQuery | Self::EntireHeaders)
    }
}

impl Parameter {
    /// What an event's payload calls it, such as `body.repository.name` or `headers.x-github-event`.
    pub fn key(&self) -> String {
        match self.source {
            Source::Header => format!("headers.{}", self.name.to_ascii_lowercase()),
            Source::Query => format!("query.{}", self.name),
            Source::Payload => format!("body.{}", self.name),
            Source::Request => self.name.to_ascii_lowercase(),
            whole => whole.to_string(),
        }
    }

    /// Whether its name suggests a credential.
    pub fn may_be_secret(&self) -> bool {
        self.name.split('.').any(may_be_secret) || (self.source == Source::Query && self.name == "key")
    }

    /// Whether `other` is this parameter or a part of it.
    pub fn covers(&self, other: &Self) -> bool {
        let holds = || format!("{}.", other.key()).starts_with(&format!("{}.", self.key()));
        self.source.part() == other.source.part() && (self.source.is_whole() || holds())
    }

    pub fn check(&self) -> Result<(), String> {
        let name = clip(&self.name, 60);
        if self.name.len() > MAX_NAME_BYTES
            || self.name.contains(char::is_control)
            || self.name.trim() != self.name
        {
            return Err(format!(
                "the name {name:?} must be one line of at most {MAX_NAME_BYTES} bytes, without outer spaces"
            ));
        }
        if self.source == Source::Request && !matches!(self.key().as_str(), "method" | "remote-addr") {
            return Err(format!("a request has a method and a remote-addr, but no {name}"));
        }
        Ok(())
    }
}

impl PassedValue {
    /// What an event's payload calls it.
    pub fn key(&self) -> String {
        match self.passed_as {
            PassedAs::Text => self.parameter.key(),
            file => format!("{file}:{}", self.parameter.key()),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.secret || self.parameter.may_be_secret()
    }
}
