//! How a hook answers: at once with its message, or with its command's output through `respond` steps.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{is_set, items};
use crate::domain::commands::DEFAULT_TIMEOUT_SECONDS;
use crate::domain::response;
use crate::domain::steps::command::PRINTED;
use crate::domain::text::plain;

/// The id of the step that runs the hook's command.
const COMMAND_STEP: &str = "command";
/// Word for word, since callers look for it.
const FAILED: &str =
    "Error occurred while executing the hook's command. Please check your logs for more details.";
/// A caller that wants the output and cannot have it must not take the answer for the command's success.
const NO_RESULT: (u16, &str) =
    (202, "The call is stored, but its command has not given a result. Its run will show how it ends.");

/// The members of an endpoint's `hook` that make its own answer.
pub struct OwnAnswer {
    pub status: Option<u16>,
    pub message: String,
    pub headers: BTreeMap<String, String>,
}

pub fn has_output(hook: &Value) -> bool {
    is_set(&hook["include-command-output-in-response"])
}

/// webhook answers 200 in place of a status that has no name.
pub fn status(typed: &Value) -> Option<u16> {
    plain(typed).parse().ok().filter(|status| {
        matches!(status, 200..=208 | 226 | 300..=305 | 307 | 308 | 400..=418 | 421..=426 | 428 | 429 | 431 | 451 | 500..=508 | 510 | 511)
    })
}

impl OwnAnswer {
    pub fn read(hook: &Value, differences: &mut Vec<String>) -> Self {
        let mut headers = BTreeMap::<String, String>::new();
        for header in items(&hook["response-headers"]) {
            let (name, value) = (plain(&header["name"]), plain(&header["value"]));
            headers.retain(|earlier, _| !earlier.eq_ignore_ascii_case(&name));
            if has_output(hook)
                && name.eq_ignore_ascii_case("content-type")
                && let Err(fault) = response::check_content_type(&value)
            {
                differences.push(format!("its output is sent as plain text, since its Content-Type {fault}"));
            } else {
                headers.insert(name, value);
            }
        }
        if has_output(hook) {
            return Self { status: Some(NO_RESULT.0), message: NO_RESULT.1.to_owned(), headers };
        }
        Self {
            status: status(&hook["success-http-response-code"]),
            message: plain(&hook["response-message"]),
            headers,
        }
    }
}

/// The template's steps, and those for a failure.
pub fn steps(hook: &Value, command: &str) -> (Value, Value) {
    let run = json!({ "id": COMMAND_STEP, "kind": "command", "command": command });
    if !has_output(hook) {
        return (json!([run]), Value::Null);
    }
    let output = format!("{{{{steps.{COMMAND_STEP}.{PRINTED}}}}}");
    let status = status(&hook["success-http-response-code"]).unwrap_or(200);
    let answer = json!({
        "id": "answer",
        "kind": "respond",
        "status": status,
        "body": response::takes_body(status).then_some(&output),
        "waitSeconds": DEFAULT_TIMEOUT_SECONDS.min(response::MAX_WAIT_SECONDS),
    });
    let on_error =
        if is_set(&hook["include-command-output-in-response-on-error"]) { output.as_str() } else { FAILED };
    (json!([run, answer]), json!([{ "id": "error", "kind": "respond", "status": 500, "body": on_error }]))
}
