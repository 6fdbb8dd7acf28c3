//! An automation's polled whens: their health, and the checks for saving one.

use std::time::Duration;

use super::draft::filters_field;
use crate::domain::mail::account::MailProvider;
use crate::domain::mail::query::MailQuery;
use crate::domain::placeholder::Path;
use crate::domain::polling::PollStall;
use crate::domain::schedule::{ScheduleRule, Timetable, spacing};
use crate::domain::sources::{SourceKind, When};
use crate::domain::steps::Steps;
use crate::manage::prelude::*;
use crate::store::ledger::polls;
use crate::store::models::{Automation, Team};

const CHECKS_PER_MINUTE: u32 = 6;

/// The state of one polled when.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PollView {
    pub source: SourceKind,
    /// The when's index in the automation's `when`.
    pub when: usize,
    pub healthy: bool,
    pub stall: Option<PollStall>,
    pub last_polled_at: Option<Timestamp>,
    /// When it is next polled, or a schedule's next slot. `None` if the schedule has no more slots.
    pub next_at: Option<Timestamp>,
}

/// The state of each polled when. There is none while the automation is off.
pub(super) fn views(tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<PollView>> {
    if !automation.whens().iter().any(|when| when.source().is_polled()) {
        return Ok(Vec::new());
    }
    let states = polls::of_automation(tx.conn, &automation.id)?;
    let view = |(index, when): (usize, &When)| {
        let state = states.iter().find(|state| state.when_digest == when.digest())?;
        let next_at = match when.timetable() {
            Some(timetable) => timetable.after(tx.now).next(),
            None => Some(state.due_at),
        };
        Some(PollView {
            source: state.source,
            when: index,
            healthy: state.stall.is_none(),
            stall: state.stall.clone().map(|stalled| stalled.0),
            last_polled_at: state.polled_at,
            next_at,
        })
    };
    Ok(automation.whens().iter().enumerate().filter_map(view).collect())
}

/// Refuses new or edited schedules that are in the past or too close together. Unchanged ones are not checked, so a
/// one-off that has fired, or a raised minimum interval, blocks no other change.
pub(super) fn check_schedules(tx: &Transaction<'_>, automation: &Automation) -> Result<()> {
    let saved = tx.catalog.automations.get(&automation.id).map(Automation::whens).unwrap_or_default();
    let (whens, team) = (automation.whens(), tx.catalog.team_of(&automation.owner()));
    let floor = schedule_floor(tx, team);
    for (index, when) in whens.iter().enumerate().rev() {
        let is_new = || saved.iter().all(|earlier| earlier.digest() != when.digest());
        let Some(timetable) = when.timetable().filter(|_| is_new()) else { continue };
        let others = whens.iter().enumerate().filter(|(other, _)| *other != index);
        let others: Vec<Timetable> = others.filter_map(|(_, other)| other.timetable()).collect();
        if let Some(message) = spacing::objection(&timetable, &others, floor, tx.now) {
            let key = if matches!(timetable.rule, ScheduleRule::Once(_)) { "runAt" } else { "cron" };
            return Err(Code::InvalidFilters.at(&format!("{}.{key}", filters_field(whens, index)), message));
        }
    }
    Ok(())
}

/// Refuses placeholders for a payload, an event or an actor if every when is a schedule, which fills none of them.
pub(super) fn check_schedule_placeholders(automation: &Automation, steps: &Steps) -> Result<()> {
    if automation.whens().iter().any(|when| when.source() != SourceKind::Schedule) {
        return Ok(());
    }
    let is_unfilled = |path: &&Path| {
        matches!(
            (path.root.as_str(), path.first_member()),
            ("payload", Some(_)) | ("trigger", Some("actor" | "event"))
        )
    };
    let fault = |reader: &str, path: &Path| {
        format!(
            "the {reader} reads {{{{{path}}}}}, which a schedule never fills; if calls fill it, add a when for them"
        )
    };
    let tested = automation.condition.as_ref().map(|condition| condition.paths()).unwrap_or_default();
    match (tested.iter().find(is_unfilled), steps.paths().iter().find(is_unfilled)) {
        (Some(path), _) => Err(Code::InvalidFilters.at("condition", fault("condition", path))),
        (None, Some(path)) => Err(Code::InvalidTemplate.at("templateId", fault("template", path))),
        (None, None) => Ok(()),
    }
}

pub(super) fn schedule_floor(tx: &Transaction<'_>, team: Option<&Team>) -> Duration {
    let minutes = Settings::of(tx.catalog, team).number(Setting::ScheduleFloor);
    Duration::from_mins(minutes.unwrap_or(1).into())
}

pub(super) fn check_mail(tx: &Transaction<'_>, automation: &Automation) -> Result<()> {
    for (index, when) in automation.whens().iter().enumerate() {
        let When::Mail(filters) = when else { continue };
        let field = |key: &str| format!("{}.{key}", filters_field(automation.whens(), index));
        // A repository's ledger is read by every team it is shared with, and would show them the mail.
        let team = automation.team_id.as_ref().ok_or_else(|| {
            let fix = "mail.received belongs to a team, so give a teamId, and a targetConnectionId to act on";
            Code::SourceTargetMismatch.at("source", fix)
        })?;
        let mailbox = tx.catalog.mailboxes.get(&filters.mailbox_id);
        let mailbox = mailbox.filter(|mailbox| mailbox.is_granted_to(Some(team))).ok_or_else(|| {
            let fix = "no such mailbox is granted to the team; an admin can grant one under Mailboxes";
            Code::NotGranted.at(&field("mailboxId"), fix)
        })?;
        if mailbox.account.provider() != MailProvider::Gmail {
            MailQuery::parse(&filters.query)
                .map_err(|invalid| Code::InvalidFilters.at(&field("query"), invalid.message))?;
        }
    }
    Ok(())
}

/// Brings the automation's next polls forward to now.
pub fn poll_now(caller: &Caller, id: AutomationId) -> TxFuture<'_, ()> {
    let engine = caller.engine.clone();
    caller.write(move |tx| {
        super::find(tx, &id, Access::Manage)?;
        if polls::of_automation(tx.conn, &id)?.is_empty() {
            return Err(Code::Conflict.because("This automation is off, or has no source that is polled."));
        }
        engine.rates.take(&format!("poll {id}"), CHECKS_PER_MINUTE, "checks")?;
        Ok(polls::hasten_automation(tx.conn, &id, tx.now)?)
    })
}
