//! `sluicegate rotate-key`. Wherever it is interrupted, running it again finishes it.

use anyhow::{Context, ensure};

use super::backup::{existing, lock_exclusively, master_key, warn_of_unreadable};
use crate::app::Storage;
use crate::domain::secret::Secret;
use crate::domain::time::Clock;
use crate::store::key_file::KeyFile;
use crate::store::sealed::KeyRotation;
use crate::store::vault::Vault;

pub(super) fn rotate_key(storage: &Storage, given: Option<Secret>) -> anyhow::Result<()> {
    let (location, old_key, now) = (existing(storage)?, master_key(storage)?, Clock::system().now());
    let _lock = lock_exclusively(storage)?;
    let file = storage.master_key.is_none().then_some(KeyFile { data_dir: &storage.data_dir });
    let new_key = match &file {
        Some(file) => file.next()?.or(given.clone()).unwrap_or_else(|| Secret::generate("")),
        None => given.clone().context(
            "the key is in SLUICEGATE_MASTER_KEY, so give the one that replaces it in SLUICEGATE_NEW_MASTER_KEY",
        )?,
    };
    let is_new_key = |key: &Secret| key.expose().trim() == new_key.expose().trim();
    ensure!(!is_new_key(&old_key), "the new master key is the same as the old one");
    ensure!(
        given.as_ref().is_none_or(is_new_key),
        "an interrupted change to another key must be finished first; run this without SLUICEGATE_NEW_MASTER_KEY"
    );
    let (old, new) = (Vault::with_key(&old_key)?, Vault::with_key(&new_key)?);

    let rotation = KeyRotation::begin(&location, &[&old, &new])?;
    // The new key is on disk before anything depends on it.
    if let Some(file) = &file {
        ensure!(is_new_key(&file.stage(&new_key)?), "another rotation has begun in this directory");
    }
    let secrets = rotation.reseal(&old, &new, now)?;
    let kept = file.map(|file| file.promote(&old_key, now)).transpose()?;

    println!("Sealed {} secrets under the new master key. Everyone has to sign in again.", secrets.opened);
    warn_of_unreadable(&secrets);
    match kept {
        Some(kept) => println!(
            "Copy the new master.key to every replica and to safe keeping. Earlier backups need the old key, \
             which is now {}.",
            kept.display()
        ),
        None => {
            println!("Set SLUICEGATE_MASTER_KEY to it on every server. Earlier backups need the old key.")
        }
    }
    Ok(())
}
