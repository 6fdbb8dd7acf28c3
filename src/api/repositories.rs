//! Repositories, their sharing, and App secrets.

use super::prelude::*;
use crate::manage::{app_secrets, connections};

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/connections" "List repositories" => ok(connections::list(window))),
        operation!(post "/api/v1/connections" "Register a repository" => created(connections::create(body))),
        operation!(get "/api/v1/connections/{id}" "Get a repository" => ok(connections::get("id"))),
        operation!(patch "/api/v1/connections/{id}" "Change a repository"
            => ok(connections::update("id", body))),
        operation!(delete "/api/v1/connections/{id}" "Remove a repository"
            => no_content(connections::delete("id"))),
        operation!(post "/api/v1/connections/{id}/rotate" "Rotate a repository's secret"
            => ok(connections::rotate("id", body))),
        operation!(post "/api/v1/connections/{id}/shares" "Share a repository"
            => created(connections::share("id", body))),
        operation!(delete "/api/v1/connections/{id}/shares/{team}" "Stop sharing a repository"
            => no_content(connections::unshare("id", "team"))),
        operation!(post "/api/v1/app-secrets" "Create an App secret" => created(app_secrets::create(body))),
    ]
}
