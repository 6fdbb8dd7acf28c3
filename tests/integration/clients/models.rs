use sluicegate::clients::models::{
    Model, ModelReply, Question, Quirks, StopReason, ToolCall, ToolResult, ToolSpec, Turn,
};
use sluicegate::clients::{ClientError, RetryAdvice};
use sluicegate::domain::integration::{ModelApi, Provider};
use sluicegate::domain::metering::Usage;
use sluicegate::domain::secret::Secret;

use super::{SOON, assert_fault};
use crate::support::model_api::{FakeModel, Line};
use crate::support::{Answer, Recorder, SECOND, Value, block_on, json, with};

const BOTH: [Provider; 2] = [Provider::Anthropic, Provider::OpenAi];

struct Client {
    provider: Provider,
    api: ModelApi,
    key: Option<Secret>,
}

impl Client {
    fn new(provider: Provider, config: Value) -> Self {
        Self {
            provider,
            api: serde_json::from_value(config).unwrap(),
            key: Some(Secret::new(FakeModel::KEY)),
        }
    }

    fn model(&self) -> Model<'_> {
        Model { provider: self.provider, api: &self.api, key: self.key.as_ref(), name: &self.api.model }
    }

    fn greet(&self) -> Result<ModelReply, ClientError> {
        self.ask(plainly(&[Turn::User("Hello".into())])).map(|(reply, _)| reply)
    }

    /// Asks again for as long as the server's refusals say what to change.
    fn ask(&self, question: Question<'_>) -> Result<(ModelReply, Option<Usage>), ClientError> {
        let (model, mut quirks) = (self.model(), Quirks::default());
        loop {
            let (request, limit) =
                (model.request(&question, &quirks), quirks.longest_answer(question.max_tokens));
            let mut reader = request.reader();
            if let Some(reply) = block_on(model.ask(&request, limit, &mut quirks, &mut reader))? {
                return Ok((reply, reader.usage()));
            }
        }
    }
}

fn plainly(turns: &[Turn]) -> Question<'_> {
    Question { system: "", turns, tools: &[], max_tokens: 50 }
}

fn start(provider: Provider) -> (FakeModel, Client) {
    let fake = FakeModel::start(provider);
    let client = Client::new(provider, fake.config());
    (fake, client)
}

