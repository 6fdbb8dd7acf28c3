//! Answers in the form of Anthropic's Messages API.

use super::script::{Reply, Stop};
use super::wire::{Events, deltas};
use crate::support::{Value, json, text, with};

fn blocks(reply: &Reply) -> Vec<Value> {
    let thinking = reply.turn.thinking.iter();
    let thinking =
        thinking.map(|said| json!({ "type": "thinking", "thinking": said, "signature": reply.signature() }));
    let said = reply.turn.text.iter().map(|said| json!({ "type": "text", "text": said }));
    let calls = reply
        .calls()
        .map(|(id, name, input)| json!({ "type": "tool_use", "id": id, "name": name, "input": input }));
    thinking.chain(said).chain(calls).collect()
}

pub(super) fn whole(reply: &Reply) -> Value {
    let stop_reason = match reply.turn.stop {
        Stop::Finished if reply.turn.calls.is_empty() => "end_turn",
        Stop::Finished => "tool_use",
        Stop::Length => "max_tokens",
        Stop::Refused => "refusal",
    };
    let charge = &reply.charge;
    json!({
        "id": format!("msg_{}", reply.number),
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": blocks(reply),
        "stop_reason": stop_reason,
        "stop_sequence": null,
        "usage": {
            "input_tokens": charge.input,
            "cache_read_input_tokens": charge.cache_read,
            "cache_creation_input_tokens": charge.cache_write + charge.hour_cache_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": charge.cache_write,
                "ephemeral_1h_input_tokens": charge.hour_cache_write,
            },
            "output_tokens": charge.output,
        },
    })
}

/// The block as it is when it starts, and the deltas that fill it.
fn streamed(block: &Value) -> (Value, Vec<Value>) {
    let pieces = |kind: &str, member: &str, whole: &str| {
        Vec::from_iter(deltas(whole).into_iter().map(|piece| json!({ "type": kind, member: piece })))
    };
    let (empty, filling) = match text(&block["type"]) {
        "thinking" => {
            let mut filling = pieces("thinking_delta", "thinking", text(&block["thinking"]));
            filling.push(json!({ "type": "signature_delta", "signature": block["signature"] }));
            (json!({ "thinking": "", "signature": "" }), filling)
        }
        "text" => (json!({ "text": "" }), pieces("text_delta", "text", text(&block["text"]))),
        _ => {
            (json!({ "input": {} }), pieces("input_json_delta", "partial_json", &block["input"].to_string()))
        }
    };
    (with(block.clone(), empty), filling)
}

pub(super) fn events(reply: &Reply) -> Events {
    let message = whole(reply);
    let so_far = with(message["usage"].clone(), json!({ "output_tokens": 1 }));
    let begun = with(message.clone(), json!({ "content": [], "stop_reason": null, "usage": so_far }));
    let mut content = vec![json!({ "type": "message_start", "message": begun }), json!({ "type": "ping" })];
    for (index, block) in blocks(reply).iter().enumerate() {
        let (empty, filling) = streamed(block);
        content.push(json!({ "type": "content_block_start", "index": index, "content_block": empty }));
        content.extend(
            filling
                .iter()
                .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        content.push(json!({ "type": "content_block_stop", "index": index }));
    }
    // The last usage repeats the totals, without saying which cache was written.
    let mut usage = message["usage"].clone();
    usage.as_object_mut().unwrap().shift_remove("cache_creation");
    let delta = json!({ "stop_reason": message["stop_reason"], "stop_sequence": null });
    let ending = vec![
        json!({ "type": "message_delta", "delta": delta, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    Events { content, ending }
}
