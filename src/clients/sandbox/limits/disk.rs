//! How much disk a sandbox holds, in its working directory and its `/tmp`.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Confinement, bytes, longest_file};
use crate::clients::sandbox::StartError;
use crate::clients::sandbox::directories::{self, DiskUsage};

/// What a command may add to a run's directory that earlier steps have filled, so that an `onFailure` step can work.
const ROOM_WHEN_FULL: u64 = 1 << 20;
/// The free space that is kept for the database.
const RESERVE: u64 = 512 << 20;

pub struct DiskAllowance {
    /// The working directory and `/tmp`.
    roots: [PathBuf; 2],
    limit: u64,
    /// The most that the two may hold.
    pub most: u64,
    /// The length at which the kernel stops a file, unless one was that long before the command started.
    stopped_length: Option<u64>,
    free_at_start: FreeSpace,
}

/// The free bytes on the file systems of the working directory and `/tmp`. Unlike a walk, they cost nothing to read.
#[derive(Clone, Copy)]
pub struct FreeSpace([Option<u64>; 2]);

impl FreeSpace {
    fn at(roots: &[PathBuf; 2]) -> Self {
        Self(roots.each_ref().map(|root| {
            rustix::fs::statvfs(root).ok().map(|space| space.f_bavail.saturating_mul(space.f_frsize))
        }))
    }

    /// For each file system, what is free and what it has lost.
    fn since(self, earlier: Self) -> impl Iterator<Item = (u64, u64)> {
        self.0.into_iter().zip(earlier.0).filter_map(|(now, then)| Some((now?, then?.saturating_sub(now?))))
    }

    pub fn has_lost(self, earlier: Self, bytes: u64) -> bool {
        self.since(earlier).any(|(_, lost)| lost > bytes)
    }
}

impl DiskAllowance {
    pub fn prepare(confinement: &Confinement, directory: PathBuf) -> Result<Self, StartError> {
        let limit = bytes(confinement.limits.disk_mb);
        let found = DiskUsage::of(&[&directory], if confinement.is_lasting { limit } else { u64::MAX });
        // If it could start, each run would add a little before it was stopped, without end.
        if confinement.is_lasting && found.bytes > limit {
            return Err(StartError::WorkspaceFull(confinement.limits.disk_mb));
        }
        let most = if found.bytes > limit { found.bytes + ROOM_WHEN_FULL } else { limit };
        let stopped_length = Some(longest_file(confinement.limits)).filter(|length| found.longest < *length);

        let parent = confinement.tmp_parent.clone().unwrap_or_else(std::env::temp_dir);
        let made = fs::create_dir_all(&parent)
            .and_then(|()| tempfile::Builder::new().prefix("tmp-").tempdir_in(parent.canonicalize()?));
        let tmp = made.map_err(|cause| StartError::Path { path: parent, cause })?.keep();
        let roots = [directory, tmp];
        Ok(Self { free_at_start: FreeSpace::at(&roots), roots, limit, most, stopped_length })
    }

    pub fn tmp(&self) -> &Path {
        &self.roots[1]
    }

    /// The quick count can meet a small file again after it was moved, so it never decides that there is too much.
    pub fn measure(&self, deleted: u64) -> DiskUsage {
        let quick = DiskUsage::of(&self.roots, self.most);
        if quick.bytes.saturating_add(deleted) > self.most {
            DiskUsage::exactly(&self.roots, self.most)
        } else {
            quick
        }
    }

    /// `deleted` is the size of the files that are deleted and still open.
    pub fn is_exceeded(&self, usage: &DiskUsage, deleted: u64) -> bool {
        usage.bytes.saturating_add(deleted) > self.most
            || self.stopped_length.is_some_and(|length| usage.longest >= length)
    }

    pub fn free_space(&self) -> FreeSpace {
        FreeSpace::at(&self.roots)
    }

    /// Whether the disk is about to fill up, perhaps with something of this command's that no walk finds.
    pub fn is_nearly_full(&self) -> bool {
        self.free_space().since(self.free_at_start).any(|(free, lost)| free < RESERVE && lost > self.limit)
    }
}

impl Drop for DiskAllowance {
    fn drop(&mut self) {
        if let Err(error) = directories::remove(self.tmp()) {
            tracing::warn!(path = %self.tmp().display(), %error, "a command's /tmp could not be deleted");
        }
    }
}
