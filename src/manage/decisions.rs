//! Reading the ledger, and taking a decision again.

use super::accounts::NewAccount;
use super::overtaken::{Finder, NewerEvent};
use super::prelude::*;
use super::status_comments::{self, StatusCommentView};
use super::{automations, statuses};
use crate::domain::agents::trial;
use crate::domain::chain::Chain;
use crate::domain::clause::Clause;
use crate::domain::git::HostUser;
use crate::domain::guards::DecisionCause;
use crate::domain::invalid::read;
use crate::domain::keys::{Key, OwnerKey};
use crate::domain::outcome::Outcome;
use crate::domain::sentence::Sentence;
use crate::domain::sources::{Channel, SourceKind, jira};
use crate::domain::text::clip;
use crate::store::ledger::decisions::{Decision, DecisionFilter};
use crate::store::ledger::superseded;
use crate::store::models::Owner;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DecisionView {
    pub id: DecisionId,
    pub outcome: Outcome,
    pub code: Option<Code>,
    pub reason: Sentence,
    pub summary: String,
    pub run_id: Option<RunId>,
    /// `None` once the automation is deleted.
    pub automation_id: Option<AutomationId>,
    pub automation_name: String,
    #[serde(skip)]
    pub is_agent_trial: bool,
    pub revision: i32,
    pub source: SourceKind,
    pub owner_key: OwnerKey,
    /// The name of the repository or the team.
    pub owner_name: String,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    pub delivery_id: Option<DeliveryId>,
    pub dedupe_key: Option<Key>,
    pub subject_key: Option<String>,
    pub scope_key: Option<String>,
    pub facts: Value,
    pub trace: Vec<Clause>,
    /// The runs that led to it, oldest first.
    pub chain: Chain,
    pub retried_at: Option<Timestamp>,
    /// The decision that took this one again.
    pub retried_as: Option<DecisionId>,
    /// The decision that this one took again.
    pub retry_of: Option<DecisionId>,
    /// The run that Run again asked to repeat.
    pub run_again_of: Option<RunId>,
    /// The newer decision that took its place.
    pub superseded_by: Option<DecisionId>,
    /// The decisions whose place it took. Lists leave them out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub supersedes: Vec<DecisionId>,
    /// What has become of its event since. The ledger's list and a single decision have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<statuses::CurrentStatus>,
    /// The newer event whose work taking this one again may undo. The ledger's list and a single decision have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overtaken_by: Option<NewerEvent>,
    /// The comment that tells whoever asked how the request stands. Only a single decision has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_comment: Option<StatusCommentView>,
    pub can_retry: bool,
    /// What is in the way, for a decision that the reader could take again otherwise.
    pub cannot_retry_because: Option<String>,
    /// The unlinked git host account for which this was suppressed. Only an admin is shown it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlinked_account: Option<NewAccount>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DecisionQuery {
    pub automation_id: Option<AutomationId>,
    /// One outcome, or several with commas between.
    pub outcome: Option<String>,
    pub source: Option<SourceKind>,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub q: Option<String>,
}

pub(super) fn owner_name(tx: &Transaction<'_>, team: Option<&TeamId>, key: &OwnerKey) -> String {
    let repository = || tx.catalog.connections.values().find(|connection| connection.owner_key == *key);
    match (key.as_str().starts_with('@'), team.and_then(|id| tx.catalog.teams.get(id))) {
        (false, _) => repository().map_or(key.as_str(), |connection| &connection.full_name).to_owned(),
        (true, team) => team.map_or("Platform", |team| &team.name).to_owned(),
    }
}

/// Why a decision cannot be taken again, if it cannot.
fn why_not_retryable(decision: &Decision) -> Option<&'static str> {
    match (decision.outcome, decision.retried_at, decision.code) {
        (Outcome::Started, ..) => Some("This decision started a run, and nothing starts twice."),
        (Outcome::Batched, ..) => Some("A run took this event in its batch, and nothing starts twice."),
        (Outcome::Held, ..) => Some("This decision is held, and is taken again when its wait is over."),
        _ if decision.run_again_of.is_some() => {
            Some("This decision refused to run a run again. Ask for that on the run's page.")
        }
        (_, Some(_), _) => Some("This decision has already been taken again."),
        (.., Some(Code::SignatureInvalid | Code::WebhookSigningNotConfigured)) => {
            Some("The call was never verified, so nothing of it was kept.")
        }
        _ => None,
    }
}

