//! Answers in the form of OpenAI's Responses API.

use super::script::{Reply, Stop};
use super::wire::{CREATED, Events, deltas};
use crate::support::{Value, json, text, with};

fn output(reply: &Reply) -> Vec<Value> {
    let thinking = reply.turn.thinking.iter().map(|said| {
        json!({
            "type": "reasoning", "id": format!("rs_{}", reply.number),
            "summary": [{ "type": "summary_text", "text": said }], "encrypted_content": reply.signature(),
        })
    });
    let said = reply.turn.text.iter().map(|said| {
        json!({
            "type": "message", "id": format!("msg_{}", reply.number), "role": "assistant", "status": "completed",
            "content": [{ "type": "output_text", "text": said, "annotations": [] }],
        })
    });
    let calls = reply.calls().map(|(id, name, arguments)| {
        let call = json!({ "id": format!("fc_{id}"), "call_id": id, "name": name, "status": "completed" });
        match arguments {
            Value::String(input) => with(call, json!({ "type": "custom_tool_call", "input": input })),
            _ => with(call, json!({ "type": "function_call", "arguments": arguments.to_string() })),
        }
    });
    thinking.chain(said).chain(calls).collect()
}

pub(super) fn whole(reply: &Reply) -> Value {
    let (status, details) = match reply.turn.stop {
        Stop::Finished => ("completed", Value::Null),
        Stop::Length => ("incomplete", json!({ "reason": "max_output_tokens" })),
        Stop::Refused => ("incomplete", json!({ "reason": "content_filter" })),
    };
    let input = reply.charge.input + reply.charge.cache_read;
    json!({
        "id": format!("resp_{}", reply.number),
        "object": "response",
        "created_at": CREATED,
        "model": reply.model,
        "status": status,
        "error": null,
        "incomplete_details": details,
        "output": output(reply),
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": input,
            "input_tokens_details": { "cached_tokens": reply.charge.cache_read },
            "output_tokens": reply.charge.output,
            "output_tokens_details": { "reasoning_tokens": 0 },
            "total_tokens": input + reply.charge.output,
        },
    })
}

fn event(kind: &str, members: Value) -> Value {
    with(json!({ "type": format!("response.{kind}") }), members)
}

/// The deltas of a text, and then the event that gives it whole as `member`.
fn text_events(kind: &str, member: &str, whole: &Value) -> Vec<Value> {
    let pieces = deltas(text(whole))
        .into_iter()
        .map(|piece| event(&format!("{kind}.delta"), json!({ "delta": piece })));
    pieces.chain([event(&format!("{kind}.done"), json!({ member: whole }))]).collect()
}

/// The events of a message's or a summary's only part. Each has the members of `place`.
fn part_events(part_kind: &str, text_kind: &str, part: &Value, place: &Value) -> Vec<Value> {
    let empty = with(part.clone(), json!({ "text": "" }));
    let mut events = vec![event(&format!("{part_kind}.added"), json!({ "part": empty }))];
    events.extend(text_events(text_kind, "text", &part["text"]));
    events.push(event(&format!("{part_kind}.done"), json!({ "part": part })));
    events.into_iter().map(|event| with(event, place.clone())).collect()
}

/// The members that are empty when the item is added, and the events that fill them.
fn streamed(item: &Value) -> (Value, Vec<Value>) {
    match text(&item["type"]) {
        "reasoning" => {
            let (part, place) = (&item["summary"][0], json!({ "summary_index": 0 }));
            (
                json!({ "summary": [] }),
                part_events("reasoning_summary_part", "reasoning_summary_text", part, &place),
            )
        }
        "message" => {
            let (part, place) = (&item["content"][0], json!({ "content_index": 0, "logprobs": [] }));
            (
                json!({ "content": [], "status": "in_progress" }),
                part_events("content_part", "output_text", part, &place),
            )
        }
        "custom_tool_call" => (
            json!({ "input": "", "status": "in_progress" }),
            text_events("custom_tool_call_input", "input", &item["input"]),
        ),
        _ => (
            json!({ "arguments": "", "status": "in_progress" }),
            text_events("function_call_arguments", "arguments", &item["arguments"]),
        ),
    }
}

pub(super) fn events(reply: &Reply) -> Events {
    let response = whole(reply);
    let so_far = json!({ "status": "in_progress", "incomplete_details": null, "output": [], "usage": null });
    let begun = json!({ "response": with(response.clone(), so_far) });
    let mut content = vec![event("created", begun.clone()), event("in_progress", begun)];
    for (index, item) in output(reply).iter().enumerate() {
        let (empty, filling) = streamed(item);
        let place = json!({ "output_index": index, "item_id": item["id"] });
        content.push(event(
            "output_item.added",
            json!({ "output_index": index, "item": with(item.clone(), empty) }),
        ));
        content.extend(filling.into_iter().map(|event| with(event, place.clone())));
        content.push(event("output_item.done", json!({ "output_index": index, "item": item })));
    }
    content.push(event(text(&response["status"]), json!({ "response": response })));
    for (number, event) in content.iter_mut().enumerate() {
        event["sequence_number"] = json!(number);
    }
    let ending = content.split_off(content.len() - 1);
    Events { content, ending }
}
