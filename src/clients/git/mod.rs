//! The server's own repository of a run's checkout, whose files an agent may have written anything into.
//!
//! The git directory is outside those files, and no command sees it. A command gets a repository of its own, which the
//! server makes and deletes, and in which it never runs git.

mod history;
mod lending;
mod objects;
mod program;
mod set_aside;
mod snapshot;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use self::lending::ChangeCopy;
pub use self::objects::Mask;
use self::program::Git;
use super::git_host::Repository;
use super::prelude::*;
use super::sandbox::directories;

const AUTHOR: (&str, &str) = ("Sluicegate", "sluicegate@localhost");
/// The file of the git directory that says what the work tree holds.
const MARK: &str = "sluicegate-mark";

/// A run's checkout, with its git directory kept apart from its files.
#[derive(Clone)]
pub struct WorkTree {
    pub files: PathBuf,
    pub git_directory: PathBuf,
    /// A second repository, with the history that commands may read. Nothing is ever published from it.
    pub history: PathBuf,
}

impl WorkTree {
    pub fn exists(&self) -> bool {
        self.git_directory.join("index").exists() && self.files.exists()
    }

    /// What was last given to `set_mark`. It is empty after `check_out`.
    pub async fn mark(&self) -> Option<String> {
        tokio::fs::read_to_string(self.git_directory.join(MARK)).await.ok()
    }

    pub async fn set_mark(&self, mark: String) -> ClientResult<()> {
        let file = self.git_directory.join(MARK);
        on_files("The checkout could not be marked", move || fs::write(file, mark)).await
    }

    /// Replaces whatever is there with one commit, and none of its history.
    pub async fn check_out(&self, repository: &Repository, commit: &str) -> ClientResult<()> {
        let tree = self.clone();
        on_files("The checkout's directory could not be made", move || tree.start_afresh()).await?;
        self.git(&["init", "--quiet", "--template=", object_format(commit)]).run().await?;
        let url = repository.clone_url();
        let fetch = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", &url, commit];
        self.git(&fetch).remote(repository).run().await?;
        self.git(&["checkout", "--quiet", "--force", "--detach", commit]).run().await
    }

    fn start_afresh(&self) -> io::Result<()> {
        directories::remove(&self.git_directory)?;
        fs::create_dir_all(self.git_directory.join("info"))?;
        fs::write(self.git_directory.join(MARK), "")?;
        // Otherwise a `.gitattributes` in the change could make its diff unreadable.
        fs::write(self.git_directory.join("info/attributes"), "* !diff\n")?;
        if self.files.exists() {
            // They are moved first, because a server that has lost its lease may still be running a command in them.
            let aside = self.beside("replaced");
            match directories::relocate(&self.files, &aside) {
                // What cannot be deleted yet goes with the run's other files.
                Ok(()) => directories::remove(&aside).unwrap_or_default(),
                Err(_) => directories::remove(&self.files)?,
            }
        }
        fs::create_dir_all(&self.files)
    }

    /// The id of the commit that changes are measured from.
    pub async fn head(&self) -> ClientResult<String> {
        self.git(&["rev-parse", "HEAD"]).line().await
    }

    /// The id of that commit's tree.
    pub async fn head_tree(&self) -> ClientResult<String> {
        self.git(&["rev-parse", "HEAD^{tree}"]).line().await
    }

    /// The same tree, message and time give the same commit, on any server.
    pub async fn commit(&self, tree: &str, message: &str, at: Timestamp) -> ClientResult<String> {
        let date = format!("@{} +0000", at.seconds());
        let mut git = self.git(&["commit-tree", "-p", "HEAD", tree]).stdin(message);
        for role in ["AUTHOR", "COMMITTER"] {
            for (what, value) in [("NAME", AUTHOR.0), ("EMAIL", AUTHOR.1), ("DATE", date.as_str())] {
                git = git.variable(&format!("GIT_{role}_{what}"), value);
            }
        }
        git.line().await
    }

    /// Pushes without force, so the host accepts only a fast-forward or a new branch.
    pub async fn push(&self, repository: &Repository, commit: &str, branch: &str) -> ClientResult<()> {
        let (url, mapping) = (repository.clone_url(), format!("{commit}:refs/heads/{branch}"));
        self.git(&["push", "--quiet", &url, &mapping]).remote(repository).run().await
    }

    /// Makes a published commit the one that later changes are measured from.
    pub async fn move_to(&self, commit: &str) -> ClientResult<()> {
        self.git(&["update-ref", "--no-deref", "HEAD", commit]).run().await
    }

    fn git(&self, arguments: &[&str]) -> Git<'_> {
        Git::new(&self.git_directory, arguments).work_tree(&self.files)
    }

    /// A new path next to the git directory.
    fn beside(&self, purpose: &str) -> PathBuf {
        self.git_directory.with_file_name(format!("{purpose}-{:016x}", rand::random::<u64>()))
    }

    /// Writes the objects that `revisions` name into another repository, as files of its own.
    async fn pack_into(&self, git_directory: &Path, revisions: String) -> ClientResult<()> {
        let prefix = git_directory.join("objects/pack/pack").display().to_string();
        self.git(&["pack-objects", "--quiet", "--revs", &prefix]).stdin(revisions).run().await
    }
}

fn object_format(id: &str) -> &'static str {
    if id.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" }
}

/// Does work that blocks. `what` begins the message if it fails.
async fn on_files<T: Send + 'static>(
    what: &str,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> ClientResult<T> {
    let done = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
    done.map_err(|error| ClientError::permanent(format!("{what}: {}.", quote(&error.to_string(), None))))
}
