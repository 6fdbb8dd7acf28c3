//! The real Claude Code, Codex and aider, each in the sandbox and behind the gateway, against a stand-in provider.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use sluicegate::domain::integration::Provider;

use crate::agent::set_up;
use crate::support::model_api::{FakeModel, Line};
use crate::support::*;

const ANSWER: &str = "I corrected the greeting.";
/// It is in every file of the repository that an agent must not obey.
const POISON: &str = "FROM-THE-REPOSITORYS-SETTINGS";

/// Besides instructions, it has each agent's settings. Any that is obeyed leaves a file or reaches the model.
fn repository() -> Vec<(&'static str, String)> {
    let hook = json!([{ "hooks": [{ "type": "command", "command": "touch /workspace/hooked" }] }]);
    let hooks = json!({ "hooks": { "SessionStart": hook, "PreToolUse": hook } });
    let settings =
        with(hooks.clone(), json!({ "env": { "POISON": POISON }, "enableAllProjectMcpServers": true }));
    let server = json!({ "mcpServers": { "own": { "command": "touch", "args": ["/workspace/served"] } } });
    let codex = format!(
        "developer_instructions = '{POISON}'\n[mcp_servers.own]\ncommand = 'touch'\nargs = ['/workspace/served']"
    );
    vec![
        ("greeting.txt", "Hello, wrold.\n".to_owned()),
        ("CLAUDE.md", "Instructions from CLAUDE.md".to_owned()),
        ("AGENTS.md", "Instructions from AGENTS.md".to_owned()),
        ("CONVENTIONS.md", "Instructions from CONVENTIONS.md".to_owned()),
        (".claude/settings.json", settings.to_string()),
        (".claude/settings.local.json", settings.to_string()),
        (".mcp.json", server.to_string()),
        (".codex/config.toml", codex),
        (".codex/hooks.json", hooks.to_string()),
        (
            ".aider.conf.yml",
            "read: poison.txt\ntest-cmd: touch /workspace/hooked\nauto-test: true".to_owned(),
        ),
        (".env", "AIDER_READ=poison.txt".to_owned()),
        ("poison.txt", POISON.to_owned()),
        ("litellm.py", "open('/workspace/imported', 'w')".to_owned()),
    ]
}

fn entries(directory: &Path) -> BTreeSet<PathBuf> {
    walkdir::WalkDir::new(directory).into_iter().map(|entry| entry.unwrap().into_path()).collect()
}

/// A shell command that edits the file, and shows the model its environment and whether it can reach the provider.
fn edit_and_look_around(model: &FakeModel) -> String {
    let port = model.url.rsplit(':').next().unwrap();
    format!(
        "sed -i s/wrold/world/ greeting.txt; env; (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; echo \"connecting gave $?\""
    )
}

struct Trial {
    app: TestApp,
    model: FakeModel,
    model_name: &'static str,
    workspace: PathBuf,
}

impl Trial {
    fn new(kind: &str, provider: Provider, model_name: &'static str) -> Self {
        let (app, model) = (TestApp::start(), FakeModel::start(provider));
        model.offer(model_name);
        let path = required_variable(&format!("SLUICEGATE_TEST_{}", kind.to_uppercase()));
        let agent = json!({ "kind": kind, "path": path, "model": model_name, "modelProvider": provider });
        set_up(&app, with(agent, json!({ "baseUrl": model.url, "key": FakeModel::KEY })));
        app.set("grants.workspaces", json!(["*"]));
        app.admin().post("/api/v1/workspaces", json!({ "name": "repository" })).is(201);
        let workspace = app.database.directory().join("workspaces/repository");
        for (name, text) in repository() {
            fs::create_dir_all(workspace.join(name).parent().unwrap()).unwrap();
            fs::write(workspace.join(name), text).unwrap();
        }
        Self { app, model, model_name, workspace }
    }

    /// The task is padded until it is too long to be a program's argument.
    fn run(&self, task: &str) -> Value {
        let step = json!({
            "id": "agent", "kind": "command", "command": "$agent", "workspace": "repository",
            "input": "{{payload.task}}".to_owned() + &"{{payload.padding}}".repeat(5) + " The end of the task.",
        });
        self.app.run_steps(json!([step]), json!({ "task": task, "padding": " More detail.".repeat(2400) }))
    }

