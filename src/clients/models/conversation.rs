//! One shape of conversation, whichever API serves it.

use serde::{Deserialize, Serialize};

use crate::clients::prelude::*;
use crate::domain::metering::Api;

/// Everything that a model is given for one reply.
#[derive(Debug, Clone, Copy)]
pub struct Question<'a> {
    pub system: &'a str,
    pub turns: &'a [Turn],
    pub tools: &'a [ToolSpec],
    pub max_tokens: u32,
}

/// A tool that a model may call.
#[derive(Debug, Clone)]
pub struct ToolSpec {
    /// The APIs take only letters, digits, `_` and `-`, up to 64.
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments, not yet validated. If the model wrote something other than JSON, this is that text.
    pub arguments: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub content: String,
    pub is_error: bool,
}

/// One message of a conversation with a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    User(String),
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        original: Option<OriginalMessage>,
    },
    /// One result for each tool call of the previous turn.
    Results(Vec<ToolResult>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopReason {
    /// The model ended its turn, with an answer or with calls.
    Finished,
    /// It ran out of tokens or of context.
    Length,
    Refused,
}

/// The model's message as its provider wrote it. It holds thinking that the provider requires with the next request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OriginalMessage {
    api: Api,
    message: Value,
}

/// A model's answer to one request.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelReply {
    pub text: String,
    /// Empty unless the model finished: a call that was cut short must not be made.
    pub calls: Vec<ToolCall>,
    pub stop: StopReason,
    /// `None` if the provider would not take it back as it is.
    original: Option<OriginalMessage>,
}

impl ModelReply {
    pub(super) fn new(
        text: String,
        calls: Vec<ToolCall>,
        stop: StopReason,
        api: Api,
        message: Option<Value>,
    ) -> Self {
        let calls = if stop == StopReason::Finished { calls } else { Vec::new() };
        Self { text, calls, stop, original: message.map(|message| OriginalMessage { api, message }) }
    }

    pub fn into_turn(self) -> Turn {
        Turn::Assistant { text: self.text, calls: self.calls, original: self.original }
    }
}

impl Turn {
    /// Without one, such as after a change of API, the message is made again from its text and its calls.
    pub(super) fn original_for(&self, api: Api) -> Option<&Value> {
        match self {
            Self::Assistant { original: Some(original), .. } if original.api == api => {
                Some(&original.message)
            }
            _ => None,
        }
    }
}

impl ToolCall {
    /// Reads a call in either of OpenAI's APIs. Some servers leave out the id, or send the arguments as an object.
    pub(super) fn read(id: &Value, name: &Value, arguments: &Value) -> Option<Self> {
        let arguments = match arguments {
            Value::Null => json!({}),
            Value::String(text) if text.trim().is_empty() => json!({}),
            Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
            other => other.clone(),
        };
        let id = id.as_str().filter(|id| !id.is_empty());
        let id = id.map_or_else(|| format!("call_{:016x}", rand::random::<u64>()), str::to_owned);
        Some(Self { id, name: name.as_str()?.to_owned(), arguments })
    }

    /// Servers refuse a conversation that repeats arguments which are not an object, even their model's own.
    pub(super) fn repeatable_arguments(&self) -> Value {
        if self.arguments.is_object() { self.arguments.clone() } else { json!({}) }
    }

    /// Leaves the arguments as the model wrote them, unless they cannot be repeated so.
    pub(super) fn mend_arguments(&self, written: &mut Value) {
        if !self.arguments.is_object() || written.as_str().is_none_or(|text| text.trim().is_empty()) {
            *written = self.repeatable_arguments().to_string().into();
        }
    }
}

impl ToolResult {
    /// OpenAI's APIs have no flag for a failed call, so the text says it.
    pub(super) fn in_words(&self) -> String {
        format!("{}{}", if self.is_error { "Error: " } else { "" }, self.content)
    }
}
