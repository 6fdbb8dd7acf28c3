//! People and policy: teams, organizations, users, settings, the audit log, and one's own account.

mod account;
mod audit;
mod organizations;
mod settings;
mod teams;
mod users;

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
        post("/teams/{id}/members/{user}/remove", teams::remove_member),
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
        post("/admin/users/{id}/remove", users::remove),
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
    ROLES.iter().find(|(own, _)| own == role).map_or(role.as_str(), |(_, name)| name)
}
