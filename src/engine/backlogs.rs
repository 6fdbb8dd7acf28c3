//! Keeps one alert open, with the count, for each automation whose events wait long.
//!
//! That is its `SWITCHED_OFF` or `DAILY_CAP` alert while one of those is open, and `BACKLOG` otherwise.

use std::collections::BTreeSet;

use super::drops::how_to_raise_cap;
use super::prelude::*;
use crate::domain::guards::holding::HeldFor;
use crate::domain::limits::WhenLimited;
use crate::domain::time::HOUR;
use crate::outbox::alerts::{AlertSubject, CountedAlert, NewAlert};
use crate::outbox::limit_alerts::is_of_waiting_for_cap;
use crate::store::QueryResult;
use crate::store::catalog::CatalogLock;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::holds::{self, Hold};

/// A shorter wait is nobody's concern.
const LONG_WAIT: Duration = Duration::from_mins(5);
/// Under `latest` or in a batch no runs pile up, and waiting out one cooldown or one run is the usual course.
const LONG_WAIT_FOR_ONE_RUN: Duration = HOUR;
/// How many of an automation's lines are looked at, oldest first.
const LINES_READ: i64 = 50;

/// One thing to do to an automation's alerts.
enum AlertChange {
    Recount {
        stored: Box<Alert>,
        wanted: NewAlert,
        count: i64,
    },
    Dismiss(Key),
    /// A count of 0 clears it.
    Backlog {
        count: i64,
        details: String,
    },
}

fn recount(stored: &Alert, wanted: NewAlert, count: i64) -> Option<AlertChange> {
    (!wanted.notice.is_shown_by(stored)).then(|| AlertChange::Recount {
        stored: Box::new(stored.clone()),
        wanted,
        count,
    })
}

/// Whether the first of a line has waited long, or it or the last of its line is certain to.
fn waits_long(conn: &mut Conn, automation: &Automation, head: &Hold, now: Timestamp) -> QueryResult<bool> {
    let limits = automation.limits.0;
    let piles_up = limits.when_limited != WhenLimited::Latest && !head.is_gathered();
    let longest = if piles_up { LONG_WAIT } else { LONG_WAIT_FOR_ONE_RUN };
    let mut until = if head.waits_for.is_none() { head.due_at.max(now) } else { now };
    if (limits.when_limited == WhenLimited::Queue || head.is_gathered()) && limits.cooldown_minutes > 0 {
        let followers = u32::try_from(holds::extent(conn, &head.line)?.0 - 1).unwrap_or(0);
        let to_a_run = if head.is_gathered() { limits.batch_max_events.max(1) } else { 1 };
        until = until + limits.cooldown().saturating_mul(followers / to_a_run);
    }
    Ok(until.since(head.resumed_at.unwrap_or(head.quiet_at)) > longest)
}

/// Why an automation's events wait, if that calls for an alert. One that is raised stays however short the rest wait.
fn long_wait(
    conn: &mut Conn,
    automation: &Automation,
    is_raised: bool,
    now: Timestamp,
) -> QueryResult<Option<String>> {
    if automation.failure_stop.is_some() {
        return Ok(Some("Its failures have switched it off. Switch it on to release them.".to_owned()));
    }
    if !holds::heads(conn, &automation.id, &[HeldFor::Fault], 1)?.is_empty() {
        return Ok(Some(
            "The server cannot take one of them again, and its log says why. Discard that one to let the rest go on."
                .to_owned(),
        ));
    }
    for head in holds::heads(conn, &automation.id, &[HeldFor::Limit], LINES_READ)? {
        if is_raised || waits_long(conn, automation, &head, now)? {
            let limit = head.cause(conn)?.and_then(|cause| cause.limit_in_words());
            let limit = limit.unwrap_or_else(|| "its limits".to_owned());
            return Ok(Some(format!(
                "They are held back by {limit}. Change the limit to start them sooner."
            )));
        }
    }
    Ok(None)
}

