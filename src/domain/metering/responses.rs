//! What a request to OpenAI's Responses API may hold.

use serde_json::Value;

use super::Unbounded;
use super::survey::{Survey, type_of};

/// The description that the provider adds for a tool that it defines and the caller runs.
const PREDEFINED_TOOL_TOKENS: u64 = 3_000;

pub(super) fn survey(survey: &mut Survey, body: &Value) {
    for (name, value) in body.as_object().into_iter().flatten() {
        match name.as_str() {
            "model" | "input" => {}
            "max_output_tokens" | "max_tool_calls" | "client_metadata" | "include" => {
                survey.aside(name, value)
            }
            "tools" => define_all(survey, value),
            "instructions" => survey.content(name, value, |survey, _| {
                survey.refuse(Unbounded::malformed("instructions", "text"));
            }),
            _ if shared_member(survey, name, value) => {}
            _ => {
                check_setting(survey, name, value);
                survey.tally.member(name, value);
            }
        }
    }
    if body["input"].is_string() {
        survey.begin_conversation(&body["model"]);
        survey.tally.add(&body["input"]);
        return survey.end_message();
    }
    // Codex gives its tools as the first item, and changes them without changing the conversation.
    let items = survey.list("input", &body["input"]);
    let leading_tools = items.iter().take_while(|item| type_of(item) == "additional_tools").count();
    items.iter().take(leading_tools).for_each(|tools| item(survey, tools));
    survey.begin_conversation(&body["model"]);
    for next in items.iter().skip(leading_tools) {
        item(survey, next);
        survey.end_message();
    }
}

/// Reasoning that does not carry its encrypted text would be looked up by its id, at an unknown size.
pub(super) fn drop_reasoning_ids(body: &mut Value) {
    let items = body.get_mut("input").and_then(Value::as_array_mut).into_iter().flatten();
    for item in items.filter(|item| type_of(item) == "reasoning") {
        if item["encrypted_content"].as_str().is_none_or(str::is_empty)
            && let Some(members) = item.as_object_mut()
        {
            members.shift_remove("id");
        }
    }
}

/// Takes a member if it is one that Chat Completions has too.
pub(super) fn shared_member(survey: &mut Survey, name: &str, value: &Value) -> bool {
    match name {
        "metadata"
        | "prompt_cache_key"
        | "prompt_cache_retention"
        | "safety_identifier"
        | "store"
        | "stream"
        | "stream_options"
        | "temperature"
        | "top_logprobs"
        | "top_p"
        | "user" => survey.aside(name, value),
        "prompt_cache_options" => survey.cache_marker(name, value),
        "service_tier" => {
            survey.standard_rate(name, value, &["auto", "default", "flex"]);
            survey.aside(name, value);
        }
        "reasoning" => {
            check_reasoning(survey, value);
            survey.tally.member(name, value);
        }
        _ => return false,
    }
    true
}

fn check_reasoning(survey: &mut Survey, reasoning: &Value) {
    survey.standard_rate("reasoning.mode", &reasoning["mode"], &["standard"]);
    survey.only_members(reasoning, &["context", "effort", "generate_summary", "mode", "summary"]);
}

fn check_setting(survey: &mut Survey, name: &str, value: &Value) {
    let named = || name.to_owned();
    match name {
        "parallel_tool_calls" => {}
        "text" => survey.instructions_for(&value["format"]),
        "truncation" if value.is_null() || value == "disabled" => {}
        "truncation" => survey.may_be_shortened(),
        "tool_choice" if type_of(value) == "allowed_tools" => define_all(survey, &value["tools"]),
        "tool_choice" => match type_of(value) {
            "" | "function" | "custom" | "apply_patch" | "shell" => {}
            other => survey.refuse(Unbounded::HostedTool(other.to_owned())),
        },
        "moderation" => survey.refuse_if_set(value, Unbounded::Unknown(named())),
        "background" => survey.refuse_if_set(value, Unbounded::Background),
        "previous_response_id" | "conversation" | "prompt" => {
            survey.refuse_if_set(value, Unbounded::StoredContext(named()))
        }
        "context_management" => survey.refuse_if_set(value, Unbounded::ExtraWork(named())),
        _ => survey.refuse(Unbounded::Unknown(named())),
    }
}

