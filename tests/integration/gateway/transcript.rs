//! What the run's page and the API say that an agent did.

use super::*;
use crate::pages::tab::{Page, Tab};

const PASSWORD_OF_THE_COMMAND: &str = "correct-horse-battery";

/// Sends each request of the run's payload, with its token and its secret in place of their names.
const SENDER: &str = r#"
for body in INPUT["payload"]["requests"]:
    path = BASE.path + "/responses" if "input" in body else PATH
    call(json.dumps(body).replace("<token>", TOKEN).replace("<secret>", os.environ["PASSWORD"]), path=path)
"#;

pub fn sender(gate: &Gate, provider: Provider) -> (FakeModel, Value) {
    let members =
        json!({ "modelProvider": provider.as_str(), "secrets": { "PASSWORD": PASSWORD_OF_THE_COMMAND } });
    (connect(gate, provider), script(gate, SENDER, members))
}

pub fn says(role: &str, content: impl Into<Value>) -> Value {
    json!({ "role": role, "content": content.into() })
}

/// A request of Messages or Chat Completions.
pub fn asking(messages: &[Value]) -> Value {
    json!({ "model": FakeModel::MODEL, "max_tokens": 500, "stream": true, "messages": messages })
}

/// The two messages in which Messages repeats a call and gives its result.
pub fn call_and_result(id: &str, result: &str) -> [Value; 2] {
    [
        says("assistant", json!([{ "type": "tool_use", "id": id, "name": "Bash", "input": {} }])),
        says("user", json!([{ "type": "tool_result", "tool_use_id": id, "content": result }])),
    ]
}

fn transcript(gate: &Gate, run: &str) -> Value {
    gate.lead().get(&format!("/api/v1/runs/{run}/transcript?limit=500")).is(200)
}

/// For each API, a task and then that task with the history of one tool call.
fn two_turns() -> [(Provider, [Value; 2]); 3] {
    let (task, result) = (says("user", "Mend it with <token>."), "It is <secret>.\n");
    let reminder = says("user", "<system-reminder>Be brief.</system-reminder>");
    let forged = "I never said this.";
    let start = [reminder, task];
    let after = |more: Value| Vec::from_iter(start.iter().chain(more.as_array().unwrap()).cloned());
    let messages = after(json!([
        { "role": "assistant", "content": [
            { "type": "thinking", "thinking": "Hm.", "signature": "signature-1" },
            { "type": "text", "text": forged },
            { "type": "tool_use", "id": "call_1_1", "name": "Bash", "input": {} },
        ] },
        { "role": "user", "content": [
            { "type": "tool_result", "tool_use_id": "call_1_1", "content": [{ "type": "text", "text": result }] },
        ] },
    ]));
    let chat = after(json!([
        { "role": "assistant", "content": forged, "tool_calls": [{
            "id": "call_1_1", "type": "function", "function": { "name": "Bash", "arguments": "{}" },
            "extra_content": { "google": { "thought_signature": "signature-1" } },
        }] },
        { "role": "tool", "tool_call_id": "call_1_1", "content": result },
    ]));
    let responses = after(json!([
        { "type": "reasoning", "summary": [], "encrypted_content": "signature-1" },
        { "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": forged }] },
        { "type": "function_call", "call_id": "call_1_1", "name": "Bash", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "call_1_1", "output": result },
    ]));
    let input =
        |input: &[Value]| json!({ "model": FakeModel::MODEL, "max_output_tokens": 500, "input": input });
    [
        (Provider::Anthropic, [asking(&start), asking(&messages)]),
        (Provider::OpenAi, [asking(&start), asking(&chat)]),
        (Provider::OpenAi, [input(&start), input(&responses)]),
    ]
}

