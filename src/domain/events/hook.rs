//! An event endpoint that answers at `/hooks/{id}`, as adnanh/webhook does.
//!
//! Rules there read headers and the query as well as the body, so an event's payload is the whole request.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::hook_call::{HookRequest, Parameter, Reading, Source};
use super::{Event, hook_body};
use crate::domain::admission::Admission;
use crate::domain::condition::Pointer;
use crate::domain::headers::{Headers, REDACTED};
use crate::domain::invalid::Invalid;
use crate::domain::payload::Payload;
use crate::domain::secret::Secret;
use crate::domain::signature::{EarlyProof, Encoding, Scheme, StreamedMac, header_name};
use crate::domain::string_enum::string_enum;
use crate::domain::text::{
    clip, either, is_ascii_word, plain, shell_quoted, string_conversions, string_newtype,
};

const MAX_ID_CHARS: usize = 80;
const MAX_PROOFS: usize = 4;
const MAX_PARAMETERS: usize = 1000;
const MAX_HEADERS: usize = 20;
const MAX_METHODS: usize = 20;
const MAX_METHOD_CHARS: usize = 20;
/// What a hook without a `reading` takes if it lists no method.
const USUAL_METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
const MAX_ANSWER_BYTES: usize = 4096;
/// The headers in which senders give a request's id, so that a retry starts nothing twice.
const IDENTITIES: [&str; 3] = ["idempotency-key", "x-github-delivery", "x-gitea-delivery"];

string_enum! {
    ProofKind { Sha1 = "hmac-sha1", Sha256 = "hmac-sha256", Sha512 = "hmac-sha512", Secret = "secret" }
}

string_enum! {
    RequestPart { Header = "header", Query = "query", Body = "body" }
}

/// An HTTP method, in capitals.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct HookMethod(String);

string_newtype!(HookMethod);
string_conversions!(HookMethod);

impl std::str::FromStr for HookMethod {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = typed.trim();
        if name.is_empty() || name.len() > MAX_METHOD_CHARS || !is_ascii_word(name, "-") {
            return Err(format!("`{}` is not a method such as POST", clip(name, 40)));
        }
        Ok(Self(name.to_ascii_uppercase()))
    }
}

/// Where a caller must put the secret, or a MAC made with it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    pub kind: ProofKind,
    #[serde(rename = "in")]
    pub part: RequestPart,
    /// In the body, a pointer.
    pub name: String,
}

/// The settings of a hook that was imported from adnanh/webhook.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Hook {
    pub id: String,
    /// Empty is any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<HookMethod>,
    /// Any one is enough. With none, anyone may call, so it must be written out.
    pub proofs: Vec<Proof>,
    /// These three answer a call that an automation took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatch_status: Option<u16>,
    /// With this, a call is read exactly as webhook reads it. Without it, the body is read as at any other endpoint,
    /// except that a form stays flat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
}

impl Proof {
    fn mac(&self) -> Option<(hmac::Algorithm, &'static str)> {
        match self.kind {
            ProofKind::Sha1 => Some((hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, "sha1")),
            ProofKind::Sha256 => Some((hmac::HMAC_SHA256, "sha256")),
            ProofKind::Sha512 => Some((hmac::HMAC_SHA512, "sha512")),
            ProofKind::Secret => None,
        }
    }

    fn pointer(&self) -> Option<Pointer> {
        self.name.parse().ok().filter(|_| self.part == RequestPart::Body)
    }

    /// The proof's place, as a hooks file names it.
    pub fn parameter(&self) -> Parameter {
        let name = self.pointer().map_or_else(|| self.name.clone(), |pointer| pointer.members().join("."));
        let source = match self.part {
            RequestPart::Header => Source::Header,
            RequestPart::Query => Source::Query,
            RequestPart::Body => Source::Payload,
        };
        Parameter { source, name }
    }

