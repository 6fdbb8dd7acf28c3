//! Event endpoints at `/hooks/{id}`, which take any method and answer in plain text.

use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use actix_web::{HttpRequest, HttpResponse};
use serde_json::{Map, Value, json};

use super::closed::Closure;
use super::events::EventsReceiver;
use super::intake::{InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use crate::domain::admission::Admission;
use crate::domain::events::hook::{Hook, HookRequest};
use crate::domain::events::hook_secrets::HookSecrets;
use crate::domain::headers::Headers;
use crate::domain::json;
use crate::domain::refusal::RefusalCause;
use crate::domain::secret::Secret;
use crate::domain::signature::EarlyProof;
use crate::domain::sources::{Facts, Occurrence, inbound};
use crate::domain::text::either;
use crate::engine::DeliveryTarget;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::store::models::{Endpoint, EndpointKind};

const MAX_PARAMETERS: usize = 1000;
/// Word for word, since callers look for it.
const MISMATCH: &str = "Hook rules were not satisfied.";

/// The method, query and hook id of a call. All three travel in its address, since rules and proofs read them.
struct RequestLine<'a> {
    method: &'a str,
    query: &'a str,
    id: &'a str,
}

impl<'a> RequestLine<'a> {
    fn read(address: &'a str) -> Self {
        let mut parts = address.splitn(3, ' ');
        let mut next = || parts.next().unwrap_or_default();
        Self { method: next(), query: next(), id: next() }
    }

    /// A parameter that is repeated keeps its first value.
    fn parameters(&self) -> Map<String, Value> {
        let mut parameters = Map::new();
        for (name, value) in form_urlencoded::parse(self.query.as_bytes()).take(MAX_PARAMETERS) {
            parameters.entry(name).or_insert(value.into());
        }
        parameters
    }
}

fn hook(endpoint: &Endpoint) -> Result<&Hook> {
    endpoint
        .spec
        .as_deref()
        .and_then(|spec| spec.hook.as_deref())
        .ok_or_else(|| ImportedHookReceiver.missing())
}

