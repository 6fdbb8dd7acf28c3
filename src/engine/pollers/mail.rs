//! Mailboxes as a source. A poll reads the oldest new messages, and stops at the first that it cannot.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::spawn_blocking;

use super::mailbox::{self, OpenMailbox};
use super::{Poll, PollResult, PollTiming, PolledEvent};
use crate::clients::inbox::RawMessage;
use crate::clients::inbox::hosted::HostedMailbox;
use crate::clients::inbox::imap::Folder;
use crate::domain::mail::message::Message;
use crate::domain::mail::position::{TimeCursor, UidCursor};
use crate::domain::polling::{PollError, PollErrorCode};
use crate::domain::sources::{Facts, Occurrence, mail};
use crate::engine::prelude::*;

/// How many messages that match the query one poll takes.
const MAX_MATCHES: usize = 10;
/// How many it reads in search of them.
const MAX_READ: usize = 100;
/// A slow server gets no further message after this long, so that the poll ends in time to keep what it has.
const READ_FOR: Duration = Duration::from_mins(2);

#[derive(Serialize, Deserialize)]
struct Cursor<P> {
    /// Which folder of which account the position is in. Another one starts afresh.
    of: String,
    position: P,
}

/// Collects the messages of one poll.
struct MailReader<'a> {
    poll: &'a Poll<'a>,
    filters: &'a mail::Filters,
    result: PollResult,
    matches: usize,
}

pub(super) fn pace(catalog: &Catalog) -> PollTiming {
    let seconds = Settings::of(catalog, None).number(Setting::MailInterval).unwrap_or(u32::MAX);
    PollTiming { every: Duration::from_secs(seconds.into()), time_limit: READ_FOR * 2 }
}

pub(super) async fn poll(poll: &Poll<'_>, filters: &mail::Filters) -> Result<PollResult, PollError> {
    let mailbox = poll.catalog.mailboxes.get(&filters.mailbox_id);
    let Some(mailbox) = mailbox.filter(|mailbox| mailbox.is_granted_to(poll.automation.team_id.as_ref()))
    else {
        // Without a cursor, what arrives in the meantime is never read.
        let reason = "The mailbox is no longer granted to the team. An admin can grant it under Mailboxes.";
        return Ok(PollResult {
            stall: Some(PollErrorCode::MailboxNotGranted.because(reason)),
            ..PollResult::default()
        });
    };
    let mut reading = MailReader { poll, filters, result: PollResult::default(), matches: 0 };
    match mailbox::open(poll.app_state, mailbox).await? {
        OpenMailbox::Imap(mut folder) => {
            reading.by_uid(&mut folder).await?;
            folder.close().await;
        }
        OpenMailbox::Hosted(service) => reading.by_time(&service).await?,
    }
    Ok(reading.result)
}

impl MailReader<'_> {
    fn position<P: DeserializeOwned>(&self, of: &str) -> Option<P> {
        self.poll.cursor::<Cursor<P>>().filter(|cursor| cursor.of == of).map(|cursor| cursor.position)
    }

    fn stop_at(&mut self, of: String, position: impl Serialize) {
        self.result.cursor = Some(json!(Cursor { of, position }));
    }

    fn has_room(&self) -> bool {
        self.matches < MAX_MATCHES && self.poll.app_state.clock.now() < self.poll.now + READ_FOR
    }

    /// One that does not match is logged too, so that the delivery log can say why it started nothing.
    async fn take(&mut self, id: &[u8], fetched: &RawMessage, found_by: Option<&str>) {
        // A stranger's message can be slow to decode, and this thread also runs every other loop.
        let (raw, truncated) = (fetched.raw.clone(), fetched.truncated);
        let message = spawn_blocking(move || Message::decode(&raw, truncated)).await.unwrap_or_default();
        let (facts, payload) =
            (mail::Facts::of(&self.filters.mailbox_id, id, &message, found_by), json!(message));
        self.matches += usize::from(self.filters.check(&facts, &payload).iter().all(|clause| clause.holds));
        self.result.found.push(PolledEvent {
            cause: message.cause.and_then(|marker| self.poll.app_state.vault.marked_run(&marker)),
            ..PolledEvent::of(Occurrence { facts: Facts::Mail(facts), payload: Payload::of(payload) })
        });
    }

    async fn by_uid(&mut self, folder: &mut Folder<'_>) -> Result<(), PollError> {
        let of = folder.identity();
        let Some(mut position) = self.position::<UidCursor>(&of) else {
            let newest = folder.newest().await?;
            self.stop_at(of, UidCursor::baseline(folder.validity, folder.next, &newest));
            return Ok(());
        };
        position.follow(folder.validity, folder.next);
        let new = folder.list_from(position.next, MAX_READ, |listed| position.is_new(listed)).await?;
        let mut left = new.as_slice();
        while let [listed, rest @ ..] = left
            && self.has_room()
        {
            match folder.read(listed).await {
                // Its bytes name it, since its UID does not outlast a renumbering.
                Ok(Some(fetched)) => self.take(&fetched.raw, &fetched, None).await,
                Ok(None) => {}
                Err(stall) => {
                    self.result.stall = Some(stall);
                    break;
                }
            }
            position.pass(listed);
            left = rest;
        }
        if left.is_empty() && new.len() < MAX_READ {
            position.catch_up(folder.next);
        }
        self.stop_at(of, position);
        Ok(())
    }

    async fn by_time(&mut self, service: &HostedMailbox) -> Result<(), PollError> {
        let (now, filters) = (self.poll.now.seconds(), self.filters);
        // A baseline that a wrong clock put in the future would hide all mail until then.
        let is_clock_sure = self.poll.app_state.clock.unconfirmed_leap().is_none();
        let known = self.position::<TimeCursor>(&service.identity);
        let known = known.filter(|known| known.since <= now || !is_clock_sure);
        let (is_baseline, mut position) =
            (known.is_none(), known.unwrap_or_else(|| TimeCursor::baseline(now)));
        let hits = service.search(position.since, &filters.query).await?;
        for hit in &hits {
            if is_baseline {
                position.pass(hit.id.clone(), now, now);
            } else if position.is_new(&hit.id) && self.has_room() && self.result.found.len() < MAX_READ {
                let arrived = match service.read(hit).await {
                    Ok(Some((fetched, arrived))) => {
                        self.take(
                            hit.id.as_bytes(),
                            &fetched,
                            service.is_gmail().then_some(filters.query.as_str()),
                        )
                        .await;
                        arrived
                    }
                    Ok(None) => None,
                    Err(stall) => {
                        self.result.stall = Some(stall);
                        break;
                    }
                };
                position.pass(hit.id.clone(), arrived.unwrap_or(position.since), now);
            }
        }
        position.prune(hits.iter().map(|hit| hit.id.as_str()));
        self.stop_at(service.identity.clone(), position);
        Ok(())
    }
}
