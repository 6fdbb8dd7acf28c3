//! A fake of either model API. It refuses what the real one refuses, and answers from a script, else "Done."

use std::collections::VecDeque;
use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse};
use parking_lot::Mutex;
use sluicegate::domain::integration::Provider;

use super::background::Background;
use super::hosted::{header, respond, serve};
use super::{Value, json, text, with};

/// One answer, which is given in the provider's own form.
pub enum Line {
    Say(&'static str),
    /// Tools' names and arguments.
    Call(Vec<(&'static str, Value)>),
    /// Runs out of tokens after this text, in the middle of a tool call.
    CutShort(&'static str),
    Refuse,
    Fail {
        status: u16,
        code: &'static str,
        retry_after: Option<u64>,
    },
}

struct State {
    provider: Provider,
    script: VecDeque<Line>,
    requests: Vec<Value>,
}

pub struct FakeModel {
    pub url: String,
    state: Arc<Mutex<State>>,
    _server: Background,
}

impl FakeModel {
    pub const KEY: &str = "sk-fake-model-key";
    pub const MODEL: &str = "fake-small";
    /// Like OpenAI's reasoning models, it refuses `max_tokens`.
    pub const REASONING_MODEL: &str = "fake-reasoning";
    /// What every reply reports. A fifth of the input counts as cached.
    pub const INPUT_TOKENS: u64 = 1000;
    pub const OUTPUT_TOKENS: u64 = 200;

    pub fn start(provider: Provider) -> Self {
        let state = Arc::new(Mutex::new(State { provider, script: VecDeque::new(), requests: Vec::new() }));
        let shared = state.clone();
        let (server, url) = serve(move |request, body| shared.lock().answer(request, body));
        Self { url, state, _server: server }
    }

    /// The integration's settings.
    pub fn config(&self) -> Value {
        json!({ "baseUrl": self.url, "model": Self::MODEL })
    }

    pub fn script(&self, lines: impl IntoIterator<Item = Line>) {
        self.state.lock().script.extend(lines);
    }

    /// The bodies of the valid requests for a reply.
    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().requests.clone()
    }
}

const MODELS: [&str; 2] = [FakeModel::MODEL, FakeModel::REASONING_MODEL];

fn error(status: u16, code: &str, message: &str, retry_after: Option<u64>) -> HttpResponse {
    respond(status, retry_after, json!({ "error": { "type": code, "code": code, "message": message } }))
}

fn no_such_model() -> HttpResponse {
    error(404, "not_found_error", "No such model", None)
}

impl State {
    fn answer(&mut self, request: &HttpRequest, body: Value) -> HttpResponse {
        let key = match self.provider {
            Provider::Anthropic => header(request, "x-api-key"),
            Provider::OpenAi => header(request, "authorization").strip_prefix("Bearer ").unwrap_or_default(),
        };
        if key != FakeModel::KEY {
            return error(401, "authentication_error", &format!("The key {key} is wrong"), None);
        }
        match (self.provider, request.method().as_str(), request.path()) {
            (Provider::Anthropic, ..) if header(request, "anthropic-version") != "2023-06-01" => {
                error(400, "invalid_request_error", "anthropic-version is required", None)
            }
            (Provider::Anthropic, "POST", "/v1/messages") => self.reply(check_anthropic(&body), body),
            (Provider::OpenAi, "POST", "/v1/chat/completions") => self.reply(check_openai(&body), body),
            (Provider::OpenAi, "GET", "/v1/models") => {
                respond(200, None, json!({ "data": MODELS.map(|id| json!({ "id": id })) }))
            }
            (Provider::Anthropic, "GET", path) => match path.strip_prefix("/v1/models/") {
                Some(id) if MODELS.contains(&id) => respond(200, None, json!({ "type": "model", "id": id })),
                _ => no_such_model(),
            },
            _ => HttpResponse::NotFound().finish(),
        }
    }

    fn reply(&mut self, checked: Result<(), &str>, body: Value) -> HttpResponse {
        if !MODELS.iter().any(|model| body["model"] == *model) {
            return no_such_model();
        }
        if let Err(why) = checked {
            return error(400, "invalid_request_error", why, None);
        }
        self.requests.push(body);
        let (said, calls, (stop_reason, finish_reason)) =
            match self.script.pop_front().unwrap_or(Line::Say("Done.")) {
                Line::Say(said) => (Some(said), Vec::new(), ("end_turn", "stop")),
                Line::Call(calls) => (None, calls, ("tool_use", "tool_calls")),
                Line::CutShort(said) => {
                    (Some(said), vec![("unfinished", json!({}))], ("max_tokens", "length"))
                }
                Line::Refuse => (None, Vec::new(), ("refusal", "content_filter")),
                Line::Fail { status, code, retry_after } => return error(status, code, code, retry_after),
            };
        let ids = (1..).map(|position| format!("call_{}_{position}", self.requests.len()));
        let calls = calls.into_iter().zip(ids);
        let (input, cached, output) =
            (FakeModel::INPUT_TOKENS, FakeModel::INPUT_TOKENS / 5, FakeModel::OUTPUT_TOKENS);
        let reply = match self.provider {
            Provider::Anthropic => {
                let calls = calls.map(|((name, input), id)| json!({ "type": "tool_use", "id": id, "name": name, "input": input }));
                let content: Value = said
                    .map(|said| json!({ "type": "text", "text": said }))
                    .into_iter()
                    .chain(calls)
                    .collect();
                let usage = json!({ "input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": output });
                json!({ "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage })
            }
            Provider::OpenAi => {
                let mut message = json!({ "role": "assistant", "content": said });
                if calls.size_hint().0 > 0 {
                    let call = |((name, arguments), id): ((&str, Value), String)| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
                    message["tool_calls"] = calls.map(call).collect();
                }
                let usage = json!({ "prompt_tokens": input, "completion_tokens": output });
                let usage = with(usage, json!({ "prompt_tokens_details": { "cached_tokens": cached } }));
                json!({ "choices": [{ "message": message, "finish_reason": finish_reason }], "usage": usage })
            }
        };
        respond(200, None, reply)
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn check_tool(name: &Value, schema: &Value) -> Result<(), &'static str> {
    let pattern = regex::Regex::new("^[a-zA-Z0-9_-]{1,64}$").unwrap();
    require(name.as_str().is_some_and(|name| pattern.is_match(name)), "a tool's name is not valid")?;
    require(schema["type"] == "object", "a tool's schema must describe an object")
}

fn check_anthropic(body: &Value) -> Result<(), &'static str> {
    require(body["max_tokens"].as_u64() > Some(0), "max_tokens is required")?;
    require(!items(&body["messages"]).is_empty(), "a message is required")?;
    items(&body["tools"]).iter().try_for_each(|tool| check_tool(&tool["name"], &tool["input_schema"]))?;
    let mut awaited = Vec::new();
    for message in items(&body["messages"]) {
        let blocks =
            |kind: &'static str| items(&message["content"]).iter().filter(move |block| block["type"] == kind);
        require(message["role"] == "user" || message["role"] == "assistant", "no such role")?;
        require(message["content"] != json!([]), "content must not be empty")?;
        require(
            blocks("text").all(|block| !text(&block["text"]).trim().is_empty()),
            "text must not be blank",
        )?;
        require(blocks("tool_use").all(|block| block["input"].is_object()), "input must be an object")?;
        require(
            blocks("tool_result").map(|block| &block["tool_use_id"]).eq(awaited),
            "results must match calls",
        )?;
        awaited = blocks("tool_use").map(|block| &block["id"]).collect();
    }
    require(awaited.is_empty(), "a call has no result")
}

fn check_openai(body: &Value) -> Result<(), &'static str> {
    let wants_new_name = body["model"] == FakeModel::REASONING_MODEL;
    require(
        !wants_new_name || body["max_tokens"].is_null(),
        "This model takes max_completion_tokens instead",
    )?;
    require(!items(&body["messages"]).is_empty(), "a message is required")?;
    require(body["tools"] != json!([]), "tools must not be empty")?;
    for tool in items(&body["tools"]) {
        require(tool["type"] == "function", "no such type of tool")?;
        check_tool(&tool["function"]["name"], &tool["function"]["parameters"])?;
    }
    let mut awaited = VecDeque::new();
    for message in items(&body["messages"]) {
        require(awaited.pop_front() == message.get("tool_call_id"), "results must match calls")?;
        require(message["tool_calls"] != json!([]), "tool_calls must not be empty")?;
        for call in items(&message["tool_calls"]) {
            require(call["function"]["arguments"].is_string(), "arguments must be a string")?;
            awaited.push_back(&call["id"]);
        }
    }
    require(awaited.is_empty(), "a call has no result")
}
