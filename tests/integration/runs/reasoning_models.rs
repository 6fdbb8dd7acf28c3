//! The `ai` step with models that think, and with servers that refuse what they do not support.

use sluicegate::domain::integration::Provider;

use super::*;
use crate::support::model_api::{FakeModel, Line, Turn};

fn run_with_tool(app: &TestApp, recorder: &Recorder) -> Value {
    app.run_steps(json!([ai::step(json!({ "tools": [ai::tool(recorder.step("look"))] }))]), json!({}))
}

fn thinking_twice() -> [Line; 2] {
    ["First this.", "Then that."]
        .map(|thought| Turn::default().thinking(thought).calling("look", json!({})).into())
}

fn refusal(status: u16, message: &str) -> Answer {
    Answer::status(status).body(json!({ "error": { "message": message } }))
}

#[test]
fn thinking_is_sent_back_whole_through_each_api() {
    let app = TestApp::start();
    let recorder = app.recorder();
    for (provider, api, path) in [
        (Provider::OpenAi, json!("responses"), "/v1/responses"),
        (Provider::OpenAi, Value::Null, "/v1/chat/completions"),
        (Provider::Anthropic, Value::Null, "/v1/messages"),
    ] {
        let model = ai::connect(&app, provider);
        app.connect(provider.as_str(), with(model.config(), json!({ "api": api })));
        model.script(thinking_twice());

        let run = run_with_tool(&app, &recorder);

        let output = json!({ "summary": "Done.", "costUsd": 0.018, "toolCalls": 2 });
        assert_eq!(run["steps"][0]["output"], output, "{run}");
        let received = model.received();
        assert!(received.len() == 3 && received.iter().all(|one| one.target.ends_with(path)), "{received:?}");
        let last = &received[2].body;
        for part in ["First this.", "Then that.", "signature-1", "signature-2"] {
            assert!(last.to_string().contains(part), "{last} lacks {part}");
        }
        assert_eq!(last.get("max_tokens").unwrap_or(&last["max_output_tokens"]), 32_000);
        if api == "responses" {
            assert_eq!(
                (&last["store"], &last["include"]),
                (&json!(false), &json!(["reasoning.encrypted_content"]))
            );
        }
    }
}

#[test]
fn a_proxy_for_openai_is_asked_through_responses_when_it_says_so_unless_an_admin_chose() {
    let app = TestApp::start();
    let (recorder, model) = (app.recorder(), ai::connect(&app, Provider::OpenAi));
    let config = with(model.config(), json!({ "model": FakeModel::RESPONSES_MODEL }));
    let price = json!({ "input": 3, "output": 15, "cacheRead": 0.5 });
    app.set("ai.prices", json!({ FakeModel::RESPONSES_MODEL: price }));
    app.connect("openai", config.clone());
    model.script(thinking_twice());

    let run = run_with_tool(&app, &recorder);

    assert_succeeded(&run);
    assert_eq!((&run["costUsd"], &run["steps"][0]["attempts"]), (&json!(0.0165), &json!(1)));
    let chats = model.received().iter().filter(|one| one.target.ends_with("completions")).count();
    assert_eq!((chats, model.requests().len()), (1, 3));

    let tab = crate::pages::tab::Tab::of(&app, "admin@example.com");
    let form = || tab.open("/integrations/openai").form("/integrations/openai");
    tab.submit(&form().set("api", "chatCompletions")).is(303);
    assert_eq!(form().value("api"), Some("chatCompletions"));
    assert_ended(&run_with_tool(&app, &recorder), "FAILED", "Use /v1/responses");
    for (kind, api) in [("anthropic", "responses"), ("openai", "assistants")] {
        let typed = with(config.clone(), json!({ "api": api, "secret": "key" }));
        app.admin().put(&format!("/api/v1/integrations/{kind}"), typed).refuses(400, "INVALID_REQUEST");
    }
}

