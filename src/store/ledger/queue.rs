//! Unfinished runs, claimed by lease. Each claim raises the run's fence, and every write a worker makes first
//! checks it, so a worker whose lease has passed to another can write nothing.
//!
//! A slot for a heavy step is nothing but a live lease in the heavy lane, so a crash cannot leak one.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::index_ranges::unindexed;
use super::runs::Run;
use crate::domain::runs::WaitingFor;
use crate::domain::string_enum::string_enum;
use crate::domain::time::DAY;
use crate::store::conn::insert_all;
use crate::store::prelude::*;
use crate::store::schema::{open_runs, runs};

/// Due before anything else.
const AT_ONCE: Timestamp = Timestamp::from_micros(i64::MIN);

string_enum! {
    /// Which queue an unfinished run waits in.
    Lane {
        Light = "light",
        /// Its next step is a command or a model.
        Heavy = "heavy",
        /// Never claimed.
        Paused = "paused",
        /// Never claimed. When the pause ends it goes straight to the heavy lane, so that no younger run gets its slot.
        PausedHeavy = "paused-heavy",
        /// It was resumed, and is not claimed until its scope and its service have room for it.
        Turn = "turn",
    }
}

/// A run about to be queued, with what the guards count it under.
pub struct NewRun {
    pub run: Run,
    pub scope_key: Key,
    pub service_id: Option<ServiceId>,
}

/// A worker's exclusive claim on a run.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Queryable)]
pub struct Lease {
    pub run_id: RunId,
    fence: i64,
}

/// A leased run's lane, and who has asked to cancel it.
pub type LeaseState = (Lane, Option<String>);

/// How many heavy steps may run at once.
#[derive(Debug, Clone, Copy)]
pub struct SlotLimits {
    pub overall: usize,
    pub each_automation: usize,
}

impl Run {
    /// When it counts as due while it is ready to go on: those a person started come first, then the oldest.
    /// A clock that has been set back leaves this in the future, so whoever queues the run again takes `now` at most.
    pub fn turn(&self) -> Timestamp {
        if self.requested_by_id.is_some() { self.created_at - DAY * 3650 } else { self.created_at }
    }
}

pub fn enqueue(conn: &mut Conn, queued: &[NewRun]) -> QueryResult<()> {
    insert_all!(conn, runs::table, queued, |queued| &queued.run);
    insert_all!(conn, open_runs::table, queued, |NewRun { run, scope_key, service_id }| (
        open_runs::run_id.eq(&run.id),
        open_runs::automation_id.eq(&run.automation_id),
        open_runs::scope_key.eq(scope_key),
        open_runs::service_id.eq(service_id),
        open_runs::created_at.eq(run.created_at),
        open_runs::due_at.eq(run.turn()),
        open_runs::lane.eq(if run.waiting_for == Some(WaitingFor::Slot) { Lane::Heavy } else { Lane::Light }),
        open_runs::leased.eq(false),
        open_runs::fence.eq(0_i64),
    ));
    Ok(())
}

pub fn length(conn: &mut Conn) -> QueryResult<i64> {
    on!(conn, |conn| open_runs::table.count().get_result(conn))
}

/// A run that is being worked on, else the one due first: whether it is leased, and when it is due.
pub fn foremost(conn: &mut Conn) -> QueryResult<Option<(bool, Timestamp)>> {
    let query = open_runs::table
        .filter(open_runs::lane.ne_all([Lane::Paused, Lane::PausedHeavy]))
        .filter(open_runs::due_at.ne(Timestamp::NEVER))
        .order((open_runs::leased.desc(), open_runs::due_at))
        .select((open_runs::leased, open_runs::due_at));
    on!(conn, |conn| query.first(conn).optional())
}

#[diesel::dsl::auto_type]
pub(super) fn due(lane: Lane, leased: bool, now: Timestamp) -> _ {
    open_runs::table
        .filter(open_runs::lane.eq(lane))
        .filter(open_runs::leased.eq(leased))
        .filter(open_runs::due_at.le(now))
}

