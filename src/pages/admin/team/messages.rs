//! What has gone out for a team, each attempt at it, and sending it again.

use askama::Template;

use super::{Frame, Tab};
use crate::domain::ids::MessageId;
use crate::manage::callback_endpoints;
use crate::manage::messages::{self, MessageKind, MessageView};
use crate::manage::teams::{self, TeamView};
use crate::pages::display::Drawn;
use crate::pages::listing::{Choices, Listing, sorted};
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::Badge;
use crate::policy::permissions::Access;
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

pub trait Sent {
    fn kind_in_words(&self) -> &'static str;
    fn recipient(&self) -> &str;
    fn last_error(&self) -> Option<&str>;
}

impl Sent for MessageView {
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
#[template(path = "admin/team/messages.html", blocks = ["list"])]
struct ListPage {
    shell: Shell,
    frame: Frame,
    listing: Listing,
    messages: Vec<MessageView>,
    endpoints: Choices,
}

#[derive(Template)]
#[template(path = "admin/team/message.html")]
struct MessagePage {
    shell: Shell,
    team: TeamView,
    message: MessageView,
    body: Option<Drawn>,
}

pub async fn list(req: PageRequest) -> Reply {
    let frame = Frame::load(&req, Tab::Messages, Access::Manage).await?;
    let found = messages::list(&req.caller, req.id()?, req.query()?, req.window()?).await?;
    let endpoints = callback_endpoints::list(&req.caller, req.id()?).await?.into_iter();
    let listing = Listing::new(&req, found.next);
    let endpoints =
        listing.choices("endpointId", sorted(endpoints.map(|own| (own.id.to_string(), own.name))));
    let drawn =
        ListPage { shell: req.shell(Section::Teams), frame, listing, messages: found.items, endpoints };
    if req.is_partial() { drawn.listing.fragment(&req, drawn.as_list()) } else { page(drawn) }
}

pub async fn show(req: PageRequest) -> Reply {
    let message = messages::get(&req.caller, req.id()?, req.part("message")?).await?;
    let (team, body) = (teams::get(&req.caller, req.id()?).await?, message.body.as_ref().map(Drawn::of));
    page(MessagePage { shell: req.shell(Section::Teams), team, message, body })
}

pub async fn redeliver(req: PageRequest) -> Reply {
    let id: MessageId = req.part("message")?;
    messages::redeliver(&req.caller, req.id()?, id.clone()).await?;
    req.done(format!("{}/{id}", Tab::Messages.of(&req.id()?)), "Sending it again, under the same id.")
}
