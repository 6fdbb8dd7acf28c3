//! What the gateway passes on in each direction, and what it refuses.

use super::*;

#[test]
#[ignore = "needs bubblewrap"]
fn only_known_routes_and_headers_reach_the_provider() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    let python = r#"
headers = {"x-api-key": TOKEN, "accept-encoding": "gzip", "cookie": "a=b", "anthropic-version": "2023-06-01",
    "anthropic-beta": "interleaved-thinking-2025-05-14"}
image = {"type": "image", "source": {"type": "url", "url": "https://images.invalid/a.png"}}
others = ["/v1/messages/batches", "/v1/messages/../messages/batches", "/v1/messages/%2e%2e/files", "/v1/messages/",
    "//v1/messages", "/v1/chat/completions", "/v1/models"]
report({
    "served": [
        call(question(), path="/v1/messages?beta=true", headers=headers),
        call(question(), path="/v1/messages/count_tokens?other=1"),
        call(None, path="/v1/models", method="GET"),
    ],
    "others": list({call(question(), path=path) for path in others}),
    "strangers": [call(question(), headers=wrong) for wrong in [{}, {"x-api-key": TOKEN[:-1]}]],
    "unreadable": [call(body) for body in ["{", "[]", "[" + "0," * 200001 + "0]", " " * (17 << 20)]],
    "fetching": call(question(messages=[{"role": "user", "content": [image]}]), path="/v1/messages/count_tokens"),
})"#;

    let run = app.run_steps(json!([script(&app, python, json!({}))]), json!({}));

    let expected = json!({
        "served": [200, 200, 200], "others": [404], "strangers": [401, 401], "unreadable": [400, 400, 413, 413],
        "fetching": 400,
    });
    assert_eq!((reported(&app, &run), &run["costUsd"]), (expected, &json!(0.006)));
    let received = model.received();
    assert_eq!(
        Vec::from_iter(received.iter().map(|request| request.target.as_str())),
        ["POST /v1/messages?beta=true", "POST /v1/messages/count_tokens", "GET /v1/models"]
    );
    let headers = json!(received[0].headers);
    assert_eq!(
        json!([headers["accept-encoding"], headers["cookie"], headers["anthropic-beta"]]),
        json!(["identity", null, "interleaved-thinking-2025-05-14"])
    );
    assert!(!format!("{received:?}").contains("sgm_"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn free_calls_have_a_rate() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    // A request that cannot be read counts too, and is quicker than one that is passed on.
    let python = "at_once(10, lambda _: [call('', path='/v1/messages/count_tokens') for _ in range(12)])
report([call(None, path='/v1/models', method='GET'), call(question())])";

    let run = app.run_steps(json!([script(&app, python, json!({}))]), json!({}));

    assert_eq!((reported(&app, &run), model.received().len()), (json!([429, 200]), 1));
}

/// Prints each answer backwards, so that no mask in the log can hide what the script saw.
const SHOWS_ANSWERS: &str = "
def seen(answer):
    return [answer.status, (str(answer.headers) + answer.read().decode())[::-1]]
report([seen(send(question())) for _ in range(int(os.environ['CALLS']))])";

fn shown(answer: &Value) -> String {
    text(&answer[1]).chars().rev().collect()
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_provider_that_quotes_the_key_or_redirects_does_not_reveal_it() {
    let (app, provider, elsewhere) = (TestApp::start(), Recorder::start(), Recorder::start());
    let key = FakeModel::KEY;
    app.connect("anthropic", json!({ "baseUrl": provider.url, "model": FakeModel::MODEL, "secret": key }));
    app.set("ai.prices", prices());
    let error = |message: &str| json!({ "type": "error", "error": { "type": "bad", "message": message } });
    provider.script([
        Answer::status(400).header("request-id", key).body(error(&format!("Not with {key}"))),
        Answer::status(429).header("retry-after", 7).body(format!("<p>{key}</p>")),
        Answer::status(401).body(error("The key sk-fake-***-key is wrong")),
        Answer::status(307).header("location", format!("{}/?key={key}", elsewhere.url)),
        Answer::status(200)
            .header("x-echo", key)
            .body(json!({ "content": [{ "type": "text", "text": key }] })),
    ]);

    let run =
        app.run_steps(json!([script(&app, SHOWS_ANSWERS, json!({ "env": { "CALLS": "5" } }))]), json!({}));

    let answers = reported(&app, &run).as_array().unwrap().clone();
    assert_eq!(
        Value::from_iter(answers.iter().map(|answer| answer[0].clone())),
        json!([400, 429, 403, 502, 200])
    );
    let parts =
        ["Not with [secret]", "retry-after: 7", "refused the key", "redirect", r#""text":"[secret]""#];
    for (answer, part) in answers.iter().map(shown).zip(parts) {
        assert!(answer.contains(part) && !answer.contains("sk-fake"), "{answer}");
    }
    assert!(elsewhere.calls().is_empty());
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_error_that_names_the_key_by_its_ends_does_not_reveal_them() {
    let (app, provider) = (TestApp::start(), Recorder::start());
    let key = "sk-Zq81LmNv0AbCdEfGh2345WXYZ";
    app.connect("anthropic", json!({ "baseUrl": provider.url, "model": FakeModel::MODEL, "secret": key }));
    app.set("ai.prices", prices());
    let error =
        json!({ "error": { "message": "sk-Zq81****WXYZ (...5WXYZ, Nv0AbCdEfG) may not use max_tokens" } });
    provider.script([200, 403, 429].map(|status| Answer::status(status).body(error.clone())));
    let python = format!("{SHOWS_ANSWERS}\nsys.exit(1)");

    let run = app.run_steps(json!([script(&app, &python, json!({ "env": { "CALLS": "3" } }))]), json!({}));

    let masked = "[secret]****[secret] (...[secret], [secret]) may not use max_tokens";
    let answers = reported(&app, &run);
    for answer in (0..3).map(|index| shown(&answers[index])) {
        assert!(answer.contains(masked), "{answer}");
    }
    assert_failed(&run, &[masked]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stream_has_a_chunk_without_choices_only_if_the_command_asked_for_usage() {
    let app = TestApp::start();
    let _model = connect(&app, Provider::OpenAi);
    let python = "def without_choices(**members):
    lines = send(question(stream=True, **members)).read().decode().splitlines()
    return sum(not json.loads(line[5:])['choices'] for line in lines if line.startswith('data:') and '{' in line)
report([without_choices(), without_choices(stream_options={'include_usage': True})])";

    let run = app.run_steps(json!([script(&app, python, json!({ "modelProvider": "openai" }))]), json!({}));

    assert_eq!(
        json!([reported(&app, &run), run["costUsd"], run["costUnknown"]]),
        json!([[0, 1], 0.012, false])
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_library_can_look_a_model_up_and_is_told_to_do_without_a_thread() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    let python = "names = ['fake-small', '..', '%2e%2e', 'a/../../files', '']
report([[call(None, path='/v1/models/' + name, method='GET') for name in names],
    json.load(send(question(thread={'type': 'create'})))['error']['details']])";

    let run = app.run_steps(json!([script(&app, python, json!({}))]), json!({}));

    let expected = json!([[200, 404, 404, 404, 404], { "error_code": "thread_unsupported_request" }]);
    assert_eq!((reported(&app, &run), model.received().len()), (expected, 1));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_compatible_server_with_a_path_of_its_own_and_no_key_is_metered() {
    let (app, provider) = (TestApp::start(), Recorder::start());
    app.connect(
        "openai",
        json!({ "baseUrl": format!("{}/api/v4", provider.url), "model": FakeModel::MODEL }),
    );
    app.set("ai.prices", prices());
    let choice = json!({ "index": 0, "message": { "content": "Done." }, "finish_reason": "stop" });
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 200 });
    provider.script([Answer::status(200).body(json!({ "choices": [choice], "usage": usage }))]);
    let members = json!({ "modelProvider": "openai", "env": { "CALLS": "1" } });

    let run = app.run_steps(json!([script(&app, SHOWS_ANSWERS, members)]), json!({}));

    assert!(shown(&reported(&app, &run)[0]).contains("Done."));
    assert_eq!(provider.paths(), ["/api/v4/chat/completions"]);
    assert_eq!(json!([run["costUsd"], run["costUnknown"]]), json!([0.006, false]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_error_of_a_command_that_fails_names_what_was_refused() {
    let app = TestApp::start();
    let model = connect(&app, Provider::OpenAi);
    app.connect("openai", with(model.config(), json!({ "secret": "sk-a-key-that-was-withdrawn" })));
    let python = "searching = question(path='/responses', tools=[{'type': 'web_search'}])
report([call(searching, path='/v1/responses'), json.load(send(question(model=TOKEN))), call(question())])
sys.exit(1)";

    let run = app.run_steps(json!([script(&app, python, json!({ "modelProvider": "openai" }))]), json!({}));

    let report = reported(&app, &run);
    assert_eq!(
        json!([report[0], report[1]["error"]["type"], report[2]]),
        json!([400, "invalid_request_error", 403])
    );
    let causes =
        ["exited with code 1. ", "refused the key", "The model `[secret]` has no price", "`web_search`"];
    assert_failed(&run, &causes);
    assert_eq!((&run["costUsd"], model.received().len()), (&json!(0), 1));
}

#[test]
fn an_automation_depends_on_the_integration_of_its_command() {
    let app = TestApp::start();
    let _model = connect(&app, Provider::Anthropic);
    let automation = app.doing(json!([script(&app, "", json!({}))]), json!({ "name": "Mend the build" }));
    let command = format!("/api/v1/commands/{}", id(&app.admin().items("/api/v1/commands")[0]));
    let missing = "integration is not connected";

    for (method, path, body) in [
        ("DELETE", "/api/v1/integrations/anthropic", Value::Null),
        ("PATCH", command.as_str(), json!({ "modelProvider": "openai" })),
    ] {
        let refusal = app.admin().request(method, &format!("{path}?checkDependents=true"), body).send();
        let refusal = refusal.refuses(409, "HAS_DEPENDENTS").to_string();
        assert!(refusal.contains("Mend the build") && refusal.contains(missing), "{refusal}");
    }

    app.admin().delete("/api/v1/integrations/anthropic").is(204);
    let asked = app.lead().post(&format!("/api/v1/automations/{automation}/run"), json!({}));
    assert!(asked.text.contains(missing) && app.runs().is_empty(), "{}", asked.text);
}
