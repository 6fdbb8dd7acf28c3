//! Noticing work that a command left in its own repository, where it is no part of the change.
//!
//! Git is not run there, since the repository's settings could name a program. Only the references are read, as small
//! plain files, and all that comes of them is a yes or a no.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::domain::git::is_commit;

const MAX_ENTRIES: usize = 1000;
const MAX_REFERENCE_BYTES: u64 = 1024;

/// Whether the repository has a stash or a branch with a commit that the command made and is not on. This blocks.
pub(super) fn has_work(repository: &Path) -> bool {
    let references = references(repository);
    let head = references.get(&repository.join("HEAD"));
    let current = match head.and_then(|head| head.strip_prefix("ref: ")) {
        Some(branch) => references.get(&repository.join(branch)),
        None => head,
    };
    // The commits that it was given are in the history, or in a pack.
    let is_new = |id: &str| {
        id.split_at_checked(2).is_some_and(|(folder, name)| {
            repository.join("objects").join(folder).join(name).symlink_metadata().is_ok()
        })
    };
    references.values().any(|id| Some(id) != current && is_commit(id) && is_new(id))
}

/// What `HEAD` and each file under `refs` hold. No link is followed.
fn references(repository: &Path) -> HashMap<PathBuf, String> {
    let entries = WalkDir::new(repository).follow_root_links(false).into_iter().filter_entry(|entry| {
        entry.depth() != 1 || entry.file_name() == "HEAD" || entry.file_name() == "refs"
    });
    let read = |entry: walkdir::DirEntry| {
        entry.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_REFERENCE_BYTES)?;
        let text = fs::read_to_string(entry.path()).ok()?;
        Some((entry.into_path(), text.trim_end().to_owned()))
    };
    entries.take(MAX_ENTRIES).flatten().filter_map(read).collect()
}
