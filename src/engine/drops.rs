//! Counts the events that limits drop while a group is decided, and tells each automation's team once.
//!
//! What the daily cap or a budget drops is counted by the `DAILY_CAP` or `BUDGET` alert. Those are raised only once a
//! day or a month, so after one is dismissed `DROPPED` counts in its place, as it does for every other limit.

use std::collections::BTreeMap;

use super::prelude::*;
use crate::domain::guards::{DecisionCause, GuardInput};
use crate::domain::sources::SourceKind;
use crate::outbox::alerts::{AlertSubject, CountedAlert};
use crate::outbox::limit_alerts::is_of_waiting_for_cap;
use crate::policy::bodies::keeps_no_bodies;
use crate::store::QueryResult;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::decisions::Decision;

/// A cause stores its times to the millisecond.
const STORED_PRECISION: Duration = Duration::from_millis(1);

/// One dropped event.
struct LostEvent {
    /// The kind of alert that counts it, if that one is open or can be raised.
    kind: AlertKind,
    limit: String,
    at: Timestamp,
}

impl LostEvent {
    /// `None` unless a limit dropped the event and its work is lost by that.
    fn of(decision: &Decision, sender_retries: bool) -> Option<Self> {
        let cause = decision.cause.as_deref()?;
        let released_at = if let DecisionCause::Released { at, .. } = cause { Some(*at) } else { None };
        let kind = match decision.outcome {
            // The next failure of the branch says the same.
            Outcome::Cooldown if decision.source == SourceKind::CiFailure => return None,
            Outcome::Quota if sender_retries && released_at.is_none() => return None,
            Outcome::Cooldown | Outcome::InFlight | Outcome::Quota => AlertKind::Dropped,
            Outcome::DailyCap => AlertKind::DailyCap,
            Outcome::Budget => AlertKind::Budget,
            _ => return None,
        };
        Some(Self { kind, limit: cause.limit_in_words()?, at: released_at.unwrap_or(decision.created_at) })
    }
}

/// The events of one automation that one kind of alert will count.
struct DropCount {
    count: i64,
    /// The key of the day's or the month's alert, or of `DROPPED`.
    key: Key,
    first_at: Timestamp,
    latest_limit: String,
}

/// What a group's decisions mean for one automation's alerts.
#[derive(Default)]
struct AutomationDrops {
    dropped: BTreeMap<AlertKind, DropCount>,
    /// Events that were dropped earlier, and have now been decided anew.
    taken_again: Vec<LostEvent>,
    waits_for_cap: bool,
}

/// Alerts are written in the order of their automations, so that two replicas cannot deadlock.
#[derive(Default)]
pub(super) struct Drops(BTreeMap<AutomationId, AutomationDrops>);

impl Drops {
    /// Takes note of a decision that has just been given its verdict.
    pub fn note(&mut self, decision: &Decision, case: &GuardInput, now: Timestamp) {
        let obstacle = decision.cause.as_deref().map(DecisionCause::underlying);
        if decision.outcome == Outcome::Held && matches!(obstacle, Some(DecisionCause::DailyCap { .. })) {
            self.0.entry(case.automation.clone()).or_default().waits_for_cap = true;
        }
        let Some(LostEvent { kind, limit, .. }) = LostEvent::of(decision, case.sender_retries) else {
            return;
        };
        let about = AlertSubject { team: None, id: &case.automation, name: "" };
        let key = || match kind {
            AlertKind::DailyCap => about.capped("", now).key,
            AlertKind::Budget => about.out_of_money(&case.budgets, "", now).key,
            _ => CountedAlert::key(kind, case.automation.as_str()),
        };
        let none = || DropCount { count: 0, key: key(), first_at: now, latest_limit: String::new() };
        let drops =
            self.0.entry(case.automation.clone()).or_default().dropped.entry(kind).or_insert_with(none);
        (drops.count, drops.latest_limit) = (drops.count + 1, limit);
    }

    /// Takes note that a replay, a redelivery or Decide again has replaced this decision.
    pub fn note_taken_again(&mut self, earlier: &Decision, sender_retries: bool) {
        if let Some(lost) = LostEvent::of(earlier, sender_retries) {
            self.0.entry(earlier.automation_id.clone()).or_default().taken_again.push(lost);
        }
    }

