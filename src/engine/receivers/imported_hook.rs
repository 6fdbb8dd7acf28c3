//! Event endpoints at `/hooks/{id}`, which take any method and answer in plain text.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::closed::Closure;
use super::events::EventsReceiver;
use super::intake::{HandshakeStage, InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use crate::domain::admission::Admission;
use crate::domain::events::hook::{Hook, Proof};
use crate::domain::events::hook_body;
use crate::domain::events::hook_call::{HookRequest, PASSED, UNREAD};
use crate::domain::headers::{Headers, REDACTED};
use crate::domain::hook_secrets::HookSecrets;
use crate::domain::json;
use crate::domain::payload::{MAX_BODY_BYTES, unpacked_bytes};
use crate::domain::refusal::RefusalCause;
use crate::domain::secret::Secret;
use crate::domain::signature::EarlyProof;
use crate::domain::sources::{Facts, Occurrence, inbound};
use crate::engine::DeliveryTarget;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::store::models::{Endpoint, EndpointKind};

/// Word for word, since callers look for it.
const MISMATCH: &str = "Hook rules were not satisfied.";
/// A payload holds the body and the values that were read from it. A larger one could not be read back.
const MAX_PAYLOAD_BYTES: usize = 5 * MAX_BODY_BYTES;

fn sent(call: &InboundCall) -> HookRequest<'_> {
    HookRequest {
        method: call.method.as_str(),
        headers: &call.headers,
        query: &call.query,
        body: &call.body,
        // Only a call that was typed into the tester came to no path.
        is_json: call.path.is_empty(),
        peer: call.origin.peer(),
    }
}

fn status_or_ok(status: Option<u16>) -> StatusCode {
    status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or_default()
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
    if let Some(allowed) = hook.other_methods_than(call.method.as_str()) {
        return Err(RefusalCause::MethodNotAllowed { allowed });
    }
    check(hook, &sent(call))
        .ok_or_else(|| RefusalCause::ProofFailed { wanted: hook.proof_in_words().unwrap_or_default() })
}

/// Takes out of a request the credentials that the endpoint's automations pass on, whether they are on or off. The
/// values that the hook's `reading` has prepared hold none.
fn take_secrets(
    secrets: &mut HookSecrets,
    request: &mut Value,
    TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
) {
    let automations = catalog.automations_of(&catalog.owner_of(endpoint)).collect::<Vec<_>>();
    let fields = automations.iter().flat_map(|automation| automation.mapped_fields(&endpoint.id));
    secrets.take(request, fields.filter(|(_, pointer)| pointer.path().first_member() != Some(PASSED)));
}

/// The event's payload, and what the hook's `reading` has taken out of it.
fn request_of(call: &InboundCall, target: TargetEndpoint<'_>) -> Result<(Value, HookSecrets)> {
    let (hook, limit) = (hook(target.endpoint)?, target.limits(call).max_body_bytes);
    if let Some(reading) = &hook.reading {
        return reading.payload(sent(call), &Vec::from_iter(hook.proofs.iter().map(Proof::parameter)), limit);
    }
    let body = hook.redact(hook_body::read(&call.headers, &call.body, limit)?);
    Ok((json::admit(hook.request(&sent(call), body.json()), Code::InvalidEvent)?, HookSecrets::default()))
}

pub(super) struct ImportedHookReceiver;

#[async_trait(?Send)]
impl Receiver for ImportedHookReceiver {
    fn kind(&self) -> EndpointKind {
        EndpointKind::Events
    }

    fn endpoints<'a>(&self, catalog: &'a Catalog, address: &str) -> Vec<&'a Endpoint> {
        Vec::from_iter(catalog.endpoint_at(self.kind(), &Hook::address(address)))
    }

    async fn handshake(
        &self,
        _engine: &Engine,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        _stage: HandshakeStage,
    ) -> Result<Option<HttpResponse>> {
        let checked = Some(hook(target.endpoint)?).filter(|hook| hook.is_checked_by(&sent(call)));
        Ok(checked.map(|hook| {
            HttpResponse::build(status_or_ok(hook.mismatch_status))
                .content_type(ContentType::plaintext())
                .body(MISMATCH)
        }))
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

    /// The body for the log. One that has no fields for the hook is shown as any other endpoint would read it.
    fn decode(&self, call: &InboundCall, target: TargetEndpoint<'_>) -> Result<Payload> {
        let (hook, limit) = (hook(target.endpoint)?, target.limits(call).max_body_bytes);
        let Some(reading) = &hook.reading else { return hook_body::read(&call.headers, &call.body, limit) };
        let proofs = Vec::from_iter(hook.proofs.iter().map(Proof::parameter));
        let mut request = reading.request(sent(call), &proofs, limit)?;
        if request.get(UNREAD).is_some()
            && let Ok(otherwise) = call.decode(limit, None)
        {
            let text = otherwise.json().to_string();
            let as_json = HookRequest { body: text.as_bytes(), is_json: true, ..sent(call) };
            request = reading.request(as_json, &proofs, limit).unwrap_or(request);
        }
        Ok(Payload::of(request["body"].take()))
    }

    fn redact(&self, payload: Payload, target: TargetEndpoint<'_>) -> Payload {
        let unmasked = hook(target.endpoint).into_iter().filter(|hook| hook.reading.is_none());
        let payload = unmasked.fold(payload, |payload, hook| hook.redact(payload));
        let (mut secrets, mut request) = (HookSecrets::default(), json!({ "body": payload.json() }));
        take_secrets(&mut secrets, &mut request, target);
        if secrets.is_empty() { payload } else { Payload::of(request["body"].take()) }
    }

    fn redact_headers(&self, headers: Headers, target: TargetEndpoint<'_>) -> Headers {
        let reading = hook(target.endpoint).ok().and_then(|hook| hook.reading.as_ref());
        let is_passed = |name: &str| reading.is_some_and(|reading| reading.passes_secret_in(name));
        let kept = headers.iter().map(|(name, value)| (name, if is_passed(name) { REDACTED } else { value }));
        let mut request = json!({ "headers": Headers::from_iter(kept) });
        take_secrets(&mut HookSecrets::default(), &mut request, target);
        serde_json::from_value(request["headers"].take()).unwrap_or_default()
    }

    fn read(
        &self,
        call: &InboundCall,
        _logged: &Payload,
        target: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery> {
        let (endpoint, (mut request, mut secrets)) = (target.endpoint, request_of(call, target)?);
        take_secrets(&mut secrets, &mut request, target);
        call.app_state.vault.seal_into(&mut request, &endpoint.id, &secrets)?;
        let request = Payload::of(request);
        if unpacked_bytes(request.packed()).is_none_or(|bytes| bytes > MAX_PAYLOAD_BYTES) {
            let message = format!(
                "The call and the values that the hook reads come to over {} MB.",
                MAX_PAYLOAD_BYTES >> 20
            );
            return Err(Code::PayloadTooLarge.because(message));
        }
        let event = hook(endpoint)?.event(&call.headers, request.json());
        let occurrence = Occurrence {
            facts: Facts::Inbound(inbound::Facts::of(&endpoint.id, &event)),
            payload: request.clone(),
        };
        let content = DeliveryContent::Events(vec![DeliveredEvent::of(Some(event.id), occurrence)]);
        Ok(ParsedDelivery { place: DeliveryTarget::of(endpoint), name: event.kind, content })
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
        let mut answer = HttpResponse::build(status_or_ok(status));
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
