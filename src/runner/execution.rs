//! A step while it is worked on: what every executor does before it acts, and how it can end.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::loading::StepContext;
use super::queue::LEASE;
use super::responding::PendingResponse;
use super::{Runner, reserving};
use crate::clients::{ClientError, RetryAdvice};
use crate::domain::failure::FailureCause;
use crate::domain::guards::funding::BudgetWait;
use crate::domain::guards::{RunStart, StartMark};
use crate::domain::ids::{EndpointId, RunId};
use crate::domain::keys::Key;
use crate::domain::money::{Reservation, Usd};
use crate::domain::placeholder::{Escaping, RenderError, Scope, Text};
use crate::domain::problem::{Code, Problem, Result};
use crate::domain::runs::{RunBudget, Usage};
use crate::domain::steps::Step;
use crate::domain::steps::back_off::BackOff;
use crate::domain::time::{Timestamp, span_in_words};
use crate::policy::grants::Grants;
use crate::state::AppState;
use crate::store::catalog::Catalog;
use crate::store::ledger::memory;
use crate::store::ledger::queue::Lease;
use crate::store::ledger::runs::{Repeatability, Run, RunStep};
use crate::store::{Conn, QueryResult};

/// How often a long step looks whether it should stop.
pub(super) const STOP_CHECK_EVERY: Duration = Duration::from_millis(250);
/// How long after a write an event about its entity counts as its doing.
const ENTITY_MEMORY: Duration = Duration::from_mins(1);

/// Why an attempt at a step ended without an output.
pub(super) enum StepHalt {
    /// The step has done a part, and goes on at once.
    Partway,
    Waiting(Timestamp),
    /// The step has not acted, and its attempt goes on when a monthly budget has room.
    AwaitBudget(BudgetWait),
    /// The attempt has failed, and another follows.
    Retry(Box<BackOff>),
    Failed(StepFailure),
    /// The step may or may not have had its effect.
    Unknown(String),
    Cancelled(String),
    /// Storage failed or the lease is gone. Nothing is recorded, and the attempt counts as interrupted.
    Interrupted(Problem),
}

/// What made a step fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FailureKind {
    Step,
    Time,
    RunBudget,
    /// One of a command's `limits`, which another attempt would meet again.
    Limit,
    /// A monthly budget, which says nothing about whether the automation works.
    Money,
}

/// A failed attempt at a step.
pub(super) struct StepFailure {
    pub error: String,
    /// What came back all the same, for whoever looks into it.
    pub output: Option<Value>,
    /// The least wait before another attempt; `None` if another would fail the same way.
    pub retry_after: Option<Duration>,
    /// Whether the attempt may have cost money, as another would again.
    pub is_paid: bool,
    pub kind: FailureKind,
    /// What may be said of it in public, if that is more than follows from `kind`.
    pub cause: Option<FailureCause>,
}

impl StepFailure {
    pub fn permanent(error: impl ToString) -> Self {
        Self {
            error: error.to_string(),
            output: None,
            retry_after: None,
            is_paid: false,
            kind: FailureKind::Step,
            cause: None,
        }
    }
}

impl FailureKind {
    pub fn halt(self, error: impl ToString) -> StepHalt {
        StepHalt::Failed(StepFailure { kind: self, ..StepFailure::permanent(error) })
    }

    pub fn cause(self) -> Option<FailureCause> {
        match self {
            Self::Step => None,
            Self::Time => Some(FailureCause::Time),
            Self::RunBudget | Self::Money => Some(FailureCause::Budget),
            Self::Limit => Some(FailureCause::Limit),
        }
    }
}

impl StepHalt {
    /// A failure that another attempt would meet again. Only `cause` is ever said in public.
    pub fn failed(cause: FailureCause, error: impl ToString) -> Self {
        Self::Failed(StepFailure { cause: Some(cause), ..StepFailure::permanent(error) })
    }

    pub fn cancelled_by(person: &str) -> Self {
        Self::Cancelled(format!("Cancelled by {person}."))
    }
}

impl From<Problem> for StepHalt {
    fn from(problem: Problem) -> Self {
        Self::Interrupted(problem)
    }
}

impl From<String> for StepHalt {
    fn from(error: String) -> Self {
        FailureKind::Step.halt(error)
    }
}

impl From<RenderError> for StepHalt {
    fn from(error: RenderError) -> Self {
        FailureKind::Step.halt(error)
    }
}

impl From<ClientError> for StepHalt {
    fn from(ClientError { message, recourse, .. }: ClientError) -> Self {
        match recourse {
            RetryAdvice::None => message.into(),
            RetryAdvice::Retry(wait) => {
                Self::Failed(StepFailure { retry_after: Some(wait), ..StepFailure::permanent(message) })
            }
            RetryAdvice::Unknown => Self::Unknown(message),
        }
    }
}

pub(super) type StepResult<T = Value> = Result<T, StepHalt>;

