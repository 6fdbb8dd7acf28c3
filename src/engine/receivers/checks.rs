//! GET, HEAD and OPTIONS at a receiver's address. Senders use them to check a URL before they save it.

use actix_web::http::Method;
use actix_web::http::header::ContentType;
use actix_web::{HttpRequest, HttpResponse, web};

use super::intake::{self, HandshakeStage, InboundCall, Receiver, TargetEndpoint};
use crate::domain::admission::Admission;
use crate::domain::query::Query;
use crate::engine::prelude::*;
use crate::web::body::IncomingBody;

/// The same at every address, so that nobody can tell which are in use.
const ANSWER: &str = "Send events to this address with POST. This request started nothing.\n";

/// A check is not verified, counted or logged. Only a GET that carries an event goes on as a call.
pub async fn receive(
    receiver: &'static dyn Receiver,
    engine: web::Data<Engine>,
    request: HttpRequest,
    stream: web::Payload,
) -> Result<HttpResponse> {
    let (catalog, mut call) = intake::arrive(receiver, &engine, &request).await?;
    call.query_event = query_event(receiver, &catalog, &call);
    if call.query_event.is_some() {
        return intake::take_in(receiver, &engine, catalog, call, IncomingBody::new(&request, stream)).await;
    }
    let answer = open_handshake(receiver, &engine, &catalog, &call).await?;
    Ok(answer.unwrap_or_else(|| HttpResponse::Ok().content_type(ContentType::plaintext()).body(ANSWER)))
}

/// The answer to a handshake that comes without a proof, if the call is one.
pub async fn open_handshake(
    receiver: &dyn Receiver,
    engine: &Engine,
    catalog: &Catalog,
    call: &InboundCall,
) -> Result<Option<HttpResponse>> {
    let Some(&endpoint) = receiver.endpoints(catalog, &call.address).first() else { return Ok(None) };
    receiver.handshake(engine, call, TargetEndpoint { endpoint, catalog }, HandshakeStage::Unverified).await
}

/// The event of a GET, if its endpoint allows that and its query holds more than the secret.
fn query_event(receiver: &dyn Receiver, catalog: &Catalog, call: &InboundCall) -> Option<Query> {
    let endpoint = *receiver.endpoints(catalog, &call.address).first()?;
    if call.method != Method::GET || !endpoint.ingress.allow_get {
        return None;
    }
    // A signature does not cover the query.
    if receiver.admission(call, TargetEndpoint { endpoint, catalog }) == Admission::Signature {
        return None;
    }
    let secrets = endpoint.secrets(&call.app_state.vault, call.now).unwrap_or_default();
    Some(call.query.without_secrets(&secrets)).filter(|event| !event.is_empty())
}
