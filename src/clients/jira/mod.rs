//! Jira's REST API: version 3 on Cloud, version 2 on Data Center.
//!
//! Jira serves a caller whose token it refuses as an anonymous one, so a bad token can look like an empty
//! search or a missing issue. Every answer is checked for that.

mod comments;
mod search;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::Method;

pub use self::search::{IssueHit, MAX_HITS, SearchError};
use super::http;
use super::prelude::*;
use super::service::{ServiceRequest, ServiceResponse};
use crate::domain::jira::{Edition, IssueKey, Site, adf};

/// A client for one Jira site.
pub struct Jira<'a> {
    pub site: &'a Site,
    pub token: Secret,
}

/// A move that an issue's workflow offers now.
#[derive(Debug, Clone)]
pub struct Transition {
    id: String,
    pub name: String,
    /// The status it ends in.
    pub to: String,
}

impl Jira<'_> {
    /// Asks whose token this is, and changes nothing.
    pub async fn test(&self) -> ClientResult<String> {
        Ok(format!("Jira accepts the token as {}.", self.myself().await?))
    }

    /// Returns the name of the token's user. This is the one call that Jira never answers anonymously.
    async fn myself(&self) -> ClientResult<String> {
        let answer = self.read("myself", None).await?;
        match (answer.status, answer.body["displayName"].as_str()) {
            (200, Some(name)) => Ok(quote(name, Some(&self.token))),
            _ => Err(self.unexpected(&answer)),
        }
    }

    /// Fetches an issue, or `None` if the token may not see it. One that was moved comes back under its new key.
    pub async fn issue(&self, key: &IssueKey, fields: &str) -> ClientResult<Option<Value>> {
        let answer = self.read(&format!("issue/{key}?fields={fields}"), None).await?;
        match answer.status {
            200 if answer.body["key"].is_string() => Ok(Some(answer.body)),
            404 => self.myself().await.map(|_| None),
            _ => Err(self.unexpected(&answer)),
        }
    }

    /// Returns the comment's id. Data Center reads `text` as wiki markup, so the caller escapes what strangers wrote.
    pub async fn comment(&self, key: &IssueKey, text: &str, cause: &str) -> ClientResult<String> {
        let body = self.comment_body(text);
        let comment =
            json!({ "body": body, "properties": [{ "key": "sluicegate", "value": { "cause": cause } }] });
        let answer = self.call(&format!("issue/{key}/comment"), Some(&comment)).await?;
        match answer.status {
            200 | 201 if answer.body["id"].is_string() => Ok(plain(&answer.body["id"])),
            400 => Err(ClientError::permanent(format!(
                "Jira refused the comment on {key}: {}.",
                self.complaint(&answer)
            ))),
            _ => Err(self.unexpected(&answer)),
        }
    }

    fn comment_body(&self, text: &str) -> Value {
        match self.site.edition {
            Edition::Cloud => adf::document(text),
            Edition::DataCenter => text.into(),
        }
    }

    pub async fn transitions(&self, key: &IssueKey) -> ClientResult<Vec<Transition>> {
        let answer = self.read(&format!("issue/{key}/transitions"), None).await?;
        let offered = answer.body["transitions"].as_array().ok_or_else(|| self.unexpected(&answer))?;
        let transition = |offer: &Value| Transition {
            id: plain(&offer["id"]),
            name: plain(&offer["name"]),
            to: plain(offer.pointer("/to/name").unwrap_or(&offer["name"])),
        };
        Ok(offered.iter().filter(|offer| offer["isAvailable"] != false).map(transition).collect())
    }

    /// The inner error is why the workflow refused, such as a field that the move requires.
    pub async fn transition(&self, key: &IssueKey, by: &Transition) -> ClientResult<Result<(), String>> {
        let asked = json!({ "transition": { "id": by.id } });
        let answer = self
            .call(&format!("issue/{key}/transitions"), Some(&asked))
            .await
            .map_err(ClientError::into_retryable)?;
        match answer.status {
            204 => Ok(Ok(())),
            400 => Ok(Err(self.complaint(&answer))),
            _ => Err(self.unexpected(&answer)),
        }
    }

    async fn read(&self, path: &str, body: Option<&Value>) -> ClientResult<ServiceResponse> {
        self.call(path, body).await.map_err(ClientError::into_retryable)
    }

    /// A POST if there is a body, and otherwise a GET.
    async fn call(&self, path: &str, body: Option<&Value>) -> ClientResult<ServiceResponse> {
        self.send(if body.is_some() { Method::POST } else { Method::GET }, path, body).await
    }

    /// Fails for every answer that is about the caller or the server, and not about what was asked.
    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> ClientResult<ServiceResponse> {
        let (version, scheme, credential) = match &self.site.email {
            Some(email) => {
                (3, "Basic ", Secret::new(STANDARD.encode(format!("{email}:{}", self.token.expose()))))
            }
            None => (2, "Bearer ", self.token.clone()),
        };
        let url = format!("{}/rest/api/{version}/{path}", self.site.base_url.as_str());
        let call =
            ServiceRequest::with_method("Jira", method, &url, body)?.header("accept", "application/json");
        let answer = call.credential("authorization", scheme, Some(&credential))?.send(http::TIMEOUT).await?;
        let login = answer.headers.get("x-seraph-loginreason").and_then(|reason| reason.to_str().ok());
        let signed_out = login.is_some_and(|reason| {
            reason.contains("AUTHENTICATED_FAILED") || reason.contains("AUTHENTICATION_DENIED")
        });
        match answer.status {
            status if status == 401 || signed_out => Err(ClientError::permanent(
                "Jira refused the credential: its token has expired, was revoked or is wrong. An admin can enter a \
                 new one under Integrations.",
            )),
            403 => Err(ClientError::permanent(
                "Jira forbade the call (403). Check the account's permissions, and any IP allowlist or firewall \
                 before Jira.",
            )),
            429 => Err(ClientError::transient("Jira is limiting this account's calls.", answer.retry_after)),
            status @ (408 | 409 | 503) => Err(ClientError::transient(
                format!("Jira is unavailable or busy ({status})."),
                answer.retry_after,
            )),
            status @ 500.. => {
                Err(ClientError::may_have_acted(format!("Jira failed while handling the call ({status}).")))
            }
            _ => Ok(answer),
        }
    }

    fn complaint(&self, answer: &ServiceResponse) -> String {
        let general = answer.body["errorMessages"].as_array().into_iter().flatten();
        let by_field = answer.body["errors"].as_object().into_iter().flat_map(|errors| errors.values());
        match quote(&general.chain(by_field).map(plain).collect::<Vec<_>>().join(" "), Some(&self.token)) {
            said if said.is_empty() => "it gave no reason".to_owned(),
            said => said,
        }
    }

    fn unexpected(&self, answer: &ServiceResponse) -> ClientError {
        ClientError::permanent(format!(
            "The answer (status {}) is not one that {} gives. Check the integration's address and edition.",
            answer.status,
            self.site.edition.title()
        ))
    }
}
