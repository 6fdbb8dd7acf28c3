//! What the prices in the settings mean for a shipped coding agent and for its test.

use super::settings::Settings;
use crate::domain::agents::trial;
use crate::domain::commands::CommandConfig;
use crate::domain::money::Usd;
use crate::domain::prices::Price;
use crate::store::catalog::Catalog;

pub fn price(catalog: &Catalog, registered: &CommandConfig) -> Option<Price> {
    Settings::of(catalog, None).price_of(&registered.agent.as_ref()?.model)
}

/// Refuses a shipped agent whose every request the gateway would refuse.
pub fn require_price(catalog: &Catalog, registered: &CommandConfig) -> Result<(), String> {
    match &registered.agent {
        Some(agent) if price(catalog, registered).is_none() => Err(format!(
            "the model {} has no price; an admin gives it one on the Coding agent page, or in the setting ai.prices",
            agent.model
        )),
        _ => Ok(()),
    }
}

/// What a test of this command reserves. Only the gateway can hold a command to less than its own limit.
pub fn trial_budget(catalog: &Catalog, registered: &CommandConfig) -> Option<Usd> {
    let limit = registered.max_cost_usd?;
    Some(registered.model_provider.map_or(limit, |_| trial::budget(limit, price(catalog, registered))))
}
