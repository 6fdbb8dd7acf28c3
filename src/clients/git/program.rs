//! One call of the `git` program.
//!
//! No configuration is read but ours, so nothing in a work tree can name a program for git to run. The token is given
//! to git alone, in its environment.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::clients::TimeLimit;
use crate::clients::git_host::Repository;
use crate::clients::prelude::*;
use crate::clients::sandbox::{self, Job, Priority, ProcessEvent, StartError};

const TIME_LIMIT: Duration = Duration::from_mins(10);
const MAX_OUTPUT_BYTES: usize = 100 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;
/// What git prints when the host has refused for good. Any other failure of a fetch or a push may pass.
const REFUSALS: [&str; 6] = [
    "rejected]",
    "not our ref",
    "' not found",
    "Authentication failed",
    "could not read Username",
    "returned error: 403",
];
const SETTINGS: [(&str, &str); 10] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.quotePath", "false"),
    ("core.safecrlf", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("http.followRedirects", "false"),
    ("protocol.allow", "never"),
    ("protocol.http.allow", "always"),
    ("protocol.https.allow", "always"),
];

/// A call that is being put together.
pub(super) struct Git<'a> {
    git_directory: &'a Path,
    files: Option<&'a Path>,
    arguments: Vec<String>,
    env: Vec<(String, String)>,
    stdin: Vec<u8>,
    remote: Option<&'a Repository>,
}

/// How a call ended.
enum Ending {
    Printed(Vec<u8>),
    PrintedTooMuch,
    Failed { code: Option<i32>, said: String },
}

impl<'a> Git<'a> {
    pub fn new(git_directory: &'a Path, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|word| (*word).to_owned()).collect();
        Self { git_directory, files: None, arguments, env: Vec::new(), stdin: Vec::new(), remote: None }
    }

    pub fn work_tree(self, files: &'a Path) -> Self {
        Self { files: Some(files), ..self }
    }

    /// Uses this index in place of the git directory's own.
    pub fn index(self, file: &Path) -> Self {
        self.variable("GIT_INDEX_FILE", &file.display().to_string())
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Lets the call reach the repository's host, with its credential.
    pub fn remote(self, repository: &'a Repository) -> Self {
        Self { remote: Some(repository), ..self }
    }

    pub async fn run(self) -> ClientResult<()> {
        self.bytes().await.map(drop)
    }

    /// What it printed, without the line's end.
    pub async fn line(self) -> ClientResult<String> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end().to_owned())
    }

    pub async fn bytes(self) -> ClientResult<Vec<u8>> {
        let too_much =
            || ClientError::permanent(format!("git printed more than {} MB.", MAX_OUTPUT_BYTES >> 20));
        self.bytes_unless_too_many().await?.ok_or_else(too_much)
    }

    pub async fn bytes_unless_too_many(mut self) -> ClientResult<Option<Vec<u8>>> {
        match self.end().await? {
            Ending::Printed(bytes) => Ok(Some(bytes)),
            Ending::PrintedTooMuch => Ok(None),
            Ending::Failed { said, .. } => Err(self.refusal(&said)),
        }
    }

    /// For a call that answers yes by exiting with 0, and no by exiting with 1.
    pub async fn answer(mut self) -> ClientResult<bool> {
        match self.end().await? {
            Ending::Printed(_) | Ending::PrintedTooMuch => Ok(true),
            Ending::Failed { code: Some(1), .. } => Ok(false),
            Ending::Failed { said, .. } => Err(self.refusal(&said)),
        }
    }

    async fn end(&mut self) -> ClientResult<Ending> {
        // Work on the files is not cut short by a step's limit, since git would leave its locks behind.
        let limit =
            if self.remote.is_some() { TimeLimit::or(TIME_LIMIT) } else { TimeLimit::from_now(TIME_LIMIT) };
        let ended = tokio::time::timeout(limit.left(), finish(self.job())).await;
        ended.map_err(|_| self.failure(format!("took over {}", limit.in_words()), false))?
    }

    fn job(&mut self) -> Job {
        let basic = self
            .remote
            .map(|remote| STANDARD.encode(format!("{}:{}", remote.git_user(), remote.token().expose())));
        let header = basic.map(|basic| format!("Authorization: Basic {basic}"));
        let settings: Vec<_> =
            SETTINGS.into_iter().chain(header.as_deref().map(|value| ("http.extraHeader", value))).collect();
        let mut env = std::mem::take(&mut self.env);
        for (number, (key, value)) in settings.iter().enumerate() {
            env.push((format!("GIT_CONFIG_KEY_{number}"), (*key).to_owned()));
            env.push((format!("GIT_CONFIG_VALUE_{number}"), (*value).to_owned()));
        }
        let git_directory = self.git_directory.display().to_string();
        let variables = [
            ("GIT_CONFIG_COUNT", settings.len().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
            ("GIT_CONFIG_GLOBAL", "/dev/null".to_owned()),
            ("GIT_TERMINAL_PROMPT", "0".to_owned()),
            ("HOME", git_directory.clone()),
            ("GIT_DIR", git_directory),
        ];
        env.extend(variables.map(|(name, value)| (name.to_owned(), value)));
        env.extend(self.files.map(|files| ("GIT_WORK_TREE".to_owned(), files.display().to_string())));
        Job {
            argv: ["git".to_owned()].into_iter().chain(self.arguments.iter().cloned()).collect(),
            env,
            stdin: std::mem::take(&mut self.stdin),
            directory: self.files.unwrap_or(self.git_directory).to_owned(),
            sandbox: None,
        }
    }

    fn refusal(&self, said: &str) -> ClientError {
        let is_final = REFUSALS.iter().any(|refusal| said.contains(refusal));
        self.failure(format!("failed: {}", quote(said, self.remote.map(Repository::token))), is_final)
    }

    fn failure(&self, what: String, is_final: bool) -> ClientError {
        let message = format!("git {} {what}.", self.arguments.first().map_or("", String::as_str));
        match is_final || self.remote.is_none() {
            true => ClientError::permanent(message),
            false => ClientError::transient(message, Duration::ZERO),
        }
    }
}

async fn finish(job: Job) -> ClientResult<Ending> {
    let mut running = sandbox::start_at(Priority::Server, job).await.map_err(|failure| match failure {
        StartError::NoProgram(_) => {
            ClientError::permanent("git is not installed on this server. Install version 2.32 or later.")
        }
        other => ClientError::permanent(other.to_string()),
    })?;
    let (mut out, mut err) = (Vec::new(), Vec::new());
    while out.len() <= MAX_OUTPUT_BYTES {
        match running.next().await {
            ProcessEvent::Stdout(bytes) => out.extend(bytes),
            ProcessEvent::Stderr(bytes) if err.len() < MAX_ERROR_BYTES => err.extend(bytes),
            ProcessEvent::Stderr(_) => {}
            ProcessEvent::Exited(Some(0)) => return Ok(Ending::Printed(out)),
            ProcessEvent::Exited(code) => {
                return Ok(Ending::Failed { code, said: String::from_utf8_lossy(&err).into_owned() });
            }
        }
    }
    Ok(Ending::PrintedTooMuch)
}
