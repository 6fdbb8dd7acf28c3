//! The stretch of time that a backtest covers: its logged deliveries, and the slots of its schedules.

use std::collections::{BTreeMap, BTreeSet};

use super::places::SimulatedPlace;
use super::{BATCH, MAX_DELIVERIES, MAX_SLOTS, MAX_UNTRIED_RUNS};
use crate::domain::keys::OwnerKey;
use crate::domain::schedule::Timetable;
use crate::domain::schedule::catch_up::Slot;
use crate::domain::sources::{Facts, Occurrence, When, schedule};
use crate::domain::time::DAY;
use crate::engine::prelude::*;
use crate::engine::recording;
use crate::store::ledger::deliveries::DeliveryRange;
use crate::store::ledger::history;
use crate::store::ledger::polls::PollState;

pub struct Period {
    /// The deliveries that are still to be read.
    pub range: DeliveryRange,
    /// The time of the first delivery or slot.
    pub since: Option<Timestamp>,
    /// How many deliveries the log has at these places, in or before the period.
    pub logged: i64,
    /// Whether there were too many deliveries or slots to try them all.
    pub is_cut: bool,
    /// The runs between the start that was asked for and the first delivery, up to `MAX_UNTRIED_RUNS`.
    pub untried_runs: i64,
    /// The draft's slots that are not in the log and are still to be tried, each with the index of its timetable.
    slots: BTreeMap<Timestamp, usize>,
    /// The draft's timetables, each with the time from which its slots have yet to come.
    timetables: Vec<(Timetable, Timestamp)>,
}

impl Period {
    /// Without `since`, it begins when the automation was made, or with the log if nothing has arrived since.
    pub fn of(
        conn: &mut Conn,
        catalog: &Catalog,
        draft: &Automation,
        places: &[SimulatedPlace<'_>],
        polls: &[PollState],
        since: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<Self> {
        let owner_keys = places.iter().map(|it| it.place.owner_key(catalog)).collect::<Result<_, _>>()?;
        let team_id = catalog.team_of(&draft.owner()).map(|team| team.id.clone());
        let mut range = DeliveryRange { team_id, owner_keys, after: None, until: now };
        let logged = range.count(conn)?;
        let asked = since.or(catalog.automations.get(&draft.id).map(|saved| saved.created_at));
        range.after = asked.map(DeliveryId::floor);
        if since.is_none() && range.count(conn)? == 0 {
            range.after = None;
        }
        let too_old = range.beyond_newest(conn, MAX_DELIVERIES)?;
        let is_cut = too_old.is_some();
        range.after = too_old.or(range.after);

        // A slot that the poller is about to take is not one that it left out.
        let timetable = |when: &When| {
            let timetable = when.timetable()?;
            let poll = polls.iter().find(|poll| poll.when_digest == when.digest());
            Some((timetable, poll.map_or(now, |poll| poll.due_at.min(now))))
        };
        let timetables = draft.whens().iter().filter_map(timetable).collect();
        let mut period =
            Self { range, since: None, logged, is_cut, untried_runs: 0, slots: BTreeMap::new(), timetables };
        let asked = asked.unwrap_or(Timestamp::from_micros(0));
        let last_untried = period.find_beginning(conn, draft, asked)?;
        if !period.timetables.is_empty() {
            // Slots are tried only as far back as the log can say what really happened.
            let days = Settings::of(catalog, None).number(Setting::DeliveryRetentionDays).unwrap_or(1);
            let kept_from = period.since.into_iter().chain((!is_cut).then(|| now - DAY * days)).min();
            let start = kept_from.into_iter().chain(last_untried).fold(asked, Timestamp::max);
            if let Some(later) = period.find_slots(start) {
                (period.range.after, period.is_cut) = (Some(DeliveryId::floor(later)), true);
                period.find_beginning(conn, draft, asked)?;
            }
            period.leave_out_logged_slots(conn, draft)?;
            period.since = period.since.into_iter().chain(period.slots.keys().next().copied()).min();
        }
        Ok(period)
    }

    /// Finds the first delivery and counts the runs before it. Returns when the last of those was decided.
    fn find_beginning(
        &mut self,
        conn: &mut Conn,
        draft: &Automation,
        asked: Timestamp,
    ) -> Result<Option<Timestamp>> {
        self.since = self.range.read(conn, false, 1)?.first().map(|logged| logged.delivery.received_at);
        let until = self.since.unwrap_or(self.range.until);
        let untried = history::starts(conn, &draft.id, asked..until, MAX_UNTRIED_RUNS)?;
        self.untried_runs = untried.iter().filter(|start| start.run_id.is_some()).count() as i64;
        Ok(untried.first().map(|start| start.created_at))
    }

    /// Finds the slots after `start`. If they are too many, it starts later and returns that time.
    fn find_slots(&mut self, start: Timestamp) -> Option<Timestamp> {
        let (mut from, now) = (start, self.range.until);
        loop {
            self.slots.clear();
            for (index, (timetable, until)) in self.timetables.iter().enumerate().rev() {
                let slots = timetable.after(from).take_while(|at| at < until).take(MAX_SLOTS + 1);
                self.slots.extend(slots.map(|at| (at, index)));
            }
            let Some(beyond) = self.slots.keys().nth(MAX_SLOTS) else {
                return (from > start).then_some(from);
            };
            // As long a stretch as just held the most, a little shortened, but ending now.
            from = now - beyond.since(from).mul_f32(0.99);
        }
    }

    fn leave_out_logged_slots(&mut self, conn: &mut Conn, draft: &Automation) -> Result<()> {
        let mut own =
            DeliveryRange { owner_keys: vec![OwnerKey::automation(&draft.id)], ..self.range.clone() };
        let mut taken = BTreeSet::new();
        loop {
            let batch = own.read(conn, false, BATCH)?;
            let Some(last) = batch.last() else { break };
            own.after = Some(last.delivery.id.clone());
            let readings = batch.iter().filter_map(|logged| recording::readings(logged, false)).flatten();
            taken.extend(readings.filter_map(|reading| match reading.facts {
                Facts::Schedule(facts) => Some(facts.slot().at),
                _ => None,
            }));
        }
        self.slots.retain(|at, _| !taken.contains(at));
        Ok(())
    }

    /// Takes the next slot that is not in the log, if it comes before `until`.
    pub fn next_slot(&mut self, until: Timestamp) -> Option<(Timestamp, Occurrence)> {
        let (at, index) = self.slots.first_entry().filter(|first| *first.key() < until)?.remove_entry();
        let slot = Slot { at, late: false, in_turn: false, missed: None, rewound_from: None };
        let facts = Facts::Schedule(schedule::Facts::of(&self.timetables.get(index)?.0, &slot));
        Some((at, Occurrence { facts, payload: Payload::of(serde_json::json!({})) }))
    }

    /// A logged slot as the draft's schedules would have had it, if one of them has that time.
    pub fn own_slot(&self, logged: &schedule::Facts) -> Option<schedule::Facts> {
        let slot = logged.slot();
        let has_it = |timetable: &&Timetable| {
            timetable.after(slot.at - Duration::from_secs(1)).next() == Some(slot.at)
        };
        let timetable = self.timetables.iter().map(|(timetable, _)| timetable).find(has_it)?;
        Some(schedule::Facts::of(timetable, &slot))
    }
}
