//! Telling whoever asked for work how their request stands. The commit records each request, and a loop writes its
//! comment from what is stored, so a receiver never waits for a host and a run never depends on one.

mod destination;
mod reading;
mod requests;
mod writing;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

pub(super) use self::requests::Requests;
use super::prelude::*;
use crate::store::ledger::status_comments::{self, WriteLease};

const AT_ONCE: usize = 16;
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// With very many open requests, the loop rests this many times as long as it took to look through them.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(2);
const GRACE: Duration = Duration::from_secs(2);

impl Engine {
    pub async fn write_status_comments(self: Arc<Self>, mut stop: watch::Receiver<bool>) {
        let mut writing = JoinSet::new();
        loop {
            while writing.try_join_next().is_some() {}
            let (store, now) = (&self.app_state.store, self.app_state.clock.now());
            let (began, most) = (Instant::now(), AT_ONCE - writing.len());
            let due = store.read(move |conn| Ok(status_comments::due(conn, now, most)?)).await;
            let rest = (began.elapsed() * REST_FACTOR).clamp(LOOK_EVERY, LONGEST_REST);
            match due {
                Ok(due) => {
                    for id in due {
                        // Each in a transaction of its own, so that two replicas cannot deadlock over their lines.
                        let claim = store.write(move |conn| Ok(WriteLease::claim(conn, id, now)?));
                        if let Ok(Some(lease)) = claim.await {
                            writing.spawn(self.clone().write_status_comment(lease));
                        }
                    }
                }
                Err(problem) => tracing::warn!(%problem, "status comments could not be looked through"),
            }
            tokio::select! {
                Some(_) = writing.join_next() => {}
                () = sleep(rest) => {}
                _ = stop.wait_for(|stop| *stop) => break,
            }
        }
        drop(timeout(GRACE, writing.join_all()).await);
    }
}
