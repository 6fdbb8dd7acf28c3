//! An automation's hook: any JSON object or array, with the secret in a header.

use actix_web::{HttpRequest, HttpResponse, web};

use super::answers;
use super::intake::{self, Call, Reading, Receiver, Rejection};
use crate::domain::payload::Payload;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::domain::sources::{Facts, Occurrence, call};
use crate::engine::calls::{idempotency_key, require_enabled};
use crate::engine::plan::{Content, Event};
use crate::engine::{Engine, Place};
use crate::store::catalog::Catalog;
use crate::store::models::{Endpoint, EndpointKind};

pub async fn receive(
    engine: web::Data<Engine>,
    request: HttpRequest,
    id: web::Path<String>,
    body: web::Payload,
) -> Result<HttpResponse, Problem> {
    let received = intake::receive::<Hook>(&engine, &request, body, id.into_inner())
        .await
        .map_err(Rejection::into_problem)?;
    Ok(answers::for_call(&engine.app_state, &received.receipt?))
}

struct Hook;

impl Receiver for Hook {
    const KIND: EndpointKind = EndpointKind::Hook;

    /// A hook's stored secrets are hashes.
    fn verify(
        call: &Call,
        _endpoint: &Endpoint,
        hashes: &[Secret],
        _catalog: &Catalog,
    ) -> Result<(), Problem> {
        let bearer = call.headers.get("authorization").and_then(Secret::from_bearer);
        let offered: Vec<Secret> =
            call.headers.get("x-hero-webhook-secret").map(Secret::new).into_iter().chain(bearer).collect();
        if offered.is_empty() {
            return Err(Code::SignatureInvalid
                .because("The secret is missing. Send it as X-Hero-Webhook-Secret or as a bearer token."));
        }
        let fits = offered.iter().any(|offered| hashes.iter().any(|hash| hash.is(&offered.hash())));
        fits.then_some(())
            .ok_or_else(|| Code::SignatureInvalid.because("The secret does not match (mismatch)."))
    }

    fn admit(_call: &Call, endpoint: &Endpoint, catalog: &Catalog) -> Result<(), Problem> {
        require_enabled(catalog.automation_of(endpoint).ok_or_else(Self::missing)?)
    }

    fn read(
        call: &Call,
        payload: &Payload,
        endpoint: &Endpoint,
        _catalog: &Catalog,
    ) -> Result<Reading, Problem> {
        if !payload.json().is_object() && !payload.json().is_array() {
            return Err(Code::InvalidEvent.because("The body must be a JSON object or array."));
        }
        let key = idempotency_key(call.headers.get("idempotency-key"))?;
        let facts = Facts::Hook(call::Facts { idempotency_key: key.clone(), ..call::Facts::default() });
        let event = Event::of(key, Occurrence { facts, payload: payload.clone() });
        Ok(Reading {
            place: Place::of(endpoint),
            name: "hook call".to_owned(),
            content: Content::Events(vec![event]),
        })
    }
}
