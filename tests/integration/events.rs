//! Event endpoints and the team automations that listen to them.

use crate::support::*;

#[test]
fn answers_come_in_their_stated_order() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "enabled": false, "idPointer": "/id", "maxBodyBytes": 1024 }));
    app.on_event(&endpoint, json!({ "eventTypes": ["order.*"] }), json!({}));
    let missing = || app.nobody().request("POST", "/api/v1/webhooks/events/ep_missing", json!({}));

    // Each call is also wrong in every later way.
    endpoint
        .unsigned(" ".repeat(1025))
        .header("x-autoswe-delivery", "1")
        .send()
        .refuses(413, "PAYLOAD_TOO_LARGE");
    assert_eq!(missing().header("x-autoswe-delivery", "1").send().is(202)["ignored"], true);
    missing().send().refuses(404, "NOT_FOUND");
    endpoint.unsigned("{").send().refuses(401, "SIGNATURE_INVALID");
    endpoint.autoswe("{").send().refuses(409, "ENDPOINT_DISABLED");
    app.lead().patch(&format!("/api/v1/endpoints/{}", endpoint.id), json!({ "enabled": true })).is(200);
    endpoint.autoswe("{").send().refuses(400, "INVALID_EVENT");
    assert_eq!(endpoint.emit(json!({ "id": "e0" })).is(202)["ignored"], true);

    let event = json!({ "id": "e1", "type": "order.line.added" });
    let started = endpoint.emit(event.clone()).is(202);
    assert_eq!((&started["eventId"], &started["decisionId"]), (&json!("e1"), &app.decisions()[0]["id"]));
    assert_eq!(endpoint.emit(event.clone()).is(202)["duplicate"], true);
    assert_eq!(endpoint.emit(json!({ "id": "e2", "type": "refund" })).is(202)["ignored"], true);

    app.admin().delete("/api/v1/settings/workflow.inboundEventsEnabled").is(200);
    endpoint.emit(event).refuses(409, "SOURCE_SWITCHED_OFF");
}

#[test]
fn pointers_give_the_subject_and_scope_and_guards_count_per_endpoint() {
    let app = TestApp::start();
    let pointers =
        json!({ "idPointer": "/id", "subjectPointer": ["/shop", "/order"], "scopePointer": "/shop" });
    let [first, second] = [(); 2].map(|()| app.event_endpoint(pointers.clone()));
    for endpoint in [&first, &first, &second] {
        app.on_event(endpoint, json!({}), json!({ "cooldownMinutes": 30 }));
    }
    let order = |id, shop, order| json!({ "type": "order", "id": id, "shop": shop, "order": order });

    let outcomes = [order(1, "a", 1), order(2, "a", 1), order(3, "a", 2), order(4, "b", 1)]
        .map(|event| first.emit(event).outcome());

    assert_eq!(outcomes, ["STARTED", "SUPPRESSED_SAME_SUBJECT", "HELD", "STARTED"]);
    assert_eq!(column(&app.last_delivery()["trace"], "result"), json!(["DECIDED", "SHADOWED"]));
    assert_eq!(second.emit(order(1, "a", 1)).outcome(), "STARTED");
}

#[test]
fn each_item_of_a_list_is_its_own_event() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "itemsPointer": "/events", "idPointer": "/id" }));
    app.on_event(&endpoint, json!({ "eventTypes": ["wanted"] }), json!({}));
    let events = [("1", "other"), ("2", "wanted"), ("2", "wanted")]
        .map(|(id, kind)| json!({ "id": id, "type": kind }));

    let items = &endpoint.emit(json!({ "events": events })).is(202)["items"];

    assert_eq!(column(items, "eventId"), json!(["1", "2", "2"]));
    assert_eq!(
        json!([items[0]["ignored"], items[1]["outcome"], items[2]["duplicate"]]),
        json!([true, "STARTED", true])
    );
    assert_eq!(endpoint.emit(json!({ "events": [] })).outcome(), "ignored");
}

