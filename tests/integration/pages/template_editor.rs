//! Building a template in the editor, with plain forms.

use super::tab::Tab;
use super::template_form::Editor;
use crate::support::*;

const NEW: &str = "/templates/new";

fn grant_everything(app: &TestApp) {
    let command = json!({ "name": "deploy", "argv": ["/bin/true"], "teamIds": [app.cast.team] });
    app.admin().post("/api/v1/commands", command).is(201);
    app.set("grants.slackChannels", json!(["#deploys"]));
    let secret = json!({ "name": "TOKEN", "origin": "https://example.com", "value": "not-a-real-one" });
    assert!(app.lead().post(&format!("/api/v1/teams/{}/secrets", app.cast.team), secret).status < 300);
}

fn note(id: &str) -> Value {
    json!({ "id": id, "kind": "note", "text": id })
}

fn fork(id: &str, taken: Value, otherwise: Value) -> Value {
    let test = json!({ "and": [{ "path": "payload.live", "op": "is_checked" }] });
    let paths =
        json!([{ "name": "Live", "if": test, "steps": taken }, { "name": "Else", "steps": otherwise }]);
    json!({ "id": id, "kind": "control.paths", "paths": paths })
}

/// Every kind, with each of its members.
fn every_kind() -> Value {
    let tool = json!({
        "id": "ticket", "kind": "http", "description": "Files a ticket", "arguments": { "title": "Its title" },
        "url": "https://example.com/tickets", "headers": { "Authorization": "Bearer {{secrets.TOKEN}}" },
        "body": { "fields": { "title": "{{args.title}}", "labels": ["ci"] } }, "produces": { "entity": "{{args.title}}" },
    });
    let taken = json!([
        { "id": "ask", "kind": "approval", "approvers": ["member@example.com", "admin@example.com", "lead@example.com"],
          "message": "Ship it?", "timeoutSeconds": 5400, "onTimeout": "fail" },
        { "id": "ship", "kind": "command", "command": "deploy", "input": "{{steps.ask.by}}", "maxCostUsd": 2.5,
          "costPointer": "/cost", "produces": { "commit": "{{payload.sha}}", "rows": 3, "document": true } },
        { "id": "tell", "kind": "slack.message", "channel": "#deploys", "text": "Shipped", "threadTs": "{{payload.ts}}" },
    ]);
    let otherwise = json!([
        { "id": "rest", "kind": "control.wait", "seconds": 90 },
        { "id": "mail", "kind": "email", "to": "lead@example.com", "subject": "Not live", "body": "",
          "if": { "path": "steps.think.summary", "op": "contains", "value": "urgent" } },
    ]);
    json!([
        { "id": "think", "kind": "ai", "instructions": "Sum up\n{{payload}}", "provider": "openai", "model": "small",
          "maxCostUsd": 0.05, "maxTokens": 500, "tools": [tool] },
        fork("route", taken, otherwise),
    ])
}

pub fn template_of_every_kind(app: &TestApp) -> String {
    grant_everything(app);
    app.template(json!({ "steps": every_kind() }))
}

