//! The senders' side. Signatures are written out here, so that a mistake in the server's cannot cancel itself.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use sluicegate::domain::time::Clock;

use super::fixtures::failed_run;
use super::{Reply, Request, Value, id, text};

/// Any receiver URL with its secret.
#[derive(Clone)]
pub struct Endpoint {
    pub id: String,
    pub url: String,
    pub secret: String,
    /// The answer that created it.
    pub view: Value,
    clock: Clock,
    skew_seconds: i64,
}

fn mac(key: &[u8], preamble: &str, body: &[u8]) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
    mac.chain_update(preamble).chain_update(body).finalize().into_bytes().to_vec()
}

impl Endpoint {
    pub fn of(view: Value, clock: &Clock) -> Self {
        Self {
            id: id(&view),
            url: text(&view["webhookUrl"]).into(),
            secret: view["secret"].as_str().unwrap_or_default().into(),
            view,
            clock: clock.clone(),
            skew_seconds: 0,
        }
    }

    pub fn with_secret(&self, secret: &str) -> Self {
        Self { secret: secret.into(), ..self.clone() }
    }

    /// A sender whose clock is this far ahead.
    pub fn skewed(&self, skew_seconds: i64) -> Self {
        Self { skew_seconds, ..self.clone() }
    }

    pub fn seconds(&self) -> i64 {
        self.clock.now().seconds() + self.skew_seconds
    }

    pub fn hex(&self, preamble: &str, body: impl AsRef<[u8]>) -> String {
        hex::encode(mac(self.secret.as_bytes(), preamble, body.as_ref()))
    }

    pub fn base64(&self, body: impl AsRef<[u8]>) -> String {
        STANDARD.encode(mac(self.secret.as_bytes(), "", body.as_ref()))
    }

    pub fn unsigned(&self, body: impl AsRef<[u8]>) -> Request {
        Request::new("POST", &self.url).header("content-type", "application/json").body(body)
    }

    /// Signs the body alone, in hex.
    pub fn hmac(&self, header: &str, prefix: &str, body: impl AsRef<[u8]>) -> Request {
        self.unsigned(&body).header(header, format!("{prefix}{}", self.hex("", &body)))
    }

    pub fn github(&self, event: &str, body: impl AsRef<[u8]>) -> Request {
        self.hmac("x-hub-signature-256", "sha256=", body)
            .header("x-github-event", event)
            .header("x-github-delivery", format!("{:032x}", rand::random::<u128>()))
    }

    pub fn generic(&self, body: impl AsRef<[u8]>) -> Request {
        self.hmac("x-kin-signature-256", "sha256=", body)
    }

    pub fn timestamped(&self, header: &str, body: impl AsRef<[u8]>) -> Request {
        let at = self.seconds();
        self.unsigned(&body).header(header, format!("t={at},v1={}", self.hex(&format!("{at}."), &body)))
    }

    pub fn autoswe(&self, body: impl AsRef<[u8]>) -> Request {
        self.timestamped("x-autoswe-signature", body)
    }

    pub fn slack(&self, body: impl AsRef<[u8]>) -> Request {
        let at = self.seconds();
        self.unsigned(&body)
            .header("x-slack-request-timestamp", at)
            .header("x-slack-signature", format!("v0={}", self.hex(&format!("v0:{at}:"), &body)))
    }

    pub fn standard(&self, message: &str, body: impl AsRef<[u8]>) -> Request {
        let (at, key) = (self.seconds(), STANDARD.decode(self.secret.trim_start_matches("whsec_")).unwrap());
        let signature = STANDARD.encode(mac(&key, &format!("{message}.{at}."), body.as_ref()));
        self.unsigned(body)
            .header("webhook-id", message)
            .header("webhook-timestamp", at)
            .header("webhook-signature", format!("v1,{signature}"))
    }

    pub fn bearer(&self, body: impl AsRef<[u8]>) -> Request {
        self.unsigned(body).header("authorization", format!("Bearer {}", self.secret))
    }

    pub fn failure(&self, run: u64, branch: &str, commit: &str) -> Request {
        self.github("workflow_run", failed_run(run, branch, commit).to_string())
    }

    /// Delivers a failed CI run to a repository.
    pub fn fail(&self, run: u64, branch: &str, commit: &str) -> Reply {
        self.failure(run, branch, commit).send()
    }

    /// Posts to an event endpoint of the default scheme.
    pub fn emit(&self, event: Value) -> Reply {
        self.autoswe(event.to_string()).send()
    }
}
