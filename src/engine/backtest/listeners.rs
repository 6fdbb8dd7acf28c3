//! Who one logged event is offered to, where the planner alone would be wrong because the event's body is gone.

use std::borrow::Cow;

use serde_json::json;

use super::report::EventResult;
use crate::domain::selection::Selection;
use crate::domain::sources::without_body::{Judgement, RecordedClauses};
use crate::domain::sources::{MatchMode, Occurrence, SourceKind, When, Whens};
use crate::domain::trace::{TraceEntry, TraceResult};
use crate::engine::DeliveryTarget;
use crate::engine::plan::implicit_when;
use crate::engine::prelude::*;
use crate::store::Json;

/// One event without its body, and what the log recorded of it.
pub struct BodilessEvent<'a> {
    pub catalog: &'a Catalog,
    pub place: &'a DeliveryTarget,
    pub readings: &'a [Occurrence],
    pub really: &'a [TraceEntry],
    pub at: Timestamp,
}

/// The automations to plan an event with, oldest first.
#[derive(Default)]
pub struct Listeners<'a> {
    pub automations: Vec<Cow<'a, Automation>>,
    /// What the draft makes of the event, if it is left out because it does not select it.
    pub ruled_out: Option<EventResult>,
    /// Whether it is unknown if the draft selects it. It is then simulated as it really went.
    pub is_unknown: bool,
    /// Whether it is unknown if an older automation takes it first.
    pub may_be_shadowed: bool,
}

impl<'a> Listeners<'a> {
    pub fn all(automations: &[&'a Automation]) -> Self {
        Self { automations: automations.iter().copied().map(Cow::Borrowed).collect(), ..Self::default() }
    }

    pub fn leave_out(&mut self, automation: &Automation) {
        self.automations.retain(|other| other.id != automation.id);
    }

    /// Each automation that selects the event stands in without its tests of the body.
    pub fn without_body(
        automations: &[&'a Automation],
        draft: &Automation,
        event: &BodilessEvent<'_>,
    ) -> Self {
        let mut listeners = Self::default();
        for &automation in automations {
            let is_draft = automation.id == draft.id;
            let (mut selecting, mut unknown, mut missed) = (Vec::new(), Vec::new(), Vec::new());
            for (when, judgement) in event.judge(automation) {
                match judgement {
                    Judgement::Selected => selecting.push(when),
                    Judgement::Unknown => unknown.push(when),
                    Judgement::RuledOut(clause) => missed.push(clause),
                }
            }
            if selecting.is_empty() && !unknown.is_empty() {
                let is_first = |when: &When| when.source().descriptor().acts == MatchMode::FirstMatch;
                let can_shadow =
                    automation.id < draft.id && !automation.limits.observes() && !draft.limits.observes();
                listeners.is_unknown |= is_draft;
                listeners.may_be_shadowed |= can_shadow && unknown.iter().any(is_first);
                if !was_decided(event.really, automation) {
                    continue;
                }
                selecting = unknown;
            }
            if !selecting.is_empty() {
                let whens = Json(Whens(selecting.iter().map(When::without_body_tests).collect()));
                listeners.automations.push(Cow::Owned(Automation {
                    whens,
                    condition: None,
                    ..automation.clone()
                }));
            } else if missed.is_empty() {
                listeners.automations.push(Cow::Borrowed(automation));
            } else if is_draft {
                listeners.ruled_out =
                    Some(EventResult::ruled_out(&Selection { chosen: None, clauses: missed }));
            }
        }
        listeners
    }
}

pub fn was_decided(really: &[TraceEntry], automation: &Automation) -> bool {
    really.iter().any(|entry| {
        entry.result == TraceResult::Decided && entry.automation_id.as_ref() == Some(&automation.id)
    })
}

impl BodilessEvent<'_> {
    /// What each when that listens for the event makes of it. The Run button passes over all tests, so it has none.
    fn judge(&self, automation: &Automation) -> Vec<(When, Judgement)> {
        let tests = |version: &Automation| json!([version.whens(), version.condition]);
        let saved = self.catalog.automations.get(&automation.id).filter(|saved| saved.updated_at <= self.at);
        let recorded = RecordedClauses {
            clauses: self.really.iter().flat_map(|entry| &entry.clauses).collect(),
            are_unchanged: saved.is_some_and(|saved| tests(saved) == tests(automation)),
        };
        let implicit = implicit_when(automation, self.readings);
        let judge = |when: &When| {
            let is_its = |reading: &&Occurrence| {
                reading.facts.source() == when.source() && reading.facts.ignored().is_none()
            };
            let occurrence =
                self.readings.iter().find(is_its).filter(|_| when.source() != SourceKind::Manual)?;
            Some((
                when.clone(),
                when.judge_without_body(automation.condition.as_deref(), occurrence, &recorded, self.at),
            ))
        };
        automation
            .whens()
            .iter()
            .filter(|when| self.place.suits(when))
            .chain(&implicit)
            .filter_map(judge)
            .collect()
    }
}

/// Whether a run's inputs come from the body, so that without it nobody can say if the run can start.
pub fn inputs_need_body(automation: &Automation) -> bool {
    let reads =
        |when: &When| !when.mapped_inputs().is_empty() || when.source() == SourceKind::TemplateWebhook;
    automation.prompt.as_ref().is_some_and(|prompt| prompt.paths().next().is_some())
        || automation.whens().iter().any(reads)
}

/// Whether two versions of an automation make the same run of an event.
pub fn start_the_same(one: &Automation, other: &Automation) -> bool {
    let work = |version: &Automation| {
        let mappings = version.whens().iter().map(|when| when.without_body_tests().payload_paths());
        let inputs = version.whens().iter().flat_map(When::mapped_inputs);
        let mapped = Vec::from_iter(inputs.zip(mappings.flatten()));
        json!([version.template_id, version.inputs, version.prompt, version.target_connection_id, mapped])
    };
    work(one) == work(other)
}
