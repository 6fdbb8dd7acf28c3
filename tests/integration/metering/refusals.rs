//! What is refused because its cost has no bound, and what coding agents send that must not be.

use sluicegate::domain::metering::Api::{ChatCompletions, Messages, Responses};
use sluicegate::domain::metering::{Unbounded, allowed_betas};

use super::*;

const LINK: &str = "https://example.invalid/a";

fn refusal(api: Api, members: &Value) -> Option<Unbounded> {
    Request::check(api, body(api, members.clone())).err()
}

fn says(block: Value) -> Value {
    json!({ "messages": [{ "role": "user", "content": [block] }] })
}

fn returns(block: Value) -> Value {
    says(json!({ "type": "tool_result", "tool_use_id": "t", "content": [block] }))
}

fn item(item: Value) -> Value {
    json!({ "input": [item] })
}

fn outputs(part: Value) -> Value {
    item(json!({ "type": "function_call_output", "call_id": "c", "output": [part] }))
}

#[test]
fn each_feature_without_a_bound_is_refused_wherever_it_is_put() {
    let hosted = |name: &str| Unbounded::HostedTool(name.to_owned());
    let stored = |name: &str| Unbounded::StoredContext(name.to_owned());
    let dearer = |name: &str| Unbounded::DearerTier(name.to_owned());
    let extra = |name: &str| Unbounded::ExtraWork(name.to_owned());
    let unknown = |name: &str| Unbounded::Unknown(name.to_owned());
    let linked_image = json!({ "type": "image", "source": { "type": "url", "url": LINK } });
    let pdf = json!({ "type": "base64", "media_type": "application/pdf", "data": "AAAA" });
    let fetch = json!({ "type": "web_fetch_20250910", "name": "web_fetch" });
    let namespace =
        json!({ "type": "namespace", "name": "n", "tools": [{ "type": "mcp", "server_url": LINK }] });
    let image_url = |url: &str| says(json!({ "type": "image_url", "image_url": { "url": url } }));

    for (api, members, cause) in [
        (Messages, json!({ "tools": [fetch] }), hosted("web_fetch_20250910")),
        (
            Messages,
            says(
                json!({ "type": "tool_addition", "tool": { "type": "tool_definition", "definition": fetch } }),
            ),
            hosted("web_fetch_20250910"),
        ),
        (Messages, json!({ "tools": [{ "type": "bash_code_execution" }] }), hosted("bash_code_execution")),
        (Messages, says(json!({ "type": "server_tool_use" })), hosted("server_tool_use")),
        (Messages, json!({ "mcp_servers": [{ "url": LINK }] }), hosted("mcp_servers")),
        (Messages, json!({ "container": "c" }), hosted("container")),
        (Messages, json!({ "thread": { "type": "continue" } }), stored("thread")),
        (Messages, returns(json!({ "type": "image", "source": { "type": "file" } })), stored("file_id")),
        (Messages, json!({ "speed": "fast" }), dearer("speed")),
        (Messages, json!({ "inference_geo": "us" }), dearer("inference_geo")),
        (Messages, json!({ "cache_control": { "ttl": "1d" } }), dearer("cache_control.ttl")),
        (Messages, json!({ "fallbacks": "default" }), extra("fallbacks")),
        (
            Messages,
            json!({ "context_management": { "edits": [{ "type": "compact_20260112" }] } }),
            extra("compact_20260112"),
        ),
        (Messages, returns(linked_image.clone()), Unbounded::Url),
        (Messages, json!({ "system": [linked_image] }), Unbounded::Url),
        (
            Messages,
            says(json!({ "type": "document", "source": { "type": "content", "content": [linked_image] } })),
            Unbounded::Url,
        ),
        (Messages, says(json!({ "type": "document", "source": pdf })), Unbounded::Document),
        (Messages, says(json!({ "type": "image", "source": pdf })), Unbounded::Document),
        (
            Messages,
            says(json!({ "type": "search_result", "citations": { "enabled": true } })),
            Unbounded::Document,
        ),
        (Messages, json!({ "MAX_TOKENS": null }), unknown("MAX_TOKENS")),
        (Messages, says(json!({ "type": "hologram" })), unknown("hologram")),
        (ChatCompletions, json!({ "web_search_options": {} }), hosted("web_search_options")),
        (ChatCompletions, json!({ "tools": [{ "type": "web_search" }] }), hosted("web_search")),
        (ChatCompletions, json!({ "tools": [{ "type": "function", "search": {} }] }), unknown("search")),
        (ChatCompletions, json!({ "service_tier": "priority" }), dearer("service_tier")),
        (ChatCompletions, json!({ "prediction": { "content": "a" } }), extra("prediction")),
        (ChatCompletions, json!({ "modalities": ["text", "audio"] }), Unbounded::Audio),
        (
            ChatCompletions,
            json!({ "messages": [{ "role": "assistant", "audio": { "id": "a" } }] }),
            Unbounded::Audio,
        ),
        (ChatCompletions, says(json!({ "type": "input_audio" })), Unbounded::Audio),
        (ChatCompletions, image_url(LINK), Unbounded::Url),
        (ChatCompletions, image_url("data:application/pdf;base64,AAAA"), Unbounded::Document),
        (ChatCompletions, says(json!({ "type": "file", "file": { "file_id": "f" } })), stored("file_id")),
        (
            ChatCompletions,
            says(json!({ "type": "text", "text": "", "image_url": LINK })),
            unknown("image_url"),
        ),
        (ChatCompletions, json!({ "messages": [{ "role": "user", "images": [LINK] }] }), unknown("images")),
        (ChatCompletions, json!({ "models": ["dear"] }), unknown("models")),
        (ChatCompletions, json!({ "best_of": 20 }), unknown("best_of")),
        (Responses, json!({ "tools": [{ "type": "web_search" }] }), hosted("web_search")),
        (Responses, json!({ "tools": [{ "type": "tool_search" }] }), hosted("tool_search")),
        (
            Responses,
            json!({ "tools": [{ "type": "shell", "environment": { "type": "container_auto" } }] }),
            hosted("shell"),
        ),
        (Responses, json!({ "tool_choice": { "type": "image_generation" } }), hosted("image_generation")),
        (Responses, item(json!({ "type": "additional_tools", "tools": [namespace] })), hosted("mcp")),
        (Responses, item(json!({ "type": "tool_search_output", "tools": [namespace] })), hosted("mcp")),
        (Responses, item(json!({ "type": "configuration_update", "tools": {} })), unknown("tools")),
        (Responses, json!({ "previous_response_id": "r" }), stored("previous_response_id")),
        (Responses, json!({ "conversation": { "id": "c" } }), stored("conversation")),
        (Responses, json!({ "prompt": { "id": "p" } }), stored("prompt")),
        (Responses, item(json!({ "type": "item_reference", "id": "m" })), stored("item_reference")),
        (Responses, item(json!({ "id": "m" })), stored("item_reference")),
        (Responses, outputs(json!({ "type": "input_image", "file_id": "f" })), stored("file_id")),
        (Responses, outputs(json!({ "type": "input_image", "image_url": LINK })), Unbounded::Url),
        (Responses, outputs(json!({ "type": "input_file", "file_url": LINK })), Unbounded::Url),
        (Responses, outputs(json!({ "type": "input_file", "file_data": "AAAA" })), Unbounded::Document),
        (Responses, json!({ "background": true }), Unbounded::Background),
        (Responses, json!({ "reasoning": { "mode": "pro" } }), dearer("reasoning.mode")),
        (Responses, item(json!({ "type": "compaction_trigger" })), extra("compaction_trigger")),
    ] {
        assert_eq!(refusal(api, &members), Some(cause), "{api} {members}");
    }
    assert_eq!(
        stored("conversation").to_string(),
        "`conversation` refers to something that the provider has stored, whose size is not known. Send the \
         content itself in the request."
    );
    assert!(unknown(&"x".repeat(10_000)).to_string().len() < 300);
}

