//! From delivery to decision.
//!
//! A request's own thread does the costly, pure part: verify, decode, match, build the run's inputs. That
//! yields a `Plan`. Plans then commit in groups, where only the guards are left to apply.

mod agent_trial;
mod backlogs;
pub(crate) mod backtest;
mod batch_release;
mod callers;
pub(crate) mod calls;
mod candidate;
mod chains;
mod commit;
mod default_branch;
mod drops;
mod following;
mod gathering;
mod handover;
mod holding;
mod installations;
mod kept_changes;
mod lookups;
mod matched;
mod plan;
pub(crate) mod pollers;
mod prelude;
pub(crate) mod prospects;
mod receipt;
pub mod receivers;
pub(crate) mod recording;
mod redelivery;
mod refusals;
mod refused_alert;
mod rehearsal;
mod releasing;
mod replay;
mod requirements;
mod resumed;
mod retakes;
mod retention;
mod run_again;
mod shadows;
mod silence;
mod start_failures;
mod status_comments;
mod suppression;
mod target;
mod timekeeper;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use self::callers::WaitingCallers;
use self::commit::Submission;
pub(crate) use self::default_branch::logged_default_branch;
use self::lookups::PermissionRefreshes;
use self::plan::Plan;
pub use self::plan::selected;
pub(crate) use self::plan::{DeliveredEvent, DeliveryContent};
pub use self::receipt::{DecisionReceipt, Receipt};
use self::refusals::Refusals;
use self::refused_alert::RefusedCalls;
pub(crate) use self::rehearsal::{Fate, Foreseen, logged_events, rehearse};
pub(crate) use self::replay::PlannedReplays;
pub use self::replay::Replay;
pub(crate) use self::shadows::{always_shadowed_by, rivals};
pub use self::silence::silent_since;
pub use self::target::DeliveryTarget;
pub use self::timekeeper::Timekeeper;
use crate::domain::problem::{Code, Result};
use crate::state::AppState;
use crate::store::Batches;
use crate::store::catalog::Catalog;
use crate::web::rate::RateLimiters;

/// After this the sender is told to try again, though its delivery may still be stored.
const COMMIT_WAIT: Duration = Duration::from_secs(15);

/// Makes a plan. It is called again inside the transaction if configuration changed while the plan waited.
type Planner = Arc<dyn Fn(&Catalog) -> Result<Plan> + Send + Sync>;

/// Turns deliveries, polls and requests into decisions and runs.
pub struct Engine {
    pub app_state: Arc<AppState>,
    pub rates: RateLimiters,
    pub(crate) callers: WaitingCallers,
    refusals: Refusals,
    refused_calls: RefusedCalls,
    permission_refreshes: PermissionRefreshes,
    releasing: Mutex<()>,
    submissions: Batches<Submission, Result<Receipt>>,
}

impl Engine {
    /// Starts the task that commits plans; it ends when the engine is dropped.
    pub fn start(app_state: Arc<AppState>) -> Self {
        let shared = app_state.clone();
        let submissions = Batches::start(move |group| commit::store_group(shared.clone(), group));
        Self {
            rates: RateLimiters::new(app_state.clock.clone()),
            callers: WaitingCallers::start(app_state.clone()),
            refusals: Refusals::default(),
            refused_calls: RefusedCalls::default(),
            permission_refreshes: PermissionRefreshes::default(),
            releasing: Mutex::default(),
            app_state,
            submissions,
        }
    }

    async fn catalog(&self) -> Result<Arc<Catalog>> {
        self.app_state.store.catalog(Duration::ZERO).await
    }

    /// Returns once the delivery, its decisions and its runs are on disk.
    async fn submit(&self, planner: Planner, plan: Plan) -> Result<Receipt> {
        let busy = || {
            Code::Unavailable
                .because("Too many deliveries are waiting to be stored.")
                .retry_in(Duration::from_secs(1))
        };
        let answer = self.submissions.try_ask(Submission { planner, plan: Some(plan) });
        tokio::time::timeout(COMMIT_WAIT, answer).await.ok().flatten().ok_or_else(busy)??
    }

    async fn plan_and_submit(&self, planner: Planner) -> Result<Receipt> {
        let plan = planner(&*self.catalog().await?)?;
        self.submit(planner, plan).await
    }
}
