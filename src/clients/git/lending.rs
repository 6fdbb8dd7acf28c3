//! The repository that a command finds in its working directory.
//!
//! It is made anew for each command and deleted after it, so nothing that one command puts there, such as a hook, can
//! run in the next. It has no remote, and reads its objects from the history.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{AUTHOR, Git, WorkTree, on_files, set_aside};
use crate::clients::prelude::*;
use crate::clients::sandbox::{GIT_HISTORY, Job, directories};

/// A copy of a change's files for one command. Dropping it deletes it.
pub struct ChangeCopy {
    /// The id of the git tree that it was made from.
    pub tree: String,
    directory: PathBuf,
}

impl Drop for ChangeCopy {
    fn drop(&mut self) {
        let directory = std::mem::take(&mut self.directory);
        // What cannot be deleted yet goes with the run's other files.
        tokio::task::spawn_blocking(move || directories::remove(&directory).ok());
    }
}

impl WorkTree {
    /// Gives a job that works in the checkout a repository, in which `branch` is at the checked-out commit and the
    /// run's change is not committed.
    pub async fn lend(&self, job: &mut Job, branch: &str, commit: &str) -> ClientResult<()> {
        let index = self.make_repository(job, branch, commit).await?.join("index");
        // The server's index knows which files are unchanged, so the first `git status` need not read them all.
        let (from, to) = (self.git_directory.join("index"), index.clone());
        on_files("The command's index could not be made", move || fs::copy(from, to)).await?;
        self.git(&["read-tree", "--reset", commit]).index(&index).run().await
    }

    /// Deletes whatever has become of the repository that was lent, and says whether work was set aside in it.
    pub async fn take_back(&self) -> ClientResult<bool> {
        let (files, repository) = (self.files.clone(), self.files.join(".git"));
        let remove = move || {
            // Git keeps no permissions of directories, and would leave out what it cannot read.
            directories::unlock(&files)?;
            let has_work = set_aside::has_work(&repository);
            directories::remove(&repository).map(|()| has_work)
        };
        on_files("The checkout cannot be read", remove).await
    }

    /// Makes a job work in a copy of `tree`, which is committed there on top of the checked-out commit.
    pub async fn copy(
        &self,
        job: &mut Job,
        branch: &str,
        tree: &str,
        at: Timestamp,
    ) -> ClientResult<ChangeCopy> {
        let copy = ChangeCopy { tree: tree.to_owned(), directory: self.beside("copy") };
        job.directory = copy.directory.clone();
        let commit = self.commit(tree, "The run's change\n", at).await?;
        let repository = self.make_repository(job, branch, &commit).await?;
        self.pack_into(&repository, format!("{commit}\n^HEAD\n")).await?;
        let git = Git::new(&self.git_directory, &["read-tree", "--reset", "-u", tree]);
        git.work_tree(&copy.directory).index(&repository.join("index")).run().await?;
        Ok(copy)
    }

    /// Makes all of the job's repository but its index, and returns its path.
    async fn make_repository(&self, job: &mut Job, branch: &str, commit: &str) -> ClientResult<PathBuf> {
        let objects = self.history.join("objects");
        let seen_at = match &mut job.sandbox {
            Some(sandbox) => {
                sandbox.git_history = Some(objects);
                PathBuf::from(GIT_HISTORY)
            }
            None => objects,
        };
        let (version, extensions) =
            if commit.len() == 64 { (1, "[extensions]\n\tobjectFormat = sha256\n") } else { (0, "") };
        let (name, email) = AUTHOR;
        let config = format!(
            "[core]\n\trepositoryFormatVersion = {version}\n\tbare = false\n{extensions}\
             [user]\n\tname = {name}\n\temail = {email}\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
        );
        let texts = [
            ("config", config),
            ("HEAD", format!("ref: refs/heads/{branch}\n")),
            ("packed-refs", format!("{commit} refs/heads/{branch}\n")),
            ("objects/info/alternates", format!("{}\n", seen_at.display())),
        ];
        let (repository, shallow) = (job.directory.join(".git"), self.history.join("shallow"));
        let make = move || write_repository(&repository, &texts, &shallow).map(|()| repository);
        on_files("The command's repository could not be made", make).await
    }
}

fn write_repository(repository: &Path, texts: &[(&str, String)], shallow: &Path) -> io::Result<()> {
    // An interrupted command may have left anything here, such as a link that must not be written through.
    directories::remove(repository)?;
    for folder in ["hooks", "info", "objects/info", "objects/pack", "refs/heads", "refs/tags"] {
        fs::create_dir_all(repository.join(folder))?;
    }
    if shallow.exists() {
        fs::copy(shallow, repository.join("shallow"))?;
    }
    texts.iter().try_for_each(|(name, text)| fs::write(repository.join(name), text))
}