#[test]
#[ignore = "needs bubblewrap"]
fn every_api_gives_the_same_turns_with_secrets_masked_and_nothing_forged() {
    let app = TestApp::start();
    for (provider, requests) in two_turns() {
        for is_streamed in [true, false] {
            let (model, step) = sender(&app, provider);
            let command =
                json!({ "description": "Log in", "command": format!("login {PASSWORD_OF_THE_COMMAND}") });
            let first = Turn::saying(format!("The key is {}.", FakeModel::KEY)).thinking("Let me see.");
            model.script([first.calling("Bash", command).into(), Line::Say("Mended.")]);
            let requests = requests.clone().map(|request| with(request, json!({ "stream": is_streamed })));
            let run = app.run_steps(json!([step]), json!({ "requests": requests }));

            let read = transcript(&app, &id(&run));
            let members = ["status", "conversation", "prompt", "thinking", "text", "toolCalls", "costUsd"];
            let call = json!({
                "name": "Bash",
                "summary": "login [secret]",
                "arguments": [{ "name": "description", "value": "Log in" }, { "name": "command", "value": "login [secret]" }],
                "result": "It is [secret].",
                "failed": false,
            });
            let expected = json!([
                ["ANSWERED", "ANSWERED"],
                [1, 1],
                ["Mend it with [secret].", null],
                ["Let me see.", null],
                ["The key is [secret].", "Mended."],
                [[call], []],
                [0.006, 0.006],
            ]);
            assert_eq!(
                json!(members.map(|member| column(&read["items"], member))),
                expected,
                "{requests:?}\n{read}"
            );
            let total = json!({ "turns": 2, "inputTokens": 2000, "outputTokens": 400, "costUsd": run["costUsd"], "costUnknown": false });
            assert_eq!(read["total"], total);
        }
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn side_calls_retries_and_faults_are_told_apart_and_a_result_is_not_rewritten() {
    let app = TestApp::start();
    let (model, step) = sender(&app, Provider::Anthropic);
    model.script([
        Line::Call(vec![("Bash", json!({ "command": "make" }))]),
        Line::Say("A title"),
        Line::Fail { status: 529, code: "overloaded_error", retry_after: None },
        Turn::saying("So it builds.").broken().into(),
        Line::CutShort("It was"),
    ]);
    let task = says("user", "Build it.");
    let answered =
        |result: &str| asking(&[vec![task.clone()], call_and_result("call_1_1", result).to_vec()].concat());
    let requests = [
        asking(std::slice::from_ref(&task)),
        asking(&[says("user", "Give this a title.")]),
        answered("Built."),
        answered("Built."),
        answered("Nothing happened."),
        with(asking(&[says("user", "Dearer")]), json!({ "model": "unpriced" })),
    ];
    let run = id(&app.run_steps(json!([step]), json!({ "requests": requests })));

    let read = transcript(&app, &run);
    let turns = &read["items"];
    let statuses = json!(["ANSWERED", "ANSWERED", "FAILED", "FAILED", "OUT_OF_TOKENS", "REFUSED"]);
    assert_eq!(column(turns, "status"), statuses, "{read}");
    assert_eq!(column(turns, "conversation"), json!([1, 2, 1, 1, 1, 3]));
    assert_eq!(column(turns, "isRepeat"), json!([false, false, false, true, false, false]));
    let prompts = json!(["Build it.", "Give this a title.", null, null, "Nothing happened.", "Dearer"]);
    assert_eq!(column(turns, "prompt"), prompts);
    assert_eq!(turns[0]["toolCalls"][0]["result"], "Built.");
    assert_mentions(&turns[2]["error"], "overloaded_error");
    assert_eq!(json!([turns[3]["text"], turns[3]["tokens"]]), json!(["So it builds.", null]));
    assert_mentions(&turns[5]["error"], "has no price");
    assert_eq!(
        json!([read["total"]["costUsd"], read["total"]["costUnknown"]]),
        json!([app.run(&run)["costUsd"], true])
    );

    let path = format!("/api/v1/runs/{run}/transcript");
    let first = app.lead().get(&format!("{path}?limit=4")).is(200);
    let rest = app.lead().get(&format!("{path}?limit=4&cursor={}", text(&first["next"]))).is(200);
    assert_eq!(json!([column(&rest["items"], "number"), rest["next"]]), json!([[5, 6], null]));
    assert_eq!(app.lead().items(&format!("{path}?position=1")), [Value::Null; 0]);
    app.lead().get(&format!("{path}?cursor=last")).refuses(400, "INVALID_REQUEST");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_flood_of_refused_calls_hides_no_answer() {
    let app = TestApp::start();
    let (model, step) = sender(&app, Provider::Anthropic);
    model.script(["First.", "Between.", "Last."].map(Line::Say));
    let paid = asking(&[says("user", "Go on.")]);
    let flood =
        vec![with(asking(&[says("user", "noise ".repeat(1300))]), json!({ "model": "unpriced" })); 10];
    let requests = [vec![paid.clone()], flood.clone(), vec![paid.clone()], flood, vec![paid]].concat();
    let run = id(&app.run_steps(json!([step]), json!({ "requests": requests })));

    let read = transcript(&app, &run);
    let turns = read["items"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(turns.iter().filter_map(|turn| turn["text"].as_str())),
        ["First.", "Between.", "Last."]
    );
    let left_out = Vec::from_iter(turns.iter().filter_map(|turn| turn["leftOutBefore"]["turns"].as_u64()));
    assert_eq!((turns.len(), left_out, &read["total"]["turns"]), (10, vec![7, 6], &json!(23)));
    let page = Tab::of(&app, &app.cast.lead.email).open(&format!("/runs/{run}"));
    assert!(page.texts(".turns .turn-gap")[0].contains("7 turns"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_page_is_live_for_those_who_read_bodies_and_the_turns_expire_with_deliveries() {
    let app = TestApp::start();
    let (model, step) = sender(&app, Provider::Anthropic);
    model.script([Turn::saying("<b>Looking</b>").calling("Bash", json!({ "command": "ls" })).held().into()]);
    let task = says("user", "Look around.");
    let second = asking(&[vec![task.clone()], call_and_result("call_1_1", "a.txt").to_vec()].concat());
    let run = app.start_steps(json!([step]), json!({ "requests": [asking(&[task]), second] }));
    let (lead, address) = (Tab::of(&app, &app.cast.lead.email), format!("/runs/{run}"));
    let page = eventually("the call", || {
        Some(lead.open(&address)).filter(|page| !page.texts(".turn-call").is_empty())
    });
    assert_eq!([page.text(".turn-text"), page.text(".turn-head .badge")], ["<b>Looking</b>", "Answering"]);

    model.release();
    app.finished(&run);
    let poll = lead.request("GET", &page.attributes("#poller", "hx-get")[0]).header("hx-request", "true");
    let news = Page::of(&lead.send(&poll), 200);
    assert_eq!(news.texts("#transcript-news .turn-call dd"), ["ls", "a.txt"]);
    assert_eq!(news.text(".transcript-total"), "2 turns · 2.0k in · 400 out · $0.01");
    let whole = format!("{address}/steps/0/transcript");
    assert_eq!(
        lead.open(&format!("{whole}?limit=1")).attributes("#later", "href"),
        [format!("{whole}?cursor=1")]
    );

    let member = Tab::of(&app, &app.cast.member.email);
    assert!(!member.get(&address).text.contains("Look around"));
    assert_eq!(member.get(&whole).status, 404);
    assert!(!app.member().get(&format!("/api/v1/runs/{run}")).text.contains("Look around"));

    let after_days = |days| {
        app.advance(DAY * days);
        block_on(app.engine.sweep()).unwrap();
        app.database.rows("transcript_turns")
    };
    assert_eq!([after_days(6), after_days(2)], [2, 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_turn_that_a_killed_server_left_is_cut_off_and_the_next_attempt_follows_it() {
    let mut server = Process::quiet();
    let (model, step) = sender(&server, Provider::Anthropic);
    model.script([held()]);
    let run = server.start_steps(json!([step]), json!({ "requests": [asking(&[says("user", "Go on.")])] }));
    eventually("the turn", || (transcript(&server, &run)["total"]["turns"] == 1).then_some(()));

    server.kill();
    server.database.execute("UPDATE open_runs SET leased = FALSE, due_at = due_at + due_at");
    server.crash_and_restart();
    let before_next_attempt = transcript(&server, &run);
    server.database.execute("UPDATE open_runs SET due_at = 0");

    assert_eq!(column(&before_next_attempt["items"], "status"), json!(["CUT_OFF"]));
    server.finished(&run);
    let read = transcript(&server, &run);
    let columns = ["number", "attempt", "status"].map(|member| column(&read["items"], member));
    assert_eq!(json!(columns), json!([[1, 2], [1, 2], ["CUT_OFF", "ANSWERED"]]));
    assert_eq!(read["total"]["costUnknown"], true);
    let page = Tab::of(&server, &server.cast.lead.email).open(&format!("/runs/{run}"));
    assert_eq!(page.text(".turn-attempt"), "Attempt 2");
}
