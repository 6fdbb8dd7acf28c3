//! Which events the run of a batch reads. They are found by the decision that started the run.

use diesel::dsl::exists;

use super::decisions::{Decision, PackedOccurrence};
use crate::domain::chain::Chain;
use crate::store::conn::insert_all;
use crate::store::prelude::*;
use crate::store::schema::{batch_events, decisions};

/// The decisions of a batch's events, oldest first.
macro_rules! events_of {
    ($started_by:expr) => {
        batch_events::table
            .inner_join(decisions::table.on(decisions::id.eq(batch_events::decision_id)))
            .filter(batch_events::started_by.eq($started_by))
            .order(batch_events::place)
    };
}

pub fn insert(conn: &mut Conn, started_by: &DecisionId, events: &[DecisionId]) -> QueryResult<()> {
    let rows = Vec::from_iter((0_i32..).zip(events));
    insert_all!(conn, batch_events::table, &rows, |(place, event)| (
        batch_events::started_by.eq(started_by),
        batch_events::place.eq(*place),
        batch_events::decision_id.eq(*event),
    ));
    Ok(())
}

/// The events of the batches that these decisions started. Each batch's are oldest first.
pub fn ids(conn: &mut Conn, started_by: &[&DecisionId]) -> QueryResult<Vec<DecisionId>> {
    let mut found = Vec::new();
    for ids in started_by.chunks(1000) {
        let rows = batch_events::table.filter(batch_events::started_by.eq_any(ids.iter().copied()));
        let query = rows.order(batch_events::place).select(batch_events::decision_id);
        found.extend(on!(conn, |conn| query.load::<DecisionId>(conn))?);
    }
    Ok(found)
}

/// One event of a batch, as a list shows it.
#[derive(Debug, Clone, Queryable, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchEvent {
    pub decision_id: DecisionId,
    pub summary: String,
    pub received_at: Timestamp,
}

pub fn list(conn: &mut Conn, started_by: &DecisionId) -> QueryResult<Vec<BatchEvent>> {
    let columns = (decisions::id, decisions::summary, decisions::created_at);
    on!(conn, |conn| events_of!(started_by).select(columns).load(conn))
}

pub fn occurrences(conn: &mut Conn, started_by: &DecisionId) -> QueryResult<Vec<PackedOccurrence>> {
    on!(conn, |conn| events_of!(started_by).select(PackedOccurrence::as_select()).load(conn))
}

/// The longest chain of runs behind any event of a batch.
pub fn longest_chain(conn: &mut Conn, started_by: &DecisionId) -> QueryResult<Option<Chain>> {
    let chains: Vec<Option<Json<Chain>>> =
        on!(conn, |conn| events_of!(started_by).select(decisions::chain).load(conn))?;
    Ok(chains.into_iter().flatten().map(|chain| chain.0).max_by_key(|chain| chain.0.len()))
}

/// Whether the body of any event of a batch has been removed because its endpoint keeps no bodies.
pub fn has_lost_bodies(conn: &mut Conn, started_by: &DecisionId) -> QueryResult<bool> {
    on!(conn, |conn| {
        let events = batch_events::table.filter(batch_events::started_by.eq(started_by));
        let lost = decisions::table
            .filter(decisions::id.eq_any(events.select(batch_events::decision_id)))
            .filter(decisions::payload_is_transient)
            .filter(decisions::payload.is_null());
        diesel::select(exists(lost)).get_result(conn)
    })
}

/// Removes the bodies that were kept only for the runs that these decisions started, those of their batches included.
pub fn drop_transient_payloads(conn: &mut Conn, started_by: &[&DecisionId]) -> QueryResult<()> {
    let events = ids(conn, started_by)?;
    Decision::drop_transient_payloads(conn, &Vec::from_iter(started_by.iter().copied().chain(&events)))
}
