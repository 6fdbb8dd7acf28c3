//! Which pause, if any, stops an automation.

use crate::domain::ids::{AutomationId, TeamId};
use crate::domain::sentence::{Sentence, sentence};
use crate::store::catalog::Catalog;

/// The widest pause that covers the automation, in a sentence.
pub fn covering(catalog: &Catalog, team: Option<&TeamId>, automation: &AutomationId) -> Option<Sentence> {
    let describe = |scope: &str, what: &str| {
        let pause = catalog.pauses.get(scope)?;
        Some(sentence![what, " was paused by ", &pause.paused_by, " at ", pause.created_at, "."])
    };
    describe("", "Everything")
        .or_else(|| describe(team?.as_str(), "The team"))
        .or_else(|| describe(automation.as_str(), "The automation"))
}
