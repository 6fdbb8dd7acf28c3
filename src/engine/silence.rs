//! Telling a team when a source that should be heard from regularly has gone quiet, or its poll has stalled.

use super::DeliveryTarget;
use super::prelude::*;
use crate::domain::polling::PollErrorCode;
use crate::domain::time::{TOLERANCE, span_in_words};
use crate::outbox::alerts::{AlertSubject, NewAlert};
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::deliveries::Delivery;
use crate::store::ledger::polls;

/// A poll that recovers sooner than this is nobody's concern.
const STALLED_FOR: Duration = Duration::from_mins(5);

type AlertSurvey = fn(&mut Conn, &Catalog, Timestamp) -> Result<Vec<NewAlert>>;

fn expected_every(automation: &Automation) -> Option<Duration> {
    let minutes = automation.limits.expect_every_minutes.filter(|_| automation.enabled)?;
    Some(Duration::from_mins(minutes.into()))
}

/// When it last heard anything or was saved, if that is longer ago than it expects.
pub fn silent_since(
    conn: &mut Conn,
    catalog: &Catalog,
    automation: &Automation,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    let Some(every) = expected_every(automation) else { return Ok(None) };
    let mut places = DeliveryTarget::heard_by(catalog, automation);
    // Pressing Run says nothing about a sender.
    if places.len() > 1 {
        places.retain(|place| !matches!(place, DeliveryTarget::Automation(_)));
    }
    // A time that a wrong clock has dated ahead would hide every silence until it came.
    let mut last = Some(automation.updated_at).filter(|saved| *saved < now + TOLERANCE);
    for place in places {
        last = last.max(Delivery::latest(conn, &place.owner_key(catalog)?, now)?);
    }
    Ok(last.filter(|last| *last + every < now))
}

fn silences(conn: &mut Conn, catalog: &Catalog, now: Timestamp) -> Result<Vec<NewAlert>> {
    let mut alerts = Vec::new();
    for automation in catalog.automations.values() {
        let Some(since) = silent_since(conn, catalog, automation, now)? else { continue };
        let every = span_in_words(expected_every(automation).unwrap_or_default().as_secs());
        let reason = format!(
            "Nothing has arrived since {}, and something is expected every {every}.",
            since.in_words()
        );
        alerts.push(AlertSubject::of(catalog, automation).silent(since, &reason));
    }
    Ok(alerts)
}

/// The oldest of each automation. A source that is switched off was stopped on purpose.
fn stalls(conn: &mut Conn, catalog: &Catalog, _now: Timestamp) -> Result<Vec<NewAlert>> {
    let lasting = polls::stalled(conn)?.into_iter().filter_map(|poll| {
        let stalled = poll.stall?.0;
        let lasts = poll.polled_at? >= stalled.since + STALLED_FOR;
        (lasts && stalled.stall.code != PollErrorCode::SwitchedOff).then_some((poll.automation_id, stalled))
    });
    let mut lasting = Vec::from_iter(lasting);
    lasting.sort_by_key(|(automation, stalled)| (automation.clone(), stalled.since));
    lasting.dedup_by(|(later, _), (earlier, _)| later == earlier);
    let alerts = lasting.iter().filter_map(|(automation, stalled)| {
        Some(
            AlertSubject::of(catalog, catalog.automations.get(automation)?)
                .stalled(stalled.since, &stalled.stall.reason),
        )
    });
    Ok(alerts.collect())
}

impl Engine {
    /// Raises one alert for each silence and each stall, and dismisses those that have ended.
    pub async fn listen_for_silence(&self) -> Result<()> {
        self.keep_alerts(AlertKind::Silence, silences).await?;
        self.keep_alerts(AlertKind::Stalled, stalls).await
    }

    async fn keep_alerts(&self, kind: AlertKind, survey: AlertSurvey) -> Result<()> {
        let (app_state, now) = (self.app_state.clone(), self.app_state.clock.now());
        let catalog = self.catalog().await?;
        let known = catalog.clone();
        let changes = app_state.store.read(move |conn| {
            let (mut ended, mut begun) = (Alert::open_of(conn, kind)?, Vec::new());
            for alert in survey(conn, &known, now)? {
                // By its page, since the time in its key moves when the last delivery leaves the log.
                match ended.iter().position(|open| open.path == alert.notice.path) {
                    Some(still_open) => drop(ended.swap_remove(still_open)),
                    None if Alert::with_key(conn, &alert.key)?.is_none() => begun.push(alert),
                    None => {}
                }
            }
            Ok((ended, begun))
        });
        let (ended, begun) = changes.await?;
        if ended.is_empty() && begun.is_empty() {
            return Ok(());
        }
        let clock = app_state.clock.clone();
        let write = move |conn: &mut Conn| {
            ended.iter().try_for_each(|alert| Alert::dismiss(conn, &alert.key))?;
            Ok(begun.iter().try_for_each(|alert| alert.raise(conn, &catalog, &clock).map(drop))?)
        };
        app_state.store.write(write).await
    }
}
