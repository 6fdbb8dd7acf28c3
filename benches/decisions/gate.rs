//! The Sluicegate binary, set up through its API.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::{Client, Method};
use serde_json::{Value, json};
use sluicegate::clients::http;
use tempfile::TempDir;

use crate::SECRET;
use crate::deliveries::Deliveries;
use crate::postgres::Database;
use crate::server::{self, Server};

pub const ADMIN: &str = "admin@example.com";

pub struct Gate {
    pub server: Server,
    pub team: Value,
    pub token: String,
    client: Client,
    /// Without one, SQLite.
    database: Option<Database>,
}

/// With an empty environment, so that no SLUICEGATE_ variable points it at a real database.
fn sluicegate(directory: &Path, database: Option<&Database>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sluicegate"));
    command
        .env_clear()
        .envs(std::env::var("PATH").map(|path| ("PATH", path)))
        .env("SLUICEGATE_LOG", "warn")
        .arg("--data-dir")
        .arg(directory);
    command.args(database.iter().flat_map(|database| ["--database-url", &database.url]));
    command
}

/// Drops the program from the page cache. Of a file that was just written, Linux maps far more than is used.
pub fn forget_program() -> anyhow::Result<()> {
    let program = std::fs::File::open(env!("CARGO_BIN_EXE_sluicegate"))?;
    program.sync_all()?;
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&program, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}

pub fn note() -> Value {
    json!({ "id": "record", "kind": "note", "text": "{{inputs.description}}" })
}

fn output(command: &mut Command, input: &str) -> anyhow::Result<String> {
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    process.stdin.take().context("no standard input")?.write_all(input.as_bytes())?;
    let output = process.wait_with_output()?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

pub fn text(value: &Value) -> anyhow::Result<&str> {
    value.as_str().with_context(|| format!("expected text, found {value}"))
}

async fn serve(directory: Rc<TempDir>, database: Option<&Database>) -> anyhow::Result<Server> {
    let mut command = sluicegate(directory.path(), database);
    Server::start(directory, |address| {
        command.arg("--listen").arg(address.to_string());
        command
    })
    .await
}

impl Gate {
    pub async fn start(database: Option<Database>) -> anyhow::Result<Self> {
        let directory = server::directory()?;
        let command = || sluicegate(directory.path(), database.as_ref());
        output(command().args(["user", "add", ADMIN, "--admin", "--password-stdin"]), SECRET)?;
        let token = output(command().args(["token", "create", ADMIN]), "")?;
        let server = serve(directory, database.as_ref()).await?;
        let mut gate = Self { server, team: Value::Null, token, client: http::builder().build()?, database };
        gate.ask(Method::PUT, "settings/limits.maxRunsPerDay", json!({ "value": null })).await?;
        gate.team = gate.ask(Method::POST, "teams", json!({ "name": "Web" })).await?["id"].take();
        Ok(gate)
    }

    pub async fn template(&self, step: Value) -> anyhow::Result<Value> {
        let template = json!({ "name": "One step", "teamId": self.team, "steps": [step] });
        Ok(self.ask(Method::POST, "workflow-templates", template).await?["id"].take())
    }

    /// Each with one automation that no guard will stop.
    pub async fn repositories(
        &self,
        count: usize,
        template: &Value,
        branches: &str,
    ) -> anyhow::Result<Vec<Deliveries>> {
        let mut senders = Vec::new();
        for name in (0..count).map(|number| format!("example/store-{number:04}")) {
            let repository = json!({ "teamId": self.team, "url": format!("https://git.example.com/{name}"), "secret": SECRET });
            let repository = self.ask(Method::POST, "connections", repository).await?;
            let automation = json!({
                "name": "Every failure", "connectionId": repository["id"], "templateId": template,
                "source": "github.workflow_run.failed", "filters": { "branchPatterns": [branches] }, "maxRunsPerDay": null,
            });
            self.ask(Method::POST, "automations/events", automation).await?;
            let sender =
                Deliveries::new(&name, &format!("/api/v1/webhooks/git/{}", text(&repository["id"])?))?;
            // A repository's first delivery teaches its id, which is a change to configuration.
            let (ping, signature) = sender.ping()?;
            let request =
                self.client.post(format!("http://{}{}", self.server.address, sender.path)).body(ping);
            let request = request.header("x-github-event", "ping").header("x-hub-signature-256", signature);
            request.send().await?.error_for_status()?;
            senders.push(sender);
        }
        Ok(senders)
    }

    /// Kills the server and starts it again. In between, `meanwhile` is given its data directory.
    pub async fn restart(self, meanwhile: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<Self> {
        let directory = self.server.directory.clone();
        drop(self.server);
        meanwhile(directory.path())?;
        let gate = Self {
            server: serve(directory, self.database.as_ref()).await?,
            client: http::builder().build()?,
            ..self
        };
        gate.settle().await.map(|()| gate)
    }

    /// Waits for every run to finish.
    pub async fn settle(&self) -> anyhow::Result<()> {
        for status in ["QUEUED", "WAITING", "RUNNING"] {
            while self.ask(Method::GET, &format!("runs?status={status}&limit=1"), Value::Null).await?["items"]
                != json!([])
            {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
        Ok(())
    }

    pub async fn ask(&self, method: Method, path: &str, body: Value) -> anyhow::Result<Value> {
        let request = self.client.request(method, format!("http://{}/api/v1/{path}", self.server.address));
        let request = if body.is_null() { request } else { request.json(&body) };
        let response = request.bearer_auth(&self.token).send().await?;
        let (status, answer) = (response.status(), response.json::<Value>().await?);
        ensure!(status.is_success(), "{path} was refused: {answer}");
        Ok(answer)
    }

    async fn each(
        &self,
        list: &str,
        mut visit: impl FnMut(&Value) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut cursor = Some(String::new());
        while let Some(after) = cursor {
            let page =
                self.ask(Method::GET, &format!("{list}?limit=500&cursor={after}"), Value::Null).await?;
            page["items"].as_array().into_iter().flatten().try_for_each(&mut visit)?;
            cursor = page["next"].as_str().map(str::to_owned);
        }
        Ok(())
    }

    /// Kills the server, starts it again, and holds its record against the answers it gave. Either each delivery
    /// `starts` a run that succeeds, or each is filtered out and logged.
    pub async fn kill_and_audit(self, answers: &[Vec<u8>], starts: bool) -> anyhow::Result<()> {
        let (gate, mut unseen) = (self.restart(|_| Ok(())).await?, BTreeSet::new());
        let (list, own, member, wanted) = match starts {
            true => ("runs", "decisionId", "status", "SUCCESS"),
            false => ("deliveries", "id", "result", "FILTERED"),
        };
        for answer in answers {
            let answer: Value = serde_json::from_slice(answer)?;
            let id = text(&answer[if starts { "decisionId" } else { "deliveryId" }])?;
            ensure!(unseen.insert(id.to_owned()), "acknowledged twice: {answer}");
        }
        gate.each(list, |item| {
            let is_sound = item[member] == wanted && unseen.remove(text(&item[own])?);
            ensure!(is_sound || item["event"] == "ping", "not as it was acknowledged: {item}");
            Ok(())
        })
        .await?;
        ensure!(unseen.is_empty(), "{} acknowledged deliveries are not on record", unseen.len());
        Ok(())
    }
}
