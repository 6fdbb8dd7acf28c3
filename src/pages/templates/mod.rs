//! Templates: the list, one template with its versions and webhook, and the editor.

mod cards;
mod changes;
mod common_fields;
mod draft;
mod editor;
mod input_rows;
mod placeholders;
mod previews;
mod refusals;
mod show;
mod step_summary;
mod step_tree;
mod webhook;

use crate::web::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/templates", show::list),
        get("/templates/new", editor::new),
        post("/templates/new", editor::create),
        get("/templates/{id}", show::show),
        get("/templates/{id}/edit", editor::edit),
        post("/templates/{id}/edit", editor::update),
        post("/templates/{id}/active", show::switch),
        post("/templates/{id}/version", show::go_back),
        post("/templates/{id}/webhook", webhook::generate),
        post("/templates/{id}/webhook/delete", webhook::delete),
        post("/templates/{id}/webhook/secret", webhook::rotate_secret),
        post("/templates/{id}/webhook/secret/delete", webhook::remove_secret),
        post("/templates/{id}/webhook/require", webhook::require_signature),
    ]
}
