//! Learning what becomes of the pull requests that runs opened: from deliveries, and by asking their hosts.

use futures_util::future::join_all;

use super::prelude::*;
use crate::clients::{ClientError, RetryAdvice};
use crate::domain::git::PullRequest;
use crate::domain::pull_requests::PullRequestStatus;
use crate::domain::text::clip;
use crate::store::ledger::pull_requests::OpenedPullRequest;

const AT_ONCE: i64 = 8;
/// Each question takes two or three calls, so this leaves most of a host's hourly allowance to the runs.
const QUESTIONS_PER_MINUTE: u32 = 12;
/// Longer than a question can take.
const LEASE: Duration = Duration::from_mins(5);

fn status_of(pull: &PullRequest) -> PullRequestStatus {
    match (pull.merged, pull.open) {
        (true, _) => PullRequestStatus::Merged,
        (false, true) => PullRequestStatus::Open,
        (false, false) => PullRequestStatus::Closed,
    }
}

impl Engine {
    /// Takes in what a stored delivery says of a pull request. If this fails, the host is still asked in time.
    pub(super) async fn hear_of_pull_request(
        &self,
        repository: ConnectionId,
        number: u64,
        status: PullRequestStatus,
        at: Option<Timestamp>,
    ) {
        let Ok(number) = i64::try_from(number) else { return };
        let (store, now) = (&self.app_state.store, self.app_state.clock.now());
        let noted = async {
            // Most pull requests are people's own, and cost no write.
            let id = repository.clone();
            if store.read(move |conn| Ok(OpenedPullRequest::find(conn, &id, number)?)).await?.is_none() {
                return Ok(());
            }
            let write = move |conn: &mut Conn| {
                while let Some(pull) = OpenedPullRequest::find(conn, &repository, number)? {
                    let known = pull.following().after_delivery(status, at, now);
                    if known == pull.following() || pull.save(conn, known, pull.error.as_deref())? {
                        break;
                    }
                }
                Ok(())
            };
            store.write(write).await
        };
        if let Err(problem) = noted.await {
            tracing::warn!(%problem, number, "could not record what a delivery says of a pull request");
        }
    }

    /// Asks the hosts about the pull requests that are due.
    pub async fn follow_pull_requests(&self) -> Result<()> {
        let (store, now) = (&self.app_state.store, self.app_state.clock.now());
        let mut due = store.read(move |conn| Ok(OpenedPullRequest::due(conn, now, AT_ONCE)?)).await?;
        due.retain(|_| self.rates.take("following", QUESTIONS_PER_MINUTE, "questions").is_ok());
        join_all(due.into_iter().map(|pull| self.follow(pull))).await.into_iter().collect()
    }

    async fn follow(&self, pull: OpenedPullRequest) -> Result<()> {
        let (store, clock) = (&self.app_state.store, &self.app_state.clock);
        let asked_at = clock.now();
        let claimed = store.write(move |conn| Ok(pull.claim(conn, asked_at + LEASE)?)).await?;
        let Some(pull) = claimed else { return Ok(()) };
        let (catalog, before) = (self.catalog().await?, pull.following());
        let (known, error) = match catalog.connections.get(&pull.repository_id) {
            None => (before.given_up(), None),
            Some(connection) => {
                let answer = async {
                    if !connection.active {
                        return Err(ClientError::permanent("The repository is inactive."));
                    }
                    self.open(&catalog, connection).await?.pull_request(pull.number.unsigned_abs()).await
                };
                match answer.await {
                    Ok(found) => (before.after_answer(status_of(&found), found.ended_at, clock.now()), None),
                    Err(fault) => {
                        let wait =
                            if let RetryAdvice::Retry(wait) = fault.recourse { wait } else { Duration::ZERO };
                        (before.after_failure(wait, clock.now()), Some(clip(&fault.message, 500)))
                    }
                }
            }
        };
        store.write(move |conn| Ok(pull.save(conn, known, error.as_deref()).map(drop)?)).await
    }
}
