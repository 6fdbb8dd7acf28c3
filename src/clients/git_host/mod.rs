//! The REST API of GitHub, GitHub Enterprise Server, Gitea and Forgejo.

mod actions;
mod app;
mod comments;
mod redelivery;
mod repository;
mod reviews;

use reqwest::Method;
use reqwest::header::{HeaderMap, LINK, LOCATION};
use url::Url;

pub use self::comments::{CommentTarget, HostComment};
pub use self::repository::Repository;
pub use self::reviews::Thread;
use super::http;
use super::prelude::*;
use super::service::{ServiceRequest, ServiceResponse};
use crate::domain::git::{Credential, HostAccess, HostKind, HostUser};
use crate::domain::time::HOUR;

const SERVICE: &str = "The git host";
/// GitHub gives 100 a page, and Gitea 50 unless it is set otherwise.
const MAX_PAGES: usize = 100;
/// A renamed repository answers with a redirect.
const MAX_REDIRECTS: usize = 3;

/// A client for one git host's API.
#[derive(Clone)]
pub struct Host {
    pub access: HostAccess,
    pub now: Timestamp,
}

/// A repository that the credential can see.
#[derive(Debug, Clone)]
pub struct RepositorySummary {
    pub id: i64,
    pub full_name: String,
    pub archived: bool,
}

/// A host, with the token to call it with.
#[derive(Clone)]
struct ApiSession {
    host: Host,
    token: Secret,
}

impl Host {
    fn session(&self, token: Secret) -> ApiSession {
        ApiSession { host: self.clone(), token }
    }

    fn is_github(&self) -> bool {
        self.access.kind == HostKind::GitHub
    }

    /// Asks whose credential this is, and changes nothing.
    pub async fn test(&self) -> ClientResult<String> {
        let title = self.access.kind.title();
        match &self.access.credential {
            Credential::Token(token) => {
                let user = self.session(token.clone()).get("/user").await?;
                let login = user["login"].as_str().ok_or_else(unexpected_response)?;
                Ok(format!("{title} accepts the token as {}.", quote(login, None)))
            }
            Credential::App { id, key } => {
                let app = self.as_app(id, key)?.get("/app").await?;
                let name = app["name"].as_str().ok_or_else(unexpected_response)?;
                Ok(format!("{title} accepts the key as the App {}.", quote(name, None)))
            }
        }
    }

    /// A session for the token, or one for each of the App's installations.
    async fn sessions(&self) -> ClientResult<Vec<ApiSession>> {
        match &self.access.credential {
            Credential::Token(token) => Ok(vec![self.session(token.clone())]),
            Credential::App { id, key } => self.as_app(id, key)?.installations().await,
        }
    }

    pub async fn repositories(&self) -> ClientResult<Vec<RepositorySummary>> {
        let (path, member) = match self.access.credential {
            Credential::Token(_) => ("/user/repos", ""),
            Credential::App { .. } => ("/installation/repositories", "/repositories"),
        };
        let read = |listed: &Value| {
            let (id, full_name) = (listed["id"].as_i64()?, listed["full_name"].as_str()?.to_owned());
            Some(RepositorySummary { id, full_name, archived: listed["archived"] == true })
        };
        let mut all = Vec::new();
        for session in self.sessions().await? {
            all.extend(session.pages(path, member, read).await?);
        }
        all.sort_by_cached_key(|listed| listed.full_name.to_lowercase());
        all.dedup_by_key(|listed| listed.id);
        Ok(all)
    }

    pub async fn person(&self, login: &str) -> ClientResult<Option<HostUser>> {
        let nowhere =
            || ClientError::permanent("The App is installed nowhere yet, so it can look nobody up.");
        let session = self.sessions().await?.into_iter().next().ok_or_else(nowhere)?;
        Ok(session.find(&format!("/users/{}", segment(login))).await?.as_ref().and_then(HostUser::read))
    }
}

impl ApiSession {
    fn call(&self, method: Method, url: &str, body: Option<&Value>) -> ClientResult<ServiceRequest> {
        let call = ServiceRequest::with_method(SERVICE, method, url, body)?;
        let call =
            call.header("accept", "application/vnd.github+json").header("x-github-api-version", "2022-11-28");
        call.credential("authorization", "Bearer ", Some(&self.token))
    }

