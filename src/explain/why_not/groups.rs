//! Events grouped by what became of them, each group with what would get its events their runs.

use std::collections::HashMap;

use super::check::Link;
use super::events::{Event, Fate, lets_through};
use super::{Action, Check, fixes, page};
use crate::domain::clause::Clause;
use crate::domain::sentence::Sentence;
use crate::domain::sources::Channel;
use crate::domain::trace::TraceResult;
use crate::engine::prospects::Prospect;
use crate::explain::prelude::*;
use crate::manage::second_chances::{self, EventRef, MAX_EVENTS, Outlook};

const MAX_LISTED: usize = 5;
/// How many bytes of bodies are read to say what would pass now.
const MAX_BODY_BYTES: usize = 32 << 20;

/// The events that came to the same end. Those that a filter ruled out are grouped by its clause.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "WhyNotGroup")]
pub struct Group {
    pub cause: &'static str,
    #[serde(skip)]
    pub fate: Fate,
    /// How many events. One that was sent several times counts once.
    pub count: usize,
    /// How many of them would get their run if they were taken again now.
    pub would_pass: usize,
    /// Of how many that cannot be told, mostly because their bodies are not kept.
    pub cannot_tell: usize,
    /// About the newest that would pass now, or else the newest.
    pub finding: Sentence,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clauses: Vec<Clause>,
    pub fix: Option<String>,
    pub fix_at: Option<Link>,
    /// Set if some would pass now, and the reader may take them again.
    pub action: Option<Action>,
    /// The newest five.
    pub events: Vec<ListedEvent>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "WhyNotEvent")]
pub struct ListedEvent {
    pub summary: String,
    /// The sender's id for it.
    pub event_id: Option<String>,
    pub at: Timestamp,
    pub resends: i64,
    pub delivery_id: Option<DeliveryId>,
    pub decision_id: Option<DecisionId>,
    pub run_id: Option<RunId>,
    /// The page that says most about it.
    pub path: String,
}

impl ListedEvent {
    fn of(event: &Event) -> Self {
        Self {
            summary: event.summary.clone(),
            event_id: event.sender_id.clone(),
            at: event.at(),
            resends: event.resends,
            delivery_id: event.delivery_id.clone(),
            decision_id: event.decision_id.clone(),
            run_id: event.run.as_ref().map(|run| run.id.clone()),
            path: event.page().1,
        }
    }
}

/// Splits events by their cause, and keeps their order.
fn by_cause<'a>(events: impl IntoIterator<Item = &'a mut Event>) -> Vec<Vec<&'a mut Event>> {
    let (mut groups, mut places) = (Vec::<Vec<&mut Event>>::new(), HashMap::new());
    for event in events {
        let cause = (event.fate, event.clauses.first().map(|first| first.clause.clone()));
        let place = *places.entry(cause).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(event),
            None => groups.push(vec![event]),
        }
    }
    groups
}

/// Groups the events by cause, and gives each its outlook if it can be taken again. `events` are newest first.
pub(super) fn foresee<'a>(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    events: impl IntoIterator<Item = &'a mut Event>,
) -> Result<Vec<Vec<&'a mut Event>>> {
    let (mut groups, mut bytes_left) = (by_cause(events), MAX_BODY_BYTES);
    let sees_all = tx.access(&automation.owner()) == Access::Manage;
    for group in &mut groups {
        let open = group.iter_mut().filter_map(|event| event.retaken_as().map(|named| (named, event)));
        let (named, open): (Vec<EventRef>, Vec<_>) = open.take(MAX_EVENTS).unzip();
        for (event, mut outlook) in
            open.into_iter().zip(second_chances::foresee(tx, automation, &named, &mut bytes_left)?)
        {
            if !sees_all {
                withhold(automation, &mut outlook);
            }
            event.outlook = Some(outlook);
        }
    }
    Ok(groups)
}

