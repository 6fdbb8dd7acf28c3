//! Mailboxes, and the OAuth tokens of those that have them.

use super::{deleted, saved};
use crate::domain::mail::account::MailAccount;
use crate::store::prelude::*;
use crate::store::schema::{mailbox_tokens, mailboxes};

/// A mail account that automations can poll.
#[derive(Clone, Queryable, Insertable, AsChangeset, Identifiable)]
#[diesel(table_name = mailboxes)]
pub struct Mailbox {
    pub id: MailboxId,
    pub name: String,
    pub account: Json<MailAccount>,
    /// The password, or the OAuth client's secret. Sealed.
    pub secret: Vec<u8>,
    /// The teams it is granted to.
    pub team_ids: Json<Vec<TeamId>>,
    pub created_at: Timestamp,
}

impl Mailbox {
    pub fn is_granted_to(&self, team: Option<&TeamId>) -> bool {
        team.is_some_and(|team| self.team_ids.contains(team))
    }
}

/// A mailbox's OAuth tokens, both sealed.
#[derive(Clone, Queryable, Insertable, AsChangeset)]
#[diesel(table_name = mailbox_tokens, primary_key(mailbox_id), treat_none_as_null = true)]
pub struct MailboxTokens {
    pub mailbox_id: MailboxId,
    pub refresh: Vec<u8>,
    pub access: Option<Vec<u8>>,
    /// When the access token expires.
    pub expires_at: Timestamp,
}

impl MailboxTokens {
    pub fn find(conn: &mut Conn, mailbox: &MailboxId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| mailbox_tokens::table.find(mailbox).first(conn).optional())
    }

    /// Writes nothing if someone has signed in again, or another poll has renewed them, since `earlier` was read.
    pub fn replace(&self, conn: &mut Conn, earlier: &Self) -> QueryResult<()> {
        let row =
            mailbox_tokens::table.find(&self.mailbox_id).filter(mailbox_tokens::refresh.eq(&earlier.refresh));
        on!(conn, |conn| diesel::update(row).set(self).execute(conn).map(drop))
    }

    pub fn forget(conn: &mut Conn, mailbox: &MailboxId) -> QueryResult<()> {
        on!(conn, |conn| diesel::delete(mailbox_tokens::table.find(mailbox)).execute(conn).map(drop))
    }
}

saved!(Mailbox in mailboxes, MailboxTokens in mailbox_tokens);
deleted!(Mailbox);