#[test]
fn a_value_that_a_provider_might_read_in_another_way_is_refused() {
    for (api, members, name) in [
        (Messages, json!({ "model": ["cheap", "dear"] }), "model"),
        (Messages, json!({ "max_tokens": -1 }), "max_tokens"),
        (Messages, json!({ "max_tokens": 10.5 }), "max_tokens"),
        (Messages, json!({ "thinking": { "budget_tokens": "9" } }), "thinking.budget_tokens"),
        (Messages, json!({ "tools": { "type": "web_search_20250305" } }), "tools"),
        (Messages, json!({ "messages": [{ "role": "user", "content": { "type": "image" } }] }), "content"),
        (ChatCompletions, json!({ "max_tokens": 0 }), "max_tokens"),
        (ChatCompletions, json!({ "max_completion_tokens": 5, "max_tokens": "9999" }), "max_tokens"),
        (ChatCompletions, json!({ "n": "50" }), "n"),
        (ChatCompletions, json!({ "n": 129 }), "n"),
        (ChatCompletions, json!({ "stream": 1 }), "stream"),
        (Responses, json!({ "input": { "id": "m" } }), "input"),
        (Responses, json!({ "instructions": [{ "id": "m" }] }), "instructions"),
    ] {
        let cause = refusal(api, &members);
        assert!(
            matches!(&cause, Some(Unbounded::Malformed { member, .. }) if member == name),
            "{members}: {cause:?}"
        );
    }
    for other in [json!(null), json!([]), json!("text")] {
        assert!(Request::check(Responses, other).is_err());
    }
}

