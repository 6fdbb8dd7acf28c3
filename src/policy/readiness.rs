//! Whether a run could finish with what its team has now. The live path asks about one event, and pages ask ahead of
//! any event. Both go by the same forecast, so a page never says that runs cannot start while they do.

use std::cell::OnceCell;

use serde_json::Value;

use super::grants::Grants;
use super::{coding_agent, launch};
use crate::domain::commands::CommandConfig;
use crate::domain::condition::{Comparison, Condition};
use crate::domain::failure::FAILURE_ROOT;
use crate::domain::grants::Grant;
use crate::domain::ids::ConnectionId;
use crate::domain::launch::{ForeseenInputs, Launch};
use crate::domain::placeholder::{BATCH_ROOT, Escaping, ITEM_ROOT, Path, Scope, Text};
use crate::domain::problem::{Code, Problem, Result};
use crate::domain::sources::{Occurrence, When};
use crate::domain::steps::command::CommandStep;
use crate::domain::steps::forecast::{FailingStep, Forecast, Foresight};
use crate::domain::steps::{Action, RequiredGrant, Step};
use crate::domain::text::either;
use crate::domain::time::Timestamp;
use crate::store::catalog::Catalog;
use crate::store::models::{Automation, Connection, TemplateVersion, unconnected};

/// What is known of a run that has yet to start.
struct Knowledge<'a> {
    grants: Grants<'a>,
    automation: &'a Automation,
    /// The repositories that the run may act on. For one event there is at most one.
    repositories: &'a [&'a Connection],
    inputs: &'a Value,
    /// The inputs whose values are not known.
    open: &'a [String],
    /// `None` ahead of any event.
    event: Option<&'a Occurrence>,
    /// The event's placeholder keys. They are made only if a step reads them, since that parses the whole body.
    keys: OnceCell<Value>,
}

impl Knowledge<'_> {
    /// A scope in which these paths have the values that they will have in the run, if all of those are known.
    fn scope_for<'p>(&self, paths: impl IntoIterator<Item = &'p Path>) -> Option<Scope<'_>> {
        let mut scope = Scope::of_occurrence(&Value::Null, &Value::Null, Timestamp::NEVER);
        scope.inputs = self.inputs;
        for path in paths {
            if path.root == "inputs" {
                if self.open.iter().any(|open| path.first_member().is_none_or(|key| key == open)) {
                    return None;
                }
            } else if path.is_run_only()
                || path.is_time()
                || [FAILURE_ROOT, ITEM_ROOT, BATCH_ROOT].contains(&path.root.as_str())
            {
                return None;
            } else {
                let Occurrence { facts, payload } = self.event?;
                (scope.payload, scope.request) = (payload.json(), payload.head());
                scope.keys = self.keys.get_or_init(|| facts.placeholder_keys(payload.json()));
            }
        }
        Some(scope)
    }

    /// What the text will name, if that is known.
    fn name_in(&self, text: &Text) -> Option<String> {
        let scope = self.scope_for(text.paths())?;
        let is_whole = text.paths().all(|path| scope.get(path).is_some());
        let rendered = text.render(&scope, Escaping::Header).ok().filter(|_| is_whole)?;
        Some(rendered.trim().to_owned()).filter(|name| !name.is_empty())
    }

    fn lacking_grant(&self, step: &Step) -> Option<String> {
        let (grants, mut approvers) = (self.grants, Vec::new());
        for required in step.action.grants() {
            let refusal = match required {
                RequiredGrant::Named(grant, text) => self.name_in(text).and_then(|name| {
                    // The workspace of a trigger is allowed by its service, and needs no grant.
                    let own = self.automation.workspace.as_ref().filter(|_| grant == Grant::Workspace);
                    let is_own = own.is_some_and(|own| own.eq_ignore_ascii_case(&name));
                    grants.require_for(step, grant, &name).err().filter(|_| !is_own)
                }),
                RequiredGrant::Secret { name, origin } => grants.require_secret(&name, &origin).err(),
                RequiredGrant::Approver(email) => {
                    approvers.push(email);
                    None
                }
            };
            if refusal.is_some() {
                return refusal;
            }
        }
        // Any one approver can answer for them all.
        let are_gone = !approvers.is_empty() && !approvers.iter().any(|email| grants.sees_runs(email));
        let team = grants.team.filter(|_| are_gone)?;
        Some(match approvers.as_slice() {
            [only] => format!("the approver {only} is not a member of {}", team.name),
            _ => format!("none of its approvers is a member of {}", team.name),
        })
    }

    /// How the step's command is registered, if the command is known.
    fn command_of(&self, step: &Step) -> Option<&CommandConfig> {
        let Action::Command(CommandStep { command, .. }) = &step.action else { return None };
        Some(&self.grants.command(&self.name_in(command)?).ok()?.registration.0)
    }

    fn lacking_host(&self) -> Option<String> {
        if self.repositories.is_empty() {
            return self.event.map(|_| "the run has no repository to act on".to_owned());
        }
        let catalog = self.grants.catalog;
        let refusals = self.repositories.iter().map(|repository| catalog.host_called(&repository.host).err());
        refusals.collect::<Option<Vec<_>>>()?.pop()
    }
}

