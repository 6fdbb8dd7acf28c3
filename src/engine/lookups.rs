//! Asking git hosts in the background: for decisions that are held for an answer, and for the access gate.

use std::collections::HashMap;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::calls::reselect;
use super::candidate::CandidateOrigin;
use super::prelude::*;
use crate::clients::git_host::{Host, Repository};
use crate::clients::{ClientError, RetryAdvice};
use crate::domain::git::{CheckedPermission, HostAnswer, HostQuery};
use crate::domain::guards::DecisionCause;
use crate::domain::sources::Occurrence;
use crate::domain::time::{DAY, HOUR};
use crate::policy::actors;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::holds::{self, Hold};
use crate::store::models::{Connection, HostPermission, LinkedAccount};

const AT_ONCE: usize = 8;
const LEAST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_mins(15);
/// How long a decision waits for a host that is away.
const PATIENCE: Duration = DAY;
const GATE_REFRESH: Duration = HOUR;
const GATE_RETRY: Duration = Duration::from_mins(1);

/// For each repository under the gate, when this server next asks about it, and about whom it last did.
#[derive(Default)]
pub(super) struct PermissionRefreshes(Mutex<HashMap<ConnectionId, (Duration, Vec<i64>)>>);

/// Asks the host one question. `at` is the time now.
pub(super) async fn answer(
    repository: &Repository,
    question: HostQuery,
    at: Timestamp,
) -> Result<HostAnswer, ClientError> {
    Ok(match question {
        HostQuery::Permission(person) => HostAnswer::Permission(CheckedPermission {
            permission: repository.permission(person.id, &person.login).await?,
            at,
        }),
        HostQuery::Labelling { issue, labels, by, at } => {
            HostAnswer::Labelling(repository.labelling(issue, &labels, by, at).await?)
        }
        HostQuery::PullRequest(number) => HostAnswer::PullRequest(repository.pull_request(number).await?),
        HostQuery::PullRequestRun { pull_request, run } => HostAnswer::PullRequestRun(
            repository.pull_request_of_run(pull_request).await?,
            repository.merged_commit(run).await?,
        ),
    })
}

impl Engine {
    pub(super) async fn open(
        &self,
        catalog: &Catalog,
        connection: &Connection,
    ) -> Result<Repository, ClientError> {
        let access =
            catalog.host_called(&connection.host).and_then(|host| host.access(&self.app_state.vault));
        let access = access.map_err(ClientError::permanent)?;
        Host { access, now: self.app_state.clock.now() }.open(&connection.name_on_host()).await
    }

    /// Brings the answers that held decisions wait for. They are asked together and decided oldest first, so that
    /// of two automations that wait for one event the older still wins.
    pub async fn look_up(&self) -> Result<()> {
        let now = self.app_state.clock.now();
        let asking = self.app_state.store.read(move |conn| Ok(holds::asking(conn, now, 100)?)).await?;
        // Every question of a chunk is answered first, because one in progress could hold a lock that deciding needs.
        for together in asking.chunks(AT_ONCE) {
            for answered in join_all(together.iter().map(|hold| self.ask_for(hold.clone()))).await {
                match answered? {
                    (hold, Ok(learned)) => {
                        let is_answered = learned.is_some();
                        let planned = self.plan_again(&hold.decision_id, learned).await;
                        self.take_again(hold, planned, is_answered).await?;
                    }
                    (hold, Err(fault)) => self.postpone_lookup(hold, fault).await?,
                }
            }
        }
        Ok(())
    }

