//! Trying events on an automation at one place, and saying what would happen.

use std::sync::Arc;

use super::unknowns::FIND_OUT;
use super::{TestVerdict, TesterResult};
use crate::domain::guards::holding::HeldFor;
use crate::domain::headers::Headers;
use crate::domain::outcome::Outcome;
use crate::domain::query::Query;
use crate::domain::selection::Selection;
use crate::domain::sentence::{Part, Sentence, sentence};
use crate::domain::sources::sample::{Judgement, Overlay, Specimen, TriedEvent};
use crate::domain::sources::{Channel, MatchMode, Occurrence, SourceKind, When};
use crate::domain::text::{join_list, plain};
use crate::domain::time::span_in_words;
use crate::domain::trace::TraceResult;
use crate::engine::{DeliveredEvent, DeliveryContent, DeliveryTarget, Fate, Foreseen, rehearse, rivals};
use crate::explain::prelude::*;
use crate::state::AppState;
use crate::store::catalog::Catalog;

const MAX_TRIALS: usize = 50;

pub(super) struct Trial<'a> {
    pub app_state: &'a Arc<AppState>,
    pub automation: &'a Automation,
    pub when: &'a When,
    pub place: DeliveryTarget,
    /// Whether the inputs that a caller would give are known.
    pub has_inputs: bool,
    /// What was typed as the call's headers and query.
    pub headers: Headers,
    pub query: Query,
}