#[test]
fn an_alertmanager_group_decides_each_alert_once() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "alertmanager" }));
    // With the limits it is given by default, which must not let one alert silence another.
    app.automation(json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": { "endpointId": endpoint.id } }));
    let post = |status: &str, alerts: u32| {
        let alert = |n| json!({ "status": status, "fingerprint": format!("f{n}"), "startsAt": "2026-03-10T11:00:00Z", "endsAt": alerts });
        let group =
            json!({ "version": "4", "status": status, "alerts": Vec::from_iter((1..=alerts).map(alert)) });
        column(&endpoint.bearer(group.to_string()).send().is(202)["items"], "outcome")
    };

    assert_eq!(post("firing", 3), json!(["STARTED", "STARTED", "STARTED"]));
    assert_eq!(post("firing", 4), json!([null, null, null, "STARTED"]));
    assert_eq!(app.decisions().len(), 4);
    assert_eq!(post("resolved", 2), json!(["STARTED", "STARTED"]));
}

#[test]
fn cloudevents_need_their_attributes_in_every_mode() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "preset": "cloudevents" }));
    app.on_event(&endpoint, json!({}), json!({}));
    let event =
        |source| json!({ "specversion": "1.0", "id": "1", "source": source, "type": "com.example.order" });
    let send =
        |mode: &str, body: Value| endpoint.bearer(body.to_string()).header("content-type", mode).send();

    let outcomes =
        ["/a", "/a", "/b"].map(|source| send("application/cloudevents+json", event(source)).outcome());
    assert_eq!(outcomes, ["STARTED", "duplicate", "STARTED"]);
    send("application/cloudevents+json", json!({ "type": "com.example.order" }))
        .refuses(400, "INVALID_EVENT");
    assert_eq!(send("application/cloudevents-batch+json", json!([event("/c")])).outcome(), "STARTED");
    endpoint.bearer("{}").header("ce-specversion", "1.0").send().refuses(400, "INVALID_EVENT");
}

#[test]
fn mapped_fields_fill_inputs_and_must_fit_the_template() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let schema =
        json!({ "type": "object", "properties": { "total": { "type": "integer" } }, "required": ["total"] });
    let template = app.template(json!({ "inputSchema": schema }));
    let mapping = |fields: Value| {
        let filters = json!({ "endpointId": endpoint.id, "fields": fields });
        app.try_automation(json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": filters, "templateId": template }))
    };

    mapping(json!({})).refuses(400, "INVALID_INPUTS");
    mapping(json!({ "total": "/total", "colour": "/colour" })).refuses(400, "INVALID_INPUTS");
    mapping(json!({ "total": "/total", "connectionId": "/repository" })).refuses(400, "INVALID_FILTERS");
    mapping(json!({ "total": "/order/total", "description": "/order/a~1b" })).is(201);

    assert_eq!(endpoint.emit(json!({ "type": "order" })).outcome(), "FAILED_TO_START");
    assert_eq!(
        endpoint.emit(json!({ "type": "order", "order": { "total": "lots" } })).outcome(),
        "FAILED_TO_START"
    );
    endpoint.emit(json!({ "type": "order", "order": { "total": 42, "a/b": "Rush" } })).is(202);
    let run = app.only_run();
    assert_eq!(
        json!([run["inputs"]["total"], run["inputs"]["description"], run["connectionId"]]),
        json!([42, "Rush", null])
    );
}

