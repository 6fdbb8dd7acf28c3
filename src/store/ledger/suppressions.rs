//! Which events of which entities start nothing for now.

use std::collections::HashMap;

use super::holds::Hold;
use crate::domain::keys::OwnerKey;
use crate::domain::sentence::Sentence;
use crate::store::prelude::*;
use crate::store::schema::{decisions, holds, suppressions};

/// A period in which one event of one entity starts nothing.
#[derive(Debug, Clone, Insertable)]
pub struct Suppression {
    pub key: Key,
    /// The identity of the change that ordered it.
    pub cause: String,
    pub reason: String,
    pub ends_at: Timestamp,
}

impl Suppression {
    /// Says whether it is new.
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<bool> {
        let insert = diesel::insert_into(suppressions::table).values(self).on_conflict_do_nothing();
        on!(conn, |conn| insert.execute(conn).map(|rows| rows > 0))
    }
}

/// For each of these keys that is suppressed now, the reason of its longest suppression.
pub fn in_force(conn: &mut Conn, keys: &[&Key], now: Timestamp) -> QueryResult<HashMap<Key, Sentence>> {
    let mut reasons = HashMap::new();
    for keys in keys.chunks(1000) {
        let query = suppressions::table
            .filter(suppressions::key.eq_any(keys.iter().copied()))
            .filter(suppressions::ends_at.gt(now))
            .order(suppressions::ends_at)
            .select((suppressions::key, suppressions::reason, suppressions::ends_at));
        let rows = on!(conn, |conn| query.load::<(Key, String, Timestamp)>(conn))?;
        reasons.extend(
            rows.into_iter().map(|(key, reason, ends_at)| (key, Sentence::mentioning(&reason, ends_at))),
        );
    }
    Ok(reasons)
}

/// What these automations hold for one scope of one endpoint, each with its facts.
pub fn held(
    conn: &mut Conn,
    automations: &[AutomationId],
    owner: &OwnerKey,
    scope: &str,
) -> QueryResult<Vec<(Hold, Json<Value>)>> {
    let query = holds::table
        .inner_join(decisions::table.on(decisions::id.eq(holds::decision_id)))
        .filter(holds::automation_id.eq_any(automations))
        .filter(decisions::owner_key.eq(owner))
        .filter(decisions::scope_key.eq(scope))
        .select((holds::all_columns, decisions::facts));
    on!(conn, |conn| query.load(conn))
}

pub(super) fn prune(conn: &mut Conn, cutoff: Timestamp) -> QueryResult<usize> {
    on!(conn, |conn| diesel::delete(suppressions::table.filter(suppressions::ends_at.lt(cutoff)))
        .execute(conn))
}