impl Trial<'_> {
    /// A sample comes with its twin.
    pub(super) fn of_specimen(
        &self,
        tx: &mut Transaction<'_>,
        specimen: Specimen,
        twin: Option<Specimen>,
        overlay: &Overlay,
    ) -> Result<Vec<TesterResult>> {
        let summary = if twin.is_some() { "The sample" } else { "The pasted payload" };
        if let Specimen::Impossible(reason) = specimen {
            return Ok(vec![TesterResult::new(TestVerdict::WouldNotStart, summary, reason)]);
        }
        let mut content = self.read(tx, specimen)?;
        let Some(twin) = twin else { return self.of_content(tx, summary, content, None) };
        let mut twin = self.read(tx, twin)?;
        // A sample of any event has too little in it to say whether it is also a failure, a labelling or feedback.
        let is_shown = |source: SourceKind| source == self.when.source() || source == SourceKind::GithubEvent;
        for content in [&mut content, &mut twin] {
            let DeliveryContent::Events(events) = content else { continue };
            for event in events {
                event.readings.retain(|reading| is_shown(reading.facts.source()));
                for own in event.readings.iter_mut().filter(|one| one.facts.source() == self.when.source()) {
                    let laid = overlay.apply(&mut own.facts);
                    laid.map_err(|invalid| Code::InvalidRequest.of(invalid.within("facts")))?;
                }
            }
        }
        let twin = if let DeliveryContent::Events(events) = twin { events } else { Vec::new() };
        self.of_content(tx, summary, content, Some(&twin))
    }

    /// `twins` are the events of a sample's twin.
    pub(super) fn of_content(
        &self,
        tx: &mut Transaction<'_>,
        summary: &str,
        content: DeliveryContent,
        twins: Option<&[DeliveredEvent]>,
    ) -> Result<Vec<TesterResult>> {
        let events = match content {
            DeliveryContent::Events(events) => events,
            DeliveryContent::Ignored(reason) => {
                let ignored = TesterResult::passed_over(summary, TraceResult::Ignored, reason);
                return Ok(vec![TesterResult { verdict: TestVerdict::WouldNotStart, ..ignored }]);
            }
            DeliveryContent::Refused(problem) => {
                let reason = format!("It would be refused. {problem}");
                return Ok(vec![TesterResult::passed_over(summary, TraceResult::Refused, reason)]);
            }
        };
        let (count, mut results) = (events.len(), Vec::new());
        for (index, event) in events.into_iter().take(MAX_TRIALS).enumerate() {
            let twin =
                twins.map(|twins| twins.get(index).map(|twin| twin.readings.as_slice()).unwrap_or_default());
            let mut result = self.of_event(tx, summary, event, twin)?;
            result.notes.extend(self.unmade_endpoint(tx.catalog).map(str::to_owned));
            results.push(result);
        }
        if let Some(last) = results.last_mut().filter(|_| count > MAX_TRIALS) {
            last.notes.push(format!("Only the first {MAX_TRIALS} of {count} events were tried."));
        }
        Ok(results)
    }

    fn judge(&self, automation: &Automation, event: TriedEvent<'_>) -> Judgement {
        let whens = automation.whens().iter().filter(|when| when.endpoint() == self.when.endpoint());
        event.judge(whens, automation.condition.as_deref())
    }

    fn of_event(
        &self,
        tx: &mut Transaction<'_>,
        summary: &str,
        event: DeliveredEvent,
        twin: Option<&[Occurrence]>,
    ) -> Result<TesterResult> {
        let (catalog, readings) = (tx.catalog, event.readings.clone());
        let own = readings.iter().find(|reading| reading.facts.source() == self.when.source());
        let Some(first) = own.or(readings.first()) else {
            return Ok(self.unread(summary, event, twin.is_some()));
        };
        let tried = TriedEvent { readings: &readings, twin, now: tx.now };
        let Judgement { selects, clauses, unknown } = self.judge(self.automation, tried);
        let summary = if twin.is_some() { sample_summary(first) } else { first.facts.summary() };
        let mut result = TesterResult::new(TestVerdict::WouldNotStart, &summary, "");
        (result.matches, result.clauses) = (selects, clauses);
        if let Some(why) = self.withheld(catalog, first) {
            return Ok(TesterResult { reason: format!("It would never arrive: {why}.").into(), ..result });
        }
        let closure = self.closure(tx)?;
        match selects {
            None => {
                result.notes.extend(closure.map(|why| format!("Either way no run would start. {why}")));
                return Ok(self.unknown_match(result, unknown, twin.is_some()));
            }
            // The live path could name a clause that only a made-up value fails.
            Some(false) if twin.is_some() && !result.clauses.is_empty() => {
                let reason = Selection { chosen: None, clauses: result.clauses.clone() }.mismatch().into();
                let (verdict, logged_as) = (TestVerdict::NoMatch, Some(TraceResult::Filtered));
                return Ok(TesterResult { verdict, reason, result: logged_as, ..result });
            }
            Some(_) => {}
        }

        let project = first.facts.jira_issue().map(|issue| &issue.project);
        let (mut listeners, mut possible) = (Vec::new(), None);
        for rival in rivals(catalog, &self.place, self.automation, project)? {
            let judgement = twin.map(|_| self.judge(rival, tried));
            match judgement.as_ref().map_or(Some(true), |judgement| judgement.selects) {
                Some(true) => listeners.push(rival),
                Some(false) => {}
                None if rival.whens().iter().any(|when| when.source() == self.when.source()) => {
                    possible = possible.or(judgement.map(|judgement| (rival, judgement.unknown)));
                }
                None => {}
            }
        }
        listeners.push(self.automation);
        let rehearsal = rehearse(tx.conn, catalog, &self.place, &listeners, event, tx.now)?;
        if twin.is_none() {
            result.clauses = rehearsal.clauses;
        }
        let foreseen = match rehearsal.fate {
            Fate::PassedOver(logged_as, reason) => {
                let verdict =
                    if selects == Some(true) { TestVerdict::WouldNotStart } else { TestVerdict::NoMatch };
                return Ok(TesterResult {
                    verdict,
                    result: Some(logged_as),
                    reason: reason.into(),
                    ..result
                });
            }
            Fate::TakenBy(older) => {
                let older = named(tx, catalog.automation(&older)?);
                let reason =
                    sentence!["It matches, but ", older, " matches too, and only the oldest match acts."];
                return Ok(TesterResult { result: Some(TraceResult::Shadowed), reason, ..result });
            }
            Fate::Decided(foreseen) => *foreseen,
        };
        if let Some(why) = closure {
            let reason = format!("It matches, but no run would start. {why}").into();
            return Ok(TesterResult { result: Some(TraceResult::SwitchedOff), reason, ..result });
        }
        let is_contested =
            foreseen.source.descriptor().acts == MatchMode::FirstMatch && !self.automation.limits.observes();
        let result = self.decided(catalog, result, foreseen, tried);
        Ok(match possible.filter(|_| is_contested) {
            Some((older, unknown))
                if matches!(result.verdict, TestVerdict::WouldStart | TestVerdict::WouldBeHeld) =>
            {
                let is_readable = tx.access(&older.owner()) != Access::None;
                let unknown = if is_readable { unknown } else { Vec::new() };
                let because = " may take it first. That depends on what the sample does not say. ";
                result.doubted(sentence!["It matches, but ", named(tx, older), because, FIND_OUT], unknown)
            }
            _ => result,
        })
    }

    /// For an event that the source could not read, or that the endpoint's rules make nothing of.
    fn unread(&self, summary: &str, event: DeliveredEvent, is_sample: bool) -> TesterResult {
        let of_source = event.unread.into_iter().find(|(source, _)| *source == self.when.source());
        let (logged_as, reason) = match (event.passed_over, of_source) {
            (Some((logged_as, reason)), _) => (logged_as, reason.to_string()),
            (None, Some((_, reason))) => (TraceResult::Ignored, reason),
            (None, None) => (TraceResult::Ignored, "It is no event of this source.".to_owned()),
        };
        let result = TesterResult::passed_over(summary, logged_as, reason.as_str());
        if is_sample && self.when.source() == SourceKind::DataChange {
            let reason = format!(
                "The endpoint's rules make no such event of a sample, which has no data. {reason} {FIND_OUT}"
            );
            return TesterResult { matches: None, ..result }.doubted(reason, Vec::new());
        }
        result
    }

    fn decided(
        &self,
        catalog: &Catalog,
        result: TesterResult,
        foreseen: Foreseen,
        event: TriedEvent<'_>,
    ) -> TesterResult {
        let Foreseen { source, cause, start_error, inputs } = foreseen;
        let (outcome, because) = (cause.outcome(), cause.explanation());
        let (verdict, reason): (_, Sentence) = match outcome {
            Outcome::Started => (
                TestVerdict::WouldStart,
                "It matches, and would start a run unless a limit holds it back.".into(),
            ),
            Outcome::WouldStart => (
                TestVerdict::OnlyObserves,
                "It matches, but the automation only observes, so no run would start.".into(),
            ),
            Outcome::Held if cause.held_for() == Some(HeldFor::Lookup) => (
                TestVerdict::CannotTell,
                sentence!["It would be held until the git host has answered. ", because],
            ),
            Outcome::Held if cause.held_for() == Some(HeldFor::Batch) => {
                let window = span_in_words(self.automation.limits.batch_seconds.into());
                let batch =
                    format!("A batch starts one run {window} after its first event, or when it is full.");
                (
                    TestVerdict::WouldBeHeld,
                    sentence!["It matches, and would be gathered into a batch. ", batch],
                )
            }
            Outcome::Held => {
                (TestVerdict::WouldBeHeld, sentence!["It matches, and would be held. ", because])
            }
            _ => (TestVerdict::WouldNotStart, sentence!["It matches, but no run would start. ", because]),
        };
        let inputs = inputs.filter(|_| verdict == TestVerdict::WouldStart);
        let (logged_as, is_failure) = (Some(TraceResult::Decided), outcome == Outcome::FailedToStart);
        let result =
            TesterResult { verdict, reason, result: logged_as, outcome: Some(outcome), inputs, ..result };

        let unknown = self.unknown_inputs(source, start_error.filter(|_| is_failure), event);
        let is_about_inputs = matches!(start_error, Some(Code::InvalidInputs | Code::TriggerTemplateError));
        if !unknown.is_empty() && (verdict == TestVerdict::WouldStart || (is_failure && is_about_inputs)) {
            let needed = join_list(unknown.clone(), "and");
            let reason =
                format!("It matches, but its run needs {needed}, which the sample does not know. {FIND_OUT}");
            return result.doubted(reason, unknown);
        }
        let unknown = self.unknown_in_steps(catalog, source, event);
        if !unknown.is_empty()
            && (verdict == TestVerdict::WouldStart || start_error == Some(Code::CannotFinish))
        {
            let needed = join_list(unknown.clone(), "and");
            let reason = format!(
                "It matches, but whether its run could finish depends on {needed}, which the sample does not know. {FIND_OUT}"
            );
            return result.doubted(reason, unknown);
        }
        if source.is_polled()
            && source.descriptor().channel == Channel::Tracker
            && verdict == TestVerdict::WouldStart
        {
            let reason = "Only Jira can say whether the query returns this issue. If it does, a run starts unless a limit holds it back.";
            return TesterResult { matches: None, ..result }.doubted(reason, vec!["jql".to_owned()]);
        }
        result
    }
}

/// The ledger tells these sources' events apart by an id or by their body, which in a sample mean nothing.
fn sample_summary(Occurrence { facts, payload }: &Occurrence) -> String {
    match facts.source() {
        SourceKind::Inbound | SourceKind::DataChange => {
            plain(&facts.placeholder_keys(payload.json())["event"])
        }
        SourceKind::GenericTrigger | SourceKind::TemplateWebhook | SourceKind::Hook => "A call".to_owned(),
        _ => facts.summary(),
    }
}

/// An older automation may be another team's, which the caller cannot read.
fn named(tx: &Transaction<'_>, older: &Automation) -> Sentence {
    match tx.access(&older.owner()) {
        Access::None => "an older automation that you cannot see".into(),
        _ => sentence![
            "the older automation ",
            Part::link(format!("/admin/automations/{}", older.id), &older.name)
        ],
    }
}
