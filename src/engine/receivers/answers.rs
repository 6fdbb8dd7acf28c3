//! The two shapes of answer that several routes share.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use serde_json::{Value, json};

use crate::engine::prelude::*;
use crate::engine::{DecisionReceipt, Receipt};

const RETRY_QUOTA_IN: Duration = Duration::from_secs(30);

impl DecisionReceipt {
    /// The page that says what a held decision waits for, and links its run once that has started.
    pub(super) fn held_url(&self, app_state: &AppState) -> Option<String> {
        (self.outcome == Outcome::Held).then(|| app_state.url(format_args!("/admin/decisions/{}", self.id)))
    }

    /// The decision as an error, if the caller should fix something or try again.
    pub fn problem(&self) -> Option<Problem> {
        match self.outcome {
            Outcome::Quota => Some(Code::QuotaExceeded.because(&self.reason).retry_in(RETRY_QUOTA_IN)),
            Outcome::FailedToStart => Some(self.code.unwrap_or(Code::InvalidInputs).because(&self.reason)),
            _ => None,
        }
    }
}

/// The error for a delivery of which some event met a full quota. Its sender should come back, and what did start is
/// then a duplicate.
pub(super) fn quota_problem(receipt: &Receipt) -> Option<Problem> {
    receipt.decisions.iter().find(|decided| decided.outcome == Outcome::Quota)?.problem()
}

/// The answer for senders of events, who need to know only that it was taken.
pub(super) fn for_events(receipt: &Receipt, status: StatusCode) -> HttpResponse {
    let mut items: Vec<Value> = Vec::new();
    // The decisions are in the order of their events.
    let mut decisions = receipt.decisions.iter().peekable();
    for (index, id) in receipt.event_ids.iter().enumerate() {
        let before = items.len();
        items.extend(std::iter::from_fn(|| decisions.next_if(|decided| decided.event == index)).map(|decided| match decided.duplicate {
            true => json!({ "eventId": id, "duplicate": true }),
            false => json!({ "eventId": id, "outcome": decided.outcome, "decisionId": decided.id, "runId": decided.run_id, "reason": decided.reason }),
        }));
        if items.len() == before {
            items.push(match id.as_ref().and_then(|id| receipt.refused.get(id)) {
                Some(reason) => json!({ "eventId": id, "refused": true, "reason": reason }),
                None => json!({ "eventId": id, "ignored": true }),
            });
        }
    }
    let lead = items
        .iter()
        .filter(|item| item.get("outcome").is_some())
        .min_by_key(|item| item["outcome"] == Outcome::WouldStart.as_str())
        .or_else(|| items.iter().find(|item| item["duplicate"] == true));
    let mut answer =
        lead.or(items.first()).cloned().unwrap_or_else(|| json!({ "eventId": null, "ignored": true }));
    if let Some((_, reason)) = &receipt.passed_over {
        answer["reason"] = reason.as_str().into();
    }
    answer["deliveryId"] = json!(receipt.delivery.as_ref().map(|(id, _)| id));
    if items.len() > 1 {
        answer["items"] = items.into();
    }
    match quota_problem(receipt) {
        Some(problem) => problem.response_with(answer),
        None => HttpResponse::build(status).json(answer),
    }
}

/// The answer for callers who asked for one run.
pub fn for_call(app_state: &AppState, receipt: &Receipt) -> HttpResponse {
    let Some(decided) = receipt.decisions.first() else {
        return HttpResponse::Ok().json(
            json!({ "filtered": true, "reason": receipt.passed_over.as_ref().map(|(_, reason)| reason) }),
        );
    };
    let mut answer = json!({
        "outcome": decided.outcome,
        "reason": decided.reason,
        "decisionId": decided.id,
        "runId": decided.run_id,
        "runUrl": decided.run_id.as_ref().map(|id| app_state.url(format_args!("/runs/{id}"))),
        "replayed": decided.duplicate,
    });
    if let Some(url) = decided.held_url(app_state) {
        answer["decisionUrl"] = url.into();
    }
    match decided.problem() {
        Some(problem) => problem.response_with(answer),
        None if matches!(decided.outcome, Outcome::Started | Outcome::Held) => {
            HttpResponse::Accepted().json(answer)
        }
        None => HttpResponse::Ok().json(answer),
    }
}
