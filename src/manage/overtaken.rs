//! Names the newer event that has overtaken one which a person is about to take again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::prelude::*;
use super::statuses;
use crate::domain::outcome::Outcome;
use crate::domain::overtaking::PlacedEvent;
use crate::domain::sentence::{Part, Sentence, sentence};
use crate::engine::Replay;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::overtaking::{self, Rival};

/// A later event of the same automation and scope, which has started a run or waits to.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewerEvent {
    pub decision_id: DecisionId,
    pub summary: String,
    /// `STARTED` or `HELD`.
    pub outcome: Outcome,
}

impl NewerEvent {
    /// What to tell someone before they take the older event again.
    pub fn warning(&self) -> Sentence {
        let newer = Part::link(format!("/admin/decisions/{}", self.decision_id), &self.summary);
        let rest = match self.outcome {
            Outcome::Held => {
                ", is waiting to start. The older one may take its place, or run after it and undo its work."
            }
            _ => ", has since started a run. Running the older one after it may undo its work.",
        };
        sentence!["A newer event, ", newer, rest]
    }
}

/// An event of a delivery that a replay would take again, although a newer one has overtaken it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OvertakenEvent {
    /// Its place among the delivery's events, from 0.
    #[serde(skip)]
    pub index: usize,
    pub summary: String,
    pub automation_id: AutomationId,
    pub automation_name: String,
    pub overtaken_by: NewerEvent,
}

type Rivals = Vec<(PlacedEvent, NewerEvent)>;

/// Reads each scope once, however many events it is asked about.
#[derive(Default)]
pub(crate) struct Finder {
    started: HashMap<(AutomationId, Option<String>), Rivals>,
    held: HashMap<AutomationId, Rivals>,
}

fn rivals(rows: Vec<Rival>) -> Rivals {
    let rival = |row: Rival| {
        (row.placed(), NewerEvent { decision_id: row.id, summary: row.summary, outcome: row.outcome })
    };
    rows.into_iter().map(rival).collect()
}

impl Finder {
    /// The newest event that has overtaken the decision's. One that has started comes before one that waits.
    pub fn newer_than(
        &mut self,
        tx: &mut Transaction<'_>,
        decision: &Decision,
    ) -> Result<Option<NewerEvent>> {
        self.find(tx, &decision.automation_id, &decision.placed(), decision.outcome == Outcome::Superseded)
    }

    /// The events that the replay would put to the guards, and that newer ones have overtaken.
    pub fn in_replay(&mut self, tx: &mut Transaction<'_>, replay: &Replay) -> Result<Vec<OvertakenEvent>> {
        let mut delivery = replay.logged.delivery.clone();
        statuses::of(tx, [&mut delivery], None)?;
        let decided = delivery
            .trace
            .iter()
            .filter_map(|entry| Some(((entry.automation_id.clone()?, entry.event()), entry.outcome?)));
        let outcomes: HashMap<_, _> = decided.collect();
        let mut overtaken = Vec::new();
        // A replay that cannot be planned takes nothing again.
        for (index, event, decision) in replay.selections(tx.catalog, tx.now).unwrap_or_default() {
            let outcome = outcomes.get(&(decision.automation_id.clone(), event)).copied();
            if outcome.is_some_and(Outcome::is_started_or_held) {
                continue;
            }
            let was_superseded = outcome == Some(Outcome::Superseded);
            let newer = self.find(tx, &decision.automation_id, &decision.placed(), was_superseded)?;
            let Decision { summary, automation_id, automation_name, .. } = decision;
            overtaken.extend(newer.map(|overtaken_by| OvertakenEvent {
                index,
                summary,
                automation_id,
                automation_name,
                overtaken_by,
            }));
        }
        Ok(overtaken)
    }

    fn find(
        &mut self,
        tx: &mut Transaction<'_>,
        automation: &AutomationId,
        older: &PlacedEvent,
        was_superseded: bool,
    ) -> Result<Option<NewerEvent>> {
        // The events of a batch add up, so none undoes another's work.
        if tx.catalog.automations.get(automation).is_some_and(|automation| automation.limits.gathers()) {
            return Ok(None);
        }
        let started = match self.started.entry((automation.clone(), older.scope.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(rivals(overtaking::started(tx.conn, automation, older.scope.as_deref())?))
            }
        };
        let held = match self.held.entry(automation.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(rivals(overtaking::held(tx.conn, automation)?)),
        };
        let newest = |rivals: &Rivals| {
            let newer = rivals.iter().filter(|(placed, _)| placed.overtakes(older, was_superseded));
            let newest =
                newer.max_by_key(|(placed, _)| (placed.delivery.clone(), placed.first_decision.clone()));
            newest.map(|(_, event)| event.clone())
        };
        Ok(newest(started).or_else(|| newest(held)))
    }
}
