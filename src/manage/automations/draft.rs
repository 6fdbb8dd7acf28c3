//! The request that creates or updates an automation, and how it is applied.

use super::checks::check_owner;
use crate::domain::condition::Condition;
use crate::domain::inputs::Inputs;
use crate::domain::invalid::{Invalid, read};
use crate::domain::limits::{BatchBy, Limits, Mode, WhenLimited};
use crate::domain::money::Usd;
use crate::domain::pattern::NamePatterns;
use crate::domain::runs::RunBudget;
use crate::domain::sources::{Channel, SourceKind, When, Whens};
use crate::manage::prelude::*;
use crate::manage::present;
use crate::store::models::{Automation, EndpointKind, Owner};

pub const MAX_WHENS: usize = 10;

/// A new automation, or the members that an update changes.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AutomationDraft {
    pub name: Option<String>,
    /// By default true.
    pub enabled: Option<bool>,
    pub connection_id: Option<ConnectionId>,
    pub team_id: Option<TeamId>,
    /// With `filters`, this gives a single when. Use `when` for several.
    pub source: Option<SourceKind>,
    pub filters: Option<Value>,
    pub when: Option<Vec<WhenDraft>>,
    /// Which of its team's repositories it listens to.
    #[serde(default, deserialize_with = "present")]
    pub repository_patterns: Option<Option<NamePatterns>>,
    /// Null removes the condition.
    #[serde(default, deserialize_with = "present")]
    pub condition: Option<Value>,
    #[serde(default, deserialize_with = "present")]
    pub template_id: Option<Option<TemplateId>>,
    #[serde(default, deserialize_with = "present")]
    pub target_connection_id: Option<Option<ConnectionId>>,
    /// Values for the template's options.
    pub inputs: Option<Inputs>,
    /// No run starts for a scope within this long of its last one.
    pub cooldown_minutes: Option<u32>,
    /// The most runs in any 24 hours.
    #[serde(default, deserialize_with = "present")]
    pub max_runs_per_day: Option<Option<u32>>,
    /// No run starts for a scope while an earlier one is unfinished.
    pub one_at_a_time: Option<bool>,
    /// What becomes of an event that a limit stops.
    pub when_limited: Option<WhenLimited>,
    /// At a full quota, a sender that retries gets 429 and its call is not held. Giving `whenLimited` without this sets it to false.
    pub refuse_at_quota: Option<bool>,
    /// Waits for this much quiet, and takes the last event of a burst.
    pub debounce_seconds: Option<u32>,
    /// Gathers events for this long from the first, up to a day, and starts one run that reads them as `batch`.
    pub batch_seconds: Option<u32>,
    /// Whether each scope has a batch of its own, or all the automation's events share one.
    pub batch_by: Option<BatchBy>,
    /// A batch of this many events goes at once. It is 1,000 at most, and by default.
    pub batch_max_events: Option<u32>,
    /// Switches it off after this many failed runs in a row.
    #[serde(default, deserialize_with = "present")]
    pub disable_after_failures: Option<Option<u32>>,
    /// What its runs may cost in a UTC month.
    #[serde(default, deserialize_with = "present")]
    pub monthly_budget_usd: Option<Option<Usd>>,
    /// Replaces the whole budget: a member that is left out takes its default.
    pub run_budget: Option<RunBudget>,
    /// An observing automation decides and starts nothing.
    pub mode: Option<Mode>,
    /// Raises an alert when nothing arrives for this long.
    #[serde(default, deserialize_with = "present")]
    pub expect_every_minutes: Option<Option<u32>>,
}

/// One source with its filters, before they are validated.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhenDraft {
    pub source: SourceKind,
    #[serde(default)]
    pub filters: Value,
}

/// The path by which an error names the filters of one when.
pub(super) fn filters_field(whens: &[When], index: usize) -> String {
    if whens.len() == 1 { "filters".to_owned() } else { format!("when[{index}].filters") }
}

pub(super) fn template_or_default(named: Option<TemplateId>, whens: &[When]) -> Result<TemplateId> {
    let default = || whens.first()?.source().descriptor().default_template?.parse().ok();
    named
        .or_else(default)
        .ok_or_else(|| Code::TemplateRequired.at("templateId", "name the template to start"))
}