/// Checks the call's method, and then its proof with `check`, which returns `None` if that is wrong.
fn check_proof<T>(
    call: &InboundCall,
    endpoint: &Endpoint,
    check: impl FnOnce(&Hook, &HookRequest<'_>) -> Option<T>,
) -> Result<T, RefusalCause> {
    let hook = hook(endpoint).map_err(|_| RefusalCause::SecretMismatch)?;
    let line = RequestLine::read(&call.address);
    if !hook.methods.is_empty() && hook.methods.iter().all(|method| method.as_str() != line.method) {
        return Err(RefusalCause::MethodNotAllowed { allowed: either(&hook.methods) });
    }
    let sent = HookRequest { headers: &call.headers, query: &line.parameters(), body: &call.body };
    check(hook, &sent)
        .ok_or_else(|| RefusalCause::ProofFailed { wanted: hook.proof_in_words().unwrap_or_default() })
}

/// Takes out of a request the credentials that the endpoint's automations pass on, whether they are on or off.
fn take_secrets(request: &mut Value, endpoint: &Endpoint, catalog: &Catalog) -> HookSecrets {
    let automations = catalog.automations_of(&catalog.owner_of(endpoint)).collect::<Vec<_>>();
    HookSecrets::take(
        request,
        automations.iter().flat_map(|automation| automation.mapped_fields(&endpoint.id)),
    )
}

pub(super) struct ImportedHookReceiver;

impl Receiver for ImportedHookReceiver {
    fn kind(&self) -> EndpointKind {
        EndpointKind::Events
    }

    fn endpoints<'a>(&self, catalog: &'a Catalog, address: &str) -> Vec<&'a Endpoint> {
        Vec::from_iter(catalog.endpoint_at(self.kind(), &Hook::address(RequestLine::read(address).id)))
    }

    fn verify(
        &self,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        secrets: &[Secret],
    ) -> Result<(), RefusalCause> {
        let limit = target.limits(call).max_body_bytes;
        check_proof(call, target.endpoint, |hook, sent| hook.is_proven(secrets, sent, limit).then_some(()))
    }

    fn early_proof(
        &self,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        secrets: &[Secret],
    ) -> Result<EarlyProof, RefusalCause> {
        check_proof(call, target.endpoint, |hook, sent| hook.early_proof(secrets, sent))
    }

    fn admission(&self, call: &InboundCall, target: TargetEndpoint<'_>) -> Admission {
        let (secrets, limit) =
            (target.secrets_for(call).unwrap_or_default(), target.limits(call).max_body_bytes);
        check_proof(call, target.endpoint, |hook, sent| hook.admission(&secrets, sent, limit))
            .unwrap_or(Admission::Open)
    }

    fn closure(&self, target: TargetEndpoint<'_>, place: &DeliveryTarget) -> Option<Closure> {
        EventsReceiver.closure(target, place)
    }

    fn admit(&self, call: &InboundCall, target: TargetEndpoint<'_>) -> Result<()> {
        EventsReceiver.admit(call, target)
    }

    fn redact(&self, payload: Payload, TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>) -> Payload {
        let payload = hook(endpoint).into_iter().fold(payload, |payload, hook| hook.redact(payload));
        let mut request = json!({ "body": payload.json() });
        match take_secrets(&mut request, endpoint, catalog).is_empty() {
            true => payload,
            false => Payload::of(request["body"].take()),
        }
    }

    fn redact_headers(
        &self,
        headers: Headers,
        TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    ) -> Headers {
        let mut request = json!({ "headers": headers });
        take_secrets(&mut request, endpoint, catalog);
        serde_json::from_value(request["headers"].take()).unwrap_or_default()
    }

    fn read(
        &self,
        call: &InboundCall,
        _redacted: &Payload,
        target @ TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery> {
        let (hook, line) = (hook(endpoint)?, RequestLine::read(&call.address));
        let sent = HookRequest { headers: &call.headers, query: &line.parameters(), body: &call.body };
        let body =
            hook.redact(Payload::decode(&call.headers, &call.body, target.limits(call).max_body_bytes)?);
        let mut request = json::admit(hook.request(line.method, &sent, body.json()), Code::InvalidEvent)?;
        let secrets = take_secrets(&mut request, endpoint, catalog);
        call.app_state.vault.seal_into(&mut request, &endpoint.id, &secrets)?;
        let request = Payload::of(request);
        let event = hook.event(request.json());
        let occurrence = Occurrence {
            facts: Facts::Inbound(inbound::Facts::of(&endpoint.id, &event)),
            payload: request.clone(),
        };
        let content = DeliveryContent::Events(vec![DeliveredEvent::of(Some(event.id), occurrence)]);
        Ok(ParsedDelivery { place: DeliveryTarget::of(endpoint), name: event.kind, content })
    }

    /// Only the id, which has been decoded, can hold a space.
    fn address(&self, request: &HttpRequest, id: String) -> Result<String> {
        Ok(format!("{} {} {id}", request.method(), request.query_string()))
    }

    fn answer(&self, VerifiedCall { call, target, receipt, .. }: VerifiedCall<'_>) -> Result<HttpResponse> {
        let (hook, receipt) = (hook(target.endpoint)?, receipt?);
        if let Some(problem) = receipt.decisions.iter().find_map(|decided| decided.problem()) {
            return Err(problem);
        }
        let is_taken = receipt.decisions.iter().any(|decided| decided.outcome.is_started_or_held());
        let (status, text) = match receipt.decisions.first() {
            None => (hook.mismatch_status, MISMATCH),
            Some(decided) if is_taken || decided.duplicate => (hook.status, hook.message.as_str()),
            Some(decided) => (None, decided.reason.as_str()),
        };
        let mut answer = HttpResponse::build(
            status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or_default(),
        );
        answer.content_type(ContentType::plaintext());
        for (name, value) in hook.headers.iter().filter(|_| !receipt.decisions.is_empty()) {
            answer.insert_header((name.as_str(), value.as_str()));
        }
        // Callers may compare the status and the body with the hooks file's, so only a header can say this.
        if let Some(url) = receipt.decisions.iter().find_map(|decided| decided.held_url(&call.app_state)) {
            answer.insert_header(("X-Sluicegate-Held", url));
        }
        Ok(answer.body(text.to_owned()))
    }
}
