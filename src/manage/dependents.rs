//! What a change would break: the automations, templates and alert destinations that depend on what it takes away.
//!
//! They are found by comparing what works before and after the change, so it does not matter which operation it is.

use std::sync::Arc;

use parking_lot::Mutex;

use super::automations;
use super::prelude::*;
use crate::domain::string_enum::string_enum;
use crate::policy::agent_trust;
use crate::policy::grants::{self, Grants};
use crate::policy::readiness::Readiness;
use crate::store::models::{Automation, Owner, Template};

/// How many of them a warning names.
const MAX_NAMED: usize = 20;

string_enum! {
    DependentKind with noun -> &'static str {
        Automation = "automation" => "automation",
        Template = "template" => "template",
        AlertDestination = "alertDestination" => "alert destination",
    }
}

/// Something that works now, and that a change would break.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dependent {
    pub kind: DependentKind,
    /// An alert destination has its team's id.
    pub id: String,
    pub name: String,
    pub team_name: Option<String>,
    /// What would be wrong with it after the change.
    pub reason: String,
    /// Its page.
    pub path: String,
}

impl std::fmt::Display for Dependent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let team = self.team_name.as_ref().map(|team| format!(" of {team}")).unwrap_or_default();
        write!(f, "The {} “{}”{team}. {}", self.kind.noun(), self.name, self.reason)
    }
}

/// Where a refused change leaves its dependents, for whoever asked for it.
#[derive(Clone, Default)]
pub struct FoundDependents(Arc<Mutex<Vec<Dependent>>>);

impl FoundDependents {
    pub fn take(&self) -> Vec<Dependent> {
        std::mem::take(&mut self.0.lock())
    }

    /// Refuses what the transaction has changed if anything depends on it.
    pub(super) fn require_none(&self, tx: &mut Transaction<'_>) -> Result<()> {
        let after = Catalog::load(tx.conn)?;
        let dependents = broken_by(tx, &after);
        let refusal = warning(&dependents).map(|warning| Code::HasDependents.because(warning));
        *self.0.lock() = dependents;
        refusal.map_or(Ok(()), Err)
    }
}

/// Names the dependents, each on a line of its own.
pub(super) fn warning(dependents: &[Dependent]) -> Option<String> {
    let mut lines =
        Vec::from_iter(dependents.iter().take(MAX_NAMED).map(|dependent| format!("• {dependent}")));
    if dependents.len() > MAX_NAMED {
        lines.push(format!("• And {} more.", dependents.len() - MAX_NAMED));
    }
    (!lines.is_empty())
        .then(|| format!("This change breaks what depends on it. Afterwards:\n{}", lines.join("\n")))
}

/// What would break if the command were renamed or deleted.
pub fn of_command(caller: &Caller, id: CommandId) -> TxFuture<'_, Vec<Dependent>> {
    caller.read(move |tx| {
        super::commands::find(tx, &id)?;
        let mut without = Catalog::load(tx.conn)?;
        without.commands.remove(&id);
        Ok(broken_by(tx, &without))
    })
}

/// What works in the transaction's catalog and does not in `after`, as far as the caller may read it.
pub(super) fn broken_by(tx: &mut Transaction<'_>, after: &Catalog) -> Vec<Dependent> {
    let (before, mut found) = (tx.catalog, Vec::new());
    if resources(before) == resources(after) {
        return found;
    }
    for automation in after.automations.values() {
        let (id, owner) = (&automation.id, automation.owner());
        // One that the change itself saves has been checked as a part of that.
        let is_untouched = before.automations.get(id).is_some_and(|old| old.revision == automation.revision);
        if is_untouched
            && tx.access(&owner) != Access::None
            && let Some(reason) = harm_to_automation(tx, after, automation)
        {
            found.push(Dependent {
                kind: DependentKind::Automation,
                id: id.to_string(),
                name: automation.name.clone(),
                team_name: after.team_of(&owner).map(|team| team.name.clone()),
                path: format!("/admin/automations/{id}"),
                reason,
            });
        }
    }
    for template in after.templates.values().filter(|template| template.active) {
        if tx.actor.template_access(template) != Access::None
            && let Some(reason) = harm_to_template(before, after, template)
        {
            found.push(Dependent {
                kind: DependentKind::Template,
                id: template.id.to_string(),
                name: template.name.clone(),
                team_name: tx.team_name(template.team_id.as_ref()),
                path: format!("/templates/{}", template.id),
                reason,
            });
        }
    }
    for (team, destination) in &after.alert_destinations {
        if tx.access(&Owner::Team(team.clone())) != Access::None
            && grants::alert_destination(before, destination).is_ok()
            && let Err(refusal) = grants::alert_destination(after, destination)
        {
            found.push(Dependent {
                kind: DependentKind::AlertDestination,
                id: team.to_string(),
                name: destination.label.clone(),
                team_name: tx.team_name(Some(team)),
                path: format!("/teams/{team}/alerts"),
                reason: format!("Alerts are not sent there: {refusal}."),
            });
        }
    }
    found
}

