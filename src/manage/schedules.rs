//! Schedules as a list of their own: a view over the automations that have a schedule among their whens.

use super::automations::{self, AutomationDraft, AutomationView, WhenDraft};
use super::prelude::*;
use crate::domain::invalid::read;
use crate::domain::json::{field_names, take_members};
use crate::domain::sources::schedule::Filters;
use crate::domain::sources::{SourceKind, When};
use crate::store::models::{Automation, Owner};

const MAX_PREVIEWED: usize = 100;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleView {
    #[serde(flatten)]
    pub automation: AutomationView,
    /// The filters of its first schedule.
    #[serde(flatten)]
    pub schedule: Filters,
    /// The next slot of any of its schedules. `None` while it is off.
    pub next_run_at: Option<Timestamp>,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScheduleQuery {
    /// Lists the schedules that belong to the repository or act on it.
    pub connection_id: Option<ConnectionId>,
    pub team_id: Option<TeamId>,
}

fn schedules(whens: &[When]) -> impl Iterator<Item = &Filters> {
    whens.iter().filter_map(|when| if let When::Schedule(filters) = when { Some(filters) } else { None })
}

fn view(automation: AutomationView) -> Result<ScheduleView> {
    let polls = automation.polls.iter().filter(|poll| poll.source == SourceKind::Schedule);
    let schedule =
        schedules(&automation.definition.when).next().ok_or_else(|| Problem::not_found("schedule"))?;
    Ok(ScheduleView {
        next_run_at: polls.filter_map(|poll| poll.next_at).min(),
        schedule: schedule.clone(),
        automation,
    })
}

pub fn list(caller: &Caller, query: ScheduleQuery, window: PageOptions) -> TxFuture<'_, Page<ScheduleView>> {
    caller.read(move |tx| {
        let catalog = tx.catalog;
        let wanted = |automation: &&Automation| {
            let repository = automation.connection_id.as_ref().or(automation.target_connection_id.as_ref());
            let team = catalog.team_of(&automation.owner()).map(|team| &team.id);
            schedules(automation.whens()).next().is_some()
                && query.connection_id.as_ref().is_none_or(|id| repository == Some(id))
                && query.team_id.as_ref().is_none_or(|id| team == Some(id))
        };
        let page = window.page(automations::readable(tx).filter(wanted), |automation| automation.id.as_str());
        Page { items: automations::views(tx, &page.items)?, next: page.next }.try_map(view)
    })
}

pub async fn get(caller: &Caller, id: AutomationId) -> Result<ScheduleView> {
    view(automations::get(caller, id).await?)
}

/// Splits a request into the schedule's members and the automation's.
fn split(mut typed: Map<String, Value>) -> Result<(Map<String, Value>, AutomationDraft)> {
    if let Some(key) = ["source", "filters", "when"].into_iter().find(|key| typed.contains_key(*key)) {
        return Err(Code::InvalidRequest
            .at(key, format!("is not taken here; give {}", field_names::<Filters>().join(", "))));
    }
    let filters = take_members::<Filters>(&mut typed);
    Ok((filters, read(&typed.into())?))
}

fn accept(filters: Map<String, Value>) -> Result<WhenDraft> {
    let when = When::accept(SourceKind::Schedule, &filters.into());
    let when = when.map_err(|invalid| Code::InvalidFilters.of(invalid))?;
    Ok(WhenDraft { source: when.source(), filters: when.filters() })
}

/// The team through which the caller may schedule a repository that is only shared with them.
fn sharing_team(tx: &Transaction<'_>, repository: &ConnectionId) -> Result<Option<TeamId>> {
    if tx.access(&Owner::Repository(repository.clone())) != Access::Read {
        return Ok(None);
    }
    let shares = tx.catalog.shares.iter().filter(|share| share.connection_id == *repository);
    let mut led = shares.filter(|share| tx.actor.team_access(&share.team_id) == Access::Manage);
    match (led.next(), led.next()) {
        (Some(_), Some(_)) => Err(Code::InvalidRequest
            .at("teamId", "the repository is shared with several teams you lead; name one")),
        (only, _) => Ok(only.map(|share| share.team_id.clone())),
    }
}

