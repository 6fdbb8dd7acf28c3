//! Decisions that a person asks for: a run, a run again, or a decision again. Callers authorize first.

use super::candidate::{Candidate, CandidateOrigin};
use super::matched::MatchedOccurrence;
use super::plan::{Plan, VerifiedDelivery, implicit_when, selected};
use super::prelude::*;
use super::{DecisionReceipt, DeliveryTarget, Receipt};
use crate::domain::sources::{Channel, Facts, Occurrence, When};
use crate::policy::grants::Grants;
use crate::store::ledger::decisions::Decision;

pub const MAX_KEY_BYTES: usize = 255;

/// Why a recorded occurrence cannot be taken again.
pub(super) enum ReselectError {
    /// The automation does not select it now, for the reason given.
    NotSelected(String),
    Other(Problem),
}

impl From<Problem> for ReselectError {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl From<ReselectError> for Problem {
    fn from(error: ReselectError) -> Self {
        match error {
            ReselectError::NotSelected(why) => {
                Code::NotRetryable.because(format!("The automation no longer selects this. {why}"))
            }
            ReselectError::Other(problem) => problem,
        }
    }
}

pub fn idempotency_key(typed: Option<&str>) -> Result<Option<String>> {
    match typed.map(str::trim).filter(|key| !key.is_empty()) {
        Some(key) if key.len() > MAX_KEY_BYTES => {
            Err(Code::InvalidRequest.because(format!("An Idempotency-Key is at most {MAX_KEY_BYTES} bytes.")))
        }
        key => Ok(key.map(str::to_owned)),
    }
}

pub fn require_enabled(automation: &Automation) -> Result<()> {
    let off = || {
        Code::AutomationDisabled
            .because(format!("The automation {} is off. Switch it on first.", automation.name))
    };
    automation.enabled.then_some(()).ok_or_else(off)
}

/// An automation that its failures switched off still takes what arrives, and holds it.
pub fn require_listening(automation: &Automation) -> Result<()> {
    if automation.is_listening() { Ok(()) } else { require_enabled(automation) }
}

impl Engine {
    pub async fn call(
        &self,
        automation: AutomationId,
        occurrence: Occurrence,
        cause: Option<RunId>,
    ) -> Result<Receipt> {
        let now = self.app_state.clock.now();
        self.plan_and_submit(Arc::new(move |catalog| {
            require_listening(catalog.automation(&automation)?)?;
            let place = DeliveryTarget::Automation(automation.clone());
            Plan::of(catalog, VerifiedDelivery::internal(place, &occurrence, cause.clone(), None), now)
        }))
        .await
    }

    /// Takes the recorded occurrence through the automation as it is now, and through every guard.
    pub async fn decide_again(&self, earlier: Decision, occurrence: Occurrence) -> Result<DecisionReceipt> {
        let now = self.app_state.clock.now();
        self.decide_one(move |catalog| {
            Ok(reselect(catalog, &earlier, &occurrence, CandidateOrigin::DecideAgain(&earlier), now)?)
        })
        .await
    }

    /// Starts another run from what started one. The guards against repeats are waived, since a repeat is what
    /// is asked for; the budget, cap, quota and in-flight guards are not.
    pub async fn run_again(
        &self,
        earlier: Decision,
        occurrence: Occurrence,
        by: Option<UserId>,
    ) -> Result<DecisionReceipt> {
        let now = self.app_state.clock.now();
        self.decide_one(move |catalog| {
            let (automation, place) = where_it_arrived(catalog, &earlier)?;
            require_enabled(automation)?;
            let implicit = implicit_when(automation, std::slice::from_ref(&occurrence));
            let fits = |when: &&When| when.source() == earlier.source && place.suits(when);
            let when = automation.whens().iter().chain(&implicit).find(fits).ok_or_else(no_longer_heard)?;
            let matched = MatchedOccurrence { catalog, place: &place, automation, when, occurrence: &occurrence };
            let origin = CandidateOrigin::RunAgain { earlier: &earlier, by: by.as_ref() };
            let candidate = Candidate::new(&matched, Vec::new(), origin, now)?;
            let needs_body = candidate.reads_payload || !when.payload_paths().is_empty();
            if needs_body && earlier.payload_is_transient && occurrence.payload.is(&Payload::null()) {
                return Err(Code::NotRetryable.because(
                    "Its endpoint keeps no bodies, and this run needs the body. Have the sender send it again.",
                ));
            }
            Ok(candidate)
        })
        .await
    }

