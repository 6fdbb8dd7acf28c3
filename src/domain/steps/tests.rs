use super::*;

fn refusal(steps: Value) -> String {
    Steps::accept(&steps).unwrap_err().to_string()
}

#[test]
fn steps_round_trip_with_their_numbers() {
    let typed = r#"[{"id":"a","kind":"http","method":"POST","url":"https://example.com/","body":{"n":7615917337495251231000,"x":1.5},"maxCostUsd":0.25}]"#;
    let steps = Steps::accept(&serde_json::from_str(typed).unwrap()).unwrap();
    assert_eq!(serde_json::to_string(steps.list()).unwrap(), typed);
}

#[test]
fn a_step_reads_only_what_an_earlier_one_yields() {
    let note = |id, text| json!({ "id": id, "kind": "note", "text": text });
    assert_eq!(
        refusal(json!([note("a", "{{steps.b.text}}"), note("b", "")])),
        "steps[0]: {{steps.b.text}} does not name an earlier step"
    );
    assert!(refusal(json!([note("a", ""), note("b", "{{steps.a.body}}")])).contains("which has text"));
    assert!(refusal(json!([note("a", ""), note("a", "")])).starts_with("steps[1].id"));
}

#[test]
fn a_payload_cannot_choose_the_host() {
    for url in [
        "{{payload.url}}",
        "https://{{payload.host}}/x",
        "https://example.com{{payload.x}}",
        "file:///etc/passwd",
    ] {
        assert!(
            refusal(json!([{ "id": "a", "kind": "http", "url": url }])).starts_with("steps[0].url"),
            "{url}"
        );
    }
}

fn fork(paths: Value) -> Value {
    json!({ "id": "fork", "kind": "control.paths", "paths": paths })
}

#[test]
fn a_step_cannot_read_another_path_of_its_fork() {
    let note = |id, text| json!({ "id": id, "kind": "note", "text": text });
    let test = json!({ "path": "inputs.urgent", "op": "is_checked" });
    let paths = |text| {
        fork(json!([
            { "name": "Urgent", "if": test, "steps": [note("page", "")] },
            { "name": "Otherwise", "steps": [note("log", text)] },
        ]))
    };
    assert_eq!(
        refusal(json!([paths("{{steps.page.text}}")])),
        "steps[0].paths[1].steps[0]: {{steps.page.text}} does not name an earlier step"
    );
    let steps = Steps::accept(&json!([paths(""), note("after", "{{steps.page.text}}")])).unwrap();
    let outputs = json!({ "fork": { "path": "Otherwise" } });
    let reached = steps.placed().into_iter().filter(|placed| placed.is_reached(&outputs));
    assert_eq!(reached.map(|placed| &placed.step.id).collect::<Vec<_>>(), ["fork", "log", "after"]);
}

#[test]
fn only_the_last_path_may_go_without_a_condition() {
    let paths = fork(json!([{ "name": "Always" }, { "name": "Never" }]));
    assert!(refusal(json!([paths])).starts_with("steps[0].paths[0].if: is required"));
}

#[test]
fn a_secret_is_sent_but_never_written_or_compared() {
    let http = json!({ "id": "a", "kind": "http", "url": "https://example.com/{{secrets.KEY}}" });
    Steps::accept(&json!([http])).unwrap();
    let mut compared = http;
    compared["if"] = json!({ "path": "secrets.KEY", "op": "starts_with", "value": "a" });
    for step in [compared, json!({ "id": "a", "kind": "note", "text": "{{secrets.KEY}}" })] {
        assert!(refusal(json!([step])).contains("only in an http step"));
    }
}

#[test]
fn a_tool_reads_only_the_arguments_it_declares() {
    let ai = |url| {
        json!([{ "id": "ask", "kind": "ai", "instructions": "Look it up.", "tools": [{
            "id": "look_up", "kind": "http", "url": url, "description": "Finds an order.",
            "arguments": { "order": "Its number" },
        }] }])
    };
    let stored = json!(Steps::accept(&ai("https://example.com/{{args.order}}")).unwrap());
    assert_eq!(json!(Steps::accept(&stored).unwrap()), stored);
    assert!(refusal(ai("https://example.com/{{args.user}}")).starts_with("steps[0].tools[0]: {{args.user}}"));
}

#[test]
fn a_stored_list_that_reads_a_senders_key_called_failure_keeps_its_meaning() {
    let reader = |id| json!({ "id": id, "kind": "note", "text": "{{failure.error}}" });
    let stored: Steps = serde_json::from_value(json!([reader("a")])).unwrap();
    assert!(stored.on_failure().is_empty() && stored.reads_occurrence());

    let plain = json!({ "id": "a", "kind": "note", "text": "" });
    let saved = Steps::accept(&json!({ "steps": [plain], "onFailure": [reader("b")] })).unwrap();
    assert!(!saved.reads_occurrence());
}
