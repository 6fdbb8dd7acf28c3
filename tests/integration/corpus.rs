//! Real payloads, laid out as `<provider>/<event>/<name>.json`, each at the receiver meant for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::support::fixtures::payload_form;
use crate::support::*;

struct Sample {
    /// `<event>/<name>`.
    name: String,
    event: String,
    body: String,
    json: Value,
    path: PathBuf,
}

fn entries(directory: &Path) -> BTreeSet<PathBuf> {
    std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn samples(provider: &str) -> Vec<Sample> {
    let root = Path::new(&required_variable("SLUICEGATE_TEST_PAYLOADS")).join(provider);
    let files = entries(&root).into_iter().flat_map(|event| entries(&event));
    let read = |path: PathBuf| {
        let (name, body) =
            (path.strip_prefix(&root).unwrap().with_extension(""), std::fs::read_to_string(&path).unwrap());
        let event = name.parent().unwrap().display().to_string();
        Sample {
            name: name.display().to_string(),
            json: serde_json::from_str(&body).unwrap(),
            event,
            body,
            path,
        }
    };
    let samples: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|end| end == "json")).map(read).collect();
    assert!(!samples.is_empty(), "there are no payloads from {provider}");
    samples
}

const FAILED_RUN: &str = "workflow_run/bors.workflow-run-completed";

#[test]
#[ignore = "needs the payload corpus"]
fn the_failed_run_starts_once_as_json_or_as_a_form() {
    let failed = samples("github").into_iter().find(|sample| sample.name == FAILED_RUN).unwrap();
    let run = &failed.json["workflow_run"];
    for as_form in [false, true] {
        let app = TestApp::start();
        let (repository, recorder) =
            (app.repository_at(text(&failed.json["repository"]["html_url"])), app.recorder());
        let step = with(recorder.step("triage"), json!({ "body": "{{inputs.headSha}}" }));
        app.on_failure(&repository, json!({ "templateId": app.template(json!({ "steps": [step] })) }));
        let deliver = |body: &str| match as_form {
            true => repository.github("workflow_run", payload_form(body)).form_encoded().send(),
            false => repository.github("workflow_run", body).send(),
        };
        let another_run = |id: &str| failed.body.replace(&run["id"].to_string(), id);

        assert_eq!(deliver(&failed.body).outcome(), "STARTED");
        assert_eq!(deliver(&failed.body).outcome(), "duplicate");
        assert_eq!(deliver(&another_run("2")).outcome(), "SUPPRESSED_SAME_SUBJECT");
        let later = deliver(&another_run("3").replace(text(&run["head_sha"]), &"b".repeat(40)));
        assert_eq!(later.outcome(), "SUPPRESSED_COOLDOWN");
        assert_mentions(&later.json["reason"], "until 2026-03-10 12:30:00 UTC");
        assert_eq!(app.only_run()["status"], "SUCCESS");
        assert_eq!(
            Vec::from_iter(recorder.calls().into_iter().map(|call| call.body)),
            [run["head_sha"].clone()]
        );
    }
}

fn from_git_host(to: &Endpoint, sample: &Sample) -> Request {
    let recorded = std::fs::read_to_string(sample.path.with_extension("headers")).unwrap_or_default();
    let headers = recorded.lines().filter_map(|line| line.split_once(": "));
    let kept = headers.filter(|(name, _)| name.starts_with("X-") && !name.contains("Signature"));
    kept.fold(to.github(&sample.event, &sample.body), |request, (name, value)| request.header(name, value))
}

#[test]
#[ignore = "needs the payload corpus"]
fn every_git_host_payload_is_an_event_and_only_one_is_a_failure() {
    let app = TestApp::start();
    let samples = Vec::from_iter(samples("github").into_iter().chain(samples("gitea")));
    let events = BTreeSet::from_iter(
        samples
            .iter()
            .map(|sample| &sample.event)
            .filter(|event| !["ping", "recorded"].contains(&event.as_str())),
    );
    let filters = json!({ "events": events });
    let members = json!({ "source": "github", "filter": filters, "ratePerMinute": 0, "template": "{{event}} {{repo}} {{sender}}" });
    let (trigger, unrelated) = (app.trigger(&app.service(json!({})), members), app.repository());
    let mut repositories = BTreeMap::new();

    for sample in &samples {
        let name = sample.json["repository"]["full_name"].as_str().unwrap_or("example/none").to_lowercase();
        let repository = repositories.entry(name.clone()).or_insert_with(|| {
            let repository = app.repository_at(&format!("https://git.example.com/{name}"));
            let filters_of_all =
                json!({ "branchPatterns": ["**"], "events": ["push", "pull_request", "schedule"] });
            app.on_failure(&repository, json!({ "filters": filters_of_all }));
            app.automation(
                json!({ "connectionId": repository.id, "source": "github.event", "filters": filters }),
            );
            repository
        });
        let is_ping = sample.event == "ping";
        let answer = from_git_host(repository, sample).send();
        assert_eq!(
            answer.outcome(),
            if is_ping { "ignored" } else { "STARTED" },
            "{}: {}",
            sample.name,
            answer.text
        );
        assert_eq!(
            from_git_host(&trigger, sample).send().status,
            if is_ping { 200 } else { 202 },
            "{}",
            sample.name
        );
        if sample.json["repository"].is_object() {
            from_git_host(&unrelated, sample).send().refuses(400, "REPOSITORY_MISMATCH");
        }
    }
    assert_eq!(app.admin().items("/api/v1/decisions?source=github.workflow_run.failed").len(), 1);
    assert!(app.settle().iter().all(|run| run["status"] == "SUCCESS"));
}

