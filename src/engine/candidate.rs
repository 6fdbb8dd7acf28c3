//! An automation and an occurrence it selected, with everything worked out except what the guards will say.

use serde_json::{Value, json};

use super::prelude::*;
use super::{DeliveryTarget, requirements};
use crate::domain::clause::Clause;
use crate::domain::events::TypeSuffixes;
use crate::domain::git::HostQuery;
use crate::domain::guards::duplicates::DuplicateRule;
use crate::domain::guards::holding::{Debounce, Suspension};
use crate::domain::guards::{GuardInput, NamedKey, Quota};
use crate::domain::keys::OwnerKey;
use crate::domain::limits::WhenLimited;
use crate::domain::outcome::RunStatus;
use crate::domain::runs::{Usage, WaitingFor};
use crate::domain::schedule::catch_up::CatchUp;
use crate::domain::sources::{Facts, MatchMode, NamedId, Occurrence, OccurrenceKeys, SourceKind, When};
use crate::domain::text::{clip, plain};
use crate::policy::{actors, launch, pauses};
use crate::store::Json;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::queue::NewRun;
use crate::store::ledger::runs::Run;
use crate::store::models::{Connection, Organization, Team, TemplateVersion};

/// An occurrence that one of an automation's whens selected.
pub struct MatchedOccurrence<'a> {
    pub catalog: &'a Catalog,
    pub place: &'a DeliveryTarget,
    pub automation: &'a Automation,
    pub when: &'a When,
    pub occurrence: &'a Occurrence,
}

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
    pub missed: Option<String>,
    pub skips_debounce: bool,
    /// Whether a sender awaits the answer, and its headers do not mark it as one that ignores a 429.
    pub can_be_resent: bool,
    /// For a replay, what the automation has already decided about this event.
    pub replays: Option<Vec<DecisionId>>,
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
    /// `None` for a call that was never verified, which therefore cannot be taken again.
    pub payload: Option<Payload>,
    /// Whether the run reads the payload.
    pub reads_payload: bool,
    pub handling: CandidateMode,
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
        let keys = matched.keys(needs.once_for.take());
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
        if needs.queues || (is_latest && requirements::must_not_supersede(catalog, repository, &needs)) {
            case.limits.when_limited = WhenLimited::Queue;
        }
        let actor = requirements::check_actor(catalog, repository, &needs, now);
        case.cannot_start =
            facts.cannot_start().or_else(|| matched.obstacle(repository)).or(actor.as_ref().err().cloned());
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
            scope_key: keys.scope.as_ref().map(|scope| clip(&scope.key, 300)),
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
            owner_key,
        };
        let template = launch::template(catalog, team, &automation.template_id);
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
            start: run.ok().map(queued),
            payload: Some(occurrence.payload.clone()),
            handling: CandidateMode::Immediate,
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
                self.duplicates.is_replay = event.replays.is_some();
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
                if let Some(NewRun { run, .. }) = &mut self.start {
                    (run.requested_by_id, run.run_again_of) = (by.cloned(), earlier.run_id.clone());
                }
            }
            CandidateOrigin::Unverified(problem) => {
                (self.case, self.start, self.payload) = (self.case.failing_with(problem.clone()), None, None);
            }
        }
        self
    }

    /// Whether the payload is stored with the decision, given the outcome it now has.
    pub fn keeps_payload(&self) -> bool {
        let Decision { outcome, source, payload_is_transient, .. } = self.decision;
        match outcome {
            Outcome::Started => {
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

/// The prefix of keys within which identities, subjects and scopes are counted.
struct KeyNamespace(String);

impl KeyNamespace {
    fn new(source: SourceKind, owner: &OwnerKey, automation: &Automation) -> Self {
        let shared = source.descriptor().acts == MatchMode::FirstMatch
            || *owner == OwnerKey::automation(&automation.id);
        Self(if automation.limits.observes() {
            format!("{}|{source}|{}|observed", owner.as_str(), automation.id)
        } else if shared {
            format!("{}|{source}", owner.as_str())
        } else {
            format!("{}|{source}|{}", owner.as_str(), automation.id)
        })
    }

    fn named(&self, kind: &str, thing: &NamedId) -> NamedKey {
        NamedKey { key: Key::new(&[kind, &self.0], &thing.key), name: thing.name.clone() }
    }
}

impl<'a> MatchedOccurrence<'a> {
    fn team(&self) -> Option<&'a Team> {
        self.catalog.team_of(&self.automation.owner())
    }

    fn keys(&self, once_for: Option<NamedId>) -> OccurrenceKeys {
        let mut keys = self.occurrence.facts.keys();
        if self.occurrence.facts.is_tentative() {
            keys.identity = keys.identity.map(|identity| format!("{}|{identity}", self.automation.id));
        } else if let Some(thing) = &once_for {
            keys.identity = Some(thing.key.clone());
        }
        OccurrenceKeys { subject: once_for.or(keys.subject), ..keys }
    }

    /// The event's dedupe keys under the automation's other sources.
    fn aliases(&self, owner: &OwnerKey, readings: &[Occurrence]) -> Vec<Key> {
        let alias = |Occurrence { facts, .. }: &Occurrence| {
            let source = Some(facts.source()).filter(|source| *source != self.when.source())?;
            self.automation.whens().iter().find(|when| when.source() == source)?;
            Some(Key::new(&[&KeyNamespace::new(source, owner, self.automation).0], &facts.keys().identity?))
        };
        readings.iter().filter_map(alias).collect()
    }

    /// The subjects that a git host's body has under the automation's when for any of that host's events.
    fn body_subjects(&self, owner: &OwnerKey, readings: &[Occurrence]) -> Vec<Key> {
        let mut keys = Vec::new();
        for Occurrence { facts, .. } in readings {
            if let Facts::GithubEvent(event) | Facts::GithubTrigger(event) = facts
                && self.automation.whens().iter().any(|when| when.source() == facts.source())
            {
                let namespace = KeyNamespace::new(facts.source(), owner, self.automation);
                keys.extend(event.subjects().map(|subject| namespace.named("subject", &subject).key));
            }
        }
        keys
    }

    fn type_suffixes(&self) -> TypeSuffixes {
        let Facts::Inbound(facts) = &self.occurrence.facts else { return TypeSuffixes::default() };
        let spec =
            self.catalog.endpoints.get(&facts.endpoint_id).and_then(|endpoint| endpoint.spec.as_deref());
        spec.map(|spec| facts.type_suffixes(spec)).unwrap_or_default()
    }

    fn debounce(&self) -> Option<Debounce> {
        let wait = Some(self.automation.limits.debounce()).filter(|wait| !wait.is_zero())?;
        let event = plain(&self.occurrence.facts.placeholder_keys(&Value::Null)["trigger"]["event"]);
        Some(Debounce { event: Key::new(&[self.when.source().as_str()], &event), wait })
    }

    fn suspension(&self) -> Option<Suspension> {
        let &Self { catalog, automation, when, .. } = self;
        let Some(stop) = &automation.failure_stop else {
            return pauses::covering(catalog, self.team().map(|team| &team.id), &automation.id)
                .map(Suspension::Pause);
        };
        // It may be off for weeks, and a schedule's newest slot says the same as those before it.
        let keeps_newest = matches!(when, When::Schedule(filters) if filters.catch_up() != CatchUp::All);
        let newest_of = keeps_newest.then(|| Key::new(&["slot"], &when.digest()));
        Some(Suspension::Failures { failures: stop.failures, newest_of })
    }

    /// The repository the run would act on.
    fn target(&self) -> Result<Option<&'a Connection>> {
        let (&Self { catalog, automation, .. }, team) = (self, self.team());
        let chosen = self.when.source().sender_choices(&self.occurrence.payload).connection_id;
        let id = match (self.place, chosen) {
            (DeliveryTarget::Repository(id), _) => Some(id),
            (_, None) => automation.connection_id.as_ref().or(automation.target_connection_id.as_ref()),
            (_, Some(chosen)) => {
                let id: ConnectionId = plain(chosen)
                    .parse()
                    .map_err(|message| Code::InvalidInputs.at("connectionId", message))?;
                let repository = launch::repository(catalog, team, &id)?;
                // The caller is nobody the host knows, and whoever made the webhook was asked about no repository.
                if team.is_some() && actors::is_gated(catalog, repository) {
                    let message = "is under the access gate, so a caller cannot choose it";
                    return Err(Code::Forbidden.at("connectionId", message));
                }
                return Ok(Some(repository));
            }
        };
        id.map(|id| launch::repository(catalog, team, id)).transpose()
    }

    /// Why the team or the repository's owner lets no run start.
    fn obstacle(&self, repository: Option<&Connection>) -> Option<String> {
        if let Some(team) = self.team().filter(|team| !team.active) {
            return Some(format!("The team {} is inactive.", team.name));
        }
        let host = self.catalog.teams.get(&repository?.team_id)?;
        let switch = Settings::of(self.catalog, Some(host)).switched_off(self.when.source())?;
        Some(format!("The setting {switch} is off for {}, which owns the repository to act on.", host.name))
    }

    fn case(
        &self,
        keys: &OccurrenceKeys,
        namespace: &KeyNamespace,
        owner: &OwnerKey,
        organizations: &[&Organization],
    ) -> GuardInput {
        let &Self { catalog, automation, when, .. } = self;
        let (settings, team) = (Settings::of(catalog, self.team()), self.team().map(|team| &team.id));
        let service = automation.service_id.as_ref().and_then(|id| catalog.services.get(id));
        let quota = service.and_then(|service| {
            let max_open = service.max_concurrent_jobs?.unsigned_abs();
            Some(Quota { service: service.id.clone(), name: service.name.clone(), max_open })
        });
        let scope = keys.scope.as_ref().map(|scope| namespace.named("scope", scope));
        let scope = scope.unwrap_or_else(|| NamedKey::whole(&automation.id));
        let family = keys.scope_family.map(|family| KeyNamespace(format!("{}|{family}", owner.as_str())));
        let shared = family.zip(keys.scope.as_ref()).map(|(family, scope)| family.named("scope", scope));
        let commit = |commit: &NamedId| NamedKey {
            key: Key::produced_commit(team, &commit.key),
            name: commit.name.clone(),
        };
        let asks_once = when.source().descriptor().asks_once && automation.limits.one_at_a_time;
        // A decision that waits its turn can afford to wait for a slow run.
        let waits = automation.limits.when_limited != WhenLimited::Drop && !asks_once;
        let case = GuardInput {
            automation: automation.id.clone(),
            pause: self.suspension(),
            team: team.cloned(),
            chain: Default::default(),
            limits: automation.limits.under(settings.number(Setting::MaxRunsPerDay)),
            subject: keys.subject.as_ref().map(|subject| namespace.named("subject", subject)),
            subject_aliases: self.body_subjects(owner, std::slice::from_ref(self.occurrence)),
            cooldown_scope: shared.is_some().then(|| scope.key.clone()),
            request: asks_once.then(|| Key::new(&["request", automation.id.as_str()], scope.key.as_str())),
            sender_retries: false,
            scope: shared.unwrap_or(scope),
            moved: keys.moved.clone(),
            commit: keys.commit.as_ref().map(commit),
            look_back: if waits { Duration::MAX } else { when.source().descriptor().look_back },
            cannot_start: None,
            awaits: None,
            start_error: None,
            budgets: launch::budgets(Some(automation), organizations),
            quota,
            queue_depth: settings.number(Setting::QueueDepth).unwrap_or(u32::MAX),
        };
        if automation.limits.observes() { case.observed() } else { case }
    }

    fn run(
        &self,
        decision: &Decision,
        template: Result<&TemplateVersion>,
        repository: Option<&Connection>,
        organizations: &[&Organization],
        requested_by_id: Option<UserId>,
    ) -> Result<Run> {
        let (&Self { catalog, automation, when, occurrence, .. }, now) = (self, decision.created_at);
        repository.map(launch::require_active).transpose()?;
        if let Some(service) = automation.service_id.as_ref().and_then(|id| catalog.services.get(id)) {
            launch::workspace(service, automation.workspace.as_deref())?;
        }
        let (version, connection) = (template?, repository.map(|repository| &repository.id));
        let launch = launch::blueprint(automation, version, connection).prepare(when, occurrence, now)?;
        let first = version.steps.list().first();
        let needs_slot = first.is_some_and(|step| step.kind().is_heavy() && step.condition.is_none());
        let payer = organizations.first().ok_or_else(|| Problem::not_found("organization"))?;
        let callback = when.source().sender_choices(&occurrence.payload).callback;
        Ok(Run {
            id: RunId::new(now),
            decision_id: decision.id.clone(),
            automation_id: automation.id.clone(),
            automation_name: automation.name.clone(),
            template_id: version.template_id.clone(),
            template_version: version.version,
            team_id: decision.team_id.clone(),
            connection_id: decision
                .connection_id
                .clone()
                .filter(|_| !when.source().descriptor().has_private_runs),
            target_connection_id: connection.cloned(),
            organization_id: payer.id.clone(),
            requested_by_id,
            workspace: automation.workspace.clone(),
            ticket: launch.ticket,
            work_branch: launch.work_branch,
            summary: decision.summary.clone(),
            status: RunStatus::Queued,
            error: None,
            created_at: now,
            started_at: None,
            finished_at: None,
            waiting_for: needs_slot.then_some(WaitingFor::Slot),
            waiting_until: None,
            usage: Json(Usage::default()),
            callback: callback
                .map(|asked| launch::callback(catalog, self.team(), asked).map(Json))
                .transpose()?,
            inputs: Json(launch.inputs.into()),
            resumes: 0,
            failed_millis: 0,
            run_again_of: None,
            run_again_as: None,
            scope_key: None,
            alert_id: None,
            files: None,
        })
    }
}
