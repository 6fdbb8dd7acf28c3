//! The JSON API. A handler only reads the request, calls `manage`, and picks a status.

mod automations;
mod bulk;
mod dependents;
mod endpoints;
mod explaining;
mod git_hosts;
mod ledger;
mod monitoring;
mod openapi;
mod operation;
mod outward;
mod people;
mod polled;
mod prelude;
mod repositories;
mod request;
mod response;
mod revisions;
mod runs;
mod templates;
mod triggers;

use self::operation::Operation;
use crate::web::routes::{Route, get};

/// Every operation, under the names that the OpenAPI document groups them by.
fn subjects() -> Vec<(&'static str, Vec<Operation>)> {
    vec![
        ("Automations", automations::operations()),
        ("Bulk work", bulk::operations()),
        ("Endpoints", endpoints::operations()),
        ("Explaining", explaining::operations()),
        ("Git hosts", git_hosts::operations()),
        ("Ledger", ledger::operations()),
        ("Commands, integrations and callbacks", outward::operations()),
        ("People and settings", people::operations()),
        ("Schedules and mailboxes", polled::operations()),
        ("Repositories", repositories::operations()),
        ("Runs", runs::operations()),
        ("Templates", templates::operations()),
        ("Services and triggers", triggers::operations()),
    ]
}

fn operations() -> Vec<Operation> {
    subjects().into_iter().flat_map(|(_, operations)| operations).collect()
}

pub fn routes() -> Vec<Route> {
    let mut routes = monitoring::routes();
    routes.push(get("/api/v1/openapi.json", openapi::serve));
    let mut operations = operations();
    revisions::add_to(&mut operations);
    dependents::add_to(&mut operations);
    routes.extend(operations.into_iter().map(Operation::into_route));
    routes
}
