//! adnanh/webhook, checking the signature, running /bin/true and waiting for it.

use std::process::Command;

use anyhow::Context;
use serde_json::json;

use crate::SECRET;
use crate::server::{self, Server};

pub const PATH: &str = "/hooks/ci";

pub fn version() -> anyhow::Result<String> {
    let output = Command::new("webhook").arg("-version").output();
    let output = output.context("adnanh/webhook must be on PATH; on Debian, apt-get install webhook")?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub async fn start() -> anyhow::Result<Server> {
    let signature = json!({ "source": "header", "name": "X-Hub-Signature-256" });
    let hooks = json!([{
        "id": "ci",
        "execute-command": "/bin/true",
        // Without this it answers before the command has run.
        "include-command-output-in-response": true,
        "trigger-rule": { "match": { "type": "payload-hmac-sha256", "secret": SECRET, "parameter": signature } },
        "trigger-rule-mismatch-http-response-code": 401,
    }]);
    let directory = server::directory()?;
    let file = directory.path().join("hooks.json");
    std::fs::write(&file, hooks.to_string())?;
    Server::start(directory, |address| {
        let mut command = Command::new("webhook");
        command.arg("-hooks").arg(file).args([
            "-ip",
            &address.ip().to_string(),
            "-port",
            &address.port().to_string(),
        ]);
        command
    })
    .await
}