#[test]
fn a_conversation_with_tools_survives_being_stored_between_turns() {
    for provider in BOTH {
        let (fake, client) = start(provider);
        let arguments: Value =
            serde_json::from_str(r#"{"id":12345678901234567890123,"ratio":0.10}"#).unwrap();
        fake.script([
            Line::Call(vec![("look_up", arguments.clone()), ("look_up", json!({}))]),
            Line::Say("Found."),
        ]);
        let tools = [ToolSpec {
            name: "look_up".into(),
            description: "Finds".into(),
            schema: json!({ "type": "object" }),
        }];
        let ask = |turns: &[Turn]| {
            client.ask(Question { system: "Be brief.", turns, tools: &tools, max_tokens: 300 }).unwrap()
        };

        let question = Turn::User("Which?".into());
        let (reply, _) = ask(std::slice::from_ref(&question));
        let (calls, stop) = (reply.calls.clone(), reply.stop);
        assert_eq!(
            (stop, calls[0].name.as_str(), &calls[0].arguments),
            (StopReason::Finished, "look_up", &arguments)
        );
        let result =
            |call: &ToolCall, is_error| ToolResult { id: call.id.clone(), content: "seen".into(), is_error };
        let results = Turn::Results(vec![result(&calls[0], false), result(&calls[1], true)]);
        let turns = [question, reply.into_turn(), results];
        let stored: Vec<Turn> = serde_json::from_str(&serde_json::to_string(&turns).unwrap()).unwrap();
        assert_eq!(stored, turns);

        let (reply, usage) = ask(&stored);
        assert_eq!((reply.text.as_str(), reply.calls.len(), reply.stop), ("Found.", 0, StopReason::Finished));
        let tokens = usage.map(|usage| (usage.total_input(), usage.output));
        assert_eq!(tokens, Some((FakeModel::INPUT_TOKENS, FakeModel::OUTPUT_TOKENS)));
        let sent = &fake.requests()[1];
        let messages = &sent["messages"];
        assert_eq!((&sent["max_tokens"], sent["tools"].as_array().unwrap().len()), (&json!(300), 1));
        if provider == Provider::Anthropic {
            assert_eq!(sent["system"], "Be brief.");
            assert_eq!(messages[1]["content"][0]["input"], arguments);
            assert_eq!(messages[2]["content"][1]["is_error"], true);
        } else {
            assert_eq!(messages[0], json!({ "role": "system", "content": "Be brief." }));
            assert_eq!(messages[2]["tool_calls"][0]["function"]["arguments"], arguments.to_string());
            assert_eq!([&messages[3]["content"], &messages[4]["content"]], ["seen", "Error: seen"]);
        }
    }
}

#[test]
fn a_reply_that_was_cut_short_or_refused_makes_no_call() {
    let responses = FakeModel::start(Provider::OpenAi);
    let client = Client::new(Provider::OpenAi, with(responses.config(), json!({ "api": "responses" })));
    for (fake, client) in BOTH.map(start).into_iter().chain([(responses, client)]) {
        fake.script([Line::CutShort("Let me"), Line::Refuse]);
        let cut = client.greet().unwrap();
        assert_eq!((cut.stop, cut.text.as_str(), cut.calls.len()), (StopReason::Length, "Let me", 0));
        assert_eq!(client.greet().unwrap().stop, StopReason::Refused);
    }
}

#[test]
fn each_failure_says_whether_to_try_again() {
    for provider in BOTH {
        let (fake, client) = start(provider);
        for (status, code, retry_after, recourse, part) in [
            (400, "prompt_too_long", None, RetryAdvice::None, "prompt_too_long"),
            (400, FakeModel::KEY, None, RetryAdvice::None, "400: [secret])"),
            (403, "permission_error", None, RetryAdvice::None, "denied access"),
            (429, "insufficient_quota", None, RetryAdvice::None, "out of credit"),
            (429, "rate_limit_error", Some(12), RetryAdvice::Retry(12 * SECOND), "limiting"),
            (408, "timeout", None, SOON, "unavailable"),
            (529, "overloaded_error", None, SOON, "overloaded_error"),
            (504, "timeout", None, RetryAdvice::Unknown, "may still charge"),
            (524, "timeout", None, RetryAdvice::Unknown, "may still charge"),
            (403, "sk-fake-*** may not", None, RetryAdvice::None, "403: [secret]*** may not"),
        ] {
            fake.script([Line::Fail { status, code, retry_after }]);
            assert_fault(client.greet(), recourse, part);
        }
        let unknown = Client::new(provider, with(fake.config(), json!({ "model": "fake-huge" })));
        assert_fault(unknown.greet(), RetryAdvice::None, "the model fake-huge");
    }
}

#[test]
fn the_test_checks_the_key_and_the_model_and_asks_nothing() {
    for provider in BOTH {
        let (fake, mut client) = start(provider);
        assert!(block_on(client.model().test()).unwrap().ends_with("offers the model fake-small."));
        let unknown = block_on(Model { name: "fake-huge", ..client.model() }.test());
        if provider == Provider::Anthropic {
            assert_fault(unknown, RetryAdvice::None, "fake-huge");
        } else {
            assert!(unknown.unwrap().contains("does not list fake-huge. It offers fake-small"));
        }
        client.key = Some(Secret::new("sk-old"));
        assert!(
            !assert_fault(block_on(client.model().test()), RetryAdvice::None, "refused the key")
                .contains("sk-old")
        );
        assert!(fake.requests().is_empty());
    }
}

#[test]
fn the_token_limit_takes_the_name_that_the_model_wants() {
    let fake = FakeModel::start(Provider::OpenAi);
    let config = json!({ "baseUrl": fake.url, "model": FakeModel::REASONING_MODEL });
    Client::new(Provider::OpenAi, config).greet().unwrap();
    assert_eq!(fake.requests()[0]["max_completion_tokens"], 50);
}

#[test]
fn a_base_url_may_name_its_version() {
    for (provider, base, path) in [
        (Provider::Anthropic, "/v1/", "/v1/messages"),
        (Provider::Anthropic, "/v1/gateway", "/v1/gateway/v1/messages"),
        (Provider::OpenAi, "/v1/", "/v1/chat/completions"),
        (Provider::OpenAi, "/vendor", "/vendor/v1/chat/completions"),
        (Provider::OpenAi, "/v1beta/openai", "/v1beta/openai/chat/completions"),
    ] {
        let server = Recorder::start();
        let client =
            Client::new(provider, json!({ "baseUrl": format!("{}{base}", server.url), "model": "any" }));
        assert_fault(client.greet(), RetryAdvice::Unknown, "base URL");
        assert_eq!(server.paths(), [path]);
    }
}

#[test]
fn a_loose_imitation_of_openai_is_understood() {
    let server = Recorder::start();
    let calls = [json!("{\"city\": "), json!(""), json!({ "city": "Oslo" })]
        .map(|arguments| json!({ "function": { "name": "weather", "arguments": arguments } }));
    server.script([Answer::status(200).body(json!({ "choices": [{ "message": { "tool_calls": calls } }] }))]);
    let client = Client {
        key: None,
        ..Client::new(Provider::OpenAi, json!({ "baseUrl": server.url, "model": "any" }))
    };
    let (reply, tokens) = client.ask(plainly(&[Turn::User("Weather?".into())])).unwrap();
    let calls = reply.calls.clone();
    let arguments: Value = calls.iter().map(|call| call.arguments.clone()).collect();
    assert_eq!((arguments, tokens), (json!(["{\"city\": ", {}, { "city": "Oslo" }]), None));
    assert_ne!(calls[0].id, calls[1].id);

    let result = |call: &ToolCall| ToolResult { id: call.id.clone(), content: String::new(), is_error: true };
    let results = Turn::Results(calls.iter().map(result).collect());
    let turns = [Turn::User("Weather?".into()), reply.into_turn(), results];
    for provider in BOTH {
        let (_fake, client) = start(provider);
        assert_eq!(client.ask(plainly(&turns)).unwrap().0.text, "Done.");
    }
}