/// All that steps and options can depend on. Most changes leave it alone, and then no automation needs looking at.
fn resources(catalog: &Catalog) -> Value {
    let settings = catalog.teams.values().map(Some).chain([None]).map(|team| {
        let settings = Settings::of(catalog, team);
        Vec::from_iter(Setting::ALL.iter().map(|key| settings.resolve(*key).0.into_owned()))
    });
    json!([
        Vec::from_iter(settings),
        Vec::from_iter(catalog.commands.values().map(|row| (
            &row.name,
            &row.team_ids,
            row.registration.model_provider,
            &row.registration.agent,
            agent_trust::require_fit_to_verify(row).is_ok()
        ))),
        Vec::from_iter(catalog.team_secrets.values().map(|row| (&row.id, &row.origin))),
        Vec::from_iter(catalog.memberships.iter().map(|row| (&row.team_id, &row.user_id))),
        Vec::from_iter(catalog.users.values().map(|row| (&row.email, row.admin))),
        Vec::from_iter(catalog.templates.values().map(|row| (row.active, row.active_version))),
        Vec::from_iter(catalog.shares.iter().map(|row| (&row.connection_id, &row.team_id))),
        Vec::from_iter(catalog.services.values().map(|row| &row.allowed_workspaces)),
        Vec::from_iter(catalog.workspaces.keys()),
        Vec::from_iter(catalog.integrations.keys()),
        Vec::from_iter(catalog.git_hosts.values().map(|row| &row.host)),
        Vec::from_iter(catalog.connections.keys()),
    ])
}

/// Only a new fault counts, so mending one of several faults asks for no confirmation.
fn harm_to_automation(tx: &mut Transaction<'_>, after: &Catalog, automation: &Automation) -> Option<String> {
    let [was, is] = [tx.catalog, after].map(|catalog| Readiness::of(catalog, automation, tx.now));
    match (&was.obstacle, &is.obstacle) {
        (None, Some(obstacle)) => return Some(automations::cannot_start(obstacle)),
        // Its steps were not looked at, so there is nothing to compare them with.
        (Some(_), _) if was.faulty_steps.is_empty() => return None,
        _ => {}
    }
    if let Some(step) =
        is.faulty_steps.iter().find(|step| was.faulty_steps.iter().all(|old| old.id != step.id))
    {
        return Some(in_step(&step.id, &step.reason));
    }
    let changed = Transaction::new(tx.conn, after, tx.app_state, tx.actor.clone());
    let refusal = automations::check(&changed, automation).err()?;
    automations::check(tx, automation).is_ok().then(|| format!("It no longer fits: {refusal}"))
}

fn harm_to_template(before: &Catalog, after: &Catalog, template: &Template) -> Option<String> {
    let [old, version] = [before, after].map(|catalog| catalog.active_version(&template.id).ok());
    let version = version.filter(|version| old.is_some_and(|old| old.version == version.version))?;
    let [was, is] = [before, after].map(|catalog| Grants::of(catalog, template.team_id.as_ref()));
    version.steps.with_tools().into_iter().find_map(|(_, step)| {
        let refusal = is.check_step(step, &Value::Null).err()?;
        was.check_step(step, &Value::Null).is_ok().then(|| in_step(&step.id, &refusal.message))
    })
}

fn in_step(id: &str, reason: &str) -> String {
    format!("In the step “{id}”: {}.", reason.trim_end_matches('.'))
}
