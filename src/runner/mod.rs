//! From decision to done. The runner meets the engine only in the database.

mod advance;
mod conclude;
mod finish;
mod fired;
mod loading;
mod queue;
mod steps;
mod streak;
#[cfg(feature = "temporal")]
pub mod temporal;
mod work;

use std::sync::Arc;

pub use self::advance::Progress;
use self::finish::Finished;
use self::fired::Room;
use self::loading::Standing;
use crate::clients::http::GuardedClient;
use crate::domain::problem::Problem;
use crate::state::AppState;
use crate::store::Batches;
use crate::store::ledger::queue::Lease;

pub struct Runner {
    app_state: Arc<AppState>,
    http: GuardedClient,
    loads: Batches<Arc<Lease>, Result<Option<Standing>, Problem>>,
    finishes: Batches<Arc<Finished>, bool>,
}

impl Runner {
    pub fn new(app_state: Arc<AppState>) -> Self {
        let (shared, store) = (app_state.clone(), app_state.store.clone());
        let room = Arc::new(Room::new());
        let loads = Batches::start(move |leases| {
            let (app_state, store, room) = (shared.clone(), shared.store.clone(), room.clone());
            async move { store.read(move |conn| Standing::load_all(conn, &app_state, &room, &leases)).await }
        });
        let finishes = Batches::start(move |finished| {
            let store = store.clone();
            async move { store.write(move |conn| Ok(Finished::save_all(conn, &finished)?)).await }
        });
        Self { app_state, http: GuardedClient::default(), loads, finishes }
    }
}
