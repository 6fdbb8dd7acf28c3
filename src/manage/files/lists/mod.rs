//! The lists that a file can have. Each has a function that exports it and one that saves an entry of it.

mod automations;
mod commands;
mod endpoints;
mod repositories;
mod teams;
mod templates;

use serde_json::json;

use super::batch::Batch;
use super::entries::{Entry, Members};
use super::export::{Export, Item};
use crate::domain::problem::{Code, Problem};
use crate::domain::string_enum::string_enum;
use crate::manage::templates::TemplateDraft;
use crate::manage::{self, Transaction};

string_enum! {
    /// In the order they are applied: an entry refers only to lists above its own.
    List {
        Organizations = "organizations",
        Teams = "teams",
        Settings = "settings",
        Secrets = "secrets",
        Repositories = "repositories",
        Workspaces = "workspaces",
        Commands = "commands",
        Services = "services",
        Mailboxes = "mailboxes",
        Templates = "templates",
        Endpoints = "endpoints",
        Automations = "automations",
        Schedules = "schedules",
    }
}

impl List {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Repositories => "repository",
            Self::Mailboxes => "mailbox",
            _ => self.as_str().trim_end_matches('s'),
        }
    }

    /// A schedule is a short way to write an automation.
    pub fn kind(self) -> Self {
        if self == Self::Schedules { Self::Automations } else { self }
    }
}

pub fn export(export: &mut Export<'_>) {
    teams::export(export);
    repositories::export(export);
    commands::export(export);
    endpoints::export_mailboxes(export);
    templates::export(export);
    endpoints::export(export);
    automations::export(export);
}

/// Makes the thing or brings it in line, and returns the id that its exported item has.
pub fn put(batch: &mut Batch<'_>, list: List, members: Members) -> Result<String, Problem> {
    let put = match list {
        List::Organizations => teams::put_organization,
        List::Teams => teams::put,
        List::Settings => teams::put_setting,
        List::Secrets => teams::put_secret,
        List::Repositories => repositories::put,
        List::Workspaces => commands::put_workspace,
        List::Commands => commands::put,
        List::Services => commands::put_service,
        List::Mailboxes => endpoints::put_mailbox,
        List::Templates => templates::put,
        List::Endpoints => endpoints::put,
        List::Automations => automations::put,
        List::Schedules => automations::put_schedule,
    };
    put(batch, members)
}

pub fn has_query(entry: &Entry) -> bool {
    let own = json!(entry.members);
    own["when"].as_array().into_iter().flatten().chain([&own]).any(|when| !when["filters"]["jql"].is_null())
}

pub fn is_prunable(item: &Item) -> bool {
    match item.list.kind() {
        List::Automations | List::Endpoints => true,
        List::Templates => !manage::seed::is_built_in(&item.id) && item.members["active"] != false,
        _ => false,
    }
}

/// Runs point at a template, so that is only made inactive.
pub fn prune(tx: &mut Transaction<'_>, item: &Item) -> Result<(), Problem> {
    let (catalog, unknown) = (tx.catalog, |message: String| Code::Internal.because(message));
    match item.list {
        List::Templates => {
            let template = catalog.template(&item.id.parse().map_err(unknown)?)?;
            let user = catalog.automations.values().find(|own| own.template_id == template.id);
            if let Some(user) = user {
                return Err(Code::Conflict.because(format!("The automation {} starts it.", user.name)));
            }
            let draft = TemplateDraft { active: Some(false), ..TemplateDraft::default() };
            manage::templates::save(tx, template.clone(), draft).map(drop)
        }
        List::Endpoints => {
            manage::endpoints::remove(tx, catalog.endpoint(&item.id.parse().map_err(unknown)?)?)
        }
        _ => manage::automations::remove(tx, catalog.automation(&item.id.parse().map_err(unknown)?)?),
    }
}
