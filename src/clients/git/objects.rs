//! A change as git's objects: which files it touches, their contents, its patch, and a pack that makes it again.
//!
//! Each function takes the id of the change's tree, and compares that with the checked-out commit.

use std::collections::HashMap;
use std::sync::Arc;

use super::{WorkTree, on_files};
use crate::clients::prelude::*;
use crate::domain::git::changes::FileChange;
use crate::domain::leaks::ChangedFile;

/// The most that is read of what the changed files held before.
const MAX_EARLIER_BYTES: u64 = 64 << 20;

/// Returns its argument with the run's secrets masked.
pub type Mask = Arc<dyn Fn(&[u8]) -> Vec<u8> + Send + Sync>;

/// A change as people may see it.
pub struct Patch {
    pub files: Vec<FileChange>,
    /// What `git apply` takes. It is `None` if it would be too long.
    pub text: Option<Vec<u8>>,
    /// Whether a secret was masked in it.
    pub is_masked: bool,
}

impl WorkTree {
    pub async fn changes(&self, tree: &str) -> ClientResult<Vec<FileChange>> {
        let list =
            ["diff-tree", "-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none", "HEAD", tree];
        Ok(FileChange::list(&self.git(&list).bytes().await?))
    }

    /// Every changed file's bytes, exactly as they are committed. `before` is left empty if it is very large.
    pub async fn contents(&self, tree: &str) -> ClientResult<Vec<ChangedFile>> {
        let changes = self.changes(tree).await?;
        let earlier = Vec::from_iter(changes.iter().filter_map(|change| change.before.blob()));
        let (mut room, mut fitting) = (MAX_EARLIER_BYTES, Vec::new());
        for (id, size) in earlier.iter().zip(self.sizes(&earlier).await?) {
            if let Some(left) = room.checked_sub(size) {
                room = left;
                fitting.push(*id);
            }
        }
        let before = self.blobs(fitting).await?;
        let after = self.blobs(new_blobs(&changes)).await?;
        let contents = |change: &FileChange| ChangedFile {
            path: change.path(),
            before: before.get(&change.before.id).cloned().unwrap_or_default(),
            after: after.get(&change.after.id).cloned().unwrap_or_default(),
        };
        Ok(changes.iter().map(contents).collect())
    }

    /// Whether any file of the checked-out commit has these bytes, which must be one line.
    pub async fn base_holds(&self, line: &[u8]) -> ClientResult<bool> {
        self.git(&["grep", "--quiet", "--fixed-strings", "--text", "-f", "-", "HEAD"])
            .stdin(line)
            .answer()
            .await
    }

    /// The objects that the tree has and the checked-out commit lacks.
    pub async fn pack(&self, tree: &str) -> ClientResult<Vec<u8>> {
        let revisions = format!("{tree}\n^HEAD^{{tree}}\n");
        self.git(&["pack-objects", "--quiet", "--revs", "--stdout"]).stdin(revisions).bytes().await
    }

    /// Turns a fresh checkout's files into those of the tree, given what `pack` returned for it.
    pub async fn unpack(&self, pack: Vec<u8>, tree: &str) -> ClientResult<()> {
        self.git(&["index-pack", "--stdin"]).stdin(pack).run().await?;
        self.git(&["read-tree", "--reset", "-u", tree]).run().await
    }

    pub async fn patch(&self, tree: &str, mask: &Mask) -> ClientResult<Patch> {
        // A patch holds binary files compressed, so the files are masked before it is made.
        let shown = self.masked_tree(tree, mask).await?;
        let files = self.changes(&shown).await?;
        let diff = ["diff-tree", "-r", "--patch", "--binary", "--full-index", "--no-renames"];
        let diff = [&diff[..], &["--ignore-submodules=none", "HEAD", &shown]].concat();
        let whole = self.git(&diff).bytes_unless_too_many().await?;
        // That leaves the lines that were removed, and those around a change.
        let mask = mask.clone();
        let mask_rest = move || {
            let text = whole.as_deref().map(|whole| mask(whole));
            Ok((text != whole, text))
        };
        let (differs, text) = on_files("The patch could not be masked", mask_rest).await?;
        Ok(Patch { files, text, is_masked: differs || shown != tree })
    }

    /// The tree with secrets masked in the changed files and in their names.
    async fn masked_tree(&self, tree: &str, mask: &Mask) -> ClientResult<String> {
        let (changes, mask) = (self.changes(tree).await?, mask.clone());
        let blobs = self.blobs(new_blobs(&changes)).await?;
        let find = move || {
            let masked = |change: FileChange| {
                let blob = blobs.get(&change.after.id)?;
                let (name, content) = (mask(&change.name), mask(blob));
                (name != change.name || content != *blob).then_some((change, name, content))
            };
            Ok(Vec::from_iter(changes.into_iter().filter_map(masked)))
        };
        let mut entries = Vec::new();
        for (change, name, content) in on_files("The change could not be masked", find).await? {
            let id =
                self.git(&["hash-object", "-w", "--no-filters", "--stdin"]).stdin(content).line().await?;
            // A mode of 0 takes a path out.
            for (mode, path) in [("0", &change.name), (change.after.mode.as_str(), &name)] {
                entries.extend([format!("{mode} {id}\t").as_bytes(), path, b"\0"].concat());
            }
        }
        if entries.is_empty() {
            return Ok(tree.to_owned());
        }
        let index = self.beside("index");
        self.git(&["read-tree", tree]).index(&index).run().await?;
        self.git(&["update-index", "-z", "--index-info"]).index(&index).stdin(entries).run().await?;
        let masked = self.git(&["write-tree"]).index(&index).line().await;
        tokio::fs::remove_file(index).await.ok();
        masked
    }

    /// In the order of `ids`.
    pub(super) async fn sizes(&self, ids: &[&str]) -> ClientResult<Vec<u64>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let sizes = self
            .git(&["cat-file", "--batch-check=%(objectsize)"])
            .stdin(ids.join("\n") + "\n")
            .line()
            .await?;
        sizes.lines().map(|size| size.parse().map_err(|_| missing_object())).collect()
    }

    async fn blobs(&self, ids: Vec<&str>) -> ClientResult<HashMap<String, Vec<u8>>> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let printed =
            self.git(&["cat-file", "--batch=%(objectsize)"]).stdin(ids.join("\n") + "\n").bytes().await?;
        let (mut rest, mut blobs) = (printed.as_slice(), HashMap::new());
        for id in ids {
            let (blob, after) = next_blob(rest).ok_or_else(missing_object)?;
            blobs.insert(id.to_owned(), blob.to_vec());
            rest = after;
        }
        Ok(blobs)
    }
}

/// The ids of what the changed files hold now.
pub(super) fn new_blobs(changes: &[FileChange]) -> Vec<&str> {
    changes.iter().filter_map(|change| change.after.blob()).collect()
}

/// Reads a line with a size, that many bytes and a line's end. Also returns what follows.
fn next_blob(printed: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = printed.iter().position(|byte| *byte == b'\n')?;
    let size = str::from_utf8(&printed[..end]).ok()?.parse().ok()?;
    let (blob, rest) = printed[end + 1..].split_at_checked(size)?;
    Some((blob, rest.get(1..)?))
}

fn missing_object() -> ClientError {
    ClientError::permanent("The checkout's repository lacks one of its files.")
}
