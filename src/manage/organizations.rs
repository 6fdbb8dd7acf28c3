//! Organizations, which hold the monthly budget.

use serde::{Deserialize, Serialize};

use super::{Caller, Transaction, given, require_unique, required};
use crate::domain::ids::OrganizationId;
use crate::domain::money::{Payer, Usd};
use crate::domain::problem::Problem;
use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::policy::permissions::Access;
use crate::store::ledger::{Page, Window, spend};
use crate::store::models::Organization;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OrganizationView {
    pub id: OrganizationId,
    pub name: String,
    pub monthly_budget_usd: Option<Usd>,
    /// In this UTC month, unless another was asked for.
    pub spent_usd: Usd,
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OrganizationDraft {
    pub name: Option<String>,
    #[serde(default, deserialize_with = "given")]
    pub monthly_budget_usd: Option<Option<Usd>>,
}

pub(super) fn view(
    tx: &mut Transaction<'_>,
    organization: &Organization,
) -> Result<OrganizationView, Problem> {
    view_in(tx, organization, tx.now)
}

fn view_in(
    tx: &mut Transaction<'_>,
    organization: &Organization,
    month: Timestamp,
) -> Result<OrganizationView, Problem> {
    let Organization { id, name, monthly_budget, created_at } = organization.clone();
    let spent_usd = spend::this_month(tx.conn, &Payer::Organization(id.clone()), month)?;
    Ok(OrganizationView { id, name, monthly_budget_usd: monthly_budget, spent_usd, created_at })
}

pub(super) fn visible<'a>(tx: &Transaction<'a>, id: &OrganizationId) -> Result<&'a Organization, Problem> {
    let mut teams = tx.catalog.teams.values().filter(|team| team.organization_id == *id);
    let belongs = tx.actor.admin || teams.any(|team| tx.actor.team_access(&team.id) != Access::None);
    tx.catalog.organizations.get(id).filter(|_| belongs).ok_or_else(|| Problem::not_found("organization"))
}

/// The reader's organizations, with what each spent in the month of this instant.
pub(super) fn in_month(tx: &mut Transaction<'_>, month: Timestamp) -> Result<Vec<OrganizationView>, Problem> {
    let own: Vec<_> = tx.catalog.organizations.keys().filter_map(|id| visible(tx, id).ok()).collect();
    own.into_iter().map(|organization| view_in(tx, organization, month)).collect()
}

pub async fn list(caller: &Caller, window: Window) -> Result<Page<OrganizationView>, Problem> {
    caller
        .read(move |tx| {
            let page = window
                .page(tx.catalog.organizations.keys().rev().filter_map(|id| visible(tx, id).ok()), |row| {
                    row.id.as_str()
                });
            Ok(Page {
                items: page.items.iter().map(|row| view(tx, row)).collect::<Result<_, _>>()?,
                next: page.next,
            })
        })
        .await
}

pub async fn get(caller: &Caller, id: OrganizationId) -> Result<OrganizationView, Problem> {
    caller.read(move |tx| view(tx, visible(tx, &id)?)).await
}

pub async fn create(caller: &Caller, draft: OrganizationDraft) -> Result<OrganizationView, Problem> {
    caller
        .write(move |tx| {
            tx.actor.require_admin()?;
            let name = required("name", draft.name.clone())?;
            save(
                tx,
                None,
                Organization {
                    id: OrganizationId::new(tx.now),
                    name,
                    monthly_budget: None,
                    created_at: tx.now,
                },
                draft,
            )
        })
        .await
}

pub async fn update(
    caller: &Caller,
    id: OrganizationId,
    draft: OrganizationDraft,
) -> Result<OrganizationView, Problem> {
    caller
        .write(move |tx| {
            let organization = visible(tx, &id)?;
            tx.actor.require_admin()?;
            let before = view(tx, organization)?;
            save(tx, Some(before), organization.clone(), draft)
        })
        .await
}

pub(super) fn save(
    tx: &mut Transaction<'_>,
    before: Option<OrganizationView>,
    mut organization: Organization,
    draft: OrganizationDraft,
) -> Result<OrganizationView, Problem> {
    organization.name = text::name("name", &draft.name.unwrap_or(organization.name))?;
    organization.monthly_budget = draft.monthly_budget_usd.unwrap_or(organization.monthly_budget);
    let others = tx.catalog.organizations.values().filter(|other| other.id != organization.id);
    require_unique("organization", &organization.name, others.map(|other| &other.name))?;
    organization.save(tx.conn)?;
    let after = view(tx, &organization)?;
    tx.audit(
        if before.is_some() { "update" } else { "create" },
        ("Organization", after.id.as_str(), &after.name),
        before,
        &after,
    )?;
    Ok(after)
}
