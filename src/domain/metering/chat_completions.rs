//! What a request to a Chat Completions API may hold. Many servers speak it and each adds members of its own,
//! so those of messages, parts and tools are listed too.

use serde_json::Value;

use super::survey::{Survey, type_of};
use super::{Unbounded, responses};

const MESSAGE_MEMBERS: [&str; 17] = [
    "annotations",
    "audio",
    "content",
    "extra_content",
    "function_call",
    "id",
    "name",
    "parsed",
    "prefix",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "refusal",
    "role",
    "thinking_blocks",
    "tool_call_id",
    "tool_calls",
];
/// Gemini keeps its thinking in `extra_content`, of the message or of a tool call.
const THINKING_MEMBERS: [&str; 6] =
    ["extra_content", "reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "tool_calls"];

pub(super) fn survey(survey: &mut Survey, body: &Value) {
    for (name, value) in body.as_object().into_iter().flatten() {
        match name.as_str() {
            "model" | "messages" => {}
            "max_tokens"
            | "max_completion_tokens"
            | "n"
            | "frequency_penalty"
            | "logit_bias"
            | "logprobs"
            | "min_p"
            | "presence_penalty"
            | "repeat_penalty"
            | "repetition_penalty"
            | "seed"
            | "stop"
            | "top_k"
            | "usage" => survey.aside(name, value),
            "tools" => {
                survey.instructions_for(value);
                survey.list(name, value).iter().for_each(|tool| define(survey, tool));
            }
            _ if responses::shared_member(survey, name, value) => {}
            _ => {
                check_setting(survey, name, value);
                survey.tally.member(name, value);
            }
        }
    }
    survey.begin_conversation(&body["model"]);
    for message in survey.list("messages", &body["messages"]) {
        survey.refuse_if_set(&message["audio"], Unbounded::Audio);
        survey.only_members(message, &MESSAGE_MEMBERS);
        survey.object(message, &["content"]);
        THINKING_MEMBERS
            .iter()
            .filter_map(|name| message.get(*name))
            .for_each(|value| survey.thinking(value));
        survey.content("content", &message["content"], part);
        survey.end_message();
    }
}

/// LiteLLM puts this member into each message that it returns. It can hold anything, and a proxy may act on it.
pub(super) fn drop_provider_fields(body: &mut Value) {
    let messages = body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    for message in messages.filter_map(Value::as_object_mut) {
        message.shift_remove("provider_specific_fields");
    }
}

fn check_setting(survey: &mut Survey, name: &str, value: &Value) {
    let named = || name.to_owned();
    match name {
        "function_call"
        | "parallel_tool_calls"
        | "reasoning_effort"
        | "thinking"
        | "tool_choice"
        | "verbosity" => {}
        "chat_template_kwargs" => {
            survey.only_members(value, &["enable_thinking", "reasoning_effort", "thinking"])
        }
        "moderation" => survey.refuse_if_set(value, Unbounded::Unknown(named())),
        "functions" | "response_format" => survey.instructions_for(value),
        "modalities" => {
            if survey.list(name, value).iter().any(|modality| modality != "text") {
                survey.refuse(Unbounded::Audio);
            }
        }
        "audio" => survey.refuse_if_set(value, Unbounded::Audio),
        "web_search_options" => survey.refuse_if_set(value, Unbounded::HostedTool(named())),
        "prediction" => survey.refuse_if_set(value, Unbounded::ExtraWork(named())),
        _ => survey.refuse(Unbounded::Unknown(named())),
    }
}

fn define(survey: &mut Survey, tool: &Value) {
    survey.object(tool, &[]);
    match type_of(tool) {
        kind @ ("function" | "custom") => survey.only_members(tool, &["type", kind]),
        other => survey.refuse(Unbounded::HostedTool(other.to_owned())),
    }
}

fn part(survey: &mut Survey, part: &Value) {
    survey.object(part, &[]);
    let kind = type_of(part);
    match kind {
        "text" | "refusal" => {}
        "image_url" => {
            let image = &part["image_url"];
            survey.image_url(image.get("url").unwrap_or(image), &image["detail"]);
            survey.only_members(image, &["url", "detail"]);
        }
        "file" if !part["file"]["file_id"].is_null() => {
            survey.refuse(Unbounded::StoredContext("file_id".to_owned()))
        }
        "file" => survey.refuse(Unbounded::Document),
        "input_audio" | "audio_url" | "video_url" => survey.refuse(Unbounded::Audio),
        _ => survey.refuse(Unbounded::Unknown(kind.to_owned())),
    }
    survey.only_members(part, &["type", kind]);
}
