use super::read::MAX_ITEMS;
use super::*;
use crate::domain::headers::Headers;
use crate::domain::invalid;
use crate::domain::payload::Payload;
use crate::domain::problem::{Code, Problem, Result};
use crate::domain::query::Query;
use crate::domain::signature::SignedCall;
use crate::domain::time::Timestamp;

const NOW: Timestamp = Timestamp::from_seconds(1_800_000_000);

fn build(fields: Value) -> Result<EndpointSpec, Invalid> {
    EndpointSpec::build(invalid::read(&fields)?)
}

fn read<'a>(fields: Value, headers: &[(&str, &str)], body: &'a Value) -> Result<Vec<Event<'a>>> {
    build(fields).unwrap().read(&headers.iter().copied().collect(), &Query::default(), body, "digest")
}

fn ids(fields: Value, body: &Value) -> Vec<String> {
    read(fields, &[], body).unwrap().into_iter().map(|event| event.id).collect()
}

/// The type of the sample, sent as a sender would: signed, verified, then read.
fn send_sample(spec: &EndpointSpec) -> String {
    let (extra, body) = spec.sample(NOW);
    let secret = spec.scheme.generate_secret();
    let signed = spec.scheme.sign(&secret, "https://gate.example/events", body.as_bytes(), NOW).unwrap();
    let headers: Headers = extra
        .into_iter()
        .chain(signed.headers)
        .chain([("content-type".into(), "application/json".into())])
        .collect();
    let call = SignedCall { method: "POST", url: &signed.url, headers: &headers, body: &signed.body };
    assert_eq!(spec.scheme.verify(&[secret], &call, NOW), Ok(()), "{spec:?}");
    let body = Payload::decode(&headers, &signed.body, 1 << 20).unwrap().json().clone();
    let event = spec.read(&headers, &Query::default(), &body, "digest").unwrap().remove(0);
    assert_eq!(event.time, (!spec.time_pointer.is_empty()).then_some(NOW), "{body}");
    event.kind
}

#[test]
fn every_preset_reads_its_sample_and_survives_storage_and_the_api() {
    for preset in Preset::ALL {
        let spec = build(json!({ "preset": preset })).unwrap();
        if preset.sends_changes() {
            let body = spec.sample(NOW).1.parse().unwrap();
            assert!(spec.read_changes(&body, NOW).unwrap()[0].changes.is_ok(), "{preset}");
        } else {
            assert_eq!(send_sample(&spec), preset.example_types()[0]);
        }
        let offered =
            Preset::GROUPS.iter().flat_map(|(_, presets)| *presets).filter(|offered| *offered == preset);
        assert_eq!(offered.count(), 1, "{preset}");
        assert_eq!(serde_json::from_str::<EndpointSpec>(&json!(spec).to_string()).unwrap(), spec);
        assert!(spec.to_json().keys().eq(crate::domain::json::field_names::<EndpointSpecFields>()));
        assert_eq!(build(spec.to_json().into()), Ok(spec));
    }
}

#[test]
fn the_sample_follows_custom_pointers() {
    for fields in [
        json!({}),
        json!({ "scheme": "linear", "typePointer": ["header:X-Kind", "a.0.b"], "timePointer": "at" }),
        json!({ "itemsPointer": "/", "idPointer": "/" }),
        json!({ "itemsPointer": "/message/list", "typePointer": "/a", "idPointer": "/a/b" }),
        json!({ "preset": "stripe", "typePointer": "/data", "itemsPointer": "/data/lines" }),
        json!({ "preset": "grafana", "itemsPointer": "/status" }),
        json!({ "format": "cloudevents", "subjectPointer": "/data/sku" }),
    ] {
        send_sample(&build(fields).unwrap());
    }
}

#[test]
fn defaults_are_the_digest_the_id_and_the_type() {
    let body = json!({ "type": " a.b " });
    let event = read(json!({}), &[], &body).unwrap().remove(0);
    assert_eq!([event.kind, event.id, event.subject, event.scope], ["a.b", "digest", "digest", "a.b"]);
}

#[test]
fn explicit_fields_override_the_preset_and_blank_ones_do_not() {
    let jira = build(json!({ "preset": "jira" }));
    assert_eq!(
        build(json!({ "preset": " Jira ", "signaturePrefix": " ", "idPointer": "", "scopePointer": [] })),
        jira
    );
    let spec = build(json!({ "preset": "jira", "scheme": "bearer", "idPointer": " HEADER: X-Id||issue.id" }))
        .unwrap();
    assert_eq!(spec.scheme, Scheme::Bearer);
    assert_eq!(spec.to_json()["idPointer"], "header:X-Id || /issue/id");
}

#[test]
fn unusable_settings_are_refused_by_name() {
    for (fields, field) in [
        (json!({ "format": "xml" }), "format"),
        (json!({ "preset": "stripe", "signatureHeader": "X-A" }), "signatureHeader"),
        (json!({ "idPointer": ["/a", 1] }), "idPointer"),
        (json!({ "preset": "gitlab", "scopePointer": "header:x-gitlab-token" }), "scopePointer"),
        (json!({ "typePointer": "/" }), "typePointer"),
        (json!({ "itemsPointer": "header:X-A" }), "itemsPointer"),
        (json!({ "preset": "cloudevents", "itemsPointer": "/data" }), "itemsPointer"),
    ] {
        assert_eq!(build(fields).unwrap_err().field, field);
    }
}

