//! Chat completions, as OpenAI and the servers that imitate it offer them.

use super::{
    Model, ModelReply, SERVICE, StopReason, TIMEOUT, TokenUsage, ToolCall, ToolResult, ToolSpec, Turn,
    unreadable,
};
use crate::clients::http;
use crate::clients::prelude::*;
use crate::clients::service::ServiceRequest;

/// `/v1` is added unless the base URL's path names a version, as in `/v1`, `/api/v4` or `/v1beta/openai`.
fn call(model: &Model<'_>, path: &str, body: Option<&Value>) -> ClientResult<ServiceRequest> {
    let base = model.api.base_url.as_str();
    let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
    let version = if base.split('/').skip(3).any(is_version) { "" } else { "/v1" };
    ServiceRequest::new(SERVICE, &format!("{base}{version}/{path}"), body)?.credential(
        "authorization",
        "Bearer ",
        model.key,
    )
}

pub async fn ask(
    model: &Model<'_>,
    system: &str,
    turns: &[Turn],
    tools: &[ToolSpec],
    max_tokens: u32,
) -> ClientResult<ModelReply> {
    let system = (!system.trim().is_empty()).then(|| json!({ "role": "system", "content": system }));
    let messages: Vec<Value> = system.into_iter().chain(turns.iter().flat_map(messages)).collect();
    let mut request = json!({ "model": model.name, "messages": messages });
    if !tools.is_empty() {
        request["tools"] = tools.iter().map(describe).collect();
    }
    let limited_by = |member: &str| {
        let mut request = request.clone();
        request[member] = max_tokens.into();
        call(model, "chat/completions", Some(&request))
    };
    // The older name goes first. A server that knows only that one may ignore the newer and write without
    // limit, whereas a model that wants the newer says so, and charges nothing for it.
    let mut answer = limited_by("max_tokens")?.send(TIMEOUT).await?;
    if answer.status == 400 && answer.body.to_string().contains("max_completion_tokens") {
        answer = limited_by("max_completion_tokens")?.send(TIMEOUT).await?;
    }
    reply(&model.accept(answer)?).ok_or_else(unreadable)
}

/// A model that is not listed is no fault: a server with one model answers to any name.
pub async fn test(model: &Model<'_>) -> ClientResult<String> {
    let list = model.accept(call(model, "models", None)?.send(http::TIMEOUT).await?)?;
    let ids: Vec<&str> = list["data"]
        .as_array()
        .ok_or_else(unreadable)?
        .iter()
        .filter_map(|model| model["id"].as_str())
        .collect();
    let name = quote(model.name, None);
    Ok(if ids.contains(&model.name) {
        format!("The API answers and offers the model {name}.")
    } else if ids.is_empty() {
        format!("The API answers, but lists no models, so {name} may not work.")
    } else {
        format!("The API answers, but does not list {name}. It offers {}.", quote(&ids.join(", "), model.key))
    })
}

fn describe(ToolSpec { name, description, schema }: &ToolSpec) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": description, "parameters": schema } })
}

fn messages(turn: &Turn) -> Vec<Value> {
    let repeat = |call: &ToolCall| {
        let function = json!({ "name": call.name, "arguments": call.repeatable_arguments().to_string() });
        json!({ "id": call.id, "type": "function", "function": function })
    };
    // This API has no flag for a failed call, so the text says it.
    let report = |ToolResult { id, content, is_error }: &ToolResult| {
        let lead = if *is_error { "Error: " } else { "" };
        json!({ "role": "tool", "tool_call_id": id, "content": format!("{lead}{content}") })
    };
    match turn {
        Turn::User(text) => vec![json!({ "role": "user", "content": text })],
        Turn::Assistant { text, calls } => {
            let mut message = json!({ "role": "assistant", "content": text });
            if !calls.is_empty() {
                message["tool_calls"] = calls.iter().map(repeat).collect();
            }
            vec![message]
        }
        Turn::Results(results) => results.iter().map(report).collect(),
    }
}

fn reply(body: &Value) -> Option<ModelReply> {
    let choice = &body["choices"][0];
    let message = choice.get("message").filter(|message| message.is_object())?;
    let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let text = match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => refusal.or(content.as_str()).unwrap_or_default().to_owned(),
    };
    let calls =
        message["tool_calls"].as_array().into_iter().flatten().map(tool_call).collect::<Option<_>>()?;
    let stop = match choice["finish_reason"].as_str() {
        _ if refusal.is_some() => StopReason::Refused,
        Some("content_filter") => StopReason::Refused,
        Some("length") => StopReason::Length,
        _ => StopReason::Finished,
    };
    let [input, output] = ["prompt_tokens", "completion_tokens"].map(|member| body["usage"][member].as_u64());
    Some(ModelReply {
        text,
        calls,
        stop,
        tokens: input.zip(output).map(|(input, output)| TokenUsage { input, output }),
    })
}

/// Some servers leave out the id, or send the arguments as an object.
fn tool_call(call: &Value) -> Option<ToolCall> {
    let arguments = match &call["function"]["arguments"] {
        Value::Null => json!({}),
        Value::String(text) if text.trim().is_empty() => json!({}),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
        other => other.clone(),
    };
    let id = call["id"].as_str().filter(|id| !id.is_empty());
    let id = id.map_or_else(|| format!("call_{:016x}", rand::random::<u64>()), str::to_owned);
    Some(ToolCall { id, name: call["function"]["name"].as_str()?.to_owned(), arguments })
}
