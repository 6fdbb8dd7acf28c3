//! Gathers the plans that wait into groups, so that many deliveries share a transaction.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard, mpsc, oneshot};

use super::plan::Plan;
use super::{Planner, Receipt, commit};
use crate::clients::metrics::Tally;
use crate::domain::problem::Problem;
use crate::state::AppState;

const MAX_GROUP: usize = 256;

pub(super) struct Submission {
    pub planner: Planner,
    pub plan: Plan,
    pub answer: oneshot::Sender<Result<Receipt, Problem>>,
}

type Waiting = mpsc::Receiver<Submission>;
type Group = Vec<(Planner, Option<Plan>)>;

/// On SQLite the next group already stands in the writer's queue while one is stored. Otherwise the runner's writes
/// would slip in between, and every sender would wait for their sync too.
pub(super) async fn commit_all(app_state: Arc<AppState>, waiting: Waiting) {
    let waiting = Arc::new(Mutex::new(waiting));
    loop {
        let (mut waiting, mut first) = (waiting.clone().lock_owned().await, Vec::new());
        if waiting.recv_many(&mut first, MAX_GROUP).await == 0 {
            return;
        }
        let group = commit_one(app_state.clone(), first, waiting);
        if app_state.store.is_embedded() { drop(tokio::spawn(group)) } else { group.await }
    }
}

/// The group stays open, and no other forms, until its transaction begins.
async fn commit_one(app_state: Arc<AppState>, first: Vec<Submission>, mut waiting: OwnedMutexGuard<Waiting>) {
    let (note_caller, callers) = std::sync::mpsc::channel();
    let admit = move |Submission { planner, plan, answer }| {
        note_caller.send((planner.clone(), answer)).ok();
        (planner, Some(plan))
    };
    let mut group = Vec::from_iter(first.into_iter().map(&admit));
    let close = move || {
        let room = MAX_GROUP - group.len();
        group.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(room).map(admit));
        group
    };
    let stored = write(&app_state, close).await;
    let callers = Vec::from_iter(callers.try_iter());
    match stored {
        Ok(receipts) => {
            callers.into_iter().zip(receipts).for_each(|((_, answer), receipt)| drop(answer.send(receipt)));
        }
        // Each is tried alone, so that only the one at fault fails; unless storage itself is gone.
        Err(_) => {
            let storage = app_state.store.write(|_| Ok(())).await;
            for (planner, answer) in callers {
                let alone = match storage.clone() {
                    Ok(()) => write(&app_state, || vec![(planner, None)]).await,
                    Err(problem) => Err(problem),
                };
                drop(answer.send(alone.and_then(|mut receipts| receipts.remove(0))));
            }
        }
    }
    app_state.store.work_queued().notify_one();
}

async fn write(
    app_state: &Arc<AppState>,
    group: impl FnOnce() -> Group + Send + 'static,
) -> Result<Vec<Result<Receipt, Problem>>, Problem> {
    let shared = app_state.clone();
    let store = move |conn: &mut _| {
        let mut tally = Tally::default();
        Ok((commit::commit(conn, &shared, group(), &mut tally)?, tally))
    };
    let (committed, tally) = app_state.store.write(store).await?;
    app_state.metrics.stored(&tally);
    Ok(committed.receipts)
}