    /// Sends a request and accepts any status. A redirect is followed only within the API, since the token goes with it.
    async fn send_to(
        &self,
        method: Method,
        mut url: String,
        body: Option<&Value>,
    ) -> ClientResult<ServiceResponse> {
        let reads = method == Method::GET;
        let classify = |fault: ClientError| if reads { fault.into_retryable() } else { fault };
        for _ in 0..=MAX_REDIRECTS {
            let response = self.call(method.clone(), &url, body)?.respond(http::TIMEOUT).await;
            let response = response.map_err(classify)?;
            let within = |next: &Url| next.as_str().starts_with(&format!("{}/", self.host.access.api_url));
            match redirected(&response).filter(|next| reads && within(next)) {
                Some(next) => url = next.into(),
                None => {
                    return ServiceResponse::read(SERVICE, response, http::TIMEOUT).await.map_err(classify);
                }
            }
        }
        Err(ClientError::permanent("The git host redirects in a circle. Check its API address."))
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> ClientResult<ServiceResponse> {
        self.send_to(method, format!("{}{path}", self.host.access.api_url), body).await
    }

    /// Like `get`, but a 404 gives `None`.
    async fn find(&self, path: &str) -> ClientResult<Option<Value>> {
        match self.send(Method::GET, path, None).await? {
            ServiceResponse { status: 404, .. } => Ok(None),
            answer => {
                self.accept(answer, path).map(|answer| Some(answer.body)).map_err(ClientError::into_retryable)
            }
        }
    }

    async fn read(&self, path: &str) -> ClientResult<ServiceResponse> {
        self.accept(self.send(Method::GET, path, None).await?, path).map_err(ClientError::into_retryable)
    }

    async fn get(&self, path: &str) -> ClientResult<Value> {
        Ok(self.read(path).await?.body)
    }

    async fn write(&self, method: Method, path: &str, body: &Value) -> ClientResult<Value> {
        Ok(self.accept(self.send(method, path, Some(body)).await?, path)?.body)
    }

    /// Every item of a list at the JSON Pointer `member`. Pages are asked for by number, because Gitea's links
    /// name its public address, which may not be the one it is reached at.
    async fn pages<T>(
        &self,
        path: &str,
        member: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> ClientResult<Vec<T>> {
        let (mut items, mut seen, joint) = (Vec::new(), 0, if path.contains('?') { '&' } else { '?' });
        let size = if self.host.is_github() { "per_page=100" } else { "limit=50" };
        for page in 1..=MAX_PAGES {
            let ServiceResponse { headers, body, .. } =
                self.read(&format!("{path}{joint}{size}&page={page}")).await?;
            // Gitea writes an empty list as null.
            let listed = body
                .pointer(member)
                .ok_or_else(unexpected_response)?
                .as_array()
                .map_or(&[][..], Vec::as_slice);
            seen += listed.len();
            items.extend(listed.iter().filter_map(&read));
            let has_next =
                header(&headers, LINK.as_str()).is_some_and(|links| links.contains(r#"rel="next""#));
            let total = header(&headers, "x-total-count").and_then(|total| total.parse::<usize>().ok());
            if listed.is_empty() || !(has_next || total.is_some_and(|total| seen < total)) {
                return Ok(items);
            }
        }
        Err(ClientError::permanent(format!(
            "The git host's list {} is longer than {MAX_PAGES} pages.",
            display_path(path)
        )))
    }

    fn accept(&self, answer: ServiceResponse, path: &str) -> ClientResult<ServiceResponse> {
        let ServiceResponse { status, retry_after, headers, body } = &answer;
        if (200..300).contains(status) {
            return Ok(answer);
        }
        let texts = [&body["message"], &body["errors"][0]["message"]].into_iter().filter_map(Value::as_str);
        let said = quote(&texts.collect::<Vec<_>>().join(": "), Some(&self.token));
        let exhausted = header(headers, "x-ratelimit-remaining") == Some("0");
        let limited =
            *status == 429 || (*status == 403 && (exhausted || said.to_lowercase().contains("rate limit")));
        if limited || (*status == 403 && !retry_after.is_zero()) {
            let reset =
                header(headers, "x-ratelimit-reset").and_then(|at| at.parse().ok()).filter(|_| exhausted);
            let wait = match reset.filter(|_| retry_after.is_zero()) {
                Some(at) => Timestamp::from_seconds(at).since(self.host.now).min(HOUR),
                None if retry_after.is_zero() => Duration::from_mins(1),
                None => *retry_after,
            };
            return Err(ClientError::transient("The git host is limiting this credential's calls.", wait));
        }
        let (said, path) =
            (if said.is_empty() { String::new() } else { format!(": {said}") }, display_path(path));
        Err(match status {
            401 => ClientError::permanent(format!(
                "The git host refused the credential{said}. An admin can enter a current one under Integrations."
            )),
            403 => ClientError::permanent(format!(
                "The credential may not use {path}{said}. Give it that permission on the host."
            )),
            404 if path.starts_with("/user") || path.starts_with("/app") => unexpected_response(),
            404 => ClientError::permanent(format!(
                "The git host has no {path}, or does not show it to the credential."
            )),
            408 | 503 => ClientError::transient(
                format!("The git host is unavailable (status {status})."),
                *retry_after,
            ),
            500.. => ClientError::may_have_acted(format!("The git host failed with status {status}{said}.")),
            _ => ClientError::permanent(format!("The git host refused {path} with status {status}{said}.")),
        })
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn redirected(response: &reqwest::Response) -> Option<Url> {
    let location =
        header(response.headers(), LOCATION.as_str()).filter(|_| response.status().is_redirection());
    response.url().join(location?).ok()
}

fn display_path(path: &str) -> String {
    quote(path.split('?').next().unwrap_or_default(), None)
}

/// Escapes text as one part of a path or a query. Dots alone would step up a path, even when encoded.
fn segment(text: &str) -> String {
    let text = if text.bytes().all(|byte| byte == b'.') { "-" } else { text };
    crate::domain::placeholder::Escaping::Url.escape(text.to_owned())
}

fn unexpected_response() -> ClientError {
    ClientError::permanent(
        "The answer did not come from a git host's API. Check the host's kind and its API address.",
    )
}
