//! Recording, inside the commit, the decisions whose askers are to be told. Other sources' events cost nothing here.

use crate::domain::guards::{self, GuardMemory};
use crate::domain::sources::{Facts, SourceKind, When};
use crate::domain::status_comment::stage::{Refusal, Stage};
use crate::domain::status_comment::{Place, acts_on_repository, is_request};
use crate::engine::candidate::{Candidate, CandidateMode};
use crate::engine::prelude::*;
use crate::policy::{actors, status_comments};
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::status_comments::StatusComment;
use crate::store::models::Connection;
use crate::store::{Json, QueryResult};

/// The requests that one group of the commit has decided.
#[derive(Default)]
pub struct Requests(Vec<Request>);

struct Request {
    decision: Decision,
    was_held: bool,
    /// Whether it is our own doing or has had its run, even if an earlier guard decided it.
    is_echo_or_repeat: bool,
}

impl Requests {
    /// The candidate's decision has its verdict, and its run if it starts one.
    pub(in crate::engine) fn note(&mut self, candidate: &Candidate, memory: &GuardMemory) {
        let Candidate { decision, case, handling, .. } = candidate;
        let is_started = decision.outcome == Outcome::Started;
        // Whoever asks for a run again is shown a refusal, and the comment goes on telling of the earlier run.
        let is_refused_again = decision.run_again_of.is_some() && !is_started;
        if is_request(decision.source) && !case.limits.observes() && !is_refused_again {
            self.0.push(Request {
                decision: decision.clone(),
                was_held: matches!(handling, CandidateMode::Release),
                is_echo_or_repeat: !is_started && guards::is_echo_or_repeat(case, memory),
            });
        }
    }

    pub fn record(self, conn: &mut Conn, catalog: &Catalog, now: Timestamp) -> QueryResult<()> {
        self.0.iter().try_for_each(|request| request.record(conn, catalog, now))
    }
}

impl Request {
    fn record(&self, conn: &mut Conn, catalog: &Catalog, now: Timestamp) -> QueryResult<()> {
        let decision = &self.decision;
        let Some(automation) = catalog.automations.get(&decision.automation_id) else { return Ok(()) };
        let Ok(facts) = Facts::read(decision.source, &decision.facts) else { return Ok(()) };
        let Some(place) = Place::of(&facts) else { return Ok(()) };
        let repository = catalog.connections.values().find(|known| known.owner_key == decision.owner_key);
        let refusal = (decision.outcome == Outcome::Precondition)
            .then(|| refusal(catalog, automation.whens(), repository, &facts));

        let repeated = decision.run_again_of.as_ref().map(|run| StatusComment::of_run(conn, run));
        let first = repeated.transpose()?.flatten().map(|earlier| earlier.id).or(decision.first_id.clone());
        let may_be_known = first.is_some() || self.was_held;
        let id = first.unwrap_or_else(|| decision.id.clone());
        let mut row =
            StatusComment::new(id, decision.team_id.clone(), repository.map(|it| &it.id), place, now);
        (row.decision_id, row.run_id) = (decision.id.clone(), decision.run_id.clone());
        row.refusal = refusal.map(Json);
        if may_be_known && row.save_decision(conn)? {
            return Ok(());
        }

        let acts =
            catalog.active_version(&automation.template_id).is_ok_and(|it| acts_on_repository(&it.steps));
        let is_on = status_comments::are_on(catalog, decision.team_id.as_ref(), repository);
        if acts && is_on && self.is_to_be_told(refusal) { row.insert(conn) } else { Ok(()) }
    }

    /// For a request that has no row yet.
    fn is_to_be_told(&self, refusal: Option<Refusal>) -> bool {
        let Decision { source, outcome, cause, .. } = &self.decision;
        // Anyone can comment on a public pull request, but only someone with a role on the host can label an issue.
        let is_strangers = *source == SourceKind::PrFeedback && refusal == Some(Refusal::NotLinked);
        let stage = cause.as_ref().and_then(|cause| Stage::of_decision(cause, Refusal::Other));
        match outcome {
            Outcome::Started => true,
            // It was held before there were status comments, or while they were off.
            _ if self.was_held => false,
            _ => !is_strangers && !self.is_echo_or_repeat && stage.is_none_or(|stage| stage.is_news()),
        }
    }
}

/// Which precondition was not met, by the same checks that found it.
fn refusal(catalog: &Catalog, whens: &[When], repository: Option<&Connection>, facts: &Facts) -> Refusal {
    let Some(repository) = repository else { return Refusal::Other };
    let mut actors = whens.iter().filter_map(|when| when.requirements(facts).actor);
    if !actors.any(|actor| actors::launcher(catalog, repository, &actor).is_ok()) {
        Refusal::NotLinked
    } else if facts.cannot_start().is_some() {
        Refusal::CannotPush
    } else {
        Refusal::Other
    }
}
