//! Finding the event that a person names, and saying what became of it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::events::{self, Event};
use super::history::{History, owner_keys};
use super::{Check, CheckCause, arrivals, fixes, groups, page};
use crate::domain::text::{clip, plain};
use crate::domain::trace::TraceResult;
use crate::explain::prelude::*;
use crate::store::ledger::PageOptions;
use crate::store::ledger::decisions::{Decision, DecisionFilter};
use crate::store::ledger::deliveries::{Delivery, DeliveryFilter};
use crate::store::ledger::runs::Run;

const QUESTION: &str = "What became of this event?";
const MAX_FOUND: usize = 50;
const MAX_ANSWERED: usize = 20;

/// What a person typed to name an event.
pub(super) struct Name(String);

impl Name {
    /// Quotes around it are dropped, and a pasted address stands for its last part.
    pub fn read(typed: &str) -> Option<Self> {
        let mut name = typed.trim().trim_matches(['"', '\'', '`']).trim();
        if name.starts_with("https://") || name.starts_with("http://") {
            name = name.split(['?', '#']).next()?.trim_end_matches('/').rsplit('/').next()?;
        }
        (!name.is_empty()).then(|| Self(clip(name, 200)))
    }

    /// The events that it names, newest first. Those of another kind count only if none of its own kind fits.
    pub fn find(
        &self,
        tx: &mut Transaction<'_>,
        automation: &Automation,
        history: &History,
    ) -> Result<Vec<Event>> {
        let by_id = self.decision(tx)?;
        let mut decisions = match &by_id {
            Some(decision) => vec![decision.clone()],
            None => self.decisions(tx, automation)?,
        };
        let mut ids =
            BTreeSet::from_iter(decisions.iter().filter_map(|decision| decision.delivery_id.clone()));
        if by_id.is_none() {
            ids.extend(self.deliveries(tx, automation)?);
        }
        let mut found = events::of_deliveries(tx, automation, &Vec::from_iter(ids.into_iter().rev()))?.0;
        let places = owner_keys(tx, automation)?;
        found.retain(|event| event.decision_id.is_some() || places.contains(&event.owner_key));

        // The ledger keeps a decision longer than the log keeps its delivery.
        decisions.retain(|decision| {
            let is_it = |event: &Event| {
                event.decision_id.as_ref() == Some(&decision.id) || event.delivery_id == decision.delivery_id
            };
            decision.automation_id == automation.id && !found.iter().any(is_it)
        });
        found.extend(decisions.into_iter().map(Event::of_decision));

        let name = self.0.to_lowercase();
        match &by_id {
            Some(decision) => narrow(&mut found, |event| json!(event.facts) == decision.facts.0),
            None => {
                narrow(&mut found, |event| words(event).iter().any(|word| word.contains(&name)));
                narrow(&mut found, |event| words(event).contains(&name));
            }
        }
        narrow(&mut found, |event| event.other_kind.is_none());

        // A delivery's id finds one sending of an event, and another may have got further.
        for event in found.iter_mut().filter(|event| event.decision_id.is_none()) {
            let mut decided = history.events.iter().filter(|other| other.decision_id.is_some());
            if let Some(other) = decided.find(|other| other.is_sending_of(event)) {
                event.clone_from(other);
            }
        }
        Ok(found)
    }

    /// The decision whose id it is, or whose run's.
    fn decision(&self, tx: &mut Transaction<'_>) -> Result<Option<Decision>> {
        let (Ok(run), Ok(decision)) = (self.0.parse::<RunId>(), self.0.parse::<DecisionId>()) else {
            return Ok(None);
        };
        let id = Run::find(tx.conn, &run)?.map_or(decision, |run| run.decision_id);
        let visibility = tx.actor.visibility(tx.catalog);
        Ok(Decision::find(tx.conn, &id)?
            .filter(|row| visibility.covers(row.team_id.as_ref(), row.connection_id.as_ref())))
    }

