//! An event to show an editor: a recent delivery that the reader may see, or else a source's sample.

mod fields;
mod for_template;
mod sample;

use std::sync::Arc;

use serde_json::Value;

pub use self::fields::{ExampleField, fields_of};
pub use self::for_template::{ExampleChoice, TemplateExamples, for_template};
use super::prelude::*;
use super::tester::{RecentDelivery, TestedSource, recent_in};
use crate::domain::payload::unpacked_bytes;
use crate::domain::sources::{Occurrence, When};
use crate::engine::recording;
use crate::manage::deliveries;
use crate::state::AppState;
use crate::store::ledger::deliveries::LoggedDelivery;

/// How many of the newest deliveries are tried before a sample is taken. A body may be gone, or too large.
const MAX_TRIED: usize = 3;
/// An editor reads its example again at each change, so a larger body is used only if someone picks it.
const MAX_USUAL_BYTES: usize = 1024 * 1024;

pub struct Example {
    pub occurrence: Occurrence,
    /// The delivery that brought it, and when. A sample has none.
    pub delivery: Option<(DeliveryId, Timestamp)>,
    /// A when that hears it, from which its run's inputs follow.
    pub when: Option<When>,
    /// The automation that would start the template for it.
    pub automation: Option<Automation>,
}

impl Example {
    pub fn keys(&self) -> Value {
        self.occurrence.facts.placeholder_keys(self.occurrence.payload.json())
    }

    pub fn summary(&self) -> String {
        match self.delivery {
            Some(_) => self.occurrence.facts.summary(),
            None => self.occurrence.facts.source().descriptor().title.to_owned(),
        }
    }
}

/// A place to take an example from.
#[derive(Clone)]
struct Origin {
    tested: TestedSource,
    /// The filters that a person chose, if there are any. Events of kinds that they do not listen for are left out.
    when: Option<When>,
    automation: Option<Automation>,
}

impl Origin {
    fn hears(&self, occurrence: &Occurrence) -> bool {
        occurrence.facts.source() == self.tested.source
            && self.when.as_ref().is_none_or(|when| when.other_kind(&occurrence.facts).is_none())
    }

    fn recent(&self, tx: &mut Transaction<'_>) -> Result<Vec<RecentDelivery>> {
        recent_in(tx, &self.tested, &|occurrence| self.hears(occurrence))
    }

    fn example(&self, occurrence: Occurrence, logged: Option<&LoggedDelivery>, now: Timestamp) -> Example {
        Example {
            occurrence,
            delivery: logged.map(|logged| (logged.delivery.id.clone(), logged.delivery.received_at)),
            when: self.when.clone().or_else(|| sample::usual_when(&self.tested, now)),
            automation: self.automation.clone(),
        }
    }

    /// The first of the delivery's events that it hears. `None` if there is none, or if the body is gone.
    fn example_in(&self, logged: &LoggedDelivery, now: Timestamp) -> Option<Example> {
        let heard = recording::readings(logged, true)?.into_iter().find(|reading| self.hears(reading))?;
        Some(self.example(heard, Some(logged), now))
    }
}

/// The deliveries of several origins, newest first.
fn recent_of<'a>(
    tx: &mut Transaction<'_>,
    origins: &'a [Origin],
) -> Result<Vec<(&'a Origin, RecentDelivery)>> {
    let mut all: Vec<(&Origin, RecentDelivery)> = Vec::new();
    for origin in origins {
        all.extend(origin.recent(tx)?.into_iter().map(|recent| (origin, recent)));
    }
    all.sort_by(|(_, one), (_, other)| other.id.cmp(&one.id));
    all.dedup_by(|(_, one), (_, other)| one.id == other.id);
    Ok(all)
}

/// The newest of `recent` that can be read, or else a sample from the first of `origins` that has one.
fn newest(
    tx: &mut Transaction<'_>,
    app_state: &Arc<AppState>,
    origins: &[Origin],
    recent: &[(&Origin, RecentDelivery)],
) -> Result<Option<Example>> {
    for (origin, recent) in recent.iter().take(MAX_TRIED) {
        let Ok(logged) = deliveries::find(tx, &recent.id, Access::Manage) else { continue };
        let is_small =
            logged.body.as_deref().and_then(unpacked_bytes).is_some_and(|bytes| bytes <= MAX_USUAL_BYTES);
        if let Some(example) = is_small.then(|| origin.example_in(&logged, tx.now)).flatten() {
            return Ok(Some(example));
        }
    }
    for origin in origins {
        if let Some(occurrence) = sample::of(tx, app_state, origin)? {
            return Ok(Some(origin.example(occurrence, None, tx.now)));
        }
    }
    Ok(None)
}

/// An example of one source of an automation, which may be unsaved. `when` is absent while its filters are unfinished.
pub async fn for_source(
    caller: &Caller,
    tested: TestedSource,
    when: Option<When>,
) -> Result<Option<Example>> {
    let app_state = caller.engine.app_state.clone();
    caller
        .read(move |tx| {
            tx.access(&tested.owner).require(Access::Read, "automation")?;
            let origins = [Origin { tested, when, automation: None }];
            let recent = recent_of(tx, &origins)?;
            newest(tx, &app_state, &origins, &recent)
        })
        .await
}
