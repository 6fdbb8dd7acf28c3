//! The one status that an event has for each automation, wherever it is read.

use super::*;

pub(super) fn delivery(app: &TestApp, id: &Value) -> Value {
    app.member().get(&format!("/api/v1/deliveries/{}", text(id))).is(200)
}

pub(super) fn decide_again(app: &TestApp, decision: &Value) -> Request {
    let automation = app.decision(decision)["automationId"].clone();
    let path = format!("/api/v1/automations/events/{}/fires/{}/retry", text(&automation), text(decision));
    app.lead().request("POST", &path, json!({}))
}

fn dropping() -> Value {
    json!({ "cooldownMinutes": 30, "whenLimited": "drop" })
}

#[test]
fn it_follows_decide_again_and_the_run_in_every_place_that_shows_it() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "idPointer": "/id" }));
    let template =
        app.template(json!({ "steps": [{ "id": "ask", "kind": "approval", "onTimeout": "fail" }] }));
    app.on_event(&endpoint, json!({}), with(dropping(), json!({ "templateId": template })));
    let send = |id: &str| endpoint.emit(json!({ "type": "order", "id": id })).is(202);
    let (first, dropped, resent) = (send("first"), send("second"), send("second"));
    assert_eq!(resent["original"]["outcome"], "SUPPRESSED_COOLDOWN");
    assert_mentions(&resent["reason"], "and no run started");
    assert_mentions(&delivery(&app, &resent["deliveryId"])["statuses"][0]["reason"], "cooldown");
    app.steer(text(&first["runId"]), "cancel").is(200);
    app.advance(HOUR);

    let started = decide_again(&app, &dropped["decisionId"]).send().is(200);

    let run = text(&started["runId"]);
    app.waiting(run, "APPROVAL");
    for (answer, result) in [(&dropped, "DECIDED"), (&resent, "DUPLICATE")] {
        let logged = delivery(&app, &answer["deliveryId"]);
        let status = &logged["statuses"][0];
        assert_eq!(json!([logged["result"], logged["outcome"]]), json!([result, "STARTED"]));
        assert_eq!(
            json!([status["decision"]["id"], status["run"]["status"]]),
            json!([started["id"], "WAITING"])
        );
        assert_eq!(column(&status["earlierDecisions"], "id"), json!([dropped["decisionId"]]));
        assert_eq!(column(&logged["trace"], "outcome"), json!(["STARTED"]));
    }
    assert_eq!(send("second")["original"]["runId"], run);
    let earlier = app.decision(&dropped["decisionId"]);
    assert_eq!(json!([earlier["retriedAs"], started["retryOf"]]), json!([started["id"], earlier["id"]]));
    assert_eq!(
        json!([earlier["outcome"], earlier["current"]["outcome"]]),
        json!(["SUPPRESSED_COOLDOWN", "STARTED"])
    );

    let (tab, logged) = (Tab::of(&app, "member@example.com"), text(&dropped["deliveryId"]));
    let page_of = |decision: &Value| format!("/admin/decisions/{}", id(decision));
    assert_eq!(tab.open(&format!("/deliveries/{logged}")).text("h1 .badge"), "Started");
    assert_eq!(tab.open(&format!("/deliveries?q={logged}")).texts("tbody .badge"), ["Started"]);
    let found = app.member().get(&format!("/api/v1/search?q={logged}")).is(200);
    assert_eq!(column(&found["deliveries"]["items"], "outcome"), json!(["STARTED"]));
    for (from, to) in [(&earlier, &started), (&started, &earlier)] {
        assert!(tab.open(&page_of(from)).attributes(".facts a", "href").contains(&page_of(to)));
        let row = tab.open(&format!("/admin/decisions?q={}", id(from)));
        assert!(row.attributes("tbody a", "href").contains(&page_of(to)));
    }

    let its_run = || delivery(&app, &dropped["deliveryId"])["statuses"][0]["run"].clone();
    app.advance_with_runs_open(DAY * 4);
    assert_eq!([&app.finished(run)["status"], &its_run()["status"]], ["TIMED_OUT"; 2]);
    app.steer(run, "resume").is(200);
    app.waiting(run, "APPROVAL");
    assert_eq!(its_run()["status"], "WAITING");
    app.steer(run, "cancel").is(200);
    app.finished(run);
    let again = app.steer(run, "run-again").json["runId"].clone();
    app.waiting(text(&again), "APPROVAL");
    app.steer(text(&again), "approve").is(200);
    app.finished(text(&again));
    assert_eq!(json!([its_run()["id"], its_run()["status"]]), json!([again, "SUCCESS"]));
}

#[test]
fn it_follows_a_release_and_both_ends_of_superseding_name_each_other() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "idPointer": "/id" }));
    app.on_event(&endpoint, json!({}), json!({ "cooldownMinutes": 30, "whenLimited": "latest" }));
    let [_, older, newer, resent] =
        ["1", "2", "3", "3"].map(|id| endpoint.emit(json!({ "type": "order", "id": id })).is(202));
    let now =
        || [&older, &newer, &resent].map(|answer| delivery(&app, &answer["deliveryId"])["outcome"].clone());
    assert_eq!(now(), ["SUPERSEDED", "HELD", "HELD"]);

    app.advance(HOUR);
    block_on(app.engine.release_held()).unwrap();

    assert_eq!(now(), ["SUPERSEDED", "STARTED", "STARTED"]);
    assert_eq!(app.decision(&older["decisionId"])["supersededBy"], newer["decisionId"]);
    assert_eq!(app.decision(&newer["decisionId"])["supersedes"], json!([older["decisionId"]]));
}

