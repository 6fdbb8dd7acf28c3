//! The calls that runs can answer. Whoever stops waiting and whoever responds both change the call's row under its
//! lock, so they agree on whether the response was taken.

use std::collections::HashMap;
use std::time::Duration;

use super::retention::BATCH;
use crate::domain::outcome::RunStatus;
use crate::domain::response::{KEPT_FOR, MAX_WAIT_SECONDS, Response, ResponseHead};
use crate::domain::runs::WaitingFor;
use crate::domain::slack_reply::REPLY_WINDOW;
use crate::domain::steps::respond::ResponseResult;
use crate::domain::time::DAY;
use crate::store::prelude::*;
use crate::store::schema::{callers, decisions, runs};

const NO_URL: Option<Vec<u8>> = None;

/// A call that led to a run which can respond.
#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
#[diesel(table_name = callers, treat_none_as_default_value = false)]
pub struct AnswerableCall {
    pub delivery_id: DeliveryId,
    /// The decisions whose runs may respond. Those of a replay or of Run again are not among them.
    pub decisions: Json<Vec<DecisionId>>,
    pub is_slack_command: bool,
    /// Slack's `response_url`, sealed for the delivery.
    pub reply_url: Option<Vec<u8>>,
    /// How many requests wait: the call itself, and those that sent it again.
    pub waiting: i32,
    /// After this they count as gone, as they are if their server has crashed.
    pub waits_until: Timestamp,
    pub responses: i32,
    /// When the response or the reply URL stops being of use.
    pub expires_at: Timestamp,
}

/// What a request finds that sends a call again.
pub enum Resend {
    Answered(Response),
    /// It has been counted among those that wait for this call's response.
    Waits(DeliveryId),
    NotAnswerable,
}

/// A run's status, what it waits for, and until when.
pub type RunState = (RunStatus, Option<WaitingFor>, Option<Timestamp>);

impl AnswerableCall {
    pub fn insert(&self, conn: &mut Conn) -> QueryResult<()> {
        on!(conn, |conn| diesel::insert_into(callers::table).values(self).execute(conn).map(drop))
    }

    /// The call that the run of this decision may answer.
    pub fn of_decision(conn: &mut Conn, decision: &DecisionId) -> QueryResult<Option<Self>> {
        let delivery = decisions::table.find(decision).select(decisions::delivery_id);
        let delivery: Option<Option<DeliveryId>> = on!(conn, |conn| delivery.first(conn).optional())?;
        let Some(delivery) = delivery.flatten() else { return Ok(None) };
        Ok(Self::find(conn, &delivery)?.filter(|call| call.decisions.contains(decision)))
    }

    fn find(conn: &mut Conn, delivery: &DeliveryId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| callers::table.find(delivery).select(Self::as_select()).first(conn).optional())
    }

    fn lock(conn: &mut Conn, delivery: &DeliveryId) -> QueryResult<Option<Self>> {
        conn.lock([delivery.as_str()])?;
        Self::find(conn, delivery)
    }

    fn waiting_at(&self, now: Timestamp) -> i32 {
        if now <= self.waits_until { self.waiting } else { 0 }
    }
}

/// Stores the call's response unless it has one, and says whether anyone waits for it.
pub fn respond(
    conn: &mut Conn,
    delivery: &DeliveryId,
    response: &Response,
    now: Timestamp,
) -> QueryResult<ResponseResult> {
    let Some(call) = AnswerableCall::lock(conn, delivery)? else { return Ok(ResponseResult::NoCaller) };
    if call.responses > 0 {
        return Ok(ResponseResult::AlreadyAnswered);
    }
    let waiting = call.waiting_at(now);
    let change = diesel::update(callers::table.find(delivery)).set((
        callers::responses.eq(1),
        callers::waiting.eq(waiting),
        callers::head.eq(Some(Json(response.head.clone()))),
        callers::body.eq(Some(response.body.as_slice())),
    ));
    on!(conn, |conn| change.execute(conn))?;
    Ok(if waiting > 0 { ResponseResult::Answered } else { ResponseResult::TooLate })
}

pub fn count_reply(conn: &mut Conn, delivery: &DeliveryId) -> QueryResult<()> {
    let change =
        diesel::update(callers::table.find(delivery)).set(callers::responses.eq(callers::responses + 1));
    on!(conn, |conn| change.execute(conn).map(drop))
}