fn unlinked_account(tx: &Transaction<'_>, decision: &Decision) -> Option<NewAccount> {
    let actor =
        (tx.actor.admin && decision.outcome == Outcome::Precondition).then(|| &decision.facts["actor"])?;
    let HostUser { id, login, .. } = read(actor).ok().filter(|person: &HostUser| !person.bot)?;
    let host =
        &tx.catalog.connections.values().find(|connection| connection.owner_key == decision.owner_key)?.host;
    tx.catalog.account_at(host, id).is_none().then(|| NewAccount {
        host: host.clone(),
        account_id: id.into(),
        login,
    })
}

pub(super) fn view(tx: &Transaction<'_>, mut decision: Decision) -> DecisionView {
    let automation = tx.catalog.automations.get(&decision.automation_id);
    if decision.source.descriptor().channel == Channel::Tracker {
        let access = tx.access(&decision.team_id.clone().map_or(Owner::Platform, Owner::Team));
        if access < Access::Manage {
            jira::withhold_text(&mut decision.facts.0, &mut decision.trace.0);
        }
        // The title is not stored in the summary, because everyone can read and search that.
        if let Some(title) = decision.facts["title"].as_str().filter(|title| !title.is_empty()) {
            decision.summary = clip(&format!("{}: {title}", decision.summary), 200);
        }
        // Only the owning team may see the run and the delivery.
        if access == Access::None {
            (decision.run_id, decision.delivery_id) = (None, None);
        }
    }
    let may_retry = why_not_retryable(&decision).is_none()
        && automation.is_some_and(|automation| tx.access(&automation.owner()) == Access::Manage);
    let obstacle = may_retry.then(|| super::retaking::decide_again_obstacle(tx, &decision)).flatten();
    DecisionView {
        reason: decision.explanation(),
        is_agent_trial: trial::is_trial(&decision.automation_id),
        unlinked_account: unlinked_account(tx, &decision),
        can_retry: may_retry && obstacle.is_none(),
        cannot_retry_because: obstacle,
        owner_name: owner_name(tx, decision.team_id.as_ref(), &decision.owner_key),
        automation_id: automation.map(|automation| automation.id.clone()),
        connection_id: decision.connection_id.filter(|id| tx.catalog.connections.contains_key(id)),
        superseded_by: match decision.cause.as_deref().map(DecisionCause::underlying) {
            Some(DecisionCause::Replaced { by }) => by.clone(),
            Some(DecisionCause::NewerIsWaiting(newer)) => Some(newer.clone()),
            _ => None,
        },
        supersedes: Vec::new(),
        current: None,
        status_comment: None,
        overtaken_by: None,
        retried_as: decision.retried_as,
        retry_of: decision.retry_of,
        run_again_of: decision.run_again_of,
        id: decision.id,
        outcome: decision.outcome,
        code: decision.code,
        summary: decision.summary,
        run_id: decision.run_id,
        automation_name: decision.automation_name,
        revision: decision.revision,
        source: decision.source,
        owner_key: decision.owner_key,
        team_id: decision.team_id,
        delivery_id: decision.delivery_id,
        dedupe_key: decision.dedupe_key,
        subject_key: decision.subject_key,
        scope_key: decision.scope_key,
        facts: decision.facts.0,
        trace: decision.trace.0,
        chain: decision.chain.map(|chain| chain.0).unwrap_or_default(),
        retried_at: decision.retried_at,
        created_at: decision.created_at,
    }
}

/// A view that also names the event which has overtaken it, if it could be taken again.
fn view_with_newer(
    tx: &mut Transaction<'_>,
    finder: &mut Finder,
    decision: Decision,
) -> Result<DecisionView> {
    let is_open = why_not_retryable(&decision).is_none();
    let overtaken_by = if is_open { finder.newer_than(tx, &decision)? } else { None };
    Ok(DecisionView { overtaken_by, ..view(tx, decision) })
}

