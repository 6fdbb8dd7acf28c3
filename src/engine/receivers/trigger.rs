//! Triggers: one URL and one automation, for GitHub, Slack or any signed JSON.

use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::{HttpRequest, HttpResponse};
use serde_json::{Value, json};

use super::closed::Closure;
use super::intake::{InboundCall, ParsedDelivery, Receiver, TargetEndpoint, VerifiedCall};
use crate::domain::headers::Headers;
use crate::domain::placeholder::Escaping;
use crate::domain::refusal::RefusalCause;
use crate::domain::same_body;
use crate::domain::sources::{
    Facts, HostDelivery, Occurrence, SourceKind, generic_trigger, github_event, slack_trigger,
};
use crate::engine::calls::idempotency_key;
use crate::engine::plan::{DeliveredEvent, DeliveryContent};
use crate::engine::prelude::*;
use crate::engine::{DecisionReceipt, DeliveryTarget, Receipt};
use crate::store::models::EndpointKind;
use crate::web::routes::inexact_trigger;

fn is_address(text: &str) -> bool {
    text.strip_prefix("trg_").is_some_and(|digits| {
        digits.len() == 16 && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    })
}

/// Made only from what the decision stored, so a duplicate gets the same bytes.
fn answer(app_state: &AppState, decided: &DecisionReceipt, trigger: &str) -> HttpResponse {
    let explained = json!({ "outcome": decided.outcome, "decision_id": decided.id, "reason": decided.reason, "trigger_id": trigger });
    match (&decided.run_id, decided.problem()) {
        (Some(run), _) => HttpResponse::Accepted().json(json!({
            "job_id": run,
            "run_id": run,
            "state": "QUEUED",
            "submitted_at": decided.at,
            "status_url": app_state.url(format_args!("/api/v1/runs/{run}")),
            "report_url": app_state.url(format_args!("/runs/{run}")),
            "trigger_id": trigger,
        })),
        (None, Some(problem)) => problem.response_with(explained),
        (None, None) if decided.outcome == Outcome::Held => HttpResponse::Accepted().json(explained),
        (None, None) => HttpResponse::Ok().json(explained),
    }
}

fn slack_text(app_state: &AppState, receipt: &Receipt) -> String {
    match receipt.decisions.first() {
        Some(DecisionReceipt { run_id: Some(run), .. }) => {
            format!("Started: {}", app_state.url(format_args!("/runs/{run}")))
        }
        Some(decided) if let Some(url) = decided.held_url(app_state) => {
            format!("Held. {} There is no need to send it again: {url}", decided.reason)
        }
        Some(decided) => format!("Not started. {}", decided.reason),
        None => format!("Not started. {}", receipt.passed_over.as_ref().map_or("", |(_, reason)| reason)),
    }
}

/// Slack shows the person any other status as a bare failure, so refusals are told in words too.
fn ephemeral(text: &str) -> HttpResponse {
    let text = Escaping::Slack.escape(text.to_owned());
    HttpResponse::Ok().json(json!({ "response_type": "ephemeral", "text": text }))
}

fn has_field(headers: &Headers, body: &[u8], wanted: &str) -> bool {
    headers.content_type() == "application/x-www-form-urlencoded"
        && form_urlencoded::parse(body).any(|(name, _)| name == wanted)
}

pub(super) struct TriggerReceiver;

impl Receiver for TriggerReceiver {
    fn kind(&self) -> EndpointKind {
        EndpointKind::Trigger
    }

    /// A trigger that is off is not found, so that nobody can tell which ids are in use.
    fn is_hidden(&self, TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>) -> bool {
        !catalog.automation_of(endpoint).is_some_and(Automation::is_listening)
    }

    fn closure(&self, target: TargetEndpoint<'_>, _: &DeliveryTarget) -> Option<Closure> {
        Closure::of_automation(target).map(|closure| Closure { refusal: Some(self.missing()), ..closure })
    }

