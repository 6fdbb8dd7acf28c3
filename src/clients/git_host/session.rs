//! Calling a git host with a token: redirects, pages, rate limits, logs, and the errors that a person is shown.

use reqwest::Method;
use reqwest::header::{HeaderMap, LINK, LOCATION};
use url::Url;

use super::Host;
use crate::clients::prelude::*;
use crate::clients::service::{ServiceRequest, ServiceResponse, broken};
use crate::clients::{RetryAdvice, http};
use crate::domain::time::HOUR;

const SERVICE: &str = "The git host";
/// A page holds 50 or 100 items.
pub(super) const MAX_PAGES: usize = 100;
/// A renamed repository answers with a redirect.
const MAX_REDIRECTS: usize = 3;
/// How much of the end of a log is kept, which is where it says why the job failed.
const KEPT_LOG_BYTES: usize = 512 * 1024;

/// A host, with the token to call it with.
#[derive(Clone)]
pub(super) struct ApiSession {
    pub host: Host,
    pub token: Secret,
}

impl ApiSession {
    fn call(&self, method: Method, url: &str, body: Option<&Value>) -> ClientResult<ServiceRequest> {
        let mut call = ServiceRequest::with_method(SERVICE, method, url, body)?;
        for &(name, value) in self.host.api().conventions().headers {
            call = call.header(name, value);
        }
        call.credential("authorization", "Bearer ", Some(&self.token))
    }

