//! Chat Completions, as the servers that imitate OpenAI offer it.

use super::{ModelReply, Question, Quirks, StopReason, ToolCall, ToolResult, ToolSpec, Turn};
use crate::clients::prelude::*;
use crate::domain::metering::Api;

/// What Gemini takes in place of the signature of a tool call that has none.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn request(model: &str, question: &Question<'_>, limit: u64, quirks: &Quirks) -> Value {
    let Question { system, turns, tools, .. } = question;
    let system = (!system.trim().is_empty()).then(|| json!({ "role": "system", "content": system }));
    let messages: Vec<Value> =
        system.into_iter().chain(turns.iter().flat_map(|turn| messages(turn, quirks))).collect();
    let mut request = json!({ "model": model, "messages": messages });
    if !tools.is_empty() {
        request["tools"] = tools.iter().map(describe).collect();
    }
    request[if quirks.needs_max_completion_tokens { "max_completion_tokens" } else { "max_tokens" }] =
        limit.into();
    request
}

fn describe(ToolSpec { name, description, schema }: &ToolSpec) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": schema } })
}

fn messages(turn: &Turn, quirks: &Quirks) -> Vec<Value> {
    let report = |result: &ToolResult| json!({ "role": "tool", "tool_call_id": result.id, "content": result.in_words() });
    match turn {
        Turn::User(text) => vec![json!({ "role": "user", "content": text })],
        Turn::Assistant { text, calls, .. } => {
            let original = turn.original_for(Api::ChatCompletions).filter(|message| message.is_object());
            vec![completed(original.cloned().unwrap_or_else(|| rebuilt(text, calls)), quirks)]
        }
        Turn::Results(results) => results.iter().map(report).collect(),
    }
}

fn rebuilt(text: &str, calls: &[ToolCall]) -> Value {
    let repeat = |call: &ToolCall| {
        let function = json!({ "name": call.name, "arguments": call.repeatable_arguments().to_string() });
        json!({ "id": call.id, "type": "function", "function": function })
    };
    let mut message = json!({ "role": "assistant", "content": text });
    if !calls.is_empty() {
        message["tool_calls"] = calls.iter().map(repeat).collect();
    }
    message
}

/// Fills in the thinking that the server insists on, where the message has none.
fn completed(mut message: Value, quirks: &Quirks) -> Value {
    if quirks.needs_reasoning_content && message["reasoning_content"].is_null() {
        message["reasoning_content"] = " ".into();
    }
    if let Some(Value::Object(first)) = message.pointer_mut("/tool_calls/0")
        && quirks.needs_thought_signature
    {
        first.entry("extra_content").or_insert(json!({ "google": { "thought_signature": NO_SIGNATURE } }));
    }
    message
}

pub fn reply(body: &Value) -> Option<ModelReply> {
    let choice = &body["choices"][0];
    let message = choice.get("message").filter(|message| message.is_object())?;
    let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let text = match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => refusal.or(content.as_str()).unwrap_or_default().to_owned(),
    };
    let stop = match choice["finish_reason"].as_str() {
        _ if refusal.is_some() => StopReason::Refused,
        Some("content_filter") => StopReason::Refused,
        Some("length") => StopReason::Length,
        _ => StopReason::Finished,
    };
    // Some servers leave out of their own message what they require when it comes back.
    let (mut original, mut calls) = (message.clone(), Vec::new());
    original["role"] = "assistant".into();
    for written in original.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
        let call =
            ToolCall::read(&written["id"], &written["function"]["name"], &written["function"]["arguments"])?;
        written["id"] = call.id.as_str().into();
        written["type"] = "function".into();
        call.mend_arguments(&mut written["function"]["arguments"]);
        calls.push(call);
    }
    Some(ModelReply::new(text, calls, stop, Api::ChatCompletions, Some(original)))
}
