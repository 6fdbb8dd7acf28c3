//! A step's money against the monthly budgets: reserving it, waiting in line for it, and giving it back.

use std::collections::{BTreeSet, HashMap};

use super::Runner;
use super::execution::{Execution, FailureKind, StepHalt, write_under_lease};
use crate::domain::guards::funding::{BudgetLine, BudgetWait, Claim, Funding};
use crate::domain::ids::RunId;
use crate::domain::money::{Payer, Reservation, Usd};
use crate::domain::outcome::StepStatus;
use crate::domain::problem::Result;
use crate::domain::steps::StepKind;
use crate::domain::time::{Clock, Timestamp};
use crate::outbox::alerts::AlertSubject;
use crate::policy::{launch, pauses};
use crate::store::catalog::{Catalog, CatalogLock};
use crate::store::ledger::budget_waits::{self, Claimant};
use crate::store::ledger::runs::{Run, RunStep};
use crate::store::ledger::{queue, spend};
use crate::store::{Conn, QueryResult};

fn claim_of(catalog: &Catalog, claimant: &Claimant) -> Claim {
    let Claimant { automation_id, organization_id, .. } = claimant;
    let target = claimant.target_connection_id.as_ref().and_then(|id| catalog.connections.get(id));
    let team = claimant.team_id.as_ref().and_then(|id| catalog.teams.get(id));
    let organizations = launch::organizations(catalog, team, target);
    Claim {
        amount: claimant.amount,
        budgets: launch::budgets(catalog.automations.get(automation_id), &organizations),
        payers: [Payer::Automation(automation_id.clone()), Payer::Organization(organization_id.clone())],
    }
}

/// A paused run holds up nobody.
fn is_paused(catalog: &Catalog, claimant: &Claimant) -> bool {
    pauses::covering(catalog, claimant.team_id.as_ref(), &claimant.automation_id).is_some()
}

/// A line that knows the balance of every budget that binds one of these claims.
fn line_for<'a>(
    conn: &mut Conn,
    claims: impl Iterator<Item = &'a Claim>,
    now: Timestamp,
) -> QueryResult<BudgetLine> {
    let mut balances = HashMap::new();
    for payer in BTreeSet::from_iter(claims.flat_map(|claim| &claim.budgets).map(|budget| &budget.payer)) {
        balances.insert(payer.clone(), spend::balance(conn, payer, now)?);
    }
    Ok(BudgetLine::new(balances))
}

/// Answers a run's claim after those of the older runs that are in line.
fn answer<'a>(
    conn: &mut Conn,
    catalog: &Catalog,
    run: &RunId,
    claim: &'a Claim,
    now: Timestamp,
) -> QueryResult<Funding<'a>> {
    if claim.budgets.is_empty() {
        return Ok(Funding::Granted);
    }
    let mut older = Claimant::in_line(conn)?;
    older.retain(|claimant| claimant.run_id < *run && !is_paused(catalog, claimant));
    let older = Vec::from_iter(older.iter().map(|claimant| claim_of(catalog, claimant)));
    let mut line = line_for(conn, older.iter().chain([claim]), now)?;
    for earlier in &older {
        line.answer(earlier);
    }
    Ok(line.answer(claim))
}

/// Reserves `amount` for the step, or says why it stops instead. `record` is the step as it is if it does not act.
pub(super) fn reserve(
    conn: &mut Conn,
    catalog: &Catalog,
    clock: &Clock,
    run: &Run,
    mut record: RunStep,
    Reservation { amount, at, .. }: Reservation,
) -> QueryResult<Result<(), StepHalt>> {
    let claim = claim_of(catalog, &Claimant::of(run, amount));
    spend::lock(conn, run)?;
    match answer(conn, catalog, &run.id, &claim, at)? {
        Funding::Granted => spend::reserve(conn, run, amount, at).map(Ok),
        Funding::Wait(budget) => {
            let wait = BudgetWait { amount_usd: amount, payer: budget.name.clone() };
            // The record says that the run is in line, so that whoever has it after a crash takes it out again.
            (record.status, record.state.0.budget_wait) = (StepStatus::Waiting, Some(wait.clone()));
            record.save(conn)?;
            run.save_progress(conn)?;
            budget_waits::save(conn, &run.id, Some(amount))?;
            Ok(Err(StepHalt::AwaitBudget(wait)))
        }
        Funding::Refused(passed) => {
            let why = format!("its cost of {amount} would take {} past {}", passed.name, passed.in_words());
            let about = AlertSubject {
                team: run.team_id.as_ref(),
                id: &run.automation_id,
                name: &run.automation_name,
            };
            let reason = format!("The step {} did not run: {why}.", record.step_id);
            about.out_of_money(&claim.budgets, &reason, at).raise(conn, catalog, clock)?;
            Ok(Err(FailureKind::Money.halt(why)))
        }
    }
}

