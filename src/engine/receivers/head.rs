//! What is kept of a verified call's headers and query, for the log and for the events that it brought.

use super::intake::{InboundCall, Receiver, TargetEndpoint};
use crate::domain::headers::{Headers, REDACTED};
use crate::domain::hook_secrets::STAND_IN;
use crate::domain::query::Query;
use crate::domain::request_head::{Credentials, HEADERS_ROOT, QUERY_ROOT, RequestHead};
use crate::engine::plan::DeliveryContent;
use crate::store::models::EndpointKind;

/// Gives each event of `content` the call's head. Returns the headers and the query that the log shows.
/// A git host's calls and Jira's have no head, so only their headers are logged, with long ones cut short.
pub(super) fn keep(
    receiver: &dyn Receiver,
    call: &InboundCall,
    target: TargetEndpoint<'_>,
    content: &mut DeliveryContent,
) -> (Headers, Option<Query>) {
    let endpoint = target.endpoint;
    if matches!(endpoint.kind, EndpointKind::Repository | EndpointKind::App | EndpointKind::Jira) {
        return (call.headers.without_credentials().clipped(), None);
    }
    let mut credentials = endpoint.spec.as_deref().map(|spec| spec.credentials()).unwrap_or_default();
    for secret in endpoint.secrets(&call.app_state.vault, call.now).unwrap_or_default() {
        credentials.add_secret(secret.expose());
    }
    if endpoint.kind == EndpointKind::TemplateWebhook {
        credentials.add_secret(&call.address);
    }
    let events = if let DeliveryContent::Events(events) = content { events.as_mut_slice() } else { &mut [] };
    let is_imported = endpoint.spec.as_ref().is_some_and(|spec| spec.hook.is_some());
    if is_imported {
        for reading in events.iter().flat_map(|event| &event.readings) {
            add_hidden_in_request(&mut credentials, reading.payload.json());
        }
    }
    let (headers, query) = credentials.hide(&call.headers, &call.query);
    let head = RequestHead::of(&headers, &query);
    for reading in events.iter_mut().flat_map(|event| &mut event.readings) {
        reading.set_head(head.clone());
    }
    // Without an event, it is not known which of an imported hook's parameters are credentials.
    (receiver.redact_headers(headers, target), Some(query).filter(|_| !is_imported || !events.is_empty()))
}

/// An imported hook's payload is the whole request, from which it has taken the credentials that its command is given.
fn add_hidden_in_request(credentials: &mut Credentials, request: &serde_json::Value) {
    for root in [HEADERS_ROOT, QUERY_ROOT] {
        for (name, value) in request[root].as_object().into_iter().flatten() {
            let text = value.to_string();
            if text.contains(REDACTED) || text.contains(STAND_IN) {
                credentials.add_name(root, name);
            }
        }
    }
}
