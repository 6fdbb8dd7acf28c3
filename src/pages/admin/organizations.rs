//! Creating an organization, and changing its name and budget.

use crate::domain::money::Usd;
use crate::manage::organizations::{self, OrganizationDraft, OrganizationView};
use crate::pages::listing::{self, Choices};
use crate::pages::prelude::*;
use crate::pages::tones::usage_tone;

/// Every organization, oldest first.
pub async fn all(req: &PageRequest) -> Result<Vec<OrganizationView>> {
    Ok(organizations::list(&req.caller, PageOptions::WHOLE).await?.items.into_iter().rev().collect())
}

pub async fn choices(req: &PageRequest) -> Result<Choices> {
    Ok(listing::choices(all(req).await?.into_iter().map(|organization| (organization.id, organization.name))))
}

pub fn budget_tone(spent: Usd, budget: Option<Usd>) -> &'static str {
    match budget.map(|budget| usage_tone(spent.dollars(), budget.dollars())) {
        Some(tone @ ("bad" | "warn")) => tone,
        _ => "good",
    }
}

#[derive(Template)]
#[template(path = "admin/organization.html")]
struct OrganizationPage {
    shell: Shell,
    /// `None` while the organization is being created.
    saved: Option<OrganizationView>,
    form: Form,
}

impl OrganizationPage {
    fn new(req: &PageRequest, saved: Option<OrganizationView>, form: Form) -> Result<Self> {
        req.actor.require_admin()?;
        Ok(Self { shell: req.shell(Section::Teams), saved, form })
    }

    fn heading(&self) -> &str {
        self.saved.as_ref().map_or("New organization", |saved| &saved.name)
    }
}

fn draft(form: &Form) -> Result<OrganizationDraft> {
    Ok(OrganizationDraft {
        name: Some(form.text("name").to_owned()),
        monthly_budget_usd: Some(form.optional("monthlyBudgetUsd")?),
    })
}

pub async fn new(req: PageRequest) -> Reply {
    page(OrganizationPage::new(&req, None, Form::default())?)
}

pub async fn edit(req: PageRequest) -> Reply {
    let saved = organizations::get(&req.caller, req.id()?).await?;
    let budget = saved.monthly_budget_usd.map(|budget| budget.dollars().to_string()).unwrap_or_default();
    let form = Form::from_iter([("name", saved.name.clone()), ("monthlyBudgetUsd", budget)]);
    page(OrganizationPage::new(&req, Some(saved), form)?)
}

pub async fn create(req: PageRequest) -> Reply {
    match async { organizations::create(&req.caller, draft(&req.form)?).await }.await {
        Ok(created) => req.done("/teams", format!("Created {}.", created.name)),
        Err(problem) => refused(OrganizationPage::new(&req, None, req.refusal(problem)?)?),
    }
}

pub async fn update(req: PageRequest) -> Reply {
    let saved = organizations::get(&req.caller, req.id()?).await?;
    match async { organizations::update(&req.caller, saved.id.clone(), draft(&req.form)?).await }.await {
        Ok(updated) => req.done("/teams", format!("Saved {}.", updated.name)),
        Err(problem) => refused(OrganizationPage::new(&req, Some(saved), req.refusal(problem)?)?),
    }
}
