//! A folder of an IMAP account, opened read-only.

use std::io;

use imap_proto::{AttributeValue, MailboxDatum, Response, ResponseCode};

use super::imap_connection::{ImapConnection, ImapRefusal, folder_name};
use super::{RawMessage, unavailable};
use crate::clients::error::{is_bad_handshake, root_cause};
use crate::clients::prelude::*;
use crate::domain::mail::account::Imap;
use crate::domain::mail::message::{MAX_MESSAGE_BYTES, Message};
use crate::domain::mail::position::MessageSummary;
use crate::domain::polling::{PollError, PollErrorCode};

const LOGOUT_TIMEOUT: Duration = Duration::from_secs(2);
const LISTED: &str = "(UID INTERNALDATE RFC822.SIZE BODY.PEEK[HEADER.FIELDS (DATE)])";
/// How many of a folder's last messages show when its latest one arrived.
const NEWEST: u32 = 50;

/// An open IMAP folder.
pub struct Folder<'a> {
    connection: ImapConnection,
    imap: &'a Imap,
    pub messages: u32,
    pub validity: u32,
    /// A UID above every one that the folder held when it was opened.
    pub next: u32,
}

/// Describes a connection error without the server's address, which only admins may see.
fn broken(error: io::Error) -> PollError {
    let cause = quote(&root_cause(&error), None);
    unavailable(match is_bad_handshake(&error) {
        true => format!(
            "The mail server could not be reached securely: {cause}. Check the mailbox's port and \
             encryption, and that this machine trusts the server's certificate."
        ),
        false => format!("The mail server could not be read: {cause}."),
    })
}

impl<'a> Folder<'a> {
    pub async fn open(imap: &'a Imap, password: &Secret) -> Result<Self, PollError> {
        let mut connection = ImapConnection::connect(imap).await.map_err(broken)?;
        let signed_in = connection.ask("LOGIN", &[&imap.username, password.expose()], |_| ()).await;
        signed_in.map_err(broken)?.map_err(|ImapRefusal { said, is_temporary }| {
            let said = quote(&said, Some(password));
            match is_temporary {
                true => unavailable(format!("The mail server put off the sign-in ({said}).")),
                false => PollErrorCode::MailboxSignIn.because(format!(
                    "The mail server refused the sign-in ({said}). An admin can correct the mailbox's user name and password."
                )),
            }
        })?;
        let (mut messages, mut validity, mut next) = (0, 0, None);
        let note = |response: Response<'_>| match response {
            Response::MailboxData(MailboxDatum::Exists(count)) => messages = count,
            Response::Data { outcome, .. } => match outcome.code {
                Some(ResponseCode::UidValidity(number)) => validity = number,
                Some(ResponseCode::UidNext(number)) => next = Some(number),
                _ => {}
            },
            _ => {}
        };
        let opened = connection.ask("EXAMINE", &[&folder_name(&imap.folder)], note).await;
        opened.map_err(broken)?.map_err(|ImapRefusal { said, .. }| {
            let said = quote(&said, None);
            unavailable(format!(
                "The folder {} could not be opened ({said}). An admin can correct its name.",
                imap.folder
            ))
        })?;
        let mut folder = Self { connection, imap, messages, validity, next: next.unwrap_or(1) };
        if next.is_none() {
            folder.next = folder.newest().await?.last().map_or(1, |last| last.uid.saturating_add(1));
        }
        Ok(folder)
    }

    /// Identifies the account and the folder.
    pub fn identity(&self) -> String {
        format!("{} {} {}", self.imap.host, self.imap.username, self.imap.folder)
    }

    /// `what` completes "could not …".
    async fn fetch(
        &mut self,
        command: &str,
        what: &str,
        mut each: impl FnMut(Vec<AttributeValue<'_>>) + Send,
    ) -> Result<(), PollError> {
        let fetched = |response: Response<'_>| {
            if let Response::Fetch(_, attributes) = response {
                each(attributes);
            }
        };
        let answer = self.connection.ask(command, &[], fetched).await.map_err(broken)?;
        answer.map_err(|refusal| {
            unavailable(format!("The mail server could not {what} ({}).", quote(&refusal.said, None)))
        })
    }

    /// Lists the first `most` messages that are `wanted`, by UID.
    async fn list(
        &mut self,
        range: String,
        most: usize,
        wanted: impl Fn(&MessageSummary) -> bool + Send + Sync,
    ) -> Result<Vec<MessageSummary>, PollError> {
        let mut kept: Vec<MessageSummary> = Vec::new();
        let keep = |attributes: Vec<AttributeValue<'_>>| {
            if let Some(listed) = listed(attributes).filter(&wanted) {
                kept.insert(kept.partition_point(|other| other.uid < listed.uid), listed);
                kept.truncate(most);
            }
        };
        if self.messages > 0 {
            self.fetch(&format!("{range} {LISTED}"), "list the folder", keep).await?;
        }
        Ok(kept)
    }

    pub async fn newest(&mut self) -> Result<Vec<MessageSummary>, PollError> {
        let first = self.messages.saturating_sub(NEWEST) + 1;
        self.list(format!("FETCH {first}:{}", self.messages), NEWEST as usize, |_| true).await
    }

    pub async fn list_from(
        &mut self,
        uid: u32,
        most: usize,
        wanted: impl Fn(&MessageSummary) -> bool + Send + Sync,
    ) -> Result<Vec<MessageSummary>, PollError> {
        self.list(format!("UID FETCH {uid}:*"), most, wanted).await
    }

    /// Downloads a message. It returns `None` if it was removed after it was listed.
    pub async fn read(&mut self, listed: &MessageSummary) -> Result<Option<RawMessage>, PollError> {
        let mut raw = None;
        let keep = |attributes: Vec<AttributeValue<'_>>| {
            for attribute in attributes {
                if let AttributeValue::BodySection { data: Some(data), .. } = attribute {
                    raw = Some(data.into_owned());
                }
            }
        };
        let command = format!("UID FETCH {} (BODY.PEEK[]<0.{MAX_MESSAGE_BYTES}>)", listed.uid);
        self.fetch(
            &command,
            &format!("hand over message {}, which holds up later ones while it is in the folder", listed.uid),
            keep,
        )
        .await?;
        Ok(raw.map(|raw| RawMessage { truncated: raw.len() >= MAX_MESSAGE_BYTES, raw }))
    }

    pub async fn close(mut self) {
        tokio::time::timeout(LOGOUT_TIMEOUT, self.connection.ask("LOGOUT", &[], |_| ())).await.ok();
    }
}

/// Reads a FETCH response. It returns `None` for one that the server volunteers, such as a change of flags.
fn listed(attributes: Vec<AttributeValue<'_>>) -> Option<MessageSummary> {
    let (mut uid, mut arrived, mut bytes, mut written) = (None, 0, None, None);
    for attribute in attributes {
        match attribute {
            AttributeValue::Uid(number) => uid = Some(number),
            AttributeValue::Rfc822Size(size) => bytes = Some(size),
            AttributeValue::InternalDate(date) => {
                arrived = jiff::Timestamp::strptime("%d-%b-%Y %H:%M:%S %z", date.trim())
                    .map_or(0, |at| at.as_second());
            }
            AttributeValue::BodySection { data: Some(header), .. } => {
                written = Message::decode(&header, false).date.map(|date| date.seconds());
            }
            _ => {}
        }
    }
    Some(MessageSummary { uid: uid?, arrived, bytes: bytes?, written })
}
