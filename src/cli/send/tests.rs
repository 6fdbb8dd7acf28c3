use clap::Parser;
use reqwest::StatusCode;
use serde_json::Value;

use super::request::WebhookResponse;
use super::*;
use crate::domain::headers::Headers;
use crate::domain::payload::Payload;
use crate::domain::query::Query;
use crate::domain::signature::SignedCall;
use crate::domain::sources::HostDelivery;
use crate::domain::sources::ci_failure::Facts;

const NOW: Timestamp = Timestamp::from_seconds(1_800_000_000);
const GIT: &str = "http://localhost/api/v1/webhooks/git/con_1";
const EVENTS: &str = "http://localhost/api/v1/webhooks/events/ep_1";
const TRIGGER: &str = "http://localhost/api/v1/triggers/trg_1";

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    flags: SendFlags,
}

fn flags(arguments: &[&str]) -> anyhow::Result<SendFlags> {
    Ok(Line::try_parse_from(["send", "--secret", "whsec_c2lnbmluZy1zZWNyZXQ="].iter().chain(arguments))?
        .flags)
}

fn signed(arguments: &[&str]) -> anyhow::Result<(EndpointSpec, Headers, Vec<u8>)> {
    let flags = flags(arguments)?;
    let spec = flags.spec()?;
    let (_, call) = flags.signed(&spec, flags.secret()?, flags.data.clone().map(String::into_bytes), NOW)?;
    Ok((spec, call.headers.into_iter().collect(), call.body))
}

fn verifies(scheme: &Scheme, headers: &Headers, body: &[u8]) -> bool {
    let call = SignedCall { method: "POST", url: EVENTS, headers, body };
    scheme.verify(&[Secret::new("whsec_c2lnbmluZy1zZWNyZXQ=")], &call, NOW).is_ok()
}

#[test]
fn the_route_chooses_the_scheme() {
    let at = |path: &str| format!("https://gate.example.com{path}");
    for (url, more, scheme) in [
        (at("/api/v1/webhooks/git"), &["--event", "push"][..], Scheme::Github),
        (at("/behind/a/proxy/api/v1/webhooks/git/con_1/"), &["--event", "push"], Scheme::Github),
        (at("/api/v1/webhooks/events/ep_1"), &[], Scheme::AutosweV1),
        (at("/api/v1/webhooks/wh_token?x=1"), &[], Scheme::AutosweV1),
        (at("/api/v1/triggers/trg_1"), &[], Scheme::generic_trigger()),
        (at("/api/v1/triggers/trg_1"), &["--event", "push"], Scheme::Github),
        (at("/api/v1/triggers/trg_1"), &["--scheme", " Slack"], Scheme::Slack),
        (at("/api/automation/hook/abc"), &[], Scheme::Bearer),
    ] {
        let (_, headers, body) = signed(&[&[url.as_str(), "--data", "{}"], more].concat()).unwrap();
        assert!(verifies(&scheme, &headers, &body), "{url} {more:?}");
    }
}

#[test]
fn every_scheme_and_preset_sends_a_sample_that_its_endpoint_reads() {
    let schemes = SchemeName::ALL.iter().map(|name| ["--scheme", name.as_str()]);
    for [flag, name] in schemes.chain(Preset::ALL.iter().map(|preset| ["--preset", preset.as_str()])) {
        let flags = flags(&[EVENTS, flag, name, "--sample", "event"]).unwrap();
        let spec = flags.spec().unwrap();
        let secret = spec.scheme.generate_secret();
        let (url, sent) = flags.signed(&spec, Some(secret.clone()), None, NOW).unwrap();
        let headers: Headers = sent.headers.into_iter().collect();
        let call = SignedCall { method: "POST", url: url.as_str(), headers: &headers, body: &sent.body };
        assert_eq!(spec.scheme.verify(&[secret], &call, NOW), Ok(()), "{name}");
        let json: Value = Payload::decode(&headers, &sent.body, MAX_BODY_BYTES).unwrap().json().clone();
        let events = match spec.format {
            Format::Changes => spec.read_changes(&json, Timestamp::from_seconds(0)).map(|items| items.len()),
            _ => spec.read(&headers, &Query::default(), &json, "digest").map(|events| events.len()),
        };
        assert_eq!(events, Ok(1), "{name}");
    }
}

#[test]
fn each_ci_failure_is_a_new_run_of_a_new_commit() {
    let sample = || {
        let line = [GIT, "--sample", "CI-Failure", "--repository", " example/shop ", "--branch", "release/1"];
        let (_, headers, body) = signed(&line).unwrap();
        assert_eq!(headers.get("x-github-event"), Some("workflow_run"));
        let payload = Payload::of(serde_json::from_slice(&body).unwrap());
        let delivery = HostDelivery::of(&headers, &payload).unwrap();
        let facts = Facts::of(&delivery, delivery.failed_run().unwrap());
        (serde_json::to_value(facts).unwrap(), headers.get("x-github-delivery").unwrap().to_owned())
    };
    let ((first, first_id), (second, second_id)) = (sample(), sample());
    assert_eq!([&first["repository"], &first["branch"]], ["example/shop", "release/1"]);
    assert_ne!(first["githubRunId"], second["githubRunId"]);
    assert_ne!(first["headSha"], second["headSha"]);
    assert_ne!(first_id, second_id);
}