/// What the ledger must learn when a step stops working.
pub(super) enum Settlement {
    Settle(Reservation),
    /// The step keeps its reservation while it waits. Nothing of that will come back, so nobody is to wait for it.
    Keep,
}

impl Settlement {
    pub fn record(self, conn: &mut Conn, run: &Run) -> QueryResult<()> {
        match self {
            Self::Settle(reservation) => spend::settle(conn, run, reservation),
            Self::Keep => spend::close(conn, &run.id),
        }
    }
}

/// Whether the monthly budgets that bind a run have room for an amount.
pub(super) enum Headroom {
    Enough,
    /// What has been spent leaves no room, which this clause says.
    Lacking(String),
    /// No monthly budget binds the run.
    Unbounded,
}

impl Execution<'_> {
    /// Looks at the budgets without reserving anything.
    pub async fn headroom(&self, amount: Usd) -> Result<Headroom> {
        let (claim, now) =
            (claim_of(self.catalog, &Claimant::of(&self.run, amount)), self.app_state.clock.now());
        let look = move |conn: &mut Conn| {
            Ok(match line_for(conn, [&claim].into_iter(), now)?.answer(&claim) {
                _ if claim.budgets.is_empty() => Headroom::Unbounded,
                Funding::Refused(passed) => Headroom::Lacking(format!(
                    "their cost of {amount} would take {} past {}",
                    passed.name,
                    passed.in_words()
                )),
                Funding::Granted | Funding::Wait(_) => Headroom::Enough,
            })
        };
        self.app_state.store.read(look).await
    }

    /// Ends the reservation of a step that has ended or begins to wait, since a wait can last for days. A model's step
    /// reserves the rest of its money again when it goes on.
    pub fn give_back_money(&mut self) -> Option<Settlement> {
        let goes_on = self.record.kind == StepKind::Ai && self.record.finished_at.is_none();
        let state = &mut self.record.state.0;
        match state.reserved {
            _ if !goes_on => state.money_left = None,
            Some(reserved) if reserved.unpriced => return Some(Settlement::Keep),
            Some(reserved) => state.money_left = Some(reserved.left()),
            None => {}
        }
        self.close_reservation().map(Settlement::Settle)
    }

    /// Moves what was spent under the reservation into the step's cost. The caller settles it.
    fn close_reservation(&mut self) -> Option<Reservation> {
        let record = &mut self.record;
        let reserved = record.state.0.reserved.take()?;
        record.cost = Some(record.cost.unwrap_or_default() + reserved.spent());
        record.state.0.cost_unknown |= reserved.unpriced || reserved.unknown() > Usd::default();
        Some(reserved)
    }

    /// Settles what an interrupted attempt reserved, so that the next reserves afresh.
    pub async fn write_off(&mut self) -> Result<()> {
        let Some(reserved) = self.close_reservation() else { return Ok(()) };
        let (run, record) = (self.run.clone(), self.record.clone());
        write_under_lease(self.app_state, self.lease, move |conn, _| {
            record.save(conn)?;
            spend::settle(conn, &run, reserved)
        })
        .await
    }
}

impl Runner {
    /// Wakes the runs in line that would now be granted their money or refused it, and those that a pause is to hold.
    /// Each asks again for itself, so waking one by mistake does no harm.
    pub(super) async fn wake_funded_runs(&self) -> Result<()> {
        let (store, now) = (self.app_state.store.clone(), self.app_state.clock.now());
        let look = move |conn: &mut Conn| {
            let claimants = Claimant::in_line(conn)?;
            if claimants.is_empty() {
                return Ok(Vec::new());
            }
            let catalog = store.catalog_at(conn, CatalogLock::None)?;
            let claims = Vec::from_iter(claimants.iter().map(|claimant| claim_of(&catalog, claimant)));
            let (mut line, mut ready) = (line_for(conn, claims.iter(), now)?, Vec::new());
            for (claimant, claim) in claimants.into_iter().zip(&claims) {
                let waits = !is_paused(&catalog, &claimant) && matches!(line.answer(claim), Funding::Wait(_));
                if claimant.is_asleep && !waits {
                    ready.push(claimant.run_id);
                }
            }
            Ok(ready)
        };
        let store = &self.app_state.store;
        let ready: Vec<RunId> = store.read(look).await?;
        if ready.is_empty() {
            return Ok(());
        }
        let wake = move |conn: &mut Conn| {
            queue::lock(conn)?;
            Ok(ready.iter().try_for_each(|run| budget_waits::wake(conn, run, now))?)
        };
        store.write(wake).await.inspect(|()| store.work_queued().notify_one())
    }
}
