//! An automation and an occurrence it selected, with everything worked out except what the guards will say.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Place, asking};
use crate::domain::cause::Chain;
use crate::domain::events::changes::Operation;
use crate::domain::git::Question;
use crate::domain::guards::{Case, Named, Quota};
use crate::domain::ids::{ConnectionId, DecisionId, RunId, TeamId};
use crate::domain::keys::{Key, OwnerKey};
use crate::domain::limits::WhenLimited;
use crate::domain::outcome::{Outcome, RunStatus};
use crate::domain::payload::Payload;
use crate::domain::problem::{Code, Problem};
use crate::domain::runs::{Usage, WaitingFor};
use crate::domain::settings::Setting;
use crate::domain::sources::{Acts, Channel, Facts, Keys, Occurrence, SourceKind, Thing, When};
use crate::domain::text::{clip, plain};
use crate::domain::time::Timestamp;
use crate::policy::settings::Settings;
use crate::policy::{actors, launch, pauses};
use crate::store::Json;
use crate::store::catalog::Catalog;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::queue::Queued;
use crate::store::ledger::runs::Run;
use crate::store::models::{Automation, Connection, Organization, Team};

pub enum Holding {
    /// It is decided at once.
    Never,
    /// It may be held. A newer one of the same event within the debounce takes its place.
    Arrival { event: Key, debounce: Duration },
    /// It is held, and this takes it again under its own id.
    InPlace,
    /// Its time has passed, for this reason, so no guard is asked.
    Missed(String),
}

/// Like Decide again, a replay takes again whatever did not start a run and is not held.
pub struct Replayed {
    /// What the automation has decided about this event of this delivery.
    pub earlier: Vec<DecisionId>,
}

pub struct Candidate {
    /// Its id, time and verdict are set when it commits.
    pub decision: Decision,
    pub case: Case,
    /// The run it would start, unless the case has a misfit.
    pub start: Option<Queued>,
    /// `None` for a call that was never verified, which therefore cannot be taken again.
    pub payload: Option<Payload>,
    /// Whether the payload stays with a decision that starts a run.
    keeps_payload: bool,
    /// Whether the run reads it.
    pub reads_payload: bool,
    pub holding: Holding,
    /// What the git host must be asked before it is decided.
    pub question: Option<Question>,
    /// The run whose marker the delivery carried.
    pub cause: Option<RunId>,
    /// Under which a run may have said that it writes what this is about.
    pub entities: Vec<Key>,
    /// The event's identity under the automation's other sources, by which it may have decided it already.
    pub other_identities: Vec<Key>,
    pub identity_lapses: Option<Duration>,
    /// The earlier decision that this one takes again.
    pub retakes: Option<DecisionId>,
    pub replays: Option<Replayed>,
    pub event: usize,
    pub trace_entry: usize,
}

