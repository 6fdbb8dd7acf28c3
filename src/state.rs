//! The state that handlers and background loops share.

use std::path::PathBuf;
use std::sync::Arc;

use crate::clients::metrics::Metrics;
use crate::domain::ids::RunId;
use crate::domain::public_url::PublicUrl;
use crate::domain::time::Clock;
use crate::store::Store;
use crate::store::vault::Vault;

/// The folders of the data directory that have a directory for each run.
pub const RUN_FOLDERS: [&str; 2] = ["runs", "checkouts"];

/// What every handler and background loop shares. A server makes one at start.
pub struct AppState {
    pub store: Store,
    pub clock: Clock,
    pub vault: Vault,
    pub metrics: Arc<Metrics>,
    pub public_url: PublicUrl,
    /// An absolute path. Workspaces and the directories of runs are below it.
    pub data_dir: PathBuf,
}

impl AppState {
    pub fn url(&self, path: impl std::fmt::Display) -> String {
        format!("{}{path}", self.public_url)
    }

    /// Where a run's commands work when they have no workspace.
    pub fn run_directory(&self, run: &RunId) -> PathBuf {
        let [directory, _] = self.directories_of(run);
        directory
    }

    /// Holds what commands must not see of a run's checkout.
    pub fn checkout_directory(&self, run: &RunId) -> PathBuf {
        let [_, directory] = self.directories_of(run);
        directory
    }

    pub fn directories_of(&self, run: &RunId) -> [PathBuf; 2] {
        RUN_FOLDERS.map(|folder| self.data_dir.join(folder).join(run.as_str()))
    }
}
