//! The operations that people ask for, through the pages, the API or YAML files. Each one authorizes, validates,
//! writes and audits.

pub mod access;
pub(crate) mod accounts;
pub(crate) mod agent;
pub(crate) mod alerts;
pub(crate) mod app_secrets;
mod audit;
pub(crate) mod automations;
pub(crate) mod batches;
pub(crate) mod budgets;
pub(crate) mod bulk;
pub(crate) mod callback_endpoints;
mod caller;
pub(crate) mod commands;
pub(crate) mod connections;
pub(crate) mod decisions;
pub(crate) mod deliveries;
pub(crate) mod dependents;
pub(crate) mod endpoints;
pub(crate) mod event_endpoints;
pub(crate) mod files;
pub(crate) mod git_hosts;
pub(crate) mod grants;
pub(crate) mod holds;
pub(crate) mod hooks;
pub(crate) mod hooks_file;
pub(crate) mod imports;
pub(crate) mod integrations;
pub(crate) mod jira;
pub(crate) mod label_guide;
pub(crate) mod mailboxes;
pub(crate) mod messages;
pub(crate) mod monitoring;
pub(crate) mod organizations;
pub mod overtaken;
mod passwords;
pub(crate) mod pauses;
mod prelude;
pub(crate) mod previous_secrets;
pub(crate) mod pull_requests;
pub(crate) mod replays;
pub(crate) mod retaking;
pub(crate) mod revisions;
mod role_losses;
pub(crate) mod run_health;
pub(crate) mod runs;
pub(crate) mod schedules;
pub(crate) mod second_chances;
pub mod seed;
pub(crate) mod services;
pub(crate) mod settings;
pub(crate) mod spend;
pub(crate) mod sso;
pub(crate) mod status_bar;
pub(crate) mod status_comments;
pub(crate) mod statuses;
pub(crate) mod team_secrets;
pub(crate) mod teams;
pub(crate) mod template_webhooks;
pub(crate) mod templates;
pub(crate) mod tokens;
pub(crate) mod triggers;
pub mod users;
mod validation;

pub use self::audit::{AuditQuery, AuditView, audit_log};
pub(crate) use self::caller::Transaction;
pub use self::caller::{Caller, Intent};
use self::validation::{
    accept_credential, accept_team_ids, or_default, present, require_room, require_unique, required,
    take_member,
};