/// One step while it is being executed, with everything that its executor may use.
pub(super) struct Execution<'a> {
    pub runner: &'a Runner,
    pub app_state: &'a AppState,
    pub catalog: &'a Catalog,
    pub context: &'a StepContext,
    pub lease: &'a Lease,
    /// The key of the alert that was asking a person about this step when it was loaded.
    pub open_alert: Option<Key>,
    pub run: Run,
    pub record: RunStep,
    /// When the run's wall clock runs out, as a reading of `Clock::elapsed`.
    pub deadline: Duration,
    /// Which of a model's tool calls this is, if it is one.
    pub tool_call: Option<u32>,
    /// The event endpoint at which the run's payload arrived.
    pub endpoint: Option<EndpointId>,
    /// When storage last confirmed the lease.
    pub confirmed: Instant,
    /// What a `respond` step gives its caller when its end is recorded.
    pub response: Option<PendingResponse>,
}

impl<'a> Execution<'a> {
    pub fn grants(&self) -> Grants<'a> {
        Grants::of(self.catalog, self.run.team_id.as_ref())
    }

    pub fn budget(&self) -> RunBudget {
        self.catalog
            .automations
            .get(&self.run.automation_id)
            .map_or(RunBudget::USUAL, |automation| automation.limits.run_budget)
    }

    pub fn check_budget(&self, usage: Usage) -> StepResult<()> {
        match self.budget().exceeded_by(usage, self.context.steps.workload()) {
            Some(budget) => {
                Err(FailureKind::RunBudget.halt(format!("the run has used its budget of {budget}")))
            }
            None => Ok(()),
        }
    }

    pub fn wall_clock(&self) -> Duration {
        let budget = self.budget().wall_clock(self.context.steps.workload());
        self.context.failure.as_ref().map_or(budget, |failure| failure.wall_clock(budget))
    }

    /// The step's id, with its item, and with its round of `onFailure` steps and of a repeat unless that is the first.
    pub fn step_name(&self) -> String {
        let later = |round: Option<u32>, mark: &str| {
            round.filter(|round| *round > 1).map(|round| format!("{mark}{round}")).unwrap_or_default()
        };
        let of_failure = later(self.context.failure.as_ref().map(|failure| failure.round), ".");
        let (item, round) = (self.record.state.item.as_suffix(), later(self.record.state.round, ".round"));
        format!("{}{of_failure}{item}{round}", self.record.step_id)
    }

    /// A key that is the same for every attempt at one write, so that its receiver can drop a repeat.
    pub fn idempotency_key(&self) -> String {
        let call = self.tool_call.map(|number| format!("/{number}")).unwrap_or_default();
        format!("{}/{}{call}", self.run.id, self.step_name())
    }

    pub fn cause_marker(&self) -> String {
        self.app_state.vault.cause_marker(&self.run.id)
    }

    /// Says in a line what the step does. A tool leaves that to its model's step.
    pub fn describe(&mut self, action: String) {
        if self.tool_call.is_none() {
            self.record.action = Some(action);
        }
    }

    /// Takes a step's or tool's write out of the run's budgets, and records it with what it produces and may
    /// cost. Only then may it act, so a crash forgets none of this.
    pub async fn record_attempt(
        &mut self,
        step: &Step,
        scope: &Scope<'_>,
        acting: Repeatability,
        cost: Option<Usd>,
    ) -> StepResult<()> {
        self.record_attempt_staking(step, scope, acting, cost, cost.unwrap_or_default()).await
    }

    /// Like `record_attempt`, but only `stake` of the cost counts as spent if the attempt is interrupted.
    pub async fn record_attempt_staking(
        &mut self,
        step: &Step,
        scope: &Scope<'_>,
        acting: Repeatability,
        cost: Option<Usd>,
        stake: Usd,
    ) -> StepResult<()> {
        let (mut usage, made) = (self.run.usage.0, step.produces.clone().unwrap_or_default());
        if !self.record.state.counted {
            usage.external_writes += u32::from(step.action.writes());
            usage.rows_touched = usage.rows_touched.saturating_add(made.rows.unwrap_or(0));
        }
        if made.document && !self.budget().document_writes {
            return Err(FailureKind::RunBudget.halt("the automation's run budget allows no document writes"));
        }
        self.check_budget(usage)?;
        let render = |text: Option<Text>| text.map(|text| text.render(scope, Escaping::Text)).transpose();
        let marks = self.marks(render(made.commit)?, render(made.entity)?);
        let before = (self.run.usage.0, self.record.state.counted);
        (self.run.usage.0, self.record.state.0.counted) = (usage, true);
        let begun = self.begin(acting, cost, stake, marks).await;
        begun.inspect_err(|_| (self.run.usage.0, self.record.state.0.counted) = before)
    }

    fn marks(&self, commit: Option<String>, entity: Option<String>) -> BTreeMap<Key, StartMark> {
        let (team, now) = (self.run.team_id.as_ref(), self.app_state.clock.now());
        let mark = |expires_at| StartMark {
            start: RunStart { run: self.run.id.clone(), at: now },
            number: 0,
            expires_at,
        };
        let target = self.run.target_connection_id.as_ref().and_then(|id| self.catalog.connections.get(id));
        let teams = [team].into_iter().chain(target.map(|target| Some(&target.team_id)));
        let commits =
            teams.filter_map(|team| Some((Key::produced_commit(team, commit.as_ref()?), mark(None))));
        commits
            .chain(
                entity.map(|entity| (Key::produced_entity(team, &entity), mark(Some(now + ENTITY_MEMORY)))),
            )
            .collect()
    }

    /// Records that the step is about to act. `reserve` is set aside unless the step already has a reservation,
    /// and `stake` is the most that this one call can take from it.
    pub async fn begin(
        &mut self,
        acting: Repeatability,
        reserve: Option<Usd>,
        stake: Usd,
        marks: BTreeMap<Key, StartMark>,
    ) -> StepResult<()> {
        let (now, mut record) = (self.app_state.clock.now(), self.record.clone());
        let state = &mut record.state.0;
        let fresh = reserve.filter(|_| state.reserved.is_none()).map(|amount| Reservation::new(amount, now));
        (state.reserved, state.acting) = (state.reserved.or(fresh), Some(acting));
        state.budget_wait.take_if(|_| fresh.is_some());
        if let Some(reserved) = &mut state.reserved {
            if stake > reserved.left() {
                let (left, amount) = (reserved.left(), reserved.amount);
                return Err(
                    format!("it may cost {stake}, and only {left} is left of the step's {amount}").into()
                );
            }
            reserved.stake(stake);
        }
        let (run, lease, catalog) = (self.run.clone(), self.lease.clone(), self.context.catalog.clone());
        let (clock, fresh) = (self.app_state.clock.clone(), fresh.map(|fresh| (fresh, self.record.clone())));
        let write = move |conn: &mut Conn| {
            renew_lease(conn, &lease, now)?;
            if let Some((reservation, unbegun)) = fresh
                && let Err(halt) = reserving::reserve(conn, &catalog, &clock, &run, unbegun, reservation)?
            {
                return Ok(Err(halt));
            }
            memory::save_marks(conn, marks.iter())?;
            record.save(conn)?;
            run.save_progress(conn)?;
            Ok(Ok(record))
        };
        self.record = self.app_state.store.write(write).await??;
        Ok(())
    }

    /// Replaces the stake of the latest call with what it really cost.
    pub fn learn_cost(&mut self, cost: Usd) {
        self.record.state.0.reserved.iter_mut().for_each(|reserved| reserved.learn(cost));
    }

    pub fn check_wall_clock(&self) -> StepResult<()> {
        if self.app_state.clock.elapsed() < self.deadline {
            return Ok(());
        }
        let allowed = span_in_words(self.wall_clock().as_secs());
        Err(FailureKind::Time.halt(format!("the run has used its wall clock of {allowed}")))
    }

    /// Fails if a long step must stop now: its run is cancelled, its time is up or its lease is lost.
    pub async fn check_interrupted(&mut self) -> StepResult<()> {
        let lease = self.lease.clone();
        match self.app_state.store.read(move |conn| Ok(lease.state(conn)?)).await {
            Ok(None) => return Err(lease_lost().into()),
            Ok(Some((_, Some(person)))) => return Err(StepHalt::cancelled_by(&person)),
            Ok(Some(_)) => self.confirmed = Instant::now(),
            // By now another server may have the run.
            Err(problem) if self.confirmed.elapsed() > LEASE => return Err(problem.into()),
            Err(_) => {}
        }
        self.check_wall_clock()
    }

    pub async fn unless_stopped<T>(&mut self, call: impl Future<Output = T>) -> StepResult<T> {
        let watching = async {
            loop {
                tokio::time::sleep(STOP_CHECK_EVERY).await;
                if let Err(halt) = self.check_interrupted().await {
                    return halt;
                }
            }
        };
        tokio::select! {
            result = call => Ok(result),
            halt = watching => Err(halt),
        }
    }
}

fn lease_lost() -> Problem {
    Code::Conflict.because("Another worker has taken the run.")
}

/// Extends the lease, or fails if it is lost. Every write of a worker begins with this, or with giving the lease up.
pub(super) fn renew_lease(conn: &mut Conn, lease: &Lease, now: Timestamp) -> Result<()> {
    lease.extend(conn, now + LEASE)?.then_some(()).ok_or_else(lease_lost)
}

/// Renews the lease and does `write` in one transaction, so nothing is written once the lease is lost.
pub(super) async fn write_under_lease<T: Send + 'static>(
    app_state: &AppState,
    lease: &Lease,
    write: impl FnOnce(&mut Conn, &RunId) -> QueryResult<T> + Send + 'static,
) -> Result<T> {
    let (lease, clock) = (lease.clone(), app_state.clock.clone());
    let fenced = move |conn: &mut Conn| {
        renew_lease(conn, &lease, clock.now())?;
        Ok(write(conn, &lease.run_id)?)
    };
    app_state.store.write(fenced).await
}
