//! From what was sent to an automation, and the checks it must pass to be saved.

use serde::Deserialize;
use serde_json::Value;

use crate::domain::condition::Condition;
use crate::domain::events::Spec;
use crate::domain::git::Permission;
use crate::domain::ids::{AutomationId, ConnectionId, TeamId, TemplateId};
use crate::domain::inputs::Inputs;
use crate::domain::invalid::read;
use crate::domain::limits::{Limits, Mode, WhenLimited};
use crate::domain::money::{Payer, Usd};
use crate::domain::pattern::NamePatterns;
use crate::domain::placeholder::Text;
use crate::domain::problem::{Code, Problem};
use crate::domain::runs::RunBudget;
use crate::domain::settings::Setting;
use crate::domain::sources::{Channel, SourceKind, When, Whens};
use crate::domain::text;
use crate::engine::Place;
use crate::manage::{Transaction, given};
use crate::policy::grants::Grants;
use crate::policy::launch;
use crate::policy::permissions::Access;
use crate::policy::settings::Settings;
use crate::store::Json;
use crate::store::ledger::spend;
use crate::store::models::{Automation, EndpointKind, Owner};

pub const MAX_WHENS: usize = 10;
const MAX_OPTIONS_BYTES: usize = 64 * 1024;

/// A new automation, or the members of one that change.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AutomationDraft {
    pub name: Option<String>,
    pub enabled: Option<bool>,
    pub connection_id: Option<ConnectionId>,
    pub team_id: Option<TeamId>,
    /// With `filters`, one when. For several, `when`.
    pub source: Option<SourceKind>,
    pub filters: Option<Value>,
    pub when: Option<Vec<WhenDraft>>,
    #[serde(default, deserialize_with = "given")]
    pub repository_patterns: Option<Option<NamePatterns>>,
    /// Null is none.
    #[serde(default, deserialize_with = "given")]
    pub condition: Option<Value>,
    #[serde(default, deserialize_with = "given")]
    pub template_id: Option<Option<TemplateId>>,
    #[serde(default, deserialize_with = "given")]
    pub target_connection_id: Option<Option<ConnectionId>>,
    pub inputs: Option<Inputs>,
    pub cooldown_minutes: Option<u32>,
    #[serde(default, deserialize_with = "given")]
    pub max_runs_per_day: Option<Option<u32>>,
    pub one_at_a_time: Option<bool>,
    pub when_limited: Option<WhenLimited>,
    pub debounce_seconds: Option<u32>,
    #[serde(default, deserialize_with = "given")]
    pub disable_after_failures: Option<Option<u32>>,
    #[serde(default, deserialize_with = "given")]
    pub monthly_budget_usd: Option<Option<Usd>>,
    /// Whole: a member that is left out takes its usual value.
    pub run_budget: Option<RunBudget>,
    pub mode: Option<Mode>,
    #[serde(default, deserialize_with = "given")]
    pub expect_every_minutes: Option<Option<u32>>,
}

#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhenDraft {
    pub source: SourceKind,
    #[serde(default)]
    pub filters: Value,
}

pub(super) fn template_or_default(named: Option<TemplateId>, whens: &[When]) -> Result<TemplateId, Problem> {
    let default = || whens.first()?.source().descriptor().default_template?.parse().ok();
    named
        .or_else(default)
        .ok_or_else(|| Code::TemplateRequired.at("templateId", "name the template to start"))
}

/// A preset knows its sender's subjects, and a cooldown there would let one alert silence the next.
pub(super) fn default_limits(source: SourceKind, endpoint: Option<&Spec>) -> Limits {
    let is_known = source == SourceKind::Inbound && endpoint.is_some_and(|spec| spec.preset.is_some());
    if is_known { Limits::OPEN } else { source.descriptor().limits }
}

