//! Bringing stored times back to the present after the clock has been set back.
//!
//! Every time that something waits for belongs here. Times that only say when something happened stay as they are.

use std::time::Duration;

use super::queue;
use super::retention::BATCH;
use super::tallies::{self, TallyKey};
use crate::domain::outcome::Outcome;
use crate::domain::time::{DAY, HOUR};
use crate::store::catalog::{Catalog, CatalogLock};
use crate::store::prelude::*;
use crate::store::schema::{
    clocks, decisions, deliveries, holds, mailbox_tokens, marks, open_runs, outbox, polls, suppressions,
    temporal_relay, tokens,
};
use crate::store::tokens::TokenKind;

const NO_TIME: Option<Timestamp> = None;
/// A live holder renews its lease within this time, and a dead one's ends.
const TIME_TO_RENEW: Duration = Duration::from_secs(15);
/// No rule suppresses for longer.
const LONGEST_SUPPRESSION: Duration = HOUR;

/// The clock has gone back from `reached` to `now`. This is harmless to repeat.
pub fn all(conn: &mut Conn, reached: Timestamp, now: Timestamp) -> QueryResult<()> {
    // Deliveries and polls wait behind this lock, so none of them deadlocks with these updates.
    Catalog::read_stamp(conn, CatalogLock::Exclusive)?;
    queue::lock(conn)?;
    conn.lock(["clocks"])?;
    shift_periods(conn, reached.micros() - now.micros(), now)?;
    shorten_leases(conn, now)?;
    wake_everything(conn, now)?;
    super::status_comments::rewind(conn, now)?;
    super::callers::rewind(conn, now)?;
    super::pull_requests::wake(conn, now)?;
    let ahead = clocks::table.filter(clocks::reached.gt(now));
    on!(conn, |conn| diesel::update(ahead).set(clocks::reached.eq(now)).execute(conn).map(drop))
}

/// A period that began in the future moves back with the clock, and so keeps what was left of it.
fn shift_periods(conn: &mut Conn, by: i64, now: Timestamp) -> QueryResult<()> {
    on!(conn, |conn| {
        let ahead = || marks::table.filter(marks::at.gt(now)).filter(marks::expires_at.is_not_null());
        let shifted = (marks::at.eq(marks::at - by), marks::expires_at.eq(marks::expires_at - by));
        diesel::update(ahead()).set(shifted).execute(conn)?;
        diesel::update(ahead()).set(marks::at.eq(now)).execute(conn)?;

        diesel::update(holds::table.filter(holds::first_at.gt(now)))
            .set((holds::first_at.eq(holds::first_at - by), holds::quiet_at.eq(holds::quiet_at - by)))
            .execute(conn)?;
        diesel::update(holds::table.filter(holds::resumed_at.gt(now)))
            .set(holds::resumed_at.eq(now))
            .execute(conn)?;
        diesel::update(suppressions::table.filter(suppressions::ends_at.gt(now + LONGEST_SUPPRESSION)))
            .set(suppressions::ends_at.eq(suppressions::ends_at - by))
            .execute(conn)?;
        // An API token ends on the date that its owner was shown.
        diesel::update(
            tokens::table.filter(tokens::created_at.gt(now)).filter(tokens::kind.ne(TokenKind::Api)),
        )
        .set((tokens::created_at.eq(tokens::created_at - by), tokens::expires_at.eq(tokens::expires_at - by)))
        .execute(conn)
        .map(drop)
    })
}

fn shorten_leases(conn: &mut Conn, now: Timestamp) -> QueryResult<()> {
    let soon = now + TIME_TO_RENEW;
    on!(conn, |conn| {
        diesel::update(open_runs::table.filter(open_runs::leased).filter(open_runs::due_at.gt(soon)))
            .set(open_runs::due_at.eq(soon))
            .execute(conn)?;
        diesel::update(temporal_relay::table.filter(temporal_relay::held_until.gt(soon)))
            .set(temporal_relay::held_until.eq(now))
            .execute(conn)?;
        diesel::update(mailbox_tokens::table).set(mailbox_tokens::expires_at.eq(now)).execute(conn).map(drop)
    })
}

/// Whatever waits for a time is looked at again, and works out its own next time. Raising a fence keeps work that began
/// under the old time from storing it, and has a run's workflow told.
fn wake_everything(conn: &mut Conn, now: Timestamp) -> QueryResult<()> {
    let never = Timestamp::NEVER;
    on!(conn, |conn| {
        diesel::update(polls::table)
            .set((polls::due_at.eq(now), polls::leased_until.eq(NO_TIME), polls::fence.eq(polls::fence + 1)))
            .execute(conn)?;
        diesel::update(holds::table.filter(holds::due_at.gt(now)).filter(holds::due_at.ne(never)))
            .set(holds::due_at.eq(now))
            .execute(conn)?;

        let waiting = open_runs::table.filter(open_runs::leased.eq(false));
        diesel::update(waiting.filter(open_runs::due_at.gt(now)).filter(open_runs::due_at.ne(never)))
            .set((open_runs::due_at.eq(now), open_runs::fence.eq(open_runs::fence + 1)))
            .execute(conn)?;
        diesel::update(open_runs::table.filter(open_runs::relayed_at.gt(now)))
            .set(open_runs::relayed_at.eq(NO_TIME))
            .execute(conn)?;

        let unsent = || outbox::table.filter(outbox::due_at.ne(never));
        diesel::update(unsent().filter(outbox::queued_at.gt(now)))
            .set(outbox::queued_at.eq(now))
            .execute(conn)?;
        diesel::update(unsent().filter(outbox::due_at.gt(now)))
            .set((outbox::due_at.eq(now), outbox::fence.eq(outbox::fence + 1)))
            .execute(conn)
            .map(drop)
    })
}

/// Deletes the `MISSED` rows of slots that are still more than a day away, which a wrong clock made and which would head
/// every list. Says how many went.
pub fn prune_missed_slots(conn: &mut Conn, now: Timestamp) -> QueryResult<usize> {
    let ahead = decisions::table
        .filter(decisions::outcome.eq(Outcome::Missed))
        .filter(decisions::id.gt(DecisionId::floor(now + DAY)));
    let ids: Vec<DecisionId> = on!(conn, |conn| ahead.select(decisions::id).limit(BATCH as i64).load(conn))?;
    let counted_as = (
        decisions::automation_id,
        decisions::team_id,
        decisions::connection_id,
        decisions::outcome,
        decisions::created_at,
    );
    let delete = diesel::delete(decisions::table.filter(decisions::id.eq_any(&ids)));
    let deleted: Vec<(Option<DeliveryId>, TallyKey)> =
        on!(conn, |conn| delete.returning((decisions::delivery_id, counted_as)).get_results(conn))?;
    let logged = Vec::from_iter(deleted.iter().filter_map(|(delivery, _)| delivery.clone()));
    on!(conn, |conn| diesel::delete(deliveries::table.filter(deliveries::id.eq_any(&logged))).execute(conn))?;
    tallies::note(conn, deleted.into_iter().map(|(_, counted)| (counted, -1)))?;
    Ok(ids.len())
}
