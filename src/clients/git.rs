//! The `git` program, on a work tree that an agent may have written anything into.
//!
//! The git directory is elsewhere and no configuration is read but ours, so nothing in the tree can name a
//! program for git to run. The token is given to git alone, in its environment.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::TimeLimit;
use super::git_host::Repository;
use super::prelude::*;
use super::sandbox::{self, Job, Priority, ProcessEvent, StartError, directories};
use crate::domain::git::changes::FileChange;

const TIME_LIMIT: Duration = Duration::from_mins(10);
const MAX_OUTPUT_BYTES: usize = 8 << 20;
const AUTHOR: (&str, &str) = ("Sluicegate", "sluicegate@localhost");
/// What git prints when the host has refused for good. Any other failure of a fetch or a push may pass.
const REFUSALS: [&str; 6] = [
    "rejected]",
    "not our ref",
    "' not found",
    "Authentication failed",
    "could not read Username",
    "returned error: 403",
];
const SETTINGS: [(&str, &str); 8] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("http.followRedirects", "false"),
    ("protocol.allow", "never"),
    ("protocol.http.allow", "always"),
    ("protocol.https.allow", "always"),
];

/// A run's checkout, with its git directory kept apart from its files.
pub struct WorkTree {
    pub files: PathBuf,
    pub git_directory: PathBuf,
}

impl WorkTree {
    pub fn exists(&self) -> bool {
        self.git_directory.join("index").exists()
    }

    /// Replaces whatever is there with one commit, and none of its history.
    pub async fn check_out(&self, repository: &Repository, commit: &str) -> ClientResult<()> {
        for directory in [&self.git_directory, &self.files] {
            let directory = directory.clone();
            let make =
                move || directories::remove(&directory).and_then(|()| std::fs::create_dir_all(&directory));
            let made = tokio::task::spawn_blocking(make).await.unwrap_or_else(|error| Err(error.into()));
            made.map_err(|error| {
                ClientError::permanent(format!("The checkout's directory could not be made: {error}."))
            })?;
        }
        let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        self.local(&["init", "--quiet", "--template=", format]).await?;
        let url = repository.clone_url();
        self.remote(
            repository,
            &["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", &url, commit],
        )
        .await?;
        self.local(&["checkout", "--quiet", "--force", "--detach", commit]).await.map(drop)
    }

    /// Finds the first entry called `.git` in the tree. Git would read a repository there, with its hooks and settings.
    pub async fn find_nested_repository(&self) -> ClientResult<Option<PathBuf>> {
        let files = self.files.clone();
        let walk = move || {
            // Git keeps no permissions of directories, and would leave out what it cannot read.
            directories::unlock(&files).map_err(|error| error.to_string())?;
            for entry in walkdir::WalkDir::new(&files).min_depth(1) {
                let entry = entry.map_err(|error| error.to_string())?;
                if entry.file_name().eq_ignore_ascii_case(".git") {
                    return Ok(entry.path().strip_prefix(&files).ok().map(Path::to_owned));
                }
            }
            Ok(None)
        };
        let walked = tokio::task::spawn_blocking(walk).await.unwrap_or_else(|error| Err(error.to_string()));
        walked.map_err(|error| {
            ClientError::permanent(format!("The checkout cannot be read: {}.", quote(&error, None)))
        })
    }

    /// Stages every change that is not ignored, and returns them with the size of those files.
    pub async fn stage(&self) -> ClientResult<(Vec<FileChange>, u64)> {
        self.local(&["add", "--all"]).await?;
        let raw =
            ["diff-index", "--cached", "--raw", "-z", "--no-renames", "--ignore-submodules=none", "HEAD"];
        let changes = FileChange::list(&self.local(&raw).await?);
        let size = |change: &FileChange| {
            self.files.join(&change.path).symlink_metadata().map_or(0, |file| file.len())
        };
        let bytes = changes.iter().map(size).sum();
        Ok((changes, bytes))
    }

    /// The same staged files, message and time give the same commit.
    pub async fn commit(&self, message: &str, at: Timestamp) -> ClientResult<String> {
        let (tree, date) = (self.local(&["write-tree"]).await?, format!("@{} +0000", at.seconds()));
        let who = [("NAME", AUTHOR.0), ("EMAIL", AUTHOR.1), ("DATE", date.as_str())];
        let named = |role| who.map(|(what, value)| (format!("GIT_{role}_{what}"), value.to_owned()));
        let env = ["AUTHOR", "COMMITTER"].into_iter().flat_map(named).collect();
        let commit = self.git(&["commit-tree", "-p", "HEAD", tree.trim()], None, env, message).await?;
        Ok(commit.trim().to_owned())
    }