/// An automation with its defaults and no name.
pub(in crate::manage) fn blank(
    tx: &Transaction<'_>,
    owner: &Owner,
    whens: Vec<When>,
    template_id: TemplateId,
) -> Automation {
    let limits = super::usual_limits(tx.catalog, &whens);
    let ceiling = Settings::of(tx.catalog, tx.catalog.team_of(owner)).number(Setting::MaxRunsPerDay);
    Automation {
        id: AutomationId::new(tx.now),
        name: String::new(),
        enabled: true,
        revision: 0,
        connection_id: if let Owner::Repository(id) = owner { Some(id.clone()) } else { None },
        team_id: if let Owner::Team(id) = owner { Some(id.clone()) } else { None },
        target_connection_id: None,
        repository_patterns: None,
        whens: Json(Whens(whens)),
        condition: None,
        template_id,
        inputs: Json(Inputs::new()),
        limits: Json(limits.under(ceiling)),
        service_id: None,
        workspace: None,
        prompt: None,
        created_at: tx.now,
        updated_at: tx.now,
    }
}

/// The blank automation that a new draft is applied to. It takes the whens out of the draft.
pub(super) fn begin(tx: &Transaction<'_>, draft: &mut AutomationDraft) -> Result<Automation, Problem> {
    let owner = super::named_owner(tx, draft.connection_id.as_ref(), draft.team_id.as_ref(), Access::Manage)?;
    let owner = owner.ok_or_else(|| {
        Code::InvalidRequest
            .at("connectionId", "give the connectionId or the teamId that owns the automation")
    })?;
    let whens = take_whens(draft, &[])?
        .ok_or_else(|| Code::InvalidRequest.at("source", "give a source, or a list in `when`"))?;
    check_owner(&owner, &whens, draft.repository_patterns.as_ref().is_some_and(Option::is_some))?;
    let template = template_or_default(draft.template_id.take().flatten(), &whens)?;
    Ok(blank(tx, &owner, whens, template))
}

pub(super) fn take_whens(
    draft: &mut AutomationDraft,
    current: &[When],
) -> Result<Option<Vec<When>>, Problem> {
    let only_source = if let [only] = current { Some(only.source()) } else { None };
    let drafts: Vec<(String, WhenDraft)> =
        match (draft.when.take(), draft.source.take(), draft.filters.take()) {
            (Some(list), None, None) => list
                .into_iter()
                .enumerate()
                .map(|(index, when)| (format!("when[{index}].filters"), when))
                .collect(),
            (Some(_), ..) => {
                return Err(
                    Code::InvalidRequest.at("when", "give `when`, or `source` and `filters`, not both")
                );
            }
            (None, Some(source), _) if !current.is_empty() && Some(source) != only_source => {
                return Err(Code::InvalidRequest.at("source", "is fixed once the automation is made"));
            }
            (None, source, None) if source.is_none() || !current.is_empty() => return Ok(None),
            (None, source, filters) => {
                let source = source.or(only_source).ok_or_else(|| {
                    Code::InvalidRequest.at("filters", "need one source; for several, use `when`")
                })?;
                vec![("filters".to_owned(), WhenDraft { source, filters: filters.unwrap_or_default() })]
            }
        };
    if !(1..=MAX_WHENS).contains(&drafts.len()) {
        return Err(Code::InvalidRequest.at("when", format!("must have between 1 and {MAX_WHENS} entries")));
    }
    let is_paired = |source: &SourceKind| source.descriptor().channel == Channel::Paired;
    let sources: Vec<SourceKind> = drafts.iter().map(|(_, when)| when.source).collect();
    if sources.iter().chain(&only_source).any(is_paired) && sources != only_source.as_slice() {
        return Err(Code::SourceTargetMismatch.at(
            "source",
            "a trigger or a template webhook is made with its endpoint, and keeps its one source",
        ));
    }
    let mut whens = Vec::new();
    for (field, WhenDraft { source, mut filters }) in drafts {
        let invalid =
            |invalid: crate::domain::invalid::Invalid| Code::InvalidFilters.of(invalid.within(&field));
        // It reads like a filter, so it is taken there too.
        if let Some(patterns) =
            filters.as_object_mut().and_then(|filters| filters.shift_remove("repositoryPatterns"))
        {
            draft.repository_patterns =
                Some(read(&patterns).map_err(|error| invalid(error.within("repositoryPatterns")))?);
        }
        whens.push(When::accept(source, &filters).map_err(invalid)?);
    }
    Ok(Some(whens))
}

