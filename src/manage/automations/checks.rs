//! The checks that an automation must pass to be saved, and to be left on.

use crate::domain::git::Permission;
use crate::domain::money::Payer;
use crate::domain::placeholder::Text;
use crate::domain::sources::{Channel, SourceKind, When};
use crate::domain::steps::Steps;
use crate::engine::DeliveryTarget;
use crate::manage::prelude::*;
use crate::policy::grants::Grants;
use crate::policy::launch;
use crate::policy::readiness::Readiness;
use crate::store::ledger::spend;
use crate::store::models::{Automation, Connection, Owner};

const MAX_OPTIONS_BYTES: usize = 64 * 1024;

pub(super) fn check_owner(owner: &Owner, whens: &[When], has_patterns: bool) -> Result<()> {
    let on = |channel| whens.iter().map(When::source).find(|source| source.descriptor().channel == channel);
    let mismatch = |field, message: String| Err(Code::SourceTargetMismatch.at(field, message));
    if let Some(source) = on(Channel::Tracker).filter(|_| !matches!(owner, Owner::Repository(_))) {
        return mismatch("source", format!("{source} belongs to one repository, so give a connectionId"));
    }
    match (owner, on(Channel::Repository), on(Channel::Endpoint)) {
        (Owner::Repository(_), _, Some(source)) => {
            mismatch("source", format!("{source} belongs to a team, so give a teamId"))
        }
        (Owner::Team(_), Some(source), _) if !has_patterns => mismatch(
            "source",
            format!(
                "{source} belongs to a repository, so give a connectionId, or repositoryPatterns with the teamId"
            ),
        ),
        (Owner::Repository(_) | Owner::Platform, ..) | (_, None, _) if has_patterns => mismatch(
            "repositoryPatterns",
            "are for a team automation that listens to repositories".to_owned(),
        ),
        _ => Ok(()),
    }
}

/// Refuses an automation that could never do what it says.
pub(crate) fn check(tx: &Transaction<'_>, automation: &Automation) -> Result<()> {
    let (catalog, owner, whens) = (tx.catalog, automation.owner(), automation.whens());
    let team = catalog.team_of(&owner);
    if whens.is_empty() {
        return Err(
            Code::InvalidFilters.at("filters", "the saved ones can no longer be read; set them again")
        );
    }
    check_owner(&owner, whens, automation.repository_patterns.is_some())?;
    super::batches::check(catalog, automation)?;
    let is_teams_endpoint = |id| {
        catalog
            .endpoints
            .get(id)
            .is_some_and(|endpoint| endpoint.team_id.is_some() && endpoint.team_id == automation.team_id)
    };
    if !whens.iter().filter_map(When::endpoint).all(is_teams_endpoint) {
        return Err(Code::InvalidFilters.at("filters.endpointId", "is not one of the team's event endpoints"));
    }
    if let Some(target) = &automation.target_connection_id {
        if automation.team_id.is_none() || automation.repository_patterns.is_some() {
            return Err(Code::SourceTargetMismatch
                .at("targetConnectionId", "is for a team automation that does not listen to repositories"));
        }
        launch::repository(catalog, team, target).map_err(|problem| problem.blaming("targetConnectionId"))?;
    }
    if serde_json::to_vec(&automation.inputs).map_or(0, |bytes| bytes.len()) > MAX_OPTIONS_BYTES {
        return Err(Code::InvalidInputs.at("inputs", "must be at most 64 KB"));
    }
    let mut gated = whens.iter().filter_map(|when| when.gated(&automation.inputs));
    if let Some((field, setting)) = gated.find(|(_, setting)| !Settings::of(catalog, team).is_on(*setting)) {
        return Err(Code::OptionDisabled
            .at(field, format!("needs the setting {setting}, which an admin can switch on")));
    }
    let version = launch::template(catalog, team, &automation.template_id)?;
    check_named_by_options(Grants { catalog, team }, &version.steps, automation)?;
    Grants { catalog, team }
        .check(&version.steps, &automation.inputs)
        .map_err(|problem| problem.introduced_by("In the template, ").blaming("templateId"))?;
    super::changes::check(tx, automation, &version.steps)?;
    super::credentials::check(catalog, automation)?;
    super::polling::check_schedule_placeholders(automation, &version.steps)?;
    let steps = version.steps.with_tools();
    let is_chosen = |(_, text): &(_, &Text)| text.paths().next().is_some();
    if let Some((grant, _)) =
        steps.iter().flat_map(|(_, step)| step.named_grants()).find(is_chosen).filter(|_| team.is_none())
    {
        return Err(Code::NotGranted.because(format!(
            "Anyone with the webhook's URL could choose any {}, since a global template is held to no team's grants. \
             Copy the template to a team, and give that the webhook.",
            grant.noun()
        )));
    }
    // If each occurrence names its own repository, any id will do for this check.
    let placeholder_id = ConnectionId::new(tx.now);
    let named_later = automation.repository_patterns.is_some().then_some(&placeholder_id);
    let connection =
        automation.connection_id.as_ref().or(automation.target_connection_id.as_ref()).or(named_later);
    let named_by_caller = whens.iter().any(|when| when.source() == SourceKind::TemplateWebhook);
    if connection.is_none() && !named_by_caller && version.steps.needs_repository() {
        return Err(Code::InvalidTemplate
            .at("templateId", "the template works on a repository, so choose one to act on"));
    }
    launch::blueprint(automation, version, connection).check(whens, automation.condition.as_deref(), tx.now)
}

