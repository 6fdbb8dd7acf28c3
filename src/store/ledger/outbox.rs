//! Messages on their way out. Each is written with the change it tells of, so neither exists without the other.

use super::{Page, PageOptions, windowed};
use crate::domain::account::Email;
use crate::domain::callback::CallbackEvent;
use crate::domain::string_enum::string_enum;
use crate::store::prelude::*;
use crate::store::schema::outbox;

string_enum! {
    MessageStatus {
        Pending = "PENDING",
        Delivered = "DELIVERED",
        /// Given up on, until someone asks for it again.
        Dead = "DEAD",
    }
}

/// The text of an alert or a mail, with the page that it links to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notice {
    pub text: String,
    pub details: String,
    pub path: String,
}

/// What an outgoing message says, and where it goes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MessageContent {
    Callback {
        url: String,
        event: CallbackEvent,
        body: Value,
    },
    /// An alert goes to wherever the team's alerts go when it is sent.
    Alert(Notice),
    Mail {
        to: Vec<Email>,
        notice: Notice,
    },
}

/// One attempt to send a message.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Try")]
pub struct SendAttempt {
    pub at: Timestamp,
    /// Why it failed, if it did.
    pub error: Option<String>,
}

/// A callback, alert or mail in the outbox.
#[derive(Debug, Clone, Queryable, Insertable, AsChangeset)]
#[diesel(table_name = outbox)]
pub struct OutboxMessage {
    pub id: MessageId,
    pub team_id: Option<TeamId>,
    pub endpoint_id: Option<CallbackEndpointId>,
    pub run_id: Option<RunId>,
    pub content: Json<MessageContent>,
    pub status: MessageStatus,
    /// Oldest first.
    pub attempts: Json<Vec<SendAttempt>>,
    fence: i64,
    pub due_at: Timestamp,
    /// When it was written, or last asked for again.
    pub queued_at: Timestamp,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct MessageFilter {
    pub endpoint_id: Option<CallbackEndpointId>,
    pub run_id: Option<RunId>,
    pub status: Option<MessageStatus>,
}

impl OutboxMessage {
    pub fn new(id: MessageId, team_id: Option<TeamId>, content: MessageContent, now: Timestamp) -> Self {
        Self {
            id,
            team_id,
            endpoint_id: None,
            run_id: None,
            content: Json(content),
            status: MessageStatus::Pending,
            attempts: Json(Vec::new()),
            fence: 0,
            due_at: now,
            queued_at: now,
            created_at: now,
        }
    }

    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(outbox::table).values(self).execute(conn).map(drop))
    }

    pub fn find(conn: &mut Conn, id: &MessageId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| outbox::table.find(id).first(conn).optional())
    }

    pub fn due(conn: &mut Conn, now: Timestamp, most: usize) -> QueryResult<Vec<Self>> {
        let due = outbox::table.filter(outbox::due_at.le(now)).order(outbox::due_at).limit(most as i64);
        on!(conn, |conn| due.load(conn))
    }

    /// Writes the row unless someone else has changed it since it was read, and says whether it did. A sender claims a
    /// message with such a write.
    pub fn save(&mut self, conn: &mut Conn) -> QueryResult<bool> {
        let read_at = self.fence;
        self.fence += 1;
        let row = outbox::table.find(&self.id).filter(outbox::fence.eq(read_at));
        on!(conn, |conn| diesel::update(row).set(&*self).execute(conn).map(|rows| rows > 0))
    }

    /// Changes what a message says and when it goes, unless a sender has already claimed it.
    pub fn rewrite_unsent(
        conn: &mut Conn,
        id: &MessageId,
        content: MessageContent,
        due_at: Timestamp,
    ) -> QueryResult<()> {
        let unsent = outbox::table.find(id).filter(outbox::fence.eq(0));
        let values = (outbox::content.eq(Json(content)), outbox::due_at.eq(due_at));
        on!(conn, |conn| diesel::update(unsent).set(values).execute(conn).map(drop))
    }

    pub fn list(
        conn: &mut Conn,
        team: &TeamId,
        filter: &MessageFilter,
        window: &PageOptions,
    ) -> QueryResult<Page<Self>> {
        let rows = on!(conn, |conn| {
            let mut query = outbox::table.filter(outbox::team_id.eq(team)).into_boxed();
            if let Some(id) = &filter.endpoint_id {
                query = query.filter(outbox::endpoint_id.eq(id));
            }
            if let Some(id) = &filter.run_id {
                query = query.filter(outbox::run_id.eq(id));
            }
            if let Some(status) = filter.status {
                query = query.filter(outbox::status.eq(status));
            }
            windowed!(query, outbox, window).load::<Self>(conn)
        })?;
        Ok(window.page(rows, |row: &Self| row.id.as_str()))
    }
}