#[test]
fn a_branching_template_of_every_kind_is_built_without_json() {
    let app = TestApp::start();
    grant_everything(&app);
    let mut editor = Editor::open(&app, "lead@example.com", NEW);
    let (tool, live, other) = ("steps.0.tools.0", "steps.1.paths.0", "steps.1.paths.1");
    let on = |path: &str, place: usize| format!("{path}.steps.{place}");

    editor.fill("", &[("name", "Release")]).press("add-step steps ai");
    editor
        .fill("steps.0", &[("instructions", "Sum up"), ("maxCostUsd", "$0.50")])
        .press("add-step steps.0.tools http");
    for list in ["arguments", "body", "body"] {
        editor.add_row(&format!("{tool}.{list}"));
    }
    editor.fill(
        tool,
        &[("description", "Files a ticket"), ("url", " https://example.com/t "), ("produces.rows", "1")],
    );
    editor.fill(tool, &[("arguments.0.name", "title"), ("arguments.0.value", "Its title")]);
    editor.fill(tool, &[("body.0.name", "fields.labels.0"), ("body.0.value", "{{args.title}}")]);
    editor.fill(tool, &[("body.1.name", "size"), ("body.1.type", "number"), ("body.1.value", "2")]);
    editor.press("add-step steps control.paths");
    editor.fill(
        live,
        &[("name", "Live"), ("if.0.left", "payload.size"), ("if.0.op", "gt"), ("if.0.value", "3")],
    );
    for (path, kind) in [
        (live, "approval"),
        (live, "command"),
        (live, "slack.message"),
        (other, "control.wait"),
        (other, "email"),
    ] {
        editor.press(&format!("add-step {path}.steps {kind}"));
    }
    editor.add_row(&format!("{}.if", on(other, 1)));
    editor.fill(
        &on(live, 0),
        &[("approvers", "member@example.com"), ("timeoutSeconds", "1.5"), ("timeoutSeconds.unit", "3600")],
    );
    editor.fill(&on(live, 1), &[("command", "deploy")]);
    editor.fill(&on(live, 2), &[("channel", "#deploys"), ("text", "One\r\ntwo")]);
    editor.fill(
        &on(other, 1),
        &[
            ("to", "lead@example.com"),
            ("subject", "No"),
            ("if.0.left", "steps.ai.summary"),
            ("if.0.op", "exists"),
        ],
    );

    let tool = json!({
        "id": "http", "kind": "http", "method": "POST", "url": "https://example.com/t", "produces": { "rows": 1 },
        "body": { "fields": { "labels": ["{{args.title}}"] }, "size": 2 },
        "description": "Files a ticket", "arguments": { "title": "Its title" },
    });
    let paths = json!([
        { "name": "Live", "if": { "and": [{ "path": "payload.size", "op": "gt", "value": 3 }] }, "steps": [
            { "id": "approval", "kind": "approval", "approvers": ["member@example.com"], "timeoutSeconds": 5400, "onTimeout": "reject" },
            { "id": "command", "kind": "command", "command": "deploy" },
            { "id": "slack", "kind": "slack.message", "channel": "#deploys", "text": "One\ntwo" },
        ] },
        { "name": "Otherwise", "steps": [
            { "id": "wait", "kind": "control.wait", "seconds": 300 },
            { "id": "email", "kind": "email", "to": "lead@example.com", "subject": "No", "body": "",
              "if": { "and": [{ "path": "steps.ai.summary", "op": "exists" }] } },
        ] },
    ]);
    let expected = json!([
        { "id": "ai", "kind": "ai", "instructions": "Sum up", "maxCostUsd": 0.5, "maxTokens": 32000, "tools": [tool] },
        { "id": "paths", "kind": "control.paths", "paths": paths },
    ]);
    assert_eq!(editor.save(&app)["steps"], expected);
}

#[test]
fn steps_are_reordered_moved_between_paths_and_removed() {
    let app = TestApp::start();
    let steps = json!([note("a"), fork("f", json!([note("b")]), json!([note("c")])), note("d")]);
    let mut editor = Editor::of(&app, &app.template(json!({ "steps": steps })));

    editor.press("up steps.2").press("up steps.0").press("down steps.0");
    editor
        .fill("steps.0", &[("text", "typed"), ("destination", "steps.1.paths.0.steps")])
        .press("move steps.0");
    editor.press("up steps.1.paths.0.steps.1").answered("removeRow", "steps.1.paths.1.steps.0", 200);

    let moved = with(note("a"), json!({ "text": "typed" }));
    assert_eq!(
        editor.save(&app)["steps"],
        json!([note("d"), fork("f", json!([moved, note("b")]), json!([]))])
    );
    editor.press("add-path steps.1");
    assert_eq!(editor.page.texts(".path-card .gist b"), ["Live", "Path", "Else"]);
}

