//! Schedules as a list of their own: a view over the automations that have a schedule among their whens.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::automations::{self, AutomationDraft, AutomationView, WhenDraft};
use super::{Caller, Transaction};
use crate::domain::ids::{AutomationId, ConnectionId, TeamId};
use crate::domain::invalid::read;
use crate::domain::problem::{Code, Problem};
use crate::domain::sources::schedule::Filters;
use crate::domain::sources::{SourceKind, When};
use crate::domain::time::Timestamp;
use crate::policy::permissions::Access;
use crate::store::ledger::{Page, Window};
use crate::store::models::{Automation, Owner};

pub(super) const FILTER_KEYS: [&str; 5] = ["mode", "cron", "timezone", "runAt", "catchUp"];
const MAX_PREVIEWED: usize = 100;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleView {
    #[serde(flatten)]
    pub automation: AutomationView,
    /// Of its first schedule.
    #[serde(flatten)]
    pub schedule: Filters,
    /// Of any of its schedules. `None` while it is off.
    pub next_run_at: Option<Timestamp>,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScheduleQuery {
    /// Those that belong to the repository or act on it.
    pub connection_id: Option<ConnectionId>,
    pub team_id: Option<TeamId>,
}

fn schedules(whens: &[When]) -> impl Iterator<Item = &Filters> {
    whens.iter().filter_map(|when| if let When::Schedule(filters) = when { Some(filters) } else { None })
}

fn view(automation: AutomationView) -> Result<ScheduleView, Problem> {
    let own = automation.polls.iter().filter(|poll| poll.source == SourceKind::Schedule);
    let schedule =
        schedules(&automation.definition.when).next().ok_or_else(|| Problem::not_found("schedule"))?;
    Ok(ScheduleView {
        next_run_at: own.filter_map(|poll| poll.next_at).min(),
        schedule: schedule.clone(),
        automation,
    })
}

pub async fn list(
    caller: &Caller,
    query: ScheduleQuery,
    window: Window,
) -> Result<Page<ScheduleView>, Problem> {
    caller
        .read(move |tx| {
            let catalog = tx.catalog;
            let wanted = |own: &&Automation| {
                let repository = own.connection_id.as_ref().or(own.target_connection_id.as_ref());
                let team = catalog.team_of(&own.owner()).map(|team| &team.id);
                schedules(own.whens()).next().is_some()
                    && tx.access(&own.owner()) != Access::None
                    && query.connection_id.as_ref().is_none_or(|id| repository == Some(id))
                    && query.team_id.as_ref().is_none_or(|id| team == Some(id))
            };
            let page = window.page(catalog.automations.values().rev().filter(wanted), |own| own.id.as_str());
            let items = page.items.iter().map(|own| view(automations::view(tx, own)?));
            Ok(Page { items: items.collect::<Result<_, _>>()?, next: page.next })
        })
        .await
}

pub async fn get(caller: &Caller, id: AutomationId) -> Result<ScheduleView, Problem> {
    view(automations::get(caller, id).await?)
}

/// Parts what was sent into the schedule's members and the automation's.
fn split(mut typed: Map<String, Value>) -> Result<(Map<String, Value>, AutomationDraft), Problem> {
    if let Some(key) = ["source", "filters", "when"].into_iter().find(|key| typed.contains_key(*key)) {
        return Err(
            Code::InvalidRequest.at(key, format!("is not taken here; give {}", FILTER_KEYS.join(", ")))
        );
    }
    let filters = FILTER_KEYS.iter().filter_map(|key| typed.shift_remove_entry(*key)).collect();
    Ok((filters, read(&typed.into())?))
}

fn accept(filters: Map<String, Value>) -> Result<WhenDraft, Problem> {
    let when = When::accept(SourceKind::Schedule, &filters.into());
    let when = when.map_err(|invalid| Code::InvalidFilters.of(invalid))?;
    Ok(WhenDraft { source: when.source(), filters: when.filters() })
}

/// The team through which the caller may schedule a repository that is only shared with them.
fn sharing_team(tx: &Transaction<'_>, repository: &ConnectionId) -> Result<Option<TeamId>, Problem> {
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

/// With a team, or for the lead of a team it is shared with, a repository is acted on and not the owner.
pub async fn create(caller: &Caller, typed: Map<String, Value>) -> Result<ScheduleView, Problem> {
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

pub async fn update(
    caller: &Caller,
    id: AutomationId,
    typed: Map<String, Value>,
) -> Result<ScheduleView, Problem> {
    let (changes, mut draft) = split(typed)?;
    let updated = caller.write(move |tx| {
        let automation = automations::find(tx, &id, Access::Manage)?;
        match schedules(automation.whens()).count() {
            0 => return Err(Problem::not_found("schedule")),
            _ if changes.is_empty() => {}
            1 => {
                let changed = |when: &When| match when {
                    When::Schedule(filters) => accept(overlaid(filters, &changes)?),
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

/// A new pattern or instant replaces whichever of the two was saved.
fn overlaid(saved: &Filters, changes: &Map<String, Value>) -> Result<Map<String, Value>, Problem> {
    let mut kept = saved.clone();
    if ["cron", "runAt"].iter().any(|key| changes.get(*key).is_some_and(|value| !value.is_null())) {
        (kept.mode, kept.cron, kept.run_at) = (None, None, None);
    }
    let mut members: Map<String, Value> = read(&json!(kept))?;
    members.extend(changes.clone());
    Ok(members)
}

pub async fn delete(caller: &Caller, id: AutomationId) -> Result<(), Problem> {
    automations::delete(caller, get(caller, id).await?.automation.id).await
}

#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewQuery {
    cron: Option<String>,
    timezone: Option<String>,
    after: Option<Timestamp>,
    count: Option<usize>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "SchedulePreview")]
pub struct Preview {
    #[serde(flatten)]
    page: Page<Timestamp>,
    description: String,
}

pub fn preview(caller: &Caller, query: PreviewQuery) -> Result<Preview, Problem> {
    let PreviewQuery { cron, timezone, after, count } = query;
    let timetable = Filters { cron, timezone, ..Filters::default() }.timetable()?;
    let count = Some(count.unwrap_or(5)).filter(|count| (1..=MAX_PREVIEWED).contains(count));
    let count = count
        .ok_or_else(|| Code::InvalidRequest.at("count", format!("must be between 1 and {MAX_PREVIEWED}")))?;
    let items =
        timetable.after(after.unwrap_or_else(|| caller.engine.app_state.clock.now())).take(count).collect();
    Ok(Preview { page: Page { items, next: None }, description: timetable.describe() })
}
