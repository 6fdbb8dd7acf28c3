//! Debounce and `whenLimited`.

use sluicegate::domain::time::Timestamp;

use super::*;

/// An automation on an event endpoint. Each run notes its event's `id`, then waits seven seconds.
pub(super) struct Line {
    endpoint: Endpoint,
    pub automation: String,
}

impl Line {
    pub fn new(app: &TestApp, limits: Value) -> Self {
        let endpoint = app.event_endpoint(json!({ "idPointer": "/id", "ratePerMinute": 0 }));
        let template = app.template(json!({ "steps": [note("name", "{{payload.id}}"), wait(7)] }));
        let automation = app.on_event(&endpoint, json!({}), with(json!({ "templateId": template }), limits));
        Self { endpoint, automation }
    }

    /// The type is the scope.
    pub fn event(&self, scope: &str, id: &str) -> Request {
        self.endpoint.autoswe(json!({ "type": scope, "id": id }).to_string())
    }

    pub fn emit(&self, app: &TestApp, id: &str) -> Reply {
        self.event("deploy", id).to(app).send()
    }
}

/// Moves the clock once every run waits, and takes again what is then due.
pub fn pass(app: &TestApp, seconds: u32) {
    let quiet = || {
        eventually("every run to wait", || {
            let now = app.clock.now();
            let rests = |run: &Value| match run["waitingUntil"].as_str() {
                Some(until) => now < until.parse().unwrap(),
                None => run["waitingFor"] == "PAUSE" || !run["finishedAt"].is_null(),
            };
            app.runs().iter().all(rests).then_some(())
        });
    };
    quiet();
    app.advance_with_runs_open(SECOND * seconds);
    quiet();
    block_on(app.engine.release_held()).unwrap();
    quiet();
}

/// The event of each run, oldest first.
pub(super) fn started(app: &TestApp) -> Vec<String> {
    app.runs().iter().rev().map(|run| text(&run["steps"][0]["output"]["text"]).to_owned()).collect()
}

/// Oldest first.
pub(super) fn outcomes(app: &TestApp) -> Vec<String> {
    app.decisions().iter().rev().map(|decision| text(&decision["outcome"]).to_owned()).collect()
}

/// `runs` are oldest first.
#[track_caller]
pub(super) fn assert_no_overlap(runs: &[Value]) {
    let at = |run: &Value, member: &str| text(&run[member]).parse::<Timestamp>().unwrap();
    assert!(runs.windows(2).all(|pair| at(&pair[0], "finishedAt") <= at(&pair[1], "createdAt")), "{runs:?}");
}

fn one_at_a_time(when_limited: &str) -> Value {
    json!({ "oneAtATime": true, "whenLimited": when_limited })
}

#[test]
fn queue_runs_each_in_order_without_overlap_across_restarts() {
    let mut app = TestApp::start();
    let line = Line::new(&app, one_at_a_time("queue"));
    assert_eq!(["A", "B", "C"].map(|id| line.emit(&app, id).outcome()), ["STARTED", "HELD", "HELD"]);
    let holds = json!(app.member().items("/api/v1/holds"));
    assert_eq!(column(&holds, "heldFor"), json!(["TURN", "LIMIT"]));
    assert_eq!(holds[1]["waitsForRunId"], app.runs()[0]["id"]);

    for expected in [&["A", "B"][..], &["A", "B", "C"], &["A", "B", "C"]] {
        app.restart();
        pass(&app, 7);
        assert_eq!(started(&app), expected);
    }

    assert_no_overlap(&Vec::from_iter(app.settle().into_iter().rev()));
    assert_eq!(outcomes(&app), ["STARTED"; 3]);
}

#[test]
fn latest_runs_the_first_and_then_the_newest() {
    let app = TestApp::start();
    let line = Line::new(&app, one_at_a_time("latest"));
    let answers = ["A", "B", "C"].map(|id| line.emit(&app, id).is(202));
    assert_eq!(line.event("other", "X").send().outcome(), "STARTED");

    pass(&app, 7);

    assert_eq!(started(&app), ["A", "X", "C"]);
    assert_eq!(outcomes(&app), ["STARTED", "SUPERSEDED", "STARTED", "STARTED"]);
    assert_mentions(&app.decision(&answers[1]["decisionId"])["reason"], text(&answers[2]["decisionId"]));
}

#[test]
fn after_a_pause_only_the_newest_runs() {
    let app = TestApp::start();
    let line = Line::new(&app, one_at_a_time("latest"));
    app.admin().post("/api/v1/pause", json!({})).is(200);
    assert_eq!(["A", "B", "C"].map(|id| line.emit(&app, id).outcome()), ["HELD"; 3]);

    app.admin().post("/api/v1/resume", json!({})).is(204);
    pass(&app, 0);

    assert_eq!(outcomes(&app), ["SUPERSEDED", "SUPERSEDED", "STARTED"]);
}