/// Builds an automation that has the defaults and no name.
pub(in crate::manage) fn blank(
    tx: &Transaction<'_>,
    owner: &Owner,
    whens: Vec<When>,
    template_id: TemplateId,
) -> Automation {
    blank_with_options(tx, owner, whens, template_id, Inputs::new())
}

/// The options bear on the default limits, since one of them may name a command that costs money.
pub(super) fn blank_with_options(
    tx: &Transaction<'_>,
    owner: &Owner,
    whens: Vec<When>,
    template_id: TemplateId,
    options: Inputs,
) -> Automation {
    let ceiling = Settings::of(tx.catalog, tx.catalog.team_of(owner)).number(Setting::MaxRunsPerDay);
    let automation = Automation {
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
        inputs: Json(options),
        limits: Json(Limits::NONE),
        service_id: None,
        workspace: None,
        prompt: None,
        created_at: tx.now,
        updated_at: tx.now,
        failure_stop: None,
    };
    Automation { limits: Json(super::default_limits(tx.catalog, &automation).under(ceiling)), ..automation }
}

/// Builds the blank automation that a new draft is applied to, and takes the whens out of the draft.
pub(super) fn begin(tx: &Transaction<'_>, draft: &mut AutomationDraft) -> Result<Automation> {
    let owner = super::named_owner(tx, draft.connection_id.as_ref(), draft.team_id.as_ref(), Access::Manage)?;
    let owner = owner.ok_or_else(|| {
        Code::InvalidRequest
            .at("connectionId", "give the connectionId or the teamId that owns the automation")
    })?;
    let whens = take_whens(draft, &[])?
        .ok_or_else(|| Code::InvalidRequest.at("source", "give a source, or a list in `when`"))?;
    check_owner(&owner, &whens, draft.repository_patterns.as_ref().is_some_and(Option::is_some))?;
    let template = template_or_default(draft.template_id.take().flatten(), &whens)?;
    Ok(blank_with_options(tx, &owner, whens, template, draft.inputs.clone().unwrap_or_default()))
}

pub(super) fn take_whens(draft: &mut AutomationDraft, current: &[When]) -> Result<Option<Vec<When>>> {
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
        let invalid = |invalid: Invalid| Code::InvalidFilters.of(invalid.within(&field));
        // `repositoryPatterns` reads like a filter, so it is accepted among the filters too.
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
) -> Result<Automation> {
    let other_connection = draft.connection_id.is_some() && draft.connection_id != automation.connection_id;
    if other_connection || (draft.team_id.is_some() && draft.team_id != automation.team_id) {
        return Err(Code::InvalidRequest.because("An automation's owner is fixed once it is made."));
    }
    if let Some(whens) = take_whens(&mut draft, automation.whens())? {
        automation.whens = Json(Whens(whens));
    }
    if let Some(name) = draft.name {
        automation.name = validate::name("name", &name)?;
    }
    if let Some(mut patterns) = draft.repository_patterns {
        if let Some(patterns) = &mut patterns {
            patterns.tidy("repositoryPatterns").map_err(|invalid| Code::InvalidFilters.of(invalid))?;
        }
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
    let usual_debounce = super::default_limits(tx.catalog, &automation).debounce_seconds;
    let limits = &mut automation.limits.0;
    limits.batch_seconds = draft.batch_seconds.unwrap_or(limits.batch_seconds);
    limits.batch_by = draft.batch_by.unwrap_or(limits.batch_by);
    limits.batch_max_events = draft.batch_max_events.unwrap_or(limits.batch_max_events);
    // A debounce that nobody chose gives way to a batch.
    if limits.gathers() && limits.debounce_seconds == usual_debounce {
        limits.debounce_seconds = 0;
    }
    limits.cooldown_minutes = draft.cooldown_minutes.unwrap_or(limits.cooldown_minutes);
    limits.max_runs_per_day = draft.max_runs_per_day.unwrap_or(limits.max_runs_per_day);
    limits.one_at_a_time = draft.one_at_a_time.unwrap_or(limits.one_at_a_time);
    limits.when_limited = draft.when_limited.unwrap_or(limits.when_limited);
    // Whoever chooses what a limit does means every limit, unless they say otherwise.
    limits.refuse_at_quota =
        draft.refuse_at_quota.unwrap_or(limits.refuse_at_quota && draft.when_limited.is_none());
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