#[test]
fn paths_nest_three_deep_and_no_deeper() {
    let app = TestApp::start();
    let nested = ["c", "b", "a"].iter().fold(json!([]), |inside, id| json!([fork(id, inside, json!([]))]));
    let steps = json!([nested[0], fork("loose", json!([]), json!([]))]);
    let editor = Editor::of(&app, &app.template(json!({ "steps": steps })));

    let (second, third) =
        ("steps.0.paths.0.steps.0.paths.0.steps", "steps.0.paths.0.steps.0.paths.0.steps.0.paths.0.steps");
    let buttons = editor.page.attributes("button[name=press]", "value");
    let offers = |list: &str, kind: &str| buttons.contains(&format!("add-step {list} {kind}"));
    assert!(offers(second, "control.paths") && offers(third, "note") && !offers(third, "control.paths"));
    let places = editor.page.attributes("[name='steps.1.destination'] option", "value");
    assert!(
        places.iter().any(|list| list == second)
            && places.iter().all(|list| list != third && !list.starts_with("steps.1"))
    );
}

#[test]
fn opening_and_saving_changes_nothing() {
    let app = TestApp::start();
    template_of_every_kind(&app);
    let odd = json!([
        { "id": "a", "kind": "email", "to": " lead@example.com", "subject": "Two\nlines ", "body": "\n\ra\u{0}b " },
        { "id": "b", "kind": "command", "command": " $agent", "workspace": "", "input": " ", "produces": {} },
        { "id": "c", "kind": "http", "url": "https://example.com ", "headers": { "X-A": " padded", "X-B": "" },
          "body": { "a.b": null, "c": [] }, "maxCostUsd": 0.000001, "produces": { "commit": "", "rows": 0 } },
        { "id": "d", "kind": "approval", "message": "", "if": { "or": [
            { "left": "{{inputs.description}}", "op": "is", "right": "{{run.id}}" },
            { "and": [{ "or": [{ "pointer": "/a", "op": "in", "value": [1, "a, b"] }] }] },
        ] } },
    ]);
    app.template(json!({ "steps": odd }));

    let templates = app.admin().items("/api/v1/workflow-templates");
    assert!(templates.len() >= 6, "the built-in templates are among them");
    let mut editor = Editor::open(&app, "admin@example.com", NEW);
    for before in templates {
        editor.turn_to(&id(&before));
        assert_eq!(editor.save(&app), before);
        assert_eq!(editor.press("up steps.0").save(&app), before, "after a redraw");
    }
}

#[test]
fn a_kept_value_gives_way_to_what_is_typed_over_it() {
    let app = TestApp::start();
    let step =
        json!({ "id": "a", "kind": "email", "to": " lead@example.com", "subject": " Old ", "body": "" });
    let mut editor = Editor::of(&app, &app.template(json!({ "steps": [step] })));

    let saved = editor.fill("steps.0", &[("subject", "New")]).save(&app);

    assert_eq!(saved["steps"], json!([with(step, json!({ "subject": "New" }))]));
}

