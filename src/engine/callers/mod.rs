//! Callers whose runs can respond. The commit records them, and their requests then wait for the response.

mod waiting;

pub use self::waiting::WaitingCallers;
use super::candidate::Candidate;
use super::prelude::*;
use super::receipt::{DecisionReceipt, Receipt};
use crate::domain::guards::DecisionCause;
use crate::domain::response::KEPT_FOR;
use crate::domain::slack_reply::REPLY_WINDOW;
use crate::domain::sources::SourceKind;
use crate::domain::steps::Action;
use crate::store::ledger::callers::AnswerableCall;
use crate::store::{Json, QueryResult};

/// How many of one call's runs can answer it.
const MAX_RUNS: usize = 100;
/// How long past its time a request still counts as waiting. It covers the request's last look, and replicas' clocks.
const GRACE: Duration = Duration::from_secs(2);

/// How long the automation's template keeps a caller waiting, or `None` if it has no `respond` step.
pub fn wait_for(catalog: &Catalog, automation: &AutomationId, usual: Duration) -> Option<Duration> {
    let version = catalog.active_version(&catalog.automations.get(automation)?.template_id).ok()?;
    let (mut responds, mut chosen) = (false, None);
    for placed in version.steps.placed() {
        if let Action::Respond(step) = &placed.step.action {
            (responds, chosen) = (true, chosen.max(step.wait()));
        }
    }
    responds.then(|| chosen.unwrap_or(usual))
}

/// A caller that some of a plan's automations can respond to.
pub struct ExpectedCaller {
    /// Those automations, each with how long it keeps a caller waiting.
    waits: Vec<(AutomationId, Duration)>,
    arrived_at: Timestamp,
    /// A Slack command's reply URL, sealed for the delivery. Such a caller does not wait.
    reply_url: Option<Vec<u8>>,
    /// Whether the source knows a call that is sent again by its subject, and not as a duplicate.
    resends_by_subject: bool,
}

/// What a request waits for after the commit.
#[derive(Debug)]
pub struct AwaitedResponse {
    /// The call under which the commit has counted it as waiting. `None` if it repeats an earlier call.
    counted_in: Option<DeliveryId>,
    /// Never empty.
    runs: Vec<RunId>,
    until: Timestamp,
}

impl ExpectedCaller {
    /// `None` unless the template of one of the candidates can respond.
    pub fn of(
        catalog: &Catalog,
        candidates: &[Candidate],
        usual_wait: Duration,
        arrived_at: Timestamp,
    ) -> Option<Self> {
        let mut automations =
            Vec::from_iter(candidates.iter().map(|candidate| &candidate.decision.automation_id));
        automations.sort();
        automations.dedup();
        let with_wait = |id: &AutomationId| Some((id.clone(), wait_for(catalog, id, usual_wait)?));
        let waits = Vec::from_iter(automations.into_iter().filter_map(with_wait));
        let resends_by_subject = candidates.first()?.decision.source == SourceKind::TemplateWebhook;
        (!waits.is_empty()).then_some(Self { waits, arrived_at, reply_url: None, resends_by_subject })
    }

    #[must_use]
    pub fn replying_at(self, sealed_url: Vec<u8>) -> Self {
        Self { reply_url: Some(sealed_url), ..self }
    }

    fn wait_of(&self, decided: &DecisionReceipt) -> Option<Duration> {
        self.waits.iter().find(|(id, _)| *id == decided.automation_id).map(|(_, wait)| *wait)
    }

    /// The run that the same call started before.
    fn earlier_run(&self, decided: &DecisionReceipt) -> Option<RunId> {
        match &decided.cause {
            // An event that only joined another's run has no claim to that run's response.
            _ if decided.duplicate => decided.run_id.clone().filter(|_| decided.outcome == Outcome::Started),
            Some(DecisionCause::SameSubject { earlier, .. }) if self.resends_by_subject => {
                Some(earlier.run.clone())
            }
            _ => None,
        }
    }

    /// Records the call in the commit's transaction, if it has started or held anything that can respond.
    pub(super) fn record(self, conn: &mut Conn, receipt: &Receipt) -> QueryResult<Option<AwaitedResponse>> {
        let Some((delivery, _)) = &receipt.delivery else { return Ok(None) };
        let responders = || receipt.decisions.iter().filter(|decided| self.wait_of(decided).is_some());
        let is_taken = |decided: &&DecisionReceipt| {
            !decided.duplicate && matches!(decided.outcome, Outcome::Started | Outcome::Held)
        };
        let taken = Vec::from_iter(responders().filter(is_taken).take(MAX_RUNS));
        let awaited: Vec<(&DecisionReceipt, RunId)> = match taken.is_empty() {
            true => responders()
                .filter_map(|decided| Some((decided, self.earlier_run(decided)?)))
                .take(MAX_RUNS)
                .collect(),
            false => taken.iter().filter_map(|decided| Some((*decided, decided.run_id.clone()?))).collect(),
        };
        // A response would hide from the sender that it must come back for the events that met a full quota.
        let must_come_back = receipt.decisions.iter().any(|decided| decided.outcome == Outcome::Quota);
        let is_slack_command = self.reply_url.is_some();
        let wait = awaited.iter().filter_map(|(decided, _)| self.wait_of(decided)).max();
        let until = wait.filter(|_| !must_come_back && !is_slack_command).map(|wait| self.arrived_at + wait);
        if !taken.is_empty() {
            let call = AnswerableCall {
                delivery_id: delivery.clone(),
                decisions: Json(taken.iter().map(|decided| decided.id.clone()).collect()),
                is_slack_command,
                reply_url: self.reply_url.clone(),
                waiting: i32::from(until.is_some()),
                waits_until: until.map_or(self.arrived_at, |until| until + GRACE),
                responses: 0,
                expires_at: self.arrived_at + if is_slack_command { REPLY_WINDOW } else { KEPT_FOR },
            };
            call.insert(conn)?;
        }
        let counted_in = (!taken.is_empty()).then(|| delivery.clone());
        let runs = awaited.into_iter().map(|(_, run)| run).collect();
        Ok(until.map(|until| AwaitedResponse { counted_in, runs, until }))
    }
}
