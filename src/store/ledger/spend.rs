//! What each organization has spent or reserved in each UTC month.

use diesel::prelude::*;

use crate::domain::ids::OrganizationId;
use crate::domain::money::Usd;
use crate::domain::time::Timestamp;
use crate::store::Conn;
use crate::store::conn::on;
use crate::store::schema::spend;

pub fn this_month(conn: &mut Conn, organization: &OrganizationId, now: Timestamp) -> QueryResult<Usd> {
    let query = spend::table.find((organization, now.month())).select(spend::amount);
    Ok(on!(conn, |conn| query.first(conn).optional())?.unwrap_or_default())
}

/// Adds `cost` unless that would pass the budget, and says which.
pub fn reserve(
    conn: &mut Conn,
    organization: &OrganizationId,
    cost: Usd,
    budget: Option<Usd>,
    now: Timestamp,
) -> QueryResult<bool> {
    conn.lock([organization.as_str()])?;
    let total = this_month(conn, organization, now)? + cost;
    if budget.is_some_and(|budget| total > budget) {
        return Ok(false);
    }
    let row =
        (spend::organization_id.eq(organization), spend::month.eq(now.month()), spend::amount.eq(total));
    let upsert = diesel::insert_into(spend::table).values(row).on_conflict(spend::table.primary_key());
    on!(conn, |conn| upsert.do_update().set(spend::amount.eq(total)).execute(conn).map(|_| true))
}
