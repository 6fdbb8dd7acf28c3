//! The master key as a file in the data directory, and the steps by which another takes its place.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::domain::secret::Secret;
use crate::domain::time::Timestamp;

const CURRENT: &str = "master.key";
/// The file of the next key. It exists from before the secrets are sealed with that key until it is the current one.
const NEXT: &str = "master.key.next";

/// The master key files of a data directory.
pub struct KeyFile<'a> {
    pub data_dir: &'a Path,
}

impl KeyFile<'_> {
    pub fn current(&self) -> anyhow::Result<Option<Secret>> {
        self.read(CURRENT)
    }

    pub fn next(&self) -> anyhow::Result<Option<Secret>> {
        self.read(NEXT)
    }

    pub(super) fn current_or_new(&self) -> anyhow::Result<Secret> {
        ensure!(
            self.next()?.is_none(),
            "a change of the master key was interrupted; run `sluicegate rotate-key` to finish it"
        );
        self.current()?.map_or_else(|| self.create(CURRENT, &Secret::generate("")), Ok)
    }

    /// Returns the next key, which is this one unless an interrupted rotation left its own.
    pub fn stage(&self, key: &Secret) -> anyhow::Result<Secret> {
        self.create(NEXT, key)
    }

    /// Makes the next key the current one. Earlier backups need the one it replaces, so that is kept; this says where.
    pub fn promote(&self, old: &Secret, now: Timestamp) -> anyhow::Result<PathBuf> {
        let kept = format!("{CURRENT}.until-{}", now.format("%Y%m%dT%H%M%S%.3fZ"));
        self.create(&kept, old)?;
        fs::rename(self.data_dir.join(NEXT), self.data_dir.join(CURRENT))?;
        File::open(self.data_dir)?.sync_all()?;
        Ok(self.data_dir.join(kept))
    }

    fn read(&self, name: &str) -> anyhow::Result<Option<Secret>> {
        let path = self.data_dir.join(name);
        match fs::read_to_string(&path) {
            Ok(key) => Ok(Some(Secret::new(key.trim()))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("could not read {}", path.display())),
        }
    }

    /// Written aside, readable by its owner only, then linked: of two writers, one key wins whole, and is returned.
    fn create(&self, name: &str, key: &Secret) -> anyhow::Result<Secret> {
        let path = self.data_dir.join(name);
        let mut draft = tempfile::NamedTempFile::new_in(self.data_dir)?;
        writeln!(draft, "{}", key.expose().trim())?;
        draft.as_file().sync_all()?;
        if let Err(error) = draft.persist_noclobber(&path) {
            ensure!(path.exists(), "could not write {}: {error}", path.display());
        }
        File::open(self.data_dir)?.sync_all()?;
        self.read(name)?.with_context(|| format!("{} has gone", path.display()))
    }
}
