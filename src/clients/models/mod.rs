//! Language models, behind one shape of conversation whichever API serves them.

mod anthropic;
mod openai;

use serde::{Deserialize, Serialize};

use super::prelude::*;
use super::service::ServiceResponse;
use crate::domain::integration::{ModelApi, Provider};

/// How long one reply may take.
pub const TIMEOUT: Duration = Duration::from_mins(10);
const SERVICE: &str = "The model's API";

/// A client for one language model.
#[derive(Debug, Clone, Copy)]
pub struct Model<'a> {
    pub provider: Provider,
    pub api: &'a ModelApi,
    pub key: Option<&'a Secret>,
    pub name: &'a str,
}

/// A tool that a model may call.
#[derive(Debug, Clone)]
pub struct ToolSpec {
    /// Both APIs take only letters, digits, `_` and `-`, up to 64.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenUsage {
    /// This includes cached tokens.
    pub input: u64,
    pub output: u64,
}

/// A model's answer to one request.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelReply {
    pub text: String,
    /// Empty unless the model finished: a call that was cut short must not be made.
    pub calls: Vec<ToolCall>,
    pub stop: StopReason,
    /// Absent if the server did not count.
    pub tokens: Option<TokenUsage>,
}

impl ToolCall {
    /// Servers refuse a conversation that repeats arguments which are not an object, even their model's own.
    fn repeatable_arguments(&self) -> Value {
        if self.arguments.is_object() { self.arguments.clone() } else { json!({}) }
    }
}

impl Model<'_> {
    pub async fn ask(
        &self,
        system: &str,
        turns: &[Turn],
        tools: &[ToolSpec],
        max_tokens: u32,
    ) -> ClientResult<ModelReply> {
        let reply = match self.provider {
            Provider::Anthropic => anthropic::ask(self, system, turns, tools, max_tokens).await?,
            Provider::OpenAi => openai::ask(self, system, turns, tools, max_tokens).await?,
        };
        Ok(if reply.stop == StopReason::Finished { reply } else { ModelReply { calls: Vec::new(), ..reply } })
    }

    /// Looks the model up, which spends no tokens.
    pub async fn test(&self) -> ClientResult<String> {
        match self.provider {
            Provider::Anthropic => anthropic::test(self).await,
            Provider::OpenAi => openai::test(self).await,
        }
    }

    /// Returns the body of a successful response, or the error that the status stands for.
    fn accept(&self, answer: ServiceResponse) -> ClientResult<Value> {
        let ServiceResponse { status, retry_after, body, .. } = answer;
        if (200..300).contains(&status) {
            return Ok(body);
        }
        let error = &body["error"];
        let said = match [&error["message"], error, &body["message"]].into_iter().find_map(Value::as_str) {
            Some(said) => format!("status {status}: {}", quote(said, self.key)),
            None => format!("status {status}"),
        };
        Err(match status {
            // The body of a 401 often quotes part of the key, so it is left out.
            401 => ClientError::permanent(format!(
                "{SERVICE} refused the key. Enter a current one in the integration."
            )),
            _ if status == 402 || error["code"] == "insufficient_quota" => ClientError::permanent(format!(
                "The model's account is out of credit ({said}). Add credit or raise its limit."
            )),
            403 => ClientError::permanent(format!(
                "{SERVICE} denied access ({said}). Check what the key may use."
            )),
            404 => ClientError::permanent(format!(
                "{SERVICE} did not find the model {} ({said}). Check its name and the integration's base URL.",
                quote(self.name, None)
            )),
            429 => ClientError::transient(
                format!("{SERVICE} is limiting calls ({said}). Try again later."),
                retry_after,
            ),
            504 => ClientError::unknown(format!(
                "{SERVICE} timed out behind a gateway ({said}). It may still charge for the call."
            )),
            408 | 409 | 500.. => ClientError::transient(
                format!("{SERVICE} is unavailable ({said}). Try again later."),
                retry_after,
            ),
            _ => ClientError::permanent(format!(
                "{SERVICE} refused the request ({said}). Check the prompt, model and token limit."
            )),
        })
    }
}

fn unreadable() -> ClientError {
    ClientError::unknown(format!(
        "{SERVICE} answered in a form that is not its provider's. Check the integration's base URL."
    ))
}
