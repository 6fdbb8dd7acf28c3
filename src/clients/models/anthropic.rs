//! Anthropic's Messages API.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    Model, ModelReply, Question, SERVICE, StopReason, ToolCall, ToolResult, ToolSpec, Turn, unreadable,
};
use crate::clients::http;
use crate::clients::prelude::*;
use crate::clients::service::ServiceRequest;
use crate::domain::metering::Api;

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn call(model: &Model<'_>, path: &str, body: Option<&Value>) -> ClientResult<ServiceRequest> {
    let base = model.api.base_url.as_str();
    let call = ServiceRequest::new(
        SERVICE,
        &format!("{}/v1/{path}", base.strip_suffix("/v1").unwrap_or(base)),
        body,
    )?;
    call.header("anthropic-version", "2023-06-01").credential("x-api-key", "", model.key)
}

pub fn request(model: &str, question: &Question<'_>, limit: u64) -> Value {
    let Question { system, turns, tools, .. } = *question;
    let messages: Vec<Value> = turns.iter().filter_map(message).collect();
    let mut request = json!({ "model": model, "max_tokens": limit, "messages": messages });
    if !system.trim().is_empty() {
        request["system"] = system.into();
    }
    if !tools.is_empty() {
        let describe = |tool: &ToolSpec| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema });
        request["tools"] = tools.iter().map(describe).collect();
    }
    request
}

pub async fn test(model: &Model<'_>) -> ClientResult<String> {
    let path = format!("models/{}", utf8_percent_encode(model.name, ESCAPED_IN_PATH));
    let found = model.accept(call(model, &path, None)?.send(http::TIMEOUT).await?)?;
    let id = found["id"].as_str().ok_or_else(unreadable)?;
    Ok(format!("The API accepts the key and offers the model {}.", quote(id, model.key)))
}

/// The API refuses blank text blocks, and messages without a block.
fn message(turn: &Turn) -> Option<Value> {
    let text_block = |text: &str| (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }));
    let call_block = |call: &ToolCall| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.repeatable_arguments() });
    let result_block = |ToolResult { id, content, is_error }: &ToolResult| json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error });
    let (role, blocks): (_, Vec<Value>) = match turn {
        Turn::User(text) => ("user", text_block(text).into_iter().collect()),
        Turn::Assistant { text, calls, .. } => match turn.original_for(Api::Messages) {
            Some(Value::Array(blocks)) => {
                ("assistant", blocks.iter().filter(|block| !is_blank(block)).cloned().collect())
            }
            _ => ("assistant", text_block(text).into_iter().chain(calls.iter().map(call_block)).collect()),
        },
        Turn::Results(results) => ("user", results.iter().map(result_block).collect()),
    };
    (!blocks.is_empty()).then(|| json!({ "role": role, "content": blocks }))
}

fn is_blank(block: &Value) -> bool {
    block["type"] == "text" && block["text"].as_str().is_none_or(|text| text.trim().is_empty())
}

pub fn reply(body: &Value) -> Option<ModelReply> {
    let (mut text, mut calls) = (String::new(), Vec::new());
    for block in body["content"].as_array()? {
        match block["type"].as_str()? {
            "text" => text.push_str(block["text"].as_str()?),
            "tool_use" => calls.push(ToolCall {
                id: block["id"].as_str()?.to_owned(),
                name: block["name"].as_str()?.to_owned(),
                arguments: block["input"].clone(),
            }),
            _ => {}
        }
    }
    let stop = match body["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => StopReason::Length,
        Some("refusal") => StopReason::Refused,
        _ => StopReason::Finished,
    };
    let has_objects = calls.iter().all(|call| call.arguments.is_object());
    Some(ModelReply::new(text, calls, stop, Api::Messages, has_objects.then(|| body["content"].clone())))
}
