//! Sends what is due, at least once: a message whose sender dies is due again when its claim ends.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use url::Url;

use crate::clients::http::GuardedClient;
use crate::clients::mail::{self, Mail};
use crate::clients::slack;
use crate::domain::account::Email;
use crate::domain::callback::{CallbackEvent, is_under};
use crate::domain::http::{JSON, Method, RenderedBody, Request};
use crate::domain::ids::TeamId;
use crate::domain::network::Networks;
use crate::domain::placeholder::Escaping;
use crate::domain::problem::Result;
use crate::domain::public_url::PublicUrl;
use crate::domain::signature::Scheme;
use crate::domain::text::clip;
use crate::domain::time::{Clock, DAY, Timestamp};
use crate::store::Store;
use crate::store::catalog::Catalog;
use crate::store::ledger::outbox::{MessageContent, MessageStatus, Notice, OutboxMessage, SendAttempt};
use crate::store::models::{AlertDestination, DestinationKind};
use crate::store::vault::Vault;

const AT_ONCE: usize = 32;
const POLL_EVERY: Duration = Duration::from_millis(250);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a sender has a message to itself. It is longer than any attempt, of which mail is the slowest.
const CLAIM: Duration = Duration::from_mins(3);
/// The wait doubles after each failure.
const FIRST_WAIT: Duration = Duration::from_mins(1);
const GIVE_UP_AFTER: Duration = DAY;
const MAX_KEPT_ATTEMPTS: usize = 50;

/// The background task that sends the callbacks, alerts and mail in the outbox.
pub struct OutboxSender {
    pub store: Store,
    pub clock: Clock,
    pub vault: Vault,
    pub public_url: PublicUrl,
    pub http: GuardedClient,
    /// The private ranges that a team's calls may reach.
    pub egress: fn(&Catalog, Option<&TeamId>) -> Networks,
    /// Why a team's alerts may no longer go to its destination, if they may not.
    pub granted: fn(&Catalog, &AlertDestination) -> Result<(), String>,
}

impl OutboxSender {
    pub async fn work(self: Arc<Self>, mut stop: watch::Receiver<bool>) {
        let mut sending = JoinSet::new();
        loop {
            while sending.try_join_next().is_some() {}
            for message in self.claim(AT_ONCE - sending.len()).await.unwrap_or_default() {
                sending.spawn(self.clone().attempt(message));
            }
            tokio::select! {
                Some(_) = sending.join_next() => {}
                () = tokio::time::sleep(POLL_EVERY) => {}
                _ = stop.wait_for(|stop| *stop) => break,
            }
        }
        drop(tokio::time::timeout(Duration::from_secs(2), sending.join_all()).await);
    }

    async fn claim(&self, most: usize) -> Result<Vec<OutboxMessage>> {
        let now = self.clock.now();
        let mut due = self.store.read(move |conn| Ok(OutboxMessage::due(conn, now, most)?)).await?;
        if due.is_empty() {
            return Ok(due);
        }
        // In one order, so that two replicas cannot deadlock.
        due.sort_by(|one, other| one.id.cmp(&other.id));
        let claim = move |conn: &mut _| {
            let mut claimed = Vec::new();
            for mut message in due {
                message.due_at = now + CLAIM;
                if message.save(conn)? {
                    claimed.push(message);
                }
            }
            Ok(claimed)
        };
        self.store.write(claim).await
    }

    async fn attempt(self: Arc<Self>, mut message: OutboxMessage) -> Result<bool> {
        let (catalog, at) = (self.store.catalog(Duration::ZERO).await?, self.clock.now());
        let error = self.send(&catalog, &message).await.err().map(|error| clip(&error, 500));
        // An attempt's time is kept only to the millisecond.
        let since = message.queued_at - Duration::from_millis(1);
        let failures = message.attempts.iter().filter(|earlier| earlier.at > since).count();
        let (next, last) = (at + FIRST_WAIT * (1 << failures.min(16)), message.queued_at + GIVE_UP_AFTER);
        (message.status, message.due_at) = match error {
            None => (MessageStatus::Delivered, Timestamp::NEVER),
            Some(_) if at >= last => (MessageStatus::Dead, Timestamp::NEVER),
            Some(_) => (MessageStatus::Pending, next.min(last)),
        };
        let attempts = &mut message.attempts.0;
        attempts.push(SendAttempt { at, error });
        attempts.drain(..attempts.len().saturating_sub(MAX_KEPT_ATTEMPTS));
        self.store.write(move |conn| Ok(message.save(conn)?)).await
    }

