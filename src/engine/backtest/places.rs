//! The places whose deliveries a backtest reads, and the automations that it simulates at each.

use serde_json::Value;

use crate::domain::outline::Outline;
use crate::domain::placeholder::{Member, Path};
use crate::domain::sources::{Facts, GIT_OUTLINE, MatchMode, Occurrence, When};
use crate::engine::DeliveryTarget;
use crate::engine::candidate::{Candidate, CandidateOrigin};
use crate::engine::matched::{MatchedOccurrence, head_paths};
use crate::engine::plan::{DeliveryContent, VerifiedDelivery, implicit_when};
use crate::engine::prelude::*;
use crate::policy::launch;
use crate::store::ledger::decisions::Decision;

/// A place, and who is simulated there, oldest first.
pub struct SimulatedPlace<'a> {
    pub place: DeliveryTarget,
    pub listeners: Vec<&'a Automation>,
    /// At a repository, all that is read of a body.
    pub outline: Option<Outline>,
    /// A git host's bodies are large, and its facts hold all that a filter looks at.
    pub wants_bodies: bool,
    /// What is read there of a call's headers and query.
    head_paths: Vec<Path>,
}

impl<'a> SimulatedPlace<'a> {
    /// Where the draft listens, and where the saved automation does.
    pub fn all(catalog: &'a Catalog, draft: &'a Automation) -> Result<Vec<Self>> {
        let versions = catalog.automations.get(&draft.id).into_iter().chain([draft]);
        let mut all: Vec<Self> = Vec::new();
        for place in versions.flat_map(|version| DeliveryTarget::of_its_team(catalog, version)) {
            if all.iter().all(|known| known.place != place) {
                all.push(Self::new(catalog, draft, place)?);
            }
        }
        Ok(all)
    }

    /// Automations that compete for the same events share guards, so those are simulated along with it.
    fn new(catalog: &'a Catalog, draft: &'a Automation, place: DeliveryTarget) -> Result<Self> {
        let competes = |when: &When| {
            when.source().descriptor().acts == MatchMode::FirstMatch
                && draft.whens().iter().any(|drafted| drafted.source() == when.source())
        };
        let mut listeners = if place == DeliveryTarget::Automation(draft.id.clone()) {
            Vec::new()
        } else {
            place.listeners(catalog)?
        };
        listeners.retain(|other| {
            other.id != draft.id && other.is_listening() && other.whens().iter().any(competes)
        });
        listeners.extend(place.is_heard_by(catalog, draft).then_some(draft));
        listeners.sort_by_key(|automation| &automation.id);
        let is_repository = matches!(place, DeliveryTarget::Repository(_));
        let paths = Vec::from_iter(listeners.iter().flat_map(|automation| paths_read(catalog, automation)));
        let outline = is_repository.then(|| {
            let mut outline = GIT_OUTLINE.clone();
            for path in paths.iter().filter(|path| path.root == "payload") {
                outline.add(
                    path.members.iter().take_while(|member| **member != Member::Any).map(Member::as_str),
                );
            }
            outline
        });
        let head_paths = listeners.iter().flat_map(|automation| head_paths(catalog, automation)).collect();
        // The sizes of the bodies decide when a batch is full.
        let gathers = listeners.iter().any(|automation| automation.limits.gathers());
        let wants_bodies = !is_repository || !paths.is_empty() || gathers;
        Ok(Self { place, listeners, outline, wants_bodies, head_paths })
    }

    /// Whether the delivery still has the headers and the query that are read here.
    pub fn can_read(&self, arrival: &VerifiedDelivery) -> bool {
        let DeliveryContent::Events(events) = &arrival.content else { return true };
        let mut readings = events.iter().flat_map(|event| &event.readings);
        !readings.any(|reading| self.head_paths.iter().any(|path| reading.has_lost(path)))
    }
}

/// What the automation reads of an event besides its filters. A step's part of the body can decide if a run may start.
fn paths_read(catalog: &Catalog, automation: &Automation) -> Vec<Path> {
    let version = launch::template(catalog, catalog.team_of(&automation.owner()), &automation.template_id);
    let of_steps =
        version.iter().flat_map(|version| version.steps.paths()).filter(|path| path.root == "payload");
    let of_prompt = automation.prompt.iter().flat_map(|prompt| prompt.paths());
    let tested = automation.condition.iter().flat_map(|condition| condition.paths());
    of_steps.chain(of_prompt).cloned().chain(tested).collect()
}

/// The automations that are simulated anywhere, each once.
pub fn simulated<'a>(places: &[SimulatedPlace<'a>]) -> Vec<&'a Automation> {
    let mut automations = Vec::from_iter(places.iter().flat_map(|place| place.listeners.iter().copied()));
    automations.sort_by_key(|automation| &automation.id);
    automations.dedup_by_key(|automation| &automation.id);
    automations
}

/// A real decision with the keys that it would have under the automation as it is simulated.
pub fn as_candidate(
    catalog: &Catalog,
    places: &[SimulatedPlace<'_>],
    automation: &Automation,
    decision: &Decision,
) -> Option<Candidate> {
    let is_its = |simulated: &&SimulatedPlace<'_>| {
        simulated.place.owner_key(catalog).is_ok_and(|key| key == decision.owner_key)
    };
    let facts = Facts::read(decision.source, &decision.facts).ok()?;
    let occurrence = Occurrence { facts, payload: Payload::of(Value::Null) };
    let implicit = implicit_when(automation, std::slice::from_ref(&occurrence));
    let when =
        automation.whens().iter().chain(&implicit).find(|when: &&When| when.source() == decision.source)?;
    let place = &places.iter().find(is_its)?.place;
    let matched = MatchedOccurrence { catalog, place, automation, when, occurrence: &occurrence };
    let origin = CandidateOrigin::Delivery(Default::default(), &[]);
    Candidate::new(&matched, Vec::new(), origin, decision.created_at).ok()
}
