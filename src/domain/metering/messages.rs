//! What a request to Anthropic's Messages API may hold.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Unbounded;
use super::survey::{Survey, type_of};
use super::tally::Tally;

/// Betas that change neither the rates nor how much the provider does for one request, without their dates.
const BETAS: [&str; 24] = [
    "advanced-tool-use",
    "cache-diagnosis",
    "claude-code",
    "context-management",
    "effort",
    "extended-cache-ttl",
    "fine-grained-tool-streaming",
    "inline-tools",
    "interleaved-thinking",
    "mid-conversation-output-config",
    "mid-conversation-system",
    "mid-conversation-system-clear-at",
    "mid-conversation-tool-changes",
    "output-128k",
    "per-turn-control",
    "prompt-caching",
    "prompt-caching-scope",
    "redact-thinking",
    "structured-outputs",
    "task-budgets",
    "thinking-binding-controls",
    "thinking-display-updates",
    "thinking-token-count",
    "tool-search-tool",
];
/// Tools that the caller runs, but whose descriptions the provider adds.
const PREDEFINED_TOOLS: [&str; 4] = ["bash", "memory", "text_editor", "wait"];
const PREDEFINED_TOOL_TOKENS: u64 = 3_000;
const IN_PLACE_OF_PDF: &str = "This PDF was left out, because its cost cannot be bounded. Use a command such as \
                               pdftotext to get its text, or turn its pages into images.";

/// The part of an `anthropic-beta` header that may be sent on. The provider treats the request as it would
/// without the others.
pub fn allowed_betas(header: &str) -> String {
    let betas = header.split(',').map(str::trim).filter(|beta| BETAS.contains(&undated(beta)));
    betas.collect::<Vec<_>>().join(",")
}

fn undated(name: &str) -> &str {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '-' || letter == '_')
}

/// Puts advice for the model in place of each PDF that a tool has returned. An agent cannot take a tool's result
/// back, so a refusal would end its work.
pub(super) fn leave_out_returned_pdfs(body: &mut Value) {
    let is_result = |block: &Value| type_of(block) == "tool_result";
    for message in items_of(body, "messages") {
        // Some agents put the file beside the result.
        if !items_of(message, "content").any(|block| is_result(block)) {
            continue;
        }
        for block in items_of(message, "content") {
            if is_result(block) {
                items_of(block, "content").for_each(leave_out_pdf);
            } else {
                leave_out_pdf(block);
            }
        }
    }
}

fn items_of<'a>(object: &'a mut Value, name: &str) -> std::slice::IterMut<'a, Value> {
    object.get_mut(name).and_then(Value::as_array_mut).map(|items| items.iter_mut()).unwrap_or_default()
}

fn leave_out_pdf(block: &mut Value) {
    if type_of(block) == "document" && type_of(&block["source"]) == "base64" {
        let mut advice = json!({ "type": "text", "text": IN_PLACE_OF_PDF });
        if let Some(marker) = block.get("cache_control") {
            advice["cache_control"] = marker.clone();
        }
        *block = advice;
    }
}

pub(super) fn survey(survey: &mut Survey, body: &Value) {
    let mut tools = Tools::default();
    for (name, value) in body.as_object().into_iter().flatten() {
        match name.as_str() {
            "model" | "messages" | "system" | "tools" => {}
            "max_tokens"
            | "stream"
            | "metadata"
            | "diagnostics"
            | "stop_sequences"
            | "temperature"
            | "top_k"
            | "top_p"
            | "server_timeout_minutes" => survey.aside(name, value),
            "cache_control" => survey.cache_marker(name, value),
            _ => {
                check_setting(survey, name, value);
                survey.tally.member(name, value);
            }
        }
    }
    survey.instructions_for(&body["tools"]);
    for tool in survey.list("tools", &body["tools"]) {
        tools.define(survey, tool);
    }
    survey.content("system", &body["system"], |survey, block| tools.block(survey, block));

    survey.begin_conversation(&body["model"]);
    for message in survey.list("messages", &body["messages"]) {
        survey.only_members(message, &["role", "content", "clear_at", "output_config"]);
        check_setting(survey, "output_config", &message["output_config"]);
        survey.object(message, &["content"]);
        survey.content("content", &message["content"], |survey, block| tools.block(survey, block));
        survey.end_message();
    }
}

