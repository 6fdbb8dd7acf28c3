//! Every type of body, as people and other systems really save it.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sluicegate::domain::headers::Headers;
use sluicegate::domain::payload::{Payload, likely_type};

use super::*;

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const NDJSON: &str = "application/x-ndjson";
const XML: &str = "application/xml";
const TEXT: &str = "text/plain";
const MULTIPART: &str = "multipart/form-data; boundary=b";

/// The payload, which must survive storage, or the refusal's code and sentence.
fn decode(kind: &str, body: impl AsRef<[u8]>) -> Result<Value, String> {
    let payload = Payload::decode(&Headers::from_iter([("content-type", kind)]), body.as_ref(), 1 << 20)
        .map_err(|problem| format!("{} {problem}", problem.code.as_str()))?;
    assert_eq!(Payload::unpack(payload.packed()).unwrap().json(), payload.json());
    Ok(payload.json().clone())
}

#[track_caller]
fn reads(kind: &str, body: impl AsRef<[u8]>, expected: Value) {
    assert_eq!(decode(kind, &body), Ok(expected), "{kind}: {}", String::from_utf8_lossy(body.as_ref()));
}

#[track_caller]
fn refuses(kind: &str, body: impl AsRef<[u8]>, cause: &str) {
    let refusal = decode(kind, body).unwrap_err();
    assert!(refusal.contains(cause), "{refusal}");
}

fn latin_1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

fn utf_16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn part(disposition: &str, content: &str) -> String {
    format!("--b\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{content}\r\n")
}

