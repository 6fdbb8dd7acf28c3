//! GitHub's GraphQL API, which answers most failures, its rate limits included, with the status 200.

use reqwest::Method;

use crate::clients::git_host::session::{ApiSession, is_exhausted, tells_of_limit, unexpected_response};
use crate::clients::prelude::*;
use crate::clients::service::ServiceResponse;

/// Runs a query that changes nothing, and returns its `data`. An answer with any error is a failure even if it also
/// has data, because a part that is missing would be taken for a part that is empty.
pub(super) async fn query(session: &ApiSession, query: &str, variables: Value) -> ClientResult<Value> {
    let api = &session.host.access.api_url;
    let url = format!("{}/graphql", api.strip_suffix("/v3").unwrap_or(api));
    let sent =
        session.send_to(Method::POST, url, Some(&json!({ "query": query, "variables": variables }))).await;
    let accepted = sent.and_then(|answer| session.accept(answer, "/graphql"));
    let mut answer = accepted.map_err(ClientError::into_retryable)?;
    if let Some(failure) = failure(session, &answer) {
        return Err(failure);
    }
    answer.body.get_mut("data").map(Value::take).ok_or_else(unexpected_response)
}

fn failure(session: &ApiSession, answer: &ServiceResponse) -> Option<ClientError> {
    let errors = answer.body["errors"].as_array().map_or(&[][..], Vec::as_slice);
    if errors.is_empty() && answer.body["data"].is_object() {
        return None;
    }
    let said = |error: &Value| quote(error["message"].as_str().unwrap_or_default(), Some(&session.token));
    // A query that costs more than is left is refused while the header still shows some quota.
    let is_quota = is_exhausted(&answer.headers)
        || errors.iter().any(|error| {
            matches!(error["type"].as_str(), Some("RATE_LIMITED" | "RATE_LIMIT"))
                && !said(error).contains("secondary")
        });
    let is_told = errors.iter().chain([&answer.body]).any(|part| tells_of_limit(&said(part)));
    if is_quota || is_told || !answer.retry_after.is_zero() {
        return Some(session.limited(answer, is_quota));
    }
    Some(match errors.iter().find(|error| !may_pass(error)) {
        Some(error) if matches!(error["type"].as_str(), Some("FORBIDDEN" | "INSUFFICIENT_SCOPES")) => {
            ClientError::permanent(format!(
                "The credential may not make this query: {}. Give it that permission on the host.",
                said(error)
            ))
        }
        Some(error) => ClientError::permanent(format!("The git host refused a query: {}.", said(error))),
        None => match errors.first() {
            Some(error) => ClientError::transient(
                format!("The git host failed at a query: {}.", said(error)),
                Duration::ZERO,
            ),
            None => unexpected_response(),
        },
    })
}

/// Whether the fault is GitHub's own. A query that timed out has no type, and neither has one that GitHub's schema
/// rejects, but that one says where it is wrong.
fn may_pass(error: &Value) -> bool {
    match error["type"].as_str() {
        Some(kind) => matches!(kind, "INTERNAL" | "SERVICE_UNAVAILABLE" | "TIMEOUT"),
        None => error["locations"].is_null() && error["extensions"].is_null(),
    }
}
