//! The two shapes of answer that several routes share.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use serde_json::{Value, json};

use crate::domain::status::Progress;
use crate::domain::trace::{EventKey, TraceResult};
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

fn decided_item(event: &EventKey, decided: &DecisionReceipt) -> (Progress, Value) {
    let DecisionReceipt { id, outcome, run_id, reason, .. } = decided;
    let mut item = json!({ "outcome": outcome, "decisionId": id, "runId": run_id, "reason": reason });
    let result = if decided.duplicate { TraceResult::Duplicate } else { TraceResult::Decided };
    if decided.duplicate {
        item = json!({ "duplicate": true, "reason": decided.as_original(), "original": item });
    }
    (item["eventId"], item["result"]) = (json!(event.id), json!(result));
    (Progress::of(result, Some(*outcome)), item)
}

fn undecided_item(event: &EventKey, passed_over: Option<&(TraceResult, String)>) -> (Progress, Value) {
    let result = passed_over.map_or(TraceResult::Ignored, |(result, _)| *result);
    let mut item = json!({ "eventId": event.id });
    item[if result == TraceResult::Refused { "refused" } else { "ignored" }] = true.into();
    // The trace of a very large delivery leaves out the events that nothing matched.
    if let Some((result, reason)) = passed_over {
        (item["result"], item["reason"]) = (json!(result), json!(reason));
    }
    (Progress::of(result, None), item)
}

/// The answer for senders of events. It leads with the event that got furthest.
pub(super) fn for_events(receipt: &Receipt, status: StatusCode) -> HttpResponse {
    let mut items = Vec::new();
    // The decisions are in the order of their events.
    let mut decisions = receipt.decisions.iter().peekable();
    for (index, event) in receipt.events.iter().enumerate() {
        let before = items.len();
        let decided = std::iter::from_fn(|| decisions.next_if(|decided| decided.event == index));
        items.extend(decided.map(|decided| decided_item(event, decided)));
        if items.len() == before {
            let of_the_whole = receipt.passed_over.as_ref().filter(|_| receipt.events.len() == 1);
            items.push(undecided_item(event, receipt.undecided.get(event).or(of_the_whole)));
        }
    }
    let mut answer = match items.iter().min_by_key(|(progress, _)| *progress) {
        Some((_, lead)) => lead.clone(),
        None => undecided_item(&EventKey::default(), receipt.passed_over.as_ref()).1,
    };
    answer["deliveryId"] = json!(receipt.delivery.as_ref().map(|(id, _)| id));
    if items.len() > 1 {
        answer["items"] = items.into_iter().map(|(_, item)| item).collect();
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
        None if decided.outcome.is_started_or_held() => HttpResponse::Accepted().json(answer),
        None => HttpResponse::Ok().json(answer),
    }
}
