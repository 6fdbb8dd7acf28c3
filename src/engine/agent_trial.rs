//! Starting the test of the coding agent. It passes the guards and the commit like any other run.

use super::candidate::{Candidate, CandidateOrigin};
use super::matched::MatchedOccurrence;
use super::prelude::*;
use super::{DecisionReceipt, DeliveryTarget};
use crate::domain::agents::trial;
use crate::domain::limits::Limits;
use crate::domain::sources::{Facts, Occurrence, SourceKind, When, Whens, call};
use crate::store::Json;

/// The automation that a test runs for. It is never stored, so no list shows it and its failures raise no alert.
fn automation(when: When, now: Timestamp) -> Result<Automation> {
    let malformed = |message: String| Code::Internal.because(message);
    Ok(Automation {
        id: trial::AUTOMATION.parse().map_err(malformed)?,
        name: trial::NAME.to_owned(),
        enabled: true,
        revision: 1,
        connection_id: None,
        team_id: None,
        target_connection_id: None,
        repository_patterns: None,
        whens: Json(Whens(vec![when])),
        condition: None,
        template_id: trial::TEMPLATE.parse().map_err(malformed)?,
        inputs: Json(Default::default()),
        limits: Json(Limits { one_at_a_time: true, ..Limits::NONE }),
        service_id: None,
        workspace: None,
        prompt: None,
        created_at: now,
        updated_at: now,
        failure_stop: None,
    })
}

impl Engine {
    pub async fn try_agent(&self, call: call::Facts) -> Result<DecisionReceipt> {
        let (now, when) =
            (self.app_state.clock.now(), When::accept(SourceKind::Manual, &serde_json::Value::Null)?);
        let automation = automation(when.clone(), now)?;
        let occurrence =
            Occurrence { facts: Facts::Manual(call), payload: Payload::of(serde_json::json!({})) };
        self.decide_one(move |catalog| {
            let place = &DeliveryTarget::Automation(automation.id.clone());
            let matched = MatchedOccurrence {
                catalog,
                place,
                automation: &automation,
                when: &when,
                occurrence: &occurrence,
            };
            Candidate::new(&matched, Vec::new(), CandidateOrigin::AgentTrial, now)
        })
        .await
    }
}
