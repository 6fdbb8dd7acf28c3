//! `control.each`: what its items read, their keys and records, and going on after a stop.

use super::repeats::{is, repeat};
use super::*;
use crate::files::assert_says;

pub fn each(items: &str, steps: Value) -> Value {
    json!({ "id": "lines", "kind": "control.each", "items": items, "steps": steps })
}

/// A payload whose `lines` have the skus `S1`, `S2` and so on.
pub fn order(lines: u32) -> Value {
    let line = |number| json!({ "sku": format!("S{number}"), "quantity": number });
    json!({ "id": 7, "lines": Vec::from_iter((1..=lines).map(line)) })
}

/// A step called `call` that posts this text.
pub fn posting(recorder: &Recorder, text: &str) -> Value {
    with(recorder.step("call"), json!({ "body": { "text": text } }))
}

fn posted(recorder: &Recorder) -> Vec<String> {
    recorder.calls().iter().map(|call| text(&call.body["text"]).to_owned()).collect()
}

fn keys(recorder: &Recorder) -> Vec<String> {
    let name = |key: &str| key.split_once('/').unwrap().1.to_owned();
    recorder.calls().iter().map(|call| name(call.header("idempotency-key"))).collect()
}

fn last_text(run: &Value) -> &str {
    text(&run["steps"].as_array().unwrap().last().unwrap()["output"]["text"])
}

