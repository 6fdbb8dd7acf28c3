//! Listing, creating, updating and deleting automations of every kind.

mod batches;
mod changes;
mod checks;
mod choices;
mod credentials;
mod defaults;
mod doubts;
mod draft;
mod faults;
mod listeners;
mod polling;
mod run;
mod shadowed;
mod template_choices;
mod tracker;
mod view;
mod warnings;
mod whole;

pub(crate) use self::checks::check_gate;
pub(super) use self::checks::{check, check_launch};
pub use self::choices::{EditorChoices, OwnerChoices, editor_choices, owners};
pub(super) use self::defaults::default_limits;
pub(crate) use self::doubts::{of as doubts_about, of_filters as filter_doubts};
pub(super) use self::draft::blank;
pub use self::draft::{AutomationDraft, MAX_WHENS, WhenDraft};
pub(super) use self::faults::cannot_start;
pub(crate) use self::faults::{Faults, faults};
pub use self::listeners::listening_to;
pub use self::polling::poll_now;
pub use self::run::{RunRequest, run};
pub(crate) use self::shadowed::shadow_warning;
pub use self::template_choices::{ChoiceQuery, TemplateChoice, template_choices};
pub(super) use self::tracker::try_queries;
pub(super) use self::view::views;
pub use self::view::{AutomationDefinition, AutomationKind, AutomationView};
pub(super) use self::whole::{put, reset_to_defaults};
use super::prelude::*;
use super::require_room;
use crate::domain::guards::DecisionCause;
use crate::domain::money::Payer;
use crate::store::ledger::{bulk_jobs, holds, polls, streaks};
use crate::store::models::{Automation, Owner};

/// Each delivery is tried against all of its owner's automations, so their number bounds that work.
const MAX_PER_OWNER: usize = 1000;

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AutomationQuery {
    pub connection_id: Option<ConnectionId>,
    /// Lists the team's automations that no repository owns.
    pub team_id: Option<TeamId>,
    pub kind: Option<AutomationKind>,
    /// Words to find in the name, the owner or the sentence.
    pub q: Option<String>,
}

/// A page of automations.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutomationList {
    #[serde(flatten)]
    pub page: Page<AutomationView>,
    /// Whether the caller may add an automation to the owner that the query names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub can_manage: Option<bool>,
}

pub(crate) fn find<'a>(tx: &Transaction<'a>, id: &AutomationId, wanted: Access) -> Result<&'a Automation> {
    let automation = tx.catalog.automation(id)?;
    tx.access(&automation.owner()).require(wanted, "automation")?;
    Ok(automation)
}

/// The automations that the caller may read, newest first.
pub(super) fn readable<'a, 't>(
    tx: &'t Transaction<'a>,
) -> impl Iterator<Item = &'a Automation> + use<'a, 't> {
    tx.catalog.automations.values().rev().filter(|automation| tx.access(&automation.owner()) != Access::None)
}

/// The owner that a request names, if it names one.
fn named_owner(
    tx: &Transaction<'_>,
    connection: Option<&ConnectionId>,
    team: Option<&TeamId>,
    wanted: Access,
) -> Result<Option<Owner>> {
    let (owner, noun) = match (connection, team) {
        (Some(connection), None) => (Owner::Repository(connection.clone()), "repository"),
        (None, Some(team)) => (Owner::Team(team.clone()), "team"),
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => {
            return Err(Code::InvalidRequest.at("teamId", "give a connectionId or a teamId, not both"));
        }
    };
    tx.access(&owner).require(wanted, noun).map(|()| Some(owner))
}

/// The owner that a request names, or else the platform. The caller must manage it.
fn managed_owner(
    tx: &Transaction<'_>,
    connection: Option<&ConnectionId>,
    team: Option<&TeamId>,
) -> Result<Owner> {
    match named_owner(tx, connection, team, Access::Manage)? {
        Some(owner) => Ok(owner),
        None => tx.actor.require_admin().map(|()| Owner::Platform),
    }
}

