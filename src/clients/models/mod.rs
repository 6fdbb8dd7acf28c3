//! Language models, behind one shape of conversation whichever API serves them.

mod anthropic;
mod chat_completions;
mod conversation;
pub(crate) mod forwarding;
mod key_parts;
mod openai;
mod quirks;
mod responses;

pub use self::conversation::{
    ModelReply, OriginalMessage, Question, StopReason, ToolCall, ToolResult, ToolSpec, Turn,
};
pub use self::quirks::Quirks;
use super::prelude::*;
use super::service::ServiceResponse;
use crate::domain::integration::{ModelApi, OpenAiApi, Provider};
use crate::domain::metering::{Api, Request, UsageReader};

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

impl Model<'_> {
    fn api_for(&self, quirks: &Quirks) -> Api {
        match (self.provider, self.api.openai_api()) {
            (Provider::Anthropic, _) => Api::Messages,
            (Provider::OpenAi, OpenAiApi::Responses) => Api::Responses,
            (Provider::OpenAi, _) if quirks.needs_responses && self.api.api.is_none() => Api::Responses,
            (Provider::OpenAi, OpenAiApi::ChatCompletions) => Api::ChatCompletions,
        }
    }

    /// The question as this model's API takes it, measured so that its cost can be bounded.
    pub fn request(&self, question: &Question<'_>, quirks: &Quirks) -> Request {
        let (api, limit) = (self.api_for(quirks), quirks.longest_answer(question.max_tokens));
        let body = match api {
            Api::Messages => anthropic::request(self.name, question, limit),
            Api::ChatCompletions => chat_completions::request(self.name, question, limit, quirks),
            Api::Responses => responses::request(self.name, question, limit, quirks),
        };
        Request::trusted(api, body)
    }

    /// Sends a request that was made for these quirks. `None` means that the server has refused it, for nothing, in a way
    /// that has changed them, so the question is worth asking again. `usage` reads the answer, whatever becomes of it.
    pub async fn ask(
        &self,
        request: &Request,
        output_limit: u64,
        quirks: &mut Quirks,
        usage: &mut UsageReader,
    ) -> ClientResult<Option<ModelReply>> {
        let (api, body) = (self.api_for(quirks), request.limited_to(output_limit));
        let call = match api {
            Api::Messages => anthropic::call(self, "messages", Some(&body)),
            Api::ChatCompletions => openai::call(self, "chat/completions", Some(&body)),
            Api::Responses => openai::call(self, "responses", Some(&body)),
        };
        let answer = call?.send(TIMEOUT).await?;
        if answer.status >= 400 && quirks.learn(&answer, api, output_limit, self.api.api.is_none()) {
            return Ok(None);
        }
        let body = self.accept(answer)?;
        usage.read(&body);
        let reply = match api {
            Api::Messages => anthropic::reply(&body),
            Api::ChatCompletions => chat_completions::reply(&body),
            Api::Responses => responses::reply(&body),
        };
        reply.map(Some).ok_or_else(|| match body["error"]["message"].as_str() {
            Some(said) => ClientError::unknown(format!(
                "{SERVICE} failed while it answered ({}).",
                key_parts::quoted(said, self.key)
            )),
            None => unreadable(),
        })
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
            Some(said) => format!("status {status}: {}", key_parts::quoted(said, self.key)),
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
                "{SERVICE} did not find the model {} ({said}). Check its name and the integration's settings.",
                quote(self.name, None)
            )),
            429 => ClientError::transient(
                format!("{SERVICE} is limiting calls ({said}). Try again later."),
                retry_after,
            ),
            // A proxy gave up waiting, and the provider behind it may have done the work.
            504 | 524 => ClientError::unknown(format!(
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
