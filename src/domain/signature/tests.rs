use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::domain::headers::Headers;
use crate::domain::secret::Secret;
use crate::domain::time::Timestamp;

const NOW: Timestamp = Timestamp::from_seconds(1_800_000_000);
const BODY: &[u8] = br#"{"type":"a","webhookTimestamp":1800000000000}"#;

const URL: &str = "https://gate.example/api/v1/webhooks/events/ep_1";

impl Scheme {
    fn verify_post(
        &self,
        secrets: &[Secret],
        headers: &Headers,
        body: &[u8],
        now: Timestamp,
    ) -> Result<(), SignatureError> {
        self.verify(secrets, &SignedCall { method: "POST", url: URL, headers, body }, now)
    }
}

/// The schemes whose whole proof is in headers. The others are tested through the server.
fn schemes() -> Vec<Scheme> {
    use SchemeName::{Mailgun, MicrosoftGraph, Twilio, UrlSecret};
    let in_headers =
        SchemeName::ALL.iter().filter(|name| !matches!(name, Mailgun | MicrosoftGraph | Twilio | UrlSecret));
    let named = in_headers.map(|name| Scheme::new(*name, None, None, None).unwrap());
    let base64 = Scheme::new(SchemeName::Hmac, Some("X-Mac"), Some("mac="), Some(Encoding::Base64)).unwrap();
    named.chain([Scheme::generic_trigger(), base64]).collect()
}

fn verify(
    scheme: &Scheme,
    secret: &str,
    headers: &[(&str, &str)],
    body: &str,
    at: i64,
) -> Result<(), SignatureError> {
    let headers = headers.iter().copied().collect();
    scheme.verify_post(&[Secret::new(secret)], &headers, body.as_bytes(), Timestamp::from_seconds(at))
}

fn signed(scheme: &Scheme) -> ([Secret; 1], Headers) {
    let secret = scheme.generate_secret();
    let headers = scheme.sign(&secret, URL, BODY, NOW).unwrap().headers.into_iter().collect();
    ([secret], headers)
}

fn with_proof(scheme: &Scheme, headers: &Headers, change: impl Fn(&str) -> String) -> Headers {
    let proof = change(headers.get(scheme.header()).unwrap());
    [(scheme.header(), proof.as_str())].into_iter().chain(headers.iter()).collect()
}

#[test]
fn githubs_and_jiras_published_vectors_verify() {
    let secret = "It's a Secret to Everybody";
    let proof = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    assert_eq!(
        verify(&Scheme::Github, secret, &[("X-Hub-Signature-256", proof)], "Hello, World!", 0),
        Ok(())
    );

    let jira = Scheme::jira();
    let proof = "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9";
    assert_eq!(verify(&jira, secret, &[("X-Hub-Signature", proof)], "Hello World!", 0), Ok(()));
}

#[test]
fn slacks_published_vector_verifies() {
    let body = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V\
        &channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=\
        &response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN\
        &trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c";
    let headers = [
        ("X-Slack-Signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"),
        ("X-Slack-Request-Timestamp", "1531420618"),
    ];
    assert_eq!(
        verify(&Scheme::Slack, "8f742231b10e8888abcd99yyyzzz85a5", &headers, body, 1_531_420_618),
        Ok(())
    );
}