pub fn list(caller: &Caller, query: AutomationQuery, window: PageOptions) -> TxFuture<'_, AutomationList> {
    caller.read(move |tx| {
        let catalog = tx.catalog;
        let owner = named_owner(tx, query.connection_id.as_ref(), query.team_id.as_ref(), Access::Read)?;
        let words =
            Vec::from_iter(query.q.unwrap_or_default().split_whitespace().take(10).map(str::to_lowercase));
        let wanted = |automation: &&Automation| {
            owner.as_ref().is_none_or(|owner| automation.owner() == *owner)
                && query.kind.is_none_or(|kind| kind == AutomationKind::of(automation))
                && (words.is_empty() || view::mentions(catalog, automation, &words))
        };
        let page = window.page(readable(tx).filter(wanted), |automation| automation.id.as_str());
        Ok(AutomationList {
            page: Page { items: views(tx, &page.items)?, next: page.next },
            can_manage: owner.map(|owner| tx.access(&owner) == Access::Manage),
        })
    })
}

/// Lists the newest automations that the caller may see, each labelled with its name and its owner's.
pub fn names(caller: &Caller, most: usize) -> TxFuture<'_, Vec<(AutomationId, String)>> {
    caller.read(move |tx| {
        let label = |automation: &Automation| {
            format!("{} · {}", automation.name, view::owner_name(tx.catalog, &automation.owner()))
        };
        Ok(readable(tx).take(most).map(|automation| (automation.id.clone(), label(automation))).collect())
    })
}

/// Returns an automation with its warnings, which lists leave out.
pub fn get(caller: &Caller, id: AutomationId) -> TxFuture<'_, AutomationView> {
    caller.read(move |tx| {
        let automation = find(tx, &id, Access::Read)?;
        let (mut warnings, view) = (warnings::of(tx, automation)?, views(tx, &[automation])?.remove(0));
        if view.last_decision.is_none() {
            warnings.extend(changes::likely_mistakes(tx.catalog, automation));
        }
        Ok(AutomationView { warnings, ..view })
    })
}

pub async fn create(caller: &Caller, mut draft: AutomationDraft) -> Result<AutomationView> {
    // Compiling regular expressions and asking Jira are slow, so both come before the write, which holds up deliveries.
    try_queries(caller, &preview(caller, None, Some(draft.clone())).await?).await?;
    let created = caller.configure(move |tx| {
        let blank = draft::begin(tx, &mut draft)?;
        insert(tx, blank, draft)
    });
    get(caller, created.await?.id).await
}

pub async fn update(caller: &Caller, id: AutomationId, draft: AutomationDraft) -> Result<AutomationView> {
    try_queries(caller, &preview(caller, Some(id.clone()), Some(draft.clone())).await?).await?;
    let updated = caller.configure(move |tx| revise(tx, find(tx, &id, Access::Manage)?.clone(), draft));
    get(caller, updated.await?.id).await
}

/// Returns the automation as it would be saved, for the tester. A member may ask for a saved one without changes.
pub fn preview(
    caller: &Caller,
    id: Option<AutomationId>,
    draft: Option<AutomationDraft>,
) -> TxFuture<'_, Automation> {
    caller.read(move |tx| match (id, draft) {
        (Some(id), None) => find(tx, &id, Access::Read).cloned(),
        (Some(id), Some(draft)) => draft::apply(tx, find(tx, &id, Access::Manage)?.clone(), draft),
        (None, draft) => {
            let mut draft = draft.unwrap_or_default();
            let blank = draft::begin(tx, &mut draft)?;
            draft::apply(tx, blank, AutomationDraft { name: None, ..draft })
        }
    })
}

pub(super) fn insert(
    tx: &mut Transaction<'_>,
    blank: Automation,
    draft: AutomationDraft,
) -> Result<Automation> {
    // The catalog's index would miss automations that the same apply of files has just made.
    let is_sibling =
        |other: &&Automation| other.connection_id == blank.connection_id && other.team_id == blank.team_id;
    let siblings = tx.catalog.automations.values().filter(is_sibling).count();
    require_room(siblings, "A repository or a team", MAX_PER_OWNER, "automations")?;
    super::required("name", draft.name.as_ref())?;
    revise(tx, blank, draft)
}

