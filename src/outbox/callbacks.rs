//! Telling whoever launched a run that it waits for a person, or has ended.

use serde_json::json;

use crate::domain::callback::CallbackEvent;
use crate::domain::ids::MessageId;
use crate::domain::time::Clock;
use crate::store::ledger::outbox::{MessageContent, OutboxMessage};
use crate::store::ledger::runs::Run;
use crate::store::{Conn, QueryResult};

/// Does nothing for a run that asked for no callback. `page` is the run's address.
pub fn post(conn: &mut Conn, run: &Run, page: &str, event: CallbackEvent, clock: &Clock) -> QueryResult<()> {
    let Some(callback) = &run.callback else { return Ok(()) };
    let now = clock.now();
    let id = MessageId::new(now);
    let body = json!({
        "id": id,
        "type": event,
        "createdAt": now,
        "run": {
            "id": run.id,
            "url": page,
            "status": run.status,
            "waitingFor": run.waiting_for,
            "error": run.error,
            "resumes": run.resumes,
            "templateId": run.template_id,
            "ticketId": run.ticket,
            "workBranch": run.work_branch,
            "createdAt": run.created_at,
            "finishedAt": run.finished_at,
        },
        "launchedBy": callback.launched_by,
        "context": callback.context,
    });
    let content = MessageContent::Callback { url: callback.url.clone(), event, body };
    let mut message = OutboxMessage::new(id, run.team_id.clone(), content, now);
    (message.endpoint_id, message.run_id) = (Some(callback.endpoint_id.clone()), Some(run.id.clone()));
    message.insert(conn)
}
