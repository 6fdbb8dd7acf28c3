//! Trying events on an automation at one place, and putting what would happen into words.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{TestVerdict, TesterResult};
use crate::domain::guards::holding::HeldFor;
use crate::domain::outcome::Outcome;
use crate::domain::placeholder::Path;
use crate::domain::selection::Selection;
use crate::domain::sentence::{Part, Sentence, sentence};
use crate::domain::sources::sample::{Judgement, Overlay, Specimen, TriedEvent};
use crate::domain::sources::{Channel, MatchMode, Occurrence, SourceKind, When};
use crate::domain::text::{join_list, plain};
use crate::domain::trace::TraceResult;
use crate::engine::receivers::UnsentCalls;
use crate::engine::{DeliveredEvent, DeliveryContent, DeliveryTarget, Fate, Foreseen, rehearse, rivals};
use crate::explain::prelude::*;
use crate::policy::grants::Grants;
use crate::policy::launch;
use crate::policy::readiness::Readiness;
use crate::state::AppState;
use crate::store::catalog::Catalog;
use crate::store::models::{Endpoint, EndpointKind};

const MAX_TRIALS: usize = 50;
const FIND_OUT: &str = "To find out, paste a real body, or pick a logged delivery in the dashboard.";

pub(super) struct Trial<'a> {
    pub app_state: &'a Arc<AppState>,
    pub automation: &'a Automation,
    pub when: &'a When,
    pub place: DeliveryTarget,
    /// Whether the inputs that a caller would give are known.
    pub has_inputs: bool,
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

    fn read(&self, tx: &Transaction<'_>, specimen: Specimen) -> Result<DeliveryContent> {
        let (headers, body, answer) = match specimen {
            Specimen::Posted { headers, body, answer } => (headers, body, answer),
            Specimen::Found(found) => {
                return Ok(DeliveryContent::Events(vec![DeliveredEvent::of(None, *found)]));
            }
            Specimen::Impossible(reason) => return Ok(DeliveryContent::Ignored(reason)),
        };
        let (catalog, endpoint) = (tx.catalog, self.endpoint(tx)?);
        let calls = UnsentCalls { app_state: self.app_state, catalog, endpoint: &endpoint, now: tx.now };
        let mut content = calls.read(headers, &body);
        // The sample knows what the host would answer, but only a connected host can be asked.
        if let (Some(answer), DeliveryTarget::Repository(id), DeliveryContent::Events(events)) =
            (answer, &self.place, &mut content)
            && catalog.host_called(&catalog.connection(id)?.host).is_ok()
        {
            let readings = events.iter_mut().flat_map(|event| &mut event.readings);
            readings.for_each(|reading| reading.facts.learn(answer.clone()));
        }
        Ok(content)
    }

    /// The endpoint that the source's calls arrive at. A hook and Jira's webhook may have yet to be made.
    fn endpoint(&self, tx: &Transaction<'_>) -> Result<Endpoint> {
        let catalog = tx.catalog;
        let kind = match self.when.source() {
            SourceKind::Hook => EndpointKind::Hook,
            SourceKind::TemplateWebhook => EndpointKind::TemplateWebhook,
            SourceKind::JiraTransition => EndpointKind::Jira,
            _ => EndpointKind::Trigger,
        };
        let found = match &self.place {
            DeliveryTarget::Repository(id) => catalog.endpoint_at(EndpointKind::Repository, id.as_str()),
            DeliveryTarget::Endpoint(id) => catalog.endpoints.get(id),
            DeliveryTarget::Tracker(..) => catalog.endpoints.values().find(|endpoint| endpoint.kind == kind),
            DeliveryTarget::Automation(id) => catalog.endpoint_of(id, kind),
        };
        let unmade = matches!(kind, EndpointKind::Hook | EndpointKind::Jira)
            .then(|| Endpoint::new(kind, "", "", tx.now));
        found.cloned().or(unmade).ok_or_else(|| Problem::not_found("endpoint"))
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

    fn unmade_endpoint(&self, catalog: &Catalog) -> Option<&'static str> {
        match self.when.source() {
            SourceKind::Hook if catalog.endpoint_of(&self.automation.id, EndpointKind::Hook).is_none() => {
                Some("No call can arrive until its hook is generated, on the saved automation's page.")
            }
            SourceKind::JiraTransition
                if catalog.endpoints.values().all(|one| one.kind != EndpointKind::Jira) =>
            {
                Some("No transition can arrive until an admin sets up Jira's webhook under Integrations.")
            }
            _ => None,
        }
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

    fn unknown_match(&self, mut result: TesterResult, unknown: Vec<String>, is_sample: bool) -> TesterResult {
        let reason = match self.when.source() {
            SourceKind::Mail if !is_sample || unknown == ["query"] => {
                "Only Gmail can say whether its search finds this message.".to_owned()
            }
            SourceKind::JiraNewIssue | SourceKind::JiraStatusChange | SourceKind::Mail => format!(
                "It depends on {}, which the sample does not know. To find out, pick a logged delivery in the dashboard.",
                join_list(unknown.clone(), "and")
            ),
            _ => format!(
                "It depends on {}, which the sample does not know. {FIND_OUT}",
                join_list(unknown.clone(), "and")
            ),
        };
        if !self.automation.is_listening() {
            result.notes.push("Either way no run would start, because the automation is off.".to_owned());
        } else if self.automation.limits.observes() {
            result
                .notes
                .push("Either way no run would start, because the automation only observes.".to_owned());
        }
        result.doubted(reason, unknown)
    }

    /// Why the repository or the event endpoint starts nothing now. A trigger or a hook is closed with its automation.
    fn closure(&self, tx: &Transaction<'_>) -> Result<Option<String>> {
        if matches!(self.place, DeliveryTarget::Automation(_)) || self.when.source().is_polled() {
            return Ok(None);
        }
        let endpoint = self.endpoint(tx)?;
        let calls =
            UnsentCalls { app_state: self.app_state, catalog: tx.catalog, endpoint: &endpoint, now: tx.now };
        Ok(calls.closure(&self.place))
    }

    /// Why an issue or a message would never be offered to the automation.
    fn withheld(&self, catalog: &Catalog, occurrence: &Occurrence) -> Option<String> {
        let team = catalog.team_of(&self.automation.owner());
        if let When::Mail(filters) = self.when {
            let mailbox = catalog.mailboxes.get(&filters.mailbox_id);
            let is_granted =
                mailbox.is_some_and(|mailbox| mailbox.is_granted_to(self.automation.team_id.as_ref()));
            return (!is_granted).then(|| "the mailbox is not granted to the team".to_owned());
        }
        let ungranted = Grants { catalog, team }.project(&occurrence.facts.jira_issue()?.project).err();
        let repository = catalog.connections.get(self.automation.connection_id.as_ref()?)?;
        let idle = team.filter(|team| !team.active).map(|team| format!("the team {} is inactive", team.name));
        // A transition still arrives at an inactive repository, and is logged there.
        let is_unpolled = !repository.active && self.when.source().is_polled();
        ungranted
            .or(idle)
            .or(is_unpolled.then(|| format!("the repository {} is inactive", repository.full_name)))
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

    /// What decides whether a run could finish, and the sample does not know: the name of something that needs a
    /// grant, and the condition of a step if some step lacks what it needs.
    fn unknown_in_steps(&self, catalog: &Catalog, source: SourceKind, event: TriedEvent<'_>) -> Vec<String> {
        let team = catalog.team_of(&self.automation.owner());
        let Ok(version) = launch::template(catalog, team, &self.automation.template_id) else {
            return Vec::new();
        };
        let readiness = Readiness::of(catalog, self.automation, event.now);
        let mut paths: Vec<Path> = Vec::new();
        for (_, step) in version.steps.with_tools() {
            paths.extend(step.named_grants().into_iter().flat_map(|(_, name)| name.paths().cloned()));
            paths.extend(
                step.condition.iter().filter(|_| !readiness.risks.is_empty()).flat_map(|test| test.paths()),
            );
        }
        paths.retain(|path| !path.is_run_only() && readiness.obstacle.is_none());
        let unknown: BTreeSet<String> = event.unknown(source, paths.iter()).into_iter().collect();
        unknown.into_iter().collect()
    }

    /// What the run's inputs are made from and the sample does not know. A prompt takes any value, so what it reads
    /// counts only if it could not be rendered.
    fn unknown_inputs(
        &self,
        source: SourceKind,
        failure: Option<Code>,
        event: TriedEvent<'_>,
    ) -> Vec<String> {
        let mapped = self.when.endpoint().into_iter().flat_map(|id| self.automation.mapped_fields(id));
        let mut paths: Vec<Path> = mapped
            .map(|(_, pointer)| Path { root: "payload".to_owned(), members: pointer.members() })
            .collect();
        if failure == Some(Code::TriggerTemplateError) {
            paths.extend(self.automation.prompt.iter().flat_map(|prompt| prompt.paths().cloned()));
        }
        let mut unknown = event.unknown(source, paths.iter());
        let lacks_inputs =
            event.twin.is_some() && source.descriptor().caller_gives_inputs && !self.has_inputs;
        if lacks_inputs && failure == Some(Code::InvalidInputs) {
            unknown.push("the caller's inputs".to_owned());
        }
        unknown.sort();
        unknown.dedup();
        unknown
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