    /// Pushes without force, so the host accepts only a fast-forward or a new branch.
    pub async fn push(&self, repository: &Repository, commit: &str, branch: &str) -> ClientResult<()> {
        let (url, mapping) = (repository.clone_url(), format!("{commit}:refs/heads/{branch}"));
        self.remote(repository, &["push", "--quiet", &url, &mapping]).await.map(drop)
    }

    /// Makes a published commit the one that later changes are measured from.
    pub async fn move_to(&self, commit: &str) -> ClientResult<()> {
        self.local(&["update-ref", "--no-deref", "HEAD", commit]).await.map(drop)
    }

    async fn local(&self, arguments: &[&str]) -> ClientResult<String> {
        self.git(arguments, None, Vec::new(), "").await
    }

    async fn remote(&self, repository: &Repository, arguments: &[&str]) -> ClientResult<String> {
        self.git(arguments, Some(repository), Vec::new(), "").await
    }

    async fn git(
        &self,
        arguments: &[&str],
        remote: Option<&Repository>,
        mut env: Vec<(String, String)>,
        stdin: &str,
    ) -> ClientResult<String> {
        let basic =
            remote.map(|remote| STANDARD.encode(format!("x-access-token:{}", remote.token().expose())));
        let header = basic.map(|basic| format!("Authorization: Basic {basic}"));
        let settings: Vec<_> =
            SETTINGS.into_iter().chain(header.as_deref().map(|value| ("http.extraHeader", value))).collect();
        for (number, (key, value)) in settings.iter().enumerate() {
            env.push((format!("GIT_CONFIG_KEY_{number}"), (*key).to_owned()));
            env.push((format!("GIT_CONFIG_VALUE_{number}"), (*value).to_owned()));
        }
        let [git_directory, files] =
            [&self.git_directory, &self.files].map(|path| path.display().to_string());
        let variables = [
            ("GIT_CONFIG_COUNT", settings.len().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
            ("GIT_CONFIG_GLOBAL", "/dev/null".to_owned()),
            ("GIT_TERMINAL_PROMPT", "0".to_owned()),
            ("HOME", git_directory.clone()),
            ("GIT_DIR", git_directory),
            ("GIT_WORK_TREE", files),
        ];
        env.extend(variables.map(|(name, value)| (name.to_owned(), value)));
        let argv = ["git"].iter().chain(arguments).map(|word| (*word).to_owned()).collect();
        let job = Job { argv, env, stdin: stdin.into(), directory: self.files.clone(), sandbox: None };
        let verb = arguments.first().copied().unwrap_or_default();
        // Work on the files is not cut short by a step's limit, since git would leave its locks behind.
        let limit =
            if remote.is_some() { TimeLimit::or(TIME_LIMIT) } else { TimeLimit::from_now(TIME_LIMIT) };
        let failure = |message: String, is_final: bool| match is_final || remote.is_none() {
            true => ClientError::permanent(message),
            false => ClientError::transient(message, Duration::ZERO),
        };
        let slow = |_| failure(format!("git {verb} took over {}.", limit.in_words()), false);
        match tokio::time::timeout(limit.left(), finish(job)).await.map_err(slow)?? {
            Ok(output) => Ok(output),
            Err(said) => {
                let message = format!("git {verb} failed: {}.", quote(&said, remote.map(Repository::token)));
                Err(failure(message, REFUSALS.iter().any(|refusal| said.contains(refusal))))
            }
        }
    }
}

/// Runs git to its end, and returns its standard output on success or its standard error on failure.
async fn finish(job: Job) -> ClientResult<Result<String, String>> {
    let mut running = sandbox::start_at(Priority::Server, job).await.map_err(|failure| match failure {
        StartError::NoProgram(_) => {
            ClientError::permanent("git is not installed on this server. Install version 2.32 or later.")
        }
        other => ClientError::permanent(other.to_string()),
    })?;
    let (mut out, mut err) = (Vec::new(), Vec::new());
    while out.len() + err.len() <= MAX_OUTPUT_BYTES {
        match running.next().await {
            ProcessEvent::Stdout(bytes) => out.extend(bytes),
            ProcessEvent::Stderr(bytes) => err.extend(bytes),
            ProcessEvent::Exited(Some(0)) => return Ok(Ok(String::from_utf8_lossy(&out).into_owned())),
            ProcessEvent::Exited(_) => return Ok(Err(String::from_utf8_lossy(&err).into_owned())),
        }
    }
    Err(ClientError::permanent(format!("git printed more than {} MB.", MAX_OUTPUT_BYTES >> 20)))
}
