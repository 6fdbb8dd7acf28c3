//! An automation and an occurrence it selected, with everything worked out except what the guards will say.

use serde_json::json;

use super::matched::{KeyNamespace, MatchedOccurrence};
use super::prelude::*;
use super::requirements;
use crate::domain::clause::Clause;
use crate::domain::git::HostQuery;
use crate::domain::guards::batching::Batching;
use crate::domain::guards::duplicates::DuplicateRule;
use crate::domain::guards::holding::Debounce;
use crate::domain::guards::{GuardInput, NamedKey};
use crate::domain::limits::{BatchBy, WhenLimited};
use crate::domain::payload::unpacked_bytes;
use crate::domain::sentence::Sentence;
use crate::domain::sources::{Channel, Occurrence};
use crate::domain::text::clip;
use crate::policy::readiness::Readiness;
use crate::policy::{batches, launch};
use crate::store::Json;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::queue::NewRun;
use crate::store::models::TemplateVersion;

/// Why a match is being decided.
pub enum CandidateOrigin<'a> {
    /// An event of a delivery, and that event as each source sees it.
    Delivery(EventContext, &'a [Occurrence]),
    /// A held decision is taken again under its own id.
    Release(&'a Decision),
    DecideAgain(&'a Decision),
    /// A repeat is what is asked for, so the guards against repeats are waived.
    RunAgain {
        earlier: &'a Decision,
        by: Option<&'a UserId>,
    },
    /// A call failed verification, and only that is recorded.
    Unverified(&'a Problem),
    /// An admin tests the coding agent, with a template that is not in the catalog.
    AgentTrial,
}

/// What a delivery says about one of its events.
#[derive(Default)]
pub struct EventContext {
    pub index: usize,
    /// The index of the automation's entry in the delivery's trace.
    pub trace_entry: usize,
    /// The run whose marker the delivery carried.
    pub cause: Option<RunId>,
    pub payload_is_transient: bool,
    /// Why the event's time has passed, in which case no guard is asked.
    pub missed: Option<Sentence>,
    pub skips_debounce: bool,
    /// Whether a sender awaits the answer, and its headers do not mark it as one that ignores a 429.
    pub can_be_resent: bool,
    pub is_replay: bool,
}

/// How the commit treats a candidate.
pub enum CandidateMode {
    /// It is decided at once and never held.
    Immediate,
    /// It is a new arrival at its line, and may be held.
    Arrival(Option<Debounce>),
    /// It is held already, and is taken again in place.
    Release,
}

/// A decision that is ready for the guards, with the run it would start.
pub struct Candidate {
    /// The commit sets its id, time and verdict.
    pub decision: Decision,
    pub case: GuardInput,
    /// `None` if the case has a `start_error`.
    pub start: Option<NewRun>,
    /// Whether the `start_error` lies in how the automation is set up, which its sender cannot mend.
    pub is_set_up_wrongly: bool,
    /// `None` for a call that was never verified, which therefore cannot be taken again.
    pub payload: Option<Payload>,
    /// Whether the run reads the payload.
    pub reads_payload: bool,
    pub handling: CandidateMode,
    /// The rules of the automation's batches. They also apply to what was gathered before `batchSeconds` was removed.
    pub batching: Batching,
    /// Whether the automation gathers events such as this one.
    is_gatherable: bool,
    /// Whether it is the first of a batch that is due, whose other events follow it in the plan.
    pub brings_batch: bool,
    pub duplicates: DuplicateRule,
    /// What the git host must be asked before it is decided.
    pub question: Option<HostQuery>,
    /// The keys under which a run may have marked what this is about.
    pub entities: Vec<Key>,
    /// The earlier decision that Decide again replaces with this one.
    pub retakes: Option<DecisionId>,
    /// Empty unless it comes from a delivery.
    pub event: EventContext,
}

/// Whether the error is the team's to mend. A person who asks for a run is of the team, and is shown a refused template
/// or option as they would be at a save.
fn lies_in_set_up(matched: &MatchedOccurrence<'_>, error: &Problem, now: Timestamp) -> bool {
    let descriptor = matched.when.source().descriptor();
    let is_by_person = descriptor.channel == Channel::Call && descriptor.caller_gives_inputs;
    error.code == Code::CannotFinish
        || (!is_by_person && Readiness::of(matched.catalog, matched.automation, now).obstacle.is_some())
}

impl Candidate {
    /// `clauses` are those by which the automation selected the occurrence.
    pub fn new(
        matched: &MatchedOccurrence<'_>,
        clauses: Vec<Clause>,
        origin: CandidateOrigin<'_>,
        now: Timestamp,
    ) -> Result<Self> {
        let &MatchedOccurrence { catalog, place, automation, when, occurrence } = matched;
        let (source, facts, team) = (when.source(), &occurrence.facts, matched.team());
        let mut needs = when.requirements(facts);
        let mut keys = matched.keys(needs.once_for.take());
        let scope_key = keys.scope.as_ref().map(|scope| clip(&scope.key, 300));
        let is_gatherable = automation.limits.gathers() && facts.can_be_gathered();
        if is_gatherable && automation.limits.batch_by == BatchBy::Automation {
            keys.scope = None;
        }
        let target = matched.target();
        let repository = target.as_ref().ok().copied().flatten();
        let organizations = launch::organizations(catalog, team, repository);
        let owner_key = place.owner_key(catalog)?;
        let namespace = KeyNamespace::new(source, &owner_key, automation);
        let is_global = keys.identity_is_global && !automation.limits.observes();
        let identified_in = if is_global { source.as_str() } else { &namespace.0 };

        let mut case = matched.case(&keys, &namespace, &owner_key, &organizations);
        let suffixes = matched.type_suffixes();
        let typed =
            |NamedKey { key, name }| NamedKey { key: key.followed_by(suffixes.subject.as_deref()), name };
        case.subject = case.subject.map(typed);
        let is_awaited = matches!(&origin, CandidateOrigin::Delivery(event, _) if event.can_be_resent);
        case.sender_retries = is_awaited && requirements::sender_retries(catalog, when, &needs);
        let is_latest = case.limits.when_limited == WhenLimited::Latest;
        if needs.queues
            || is_gatherable
            || (is_latest && requirements::must_not_supersede(catalog, repository, &needs))
        {
            case.limits.when_limited = WhenLimited::Queue;
        }
        let actor = requirements::check_actor(catalog, repository, &needs, now);
        case.cannot_start = facts
            .cannot_start()
            .or_else(|| matched.obstacle(repository))
            .or(actor.as_ref().err().cloned())
            .map(Sentence::from);
        let requirements::ActorCheck { user, question } = actor.unwrap_or_default();
        case.awaits = question.as_ref().map(HostQuery::in_words);

        let decision = Decision {
            id: DecisionId::new(now),
            automation_id: automation.id.clone(),
            automation_name: automation.name.clone(),
            revision: automation.revision,
            source,
            team_id: case.team.clone(),
            // A team's decisions stay its own even when they are about a shared repository.
            connection_id: repository
                .filter(|_| automation.team_id.is_none())
                .map(|repository| repository.id.clone()),
            delivery_id: None,
            dedupe_key: keys.identity.as_ref().map(|identity| {
                Key::new(&[identified_in], identity).followed_by(suffixes.identity.as_deref())
            }),
            subject_key: keys.subject.as_ref().map(|subject| clip(&subject.key, 300)),
            scope_key,
            outcome: Outcome::Started,
            code: None,
            cause: None,
            reason: String::new(),
            summary: facts.summary(),
            run_id: None,
            retried_at: None,
            created_at: now,
            facts: Json(json!(facts)),
            trace: Json(clauses),
            chain: None,
            payload_is_transient: false,
            retried_as: None,
            retry_of: None,
            first_id: None,
            run_again_of: None,
            owner_key,
        };
        let template = match origin {
            CandidateOrigin::AgentTrial => {
                TemplateVersion::agent_trial().ok_or_else(|| Problem::not_found("template"))
            }
            _ => launch::template(catalog, team, &automation.template_id),
        };
        let reads_payload = template.as_ref().is_ok_and(|version| version.steps.reads_occurrence());
        let requested_by = needs.requested_by.or(user);
        let run =
            target.and_then(|_| matched.run(&decision, template, repository, &organizations, requested_by));
        case.start_error = run.as_ref().err().cloned();
        let queued = |run| NewRun {
            run,
            scope_key: case.scope.key.clone(),
            service_id: automation.service_id.clone(),
        };
        let candidate = Self {
            is_set_up_wrongly: case
                .start_error
                .as_ref()
                .is_some_and(|error| lies_in_set_up(matched, error, now)),
            start: run.ok().map(queued),
            payload: Some(matched.payload_to_keep()),
            handling: CandidateMode::Immediate,
            batching: batches::rules(catalog, automation),
            is_gatherable,
            brings_batch: false,
            duplicates: DuplicateRule { lapses_after: keys.identity_lapses, ..DuplicateRule::default() },
            entities: Vec::new(),
            retakes: None,
            event: EventContext::default(),
            question,
            reads_payload,
            decision,
            case,
        };
        Ok(candidate.with_origin(origin, matched, needs.skips_debounce))
    }

    /// Everything in which the ways to a decision differ.
    fn with_origin(
        mut self,
        origin: CandidateOrigin<'_>,
        matched: &MatchedOccurrence<'_>,
        skips_debounce: bool,
    ) -> Self {
        let (decision, case) = (&mut self.decision, &mut self.case);
        if let CandidateOrigin::Release(earlier)
        | CandidateOrigin::DecideAgain(earlier)
        | CandidateOrigin::RunAgain { earlier, .. } = origin
        {
            decision.delivery_id.clone_from(&earlier.delivery_id);
            decision.payload_is_transient = earlier.payload_is_transient;
        }
        if let CandidateOrigin::Release(earlier) | CandidateOrigin::DecideAgain(earlier) = origin {
            case.chain = earlier.chain.as_deref().cloned().unwrap_or_default();
        }
        match origin {
            CandidateOrigin::Delivery(event, readings) => {
                decision.payload_is_transient = event.payload_is_transient;
                let is_debounced = !skips_debounce && !event.skips_debounce;
                self.handling = CandidateMode::Arrival(is_debounced.then(|| matched.debounce()).flatten());
                let entities = matched.occurrence.facts.entities().into_iter();
                self.entities =
                    entities.map(|entity| Key::produced_entity(case.team.as_ref(), entity)).collect();
                self.duplicates.aliases = matched.aliases(&decision.owner_key, readings);
                case.subject_aliases.extend(matched.body_subjects(&decision.owner_key, readings));
                self.event = event;
            }
            CandidateOrigin::Release(held) => {
                (decision.id, decision.created_at) = (held.id.clone(), held.created_at);
                self.handling = CandidateMode::Release;
            }
            CandidateOrigin::DecideAgain(earlier) => {
                (self.handling, self.retakes) = (CandidateMode::Arrival(None), Some(earlier.id.clone()));
            }
            CandidateOrigin::RunAgain { earlier, by } => {
                decision.summary = clip(&format!("Again: {}", decision.summary), 200);
                (decision.dedupe_key, case.subject, case.limits.cooldown_minutes) = (None, None, 0);
                decision.run_again_of.clone_from(&earlier.run_id);
                if let Some(NewRun { run, .. }) = &mut self.start {
                    (run.requested_by_id, run.run_again_of) = (by.cloned(), earlier.run_id.clone());
                }
            }
            CandidateOrigin::AgentTrial => {
                decision.summary.clone_from(&decision.automation_name);
                if let Some(NewRun { run, .. }) = &mut self.start {
                    run.summary.clone_from(&decision.summary);
                }
            }
            CandidateOrigin::Unverified(problem) => {
                self.is_set_up_wrongly = false;
                (self.case, self.start, self.payload) = (self.case.failing_with(problem.clone()), None, None);
            }
        }
        self
    }

    /// Whether it goes into a batch. One about which the git host is asked does so once the host has answered.
    pub fn joins_batch(&self) -> bool {
        self.is_gatherable && self.case.awaits.is_none()
    }

    pub fn body_bytes(&self) -> i64 {
        self.payload.as_ref().and_then(|payload| unpacked_bytes(payload.packed())).unwrap_or(0) as i64
    }

    /// Whether the payload is stored with the decision, given the outcome it now has.
    pub fn keeps_payload(&self) -> bool {
        let Decision { outcome, source, payload_is_transient, .. } = self.decision;
        match outcome {
            Outcome::Started | Outcome::Batched => {
                self.reads_payload || (source.descriptor().keeps_payload && !payload_is_transient)
            }
            Outcome::Held => true,
            _ => !payload_is_transient,
        }
    }

    pub fn dedupe_keys(&self) -> impl Iterator<Item = &Key> {
        self.decision.dedupe_key.iter().chain(&self.duplicates.aliases)
    }

    /// Everything this decision counts against.
    pub fn locks(&self) -> impl Iterator<Item = &str> {
        let service = self.case.quota.as_ref().map(|quota| quota.service.as_str());
        let team = self.case.team.as_ref().map_or("platform", TeamId::as_str);
        let chained = (!self.case.chain.0.is_empty()).then_some(team);
        let owners = [self.decision.owner_key.as_str(), self.decision.automation_id.as_str()];
        owners.into_iter().chain(service).chain(chained)
    }
}
