//! Reading what commands have left in the checkout into a git tree.
//!
//! This does what `git add --all` does, but measures the files before it stores any, and never lets git work in a
//! repository that a command made, whose settings could name a program.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::objects::new_blobs;
use super::{WorkTree, on_files};
use crate::clients::prelude::*;
use crate::domain::git::changes::{self, Candidate, ChangeSummary};

/// How many levels of repositories within repositories are read.
const MAX_NESTING: usize = 8;

/// The checkout's files as a git tree.
pub struct Snapshot {
    pub tree: String,
    pub summary: ChangeSummary,
}

impl WorkTree {
    /// Takes everything that `.gitignore` lets through, or as much of it as can be stored.
    pub async fn snapshot(&self) -> ClientResult<Snapshot> {
        let has_work_set_aside = self.take_back().await?;
        // Only a git that was killed can have left it.
        tokio::fs::remove_file(self.git_directory.join("index.lock")).await.ok();
        // A file that an earlier snapshot took may be ignored by now.
        self.git(&["read-tree", "--reset", "HEAD"]).run().await?;
        self.git(&["update-index", "-q", "--ignore-submodules", "--refresh"]).run().await?;

        let (edited, mut gone) = self.tracked_changes().await?;
        let (mut candidates, replaced) = self.measure(edited, true).await?;
        gone.extend(replaced);
        self.unstage(&gone).await?;
        let (new, repositories) = self.untracked().await?;
        let (new, unread) = self.measure(new, false).await?;
        let has_files = |folder: &&Vec<u8>| new.iter().any(|file| file.path.starts_with(folder));
        let nested_repository = repositories
            .iter()
            .find(has_files)
            .map(|folder| format!("{}.git", String::from_utf8_lossy(folder)));
        candidates.extend(new);

        let found = candidates.len() + unread.len();
        let taken = Vec::from_iter(changes::storable(candidates).into_iter().map(|file| file.path));
        self.git(&["update-index", "--add", "--replace", "-z", "--stdin"])
            .stdin(joined(&taken))
            .run()
            .await?;
        let tree = self.git(&["write-tree"]).line().await?;
        let changed = self.changes(&tree).await?;
        let sizes = self.sizes(&new_blobs(&changed)).await?;
        let summary = ChangeSummary {
            files: changed.len() as u32,
            bytes: sizes.iter().sum(),
            left_out: (found - taken.len()) as u32,
            nested_repository,
            has_work_set_aside,
            ..ChangeSummary::default()
        };
        Ok(Snapshot { tree, summary })
    }

    /// The commit's paths that hold something else, and those that hold nothing.
    async fn tracked_changes(&self) -> ClientResult<(Vec<Vec<u8>>, Vec<Vec<u8>>)> {
        let list = ["diff-files", "--name-status", "-z", "--no-renames", "--ignore-submodules=all"];
        let mut fields = split(&self.git(&list).bytes().await?).into_iter();
        let (mut edited, mut gone) = (Vec::new(), Vec::new());
        while let Some((status, path)) = fields.next().zip(fields.next()) {
            if status == b"D" { gone.push(path) } else { edited.push(path) }
        }
        Ok((edited, gone))
    }

    /// The new paths that are not ignored, and the folders among them that hold a repository.
    async fn untracked(&self) -> ClientResult<(Vec<Vec<u8>>, Vec<Vec<u8>>)> {
        let (mut repositories, mut stand_ins) = (Vec::new(), Vec::new());
        let name = format!("{:016x}", rand::random::<u64>());
        let mut levels = 0;
        let paths = loop {
            let paths =
                split(&self.git(&["ls-files", "-z", "--others", "--exclude-standard"]).bytes().await?);
            let folders = Vec::from_iter(paths.iter().filter(|path| path.ends_with(b"/")).cloned());
            if folders.is_empty() || levels == MAX_NESTING {
                break paths;
            }
            // Git lists a repository as one folder, unless the index has a path inside it.
            let inside =
                Vec::from_iter(folders.iter().map(|folder| [folder.as_slice(), name.as_bytes()].concat()));
            let entry = format!("100644 {}\t", self.head().await?);
            let entries = Vec::from_iter(inside.iter().map(|path| [entry.as_bytes(), path].concat()));
            self.git(&["update-index", "-z", "--index-info"]).stdin(joined(&entries)).run().await?;
            stand_ins.extend(inside);
            repositories.extend(folders);
            levels += 1;
        };
        self.unstage(&stand_ins).await?;
        Ok((paths, repositories))
    }

    async fn unstage(&self, paths: &[Vec<u8>]) -> ClientResult<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git(&["update-index", "--force-remove", "-z", "--stdin"]).stdin(joined(paths)).run().await
    }

    /// Returns the paths that are files or links, and then the others.
    async fn measure(
        &self,
        paths: Vec<Vec<u8>>,
        is_tracked: bool,
    ) -> ClientResult<(Vec<Candidate>, Vec<Vec<u8>>)> {
        let files = self.files.clone();
        let measure = move || {
            let (mut candidates, mut others) = (Vec::new(), Vec::new());
            for path in paths {
                match readable_size(&files.join(OsStr::from_bytes(&path))) {
                    Some(bytes) => candidates.push(Candidate { path, bytes, is_tracked }),
                    None => others.push(path),
                }
            }
            Ok((candidates, others))
        };
        on_files("The checkout cannot be read", measure).await
    }
}

/// The size of a file or a link. A file that its owner may not read is made readable.
fn readable_size(path: &Path) -> Option<u64> {
    let found = path.symlink_metadata().ok().filter(|found| found.is_file() || found.is_symlink())?;
    let mode = found.permissions().mode();
    if found.is_file() && mode & 0o400 == 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(mode | 0o400)).ok();
    }
    Some(found.len())
}

fn split(list: &[u8]) -> Vec<Vec<u8>> {
    list.split(|byte| *byte == 0).filter(|field| !field.is_empty()).map(<[u8]>::to_vec).collect()
}

fn joined(fields: &[Vec<u8>]) -> Vec<u8> {
    fields.iter().flat_map(|field| field.iter().copied().chain([0])).collect()
}