#[test]
fn a_condition_explains_itself_and_the_tester_agrees() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({}));
    let condition = json!({ "or": [
        { "path": "payload.total", "op": "gt", "value": 100 },
        { "path": "payload.tier", "op": "in", "value": ["gold"] },
    ] });
    let filters = json!({ "match": [{ "pointer": "/live", "op": "eq", "value": true }] });
    let automation = app.on_event(&endpoint, filters, json!({ "condition": condition }));

    for (members, ruled_out_by) in [
        (json!({ "total": 101 }), None),
        (json!({ "total": 5, "tier": "gold" }), None),
        (json!({ "total": 37 }), Some("37")),
        (json!({ "total": "lots" }), Some("lots")),
        (json!({}), Some("total")),
        (json!({ "total": 101, "live": "true" }), Some("live")),
    ] {
        let event = with(json!({ "type": "order", "live": true }), members);
        let sample = json!({ "sample": { "payload": event } });
        let trial =
            &app.member().post(&format!("/api/v1/automations/{automation}/test"), sample).is(200)["items"][0];
        assert_eq!(endpoint.emit(event).outcome(), ruled_out_by.map_or("STARTED", |_| "ignored"));
        let entry = &app.last_delivery()["trace"][0];
        assert_eq!(
            (&trial["matches"], &trial["clauses"]),
            (&json!(ruled_out_by.is_none()), &entry["clauses"])
        );
        ruled_out_by.inspect(|cause| assert_mentions(&entry["reason"], cause));
    }
    assert_eq!(app.decisions().len(), 2);
}

#[test]
fn a_team_cannot_listen_to_anothers_endpoint() {
    let app = TestApp::start();
    let theirs = app.endpoint(
        &format!("/api/v1/teams/{}/event-endpoints", app.cast.other_team),
        json!({ "name": "Theirs" }),
    );
    let listener =
        json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": { "endpointId": theirs.id } });
    app.try_automation(listener).refuses(400, "INVALID_FILTERS");
}

#[test]
fn a_target_repository_must_stay_reachable_and_its_owners_switch_and_budget_bind() {
    let app = TestApp::start();
    let (endpoint, owner) = (app.event_endpoint(json!({})), &app.cast.other_team);
    let theirs = app.endpoint(
        "/api/v1/connections",
        json!({ "teamId": owner, "url": "https://github.com/example/theirs" }),
    );
    let (connection, team) = (format!("/api/v1/connections/{}", theirs.id), &app.cast.team);
    let share = || app.outsider().post(&format!("{connection}/shares"), json!({ "teamId": team })).is(201);
    let emit = |n: u32| endpoint.emit(json!({ "type": "tick", "n": n })).outcome();

    let target = json!({ "targetConnectionId": theirs.id });
    let unshared = app.try_automation(with(json!({ "teamId": team, "source": "manual" }), target.clone()));
    unshared.refuses(400, "TARGET_REPOSITORY_NOT_REACHABLE");
    share();
    let automation = app.on_event(&endpoint, json!({}), target);
    assert_eq!(emit(1), "STARTED");
    assert_eq!(app.only_run()["connectionId"], theirs.id);
    assert_eq!(app.decisions()[0]["ownerKey"], format!("@endpoint/{}", endpoint.id));
    assert_eq!(app.outsider().items("/api/v1/decisions").len(), 0);

    app.outsider().delete(&format!("{connection}/shares/{team}")).is(204);
    assert_eq!(emit(2), "FAILED_TO_START");
    share();
    app.outsider().patch(&connection, json!({ "active": false })).is(200);
    assert_eq!(emit(3), "FAILED_TO_START");

    let spent =
        app.admin().post("/api/v1/organizations", json!({ "name": "Spent", "monthlyBudgetUsd": 0 })).is(201);
    app.outsider().patch(&connection, json!({ "active": true })).is(200);
    app.admin().patch(&format!("/api/v1/teams/{owner}"), json!({ "organizationId": spent["id"] })).is(200);
    assert_eq!(emit(4), "SUPPRESSED_BUDGET");
    app.admin()
        .put("/api/v1/settings/workflow.inboundEventsEnabled", json!({ "value": false, "teamId": owner }))
        .is(200);
    assert_eq!(emit(5), "SUPPRESSED_PRECONDITION");

    app.admin().delete(&connection).is(204);
    app.lead().get(&format!("/api/v1/automations/events/{automation}")).refuses(404, "NOT_FOUND");
}
