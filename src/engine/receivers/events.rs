//! A team's event endpoints.

use actix_web::HttpResponse;
use async_trait::async_trait;
use serde_json::json;

use super::closed::Closure;
use super::intake::{HandshakeStage, InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use super::{acknowledgements, challenges};
use crate::domain::events::changes::ChangeItem;
use crate::domain::events::{EndpointSpec, Format, without_quoted};
use crate::domain::headers::Headers;
use crate::domain::payload::inflate;
use crate::domain::signature::Scheme;
use crate::domain::sources::{Facts, Occurrence, SourceKind, inbound};
use crate::domain::trace::TraceResult;
use crate::engine::DeliveryTarget;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::store::models::{Endpoint, EndpointKind};

fn spec(endpoint: &Endpoint) -> Result<&EndpointSpec> {
    endpoint.spec.as_deref().ok_or_else(|| EventsReceiver.missing())
}

/// A change without a tenant is refused alone. Refusing its whole batch would stop the sender's stream for good.
fn changes(items: Vec<ChangeItem<'_>>, payload: &Payload) -> (String, DeliveryContent) {
    let lead = items.iter().find(|item| item.changes.is_ok()).or(items.first());
    let name = lead.map_or("no changes", |item| &item.name).to_owned();
    let is_refused = |item: &ChangeItem<'_>| matches!(item.changes, Err((TraceResult::Refused, _)));
    match items.first().map(|first| &first.changes) {
        None => return (name, DeliveryContent::Ignored("The list of changes is empty.".to_owned())),
        Some(Err((_, reason))) if items.iter().all(is_refused) => {
            return (name, DeliveryContent::Refused(Code::TenantMissing.because(reason)));
        }
        Some(_) => {}
    }
    let mut events = Vec::new();
    for ChangeItem { id, sent, changes, .. } in items {
        match changes {
            Ok(changes) => events.extend(changes.into_iter().map(|change| {
                DeliveredEvent::of(
                    id.clone(),
                    Occurrence { facts: Facts::DataChange(change), payload: payload.part(sent) },
                )
            })),
            Err(passed_over) => events.push(DeliveredEvent {
                id,
                passed_over: Some(passed_over),
                ..DeliveredEvent::default()
            }),
        }
    }
    (name, DeliveryContent::Events(events))
}

pub(super) struct EventsReceiver;

#[async_trait(?Send)]
impl Receiver for EventsReceiver {
    fn kind(&self) -> EndpointKind {
        EndpointKind::Events
    }

    fn ignore(&self, headers: &Headers, _body: &[u8]) -> Option<HttpResponse> {
        let reason = "It is a callback, and answering one would loop.";
        headers
            .get("x-autoswe-delivery")
            .map(|_| HttpResponse::Accepted().json(json!({ "ignored": true, "reason": reason })))
    }

    fn closure(
        &self,
        TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
        _: &DeliveryTarget,
    ) -> Option<Closure> {
        if !endpoint.enabled {
            return Some(Closure::refusing(Code::EndpointDisabled.because("The endpoint is off.")));
        }
        let settings = Settings::of(catalog, catalog.team_of(&catalog.owner_of(endpoint)));
        let switch = settings.switched_off(SourceKind::Inbound)?;
        let sentence = format!("The setting {switch} is off; an admin can switch it on.");
        Some(Closure::refusing(Code::SourceSwitchedOff.because(sentence)))
    }

    async fn handshake(
        &self,
        engine: &Engine,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        stage: HandshakeStage,
    ) -> Result<Option<HttpResponse>> {
        match stage {
            HandshakeStage::Unverified => challenges::answer(engine, call, target.endpoint).await,
            HandshakeStage::Verified => Ok(None),
        }
    }

    fn decode(&self, call: &InboundCall, target: TargetEndpoint<'_>) -> Result<Payload> {
        let (spec, limit) = (spec(target.endpoint)?, target.limits(call).max_body_bytes);
        let payload = if spec.is_binary_event(&call.headers) {
            Payload::of(spec.binary_event(
                &call.headers,
                &inflate(&call.headers, &call.body, limit)?,
                limit,
            )?)
        } else {
            call.decode(limit, None)?
        };
        if spec.scheme != Scheme::UrlSecret {
            return Ok(payload);
        }
        let secrets = target.endpoint.secrets(&call.app_state.vault, call.now)?;
        Ok(without_quoted(payload.json(), &secrets).map_or(payload, Payload::of))
    }

    fn redact(&self, payload: Payload, target: TargetEndpoint<'_>) -> Payload {
        let kept = target.endpoint.spec.as_deref().and_then(|spec| spec.without_credentials(payload.json()));
        kept.map_or(payload, Payload::of)
    }

    fn read(
        &self,
        call: &InboundCall,
        payload: &Payload,
        TargetEndpoint { endpoint, .. }: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery> {
        if spec(endpoint)?.format == Format::Changes {
            let (name, content) = changes(spec(endpoint)?.read_changes(payload.json(), call.now)?, payload);
            return Ok(ParsedDelivery { place: DeliveryTarget::of(endpoint), name, content });
        }
        let unfolded = spec(endpoint)?.unfolded(&call.headers, payload.json())?;
        let body = unfolded.as_ref().unwrap_or(payload.json());
        let mut events = spec(endpoint)?.read(&call.headers, &call.query, body, &call.digest())?;
        let query = call.query_event.as_ref().unwrap_or(&call.query);
        events.iter_mut().for_each(|event| event.count_query(query));
        if let [event] = events.as_mut_slice() {
            spec(endpoint)?.bind_to_signature(event, &call.headers, &call.body);
        }
        let name = events.first().map_or("no events", |event| &event.kind).to_owned();
        let read = |event: &crate::domain::events::Event<'_>| {
            let facts = Facts::Inbound(inbound::Facts::of(&endpoint.id, event));
            DeliveredEvent::of(
                Some(event.id.clone()),
                Occurrence { facts, payload: payload.part(event.payload) },
            )
        };
        let content = match events.is_empty() {
            true => DeliveryContent::Ignored("The list of events is empty.".to_owned()),
            false => DeliveryContent::Events(events.iter().map(read).collect()),
        };
        Ok(ParsedDelivery { place: DeliveryTarget::of(endpoint), name, content })
    }

    fn answer(
        &self,
        VerifiedCall { target, payload, receipt, .. }: VerifiedCall<'_>,
    ) -> Result<HttpResponse> {
        Ok(acknowledgements::answer(spec(target.endpoint)?.acknowledgement(), &receipt?, payload))
    }
}
