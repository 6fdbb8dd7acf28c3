//! Reading a call that nobody sent, for the tester. It goes through its endpoint's own receiver, but needs no proof.

use actix_web::http::Method;
use serde_json::{Value, json};

use super::events::EventsReceiver;
use super::git::GitReceiver;
use super::hook::HookReceiver;
use super::imported_hook::ImportedHookReceiver;
use super::intake::{InboundCall, Receiver, TargetEndpoint};
use super::jira::JiraReceiver;
use super::template_webhook::TemplateWebhookReceiver;
use super::trigger::TriggerReceiver;
use crate::domain::headers::Headers;
use crate::domain::integration::IntegrationKind;
use crate::domain::payload::too_large;
use crate::domain::query::Query;
use crate::domain::sources::{Facts, Occurrence, jira};
use crate::domain::text::plain;
use crate::engine::DeliveryTarget;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::store::models::{Endpoint, EndpointKind, unconnected};
use crate::web::address::RemoteAddress;

/// An endpoint that is asked what it would make of a call.
pub struct UnsentCalls<'a> {
    pub app_state: &'a Arc<AppState>,
    pub catalog: &'a Catalog,
    pub endpoint: &'a Endpoint,
    pub now: Timestamp,
}

impl UnsentCalls<'_> {
    fn target(&self) -> TargetEndpoint<'_> {
        TargetEndpoint { endpoint: self.endpoint, catalog: self.catalog }
    }

    fn call(&self, address: String, headers: Headers, body: &Value) -> InboundCall {
        let (body, origin) = (body.to_string().into_bytes().into(), RemoteAddress::default());
        InboundCall {
            address,
            method: Method::POST,
            path: String::new(),
            query: Query::default(),
            query_event: None,
            headers,
            body,
            origin,
            now: self.now,
            app_state: self.app_state.clone(),
        }
    }

    /// Why an event endpoint or a repository starts nothing now, if that is so.
    pub fn closure(&self, place: &DeliveryTarget) -> Option<String> {
        self.receiver().closure(self.target(), place).map(|closure| closure.reason)
    }

    fn is_imported(&self) -> bool {
        self.endpoint.spec.as_ref().is_some_and(|spec| spec.hook.is_some())
    }

    fn receiver(&self) -> &'static dyn Receiver {
        match self.endpoint.kind {
            EndpointKind::Repository | EndpointKind::App => &GitReceiver::Repository,
            EndpointKind::Events if self.is_imported() => &ImportedHookReceiver,
            EndpointKind::Events => &EventsReceiver,
            EndpointKind::Trigger => &TriggerReceiver,
            EndpointKind::TemplateWebhook => &TemplateWebhookReceiver,
            EndpointKind::Hook => &HookReceiver,
            EndpointKind::Jira => &JiraReceiver,
        }
    }

    pub fn read(&self, headers: Headers, query: &Query, body: &Value) -> DeliveryContent {
        let call = match self.is_imported() {
            true => self.request(&headers, query, body),
            false => InboundCall { query: query.clone(), ..self.call(String::new(), headers, body) },
        };
        let mut content = self.read_with(self.receiver(), &call).unwrap_or_else(DeliveryContent::Refused);
        super::head::keep(self.receiver(), &call, self.target(), &mut content);
        content
    }

    fn read_with(&self, receiver: &dyn Receiver, call: &InboundCall) -> Result<DeliveryContent> {
        let limit = self.target().limits(call).max_body_bytes;
        if call.body.len() > limit {
            return Err(too_large(limit));
        }
        // The body is JSON by now, whatever encoding its headers name.
        let payload = Payload::decode_in_outline(&Headers::default(), &call.body, limit, receiver.outline())?;
        let payload = receiver.redact(payload, self.target());
        if self.endpoint.kind != EndpointKind::Jira {
            return Ok(receiver.read(call, &payload, self.target())?.content);
        }
        // Jira's receiver would go on to look for a saved automation to give the transition to.
        let site = self.catalog.jira_site().ok_or_else(|| unconnected(IntegrationKind::Jira));
        Ok(match site.and_then(|site| jira::Facts::of_transition(site, payload.json(), &call.digest())) {
            Ok(facts) => {
                let occurrence = Occurrence { facts: Facts::JiraTransition(facts), payload };
                DeliveryContent::Events(vec![DeliveredEvent::of(None, occurrence)])
            }
            Err(reason) => DeliveryContent::Ignored(reason),
        })
    }

    /// An imported hook's payload is a whole request. Anything else is taken for the body of a POST.
    fn request(&self, headers: &Headers, query: &Query, given: &Value) -> InboundCall {
        let is_whole = ["method", "headers", "query", "body"].iter().any(|part| given.get(*part).is_some());
        let request = if is_whole { given.clone() } else { json!({ "body": given }) };
        let members = |part: &str| -> Vec<(String, String)> {
            let all = request[part].as_object().into_iter().flatten();
            all.map(|(name, value)| (name.clone(), plain(value))).collect()
        };
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let query = Query::from_iter(query.iter().map(owned).chain(members("query")));
        let method = request["method"].as_str().unwrap_or("POST").trim().to_uppercase();
        let headers = headers.iter().map(owned).chain(members("headers")).collect();
        let call = self.call(String::new(), headers, request.get("body").unwrap_or(&json!({})));
        InboundCall { method: method.parse().unwrap_or(Method::POST), query, ..call }
    }
}
