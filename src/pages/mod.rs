//! The dashboard. A handler reads the request, calls `manage`, and fills a template.

mod access;
mod admin;
mod assets;
mod automations;
mod bulk;
mod components;
mod connections;
mod display;
mod editing;
mod endpoints;
mod errors;
mod explaining;
mod form;
mod in_place;
mod listing;
mod prelude;
mod record;
mod request;
mod revisions;
mod sealed_form;
mod services;
mod shell;
mod templates;
mod tones;

use actix_session::SessionMiddleware;
use actix_session::config::PersistentSession;
use actix_session::storage::CookieSessionStore;
use actix_web::cookie::{Key, SameSite, time};
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::web;

use crate::domain::public_url::Prefix;
use crate::manage::access::SIGN_IN_LASTS;
use crate::state::AppState;
use crate::web::routes::{self, Route, get, not_found};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn routes() -> Vec<Route> {
    let mut routes = vec![get("/static/{path:.*}", assets::serve)];

    // Ahead of `/connections/{id}`, which would take `new` for an id.
    routes.extend(endpoints::repository_routes());

    // Signing in, the record, and administration.
    routes.extend(access::routes());
    routes.extend(record::routes());
    routes.extend(explaining::routes());
    routes.extend(bulk::routes());
    routes.extend(admin::routes());
    routes.extend(admin::mailboxes::routes());

    // Automations and repositories.
    routes.extend(automations::routes());
    routes.extend(connections::routes());

    // Templates, triggers and secrets.
    routes.extend(templates::routes());
    routes.extend(endpoints::routes());
    routes.extend(services::routes());

    routes
}

/// Takes every path that nothing mounted before it has.
pub fn mount(config: &mut web::ServiceConfig, app_state: &AppState) {
    let lifetime =
        PersistentSession::default().session_ttl(time::Duration::seconds(SIGN_IN_LASTS.as_secs() as i64));
    let session =
        SessionMiddleware::builder(CookieSessionStore::default(), Key::from(app_state.vault.cookie_key()))
            .cookie_name("sluicegate".to_owned())
            .cookie_path(app_state.public_url.prefix().map_or("/", Prefix::as_str).to_owned())
            .cookie_secure(app_state.public_url.is_https())
            .cookie_same_site(SameSite::Lax)
            .session_lifecycle(lifetime);
    let headers = DefaultHeaders::new()
        .add(("content-security-policy", CONTENT_SECURITY_POLICY))
        .add(("referrer-policy", "same-origin"))
        .add(("vary", "HX-Request"));
    let pages = web::scope("")
        .configure(|config| routes::mount(config, routes()))
        .default_service(web::to(not_found))
        .wrap(from_fn(revisions::carry));
    config.service(pages.wrap(from_fn(errors::as_pages)).wrap(session.build()).wrap(headers));
}