#[test]
fn a_call_and_an_event_never_run_together() {
    let app = TestApp::start();
    let line = Line::new(&app, one_at_a_time("drop"));
    let path = format!("/api/v1/automations/{}/run", line.automation);
    let call = || app.lead().post(&path, json!({ "payload": { "id": "call" } })).outcome();

    assert_eq!([line.emit(&app, "A").outcome(), call()], ["STARTED", "SUPPRESSED_IN_FLIGHT"]);
    pass(&app, 7);
    assert_eq!([call(), line.emit(&app, "B").outcome()], ["STARTED", "SUPPRESSED_IN_FLIGHT"]);
}

#[test]
fn events_at_0_4_and_8_seconds_give_one_run_at_18_with_the_last_payload() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({ "debounceSeconds": 10 }));
    for (id, gap) in [("A", 4), ("B", 4), ("C", 9)] {
        assert_eq!(line.emit(&app, id).outcome(), "HELD");
        pass(&app, gap);
    }
    assert_eq!(outcomes(&app), ["SUPERSEDED", "SUPERSEDED", "HELD"]);
    assert_mentions(&app.member().items("/api/v1/holds")[0]["until"], "12:00:18");

    pass(&app, 1);

    assert_eq!(outcomes(&app), ["SUPERSEDED", "SUPERSEDED", "STARTED"]);
    assert_eq!(started(&app), ["C"]);
    assert_mentions(&app.runs()[0]["createdAt"], "12:00:18");
}

#[test]
fn a_burst_that_never_goes_quiet_is_decided_after_ten_times_the_wait() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({ "debounceSeconds": 10 }));
    for second in (0..=99).step_by(9) {
        line.emit(&app, &second.to_string()).is(202);
        assert_eq!(app.runs().len(), 0);
        pass(&app, if second == 99 { 1 } else { 9 });
    }
    assert_eq!(started(&app), ["99"]);
}

#[test]
fn a_cooldown_and_a_cap_are_waited_out() {
    for (limit, seconds) in [(json!({ "cooldownMinutes": 5 }), 300), (json!({ "maxRunsPerDay": 1 }), 86_400)]
    {
        let app = TestApp::start();
        let line = Line::new(&app, with(limit, json!({ "whenLimited": "queue" })));
        ["A", "B", "C"].iter().for_each(|id| drop(line.emit(&app, id).is(202)));
        pass(&app, seconds - 1);
        assert_eq!(started(&app), ["A"]);
        pass(&app, 1);
        assert_eq!(started(&app), ["A", "B"]);

        // What is held is decided under the automation as it is now.
        app.change_automation(&line.automation, json!({ "cooldownMinutes": 0, "maxRunsPerDay": 10 }));
        pass(&app, 0);
        assert_eq!(started(&app), ["A", "B", "C"]);
    }
}

#[test]
fn lines_that_wait_for_one_cap_start_in_the_order_they_came() {
    let app = TestApp::start();
    let repository = app.repository();
    app.on_failure(&repository, json!({ "maxRunsPerDay": 1, "whenLimited": "queue" }));
    let fail =
        |n: u64| repository.fail(n, &format!("branch-{n}"), &n.to_string()).is(202)["decisionId"].clone();
    let came = Vec::from_iter((1..=40).map(fail));

    (0..5).for_each(|_| pass(&app, 86_400));

    let runs = Vec::from_iter(app.settle().iter().rev().map(|run| run["decisionId"].clone()));
    assert_eq!(runs, came[..6]);
}

#[test]
fn a_chosen_queue_holds_at_a_quota_unless_it_is_told_to_refuse() {
    let app = TestApp::start();
    let template = app.template(json!({ "steps": [note("name", "{{payload.id}}"), wait(7)] }));
    let trigger =
        app.trigger(&app.service(json!({ "maxConcurrentJobs": 1 })), json!({ "templateId": template }));
    let change = |members| app.change_automation(text(&trigger.view["automationId"]), members);
    let call = |id: &str| trigger.generic(json!({ "id": id }).to_string()).send();
    call("A").is(202);
    call("B").refuses(429, "QUOTA_EXCEEDED");

    change(json!({ "whenLimited": "queue" }));
    assert_eq!(call("B").is(202)["outcome"], "HELD");
    change(json!({ "whenLimited": "queue", "refuseAtQuota": true }));
    change(json!({ "name": "Renamed" }));
    call("C").refuses(429, "QUOTA_EXCEEDED");
}

#[test]
fn a_quota_is_waited_out_for_a_sender_that_does_not_retry() {
    let app = TestApp::start();
    let template = app.template(json!({ "steps": [note("name", "{{payload.id}}"), wait(7)] }));
    let members = json!({ "templateId": template, "source": "github", "filter": { "events": ["push"] } });
    let trigger = app.trigger(&app.service(json!({ "maxConcurrentJobs": 1 })), members);
    let call = |id: &str| {
        trigger.github("push", json!({ "id": id }).to_string()).header("x-github-delivery", id).send().is(202)
    };
    call("A");
    assert_eq!([call("B")["outcome"].clone(), call("B")["outcome"].clone()], ["HELD", "HELD"]);

    pass(&app, 6);
    assert_eq!(started(&app), ["A"]);
    pass(&app, 1);
    pass(&app, 2);

    assert_eq!((started(&app), outcomes(&app).len()), (vec!["A".to_owned(), "B".to_owned()], 2));
    assert_eq!(call("B")["job_id"], app.runs()[0]["id"]);
}

