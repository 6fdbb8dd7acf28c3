//! Streams that the stand-in does not make: refusals with status 200, and events that are unfinished or too large.

use actix_web::HttpResponse;

use super::*;
use crate::support::hosted::serve;

fn events(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\r\ndata: {event}\r\n\r\n", text(&event["type"]))).collect()
}

/// Runs a script that reads one stream, for each of these bodies. Each request stakes a little over 15 cents.
fn runs_reading<const N: usize>(provider: Provider, path: &str, bodies: [String; N]) -> [Value; N] {
    let (app, bodies) = (TestApp::start(), parking_lot::Mutex::new(bodies.to_vec()));
    let (_server, url) =
        serve(move |_, _| HttpResponse::Ok().content_type("text/event-stream").body(bodies.lock().remove(0)));
    app.connect(
        provider.as_str(),
        json!({ "baseUrl": url, "model": FakeModel::MODEL, "secret": FakeModel::KEY }),
    );
    app.set("ai.prices", prices());
    let python = "path = os.environ['ROUTE']
print(send(question(10000, path, stream=True), path).read().decode().replace('sk-fake', 'LEAKED'))
sys.exit(1)";
    let step = script(&app, python, json!({ "modelProvider": provider, "env": { "ROUTE": path } }));
    [(); N].map(|()| app.run_steps(json!([step]), json!({})))
}

#[track_caller]
fn assert_keeps_stake(run: &Value) {
    assert!(run["costUsd"].as_f64().unwrap() > 0.15 && run["costUnknown"] == true, "{run}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_refusal_in_a_stream_of_messages_costs_no_output_unless_some_was_written() {
    let said = format!("Overloaded for {}", FakeModel::KEY);
    let overloaded = json!({ "type": "error", "error": { "type": "overloaded_error", "message": said } });
    let start = json!({ "type": "message_start", "message": { "usage": { "input_tokens": 1000, "output_tokens": 0 } } });
    let block = json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "thinking" } });
    let bodies = [
        events(&[json!({ "type": "ping" }), overloaded.clone()]),
        events(&[start.clone(), overloaded.clone()]),
        events(&[start, block, overloaded]),
    ];

    let [at_once, after_input, after_output] = runs_reading(Provider::Anthropic, "/v1/messages", bodies);

    assert_eq!(json!([at_once["costUsd"], after_input["costUsd"]]), json!([0, 0.003]));
    assert_keeps_stake(&after_output);
    assert_failed(&at_once, &["broke off its answer: Overloaded for [secret]"]);
    assert_mentions(&at_once["steps"][0]["output"]["stdout"], "event: error\ndata:");
    assert!(!at_once.to_string().contains("LEAKED"), "{at_once}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stream_of_responses_is_settled_by_its_last_event_and_ends_at_one_that_is_too_large() {
    let created = json!({ "type": "response.created" });
    let failed = |code: &str| {
        let error = json!({ "code": code, "message": "No" });
        events(&[created.clone(), json!({ "type": "response.failed", "response": { "error": error } })])
    };
    let usage = json!({ "input_tokens": 1000, "output_tokens": 200 });
    let unfinished =
        format!("data: {}", json!({ "type": "response.completed", "response": { "usage": usage } }));
    let endless = format!("data: {}", "x".repeat(6 << 20));
    let bodies = [failed("rate_limit_exceeded"), failed("server_error"), unfinished, endless];

    let [refused, failed, completed, too_large] = runs_reading(Provider::OpenAi, "/v1/responses", bodies);

    assert_eq!(json!([refused["costUsd"], completed["costUsd"]]), json!([0, 0.006]));
    assert_keeps_stake(&failed);
    assert_keeps_stake(&too_large);
    assert_failed(&too_large, &["an event is over 4 MB"]);
}
