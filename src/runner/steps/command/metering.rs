//! What a command does besides when it calls its model through the gateway.

use crate::domain::commands::{BudgetOwner, CommandBudget, CommandConfig, MeteredSpend, Shortfall};
use crate::domain::money::Reservation;
use crate::domain::steps::command::CommandStep;
use crate::runner::gateway::GatewayPlan;
use crate::runner::steps::prelude::*;

impl Execution<'_> {
    /// The gateway of a command that has a model provider, with the money that is left for this attempt.
    pub(super) fn plan_gateway(
        &mut self,
        spec: &CommandStep,
        registered: &CommandConfig,
    ) -> StepResult<Option<GatewayPlan>> {
        let Some(provider) = registered.model_provider else { return Ok(None) };
        let (tool_call, reserved) = (self.tool_call, self.record.state.reserved);
        let earlier = self.record.state.metered.filter(|earlier| earlier.tool_call == tool_call);
        let spent = earlier.map_or(self.spent_in_earlier_rounds(), |earlier| earlier.spent);
        let budget = CommandBudget::of(registered.max_cost_usd.unwrap_or_default(), spec.max_cost_usd, spent)
            .within(self.within_trial_budget(registered, None), BudgetOwner::Trial)
            .within(reserved.map(|of_ai_step| spent + of_ai_step.left()), BudgetOwner::AiStep);
        if budget.left() == Usd::default() {
            return Err(StepHalt::failed(FailureCause::Budget, budget.explain(Shortfall::UsedUp)));
        }
        let step_cost =
            self.record.cost.unwrap_or_default() + reserved.map(Reservation::spent).unwrap_or_default();
        self.record.state.0.metered = Some(MeteredSpend { tool_call, spent, step_cost });
        GatewayPlan::new(self, provider, budget).map(Some)
    }
}
