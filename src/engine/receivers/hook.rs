//! An automation's hook: any JSON object or array, with the secret in a header.

use actix_web::HttpResponse;

use super::answers;
use super::closed::Closure;
use super::intake::{InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use crate::domain::refusal::RefusalCause;
use crate::domain::secret::Secret;
use crate::domain::signature::EarlyProof;
use crate::domain::sources::{Facts, Occurrence, call};
use crate::engine::DeliveryTarget;
use crate::engine::calls::idempotency_key;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::store::models::EndpointKind;

pub(super) struct HookReceiver;

impl Receiver for HookReceiver {
    fn kind(&self) -> EndpointKind {
        EndpointKind::Hook
    }

    /// A hook's stored secrets are hashes.
    fn verify(
        &self,
        call: &InboundCall,
        _: TargetEndpoint<'_>,
        hashes: &[Secret],
    ) -> Result<(), RefusalCause> {
        let bearer = call.headers.get("authorization").and_then(Secret::from_bearer);
        let offered: Vec<Secret> =
            call.headers.get("x-hero-webhook-secret").map(Secret::new).into_iter().chain(bearer).collect();
        if offered.is_empty() {
            return Err(RefusalCause::SecretMissing);
        }
        let fits = offered.iter().any(|offered| hashes.iter().any(|hash| hash.is(&offered.hash())));
        fits.then_some(()).ok_or(RefusalCause::SecretMismatch)
    }

    fn early_proof(
        &self,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        hashes: &[Secret],
    ) -> Result<EarlyProof, RefusalCause> {
        self.verify(call, target, hashes).map(|()| EarlyProof::Good)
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
        if !payload.json().is_object() && !payload.json().is_array() {
            return Err(Code::InvalidEvent.because("The body must be a JSON object or array."));
        }
        let key = idempotency_key(call.headers.get("idempotency-key"))?;
        let facts = Facts::Hook(call::Facts {
            idempotency_key: key.clone(),
            body_digest: Some(call.digest()),
            ..call::Facts::default()
        });
        let event = DeliveredEvent::of(key, Occurrence { facts, payload: payload.clone() });
        Ok(ParsedDelivery {
            place: DeliveryTarget::of(endpoint),
            name: "hook call".to_owned(),
            content: DeliveryContent::Events(vec![event]),
        })
    }

    fn answer(&self, VerifiedCall { call, receipt, .. }: VerifiedCall<'_>) -> Result<HttpResponse> {
        Ok(answers::for_call(&call.app_state, &receipt?))
    }
}