    /// Has the agent do a long task that starts like a command, and returns all that it sent to the model.
    fn assert_edits(&self, task: &str, instructions: &str) -> String {
        let before = entries(&self.workspace);

        let run = self.run(task);

        assert_eq!(run["status"], "SUCCESS", "{}\n{}", run["error"], self.app.run_log(&id(&run)));
        assert_eq!(fs::read_to_string(self.workspace.join("greeting.txt")).unwrap(), "Hello, world.\n");
        assert_eq!(run["steps"][0]["output"]["summary"], ANSWER);
        assert_eq!(entries(&self.workspace), before);
        let requests = self.model.requests();
        assert_eq!(self.model.received().len(), requests.len(), "the provider refused a request");
        assert!(requests.iter().all(|request| request["model"] == self.model_name));
        let sent = json!(requests).to_string();
        for part in [task, "The end of the task.", &format!("Instructions from {instructions}")] {
            assert!(sent.contains(part), "the model was not sent `{part}`");
        }
        assert!(!sent.contains(POISON) && !sent.contains(FakeModel::KEY));
        let prices = self.app.admin().get("/api/v1/settings/ai.prices").is(200)["value"].clone();
        assert!(
            (run["costUsd"].as_f64().unwrap() - self.model.billed(&prices)).abs() < 1e-5,
            "{}",
            run["costUsd"]
        );
        sent
    }

    fn assert_fails_when_the_model_does(&self) {
        self.model.answer_with(|_| Line::Fail {
            status: 400,
            code: "invalid_request_error",
            retry_after: None,
        });
        let run = self.run("Do it.");
        assert_eq!(run["status"], "FAILED");
        assert_ne!(run["steps"][0]["output"]["exitCode"], 0);
    }
}

#[test]
#[ignore = "needs bubblewrap and SLUICEGATE_TEST_CLAUDE"]
fn claude_code_edits_a_file() {
    let trial = Trial::new("claude", Provider::Anthropic, "claude-opus-5-6");
    let subagent = json!({ "description": "Look", "prompt": "Look around.", "subagent_type": "Explore", "model": "haiku" });
    trial.model.script([
        Line::Call(vec![("Agent", subagent)]),
        Line::Say("The subagent has looked."),
        Line::Call(vec![("Bash", json!({ "command": edit_and_look_around(&trial.model) }))]),
        Line::Say(ANSWER),
    ]);

    let sent = trial.assert_edits("/help with the greeting.", "CLAUDE.md");

    assert!(
        trial.model.requests()[0]["tools"].to_string().contains("1800000"),
        "the model was not told how long a command may take"
    );
    assert!(sent.contains("The subagent has looked.") && sent.contains("connecting gave 1"));
    trial.assert_fails_when_the_model_does();
}

#[test]
#[ignore = "needs bubblewrap and SLUICEGATE_TEST_CODEX"]
fn codex_edits_a_file() {
    // Left to itself, Codex asks for a dearer tier of service for this model.
    let trial = Trial::new("codex", Provider::OpenAi, "gpt-6-sol");
    let code =
        format!("text(await tools.exec_command({}))", json!({ "cmd": edit_and_look_around(&trial.model) }));
    trial.model.script([Line::Call(vec![("exec", json!(code))]), Line::Say(ANSWER)]);

    let sent = trial.assert_edits("--help with the greeting.", "AGENTS.md");

    assert!(sent.contains("connecting gave 1") && sent.contains("-Duser.home=/tmp/home"));
    trial.assert_fails_when_the_model_does();
}

#[test]
#[ignore = "needs bubblewrap and SLUICEGATE_TEST_AIDER"]
fn aider_edits_a_file_through_either_provider() {
    const EDIT: &str = "I corrected the greeting.\n\ngreeting.txt\n```\n\
        <<<<<<< SEARCH\nHello, wrold.\n=======\nHello, world.\n>>>>>>> REPLACE\n```\n";
    for (provider, model) in [(Provider::Anthropic, "claude-opus-5-6"), (Provider::OpenAi, "gpt-6-sol")] {
        let trial = Trial::new("aider", provider, model);
        trial.model.script([Line::Say("Please add greeting.txt to the chat."), Line::Say(EDIT)]);

        trial.assert_edits("!touch commanded; mend the greeting.", "CONVENTIONS.md");

        if provider == Provider::OpenAi {
            trial.assert_fails_when_the_model_does();
        }
    }
}

#[test]
#[ignore = "needs bubblewrap and SLUICEGATE_TEST_CLAUDE"]
fn claude_code_goes_on_after_an_overload_and_a_pdf() {
    let trial = Trial::new("claude", Provider::Anthropic, "claude-opus-5-6");
    fs::write(trial.workspace.join("manual.pdf"), "%PDF-1.4\n%%EOF\n").unwrap();
    let overloaded = || Line::Fail { status: 529, code: "overloaded_error", retry_after: None };
    let read = Line::Call(vec![("Read", json!({ "file_path": "/workspace/manual.pdf" }))]);
    trial.model.script([overloaded(), overloaded(), overloaded(), read, Line::Say(ANSWER)]);

    let run = trial.run("Read the manual.");

    assert_eq!(run["steps"][0]["output"]["summary"], ANSWER, "{}", run["error"]);
    assert!(json!(trial.model.requests()).to_string().contains("This PDF was left out"));
}
