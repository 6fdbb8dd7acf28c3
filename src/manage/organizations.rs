//! Organizations, which hold the monthly budget.

use super::prelude::*;
use super::{present, require_unique, required};
use crate::domain::money::{Payer, Usd};
use crate::store::ledger::{budgets, spend};
use crate::store::models::Organization;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OrganizationView {
    pub id: OrganizationId,
    pub name: String,
    pub monthly_budget_usd: Option<Usd>,
    /// What its teams' runs cost in this UTC month, unless another month was asked for.
    pub spent_usd: Usd,
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OrganizationDraft {
    pub name: Option<String>,
    /// What its teams' runs may cost in a UTC month.
    #[serde(default, deserialize_with = "present")]
    pub monthly_budget_usd: Option<Option<Usd>>,
}

fn view(tx: &mut Transaction<'_>, organization: &Organization) -> Result<OrganizationView> {
    view_in(tx, organization, tx.now)
}

fn view_in(
    tx: &mut Transaction<'_>,
    organization: &Organization,
    month: Timestamp,
) -> Result<OrganizationView> {
    let Organization { id, name, monthly_budget, created_at } = organization.clone();
    let spent_usd = spend::this_month(tx.conn, &Payer::Organization(id.clone()), month)?;
    Ok(OrganizationView { id, name, monthly_budget_usd: monthly_budget, spent_usd, created_at })
}

pub(super) fn visible<'a>(tx: &Transaction<'a>, id: &OrganizationId) -> Result<&'a Organization> {
    let mut teams = tx.catalog.teams.values().filter(|team| team.organization_id == *id);
    let belongs = tx.actor.admin || teams.any(|team| tx.actor.team_access(&team.id) != Access::None);
    tx.catalog.organizations.get(id).filter(|_| belongs).ok_or_else(|| Problem::not_found("organization"))
}

/// The reader's organizations, with the budget and the spend that each had in the month of this instant.
pub(super) fn in_month(tx: &mut Transaction<'_>, month: Timestamp) -> Result<Vec<OrganizationView>> {
    let readable: Vec<_> = tx.catalog.organizations.keys().filter_map(|id| visible(tx, id).ok()).collect();
    let mut views = Vec::new();
    for organization in readable {
        let (payer, current) = (Payer::Organization(organization.id.clone()), organization.monthly_budget);
        let monthly_budget_usd = budgets::at_end_of(tx.conn, &payer, month, current)?;
        views.push(OrganizationView { monthly_budget_usd, ..view_in(tx, organization, month)? });
    }
    Ok(views)
}

pub fn list(caller: &Caller, window: PageOptions) -> TxFuture<'_, Page<OrganizationView>> {
    caller.read(move |tx| {
        let readable = tx.catalog.organizations.keys().rev().filter_map(|id| visible(tx, id).ok());
        window.page(readable, |row| row.id.as_str()).try_map(|row| view(tx, row))
    })
}

pub fn get(caller: &Caller, id: OrganizationId) -> TxFuture<'_, OrganizationView> {
    caller.read(move |tx| view(tx, visible(tx, &id)?))
}

pub fn create(caller: &Caller, draft: OrganizationDraft) -> TxFuture<'_, OrganizationView> {
    caller.configure(move |tx| {
        tx.actor.require_admin()?;
        put(tx, None, draft)
    })
}

pub fn update(
    caller: &Caller,
    id: OrganizationId,
    draft: OrganizationDraft,
) -> TxFuture<'_, OrganizationView> {
    caller.configure(move |tx| {
        let organization = visible(tx, &id)?;
        tx.actor.require_admin()?;
        put(tx, Some(organization), draft)
    })
}

pub(super) fn put(
    tx: &mut Transaction<'_>,
    saved: Option<&Organization>,
    draft: OrganizationDraft,
) -> Result<OrganizationView> {
    let before = saved.map(|saved| view(tx, saved)).transpose()?;
    let mut organization = match saved {
        Some(saved) => saved.clone(),
        None => {
            let (id, name) = (OrganizationId::new(tx.now), required("name", draft.name.clone())?);
            Organization { id, name, monthly_budget: None, created_at: tx.now }
        }
    };
    organization.name = validate::name("name", &draft.name.unwrap_or(organization.name))?;
    organization.monthly_budget = draft.monthly_budget_usd.unwrap_or(organization.monthly_budget);
    let others = tx.catalog.organizations.values().filter(|other| other.id != organization.id);
    require_unique("organization", &organization.name, others.map(|other| &other.name))?;
    organization.save(tx.conn)?;
    if let Some(saved) = saved {
        let payer = Payer::Organization(saved.id.clone());
        super::budgets::changed(tx, &payer, saved.monthly_budget, organization.monthly_budget)?;
    }
    let after = view(tx, &organization)?;
    tx.audit_save((AuditKind::Organization, after.id.as_str(), &after.name), before, &after)?;
    Ok(after)
}