fn check_setting(survey: &mut Survey, name: &str, value: &Value) {
    let named = || name.to_owned();
    match name {
        "thinking" | "tool_choice" => {}
        "output_format" => survey.instructions_for(value),
        "output_config" => {
            survey.only_members(value, &["effort", "format", "task_budget"]);
            survey.instructions_for(&value["format"]);
        }
        "context_management" => {
            survey.only_members(value, &["edits"]);
            for edit in survey.list("edits", &value["edits"]) {
                match undated(type_of(edit)) {
                    "clear_thinking" => {}
                    "clear_tool_uses" => survey.may_be_shortened(),
                    _ => survey.refuse(Unbounded::ExtraWork(type_of(edit).to_owned())),
                }
            }
        }
        "service_tier" => survey.standard_rate(name, value, &["auto", "standard_only"]),
        "speed" => survey.standard_rate(name, value, &["standard"]),
        "inference_geo" => survey.standard_rate(name, value, &["global"]),
        "container" | "mcp_servers" => survey.refuse_if_set(value, Unbounded::HostedTool(named())),
        "thread" | "resumption" => survey.refuse_if_set(value, Unbounded::StoredContext(named())),
        "compaction" | "fallbacks" => survey.refuse_if_set(value, Unbounded::ExtraWork(named())),
        _ => survey.refuse(Unbounded::Unknown(named())),
    }
}

/// The tools defined so far, by name. The provider prints a definition again at each reference to it.
#[derive(Default)]
struct Tools(BTreeMap<String, Tally>);

impl Tools {
    fn define(&mut self, survey: &mut Survey, tool: &Value) {
        let added = match type_of(tool) {
            "" | "custom" => 0,
            kind if PREDEFINED_TOOLS.contains(&undated(kind)) => PREDEFINED_TOOL_TOKENS,
            kind => return survey.refuse(Unbounded::HostedTool(kind.to_owned())),
        };
        survey.object(tool, &[]);
        survey.tally.tokens += added;
        let definition = self.0.entry(tool["name"].as_str().unwrap_or_default().to_owned()).or_default();
        definition.add(tool);
        definition.tokens += added;
    }

    fn refer(&self, survey: &mut Survey, name: &Value) {
        if let Some(definition) = name.as_str().and_then(|name| self.0.get(name)) {
            survey.tally.text(&definition.digest());
            survey.tally.tokens += definition.tokens;
        }
    }

    fn block(&mut self, survey: &mut Survey, block: &Value) {
        let kind = type_of(block);
        if block["citations"]["enabled"] == true {
            survey.refuse(Unbounded::Document);
        }
        if matches!(kind, "tool_result" | "search_result") {
            survey.object(block, &["content"]);
            return survey.content("content", &block["content"], |survey, block| self.block(survey, block));
        }
        survey.object(block, &[]);
        match kind {
            "text" | "tool_removal" => {}
            "thinking" | "redacted_thinking" => survey.thinking(block),
            "tool_use" => survey.arguments(&block["input"]),
            "tool_reference" => self.refer(survey, &block["tool_name"]),
            "tool_addition" => match type_of(&block["tool"]) {
                "tool_reference" => self.refer(survey, &block["tool"]["name"]),
                "tool_definition" => self.define(survey, &block["tool"]["definition"]),
                other => survey.refuse(Unbounded::HostedTool(other.to_owned())),
            },
            "image" | "document" => self.source(survey, kind, &block["source"]),
            "container_upload" => survey.refuse(Unbounded::StoredContext(kind.to_owned())),
            "compaction" => survey.refuse(Unbounded::ExtraWork(kind.to_owned())),
            _ if kind.ends_with("_tool_use") || kind.ends_with("_tool_result") => {
                survey.refuse(Unbounded::HostedTool(kind.to_owned()))
            }
            _ => survey.refuse(Unbounded::Unknown(kind.to_owned())),
        }
    }

    fn source(&mut self, survey: &mut Survey, kind: &str, source: &Value) {
        let text = |name: &str| source[name].as_str().unwrap_or_default();
        match (kind, type_of(source)) {
            (_, "url") => survey.refuse(Unbounded::Url),
            (_, "file") => survey.refuse(Unbounded::StoredContext("file_id".to_owned())),
            ("image", "base64") => survey.image(text("media_type"), text("data"), None),
            ("document", "text") => {}
            // Its blocks are counted a second time here, which is on the safe side.
            ("document", "content") => {
                survey.content("content", &source["content"], |survey, block| match type_of(block) {
                    "text" | "image" => self.block(survey, block),
                    _ => survey.refuse(Unbounded::Document),
                })
            }
            _ => survey.refuse(Unbounded::Document),
        }
        survey.only_members(source, &["type", "media_type", "data", "content"]);
    }
}