pub fn any_claimable(conn: &mut Conn, slots: SlotLimits, now: Timestamp) -> QueryResult<bool> {
    for (lane, leased) in [(Lane::Light, false), (Lane::Light, true), (Lane::Heavy, true)] {
        if on!(conn, |conn| diesel::select(diesel::dsl::exists(due(lane, leased, now))).get_result(conn))? {
            return Ok(true);
        }
    }
    Ok(!next_heavy(conn, slots, now, 1)?.is_empty())
}

/// The runs whose turn it is to have a slot, as far as slots are free for them.
pub(super) fn next_heavy(
    conn: &mut Conn,
    slots: SlotLimits,
    now: Timestamp,
    most: usize,
) -> QueryResult<Vec<RunId>> {
    let working = open_runs::table.filter(open_runs::lane.eq(Lane::Heavy)).filter(open_runs::leased.eq(true));
    let mut working: Vec<AutomationId> =
        on!(conn, |conn| working.select(open_runs::automation_id).load(conn))?;
    let is_full = |working: &[AutomationId], id: &AutomationId| {
        working.iter().filter(|other| *other == id).count() >= slots.each_automation
    };
    let (free, mut chosen) = (slots.overall.saturating_sub(working.len()).min(most), Vec::new());
    while chosen.len() < free {
        let full = BTreeSet::from_iter(working.iter().filter(|id| is_full(&working, id)));
        let wanted = free - chosen.len();
        let next = due(Lane::Heavy, false, now)
            .filter(open_runs::automation_id.ne_all(full).and(open_runs::run_id.ne_all(&chosen)))
            .order(open_runs::due_at)
            .limit(wanted as i64)
            .select((open_runs::run_id, open_runs::automation_id));
        let next: Vec<(RunId, AutomationId)> = on!(conn, |conn| next.load(conn))?;
        let is_last = next.len() < wanted;
        for (run, automation) in next {
            if !is_full(&working, &automation) {
                working.push(automation);
                chosen.push(run);
            }
        }
        if is_last {
            break;
        }
    }
    Ok(chosen)
}

/// Whoever changes several runs' rows takes this first, so that no two deadlock.
pub fn lock(conn: &mut Conn) -> QueryResult<()> {
    conn.lock(["queue"])
}

/// Leases the runs that have been due longest, until `until`. The leases in `held` are the claimer's, and never lapse here.
pub fn claim(
    conn: &mut Conn,
    slots: SlotLimits,
    now: Timestamp,
    until: Timestamp,
    most: usize,
    held: &[Lease],
) -> QueryResult<Vec<Lease>> {
    // One claimer at a time, or two could each see the last slot free.
    lock(conn)?;
    for lane in [Lane::Light, Lane::Heavy] {
        let mut lapsed: Vec<RunId> =
            on!(conn, |conn| due(lane, true, now).select(open_runs::run_id).load(conn))?;
        lapsed.retain(|run| held.iter().all(|lease| lease.run_id != *run));
        for lapsed in lapsed.chunks(1000) {
            let lapse = diesel::update(due(lane, true, now).filter(open_runs::run_id.eq_any(lapsed)));
            let lapse = lapse.set((open_runs::leased.eq(false), open_runs::due_at.eq(AT_ONCE)));
            on!(conn, |conn| lapse.execute(conn))?;
        }
    }
    let take = |conn: &mut Conn, lane, ids: &[RunId]| -> QueryResult<Vec<Lease>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        // By its key, and not by walking everything that is due.
        let named = open_runs::table
            .filter(open_runs::run_id.eq_any(ids))
            .filter(unindexed!(open_runs::lane).eq(lane));
        let take =
            diesel::update(named.filter(open_runs::leased.eq(false)).filter(open_runs::due_at.le(now)))
                .set((
                    open_runs::due_at.eq(until),
                    open_runs::leased.eq(true),
                    open_runs::fence.eq(open_runs::fence + 1),
                ))
                .returning((open_runs::run_id, open_runs::fence));
        let mut taken: Vec<Lease> = on!(conn, |conn| take.get_results(conn))?;
        // The database returns them in any order, and they are begun in this one.
        taken.sort_by_cached_key(|lease| ids.iter().position(|id| *id == lease.run_id));
        Ok(taken)
    };
    let mut leases = Vec::new();
    let heavy = next_heavy(conn, slots, now, most)?;
    leases.extend(take(conn, Lane::Heavy, &heavy)?);
    let light = due(Lane::Light, false, now).order(open_runs::due_at).limit((most - leases.len()) as i64);
    let ids: Vec<RunId> = on!(conn, |conn| light.select(open_runs::run_id).load(conn))?;
    leases.extend(take(conn, Lane::Light, &ids)?);
    Ok(leases)
}

