//! The usage in answers and streams, and its cost.

use sluicegate::domain::metering::Api::{ChatCompletions, Messages, Responses};
use sluicegate::domain::metering::Usage;

use super::*;

fn usage(api: Api, events: &[Value]) -> Option<Usage> {
    read(&request(api, json!({})), events).usage()
}

fn tokens(input: u64, output: u64) -> Usage {
    Usage { input, output, ..Usage::default() }
}

#[test]
fn a_messages_stream_is_known_only_once_it_has_ended() {
    let start = json!({ "type": "message_start", "message": { "usage": {
        "input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 50,
        "cache_creation": { "ephemeral_5m_input_tokens": 20, "ephemeral_1h_input_tokens": 30 },
    } } });
    let delta = |output: u64, stop: Option<&str>| {
        let usage = json!({ "input_tokens": 0, "cache_read_input_tokens": null, "output_tokens": output });
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage })
    };
    let (error, stop) = (json!({ "type": "error", "error": {} }), json!({ "type": "message_stop" }));
    let whole = Usage { cache_read: 700, cache_write: 20, cache_write_1h: 30, ..tokens(10, 90) };

    let ended =
        read(&request(Messages, json!({})), &[start.clone(), delta(40, None), delta(90, Some("max_tokens"))]);
    assert_eq!((ended.usage(), ended.reached_limit()), (Some(whole), true));
    assert_eq!(usage(Messages, &[start.clone(), delta(90, None), stop.clone()]), Some(whole));
    for last in [delta(40, None), error, stop] {
        assert_eq!(usage(Messages, &[start.clone(), last]), None);
    }

    let iterations = json!([
        { "type": "compaction", "input_tokens": 9_000, "output_tokens": 500 },
        { "type": "message", "input_tokens": 600, "output_tokens": 20 },
    ]);
    let reported = json!({ "input_tokens": 600, "output_tokens": 20, "iterations": iterations });
    assert_eq!(usage(Messages, &[json!({ "type": "message", "usage": reported })]), Some(tokens(9_600, 520)));
}

#[test]
fn chat_completions_are_read_as_each_server_reports_them() {
    let whole =
        |usage: Value| [json!({ "choices": [{ "message": {}, "finish_reason": "stop" }], "usage": usage })];
    let cached = Some(Usage { cache_read: 80, ..tokens(20, 5) });
    for (reported, expected) in [
        (
            json!({ "prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": { "cached_tokens": 80 } }),
            cached,
        ),
        (json!({ "prompt_tokens": 100, "completion_tokens": 5, "prompt_cache_hit_tokens": 80 }), cached),
        (
            json!({ "prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 905 }),
            Some(tokens(100, 805)),
        ),
        (json!({ "prompt_tokens": 0, "completion_tokens": 0 }), None),
        (json!({ "prompt_tokens": 100, "completion_tokens": -1 }), None),
        (json!({ "prompt_tokens": 100 }), None),
        (Value::Null, None),
    ] {
        assert_eq!(usage(ChatCompletions, &whole(reported.clone())), expected, "{reported}");
    }

    let so_far = |output: u64| json!({ "prompt_tokens": 100, "completion_tokens": output });
    let chunk = |finish: Option<&str>, usage: Value| json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }], "usage": usage });
    let (end, last) = (chunk(Some("stop"), Value::Null), json!({ "choices": [], "usage": so_far(9) }));
    assert_eq!(usage(ChatCompletions, &[end.clone(), last]), Some(tokens(100, 9)));
    assert_eq!(usage(ChatCompletions, &[chunk(None, so_far(1)), end]), None);
    let first_ended = [chunk(None, so_far(1)), chunk(Some("stop"), so_far(9))];
    assert_eq!(usage(ChatCompletions, &first_ended), Some(tokens(100, 9)));
    assert_eq!(read(&request(ChatCompletions, json!({ "n": 2 })), &first_ended).usage(), None);
}

#[test]
fn a_response_is_billed_however_it_ended() {
    let details = json!({ "cached_tokens": 60, "cache_write_tokens": 30 });
    let reported = json!({ "input_tokens": 100, "output_tokens": 7, "input_tokens_details": details });
    let event = |kind: &str, usage: &Value| [json!({ "type": kind, "response": { "usage": usage } })];
    let expected = Some(Usage { cache_read: 60, cache_write: 30, ..tokens(10, 7) });
    for kind in ["response.completed", "response.incomplete", "response.failed"] {
        assert_eq!(usage(Responses, &event(kind, &reported)), expected);
        assert_eq!(usage(Responses, &event(kind, &Value::Null)), None);
    }
    assert_eq!(usage(Responses, &event("response.in_progress", &reported)), None);
    let cut = json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" }, "usage": reported });
    let reader = read(&request(Responses, json!({})), &[cut]);
    assert_eq!((reader.usage(), reader.reached_limit()), (expected, true));
}

#[test]
fn a_price_that_is_left_out_is_never_below_the_providers() {
    let cost = |members: Value, member: &str, price: Price| {
        let mut usage = json!({ "input_tokens": 0, "output_tokens": 0 });
        usage[member] = json!(100_000);
        read(&request(Messages, members), &[json!({ "usage": usage })]).cost(price).unwrap()
    };
    let (hour, reads, writes) = (
        json!({ "cache_control": { "ttl": "1h" } }),
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    );
    let full = price(json!({ "input": 4, "output": 20, "cacheRead": 0.4, "cacheWrite": 6 }));
    assert_eq!([usual_price(), full].map(|price| cost(json!({}), reads, price)), [usd("0.4"), usd("0.04")]);
    assert_eq!([usual_price(), full].map(|price| cost(json!({}), writes, price)), [usd("0.5"), usd("0.6")]);
    assert_eq!(
        [usual_price(), full].map(|price| cost(hour.clone(), writes, price)),
        [usd("0.8"), usd("0.8")]
    );
    assert_eq!(cost(json!({}), reads, price(json!({ "input": 0.000001, "output": 0 }))), usd("0.000001"));
}

#[test]
fn a_long_context_is_billed_at_its_surcharge() {
    let cost = |model: &str, input: u64| {
        let answer = json!({ "usage": { "input_tokens": input, "output_tokens": 10_000 } });
        read(&request(Responses, json!({ "model": model })), &[answer]).cost(usual_price()).unwrap()
    };
    assert_eq!(cost("gpt-6-sol", 250_000), usd("1.2"));
    assert_eq!(cost("gpt-6-sol", 300_000), usd("2.7"));
    assert_eq!(cost("google/gemini-3-pro", 250_000), usd("2.3"));
    assert_eq!(cost("gpt-4.1", 300_000), usd("1.4"));
}
