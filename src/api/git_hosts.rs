//! Git hosts, importing from them, and users' accounts on them.

use super::prelude::*;
use crate::manage::{accounts, git_hosts, imports};

pub fn operations() -> Vec<Operation> {
    vec![
        operation!(get "/api/v1/git-hosts" "List git hosts" => all(git_hosts::list())),
        operation!(post "/api/v1/git-hosts" "Connect a git host" => created(git_hosts::create(body))),
        operation!(get "/api/v1/git-hosts/{id}" "Get a git host" => ok(git_hosts::get("id"))),
        operation!(patch "/api/v1/git-hosts/{id}" "Change a git host" => ok(git_hosts::update("id", body))),
        operation!(delete "/api/v1/git-hosts/{id}" "Disconnect a git host"
            => no_content(git_hosts::delete("id"))),
        operation!(post "/api/v1/git-hosts/{id}/test" "Test a git host" => ok(git_hosts::test("id"))),
        operation!(get "/api/v1/git-hosts/{id}/repositories" "List a git host's repositories"
            => all(imports::offered("id"))),
        operation!(post "/api/v1/git-hosts/{id}/import" "Import repositories"
            => all(imports::import("id", body))),
        operation!(post "/api/v1/connections/{id}/webhook" "Set a repository's webhook"
            => no_content(imports::set_webhook("id"))),
        operation!(get "/api/v1/users/{id}/accounts" "List a user's git accounts"
            => all(accounts::list("id"))),
        operation!(post "/api/v1/users/{id}/accounts" "Link a git account"
            => created(accounts::link("id", body))),
        operation!(delete "/api/v1/users/{id}/accounts/{account}" "Unlink a git account"
            => no_content(accounts::unlink("id", "account"))),
    ]
}
