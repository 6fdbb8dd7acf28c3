//! Loads what the guards need for a whole group of cases in a few statements, and stores what they learned.

use std::collections::{BTreeSet, HashMap};

use diesel::dsl::{count_star, max};
use diesel::upsert::excluded;

use super::spend;
use crate::domain::guards::{GuardInput, GuardMemory, RunStart, StartMark};
use crate::store::prelude::*;
use crate::store::schema::{marks, open_runs, runs};

/// Keeps a statement under both databases' limits on parameters.
const CHUNK: usize = 1000;

#[derive(Queryable, Insertable)]
#[diesel(table_name = marks, treat_none_as_default_value = false)]
struct MarkRow {
    key: Key,
    run_id: RunId,
    at: Timestamp,
    number: i64,
    expires_at: Option<Timestamp>,
}

/// Loads everything except `GuardMemory::queued`.
pub fn load(conn: &mut Conn, cases: &[&GuardInput], now: Timestamp) -> QueryResult<GuardMemory> {
    let mut memory = GuardMemory::with_marks(cases, |keys| marks(conn, keys))?;

    let alone = || cases.iter().filter(|case| case.limits.one_at_a_time);
    for automation in
        alone().filter(|case| case.is_whole()).map(|case| &case.automation).collect::<BTreeSet<_>>()
    {
        let open = open_runs::table.filter(open_runs::automation_id.eq(automation));
        let latest =
            open.order(open_runs::created_at.desc()).select((open_runs::run_id, open_runs::created_at));
        let latest = on!(conn, |conn| latest.first(conn).optional())?;
        memory.open_by_automation.extend(latest.map(|(run, at)| (automation.clone(), RunStart { run, at })));
    }
    let scopes: BTreeSet<Key> = alone().flat_map(|case| case.scopes_in_flight()).collect();
    for scopes in Vec::from_iter(scopes).chunks(CHUNK) {
        let latest = open_runs::table
            .filter(open_runs::scope_key.eq_any(scopes))
            .group_by(open_runs::scope_key)
            .select((
                open_runs::scope_key,
                max(open_runs::run_id).assume_not_null(),
                max(open_runs::created_at).assume_not_null(),
            ));
        let rows: Vec<(Key, RunId, Timestamp)> = on!(conn, |conn| latest.load(conn))?;
        memory.open.extend(rows.into_iter().map(|(scope, run, at)| (scope, RunStart { run, at })));
    }
    let late = marks(conn, BTreeSet::from_iter(memory.late_run_keys(cases)))?;
    memory.marks.extend(late);
    for service in
        cases.iter().filter_map(|case| Some(&case.quota.as_ref()?.service)).collect::<BTreeSet<_>>()
    {
        let open = open_runs::table.filter(open_runs::service_id.eq(service)).select(count_star());
        memory.open_by_service.insert(service.clone(), on!(conn, |conn| open.get_result(conn))?);
    }
    for payer in
        cases.iter().flat_map(|case| &case.budgets).map(|budget| &budget.payer).collect::<BTreeSet<_>>()
    {
        memory.spent.insert(payer.clone(), spend::balance(conn, payer, now)?.settled);
    }
    let tickets =
        BTreeSet::from_iter(cases.iter().flat_map(|case| &case.moved).map(|(issue, _)| issue.to_string()));
    for tickets in Vec::from_iter(tickets).chunks(CHUNK) {
        let worked = runs::table.filter(runs::ticket.eq_any(tickets)).select(runs::ticket).distinct();
        memory.tickets_with_runs.extend(on!(conn, |conn| worked.load::<String>(conn))?);
    }
    Ok(memory)
}

/// The run that left each of these marks, for those that have not lapsed.
pub fn marked_by(conn: &mut Conn, keys: BTreeSet<Key>, now: Timestamp) -> QueryResult<HashMap<Key, RunId>> {
    let fresh =
        marks(conn, keys)?.into_iter().filter(|(_, mark)| mark.expires_at.is_none_or(|end| now < end));
    Ok(fresh.map(|(key, mark)| (key, mark.start.run)).collect())
}

pub fn marks(conn: &mut Conn, keys: BTreeSet<Key>) -> QueryResult<HashMap<Key, StartMark>> {
    let mut found = HashMap::new();
    for keys in Vec::from_iter(keys).chunks(CHUNK) {
        let rows: Vec<MarkRow> = on!(conn, |conn| marks::table.filter(marks::key.eq_any(keys)).load(conn))?;
        found.extend(rows.into_iter().map(|MarkRow { key, run_id, at, number, expires_at }| {
            (key, StartMark { start: RunStart { run: run_id, at }, number, expires_at })
        }));
    }
    Ok(found)
}

pub fn save_marks<'a>(
    conn: &mut Conn,
    changes: impl Iterator<Item = (&'a Key, &'a StartMark)>,
) -> QueryResult<()> {
    let row = |(key, StartMark { start, number, expires_at }): (&Key, &StartMark)| MarkRow {
        key: key.clone(),
        run_id: start.run.clone(),
        at: start.at,
        number: *number,
        expires_at: *expires_at,
    };
    let rows: Vec<MarkRow> = changes.map(row).collect();
    match conn {
        Conn::Sqlite(conn) => rows
            .iter()
            .try_for_each(|row| diesel::replace_into(marks::table).values(row).execute(conn).map(drop)),
        Conn::Postgres(conn) => rows.chunks(CHUNK).try_for_each(|rows| {
            let newer = (
                marks::run_id.eq(excluded(marks::run_id)),
                marks::at.eq(excluded(marks::at)),
                marks::number.eq(excluded(marks::number)),
                marks::expires_at.eq(excluded(marks::expires_at)),
            );
            diesel::insert_into(marks::table)
                .values(rows)
                .on_conflict(marks::key)
                .do_update()
                .set(newer)
                .execute(conn)
                .map(drop)
        }),
    }
}
