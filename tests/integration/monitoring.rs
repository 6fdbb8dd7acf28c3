//! Metrics, request ids and the log.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::{Command, Stdio};

use sluicegate::domain::route_group::RouteGroup;

use crate::support::*;

/// Each series, as it is written, with its value.
fn scrape(gate: &Gate) -> BTreeMap<String, f64> {
    let reply = gate.admin().get("/metrics");
    reply.is(200);
    let samples = reply.text.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.strip_prefix("sluicegate_").unwrap().rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

fn decisions(source: &str, outcome: &str) -> String {
    format!(r#"decisions_total{{outcome="{outcome}",source="{source}"}}"#)
}

#[test]
fn metrics_are_for_admins_and_listed_networks() {
    let app = TestApp::start();
    let forwarded =
        |from| app.nobody().request("GET", "/metrics", Value::Null).header("x-forwarded-for", from).send();
    assert_mentions(&app.nobody().get("/metrics").is(401)["detail"], "metrics.allowedNetworks");
    app.lead().get("/metrics").is(403);

    app.set("metrics.allowedNetworks", json!(["127.0.0.1", "192.0.2.0/24"]));
    app.nobody().get("/metrics").is(200);
    forwarded("192.0.2.7").is(401);
    app.set("ingress.trustedProxies", json!(["127.0.0.1"]));
    forwarded("192.0.2.7").is(200);
    forwarded("203.0.113.9").is(401);
}

#[test]
fn counters_follow_what_was_stored() {
    let app = TestApp::start();
    let (repository, source) = (app.repository(), "github.workflow_run.failed");
    app.on_failure(&repository, json!({ "cooldownMinutes": 30, "filters": { "branchPatterns": ["main"] } }));
    for (run, branch, commit) in [(1, "main", "a"), (1, "main", "a"), (2, "main", "b"), (3, "topic", "c")] {
        repository.fail(run, branch, commit).is(202);
        app.settle();
    }
    repository.with_secret("another").fail(4, "main", "d").is(401);
    app.database.execute("ALTER TABLE runs RENAME TO gone");
    app.clock.advance(HOUR);
    repository.fail(5, "main", "e").is(500);
    app.database.execute("ALTER TABLE gone RENAME TO runs");

    let seen = eventually("the run to be counted", || {
        Some(scrape(&app)).filter(|seen| seen[r#"runs_finished_total{status="SUCCESS"}"#] == 1.0)
    });
    for (series, count) in [
        (decisions(source, "STARTED").as_str(), 1.0),
        (decisions(source, "SUPPRESSED_COOLDOWN").as_str(), 1.0),
        (decisions(source, "HELD").as_str(), 0.0),
        (r#"deliveries_total{result="DECIDED"}"#, 2.0),
        (r#"deliveries_total{result="DUPLICATE"}"#, 1.0),
        (r#"deliveries_total{result="FILTERED"}"#, 1.0),
        (r#"http_requests_total{status="202",surface="git"}"#, 4.0),
        (r#"http_requests_total{status="401",surface="git"}"#, 1.0),
        (r#"http_requests_total{status="500",surface="git"}"#, 1.0),
        (r#"http_request_duration_seconds_count{surface="git"}"#, 6.0),
    ] {
        assert_eq!(seen.get(series), Some(&count), "{series}");
    }
}

#[test]
fn gauges_show_what_waits_and_for_how_long() {
    let app = TestApp::start();
    let budget = json!({ "monthlyBudgetUsd": 50 });
    app.admin().patch(&format!("/api/v1/organizations/{}", app.cast.organization), budget).is(200);
    app.database
        .execute(&format!("INSERT INTO spend VALUES ('{}', '2026-03', 1250000)", app.cast.organization));
    app.waiting(&app.start_steps(json!([{ "id": "ask", "kind": "approval" }]), json!({})), "APPROVAL");
    app.automation(
        json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": { "cron": "@daily" } }),
    );
    let automation = app.on_demand(RECORD_EVENT);
    app.admin().post("/api/v1/pause", json!({ "automationId": automation })).is(200);
    app.admin().post(&format!("/api/v1/automations/{automation}/run"), json!({})).is(202);
    app.polled();
    app.advance_with_runs_open(MINUTE);

    let seen = scrape(&app);
    let organization =
        format!(r#"{{organization="My organization",organization_id="{}"}}"#, app.cast.organization);
    for (series, value) in [
        (r#"runs_open{state="waiting"}"#, 1.0),
        (r#"runs_open{state="queued"}"#, 0.0),
        (r#"queue_length{queue="holds"}"#, 1.0),
        (r#"queue_age_seconds{queue="holds"}"#, 60.0),
        (r#"queue_age_seconds{queue="runs"}"#, 0.0),
        (r#"polls{source="schedule.fire",state="HEALTHY"}"#, 1.0),
        (r#"poll_lag_seconds{source="schedule.fire"}"#, 0.0),
        (format!("month_spend_usd{organization}").as_str(), 1.25),
        (format!("month_budget_usd{organization}").as_str(), 50.0),
    ] {
        assert!((seen[series] - value).abs() < 0.1, "{series} is {}", seen[series]);
    }

    app.admin().post("/api/v1/resume", json!({ "automationId": automation })).is(204);
    app.advance_with_runs_open(DAY);
    let counted =
        [("api.call", "HELD", 1.0), ("api.call", "STARTED", 2.0), ("schedule.fire", "STARTED", 1.0)];
    eventually("the released and the polled decision to be counted", || {
        let seen = scrape(&app);
        counted
            .iter()
            .all(|(source, outcome, count)| seen[&decisions(source, outcome)] == *count)
            .then_some(())
    });
}

#[test]
fn a_run_that_waits_for_a_slot_ages() {
    let app = TestApp::start();
    let command = app.held_command("true", json!({ "unsandboxed": true }));
    app.set("limits.concurrentSteps", json!(1));
    app.start_steps(json!([command.step]), json!({}));
    command.await_starts(1);
    app.waiting(&app.start_steps(json!([command.step]), json!({})), "SLOT");
    app.advance_with_runs_open(SECOND * 3);

    let seen = scrape(&app);
    assert_eq!(
        [r#"runs_open{state="running"}"#, r#"runs_open{state="queued"}"#].map(|own| seen[own]),
        [1.0; 2]
    );
    assert_eq!(seen[r#"queue_age_seconds{queue="slots"}"#].round(), 3.0);
    command.release_all();
}

#[test]
fn no_address_adds_a_series() {
    let app = TestApp::start();
    let series_after = |word: &str| {
        for path in ["", "/api/v1", "/api/v1/teams", "/api/v1/webhooks", "/api/v1/webhooks/events"] {
            app.nobody().post(&format!("{path}/{word}"), json!({}));
        }
        scrape(&app);
        BTreeSet::from_iter(scrape(&app).into_keys())
    };
    assert_eq!(series_after("one"), series_after("another"));

    for route in sluicegate::engine::receivers::routes() {
        assert!(!matches!(RouteGroup::of(route.path), RouteGroup::Api | RouteGroup::Page), "{}", route.path);
    }
}

#[test]
#[ignore = "needs Python with prometheus_client"]
fn prometheus_own_parser_reads_a_scrape() {
    let app = TestApp::start();
    let name = r#"A "quoted" \ name}"#;
    app.admin()
        .patch(&format!("/api/v1/organizations/{}", app.cast.organization), json!({ "name": name }))
        .is(200);
    let script = "import sys; from prometheus_client.parser import text_string_to_metric_families as parse\n\
        for family in parse(sys.stdin.read()): print(family.name, family.type, *family.samples[0].labels.values())";
    let mut python = Command::new(required_variable("SLUICEGATE_TEST_PYTHON"));
    let mut python =
        python.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    python.stdin.take().unwrap().write_all(app.admin().get("/metrics").text.as_bytes()).unwrap();

    let output = python.wait_with_output().unwrap();
    let read = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && !read.contains("unknown"), "{read}");
    assert!(read.contains(&format!("sluicegate_month_spend_usd gauge {name}")), "{read}");
    assert!(read.contains("sluicegate_http_request_duration_seconds histogram"), "{read}");
}

#[test]
fn the_json_log_names_each_request_and_no_address() {
    let database = Database::create();
    let mut serve = command(&database);
    let mut server =
        Running::spawn(serve.args(["serve", "--log-format", "JSON"]).env("SLUICEGATE_LOG", "trace"));
    let url = server.printed_after("Sluicegate is listening on ");
    let ask = |method, path: &str, id| {
        Request::new(method, format!("{url}{path}")).header("x-request-id", id).send()
    };
    let id = |reply: Reply| reply.header("x-request-id").unwrap().to_owned();

    assert_eq!(id(ask("GET", "/login/link?token=a-credential", "proxy-7")), "proxy-7");
    let made = id(ask("POST", "/api/v1/webhooks/a-credential", "not \"plain\""));
    assert_eq!(made.len(), 32);
    ask("POST", "/api/v1/webhook/a-credential", "mistyped").is(404);
    database.execute("ALTER TABLE tokens RENAME TO gone");
    ask("GET", "/login/link?token=a-credential", "broken").is(500);

    let log = server.output();
    assert!(!log.contains("a-credential"), "{log}");
    let whole = log.split_inclusive('\n').filter(|line| line.starts_with('{') && line.ends_with('\n'));
    let lines = Vec::from_iter(whole.map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let of = |id: &str| {
        let line = lines.iter().find(|line| line["request_id"] == id).unwrap();
        json!([line["level"], line["method"], line["route"], line["status"]])
    };
    assert_eq!(of("proxy-7"), json!(["INFO", "GET", "/login/link", 404]));
    assert_eq!(of(&made), json!(["INFO", "POST", "/api/v1/webhooks/{token}", 404]));
    assert_eq!(of("broken"), json!(["WARN", "GET", "/login/link", 500]));
    assert!(
        lines.iter().any(|line| line["level"] == "ERROR" && line["span"]["request_id"] == "broken"),
        "{log}"
    );
}

#[test]
fn a_failure_to_start_is_a_json_line_too() {
    let database = Database::create();
    let output = command(&database)
        .env("SLUICEGATE_LOG_FORMAT", "json")
        .args(["--listen", "no port"])
        .output()
        .unwrap();
    assert_mentions(&serde_json::from_slice::<Value>(&output.stderr).unwrap()["message"], "could not listen");
}