#[test]
fn json_is_json_under_any_label_and_a_mistake_in_it_is_refused() {
    for kind in ["", JSON, "application/vnd.api+json", FORM, TEXT, XML, MULTIPART, "application/octet-stream"]
    {
        reads(kind, " {\"a\":\"b+c&d=%41\"}\r\n", json!({ "a": "b+c&d=%41" }));
    }
    reads(JSON, "\"down\"", json!("down"));
    reads(NDJSON, "{\n  \"a\": 1\n}", json!({ "a": 1 }));
    for kind in ["", JSON, FORM] {
        refuses(kind, r#"{"a": 1,}"#, "INVALID_EVENT The body could not be read as JSON");
    }
}

#[test]
fn text_stays_text_even_from_curl() {
    for text in [
        "down",
        "503",
        "[ALERT] disk full",
        "{db1} is down",
        "CPU at 95% & rising, a+b=c",
        "backup failed code=3",
        "level=error host=db1 load=95%",
        "msg=Tom & Jerry",
        "https://example.com/a?b=c&d=e+f",
        "<b>never closed",
        "R&D",
        "c29tZSBsb25nZXIgdGV4dD4+Pg==",
        "first line\n\n  third line ",
    ] {
        for kind in ["", FORM, TEXT] {
            reads(kind, text, json!({ "text": text }));
        }
    }
    reads(TEXT, "a=1&b=2", json!({ "text": "a=1&b=2" }));
    reads("text/csv", "a,b\r\n1,2\r\n", json!({ "text": "a,b\n1,2", "original": "a,b\r\n1,2\r\n" }));
    reads("application/yaml", "a: 1", json!({ "text": "a: 1" }));
    reads(
        "image/png",
        b"\x89PNG\0",
        json!({ "contentType": "image/png", "size": 5, "contentBase64": "iVBORwA=" }),
    );
}

#[test]
fn a_form_keeps_every_field() {
    for (body, expected) in [
        ("tag=a&n=1&tag=b+c&flag\r\n", json!({ "tag": ["a", "b c"], "n": "1", "flag": "" })),
        ("data%5Bemail%5D=a%40b.c&data[id]=7", json!({ "data[email]": "a@b.c", "data[id]": "7" })),
        ("text=1 + 1 is 100% right", json!({ "text": "1 + 1 is 100% right" })),
        ("Full Name=Ada&Age=36", json!({ "Full Name": "Ada", "Age": "36" })),
        ("Hi!+there=1", json!({ "Hi! there": "1" })),
        ("a=1&Are you sure, Ada?=yes", json!({ "a": "1", "Are you sure, Ada?": "yes" })),
        ("payload=%7B%22a%22%3A1%7D", json!({ "a": 1 })),
        ("payload=%7B%22a%22%3A1%7D&a=2&b=3", json!({ "a": 1, "form:a": "2", "b": "3" })),
        ("payload=%5B1%5D&b=3", json!({ "payload": [1], "b": "3" })),
        ("payload=12+kg&b=3", json!({ "payload": "12 kg", "b": "3" })),
        ("name=Zo%EB", json!({ "name": "Zoë" })),
        ("name=%E4%E0&_charset_=windows-1251", json!({ "name": "да", "_charset_": "windows-1251" })),
    ] {
        reads(FORM, body, expected);
    }
    let many = String::from_iter((0..1500).map(|n| format!("f{n}={n}&")));
    assert_eq!(decode(FORM, many).unwrap()["f1499"], "1499");
    refuses(FORM, "a=&".repeat(250_001), "PAYLOAD_TOO_LARGE The body holds more than 250000 fields");
}

#[test]
fn multipart_keeps_fields_and_files() {
    let body = [
        part("name=\"tag\"", "a"),
        part("name=tag", "b"),
        part("name=\"payload\"", r#"{"event":"play"}"#),
        part("name=\"log\"; filename*=UTF-8''z%C3%B6e.txt\r\nContent-Type: text/plain", "one\ntwo"),
        part("name=\"thumb\"; filename=\"a;b.png\"\r\nContent-Type: image/png", "\0\u{1}"),
        "--b--\r\n".to_owned(),
    ]
    .concat();
    let expected = json!({
        "event": "play",
        "tag": ["a", "b"],
        "log": { "filename": "zöe.txt", "contentType": "text/plain", "size": 7, "content": "one\ntwo" },
        "thumb": { "filename": "a;b.png", "contentType": "image/png", "size": 2, "contentBase64": "AAE=" },
    });
    for kind in [MULTIPART, "Multipart/Form-Data; charset=utf-8; Boundary=\"b\"", "multipart/form-data", FORM]
    {
        reads(kind, &body, expected.clone());
        reads(kind, body.replace("\r\n", "\n"), expected.clone());
    }
    reads(MULTIPART, latin_1(&(part("name=\"é\"", "Zoë") + "--b--")), json!({ "é": "Zoë" }));
    let encoded = part("name=a\r\nContent-Transfer-Encoding: base64", "Wm/D\r\nqw==") + "--b--";
    reads(MULTIPART, encoded, json!({ "a": "Zoë" }));
    refuses(MULTIPART, part("name=a", "cut short"), "does not open and close with its boundary");
    refuses(MULTIPART, "--b\r\nA: b\r\n\r\n\r\n".repeat(10_001) + "--b--", "more than 10000 parts");
}

#[test]
fn xml_keeps_attributes_repeats_and_text() {
    let order = r#"<?xml version="1.0"?>
        <!DOCTYPE s:order SYSTEM "order.dtd" [<!ENTITY co "A &amp; B"><!ENTITY by "by &co;">]>
        <s:order xmlns:s="urn:shop" s:id="7" made="&by;">
          <!-- two lines -->
          <line sku="a">2</line>
          <note>
            <![CDATA[<b> & ]]>
          </note>
          <line> 3 &lt; 4&#x21;</line>
          <link/><atom:link>x</atom:link>
          <p>Hello <b>you</b>, &co;</p>
        </s:order>
    "#;
    let expected = json!({ "order": {
        "-xmlns:s": "urn:shop",
        "-id": "7",
        "-made": "by A & B",
        "line": [{ "-sku": "a", "#text": "2" }, " 3 < 4!"],
        "note": "<b> & ",
        "link": "",
        "atom:link": "x",
        "p": { "b": "you", "#text": ["Hello ", ", A & B"] },
    } });
    for kind in [XML, "text/xml", "application/soap+xml", FORM, ""] {
        reads(kind, order, expected.clone());
        reads(kind, order.replace('\n', "\r\n"), expected.clone());
    }

    let nested = |depth: usize| format!("{}{}", "<a x='1'><a/>".repeat(depth), "</a>".repeat(depth));
    assert!(decode(XML, nested(59)).is_ok());
    let tenfold = |n: u32| format!("<!ENTITY e{n} \"{}\">", format!("&e{};", n + 1).repeat(10));
    let laughs =
        format!("<!DOCTYPE a [{}<!ENTITY e7 \"ha\">]><a>&e0;</a>", String::from_iter((0..7).map(tenfold)));
    for (body, cause) in [
        (nested(60), "nested more than 60 deep"),
        (laughs, "entities expand to more than"),
        ("<!DOCTYPE a [<!ENTITY e \"&e;\">]><a b='&e;'/>".to_owned(), "nested more than 8 deep"),
        ("<!DOCTYPE a [<!ENTITY e SYSTEM \"other.xml\">]><a>&e;</a>".to_owned(), "nothing is fetched"),
        ("<a>&nbsp;</a>".to_owned(), "nbsp is not declared"),
        ("<a><b></a>".to_owned(), "could not be read as XML"),
        ("<a>".to_owned(), "the element a is not closed"),
        ("<a/><a/>".to_owned(), "must be one element"),
    ] {
        refuses(XML, body, cause);
    }
}

#[test]
fn ndjson_is_the_list_of_its_lines() {
    reads(NDJSON, "{\"a\":1}", json!([{ "a": 1 }]));
    for kind in [NDJSON, "application/jsonl", FORM] {
        reads(kind, "\u{feff}{\"a\":1}\r\n\r\n{\"a\":2}\r\n", json!([{ "a": 1 }, { "a": 2 }]));
    }
    refuses(NDJSON, "{}\n\n{\n", "Line 3 could not be read as JSON");
    refuses(NDJSON, format!("{{}}\n{}{}", "[".repeat(127), "]".repeat(127)), "more than 127 deep");
}

#[test]
fn every_character_set_gives_what_utf_8_does() {
    for (kind, clean) in [
        (JSON, r#"{"a":"Zoë"}"#),
        (NDJSON, "\"Zoë\"\n1"),
        (FORM, "a=Zoë"),
        (XML, "<a>Zoë</a>"),
        (TEXT, "Zoë"),
    ] {
        let (expected, marked) = (decode(kind, clean).unwrap(), format!("\u{feff}{clean}"));
        for (charset, body) in [
            ("", marked.clone().into_bytes()),
            ("", utf_16(&marked, u16::to_le_bytes)),
            ("; charset=utf-8", utf_16(&marked, u16::to_be_bytes)),
            ("; charset=UTF-16BE", utf_16(clean, u16::to_be_bytes)),
            ("; charset=\"ISO-8859-1\"", latin_1(clean)),
            ("", latin_1(clean)),
            ("; charset=utf-8", latin_1(clean)),
            ("; charset=ISO-8859-1", clean.as_bytes().to_vec()),
            ("; charset=utf-16", clean.as_bytes().to_vec()),
        ] {
            reads(&format!("{kind}{charset}"), body, expected.clone());
        }
    }
    reads(XML, b"<?xml version='1.0' encoding='windows-1251'?><a>\xe4\xe0</a>", json!({ "a": "да" }));
    reads("text/plain; charset=Shift_JIS", b"\x93\xfa\x96\x7b", json!({ "text": "日本" }));
    reads("application/json; charset=Shift_JIS", r#"["日本"]"#, json!(["日本"]));
    let in_part = b"--b\r\nContent-Disposition: form-data; name=a\r\n\r\n\xe4\xe0\r\n--b--";
    reads(&format!("{MULTIPART}; charset=windows-1251"), in_part, json!({ "a": "да" }));
    let named = [part("name=_charset_", "windows-1251").as_bytes(), &in_part[..]].concat();
    reads(MULTIPART, named, json!({ "_charset_": "windows-1251", "a": "да" }));
    refuses("text/plain; charset=klingon", b"\xff", "UNSUPPORTED_MEDIA_TYPE The character set klingon");
}

/// Pieces of every format, so that readers get past their first byte.
fn jumble() -> impl Strategy<Value = Vec<u8>> {
    let marks = "<a>|</a>|<b c='|'/>|<![CDATA[|]]>|<!DOCTYPE a [|<!ENTITY e \"|\">|]>|&e;|&#|;|<?xml |?>|<!--|{\"a\":|}|[|]|,|\
                 payload=|a=|&|%|%e9|+|--b|--|\r\n|\n|Content-Disposition: form-data; name=\"|; filename*=|\"|\\|é|\u{feff}| ";
    let mark =
        prop::sample::select(Vec::from_iter(marks.split('|'))).prop_map(|mark| mark.as_bytes().to_vec());
    let piece = prop_oneof![9 => mark, 1 => prop::collection::vec(any::<u8>(), 1..4)];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_reader_panics_and_what_it_reads_can_be_stored(body in jumble()) {
        let in_part = [&b"--b\r\nContent-Disposition: form-data; "[..], &body[..], &b"\r\n\r\nx\r\n--b--"[..]].concat();
        let in_element = [&b"<a>"[..], &body[..], &b"</a>"[..]].concat();
        let kinds = ["", JSON, NDJSON, XML, MULTIPART, "multipart/mixed", "text/xml; charset=utf-16", "a/b", likely_type(&body)];
        let tried = kinds.into_iter().map(|kind| (kind, &body)).chain([(MULTIPART, &in_part), (XML, &in_element)]);
        for refusal in tried.filter_map(|(kind, body)| decode(kind, body).err()) {
            prop_assert!(["INVALID_EVENT", "UNSUPPORTED_MEDIA_TYPE"].iter().any(|code| refusal.starts_with(code)), "{}", refusal);
        }
    }

    #[test]
    fn a_value_comes_through_every_type_unaltered(value in "[ -~éß日🎉]{0,30}") {
        let encoded = form_urlencoded::Serializer::new(String::new()).append_pair("v", &value).finish();
        let escaped = value.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        for (kind, body, pointer) in [
            (FORM, format!("n=1&{encoded}"), "/v"),
            (MULTIPART, part("name=v", &format!("{value}.")) + "--b--", "/v"),
            (XML, format!("<v>{escaped}</v>"), "/v"),
            (XML, format!("<a v=\"{escaped}\"/>"), "/a/-v"),
            (NDJSON, json!({ "v": value }).to_string(), "/0/v"),
        ] {
            let expected = if kind == MULTIPART { format!("{value}.") } else { value.clone() };
            prop_assert_eq!(decode(kind, body).unwrap().pointer(pointer).cloned(), Some(json!(expected)));
        }
    }
}

#[test]
fn every_route_and_the_tester_take_every_type() {
    let app = TestApp::start();
    let (template, endpoint) = (app.template(json!({})), app.event_endpoint(json!({})));
    let automation = app.automation(json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": { "endpointId": endpoint.id }, "templateId": template }));
    let trigger = app.trigger(&app.service(json!({})), json!({}));
    let (hook, webhook) = (app.hook(&app.on_demand(&template)), app.webhook(&template));

    for (kind, body, pointer) in [
        (FORM, "disk 95% full".to_owned(), "/text"),
        (FORM, "a=disk+95%25+full".to_owned(), "/a"),
        (XML, "<a>disk 95% full</a>".to_owned(), "/a"),
        (MULTIPART, part("name=a", "disk 95% full") + "--b--", "/a"),
        (NDJSON, "{\"a\":\"disk 95% full\"}\n".to_owned(), "/0/a"),
    ] {
        for request in
            [endpoint.autoswe(&body), trigger.generic(&body), hook.bearer(&body), webhook.unsigned(&body)]
        {
            request.header("content-type", kind).send().is(202);
            assert_eq!(app.last_delivery()["body"].pointer(pointer), Some(&json!("disk 95% full")), "{body}");
        }
    }
    assert_eq!(column(&app.settle().into(), "status"), json!(vec!["SUCCESS"; 20]));

    let condition = json!({ "path": "payload.order.state", "op": "is", "value": "paid" });
    app.change_automation(&automation, json!({ "condition": condition }));
    let verdicts = ["paid", "open"].map(|state| {
        let sample = json!({ "body": format!("<order><state>{state}</state></order>"), "headers": { "Content-Type": XML } });
        let tried = app.lead().post(&format!("/api/v1/automations/{automation}/test"), json!({ "sample": sample }));
        tried.is(200)["items"][0]["verdict"].clone()
    });
    assert_eq!(json!(verdicts), json!(["WOULD_START", "NO_MATCH"]));
}

#[test]
fn each_line_or_element_can_be_an_event() {
    let app = TestApp::start();
    let lines = "{\"type\":\"down\"}\n{\"type\":\"up\"}\n{\"type\":\"down\"}\n";
    for (members, kind, body, events) in [
        (json!({}), NDJSON, lines, 3),
        (json!({ "itemsPointer": "/" }), NDJSON, lines, 3),
        (json!({ "itemsPointer": "/all/one" }), XML, "<all><one n='1'/><one n='2'/></all>", 2),
        (json!({ "itemsPointer": "/all/one" }), XML, "<all><one n='1'/></all>", 1),
        (json!({}), JSON, "[1, 2]", 1),
    ] {
        let endpoint = app.event_endpoint(with(json!({ "scheme": "bearer" }), members));
        app.on_event(&endpoint, json!({}), json!({}));
        let (before, call) = (app.runs().len(), endpoint.bearer(body).header("content-type", kind));
        call.send().is(202);
        call.send().is(202);
        assert_eq!(app.runs().len() - before, events, "{body}");
    }
}
