//! What every receiver does for `respond` steps: it tells the commit of the caller, and sends the run's response in
//! place of its usual answer.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};

use super::intake::{InboundCall, TargetEndpoint};
use crate::domain::events::{CallLimits, EndpointSpec, Resends};
use crate::domain::response::{self, Response};
use crate::domain::secret::Secret;
use crate::domain::slack_reply;
use crate::domain::sources::SourceKind;
use crate::engine::callers::{self, AwaitedResponse, ExpectedCaller};
use crate::engine::plan::Plan;
use crate::engine::prelude::*;
use crate::store::models::{Endpoint, EndpointKind};

/// How a run can reach the sender of a call.
pub(super) enum ReturnPath {
    /// Through the request itself, which waits.
    Request,
    Slack(Secret),
    None,
}

fn is_event_endpoint_for_slack(endpoint: &Endpoint) -> bool {
    endpoint.kind == EndpointKind::Events && endpoint.spec.as_deref().is_some_and(EndpointSpec::is_for_slack)
}

/// Whether one of the automations that listen to the endpoint has a `respond` step.
fn can_respond(TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>) -> bool {
    let listens = |automation: &&Automation| {
        automation.whens().iter().any(|when| when.endpoint() == Some(&endpoint.id))
    };
    let responds =
        |automation: &Automation| callers::wait_for(catalog, &automation.id, Duration::ZERO).is_some();
    catalog.automations_of(&catalog.owner_of(endpoint)).filter(listens).any(responds)
}

impl ReturnPath {
    /// Takes Slack's credentials out of a call's body. An event endpoint keeps them sealed in it, for the commands and
    /// the `http` steps that reply by themselves.
    pub(super) fn take_from(
        payload: &mut Result<Payload>,
        call: &InboundCall,
        TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>,
    ) -> Result<Self> {
        let payload = match (endpoint.kind, payload) {
            (EndpointKind::Repository | EndpointKind::App | EndpointKind::Jira, _) | (_, Err(_)) => {
                return Ok(Self::None);
            }
            (_, Ok(payload)) => payload,
        };
        let seals = is_event_endpoint_for_slack(endpoint);
        let is_trigger = endpoint.kind == EndpointKind::Trigger
            && catalog.paired_source(endpoint) == Some(SourceKind::SlackTrigger);
        if !seals && !is_trigger {
            return Ok(Self::Request);
        }
        let path = match slack_reply::reply_url(payload.json()) {
            Some(url) => Self::Slack(url),
            None if payload.json()["command"].is_string() => Self::None,
            None => Self::Request,
        };
        *payload = Payload::of(if seals && payload.json().is_object() {
            let mut kept = payload.json().clone();
            let credentials = slack_reply::take_credentials(&mut kept);
            call.app_state.vault.seal_into(&mut kept, &endpoint.id, &credentials)?;
            kept
        } else {
            slack_reply::without_credentials(payload.json())
        });
        Ok(path)
    }

    /// The caller that the plan's runs can respond to, if any can.
    pub(super) fn caller(
        self,
        plan: &Plan,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
    ) -> Result<Option<ExpectedCaller>> {
        let expected = || {
            let is_service =
                Resends::of_call(&call.headers) != Resends::AfterAnyFailure
                    || target.endpoint.spec.as_deref().is_some_and(|spec| {
                        spec.hook.is_none() && spec.default_limits() != CallLimits::EVENTS
                    });
            ExpectedCaller::of(
                target.catalog,
                &plan.candidates,
                response::usual_wait(&call.headers, is_service),
                call.now,
            )
        };
        match (self, &plan.delivery) {
            (Self::Request, _) => Ok(expected()),
            (Self::Slack(url), Some((delivery, _))) => {
                let seal = |caller: ExpectedCaller| {
                    Ok(caller.replying_at(call.app_state.vault.seal(delivery.id.as_str(), &url)?))
                };
                expected().map(seal).transpose()
            }
            _ => Ok(None),
        }
    }
}

/// Slack takes only a 200 for a command's acknowledgement, and shows its body to the person.
pub(super) fn acknowledge_command(
    usual: HttpResponse,
    payload: Option<&Payload>,
    target: TargetEndpoint<'_>,
) -> HttpResponse {
    let is_command = |payload: &Payload| {
        is_event_endpoint_for_slack(target.endpoint)
            && payload.json()["command"].is_string()
            && can_respond(target)
    };
    if usual.status() == StatusCode::ACCEPTED && payload.is_some_and(is_command) {
        HttpResponse::Ok().finish()
    } else {
        usual
    }
}

/// The Content-Type that an imported hook gives all of its answers. It labels a command's output without encoding it.
fn type_of_hook(endpoint: &Endpoint) -> Option<&str> {
    let headers = &endpoint.spec.as_deref()?.hook.as_deref()?.headers;
    let (_, content_type) = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"))?;
    response::check_content_type(content_type).ok().map(|()| content_type.as_str())
}

/// Waits for the run's response. The headers of the usual answer, such as an imported hook's own, are kept.
pub(super) async fn answer(
    engine: &Engine,
    endpoint: &Endpoint,
    awaited: AwaitedResponse,
    usual: Result<HttpResponse>,
) -> Result<HttpResponse> {
    let is_resend = awaited.is_resend();
    let Some(Response { head, body }) = engine.callers.wait(&endpoint.id, awaited).await else {
        return usual;
    };
    let mut answer = HttpResponse::build(StatusCode::from_u16(head.status).unwrap_or_default());
    for (name, value) in
        usual.iter().flat_map(HttpResponse::headers).filter(|(name, _)| **name != CONTENT_TYPE)
    {
        answer.insert_header((name.clone(), value.clone()));
    }
    for header in head.headers {
        answer.insert_header(header);
    }
    if let Some(content_type) = type_of_hook(endpoint) {
        answer.insert_header((CONTENT_TYPE, content_type));
    }
    if is_resend {
        answer.insert_header(("Idempotent-Replayed", "true"));
    }
    answer.insert_header((CONTENT_SECURITY_POLICY, response::CONTENT_SECURITY_POLICY));
    Ok(answer.insert_header((X_CONTENT_TYPE_OPTIONS, "nosniff")).body(body))
}
