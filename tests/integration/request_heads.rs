//! The roots `headers` and `query`: on every route, without credentials, and the same wherever an event is judged.

use crate::pages::tab::Tab;
use crate::support::*;

const NOTE: &str = r#"{{headers.X-Region}} {{query.env}} {{query.tag | join: "+"}}"#;

/// The same endpoint, called with this query.
fn asking(endpoint: &Endpoint, query: &str) -> Endpoint {
    let mut asked = endpoint.clone();
    asked.url = format!("{}?{query}", endpoint.url);
    asked
}

fn noting(app: &TestApp, text: &str) -> String {
    app.template(json!({ "steps": [{ "id": "note", "kind": "note", "text": text }] }))
}

fn note_of(app: &TestApp, run: &Value) -> String {
    text(&app.finished(text(run))["steps"][0]["output"]["text"]).to_owned()
}

fn is(path: &str, value: &str) -> Value {
    json!({ "path": path, "op": "is", "value": value })
}

fn send(endpoint: &Endpoint, id: &str, query: &str, region: &str) -> Value {
    let event = json!({ "type": "deploy", "id": id }).to_string();
    asking(endpoint, query).autoswe(event).header("X-Region", region).send().is(202)
}

fn test(app: &TestApp, automation: &str, sample: Value) -> Value {
    let path = format!("/api/v1/automations/{automation}/test");
    app.lead().post(&path, json!({ "sample": sample })).is(200)["items"][0].take()
}