impl Foresight for Knowledge<'_> {
    fn holds(&self, comparison: &Comparison, skipped: &Value) -> Option<bool> {
        let is_of_skipped = |path: &Path| {
            path.root == "steps" && path.first_member().is_some_and(|id| skipped.get(id).is_some())
        };
        let scope = self.scope_for(comparison.paths().iter().filter(|path| !is_of_skipped(path)))?;
        Some(comparison.evaluate(&Scope { steps: skipped, ..scope }).holds)
    }

    fn lack(&self, step: &Step) -> Option<String> {
        let catalog = self.grants.catalog;
        let command = self.command_of(step);
        let integration =
            step.integration(catalog.usual_provider()).or_else(|| command?.model_provider.map(Into::into));
        self.lacking_grant(step)
            .or_else(|| integration.filter(|kind| !catalog.integrations.contains_key(kind)).map(unconnected))
            .or_else(|| coding_agent::require_price(catalog, command?).err())
            .or_else(|| step.kind().descriptor().needs_repository.then(|| self.lacking_host()).flatten())
    }
}

fn cannot_finish(FailingStep { id, reason }: &FailingStep) -> Problem {
    Code::CannotFinish.because(format!("The step “{id}” would fail: {}.", reason.trim_end_matches('.')))
}

/// What the run for this event starts with, unless it is known that the run could not finish or would do nothing.
pub fn prepare(
    catalog: &Catalog,
    automation: &Automation,
    version: &TemplateVersion,
    repository: Option<&Connection>,
    when: &When,
    occurrence: &Occurrence,
    now: Timestamp,
) -> Result<Launch> {
    let blueprint = launch::blueprint(automation, version, repository.map(|repository| &repository.id));
    let mut launch = blueprint.prepare(when, occurrence, now)?;
    let inputs = Value::Object(std::mem::take(&mut launch.inputs));
    let known = Knowledge {
        grants: Grants { catalog, team: catalog.team_of(&automation.owner()) },
        automation,
        repositories: repository.as_slice(),
        inputs: &inputs,
        open: &[],
        event: Some(occurrence),
        keys: OnceCell::new(),
    };
    let forecast = Forecast::of(&version.steps, &known);
    if let Some(step) = &forecast.fatal {
        return Err(cannot_finish(step));
    }
    // A run whose steps this one event rules out starts, and ends as skipped. Options that rule out every run are a fault.
    if forecast.is_idle(&version.steps) && version.steps.paths().iter().any(|path| path.root == "inputs") {
        Readiness::of(catalog, automation, now).idleness.map_or(Ok(()), Err)?;
    }
    if let Value::Object(inputs) = inputs {
        launch.inputs = inputs;
    }
    Ok(launch)
}

/// What can be told of an automation's runs before any event has arrived.
#[derive(Default)]
pub struct Readiness {
    /// Why no event can start a run.
    pub obstacle: Option<Problem>,
    /// The obstacle again, if it is that the options rule out every step.
    pub idleness: Option<Problem>,
    /// What else is amiss, as sentences. None of it keeps every run from starting.
    pub risks: Vec<String>,
    /// Each step that the obstacle or a risk is about.
    pub faulty_steps: Vec<FailingStep>,
}

