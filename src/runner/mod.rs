//! From decision to done. The runner meets the engine only in the database.

mod advance;
mod conclude;
mod finish;
mod fired;
mod queue;
mod standing;
mod steps;
mod streak;
#[cfg(feature = "temporal")]
pub mod temporal;
mod work;

use std::sync::Arc;

pub use self::advance::Progress;
use self::finish::Finished;
use self::fired::Room;
use self::standing::Standing;
use crate::clients::http::GuardedClient;
use crate::domain::problem::Problem;
use crate::policy::Instance;
use crate::store::Batches;
use crate::store::ledger::queue::Lease;

pub struct Runner {
    instance: Arc<Instance>,
    http: GuardedClient,
    loads: Batches<Lease, Result<Option<Standing>, Problem>>,
    finishes: Batches<Finished, bool>,
}

impl Runner {
    pub fn new(instance: Arc<Instance>) -> Self {
        let (shared, store) = (instance.clone(), instance.store.clone());
        let room = Arc::new(Room::new());
        let loads = Batches::start(move |leases| {
            let (instance, store, room) = (shared.clone(), shared.store.clone(), room.clone());
            async move { store.read(move |conn| Standing::load_all(conn, &instance, &room, &leases)).await }
        });
        let finishes = Batches::start(move |finished| {
            let store = store.clone();
            async move { store.write(move |conn| Ok(Finished::save_all(conn, &finished)?)).await }
        });
        Self { instance, http: GuardedClient::default(), loads, finishes }
    }
}