pub fn items_run_in_order(gate: &Gate) {
    let recorder = gate.recorder();
    recorder.script([11, 12, 13].map(|id| Answer::status(200).body(json!({ "id": id }))));
    let fork = json!({ "id": "fork", "kind": "control.paths", "paths": [
        { "name": "Second", "if": is("item.quantity", 2), "steps": [note("mark", "!")] },
    ] });
    let words = "{{payload.id}} {{item.sku}} {{steps.lines.number}}/{{steps.lines.count}}{{steps.mark.text}}";
    let lines = each("{{ payload.lines }}", json!([fork, posting(&recorder, words)]));
    let end = note("end", r#"{{steps.lines.count}}: {{steps.lines.results.*.call.body.id | join: ","}}"#);

    let run = gate.run_steps(json!([lines, end]), order(3));

    assert_succeeded(&run);
    assert_eq!(posted(&recorder), ["7 S1 1/3", "7 S2 2/3!", "7 S3 3/3"], "no item reads another's path");
    assert_eq!(keys(&recorder), ["call.item1", "call.item2", "call.item3"]);
    assert_eq!(column(&run["steps"], "item"), json!([null, 1, 1, null, 2, 2, 2, null, 3, 3, null, null]));
    assert_eq!(last_text(&run), "3: 11,12,13");
    assert_eq!(run["steps"][10]["output"]["results"][0], json!({ "call": { "body": { "id": 11 } } }));
}

#[test]
fn each_item_has_its_own_records_and_key() {
    items_run_in_order(&TestApp::start());
}

#[test]
fn whatever_stands_where_the_list_should_is_gone_through_or_named() {
    let app = TestApp::start();
    let end = note("end", r#"{{steps.lines.results.*.say.text | join: "+"}}"#);
    let run_with = |path: &str, payload: Value| {
        let steps = json!([note("first", "words"), each(path, json!([note("say", "{{item}}")])), end]);
        app.run_steps(steps, payload)
    };
    for (path, payload, expected) in [
        ("payload.a", json!({ "a": ["x", 2, null, true] }), "x+2++true"),
        ("payload.a", json!({ "a": [] }), ""),
        ("payload.a", json!({ "a": null }), ""),
        ("payload.a.line", json!({ "a": "" }), ""),
        ("payload.a", json!({ "a": { "b": 1 } }), r#"{"b":1}"#),
        ("{{payload.a | json}}", json!({ "a": "only" }), "only"),
        ("payload.a.*.b", json!({ "a": [{ "b": [1, 2] }, { "b": 3 }, {}] }), "1+2+3"),
        ("payload.a.*", json!({ "a": [[1, 2], [3]] }), "[1,2]+[3]"),
        ("inputs.unset", json!({}), ""),
    ] {
        let run = run_with(path, payload);
        assert_succeeded(&run);
        assert_eq!(last_text(&run), expected, "{path}");
    }
    for (path, why) in [
        ("payload.b", "there is no list at payload.b"),
        ("payload.a", "payload.a is not a list, but `5`"),
        ("steps.first.text", "is not a list, but `words`"),
    ] {
        assert_ended(&run_with(path, json!({ "a": 5 })), "FAILED", why);
    }
    let misspelt =
        app.run_steps(json!([each("payload.lines", json!([note("say", "{{item.sk}}")]))]), order(1));
    assert_ended(&misspelt, "FAILED", "Step say failed for item 1: {{item.sk}} has no value");
}

#[test]
fn results_that_are_too_large_fail_the_step_and_are_never_cut() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script((0..10).map(|_| Answer::status(200).body(json!("x".repeat(220_000)))));
    let reading = |output: &str| {
        let end = note("end", &format!("{{{{steps.lines.results.*.call.{output} | count}}}}"));
        app.run_steps(json!([each("payload.lines", json!([recorder.step("call")])), end]), order(5))
    };

    assert_ended(&reading("body"), "FAILED", "the results that later steps read are over 1 MB");
    assert_eq!(last_text(&reading("status")), "5");
}

#[test]
fn a_failure_names_its_item_and_a_resume_goes_on_at_that_item() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([200, 200, 200, 400, 200, 200, 422].map(Answer::status));
    let tell = with(
        posting(&recorder, "{{failure.item}} {{steps.lines.item.sku}} {{steps.call.status}}"),
        json!({ "id": "tell" }),
    );
    let lines = each("payload.lines", json!([posting(&recorder, "{{item.sku}}")]));
    let template = app.template(json!({ "steps": [lines], "onFailure": [tell] }));
    let run = app.start_run(&app.on_demand(&template), json!({ "payload": order(6) }));

    let failed = app.finished(&run);
    assert_ended(&failed, "FAILED", "Step call failed for item 4: the server answered 400");
    assert_eq!(failed["failure"]["item"], 4);
    app.steer(&run, "resume").is(200);
    assert_ended(&app.finished(&run), "FAILED", "for item 5");
    app.steer(&run, "resume").is(200);

    assert_succeeded(&app.finished(&run));
    assert_eq!(posted(&recorder), ["S1", "S2", "S3", "S4", "4 S4 400", "S4", "S5", "5 S5 422", "S5", "S6"]);
    let expected = ["call.item4", "tell", "call.item4", "call.item5", "tell.2", "call.item5", "call.item6"];
    assert_eq!(keys(&recorder)[3..], expected);
}

#[test]
fn an_item_may_be_skipped_retried_or_passed_after_a_failure() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([400, 503, 200].map(Answer::status));
    let test = json!({ "path": "item.quantity", "op": "gt", "value": 1 });
    let call = with(posting(&recorder, "{{item.sku}}"), json!({ "if": test, "continueOnError": true }));
    let end = note("end", "{{steps.lines.failedItems}} {{steps.lines.results.*.call.failed | json}}");
    let run = app.start_steps(json!([each("payload.lines", json!([call])), end]), order(3));

    app.waiting(&run, "RETRY");
    app.clock.advance(MINUTE);

    assert_eq!(last_text(&app.finished(&run)), "1 [true,false]");
    assert_eq!(keys(&recorder), ["call.item2", "call.item3", "call.item3"]);
}

