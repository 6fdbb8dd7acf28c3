//! The worst case of one request, and the limit that it is sent with.

use sluicegate::domain::metering::Api::{ChatCompletions, Messages, Responses};

use super::*;

/// The bound on input, read from the stake at a price of a millionth of a dollar for each token.
fn input_tokens(request: &Request, counts: &TokenCounts) -> i64 {
    let price = price(json!({ "input": 1, "output": 0, "cacheWrite": 1 }));
    allowance(request, price, counts, budget("1000")).stake.micros()
}

fn counted(request: &Request, tokens: u64) -> TokenCounts {
    let mut counts = TokenCounts::default();
    counts.learn(&read(request, &[json!({ "usage": { "input_tokens": tokens, "output_tokens": 1 } })]));
    counts
}

/// The body that is sent when there is this much money.
fn sent(api: Api, members: Value, dollars: &str) -> Value {
    let request = request(api, members);
    request
        .limited_to(allowance(&request, usual_price(), &TokenCounts::default(), budget(dollars)).output_limit)
}

#[test]
fn the_limit_is_the_longest_answer_that_the_money_buys() {
    let (counts, one_token) = (TokenCounts::default(), usd("0.00002"));
    for (api, name) in [
        (Messages, "max_tokens"),
        (ChatCompletions, "max_completion_tokens"),
        (Responses, "max_output_tokens"),
    ] {
        for huge in ["128000", "1e30", "1e999", "99999999999999999999999", "64000.0"] {
            let request = request(api, json!({ name: serde_json::from_str::<Value>(huge).unwrap() }));
            let Allowance { stake, output_limit, is_lowered } =
                allowance(&request, usual_price(), &counts, budget("0.1"));
            assert!(is_lowered && stake <= usd("0.1") && stake + one_token > usd("0.1"), "{api} {huge}");
            assert!((4_700..5_000).contains(&output_limit));
            assert_eq!(request.limited_to(output_limit), body(api, json!({ name: output_limit })));
        }
        assert_eq!(sent(api, json!({ name: 20 }), "0.1")[name], 20);
    }
    let one = sent(ChatCompletions, json!({}), "0.1")["max_completion_tokens"].as_u64().unwrap();
    assert_eq!(sent(ChatCompletions, json!({ "n": 100 }), "0.1")["max_completion_tokens"], one / 100);
}