fn changes(
    conn: &mut Conn,
    catalog: &Catalog,
    id: &AutomationId,
    now: Timestamp,
) -> QueryResult<Vec<AlertChange>> {
    let open = Alert::open_about(conn, id.as_str())?;
    let backlog = Alert::with_key(conn, &CountedAlert::key(AlertKind::Backlog, id.as_str()))?;
    let count = holds::counts(conn, &[id])?.remove(id).unwrap_or(0);
    // A quiet period, a batch that gathers or a question for the git host is no backlog.
    let waits = [HeldFor::Limit, HeldFor::Turn, HeldFor::Pause, HeldFor::SwitchedOff, HeldFor::Fault];
    let is_waiting = count > 0 && !holds::heads(conn, id, &waits, 1)?.is_empty();
    let automation = catalog.automations.get(id);
    let stop = automation.and_then(|automation| automation.failure_stop.as_deref());

    let (mut changes, mut is_told) = (Vec::new(), false);
    let mut capped = open.iter().filter(|alert| is_of_waiting_for_cap(alert));
    if let Some(automation) = automation {
        let about = AlertSubject::of(catalog, automation);
        let switched_off = open.iter().find(|alert| alert.kind == AlertKind::SwitchedOff);
        if let Some((stored, stop)) = switched_off.zip(stop) {
            changes.extend(recount(stored, about.holding_while_off(stop, count), count));
            is_told = true;
        } else if is_waiting && let Some(stored) = capped.next() {
            let wanted = about.waiting_for_cap(count, how_to_raise_cap(catalog, automation), now);
            changes.extend(recount(stored, wanted, count));
            is_told = holds::heads(conn, id, &[HeldFor::Fault], 1)?.is_empty();
        }
    }
    changes.extend(capped.map(|outdated| AlertChange::Dismiss(outdated.key.clone())));

    let Some(automation) = automation.filter(|_| is_waiting && !is_told) else {
        changes.extend(backlog.map(|_| AlertChange::Backlog { count: 0, details: String::new() }));
        return Ok(changes);
    };
    let under_pause = || "They go on when nothing holds them back.".to_owned();
    let details = long_wait(conn, automation, backlog.is_some(), now)?;
    if let Some(details) = details.or_else(|| backlog.is_some().then(under_pause)) {
        let about = AlertSubject::of(catalog, automation);
        let notice = about.backlog().notice(about.backlog_words(count, &details));
        if backlog.is_none_or(|stored| !stored.dismissed && !notice.is_shown_by(&stored)) {
            changes.push(AlertChange::Backlog { count, details });
        }
    }
    Ok(changes)
}

/// The automations whose alerts are not as they should be.
fn outdated(conn: &mut Conn, catalog: &Catalog, now: Timestamp) -> QueryResult<Vec<AutomationId>> {
    let mut ids = BTreeSet::from_iter(holds::automations(conn)?);
    let mut alerts = Alert::keyed_as(conn, AlertKind::Backlog)?;
    alerts.extend(Alert::open_of(conn, AlertKind::DailyCap)?.into_iter().filter(is_of_waiting_for_cap));
    ids.extend(alerts.iter().filter_map(|alert| alert.subject().parse::<AutomationId>().ok()));
    let stopped = catalog.automations.values().filter(|automation| automation.failure_stop.is_some());
    ids.extend(stopped.map(|automation| automation.id.clone()));
    let mut outdated = Vec::new();
    for id in ids {
        if !changes(conn, catalog, &id, now)?.is_empty() {
            outdated.push(id);
        }
    }
    Ok(outdated)
}

fn update_alerts(conn: &mut Conn, app_state: &AppState, id: &AutomationId) -> Result<()> {
    let catalog = app_state.store.catalog_at(conn, CatalogLock::Shared)?;
    conn.lock([id.as_str()])?;
    let now = app_state.clock.now();
    for change in changes(conn, &catalog, id, now)? {
        match (change, catalog.automations.get(id)) {
            (AlertChange::Recount { stored, wanted, count }, _) => {
                wanted.save_counted(conn, &catalog, now, Some(*stored), count)?;
            }
            (AlertChange::Dismiss(key), _) => Alert::dismiss(conn, &key)?,
            (AlertChange::Backlog { count, details }, Some(automation)) => {
                let about = AlertSubject::of(&catalog, automation);
                let words = |count| about.backlog_words(count, &details);
                about.backlog().set(conn, &catalog, &app_state.clock, count, words)?;
            }
            (AlertChange::Backlog { .. }, None) => {
                CountedAlert::clear(conn, AlertKind::Backlog, id.as_str())?
            }
        }
    }
    Ok(())
}

impl Engine {
    /// Raises, recounts and clears the alerts about events that wait. It writes only when one has to change.
    pub async fn watch_backlogs(&self) -> Result<()> {
        let (store, now) = (self.app_state.store.clone(), self.app_state.clock.now());
        let look = move |conn: &mut Conn| {
            let catalog = store.catalog_at(conn, CatalogLock::None)?;
            Ok(outdated(conn, &catalog, now)?)
        };
        for id in self.app_state.store.read(look).await? {
            let app_state = self.app_state.clone();
            self.app_state.store.write(move |conn| update_alerts(conn, &app_state, &id)).await?;
        }
        Ok(())
    }
}
