//! The operations that people ask for, through the pages, the API or YAML files. Each one authorizes, validates,
//! writes and audits.

pub mod access;
pub mod accounts;
pub mod alerts;
pub mod app_secrets;
mod audit;
pub mod automations;
pub mod callback_endpoints;
mod caller;
pub mod commands;
pub mod connections;
pub mod decisions;
pub mod deliveries;
pub mod endpoints;
pub mod event_endpoints;
pub mod files;
pub mod git_hosts;
pub mod grants;
pub mod holds;
pub mod hooks;
pub mod hooks_file;
pub mod imports;
pub mod integrations;
pub mod jira;
pub mod mailboxes;
pub mod messages;
pub mod monitoring;
pub mod organizations;
mod passwords;
pub mod pauses;
pub mod replays;
pub mod runs;
pub mod schedules;
pub mod seed;
pub mod services;
pub mod settings;
pub mod spend;
pub mod sso;
pub mod status_bar;
pub mod team_secrets;
pub mod teams;
pub mod template_webhooks;
pub mod templates;
pub mod tokens;
pub mod triggers;
pub mod users;
mod validation;

pub use self::audit::{AuditQuery, audit_log};
pub use self::caller::Caller;
pub(crate) use self::caller::Transaction;
use self::validation::{
    accept_credential, accept_team_ids, or_default, present, require_room, require_unique, required,
    take_member,
};
