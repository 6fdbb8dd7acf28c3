//! What steps read as `batch`.

use sluicegate::domain::placeholder::{Escaping, Scope, Text};
use sluicegate::domain::time::Timestamp;

use super::*;
use crate::support::mailpit::Mailpit;

#[test]
fn each_item_has_the_roots_of_one_event_and_the_run_has_those_of_the_first() {
    let app = TestApp::start();
    let receiver = app.recorder();
    let body =
        json!({ "first": "{{payload.id}}", "count": "{{batch | count | json}}", "all": "{{batch | json}}" });
    let for_one = with(receiver.step("one"), json!({ "body": { "id": "{{item.payload.id}}" } }));
    let steps = json!([
        with(receiver.step("all"), json!({ "body": body })),
        { "id": "each", "kind": "control.each", "items": "batch", "steps": [for_one] },
        app.script("cat", json!({})),
    ]);
    let digest = Digest::at(&app, json!({}), steps, json!({}));
    digest.gather(&app, "a");
    after(&app, MINUTE);
    let arrived_at = app.clock.now();
    digest.event("b", json!({})).header("X-Desk", "north").send().is(202);
    after(&app, HOUR);

    let calls = receiver.calls();
    let (sent, second) = (&calls[0].body, &calls[0].body["all"][1]);
    assert_eq!([&sent["first"], &sent["count"]], [&json!("a"), &json!(2)]);
    assert_eq!(second["payload"], json!({ "type": "ticket", "id": "b" }));
    assert_eq!([&second["event"], &second["headers"]["x-desk"]], ["ticket", "north"]);
    assert_eq!(second["receivedAt"], json!(arrived_at));
    assert_eq!([&calls[1].body["id"], &calls[2].body["id"]], ["a", "b"]);
    assert!(app.run_log(&id(&app.runs()[0])).contains(r#""payload":{"type":"ticket","id":"b"}"#));

    app.change_automation(&digest.automation, json!({ "batchSeconds": 0 }));
    digest.event("c", json!({})).send().is(202);
    app.settle();
    assert_eq!(column(&receiver.calls()[3].body["all"], "eventId"), json!(["c"]));
}

#[test]
fn a_triggers_own_member_called_batch_stands_until_the_trigger_gathers() {
    let app = TestApp::start();
    let trigger = app.trigger(&app.service(json!({})), json!({}));
    let automation = id(&app.admin().items("/api/v1/automations")[0]);
    let template = app.template(json!({ "steps": [note("count", "{{batch | count}}")] }));
    app.change_automation(&automation, json!({ "templateId": template }));
    trigger.generic(r#"{"batch": [1, 2, 3]}"#).send().is(202);
    app.settle();

    app.change_automation(&automation, json!({ "batchSeconds": 60 }));
    trigger.generic(r#"{"batch": [4, 5, 6]}"#).send().is(202);

    assert_eq!(after(&app, MINUTE), ["3", "1"]);
}

#[test]
#[ignore = "needs Mailpit"]
fn a_mailed_digest_accounts_for_every_event() {
    let (app, mailpit) = (TestApp::start(), Mailpit::start());
    app.connect("smtp", mailpit.config());
    app.set("grants.mailRecipients", json!(["*"]));
    let mail = |id: &str, body: &str| json!({ "id": id, "kind": "email", "to": "desk@example.com", "subject": id, "body": body });
    let line = note("line", r#"{{item.payload.text | default: "No text"}} #{{item.payload.id}}"#);
    let steps = json!([
        { "id": "lines", "kind": "control.each", "items": "batch", "steps": [line] },
        mail("lined", r#"{{steps.lines.results.*.line.text | join: "\n"}}"#),
        mail("titled", r#"{{batch.*.payload.title | join: "\n"}}"#),
    ]);
    let digest = Digest::at(&app, json!({}), steps, json!({}));
    let long = "word ".repeat(5000);
    digest.event("a", json!({ "text": long, "title": "Export" })).send().is(202);
    digest.event("b", json!({ "text": long, "title": null })).send().is(202);
    digest.gather(&app, "c");

    after(&app, HOUR * 2);

    let letters = mailpit.letters();
    let lines = |subject: &str| {
        let letter = letters.iter().find(|letter| letter.parsed["Subject"] == subject).unwrap();
        Vec::from_iter(text(&letter.parsed["Text"]).lines().map(str::to_owned))
    };
    assert_eq!(lines("lined"), [format!("{long} #a"), format!("{long} #b"), "No text #c".to_owned()]);
    assert_eq!(lines("titled"), ["Export", "(2 events without title)"]);
}

#[test]
fn a_list_that_is_cut_for_a_reader_says_how_many_items_are_left_out() {
    let keys = json!({ "batch": vec![json!({ "title": "é".repeat(99) }); 400] });
    let scope = Scope::of_occurrence(&keys, &Value::Null, Timestamp::from_seconds(0));
    let render = |typed: &str, landing| typed.parse::<Text>().unwrap().render(&scope, landing).unwrap();

    let titles = r#"{{batch.*.title | join: "\n"}}"#;
    let for_chat = render(titles, Escaping::Slack);
    assert_eq!((for_chat.lines().count(), for_chat.lines().last()), (320, Some("… and 81 more")));
    for all in ["{{batch}}", "{{batch | json}}"] {
        let for_model = render(all, Escaping::Fenced);
        assert_eq!(for_model.matches("title").count(), 285);
        assert!(for_model.ends_with("\"},… and 115 more»"));
    }
    assert_eq!(render(titles, Escaping::Text).lines().count(), 400);
}

#[test]
#[ignore = "needs Mailpit"]
fn the_manuals_daily_digest_sends_one_mail() {
    let (app, mailpit) = (TestApp::start(), Mailpit::start());
    app.connect("smtp", mailpit.config());
    let endpoint = app.event_endpoint(json!({}));
    let page = include_str!("../../../docs/batches.md")
        .replace("team_…", &app.cast.team)
        .replace("ep_…", &endpoint.id);
    let blocks =
        Vec::from_iter(page.split("```json\n").skip(1).map(|block| block.split("```").next().unwrap()));
    let create = |path, body: &str| id(&app.lead().post(path, serde_json::from_str(body).unwrap()).is(201));
    let template = create("/api/v1/workflow-templates", blocks[0]);
    create("/api/v1/automations/events", &blocks[1].replace("tpl_…", &template));
    let long = "word ".repeat(8000);
    for (kind, title) in [("bug", "Größe"), ("question", long.as_str()), ("bug", "Export")] {
        endpoint.emit(json!({ "id": title.len().to_string(), "type": kind, "title": title })).is(202);
        after(&app, HOUR * 7);
    }
    assert!(mailpit.letters().is_empty());

    after(&app, HOUR * 3);

    let letters = mailpit.letters();
    let [letter] = letters.as_slice() else { panic!("{} letters", letters.len()) };
    assert_eq!(letter.parsed["Subject"], "3 new tickets");
    let lines = Vec::from_iter(text(&letter.parsed["Text"]).lines());
    assert_eq!([lines[0], lines[2]], ["- Größe", "- Export"]);
}