pub(super) fn apply(
    tx: &Transaction<'_>,
    mut automation: Automation,
    mut draft: AutomationDraft,
) -> Result<Automation, Problem> {
    let other_connection = draft.connection_id.is_some() && draft.connection_id != automation.connection_id;
    if other_connection || (draft.team_id.is_some() && draft.team_id != automation.team_id) {
        return Err(Code::InvalidRequest.because("An automation's owner is fixed once it is made."));
    }
    if let Some(whens) = take_whens(&mut draft, automation.whens())? {
        automation.whens = Json(Whens(whens));
    }
    if let Some(name) = draft.name {
        automation.name = text::name("name", &name)?;
    }
    if let Some(mut patterns) = draft.repository_patterns {
        patterns
            .as_mut()
            .map(|patterns| patterns.tidy("repositoryPatterns"))
            .transpose()
            .map_err(|invalid| Code::InvalidFilters.of(invalid))?;
        automation.repository_patterns = patterns.map(Json);
    }
    if let Some(condition) = draft.condition {
        let accept = |condition: Value| {
            Condition::parse(&condition).and_then(|condition| condition.check().map(|()| Json(condition)))
        };
        let condition = (!condition.is_null()).then(|| accept(condition)).transpose();
        automation.condition =
            condition.map_err(|invalid| Code::InvalidFilters.of(invalid.within("condition")))?;
    }
    if let Some(template) = draft.template_id {
        let template = template_or_default(template, automation.whens())?;
        if template != automation.template_id
            && tx.catalog.endpoint_of(&automation.id, EndpointKind::TemplateWebhook).is_some()
        {
            return Err(
                Code::InvalidRequest.at("templateId", "a template webhook always starts its own template")
            );
        }
        automation.template_id = template;
    }
    automation.target_connection_id = draft.target_connection_id.unwrap_or(automation.target_connection_id);
    automation.inputs = draft.inputs.map_or(automation.inputs, Json);
    automation.enabled = draft.enabled.unwrap_or(automation.enabled);

    let ceiling =
        Settings::of(tx.catalog, tx.catalog.team_of(&automation.owner())).number(Setting::MaxRunsPerDay);
    let limits = &mut automation.limits.0;
    limits.cooldown_minutes = draft.cooldown_minutes.unwrap_or(limits.cooldown_minutes);
    limits.max_runs_per_day = draft.max_runs_per_day.unwrap_or(limits.max_runs_per_day);
    limits.one_at_a_time = draft.one_at_a_time.unwrap_or(limits.one_at_a_time);
    limits.when_limited = draft.when_limited.unwrap_or(limits.when_limited);
    limits.debounce_seconds = draft.debounce_seconds.unwrap_or(limits.debounce_seconds);
    limits.disable_after_failures = draft.disable_after_failures.unwrap_or(limits.disable_after_failures);
    limits.monthly_budget_usd = draft.monthly_budget_usd.unwrap_or(limits.monthly_budget_usd);
    limits.run_budget = draft.run_budget.unwrap_or(limits.run_budget);
    limits.mode = draft.mode.unwrap_or(limits.mode);
    limits.expect_every_minutes = draft.expect_every_minutes.unwrap_or(limits.expect_every_minutes);
    // A cap saved under a higher ceiling does not stop other changes; the ceiling binds when it fires.
    limits.check(ceiling.filter(|_| draft.max_runs_per_day.is_some()))?;
    Ok(automation)
}

