//! Shortcuts for running steps and following a run.

use std::fs;

use tempfile::TempDir;

use super::gate::unique;
use super::slack_api::FakeSlack;
use super::{Gate, Reply, Value, eventually, json, text, with};

impl Gate {
    /// An automation that runs these steps when asked.
    #[track_caller]
    pub fn doing(&self, steps: Value, members: Value) -> String {
        let template = self.template(json!({ "steps": steps }));
        let base = json!({ "teamId": self.cast.team, "source": "api.call", "templateId": template });
        self.automation(with(base, members))
    }

    #[track_caller]
    pub fn start_steps(&self, steps: Value, payload: Value) -> String {
        self.start_run(&self.doing(steps, json!({})), json!({ "payload": payload }))
    }

    /// Returns the finished run.
    #[track_caller]
    pub fn run_steps(&self, steps: Value, payload: Value) -> Value {
        self.finished(&self.start_steps(steps, payload))
    }

    #[track_caller]
    pub fn finished(&self, run: &str) -> Value {
        eventually("the run to finish", || Some(self.run(run)).filter(|run| !run["finishedAt"].is_null()))
    }

    #[track_caller]
    pub fn waiting(&self, run: &str, what: &str) -> Value {
        eventually(what, || {
            let run = self.run(run);
            assert!(run["finishedAt"].is_null(), "it ended instead of waiting for {what}: {run}");
            (run["waitingFor"] == what).then_some(run)
        })
    }

    /// As the lead: `cancel`, `approve`, `retry-step` and so on.
    pub fn steer(&self, run: &str, verb: &str) -> Reply {
        self.lead().post(&format!("/api/v1/runs/{run}/{verb}"), json!({}))
    }

    pub fn run_log(&self, run: &str) -> String {
        self.lead()
            .items(&format!("/api/v1/runs/{run}/log"))
            .iter()
            .map(|piece| text(&piece["text"]))
            .collect()
    }

    #[track_caller]
    pub fn decision(&self, id: &Value) -> Value {
        self.admin().get(&format!("/api/v1/decisions/{}", text(id))).is(200)
    }

    /// The kinds of the alerts that are still open, newest first.
    pub fn open_alerts(&self) -> Vec<String> {
        let alerts = self.lead().items("/api/v1/alerts?dismissed=false");
        alerts.iter().map(|alert| text(&alert["kind"]).to_owned()).collect()
    }

    /// Registers a shell script for the team, unsandboxed unless `members` says otherwise, and returns a step
    /// that runs it.
    #[track_caller]
    pub fn script(&self, script: &str, members: Value) -> Value {
        let name = unique("command");
        let base = json!({
            "name": name,
            "argv": ["/bin/sh", "-c", script],
            "teamIds": [self.cast.team],
            "unsandboxed": true,
        });
        self.admin().post("/api/v1/commands", with(base, members)).is(201);
        json!({ "id": "command", "kind": "command", "command": name })
    }

    /// Marks the command of a step from `script` as trusted, since it is unsandboxed, and makes it the coding agent.
    #[track_caller]
    pub fn trust_as_agent(&self, step: &Value) {
        let commands = self.admin().items("/api/v1/commands");
        let command = commands.iter().find(|command| command["name"] == step["command"]).unwrap();
        let path = format!("/api/v1/commands/{}", command["id"].as_str().unwrap());
        self.admin().patch(&path, json!({ "trustedAgent": true })).is(200);
        self.set("agent.command", step["command"].clone());
    }

    /// A command that keeps running until the test lets it go, and then runs `afterwards`.
    #[track_caller]
    pub fn held_command(&self, afterwards: &str, members: Value) -> HeldCommand {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("hold"), "").unwrap();
        let script = format!(
            r#"echo "$SLUICEGATE_RUN_ID" >>"$DIR/starts"
            while [ -e "$DIR/hold" ] && [ ! -e "$DIR/$SLUICEGATE_RUN_ID" ]; do sleep 0.05; done
            {afterwards}"#
        );
        let step = self.script(&script, with(json!({ "env": { "DIR": directory.path() } }), members));
        HeldCommand { step, directory }
    }

    #[track_caller]
    pub fn connect(&self, kind: &str, config: Value) {
        self.admin().put(&format!("/api/v1/integrations/{kind}"), config).is(200);
    }

    /// Connects Slack and grants its channel.
    pub fn slack_api(&self) -> FakeSlack {
        let slack = FakeSlack::start();
        self.connect("slack", with(slack.config(), json!({ "secret": FakeSlack::TOKEN })));
        self.set("grants.slackChannels", json!(["#deploys"]));
        slack
    }
}

pub struct HeldCommand {
    pub step: Value,
    directory: TempDir,
}

impl HeldCommand {
    /// The run of each start so far, in order.
    pub fn starts(&self) -> Vec<String> {
        let starts = fs::read_to_string(self.directory.path().join("starts")).unwrap_or_default();
        starts.lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn await_starts(&self, count: usize) -> Vec<String> {
        eventually("the command to start", || Some(self.starts()).filter(|starts| starts.len() >= count))
    }

    pub fn release(&self, run: &str) {
        fs::write(self.directory.path().join(run), "").unwrap();
    }

    pub fn release_all(&self) {
        fs::remove_file(self.directory.path().join("hold")).unwrap();
    }
}