#[test]
fn what_coding_agents_send_is_taken() {
    let marker = json!({ "type": "ephemeral" });
    let png = json!({ "type": "base64", "media_type": "image/png", "data": "AAAA" });
    let claude_code = json!({
        "system": [{ "type": "text", "text": "Work.", "cache_control": marker }],
        "tools": [{ "name": "Edit", "input_schema": { "type": "object" }, "defer_loading": true }],
        "messages": [
            { "role": "system", "content": "In /workspace.", "output_config": { "effort": "medium" } },
            { "role": "assistant", "content": [
                { "type": "thinking", "thinking": "", "signature": "s" },
                // An argument is only text, whatever it looks like.
                { "type": "tool_use", "id": "t", "name": "Edit", "input": { "type": "url", "url": LINK } },
            ] },
            { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "t", "content": [
                { "type": "image", "source": png },
                { "type": "tool_reference", "tool_name": "Edit" },
            ] }] },
        ],
        "metadata": { "user_id": "u" }, "max_tokens": 128_000, "stream": true, "mcp_servers": [],
        "thinking": { "type": "adaptive", "display": "omitted" }, "output_config": { "effort": "medium" },
        "context_management": { "edits": [{ "type": "clear_thinking_20251015", "keep": "all" }] },
    });
    let tools = json!([{ "type": "custom", "name": "exec" }, { "type": "function", "name": "wait" }]);
    let codex = json!({
        "input": [
            { "type": "additional_tools", "role": "developer", "tools": [{ "type": "namespace", "tools": tools }] },
            { "type": "message", "id": "m", "role": "user", "content": [{ "type": "input_text", "text": "Go" }] },
            { "type": "reasoning", "id": "r", "summary": [], "content": null, "encrypted_content": "e" },
            { "type": "custom_tool_call", "call_id": "c", "name": "exec", "input": "look()" },
            { "type": "custom_tool_call_output", "call_id": "c", "output": [
                { "type": "input_image", "image_url": "data:image/png;base64,AAAA" },
            ] },
            { "type": "agent_message", "content": [{ "type": "encrypted_content", "encrypted_content": "e" }] },
        ],
        "tools": [{ "type": "tool_search", "execution": "client" }], "tool_choice": "auto",
        "reasoning": { "effort": "low", "context": "all_turns" }, "text": { "verbosity": "low" },
        "include": ["reasoning.encrypted_content"], "store": false, "parallel_tool_calls": false,
        "prompt_cache_key": "k", "client_metadata": {}, "previous_response_id": null, "background": false,
    });
    let chat = json!({
        "messages": [
            { "role": "assistant", "content": null, "reasoning_content": "Hm.", "tool_calls": [{ "id": "c" }] },
            { "role": "tool", "tool_call_id": "c", "content": "Done" },
        ],
        "tools": [{ "type": "function", "function": { "name": "f" } }], "temperature": 0,
    });
    for (api, members) in [(Messages, claude_code), (Responses, codex), (ChatCompletions, chat)] {
        assert_eq!(request(api, members.clone()).body(), &body(api, members));
    }
}

#[test]
fn a_message_that_a_library_has_returned_can_be_sent_back() {
    let said = json!({ "role": "assistant", "content": "{}", "parsed": {}, "images": [], "audio": null, "new": null });
    let mut of_litellm = said.clone();
    of_litellm["provider_specific_fields"] = json!({ "container": "c" });
    let members =
        json!({ "messages": [of_litellm], "min_p": 0.1, "chat_template_kwargs": { "thinking": false } });
    assert_eq!(request(ChatCompletions, members).limited_to(100)["messages"], json!([said]));

    let part = json!({ "type": "output_text", "text": "{}", "parsed": {} });
    assert_eq!(refusal(Responses, &item(json!({ "role": "assistant", "content": [part] }))), None);
    let template = json!({ "chat_template_kwargs": { "chat_template": "a" } });
    assert_eq!(refusal(ChatCompletions, &template), Some(Unbounded::Unknown("chat_template".to_owned())));
}

#[test]
fn reasoning_cannot_be_fetched_by_its_id() {
    let request = request(Responses, item(json!({ "type": "reasoning", "id": "r", "summary": [] })));
    assert_eq!(request.limited_to(100)["input"], json!([{ "type": "reasoning", "summary": [] }]));
}

#[test]
fn only_betas_that_cost_nothing_are_sent_on() {
    let header =
        "claude-code-20250219, context-1m-2025-08-07,fast-mode-2026-02-01,effort-2025-11-24,new-2030-01-01";
    assert_eq!(allowed_betas(header), "claude-code-20250219,effort-2025-11-24");
}

#[test]
fn a_pdf_that_a_tool_returned_gives_way_to_advice() {
    let marker = json!({ "type": "ephemeral" });
    let source = json!({ "type": "base64", "media_type": "application/pdf", "data": "JVBERi0x" });
    let pdf = json!({ "type": "document", "source": source, "cache_control": marker });
    let result = json!({ "type": "tool_result", "tool_use_id": "t", "content": [pdf] });

    let checked = request(Messages, json!({ "messages": [{ "role": "user", "content": [result, pdf] }] }));

    let sent = checked.limited_to(100);
    let blocks = &sent["messages"][0]["content"];
    for advice in [&blocks[0]["content"][0], &blocks[1]] {
        assert!(advice["text"].as_str().unwrap().contains("pdftotext"), "{advice}");
        assert_eq!(advice["cache_control"], marker);
    }
    assert!(!sent.to_string().contains("JVBERi0x"));
}
