//! An occurrence that an automation selected, and the keys, the guards' input and the run that follow from it.

use serde_json::Value;

use super::DeliveryTarget;
use super::prelude::*;
use crate::domain::events::TypeSuffixes;
use crate::domain::guards::holding::{Debounce, Suspension};
use crate::domain::guards::{GuardInput, NamedKey, Quota};
use crate::domain::keys::OwnerKey;
use crate::domain::limits::WhenLimited;
use crate::domain::outcome::RunStatus;
use crate::domain::placeholder::{BATCH_ROOT, Path};
use crate::domain::request_head::{self, MAX_UNREAD_BYTES};
use crate::domain::runs::{Usage, WaitingFor};
use crate::domain::schedule::catch_up::CatchUp;
use crate::domain::sources::{Facts, MatchMode, NamedId, Occurrence, OccurrenceKeys, SourceKind, When};
use crate::domain::text::plain;
use crate::policy::{actors, launch, pauses, readiness};
use crate::store::Json;
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::runs::Run;
use crate::store::models::{Connection, Organization, Team, TemplateVersion};

/// All that an automation reads of a call's headers and query.
pub(super) fn head_paths(catalog: &Catalog, automation: &Automation) -> Vec<Path> {
    let mut paths = Vec::from_iter(automation.whens().iter().flat_map(When::payload_paths));
    paths.extend(automation.condition.iter().flat_map(|condition| condition.paths()));
    paths.extend(automation.prompt.iter().flat_map(|prompt| prompt.paths().cloned()));
    paths.retain(|path| request_head::is_root(&path.root));
    let in_steps =
        catalog.active_version(&automation.template_id).into_iter().flat_map(|it| it.steps.paths());
    // An element of a batch holds its event's headers and query.
    paths.extend(
        in_steps.filter(|path| request_head::is_root(&path.root) || path.root == BATCH_ROOT).cloned(),
    );
    paths
}

/// An occurrence that one of an automation's whens selected.
pub struct MatchedOccurrence<'a> {
    pub catalog: &'a Catalog,
    pub place: &'a DeliveryTarget,
    pub automation: &'a Automation,
    pub when: &'a When,
    pub occurrence: &'a Occurrence,
}

/// The prefix of keys within which identities, subjects and scopes are counted.
pub(super) struct KeyNamespace(pub String);

impl KeyNamespace {
    pub(super) fn new(source: SourceKind, owner: &OwnerKey, automation: &Automation) -> Self {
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
    pub(super) fn team(&self) -> Option<&'a Team> {
        self.catalog.team_of(&self.automation.owner())
    }

    pub(super) fn keys(&self, once_for: Option<NamedId>) -> OccurrenceKeys {
        let mut keys = self.occurrence.facts.keys();
        if self.occurrence.facts.is_tentative() {
            keys.identity = keys.identity.map(|identity| format!("{}|{identity}", self.automation.id));
        } else if let Some(thing) = &once_for {
            keys.identity = Some(thing.key.clone());
        }
        OccurrenceKeys { subject: once_for.or(keys.subject), ..keys }
    }

    /// The event's dedupe keys under the automation's other sources.
    pub(super) fn aliases(&self, owner: &OwnerKey, readings: &[Occurrence]) -> Vec<Key> {
        let alias = |Occurrence { facts, .. }: &Occurrence| {
            let source = Some(facts.source()).filter(|source| *source != self.when.source())?;
            self.automation.whens().iter().find(|when| when.source() == source)?;
            Some(Key::new(&[&KeyNamespace::new(source, owner, self.automation).0], &facts.keys().identity?))
        };
        readings.iter().filter_map(alias).collect()
    }

    /// The subjects that a git host's body has under the automation's when for any of that host's events, and
    /// the one that a call has by its signed time.
    pub(super) fn body_subjects(&self, owner: &OwnerKey, readings: &[Occurrence]) -> Vec<Key> {
        let mut keys = Vec::new();
        for Occurrence { facts, .. } in readings {
            if let Facts::GithubEvent(event) | Facts::GithubTrigger(event) = facts
                && self.automation.whens().iter().any(|when| when.source() == facts.source())
            {
                let namespace = KeyNamespace::new(facts.source(), owner, self.automation);
                keys.extend(event.subjects().map(|subject| namespace.named("subject", &subject).key));
            }
            if let Facts::Inbound(event) = facts
                && let Some(signed) = event.signed_call()
            {
                keys.push(
                    KeyNamespace::new(facts.source(), owner, self.automation).named("subject", &signed).key,
                );
            }
        }
        keys
    }

    /// The payload for the decision, which has a large head only if the automation reads it.
    pub(super) fn payload_to_keep(&self) -> Payload {
        let payload = &self.occurrence.payload;
        let is_large = payload.head().is_some_and(|head| head.stored().len() > MAX_UNREAD_BYTES);
        if is_large && head_paths(self.catalog, self.automation).is_empty() {
            return payload.with_head(None);
        }
        payload.clone()
    }

    pub(super) fn type_suffixes(&self) -> TypeSuffixes {
        let Facts::Inbound(facts) = &self.occurrence.facts else { return TypeSuffixes::default() };
        let spec =
            self.catalog.endpoints.get(&facts.endpoint_id).and_then(|endpoint| endpoint.spec.as_deref());
        spec.map(|spec| facts.type_suffixes(spec)).unwrap_or_default()
    }

    pub(super) fn debounce(&self) -> Option<Debounce> {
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
    pub(super) fn target(&self) -> Result<Option<&'a Connection>> {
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
    pub(super) fn obstacle(&self, repository: Option<&Connection>) -> Option<String> {
        if let Some(team) = self.team().filter(|team| !team.active) {
            return Some(format!("The team {} is inactive.", team.name));
        }
        let host = self.catalog.teams.get(&repository?.team_id)?;
        let switch = Settings::of(self.catalog, Some(host)).switched_off(self.when.source())?;
        Some(format!("The setting {switch} is off for {}, which owns the repository to act on.", host.name))
    }

    pub(super) fn case(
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

    pub(super) fn run(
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
        let launch = readiness::prepare(catalog, automation, version, repository, when, occurrence, now)?;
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