#[test]
fn conditions_prompts_and_steps_read_them_on_every_route() {
    let app = TestApp::start();
    let (template, query) = (noting(&app, NOTE), "env=prod&tag=a&tag=b%20c");
    let condition = json!([is("headers.x-REGION", "eu"), is("query.env", "prod"), is("query.tag.*", "a")]);
    let members = json!({ "templateId": template, "condition": condition });
    let (events, imported) =
        (app.event_endpoint(json!({})), app.event_endpoint(json!({ "hook": { "id": "go", "proofs": [] } })));
    app.on_event(&events, json!({}), members.clone());
    app.on_event(&imported, json!({}), members.clone());
    let hook =
        app.hook(&app.automation(with(members, json!({ "teamId": app.cast.team, "source": "hook.call" }))));
    let trigger = app.trigger(&app.service(json!({})), json!({ "templateId": template, "template": NOTE }));

    assert_eq!(send(&events, "1", "env=dev&tag=a", "eu")["ignored"], true);
    assert_mentions(
        &app.last_delivery()["trace"][0]["reason"],
        r#"query.env: expected is "prod", found "dev""#,
    );
    for request in [
        asking(&events, query).autoswe(r#"{"type":"deploy"}"#),
        asking(&imported, query).unsigned("{}"),
        asking(&hook, query).bearer("{}"),
        asking(&app.webhook(&template), query).unsigned("{}"),
        asking(&trigger, query).generic("{}"),
    ] {
        assert!((200..300).contains(&request.header("X-Region", "eu").send().status));
    }

    let runs = app.settle();
    assert_eq!(Vec::from_iter(runs.iter().map(|run| note_of(&app, &run["id"]))), ["eu prod a+b c"; 5]);
    assert_mentions(&runs[0]["inputs"]["description"], "«eu» «prod»");
}

#[test]
fn no_credential_is_read_or_logged_and_no_value_is_cut() {
    let app = TestApp::start();
    let endpoint =
        app.event_endpoint(json!({ "scheme": "shared-secret-header", "signatureHeader": "X-Proof" }));
    let automation =
        app.on_event(&endpoint, json!({}), json!({ "templateId": noting(&app, "{{headers}} {{query}}") }));
    let (long, secret, other) = ("x".repeat(9000), &endpoint.secret, ["made", "up", "value"].join("-"));
    let request = asking(&endpoint, &format!("env=prod&api_key={other}&copy={secret}"))
        .unsigned(r#"{"type":"deploy"}"#)
        .header("X-Proof", secret)
        .header("Authorization", format!("Bearer {other}"))
        .header("Cookie", format!("session={other}"))
        .header("X-Original-URI", format!("/in?api_key={other}"))
        .header("X-Long", &long);

    let note = note_of(&app, &request.send().is(202)["runId"]);

    let delivery = app.last_delivery();
    for shown in [&note, &delivery.to_string()] {
        assert!(
            shown.contains(&long) && !shown.contains(secret.as_str()) && !shown.contains(&other),
            "{shown}"
        );
    }
    assert!(note.ends_with(r#"{"env":"prod"}"#) && !note.contains("redacted"), "{note}");
    assert_eq!(delivery["query"], json!({ "env": "prod", "api_key": "[redacted]", "copy": "[redacted]" }));
    assert!(
        app.member().get(&format!("/api/v1/deliveries/{}", id(&delivery))).is(200).get("query").is_none()
    );
    let page = Tab::of(&app, "lead@example.com").open(&format!("/deliveries/{}", id(&delivery)));
    assert!(page.texts(".headers dd").contains(&"prod".to_owned()));

    for path in ["headers.Authorization", "headers.x-proof", "query.token"] {
        let changed = app.lead().patch(
            &format!("/api/v1/automations/events/{automation}"),
            json!({ "condition": is(path, "x") }),
        );
        assert_mentions(&changed.refuses(400, "INVALID_FILTERS")["detail"], "credentials are taken out");
    }
}

#[test]
fn a_held_event_a_replay_run_again_the_backtest_and_the_tester_read_what_the_call_had() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "idPointer": "/id" }));
    let members = json!({ "templateId": noting(&app, NOTE), "condition": is("query.env", "prod"), "cooldownMinutes": 30 });
    let automation = app.on_event(&endpoint, json!({}), members);
    let first = send(&endpoint, "1", "env=prod&tag=a", "eu");
    let held = send(&endpoint, "2", "env=prod&tag=b", "us");
    let filtered = send(&endpoint, "3", "env=dev&tag=c", "ap");
    assert_eq!((note_of(&app, &first["runId"]).as_str(), &held["outcome"]), ("eu prod a", &json!("HELD")));

    app.advance(HOUR);
    let released = eventually("the release", || {
        Some(app.decision(&held["decisionId"])["runId"].take()).filter(Value::is_string)
    });
    assert_eq!(note_of(&app, &released), "us prod b");
    let again = app.steer(text(&first["runId"]), "run-again").json;
    assert_eq!(note_of(&app, &again["runId"]), "eu prod a");

    let change = json!({ "condition": is("headers.X-Region", "ap"), "cooldownMinutes": 0 });
    let tried =
        app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), change.clone()).is(200);
    assert_eq!(tried["counts"]["STARTED"], 1, "{tried}");
    app.change_automation(&automation, change);
    let replayed =
        app.lead().post(&format!("/api/v1/deliveries/{}/replay", text(&filtered["deliveryId"])), json!({}));
    assert_eq!(note_of(&app, &replayed.is(200)["items"][0]["runId"]), "ap dev c");

    let verdict = |sample| test(&app, &automation, sample)["verdict"].take();
    assert_eq!(verdict(json!({})), "CANNOT_TELL");
    assert_eq!(verdict(json!({ "headers": { "X-Region": "ap" } })), "WOULD_START");
    assert_eq!(
        verdict(json!({ "headers": { "X-Region": "eu" }, "payload": { "type": "deploy" } })),
        "NO_MATCH"
    );
    app.change_automation(&automation, json!({ "condition": is("query.env", "prod") }));
    for query in [json!("env=prod"), json!("https://gate.example.com/in?env=prod"), json!({ "env": "prod" })]
    {
        assert_eq!(verdict(json!({ "query": query })), "WOULD_START");
    }
}