fn define_all(survey: &mut Survey, tools: &Value) {
    survey.instructions_for(tools);
    survey.tally.mark(b'[');
    survey.list("tools", tools).iter().for_each(|tool| define(survey, tool));
    survey.tally.mark(b']');
}

fn define(survey: &mut Survey, tool: &Value) {
    let kind = type_of(tool);
    if kind == "namespace" {
        survey.object(tool, &["tools"]);
        return define_all(survey, &tool["tools"]);
    }
    survey.object(tool, &[]);
    let runs_in_sandbox = match kind {
        "function" | "custom" => return,
        "apply_patch" | "local_shell" => true,
        "shell" => type_of(&tool["environment"]) == "local",
        "tool_search" => tool["execution"] == "client",
        _ => false,
    };
    survey.tally.tokens += PREDEFINED_TOOL_TOKENS;
    if !runs_in_sandbox {
        survey.refuse(Unbounded::HostedTool(kind.to_owned()));
    }
}

fn item(survey: &mut Survey, item: &Value) {
    let kind = type_of(item);
    let nested: &[&str] = match kind {
        "" | "message" | "agent_message" | "reasoning" => &["content"],
        "function_call_output" | "custom_tool_call_output" => &["output"],
        "additional_tools" | "tool_search_output" => &["tools"],
        _ => &[],
    };
    survey.object(item, nested);
    match kind {
        // An id alone is a reference, whether or not it says so.
        "" | "message" if item["content"].is_null() || item["role"].is_null() => {
            survey.refuse(Unbounded::StoredContext("item_reference".to_owned()))
        }
        "" | "message" | "agent_message" => survey.content("content", &item["content"], part),
        "reasoning" => {
            survey.content("content", &item["content"], part);
            survey.thinking(item);
        }
        "function_call_output" | "custom_tool_call_output" => survey.content("output", &item["output"], part),
        "additional_tools" | "tool_search_output" => define_all(survey, &item["tools"]),
        "configuration_update" => {
            check_reasoning(survey, &item["reasoning"]);
            survey.only_members(item, &["type", "id", "reasoning", "text"]);
        }
        "function_call"
        | "custom_tool_call"
        | "tool_search_call"
        | "apply_patch_call"
        | "apply_patch_call_output"
        | "local_shell_call"
        | "local_shell_call_output"
        | "shell_call"
        | "shell_call_output"
        | "current_time_reminder" => {}
        "item_reference" => survey.refuse(Unbounded::StoredContext(kind.to_owned())),
        "compaction" | "compaction_trigger" => survey.refuse(Unbounded::ExtraWork(kind.to_owned())),
        _ if kind.ends_with("_call") || kind.starts_with("mcp_") => {
            survey.refuse(Unbounded::HostedTool(kind.to_owned()))
        }
        _ => survey.refuse(Unbounded::Unknown(kind.to_owned())),
    }
}

fn part(survey: &mut Survey, part: &Value) {
    survey.object(part, &[]);
    survey.refuse_if_set(&part["file_id"], Unbounded::StoredContext("file_id".to_owned()));
    survey.refuse_if_set(&part["file_url"], Unbounded::Url);
    match type_of(part) {
        "input_text" | "output_text" | "reasoning_text" | "text" | "refusal" | "encrypted_content" => survey
            .only_members(
                part,
                &["type", "text", "refusal", "encrypted_content", "annotations", "logprobs", "parsed"],
            ),
        "input_image" => {
            survey.image_url(&part["image_url"], &part["detail"]);
            survey.only_members(part, &["type", "image_url", "detail", "file_id"]);
        }
        "input_file" => survey.refuse(Unbounded::Document),
        "input_audio" | "input_video_reference" => survey.refuse(Unbounded::Audio),
        other => survey.refuse(Unbounded::Unknown(other.to_owned())),
    }
}
