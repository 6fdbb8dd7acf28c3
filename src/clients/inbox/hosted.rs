//! Gmail and Outlook, which are both searched by time and then asked for each message.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{RawMessage, unavailable};
use crate::clients::error::{one_line, root_cause};
use crate::clients::http;
use crate::clients::prelude::*;
use crate::domain::mail::account::{MailProvider, OAuthClient};
use crate::domain::mail::message::MAX_MESSAGE_BYTES;
use crate::domain::mail::query;
use crate::domain::polling::{PollError, PollErrorCode};

const PAGE_SIZE: usize = 500;
const MAX_PAGES: usize = 40;
/// The folders that Graph knows by a name in every language.
const WELL_KNOWN: [&str; 4] = ["inbox", "archive", "junkemail", "sentitems"];

static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| http::builder().build());

pub(super) fn client() -> Result<&'static reqwest::Client, PollError> {
    let unusable =
        |error: &reqwest::Error| unavailable(format!("TLS could not be set up: {}.", root_cause(error)));
    CLIENT.as_ref().map_err(unusable)
}

pub(super) struct ApiResponse {
    pub status: u16,
    body: RawMessage,
}

impl ApiResponse {
    /// Parses the body, giving null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body.raw).unwrap_or_default()
    }
}

pub(super) async fn send(service: &str, request: reqwest::RequestBuilder) -> Result<ApiResponse, PollError> {
    let broken = |error: reqwest::Error| {
        unavailable(format!("{service} could not be reached: {}.", root_cause(&error.without_url())))
    };
    let mut response = request.send().await.map_err(broken)?;
    let mut raw = http::read_body(&mut response, MAX_MESSAGE_BYTES + 1).await.map_err(broken)?;
    let truncated = raw.len() > MAX_MESSAGE_BYTES;
    raw.truncate(MAX_MESSAGE_BYTES);
    Ok(ApiResponse { status: response.status().as_u16(), body: RawMessage { raw, truncated } })
}

/// A message that a search returned. Gmail tells its time only with the message.
pub struct MessageHit {
    pub id: String,
    pub arrived: Option<i64>,
}

/// A client for one Gmail or Outlook mailbox.
pub struct HostedMailbox {
    oauth: OAuthClient,
    access: Secret,
    /// Gmail's address, or the id of Outlook's folder: it changes if another account is signed in.
    pub identity: String,
    /// How messages name it: "legal@example.com" or "the folder Inbox".
    pub name: String,
}

fn escaped(part: &str) -> String {
    utf8_percent_encode(part, NON_ALPHANUMERIC).to_string()
}

impl HostedMailbox {
    pub async fn open(oauth: OAuthClient, access: Secret) -> Result<Self, PollError> {
        let mut service = Self { oauth, access, identity: String::new(), name: String::new() };
        let (api, folder) = (&service.oauth.api_url, &service.oauth.folder);
        let (identity, name) = if service.is_gmail() {
            let address = plain(&service.json(&format!("{api}/users/me/profile")).await?["emailAddress"]);
            (address.clone(), address)
        } else {
            (service.find_folder().await?, format!("the folder {folder}"))
        };
        (service.identity, service.name) = (identity, name);
        Ok(service)
    }

    pub fn is_gmail(&self) -> bool {
        self.oauth.provider == MailProvider::Gmail
    }

    /// Follows a path such as Inbox/Invoices.
    async fn find_folder(&self) -> Result<String, PollError> {
        let (folders, mut id) = (format!("{}/me/mailFolders", self.oauth.api_url), String::new());
        for name in self.oauth.folder.split('/').map(str::trim) {
            let known = name.to_lowercase().replace(' ', "");
            let found = if id.is_empty() && WELL_KNOWN.contains(&known.as_str()) {
                self.json(&format!("{folders}/{known}")).await?
            } else {
                let children =
                    if id.is_empty() { String::new() } else { format!("/{}/childFolders", escaped(&id)) };
                let named = escaped(&format!("displayName eq '{}'", name.replace('\'', "''")));
                self.json(&format!("{folders}{children}?$filter={named}")).await?["value"][0].clone()
            };
            id = plain(&found["id"]);
            if id.is_empty() {
                return Err(unavailable(format!(
                    "Outlook has no folder {name}. An admin can correct the mailbox's folder."
                )));
            }
        }
        Ok(id)
    }