/// Creates a schedule. If a team is given, or the caller leads a team that the repository is shared with, that team
/// owns the schedule and it acts on the repository.
pub async fn create(caller: &Caller, typed: Map<String, Value>) -> Result<ScheduleView> {
    let (filters, mut draft) = split(typed)?;
    draft.when = Some(vec![accept(filters)?]);
    if let (Some(repository), None) = (draft.connection_id.clone(), &draft.team_id) {
        draft.team_id = caller.read(move |tx| sharing_team(tx, &repository)).await?;
    }
    if draft.team_id.is_some() && draft.connection_id.is_some() {
        draft.target_connection_id = Some(draft.connection_id.take());
    }
    view(automations::create(caller, draft).await?)
}

pub async fn update(caller: &Caller, id: AutomationId, typed: Map<String, Value>) -> Result<ScheduleView> {
    let (changes, mut draft) = split(typed)?;
    let updated = caller.configure(move |tx| {
        let automation = automations::find(tx, &id, Access::Manage)?;
        match schedules(automation.whens()).count() {
            0 => return Err(Problem::not_found("schedule")),
            _ if changes.is_empty() => {}
            1 => {
                let changed = |when: &When| match when {
                    When::Schedule(filters) => accept(merged_filters(filters, &changes)?),
                    _ => Ok(WhenDraft { source: when.source(), filters: when.filters() }),
                };
                draft.when = Some(automation.whens().iter().map(changed).collect::<Result<_, _>>()?);
            }
            _ => {
                return Err(Code::Conflict.because(format!(
                    "This automation has several schedules. Send `when` to /api/v1/automations/events/{id}."
                )));
            }
        }
        automations::revise(tx, automation.clone(), draft)
    });
    get(caller, updated.await?.id).await
}

/// Applies changes to saved filters. A new `cron` or `runAt` replaces whichever of the two was saved.
fn merged_filters(saved: &Filters, changes: &Map<String, Value>) -> Result<Map<String, Value>> {
    let mut kept = saved.clone();
    if ["cron", "runAt"].iter().any(|key| changes.get(*key).is_some_and(|value| !value.is_null())) {
        (kept.mode, kept.cron, kept.run_at) = (None, None, None);
    }
    let mut members: Map<String, Value> = read(&json!(kept))?;
    members.extend(changes.clone());
    Ok(members)
}

pub async fn delete(caller: &Caller, id: AutomationId) -> Result<()> {
    automations::delete(caller, get(caller, id).await?.automation.id).await
}

/// A request for the next slots of a cron pattern.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewQuery {
    cron: Option<String>,
    timezone: Option<String>,
    after: Option<Timestamp>,
    count: Option<usize>,
}

/// The next slots of a cron pattern, and the pattern in words.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "SchedulePreview")]
pub struct SchedulePreview {
    #[serde(flatten)]
    page: Page<Timestamp>,
    description: String,
}

pub fn preview(caller: &Caller, query: PreviewQuery) -> Result<SchedulePreview> {
    let PreviewQuery { cron, timezone, after, count } = query;
    let timetable = Filters { cron, timezone, ..Filters::default() }.timetable()?;
    let count = Some(count.unwrap_or(5)).filter(|count| (1..=MAX_PREVIEWED).contains(count));
    let count = count
        .ok_or_else(|| Code::InvalidRequest.at("count", format!("must be between 1 and {MAX_PREVIEWED}")))?;
    let items =
        timetable.after(after.unwrap_or_else(|| caller.engine.app_state.clock.now())).take(count).collect();
    Ok(SchedulePreview { page: Page { items, next: None }, description: timetable.describe() })
}
