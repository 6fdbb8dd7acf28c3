//! How many runs ended in each way and how long they took, so that no page has to count the runs.
//!
//! As with the tallies of decisions, a transaction that ends runs appends one row of changes, a background task folds
//! those in, and a reader adds the few that are not folded yet.

use std::collections::{BTreeMap, HashMap, HashSet};

use diesel::dsl::sql;
use diesel::sql_types::BigInt;
use diesel::upsert::excluded;

use super::runs::Run;
use super::tallies::FOLDED_AT_ONCE;
use super::{Visibility, visible};
use crate::domain::outcome::RunStatus;
use crate::domain::run_health::{RunGroup, RunGroups, band};
use crate::domain::runs::WaitingFor;
use crate::store::prelude::*;
use crate::store::schema::{open_runs, run_tallies, run_tally_changes, runs};

/// The scope that counts everything, and what stands for no team or no repository.
const NOBODY: &str = "";

/// The ending of one run, which is counted or taken back.
#[derive(Debug, Serialize, Deserialize)]
struct Change {
    automation: AutomationId,
    team: Option<TeamId>,
    connection: Option<ConnectionId>,
    status: RunStatus,
    day: Timestamp,
    millis: i64,
    /// 1 or -1.
    runs: i64,
}

type Changes = Json<Vec<Change>>;

/// What a group of runs is counted under.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Queryable)]
struct GroupKey {
    /// Empty for everything, or the id of a team, a repository or an automation.
    scope: String,
    /// These say who may see the runs of a repository or an automation, and are empty in the wider scopes.
    team_id: String,
    connection_id: String,
    status: RunStatus,
    band: i64,
}

impl GroupKey {
    fn is_visible(&self, visibility: &Visibility) -> bool {
        visibility.covers(self.team_id.parse().ok().as_ref(), self.connection_id.parse().ok().as_ref())
    }
}

#[derive(Insertable)]
#[diesel(table_name = run_tallies)]
struct Row {
    scope: String,
    team_id: String,
    connection_id: String,
    status: RunStatus,
    band: i64,
    day: Timestamp,
    runs: i64,
    total_millis: i64,
    longest_millis: i64,
}

fn append(conn: &mut Conn, ended: &[&Run], sign: i64) -> QueryResult<()> {
    let change = |run: &&Run| {
        run.finished_at.map(|_| Change {
            automation: run.automation_id.clone(),
            team: run.team_id.clone(),
            connection: run.connection_id.clone(),
            status: run.status,
            day: run.created_at.start_of_day(),
            millis: run.took().unwrap_or_default().as_millis() as i64,
            runs: sign,
        })
    };
    let changes = Vec::from_iter(ended.iter().filter_map(change));
    if changes.is_empty() {
        return Ok(());
    }
    let row = (run_tally_changes::id.eq(rand::random::<i64>()), run_tally_changes::changes.eq(Json(changes)));
    on!(conn, |conn| diesel::insert_into(run_tally_changes::table).values(row).execute(conn).map(drop))
}

/// Counts those of the runs that have ended.
pub(super) fn note(conn: &mut Conn, ended: &[&Run]) -> QueryResult<()> {
    append(conn, ended, 1)
}

/// Takes back the ending of a run that is about to go on. Call it before the run is changed.
pub fn take_back(conn: &mut Conn, run: &Run) -> QueryResult<()> {
    append(conn, &[run], -1)
}

fn spread(changes: &[Changes]) -> BTreeMap<(GroupKey, Timestamp), RunGroup> {
    let mut sums = BTreeMap::<_, RunGroup>::new();
    for change in changes.iter().flat_map(|changes| &changes.0) {
        let Change { status, day, millis, runs, .. } = *change;
        let team = change.team.as_ref().map(TeamId::as_str);
        let connection = change.connection.as_ref().map(ConnectionId::as_str);
        let owned = |scope| [scope, team.unwrap_or(NOBODY), connection.unwrap_or(NOBODY)];
        let narrow = [change.automation.as_str()].into_iter().chain(connection).map(owned);
        let wide = [NOBODY].into_iter().chain(team).map(|scope| [scope, NOBODY, NOBODY]);
        let group = RunGroup { runs, total_millis: millis * runs, longest_millis: millis * runs.max(0) };
        for [scope, team_id, connection_id] in narrow.chain(wide).map(|names| names.map(str::to_owned)) {
            let key = GroupKey { scope, team_id, connection_id, status, band: band(millis) };
            sums.entry((key, day)).or_default().add(group);
        }
    }
    sums
}

pub fn any_unfolded(conn: &mut Conn) -> QueryResult<bool> {
    let any = diesel::dsl::exists(run_tally_changes::table.select(run_tally_changes::id));
    on!(conn, |conn| diesel::select(any).get_result(conn))
}