#[test]
#[ignore = "needs the payload corpus"]
fn every_gitlab_payload_is_an_event_in_its_own_words_and_in_githubs() {
    let app = TestApp::start();
    let (unrelated, mut projects) = (app.repository(), BTreeMap::new());
    let own = BTreeSet::from_iter(samples("gitlab").into_iter().map(|sample| sample.event));
    let common = "push pull_request issues issue_comment commit_comment workflow_run workflow_job release wiki deployment";
    for sample in samples("gitlab") {
        let name = sample.json["project"]["path_with_namespace"].as_str().unwrap_or("gitlab-org/gitlab-test");
        let project = projects.entry(name.to_owned()).or_insert_with(|| {
            let project = app.repository_at(&format!("https://gitlab.com/{name}"));
            for events in [json!(own), json!(common)] {
                let filters = json!({ "events": events });
                app.automation(
                    json!({ "connectionId": project.id, "source": "github.event", "filters": filters }),
                );
            }
            app.on_failure(
                &project,
                json!({ "filters": { "branchPatterns": ["**"], "events": ["pull_request"] } }),
            );
            project
        });
        let send = |to: &Endpoint, key: &str, body: &str| {
            let call =
                to.unsigned(body).header("x-gitlab-event", "Hook").header("x-gitlab-token", &to.secret);
            call.header("idempotency-key", key).send()
        };

        assert_eq!(send(project, &sample.name, &sample.body).outcome(), "STARTED", "{}", sample.name);
        // GitHub has nothing like a comment on a snippet.
        let by_common_name = if sample.name.contains("snippet") { "FILTERED" } else { "DECIDED" };
        let results = column(&app.last_delivery()["trace"], "result");
        assert_eq!(results, json!(["DECIDED", by_common_name, "IGNORED"]), "{}", sample.name);
        assert_eq!(send(project, &sample.name, &sample.body).outcome(), "duplicate", "{}", sample.name);
        send(&unrelated, &sample.name, &sample.body).refuses(400, "REPOSITORY_MISMATCH");
        if sample.event == "pipeline" {
            send(project, "failed", &sample.body.replacen("\"success\"", "\"failed\"", 1)).is(202);
        }
    }
    let failures = app.admin().items("/api/v1/decisions?source=github.workflow_run.failed");
    assert_eq!(column(&json!(failures), "summary"), json!(["pipeline_name failed on test at bcbb5ec"]));
    assert!(app.settle().iter().all(|run| run["status"] == "SUCCESS"));
}

/// Each sample gets an endpoint of its own, since several share an event id.
fn at_preset(
    preset: &str,
    call: impl Fn(&Endpoint, &Sample) -> Request,
    expected: impl Fn(&Sample) -> String,
) {
    let app = TestApp::start();
    for sample in samples(preset) {
        let endpoint = app.event_endpoint(json!({ "preset": preset }));
        app.on_event(&endpoint, json!({ "eventTypes": [expected(&sample)] }), json!({}));
        let send = || call(&endpoint, &sample).send();
        assert_eq!([send().outcome(), send().outcome()], ["STARTED", "duplicate"], "{}", sample.name);
    }
    assert!(app.settle().iter().all(|run| run["status"] == "SUCCESS"));
}

fn named_by_its_folder(sample: &Sample) -> String {
    format!("*{}*", sample.event)
}

#[test]
#[ignore = "needs the payload corpus"]
fn stripe_alertmanager_pagerduty_sentry_and_gitlab() {
    at_preset("stripe", |to, sample| to.timestamped("stripe-signature", &sample.body), named_by_its_folder);
    at_preset("alertmanager", |to, sample| to.bearer(&sample.body), named_by_its_folder);
    at_preset(
        "pagerduty",
        |to, sample| to.hmac("x-pagerduty-signature", "v1=", &sample.body),
        named_by_its_folder,
    );
    at_preset(
        "sentry",
        |to, sample| {
            to.hmac("sentry-hook-signature", "", &sample.body).header("sentry-hook-resource", &sample.event)
        },
        named_by_its_folder,
    );
    at_preset(
        "gitlab",
        |to, sample| to.unsigned(&sample.body).header("x-gitlab-token", &to.secret),
        named_by_its_folder,
    );
}