impl Candidate {
    pub fn new(
        catalog: &Catalog,
        place: &Place,
        automation: &Automation,
        when: &When,
        occurrence: &Occurrence,
        now: Timestamp,
    ) -> Result<Self, Problem> {
        let (source, mut keys, mut needs) =
            (when.source(), occurrence.facts.keys(), when.needs(&occurrence.facts));
        let is_tentative = occurrence.facts.is_tentative();
        if let Some(thing) = needs.once_for.take() {
            keys.identity = if is_tentative { keys.identity } else { Some(thing.key.clone()) };
            keys.subject = Some(thing);
        }
        if is_tentative {
            keys.identity = keys.identity.map(|identity| format!("{}|{identity}", automation.id));
        }
        let team = catalog.team_of(&automation.owner());
        let target = target(catalog, team, place, automation, occurrence);
        let repository = target.as_ref().ok().copied().flatten();
        let organizations = launch::organizations(catalog, team, repository);
        let owner_key = place.owner_key(catalog)?;
        let realm = Realm::new(source, &owner_key, automation);

        // Jira's webhook is given to one repository, and a redelivery may be given to another.
        let is_roving = source == SourceKind::JiraTransition && !automation.limits.observes();
        let identified_in = if is_roving { source.as_str() } else { &realm.0 };

        let decision = Decision {
            id: DecisionId::new(now),
            automation_id: automation.id.clone(),
            automation_name: automation.name.clone(),
            revision: automation.revision,
            source,
            team_id: team.map(|team| team.id.clone()),
            // A team's decisions stay its own even when they are about a shared repository.
            connection_id: repository
                .filter(|_| automation.team_id.is_none())
                .map(|repository| repository.id.clone()),
            delivery_id: None,
            dedupe_key: keys.identity.as_ref().map(|identity| Key::new(&[identified_in], identity)),
            subject_key: keys.subject.as_ref().map(|subject| clip(&subject.key, 300)),
            scope_key: keys.scope.as_ref().map(|scope| clip(&scope.key, 300)),
            outcome: Outcome::Started,
            code: None,
            reason: String::new(),
            summary: occurrence.facts.summary(),
            run_id: None,
            retried_at: None,
            created_at: now,
            facts: Json(json!(occurrence.facts)),
            trace: Json(Vec::new()),
            chain: None,
            payload_is_transient: false,
            owner_key,
        };
        let mut case = case(catalog, automation, source, &keys, &realm, &decision.owner_key, &organizations);
        if automation.limits.observes() {
            case = case.observed();
        }
        if matches!(&occurrence.facts, Facts::Schedule(slot) if slot.in_turn) {
            case.limits.when_limited = WhenLimited::Queue;
        }
        let cleared = asking::clear(catalog, repository, needs, now);
        case.cannot_start = occurrence
            .facts
            .cannot_start()
            .or_else(|| cannot_start(catalog, team, repository, source))
            .or(cleared.as_ref().err().cloned());
        let asking::Cleared { user, question } = cleared.unwrap_or_default();
        case.awaits = question.as_ref().map(Question::in_words);

        // Running again needs the payload too, but a git host's is large and its facts already hold what matters.
        let keeps_payload = source.descriptor().channel != Channel::Repository;
        let mut reads_payload = false;
        let run = target.and_then(|repository| {
            repository.map(launch::require_active).transpose()?;
            if let Some(service) = automation.service_id.as_ref().and_then(|id| catalog.services.get(id)) {
                launch::workspace(service, automation.workspace.as_deref())?;
            }
            let version = launch::template(catalog, team, &automation.template_id)?;
            reads_payload = version.steps.reads_occurrence();
            let connection = repository.map(|repository| &repository.id);
            let launch = launch::blueprint(automation, version, connection).prepare(when, occurrence, now)?;
            let first = version.steps.list().first();
            let needs_slot = first.is_some_and(|step| step.kind().is_heavy() && step.condition.is_none());
            let asked = webhook_body(occurrence).get("callback").filter(|asked| asked.is_object());
            Ok(Run {
                id: RunId::new(now),
                decision_id: decision.id.clone(),
                automation_id: automation.id.clone(),
                automation_name: automation.name.clone(),
                template_id: version.template_id.clone(),
                template_version: version.version,
                team_id: decision.team_id.clone(),
                // The run holds the issue's text, so it is not shared along with the repository.
                connection_id: decision
                    .connection_id
                    .clone()
                    .filter(|_| source.descriptor().channel != Channel::Tracker),
                target_connection_id: connection.cloned(),
                organization_id: organizations
                    .first()
                    .ok_or_else(|| Problem::not_found("organization"))?
                    .id
                    .clone(),
                requested_by_id: match &occurrence.facts {
                    Facts::Api(call) | Facts::Manual(call) => {
                        call.requested_by.as_ref().map(|person| person.id.clone())
                    }
                    _ => user,
                },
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
                callback: asked.map(|asked| launch::callback(catalog, team, asked).map(Json)).transpose()?,
                inputs: Json(launch.inputs.into()),
            })
        });
        case.start_error = run.as_ref().err().cloned();
        let (entities, is_deliberate): (Vec<&str>, _) = match &occurrence.facts {
            Facts::Inbound(_) => {
                (keys.subject.iter().chain(&keys.scope).map(|thing| thing.key.as_str()).collect(), false)
            }
            Facts::DataChange(change) => (change.entities().collect(), change.operation == Operation::Emit),
            _ => (Vec::new(), source == SourceKind::Manual),
        };
        let debounce = if is_deliberate { Duration::ZERO } else { case.limits.debounce() };
        let event =
            (!debounce.is_zero()).then(|| plain(&occurrence.facts.slots(&Value::Null)["trigger"]["event"]));
        Ok(Self {
            holding: Holding::Arrival {
                event: Key::new(&[source.as_str()], &event.unwrap_or_default()),
                debounce,
            },
            question,
            cause: None,
            entities: entities
                .iter()
                .map(|entity| Key::produced_entity(case.team.as_ref(), entity))
                .collect(),
            start: run.ok().map(|run| Queued {
                run,
                scope_key: case.scope.key.clone(),
                service_id: automation.service_id.clone(),
            }),
            payload: Some(occurrence.payload.clone()),
            other_identities: Vec::new(),
            identity_lapses: keys.identity_lapses,
            retakes: None,
            replays: None,
            reads_payload,
            event: 0,
            trace_entry: 0,
            decision,
            case,
            keeps_payload,
        })
    }

