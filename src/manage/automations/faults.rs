//! What keeps a saved automation from doing its work, because of how things around it are set up now.

use crate::domain::string_enum::string_enum;
use crate::manage::prelude::*;
use crate::policy::launch;
use crate::policy::readiness::Readiness;
use crate::store::models::Automation;

/// What is amiss with an automation's runs, as sentences.
pub(crate) struct Faults {
    /// Why no run starts.
    pub obstacle: Option<String>,
    /// What does not keep every run from starting, such as a step that only some runs get to.
    pub risks: Vec<String>,
}

pub(crate) fn faults(tx: &Transaction<'_>, automation: &Automation) -> Faults {
    let Readiness { obstacle, mut risks, .. } = Readiness::of(tx.catalog, automation, tx.now);
    if obstacle.is_none() {
        // A refusal with a culprit is about one step, and is among the risks already.
        let refusal = super::checks::check(tx, automation).err().filter(|problem| problem.culprit.is_none());
        risks.extend(refusal.map(|problem| format!("It would be refused if it were saved now: {problem}")));
    }
    Faults { obstacle: obstacle.as_ref().map(cannot_start), risks }
}

pub(in crate::manage) fn cannot_start(problem: &Problem) -> String {
    match problem.code {
        Code::CannotFinish => format!("It cannot start a run. {problem}"),
        _ => format!("It cannot start a run: {problem}"),
    }
}

string_enum! {
    BlockerCause with label -> &'static str {
        TeamInactive = "TEAM_INACTIVE" => "Team inactive",
        RepositoryInactive = "REPOSITORY_INACTIVE" => "Repository inactive",
        EndpointOff = "ENDPOINT_OFF" => "Endpoint off",
        CannotStart = "CANNOT_START" => "Cannot start",
    }
}

/// Something outside an automation's own switch that keeps its events from starting runs.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Blocker {
    pub cause: BlockerCause,
    pub reason: String,
}

pub(super) fn blockers(catalog: &Catalog, automation: &Automation, now: Timestamp) -> Vec<Blocker> {
    let team = catalog.team_of(&automation.owner()).filter(|team| !team.active);
    let named = automation.connection_id.as_ref().or(automation.target_connection_id.as_ref());
    let mut repositories = launch::repositories_by_pattern(catalog, automation);
    repositories.extend(named.and_then(|id| catalog.connections.get(id)));
    let inactive = match repositories.as_slice() {
        all if all.is_empty() || all.iter().any(|repository| repository.active) => None,
        [only] => Some(only.inactivity()),
        _ => Some("Every repository that it listens to is inactive.".to_owned()),
    };
    let mut endpoints = automation.whens().iter().filter_map(|when| catalog.endpoints.get(when.endpoint()?));
    let off = endpoints.find(|endpoint| !endpoint.enabled);
    let found = [
        (BlockerCause::TeamInactive, team.map(|team| format!("The team {} is inactive.", team.name))),
        (BlockerCause::RepositoryInactive, inactive),
        (BlockerCause::EndpointOff, off.map(|endpoint| format!("The endpoint {} is off.", endpoint.name))),
        (
            BlockerCause::CannotStart,
            Readiness::of(catalog, automation, now).obstacle.as_ref().map(cannot_start),
        ),
    ];
    found.into_iter().filter_map(|(cause, reason)| Some(Blocker { cause, reason: reason? })).collect()
}
