//! The routes that senders post to.

pub mod answers;
mod events;
mod git;
mod hook;
mod imported_hook;
mod intake;
mod jira;
mod template_webhook;
mod trigger;

use crate::web::routes::{Route, post};

pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        post("/api/v1/webhooks/git", git::receive_for_app),
        post("/api/v1/webhooks/git/{connectionId}", git::receive_for_repository),
        post("/api/v1/webhooks/events/{endpointId}", events::receive),
        post("/api/v1/webhooks/jira", jira::receive),
        post("/api/v1/webhooks/{token}", template_webhook::receive),
        post("/api/v1/triggers/{triggerId}", trigger::receive),
        post("/api/automation/hook/{publicId}", hook::receive),
    ];
    routes.extend(imported_hook::routes());
    routes
}