#[test]
fn the_standard_webhooks_vector_verifies_under_either_family_but_not_a_mix() {
    let check = |headers: &[(&str, &str)]| {
        let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
        verify(&Scheme::StandardWebhooks, secret, headers, r#"{"test": 2432232314}"#, 1_614_265_330)
    };
    let (id, at) = ("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330");
    let proof = "v1a,other v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
    assert_eq!(check(&[("webhook-id", id), ("webhook-timestamp", at), ("webhook-signature", proof)]), Ok(()));
    let mut svix = vec![("svix-id", id), ("svix-timestamp", at), ("svix-signature", proof)];
    assert_eq!(check(&svix), Ok(()));
    svix.push(("webhook-id", "msg_new"));
    assert_eq!(check(&svix), Err(SignatureError::Missing));
}

#[test]
fn any_live_secret_verifies_and_no_other() {
    for scheme in schemes() {
        let ([secret], headers) = signed(&scheme);
        let other = scheme.generate_secret();
        assert_eq!(
            scheme.verify_post(&[other.clone(), secret.clone()], &headers, BODY, NOW),
            Ok(()),
            "{scheme:?}"
        );
        assert_eq!(
            scheme.verify_post(&[other], &headers, BODY, NOW),
            Err(SignatureError::Mismatch),
            "{scheme:?}"
        );
        assert_eq!(scheme.verify_post(&[], &headers, BODY, NOW), Err(SignatureError::Mismatch), "{scheme:?}");
        assert_eq!(
            scheme.verify_post(&[secret], &Headers::default(), BODY, NOW),
            Err(SignatureError::Missing)
        );
    }
}

#[test]
fn a_changed_byte_is_a_mismatch() {
    for scheme in schemes().iter().filter(|scheme| scheme.encoding().is_some()) {
        let (secrets, headers) = signed(scheme);
        let mut body = BODY.to_vec();
        body[9] ^= 1;
        assert_eq!(
            scheme.verify_post(&secrets, &headers, &body, NOW),
            Err(SignatureError::Mismatch),
            "{scheme:?}"
        );
    }
}

#[test]
fn a_wrong_prefix_is_refused() {
    for scheme in schemes() {
        let (secrets, headers) = signed(&scheme);
        let headers =
            with_proof(&scheme, &headers, |proof| format!("sha1={}", proof.trim_start_matches("sha256=")));
        let is_bare = scheme.name() == SchemeName::SharedSecret;
        let expected = if is_bare { SignatureError::Mismatch } else { SignatureError::Malformed };
        assert_eq!(scheme.verify_post(&secrets, &headers, BODY, NOW), Err(expected), "{scheme:?}");
    }
}

#[test]
fn a_signed_time_may_be_five_minutes_off_either_way() {
    for scheme in [Scheme::AutosweV1, Scheme::Stripe, Scheme::Slack, Scheme::StandardWebhooks, Scheme::Linear]
        .into_iter()
        .chain([Scheme::Discord, Scheme::HubSpot, Scheme::Zendesk, Scheme::Zoom])
    {
        let (secrets, headers) = signed(&scheme);
        for (seconds, expected) in [(300, Ok(())), (301, Err(SignatureError::Stale))] {
            for now in [NOW + Duration::from_secs(seconds), NOW - Duration::from_secs(seconds)] {
                assert_eq!(scheme.verify_post(&secrets, &headers, BODY, now), expected, "{scheme:?}");
            }
        }
    }
}

#[test]
fn a_list_needs_one_matching_entry_and_one_plain_timestamp() {
    let scheme = Scheme::AutosweV1;
    let (secrets, headers) = signed(&scheme);
    let padded =
        with_proof(&scheme, &headers, |proof| format!("v0=x, v1={}, v1=zz, {proof}", "0".repeat(64)));
    assert_eq!(scheme.verify_post(&secrets, &padded, BODY, NOW), Ok(()));
    assert_eq!(autoswe_timestamp(&padded), Some(NOW.seconds()));
    for respelled in ["t=0", "t=+", "t=-", "t=1,t=", "t=99999999999"] {
        let headers = with_proof(&scheme, &headers, |proof| proof.replace("t=", respelled));
        assert_eq!(
            scheme.verify_post(&secrets, &headers, BODY, NOW),
            Err(SignatureError::Malformed),
            "{respelled}"
        );
    }
}

#[test]
fn only_gitea_and_forgejo_may_sign_the_decoded_form_field() {
    let proof =
        Scheme::Github.sign(&Secret::new("secret"), URL, br#"{"a": 1}"#, NOW).unwrap().headers.remove(0).1;
    let check = |event_header, body| {
        let form = ("content-type", "application/x-www-form-urlencoded");
        verify(
            &Scheme::Github,
            "secret",
            &[("x-hub-signature-256", &proof), form, (event_header, "push")],
            body,
            0,
        )
    };
    let body = "payload=%7B%22a%22%3A+1%7D";
    assert_eq!(check("x-gitea-event", body), Ok(()));
    assert_eq!(check("x-forgejo-event", body), Ok(()));
    assert_eq!(check("x-github-event", body), Err(SignatureError::Mismatch));
    assert_eq!(check("x-gitea-event", &format!("{body}&payload=2")), Err(SignatureError::Mismatch));
}

#[test]
fn linear_reads_the_body_only_once_it_is_proven() {
    let bare = Scheme::new(SchemeName::Hmac, Some("Linear-Signature"), None, None).unwrap();
    let proof = bare.sign(&Secret::new("secret"), URL, b"{}", NOW).unwrap().headers.remove(0).1;
    let headers = [("linear-signature", proof.as_str())];
    assert_eq!(verify(&Scheme::Linear, "other", &headers, "{}", 0), Err(SignatureError::Mismatch));
    assert_eq!(verify(&Scheme::Linear, "secret", &headers, "{}", 0), Err(SignatureError::Malformed));
    assert_eq!(Scheme::Linear.sign(&Secret::new("secret"), URL, b"{}", NOW).err().unwrap().field, "body");
}

#[test]
fn schemes_are_stored_under_their_names_and_explain_themselves() {
    for scheme in SchemeName::ALL.iter().map(|name| Scheme::new(*name, None, None, None).unwrap()) {
        let stored = serde_json::to_value(&scheme).unwrap();
        assert_eq!(stored["name"], scheme.name().as_str());
        assert_eq!(serde_json::from_value::<Scheme>(stored).unwrap(), scheme);
        for rejection in SignatureError::ALL {
            let sentence = scheme.explain(*rejection);
            assert!(
                sentence.contains(rejection.as_str()) && sentence.contains(scheme.header()),
                "{sentence}"
            );
        }
    }
}

#[test]
fn settings_are_tidied_and_unusable_ones_refused() {
    let typed = Scheme::new(SchemeName::Hmac, Some(" X-Kin-Signature-256 "), Some(" sha256= "), None);
    assert_eq!(typed, Ok(Scheme::generic_trigger()));
    assert_eq!(Scheme::new(SchemeName::Stripe, Some(" "), Some(""), None), Ok(Scheme::Stripe));
    for (name, header, prefix, encoding, field) in [
        (SchemeName::Stripe, Some("X-A"), None, None, "signatureHeader"),
        (SchemeName::SharedSecret, None, Some("a="), None, "signaturePrefix"),
        (SchemeName::Bearer, None, None, Some(Encoding::Hex), "signatureEncoding"),
        (SchemeName::Hmac, Some("X A:"), None, None, "signatureHeader"),
        (SchemeName::Hmac, Some("Content-Type"), None, None, "signatureHeader"),
        (SchemeName::Hmac, None, Some("a\0b"), None, "signaturePrefix"),
    ] {
        assert_eq!(Scheme::new(name, header, prefix, encoding).unwrap_err().field, field);
    }
}

#[test]
fn a_pasted_secret_must_be_usable() {
    let accept = |scheme: Scheme, text: &str| scheme.accept_secret(&Secret::new(text));
    assert_eq!(accept(Scheme::Stripe, " whsec_a-b_c!\n").unwrap().expose(), "whsec_a-b_c!");
    assert!(accept(Scheme::StandardWebhooks, "whsec_a-b_c!").is_err());
    assert!(accept(Scheme::Bearer, "pässwörter").is_err());
    for text in ["short", "two\nlines here", &"x".repeat(513)] {
        assert!(accept(Scheme::Github, text).is_err(), "{text}");
    }
}

#[test]
fn the_snippet_quotes_what_people_typed() {
    let scheme = Scheme::new(SchemeName::Hmac, Some("X-Mac"), Some("$a'"), None).unwrap();
    let expected = r#"SECRET='it'\''s $HOME'
body='{"a":"`b`"}'
sig=$(printf %s "$body" | openssl dgst -sha256 -hmac "$SECRET" | sed 's/^.* //')
curl -sS 'https://gate.example/e?a&b' \
  -H 'Content-Type: application/json' \
  -H 'X-Mac: $a'\'''"$sig" \
  --data-raw "$body""#;
    let (url, body) = ("https://gate.example/e?a&b", r#"{"a":"`b`"}"#);
    assert_eq!(scheme.curl(url, Some(&Secret::new("it's $HOME")), body, &[]), expected);
    assert_eq!(scheme.curl(url, None, body, &[]), expected.split_once('\n').unwrap().1);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_header_panics_or_passes(
        pieces in prop::collection::vec(
            "t=|v1=|v0=|v1,|sha256=|mac=|Bearer |,| |1800000000|-?[0-9]{1,22}|[0-9a-f]{64}|[A-Za-z0-9+/]{43}=|\\PC{0,4}",
            0..8,
        ),
        stamp in "1800000000|-?[0-9]{1,22}|\\PC{0,6}",
    ) {
        let proof = pieces.concat();
        for scheme in schemes() {
            let headers = Headers::from_iter([
                (scheme.header(), &proof),
                ("webhook-id", &stamp),
                ("webhook-timestamp", &stamp),
                (scheme.stamp_header().unwrap_or("x-other"), &stamp),
            ]);
            autoswe_timestamp(&headers);
            prop_assert!(scheme.verify_post(&[scheme.generate_secret()], &headers, BODY, NOW).is_err());
        }
    }

    #[test]
    fn no_url_body_or_key_panics_or_passes(
        query in "(token=|bodySHA256=|&|\\?|/|%|%3A|\\PC{0,4}){0,6}",
        host in "[a-z.:\\[\\]0-9]{0,8}|\\PC{0,4}",
        body in r#"\{"(signature|value)":(\[\]|\[\{\}\]|\[1\]|null|\{"token":"a","timestamp":1800000000,"signature":"[0-9a-f]{64}"\})\}|\PC{0,12}"#,
        kind in "application/(json|x-www-form-urlencoded)",
        key in "(whsk_|whpk_|-----|0x|[0-9a-f]{32}|\\PC{0,4}){0,5}",
    ) {
        let url = format!("{URL}?{query}");
        let mac = format!("{}=", "A".repeat(27));
        for scheme in [Scheme::Mailgun, Scheme::MicrosoftGraph, Scheme::Twilio, Scheme::Trello, Scheme::UrlSecret] {
            let headers = Headers::from_iter([("host", &host), ("content-type", &kind), (scheme.header(), &mac)]);
            let call = SignedCall { method: "POST", url: &url, headers: &headers, body: body.as_bytes() };
            prop_assert!(scheme.verify(&[scheme.generate_secret()], &call, NOW).is_err());
        }
        drop(Scheme::Discord.accept_secret(&Secret::new(key)));
    }
}
