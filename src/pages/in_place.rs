//! Whole pages in answer to a form. htmx swaps them in without a navigation, so the browser keeps no POST to
//! repeat: reloading a page that showed a secret reads it again and rotates nothing.

use actix_web::{HttpResponse, HttpResponseBuilder};

use super::prelude::*;
use super::request::page_with;

fn replacing(mut response: HttpResponseBuilder, selector: &str, swap: &str) -> HttpResponseBuilder {
    response
        .insert_header(("hx-retarget", selector))
        .insert_header(("hx-reselect", selector))
        .insert_header(("hx-reswap", swap));
    response
}

/// The page at `address`, with something that a GET of it will not show.
pub fn page_at(address: &str, template: impl Template) -> Reply {
    let mut response = replacing(HttpResponse::Ok(), ".shell", "outerHTML show:window:top");
    response.insert_header(("hx-replace-url", address)).insert_header(("hx-trigger", "close-dialog"));
    page_with(&mut response, template)
}

/// A page with its form: fresh, rendered again after a choice, or refused. If htmx names a target, only that is
/// replaced.
pub fn with_form(req: &PageRequest, form: &Form, template: impl Template) -> Reply {
    let target = req.request.headers().get("hx-target").and_then(|id| id.to_str().ok());
    let selector = target.map_or(".shell".to_owned(), |id| format!("#{id}"));
    let response =
        if form.problem.is_some() { HttpResponse::UnprocessableEntity() } else { HttpResponse::Ok() };
    page_with(&mut replacing(response, &selector, "outerHTML"), template)
}
