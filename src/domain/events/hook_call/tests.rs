use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::domain::hook_secrets::ExactValue;
use crate::domain::problem::Code;

const MULTIPART: &str = "multipart/form-data; boundary=b";

/// The text that a command is given for the whole body.
fn read(content_type: &str, body: &[u8]) -> Result<Value, Code> {
    let whole = json!({ "passed": [{ "parameter": { "source": "entire-payload" }, "as": "text" }] });
    let reading: Reading = serde_json::from_value(whole).unwrap();
    let (headers, query) = (Headers::from_iter([("content-type", content_type)]), Query::default());
    let sent =
        HookRequest { method: "POST", headers: &headers, query: &query, body, is_json: false, peer: None };
    let (payload, secrets) = reading.payload(sent, &[], 1 << 20).map_err(|problem| problem.code)?;
    // Whatever is stored must open again.
    assert_eq!(serde_json::from_str::<Value>(&payload.to_string()).unwrap(), payload);
    let shown = payload[PASSED]["entire-payload"].as_str().unwrap();
    Ok(match secrets.exact(shown) {
        Some(ExactValue::Text(bytes)) => String::from_utf8(bytes).unwrap().into(),
        _ => shown.into(),
    })
}

#[test]
fn depth_and_size_are_bounded_and_entities_are_not_expanded() {
    let nested = |open: &str, close: &str, depth: usize| open.repeat(depth) + &close.repeat(depth);
    assert!(read("application/json", nested("[", "]", 120).as_bytes()).is_ok());
    assert!(read("text/xml", nested("<a><b/><b/><a/>", "</a>", 59).as_bytes()).is_ok());
    for depth in [122, 100_000] {
        assert_eq!(read("application/json", nested("[", "]", depth).as_bytes()), Err(Code::InvalidEvent));
        assert_eq!(read("text/xml", nested("<a>", "</a>", depth).as_bytes()), Err(Code::InvalidEvent));
    }
    assert_eq!(
        read("text/xml", format!("<a>{}</a>", "<b/>".repeat(250_001)).as_bytes()),
        Err(Code::PayloadTooLarge)
    );
    let parts = "--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n".repeat(1001) + "--b--";
    assert_eq!(read(MULTIPART, parts.as_bytes()), Err(Code::InvalidEvent));
    assert_eq!(read("text/xml", br#"<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>"#), Ok(json!("null")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_body_is_refused_or_passed_as_json(
        body in prop::string::bytes_regex(
            r#"(?-u)([\[\]{}":,\\<>/&;=%+ \r\n0-9eE.a\-\x00\xff]|<a>|</a>|<!\[CDATA\[|\\ud800|&#|--b\r?\n|--b--|Content-Disposition: form-data; name=a\r?\n\r?\n){0,24}"#
        ).unwrap()
    ) {
        for content_type in ["application/json", "application/x-www-form-urlencoded", "text/xml", MULTIPART] {
            if let Ok(text) = read(content_type, &body) {
                prop_assert!(serde_json::from_str::<Value>(text.as_str().unwrap()).is_ok(), "{}", text);
            }
        }
    }
}
