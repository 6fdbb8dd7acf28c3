//! How Claude Code, Codex and aider are started. Each wrapper reads the task on standard input, prints only the
//! final answer on standard output, and keeps its own files in `/tmp`.

mod installation;

use self::installation::{Installation, InstallationError};
use super::sandbox::{self, Job};
use crate::domain::agents::{Agent, AgentKind};
use crate::domain::commands::Mount;
use crate::domain::integration::Provider;

/// With this before it, a task that starts with `/` or `!` is not read as one of the agent's own commands.
const PREAMBLE: &str = "Task:\n\n";

/// It is set while the agent is being tested, so that its wrapper does not wait for the provider to recover.
pub const TEST_VARIABLE: &str = "SLUICEGATE_AGENT_TEST";

/// Checks that the agent and its interpreter are where its path says. This reads the disk.
pub fn check_installation(agent: &Agent) -> Result<(), InstallationError> {
    Installation::find(agent).map(drop)
}

/// Makes `job` run the agent on `task`. Its `argv` are the options that an admin has added. This reads the disk.
pub fn wrap(mut job: Job, agent: &Agent, provider: Provider, task: &str) -> Result<Job, InstallationError> {
    let Installation { program, interpreter, needs } = Installation::find(agent)?;
    let shell = |script| ["/bin/sh", "-c", script, agent.kind.as_str()].map(str::to_owned);
    let (wrapper, model) = match agent.kind {
        AgentKind::Claude => (shell(include_str!("claude.sh")), agent.model.clone()),
        AgentKind::Codex => (shell(include_str!("codex.sh")), agent.model.clone()),
        AgentKind::Aider => {
            let python = interpreter.as_ref().unwrap_or(&program).to_string_lossy();
            // Without `-I`, Python would import the repository's modules in place of its own.
            let wrapper = [&*python, "-I", "-c", include_str!("aider.py")].map(str::to_owned);
            (wrapper, format!("{provider}/{}", agent.model))
        }
    };
    let added = std::mem::take(&mut job.argv);
    job.argv =
        wrapper.into_iter().chain([program.to_string_lossy().into_owned(), model]).chain(added).collect();
    job.stdin = format!("{PREAMBLE}{task}").into_bytes();

    // A program that starts with `#!/usr/bin/env node` finds its interpreter through `PATH`.
    let directory =
        interpreter.as_deref().filter(|_| agent.kind != AgentKind::Aider).and_then(|it| it.parent());
    let path =
        job.env.iter().rfind(|(name, _)| name == "PATH").map_or(sandbox::PATH, |(_, path)| path.as_str());
    if let Some(directory) =
        directory.filter(|directory| !std::env::split_paths(path).any(|it| it == *directory))
    {
        let path = format!("{}:{path}", directory.display());
        job.env.push(("PATH".to_owned(), path));
    }
    if let Some(sandbox) = &mut job.sandbox {
        for path in needs {
            if !sandbox.mounts.iter().any(|mount| path.starts_with(&mount.path)) {
                sandbox.mounts.push(Mount { path, writable: false });
            }
        }
    }
    Ok(job)
}