    /// What the call holds where this proof belongs. `limit` bounds a body that has to be decoded to find it.
    fn offered(&self, reading: Option<&Reading>, sent: &HookRequest<'_>, limit: usize) -> Option<String> {
        match (self.part, reading) {
            (RequestPart::Header, _) if let Some(offered) = sent.headers.get(&self.name) => {
                Some(offered.to_owned())
            }
            (_, Some(reading)) => reading.text_of(&self.parameter(), *sent, limit),
            (RequestPart::Header, None) => None,
            (RequestPart::Query, None) => sent.query.get(&self.name).map(str::to_owned),
            (RequestPart::Body, None) => {
                (hook_body::read(sent.headers, sent.body, limit).ok().zip(self.pointer()))
                    .and_then(|(payload, pointer)| pointer.get(payload.json()).map(plain))
            }
        }
    }

    /// Returns `None` if what was offered is wrong whatever the body is.
    fn early(&self, secrets: &[Secret], offered: &str) -> Option<EarlyProof> {
        let Some((algorithm, digest)) = self.mac() else {
            return secrets.iter().any(|secret| secret.is(offered)).then_some(EarlyProof::Good);
        };
        let prefix = format!("{digest}=");
        let tags =
            offered.split(',').filter_map(|tag| hex::decode(tag.trim().trim_start_matches(&prefix)).ok());
        let tags: Vec<Vec<u8>> = tags.collect();
        let mac = |secret: &Secret| StreamedMac::new(algorithm, secret.expose().as_bytes(), tags.clone());
        (!tags.is_empty()).then(|| EarlyProof::Macs(secrets.iter().map(mac).collect()))
    }

    fn holds(&self, secrets: &[Secret], offered: Option<String>, body: &[u8]) -> bool {
        match offered.and_then(|offered| self.early(secrets, &offered)) {
            Some(EarlyProof::Good) => true,
            Some(EarlyProof::Macs(macs)) => macs.into_iter().any(|mut mac| {
                mac.update(body);
                mac.matches()
            }),
            Some(EarlyProof::Unknown) | None => false,
        }
    }

    fn describe(&self) -> String {
        let what = self.mac().map_or("the secret".to_owned(), |(_, digest)| {
            format!("{digest}=<hex HMAC-{} of the body>", digest.to_uppercase())
        });
        match self.part {
            RequestPart::Header => format!("{what} in the header {}", self.name),
            RequestPart::Query => format!("{what} in the query parameter {}", self.name),
            RequestPart::Body => format!("{what} in the body at {}", self.name),
        }
    }

    fn check(&self) -> Result<(), Invalid> {
        let named = match self.part {
            RequestPart::Body if self.kind != ProofKind::Secret => {
                Err("a body cannot hold its own MAC".to_owned())
            }
            RequestPart::Body => self.name.parse::<Pointer>().map(drop),
            RequestPart::Header | RequestPart::Query => header_name(&self.name).map(drop),
        };
        named.map_err(|message| Invalid::new("name", message))
    }
}

impl Hook {
    pub fn check(&self) -> Result<(), Invalid> {
        let is_plain = |part: &str| !part.trim_matches('.').is_empty() && is_ascii_word(part, "._-~:@+");
        if self.id.len() > MAX_ID_CHARS || !self.id.split('/').all(is_plain) {
            return Err(Invalid::new(
                "id",
                format!("must be 1 to {MAX_ID_CHARS} letters, digits and `._-~:@+/`"),
            ));
        }
        if self.proofs.len() > MAX_PROOFS {
            return Err(Invalid::new("proofs", format!("must be at most {MAX_PROOFS}")));
        }
        for (index, proof) in self.proofs.iter().enumerate() {
            proof.check().map_err(|invalid| invalid.within(&format!("proofs[{index}]")))?;
        }
        if self.methods.len() > MAX_METHODS {
            return Err(Invalid::new("methods", format!("must be at most {MAX_METHODS}")));
        }
        self.reading.iter().try_for_each(Reading::check).map_err(|invalid| invalid.within("reading"))?;
        for (field, status) in [("status", self.status), ("mismatchStatus", self.mismatch_status)] {
            if status.is_some_and(|status| !(200..600).contains(&status)) {
                return Err(Invalid::new(field, "must be between 200 and 599"));
            }
        }
        if self.headers.len() > MAX_HEADERS
            || json!([&self.message, &self.headers]).to_string().len() > MAX_ANSWER_BYTES
        {
            let limits = format!("{MAX_HEADERS} headers and {} KB in all", MAX_ANSWER_BYTES / 1024);
            return Err(Invalid::new("message", format!("an answer may have {limits}")));
        }
        // The dashboard's cookies are on the same origin.
        const TAKEN: [&str; 4] = ["connection", "content-length", "set-cookie", "transfer-encoding"];
        let is_unfit = |(name, value): &(&String, &String)| {
            header_name(name).as_ref() != Ok(name)
                || TAKEN.contains(&name.to_lowercase().as_str())
                || value.contains(char::is_control)
        };
        match self.headers.iter().find(is_unfit) {
            Some((name, _)) => {
                Err(Invalid::new("headers", format!("{} cannot be set, or not to this", clip(name, 60))))
            }
            None => Ok(()),
        }
    }

