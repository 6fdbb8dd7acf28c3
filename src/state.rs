//! The state that handlers and background loops share.

use std::path::PathBuf;
use std::sync::Arc;

use crate::clients::metrics::Metrics;
use crate::domain::public_url::PublicUrl;
use crate::domain::time::Clock;
use crate::store::Store;
use crate::store::vault::Vault;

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
}
