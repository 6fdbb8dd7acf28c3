//! What has been spent or reserved: by payer and UTC month for budgets, and by automation and day for people.

use std::collections::HashMap;

use diesel::dsl::sql;
use diesel::sql_types::BigInt;

use super::Visibility;
use super::runs::Run;
use crate::domain::guards::funding::Balance;
use crate::domain::money::{Payer, Reservation, Usd};
use crate::domain::time::DAY;
use crate::store::prelude::*;
use crate::store::schema::{charges, open_runs, spend};

/// What one automation spent on one day.
#[derive(Debug, Clone, Queryable, Insertable)]
pub struct Charge {
    /// In UTC, as `2026-03-01`.
    pub day: String,
    pub automation_id: AutomationId,
    pub automation_name: String,
    pub team_id: Option<TeamId>,
    pub amount: Usd,
    /// The part of the amount that was reserved, and whose real cost is not known.
    pub unsettled: Usd,
}

/// What is settled and what is reserved, together.
pub fn this_month(conn: &mut Conn, payer: &Payer, now: Timestamp) -> QueryResult<Usd> {
    let query = spend::table.find((payer.as_str(), now.month())).select(spend::amount);
    Ok(on!(conn, |conn| query.first(conn).optional())?.unwrap_or_default())
}

/// It is one statement, so a step that settles meanwhile is counted either as open or as settled.
pub fn balance(conn: &mut Conn, payer: &Payer, now: Timestamp) -> QueryResult<Balance> {
    let open = sql::<BigInt>(
        "(SELECT CAST(COALESCE(SUM(reserved), 0) AS BIGINT) FROM open_runs
          WHERE reserved_month = spend.month AND spend.payer IN (automation_id, reserved_by))",
    );
    let query = spend::table.find((payer.as_str(), now.month())).select((spend::amount, open));
    let (total, open): (Usd, Usd) = on!(conn, |conn| query.first(conn).optional())?.unwrap_or_default();
    Ok(Balance { settled: total - open, open })
}

/// Every change to an automation's money is also its organization's, so one lock serves both.
pub fn lock(conn: &mut Conn, run: &Run) -> QueryResult<()> {
    conn.lock([run.organization_id.as_str()])
}

/// Reserves `cost`, and takes the run out of the line for it. The caller has found room under `lock`.
pub fn reserve(conn: &mut Conn, run: &Run, cost: Usd, now: Timestamp) -> QueryResult<()> {
    let open = diesel::update(open_runs::table.find(&run.id)).set((
        open_runs::reserved.eq(cost),
        open_runs::reserved_month.eq(now.month()),
        open_runs::reserved_by.eq(&run.organization_id),
        open_runs::wanted.eq(None::<i64>),
    ));
    on!(conn, |conn| open.execute(conn))?;
    add(conn, run, cost, cost, now)
}

/// Replaces a reservation with what was spent under it, in the day and month it was made.
pub fn settle(conn: &mut Conn, run: &Run, reservation: Reservation) -> QueryResult<()> {
    let Reservation { amount, at, .. } = reservation;
    lock(conn, run)?;
    close(conn, &run.id)?;
    add(conn, run, reservation.spent() - amount, reservation.unknown() - amount, at)
}

/// From here on, whatever the run has been charged counts as settled.
pub fn close(conn: &mut Conn, run: &RunId) -> QueryResult<()> {
    let closed = diesel::update(open_runs::table.find(run)).set((
        open_runs::reserved.eq(None::<i64>),
        open_runs::reserved_month.eq(None::<String>),
        open_runs::reserved_by.eq(None::<String>),
    ));
    on!(conn, |conn| closed.execute(conn).map(drop))
}

fn add(conn: &mut Conn, run: &Run, amount: Usd, unsettled: Usd, at: Timestamp) -> QueryResult<()> {
    for payer in [run.automation_id.as_str(), run.organization_id.as_str()] {
        let row = (spend::payer.eq(payer), spend::month.eq(at.month()), spend::amount.eq(amount));
        let upsert = diesel::insert_into(spend::table).values(row).on_conflict(spend::table.primary_key());
        on!(conn, |conn| upsert.do_update().set(spend::amount.eq(spend::amount + amount)).execute(conn))?;
    }
    let charge = Charge {
        day: at.format("%Y-%m-%d"),
        automation_id: run.automation_id.clone(),
        automation_name: run.automation_name.clone(),
        team_id: run.team_id.clone(),
        amount,
        unsettled,
    };
    let upsert = diesel::insert_into(charges::table).values(charge).on_conflict(charges::table.primary_key());
    let sums =
        (charges::amount.eq(charges::amount + amount), charges::unsettled.eq(charges::unsettled + unsettled));
    on!(conn, |conn| upsert.do_update().set(sums).execute(conn).map(drop))
}

/// The charges of one month, such as `2026-03`, by day.
pub fn charges_of(conn: &mut Conn, visibility: &Visibility, month: &str) -> QueryResult<Vec<Charge>> {
    on!(conn, |conn| {
        let days = charges::day.between(format!("{month}-01"), format!("{month}-31"));
        let mut query = charges::table.filter(days).into_boxed();
        if let Visibility::Only { teams, .. } = visibility {
            query = query.filter(charges::team_id.eq_any(teams));
        }
        query.order(charges::day).load(conn)
    })
}

/// What each automation was charged in so many days from `since`, and the part of that which is unsettled.
pub fn of_days(
    conn: &mut Conn,
    automations: &[&AutomationId],
    since: Timestamp,
    days: u32,
) -> QueryResult<HashMap<AutomationId, (Usd, Usd)>> {
    // Naming each day lets the key find the rows.
    let days = Vec::from_iter((0..days).map(|day| (since + DAY * day).format("%Y-%m-%d")));
    let query = charges::table
        .filter(charges::day.eq_any(days))
        .filter(charges::automation_id.eq_any(automations.iter().copied()));
    let mut sums = HashMap::<AutomationId, (Usd, Usd)>::new();
    for charge in on!(conn, |conn| query.load::<Charge>(conn))? {
        let sum = sums.entry(charge.automation_id).or_default();
        *sum = (sum.0 + charge.amount, sum.1 + charge.unsettled);
    }
    Ok(sums)
}
