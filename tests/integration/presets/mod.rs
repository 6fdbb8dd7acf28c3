//! The proofs, challenges and events of known senders. Calls are signed here, apart from the server's own code.

mod challenges;
mod cloudevents;
mod events;
mod proofs;

use aws_lc_rs::hmac;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

const SHA1: hmac::Algorithm = hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY;

fn mac(algorithm: hmac::Algorithm, secret: &str, message: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(algorithm, secret.as_bytes()), message.as_bytes()).as_ref().to_vec()
}

fn key_pair(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

fn public_key(seed: u8) -> Vec<u8> {
    key_pair(seed).public_key().as_ref().to_vec()
}

/// An endpoint of the preset, with an automation under default limits for these types.
fn listening(app: &TestApp, preset: &str, types: &[&str]) -> Endpoint {
    let secret = (preset == "discord").then(|| hex::encode(public_key(1)));
    let endpoint = app.event_endpoint(json!({ "preset": preset, "secret": secret }));
    let filters = json!({ "endpointId": endpoint.id, "eventTypes": types });
    app.automation(json!({ "teamId": app.cast.team, "source": "inbound.event", "filters": filters }));
    endpoint
}

fn rotate(app: &TestApp, endpoint: &Endpoint, body: Value) -> Value {
    app.lead().post(&format!("/api/v1/endpoints/{}/rotate", endpoint.id), body).is(200)
}

fn basic(to: &Endpoint, pair: impl AsRef<[u8]>, body: &str) -> Request {
    to.unsigned(body).header("authorization", format!("Basic {}", STANDARD.encode(pair)))
}

fn discord(to: &Endpoint, body: &str) -> Request {
    let signature = key_pair(1).sign(format!("{}{body}", to.seconds()).as_bytes());
    to.unsigned(body)
        .header("x-signature-ed25519", hex::encode(signature))
        .header("x-signature-timestamp", to.seconds())
}

fn zoom(to: &Endpoint, body: &str) -> Request {
    let signature = to.hex(&format!("v0:{}:", to.seconds()), body);
    to.unsigned(body)
        .header("x-zm-signature", format!("v0={signature}"))
        .header("x-zm-request-timestamp", to.seconds())
}

/// `signed_url` is the URL as Twilio knows it.
fn twilio(to: &Endpoint, signed_url: &str, fields: &Value) -> Request {
    let mut fields =
        Vec::from_iter(fields.as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(&fields).finish();
    fields.sort();
    let signed =
        fields.iter().fold(signed_url.to_owned(), |signed, (name, value)| format!("{signed}{name}{value}"));
    to.unsigned(body)
        .form_encoded()
        .header("x-twilio-signature", STANDARD.encode(mac(SHA1, &to.secret, &signed)))
}

fn hubspot(to: &Endpoint, signed_url: &str, body: &str) -> Request {
    let at = to.seconds() * 1000;
    let signature = to.base64(format!("POST{signed_url}{body}{at}"));
    to.unsigned(body).header("x-hubspot-signature-v3", signature).header("x-hubspot-request-timestamp", at)
}

fn trello(to: &Endpoint, signed_url: &str, body: &str) -> Request {
    to.unsigned(body)
        .header("x-trello-webhook", STANDARD.encode(mac(SHA1, &to.secret, &format!("{body}{signed_url}"))))
}