    /// Makes the ledger row for a template webhook's call that failed its signature. It keeps nothing of the call.
    pub(super) async fn record_unverified(
        &self,
        endpoint: EndpointId,
        problem: Problem,
    ) -> Result<DecisionReceipt> {
        let (now, missing) = (self.app_state.clock.now(), || Problem::not_found("webhook"));
        let facts = Facts::TemplateWebhook(Default::default());
        let occurrence = Occurrence { facts, payload: Payload::of(serde_json::json!({})) };
        self.decide_one(move |catalog| {
            let endpoint = catalog.endpoint(&endpoint)?;
            let automation = catalog.automation_of(endpoint).ok_or_else(missing)?;
            let (place, when) =
                (&DeliveryTarget::of(endpoint), automation.whens().first().ok_or_else(missing)?);
            let matched = MatchedOccurrence { catalog, place, automation, when, occurrence: &occurrence };
            Candidate::new(&matched, Vec::new(), CandidateOrigin::Unverified(&problem), now)
        })
        .await
    }

    pub(super) async fn decide_one(
        &self,
        candidate: impl Fn(&Catalog) -> Result<Candidate> + Send + Sync + 'static,
    ) -> Result<DecisionReceipt> {
        let planner = move |catalog: &Catalog| Ok(Plan::of_candidate(catalog, candidate(catalog)?));
        let receipt = self.plan_and_submit(Arc::new(planner)).await?;
        receipt.decisions.into_iter().next().ok_or_else(|| Problem::not_found("decision"))
    }
}

fn no_longer_heard() -> Problem {
    Code::NotRetryable.because("The automation no longer listens where this arrived.")
}

/// The automation and the place of an earlier decision, if both are still open to it.
pub fn where_it_arrived<'a>(
    catalog: &'a Catalog,
    earlier: &Decision,
) -> Result<(&'a Automation, DeliveryTarget)> {
    let automation = catalog.automation(&earlier.automation_id)?;
    require_listening(automation)?;
    if let Some(switch) =
        Settings::of(catalog, catalog.team_of(&automation.owner())).switched_off(earlier.source)
    {
        return Err(Code::SourceSwitchedOff.because(format!("The setting {switch} is off.")));
    }
    if let Some(issue) =
        earlier.scope_key.as_ref().filter(|_| earlier.source.descriptor().channel == Channel::Tracker)
    {
        Grants { catalog, team: catalog.team_of(&automation.owner()) }
            .issue(issue)
            .map_err(|why| Code::NotRetryable.because(format!("This cannot be taken again: {why}.")))?;
    }
    let recorded_at =
        |place: &DeliveryTarget| place.owner_key(catalog).is_ok_and(|key| key == earlier.owner_key);
    let place = DeliveryTarget::heard_by(catalog, automation).into_iter().find(recorded_at);
    let place = place.ok_or_else(no_longer_heard)?;
    if let DeliveryTarget::Endpoint(id) = &place
        && !catalog.endpoint(id)?.enabled
    {
        return Err(Code::EndpointDisabled.because("The endpoint this arrived at is off."));
    }
    Ok((automation, place))
}

/// A recorded occurrence as the automation selects it now.
pub(super) fn reselect(
    catalog: &Catalog,
    earlier: &Decision,
    occurrence: &Occurrence,
    origin: CandidateOrigin<'_>,
    now: Timestamp,
) -> Result<Candidate, ReselectError> {
    let (automation, place) = where_it_arrived(catalog, earlier)?;
    // The git host's answer may have shown it to be of a kind that is never acted on.
    if let Some(reason) = occurrence.facts.ignored() {
        return Err(ReselectError::NotSelected(reason));
    }
    let readings = std::slice::from_ref(occurrence);
    let implicit = implicit_when(automation, readings);
    let whens = automation.whens().iter().filter(|when| place.suits(when)).chain(&implicit);
    let selection = selected(automation, whens, readings, now);
    if selection.is_unknown() {
        return Err(Code::NotRetryable.because(selection.mismatch()).into());
    }
    let (when, _) = selection.chosen.ok_or_else(|| ReselectError::NotSelected(selection.mismatch()))?;
    let matched = MatchedOccurrence { catalog, place: &place, automation, when, occurrence };
    Ok(Candidate::new(&matched, selection.clauses, origin, now)?)
}

/// A tentative occurrence was held for every automation that it might be for. Now that the host has answered,
/// only the oldest that selects it may act, whatever that one's guards say.
pub(super) fn yield_to_older(
    catalog: &Catalog,
    held: &Decision,
    occurrence: &Occurrence,
    now: Timestamp,
) -> Result<(), ReselectError> {
    if !occurrence.facts.is_tentative() {
        return Ok(());
    }
    let ((automation, place), readings) =
        (where_it_arrived(catalog, held)?, std::slice::from_ref(occurrence));
    let takes_it = |older: &&Automation| {
        older.is_listening()
            && !older.limits.observes()
            && selected(older, older.whens().iter(), readings, now).chosen.is_some()
    };
    match place.listeners(catalog)?.into_iter().take_while(|older| older.id < automation.id).find(takes_it) {
        Some(older) => {
            Err(ReselectError::NotSelected(format!("The older automation {} matched first.", older.name)))
        }
        None => Ok(()),
    }
}
