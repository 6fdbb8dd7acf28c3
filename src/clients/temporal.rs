//! Temporal's HTTP API: starting a workflow, asking for its status, and cancelling it.

use std::iter::successors;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Map;

use super::prelude::*;
use super::service::{ServiceRequest, ServiceResponse};
use crate::domain::integration::TemporalApi;

const TIMEOUT: Duration = Duration::from_secs(10);
pub const MAX_RESULT_BYTES: usize = 256 * 1024;
/// How many of a failure's causes are told.
const MAX_CAUSES: usize = 4;
/// Payloads travel as bytes. Written as plain JSON, long numbers would be rounded on the way.
const AS_BYTES: &str = "noPayloadShorthand";

/// A client for one Temporal namespace.
pub struct Temporal<'a> {
    pub api: &'a TemporalApi,
    pub key: Option<Secret>,
}

pub struct NewWorkflow {
    pub kind: String,
    pub task_queue: String,
    pub argument: Option<Value>,
    pub timeout_seconds: Option<u32>,
    pub memo: Vec<(&'static str, String)>,
}

/// The status of a workflow's latest execution.
#[derive(Debug, Clone, PartialEq)]
pub enum WorkflowStatus {
    /// Never started, or ended longer ago than the namespace keeps workflows.
    Absent,
    Running,
    Completed(Value),
    /// It failed, with this message and those of its causes.
    Failed(String),
    /// It was terminated for this reason, which may be empty.
    Terminated(String),
    Cancelled,
    TimedOut,
}

impl Temporal<'_> {
    /// Succeeds also if there is or was a workflow of this id, and then starts nothing.
    pub async fn start(&self, id: &str, new: &NewWorkflow) -> ClientResult<()> {
        let memo: Map<_, _> =
            new.memo.iter().map(|(name, text)| ((*name).to_owned(), payload(&json!(text)))).collect();
        let request = json!({
            "workflowType": { "name": new.kind },
            "taskQueue": { "name": new.task_queue },
            "input": { "payloads": Vec::from_iter(new.argument.iter().map(payload)) },
            "workflowExecutionTimeout": new.timeout_seconds.map(|seconds| format!("{seconds}s")),
            "workflowIdReusePolicy": "WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE",
            "memo": { "fields": memo },
            "identity": "sluicegate",
        });
        let answer = self.call(&format!("/workflows/{id}?{AS_BYTES}"), Some(&request)).await?;
        if answer.body["runId"].is_string() || has_failure(&answer, "WorkflowExecutionAlreadyStartedFailure")
        {
            return Ok(());
        }
        Err(self.refusal(&answer))
    }

    /// Returns the status of the latest execution, so a workflow that continues as new is followed.
    pub async fn execution(&self, id: &str) -> ClientResult<WorkflowStatus> {
        let answer = self.call(&format!("/workflows/{id}"), None).await?;
        let status = answer.body["workflowExecutionInfo"]["status"].as_str();
        Ok(match status.map(|status| status.trim_start_matches("WORKFLOW_EXECUTION_STATUS_")) {
            None if has_failure(&answer, "NotFoundFailure") => WorkflowStatus::Absent,
            None => return Err(self.refusal(&answer)),
            Some("COMPLETED") => WorkflowStatus::Completed(contents(
                &self.closing(id, "Completed").await?["result"]["payloads"][0],
            )),
            Some("FAILED") => {
                let closing = self.closing(id, "Failed").await?;
                let causes = successors(closing.get("failure"), |failure| failure.get("cause"));
                let said = causes.take(MAX_CAUSES).map(|failure| self.quote(&failure["message"]));
                WorkflowStatus::Failed(Vec::from_iter(said).join(": "))
            }
            Some("TERMINATED") => {
                WorkflowStatus::Terminated(self.quote(&self.closing(id, "Terminated").await?["reason"]))
            }
            Some("CANCELED") => WorkflowStatus::Cancelled,
            Some("TIMED_OUT") => WorkflowStatus::TimedOut,
            Some(_) => WorkflowStatus::Running,
        })
    }

    /// Asks the workflow to stop, which it does in its own way. One that has ended or never began needs nothing.
    pub async fn cancel(&self, id: &str, reason: &str) -> ClientResult<()> {
        let request = json!({ "reason": reason, "identity": "sluicegate" });
        let answer = self.call(&format!("/workflows/{id}/cancel"), Some(&request)).await?;
        if answer.status == 200 || has_failure(&answer, "NotFoundFailure") {
            Ok(())
        } else {
            Err(self.refusal(&answer))
        }
    }