    /// Returns the endpoint's address, which no other kind of event endpoint can have.
    pub fn address(id: &str) -> String {
        format!("hooks/{id}")
    }

    /// The nearest scheme, which says what a secret may be and which header the log hides.
    pub fn scheme(&self) -> Scheme {
        match self.proofs.iter().find(|proof| proof.part == RequestPart::Header) {
            Some(Proof { kind: ProofKind::Secret, name, .. }) => {
                Scheme::SharedSecret { header: name.clone() }
            }
            Some(Proof { name, .. }) => {
                Scheme::Hmac { header: name.clone(), prefix: String::new(), encoding: Encoding::Hex }
            }
            None => Scheme::AutosweV1,
        }
    }

    /// The methods that it takes, in words, if `method` is not among them.
    pub fn other_methods_than(&self, method: &str) -> Option<String> {
        let usual = USUAL_METHODS.into_iter().filter(|_| self.methods.is_empty() && self.reading.is_none());
        let taken = Vec::from_iter(self.methods.iter().map(HookMethod::as_str).chain(usual));
        (!taken.is_empty() && !taken.contains(&method)).then(|| either(taken))
    }

    /// Whether the call is a sender's check of the URL: a bare GET or HEAD to a hook that wants a proof. webhook
    /// answers that as a mismatch, and some senders save a URL only after such an answer.
    pub fn is_checked_by(&self, sent: &HookRequest<'_>) -> bool {
        let is_bare = matches!(sent.method, "GET" | "HEAD") && sent.query.is_empty() && sent.body.is_empty();
        is_bare
            && self.reading.is_some()
            && !self.proofs.is_empty()
            && self.other_methods_than(sent.method).is_none()
            && self.proofs.iter().all(|proof| proof.offered(self.reading.as_ref(), sent, 0).is_none())
    }

    /// `limit` bounds a body that has to be decoded to find the proof.
    pub fn is_proven(&self, secrets: &[Secret], sent: &HookRequest<'_>, limit: usize) -> bool {
        self.admission(secrets, sent, limit).is_some()
    }

    /// How the call proves itself, or `None` if it does not.
    pub fn admission(&self, secrets: &[Secret], sent: &HookRequest<'_>, limit: usize) -> Option<Admission> {
        if self.proofs.is_empty() {
            return Some(Admission::Open);
        }
        let proof = self.proofs.iter().find(|proof| {
            proof.holds(secrets, proof.offered(self.reading.as_ref(), sent, limit), sent.body)
        })?;
        Some(if proof.kind == ProofKind::Secret { Admission::Secret } else { Admission::Signature })
    }

    /// Whether a body has to be decoded before its sender is known.
    pub fn has_proof_in_body(&self) -> bool {
        self.proofs.iter().any(|proof| proof.part == RequestPart::Body)
    }

    /// What the headers and the query say of the proof. Returns `None` if no body could prove the call.
    pub fn early_proof(&self, secrets: &[Secret], sent: &HookRequest<'_>) -> Option<EarlyProof> {
        let mut macs = Vec::new();
        for proof in self.proofs.iter().filter(|proof| proof.part != RequestPart::Body) {
            match proof
                .offered(self.reading.as_ref(), sent, 0)
                .and_then(|offered| proof.early(secrets, &offered))
            {
                Some(EarlyProof::Good) => return Some(EarlyProof::Good),
                Some(EarlyProof::Macs(more)) => macs.extend(more),
                Some(EarlyProof::Unknown) | None => {}
            }
        }
        if macs.is_empty() {
            return (self.proofs.is_empty() || self.has_proof_in_body()).then_some(EarlyProof::Unknown);
        }
        Some(EarlyProof::Macs(macs))
    }

