//! Schemes for senders that have no preset, and those that sign the URL.

use super::*;
use crate::pages::tab::{Page, Tab};

const BODY: &str = r#"{"type":"order.paid"}"#;

#[test]
fn a_secret_in_the_url_is_shown_once_and_never_kept() {
    let app = TestApp::start();
    let endpoint = app.event_endpoint(json!({ "scheme": "url-secret" }));
    app.on_event(&endpoint, json!({}), json!({}));
    let (bare, token) = endpoint.url.split_once("?token=").unwrap();
    assert_eq!(token, endpoint.secret);
    assert_eq!(app.lead().get(&format!("/api/v1/endpoints/{}", endpoint.id)).is(200)["webhookUrl"], bare);

    let quoting = endpoint.unsigned(json!({ "calledAt": endpoint.url }).to_string());
    assert_eq!(quoting.header("x-original-uri", &endpoint.url).send().outcome(), "STARTED");
    let kept = [app.last_delivery(), app.only_run(), app.admin().get("/api/v1/audit").is(200)];
    assert!(!json!(kept).to_string().contains(token));

    let post = |url: String| Request::new("POST", url).body(BODY).send().status;
    let endings = ["", "?token=", "?token=wrong-one"].map(|ending| post(format!("{bare}{ending}")));
    assert_eq!(endings, [401; 3]);
    assert_eq!(["/", "&a=1", "?a=1"].map(|added| post(format!("{}{added}", endpoint.url))), [202; 3]);

    let tab = Tab::of(&app, "lead@example.com");
    let path = format!("/endpoints/{}", endpoint.id);
    assert!(!tab.get(&path).text.contains(token));
    let form = tab.open(&path).form(&format!("{path}/rotate")).set("overlapHours", "0");
    let shown = Page::of(&tab.submit(&form), 200).text("#secret-url code");
    assert_eq!([post(shown), post(endpoint.url.clone())], [202, 401]);
}

#[test]
fn basic_auth_is_asked_for_and_taken_however_its_secret_was_typed() {
    let app = TestApp::start();
    let encoded = format!("Basic {}", STANDARD.encode("ada:open sesame"));
    for (secret, right, wrong) in [
        ("ada:open:sesame", &b"ada:open:sesame"[..], "bob:open:sesame"),
        ("open sesame", &b"anyone:open sesame"[..], "open sesame:other"),
        ("open sesame", &b"open sesame:"[..], ":"),
        ("zoë:geöffnet", "zoë:geöffnet".as_bytes(), "zoe:geoffnet"),
        ("zoë:geöffnet", &b"zo\xeb:ge\xf6ffnet"[..], "zoë:"),
        (encoded.as_str(), &b"ada:open sesame"[..], "ada:open"),
    ] {
        let endpoint = app.event_endpoint(json!({ "scheme": "basic", "secret": secret }));
        basic(&endpoint, right, BODY).send().is(202);
        for refused in [basic(&endpoint, wrong, BODY).send(), endpoint.unsigned(BODY).send()] {
            refused.refuses(401, "SIGNATURE_INVALID");
            assert!(refused.header("www-authenticate").unwrap().starts_with("Basic realm="));
        }
    }
}

#[test]
fn other_hashes_verify_small_large_and_oversized_bodies() {
    let app = TestApp::start();
    for (scheme, algorithm) in [("hmac-sha1", SHA1), ("hmac-sha512", hmac::HMAC_SHA512)] {
        let members = json!({ "scheme": scheme, "signaturePrefix": "mac=", "signatureEncoding": "base64" });
        let endpoint = app.event_endpoint(members);
        rotate(&app, &endpoint, json!({}));
        let send = |algorithm, size: usize| {
            let body = json!({ "note": "x".repeat(size) }).to_string();
            let signature = STANDARD.encode(mac(algorithm, &endpoint.secret, &body));
            endpoint.unsigned(body).header("x-signature", format!("mac={signature}")).send().status
        };
        assert_eq!([1, 100_000, 200_000].map(|size| send(algorithm, size)), [202, 202, 413], "{scheme}");
        assert_eq!(send(hmac::HMAC_SHA256, 1), 401);
    }
}