#[test]
fn a_limit_that_the_model_refuses_is_lowered_for_nothing_and_for_the_whole_conversation() {
    let app = TestApp::start();
    let (recorder, server) = (app.recorder(), Recorder::start());
    app.connect("anthropic", json!({ "baseUrl": server.url, "model": "short", "secret": "key" }));
    app.set("ai.prices", json!({ "short": { "input": 3, "output": 15 } }));
    let too_high =
        || refusal(400, "max_tokens is more than 8192, the most output tokens that this model allows");
    let answer = |content: &Value, stop: &str| {
        let usage = json!({ "input_tokens": 1000, "output_tokens": 200 });
        Answer::status(200).body(json!({ "content": content, "stop_reason": stop, "usage": usage }))
    };
    let redacted = json!({ "type": "redacted_thinking", "data": "c2VhbGVk" });
    let call = json!({ "type": "tool_use", "id": "call", "name": "look", "input": {} });
    let said = json!([redacted, { "type": "text", "text": "\n" }, call]);
    server.script([too_high(), too_high(), answer(&said, "tool_use"), answer(&json!([]), "max_tokens")]);

    let run = run_with_tool(&app, &recorder);

    assert_ended(&run, "FAILED", "the model's own limit");
    assert_eq!((&run["costUsd"], &run["costUnknown"]), (&json!(0.012), &json!(false)));
    let calls = server.calls();
    let limits = Value::from_iter(calls.iter().map(|call| call.body["max_tokens"].clone()));
    assert_eq!(limits, json!([32_000, 16_384, 8192, 8192]));
    assert_eq!(calls[3].body["messages"][1]["content"], json!([redacted, call]));

    // A question that is itself too long ends the step, after a few refusals that cost nothing.
    server.script((0..10).map(|_| refusal(400, "prompt is too long: 250000 tokens")));
    let run = run_with_tool(&app, &recorder);
    assert_ended(&run, "FAILED", "prompt is too long");
    assert_eq!((&run["costUsd"], server.calls().len()), (&json!(0), 4 + 6));
}

#[test]
fn a_conversation_that_was_stored_without_its_thinking_goes_on() {
    let app = TestApp::start();
    let (recorder, server) = (app.recorder(), Recorder::start());
    app.connect("openai", json!({ "baseUrl": server.url, "model": "thinker" }));
    server.script([refusal(400, "Not today")]);
    let run = id(&run_with_tool(&app, &recorder));
    let stored = json!({ "conversation": { "results": [], "turns": [
        { "User": "Look into it." },
        { "Assistant": { "text": "", "calls": [{ "id": "one", "name": "look", "arguments": {} }] } },
        { "Results": [{ "id": "one", "content": "Seen.", "is_error": false }] },
    ] } });
    app.database.execute(&format!("UPDATE run_steps SET state = '{stored}'"));
    server.script([
        refusal(400, "A function call is missing a thought_signature"),
        refusal(400, "The reasoning_content must be passed back"),
        Answer::status(200).body(json!({ "choices": [{ "message": { "content": "Found." } }] })),
    ]);

    app.steer(&run, "resume").is(200);

    assert_eq!(app.finished(&run)["steps"][0]["output"]["summary"], "Found.");
    let repeated = server.calls()[3].body["messages"][2].clone();
    let signature = &repeated["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    assert_eq!(
        (signature, &repeated["reasoning_content"]),
        (&json!("skip_thought_signature_validator"), &json!(" "))
    );
    assert!(recorder.calls().is_empty());
}

#[test]
fn responses_that_cannot_carry_reasoning_are_asked_without_it() {
    let app = TestApp::start();
    let (recorder, server) = (app.recorder(), Recorder::start());
    app.connect("openai", json!({ "baseUrl": server.url, "model": "plain", "api": "responses" }));
    app.set("ai.prices", json!({ "plain": { "input": 0, "output": 0 } }));
    let answer = |output: Value| Answer::status(200).body(json!({ "status": "completed", "output": output }));
    let call = json!({ "type": "function_call", "call_id": "one", "name": "look", "arguments": "{}" });
    let reference = json!({ "type": "reasoning", "id": "rs_1", "summary": [] });
    server.script([
        refusal(400, "Encrypted content is not supported with this model."),
        answer(json!([reference, with(call.clone(), json!({ "id": "fc_1" }))])),
        answer(json!([{ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] }])),
    ]);

    assert_ended(&run_with_tool(&app, &recorder), "FAILED", "declined");

    let last = server.calls()[2].body.clone();
    assert_eq!((&last["include"], &last["input"][1]), (&Value::Null, &call));
}
