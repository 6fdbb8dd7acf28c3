//! How many decisions there were of each outcome, so that no chart has to count the ledger.
//!
//! A transaction that writes decisions appends one row of changes, which takes no lock. A background task folds those
//! into the tallies, and a reader adds the few that are not folded yet.

use std::collections::BTreeMap;
use std::time::Duration;

use diesel::upsert::excluded;

use super::Visibility;
use crate::domain::outcome::Outcome;
use crate::store::prelude::*;
use crate::store::schema::{decisions, tallies, tally_changes};

/// The length of the spans that decisions are counted over. They start at midnight UTC.
pub const SPAN: Duration = Duration::from_hours(6);
pub const FOLDED_AT_ONCE: usize = 500;
/// The scope that counts everything, and the team id of rows that have no team.
const NOBODY: &str = "";

/// What a decision is counted under: its automation, team, repository, outcome and time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Queryable)]
pub struct TallyKey(
    pub AutomationId,
    pub Option<TeamId>,
    pub Option<ConnectionId>,
    pub Outcome,
    pub Timestamp,
);

/// The number of decisions with one outcome, in one scope and one span of time.
#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(table_name = tallies)]
pub struct Tally {
    /// Empty for everything, or the id of a team, a repository or an automation.
    pub scope: String,
    pub span: Timestamp,
    pub outcome: Outcome,
    /// If the scope is a repository, the team that its decisions belong to.
    team_id: String,
    pub decisions: i64,
}

type Changes = Json<Vec<(TallyKey, i64)>>;

pub fn note(conn: &mut Conn, changes: impl IntoIterator<Item = (TallyKey, i64)>) -> QueryResult<()> {
    let mut sums = BTreeMap::<TallyKey, i64>::new();
    for (mut counted, change) in changes {
        let seconds = counted.4.seconds();
        counted.4 = Timestamp::from_seconds(seconds - seconds.rem_euclid(SPAN.as_secs() as i64));
        *sums.entry(counted).or_default() += change;
    }
    sums.retain(|_, change| *change != 0);
    if sums.is_empty() {
        return Ok(());
    }
    let row =
        (tally_changes::id.eq(rand::random::<i64>()), tally_changes::changes.eq(Json(Vec::from_iter(sums))));
    on!(conn, |conn| diesel::insert_into(tally_changes::table).values(row).execute(conn).map(drop))
}

/// Moves the counts of these decisions to another outcome. Call it before the decisions themselves are changed.
pub fn note_outcome(conn: &mut Conn, ids: &[DecisionId], outcome: Outcome) -> QueryResult<()> {
    for ids in ids.chunks(1000) {
        let query = decisions::table.filter(decisions::id.eq_any(ids)).select((
            decisions::automation_id,
            decisions::team_id,
            decisions::connection_id,
            decisions::outcome,
            decisions::created_at,
        ));
        let before: Vec<TallyKey> = on!(conn, |conn| query.load(conn))?;
        let moved = |was: TallyKey| [(was.clone(), -1), (TallyKey(was.0, was.1, was.2, outcome, was.4), 1)];
        note(conn, before.into_iter().flat_map(moved))?;
    }
    Ok(())
}

fn spread(changes: Vec<Changes>) -> Vec<Tally> {
    let mut sums = BTreeMap::<_, i64>::new();
    for (TallyKey(automation, team, connection, outcome, span), change) in
        changes.iter().flat_map(|changes| &changes.0)
    {
        let team = team.as_ref().map(TeamId::as_str);
        let repository = connection.as_ref().map(|id| (id.as_str(), team.unwrap_or(NOBODY)));
        let wide = [NOBODY, automation.as_str()].into_iter().chain(team).map(|scope| (scope, NOBODY));
        for (scope, team) in wide.chain(repository) {
            *sums.entry((scope, *span, *outcome, team)).or_default() += change;
        }
    }
    let tally = |((scope, span, outcome, team), decisions): ((&str, _, _, &str), _)| Tally {
        scope: scope.to_owned(),
        span,
        outcome,
        team_id: team.to_owned(),
        decisions,
    };
    sums.into_iter().map(tally).collect()
}

pub fn any_unfolded(conn: &mut Conn) -> QueryResult<bool> {
    on!(conn, |conn| diesel::select(diesel::dsl::exists(tally_changes::table.select(tally_changes::id)))
        .get_result(conn))
}

/// Says how many rows of changes it took.
pub fn fold(conn: &mut Conn) -> QueryResult<usize> {
    conn.lock(["tallies"])?;
    let rows: Vec<(i64, Changes)> =
        on!(conn, |conn| tally_changes::table.limit(FOLDED_AT_ONCE as i64).load(conn))?;
    let (ids, changes): (Vec<i64>, _) = rows.into_iter().unzip();
    on!(conn, |conn| diesel::delete(tally_changes::table.filter(tally_changes::id.eq_any(&ids)))
        .execute(conn))?;
    let (sums, key) = (spread(changes), tallies::table.primary_key());
    let more = tallies::decisions.eq(tallies::decisions + excluded(tallies::decisions));
    macro_rules! add {
        ($conn:expr, $parts:expr) => {
            for part in $parts {
                diesel::insert_into(tallies::table)
                    .values(part)
                    .on_conflict(key)
                    .do_update()
                    .set(more)
                    .execute($conn)?;
            }
        };
    }
    match conn {
        Conn::Sqlite(conn) => add!(conn, &sums),
        Conn::Postgres(conn) => add!(conn, sums.chunks(1000)),
    }
    Ok(ids.len())
}

/// The tallies of these scopes. Several may count the same scope, span and outcome, and the caller adds them up.
pub fn of_scopes(conn: &mut Conn, scopes: &[&str], since: Timestamp) -> QueryResult<Vec<Tally>> {
    let mut found = spread(on!(conn, |conn| tally_changes::table.select(tally_changes::changes).load(conn))?);
    found.retain(|tally| tally.span >= since && scopes.contains(&tally.scope.as_str()));
    for scopes in scopes.chunks(1000) {
        let query = tallies::table.filter(tallies::scope.eq_any(scopes)).filter(tallies::span.ge(since));
        found.extend(on!(conn, |conn| query.load::<Tally>(conn))?);
    }
    Ok(found)
}

/// Tallies that, added up, count each visible decision once.
pub fn visible(conn: &mut Conn, visibility: &Visibility, since: Timestamp) -> QueryResult<Vec<Tally>> {
    let Visibility::Only { teams, connections, barred, .. } = visibility else {
        return of_scopes(conn, &[NOBODY], since);
    };
    let repositories = connections.iter().chain(barred).map(ConnectionId::as_str);
    let mut found =
        of_scopes(conn, &Vec::from_iter(teams.iter().map(TeamId::as_str).chain(repositories)), since)?;
    for tally in &mut found {
        let is_with_its_team = teams.iter().any(|team| team.as_str() == tally.team_id);
        let is_barred = barred.iter().any(|id| id.as_str() == tally.scope);
        tally.decisions *= i64::from(!is_barred) - i64::from(is_with_its_team);
    }
    Ok(found)
}

/// Deletes the tallies from before the cutoff.
pub fn prune(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    conn.lock(["tallies"])?;
    on!(conn, |conn| diesel::delete(tallies::table.filter(tallies::span.lt(cutoff))).execute(conn))
}