    /// Sends a request and accepts any status. A redirect is followed only within the API, since the token goes with it.
    pub async fn send_to(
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

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> ClientResult<ServiceResponse> {
        self.send_to(method, format!("{}{path}", self.host.access.api_url), body).await
    }

    /// Like `get`, but a 404 gives `None`.
    pub async fn find(&self, path: &str) -> ClientResult<Option<Value>> {
        match self.send(Method::GET, path, None).await? {
            ServiceResponse { status: 404, .. } => Ok(None),
            answer => {
                self.accept(answer, path).map(|answer| Some(answer.body)).map_err(ClientError::into_retryable)
            }
        }
    }

    /// Makes a call that the work can do without. It gives `None` if this host has no such route, or keeps it from the
    /// credential. An outage or a rate limit is still an error, since the answer may yet come.
    pub async fn send_optional(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> ClientResult<Option<ServiceResponse>> {
        let answer = self.send(method, path, body).await?;
        let is_withheld = matches!(answer.status, 403..=405);
        match self.accept(answer, path) {
            Err(fault) if is_withheld && fault.recourse == RetryAdvice::None => Ok(None),
            accepted => accepted.map(Some),
        }
    }

    async fn read_optional(&self, path: &str) -> ClientResult<Option<ServiceResponse>> {
        self.send_optional(Method::GET, path, None).await.map_err(ClientError::into_retryable)
    }

    /// Like `get`, for what the work can do without.
    pub async fn get_optional(&self, path: &str) -> ClientResult<Option<Value>> {
        Ok(self.read_optional(path).await?.map(|answer| answer.body))
    }

    pub async fn read(&self, path: &str) -> ClientResult<ServiceResponse> {
        self.accept(self.send(Method::GET, path, None).await?, path).map_err(ClientError::into_retryable)
    }

    pub async fn get(&self, path: &str) -> ClientResult<Value> {
        Ok(self.read(path).await?.body)
    }

    pub async fn write(&self, method: Method, path: &str, body: &Value) -> ClientResult<Value> {
        Ok(self.accept(self.send(method, path, Some(body)).await?, path)?.body)
    }

    /// Like `write`, but a 404 gives `None`.
    pub async fn change(&self, method: Method, path: &str, body: &Value) -> ClientResult<Option<Value>> {
        match self.send(method, path, Some(body)).await? {
            ServiceResponse { status: 404, .. } => Ok(None),
            answer => Ok(Some(self.accept(answer, path)?.body)),
        }
    }

    /// Every item of a list at the JSON Pointer `member`. Pages are asked for by number, because Gitea's links
    /// name its public address, which may not be the one it is reached at.
    pub async fn pages<T>(
        &self,
        path: &str,
        member: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> ClientResult<Vec<T>> {
        self.list(path, member, false, read).await
    }

    /// Like `pages`, for a bare list that the work can do without. It is empty if the host withholds it.
    pub async fn optional_pages<T>(
        &self,
        path: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> ClientResult<Vec<T>> {
        self.list(path, "", true, read).await
    }

    async fn list<T>(
        &self,
        path: &str,
        member: &str,
        is_optional: bool,
        read: impl Fn(&Value) -> Option<T>,
    ) -> ClientResult<Vec<T>> {
        let (mut items, mut seen, joint) = (Vec::new(), 0, if path.contains('?') { '&' } else { '?' });
        let size = self.host.api().conventions().page_size;
        for page in 1..=MAX_PAGES {
            let paged = format!("{path}{joint}{size}&page={page}");
            let answer = match is_optional && page == 1 {
                true => self.read_optional(&paged).await?,
                false => Some(self.read(&paged).await?),
            };
            let Some(ServiceResponse { headers, body, .. }) = answer else { return Ok(items) };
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

    pub fn accept(&self, answer: ServiceResponse, path: &str) -> ClientResult<ServiceResponse> {
        let ServiceResponse { status, retry_after, headers, body } = &answer;
        if (200..300).contains(status) {
            return Ok(answer);
        }
        let said = quote(&(self.host.api().conventions().complaint)(body), Some(&self.token));
        let says_so = is_exhausted(headers) || !retry_after.is_zero() || tells_of_limit(&said);
        if *status == 429 || (*status == 403 && says_so) || (*status == 422 && tells_of_limit(&said)) {
            return Err(self.limited(&answer, is_exhausted(headers)));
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

    /// The error for a call that the host's rate limit refused, with the time that the host asks to be left alone.
    /// Every answer says when the quota is renewed, which matters only if it was the quota that refused the call.
    pub fn limited(&self, answer: &ServiceResponse, is_quota: bool) -> ClientError {
        let ServiceResponse { retry_after, headers, .. } = answer;
        let reset = header(headers, "x-ratelimit-reset").and_then(|at| at.parse().ok());
        let wait = match reset.filter(|_| is_quota) {
            _ if !retry_after.is_zero() => *retry_after,
            Some(at) => Timestamp::from_seconds(at).since(self.host.now).min(HOUR),
            None => Duration::from_mins(1),
        };
        ClientError::transient("The git host is limiting this credential's calls.", wait)
    }

    /// Downloads the end of a log. It returns `None` if the host does not have it.
    pub async fn log(&self, path: &str) -> ClientResult<Option<String>> {
        self.read_log(path).await.map_err(ClientError::into_retryable)
    }

    async fn read_log(&self, path: &str) -> ClientResult<Option<String>> {
        let url = format!("{}{path}", self.host.access.api_url);
        let mut response = self.call(Method::GET, &url, None)?.respond(http::TIMEOUT).await?;
        // A host may keep logs in storage elsewhere, whose address is signed and which must not get the token.
        if let Some(storage) = redirected(&response) {
            response = ServiceRequest::new(SERVICE, storage.as_str(), None)?.respond(http::TIMEOUT).await?;
        }
        match response.status().as_u16() {
            200 => {}
            404 | 410 => return Ok(None),
            _ => {
                return self
                    .accept(ServiceResponse::read(SERVICE, response, http::TIMEOUT).await?, path)
                    .map(|_| None);
            }
        }
        let mut end = Vec::new();
        while let Some(chunk) =
            response.chunk().await.map_err(|error| broken(SERVICE, http::TIMEOUT, error))?
        {
            end.extend_from_slice(&chunk);
            if end.len() > 2 * KEPT_LOG_BYTES {
                end.drain(..end.len() - KEPT_LOG_BYTES);
            }
        }
        Ok(Some(String::from_utf8_lossy(&end).into_owned()))
    }
}

pub(super) fn is_exhausted(headers: &HeaderMap) -> bool {
    header(headers, "x-ratelimit-remaining") == Some("0")
}

/// GitHub marks some answers of its secondary limits by nothing but their words.
pub(super) fn tells_of_limit(said: &str) -> bool {
    let said = said.to_lowercase();
    ["rate limit", "abuse detection", "submitted too quickly"].iter().any(|words| said.contains(words))
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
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
pub(super) fn segment(text: &str) -> String {
    let text = if text.bytes().all(|byte| byte == b'.') { "-" } else { text };
    crate::domain::placeholder::Escaping::Url.escape(text.to_owned())
}

pub(super) fn unexpected_response() -> ClientError {
    ClientError::permanent(
        "The answer did not come from a git host's API. Check the host's kind and its API address.",
    )
}