/// For a server that knows it is the only one: the leases it finds at start are its own, from before a crash.
pub fn reclaim_all(conn: &mut Conn) -> QueryResult<()> {
    let change = diesel::update(open_runs::table.filter(open_runs::leased))
        .set((open_runs::due_at.eq(AT_ONCE), open_runs::leased.eq(false)));
    on!(conn, |conn| change.execute(conn).map(drop))
}

/// Lets every parked run be claimed. Those that another pause still covers are parked again.
pub fn unpark_all(conn: &mut Conn) -> QueryResult<()> {
    let parked = |lane: Lane| open_runs::table.filter(open_runs::lane.eq(lane));
    let heavy = runs::table.filter(runs::id.eq_any(parked(Lane::PausedHeavy).select(open_runs::run_id)));
    on!(conn, |conn| {
        diesel::update(heavy).set(runs::waiting_for.eq(WaitingFor::Slot)).execute(conn)?;
        diesel::update(parked(Lane::PausedHeavy)).set(open_runs::lane.eq(Lane::Heavy)).execute(conn)?;
        diesel::update(parked(Lane::Paused)).set(open_runs::lane.eq(Lane::Light)).execute(conn).map(drop)
    })
}

/// Takes an unfinished run from whoever has it and makes it due, for a person who has answered its wait.
pub fn seize(conn: &mut Conn, run: &RunId) -> QueryResult<bool> {
    let change = diesel::update(open_runs::table.find(run)).set((
        open_runs::due_at.eq(AT_ONCE),
        open_runs::lane.eq(Lane::Light),
        open_runs::leased.eq(false),
        open_runs::fence.eq(open_runs::fence + 1),
    ));
    on!(conn, |conn| change.execute(conn).map(|rows| rows > 0))
}

/// Asks for an unfinished run to be cancelled. The worker that has it, or the next to claim it, does that.
pub fn cancel(conn: &mut Conn, run: &RunId, by: &str) -> QueryResult<bool> {
    let ask = diesel::update(open_runs::table.find(run)).set(open_runs::cancelled_by.eq(by));
    let leased: Option<bool> =
        on!(conn, |conn| ask.returning(open_runs::leased).get_result(conn).optional())?;
    if leased == Some(false) { seize(conn, run) } else { Ok(leased.is_some()) }
}

/// Whether a worker holds the run, by a lease that has not lapsed.
pub fn is_worked_on(conn: &mut Conn, run: &RunId, now: Timestamp) -> QueryResult<bool> {
    let held = open_runs::table.find(run).filter(open_runs::leased).filter(open_runs::due_at.gt(now));
    on!(conn, |conn| diesel::select(diesel::dsl::exists(held)).get_result(conn))
}

pub fn is_being_cancelled(conn: &mut Conn, run: &RunId) -> QueryResult<bool> {
    let asked = open_runs::table.find(run).filter(open_runs::cancelled_by.is_not_null());
    on!(conn, |conn| diesel::select(diesel::dsl::exists(asked)).get_result(conn))
}

