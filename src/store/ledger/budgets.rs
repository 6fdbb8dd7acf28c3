//! What monthly budgets were before they were changed, so that a past month is shown against its own.

use crate::domain::money::{Payer, Usd};
use crate::store::prelude::*;
use crate::store::schema::earlier_budgets;

/// Records the budget that is being replaced. Only a month's first change is kept, which is what the month began with.
pub fn replaced(conn: &mut Conn, payer: &Payer, budget: Option<Usd>, now: Timestamp) -> QueryResult<()> {
    let row = (
        earlier_budgets::payer.eq(payer.as_str()),
        earlier_budgets::month.eq(now.month()),
        earlier_budgets::amount.eq(budget),
    );
    let insert = diesel::insert_into(earlier_budgets::table).values(row).on_conflict_do_nothing();
    on!(conn, |conn| insert.execute(conn).map(drop))
}

/// The budget at the end of the month of this instant, which is `current` unless a later month changed it.
pub fn at_end_of(
    conn: &mut Conn,
    payer: &Payer,
    month: Timestamp,
    current: Option<Usd>,
) -> QueryResult<Option<Usd>> {
    let query = earlier_budgets::table
        .filter(earlier_budgets::payer.eq(payer.as_str()).and(earlier_budgets::month.gt(month.month())))
        .order(earlier_budgets::month)
        .select(earlier_budgets::amount);
    Ok(on!(conn, |conn| query.first::<Option<Usd>>(conn).optional())?.unwrap_or(current))
}
