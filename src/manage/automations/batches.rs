//! Checks and warnings for automations that gather their events into batches.

use crate::domain::limits::BatchBy;
use crate::domain::sources::When;
use crate::domain::steps::StepKind;
use crate::manage::prelude::*;
use crate::store::models::Automation;

/// Refuses to gather events that each need a run of their own.
pub(super) fn check(catalog: &Catalog, automation: &Automation) -> Result<()> {
    if !automation.limits.gathers() {
        return Ok(());
    }
    for source in automation.whens().iter().map(When::source) {
        if let Some(obstacle) = source.batch_obstacle() {
            return Err(
                Code::InvalidRequest.at("batchSeconds", format!("must be 0 for {source}, since {obstacle}"))
            );
        }
    }
    let spans_repositories =
        automation.limits.batch_by == BatchBy::Automation && automation.repository_patterns.is_some();
    let version = catalog.active_version(&automation.template_id);
    if spans_repositories && version.is_ok_and(|version| version.steps.needs_repository()) {
        let message =
            "must be scope, since the template works on one repository and the events may come from several";
        return Err(Code::InvalidRequest.at("batchBy", message));
    }
    Ok(())
}

/// Warns of steps that would see only the first event of each batch. A command is given them all.
pub(super) fn warning(catalog: &Catalog, automation: &Automation) -> Option<String> {
    let steps =
        &catalog.active_version(&automation.template_id).ok().filter(|_| automation.limits.gathers())?.steps;
    let runs_command = steps.with_tools().iter().any(|(_, step)| step.kind() == StepKind::Command);
    (!steps.reads_batch() && !runs_command).then(|| {
        "It gathers events, but no step of its template reads batch, so each run sees only the first of its events. \
         Read them all with a placeholder such as {{batch.*.payload.title | join: \", \"}}."
            .to_owned()
    })
}
