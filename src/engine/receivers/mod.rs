//! The routes that senders post to.

mod acknowledgements;
pub(crate) mod answers;
mod challenges;
mod checks;
mod closed;
mod events;
mod git;
mod git_identity;
mod head;
mod hook;
mod imported_hook;
mod intake;
mod jira;
mod large_body;
mod recurrence;
mod responding;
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

fn check(method: Method, path: &'static str, receiver: &'static dyn Receiver) -> Route {
    Route::new(method, path, move |engine, request, body| checks::receive(receiver, engine, request, body))
}

pub fn routes() -> Vec<Route> {
    // Git hosts and Jira only post. Other senders let a person choose the method.
    let (posted, chosen) = (&[Method::POST][..], &[Method::POST, Method::PUT, Method::PATCH][..]);
    let events = "/api/v1/webhooks/events/{endpointId}";
    let receivers: [(&'static str, &'static dyn Receiver, &[Method]); 7] = [
        ("/api/v1/webhooks/git", &git::GitReceiver::App, posted),
        ("/api/v1/webhooks/git/{connectionId}", &git::GitReceiver::Repository, posted),
        (events, &events::EventsReceiver, chosen),
        ("/api/v1/webhooks/jira", &jira::JiraReceiver, posted),
        ("/api/v1/webhooks/{token}", &template_webhook::TemplateWebhookReceiver, chosen),
        ("/api/v1/triggers/{triggerId}", &trigger::TriggerReceiver, chosen),
        ("/api/automation/hook/{publicId}", &hook::HookReceiver, chosen),
    ];
    let mut routes = Vec::new();
    for (path, receiver, methods) in receivers {
        routes.extend(methods.iter().map(|method| route(method.clone(), path, receiver)));
        routes.extend([Method::GET, Method::HEAD].map(|method| check(method, path, receiver)));
    }
    routes.push(check(Method::OPTIONS, events, &events::EventsReceiver));
    let (hooks, receiver) = ("/hooks/{id}*", &imported_hook::ImportedHookReceiver);
    routes.extend(
        [Method::GET, Method::PUT, Method::PATCH, Method::DELETE]
            .map(|method| route(method, hooks, receiver)),
    );
    // An imported hook takes any method, as adnanh/webhook does.
    routes.push(Route::with_other_methods(Method::POST, hooks, move |engine, request, body| {
        intake::receive(receiver, engine, request, body)
    }));
    routes
}
