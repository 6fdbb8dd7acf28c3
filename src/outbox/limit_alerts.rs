//! The words of the alerts that count an automation's dropped and waiting events.

use super::alerts::{AlertSubject, AlertWords, CountedAlert, NewAlert};
use crate::domain::ids::AlertId;
use crate::domain::keys::Key;
use crate::domain::text::counted;
use crate::domain::time::Timestamp;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::outbox::Notice;
use crate::store::models::FailureStop;
use crate::store::{Conn, QueryResult};

/// Ends the key of a `DAILY_CAP` alert that counts events which wait, and not events which were dropped.
const WAITING: &str = " waiting";

pub fn is_of_waiting_for_cap(alert: &Alert) -> bool {
    alert.kind == AlertKind::DailyCap && alert.key.as_str().ends_with(WAITING)
}

fn are_waiting(count: i64) -> String {
    format!("{} {} waiting", counted(count, "event"), if count == 1 { "is" } else { "are" })
}

fn how_to_recover(can_replay: bool) -> &'static str {
    match can_replay {
        true => "replay what was dropped",
        false => "have what was dropped sent again as new events, since its bodies are not kept",
    }
}

impl<'a> AlertSubject<'a> {
    /// A `DROPPED`, `DAILY_CAP` or `BUDGET` alert. The automation's page offers the fix.
    pub fn dropping(self, can_replay: bool, kind: AlertKind, key: Key, count: i64, limit: &str) -> NewAlert {
        let (events, name) = (counted(count, "event"), self.name);
        let (text, found) = match kind {
            AlertKind::DailyCap => (
                format!("{name} has reached its daily cap."),
                format!("It has dropped {events} because of {limit}."),
            ),
            AlertKind::Budget => (
                format!("{name} was stopped by a monthly budget."),
                format!("It has dropped {events} because of {limit}."),
            ),
            _ if count == 1 => {
                (format!("{name} has dropped {events}."), format!("It was stopped by {limit}."))
            }
            _ => (format!("{name} has dropped {events}."), format!("The latest was stopped by {limit}.")),
        };
        let fix = match kind {
            AlertKind::Budget => "Raise the budget",
            _ => "If that limit is still in the way, change it or let events wait their turn",
        };
        let then = how_to_recover(can_replay);
        let notice = Notice { text, details: format!("{found} {fix}, then {then}."), path: self.page() };
        NewAlert { team_id: self.team.cloned(), kind, key, notice }
    }

    /// Ends a `BUDGET` alert. The events that it counted are still to be replayed, so `DROPPED` takes them over, without
    /// another message.
    pub fn clear_budget_alert(
        self,
        conn: &mut Conn,
        alert: Alert,
        can_replay: bool,
        now: Timestamp,
    ) -> QueryResult<()> {
        Alert::retire(conn, &alert.key)?;
        if alert.count == 0 {
            return Ok(());
        }
        let key = CountedAlert::key(AlertKind::Dropped, self.id.as_str());
        let open = Alert::with_key(conn, &key)?.filter(|other| !other.dismissed);
        Alert::retire(conn, &key)?;
        let count = alert.count + open.as_ref().map_or(0, |other| other.count);
        let dropped = Alert {
            id: AlertId::new(now),
            kind: AlertKind::Dropped,
            key,
            text: format!(
                "{} has dropped {}. It has money to spend again, so {}.",
                self.name,
                counted(count, "event"),
                how_to_recover(can_replay)
            ),
            created_at: open
                .as_ref()
                .map_or(alert.created_at, |other| other.created_at.min(alert.created_at)),
            count,
            message_id: None,
            ..alert
        };
        dropped.insert(conn).map(drop)
    }

    /// The day's `DAILY_CAP` alert, for an automation whose events wait for the cap.
    pub fn waiting_for_cap(self, count: i64, fix: &str, now: Timestamp) -> NewAlert {
        let details = format!("{}. {fix}", are_waiting(count));
        let occasion = now.format("%Y-%m-%d") + WAITING;
        let key = Key::new(&[AlertKind::DailyCap.as_str(), self.id.as_str()], &occasion);
        NewAlert { key, ..self.capped(&details, now) }
    }

    pub fn holding_while_off(self, stop: &FailureStop, held: i64) -> NewAlert {
        let holding = match held {
            0 => "It holds what arrives until it is switched on.".to_owned(),
            _ => format!("It holds what arrives, and {} for it to be switched on.", are_waiting(held)),
        };
        self.switched_off(
            stop.revision,
            &format!("{} in a row failed. {holding}", counted(stop.failures, "run")),
        )
    }

    pub fn backlog(self) -> CountedAlert<'a> {
        self.counted(AlertKind::Backlog, format!("/held?automationId={}", self.id))
    }

    pub fn backlog_words(self, count: i64, details: &str) -> AlertWords {
        AlertWords {
            text: format!("{} has {} waiting.", self.name, counted(count, "event")),
            details: details.to_owned(),
        }
    }

    fn page(self) -> String {
        format!("/admin/automations/{}", self.id)
    }
}
