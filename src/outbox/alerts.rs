//! Raising an alert: once for each occasion, in the dashboard and at the team's destination.

use std::time::Duration;

use crate::domain::guards::Budget;
use crate::domain::ids::{AlertId, AutomationId, MessageId, TeamId};
use crate::domain::keys::Key;
use crate::domain::money::Usd;
use crate::domain::text::clip;
use crate::domain::time::{Clock, Timestamp};
use crate::store::catalog::Catalog;
use crate::store::ledger::alerts::{Alert, AlertKind};
use crate::store::ledger::outbox::{MessageContent, Notice, OutboxMessage};
use crate::store::models::Automation;
use crate::store::{Conn, QueryResult};

/// A counted alert's message waits for this much quiet, so that it carries the count of the whole burst.
const QUIET: Duration = Duration::from_secs(5);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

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

impl<'a> AlertSubject<'a> {
    pub fn of(catalog: &'a Catalog, automation: &'a Automation) -> Self {
        let team = catalog.team_of(&automation.owner()).map(|team| &team.id);
        Self { team, id: &automation.id, name: &automation.name }
    }

    pub fn counted(self, kind: AlertKind, path: String) -> CountedAlert<'a> {
        CountedAlert { team_id: self.team.cloned(), kind, subject: self.id.as_str(), path }
    }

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

/// What a counted alert says. The first line of `details` shows in the dashboard, and a message has them all.
pub struct AlertWords {
    pub text: String,
    pub details: String,
}

/// One alert for many runs, events or calls. Each kind and subject has at most one that is open.
#[derive(Debug, Clone)]
pub struct CountedAlert<'a> {
    pub team_id: Option<TeamId>,
    pub kind: AlertKind,
    /// The id of the automation or endpoint that it is about.
    pub subject: &'a str,
    /// The page where it can be dealt with.
    pub path: String,
}

impl NewAlert {
    /// Stores and sends the alert unless it has been raised before, and says whether it did.
    pub fn raise(&self, conn: &mut Conn, catalog: &Catalog, clock: &Clock) -> QueryResult<bool> {
        // A budget's alert counts the events that it drops, and one that a step raises has dropped none yet.
        let count = i64::from(self.kind != AlertKind::Budget);
        self.insert(conn, catalog, clock.now(), count, Duration::ZERO)
    }

    /// Gives the stored alert this count and these words. Without one, it raises the alert unless its key is taken.
    pub fn save_counted(
        &self,
        conn: &mut Conn,
        catalog: &Catalog,
        now: Timestamp,
        stored: Option<Alert>,
        count: i64,
    ) -> QueryResult<()> {
        let Some(mut alert) = stored else { return self.insert(conn, catalog, now, count, QUIET).map(drop) };
        if alert.count == count && self.notice.is_shown_by(&alert) {
            return Ok(());
        }
        (alert.count, alert.text, alert.path) = (count, one_line(&self.notice), self.notice.path.clone());
        alert.save_count(conn)?;
        let Some(id) = alert.message_id else { return Ok(()) };
        let due_at = (now + QUIET).min(alert.created_at + LONGEST_DELAY);
        OutboxMessage::rewrite_unsent(conn, &id, MessageContent::Alert(self.notice.clone()), due_at)
    }

    fn insert(
        &self,
        conn: &mut Conn,
        catalog: &Catalog,
        now: Timestamp,
        count: i64,
        delay: Duration,
    ) -> QueryResult<bool> {
        let is_sent = self.team_id.as_ref().is_some_and(|team| catalog.alert_destinations.contains_key(team));
        let alert = Alert {
            id: AlertId::new(now),
            team_id: self.team_id.clone(),
            kind: self.kind,
            key: self.key.clone(),
            text: one_line(&self.notice),
            path: self.notice.path.clone(),
            created_at: now,
            dismissed: false,
            count,
            message_id: is_sent.then(|| MessageId::new(now)),
        };
        let is_new = alert.insert(conn)?;
        if is_new && let Some(id) = alert.message_id {
            let mut message =
                OutboxMessage::new(id, alert.team_id, MessageContent::Alert(self.notice.clone()), now);
            message.due_at = now + delay;
            message.insert(conn)?;
        }
        Ok(is_new)
    }
}

impl CountedAlert<'_> {
    /// Adds to the count, and raises the alert if none is open. `words` is given the new total.
    pub fn add(
        &self,
        conn: &mut Conn,
        catalog: &Catalog,
        clock: &Clock,
        more: i64,
        words: impl FnOnce(i64) -> AlertWords,
    ) -> QueryResult<()> {
        let mut stored = Self::lock(conn, self.kind, self.subject)?;
        if let Some(dismissed) = stored.take_if(|alert| alert.dismissed) {
            Alert::retire(conn, &dismissed.key)?;
        }
        let total = stored.as_ref().map_or(0, |alert| alert.count) + more;
        self.save(conn, catalog, clock.now(), stored, total, words(total))
    }

    /// Gives the count outright, and 0 clears the alert. One that a person dismissed stays quiet until it is cleared.
    pub fn set(
        &self,
        conn: &mut Conn,
        catalog: &Catalog,
        clock: &Clock,
        total: i64,
        words: impl FnOnce(i64) -> AlertWords,
    ) -> QueryResult<()> {
        if total <= 0 {
            return Self::clear(conn, self.kind, self.subject);
        }
        match Self::lock(conn, self.kind, self.subject)? {
            Some(alert) if alert.dismissed => Ok(()),
            stored => self.save(conn, catalog, clock.now(), stored, total, words(total)),
        }
    }

    pub fn clear(conn: &mut Conn, kind: AlertKind, subject: &str) -> QueryResult<()> {
        Self::lock(conn, kind, subject)?.map_or(Ok(()), |alert| Alert::retire(conn, &alert.key))
    }

    pub fn key(kind: AlertKind, subject: &str) -> Key {
        Key::new(&[kind.as_str(), subject], "counted")
    }

    /// Reads the stored alert, which no other transaction can then count on until this one ends.
    pub fn lock(conn: &mut Conn, kind: AlertKind, subject: &str) -> QueryResult<Option<Alert>> {
        let key = Self::key(kind, subject);
        conn.lock([key.as_str()])?;
        Alert::with_key(conn, &key)
    }

    fn save(
        &self,
        conn: &mut Conn,
        catalog: &Catalog,
        now: Timestamp,
        stored: Option<Alert>,
        count: i64,
        words: AlertWords,
    ) -> QueryResult<()> {
        let (key, notice) = (Self::key(self.kind, self.subject), self.notice(words));
        let alert = NewAlert { team_id: self.team_id.clone(), kind: self.kind, key, notice };
        alert.save_counted(conn, catalog, now, stored, count)
    }

    pub fn notice(&self, AlertWords { text, details }: AlertWords) -> Notice {
        Notice { text, details, path: self.path.clone() }
    }
}

impl Notice {
    pub fn is_shown_by(&self, alert: &Alert) -> bool {
        alert.text == one_line(self)
    }
}

fn one_line(Notice { text, details, .. }: &Notice) -> String {
    clip(format!("{text} {}", details.lines().next().unwrap_or_default()).trim(), 500)
}