    fn missing(&self) -> Problem {
        Code::TriggerNotFound.because("There is no such trigger.")
    }

    /// Slack probes the certificate with an unsigned form. Every address answers alike.
    fn ignore(&self, headers: &Headers, body: &[u8]) -> Option<HttpResponse> {
        let is_probe = body.len() < 1024
            && has_field(headers, body, "ssl_check")
            && !has_field(headers, body, "command");
        is_probe.then(|| HttpResponse::Ok().finish())
    }

    fn read(
        &self,
        call: &InboundCall,
        payload: &Payload,
        TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery> {
        let (body, digest) = (payload.json(), call.digest());
        let (name, facts) = match catalog.paired_source(endpoint) {
            Some(SourceKind::GithubTrigger) => {
                let delivery = HostDelivery::of(&call.headers, payload)?;
                let facts = Facts::GithubTrigger(github_event::Facts::of(&delivery, &digest));
                (delivery.event, Ok(facts))
            }
            Some(SourceKind::SlackTrigger) => {
                let name = [&body["command"], &body["event"]["type"], &body["type"]]
                    .into_iter()
                    .find_map(Value::as_str);
                (
                    name.unwrap_or("call").to_owned(),
                    slack_trigger::Facts::read(body, &digest).map(Facts::SlackTrigger),
                )
            }
            _ => {
                let idempotency_key = idempotency_key(call.headers.get("idempotency-key"))?;
                (
                    "call".to_owned(),
                    Ok(Facts::GenericTrigger(generic_trigger::Facts {
                        idempotency_key,
                        body_digest: same_body::digest_with(&call.query, digest),
                        taken_back: None,
                    })),
                )
            }
        };
        let event = |facts: Facts| {
            DeliveredEvent::of(facts.keys().identity, Occurrence { facts, payload: payload.clone() })
        };
        let content =
            facts.map_or_else(DeliveryContent::Ignored, |facts| DeliveryContent::Events(vec![event(facts)]));
        Ok(ParsedDelivery { place: DeliveryTarget::of(endpoint), name, content })
    }

    fn address(&self, _: &HttpRequest, id: String) -> Result<String> {
        Some(id).filter(|id| is_address(id)).ok_or_else(inexact_trigger)
    }

    fn refuse(&self, cause: &RefusalCause) -> Problem {
        match cause {
            RefusalCause::BadSignature { .. } => {
                Problem { code: Code::TriggerBadSignature, ..cause.problem() }
            }
            _ => cause.problem(),
        }
    }

    fn answer(
        &self,
        VerifiedCall { call, target, payload, receipt }: VerifiedCall<'_>,
    ) -> Result<HttpResponse> {
        let from_slack = target.catalog.paired_source(target.endpoint) == Some(SourceKind::SlackTrigger);
        let (app_state, receipt) = match receipt {
            Err(problem) if self.is_hidden(target) || problem.code == Code::TriggerNotFound => {
                return Err(problem);
            }
            Err(problem) if from_slack && has_field(&call.headers, &call.body, "command") => {
                return Ok(ephemeral(&format!("Not started. {problem}")));
            }
            receipt => (&*call.app_state, receipt?),
        };
        let slack = payload.filter(|_| from_slack).map_or(&Value::Null, Payload::json);
        let mut response = match receipt.decisions.first() {
            _ if slack["type"] == "url_verification" => {
                HttpResponse::Ok().json(json!({ "challenge": slack["challenge"] }))
            }
            _ if slack["command"].is_string() => ephemeral(&slack_text(app_state, &receipt)),
            Some(decided) => answer(app_state, decided, &call.address),
            None => HttpResponse::Ok().json(json!({ "filtered": true })),
        };
        if receipt.decisions.iter().any(|decided| decided.duplicate) {
            response
                .headers_mut()
                .insert(HeaderName::from_static("idempotent-replayed"), HeaderValue::from_static("true"));
        }
        Ok(response)
    }
}
