//! Giving a response to its caller, in the transaction that records the end of its step.

use serde_json::json;

use crate::domain::ids::DeliveryId;
use crate::domain::response::Response;
use crate::domain::steps::respond::{Outputs, ResponseResult};
use crate::domain::time::Timestamp;
use crate::store::ledger::callers;
use crate::store::ledger::runs::RunStep;
use crate::store::{Conn, Json, QueryResult};

/// A response that a step has rendered and nobody has seen yet.
pub(super) struct PendingResponse {
    pub delivery: DeliveryId,
    pub response: Response,
}

impl PendingResponse {
    /// Stores the response, and puts what became of it into the step's record, which must be saved next.
    pub fn give(self, conn: &mut Conn, record: &mut RunStep, now: Timestamp) -> QueryResult<()> {
        let (result, status) =
            (callers::respond(conn, &self.delivery, &self.response, now)?, self.response.head.status);
        record.output = Some(Json(json!(Outputs::new(result, status))));
        record.action = Some(in_words(result, status));
        Ok(())
    }
}

pub(super) fn in_words(result: ResponseResult, status: u16) -> String {
    match result {
        ResponseResult::Answered => format!("Answered the caller with {status}"),
        ResponseResult::TooLate => "Not sent, because the caller was not waiting any more".to_owned(),
        ResponseResult::AlreadyAnswered => "Not sent, because the call already has its response".to_owned(),
        ResponseResult::NoCaller => "Not sent, because this run has no caller".to_owned(),
        ResponseResult::Empty => "Not sent, because the reply has no text".to_owned(),
    }
}
