//! The history that commands may read.
//!
//! It is a repository apart from the server's own and from the run's files, so it counts against no command's disk
//! limit, and a history that cannot be had fails nothing.

use std::fs;

use super::{Git, WorkTree, object_format, on_files};
use crate::clients::git_host::Repository;
use crate::clients::prelude::*;
use crate::clients::sandbox::directories::{self, DiskUsage};

/// The most that earlier commits may add to the checked-out one.
const MAX_MEGABYTES: u64 = 512;
const MEASURE_EVERY: Duration = Duration::from_millis(250);
/// The file that names the commit whose history is there. It is written last.
const HELD: &str = "sluicegate-commit";

impl WorkTree {
    pub async fn has_history_of(&self, commit: &str) -> bool {
        tokio::fs::read_to_string(self.history.join(HELD)).await.is_ok_and(|held| held == commit)
    }

    /// Makes the history hold `commit`, which is checked out, and nothing before it.
    pub async fn begin_history(&self, commit: &str) -> ClientResult<()> {
        self.seed_history(commit).await?;
        self.note_history(commit).await
    }

    /// Makes the history hold `depth` commits. If that takes too much time or space, or fails, it holds `commit` alone,
    /// and the inner error says why.
    pub async fn fetch_history(
        &self,
        repository: &Repository,
        commit: &str,
        depth: u32,
        time: Duration,
    ) -> ClientResult<Result<(), String>> {
        self.seed_history(commit).await?;
        let (url, depth) = (repository.clone_url(), format!("--depth={depth}"));
        // `--keep` stores one pack, which takes less space than loose objects and is quicker to measure.
        let fetch =
            ["fetch", "--quiet", "--keep", &depth, "--no-tags", "--no-recurse-submodules", &url, commit];
        let most = self.history_bytes().await + (MAX_MEGABYTES << 20);
        let outgrown = async {
            while self.history_bytes().await <= most {
                tokio::time::sleep(MEASURE_EVERY).await;
            }
        };
        let fetched = tokio::select! {
            fetched = Git::new(&self.history, &fetch).remote(repository).run() => {
                fetched.map_err(|error| error.message)
            }
            () = outgrown => Err(format!("It is over {MAX_MEGABYTES} MB.")),
            () = tokio::time::sleep(time) => Err(format!("Fetching it took over {} s.", time.as_secs())),
        };
        if fetched.is_err() {
            self.seed_history(commit).await?;
        }
        self.note_history(commit).await.map(|()| fetched)
    }

    /// Copies the commit from the server's repository, so that the host is asked only for what came before it.
    async fn seed_history(&self, commit: &str) -> ClientResult<()> {
        let (history, aside) = (self.history.clone(), self.beside("history"));
        let empty = move || {
            // A fetch that was cut short may still be writing.
            if history.exists() {
                directories::relocate(&history, &aside)?;
                directories::remove(&aside).ok();
            }
            fs::create_dir_all(&history)
        };
        on_files("The history's directory could not be made", empty).await?;
        Git::new(&self.history, &["init", "--quiet", "--bare", "--template=", object_format(commit)])
            .run()
            .await?;
        self.pack_into(&self.history, format!("{commit}\n")).await?;
        let (from, to) = (self.git_directory.join("shallow"), self.history.join("shallow"));
        let copy = move || if from.exists() { fs::copy(from, to).map(drop) } else { Ok(()) };
        on_files("The history could not be begun", copy).await?;
        Git::new(&self.history, &["update-ref", "refs/heads/checkout", commit]).run().await
    }

    async fn note_history(&self, commit: &str) -> ClientResult<()> {
        let (file, commit) = (self.history.join(HELD), commit.to_owned());
        on_files("The history could not be finished", move || fs::write(file, commit)).await
    }

    async fn history_bytes(&self) -> u64 {
        let history = self.history.clone();
        tokio::task::spawn_blocking(move || DiskUsage::of(&[history], u64::MAX).bytes)
            .await
            .unwrap_or_default()
    }
}