#[test]
fn a_public_key_verifies_in_any_spelling_and_never_serves_as_a_shared_secret() {
    let app = TestApp::start();
    let key = public_key(1);
    let der = STANDARD.encode([hex::decode("302a300506032b6570032100").unwrap(), key.clone()].concat());
    let pem = format!("-----BEGIN PUBLIC KEY-----\r\n{der}\r\n-----END PUBLIC KEY-----\r\n");
    let large = json!({ "note": "x".repeat(100_000) }).to_string();
    for secret in [hex::encode_upper(&key), STANDARD.encode(&key), pem] {
        let endpoint = app.event_endpoint(json!({ "scheme": "ed25519", "secret": secret }));
        rotate(&app, &endpoint, json!({ "secret": hex::encode(public_key(2)) }));
        let send = |seed, body: &str| {
            let signature = hex::encode(key_pair(seed).sign(body.as_bytes()));
            endpoint.unsigned(body).header("x-signature", signature).send().status
        };
        assert_eq!([send(1, BODY), send(2, &large), send(3, BODY)], [202, 202, 401]);
        let path = format!("/api/v1/endpoints/{}", endpoint.id);
        app.lead().patch(&path, json!({ "scheme": "hmac-sha256" })).refuses(400, "INVALID_REQUEST");
    }

    let secret = format!("whpk_{}", STANDARD.encode(&key));
    let endpoint = app.event_endpoint(json!({ "preset": "standard-webhooks", "secret": secret }));
    let signed = format!("msg_1.{}.{BODY}", endpoint.seconds());
    let send = |signature: String| {
        let request =
            endpoint.unsigned(BODY).header("webhook-id", "msg_1").header("webhook-signature", signature);
        request.header("webhook-timestamp", endpoint.seconds()).send().status
    };
    assert_eq!(send(format!("v1,other v1a,{}", STANDARD.encode(key_pair(1).sign(signed.as_bytes())))), 202);
    let by_anyone = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_bytes());
    assert_eq!(send(format!("v1,{}", STANDARD.encode(by_anyone))), 401);
}

#[test]
fn a_signed_url_is_the_public_one_with_its_prefix_and_query() {
    const PUBLIC: &str = "https://gate.example/tools/gate";
    let app = TestApp::published("127.0.0.1:0", PUBLIC);
    type Signer = fn(&Endpoint, &str) -> Request;
    let senders: [(&str, Signer); 3] = [
        ("twilio", |to, url| twilio(to, url, &json!({ "MessageSid": "SM1", "Body": "Grüße & 1+1" }))),
        ("hubspot", |to, url| hubspot(to, url, r#"[{"subscriptionType":"deal.creation"}]"#)),
        ("trello", |to, url| trello(to, url, r#"{"action":{"type":"createCard"}}"#)),
    ];
    for (preset, call) in senders {
        let mut endpoint = app.event_endpoint(json!({ "preset": preset }));
        let path = format!("/api/v1/webhooks/events/{}?b=x%20y&a=1", endpoint.id);
        endpoint.url = format!("{}{path}", app.url);
        let is_taken = |request: Request| request.send().status < 300;
        assert!(is_taken(call(&endpoint, &format!("{PUBLIC}{path}"))), "{preset}");
        let other_name = call(&endpoint, &format!("https://other.example/tools/gate{path}"));
        assert!(is_taken(other_name.clone().header("x-forwarded-host", "other.example")), "{preset}");
        for refused in [other_name, call(&endpoint, &format!("{PUBLIC}{}", path.replace("a=1", "a=2")))] {
            assert_mentions(&refused.send().refuses(401, "SIGNATURE_INVALID")["detail"], "public URL");
        }
    }
}
