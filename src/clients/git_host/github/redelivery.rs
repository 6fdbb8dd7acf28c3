//! GitHub's record of a webhook's deliveries, and having one sent again.

use std::collections::HashMap;

use reqwest::Method;
use reqwest::header::LINK;
use url::Url;

use super::rest;
use crate::clients::RetryAdvice;
use crate::clients::git_host::session::{ApiSession, header, segment, unexpected_response};
use crate::clients::git_host::{Host, Repository};
use crate::clients::prelude::*;
use crate::domain::git::Credential;

/// Each page holds 100 attempts.
const MAX_PAGES: usize = 30;
/// This includes the first attempt. It is counted from GitHub's record, so it holds across restarts and replicas.
const MAX_ATTEMPTS: usize = 3;

/// A webhook that points at this server.
struct HostWebhook {
    session: ApiSession,
    /// The API path of its list of deliveries.
    path: String,
}

struct DeliveryAttempt {
    id: u64,
    /// The delivery's id, which all its attempts share.
    guid: String,
    at: Timestamp,
    /// The status that GitHub got, or zero if there was no answer.
    status: u64,
}

impl DeliveryAttempt {
    fn read(listed: &Value) -> Option<Self> {
        Some(Self {
            id: listed["id"].as_u64()?,
            guid: listed["guid"].as_str()?.to_owned(),
            at: listed["delivered_at"].as_str()?.parse().ok()?,
            status: listed["status_code"].as_u64().unwrap_or(0),
        })
    }

    /// Whether a retry could help. Any other status came from this server, which would answer the same again.
    fn is_retryable(&self) -> bool {
        matches!(self.status, 0 | 408 | 429 | 500..)
    }
}

pub(super) async fn for_repository(
    repository: &Repository,
    url: &str,
    since: Timestamp,
) -> ClientResult<usize> {
    let Some(id) = rest::webhook_ids(repository, url).await?.first().copied() else { return Ok(0) };
    let path = repository.path(format!("/hooks/{id}/deliveries"));
    HostWebhook { session: repository.session.clone(), path }.redeliver_failed(since).await
}

/// An App has one webhook, and a token has none.
pub(super) async fn for_app(host: &Host, url: &str, since: Timestamp) -> ClientResult<usize> {
    let Credential::App { id, key } = &host.access.credential else { return Ok(0) };
    let session = host.as_app(id, key)?;
    if session.find("/app/hook/config").await?.is_none_or(|config| config["url"] != url) {
        return Ok(0);
    }
    HostWebhook { session, path: "/app/hook/deliveries".to_owned() }.redeliver_failed(since).await
}

/// This list is paged by a cursor, which only its links give.
fn next_cursor(links: &str) -> Option<String> {
    let link = links.split(',').find(|link| link.contains(r#"rel="next""#))?;
    let url = Url::parse(link.split_once('<')?.1.split_once('>')?.0).ok()?;
    url.query_pairs().find(|(name, _)| name == "cursor").map(|(_, cursor)| cursor.into_owned())
}

impl HostWebhook {
    /// Lists the attempts made since then, newest first.
    async fn attempts_since(&self, since: Timestamp) -> ClientResult<Vec<DeliveryAttempt>> {
        let (mut attempts, mut cursor) = (Vec::new(), String::new());
        for _ in 0..MAX_PAGES {
            let answer =
                self.session.send(Method::GET, &format!("{}?per_page=100{cursor}", self.path), None).await?;
            let answer = self.session.accept(answer, &self.path)?;
            attempts.extend(
                answer
                    .body
                    .as_array()
                    .ok_or_else(unexpected_response)?
                    .iter()
                    .filter_map(DeliveryAttempt::read),
            );
            let next = header(&answer.headers, LINK.as_str()).and_then(next_cursor);
            match next.filter(|_| attempts.last().is_some_and(|last| last.at >= since)) {
                Some(next) => cursor = format!("&cursor={}", segment(&next)),
                None => break,
            }
        }
        attempts.retain(|attempt| attempt.at >= since);
        Ok(attempts)
    }

    /// Asks for each delivery since then that never got through, oldest first, and returns how many there were.
    async fn redeliver_failed(&self, since: Timestamp) -> ClientResult<usize> {
        let attempts = self.attempts_since(since).await?;
        let mut tried = HashMap::<&str, (usize, bool)>::new();
        for attempt in &attempts {
            let (count, got_through) = tried.entry(&attempt.guid).or_default();
            (*count, *got_through) = (*count + 1, *got_through || !attempt.is_retryable());
        }
        let (mut asked, mut refused) = (0, None);
        for DeliveryAttempt { id, guid, .. } in attempts.iter().rev() {
            if tried
                .remove(guid.as_str())
                .is_some_and(|(count, got_through)| !got_through && count < MAX_ATTEMPTS)
            {
                let path = format!("{}/{id}/attempts", self.path);
                match self.session.accept(self.session.send(Method::POST, &path, None).await?, &path) {
                    Ok(_) => asked += 1,
                    // One that is too old to be sent again says nothing about the others.
                    Err(fault) if fault.recourse == RetryAdvice::None => refused = Some(fault),
                    Err(fault) => return Err(fault),
                }
            }
        }
        refused.map_or(Ok(asked), Err)
    }
}
