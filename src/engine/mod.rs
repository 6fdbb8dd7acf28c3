//! From delivery to decision.
//!
//! A request's own thread does the costly, pure part: verify, decode, match, build the run's inputs. That
//! yields a `Plan`. Plans then commit in groups, where only the guards are left to apply.

mod asking;
pub mod backtest;
pub mod calls;
mod candidate;
mod causes;
mod commit;
mod groups;
mod holding;
mod lookups;
mod place;
mod plan;
pub mod pollers;
pub mod receivers;
pub mod recording;
mod redelivery;
mod refusals;
mod replay;
mod retention;
mod shadows;
mod silence;
mod suppression;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};

pub use self::commit::{Decided, Receipt};
use self::groups::Submission;
use self::lookups::GateRounds;
pub use self::place::Place;
use self::plan::Plan;
pub use self::plan::selected;
use self::refusals::Refusals;
pub use self::replay::Replay;
pub use self::shadows::shadowing;
pub use self::silence::silent_since;
use crate::domain::problem::{Code, Problem};
use crate::state::AppState;
use crate::store::catalog::Catalog;
use crate::web::rate::Rates;

const QUEUE_LENGTH: usize = 2048;
/// After this the sender is told to try again, though its delivery may still be stored.
const COMMIT_WAIT: Duration = Duration::from_secs(15);

/// Makes a plan. It is called again inside the transaction if configuration changed while the plan waited.
type Planner = Arc<dyn Fn(&Catalog) -> Result<Plan, Problem> + Send + Sync>;

pub struct Engine {
    pub app_state: Arc<AppState>,
    pub rates: Rates,
    refusals: Refusals,
    gate_rounds: GateRounds,
    releasing: Mutex<()>,
    submissions: mpsc::Sender<Submission>,
}

impl Engine {
    /// Starts the task that commits plans; it ends when the engine is dropped.
    pub fn start(app_state: Arc<AppState>) -> Self {
        let (submissions, waiting) = mpsc::channel(QUEUE_LENGTH);
        tokio::spawn(groups::commit_all(app_state.clone(), waiting));
        Self {
            rates: Rates::new(app_state.clock.clone()),
            refusals: Refusals::default(),
            gate_rounds: GateRounds::default(),
            releasing: Mutex::default(),
            app_state,
            submissions,
        }
    }

    /// Returns once the delivery, its decisions and its runs are on disk.
    async fn submit(&self, planner: Planner, plan: Plan) -> Result<Receipt, Problem> {
        let busy = || {
            Code::Unavailable
                .because("Too many deliveries are waiting to be stored.")
                .retry_in(Duration::from_secs(1))
        };
        let (answer, answered) = oneshot::channel();
        self.submissions.try_send(Submission { planner, plan, answer }).map_err(|_| busy())?;
        tokio::time::timeout(COMMIT_WAIT, answered).await.ok().and_then(Result::ok).ok_or_else(busy)?
    }

    async fn plan_and_submit(&self, planner: Planner) -> Result<Receipt, Problem> {
        let plan = planner(&*self.app_state.store.catalog(Duration::ZERO).await?)?;
        self.submit(planner, plan).await
    }
}