pub(super) fn find(tx: &mut Transaction<'_>, id: &DecisionId) -> Result<Decision> {
    let visibility = tx.actor.visibility(tx.catalog);
    let decision = Decision::find(tx.conn, id)?
        .filter(|row| visibility.covers(row.team_id.as_ref(), row.connection_id.as_ref()));
    decision.ok_or_else(|| Problem::not_found("decision"))
}

pub fn list(caller: &Caller, query: DecisionQuery, window: PageOptions) -> TxFuture<'_, Page<DecisionView>> {
    caller.read(move |tx| {
        let outcomes =
            query.outcome.iter().flat_map(|list| list.split(',')).take(Outcome::ALL.len()).map(str::parse);
        let owner_key = |id: ConnectionId| {
            tx.access(&Owner::Repository(id.clone())).require(Access::Read, "repository")?;
            tx.catalog.connection(&id).map(|connection| connection.owner_key.clone())
        };
        let filter = DecisionFilter {
            outcomes: outcomes
                .collect::<Result<_, String>>()
                .map_err(|message| Code::InvalidRequest.at("outcome", message))?,
            owner_key: query.connection_id.map(owner_key).transpose()?,
            automation_id: query.automation_id,
            source: query.source,
            team_id: query.team_id,
            since: query.since,
            until: query.until,
            search: query.q,
        };
        let Page { items, next } =
            Decision::list(tx.conn, &tx.actor.visibility(tx.catalog), &filter, &window)?;
        let mut finder = Finder::default();
        let items = items.into_iter().map(|decision| view_with_newer(tx, &mut finder, decision));
        let mut page = Page { items: items.collect::<Result<Vec<_>>>()?, next };
        statuses::add_current(tx, &mut page.items).map(|()| page)
    })
}

/// Lists one automation's decisions. An automation that the caller may not read is not found.
pub async fn of_automation(
    caller: &Caller,
    id: AutomationId,
    query: DecisionQuery,
    window: PageOptions,
) -> Result<Page<DecisionView>> {
    let id = caller
        .read(move |tx| automations::find(tx, &id, Access::Read).map(|automation| automation.id.clone()))
        .await?;
    list(caller, DecisionQuery { automation_id: Some(id), ..query }, window).await
}

pub fn get(caller: &Caller, id: DecisionId) -> TxFuture<'_, DecisionView> {
    caller.read(move |tx| {
        let decision = find(tx, &id)?;
        let supersedes = superseded::replaced_by(tx.conn, &decision)?;
        let status_comment = status_comments::of_decision(tx, &decision)?;
        let mut shown = DecisionView {
            supersedes,
            status_comment,
            ..view_with_newer(tx, &mut Finder::default(), decision)?
        };
        statuses::add_current(tx, std::slice::from_mut(&mut shown)).map(|()| shown)
    })
}

/// Takes a decision again and returns the new one, which may be another suppression.
pub async fn retry(caller: &Caller, automation: AutomationId, id: DecisionId) -> Result<DecisionView> {
    let recorded = caller.read(move |tx| {
        let automation = automations::find(tx, &automation, Access::Manage)?;
        let decision = find(tx, &id).ok().filter(|decision| decision.automation_id == automation.id);
        let decision = decision.ok_or_else(|| Problem::not_found("decision"))?;
        why_not_retryable(&decision).map_or(Ok(()), |why| Err(Code::NotRetryable.because(why)))?;
        automations::check_launch(tx, automation)?;
        if !Decision::has_payload(tx.conn, &id)? {
            return Err(Code::NotRetryable
                .because("Its endpoint keeps no bodies, so there is nothing to decide on. Have the sender send it again."));
        }
        Ok((decision, Decision::occurrence(tx.conn, &id)?))
    });
    let (earlier, occurrence) = recorded.await?;
    let (earlier_id, name) = (earlier.id.clone(), earlier.automation_name.clone());
    let decided = caller.engine.decide_again(earlier, occurrence).await?;
    let after = serde_json::json!({ "decisionId": decided.id, "outcome": decided.outcome });
    caller.audit(AuditAction::DecideAgain, (AuditKind::Decision, earlier_id.as_str(), &name), after).await?;
    get(caller, decided.id).await
}
