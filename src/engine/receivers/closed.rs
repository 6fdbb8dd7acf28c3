//! Verified calls to an endpoint that is switched off. They start nothing, but are logged with their events, so that
//! they can be replayed once it is on.

use super::intake::{InboundCall, Receiver, TargetEndpoint};
use crate::domain::payload::too_large;
use crate::domain::trace::TraceResult;
use crate::engine::DeliveryTarget;
use crate::engine::calls::require_listening;
use crate::engine::plan::Plan;
use crate::engine::prelude::*;
use crate::policy::launch;

/// Why an endpoint starts nothing now.
pub struct Closure {
    /// What the log says of each event that would have been decided.
    pub reason: String,
    /// What the sender is told, unless the call is acknowledged as usual.
    pub refusal: Option<Problem>,
}

impl Closure {
    pub fn refusing(problem: Problem) -> Self {
        Self { reason: problem.to_string(), refusal: Some(problem) }
    }

    /// For an endpoint that serves one automation, while that is off.
    pub fn of_automation(TargetEndpoint { endpoint, catalog }: TargetEndpoint<'_>) -> Option<Self> {
        require_listening(catalog.automation_of(endpoint)?).err().map(Self::refusing)
    }

    /// For a call about a repository, while that is inactive.
    pub fn of_repository(catalog: &Catalog, place: &DeliveryTarget) -> Option<Self> {
        let (DeliveryTarget::Repository(id) | DeliveryTarget::Tracker(id, _)) = place else { return None };
        let inactive = launch::require_active(catalog.connections.get(id)?).err()?;
        Some(Self { reason: inactive.to_string(), refusal: None })
    }

    /// Keeps what the plan logs, and takes out all that it would decide.
    pub fn apply(self, plan: &mut Plan) {
        plan.candidates.clear();
        plan.orders.clear();
        let trace = plan.delivery.iter_mut().flat_map(|(delivery, _)| &mut delivery.trace.0);
        for entry in trace.filter(|entry| entry.result == TraceResult::Decided) {
            (entry.result, entry.reason) = (TraceResult::SwitchedOff, self.reason.clone());
        }
        plan.refusal = self.refusal.or(plan.refusal.take());
    }
}

/// If the endpoint at the call's address is hidden, the answer that an address with no endpoint would give.
pub fn disguise(receiver: &dyn Receiver, catalog: &Catalog, call: &InboundCall) -> Option<Problem> {
    let endpoint = *receiver.endpoints(catalog, &call.address).first()?;
    if !receiver.is_hidden(TargetEndpoint { endpoint, catalog }) {
        return None;
    }
    let kind = receiver.kind();
    let limit = kind.limits_for_sender(kind.default_limits(), &call.headers).max_body_bytes;
    let declared = call.headers.get("content-length").and_then(|length| length.parse().ok());
    Some(if declared.unwrap_or(call.body.len()) > limit { too_large(limit) } else { receiver.missing() })
}