    pub fn note_other_readings(&mut self, automation: &Automation, readings: &[Occurrence]) {
        for facts in readings.iter().map(|reading| &reading.facts) {
            let source = facts.source();
            if source != self.decision.source && automation.whens().iter().any(|when| when.source() == source)
            {
                let realm = Realm::new(source, &self.decision.owner_key, automation);
                self.other_identities
                    .extend(facts.keys().identity.map(|identity| Key::new(&[&realm.0], &identity)));
            }
        }
    }

    /// Whether the payload is stored with a decision of this outcome.
    pub fn keeps_payload_when(&self, outcome: Outcome) -> bool {
        match outcome {
            Outcome::Started => {
                self.reads_payload || (self.keeps_payload && !self.decision.payload_is_transient)
            }
            Outcome::Held => true,
            _ => !self.decision.payload_is_transient,
        }
    }

    pub fn identities(&self) -> impl Iterator<Item = &Key> {
        self.decision.dedupe_key.iter().chain(&self.other_identities)
    }

    /// Everything this decision counts against.
    pub fn locks(&self) -> impl Iterator<Item = &str> {
        let service = self.case.quota.as_ref().map(|quota| quota.service.as_str());
        let team = self.case.team.as_ref().map_or("platform", TeamId::as_str);
        let chained = (!self.case.chain.0.is_empty()).then_some(team);
        [self.decision.owner_key.as_str(), self.decision.automation_id.as_str()]
            .into_iter()
            .chain(service)
            .chain(chained)
    }
}

/// What identities, subjects and scopes are counted within.
struct Realm(String);

impl Realm {
    fn new(source: SourceKind, owner: &OwnerKey, automation: &Automation) -> Self {
        let shared =
            source.descriptor().acts == Acts::FirstMatch || *owner == OwnerKey::automation(&automation.id);
        Self(if automation.limits.observes() {
            format!("{}|{source}|{}|observed", owner.as_str(), automation.id)
        } else if shared {
            format!("{}|{source}", owner.as_str())
        } else {
            format!("{}|{source}|{}", owner.as_str(), automation.id)
        })
    }

    fn named(&self, kind: &str, thing: &Thing) -> Named {
        Named { key: Key::new(&[kind, &self.0], &thing.key), name: thing.name.clone() }
    }
}

