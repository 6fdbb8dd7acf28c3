//! The `email` and `slack.message` steps.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::require;
use crate::domain::account;
use crate::domain::invalid::{Invalid, read};
use crate::domain::placeholder::Text;
use crate::domain::text::plain;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Email {
    /// Addresses, with commas, semicolons or spaces between them.
    pub to: Text,
    pub subject: Text,
    pub body: Text,
}

impl Email {
    pub(super) fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        if let Some(Value::Array(addresses)) = members.get("to") {
            members["to"] = addresses.iter().map(plain).collect::<Vec<_>>().join(", ").into();
        }
        read(&members.into())
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        require("to", &self.to)?;
        if self.to.paths().next().is_none() {
            account::Email::list(&self.to.to_string()).map_err(|message| Invalid::new("to", message))?;
        }
        require("subject", &self.subject)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SlackMessage {
    /// A channel's name or id.
    pub channel: Text,
    pub text: Text,
    /// The message to reply under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_ts: Option<Text>,
}

impl SlackMessage {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        require("channel", &self.channel)?;
        require("text", &self.text)
    }
}