#[test]
fn the_limit_is_written_where_the_server_reads_it() {
    let limits = |members| {
        let sent = sent(ChatCompletions, members, "100");
        (sent["max_completion_tokens"].as_u64(), sent["max_tokens"].as_u64())
    };
    assert_eq!(limits(json!({ "max_completion_tokens": 50, "max_tokens": 90_000 })), (Some(50), Some(50)));
    assert_eq!(
        limits(json!({ "model": "deepseek-chat", "max_completion_tokens": 50 })),
        (Some(50), Some(50))
    );
    assert_eq!(limits(json!({ "model": "gemini-3-pro", "max_completion_tokens": 50 })), (Some(50), None));
    assert_eq!(limits(json!({ "model": "deepseek-chat" })), (None, Some(8_192)));
    assert_eq!(limits(json!({ "model": "gpt-4o-mini" })), (Some(16_384), None));
    assert_eq!(limits(json!({ "model": "gpt-6-sol", "max_completion_tokens": null })), (Some(64_000), None));
    assert_eq!(sent(Responses, json!({}), "100")["max_output_tokens"], 64_000);

    let twice = r#"{"model": "dear", "max_tokens": 90000, "model": "cheap", "max_tokens": 50}"#;
    let request = Request::check(Messages, serde_json::from_str(twice).unwrap()).unwrap();
    assert_eq!(request.model(), "cheap");
    assert_eq!(request.limited_to(50).to_string(), r#"{"model":"cheap","max_tokens":50}"#);

    let silent = json!({ "stream": true, "stream_options": { "include_usage": false } });
    assert_eq!(sent(ChatCompletions, silent, "1")["stream_options"], json!({ "include_usage": true }));
}

#[test]
fn a_thinking_budget_stays_valid_below_the_limit() {
    let members = json!({ "max_tokens": 32_000, "thinking": { "type": "enabled", "budget_tokens": 31_999 } });
    assert_eq!(sent(Messages, members.clone(), "1"), body(Messages, members.clone()));
    for dollars in ["0.026", "0.1", "0.6"] {
        let sent = sent(Messages, members.clone(), dollars);
        let thinking = sent["thinking"]["budget_tokens"].as_u64().unwrap();
        assert!((1_024..sent["max_tokens"].as_u64().unwrap()).contains(&thinking), "{sent}");
    }
    let verdict = request(Messages, members).decide(usual_price(), &TokenCounts::default(), &budget("0.02"));
    assert!(matches!(verdict, Verdict::Refuse { needed, left } if left == usd("0.02") && needed > left));
}

#[test]
fn a_request_waits_for_those_in_flight_rather_than_go_with_a_small_limit() {
    let (request, counts) = (request(Messages, json!({ "max_tokens": 128_000 })), TokenCounts::default());
    let verdict = |reservation: Reservation| request.decide(usual_price(), &counts, &reservation);
    let mut reservation = budget("3.5");
    let first = allowance(&request, usual_price(), &counts, reservation);
    reservation.open(first.stake);
    let second = allowance(&request, usual_price(), &counts, reservation);
    assert!(!first.is_lowered && second.output_limit > 32_000);
    reservation.open(second.stake);
    assert_eq!(verdict(reservation), Verdict::Wait);

    reservation.close(second.stake, Some(usd("0.8")));
    assert_eq!(verdict(reservation), Verdict::Wait);
    let after_restart: Reservation = serde_json::from_value(json!(reservation)).unwrap();
    reservation.close(first.stake, None);
    for mut reservation in [reservation, after_restart] {
        assert_eq!(reservation.spent(), first.stake + usd("0.8"));
        let last = allowance(&request, usual_price(), &counts, reservation);
        assert!(last.output_limit < 7_000);
        reservation.open(last.stake);
        reservation.close(last.stake, None);
        assert!(matches!(verdict(reservation), Verdict::Refuse { .. }));
    }
}

#[test]
fn a_reservation_of_the_released_version_opens() {
    let stored = json!({ "amount": 5, "at": "2026-03-01T12:00:00Z", "known": 1, "unknown": 0.5, "atStake": 0.5, "unpriced": false });
    let mut reservation: Reservation = serde_json::from_value(stored).unwrap();
    assert_eq!((reservation.left(), reservation.in_flight()), (usd("3.5"), usd("0")));
    reservation.learn(usd("0.25"));
    assert_eq!(reservation.spent(), usd("1.25"));
}

#[test]
fn input_that_costs_more_than_its_bytes_is_bounded_by_what_it_costs() {
    let none = TokenCounts::default();
    let saying = |api, content: Value| {
        input_tokens(&request(api, json!({ "messages": [{ "role": "user", "content": content }] })), &none)
    };
    for data in ["AAAA".to_owned(), "A".repeat(400_000)] {
        let source = json!({ "type": "base64", "media_type": "image/png", "data": data });
        assert!((4_784..10_000).contains(&saying(Messages, json!([{ "type": "image", "source": source }]))));
        let part =
            json!({ "type": "image_url", "image_url": { "url": format!("data:image/png;base64,{data}") } });
        assert!((48_169..52_000).contains(&saying(ChatCompletions, json!([part]))));
    }
    // Three bytes, which normalization turns into a phrase of 33.
    assert!(saying(Messages, json!("\u{fdfa}".repeat(1_000))) > 33_000);

    let references = vec![json!({ "type": "tool_reference", "tool_name": "long" }); 50];
    let members = json!({
        "tools": [{ "name": "long", "description": "x".repeat(10_000), "defer_loading": true }],
        "messages": [{ "role": "user", "content": [{ "type": "tool_result", "content": references }] }],
    });
    assert!(input_tokens(&request(Messages, members), &none) > 500_000);
}

#[test]
fn the_providers_count_bounds_only_what_it_counted() {
    let (long, marker) = ("x".repeat(100_000), json!({ "type": "ephemeral" }));
    let marked =
        json!({ "role": "user", "content": [{ "type": "text", "text": long, "cache_control": marker }] });
    let thought = json!({ "role": "assistant", "content": [{ "type": "redacted_thinking", "data": "y".repeat(9_000) }] });
    let counts =
        counted(&request(Messages, json!({ "system": "Work.", "messages": [thought, marked] })), 25_000);
    let counts: TokenCounts = serde_json::from_value(json!(counts)).unwrap();

    let (first, more) =
        (json!({ "role": "user", "content": long }), json!({ "role": "user", "content": "z".repeat(2_000) }));
    let bound = |change: Value| {
        let mut members = json!({ "system": "Work.", "messages": [thought, first, more], "max_tokens": 7 });
        members.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        input_tokens(&request(Messages, members), &counts)
    };
    assert!((27_000..28_000).contains(&bound(json!({}))));
    // A new system prompt goes by its bytes, and so does thinking that the provider may have left out.
    assert!((41_000..42_000).contains(&bound(json!({ "system": "s".repeat(5_000) }))));
    let edited = json!({ "role": "user", "content": format!("{}!", &long[1..]) });
    for change in [json!({ "model": "claude-other" }), json!({ "messages": [thought, edited, more] })] {
        assert!(bound(change) > 111_000);
    }

    // Only a real cache marker is left out of the comparison.
    let call = |text: &str| {
        let block = json!({ "type": "tool_use", "input": { "cache_control": text } });
        request(Messages, json!({ "messages": [{ "role": "assistant", "content": [block] }] }))
    };
    assert!(input_tokens(&call(&long), &counted(&call(""), 10)) > 100_000);

    let dangling = json!({ "input": [{ "type": "reasoning", "encrypted_content": long }] });
    for members in [json!({ "input": long, "truncation": "auto" }), dangling] {
        let shortened = request(Responses, members);
        assert!(input_tokens(&shortened, &counted(&shortened, 10)) > 100_000);
    }
}