    /// `held` says how many events an automation holds.
    pub fn tell(
        self,
        conn: &mut Conn,
        catalog: &Catalog,
        held: impl Fn(&AutomationId) -> i64,
        now: Timestamp,
    ) -> QueryResult<()> {
        for (id, AutomationDrops { dropped, taken_again, waits_for_cap }) in self.0 {
            let Some(automation) = catalog.automations.get(&id) else { continue };
            let about = AlertSubject::of(catalog, automation);
            // Adding comes first, so that an event which is dropped once more leaves its alert open.
            for (kind, drops) in dropped {
                add(conn, catalog, about, kind, &drops)?;
            }
            subtract(conn, catalog, about, &taken_again, now)?;
            if waits_for_cap && Alert::with_key(conn, &about.capped("", now).key)?.is_none() {
                // `watch_backlogs` keeps the count from here on.
                let alert = about.waiting_for_cap(held(&id), how_to_raise_cap(catalog, automation), now);
                alert.save_counted(conn, catalog, now, None, held(&id))?;
            }
        }
        Ok(())
    }
}

/// What starts the events that wait for the cap. A lead cannot raise a cap that is at its ceiling, as most defaults are.
pub(super) fn how_to_raise_cap(catalog: &Catalog, automation: &Automation) -> &'static str {
    let ceiling = Settings::of(catalog, catalog.team_of(&automation.owner())).number(Setting::MaxRunsPerDay);
    if automation.limits.under(ceiling).max_runs_per_day == ceiling {
        "To start them sooner, have an admin raise the setting limits.maxRunsPerDay, then raise the cap."
    } else {
        "Raise the cap to start them sooner."
    }
}

fn add(
    conn: &mut Conn,
    catalog: &Catalog,
    about: AlertSubject<'_>,
    mut kind: AlertKind,
    drops: &DropCount,
) -> QueryResult<()> {
    let (mut key, now) = (drops.key.clone(), drops.first_at);
    let mut stored = Alert::with_key(conn, &key)?;
    let is_told_today = kind == AlertKind::DailyCap
        && Alert::with_key(conn, &about.waiting_for_cap(0, "", now).key)?.is_some();
    if kind != AlertKind::Dropped && stored.as_ref().map_or(is_told_today, |alert| alert.dismissed) {
        (kind, key) = (AlertKind::Dropped, CountedAlert::key(AlertKind::Dropped, about.id.as_str()));
        stored = Alert::with_key(conn, &key)?;
    }
    if stored.take_if(|alert| alert.dismissed).is_some() {
        Alert::retire(conn, &key)?;
    }
    let count = stored.as_ref().map_or(0, |alert| alert.count) + drops.count;
    about
        .dropping(can_replay(catalog, about), kind, key, count, &drops.latest_limit)
        .save_counted(conn, catalog, now, stored, count)
}

fn can_replay(catalog: &Catalog, about: AlertSubject<'_>) -> bool {
    !catalog.automations.get(about.id).is_some_and(|automation| keeps_no_bodies(catalog, automation))
}

/// Lowers the count of the alert that counted each event, and ends an alert that has none left.
fn subtract(
    conn: &mut Conn,
    catalog: &Catalog,
    about: AlertSubject<'_>,
    taken_again: &[LostEvent],
    now: Timestamp,
) -> QueryResult<()> {
    if taken_again.is_empty() {
        return Ok(());
    }
    let open = Alert::open_about(conn, about.id.as_str())?;
    let mut lowered = BTreeMap::<usize, (i64, &str)>::new();
    for lost in taken_again {
        // An alert that was raised after the event was dropped has not counted it.
        let counting = |kind: AlertKind| {
            open.iter().position(|alert| {
                let is_of_the_day = alert.created_at.format("%F") == lost.at.format("%F");
                alert.kind == kind
                    && alert.created_at <= lost.at + STORED_PRECISION
                    && (kind != AlertKind::DailyCap || (is_of_the_day && !is_of_waiting_for_cap(alert)))
            })
        };
        if let Some(index) = counting(lost.kind).or_else(|| counting(AlertKind::Dropped)) {
            lowered.entry(index).or_insert((0, lost.limit.as_str())).0 += 1;
        }
    }
    for (index, (fewer, limit)) in lowered {
        let (stored, count) = (open[index].clone(), open[index].count - fewer);
        if count > 0 {
            let alert =
                about.dropping(can_replay(catalog, about), stored.kind, stored.key.clone(), count, limit);
            alert.save_counted(conn, catalog, now, Some(stored), count)?;
        } else {
            Alert::dismiss(conn, &stored.key)?;
        }
    }
    Ok(())
}
