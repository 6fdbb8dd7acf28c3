//! From decision to done. The runner meets the engine only in the database.

mod advance;
mod carrying;
mod conclude;
mod ending;
mod events;
mod execution;
mod failed;
mod files;
mod finish;
mod gateway;
mod loading;
mod occurrence;
mod queue;
mod reserving;
mod responding;
mod retrying;
mod retrying_alert;
mod steps;
mod streak;
#[cfg(feature = "temporal")]
pub(crate) mod temporal;
mod transcript;
mod waking;

use std::sync::Arc;

pub use self::advance::Progress;
pub use self::files::FileSweeper;
use self::finish::FinishedRun;
use self::loading::{LoadRequest, LoadedRun};
use self::occurrence::PayloadLimiter;
use self::waking::Answers;
use crate::clients::http::GuardedClient;
use crate::domain::problem::Result;
use crate::state::AppState;
use crate::store::Batches;

/// Executes the steps of queued runs.
pub struct Runner {
    app_state: Arc<AppState>,
    http: GuardedClient,
    answers: Answers,
    loads: Batches<Arc<LoadRequest>, Result<Option<LoadedRun>>>,
    finishes: Batches<Arc<FinishedRun>, bool>,
}

impl Runner {
    pub fn new(app_state: Arc<AppState>) -> Self {
        let (shared, store) = (app_state.clone(), app_state.store.clone());
        let room = Arc::new(PayloadLimiter::new());
        let loads = Batches::start(move |requests| {
            let (app_state, store, room) = (shared.clone(), shared.store.clone(), room.clone());
            async move { store.read(move |conn| LoadedRun::load_all(conn, &app_state, &room, &requests)).await }
        });
        let finishes = Batches::start(move |finished| {
            let store = store.clone();
            async move { store.write(move |conn| Ok(FinishedRun::save_all(conn, &finished)?)).await }
        });
        Self { app_state, http: GuardedClient::default(), answers: Answers::default(), loads, finishes }
    }
}