#[test]
fn an_automation_that_matched_and_is_off_says_more_than_one_that_did_not_match() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let other = app.on_event(&endpoint, json!({ "eventTypes": ["e.*"] }), json!({}));
    let off = app.on_event(&endpoint, json!({ "eventTypes": ["d.*"] }), json!({ "enabled": false }));
    let listed =
        |query: &str| column(&app.member().items(&format!("/api/v1/deliveries?{query}")).into(), "id");

    let answer = endpoint.emit(json!({ "type": "d.x" })).is(202);
    for number in 0..3 {
        endpoint.emit(json!({ "type": "e.x", "number": number })).is(202);
    }

    assert_eq!(json!([answer["ignored"], answer["result"]]), json!([true, "DISABLED"]));
    assert_mentions(&answer["reason"], "is off");
    let only = json!([answer["deliveryId"]]);
    assert_eq!([listed("result=DISABLED"), listed("result=FILTERED")], [only.clone(), json!([])]);
    assert_eq!(listed(&format!("result=FILTERED&automationId={other}&limit=1")), only);

    app.change_automation(&off, json!({ "enabled": true }));
    replay(&app, &answer["deliveryId"]).is(200);

    assert_eq!(listed("result=DISABLED"), json!([]));
    let statuses = &delivery(&app, &answer["deliveryId"])["statuses"];
    assert_eq!(column(statuses, "result"), json!(["FILTERED", "DECIDED"]));
}

#[test]
fn each_event_of_a_group_has_its_own_and_the_answer_leads_with_the_furthest() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "itemsPointer": "/events", "idPointer": "/id" }));
    let automation = app.on_event(&endpoint, json!({ "eventTypes": ["a", "b"] }), dropping());
    let send = |events: &[(&str, &str)]| {
        let events = Vec::from_iter(events.iter().map(|(id, kind)| json!({ "id": id, "type": kind })));
        endpoint.emit(json!({ "events": events })).is(202)
    };
    send(&[("1", "a")]);

    let answer = send(&[("1", "a"), ("2", "a"), ("3", "c"), ("3", "d"), ("4", "b")]);

    let results = json!(["DUPLICATE", "DECIDED", "FILTERED", "FILTERED", "DECIDED"]);
    let statuses = || delivery(&app, &answer["deliveryId"])["statuses"].clone();
    assert_eq!(json!([answer["eventId"], answer["outcome"]]), json!(["4", "STARTED"]));
    assert_eq!(
        [column(&answer["items"], "result"), column(&statuses(), "result")],
        [results.clone(), results]
    );
    assert_mentions(&answer["items"][3]["reason"], "found d");
    assert_eq!(column(&statuses(), "eventNth"), json!([0, 0, 0, 1, 0]));
    let page =
        Tab::of(&app, "member@example.com").open(&format!("/deliveries/{}", text(&answer["deliveryId"])));
    assert_eq!(page.texts("h1 .badge"), ["1 started", "1 cooldown", "1 duplicate", "2 filtered"]);
    assert_eq!(page.attributes("#path .tag", "title"), ["4", "2", "1", "3", "3"]);
    assert!(page.texts("#path .tag")[4].starts_with('d'));

    app.change_automation(
        &automation,
        json!({ "filters": { "endpointId": endpoint.id, "eventTypes": ["a", "b", "d"] } }),
    );
    replay(&app, &answer["deliveryId"]).is(200);

    let outcomes = json!(["STARTED", "SUPPRESSED_COOLDOWN", null, "STARTED", "STARTED"]);
    assert_eq!(column(&statuses(), "outcome"), outcomes);
    assert_eq!(app.settle().len(), 3);
}

#[test]
fn refusals_that_share_a_ledger_row_keep_their_own() {
    let app = TestApp::start();
    let schema =
        json!({ "type": "object", "properties": { "count": { "type": "integer" } }, "required": ["count"] });
    let template = app.template(json!({ "inputSchema": schema }));
    let webhook = app.webhook(&template);
    let [first, second] = ["one", "two"].map(|word| {
        webhook.unsigned(json!({ "count": word }).to_string()).send().refuses(400, "INVALID_INPUTS");
        app.last_delivery()["id"].clone()
    });
    assert_eq!(app.decisions().len(), 1);

    replay(&app, &first).is(200);

    let [first, second] = [first, second].map(|id| delivery(&app, &id)["statuses"][0].clone());
    assert_eq!(first["decision"]["id"], app.decisions()[0]["id"]);
    assert_eq!(json!([second["outcome"], second["decision"]]), json!(["FAILED_TO_START", null]));
    assert_mentions(&second["reason"], "two");
}
