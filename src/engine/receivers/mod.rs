//! The routes that senders post to.

pub(crate) mod answers;
mod closed;
mod events;
mod git;
mod git_identity;
mod hook;
mod imported_hook;
mod intake;
mod jira;
mod large_body;
mod template_webhook;
mod trigger;
mod unsent;

use actix_web::http::Method;

use self::intake::Receiver;
pub(crate) use self::unsent::UnsentCalls;
use crate::web::routes::Route;

fn route(method: Method, path: &'static str, receiver: &'static dyn Receiver) -> Route {
    Route::new(method, path, move |engine, request, body| intake::receive(receiver, engine, request, body))
}

pub fn routes() -> Vec<Route> {
    let mut routes = vec![
        route(Method::POST, "/api/v1/webhooks/git", &git::GitReceiver::App),
        route(Method::POST, "/api/v1/webhooks/git/{connectionId}", &git::GitReceiver::Repository),
        route(Method::POST, "/api/v1/webhooks/events/{endpointId}", &events::EventsReceiver),
        route(Method::POST, "/api/v1/webhooks/jira", &jira::JiraReceiver),
        route(Method::POST, "/api/v1/webhooks/{token}", &template_webhook::TemplateWebhookReceiver),
        route(Method::POST, "/api/v1/triggers/{triggerId}", &trigger::TriggerReceiver),
        route(Method::POST, "/api/automation/hook/{publicId}", &hook::HookReceiver),
    ];
    let methods = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
    routes.extend(methods.map(|method| route(method, "/hooks/{id}*", &imported_hook::ImportedHookReceiver)));
    routes
}