impl Readiness {
    pub fn of(catalog: &Catalog, automation: &Automation, now: Timestamp) -> Self {
        Self::foresee(catalog, automation, now)
            .unwrap_or_else(|problem| Self { obstacle: Some(problem), ..Self::default() })
    }

    fn foresee(catalog: &Catalog, automation: &Automation, now: Timestamp) -> Result<Self> {
        let (team, whens) = (catalog.team_of(&automation.owner()), automation.whens());
        let named = automation.connection_id.as_ref().or(automation.target_connection_id.as_ref());
        let mut repositories =
            Vec::from_iter(named.map(|id| launch::repository(catalog, team, id)).transpose()?);
        repositories.extend(launch::repositories_by_pattern(catalog, automation));
        if let Some(service) = automation.service_id.as_ref().and_then(|id| catalog.services.get(id)) {
            launch::workspace(service, automation.workspace.as_deref())?;
        }
        let version = launch::template(catalog, team, &automation.template_id)?;
        // If each occurrence names its own repository, any id will do.
        let any_id = automation.repository_patterns.as_ref().map(|_| ConnectionId::new(now));
        let ForeseenInputs { settled, open } =
            launch::blueprint(automation, version, named.or(any_id.as_ref())).foresee(whens)?;
        let (grants, inputs) = (Grants { catalog, team }, Value::Object(settled));
        let known = Knowledge {
            grants,
            automation,
            repositories: &repositories,
            inputs: &inputs,
            open: &open,
            event: None,
            keys: OnceCell::new(),
        };

        let forecast = Forecast::of(&version.steps, &known);
        let Forecast { failing, fatal, .. } = &forecast;
        let mut readiness = Self { obstacle: fatal.as_ref().map(cannot_finish), ..Self::default() };
        readiness.faulty_steps.clone_from(failing);
        for FailingStep { id, reason } in failing.iter().filter(|step| Some(*step) != fatal.as_ref()) {
            let reason = reason.trim_end_matches('.');
            readiness.risks.push(format!("The step “{id}” fails if a run gets to it: {reason}."));
        }
        for (_, step) in version.steps.with_tools() {
            if failing.iter().all(|other| other.id != step.id)
                && let Err(invalid) = grants.check_step(step, &Value::Object(automation.inputs.0.clone()))
            {
                readiness.risks.push(format!("In the step “{}”, {}.", step.id, invalid.message));
                readiness.faulty_steps.push(FailingStep { id: step.id.clone(), reason: invalid.message });
            }
        }
        if let Some((key, titles)) = deciding_inputs(version).filter(|_| forecast.is_idle(&version.steps)) {
            if whens.iter().any(|when| when.source().descriptor().caller_gives_inputs) {
                readiness.risks.push(format!("Every step is skipped, unless a call sets {titles}."));
            } else {
                let sentence =
                    format!("Every step would be skipped, so a run would do nothing. Set {titles}.");
                readiness.idleness =
                    Some(Code::CannotFinish.because(sentence).blaming(&format!("inputs.{key}")));
                readiness.obstacle.clone_from(&readiness.idleness);
            }
        }
        Ok(readiness)
    }
}

/// The key of the first input that the steps' conditions test, and the titles of them all.
fn deciding_inputs(version: &TemplateVersion) -> Option<(String, String)> {
    let conditions = version.steps.list().iter().filter_map(|step| step.condition.as_ref());
    let mut keys: Vec<String> = Vec::new();
    for path in conditions.flat_map(Condition::paths).filter(|path| path.root == "inputs") {
        let unlisted = path.first_member().map(str::to_owned).filter(|key| !keys.contains(key));
        keys.extend(unlisted);
    }
    let declared = version.input_schema.as_deref().map(|schema| schema.declared()).unwrap_or_default();
    let title = |key: &String| {
        format!(
            "“{}”",
            declared.iter().find(|input| input.key == *key).map_or(key.as_str(), |input| &input.title)
        )
    };
    Some((keys.first()?.clone(), either(keys.iter().map(title))))
}
