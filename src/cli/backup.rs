//! `sluicegate backup`, `sluicegate restore` and `sluicegate move-to-postgres`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;

use crate::app::Storage;
use crate::domain::secret::Secret;
use crate::domain::time::Clock;
use crate::store::Location;
use crate::store::backup;
use crate::store::key_file::KeyFile;
use crate::store::sealed::KeyCheck;
use crate::store::vault::Vault;

#[derive(Args)]
pub(super) struct BackupFile {
    /// The backup, which does not hold the master key
    file: PathBuf,
}

impl BackupFile {
    pub(super) fn write(self, storage: &Storage) -> anyhow::Result<()> {
        let (location, shown) = (existing(storage)?, self.file.display());
        ensure!(!self.file.exists(), "{shown} already exists; give the backup another name");
        // The file is renamed only when it is complete and on disk, so a file of that name is always a backup.
        let directory =
            self.file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let draft = tempfile::Builder::new().prefix(".sluicegate-backup-").tempfile_in(directory);
        let draft = draft.with_context(|| format!("could not write in {}", directory.display()))?;
        let contents = backup::write(&location, draft.as_file(), Clock::system().now())?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&self.file).with_context(|| format!("could not write {shown}"))?;
        File::open(directory)?.sync_all()?;
        println!("Wrote {} rows to {shown}, as of {}.", contents.rows(), contents.taken_at.in_words());
        println!("The master key is not in it, and restoring needs it. Keep a copy somewhere else.");
        Ok(())
    }

    pub(super) fn restore(self, storage: &Storage) -> anyhow::Result<()> {
        let file =
            File::open(&self.file).with_context(|| format!("could not read {}", self.file.display()))?;
        let vault = Vault::with_key(&master_key(storage)?)?;
        let _lock = lock_exclusively(storage)?;
        let backup::RestoreReport { contents, secrets } =
            backup::restore(&storage.location()?, file, &vault)?;
        println!("Restored {} rows, as of {}.", contents.rows(), contents.taken_at.in_words());
        warn_of_unreadable(&secrets);
        println!("Runs that were open then go on at the next start. `sluicegate pause` holds them first.");
        Ok(())
    }
}

pub(super) fn move_to_postgres(storage: &Storage) -> anyhow::Result<()> {
    ensure!(storage.database_url.is_some(), "give the PostgreSQL database to move to as --database-url");
    let embedded = Storage { database_url: None, ..storage.clone() };
    let (from, into) = (existing(&embedded)?, storage.location()?);
    let vault = Vault::with_key(&master_key(storage)?)?;
    let _lock = lock_exclusively(&embedded)?;
    let moved = backup::copy(&from, &into, &vault, Clock::system().now())?;
    println!("Moved {} rows. Start the server with the same --database-url.", moved.contents.rows());
    warn_of_unreadable(&moved.secrets);
    // A server started without the URL would otherwise run the open runs a second time.
    if let Location::Sqlite(file) = from {
        let aside = file.with_added_extension("moved");
        fs::rename(&file, &aside).with_context(|| format!("could not set {} aside", file.display()))?;
        println!("The SQLite database is now {}, and can be deleted.", aside.display());
    }
    Ok(())
}

/// Returns the database's location, or fails if there is none: opening it in the wrong directory would create one.
pub(super) fn existing(storage: &Storage) -> anyhow::Result<Location> {
    ensure!(
        storage.exists(),
        "there is no database in {}; give the server's --data-dir or --database-url",
        storage.data_dir.display()
    );
    storage.location()
}

/// Locks servers and workers out of an SQLite database. For PostgreSQL the store checks through its connection.
pub(super) fn lock_exclusively(storage: &Storage) -> anyhow::Result<Option<[File; 2]>> {
    if storage.database_url.is_some() {
        return Ok(None);
    }
    let server = storage.lock().context("this needs the data directory to itself; stop the server first")?;
    let workers = storage
        .lock_out_workers()
        .context("this needs the data directory to itself; stop the workers first")?;
    Ok(Some([server, workers]))
}

/// Reads the master key. It never creates one, because a new key could not open what is stored.
pub(super) fn master_key(storage: &Storage) -> anyhow::Result<Secret> {
    let key = match &storage.master_key {
        Some(given) => Some(given.clone()),
        None => KeyFile { data_dir: &storage.data_dir }.current()?,
    };
    key.with_context(|| {
        let directory = storage.data_dir.display();
        format!("there is no master key; copy master.key into {directory} or set SLUICEGATE_MASTER_KEY")
    })
}

pub(super) fn warn_of_unreadable(secrets: &KeyCheck) {
    for place in &secrets.closed {
        eprintln!("warning: {place} is sealed with another master key; set that secret again");
    }
}
