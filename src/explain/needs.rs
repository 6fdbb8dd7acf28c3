//! What needs a person, with each thing listed once.

use std::collections::HashSet;

use super::prelude::*;
use crate::domain::runs::WaitingFor;
use crate::domain::string_enum::string_enum;
use crate::engine::silent_since;
use crate::outbox::alerts::AlertSubject;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::polls;
use crate::store::ledger::runs::Run;

const MAX_WAITING_RUNS: i64 = 100;
const MAX_ALERTS: i64 = 500;

/// The needs that are read from open alerts. The others are read from the state of things, so their alerts would be
/// repeats.
const FROM_ALERTS: [AttentionKind; 10] = [
    AttentionKind::RunFailed,
    AttentionKind::FailedToStart,
    AttentionKind::Dropped,
    AttentionKind::Refused,
    AttentionKind::Retired,
    AttentionKind::ReplyLost,
    AttentionKind::Retrying,
    AttentionKind::Backlog,
    AttentionKind::Budget,
    AttentionKind::DailyCap,
];

string_enum! {
    /// In the order in which they are listed. The faults of which there is one for each automation come first, so that
    /// many waiting runs cannot hide them.
    AttentionKind with alert_kind -> AlertKind {
        RunFailed = "RUN_FAILED" => AlertKind::RunFailed,
        FailedToStart = "FAILED_TO_START" => AlertKind::FailedToStart,
        Dropped = "DROPPED" => AlertKind::Dropped,
        Refused = "REFUSED" => AlertKind::Refused,
        Retired = "RETIRED" => AlertKind::Retired,
        ReplyLost = "REPLY_LOST" => AlertKind::ReplyLost,
        Retrying = "RETRYING" => AlertKind::Retrying,
        Backlog = "BACKLOG" => AlertKind::Backlog,
        Approval = "APPROVAL" => AlertKind::Approval,
        OutcomeUnknown = "OUTCOME_UNKNOWN" => AlertKind::OutcomeUnknown,
        Stalled = "STALLED" => AlertKind::Stalled,
        SwitchedOff = "SWITCHED_OFF" => AlertKind::SwitchedOff,
        Silent = "SILENT" => AlertKind::Silence,
        Budget = "BUDGET" => AlertKind::Budget,
        DailyCap = "DAILY_CAP" => AlertKind::DailyCap,
    }
}

/// Something that needs a person.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Need")]
pub struct AttentionItem {
    pub kind: AttentionKind,
    /// The automation, the endpoint or the team that it is about.
    pub name: String,
    pub detail: String,
    pub since: Timestamp,
    /// The page where it is dealt with.
    pub path: String,
    /// How many runs, events or calls it stands for, if its alert counts them.
    pub count: Option<i64>,
}

/// The name of what an alert is about, unless that is gone or the reader may not see it.
fn subject_name(tx: &Transaction<'_>, alert: &Alert) -> Option<String> {
    let catalog = tx.catalog;
    // It is about a team's repositories, and whoever may read the alert may know the team.
    if alert.kind == AlertKind::Retired {
        return Some(catalog.teams.get(alert.team_id.as_ref()?)?.name.clone());
    }
    let (name, owner) = match catalog.automations.get(&alert.subject().parse::<AutomationId>().ok()?) {
        Some(automation) => (&automation.name, automation.owner()),
        None => {
            let endpoint = catalog.endpoints.get(&alert.subject().parse::<EndpointId>().ok()?)?;
            (&endpoint.name, catalog.owner_of(endpoint))
        }
    };
    (tx.access(&owner) != Access::None).then(|| name.clone())
}

/// A cap or a budget raises an alert for each day or month, and the newest stands for them all.
fn open_alerts(tx: &mut Transaction<'_>) -> Result<Vec<AttentionItem>> {
    let (visibility, kinds) = (tx.actor.visibility(tx.catalog), FROM_ALERTS.map(AttentionKind::alert_kind));
    let (mut needs, mut listed) = (Vec::new(), HashSet::new());
    for alert in Alert::open_among(tx.conn, &visibility, &kinds, MAX_ALERTS)? {
        if let Some(kind) = FROM_ALERTS.into_iter().find(|kind| kind.alert_kind() == alert.kind)
            && let Some(name) = subject_name(tx, &alert)
            && listed.insert((kind, alert.subject().to_owned()))
        {
            let count = (alert.kind.is_counted() || alert.count > 1).then_some(alert.count);
            needs.push(AttentionItem {
                kind,
                name,
                detail: alert.text,
                since: alert.created_at,
                path: alert.path,
                count,
            });
        }
    }
    Ok(needs)
}

pub(super) fn list(tx: &mut Transaction<'_>) -> Result<Vec<AttentionItem>> {
    let (catalog, mut needs) = (tx.catalog, open_alerts(tx)?);
    for run in Run::waiting_for_people(tx.conn, &tx.actor.visibility(catalog), MAX_WAITING_RUNS)? {
        let is_approval = run.waiting_for == Some(WaitingFor::Approval);
        let kind = if is_approval { AttentionKind::Approval } else { AttentionKind::OutcomeUnknown };
        needs.push(AttentionItem {
            kind,
            path: run.path(),
            name: run.automation_name,
            detail: run.summary,
            since: run.created_at,
            count: None,
        });
    }
    let stalled = polls::stalled(tx.conn)?;
    for automation in catalog.automations.values() {
        if tx.access(&automation.owner()) == Access::None {
            continue;
        }
        let (id, name) = (&automation.id, &automation.name);
        let mut need = |kind, detail: &str, since| {
            let path = format!("/admin/automations/{id}/why-not");
            needs.push(AttentionItem {
                kind,
                name: name.clone(),
                detail: detail.to_owned(),
                since,
                path,
                count: None,
            });
        };
        for stalled in
            stalled.iter().filter(|poll| poll.automation_id == *id).filter_map(|poll| poll.stall.as_ref())
        {
            need(AttentionKind::Stalled, &stalled.stall.reason, stalled.since);
        }
        if let Some(since) = silent_since(tx.conn, catalog, automation, tx.now)? {
            need(AttentionKind::Silent, "Nothing has arrived for longer than it expects.", since);
        }
        if !automation.enabled {
            let key =
                AlertSubject { team: None, id, name }.switched_off(automation.switched_off_in(), "").key;
            if let Some(alert) = Alert::with_key(tx.conn, &key)? {
                need(AttentionKind::SwitchedOff, &alert.text, alert.created_at);
            }
        }
    }
    needs.sort_by_key(|need| (need.kind, need.since));
    Ok(needs)
}
