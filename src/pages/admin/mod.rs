//! People and policy: teams, organizations, users, integrations, commands, settings, the audit log, and one's own account.

mod account;
mod agent;
pub(super) mod agent_fields;
mod audit;
pub(super) mod commands;
pub(super) mod git_hosts;
mod integrations;
pub(super) mod mailboxes;
mod organizations;
mod price_fields;
mod prices;
mod settings;
mod sso;
mod team;
mod teams;
mod users;

pub use self::organizations::budget_tone;
pub use self::teams::teams_by_name;
use crate::domain::account::Role;
use crate::web::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/teams", teams::list),
        post("/teams", teams::create),
        get("/teams/new", teams::new),
        get("/teams/{id}", teams::show),
        post("/teams/{id}", teams::update),
        post("/teams/{id}/active", teams::switch),
        post("/teams/{id}/members", teams::put_member),
        post("/teams/{id}/members/{user}/role", teams::change_role),
        post("/teams/{id}/members/{user}/remove", teams::remove_member),
        get("/teams/{id}/grants", team::grants::show),
        post("/teams/{id}/grants", team::grants::save),
        get("/teams/{id}/secrets", team::secrets::show),
        post("/teams/{id}/secrets", team::secrets::put),
        post("/teams/{id}/secrets/{secret}/delete", team::secrets::delete),
        get("/teams/{id}/alerts", team::alerts::show),
        post("/teams/{id}/alerts", team::alerts::save),
        post("/teams/{id}/alerts/test", team::alerts::test),
        post("/teams/{id}/alerts/remove", team::alerts::remove),
        get("/teams/{id}/messages", team::messages::list),
        get("/teams/{id}/messages/{message}", team::messages::show),
        post("/teams/{id}/messages/{message}/redeliver", team::messages::redeliver),
        get("/teams/{id}/callbacks", team::callbacks::list),
        post("/teams/{id}/callbacks", team::callbacks::create),
        get("/callbacks/{id}", team::callbacks::show),
        post("/callbacks/{id}", team::callbacks::update),
        post("/callbacks/{id}/rotate", team::callbacks::rotate),
        post("/callbacks/{id}/previous-secrets/{secret}/end", team::callbacks::end_previous_secret),
        post("/callbacks/{id}/delete", team::callbacks::delete),
        get("/integrations", integrations::list),
        get("/integrations/{kind}", integrations::edit),
        post("/integrations/{kind}", integrations::save),
        post("/integrations/{kind}/test", integrations::test),
        post("/integrations/{kind}/disconnect", integrations::disconnect),
        post("/integrations/jira/webhook", integrations::create_jira_webhook),
        get("/git-hosts/new", git_hosts::new),
        get("/git-hosts/import", git_hosts::choose),
        post("/git-hosts", git_hosts::create),
        get("/git-hosts/{id}", git_hosts::edit),
        post("/git-hosts/{id}", git_hosts::update),
        post("/git-hosts/{id}/test", integrations::test_host),
        post("/git-hosts/{id}/disconnect", git_hosts::disconnect),
        get("/git-hosts/{id}/import", git_hosts::import_form),
        post("/git-hosts/{id}/import", git_hosts::import),
        post("/sandbox/test", integrations::test_sandbox),
        get("/agent", agent::show),
        post("/agent", agent::submit),
        get("/agent/test", agent::test_result),
        post("/agent/test", agent::test),
        get("/commands", commands::list),
        get("/commands/new", commands::new),
        post("/commands/new", commands::submit_new),
        get("/commands/{id}", commands::edit),
        post("/commands/{id}", commands::submit_saved),
        post("/commands/{id}/delete", commands::delete),
        post("/organizations", organizations::create),
        get("/organizations/new", organizations::new),
        get("/organizations/{id}", organizations::edit),
        post("/organizations/{id}", organizations::update),
        get("/admin/users", users::list),
        post("/admin/users", users::create),
        get("/admin/users/new", users::new),
        get("/admin/users/{id}", users::show),
        post("/admin/users/{id}/admin", users::set_admin),
        post("/admin/users/{id}/password", users::set_password),
        post("/admin/users/{id}/accounts", users::link),
        post("/admin/users/{id}/accounts/{account}/remove", users::unlink),
        post("/admin/users/{id}/remove", users::remove),
        post("/admin/users/{id}/unlink", sso::unlink),
        get("/admin/single-sign-on", sso::show),
        post("/admin/single-sign-on", sso::submit),
        post("/admin/single-sign-on/disconnect", sso::disconnect),
        get("/admin/settings", settings::show),
        post("/admin/settings/{key}", settings::save),
        post("/admin/settings/{key}/reset", settings::reset),
        post("/admin/settings/{key}/enable", settings::enable),
        get("/admin/audit", audit::list),
        get("/account", account::show),
        post("/account/password", account::change_password),
        post("/account/tokens", account::create_token),
        post("/account/tokens/{id}/revoke", account::revoke_token),
    ]
}

const ROLES: [(Role, &str); 2] = [(Role::Member, "Member"), (Role::Lead, "Lead")];

fn role_name(role: &Role) -> &'static str {
    ROLES.iter().find(|(known, _)| known == role).map_or(role.as_str(), |(_, name)| name)
}
