//! The OpenAPI document says what the server does.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::Arc;

use sluicegate::domain::time::Clock;

use crate::permissions::furnish;
use crate::support::*;

fn document(gate: &Gate) -> Value {
    gate.nobody().get("/api/v1/openapi.json").is(200)
}

fn operations(document: &Value) -> impl Iterator<Item = (&str, &str, &Value)> {
    document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .iter()
            .map(move |(method, operation)| (method.as_str(), path.as_str(), operation))
    })
}

#[test]
fn the_document_has_every_route_under_a_name_of_its_own() {
    let document = document(&TestApp::start());
    let routes = sluicegate::engine::receivers::routes().into_iter().chain(sluicegate::api::routes());
    let served: BTreeSet<_> = routes
        .map(|route| (route.method.as_str().to_lowercase(), route.path.trim_end_matches('*')))
        .collect();
    let described: BTreeSet<_> =
        operations(&document).map(|(method, path, _)| (method.to_owned(), path)).collect();
    assert_eq!(served, described);

    let names: BTreeSet<_> = operations(&document).map(|(.., own)| text(&own["operationId"])).collect();
    assert_eq!(names.len(), served.len());
    // A number is added to the second of two types with one name, and clients would be generated with it.
    let mut schemas = document["components"]["schemas"].as_object().unwrap().keys();
    assert_eq!(schemas.find(|name| name.ends_with(char::is_numeric)), None);
}

#[test]
fn a_wrong_method_is_told_the_right_ones() {
    let reply = TestApp::start().admin().delete("/api/v1/teams");
    reply.refuses(405, "METHOD_NOT_ALLOWED");
    assert_eq!(reply.header("allow"), Some("GET, POST"));
}

#[test]
fn what_a_furnished_server_answers_fits_the_document() {
    let app = TestApp::start();
    let (document, things) = (document(&app), BTreeMap::from_iter(furnish(&app)));
    crate::agent::set_up(&app, json!({ "changeShared": true }));
    let under = [
        ("organizations", "organization"),
        ("teams", "team"),
        ("users", "member"),
        ("settings", "setting"),
        ("connections", "repository"),
        ("workflow-templates", "template"),
        ("events", "automation"),
        ("automations", "automation"),
        ("endpoints", "changes"),
        ("callback-endpoints", "callback"),
        ("services", "service"),
        ("triggers", "trigger"),
        ("decisions", "decision"),
        ("deliveries", "delivery"),
        ("runs", "waiting_run"),
        ("bulk-jobs", "job"),
        ("commands", "command"),
        ("mailboxes", "mailbox"),
        ("git-hosts", "git_host"),
        ("scheduled-work-requests", "schedule"),
    ];
    let filled = |path: &str| {
        let parts = Vec::from_iter(path.split('/'));
        let thing = |before: &str| &things[under.iter().find(|(name, _)| *name == before).expect(path).1];
        let fill =
            |pair: &[&str]| format!("/{}", if pair[1].starts_with('{') { thing(pair[0]) } else { pair[1] });
        parts.windows(2).map(fill).collect::<String>()
    };

    let mut checked = 0;
    for (_, path, operation) in operations(&document).filter(|(method, ..)| *method == "get") {
        let mut schema = operation["responses"]["200"]["content"]["application/json"]["schema"].clone();
        // The first would ask the git host, the second is not set up, and the third needs git.
        let left_out = ["/repositories", "/single-sign-on", "/change"];
        if schema["$ref"].is_null() || left_out.iter().any(|end| path.ends_with(end)) {
            continue;
        }
        (schema["components"], schema["unevaluatedProperties"]) =
            (document["components"].clone(), json!(false));
        let query = match path.rsplit('/').next() {
            Some("preview") => "?cron=@daily".to_owned(),
            Some("search") => "?q=main".to_owned(),
            Some("templates") => format!("?teamId={}", app.cast.team),
            _ => String::new(),
        };
        let answer = app.admin().get(&(filled(path) + &query)).is(200);
        let validator = jsonschema::validator_for(&schema).unwrap();
        let faults = Vec::from_iter(validator.iter_errors(&answer).map(|fault| fault.to_string()));
        assert!(faults.is_empty(), "{path}: {faults:#?}");
        checked += 1;
    }
    assert!(checked > 50, "only {checked} were checked");
}

/// Whatever stores or calls an outside address, starts a program, or lets runs go on. With everything paused and
/// none of these, nothing that is generated can make the server call out.
const OUTWARD: &str = "git-hosts|integrations|mailboxes|single-sign-on|alert-destination|callback-endpoints|messages\
    |agent|sandbox|resume|connections/[^/]+/webhook";

#[test]
#[ignore = "needs Python with schemathesis"]
fn schemathesis_finds_no_failure_and_no_mismatch() {
    let app = TestApp::serve(Arc::new(Database::create()), Clock::system(), None);
    let (repository, template, service) = (app.repository(), app.template(json!({})), app.service(json!({})));
    let automation = app.on_failure(&repository, json!({}));
    let started = repository.fail(1, "main", "a").is(202);
    let schedule =
        json!({ "teamId": app.cast.team, "source": "schedule.fire", "filters": { "cron": "@yearly" } });
    let ids = [
        ("organizations", app.cast.organization.clone()),
        ("teams", app.cast.other_team.clone()),
        ("users", app.cast.member.id.clone()),
        ("endpoints", app.event_endpoint(json!({})).id),
        ("scheduled-work-requests", app.automation(schedule)),
        ("runs", text(&started["runId"]).into()),
        ("decisions", text(&started["decisionId"]).into()),
        ("deliveries", text(&started["deliveryId"]).into()),
        ("connections", repository.id),
        ("workflow-templates", template),
        ("services", service),
        ("automations(/events)?", automation),
    ];
    app.settle();
    app.admin().post("/api/v1/pause", json!({})).is(200);
    let steps_before = app.database.rows("run_steps");

    let directory = tempfile::tempdir().unwrap();
    let config = ids.map(|(under, id)| {
        let paths = format!(r"include-path-regex = '^/api(/v1)?/{under}/\{{id\}}'");
        format!("[[operations]]\n{paths}\nparameters = {{ 'path.id' = '{id}' }}\n")
    });
    std::fs::write(directory.path().join("schemathesis.toml"), config.concat()).unwrap();
    let mut run = Command::new(required_variable("SLUICEGATE_TEST_PYTHON"));
    run.env_clear().current_dir(directory.path()).args(["-m", "schemathesis.cli", "run"]);
    run.args([&format!("{}/api/v1/openapi.json", app.url), "--exclude-path-regex", OUTWARD]);
    run.args(["--header", &format!("Authorization: Bearer {}", app.cast.admin.token)]);
    run.args(["--exclude-operation-id", "revokeToken", "--max-redirects", "0", "--no-color"]);
    // A schema cannot say which ids exist, and the server takes more spellings than it documents.
    run.args(["--exclude-checks", "positive_data_acceptance,negative_data_rejection,ignored_auth"]);
    run.args(["--suppress-health-check", "all", "--warnings", "off", "--no-shrink"]);
    let effort = std::env::var("SLUICEGATE_TEST_FUZZING");
    run.args(effort.as_deref().unwrap_or("--phases fuzzing --max-examples 5 --seed 1").split(' '));

    let output = run.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{report}");
    println!("{report}");
    assert!(app.database.rows("audit") > 30, "hardly anything was accepted: {report}");
    assert_eq!(app.database.rows("run_steps"), steps_before);
    for table in ["git_hosts", "integrations", "mailboxes", "identity_providers", "outbox"] {
        assert_eq!(app.database.rows(table), 0, "{table}");
    }
}
