//! Event endpoints at `/hooks/{id}`, which take any method and answer in plain text.

use actix_web::http::header::ContentType;
use actix_web::http::{Method, StatusCode};
use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Map, Value, json};

use super::events::Events;
use super::intake::{self, Call, Reading, Receiver, Rejection};
use crate::domain::events::hook::{Hook, Sent};
use crate::domain::events::hook_secrets::HookSecrets;
use crate::domain::headers::Headers;
use crate::domain::json;
use crate::domain::outcome::Outcome;
use crate::domain::payload::Payload;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::domain::sources::{Facts, Occurrence, inbound};
use crate::domain::text::either;
use crate::engine::plan::{Content, Event};
use crate::engine::{Engine, Place};
use crate::store::catalog::Catalog;
use crate::store::models::{Endpoint, EndpointKind};
use crate::web::routes::Route;

const MAX_PARAMETERS: usize = 1000;
/// Word for word, since callers look for it.
const MISMATCH: &str = "Hook rules were not satisfied.";

pub fn routes() -> Vec<Route> {
    let methods = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
    Vec::from(methods.map(|method| Route::new(method, "/hooks/{id}*", receive)))
}

async fn receive(
    engine: web::Data<Engine>,
    request: HttpRequest,
    id: web::Path<String>,
    body: web::Payload,
) -> Result<HttpResponse, Problem> {
    let line = Line { method: request.method().as_str(), query: request.query_string(), id: &id };
    let received = intake::receive::<Imported>(&engine, &request, body, line.write())
        .await
        .map_err(Rejection::into_problem)?;
    let (hook, receipt) = (hook(received.catalog.endpoint(&received.endpoint)?)?, received.receipt?);
    if let Some(problem) = receipt.decisions.iter().find_map(|decided| decided.problem()) {
        return Err(problem);
    }
    let is_taken =
        receipt.decisions.iter().any(|decided| matches!(decided.outcome, Outcome::Started | Outcome::Held));
    let (status, text) = match receipt.decisions.first() {
        None => (hook.mismatch_status, MISMATCH),
        Some(decided) if is_taken || decided.duplicate => (hook.status, hook.message.as_str()),
        Some(decided) => (None, decided.reason.as_str()),
    };
    let mut answer =
        HttpResponse::build(status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or_default());
    answer.content_type(ContentType::plaintext());
    for (name, value) in hook.headers.iter().filter(|_| !receipt.decisions.is_empty()) {
        answer.insert_header((name.as_str(), value.as_str()));
    }
    Ok(answer.body(text.to_owned()))
}

/// The call's address. Rules and proofs read the method and the query, so those travel in it.
struct Line<'a> {
    method: &'a str,
    query: &'a str,
    id: &'a str,
}

impl<'a> Line<'a> {
    /// Only the id, which has been decoded, can hold a space.
    fn write(&self) -> String {
        format!("{} {} {}", self.method, self.query, self.id)
    }

    fn read(address: &'a str) -> Self {
        let mut parts = address.splitn(3, ' ');
        let mut next = || parts.next().unwrap_or_default();
        Self { method: next(), query: next(), id: next() }
    }

    /// Of a repeated one, the first value counts.
    fn parameters(&self) -> Map<String, Value> {
        let mut parameters = Map::new();
        for (name, value) in form_urlencoded::parse(self.query.as_bytes()).take(MAX_PARAMETERS) {
            parameters.entry(name).or_insert(value.into());
        }
        parameters
    }
}

fn hook(endpoint: &Endpoint) -> Result<&Hook, Problem> {
    endpoint.spec.as_deref().and_then(|spec| spec.hook.as_deref()).ok_or_else(Imported::missing)
}

/// Takes out of a request the credentials that the endpoint's automations pass on, whether they are on or off.
fn take_secrets(request: &mut Value, endpoint: &Endpoint, catalog: &Catalog) -> HookSecrets {
    let automations = catalog.automations_of(&catalog.owner_of(endpoint)).collect::<Vec<_>>();
    HookSecrets::take(
        request,
        automations.iter().flat_map(|automation| automation.mapped_fields(&endpoint.id)),
    )
}

struct Imported;

impl Receiver for Imported {
    const KIND: EndpointKind = EndpointKind::Events;

    fn endpoints<'a>(catalog: &'a Catalog, address: &str) -> Vec<&'a Endpoint> {
        Vec::from_iter(catalog.endpoint_at(Self::KIND, &Hook::address(Line::read(address).id)))
    }

    fn verify(
        call: &Call,
        endpoint: &Endpoint,
        secrets: &[Secret],
        _catalog: &Catalog,
    ) -> Result<(), Problem> {
        let (hook, line) = (hook(endpoint)?, Line::read(&call.address));
        if !hook.methods.is_empty() && hook.methods.iter().all(|method| method.as_str() != line.method) {
            return Err(Code::MethodNotAllowed.because(format!("This hook takes {}.", either(&hook.methods))));
        }
        let sent = Sent { headers: &call.headers, query: &line.parameters(), body: &call.body };
        hook.is_proven(secrets, &sent, endpoint.ingress.max_body_bytes).then_some(()).ok_or_else(|| {
            let wanted = hook.proof_in_words().unwrap_or_default();
            Code::SignatureInvalid.because(format!("The proof is missing or does not match: send {wanted}."))
        })
    }

    fn admit(call: &Call, endpoint: &Endpoint, catalog: &Catalog) -> Result<(), Problem> {
        Events::admit(call, endpoint, catalog)
    }

    fn redact(payload: Payload, endpoint: &Endpoint, catalog: &Catalog) -> Payload {
        let payload = hook(endpoint).into_iter().fold(payload, |payload, hook| hook.redact(payload));
        let mut request = json!({ "body": payload.json() });
        match take_secrets(&mut request, endpoint, catalog).is_empty() {
            true => payload,
            false => Payload::of(request["body"].take()),
        }
    }

    fn redact_headers(headers: Headers, endpoint: &Endpoint, catalog: &Catalog) -> Headers {
        let mut request = json!({ "headers": headers });
        take_secrets(&mut request, endpoint, catalog);
        serde_json::from_value(request["headers"].take()).unwrap_or_default()
    }

    fn read(
        call: &Call,
        _redacted: &Payload,
        endpoint: &Endpoint,
        catalog: &Catalog,
    ) -> Result<Reading, Problem> {
        let (hook, line) = (hook(endpoint)?, Line::read(&call.address));
        let sent = Sent { headers: &call.headers, query: &line.parameters(), body: &call.body };
        let body = hook.redact(Payload::decode(&call.headers, &call.body, endpoint.ingress.max_body_bytes)?);
        let mut request = json::admit(hook.request(line.method, &sent, body.json()), Code::InvalidEvent)?;
        let secrets = take_secrets(&mut request, endpoint, catalog);
        call.app_state.vault.seal_into(&mut request, &endpoint.id, &secrets)?;
        let request = Payload::of(request);
        let event = hook.event(request.json());
        let occurrence = Occurrence {
            facts: Facts::Inbound(inbound::Facts::of(&endpoint.id, &event)),
            payload: request.clone(),
        };
        let content = Content::Events(vec![Event::of(Some(event.id), occurrence)]);
        Ok(Reading { place: Place::of(endpoint), name: event.kind, content })
    }
}
