//! The automations that listen to an endpoint.

use super::view::{self, AutomationView};
use crate::domain::sources::When;
use crate::engine::DeliveryTarget;
use crate::manage::endpoints;
use crate::manage::prelude::*;
use crate::store::models::{Automation, EndpointKind};

/// Lists the first `limit` listeners that the caller may read, in the order they are tried. An App's endpoint has none,
/// because its deliveries go to their repositories.
pub fn listening_to(caller: &Caller, id: EndpointId, limit: usize) -> TxFuture<'_, Vec<AutomationView>> {
    caller.read(move |tx| {
        let endpoint = endpoints::find(tx, &id, Access::Read)?;
        if endpoint.kind == EndpointKind::App {
            return Ok(Vec::new());
        }
        let hears_jira = |automation: &&Automation| {
            automation.whens().iter().any(|when| matches!(when, When::JiraTransition(_)))
        };
        let mut listeners = match endpoint.kind {
            EndpointKind::Jira => tx.catalog.automations.values().filter(hears_jira).collect(),
            _ => DeliveryTarget::of(endpoint).listeners(tx.catalog)?,
        };
        listeners.retain(|automation| tx.access(&automation.owner()) != Access::None);
        listeners.truncate(limit);
        view::views(tx, &listeners)
    })
}
