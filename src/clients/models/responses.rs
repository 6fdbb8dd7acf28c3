//! OpenAI's Responses API. Nothing is stored there, so each request repeats the model's encrypted reasoning.

use super::{ModelReply, Question, Quirks, StopReason, ToolCall, ToolResult, ToolSpec, Turn};
use crate::clients::prelude::*;
use crate::domain::metering::Api;

pub fn request(model: &str, question: &Question<'_>, limit: u64, quirks: &Quirks) -> Value {
    let input: Vec<Value> = question.turns.iter().flat_map(items).collect();
    let mut request = json!({ "model": model, "input": input, "max_output_tokens": limit, "store": false });
    if !question.system.trim().is_empty() {
        request["instructions"] = question.system.into();
    }
    // Without tools there is no second request to send the reasoning back in.
    if !question.tools.is_empty() {
        request["tools"] = question.tools.iter().map(describe).collect();
        if !quirks.refuses_encrypted_reasoning {
            request["include"] = json!(["reasoning.encrypted_content"]);
        }
    }
    request
}

/// Tools are strict here unless they say otherwise, and a strict schema must have a special form.
fn describe(ToolSpec { name, description, schema }: &ToolSpec) -> Value {
    json!({ "type": "function", "name": name, "description": description, "parameters": schema, "strict": false })
}

fn items(turn: &Turn) -> Vec<Value> {
    if let Some(Value::Array(output)) = turn.original_for(Api::Responses) {
        return output.clone();
    }
    let repeat = |call: &ToolCall| {
        let arguments = call.repeatable_arguments().to_string();
        json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments })
    };
    let report = |result: &ToolResult| json!({ "type": "function_call_output", "call_id": result.id, "output": result.in_words() });
    match turn {
        Turn::User(text) => vec![json!({ "role": "user", "content": text })],
        Turn::Assistant { text, calls, .. } => {
            let said = (!text.trim().is_empty()).then(|| json!({ "role": "assistant", "content": text }));
            said.into_iter().chain(calls.iter().map(repeat)).collect()
        }
        Turn::Results(results) => results.iter().map(report).collect(),
    }
}

/// The API would look such an item up by its id, and it has stored none.
fn is_only_a_reference(item: &Value) -> bool {
    item["type"] == "reasoning"
        && item["encrypted_content"].as_str().is_none_or(str::is_empty)
        && item["content"].as_array().is_none_or(Vec::is_empty)
}

pub fn reply(body: &Value) -> Option<ModelReply> {
    let (mut text, mut calls, mut has_declined) = (String::new(), Vec::new(), false);
    let mut output = body["output"].as_array()?.clone();
    for item in &mut output {
        if item["type"] == "function_call" {
            let call = ToolCall::read(&item["call_id"], &item["name"], &item["arguments"])?;
            item["call_id"] = call.id.as_str().into();
            call.mend_arguments(&mut item["arguments"]);
            calls.push(call);
        } else if item["type"] == "message" {
            let parts = item["content"].as_array()?;
            has_declined |= parts.iter().any(|part| part["type"] == "refusal");
            let said: String =
                parts.iter().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect();
            // A model may comment on its work in messages of their own before it answers.
            text = [text.as_str(), said.as_str()].join(if text.is_empty() { "" } else { "\n\n" });
        }
    }
    let stop = match (body["status"].as_str(), body["incomplete_details"]["reason"].as_str()) {
        _ if has_declined => StopReason::Refused,
        (Some("incomplete"), Some("content_filter")) => StopReason::Refused,
        (Some("incomplete"), _) => StopReason::Length,
        (Some("completed") | None, _) => StopReason::Finished,
        _ => return None,
    };
    let original = (!output.iter().any(is_only_a_reference)).then(|| output.into());
    Some(ModelReply::new(text, calls, stop, Api::Responses, original))
}
