//! The files that an attempt at a contained command starts with, kept so that an interrupted attempt can be undone.
//!
//! Every function here blocks.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::clients::git::WorkTree;
use crate::clients::sandbox::directories;
use crate::store::ledger::runs::StartingFiles;

/// The most that is copied before an attempt, since every run pays for that and few are interrupted.
const MAX_COPY_BYTES: u64 = 256 << 20;
const MAX_COPY_ENTRIES: usize = 20_000;
/// Names the step and the attempt that are under way.
const MARK: &str = "mark";
const COPY: &str = "files";

/// A run's files during one attempt at one of its steps.
pub(super) struct AttemptFiles {
    pub tree: WorkTree,
    /// Holds the mark and the copy while the attempt lasts, where no sandbox sees them.
    pub folder: PathBuf,
    pub step: i32,
    pub attempt: i32,
}

/// What the database has of the files that an attempt in a checkout starts with.
pub(super) struct StoredFiles {
    /// The number of the stored change.
    pub number: i32,
    /// Whether that has every file that is not ignored.
    pub is_whole: bool,
    /// Whether the working directory holds nothing else.
    pub is_everything: bool,
}

impl AttemptFiles {
    /// Marks the attempt as under way, and copies the working directory unless that is empty.
    pub fn keep(&self) -> io::Result<StartingFiles> {
        let is_bare = !self.tree.exists() && fs::read_dir(&self.tree.files)?.next().is_none();
        self.begin(!is_bare)?;
        Ok(if is_bare { StartingFiles::Fresh } else { StartingFiles::Copied })
    }

    /// Does the same in a checkout, which needs the copy only for its ignored files and can do without it.
    pub fn keep_checkout(&self, stored: &StoredFiles) -> io::Result<StartingFiles> {
        self.begin(!stored.is_everything)
            .or_else(|error| if stored.is_whole { Ok(()) } else { Err(error) })?;
        Ok(StartingFiles::Stored(stored.number))
    }

    fn begin(&self, copies: bool) -> io::Result<()> {
        directories::remove(&self.folder)?;
        fs::create_dir_all(&self.folder)?;
        if copies {
            copy(&self.tree.files, &self.folder.join(COPY)).inspect_err(|_| {
                directories::remove(&self.folder).ok();
            })?;
        }
        fs::write(self.folder.join(MARK), format!("{} {}", self.step, self.attempt))
    }

    /// Puts the copy back, or else empties the working directory, and says whether it did the first. Fails with
    /// `NotFound` if only the copy would do and it is not here.
    pub fn restore(&self, starting: StartingFiles) -> io::Result<bool> {
        let WorkTree { files, git_directory, .. } = &self.tree;
        let has_copy = self.is_marked() && self.folder.join(COPY).exists();
        if starting == StartingFiles::Copied && !has_copy {
            return Err(io::ErrorKind::NotFound.into());
        }
        // It is moved and not emptied, because a server that has lost its lease may still be running the attempt in it.
        fs::create_dir_all(&self.folder)?;
        if files.exists() {
            directories::relocate(
                files,
                &self.folder.join(format!("undone-{:016x}", rand::random::<u64>())),
            )?;
        }
        if has_copy {
            directories::relocate(&self.folder.join(COPY), files)?;
        } else {
            // Without its git directory, a checkout is made again.
            directories::remove(git_directory).and_then(|()| fs::create_dir_all(files))?;
        }
        // What cannot be deleted yet goes with the run's other files.
        fs::remove_file(self.folder.join(MARK)).ok();
        directories::remove(&self.folder).ok();
        Ok(has_copy)
    }

    /// Leaves alone what a later attempt has kept, which it can on a shared volume.
    pub fn forget(&self) -> io::Result<()> {
        let is_over = self.mark().is_some_and(|(step, attempt)| step == self.step && attempt <= self.attempt);
        if is_over { directories::remove(&self.folder) } else { Ok(()) }
    }

    pub fn are_left_by_another_step(&self) -> bool {
        self.mark().is_some_and(|(step, _)| step != self.step)
    }

    fn is_marked(&self) -> bool {
        self.mark() == Some((self.step, self.attempt))
    }

    fn mark(&self) -> Option<(i32, i32)> {
        let text = fs::read_to_string(self.folder.join(MARK)).ok()?;
        let (step, attempt) = text.split_once(' ')?;
        Some((step.parse().ok()?, attempt.parse().ok()?))
    }
}

/// Copies a tree with its permissions and its files' times. Links are copied as links, and never followed.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let (mut found, mut bytes) = (Vec::new(), 0_u64);
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let metadata = entry.metadata()?;
        bytes = bytes.saturating_add(if metadata.is_file() { metadata.len() } else { 0 });
        if bytes > MAX_COPY_BYTES || found.len() > MAX_COPY_ENTRIES {
            return Err(io::Error::other("there is too much to copy"));
        }
        let place = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        found.push((entry.into_path(), place, metadata));
    }
    for (source, place, metadata) in &found {
        if metadata.is_dir() {
            fs::create_dir_all(place)?;
        } else if metadata.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(source)?, place)?;
        } else if metadata.is_file() {
            fs::copy(source, place)?;
            File::open(place)?.set_modified(metadata.modified()?)?;
        } else {
            return Err(io::Error::other("one of them is a pipe or a socket"));
        }
    }
    // A directory can be read-only, so it gets its permissions after all that is inside it.
    let mut folders = found.iter().rev().filter(|(.., metadata)| metadata.is_dir());
    folders.try_for_each(|(_, place, metadata)| fs::set_permissions(place, metadata.permissions()))
}