fn check_owner(owner: &Owner, whens: &[When], has_patterns: bool) -> Result<(), Problem> {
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
pub(crate) fn check(tx: &Transaction<'_>, automation: &Automation) -> Result<(), Problem> {
    let (catalog, owner, whens) = (tx.catalog, automation.owner(), automation.whens());
    let team = catalog.team_of(&owner);
    if whens.is_empty() {
        return Err(
            Code::InvalidFilters.at("filters", "the saved ones can no longer be read; set them again")
        );
    }
    check_owner(&owner, whens, automation.repository_patterns.is_some())?;
    let is_own = |id| {
        catalog
            .endpoints
            .get(id)
            .is_some_and(|endpoint| endpoint.team_id.is_some() && endpoint.team_id == automation.team_id)
    };
    if !whens.iter().filter_map(When::endpoint).all(is_own) {
        return Err(Code::InvalidFilters.at("filters.endpointId", "is not one of the team's event endpoints"));
    }
    if let Some(target) = &automation.target_connection_id {
        if automation.team_id.is_none() || automation.repository_patterns.is_some() {
            return Err(Code::SourceTargetMismatch
                .at("targetConnectionId", "is for a team automation that does not listen to repositories"));
        }
        launch::repository(catalog, team, target)
            .map_err(|problem| Problem { field: Some("targetConnectionId".to_owned()), ..problem })?;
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
    Grants { catalog, team }.check(&version.steps, &automation.inputs).map_err(|problem| Problem {
        detail: format!("In the template, {problem}"),
        field: Some("templateId".to_owned()),
        ..problem
    })?;
    super::changes::check(tx, automation, &version.steps)?;
    super::polling::check_clock_slots(automation, &version.steps)?;
    let steps = version.steps.with_tools();
    let is_chosen = |(_, text): &(_, &Text)| text.paths().next().is_some();
    if let Some((grant, _)) =
        steps.iter().flat_map(|(_, step)| step.needs()).find(is_chosen).filter(|_| team.is_none())
    {
        return Err(Code::NotGranted.because(format!(
            "Anyone with the webhook's URL could choose any {}, since a global template is held to no team's grants. \
             Copy the template to a team, and give that the webhook.",
            grant.noun()
        )));
    }
    // Where each occurrence names the repository, any id serves for the trial.
    let stand_in = ConnectionId::new(tx.now);
    let named_later = automation.repository_patterns.is_some().then_some(&stand_in);
    let connection =
        automation.connection_id.as_ref().or(automation.target_connection_id.as_ref()).or(named_later);
    let named_by_caller = whens.iter().any(|when| when.source() == SourceKind::TemplateWebhook);
    if connection.is_none() && !named_by_caller && version.steps.needs_repository() {
        return Err(Code::InvalidTemplate
            .at("templateId", "the template works on a repository, so choose one to act on"));
    }
    launch::blueprint(automation, version, connection).check(whens, automation.condition.as_deref(), tx.now)
}

/// Leaving an automation on is a decision to launch, so its team, repository and budget must allow one now.
pub(in crate::manage) fn check_launch(
    tx: &mut Transaction<'_>,
    automation: &Automation,
) -> Result<(), Problem> {
    let team = tx.catalog.team_of(&automation.owner());
    if let Some(team) = team.filter(|team| !team.active) {
        return Err(Code::TeamInactive.because(format!("The team {} is inactive.", team.name)));
    }
    let repository = automation.connection_id.as_ref().or(automation.target_connection_id.as_ref());
    let repository = repository.map(|id| tx.catalog.connection(id)).transpose()?;
    repository.map(launch::require_active).transpose()?;
    check_gate(tx, automation)?;
    for organization in launch::organizations(tx.catalog, team, repository) {
        let spent = spend::this_month(tx.conn, &Payer::Organization(organization.id.clone()), tx.now)?;
        if organization.monthly_budget.is_some_and(|budget| spent >= budget) {
            let name = &organization.name;
            return Err(Code::BudgetExceeded
                .because(format!("{name} has spent its monthly budget. An admin can raise it.")));
        }
    }
    Ok(())
}

/// Whoever starts runs must be in the organization of each repository they would act on and, under the access
/// gate, be allowed to write to it.
pub(crate) fn check_gate(tx: &Transaction<'_>, automation: &Automation) -> Result<(), Problem> {
    let named = automation.connection_id.iter().chain(&automation.target_connection_id);
    let repository = named.filter_map(|id| tx.catalog.connections.get(id));
    for own in repository.clone() {
        let organization = &tx.catalog.team(&own.team_id)?.organization_id;
        if !tx.actor.is_in(tx.catalog, organization) {
            return Err(Code::Forbidden.because(format!(
                "{} is another organization's, so only an admin or someone in one of its teams may start runs on it.",
                own.full_name
            )));
        }
    }
    let heard = Place::heard_by(tx.catalog, automation);
    let heard = heard.iter().filter_map(|place| {
        if let Place::Repository(id) = place { tx.catalog.connections.get(id) } else { None }
    });
    if let Some(closed) =
        heard.chain(repository).find(|own| tx.actor.on_host(tx.catalog, own) < Permission::Write)
    {
        return Err(Code::Forbidden.because(format!(
            "The setting github.accessGate lets you start runs on {} only with a linked account that may write to it.",
            closed.full_name
        )));
    }
    Ok(())
}
