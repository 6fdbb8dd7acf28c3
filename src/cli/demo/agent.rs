//! One run with a transcript. Its command sends a recorded conversation through the gateway to the stub model.

use std::path::Path;

use serde_json::{Value, json};

use super::company::{ApiRequest, DemoCompany};
use crate::clients::sandbox;

const CURL: &str = "/usr/bin/curl";
const INSTRUCTIONS: &str = "You are the demo's coding agent.";
const TASK: &str = "The test cart::totals fails on main about one time in three. Find the cause and fix it.";
const SUMMARY: &str = "The totals were kept in a HashMap, so their order changed from run to run. They are now kept in a \
                       BTreeMap, and the test passed 20 times in a row.";

/// What the model says, the tool that it calls with its arguments, and the tool's result.
fn tool_turns() -> [(&'static str, &'static str, Value, &'static str); 4] {
    let old = "pub struct Totals(HashMap<Kind, Cents>);";
    let new = "pub struct Totals(BTreeMap<Kind, Cents>);";
    [
        (
            "I will run the test until it fails.",
            "Bash",
            json!({ "command": "scripts/repeat 20 cargo test cart::totals" }),
            "run 3: FAILED\n  left: [total, tax]\n right: [tax, total]",
        ),
        (
            "Only the order differs, which points to a hash map.",
            "Grep",
            json!({ "pattern": "struct Totals", "path": "src/cart" }),
            "src/cart/totals.rs:14:pub struct Totals(HashMap<Kind, Cents>);",
        ),
        (
            "",
            "Edit",
            json!({ "file_path": "src/cart/totals.rs", "old_string": old, "new_string": new }),
            "The file has been changed.",
        ),
        ("", "Bash", json!({ "command": "scripts/repeat 20 cargo test cart::totals" }), "20 runs, 20 passed"),
    ]
}

/// The whole conversation, in which the model's messages have the odd places.
fn messages() -> Vec<Value> {
    let mut messages = vec![json!({ "role": "user", "content": TASK })];
    for (number, (said, tool, input, result)) in tool_turns().into_iter().enumerate() {
        let id = format!("call_{number}");
        let call = json!({ "type": "tool_use", "id": id, "name": tool, "input": input });
        let text = (!said.is_empty()).then(|| json!({ "type": "text", "text": said }));
        let content = Vec::from_iter(text.into_iter().chain([call]));
        let result = json!({ "type": "tool_result", "tool_use_id": id, "content": result });
        messages.push(json!({ "role": "assistant", "content": content }));
        messages.push(json!({ "role": "user", "content": [result] }));
    }
    messages.push(json!({ "role": "assistant", "content": [{ "type": "text", "text": SUMMARY }] }));
    messages
}

/// The stub model's answer, if the request is the agent's.
pub(super) fn answer(request: &Value) -> Option<Value> {
    let asked = request["messages"].as_array().filter(|_| request["system"] == INSTRUCTIONS)?.len();
    let messages = messages();
    let content = &messages.get(asked)?["content"];
    let stop = if asked + 1 == messages.len() { "end_turn" } else { "tool_use" };
    let (input, output) = (request.to_string().len() / 2, content.to_string().len());
    let usage = json!({ "input_tokens": input, "output_tokens": output });
    Some(
        json!({ "type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage }),
    )
}

/// Starts the run, unless this machine lacks a sandbox or curl.
pub(super) async fn start(company: &mut DemoCompany) -> anyhow::Result<()> {
    if !Path::new(CURL).exists() || sandbox::test().await.is_err() {
        return Ok(());
    }
    let script = format!(
        r#"for request; do
  {CURL} -sSf -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" -d "$request" "$ANTHROPIC_BASE_URL/v1/messages" || exit
done
echo 'Changed src/cart/totals.rs.'"#
    );
    let messages = messages();
    let requests = (1..messages.len()).step_by(2).map(|asked| {
        let history = &messages[..asked];
        json!({ "model": "stand-in", "max_tokens": 2000, "system": INSTRUCTIONS, "messages": history })
            .to_string()
    });
    let shell = ["/bin/sh", "-c", &script, "agent"].map(str::to_owned);
    let argv = Vec::from_iter(shell.into_iter().chain(requests));
    let command = json!({
        "name": "stand-in-agent", "argv": argv, "teamIds": ["${payments/id}"], "modelProvider": "anthropic", "maxCostUsd": 2,
    });
    company.call_api(ApiRequest::new("admin", "POST /api/v1/commands", command)).await?;

    let mut post = async |path: &str, body: Value| {
        company.call_api(ApiRequest::new("payments-lead", &format!("POST /api/v1/{path}"), body)).await
    };
    let template = json!({
        "name": "Fix a flaky test", "description": "Has an agent find out why a test sometimes fails.",
        "teamId": "${payments/id}", "steps": [{ "id": "agent", "kind": "command", "command": "stand-in-agent" }],
    });
    let template = post("workflow-templates", template).await?;
    let automation = json!({
        "name": "Fix a flaky test", "teamId": "${payments/id}", "source": "api.call", "templateId": template["id"],
    });
    let automation = post("automations/events", automation).await?;
    let run = format!("automations/{}/run", automation["id"].as_str().unwrap_or_default());
    post(&run, json!({ "inputs": { "description": TASK } })).await.map(drop)
}
