//! Organizations, teams, users, tokens, settings and single sign-on.

use super::prelude::*;
use crate::manage::{organizations, settings, sso, teams, tokens, users};

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/organizations" "List organizations" => ok(organizations::list(window))),
        operation!(post "/api/v1/organizations" "Create an organization"
            => created(organizations::create(body))),
        operation!(get "/api/v1/organizations/{id}" "Get an organization" => ok(organizations::get("id"))),
        operation!(patch "/api/v1/organizations/{id}" "Change an organization"
            => ok(organizations::update("id", body))),
        operation!(get "/api/v1/teams" "List teams" => ok(teams::list(window))),
        operation!(post "/api/v1/teams" "Create a team" => created(teams::create(body))),
        operation!(get "/api/v1/teams/{id}" "Get a team" => ok(teams::get("id"))),
        operation!(patch "/api/v1/teams/{id}" "Change a team" => ok(teams::update("id", body))),
        get("/api/v1/teams/{id}/members", "List a team's members", async |req: ApiRequest| {
            all(teams::get(&req.caller, req.id()?).await?.members)
        }),
        operation!(post "/api/v1/teams/{id}/members" "Add or change a member"
            => created(teams::put_member("id", body))),
        operation!(delete "/api/v1/teams/{id}/members/{user}" "Remove a member"
            => no_content(teams::remove_member("id", "user"))),
        operation!(get "/api/v1/me" "Get the caller" => ok(users::me())),
        operation!(get "/api/v1/users" "List users" => ok(users::list(window))),
        operation!(post "/api/v1/users" "Create a user" => created(users::create(body))),
        operation!(get "/api/v1/users/{id}" "Get a user" => ok(users::get("id"))),
        operation!(patch "/api/v1/users/{id}" "Change a user" => ok(users::update("id", body))),
        operation!(delete "/api/v1/users/{id}" "Delete a user" => no_content(users::delete("id"))),
        operation!(get "/api/v1/tokens" "List own tokens" => all(tokens::list())),
        operation!(post "/api/v1/tokens" "Create a token" => created(tokens::create(body))),
        operation!(delete "/api/v1/tokens/{id}" "Revoke a token" => no_content(tokens::revoke("id"))),
        operation!(get "/api/v1/settings" "List settings" => all(settings::effective(query))),
        operation!(get "/api/v1/settings/{setting}" "Get a setting" => ok(settings::get("setting", query))),
        operation!(put "/api/v1/settings/{setting}" "Change a setting" => ok(settings::put("setting", body))),
        operation!(delete "/api/v1/settings/{setting}" "Reset a setting"
            => ok(settings::reset("setting", query))),
        get("/api/v1/single-sign-on", "Get single sign-on", async |req: ApiRequest| {
            ok(sso::get(&req.caller).await?.ok_or_else(sso::missing)?)
        }),
        operation!(put "/api/v1/single-sign-on" "Set up single sign-on" => ok(sso::put(body))),
        operation!(delete "/api/v1/single-sign-on" "Turn off single sign-on" => no_content(sso::delete())),
    ]
}