    async fn send(&self, catalog: &Catalog, message: &OutboxMessage) -> Result<(), String> {
        match &*message.content {
            MessageContent::Callback { url, event, body } => {
                self.call_back(catalog, message, url, *event, body).await
            }
            MessageContent::Mail { to, notice } => self.mail(catalog, message, to.clone(), notice).await,
            MessageContent::Alert(notice) => self.alert(catalog, message, notice).await,
        }
    }

    async fn call_back(
        &self,
        catalog: &Catalog,
        message: &OutboxMessage,
        url: &str,
        event: CallbackEvent,
        body: &Value,
    ) -> Result<(), String> {
        let (url, now) = (Url::parse(url).map_err(error_text)?, self.clock.now());
        let endpoint = message.endpoint_id.as_ref().and_then(|id| catalog.callback_endpoints.get(id));
        let endpoint = endpoint.filter(|endpoint| endpoint.enabled && is_under(&endpoint.url, &url));
        let endpoint =
            endpoint.ok_or("Its callback endpoint is off, removed, or no longer covers the address.")?;
        let secrets = endpoint.secrets(&self.vault, now).map_err(error_text)?;
        let signature = Scheme::autoswe_signature(&secrets, body.to_string().as_bytes(), now);
        let headers = [
            (Scheme::AutosweV1.header(), signature.as_str()),
            ("X-AutoSwe-Event", event.as_str()),
            ("X-AutoSwe-Delivery", message.id.as_str()),
        ];
        self.post(catalog, message, url, &headers, body.clone()).await
    }

    async fn alert(&self, catalog: &Catalog, message: &OutboxMessage, notice: &Notice) -> Result<(), String> {
        let destination = message.team_id.as_ref().and_then(|team| catalog.alert_destinations.get(team));
        let destination = destination.ok_or("The team no longer has an alert destination.")?;
        (self.granted)(catalog, destination)?;
        let target =
            self.vault.unseal(destination.team_id.as_str(), &destination.target).map_err(error_text)?;
        let for_chat = || Escaping::Slack.escape(format!("{}\n{}", notice.text, self.body(notice)));
        match destination.kind {
            DestinationKind::Email => {
                self.mail(catalog, message, Email::list(target.expose())?, notice).await
            }
            DestinationKind::Slack => {
                let (api, token) = catalog.slack(&self.vault)?;
                slack::post(api, &token, target.expose(), &for_chat(), None)
                    .await
                    .map(drop)
                    .map_err(error_text)
            }
            DestinationKind::Webhook => {
                let body = json!({ "id": message.id, "text": for_chat(), "url": self.link(notice) });
                // The header is what keeps an alert from becoming an event at one of our own endpoints.
                let headers = [("X-AutoSwe-Delivery", message.id.as_str())];
                self.post(catalog, message, Url::parse(target.expose()).map_err(error_text)?, &headers, body)
                    .await
            }
        }
    }

    async fn mail(
        &self,
        catalog: &Catalog,
        message: &OutboxMessage,
        to: Vec<Email>,
        notice: &Notice,
    ) -> Result<(), String> {
        let (smtp, password) = catalog.smtp(&self.vault)?;
        let (subject, message_id) = (notice.text.clone(), message.id.to_string());
        let mail = Mail { to, subject, body: self.body(notice), message_id, cause: None };
        mail::send(smtp, password.as_ref(), &mail).await.map_err(error_text)
    }

    async fn post(
        &self,
        catalog: &Catalog,
        message: &OutboxMessage,
        url: Url,
        headers: &[(&str, &str)],
        body: Value,
    ) -> Result<(), String> {
        let headers = headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let body = RenderedBody { content_type: JSON.to_owned(), bytes: body.to_string().into_bytes() };
        let request = Request { method: Method::Post, url, headers, body: Some(body) };
        let allowed = (self.egress)(catalog, message.team_id.as_ref());
        match tokio::time::timeout(CALL_TIMEOUT, self.http.send(&request, &allowed)).await {
            Ok(Ok(response)) if (200..300).contains(&response.status) => Ok(()),
            Ok(Ok(response)) => Err(format!("The server answered {}.", response.status)),
            Ok(Err(failure)) => Err(format!("It was not delivered: {failure}.")),
            Err(_) => Err(format!("No answer came within {} seconds.", CALL_TIMEOUT.as_secs())),
        }
    }

    fn link(&self, notice: &Notice) -> String {
        format!("{}{}", self.public_url, notice.path)
    }

    fn body(&self, notice: &Notice) -> String {
        format!("{}\n\n{}", clip(&notice.details, 3000), self.link(notice))
    }
}

fn error_text(error: impl ToString) -> String {
    error.to_string()
}
