//! The lists that a file can have. Each has a function that exports it and one that saves an entry of it.

pub mod automations;
pub mod commands;
pub mod endpoints;
pub mod repositories;
pub mod teams;
pub mod templates;

use super::batch::ApplyBatch;
use super::entries::{EntryMembers, FileEntry};
use super::export::{ExportedEntry, Exporter};
use crate::domain::string_enum::string_enum;
use crate::manage::prelude::*;

use crate::manage;

string_enum! {
    /// The top-level lists of a file, in the order they are applied. An entry refers only to lists above its own.
    ListKind {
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

impl ListKind {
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

pub fn export(export: &mut Exporter<'_>) {
    teams::export(export);
    repositories::export(export);
    commands::export(export);
    endpoints::export_mailboxes(export);
    templates::export(export);
    endpoints::export(export);
    automations::export(export);
}

/// Creates or updates what the entry describes, and returns the id that it is exported under.
pub fn put(batch: &mut ApplyBatch<'_>, list: ListKind, members: EntryMembers) -> Result<String> {
    let put = match list {
        ListKind::Organizations => teams::put_organization,
        ListKind::Teams => teams::put,
        ListKind::Settings => teams::put_setting,
        ListKind::Secrets => teams::put_secret,
        ListKind::Repositories => repositories::put,
        ListKind::Workspaces => commands::put_workspace,
        ListKind::Commands => commands::put,
        ListKind::Services => commands::put_service,
        ListKind::Mailboxes => endpoints::put_mailbox,
        ListKind::Templates => templates::put,
        ListKind::Endpoints => endpoints::put,
        ListKind::Automations => automations::put,
        ListKind::Schedules => automations::put_schedule,
    };
    put(batch, members)
}

pub fn has_query(entry: &FileEntry) -> bool {
    let members = json!(entry.members);
    members["when"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&members])
        .any(|when| !when["filters"]["jql"].is_null())
}

pub fn is_prunable(item: &ExportedEntry) -> bool {
    match item.list.kind() {
        ListKind::Automations | ListKind::Endpoints => true,
        ListKind::Templates => !manage::seed::is_built_in(&item.id) && item.members["active"] != false,
        _ => false,
    }
}

/// Removes something that the files leave out. Runs refer to a template, so that is only made inactive.
pub fn prune(tx: &mut Transaction<'_>, item: &ExportedEntry) -> Result<()> {
    let (catalog, unknown) = (tx.catalog, |message: String| Code::Internal.because(message));
    match item.list {
        ListKind::Templates => {
            let template = catalog.template(&item.id.parse().map_err(unknown)?)?;
            let user = catalog.automations.values().find(|automation| automation.template_id == template.id);
            if let Some(user) = user {
                return Err(Code::Conflict.because(format!("The automation {} starts it.", user.name)));
            }
            templates::deactivate(tx, &template.id)
        }
        ListKind::Endpoints => {
            manage::endpoints::remove(tx, catalog.endpoint(&item.id.parse().map_err(unknown)?)?)
        }
        _ => manage::automations::remove(tx, catalog.automation(&item.id.parse().map_err(unknown)?)?),
    }
}
