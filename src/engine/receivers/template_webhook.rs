//! A template's webhook. The URL is the credential; a signature can be asked for on top of it.

use actix_web::HttpResponse;
use serde_json::json;

use super::answers;
use super::closed::Closure;
use super::intake::{InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use crate::domain::admission::Admission;
use crate::domain::payload::{BodyKind, MAX_BODY_BYTES, MediaType};
use crate::domain::refusal::RefusalCause;
use crate::domain::secret::Secret;
use crate::domain::signature::{EarlyProof, Scheme, autoswe_timestamp};
use crate::domain::sources::{Facts, Occurrence, template_webhook};
use crate::engine::DeliveryTarget;
use crate::engine::calls::idempotency_key;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::policy::settings::signature_required;
use crate::store::models::{Endpoint, EndpointKind};

pub(super) struct TemplateWebhookReceiver;

fn is_signed(call: &InboundCall, endpoint: &Endpoint) -> bool {
    endpoint.secret.is_some() && call.headers.get(Scheme::AutosweV1.header()).is_some()
}

/// Whether the call must prove more than that it knows the URL.
fn is_signature_checked(
    call: &InboundCall,
    TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    secrets: &[Secret],
) -> Result<bool, RefusalCause> {
    let required = signature_required(catalog, endpoint);
    if required && secrets.is_empty() {
        return Err(RefusalCause::NoSigningSecret);
    }
    Ok(required || is_signed(call, endpoint))
}

/// Inputs are an object, so NDJSON gives its one line, or else the input `lines`.
fn inputs_of(call: &InboundCall, body: &Payload) -> Result<Payload> {
    Ok(match body.json().as_array().filter(|_| MediaType::of(&call.headers).kind() == BodyKind::Ndjson) {
        Some(lines) if lines.len() == 1 => body.part(&lines[0]),
        Some(lines) => Payload::checked(&json!({ "lines": lines }), MAX_BODY_BYTES)?,
        None => body.clone(),
    })
}

impl Receiver for TemplateWebhookReceiver {
    fn kind(&self) -> EndpointKind {
        EndpointKind::TemplateWebhook
    }

    fn endpoints<'a>(&self, catalog: &'a Catalog, token: &str) -> Vec<&'a Endpoint> {
        Vec::from_iter(catalog.endpoint_at(self.kind(), &Secret::new(token).hash()))
    }

    fn missing(&self) -> Problem {
        Problem::not_found("webhook")
    }

    fn verify(
        &self,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        secrets: &[Secret],
    ) -> Result<(), RefusalCause> {
        match is_signature_checked(call, target, secrets)? {
            true => call.check_signature(Scheme::AutosweV1, secrets),
            false => Ok(()),
        }
    }

    fn early_proof(
        &self,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        secrets: &[Secret],
    ) -> Result<EarlyProof, RefusalCause> {
        match is_signature_checked(call, target, secrets)? {
            true => call.early_proof(Scheme::AutosweV1, secrets),
            false => Ok(EarlyProof::Good),
        }
    }

    fn admission(&self, call: &InboundCall, target: TargetEndpoint<'_>) -> Admission {
        if is_signed(call, target.endpoint) { Admission::Signature } else { Admission::SecretUrl }
    }

    fn closure(&self, target: TargetEndpoint<'_>, _: &DeliveryTarget) -> Option<Closure> {
        Closure::of_automation(target)
    }

    fn read(
        &self,
        call: &InboundCall,
        payload: &Payload,
        TargetEndpoint { endpoint, .. }: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery> {
        let payload = &inputs_of(call, payload)?;
        if !payload.json().is_object() {
            return Err(
                Code::InvalidEvent.because("The body must be a JSON object of the template's inputs.")
            );
        }
        let facts = match autoswe_timestamp(&call.headers).filter(|_| is_signed(call, endpoint)) {
            Some(signed_at) => template_webhook::Facts {
                signed: Some(format!("{signed_at}.{}", call.digest())),
                idempotency_key: None,
                body_digest: Some(call.digest()),
            },
            None => template_webhook::Facts {
                signed: None,
                idempotency_key: idempotency_key(call.headers.get("idempotency-key"))?,
                body_digest: Some(call.digest()),
            },
        };
        let event = DeliveredEvent::of(
            None,
            Occurrence { facts: Facts::TemplateWebhook(facts), payload: payload.clone() },
        );
        Ok(ParsedDelivery {
            place: DeliveryTarget::of(endpoint),
            name: "webhook call".to_owned(),
            content: DeliveryContent::Events(vec![event]),
        })
    }

    fn records_in_ledger(&self, problem: &Problem) -> bool {
        matches!(problem.code, Code::SignatureInvalid | Code::WebhookSigningNotConfigured)
    }

    fn answer(&self, VerifiedCall { call, receipt, .. }: VerifiedCall<'_>) -> Result<HttpResponse> {
        let receipt = receipt?;
        Ok(match receipt.decisions.first() {
            Some(decided) if decided.outcome == Outcome::SameSubject => Code::RunConflict
                .because(&decided.reason)
                .response_with(json!({ "outcome": decided.outcome, "decisionId": decided.id })),
            _ => answers::for_call(&call.app_state, &receipt),
        })
    }
}