    /// What a sender must send, if anything.
    pub fn proof_in_words(&self) -> Option<String> {
        (!self.proofs.is_empty()).then(|| either(self.proofs.iter().map(Proof::describe)))
    }

    /// Returns the body with the secret masked, if the body carries it.
    pub fn redact(&self, payload: Payload) -> Payload {
        self.proofs.iter().filter_map(Proof::pointer).fold(payload, |payload, pointer| {
            let mut body = payload.json().clone();
            body.pointer_mut(&pointer.to_string()).into_iter().for_each(|secret| *secret = REDACTED.into());
            Payload::of(body)
        })
    }

    /// Builds the payload of a hook without a `reading`. `body` has been through `redact`.
    pub fn request(&self, sent: &HookRequest<'_>, body: &Value) -> Value {
        let headers = sent.headers.without_credentials();
        let query: Value =
            sent.query.iter().map(|(name, _)| (name, sent.query.get(name))).take(MAX_PARAMETERS).collect();
        let mut request = json!({ "method": sent.method, "headers": headers, "query": query, "body": body });
        for Proof { part, name, .. } in &self.proofs {
            let secret = match part {
                RequestPart::Header => request["headers"].get_mut(name.to_lowercase()),
                RequestPart::Query => request["query"].get_mut(name),
                RequestPart::Body => None,
            };
            secret.into_iter().for_each(|secret| *secret = REDACTED.into());
        }
        request
    }

    /// Makes the request's event. A request without an id header is a new event, even if it equals the last.
    pub fn event<'a>(&self, headers: &Headers, request: &'a Value) -> Event<'a> {
        let given = IDENTITIES.iter().find_map(|name| headers.get(name));
        let id = given.map_or_else(|| hex::encode(rand::random::<[u8; 8]>()), str::to_owned);
        Event {
            kind: self.id.clone(),
            subject: id.clone(),
            scope: self.id.clone(),
            time: None,
            stand_in: None,
            payload: request,
            id,
        }
    }

    fn usual_method(&self) -> &str {
        let first = self.methods.first().filter(|_| self.other_methods_than("POST").is_some());
        first.map_or("POST", HookMethod::as_str)
    }

    pub fn sample(&self) -> Value {
        json!({ "method": self.usual_method(), "headers": {}, "query": {}, "body": {} })
    }

    /// Returns a POSIX shell snippet that calls the hook. Without `secret` it reads `$SECRET`.
    pub fn curl(&self, url: &str, secret: Option<&Secret>) -> String {
        let mut lines =
            Vec::from_iter(secret.map(|secret| format!("SECRET={}", shell_quoted(secret.expose()))));
        let mut arguments = vec![format!("curl -sS -X {} {}", self.usual_method(), shell_quoted(url))];
        let mut body = json!({});
        if let Some(proof) = self.proofs.first() {
            let value = proof.mac().map_or("$SECRET".to_owned(), |(_, digest)| {
                lines.push(format!(
                    r#"sig=$(printf '{{}}' | openssl dgst -{digest} -hmac "$SECRET" | sed 's/^.* //')"#
                ));
                format!("{digest}=$sig")
            });
            match proof.part {
                RequestPart::Header => arguments.push(format!(r#"-H "{}: {value}""#, proof.name)),
                RequestPart::Query => arguments.push(format!(r#"--url-query "{}={value}""#, proof.name)),
                RequestPart::Body => {
                    let members = proof.pointer().map(|pointer| pointer.members()).unwrap_or_default();
                    body = members.into_iter().rev().fold(json!(value), |inner, name| json!({ name: inner }));
                }
            }
        }
        let body = shell_quoted(&body.to_string()).replace("$SECRET", r#"'"$SECRET"'"#);
        arguments.extend(["-H 'Content-Type: application/json'".to_owned(), format!("--data-raw {body}")]);
        lines.push(arguments.join(" \\\n  "));
        lines.join("\n")
    }
}