    /// Looks the namespace up, and starts nothing.
    pub async fn test(&self) -> ClientResult<String> {
        let answer = self.call("", None).await.map_err(|fault| {
            ClientError::permanent(format!(
                "{fault} The address must be that of Temporal's HTTP API, not of gRPC."
            ))
        })?;
        match answer.body["namespaceInfo"].is_object() {
            true => Ok(format!("Temporal answers, and has the namespace {}.", self.api.namespace)),
            false => Err(self.refusal(&answer)),
        }
    }

    /// Fetches the attributes of the last event of a workflow that ended in this way.
    async fn closing(&self, id: &str, way: &str) -> ClientResult<Value> {
        let only_last = "historyEventFilterType=HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT";
        let mut answer = self.call(&format!("/workflows/{id}/history?{only_last}&{AS_BYTES}"), None).await?;
        let said =
            answer.body.pointer_mut(&format!("/history/events/0/workflowExecution{way}EventAttributes"));
        said.map(Value::take).ok_or_else(|| self.refusal(&answer))
    }

    async fn call(&self, path: &str, body: Option<&Value>) -> ClientResult<ServiceResponse> {
        let url = format!("{}/api/v1/namespaces/{}{path}", self.api.base_url.as_str(), self.api.namespace);
        let call = ServiceRequest::new("Temporal", &url, body)?;
        call.credential("authorization", "Bearer ", self.key.as_ref())?.send(TIMEOUT).await
    }

    fn quote(&self, said: &Value) -> String {
        quote(&plain(said), self.key.as_ref())
    }

    fn refusal(&self, answer: &ServiceResponse) -> ClientError {
        let (status, said) = (answer.status, self.quote(&answer.body["message"]));
        ClientError::permanent(match status {
            408 | 429 | 500.. => {
                let said = if said.is_empty() { format!("status {status}") } else { said };
                return ClientError::transient(
                    format!("Temporal is unavailable ({said})."),
                    answer.retry_after,
                );
            }
            401 | 403 => {
                format!("Temporal refused access (status {status}). Check the integration's API key.")
            }
            _ if has_failure(answer, "NamespaceNotFoundFailure") => {
                format!("Temporal has no namespace {}. Check the integration.", self.api.namespace)
            }
            _ if said.is_empty() => format!(
                "The answer (status {status}) did not come from Temporal's HTTP API. Check the integration's base URL."
            ),
            _ => format!("Temporal refused the call: {said}."),
        })
    }
}

/// A proxy, a wrong path and a missing namespace all answer 404 too, so only the named failure counts.
fn has_failure(answer: &ServiceResponse, failure: &str) -> bool {
    let mut details = answer.body["details"].as_array().into_iter().flatten();
    details.any(|detail| detail["@type"].as_str().and_then(|name| name.rsplit('.').next()) == Some(failure))
}

fn payload(value: &Value) -> Value {
    let (encoding, data) = (BASE64_STANDARD.encode("json/plain"), BASE64_STANDARD.encode(value.to_string()));
    json!({ "metadata": { "encoding": encoding }, "data": data })
}

/// Decodes a payload, giving null unless it is JSON. One that is too long or too deep comes as truncated text.
fn contents(payload: &Value) -> Value {
    let bytes =
        |encoded: &Value| BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default()).unwrap_or_default();
    if !bytes(&payload["metadata"]["encoding"]).starts_with(b"json/") {
        return Value::Null;
    }
    let mut data = bytes(&payload["data"]);
    data.truncate(MAX_RESULT_BYTES);
    serde_json::from_slice(&data).unwrap_or_else(|_| String::from_utf8_lossy(&data).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_json_or_cut_text_or_nothing() {
        assert_eq!(contents(&payload(&json!({ "a": [1] }))), json!({ "a": [1] }));
        let long = contents(&payload(&json!(["a".repeat(MAX_RESULT_BYTES)])));
        assert_eq!(long.as_str().unwrap().len(), MAX_RESULT_BYTES);
        let sealed =
            json!({ "metadata": { "encoding": BASE64_STANDARD.encode("binary/encrypted") }, "data": "MQ==" });
        assert_eq!([contents(&sealed), contents(&Value::Null)], [Value::Null, Value::Null]);
    }
}
