//! A provider that bills a request as much as its rules allow. It shares no code with metering.

use super::*;

/// In millionths of a dollar for a million tokens, so that an amount is in millionths of a millionth.
#[derive(Debug, Clone, Copy)]
pub struct Rates {
    pub input: u64,
    pub output: u64,
}

/// How input is billed.
#[derive(Debug, Clone, Copy)]
pub enum Cache {
    Unused,
    Written,
    /// All is read from the cache but for this many tokens.
    ReadBut(u64),
}

pub struct Bill {
    pub amount: u64,
    /// The usage is in the last one.
    pub events: Vec<Value>,
}

/// Text that begins with `!` has a token for each byte, and other text one for every four.
fn tokens(value: &Value, body: &Value) -> u64 {
    match value {
        Value::String(text) if text.starts_with('!') => text.len() as u64,
        Value::String(text) => text.len().div_ceil(4) as u64,
        Value::Array(items) => items.iter().map(|item| 4 + tokens(item, body)).sum(),
        Value::Object(_) => match value["type"].as_str() {
            Some("image") => 4_784,
            Some("image_url" | "input_image") => 36_000,
            Some("tool_reference") => tokens(&body["tools"][0]["description"], body),
            _ if value["defer_loading"] == true => 0,
            _ => ["content", "text", "description", "function"]
                .iter()
                .map(|name| tokens(&value[name], body))
                .sum(),
        },
        _ => 0,
    }
}

/// Writes `longest_answer` tokens for each choice, or as many as the request lets it.
pub fn answer(api: Api, body: &Value, rates: Rates, cache: Cache, longest_answer: u64) -> Bill {
    let parts = ["system", "instructions", "tools", "messages", "input"];
    let framing = if body["tools"].is_array() { 800 } else { 10 };
    let input = framing + parts.iter().map(|name| tokens(&body[name], body)).sum::<u64>();
    let limit = match api {
        Api::Responses => body["max_output_tokens"].as_u64(),
        Api::ChatCompletions if body["model"] != "other" => {
            body["max_completion_tokens"].as_u64().or(body["max_tokens"].as_u64())
        }
        _ => body["max_tokens"].as_u64(),
    };
    let output = limit.unwrap_or(128_000).min(longest_answer) * body["n"].as_u64().unwrap_or(1);
    let (plain, written) = match cache {
        Cache::Unused => (input, 0),
        Cache::Written => (0, input),
        Cache::ReadBut(new) => (0, new.min(input)),
    };
    let cached = input - plain - written;
    let lifetime =
        [&body["cache_control"], &body["prompt_cache_options"]].iter().find_map(|it| it["ttl"].as_str());
    let write_percent = match lifetime {
        Some("12h") => 250,
        Some("1h") => 200,
        _ => 125,
    };
    let (input_percent, output_percent) =
        if body["model"] == "gpt-6" && input > 272_000 { (200, 150) } else { (100, 100) };
    let input_amount = (plain * 100 + written * write_percent + cached * 10) * rates.input / 100;
    let amount = input_amount * input_percent / 100 + output * rates.output * output_percent / 100;

    let details = json!({ "cached_tokens": cached, "cache_write_tokens": written });
    let events = match api {
        Api::Messages => vec![
            json!({ "type": "message_start", "message": { "usage": {
                "input_tokens": plain, "output_tokens": 1,
                "cache_read_input_tokens": cached, "cache_creation_input_tokens": written,
            } } }),
            json!({ "type": "message_delta", "delta": {}, "usage": { "output_tokens": output / 2 } }),
            json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": output } }),
        ],
        Api::ChatCompletions => vec![
            json!({ "choices": [{ "delta": {} }], "usage": { "prompt_tokens": input, "completion_tokens": 1 } }),
            json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] }),
            json!({ "choices": [], "usage": {
                "prompt_tokens": input, "completion_tokens": 1, "total_tokens": input + output,
                "prompt_tokens_details": details,
            } }),
        ],
        Api::Responses => vec![
            json!({ "type": "response.created", "response": { "usage": { "input_tokens": 0, "output_tokens": 0 } } }),
            json!({ "type": "response.output_text.delta" }),
            json!({ "type": "response.incomplete", "response": { "usage": {
                "input_tokens": input, "output_tokens": output, "input_tokens_details": details,
            } } }),
        ],
    };
    Bill { amount, events }
}
