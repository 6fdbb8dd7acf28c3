//! Answers in the form of OpenAI's Chat Completions API. Thinking comes both as DeepSeek and as Gemini send it.

use super::checks::items;
use super::script::{Reply, Stop};
use super::wire::{CREATED, Events, deltas};
use crate::support::{Value, json, text, with};

fn envelope(reply: &Reply, object: &str, members: Value) -> Value {
    let id = format!("chatcmpl-{}", reply.number);
    with(json!({ "id": id, "object": object, "created": CREATED, "model": reply.model }), members)
}

pub(super) fn whole(reply: &Reply) -> Value {
    let mut message = json!({ "role": "assistant", "content": reply.turn.text });
    if !reply.turn.calls.is_empty() {
        let calls = reply.calls().map(|(id, name, arguments)| {
            json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments.to_string() } })
        });
        message["tool_calls"] = calls.collect();
    }
    if let Some(thinking) = &reply.turn.thinking {
        message["reasoning_content"] = json!(thinking);
        if let Some(first) = message.pointer_mut("/tool_calls/0") {
            first["extra_content"] = json!({ "google": { "thought_signature": reply.signature() } });
        }
    }
    let finish_reason = match reply.turn.stop {
        Stop::Finished if reply.turn.calls.is_empty() => "stop",
        Stop::Finished => "tool_calls",
        Stop::Length => "length",
        Stop::Refused => "content_filter",
    };
    let (input, output) = (reply.charge.input + reply.charge.cache_read, reply.charge.output);
    let members = json!({
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": {
            "prompt_tokens": input,
            "completion_tokens": output,
            "total_tokens": input + output,
            "prompt_tokens_details": { "cached_tokens": reply.charge.cache_read },
        },
    });
    envelope(reply, "chat.completion", members)
}

/// The usage comes only if the request asks for it.
pub(super) fn chunks(reply: &Reply, request: &Value) -> Events {
    let completion = whole(reply);
    let (choice, has_usage) = (&completion["choices"][0], request["stream_options"]["include_usage"] == true);
    let chunk = |delta: Value, finish_reason: &Value| {
        let mut members =
            json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish_reason }] });
        if has_usage {
            members["usage"] = Value::Null;
        }
        envelope(reply, "chat.completion.chunk", members)
    };
    let mut changes = vec![json!({ "role": "assistant", "content": "" })];
    for member in ["reasoning_content", "content"] {
        let said = choice["message"][member].as_str().unwrap_or_default();
        changes.extend(deltas(said).into_iter().map(|piece| json!({ member: piece })));
    }
    for (index, call) in items(&choice["message"]["tool_calls"]).iter().enumerate() {
        let begun =
            json!({ "index": index, "function": { "name": call["function"]["name"], "arguments": "" } });
        changes.push(json!({ "tool_calls": [with(call.clone(), begun)] }));
        for piece in deltas(text(&call["function"]["arguments"])) {
            changes.push(json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] }));
        }
    }
    let mut ending = vec![chunk(json!({}), &choice["finish_reason"])];
    if has_usage {
        ending.push(envelope(
            reply,
            "chat.completion.chunk",
            json!({ "choices": [], "usage": completion["usage"] }),
        ));
    }
    Events { content: changes.into_iter().map(|delta| chunk(delta, &Value::Null)).collect(), ending }
}