/// A method that returns a `bool` says whether the lease was still held. If not, it has changed nothing.
impl Lease {
    #[diesel::dsl::auto_type(no_type_alias)]
    fn row(&self) -> _ {
        let (run, fence): (RunId, i64) = (self.run_id.clone(), self.fence);
        open_runs::table.find(run).filter(open_runs::fence.eq(fence)).filter(open_runs::leased)
    }

    /// The state of the run, or `None` if the lease is no longer held.
    pub fn state(&self, conn: &mut Conn) -> QueryResult<Option<LeaseState>> {
        on!(conn, |conn| self.row().select((open_runs::lane, open_runs::cancelled_by)).first(conn).optional())
    }

    /// `state` for each lease.
    pub fn states(conn: &mut Conn, leases: &[&Self]) -> QueryResult<Vec<Option<LeaseState>>> {
        let held = open_runs::table
            .filter(open_runs::run_id.eq_any(leases.iter().map(|lease| &lease.run_id)))
            .filter(open_runs::leased)
            .select(((open_runs::run_id, open_runs::fence), (open_runs::lane, open_runs::cancelled_by)));
        let held: Vec<(Self, LeaseState)> = on!(conn, |conn| held.load(conn))?;
        let held = HashMap::<_, _>::from_iter(held);
        Ok(leases.iter().map(|lease| held.get(*lease).cloned()).collect())
    }

    /// `close` for each lease.
    pub fn close_all(conn: &mut Conn, leases: &[&Self]) -> QueryResult<Vec<bool>> {
        lock(conn)?;
        let mut closed = HashSet::new();
        for fence in BTreeSet::from_iter(leases.iter().map(|lease| lease.fence)) {
            let ids = leases.iter().filter(|lease| lease.fence == fence).map(|lease| &lease.run_id);
            let held = open_runs::table.filter(open_runs::run_id.eq_any(ids)).filter(open_runs::leased);
            let close = diesel::delete(held.filter(open_runs::fence.eq(fence)));
            closed.extend(on!(conn, |conn| close
                .returning((open_runs::run_id, open_runs::fence))
                .get_results::<Self>(conn))?);
        }
        Ok(leases.iter().map(|lease| closed.remove(*lease)).collect())
    }

    pub fn extend(&self, conn: &mut Conn, until: Timestamp) -> QueryResult<bool> {
        let change = diesel::update(self.row()).set(open_runs::due_at.eq(until));
        on!(conn, |conn| change.execute(conn).map(|rows| rows > 0))
    }

    /// Goes on with the run, and gives back its slot if it has one.
    pub fn lighten(&self, conn: &mut Conn, until: Timestamp) -> QueryResult<bool> {
        let change =
            diesel::update(self.row()).set((open_runs::due_at.eq(until), open_runs::lane.eq(Lane::Light)));
        on!(conn, |conn| change.execute(conn).map(|rows| rows > 0))
    }

    /// A run that someone has meanwhile asked to cancel does not wait.
    pub fn release(&self, conn: &mut Conn, lane: Lane, due_at: Timestamp) -> QueryResult<bool> {
        let change = diesel::update(self.row())
            .set((open_runs::due_at.eq(due_at), open_runs::lane.eq(lane), open_runs::leased.eq(false)))
            .returning(open_runs::cancelled_by);
        match on!(conn, |conn| change.get_result::<Option<String>>(conn).optional())? {
            Some(Some(_)) => seize(conn, &self.run_id),
            held => Ok(held.is_some()),
        }
    }

    /// Leaves the run to the next server that looks.
    pub fn hand_back(&self, conn: &mut Conn) -> QueryResult<bool> {
        self.release(conn, Lane::Light, AT_ONCE)
    }

    pub fn close(&self, conn: &mut Conn) -> QueryResult<bool> {
        on!(conn, |conn| diesel::delete(self.row()).execute(conn).map(|rows| rows > 0))
    }
}