#[test]
fn a_body_goes_to_json_and_back_unless_fields_would_change_it() {
    let app = TestApp::start();
    let step = json!({ "id": "a", "kind": "http", "url": "https://example.com", "body": { "n": 1 } });
    let mut editor = Editor::of(&app, &app.template(json!({ "steps": [step] })));
    let switch = "switch-body steps.0.body";

    editor.press(switch).fill("steps.0", &[("body.json", r#"{"n": null}"#)]).answered("press", switch, 422);
    assert_eq!(editor.page.attributes("[aria-invalid=true]", "name"), ["steps.0.body.json"]);
    editor.fill("steps.0", &[("body.json", r#"{"a": {"live": true}}"#)]).press(switch);

    let saved = editor.fill("steps.0", &[("body.0.value", " False ")]).save(&app);
    assert_eq!(saved["steps"][0]["body"], json!({ "a": { "live": false } }));
}

#[test]
fn a_form_a_text_and_basic_auth_are_chosen_without_json() {
    let app = TestApp::start();
    grant_everything(&app);
    let step = json!({ "id": "a", "kind": "http", "url": "https://example.com", "body": { "n": 1 } });
    let template = app.template(json!({ "steps": [step] }));
    let mut editor = Editor::of(&app, &template);

    editor
        .press("body-type steps.0.body Form")
        .fill("steps.0", &[("basicAuth.username", "{{secrets.TOKEN}}")]);
    let form = json!({ "Content-Type": "application/x-www-form-urlencoded" });
    let signed_in = with(step, json!({ "method": "POST", "basicAuth": { "username": "{{secrets.TOKEN}}" } }));
    assert_eq!(editor.save(&app)["steps"][0], with(signed_in.clone(), json!({ "headers": form })));

    let mut editor = Editor::of(&app, &template);
    let saved = editor.press("body-type steps.0.body Text").save(&app);
    let text = json!({ "headers": { "Content-Type": "text/plain; charset=utf-8" }, "body": "n: 1" });
    assert_eq!(saved["steps"][0], with(signed_in, text));

    let mut editor = Editor::of(&app, &template);
    editor.fill("steps.0", &[("body.text", "{{payload | json}}")]).press("body-type steps.0.body JSON");
    assert_eq!(editor.save(&app)["steps"][0]["body"], "{{payload | json}}");
}

#[test]
fn a_refusal_lands_on_its_control_and_keeps_what_was_typed() {
    let app = TestApp::start();
    let template = template_of_every_kind(&app);
    let (tool, live, other) = ("steps.0.tools.0", "steps.1.paths.0", "steps.1.paths.1");

    let mut editor = Editor::of(&app, &template);
    for (row, member, typed, words) in [
        (live, "steps.2.channel", "#random", "not granted"),
        (live, "steps.2.channel", " ", "must not be empty"),
        (live, "steps.2.text", "{{steps.rest.until}}", "earlier step"),
        (live, "steps.2.threadTs", "{{secrets.TOKEN}}", "only in an http step"),
        (live, "steps.1.workspace", "nowhere", "workspace"),
        (live, "steps.1.id", "think", "already called"),
        (live, "steps.1.produces.commit", "{{oops", "never closed"),
        (live, "steps.0.timeoutSeconds", "99999", "30 days"),
        (live, "if.0.left", "steps.ship.stdout", "earlier step"),
        (other, "name", "Live", "already called"),
        (other, "steps.1.to", "stranger@example.org", "not granted"),
        (other, "steps.1.if.0.left", "run.colour", "not known of a run"),
        (tool, "description", "", "1 to 1000"),
        (tool, "url", "example.com", "http://"),
        (tool, "headers.0.name", "Host", "set by the client"),
        (tool, "headers.0.value", "{{secrets.OTHER}}", "no secret called"),
        (tool, "body.0.value", "{{args.name}}", "not an argument"),
        (tool, "body.1.value", "{{a b}}", "not a dotted path"),
        (tool, "maxCostUsd", "plenty", "amount of dollars"),
    ] {
        let name = format!("{row}.{member}");
        editor.turn_to(&template);
        // With the order changed, a step's place is no longer its number.
        editor.press("up steps.1.paths.0.steps.2").fill(row, &[(member, typed)]).answered("do", "save", 422);

        let page = &editor.page;
        assert_eq!(
            page.attributes("[aria-invalid=true]", "name"),
            [name.as_str()],
            "{}",
            page.text("[role=alert]")
        );
        assert!(
            page.text(".field-error").to_lowercase().contains(words),
            "{name}: {}",
            page.text(".field-error")
        );
        assert_eq!(page.texts("details:not([open]) [aria-invalid]"), [""; 0], "{name} is folded away");
        assert_eq!(page.form(&editor.action).value(&name), Some(typed));
    }
}

#[test]
fn the_picker_offers_what_that_control_can_read() {
    let app = TestApp::start();
    let mut editor = Editor::of(&app, &template_of_every_kind(&app));
    editor.press("add-input").fill("inputs[0]", &[("name", "region")]).fill("steps.0", &[("id", "renamed")]);

    let always = "inputs.region inputs.description run.url trigger.actor payload. today";
    for (control, offered, withheld) in [
        ("steps.0.instructions", "", "steps. args. secrets."),
        ("steps.0.tools.0.url", "args.title secrets.TOKEN", "steps."),
        ("steps.0.tools.0.produces.entity", "args.title", "secrets."),
        ("steps.1.paths.0.if.0.left", "steps.renamed.summary", "steps.route steps.ask"),
        ("steps.1.paths.0.steps.1.input", "steps.route.path steps.ask.by", "steps.ship steps.tell args."),
        ("steps.1.paths.1.steps.1.body", "steps.renamed.summary steps.rest.until", "steps.ask steps.ship"),
    ] {
        let offers = editor.offers(control);
        for path in always.split(' ').chain(offered.split_whitespace()) {
            assert!(offers.iter().any(|offer| offer == path), "{control} lacks {path}");
        }
        for start in withheld.split(' ') {
            assert!(!offers.iter().any(|offer| offer.starts_with(start)), "{control} offers {start}");
        }
    }
    let after_the_fork = editor.press("add-step steps note").offers("steps.2.text");
    assert!(
        ["steps.ship.json", "steps.mail.to"]
            .iter()
            .all(|path| after_the_fork.iter().any(|offer| offer == path))
    );
}

#[test]
fn a_card_says_what_it_lacks_and_offers_only_the_teams_commands() {
    let app = TestApp::start();
    let others = json!({ "name": "theirs", "argv": ["/bin/true"], "teamIds": [app.cast.other_team] });
    app.admin().post("/api/v1/commands", others).is(201);
    let mut editor = Editor::open(&app, "lead@example.com", NEW);
    editor.press("add-step steps command").press("add-step steps slack.message");

    let lacks = editor.page.text(".lacks");
    for words in [
        "No command is granted",
        "under Commands",
        "Slack integration is not connected",
        "grants.slackChannels",
    ] {
        assert!(lacks.contains(words), "{lacks}");
    }
    assert_eq!(editor.page.texts(".lacks a"), [""; 0], "a lead is not sent to an admin's pages");

    grant_everything(&app);
    editor.press("up steps.0");
    assert_eq!(editor.page.texts(".lacks .notice").len(), 1);
    assert_eq!(
        editor.page.attributes("[name='steps.0.command'] option", "value"),
        ["", "deploy", "$agent", "{{}}"]
    );
    let mut admin = Editor::open(&app, "admin@example.com", NEW);
    assert_eq!(admin.press("add-step steps email").page.attributes(".lacks a", "href"), ["/integrations"]);
}

#[test]
fn a_global_template_is_copied_into_a_team_without_its_credentials() {
    let app = TestApp::start();
    let step = json!({ "id": "a", "kind": "http", "url": "https://example.com/t0ken", "headers": { "X-Key": "t0ken" } });
    let global = json!({ "name": "Shared", "steps": [step, note("b")] });
    let global = id(&app.admin().post("/api/v1/workflow-templates", global).is(201));
    let page = Tab::of(&app, "lead@example.com").open(&format!("/templates/{global}"));
    let link = page.attributes("a[href^='/templates/new']", "href").remove(0);

    let mut editor = Editor::open(&app, "lead@example.com", &link);
    assert!(!editor.tab.get(&link).text.contains("t0ken"));
    assert_eq!(
        editor.answered("do", "save", 422).page.attributes("[aria-invalid=true]", "name"),
        ["steps.0.url"]
    );
    let copy =
        editor.fill("steps.0", &[("url", "https://example.com/own"), ("headers.0.value", "own")]).save(&app);

    assert_eq!([&copy["name"], &copy["teamId"]], ["Shared copy", app.cast.team.as_str()]);
    assert_eq!([&copy["steps"][0]["headers"], &copy["steps"][1]], [&json!({ "X-Key": "own" }), &note("b")]);
    Tab::of(&app, "outsider@example.com").get(&format!("{NEW}?from={}", id(&copy))).is(404);
}