/// Refuses options that rule out every step, such as a notification with nobody to notify.
pub(super) fn check_has_work(tx: &Transaction<'_>, automation: &Automation) -> Result<()> {
    let idleness = Readiness::of(tx.catalog, automation, tx.now).idleness;
    idleness.map_or(Ok(()), |problem| Err(Problem { code: Code::InvalidInputs, ..problem }))
}

/// Refuses to leave an automation on unless its team, repository and budget would allow a run now.
pub(in crate::manage) fn check_launch(tx: &mut Transaction<'_>, automation: &Automation) -> Result<()> {
    let team = tx.catalog.team_of(&automation.owner());
    if let Some(team) = team.filter(|team| !team.active) {
        return Err(Code::TeamInactive.because(format!("The team {} is inactive.", team.name)));
    }
    let repository = automation.connection_id.as_ref().or(automation.target_connection_id.as_ref());
    let repository = repository.map(|id| tx.catalog.connection(id)).transpose()?;
    repository.map(launch::require_active).transpose()?;
    check_gate(tx, automation)?;
    for organization in launch::organizations(tx.catalog, team, repository) {
        let spent = spend::balance(tx.conn, &Payer::Organization(organization.id.clone()), tx.now)?.settled;
        if organization.monthly_budget.is_some_and(|budget| spent >= budget) {
            let name = &organization.name;
            return Err(Code::BudgetExceeded
                .because(format!("{name} has spent its monthly budget. An admin can raise it.")));
        }
    }
    Ok(())
}

/// Refuses an option that names what the team may not use, since the template is not at fault for that.
fn check_named_by_options(grants: Grants<'_>, steps: &Steps, automation: &Automation) -> Result<()> {
    for (key, value) in automation.inputs.iter() {
        for (_, step) in steps.with_tools() {
            if let Err(invalid) = grants.check_step(step, &json!({ key: value }))
                && grants.check_step(step, &json!({})).is_ok()
            {
                return Err(Code::NotGranted.of(invalid.within(&format!("inputs.{key}"))));
            }
        }
    }
    Ok(())
}

/// Whoever starts runs must be in the organization of each repository they would act on and, under the access
/// gate, be allowed to write to it.
pub(crate) fn check_gate(tx: &Transaction<'_>, automation: &Automation) -> Result<()> {
    let named = automation.connection_id.iter().chain(&automation.target_connection_id);
    for connection in named.filter_map(|id| tx.catalog.connections.get(id)) {
        let organization = &tx.catalog.team(&connection.team_id)?.organization_id;
        if !tx.actor.is_in(tx.catalog, organization) {
            return Err(Code::Forbidden.because(format!(
                "{} is another organization's, so only an admin or someone in one of its teams may start runs on it.",
                connection.full_name
            )));
        }
    }
    if let Some(closed) = repositories(tx.catalog, automation)
        .find(|connection| tx.actor.on_host(tx.catalog, connection) < Permission::Write)
    {
        return Err(Code::Forbidden.because(format!(
            "The setting github.accessGate lets you start runs on {} only with a linked account that may write to it.",
            closed.full_name
        )));
    }
    Ok(())
}

/// The repositories that an automation listens to, belongs to or acts on.
fn repositories<'a>(
    catalog: &'a Catalog,
    automation: &Automation,
) -> impl Iterator<Item = &'a Connection> + use<'a> {
    let places = DeliveryTarget::heard_by(catalog, automation).into_iter();
    let listened =
        places.filter_map(|place| if let DeliveryTarget::Repository(id) = place { Some(id) } else { None });
    let ids = listened.chain(automation.connection_id.clone()).chain(automation.target_connection_id.clone());
    ids.filter_map(|id| catalog.connections.get(&id))
}