#[test]
fn gitlabs_ci_failure_is_a_pipeline_under_its_token() {
    let line = [GIT, "--preset", "gitlab", "--sample", "ci-failure", "--repository", "example/platform/shop"];
    let (_, headers, body) = signed(&line).unwrap();
    let payload = Payload::of(serde_json::from_slice(&body).unwrap());
    let delivery = HostDelivery::of(&headers, &payload).unwrap();
    assert_eq!(delivery.failed_run().unwrap().workflow_path, ".gitlab-ci.yml");
    assert!(headers.get("x-gitlab-token").is_some() && delivery.id().is_some());
}

#[test]
fn flags_land_in_the_header_that_the_sender_uses() {
    for (line, header, value) in [
        (&[TRIGGER, "-d", "{}", "--idempotency-key", " k "][..], "idempotency-key", "k"),
        (&[GIT, "-d", "{}", "--event", "push", "--idempotency-key", "k"], "x-github-delivery", "k"),
        (&[GIT, "-d", "{}", "-H", "X-Gitea-Event: push"], "x-gitea-event", "push"),
        (&[EVENTS, "--preset", "shopify", "--event", "orders/paid"], "x-shopify-topic", "orders/paid"),
        (&[EVENTS, "--preset", "cloudevents", "-d", "{}"], "content-type", "application/cloudevents+json"),
        (
            &[TRIGGER, "--scheme", "slack", "-d", "command=%2Fgo"],
            "content-type",
            "application/x-www-form-urlencoded",
        ),
        (&[TRIGGER, "-d", r#"{"a":"b=c"}"#], "content-type", "application/json"),
        (&[TRIGGER, "-d", "{}", "-H", "x-kin-signature-256:wrong"], "x-kin-signature-256", "wrong"),
    ] {
        assert_eq!(signed(line).unwrap().1.get(header), Some(value), "{line:?}");
    }
}

#[test]
fn a_refusal_names_the_flag_to_fix() {
    for (line, named) in [
        (&["localhost:8080/api/v1/webhooks/git"][..], "must start with http://"),
        (&["http://localhost/elsewhere", "-d", "{}"], "--scheme or --preset"),
        (&[TRIGGER], "--data, --file or --sample"),
        (&[TRIGGER, "-d", "{}", "--sample", "event"], "cannot be used with"),
        (&[TRIGGER, "-d", "{}", "-H", "no colon"], "Name: value"),
        (&[TRIGGER, "-d", "{}", "--branch", "main"], "only for --sample ci-failure"),
        (&[GIT, "-d", "{}"], "--event workflow_run"),
        (&[GIT, "--sample", "ci-failure", "--repository", "shop"], "owner/name"),
        (&[EVENTS, "-d", "{}", "--signature-prefix", "v1="], "--signature-prefix is not used"),
        (&[EVENTS, "--preset", "stripe", "--event", "invoice.paid"], "names it in the body"),
        (&[EVENTS, "--preset", "linear", "-d", "{}"], "the body must be JSON whose webhookTimestamp"),
    ] {
        let refusal = signed(line).unwrap_err().to_string();
        assert!(refusal.contains(named), "{line:?}: {refusal}");
    }
}

#[test]
fn only_a_template_webhook_goes_without_a_secret() {
    let without = |url| SendFlags { secret: Some(" \n".into()), ..flags(&[url]).unwrap() }.secret();
    assert!(without("http://localhost/api/v1/webhooks/wh_token").unwrap().is_none());
    assert!(without(GIT).unwrap_err().to_string().contains("SLUICEGATE_SECRET"));
}

#[test]
fn a_path_given_as_curl_takes_it_is_not_sent_as_the_body() {
    let refusal = flags(&[TRIGGER, "-d", "@event.json"]).unwrap().given_body().unwrap_err();
    assert!(refusal.to_string().contains("--file"));
}

#[test]
fn an_endless_body_is_refused() {
    assert!(read_body(std::io::repeat(b' ')).unwrap_err().to_string().contains("over 25 MB"));
}

#[test]
fn an_answer_keeps_its_digits_and_loses_its_escapes() {
    let shown = |body: &str| WebhookResponse { status: StatusCode::OK, body: body.to_owned() }.to_string();
    assert_eq!(shown("[76159173374952512311234]"), "200 OK\n[\n  76159173374952512311234\n]");
    assert_eq!(shown("a\u{1b}[2J\nb\n"), "200 OK\na[2J\nb");
    assert_eq!(shown(""), "200 OK");
}
