//! The files of failed runs, which are kept so that the runs can be resumed, and the sweep that bounds their age and size.
//!
//! Each server and each worker sweeps its own data directory. The run's row says whether its files are kept, and a sweep
//! changes that under the lock that a resume takes, so no run is resumed while its files are being deleted.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::clients::sandbox::directories::{self, DiskUsage};
use crate::domain::ids::RunId;
use crate::domain::problem::{Code, Result};
use crate::domain::resume::RunFiles;
use crate::domain::settings::Setting;
use crate::outbox::failed_runs;
use crate::policy::kept_files;
use crate::policy::settings::Settings;
use crate::state::{AppState, RUN_FOLDERS};
use crate::store::Conn;
use crate::store::ledger::runs::Run;

const SWEEP_EVERY: Duration = Duration::from_mins(1);
/// The directory of a run that is not in the ledger goes once the run is this old. A younger one suggests that the
/// server was started on the wrong database.
const FORGOTTEN_AFTER: Duration = Duration::from_hours(7 * 24);
/// The folder of the data directory that directories are moved to before they are deleted.
const TRASH: &str = "trash";

/// Marks a run that is failing as having files to keep, if it has any.
pub(super) async fn keep(app_state: &AppState, run: &mut Run) {
    for directory in app_state.directories_of(&run.id) {
        let has_files = match tokio::fs::read_dir(directory).await {
            Ok(mut entries) => matches!(entries.next_entry().await, Ok(Some(_))),
            Err(error) => error.kind() == ErrorKind::PermissionDenied,
        };
        if has_files {
            run.files = Some(RunFiles::Kept);
        }
    }
}

/// Deletes the files of ended runs, except those of failed runs that are young enough and fit.
pub struct FileSweeper {
    app_state: Arc<AppState>,
    /// The bytes of each failed run's files, by the run and the number of its resumes. They do not change until the next.
    sizes: HashMap<(RunId, i32), u64>,
}

impl FileSweeper {
    pub fn new(app_state: Arc<AppState>) -> Self {
        Self { app_state, sizes: HashMap::new() }
    }

    pub async fn work(mut self, mut stop: watch::Receiver<bool>) {
        let sweeping = async {
            loop {
                if let Err(problem) = self.sweep().await {
                    tracing::warn!(%problem, "the files of ended runs were not swept, which will be tried again");
                }
                tokio::time::sleep(SWEEP_EVERY).await;
            }
        };
        tokio::select! {
            () = sweeping => {}
            _ = stop.wait_for(|stop| *stop) => {}
        }
    }

    pub async fn sweep(&mut self) -> Result<()> {
        let (app_state, mut measured) = (self.app_state.clone(), std::mem::take(&mut self.sizes));
        let catalog = app_state.store.catalog(Duration::ZERO).await?;
        let megabytes = Settings::of(&catalog, None).number(Setting::FailedRunFilesMegabytes);
        let mut room = megabytes.map_or(u64::MAX, |most| u64::from(most) << 20);
        let now =
            app_state.clock.unconfirmed_leap().map_or(app_state.clock.now(), |leap| leap.from.min(leap.to));
        let (ended, forgotten) = self.ended_runs().await?;
        for run in ended {
            if kept_files::until(&catalog, &run).is_some_and(|until| now < until) {
                let (key, directories) = ((run.id.clone(), run.resumes), app_state.directories_of(&run.id));
                let size = match measured.remove(&key) {
                    Some(size) => size,
                    None => blocking(move || DiskUsage::of(&directories, u64::MAX).bytes).await?,
                };
                if let Some(left) = room.checked_sub(size) {
                    room = left;
                    self.sizes.insert(key, size);
                    continue;
                }
            }
            let shared = app_state.clone();
            app_state.store.write(move |conn| move_to_trash(conn, &shared, &run)).await?;
        }
        blocking(move || {
            forgotten.range(..RunId::floor(now - FORGOTTEN_AFTER)).for_each(|run| discard(&app_state, run));
            empty(&app_state.data_dir.join(TRASH));
        })
        .await
    }

    /// The ended runs that have a directory here, the latest to end first, and the runs that have one and are not in
    /// the ledger.
    async fn ended_runs(&self) -> Result<(Vec<Run>, BTreeSet<RunId>)> {
        let data_dir = self.app_state.data_dir.clone();
        let ids = blocking(move || {
            let entries = RUN_FOLDERS.iter().flat_map(|folder| fs::read_dir(data_dir.join(folder))).flatten();
            let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
            BTreeSet::<RunId>::from_iter(names.filter_map(|name| name.parse().ok()))
        });
        let ids = ids.await?;
        let find = move |conn: &mut Conn| {
            let (mut runs, mut forgotten) = (Vec::new(), ids.clone());
            for ids in Vec::from_iter(&ids).chunks(1000) {
                for run in Run::find_all(conn, ids)? {
                    forgotten.remove(&run.id);
                    runs.extend((!run.status.is_open()).then_some(run));
                }
            }
            runs.sort_by_key(|run| Reverse(run.finished_at));
            Ok((runs, forgotten))
        };
        self.app_state.store.read(find).await
    }
}

/// Leaves alone a run that has been resumed since it was read.
fn move_to_trash(conn: &mut Conn, app_state: &AppState, seen: &Run) -> Result<()> {
    let current = failed_runs::lock(conn, &seen.automation_id, &seen.id)?;
    let Some(mut run) = current.filter(|run| run.resumes == seen.resumes) else { return Ok(()) };
    run.files = run.files.map(|_| RunFiles::Deleted);
    run.save_failure(conn)?;
    discard(app_state, &run.id);
    Ok(())
}

fn discard(app_state: &AppState, run: &RunId) {
    let trash = app_state.data_dir.join(TRASH);
    for directory in app_state.directories_of(run).iter().filter(|directory| directory.exists()) {
        let place = trash.join(format!("{:016x}", rand::random::<u64>()));
        if let Err(error) = fs::create_dir_all(&trash).and_then(|()| directories::relocate(directory, &place))
        {
            tracing::warn!(%run, %error, "a directory of an ended run could not be removed");
        }
    }
}

fn empty(trash: &Path) {
    for entry in fs::read_dir(trash).into_iter().flatten().flatten() {
        if let Err(error) = directories::remove(&entry.path()) {
            tracing::warn!(path = %entry.path().display(), %error, "the files of an ended run could not be deleted");
        }
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Code::Internal.because(error.to_string()))
}