    fn decisions(&self, tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<Decision>> {
        let (automation_id, search) = (Some(automation.id.clone()), Some(self.0.clone()));
        let filter = DecisionFilter { automation_id, search, ..DecisionFilter::default() };
        let window = PageOptions::first(MAX_FOUND).with_scan_limit();
        let mut found = Decision::list(tx.conn, &tx.actor.visibility(tx.catalog), &filter, &window)?.items;
        // The ledger's search also looks in reasons, which name other events.
        let name = self.0.to_lowercase();
        found.retain(|decision| {
            let mut own = decision.subject_key.iter().chain([&decision.summary]);
            decision.retried_at.is_none() && own.any(|text| text.to_lowercase().contains(&name))
        });
        Ok(found)
    }

    fn deliveries(&self, tx: &mut Transaction<'_>, automation: &Automation) -> Result<Vec<DeliveryId>> {
        let (visibility, owner_keys) = (tx.actor.visibility(tx.catalog), owner_keys(tx, automation)?);
        let mut search = |text: String| {
            let filter = DeliveryFilter {
                owner_keys: owner_keys.clone(),
                search: Some(text),
                ..DeliveryFilter::default()
            };
            Delivery::list(tx.conn, &visibility, &filter, &PageOptions::first(MAX_FOUND))
        };
        let mut found = search(self.0.clone())?;
        if found.next.is_some() {
            // In quotes it is a whole fact, so that `evt_1` is found behind `evt_10` to `evt_199`.
            found.items.extend(search(format!("\"{}\"", self.0))?.items);
        }
        Ok(found.items.into_iter().map(|delivery| delivery.id).collect())
    }

    /// One check for each event that was found, or one that says why none was.
    pub fn checks(
        &self,
        tx: &mut Transaction<'_>,
        automation: &Automation,
        events: &[Event],
        history: &History,
    ) -> Result<Vec<Check>> {
        if events.is_empty() {
            return Ok(vec![self.missing(tx, automation, history)?.answering(QUESTION)]);
        }
        let mut checks =
            Vec::from_iter(events.iter().map(|event| (fixes::of_event(automation, event), event)));
        checks.sort_by_key(|(check, event)| (std::cmp::Reverse(event.at()), check.status));
        let answered = |(check, event): (Check, &Event)| {
            groups::with_action(tx, automation, check.answering(QUESTION), event)
        };
        checks.into_iter().take(MAX_ANSWERED).map(answered).collect()
    }

    fn missing(&self, tx: &mut Transaction<'_>, automation: &Automation, history: &History) -> Result<Check> {
        let named = self.decision(tx)?.and_then(|decision| decision.delivery_id);
        let search = Some(named.map_or_else(|| self.0.clone(), |id| id.to_string()));
        let (filter, window) =
            (DeliveryFilter { search, ..DeliveryFilter::default() }, PageOptions::first(1).with_scan_limit());
        if let Some(elsewhere) =
            Delivery::list(tx.conn, &tx.actor.visibility(tx.catalog), &filter, &window)?.items.pop()
        {
            let finding = format!("{} arrived, but not where this automation listens.", elsewhere.summary);
            let fix = "Have the sender use this automation's address, or have the automation listen there.";
            let check = Check::blocked(TraceResult::Ignored.as_str(), finding, fix).routine();
            let check = check.shown_by(
                "The delivery",
                format!("/deliveries/{}", elsewhere.id),
                elsewhere.received_at,
            );
            return Ok(check.fixed_at("Edit", page(&automation.id, "/edit")));
        }
        let finding = format!(
            "No event in the log goes by “{}”. It may not have arrived, have been turned away, or have left the log.",
            self.0
        );
        let fix = "Bodies are not searched, so try the sender's id for it, or its commit, ticket or name. \
                   Then see whether the sender has sent it.";
        let check = CheckCause::NothingArrived.found(finding, fix).into_warning();
        Ok(arrivals::at_the_sender(tx, automation, history, check))
    }
}

/// Keeps only the events that fit, unless none does.
fn narrow(events: &mut Vec<Event>, fits: impl Fn(&Event) -> bool) {
    if events.iter().any(&fits) {
        events.retain(fits);
    }
}

/// Everything that an event goes by, in lower case.
fn words(event: &Event) -> Vec<String> {
    let (mut words, mut facts) = (vec![event.summary.clone()], vec![json!(event.facts)]);
    words.extend(event.sender_id.clone());
    while let Some(fact) = facts.pop() {
        match fact {
            Value::Object(members) => facts.extend(members.into_iter().map(|(_, member)| member)),
            Value::Array(items) => facts.extend(items),
            fact => words.push(plain(&fact)),
        }
    }
    words.iter().map(|word| word.to_lowercase()).collect()
}