    /// The occurrence with the answer in it, and when that came. `None` if there is no longer anything to ask.
    async fn ask_for(
        &self,
        hold: Hold,
    ) -> Result<(Hold, Result<Option<(Occurrence, Timestamp)>, ClientError>)> {
        let catalog = self.catalog().await?;
        let now = self.app_state.clock.now();
        let asked = self.recorded(hold.decision_id.clone()).await.ok().and_then(|(held, occurrence)| {
            let candidate =
                reselect(&catalog, &held, &occurrence, CandidateOrigin::Release(&held), now).ok()?;
            let connection =
                catalog.connections.values().find(|connection| connection.owner_key == held.owner_key)?;
            Some((candidate.question?, connection, occurrence))
        });
        let Some((question, connection, mut occurrence)) = asked else { return Ok((hold, Ok(None))) };
        let learned = async {
            let (repository, at) = (self.open(&catalog, connection).await?, self.app_state.clock.now());
            occurrence.facts.learn(answer(&repository, question, at).await?);
            Ok(Some((occurrence, at)))
        };
        Ok((hold, learned.await))
    }

    async fn postpone_lookup(&self, hold: Hold, fault: ClientError) -> Result<()> {
        let now = self.app_state.clock.now();
        let write = move |conn: &mut Conn| {
            conn.lock([hold.automation_id.as_str()])?;
            let Some(hold) = Hold::find(conn, &hold.decision_id)? else { return Ok(()) };
            let (waited, detail) = (now.since(hold.first_at), fault.to_string());
            let due_at = match fault.recourse {
                RetryAdvice::Retry(wait) if waited < PATIENCE => {
                    now + wait.max(waited.clamp(LEAST_WAIT, LONGEST_WAIT))
                }
                _ => return Ok(hold.give_back(conn, DecisionCause::HostUnreachable { detail })?),
            };
            if let Some(mut held) = Decision::find(conn, &hold.decision_id)? {
                held.set_cause(DecisionCause::RetryingHost { detail, next_at: due_at });
                held.save_verdict(conn)?;
            }
            Ok(Hold { due_at, ..hold }.save(conn)?)
        };
        self.app_state.store.write(write).await
    }

    /// Asks what members may do on repositories under the gate: hourly, and at once when the members change. While
    /// a host is away, its last answer is used.
    pub async fn refresh_permissions(&self) -> Result<()> {
        let (catalog, now) = (self.catalog().await?, self.app_state.clock.elapsed());
        for (connection, accounts) in actors::gated(&catalog) {
            let members: Vec<i64> = accounts.iter().map(|account| account.number).collect();
            let is_fresh = |(due, asked): &(Duration, Vec<i64>)| now < *due && *asked == members;
            if members.is_empty()
                || self.permission_refreshes.0.lock().get(&connection.id).is_some_and(is_fresh)
            {
                continue;
            }
            let due = match self.changed_permissions(&catalog, connection, &accounts).await {
                Ok(changed) => self.save_permissions(changed).await.map(|()| now + GATE_REFRESH)?,
                Err(fault) => {
                    tracing::warn!(repository = connection.full_name, %fault, "the access gate could not ask the host");
                    match fault.recourse {
                        RetryAdvice::Retry(wait) => now + wait.max(GATE_RETRY),
                        _ => now + GATE_RETRY,
                    }
                }
            };
            self.permission_refreshes.0.lock().insert(connection.id.clone(), (due, members));
        }
        Ok(())
    }

    async fn changed_permissions(
        &self,
        catalog: &Catalog,
        connection: &Connection,
        accounts: &[&LinkedAccount],
    ) -> Result<Vec<HostPermission>, ClientError> {
        let (repository, mut changed) = (self.open(catalog, connection).await?, Vec::new());
        for account in accounts {
            let permission = repository.permission(account.number, &account.login).await?;
            let (connection_id, account_id) = (connection.id.clone(), account.id.clone());
            if catalog.host_permissions.get(&(connection_id.clone(), account_id.clone())) != Some(&permission)
            {
                changed.push(HostPermission { connection_id, account_id, permission });
            }
        }
        Ok(changed)
    }

    async fn save_permissions(&self, changed: Vec<HostPermission>) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let save = move |conn: &mut Conn, catalog: &Catalog| {
            let still_there = |row: &&HostPermission| {
                catalog.connections.contains_key(&row.connection_id)
                    && catalog.accounts.contains_key(&row.account_id)
            };
            Ok(changed.iter().filter(still_there).try_for_each(|row| row.save(conn))?)
        };
        self.app_state.store.configure(save).await
    }
}