#[test]
fn distinct_ids_never_merge() {
    let id = |a: Value, b: Value| {
        ids(json!({ "idPointer": ["/a", "/b"] }), &json!({ "type": "t", "a": a, "b": b })).remove(0)
    };
    assert_eq!(id(json!(7_615_917_337_495_251_231_u64), json!("x")), "7615917337495251231|x");
    assert_eq!(id(json!("a"), Value::Null), "digest");
    assert_ne!(id(json!("a|b"), json!("c")), id(json!("a"), json!("b|c")));
    assert_ne!(id(json!("a\0"), json!("c")), id(json!("a\u{fffd}"), json!("c")));
    let [long, longer] = [500, 501].map(|length| id(json!("a"), json!("é".repeat(length))));
    assert!(long != longer && long.chars().count() <= 200);
}

#[test]
fn elements_without_an_id_of_their_own_stay_apart() {
    let body =
        |status| json!({ "id": "batch", "type": "t", "status": status, "list": [{ "n": 1 }, { "n": 2 }] });
    for id_pointer in ["/id", "/absent"] {
        let fields = json!({ "itemsPointer": "/list", "idPointer": id_pointer });
        let (open, closed) = (ids(fields.clone(), &body("open")), ids(fields, &body("closed")));
        assert!(open[0] != open[1] && open[0] != closed[0]);
    }
}

#[test]
fn an_alert_keeps_its_id_as_its_group_grows() {
    let preset = || json!({ "preset": "alertmanager" });
    let alert = |host, load| json!({ "labels": { "host": host }, "annotations": { "load": load }, "startsAt": "2026-03-01T00:00:00Z" });
    let first = json!({ "status": "firing", "alerts": [alert("a", 1), alert("b", 1)] });
    let grown = json!({ "status": "firing", "alerts": [alert("c", 2), alert("a", 2), alert("b", 2)] });
    assert_eq!(ids(preset(), &first), ids(preset(), &grown)[1..]);

    let mut partly_resolved = first.clone();
    partly_resolved["alerts"][0]["status"] = json!("resolved");
    let (before, after) =
        (read(preset(), &[], &first).unwrap(), read(preset(), &[], &partly_resolved).unwrap());
    assert_eq!((after[0].kind.as_str(), after[0].payload), ("resolved", &partly_resolved["alerts"][0]));
    assert!(
        after[0].id != before[0].id
            && after[0].scope != before[0].scope
            && before[0].scope != before[1].scope
    );
    assert_eq!(after[1], before[1]);
}

#[test]
fn a_body_sent_again_under_a_new_unsigned_id_keeps_its_subject() {
    for preset in
        Preset::ALL.iter().filter(|preset| **preset != Preset::StandardWebhooks && !preset.sends_changes())
    {
        let spec = build(json!({ "preset": preset })).unwrap();
        let (headers, body) = spec.sample(NOW);
        let body =
            Payload::decode(&headers.into_iter().collect(), body.as_bytes(), 1 << 20).unwrap().json().clone();
        let [first, again] = [NOW, Timestamp::from_seconds(0)].map(|at| {
            spec.read(&spec.sample(at).0.into_iter().collect(), &Query::default(), &body, "digest")
                .unwrap()
                .remove(0)
        });
        assert_eq!(first.subject, again.subject, "{preset}");
    }
}

#[test]
fn an_event_that_names_no_type_has_the_default() {
    for body in [json!({}), json!({ "type": " " }), json!({ "type": { "a": 1 } }), json!([1]), json!(5)] {
        assert_eq!(read(json!({}), &[], &body).unwrap()[0].kind, "event", "{body}");
    }
    let second_untyped = json!({ "list": [{ "type": "t" }, 5] });
    let events = read(json!({ "itemsPointer": "/list" }), &[], &second_untyped).unwrap();
    assert_eq!([&events[0].kind, &events[1].kind], ["t", "event"]);
}

#[test]
fn unreadable_bodies_say_what_is_wrong() {
    let items = || json!({ "itemsPointer": "/list" });
    let too_many = json!({ "type": "t", "list": vec![0; MAX_ITEMS + 1] });
    for (fields, body) in [(items(), json!({ "list": 1 })), (items(), too_many)] {
        assert!(matches!(read(fields, &[], &body), Err(Problem { code: Code::InvalidEvent, .. })));
    }
    assert_eq!(read(items(), &[], &json!({ "list": [] })), Ok(vec![]));
}

#[test]
fn cloudevents_are_known_by_source_and_id() {
    let format = || json!({ "format": "cloudevents" });
    let event = json!({ "specversion": "1.0", "id": "1", "source": "/a", "type": "t" });
    assert_eq!(ids(format(), &event), ["/a|1"]);
    assert_eq!(ids(format(), &json!([event, event])), ["/a|1", "/a|1"]);
    let structured = [("content-type", "application/cloudevents+json; charset=utf-8")];
    for name in ["specversion", "id", "source"] {
        let mut lacking = event.clone();
        lacking[name] = Value::Null;
        assert!(
            matches!(read(format(), &structured, &lacking), Err(Problem { code: Code::InvalidEvent, message, .. }) if message.contains(name))
        );
    }
}

#[test]
fn a_time_that_cannot_be_read_is_left_out() {
    let time = |at: Value| {
        read(json!({ "timePointer": "/at" }), &[], &json!({ "type": "t", "at": at })).unwrap()[0].time
    };
    for at in [json!(1_800_000_000), json!("1800000000.0"), json!(1_800_000_000_000_i64), json!(NOW)] {
        assert_eq!(time(at), Some(NOW));
    }
    for at in [json!(i64::MAX), json!(-1), json!("soon"), json!([])] {
        assert_eq!(time(at), None);
    }
}
