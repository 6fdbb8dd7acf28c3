//! What the real APIs refuse with status 400.

use std::collections::VecDeque;

use super::{FakeModel, Route};
use crate::support::{Value, json, text};

pub(super) fn check(route: Route, body: &Value) -> Result<(), &'static str> {
    match route {
        Route::Messages => check_messages(body),
        Route::ChatCompletions => check_chat(body),
        Route::Responses => check_responses(body),
    }
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn check_tool(name: &Value, schema: &Value) -> Result<(), &'static str> {
    let pattern = regex::Regex::new("^[a-zA-Z0-9_-]{1,128}$").unwrap();
    require(name.as_str().is_some_and(|name| pattern.is_match(name)), "a tool's name is not valid")?;
    require(schema["type"] == "object", "a tool's schema must describe an object")
}

fn check_messages(body: &Value) -> Result<(), &'static str> {
    require(body["max_tokens"].as_u64() > Some(0), "max_tokens is required")?;
    require(!items(&body["messages"]).is_empty(), "a message is required")?;
    let thinking = body["thinking"]["budget_tokens"].as_u64();
    require(
        thinking < body["max_tokens"].as_u64(),
        "max_tokens must be greater than thinking.budget_tokens",
    )?;
    require(thinking.is_none_or(|tokens| tokens >= 1024), "thinking.budget_tokens must be at least 1024")?;
    // The provider's own tools have a type, and no schema.
    for tool in items(&body["tools"]).iter().filter(|tool| tool["type"].is_null() || tool["type"] == "custom")
    {
        check_tool(&tool["name"], &tool["input_schema"])?;
    }
    let mut awaited = Vec::new();
    require(body["messages"][0]["role"] != "system", "the first message must not be the system's")?;
    for message in items(&body["messages"]).iter().filter(|message| message["role"] != "system") {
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

fn check_chat(body: &Value) -> Result<(), &'static str> {
    let wants_new_name = body["model"] == FakeModel::REASONING_MODEL;
    require(
        !wants_new_name || body["max_tokens"].is_null(),
        "This model takes max_completion_tokens instead",
    )?;
    require(!items(&body["messages"]).is_empty(), "a message is required")?;
    require(body["tools"] != json!([]), "tools must not be empty")?;
    require(
        body["model"] != FakeModel::RESPONSES_MODEL || body["tools"].is_null(),
        "Function tools are not supported for this model here. Use /v1/responses",
    )?;
    require(body["stream_options"].is_null() || body["stream"] == true, "stream_options needs stream")?;
    require(super::bill::output_limit(body) > 0, "the output limit must be at least 1")?;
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

fn check_responses(body: &Value) -> Result<(), &'static str> {
    require(body["input"].is_string() || !items(&body["input"]).is_empty(), "input is required")?;
    require(
        ["messages", "max_tokens", "max_completion_tokens"].iter().all(|member| body[*member].is_null()),
        "a parameter belongs to Chat Completions",
    )?;
    require(super::bill::output_limit(body) >= 16, "max_output_tokens must be at least 16")?;
    for tool in items(&body["tools"]).iter().filter(|tool| tool["type"] == "function") {
        check_tool(&tool["name"], &tool["parameters"])?;
    }
    let mut awaited = Vec::new();
    for item in items(&body["input"]) {
        match item["type"].as_str() {
            Some("function_call") => {
                require(item["arguments"].is_string(), "arguments must be a string")?;
                awaited.push(&item["call_id"]);
            }
            Some("custom_tool_call") => awaited.push(&item["call_id"]),
            Some("function_call_output" | "custom_tool_call_output") => {
                require(awaited.contains(&&item["call_id"]), "results must match calls")?;
                awaited.retain(|id| **id != item["call_id"]);
            }
            Some("reasoning") => require(
                body["store"] != false || item["encrypted_content"].is_string(),
                "items are not kept when store is false",
            )?,
            _ => {}
        }
    }
    require(awaited.is_empty(), "a call has no result")
}
