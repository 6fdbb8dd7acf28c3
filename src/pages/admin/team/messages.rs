//! What has gone out for a team, each attempt at it, and sending it again.

use super::{TeamHeader, TeamTab};
use crate::manage::callback_endpoints;
use crate::manage::messages::{self, MessageKind, MessageView};
use crate::manage::teams::{self, TeamView};
use crate::pages::display::TextPreview;
use crate::pages::listing::{Listing, choices, sorted};
use crate::pages::prelude::*;
use crate::store::ledger::outbox::MessageStatus;

const STATUSES: [(MessageStatus, &str); 3] = [
    (MessageStatus::Pending, "Still being tried"),
    (MessageStatus::Delivered, "Delivered"),
    (MessageStatus::Dead, "Given up"),
];

impl Badge for MessageView {
    fn badge(&self) -> (&'static str, &'static str) {
        match self.status {
            MessageStatus::Pending if self.last_error().is_some() => ("warn", "Retrying"),
            MessageStatus::Pending => ("busy", "Sending"),
            MessageStatus::Delivered => ("good", "Delivered"),
            MessageStatus::Dead => ("bad", "Given up"),
        }
    }
}

/// How pages describe an outgoing message.
pub trait MessageDisplay {
    fn kind_in_words(&self) -> &'static str;
    fn recipient(&self) -> &str;
    fn last_error(&self) -> Option<&str>;
}

impl MessageDisplay for MessageView {
    fn kind_in_words(&self) -> &'static str {
        match self.kind {
            MessageKind::Callback => "Callback",
            MessageKind::Alert => "Alert",
            MessageKind::Mail => "Mail",
        }
    }

    fn recipient(&self) -> &str {
        self.to.as_deref().unwrap_or("The team's alert destination")
    }

    fn last_error(&self) -> Option<&str> {
        self.attempts.last()?.error.as_deref()
    }
}

#[derive(Template)]
#[template(path = "admin/team/messages.html")]
struct MessageListPage<'a> {
    shell: Shell,
    header: TeamHeader,
    listing: &'a Listing,
    messages: Vec<MessageView>,
}

#[derive(Template)]
#[template(path = "admin/team/message.html")]
struct MessagePage {
    shell: Shell,
    team: TeamView,
    message: MessageView,
    body: Option<TextPreview>,
}

pub async fn list(req: PageRequest) -> Reply {
    let header = TeamHeader::load(&req, TeamTab::Messages, Access::Manage).await?;
    let found = messages::list(&req.caller, req.id()?, req.query()?, req.window()?).await?;
    let endpoints = callback_endpoints::list(&req.caller, req.id()?).await?;
    let endpoints = sorted(endpoints.iter().map(|endpoint| (&endpoint.id, &endpoint.name)));
    let (shell, mut listing) = (req.shell(Section::Teams), Listing::new(&req, &found));
    listing.add_select("status", "Status", "Any status", choices(STATUSES));
    listing.add_select("endpointId", "Callback endpoint", "Anywhere", endpoints);
    listing.respond(MessageListPage { shell, header, listing: &listing, messages: found.items })
}

pub async fn show(req: PageRequest) -> Reply {
    let message = messages::get(&req.caller, req.id()?, req.part("message")?).await?;
    let (team, body) =
        (teams::get(&req.caller, req.id()?).await?, message.body.as_ref().map(TextPreview::of));
    page(MessagePage { shell: req.shell(Section::Teams), team, message, body })
}

pub async fn redeliver(req: PageRequest) -> Reply {
    let id: MessageId = req.part("message")?;
    messages::redeliver(&req.caller, req.id()?, id.clone()).await?;
    req.done(format!("{}/{id}", TeamTab::Messages.of(&req.id()?)), "Sending it again, under the same id.")
}
