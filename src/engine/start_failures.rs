//! The alert `FAILED_TO_START`, which counts the events for which an automation could not start its template.

use std::collections::BTreeMap;

use super::candidate::CandidateMode;
use super::prelude::*;
use crate::domain::sources::{Channel, SourceKind};
use crate::domain::text::counted;
use crate::domain::time::Clock;
use crate::outbox::alerts::{AlertSubject, AlertWords, CountedAlert};
use crate::policy::bodies::keeps_no_bodies;
use crate::store::QueryResult;
use crate::store::ledger::alerts::AlertKind;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::start_failures::{counted_by, mark_counted};

const KIND: AlertKind = AlertKind::FailedToStart;
const ADVICE: &str = "Mend what the decisions name, then decide again or replay.";
const ADVICE_WITHOUT_BODIES: &str =
    "Mend what the decisions name, then have the events sent again, since their bodies are not kept.";

/// What a group's decisions mean for one automation's alert.
#[derive(Default)]
struct Changes {
    failed: Vec<DecisionId>,
    latest_reason: String,
    taken_again: Vec<DecisionId>,
}

/// Alerts are written in the order of their automations, so that two replicas cannot deadlock.
#[derive(Default)]
pub(super) struct StartFailures(BTreeMap<AutomationId, Changes>);

/// Whether whoever sent or asked for this is answered with the error. GitHub is too, but it shows that to nobody.
fn sender_knows(source: SourceKind, handling: &CandidateMode) -> bool {
    match handling {
        CandidateMode::Immediate => true,
        CandidateMode::Release => false,
        CandidateMode::Arrival(_) => {
            matches!(source.descriptor().channel, Channel::Call | Channel::Paired)
                && source != SourceKind::GithubTrigger
        }
    }
}

impl StartFailures {
    /// Takes note of a decision that has just been given its verdict. The team is told of a fault in its own set-up
    /// even if the sender is told too.
    pub fn note(&mut self, decision: &Decision, handling: &CandidateMode, is_set_up_wrongly: bool) {
        if decision.outcome == Outcome::FailedToStart
            && (is_set_up_wrongly || !sender_knows(decision.source, handling))
        {
            let changes = self.0.entry(decision.automation_id.clone()).or_default();
            changes.failed.push(decision.id.clone());
            changes.latest_reason.clone_from(&decision.reason);
        }
    }

    /// Takes note that a replay, a redelivery or Decide again has replaced this decision.
    pub fn note_taken_again(&mut self, earlier: &Decision) {
        if earlier.outcome == Outcome::FailedToStart {
            self.0.entry(earlier.automation_id.clone()).or_default().taken_again.push(earlier.id.clone());
        }
    }

    /// The group's decisions must be stored already.
    pub fn tell(self, conn: &mut Conn, catalog: &Catalog, clock: &Clock) -> QueryResult<()> {
        for (id, Changes { failed, latest_reason, taken_again }) in self.0 {
            let Some(automation) = catalog.automations.get(&id) else { continue };
            let path = format!("/admin/decisions?automationId={id}&outcome={}", Outcome::FailedToStart);
            let alert = AlertSubject::of(catalog, automation).counted(KIND, path);
            let advice = if keeps_no_bodies(catalog, automation) { ADVICE_WITHOUT_BODIES } else { ADVICE };
            let words = |total: i64| AlertWords {
                text: format!("{} could not start a run for {}.", automation.name, counted(total, "event")),
                details: match failed.is_empty() {
                    true => advice.to_owned(),
                    false => format!("The latest: {latest_reason}\n{advice}"),
                },
            };
            // Adding comes first, so that an event which fails once more leaves its alert open.
            if !failed.is_empty() {
                alert.add(conn, catalog, clock, failed.len() as i64, words)?;
            }
            let Some(stored) = CountedAlert::lock(conn, KIND, id.as_str())? else { continue };
            mark_counted(conn, &failed, &stored.id)?;
            match counted_by(conn, &taken_again, &stored.id)? {
                0 => {}
                fewer => alert.set(conn, catalog, clock, stored.count - fewer, words)?,
            }
        }
        Ok(())
    }
}
