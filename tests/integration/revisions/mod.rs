//! No save silently undoes another.

mod api;
mod forms;
mod repeats;

use crate::pages::tab::{Form, Page, Tab};
use crate::support::*;

/// One of everything, put in place of the names in `table`.
fn furnished(app: &TestApp, table: &str) -> String {
    let things = crate::permissions::furnish(app);
    crate::agent::set_up(app, json!({}));
    things.iter().fold(table.to_owned(), |table, (name, id)| table.replace(&format!("<{name}>"), id))
}

/// Answers every request for its discovery document.
fn identity_provider(app: &TestApp) -> (Recorder, String) {
    let provider = app.recorder();
    let issuer = url::Url::parse(&provider.url).unwrap().origin().ascii_serialization();
    let endpoints = ["authorization_endpoint", "token_endpoint", "jwks_uri"]
        .map(|name| (name, format!("{issuer}/{name}")));
    let document = with(Value::from_iter(endpoints), json!({ "issuer": issuer }));
    provider.script((0..10).map(|_| Answer::status(200).body(&document)));
    let settings = json!({ "name": "Acme ID", "issuer": issuer, "clientId": "gate" });
    app.admin().put("/api/v1/single-sign-on", settings).is(200);
    (provider, issuer)
}

/// Sends a form that must be refused for the change that `actor` made, and returns the page that says so.
#[track_caller]
fn conflict(tab: &Tab, form: &Form, actor: &str) -> Page {
    let reply = tab.submit(form);
    // A form that is drawn again is a 422, as after any refusal.
    let page = Page::of(&reply, if reply.status == 409 { 409 } else { 422 });
    let changes = page.text(".conflict-changes");
    assert!(changes.contains(actor), "{changes}");
    page.text(".conflict-changes time");
    page
}
