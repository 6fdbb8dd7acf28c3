//! A team's outgoing messages, which its leads may read: callbacks, alerts and mail to approvers.

use super::prelude::*;
use super::teams;
use crate::domain::string_enum::string_enum;
use crate::store::ledger::outbox::{
    MessageContent, MessageFilter, MessageStatus, OutboxMessage, SendAttempt,
};

string_enum! {
    MessageKind {
        Callback = "callback",
        Alert = "alert",
        Mail = "mail",
    }
}

/// An outgoing message and the attempts to send it.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MessageView {
    pub id: MessageId,
    pub kind: MessageKind,
    /// A callback's event, or the first line of anything else.
    pub about: String,
    /// `None` for an alert, which goes to the team's destination.
    pub to: Option<String>,
    pub body: Option<Value>,
    pub endpoint_id: Option<CallbackEndpointId>,
    pub run_id: Option<RunId>,
    pub status: MessageStatus,
    /// Oldest first.
    pub attempts: Vec<SendAttempt>,
    pub next_attempt_at: Option<Timestamp>,
    pub created_at: Timestamp,
}

fn view(message: OutboxMessage) -> MessageView {
    let (kind, about, to, body) = match message.content.0 {
        MessageContent::Callback { url, event, body } => {
            (MessageKind::Callback, event.to_string(), Some(url), Some(body))
        }
        MessageContent::Alert(notice) => (MessageKind::Alert, notice.text, None, None),
        MessageContent::Mail { to, notice } => {
            let to = to.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            (MessageKind::Mail, notice.text, Some(to), None)
        }
    };
    MessageView {
        id: message.id,
        endpoint_id: message.endpoint_id,
        run_id: message.run_id,
        status: message.status,
        attempts: message.attempts.0,
        next_attempt_at: (message.status == MessageStatus::Pending).then_some(message.due_at),
        created_at: message.created_at,
        kind,
        about,
        to,
        body,
    }
}

pub fn list(
    caller: &Caller,
    team: TeamId,
    filter: MessageFilter,
    window: PageOptions,
) -> TxFuture<'_, Page<MessageView>> {
    caller.read(move |tx| {
        teams::find(tx, &team, Access::Manage)?;

        Ok(OutboxMessage::list(tx.conn, &team, &filter, &window)?.map(view))
    })
}

fn find(tx: &mut Transaction<'_>, team: &TeamId, id: &MessageId) -> Result<OutboxMessage> {
    teams::find(tx, team, Access::Manage)?;
    let message = OutboxMessage::find(tx.conn, id)?.filter(|message| message.team_id.as_ref() == Some(team));
    message.ok_or_else(|| Problem::not_found("message"))
}

pub fn get(caller: &Caller, team: TeamId, id: MessageId) -> TxFuture<'_, MessageView> {
    caller.read(move |tx| find(tx, &team, &id).map(view))
}

/// Sends a message again now, under the same id, with another 24 hours of attempts.
pub fn redeliver(caller: &Caller, team: TeamId, id: MessageId) -> TxFuture<'_, MessageView> {
    caller.write(move |tx| {
        let (mut message, name) = (find(tx, &team, &id)?, &tx.catalog.team(&team)?.name);
        (message.status, message.due_at, message.queued_at) = (MessageStatus::Pending, tx.now, tx.now);
        if !message.save(tx.conn)? {
            return Err(Code::Conflict.because("It is being sent at this moment."));
        }
        tx.audit(AuditAction::Redeliver, (AuditKind::Message, id.as_str(), name), (), ())?;
        Ok(view(message))
    })
}