/// The responses that these calls have, if at least this many requests waited when each was given.
fn responses(
    conn: &mut Conn,
    deliveries: &[&DeliveryId],
    waited: i32,
) -> QueryResult<HashMap<DeliveryId, Response>> {
    let query = callers::table
        .filter(callers::delivery_id.eq_any(deliveries.iter().copied()))
        .filter(callers::head.is_not_null())
        .filter(callers::waiting.ge(waited))
        .select((callers::delivery_id, callers::head.assume_not_null(), callers::body));
    let rows: Vec<(DeliveryId, Json<ResponseHead>, Option<Vec<u8>>)> = on!(conn, |conn| query.load(conn))?;
    Ok(rows
        .into_iter()
        .map(|(id, head, body)| (id, Response { head: head.0, body: body.unwrap_or_default() }))
        .collect())
}

/// The responses that have been given to those who wait for these calls.
pub fn given(conn: &mut Conn, deliveries: &[&DeliveryId]) -> QueryResult<HashMap<DeliveryId, Response>> {
    responses(conn, deliveries, 1)
}

pub fn run_states(conn: &mut Conn, ids: &[&RunId]) -> QueryResult<HashMap<RunId, RunState>> {
    let mut states = HashMap::new();
    for ids in ids.chunks(1000) {
        let query = runs::table
            .filter(runs::id.eq_any(ids.iter().copied()))
            .select((runs::id, (runs::status, runs::waiting_for, runs::waiting_until)));
        states.extend(on!(conn, |conn| query.load::<(RunId, RunState)>(conn))?);
    }
    Ok(states)
}

/// For a request that repeats the call which started this run.
pub fn resend(conn: &mut Conn, run: &RunId, waits_until: Timestamp, now: Timestamp) -> QueryResult<Resend> {
    let decision = runs::table.find(run).select(runs::decision_id);
    let Some(decision) = on!(conn, |conn| decision.first::<DecisionId>(conn).optional())? else {
        return Ok(Resend::NotAnswerable);
    };
    let call = match AnswerableCall::of_decision(conn, &decision)? {
        Some(call) if !call.is_slack_command && now < call.expires_at => {
            AnswerableCall::lock(conn, &call.delivery_id)?
        }
        _ => None,
    };
    let Some(call) = call else { return Ok(Resend::NotAnswerable) };
    if let Some(response) = responses(conn, &[&call.delivery_id], 0)?.into_values().next() {
        return Ok(Resend::Answered(response));
    }
    let change = diesel::update(callers::table.find(&call.delivery_id)).set((
        callers::waiting.eq(call.waiting_at(now) + 1),
        callers::waits_until.eq(waits_until.max(call.waits_until)),
    ));
    on!(conn, |conn| change.execute(conn))?;
    Ok(Resend::Waits(call.delivery_id))
}

/// Records that a request stops waiting. If a step has just counted on it, it must send the response that is returned.
pub fn leave(conn: &mut Conn, delivery: &DeliveryId) -> QueryResult<Option<Response>> {
    conn.lock([delivery.as_str()])?;
    let unanswered =
        callers::table.find(delivery).filter(callers::responses.eq(0)).filter(callers::waiting.gt(0));
    let change = diesel::update(unanswered).set(callers::waiting.eq(callers::waiting - 1));
    on!(conn, |conn| change.execute(conn))?;
    Ok(given(conn, &[delivery])?.into_values().next())
}

/// Deletes expired responses and reply URLs. The rest of a command's row stays for 30 days, so that a run which was
/// held that long can still say that its reply is lost.
pub fn prune(conn: &mut Conn, now: Timestamp) -> QueryResult<usize> {
    let expired = || callers::table.filter(callers::expires_at.lt(now));
    let is_spent = callers::is_slack_command.eq(false).or(callers::expires_at.lt(now - DAY * 30));
    on!(conn, |conn| {
        diesel::update(expired().filter(callers::reply_url.is_not_null()))
            .set(callers::reply_url.eq(NO_URL))
            .execute(conn)?;
        let ids: Vec<DeliveryId> =
            expired().filter(is_spent).select(callers::delivery_id).limit(BATCH as i64).load(conn)?;
        diesel::delete(callers::table.filter(callers::delivery_id.eq_any(ids))).execute(conn)
    })
}

/// After the clock has been set back, nobody seems to wait for longer, and nothing is kept for longer, than is ever allowed.
pub(super) fn rewind(conn: &mut Conn, now: Timestamp) -> QueryResult<()> {
    let longest_wait = now + Duration::from_secs(u64::from(MAX_WAIT_SECONDS) * 2);
    on!(conn, |conn| {
        diesel::update(callers::table.filter(callers::waits_until.gt(longest_wait)))
            .set(callers::waits_until.eq(now))
            .execute(conn)?;
        for (is_slack_command, latest) in [(false, now + KEPT_FOR), (true, now + REPLY_WINDOW)] {
            let of_kind = callers::table.filter(callers::is_slack_command.eq(is_slack_command));
            diesel::update(of_kind.filter(callers::expires_at.gt(latest)))
                .set(callers::expires_at.eq(latest))
                .execute(conn)?;
        }
        Ok(())
    })
}
