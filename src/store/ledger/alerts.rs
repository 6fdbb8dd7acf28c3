//! What a team has been told needs its attention.

use super::{Page, PageOptions, Visibility, windowed};
use crate::domain::string_enum::string_enum;
use crate::store::prelude::*;
use crate::store::schema::alerts;

string_enum! {
    AlertKind {
        Approval = "APPROVAL",
        OutcomeUnknown = "OUTCOME_UNKNOWN",
        SwitchedOff = "SWITCHED_OFF",
        DailyCap = "DAILY_CAP",
        Budget = "BUDGET",
        Silence = "SILENCE",
        Stalled = "STALLED",
        RunFailed = "RUN_FAILED",
        FailedToStart = "FAILED_TO_START",
        Retrying = "RETRYING",
        Dropped = "DROPPED",
        Refused = "REFUSED",
        Backlog = "BACKLOG",
        Retired = "RETIRED",
        ReplyLost = "REPLY_LOST",
    }
}

impl AlertKind {
    /// Whether one alert of this kind stands for many runs, events or calls.
    pub fn is_counted(self) -> bool {
        matches!(
            self,
            Self::RunFailed
                | Self::FailedToStart
                | Self::Retrying
                | Self::Dropped
                | Self::Refused
                | Self::Backlog
                | Self::Retired
                | Self::ReplyLost
        )
    }
}

/// A stored notice that something needs a person's attention.
#[derive(Debug, Clone, Queryable, Insertable, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    pub id: AlertId,
    /// An alert without a team is for admins.
    pub team_id: Option<TeamId>,
    pub kind: AlertKind,
    /// What it is about. There is one alert for each.
    #[serde(skip)]
    pub key: Key,
    pub text: String,
    /// The page where it can be dealt with.
    pub path: String,
    pub created_at: Timestamp,
    pub dismissed: bool,
    /// How many runs, events or calls it stands for.
    #[diesel(column_name = total)]
    pub count: i64,
    /// The message that tells the team of it, if the team has a destination.
    #[serde(skip)]
    pub message_id: Option<MessageId>,
}

macro_rules! of_teams {
    ($visibility:expr) => {
        match $visibility {
            Visibility::Everything => alerts::table.into_boxed(),
            Visibility::Only { teams, .. } => {
                alerts::table.filter(alerts::team_id.eq_any(teams)).into_boxed()
            }
        }
    };
}

impl Alert {
    /// Inserts the alert unless one has its key, and says whether it did.
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<bool> {
        let insert = diesel::insert_into(alerts::table).values(self).on_conflict(alerts::key).do_nothing();
        on!(conn, |conn| insert.execute(conn).map(|rows| rows > 0))
    }

    pub fn find(conn: &mut Conn, id: &AlertId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| alerts::table.find(id).first(conn).optional())
    }

    pub fn with_key(conn: &mut Conn, key: &Key) -> QueryResult<Option<Self>> {
        on!(conn, |conn| alerts::table.filter(alerts::key.eq(key)).first(conn).optional())
    }

    pub fn open_of(conn: &mut Conn, kind: AlertKind) -> QueryResult<Vec<Self>> {
        on!(conn, |conn| alerts::table
            .filter(alerts::dismissed.eq(false).and(alerts::kind.eq(kind)))
            .load(conn))
    }

    /// The open alerts about one automation or endpoint, newest first.
    pub fn open_about(conn: &mut Conn, subject: &str) -> QueryResult<Vec<Self>> {
        let about = alerts::dismissed.eq(false).and(alerts::key.like(format!("%|{subject}|%")));
        on!(conn, |conn| alerts::table.filter(about).order(alerts::id.desc()).load(conn))
    }

    /// The alerts of a kind that have not been retired, whether or not a person has dismissed them.
    pub fn keyed_as(conn: &mut Conn, kind: AlertKind) -> QueryResult<Vec<Self>> {
        let keys = alerts::key.between(format!("{kind}|"), format!("{kind}|~"));
        on!(conn, |conn| alerts::table.filter(keys).load(conn))
    }

    pub fn dismiss(conn: &mut Conn, key: &Key) -> QueryResult<()> {
        let change =
            diesel::update(alerts::table.filter(alerts::key.eq(key))).set(alerts::dismissed.eq(true));
        on!(conn, |conn| change.execute(conn).map(drop))
    }

    /// Stores the count, and the text and path that go with it.
    pub fn save_count(&self, conn: &mut Conn) -> QueryResult<()> {
        let values = (alerts::total.eq(self.count), alerts::text.eq(&self.text), alerts::path.eq(&self.path));
        on!(conn, |conn| diesel::update(alerts::table.find(&self.id)).set(values).execute(conn).map(drop))
    }

    /// Dismisses the alert and frees its key, so that the same thing can be raised again.
    pub fn retire(conn: &mut Conn, key: &Key) -> QueryResult<()> {
        let values = (alerts::dismissed.eq(true), alerts::key.eq(alerts::id));
        let change = diesel::update(alerts::table.filter(alerts::key.eq(key))).set(values);
        on!(conn, |conn| change.execute(conn).map(drop))
    }

    pub fn list(
        conn: &mut Conn,
        visibility: &Visibility,
        dismissed: Option<bool>,
        window: &PageOptions,
    ) -> QueryResult<Page<Self>> {
        let rows = on!(conn, |conn| {
            let mut query = of_teams!(visibility);
            if let Some(dismissed) = dismissed {
                query = query.filter(alerts::dismissed.eq(dismissed));
            }
            windowed!(query, alerts, window).load::<Self>(conn)
        })?;
        Ok(window.page(rows, |row: &Self| row.id.as_str()))
    }

    /// The newest open alerts of these kinds.
    pub fn open_among(
        conn: &mut Conn,
        visibility: &Visibility,
        kinds: &[AlertKind],
        most: i64,
    ) -> QueryResult<Vec<Self>> {
        on!(conn, |conn| of_teams!(visibility)
            .filter(alerts::dismissed.eq(false).and(alerts::kind.eq_any(kinds)))
            .order(alerts::id.desc())
            .limit(most)
            .load(conn))
    }

    /// The id of what an open alert is about, which follows the kind in its key.
    pub fn subject(&self) -> &str {
        self.key.as_str().split('|').nth(1).unwrap_or_default()
    }

    /// When the silence began that an alert is about, which ends its key.
    pub fn silent_since(&self) -> Option<Timestamp> {
        let (_, micros) = self.key.as_str().rsplit_once('|').filter(|_| self.kind == AlertKind::Silence)?;
        micros.parse().ok().map(Timestamp::from_micros)
    }

    pub fn count_open(conn: &mut Conn, visibility: &Visibility) -> QueryResult<i64> {
        on!(conn, |conn| of_teams!(visibility).filter(alerts::dismissed.eq(false)).count().get_result(conn))
    }
}
