//! The rules for going on with a failed run: what stands in the way, which files it needs, and when its turn has come.

use std::collections::{HashMap, HashSet};

use super::guards::NamedKey;
use super::ids::{AutomationId, RunId, ServiceId};
use super::keys::Key;
use super::steps::{Step, StepKind, Steps};
use super::string_enum::string_enum;

string_enum! {
    /// Why a run cannot be resumed.
    ResumeObstacle with words -> &'static str {
        NotFailed = "NOT_FAILED" =>
            "Only a run that has failed or timed out can be resumed. Someone may have resumed it already.",
        RunAgain = "RUN_AGAIN" => "It was run again, so resuming it would do its work twice.",
        NotPermitted = "NOT_PERMITTED" =>
            "Only an admin, or a lead of its team who may start runs on its repository, may resume it.",
        AutomationDeleted = "AUTOMATION_DELETED" =>
            "Its automation was deleted, and with it the limits that the run would go on under.",
        AgentTrial = "AGENT_TEST" => "It was a test. Start another on the Coding agent page.",
        TeamInactive = "TEAM_INACTIVE" => "Its team is inactive. An admin can make the team active again.",
        TemplateInactive = "TEMPLATE_INACTIVE" => "Its template is inactive. Make the template active first.",
        WorkspaceNotAllowed = "WORKSPACE_NOT_ALLOWED" =>
            "Its service may no longer use its workspace. An admin can allow that again.",
        PayloadGone = "PAYLOAD_GONE" =>
            "Its steps read the event's body, which is no longer kept. Have the sender send the event again.",
        FilesGone = "FILES_GONE" =>
            "Its remaining steps need the files that earlier steps made, which are no longer kept. Run it again instead.",
        StepUnreadable = "STEP_UNREADABLE" => "The record of its failed step cannot be read. Run it again instead.",
        ConversationGone = "CONVERSATION_GONE" =>
            "Its model's conversation was not kept, so the tool calls would be repeated. Run it again instead.",
    }
}

string_enum! {
    /// What has become of the files that a run had when it failed.
    RunFiles {
        Kept = "KEPT",
        Deleted = "DELETED",
    }
}

/// Whether the steps from `index` on may read what the `finished` ones left in the run's directory. A checkout
/// that nothing has changed does not count, since it can be made again.
pub fn needs_files(steps: &Steps, mut finished: impl Iterator<Item = StepKind>, index: usize) -> bool {
    let reads = |step: &Step| matches!(step.kind(), StepKind::Command | StepKind::Publish);
    let placed = steps.placed();
    // The whole of a loop may run again.
    let first =
        placed.get(index).and_then(|failed| failed.loops.first()).map_or(index, |around| around.index);
    let remaining = placed.into_iter().skip(first).filter(|placed| !placed.is_on_failure);
    let mut remaining = remaining.map(|placed| placed.step);
    finished.any(StepKind::is_heavy)
        && remaining.any(|step| reads(step) || step.tools().iter().any(|tool| reads(&tool.step)))
}

/// A resumed run that waits for its turn.
#[derive(Debug, Clone)]
pub struct WaitingRun {
    pub run: RunId,
    pub automation: AutomationId,
    pub scope: Key,
    pub one_at_a_time: bool,
    pub service: Option<ServiceId>,
    /// How many runs its service may have at once.
    pub quota: Option<u32>,
}

impl WaitingRun {
    /// The scope that overlaps every other of its automation.
    pub fn whole_scope(&self) -> Key {
        NamedKey::whole(&self.automation).key
    }
}

/// Where there are unfinished runs, leaving out those that only wait for their turn.
#[derive(Debug, Default)]
pub struct Occupied {
    pub scopes: HashSet<Key>,
    pub automations: HashSet<AutomationId>,
    pub services: HashMap<ServiceId, i64>,
}

impl Occupied {
    /// The runs that may go on now. Each takes its place before the next is looked at.
    pub fn admit(mut self, waiting: &[WaitingRun]) -> Vec<RunId> {
        let mut admitted = Vec::new();
        for run in waiting {
            if self.has_room_for(run) {
                self.scopes.insert(run.scope.clone());
                self.automations.insert(run.automation.clone());
                if let Some(service) = &run.service {
                    *self.services.entry(service.clone()).or_default() += 1;
                }
                admitted.push(run.run.clone());
            }
        }
        admitted
    }

    fn has_room_for(&self, run: &WaitingRun) -> bool {
        let whole = run.whole_scope();
        let overlaps = self.scopes.contains(&run.scope)
            || self.scopes.contains(&whole)
            || (run.scope == whole && self.automations.contains(&run.automation));
        let open = run.service.as_ref().and_then(|service| self.services.get(service)).copied().unwrap_or(0);
        !(run.one_at_a_time && overlaps) && run.quota.is_none_or(|most| open < most.into())
    }
}
