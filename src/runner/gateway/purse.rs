//! The money of one attempt, which its calls share, and its record in the step.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::domain::commands::{CommandBudget, MeteredSpend};
use crate::domain::metering::{Allowance, Request, TokenCounts, UsageReader, Verdict};
use crate::domain::money::{Reservation, Usd};
use crate::domain::prices::Price;
use crate::domain::problem::Result;
use crate::runner::execution::{Execution, write_under_lease};
use crate::state::AppState;
use crate::store::ledger::queue::Lease;
use crate::store::ledger::runs::RunStep;

pub(super) struct Purse {
    app_state: Arc<AppState>,
    lease: Lease,
    /// The step and its budget as they were before the command's first call.
    record: RunStep,
    budget: CommandBudget,
    tool_call: Option<u32>,
    money: watch::Sender<Reservation>,
    counts: Mutex<TokenCounts>,
    /// What storage is known to hold. Writes take turns at this lock, so an older one never replaces a newer.
    saved: tokio::sync::Mutex<Option<MeteredSpend>>,
}

/// The worst case of one call. When it is dropped, the call's cost takes its place.
pub(super) struct Stake {
    purse: Arc<Purse>,
    pub allowance: Allowance,
    /// It is zero until the call is sent, and then `None` until the provider has said.
    pub cost: Option<Usd>,
}

impl Drop for Stake {
    fn drop(&mut self) {
        self.purse.money.send_modify(|money| money.close(self.allowance.stake, self.cost));
    }
}

impl Purse {
    pub fn new(work: &Execution<'_>, budget: CommandBudget) -> Self {
        Self {
            app_state: work.runner.app_state.clone(),
            lease: work.lease.clone(),
            record: work.record.clone(),
            budget,
            tool_call: work.tool_call,
            money: watch::Sender::new(Reservation::new(budget.left(), work.app_state.clock.now())),
            counts: Mutex::default(),
            saved: tokio::sync::Mutex::default(),
        }
    }

    /// The budget with all that has been spent or staked of it.
    pub fn budget(&self) -> CommandBudget {
        CommandBudget { spent: self.budget.spent + self.money.borrow().spent(), ..self.budget }
    }

    /// The stakes of this attempt's calls that ended without their usage.
    pub fn lost(&self) -> Usd {
        let money = *self.money.borrow();
        money.unknown() - money.in_flight()
    }

    /// Stakes a request once it fits, or gives what it would have needed. Only one caller may be here at a time.
    pub async fn admit(self: &Arc<Self>, request: &Request, price: Price) -> Result<Stake, Usd> {
        let mut changes = self.money.subscribe();
        loop {
            let money = *changes.borrow_and_update();
            let verdict = request.decide(price, &self.counts.lock(), &money);
            match verdict {
                Verdict::Go(allowance) => {
                    self.money.send_modify(|money| money.open(allowance.stake));
                    return Ok(Stake { purse: self.clone(), allowance, cost: Some(Usd::default()) });
                }
                Verdict::Wait => changes.changed().await.unwrap_or_default(),
                Verdict::Refuse { needed, .. } => return Err(needed),
            }
        }
    }

    pub fn learn(&self, answer: &UsageReader) {
        self.counts.lock().learn(answer);
    }

    /// Puts the money, as it is now, into a record of the step.
    pub fn write_into(&self, record: &mut RunStep) {
        let (money, state) = (*self.money.borrow(), &mut record.state.0);
        state.reserved = self.record.state.reserved.map(|before| before.including(money));
        state.cost_unknown |= money.unknown() > money.in_flight();
        let reserved = state.reserved.map(Reservation::spent).unwrap_or_default();
        state.metered = Some(MeteredSpend {
            tool_call: self.tool_call,
            spent: self.budget.spent + money.spent(),
            step_cost: record.cost.unwrap_or_default() + reserved - money.in_flight(),
        });
    }

    /// Returns once every stake so far is on disk. It fails if the lease is lost. Calls at one moment share a write.
    pub async fn save(&self) -> Result<()> {
        let mut saved = self.saved.lock().await;
        let mut record = self.record.clone();
        self.write_into(&mut record);
        let spend = record.state.metered;
        if *saved == spend {
            return Ok(());
        }
        // A write that fails may have been committed all the same.
        *saved = None;
        write_under_lease(&self.app_state, &self.lease, move |conn, _| record.save(conn)).await?;
        *saved = spend;
        Ok(())
    }

    /// Waits for the writes under way, and holds up any other. A write that was abandoned could land after the
    /// record of the step's end, and undo it.
    pub async fn without_writes(&self, work: impl Future<Output = ()>) {
        let _turn = self.saved.lock().await;
        work.await;
    }
}