/// Says how many rows of changes it took.
pub fn fold(conn: &mut Conn) -> QueryResult<usize> {
    conn.lock(["run tallies"])?;
    let taken: Vec<(i64, Changes)> =
        on!(conn, |conn| run_tally_changes::table.limit(FOLDED_AT_ONCE as i64).load(conn))?;
    let (ids, changes): (Vec<i64>, Vec<Changes>) = taken.into_iter().unzip();
    let folded = run_tally_changes::table.filter(run_tally_changes::id.eq_any(&ids));
    on!(conn, |conn| diesel::delete(folded).execute(conn))?;
    let row = |((key, day), group): ((GroupKey, Timestamp), RunGroup)| {
        let GroupKey { scope, team_id, connection_id, status, band } = key;
        let RunGroup { runs, total_millis, longest_millis } = group;
        Row { scope, team_id, connection_id, status, band, day, runs, total_millis, longest_millis }
    };
    let rows = Vec::from_iter(spread(&changes).into_iter().map(row));
    macro_rules! add {
        ($conn:expr, $parts:expr, $larger:literal) => {
            for part in $parts {
                let longest = concat!($larger, "(run_tallies.longest_millis, excluded.longest_millis)");
                diesel::insert_into(run_tallies::table)
                    .values(part)
                    .on_conflict(run_tallies::table.primary_key())
                    .do_update()
                    .set((
                        run_tallies::runs.eq(run_tallies::runs + excluded(run_tallies::runs)),
                        run_tallies::total_millis
                            .eq(run_tallies::total_millis + excluded(run_tallies::total_millis)),
                        run_tallies::longest_millis.eq(sql::<BigInt>(longest)),
                    ))
                    .execute($conn)?;
            }
        };
    }
    match conn {
        Conn::Sqlite(conn) => add!(conn, &rows, "max"),
        Conn::Postgres(conn) => add!(conn, rows.chunks(1000), "greatest"),
    }
    Ok(ids.len())
}

/// The groups of these scopes. Several may have one key, and the caller adds them up.
fn of_scopes(conn: &mut Conn, scopes: &[&str], since: Timestamp) -> QueryResult<Vec<(GroupKey, RunGroup)>> {
    let unfolded: Vec<Changes> =
        on!(conn, |conn| run_tally_changes::table.select(run_tally_changes::changes).load(conn))?;
    let wanted = HashSet::<&str>::from_iter(scopes.iter().copied());
    let mut found = Vec::new();
    for ((key, day), group) in spread(&unfolded) {
        if day >= since && wanted.contains(key.scope.as_str()) {
            found.push((key, group));
        }
    }
    let key = (
        run_tallies::scope,
        run_tallies::team_id,
        run_tallies::connection_id,
        run_tallies::status,
        run_tallies::band,
    );
    for scopes in scopes.chunks(1000) {
        let query = run_tallies::table
            .filter(run_tallies::scope.eq_any(scopes))
            .filter(run_tallies::day.ge(since).and(run_tallies::runs.ne(0_i64)))
            .group_by(key)
            .select((
                key,
                sql::<BigInt>("CAST(sum(runs) AS BIGINT)"),
                sql::<BigInt>("CAST(sum(total_millis) AS BIGINT)"),
                sql::<BigInt>("max(longest_millis)"),
            ));
        let rows: Vec<(GroupKey, i64, i64, i64)> = on!(conn, |conn| query.load(conn))?;
        for (key, runs, total_millis, longest_millis) in rows {
            found.push((key, RunGroup { runs, total_millis, longest_millis }));
        }
    }
    Ok(found)
}

/// The visible runs of each of these automations, by its id.
pub fn of_automations(
    conn: &mut Conn,
    visibility: &Visibility,
    ids: &[&AutomationId],
    since: Timestamp,
) -> QueryResult<HashMap<String, RunGroups>> {
    let mut sums = HashMap::<String, RunGroups>::new();
    for (key, group) in of_scopes(conn, &Vec::from_iter(ids.iter().map(|id| id.as_str())), since)? {
        if key.is_visible(visibility) {
            sums.entry(key.scope).or_default().entry((key.status, key.band)).or_default().add(group);
        }
    }
    Ok(sums)
}

/// Every visible run, counted once.
pub fn of_all(conn: &mut Conn, visibility: &Visibility, since: Timestamp) -> QueryResult<RunGroups> {
    let (wide, repositories) = match visibility {
        Visibility::Everything => (vec![NOBODY], Vec::new()),
        Visibility::Only { teams, connections, barred, .. } => (
            Vec::from_iter(teams.iter().map(TeamId::as_str)),
            Vec::from_iter(connections.iter().chain(barred).map(ConnectionId::as_str)),
        ),
    };
    let mut sums = RunGroups::new();
    for (key, group) in of_scopes(conn, &[wide.as_slice(), repositories.as_slice()].concat(), since)? {
        // A repository's runs are added if their team's are not counted, and taken off if the repository is barred.
        let sign = match key.connection_id.as_str() {
            NOBODY => 1,
            _ => i64::from(key.is_visible(visibility)) - i64::from(wide.contains(&key.team_id.as_str())),
        };
        sums.entry((key.status, key.band)).or_default().add(RunGroup {
            runs: group.runs * sign,
            total_millis: group.total_millis * sign,
            longest_millis: group.longest_millis * sign.max(0),
        });
    }
    Ok(sums)
}

/// How many visible runs of each automation are waiting to try a step again.
pub fn retrying(conn: &mut Conn, visibility: &Visibility) -> QueryResult<HashMap<AutomationId, i64>> {
    let waiting: Vec<AutomationId> = on!(conn, |conn| visible!(runs::table.into_boxed(), runs, visibility)
        .filter(runs::id.eq_any(open_runs::table.select(open_runs::run_id)))
        .filter(runs::waiting_for.eq(WaitingFor::Retry))
        .select(runs::automation_id)
        .load(conn))?;
    let mut counts = HashMap::<_, i64>::new();
    waiting.into_iter().for_each(|id| *counts.entry(id).or_default() += 1);
    Ok(counts)
}

/// Deletes the tallies from before the cutoff.
pub fn prune(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    conn.lock(["run tallies"])?;
    on!(conn, |conn| diesel::delete(run_tallies::table.filter(run_tallies::day.lt(cutoff))).execute(conn))
}