#[test]
fn lists_and_repeats_may_be_inside_one_another() {
    let app = TestApp::start();
    let payload = json!({ "orders": [{ "id": "A", "lines": [1, 2, 3] }, { "id": "B", "lines": [] }, { "id": "C", "lines": [4] }] });
    let orders = |steps: Value| with(each("payload.orders", steps), json!({ "id": "orders" }));

    let recorder = app.recorder();
    let lines = each("item.lines", json!([posting(&recorder, "{{steps.orders.item.id}}{{item}}")]));
    let end = note(
        "end",
        "{{steps.orders.results.*.after.text | json}} {{steps.orders.results.*.lines.results.*.call.status | count}}",
    );
    let run = app.run_steps(
        json!([orders(json!([lines, note("after", "{{item.id}}{{steps.lines.count}}")])), end]),
        payload.clone(),
    );
    assert_eq!(last_text(&run), r#"["A3","B0","C1"] 4"#);
    assert_eq!(posted(&recorder), ["A1", "A2", "A3", "C4"]);
    assert_eq!(keys(&recorder)[2..], ["call.item1.item3", "call.item3.item1"]);

    let twice = |steps: Value| repeat(1, is("steps.again.round", 2), steps);
    let recorder = app.recorder();
    let asking = posting(&recorder, "{{item.id}}{{steps.call.status}}");
    assert_succeeded(&app.run_steps(json!([orders(json!([twice(json!([asking]))]))]), payload.clone()));
    assert_eq!(
        posted(&recorder),
        ["A", "A200", "B", "B200", "C", "C200"],
        "no round before is another item's"
    );
    assert_eq!(keys(&recorder)[..3], ["call.item1", "call.item1.round2", "call.item2"]);

    let recorder = app.recorder();
    let asking = posting(&recorder, "{{item.id}}{{steps.again.round}}");
    assert_succeeded(&app.run_steps(json!([twice(json!([orders(json!([asking]))]))]), payload));
    assert_eq!(posted(&recorder), ["A1", "B1", "C1", "A2", "B2", "C2"]);
    assert_eq!(keys(&recorder)[2..4], ["call.item3", "call.item1.round2"]);

    let tab = crate::pages::tab::Tab::of(&app, &app.cast.lead.email);
    let rows =
        app.runs().into_iter().map(|run| tab.open(&format!("/runs/{}", id(&run))).texts(".item-row").len());
    assert_eq!(Vec::from_iter(rows), [6, 3, 3], "each round shows its own items");
}

#[test]
fn an_approval_is_asked_for_each_item_and_shows_what_comes_next() {
    let mut app = TestApp::start();
    let recorder = app.recorder();
    let lines = each("payload.lines", json!([posting(&recorder, "{{item.sku}}"), approval()]));
    let run = app.start_steps(json!([lines, recorder.step("announce")]), order(2));
    let approve = |app: &TestApp, position: &Value| {
        app.lead().post(&format!("/api/v1/runs/{run}/approve"), json!({ "position": position }))
    };
    let asked = |app: &TestApp, item: u32| {
        eventually("the item's approval", || {
            let last = app.waiting(&run, "APPROVAL")["steps"].as_array()?.last()?.clone();
            (last["item"] == item).then_some(last)
        })
    };

    let first = asked(&app, 1);
    assert_says(&first["next"].to_string(), &["Item 2 of 2 in lines", "S2"]);
    app.restart();
    approve(&app, &first["position"]).is(200);
    let second = asked(&app, 2);
    assert_eq!(second["next"]["id"], "announce");
    approve(&app, &first["position"]).is(409);
    approve(&app, &second["position"]).is(200);

    assert_succeeded(&app.finished(&run));
    assert_eq!(keys(&recorder), ["call.item1", "call.item2", "announce"]);
}

#[test]
fn a_kill_repeats_only_the_call_under_way_and_under_the_same_key() {
    let mut server = Process::start();
    let recorder = server.recorder();
    recorder.script([Answer::status(200), Answer::status(200), Answer::status(200), Answer::held()]);
    let run = server
        .start_steps(json!([each("payload.lines", json!([posting(&recorder, "{{item.sku}}")]))]), order(5));
    recorder.await_calls(4);

    crashes::crash(&mut server);

    assert_succeeded(&server.finished(&run));
    assert_eq!(keys(&recorder), [1, 2, 3, 4, 4, 5].map(|number| format!("call.item{number}")));
    assert_eq!(posted(&recorder), ["S1", "S2", "S3", "S4", "S4", "S5"]);
}

#[test]
fn a_list_that_could_not_work_is_refused_where_it_is_wrong() {
    let app = TestApp::start();
    let usual = |members: Value| with(each("payload.lines", json!([note("say", "")])), members);
    let inside = |steps: Value| json!([usual(json!({ "steps": steps }))]);
    let checkout = json!({ "id": "get", "kind": "git.checkout" });
    let check = with(app.script("true", json!({ "unsandboxed": false })), json!({ "verifies": true }));
    let third = usual(json!({ "id": "second", "steps": [usual(json!({ "id": "third" }))] }));
    let repeated = repeat(1, is("steps.again.round", 1), inside(json!([note("say", "{{steps.say.text}}")])));
    for (steps, place, why) in [
        (json!([usual(json!({ "items": " " }))]), "steps[0].items", "is required"),
        (json!([usual(json!({ "items": [1, 2] }))]), "steps[0].items", "the path of a list"),
        (json!([usual(json!({ "items": "the lines" }))]), "steps[0].items", "is not a dotted path"),
        (json!([usual(json!({ "items": "item.lines" }))]), "steps[0]", "only by the steps inside"),
        (json!([usual(json!({ "items": "steps.say.text" }))]), "steps[0]", "an earlier step"),
        (json!([usual(json!({ "items": "secrets.LIST" }))]), "steps[0]", "a secret can stand only"),
        (inside(json!([])), "steps[0].steps", "a step to run for each item"),
        (inside(json!([note("say", "{{steps.say.text}}")])), "steps[0].steps[0]", "an earlier step"),
        (json!([repeated]), "steps[0].steps[0].steps[0]", "an earlier step"),
        (inside(json!([note("say", "{{steps.lines.results}}")])), "steps[0].steps[0]", "only after the list"),
        (inside(json!([checkout])), "steps[0].steps[0]", "cannot run for each item"),
        (json!([checkout, inside(json!([check]))[0]]), "steps[1].steps[0].verifies", "after the list"),
        (inside(json!([third])), "steps[0].steps[0].steps[0]", "at most 2 deep"),
        (json!([usual(json!({})), note("end", "{{item.sku}}")]), "steps[1]", "only by the steps inside"),
        (
            json!([usual(json!({})), note("end", "{{steps.say.text}}")]),
            "steps[1]",
            "steps.lines.results.*.say",
        ),
    ] {
        let template = json!({ "name": "Wrong", "teamId": app.cast.team, "steps": steps });
        let refusal = app.lead().post("/api/v1/workflow-templates", template);
        assert!(
            refusal.status == 400 && refusal.text.contains(place) && refusal.text.contains(why),
            "{why}: {}",
            refusal.text
        );
    }
}

#[test]
fn the_events_of_a_batch_and_their_lines_are_gone_through() {
    let app = TestApp::start();
    let (recorder, endpoint) = (app.recorder(), app.event_endpoint(json!({})));
    let lines =
        each("item.payload.lines", json!([posting(&recorder, "{{steps.events.item.payload.n}} {{item}}")]));
    let template =
        app.template(json!({ "steps": [with(each("batch", json!([lines])), json!({ "id": "events" }))] }));
    app.on_event(&endpoint, json!({}), json!({ "templateId": template, "batchSeconds": 60 }));
    for (n, lines) in [(1, json!(["a", "b"])), (2, json!(["c"]))] {
        endpoint.emit(json!({ "type": "order", "n": n, "lines": lines })).is(202);
    }

    app.advance(MINUTE);
    block_on(app.engine.release_held()).unwrap();

    assert_succeeded(&app.only_run());
    assert_eq!(posted(&recorder), ["1 a", "1 b", "2 c"]);
}
