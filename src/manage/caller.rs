//! The authenticated user, and the transactions that run on their behalf.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::dependents::{self, FoundDependents};
use super::prelude::*;
use super::revisions::RevisionTracker;
use super::role_losses;
use crate::engine::Engine;
use crate::policy::permissions::Actor;
use crate::state::AppState;
use crate::store::catalog::CatalogLock;
use crate::store::models::Owner;
use crate::store::{AnyResult, Conn, Review, erase};

/// The authenticated user on whose behalf an operation runs.
#[derive(Clone)]
pub struct Caller {
    pub engine: Arc<Engine>,
    /// `None` is the operator, who runs a command on the server.
    pub user: Option<UserId>,
    pub intent: Intent,
    pub revisions: RevisionTracker,
}

/// How far the caller means what they ask.
#[derive(Clone)]
pub enum Intent {
    /// A call of the API or a command, which is carried out as it is.
    Direct,
    /// A call of the API that is refused if anything depends on what it changes.
    UnlessDependedOn(FoundDependents),
    /// A form. It takes away the caller's role, a team's last lead or something that is depended on only if they have
    /// confirmed the warning about it.
    Form { confirmed: String },
    /// A form that is sent only to be drawn again, as a draft is. It changes nothing, whatever its handler tries.
    Redraw,
}

/// One database transaction for a caller. Their roles are read inside it, so a revoked role never lingers.
pub(crate) struct Transaction<'a> {
    pub conn: &'a mut Conn,
    pub catalog: &'a Catalog,
    pub(super) app_state: &'a AppState,
    pub actor: Actor,
    pub now: Timestamp,
    /// Whether an update that changes nothing is audited. Applying files updates every entry, so it turns this off.
    pub(super) audits_unchanged: bool,
    /// Every change is audited, so this tells whether `catalog` is out of date.
    pub(super) has_audited: bool,
}

/// An operation's closure with its type erased, so that the code that runs it is compiled once.
type Job = Box<dyn FnOnce(&mut Transaction<'_>) -> AnyResult + Send>;

enum TransactionKind {
    Read,
    Write,
    Configure,
}

impl Caller {
    pub fn operator(engine: Arc<Engine>) -> Self {
        Self::new(engine, None)
    }

    pub fn new(engine: Arc<Engine>, user: Option<UserId>) -> Self {
        Self { engine, user, intent: Intent::Direct, revisions: RevisionTracker::default() }
    }

    pub fn actor(&self) -> TxFuture<'_, Actor> {
        self.read(|tx| Ok(tx.actor.clone()))
    }

    /// Runs `work` against one consistent view of the database.
    pub(crate) fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> TxFuture<'_, T> {
        TxFuture::new(self.run(TransactionKind::Read, Box::new(|tx| erase(work(tx)))))
    }

    /// Runs a write that leaves the configuration as it is, and then wakes the workers.
    pub(super) fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> TxFuture<'_, T> {
        TxFuture::new(self.run(TransactionKind::Write, Box::new(|tx| erase(work(tx)))))
    }

    /// Runs a write that changes the configuration, after which every server loads its catalog again.
    pub(super) fn configure<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> TxFuture<'_, T> {
        TxFuture::new(self.run(TransactionKind::Configure, Box::new(|tx| erase(work(tx)))))
    }

    fn run(&self, kind: TransactionKind, job: Job) -> BoxFuture<'_, AnyResult> {
        let (caller, store) = (self.clone(), &self.engine.app_state.store);
        match kind {
            TransactionKind::Read => {
                Box::pin(store.read(move |conn| caller.run_locked(conn, CatalogLock::None, job)))
            }
            _ if matches!(self.intent, Intent::Redraw) => Box::pin(async {
                Err(Code::Conflict.because("Not saved yet. Look the form over, then save it."))
            }),
            TransactionKind::Write => Box::pin(async move {
                let result = store.write(move |conn| caller.run_locked(conn, CatalogLock::Shared, job)).await;
                result.inspect(|_| store.work_queued().notify_one())
            }),
            TransactionKind::Configure => {
                let change = move |conn: &mut Conn, catalog: &Catalog| caller.run_with(conn, catalog, job);
                store.configure_reviewed(Box::new(change), self.review())
            }
        }
    }

    /// Refuses a change for what it would break, as far as the caller's intent asks for that.
    fn require_meant(&self, tx: &mut Transaction<'_>) -> Result<()> {
        match (&self.intent, &self.user) {
            (Intent::Form { confirmed }, Some(user)) => require_confirmation(tx, user, confirmed),
            (Intent::UnlessDependedOn(found), _) => found.require_none(tx),
            _ => Ok(()),
        }
    }

    /// Undoes a change that would undo another, or that breaks something unmeant. The conflict comes first, since what
    /// a stale form would break may be only the other person's change.
    fn review(&self) -> Review {
        let caller = self.clone();
        Box::new(move |conn, catalog, made| {
            let reviewer = caller.clone();
            let job: Job = Box::new(move |tx| {
                reviewer.revisions.review(tx, &made)?;
                reviewer.require_meant(tx)?;
                reviewer.revisions.accept(&made);
                erase(Ok(()))
            });
            caller.run_with(conn, catalog, job).map(drop)
        })
    }

    fn run_locked(&self, conn: &mut Conn, lock: CatalogLock, job: Job) -> AnyResult {
        let catalog = self.engine.app_state.store.catalog_at(conn, lock)?;
        self.run_with(conn, &catalog, job)
    }

    fn run_with(&self, conn: &mut Conn, catalog: &Catalog, job: Job) -> AnyResult {
        self.revisions.see(catalog);
        let removed = |_| Code::Unauthenticated.because("This user has been removed.");
        let actor = match &self.user {
            Some(id) => Actor::of(catalog, catalog.user(id).map_err(removed)?),
            None => Actor::operator(),
        };
        job(&mut Transaction::new(conn, catalog, &self.engine.app_state, actor))
    }
}

/// Refuses what the transaction has changed if that loses a role or breaks something, unless `confirmed` is the warning
/// about exactly that. So an agreement does not cover a loss that has grown since the person was asked.
fn require_confirmation(tx: &mut Transaction<'_>, user: &UserId, confirmed: &str) -> Result<()> {
    let after = Catalog::load(tx.conn)?;
    let of_roles = Some(role_losses::warning(tx.catalog, &after, user)).filter(|warning| !warning.is_empty());
    let of_dependents = dependents::warning(&dependents::broken_by(tx, &after));
    let warning = Vec::from_iter(of_roles.into_iter().chain(of_dependents)).join("\n");
    match warning.is_empty() || warning == confirmed {
        true => Ok(()),
        false => Err(Code::ConfirmationRequired.because(warning)),
    }
}

impl<'a> Transaction<'a> {
    pub(super) fn new(
        conn: &'a mut Conn,
        catalog: &'a Catalog,
        app_state: &'a AppState,
        actor: Actor,
    ) -> Self {
        let now = app_state.clock.now();
        Self { conn, catalog, app_state, actor, now, audits_unchanged: true, has_audited: false }
    }

    pub fn access(&self, owner: &Owner) -> Access {
        self.actor.access(self.catalog, owner)
    }

    /// Whether the caller is an admin or belongs to one of these teams.
    pub(super) fn is_in_any(&self, teams: &[TeamId]) -> bool {
        self.actor.admin || teams.iter().any(|team| self.actor.team_access(team) != Access::None)
    }

    pub(super) fn team_name(&self, id: Option<&TeamId>) -> Option<String> {
        Some(self.catalog.teams.get(id?)?.name.clone())
    }
}