#[test]
#[ignore = "needs the payload corpus"]
fn jira_webhooks_start_and_its_rest_answers_have_the_default_type() {
    at_preset(
        "jira",
        |to, sample| to.hmac("x-hub-signature", "sha256=", &sample.body),
        |sample| {
            if sample.name.contains("/webhook-") { named_by_its_folder(sample) } else { "event".to_owned() }
        },
    );
}

#[test]
#[ignore = "needs the payload corpus"]
fn structured_and_binary_cloudevents_start() {
    at_preset(
        "cloudevents",
        |to, sample| match sample.event.as_str() {
            "structured" => to.bearer(&sample.body).header("content-type", "application/cloudevents+json"),
            _ => [("specversion", "1.0"), ("id", "1"), ("source", "/storage"), ("type", "object.made")]
                .iter()
                .fold(to.bearer(&sample.body), |call, (name, value)| {
                    call.header(&format!("ce-{name}"), value)
                }),
        },
        |sample| {
            String::from(if sample.event == "structured" {
                text(&sample.json["type"])
            } else {
                "object.made"
            })
        },
    );
}

#[test]
#[ignore = "needs the payload corpus"]
fn slack_messages_start_unless_a_bot_wrote_them() {
    let app = TestApp::start();
    let members = json!({ "source": "slack", "filter": { "type": "event", "name": "message" }, "template": "{{user_name}}: {{text}}" });
    let trigger = app.trigger(&app.service(json!({})), members);
    for sample in samples("slack") {
        let reply = trigger.slack(&sample.body).send();
        // Placeholder ids can make a message's author the app's own bot user.
        let author = &sample.json["event"]["message"]["user"];
        let by_own_bot = author.is_string() && *author == sample.json["authorizations"][0]["user_id"];
        match sample.event.as_str() {
            "url_verification" => assert_eq!(reply.is(200)["challenge"], sample.json["challenge"]),
            _ if by_own_bot || sample.name.ends_with("bot") => {
                assert_eq!(reply.is(200), json!({ "filtered": true }))
            }
            _ => assert!(reply.is(202)["run_id"].is_string()),
        }
    }
}

#[test]
#[ignore = "needs the payload corpus"]
fn of_jiras_deliveries_only_the_transitions_are_decided() {
    use sluicegate::domain::jira::{Edition, adf};

    let app = TestApp::start();
    let (_jira, repository) = (app.jira(Edition::Cloud), app.repository());
    let webhook = app.endpoint("/api/v1/integrations/jira/webhook", json!({}));
    app.set("workflow.jiraPollProjectKeys", json!(["TES"]));
    let when = ["To Do", "In Progress"]
        .map(|status| json!({ "source": "jira.issue.transitioned", "filters": { "status": status } }));
    app.automation(json!({ "connectionId": repository.id, "when": when }));

    for sample in samples("jira") {
        webhook.hmac("x-hub-signature", "sha256=", &sample.body).send().is(202);
        if sample.event == "adf" {
            assert!(adf::text(&sample.json).lines().any(|line| line.contains(" | ")));
        }
    }

    let decided = column(&json!(app.decisions()), "summary");
    assert_eq!(
        decided,
        json!([
            "TES-4 moved to In Progress: Unit test summary 1",
            "TES-41 moved to In Progress: Unit test summary 1",
            "TES-41 moved to To Do: Unit test summary 1"
        ])
    );
}

#[test]
#[ignore = "needs the payload corpus"]
fn the_outline_of_a_git_hosts_delivery_holds_all_that_its_sources_read() {
    use sluicegate::domain::headers::Headers;
    use sluicegate::domain::payload::Payload;
    use sluicegate::domain::sources::{GIT_OUTLINE, GitReadings, HostDelivery};

    let mut outlined = 0;
    for sample in ["github", "gitea", "gitlab"].into_iter().flat_map(samples) {
        let headers = Headers::from_iter([("x-github-event", sample.event.as_str())]);
        let read = |outline| {
            let payload =
                Payload::decode_in_outline(&headers, sample.body.as_bytes(), 1 << 20, outline).unwrap();
            let delivery = HostDelivery::of(&headers, &payload).unwrap();
            let mut read =
                vec![json!(format!("{:?}", (delivery.repository(), delivery.pull_request_change())))];
            for GitReadings { occurrences, unread } in GitReadings::of(&delivery, "digest") {
                let keys = occurrences
                    .iter()
                    .map(|it| json!([it.facts, it.facts.placeholder_keys(it.payload.outline())]));
                read.extend(keys.chain([json!(unread)]));
            }
            read
        };
        assert_eq!(read(Some(&*GIT_OUTLINE)), read(None), "{}", sample.name);
        outlined += usize::from(GIT_OUTLINE.read(&sample.body).is_some());
    }
    assert!(outlined > 50, "only {outlined} were read in outline");
}
