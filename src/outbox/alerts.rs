//! Raising an alert: once for each occasion, in the dashboard and at the team's destination.

use crate::domain::guards::Budget;
use crate::domain::ids::{AlertId, AutomationId, MessageId, TeamId};
use crate::domain::keys::Key;
use crate::domain::money::Usd;
use crate::domain::text::clip;
use crate::domain::time::{Clock, Timestamp};
use crate::store::catalog::Catalog;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::outbox::{MessageContent, Notice, OutboxMessage};
use crate::store::{Conn, QueryResult};

/// An alert that has not been stored yet.
#[derive(Debug, Clone)]
pub struct NewAlert {
    pub team_id: Option<TeamId>,
    pub kind: AlertKind,
    pub key: Key,
    pub notice: Notice,
}

/// The automation that an alert is about. Its methods make each kind of alert.
#[derive(Clone, Copy)]
pub struct AlertSubject<'a> {
    pub team: Option<&'a TeamId>,
    pub id: &'a AutomationId,
    pub name: &'a str,
}

impl AlertSubject<'_> {
    /// Raised once a day.
    pub fn capped(self, reason: &str, now: Timestamp) -> NewAlert {
        self.alert(AlertKind::DailyCap, &now.format("%Y-%m-%d"), "has reached its daily cap", reason)
    }

    /// Raised once a month, and again if a budget that was changed is reached.
    pub fn out_of_money(self, budgets: &[Budget], reason: &str, now: Timestamp) -> NewAlert {
        let total = budgets.iter().fold(Usd::default(), |total, budget| total + budget.monthly);
        let occasion = format!("{} {total}", now.month());
        self.alert(AlertKind::Budget, &occasion, "was stopped by a monthly budget", reason)
    }

    pub fn switched_off(self, revision: i32, reason: &str) -> NewAlert {
        self.alert(AlertKind::SwitchedOff, &revision.to_string(), "was switched off", reason)
    }

    /// Raised once for each silence.
    pub fn silent(self, since: Timestamp, reason: &str) -> NewAlert {
        self.alert(AlertKind::Silence, &since.micros().to_string(), "has gone quiet", reason)
    }

    /// Raised once for each stall.
    pub fn stalled(self, since: Timestamp, reason: &str) -> NewAlert {
        self.alert(AlertKind::Stalled, &since.micros().to_string(), "has stalled", reason)
    }

    fn alert(self, kind: AlertKind, occasion: &str, what: &str, reason: &str) -> NewAlert {
        let notice = Notice {
            text: format!("{} {what}.", self.name),
            details: reason.to_owned(),
            path: format!("/admin/automations/{}", self.id),
        };
        NewAlert {
            team_id: self.team.cloned(),
            kind,
            key: Key::new(&[kind.as_str(), self.id.as_str()], occasion),
            notice,
        }
    }
}

impl NewAlert {
    /// Stores and sends the alert unless it has been raised before, and says whether it did.
    pub fn raise(&self, conn: &mut Conn, catalog: &Catalog, clock: &Clock) -> QueryResult<bool> {
        let (now, Notice { text, details, path }) = (clock.now(), &self.notice);
        let alert = Alert {
            id: AlertId::new(now),
            team_id: self.team_id.clone(),
            kind: self.kind,
            key: self.key.clone(),
            text: clip(format!("{text} {}", details.lines().next().unwrap_or_default()).trim(), 500),
            path: path.clone(),
            created_at: now,
            dismissed: false,
        };
        let is_new = alert.insert(conn)?;
        if is_new && self.team_id.as_ref().is_some_and(|team| catalog.alert_destinations.contains_key(team)) {
            OutboxMessage::new(
                MessageId::new(now),
                alert.team_id,
                MessageContent::Alert(self.notice.clone()),
                now,
            )
            .insert(conn)?;
        }
        Ok(is_new)
    }
}