/// Applies the draft to `base`, checks the result, and saves it as the next revision if it differs.
pub(super) fn revise(
    tx: &mut Transaction<'_>,
    base: Automation,
    draft: AutomationDraft,
) -> Result<Automation> {
    let mut automation = draft::apply(tx, base, draft)?;
    let saved = tx.catalog.automations.get(&automation.id);
    automation.failure_stop =
        saved.filter(|_| !automation.enabled).and_then(|saved| saved.failure_stop.clone());
    let before = saved.map(AutomationDefinition::of);
    let after = AutomationDefinition::of(&automation);
    // Switching off or renaming must work however broken the rest has become.
    let only_label = before.as_ref().is_some_and(|before| before.same_work_as(&after));
    if automation.enabled || !only_label {
        checks::check(tx, &automation)?;
        checks::check_has_work(tx, &automation)?;
        polling::check_schedules(tx, &automation)?;
        polling::check_mail(tx, &automation)?;
    }
    let is_retested = before.as_ref().is_none_or(|before| json!(before.condition) != json!(after.condition));
    if is_retested && let Some(mismatch) = changes::column_mismatch(tx, &automation)? {
        return Err(Code::InvalidFilters.at("condition", mismatch));
    }
    if automation.enabled {
        checks::check_launch(tx, &automation)?;
        tracker::check(tx.catalog, &automation)?;
    }
    if json!(before) == json!(after) {
        return Ok(automation);
    }
    (automation.revision, automation.updated_at) = (automation.revision + 1, tx.now);
    automation.save(tx.conn)?;
    if let Some(saved) = saved {
        let [before, after] = [saved, &automation].map(|row| row.limits.monthly_budget_usd);
        super::budgets::changed(tx, &Payer::Automation(automation.id.clone()), before, after)?;
    }
    polls::align(tx.conn, &automation, tx.now)?;
    match (before.as_ref().map(|before| before.enabled), automation.enabled) {
        (Some(true), false) => {
            let cause = DecisionCause::SwitchedOffBy { person: tx.actor.name().into() };
            holds::discard_all(tx.conn, &automation.id, cause)?;
        }
        (Some(false), true) => {
            streaks::end(tx.conn, &automation.id)?;
            super::holds::dismiss_switched_off(tx, &automation.id)?;
        }
        _ => {}
    }
    tx.audit_save((AuditKind::Automation, automation.id.as_str(), &automation.name), before, &after)?;
    Ok(automation)
}

/// Deletes an automation and its endpoints. Its decisions stay, and so does what the guards remember.
pub fn delete(caller: &Caller, id: AutomationId) -> TxFuture<'_, ()> {
    caller.configure(move |tx| remove(tx, find(tx, &id, Access::Manage)?))
}

pub(super) fn remove(tx: &mut Transaction<'_>, automation: &Automation) -> Result<()> {
    holds::discard_all(tx.conn, &automation.id, DecisionCause::DeletedBy { person: tx.actor.name().into() })?;
    super::pauses::remove(tx, automation.id.as_str())?;
    streaks::end(tx.conn, &automation.id)?;
    crate::outbox::failed_runs::clear(tx.conn, &automation.id)?;
    super::holds::dismiss_limit_alerts(tx, &automation.id)?;
    bulk_jobs::delete_all(tx.conn, &automation.id)?;
    super::budgets::changed(
        tx,
        &Payer::Automation(automation.id.clone()),
        automation.limits.monthly_budget_usd,
        None,
    )?;
    automation.delete(tx.conn)?;
    let before = AutomationDefinition::of(automation);
    tx.audit(
        AuditAction::Delete,
        (AuditKind::Automation, automation.id.as_str(), &automation.name),
        before,
        (),
    )
}
