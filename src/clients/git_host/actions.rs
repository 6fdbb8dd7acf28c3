//! Workflow runs: their failed jobs with the logs, and starting one.

use reqwest::Method;
use serde_json::{Map, Value, json};

use super::{ClientError, ClientResult, Repository, SERVICE, redirected, segment};
use crate::clients::http;
use crate::clients::service::{ServiceRequest, ServiceResponse, broken};
use crate::domain::text::plain;

/// How much of the end of a log is kept, which is where it says why the job failed.
const KEPT_BYTES: usize = 512 * 1024;

#[derive(Debug, Clone)]
pub struct FailedJob {
    pub id: u64,
    pub name: String,
    /// The first of its steps that failed.
    pub step: Option<String>,
}

fn has_failed(part: &Value) -> bool {
    part["conclusion"] == "failure" || part["conclusion"] == "timed_out"
}

impl Repository {
    /// Gitea keeps only the latest attempt.
    pub async fn failed_jobs(&self, run: u64, attempt: Option<u64>) -> ClientResult<Vec<FailedJob>> {
        let attempt =
            attempt.filter(|_| self.session.host.is_github()).map(|number| format!("/attempts/{number}"));
        let path = self.path(format!("/actions/runs/{run}{}/jobs", attempt.unwrap_or_default()));
        let failed = |job: &Value| {
            let step = job["steps"].as_array().into_iter().flatten().find(|step| has_failed(step));
            let id = job["id"].as_u64().filter(|_| has_failed(job))?;
            Some(FailedJob { id, name: plain(&job["name"]), step: step.map(|step| plain(&step["name"])) })
        };
        self.session.pages(&path, "/jobs", failed).await
    }

    /// Downloads a job's log. It returns `None` once the host has deleted it.
    pub async fn log(&self, job: &FailedJob) -> ClientResult<Option<String>> {
        let path = self.path(format!("/actions/jobs/{}/logs", job.id));
        self.read_log(&path).await.map_err(ClientError::into_retryable)
    }

    async fn read_log(&self, path: &str) -> ClientResult<Option<String>> {
        let url = format!("{}{path}", self.session.host.access.api_url);
        let mut response = self.session.call(Method::GET, &url, None)?.respond(http::TIMEOUT).await?;
        // GitHub keeps logs in storage elsewhere, whose address is signed and which must not get the token.
        if let Some(storage) = redirected(&response) {
            response = ServiceRequest::new(SERVICE, storage.as_str(), None)?.respond(http::TIMEOUT).await?;
        }
        match response.status().as_u16() {
            200 => {}
            404 | 410 => return Ok(None),
            _ => {
                return self
                    .session
                    .accept(ServiceResponse::read(SERVICE, response, http::TIMEOUT).await?, path)
                    .map(|_| None);
            }
        }
        let mut end = Vec::new();
        while let Some(chunk) =
            response.chunk().await.map_err(|error| broken(SERVICE, http::TIMEOUT, error))?
        {
            end.extend_from_slice(&chunk);
            if end.len() > 2 * KEPT_BYTES {
                end.drain(..end.len() - KEPT_BYTES);
            }
        }
        Ok(Some(String::from_utf8_lossy(&end).into_owned()))
    }

    pub async fn dispatch(
        &self,
        workflow: &str,
        git_ref: &str,
        inputs: Map<String, Value>,
    ) -> ClientResult<()> {
        let path = self.path(format!("/actions/workflows/{}/dispatches", segment(workflow)));
        self.session.write(Method::POST, &path, &json!({ "ref": git_ref, "inputs": inputs })).await.map(drop)
    }
}