fn case(
    catalog: &Catalog,
    automation: &Automation,
    source: SourceKind,
    keys: &Keys,
    realm: &Realm,
    owner: &OwnerKey,
    organizations: &[&Organization],
) -> Case {
    let team = catalog.team_of(&automation.owner());
    let settings = Settings::of(catalog, team);
    let quota = automation.service_id.as_ref().and_then(|id| catalog.services.get(id)).and_then(|service| {
        Some(Quota {
            service: service.id.clone(),
            name: service.name.clone(),
            max_open: service.max_concurrent_jobs?.unsigned_abs(),
        })
    });
    let scope =
        keys.scope.as_ref().map_or_else(|| Named::whole(&automation.id), |scope| realm.named("scope", scope));
    // A run from any of Jira's sources holds its issue against all of them.
    let shared = keys.scope.as_ref().filter(|_| source.descriptor().channel == Channel::Tracker);
    let shared = shared.map(|issue| Realm(format!("{}|jira", owner.as_str())).named("scope", issue));
    Case {
        automation: automation.id.clone(),
        pause: pauses::covering(catalog, team.map(|team| &team.id), &automation.id),
        team: team.map(|team| team.id.clone()),
        chain: Chain::default(),
        limits: automation.limits.under(settings.number(Setting::MaxRunsPerDay)),
        subject: keys.subject.as_ref().map(|subject| realm.named("subject", subject)),
        own_scope: shared.is_some().then(|| scope.key.clone()),
        scope: shared.unwrap_or(scope),
        moved: keys.moved.clone(),
        commit: keys.commit.as_ref().map(|commit| Named {
            key: Key::produced_commit(team.map(|team| &team.id), &commit.key),
            name: commit.name.clone(),
        }),
        // What waits its turn can afford to wait for a slow run.
        look_back: if automation.limits.when_limited == WhenLimited::Drop {
            source.descriptor().look_back
        } else {
            Duration::MAX
        },
        cannot_start: None,
        awaits: None,
        start_error: None,
        budgets: launch::budgets(Some(automation), organizations),
        quota,
        queue_depth: settings.number(Setting::QueueDepth).unwrap_or(u32::MAX),
    }
}

/// A template webhook's caller chooses more than inputs. No other sender does.
fn webhook_body(occurrence: &Occurrence) -> &Value {
    if occurrence.facts.source() == SourceKind::TemplateWebhook {
        occurrence.payload.json()
    } else {
        &Value::Null
    }
}

/// The repository the run would act on.
fn target<'a>(
    catalog: &'a Catalog,
    team: Option<&Team>,
    place: &Place,
    automation: &Automation,
    occurrence: &Occurrence,
) -> Result<Option<&'a Connection>, Problem> {
    let id: Option<ConnectionId> = match (place, &webhook_body(occurrence)["connectionId"]) {
        (Place::Repository(id), _) => Some(id.clone()),
        (_, Value::Null) => {
            automation.connection_id.clone().or_else(|| automation.target_connection_id.clone())
        }
        (_, asked) => {
            let id =
                plain(asked).parse().map_err(|message| Code::InvalidInputs.at("connectionId", message))?;
            // The caller is nobody the host knows, and whoever made the webhook was asked about no repository.
            if team.is_some() && actors::is_gated(catalog, launch::repository(catalog, team, &id)?) {
                return Err(Code::Forbidden
                    .at("connectionId", "is under the access gate, so a caller cannot choose it"));
            }
            Some(id)
        }
    };
    id.map(|id| launch::repository(catalog, team, &id)).transpose()
}

fn cannot_start(
    catalog: &Catalog,
    team: Option<&Team>,
    repository: Option<&Connection>,
    source: SourceKind,
) -> Option<String> {
    if let Some(team) = team.filter(|team| !team.active) {
        return Some(format!("The team {} is inactive.", team.name));
    }
    let host = catalog.teams.get(&repository?.team_id)?;
    let switch = Settings::of(catalog, Some(host)).switched_off(source)?;
    Some(format!("The setting {switch} is off for {}, which owns the repository to act on.", host.name))
}