#[test]
fn a_redelivery_of_what_is_held_or_superseded_is_a_duplicate() {
    let app = TestApp::start();
    let line = Line::new(&app, one_at_a_time("latest"));
    let answers = ["A", "B", "B", "C", "B", "C"].map(|id| line.emit(&app, id));
    let expected = ["STARTED", "HELD", "duplicate", "HELD", "duplicate", "duplicate"];
    assert_eq!(answers.each_ref().map(Reply::outcome), expected);
    let held = text(&answers[3].json["decisionId"]);
    let again = format!("/api/v1/automations/events/{}/fires/{held}/retry", line.automation);
    app.lead().post(&again, json!({})).refuses(409, "NOT_RETRYABLE");

    pass(&app, 7);

    assert_eq!(line.emit(&app, "C").outcome(), "duplicate");
    assert_eq!(started(&app), ["A", "C"]);
}

#[test]
fn discarding_the_first_of_a_line_lets_the_next_go() {
    let app = TestApp::start();
    let line = Line::new(&app, one_at_a_time("queue"));
    let answers = ["A", "B", "C"].map(|id| line.emit(&app, id).is(202));
    let discard = format!("/api/v1/decisions/{}/discard", text(&answers[1]["decisionId"]));

    app.member().post(&discard, json!({})).is(403);
    assert_mentions(&app.lead().post(&discard, json!({})).is(200)["reason"], "lead@example.com");
    app.lead().post(&discard, json!({})).refuses(409, "CONFLICT");

    pass(&app, 7);
    assert_eq!(started(&app), ["A", "C"]);
}

#[test]
fn discarding_all_disabling_deleting_or_no_longer_selecting_ends_what_is_held() {
    let app = TestApp::start();
    for why in ["Discarded by", "switched off", "deleted", "no longer selects"] {
        let line = Line::new(&app, one_at_a_time("queue"));
        let answers = ["A", "B", "C"].map(|id| line.emit(&app, id).is(202));
        let (id, never) = (&line.automation, json!({ "path": "payload.id", "op": "is", "value": "Z" }));
        match why {
            "switched off" => app.change_automation(id, json!({ "enabled": false })),
            "deleted" => drop(app.lead().delete(&format!("/api/v1/automations/events/{id}")).is(204)),
            "no longer selects" => app.change_automation(id, json!({ "condition": never })),
            _ => drop(app.lead().post(&format!("/api/v1/automations/{id}/discard-held"), json!({})).is(200)),
        }
        pass(&app, 7);
        for decision in answers[1..].iter().map(|answer| app.decision(&answer["decisionId"])) {
            assert_eq!(decision["outcome"], "DISCARDED");
            assert_mentions(&decision["reason"], why);
        }
    }
    assert_eq!((started(&app), app.database.rows("holds")), (vec!["A".to_owned(); 4], 0));
}

#[test]
fn what_is_held_outlives_the_retention_of_decisions() {
    let app = TestApp::start();
    let line = Line::new(&app, json!({}));
    app.admin().post("/api/v1/pause", json!({})).is(200);
    line.emit(&app, "A").is(202);
    app.advance(DAY * 100);
    block_on(app.engine.sweep()).unwrap();

    app.admin().post("/api/v1/resume", json!({})).is(204);

    pass(&app, 0);
    assert_eq!(started(&app), ["A"]);
}

/// Thirty events, each twice, so that several share a commit.
pub fn bursts(servers: &[&TestApp]) {
    let app = servers[0];
    for (limits, expected) in [
        (one_at_a_time("queue"), [1, 29, 0]),
        (one_at_a_time("latest"), [1, 1, 28]),
        (json!({ "debounceSeconds": 10 }), [0, 1, 29]),
    ] {
        let line = Line::new(app, limits);
        let event = |(n, server): (u32, &&TestApp)| line.event("deploy", &(n / 2).to_string()).to(server);
        let replies = send_together((0..60).zip(servers.iter().cycle()).map(event));
        assert_eq!(tally(&replies)["duplicate"], 30);

        let listed =
            |outcome| format!("/api/v1/decisions?automationId={}&outcome={outcome}", line.automation);
        let counts =
            ["STARTED", "HELD", "SUPERSEDED"].map(|outcome| app.admin().items(&listed(outcome)).len());
        assert_eq!(counts, expected);
    }
    assert_eq!([app.database.rows("holds"), app.database.rows("holds WHERE head")], [31, 3]);
}

#[test]
fn a_burst_is_held_as_if_it_had_come_one_by_one() {
    bursts(&[&TestApp::start()]);
}
