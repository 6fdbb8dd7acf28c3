//! Git hosts, importing from them, and users' accounts on them.

use super::answers::{all, created, gone, ok};
use super::call::{Body, Call};
use super::operation::{Operation, delete, get, patch, post};
use crate::manage::{accounts, git_hosts, imports};

pub fn operations() -> Vec<Operation> {
    vec![
        get("/api/v1/git-hosts", "List git hosts", async |call: Call| {
            all(git_hosts::list(&call.caller).await?)
        }),
        post("/api/v1/git-hosts", "Connect a git host", async |call: Call, Body(body)| {
            created(git_hosts::create(&call.caller, body).await?)
        }),
        get("/api/v1/git-hosts/{id}", "Get a git host", async |call: Call| {
            ok(git_hosts::get(&call.caller, call.id()?).await?)
        }),
        patch("/api/v1/git-hosts/{id}", "Change a git host", async |call: Call, Body(body)| {
            ok(git_hosts::update(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/git-hosts/{id}", "Disconnect a git host", async |call: Call| {
            gone(git_hosts::delete(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/git-hosts/{id}/test", "Test a git host", async |call: Call| {
            ok(git_hosts::test(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/git-hosts/{id}/repositories", "List a git host's repositories", async |call: Call| {
            all(imports::offered(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/git-hosts/{id}/import", "Import repositories", async |call: Call, Body(body)| {
            all(imports::import(&call.caller, call.id()?, body).await?)
        }),
        post("/api/v1/connections/{id}/webhook", "Set a repository's webhook", async |call: Call| {
            gone(imports::set_webhook(&call.caller, call.id()?).await?)
        }),
        get("/api/v1/users/{id}/accounts", "List a user's git accounts", async |call: Call| {
            all(accounts::list(&call.caller, call.id()?).await?)
        }),
        post("/api/v1/users/{id}/accounts", "Link a git account", async |call: Call, Body(body)| {
            created(accounts::link(&call.caller, call.id()?, body).await?)
        }),
        delete("/api/v1/users/{id}/accounts/{account}", "Unlink a git account", async |call: Call| {
            gone(accounts::unlink(&call.caller, call.id()?, call.part("account")?).await?)
        }),
    ]
}