/// A Jira issue's text and the name of another team's automation are only for those who manage the owner.
fn withhold(automation: &Automation, outlook: &mut Outlook) {
    let Outlook::Known(prospect) = outlook else { return };
    let Prospect::PassedOver { result, reason, clauses } = &mut **prospect else { return };
    match result {
        TraceResult::Shadowed => "An older automation matches first.".clone_into(reason),
        TraceResult::Filtered if automation.listens_on(Channel::Tracker) => {
            "A filter or the condition rules it out.".clone_into(reason);
            clauses.clear();
        }
        _ => {}
    }
}

/// The groups, the most recent first, and those whose events all went well last.
pub(super) fn of(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    events: &mut [Event],
) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for events in foresee(tx, automation, events)? {
        groups.extend(group(tx, automation, &Vec::from_iter(events.into_iter().map(|event| &*event)))?);
    }
    groups.sort_by_key(|group: &Group| group.fate.has_started() && group.fix.is_none());
    Ok(groups)
}

/// `None` unless the event would pass by itself. Otherwise, whether it would along with the newer ones of its group.
fn has_room(event: &Event) -> Option<bool> {
    let Some(Outlook::Known(prospect)) = &event.outlook else { return None };
    let Prospect::Decided { cause, has_room } = &**prospect else { return None };
    lets_through(cause).then_some(*has_room)
}

fn group(tx: &mut Transaction<'_>, automation: &Automation, events: &[&Event]) -> Result<Option<Group>> {
    let (passing, rest): (Vec<&Event>, Vec<&Event>) =
        events.iter().partition(|event| has_room(event) == Some(true));
    let Some(newest) = passing.first().or(rest.first()) else { return Ok(None) };
    let mut check = fixes::of_event(automation, newest);
    match rest.first().filter(|_| !passing.is_empty()) {
        Some(next) if has_room(next).is_some() => {
            let fix = "Its limits leave room for only some, so the newest go first. Come back for the rest, or raise the limits.";
            check =
                Check { fix: Some(fix.to_owned()), ..check }.fixed_at("Edit", page(&automation.id, "/edit"));
        }
        Some(next) => {
            let Check { fix, fix_at, .. } = fixes::of_event(automation, next);
            (check.fix, check.fix_at) = (fix.map(|fix| format!("For the rest: {fix}")), fix_at);
        }
        None if newest.fate == Fate::RunFailed && events.len() > 1 => {
            check = check.fixed_at("Resume them", page(&automation.id, "/resume-failed"));
        }
        None => {}
    }
    let is_untold =
        |event: &&&Event| event.retaken_as().is_some() && !matches!(event.outlook, Some(Outlook::Known(_)));
    Ok(Some(Group {
        cause: newest.fate.cause(),
        fate: newest.fate,
        count: events.len(),
        would_pass: passing.len(),
        cannot_tell: events.iter().filter(is_untold).count(),
        fix: check.fix,
        finding: check.finding,
        clauses: check.clauses,
        fix_at: check.fix_at,
        action: action(tx, automation, &passing)?,
        events: events.iter().take(MAX_LISTED).map(|event| ListedEvent::of(event)).collect(),
    }))
}

/// Adds the action to the check of an event that would pass now.
pub(super) fn with_action(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    check: Check,
    event: &Event,
) -> Result<Check> {
    if check.would_pass != Some(true) {
        return Ok(check);
    }
    let Some(action) = action(tx, automation, &[event])? else { return Ok(check) };
    let check = check.fixed_at(action.label, event.page().1);
    Ok(Check { action: Some(action), ..check })
}

/// Takes these events again, oldest first. `None` if there are none, or the reader may not.
fn action(tx: &mut Transaction<'_>, automation: &Automation, events: &[&Event]) -> Result<Option<Action>> {
    let events = Vec::from_iter(events.iter().rev().filter_map(|event| event.retaken_as()));
    if events.is_empty() || !second_chances::may_take(tx, automation, &events) {
        return Ok(None);
    }
    Ok(Some(Action {
        label: if events.iter().all(|event| matches!(event, EventRef::Decided(_))) {
            "Decide again"
        } else {
            "Replay"
        },
        path: format!("/api/v1/automations/{}/why-not/retry", automation.id),
        caution: second_chances::caution(tx, automation, &events)?,
        events,
    }))
}