    /// Fetches a URL. A 404 gives `None`.
    async fn get(&self, url: &str) -> Result<Option<ApiResponse>, PollError> {
        let mut request = client()?.get(url).bearer_auth(self.access.expose());
        if !self.is_gmail() {
            // Otherwise a message gets a new id when it is moved.
            request = request.header("prefer", r#"IdType="ImmutableId""#);
        }
        let service = self.oauth.provider.title();
        let answer = send(service, request).await?;
        let said = || quote(&plain(&answer.json()["error"]["message"]), Some(&self.access));
        match answer.status {
            200 => Ok(Some(answer)),
            404 => Ok(None),
            401 => Err(PollErrorCode::MailboxSignIn.because(format!(
                "{service} refused the sign-in ({}). An admin can sign in again under Mailboxes.",
                said()
            ))),
            status => Err(unavailable(format!("{service} answered {status} ({}).", said()))),
        }
    }

    async fn json(&self, url: &str) -> Result<Value, PollError> {
        let service = self.oauth.provider.title();
        let body = self.get(url).await?.map(|answer| answer.json()).filter(Value::is_object);
        body.ok_or_else(|| {
            unavailable(format!("{service} has no mailbox for this account at the API's address."))
        })
    }

    /// Lists the messages that have arrived since then, oldest first. Only Gmail applies `query` itself.
    pub async fn search(&self, since: i64, query: &str) -> Result<Vec<MessageHit>, PollError> {
        let (api, mut hits) = (&self.oauth.api_url, Vec::new());
        let first = if self.is_gmail() {
            let wanted = if query.is_empty() { String::new() } else { format!("({query}) ") };
            let label = if query::names_a_label(query) { "" } else { "&labelIds=INBOX" };
            format!(
                "{api}/users/me/messages?maxResults={PAGE_SIZE}{label}&q={}",
                escaped(&format!("{wanted}after:{since}"))
            )
        } else {
            let since = Timestamp::from_seconds(since).format("%Y-%m-%dT%H:%M:%SZ");
            format!(
                "{api}/me/mailFolders/{}/messages?$top={PAGE_SIZE}&$select=id,receivedDateTime&$orderby=receivedDateTime&$filter={}",
                escaped(&self.identity),
                escaped(&format!("receivedDateTime ge {since}"))
            )
        };
        let mut url = first.clone();
        for _ in 0..MAX_PAGES {
            let page = self.json(&url).await?;
            let found =
                page[if self.is_gmail() { "messages" } else { "value" }].as_array().into_iter().flatten();
            hits.extend(found.map(|hit| MessageHit {
                id: plain(&hit["id"]),
                arrived: plain(&hit["receivedDateTime"]).parse().ok().map(Timestamp::seconds),
            }));
            url = match (page["nextPageToken"].as_str(), page["@odata.nextLink"].as_str()) {
                (Some(token), _) => format!("{first}&pageToken={}", escaped(token)),
                (_, Some(link)) if link.starts_with(&format!("{api}/")) => link.to_owned(),
                (_, Some(_)) => {
                    return Err(unavailable("Outlook's next page is on another server.".to_owned()));
                }
                (None, None) if self.is_gmail() => return Ok(hits.into_iter().rev().collect()),
                (None, None) => return Ok(hits),
            };
        }
        Err(unavailable(format!(
            "The list of new mail did not end within {MAX_PAGES} pages. Switch the automation off and on to start from now."
        )))
    }

    /// Downloads a message with its time of arrival. It returns `None` if it was deleted after it was listed.
    pub async fn read(&self, hit: &MessageHit) -> Result<Option<(RawMessage, Option<i64>)>, PollError> {
        let (api, id) = (&self.oauth.api_url, escaped(&hit.id));
        if !self.is_gmail() {
            let answer = self.get(&format!("{api}/me/messages/{id}/$value")).await?;
            return Ok(answer.map(|answer| (answer.body, hit.arrived)));
        }
        let url = format!("{api}/users/me/messages/{id}?format=");
        let Some(answer) = self.get(&format!("{url}raw")).await? else { return Ok(None) };
        let (message, truncated) = match answer.body.truncated {
            true => (self.json(&format!("{url}full")).await?, true),
            false => (answer.json(), false),
        };
        let raw = if truncated {
            Some(without_attachments(&message["payload"], 0))
        } else {
            decoded(&message["raw"])
        };
        let raw =
            raw.ok_or_else(|| unavailable("Gmail sent a message that could not be decoded.".to_owned()))?;
        let arrived = plain(&message["internalDate"]).parse::<i64>().ok().map(|millis| millis / 1000);
        Ok(Some((RawMessage { raw, truncated }, arrived)))
    }
}

fn decoded(data: &Value) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(data.as_str()?.trim_end_matches('=')).ok()
}

/// Writes a message again from Gmail's parsed form of it, which leaves out what attachments hold.
fn without_attachments(part: &Value, depth: usize) -> Vec<u8> {
    let (parts, boundary) = (part["parts"].as_array(), format!("sluicegate-part-{depth}-"));
    let mut raw = Vec::new();
    for header in part["headers"].as_array().into_iter().flatten() {
        let (name, value) = (plain(&header["name"]), one_line(&plain(&header["value"])));
        let value = match name.to_lowercase().as_str() {
            "content-transfer-encoding" => "8bit".to_owned(),
            "content-type" if parts.is_some() => format!("{}; boundary={boundary}", plain(&part["mimeType"])),
            _ => value,
        };
        raw.extend(format!("{name}: {value}\r\n").bytes());
    }
    raw.extend(b"\r\n");
    raw.extend(decoded(&part["body"]["data"]).unwrap_or_default());
    for child in parts.into_iter().flatten() {
        raw.extend(format!("\r\n--{boundary}\r\n").bytes().chain(without_attachments(child, depth + 1)));
    }
    raw.extend(parts.map(|_| format!("\r\n--{boundary}--\r\n")).unwrap_or_default().bytes());
    raw
}
