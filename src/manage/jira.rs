//! Setting Jira up: the secret of its one webhook, and polling again when the set-up changes.

use super::endpoints::{self, EndpointView, RotationRequest, WithSecret};
use super::prelude::*;
use crate::domain::signature::Scheme;
use crate::domain::sources::SourceKind;
use crate::store::ledger::polls;
use crate::store::models::{Endpoint, EndpointKind, JIRA_ADDRESS};

/// A request to set up Jira's webhook.
#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub secret: Option<Secret>,
}

/// Polls Jira filters at once. Otherwise one would look stalled, and lack its new baseline, for the rest of its
/// interval.
pub(super) fn poll_now(tx: &mut Transaction<'_>) -> Result<()> {
    Ok(polls::hasten(tx.conn, &SourceKind::JIRA_FILTERS, tx.now)?)
}

pub fn create_webhook(caller: &Caller, new: NewWebhook) -> TxFuture<'_, WithSecret<EndpointView>> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        if tx.catalog.endpoint_at(EndpointKind::Jira, JIRA_ADDRESS).is_some() {
            return Err(
                Code::Conflict.because("Jira's webhook is already set up. Rotate its secret instead.")
            );
        }
        let endpoint = Endpoint::new(EndpointKind::Jira, JIRA_ADDRESS, "Jira", tx.now);
        endpoints::create_with_secret(tx, endpoint, &Scheme::jira(), RotationRequest::to(new.secret))
    })
}
