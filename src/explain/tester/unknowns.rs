//! What an answer depends on that a sample does not know.

use std::collections::BTreeSet;

use super::TesterResult;
use super::trial::Trial;
use crate::domain::placeholder::{BATCH_ROOT, Path};
use crate::domain::request_head;
use crate::domain::sources::SourceKind;
use crate::domain::sources::head::lost_in_words;
use crate::domain::sources::sample::TriedEvent;
use crate::domain::text::join_list;
use crate::explain::prelude::*;
use crate::policy::launch;
use crate::policy::readiness::Readiness;
use crate::store::catalog::Catalog;

pub(super) const FIND_OUT: &str =
    "To find out, paste a real body, or pick a logged delivery in the dashboard.";

impl Trial<'_> {
    pub(super) fn unknown_match(
        &self,
        mut result: TesterResult,
        unknown: Vec<String>,
        is_sample: bool,
    ) -> TesterResult {
        let is_of_head =
            |path: &String| path.parse::<Path>().is_ok_and(|path| request_head::is_root(&path.root));
        let reason = match self.when.source() {
            SourceKind::Mail if !is_sample || unknown == ["query"] => {
                "Only Gmail can say whether its search finds this message.".to_owned()
            }
            SourceKind::JiraNewIssue | SourceKind::JiraStatusChange | SourceKind::Mail => format!(
                "It depends on {}, which the sample does not know. To find out, pick a logged delivery in the dashboard.",
                join_list(unknown.clone(), "and")
            ),
            source if source.has_head() && !is_sample => lost_in_words(&join_list(unknown.clone(), "and")),
            source if source.has_head() && unknown.iter().all(is_of_head) => format!(
                "It depends on {}, which the sample does not know. To find out, fill in the call's headers and \
                 query, or pick a logged delivery in the dashboard.",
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

    /// What decides whether a run could finish, and the sample does not know: the name of something that needs a
    /// grant, and the condition of a step if some step lacks what it needs.
    pub(super) fn unknown_in_steps(
        &self,
        catalog: &Catalog,
        source: SourceKind,
        event: TriedEvent<'_>,
    ) -> Vec<String> {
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
        paths.retain(|path| !path.is_run_only() && path.root != BATCH_ROOT && readiness.obstacle.is_none());
        let unknown: BTreeSet<String> = event.unknown(source, paths.iter()).into_iter().collect();
        unknown.into_iter().collect()
    }

    /// What the run's inputs are made from and the sample does not know. A prompt takes any value, so what it reads
    /// counts only if it could not be rendered.
    pub(super) fn unknown_inputs(
        &self,
        source: SourceKind,
        failure: Option<Code>,
        event: TriedEvent<'_>,
    ) -> Vec<String> {
        let mapped = self.when.endpoint().into_iter().flat_map(|id| self.automation.mapped_fields(id));
        let mut paths: Vec<Path> = mapped.map(|(_, pointer)| pointer.path()).collect();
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