#[test]
fn decide_again_reads_them_and_nothing_is_guessed_where_they_were_not_kept() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "idPointer": "/id" }));
    let members = json!({ "templateId": noting(&app, "Ran."), "cooldownMinutes": 30, "whenLimited": "drop" });
    let automation = app.on_event(&endpoint, json!({}), members);
    let retry = |sent: &Value| {
        let path =
            format!("/api/v1/automations/events/{automation}/fires/{}/retry", text(&sent["decisionId"]));
        app.lead().post(&path, json!({}))
    };
    app.change_automation(
        &automation,
        json!({ "condition": { "path": "payload.id", "op": "is_not", "value": "0" } }),
    );
    let filtered = send(&endpoint, "0", "dry=1", "eu");
    send(&endpoint, "1", "", "eu");
    let old = send(&endpoint, "2", "dry=1", "eu");
    app.settle();
    // As an earlier release stored them.
    app.database.execute("UPDATE deliveries SET query = NULL");
    app.database.execute("UPDATE decisions SET request_head = NULL");
    let new = send(&endpoint, "3", "env=prod", "eu");
    app.advance(HOUR);

    // Taken for missing, the query would pass this test.
    let change = json!({ "condition": { "path": "query.dry", "op": "is_empty" }, "cooldownMinutes": 0 });
    let tried =
        app.lead().post(&format!("/api/v1/automations/{automation}/backtest"), change.clone()).is(200);
    assert_eq!(tried["unknownEvents"], 3, "{tried}");
    app.change_automation(&automation, change);
    assert_mentions(&retry(&old).refuses(409, "NOT_RETRYABLE")["detail"], "It cannot be told");
    for (event, cause) in [(&old["decisionId"], "SUPPRESSED_COOLDOWN"), (&filtered["deliveryId"], "NOT_KEPT")]
    {
        let path = format!("/api/v1/automations/{automation}/why-not?event={}", text(event));
        let answer = app.lead().items(&path).remove(0);
        assert_mentions(&answer["finding"], "It cannot be told");
        assert_eq!(answer["cause"], cause);
    }
    app.lead()
        .post(&format!("/api/v1/deliveries/{}/replay", text(&filtered["deliveryId"])), json!({}))
        .is(200);
    assert_eq!(app.runs().len(), 1);

    assert_eq!(retry(&new).outcome(), "STARTED");
}

#[test]
fn keys_come_from_the_query_and_a_bodys_own_members_keep_their_meaning() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "typePointer": "query:event", "scopePointer": "query:host" }));
    let members = json!({ "templateId": noting(&app, "{{event}} {{scope}}") });
    let automation = app.on_event(&endpoint, json!({ "eventTypes": ["down"] }), members);
    assert_eq!(asking(&endpoint, "event=up&host=db").emit(json!({})).outcome(), "ignored");
    assert_eq!(
        note_of(&app, &asking(&endpoint, "event=down&host=db").emit(json!({})).is(202)["runId"]),
        "down db"
    );
    assert_eq!(test(&app, &automation, json!({}))["verdict"], "WOULD_START");
    let leaking = json!({ "name": "leaking", "idPointer": "query:token" });
    let refused =
        app.admin().post(&format!("/api/v1/teams/{}/event-endpoints", app.cast.team), leaking).is(400);
    assert_mentions(&refused["detail"], "holds a credential");

    let members = json!({ "templateId": noting(&app, "{{query}}|{{query.env}}|{{headers.from}}") });
    let trigger = app.trigger(&app.service(json!({})), members);
    let call = asking(&trigger, "env=prod").generic(r#"{"query":"cats","headers":{"from":"the body"}}"#);
    assert_eq!(
        note_of(&app, &call.header("From", "the call").send().is(202)["run_id"]),
        "cats|prod|the body"
    );
}

#[test]
fn a_git_hosts_delivery_has_neither() {
    let app = TestApp::start();
    let repository = app.repository();
    let refused = app.try_on_failure(&repository, json!({ "condition": is("headers.X-Region", "eu") }));
    assert_mentions(&refused.refuses(400, "INVALID_FILTERS")["detail"], "only calls to event endpoints");

    asking(&repository, "env=prod").failure(1, "main", "a").header("X-Long", "x".repeat(900)).send().is(202);

    let delivery = app.last_delivery();
    assert!(
        delivery.get("query").is_none() && text(&delivery["headers"]["x-long"]).ends_with('…'),
        "{delivery}"
    );
}
