//! A form that is sent twice, as a double click sends it, is saved once, and both answers lead to the same place.

use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web};

use super::FormVisit;
use crate::manage::revisions;
use crate::pages::prelude::*;
use crate::pages::request::GuestRequest;

/// The first request has saved by the time the second is refused, but it may still be drawing its answer.
const WAITS: u32 = 40;
const WAIT: Duration = Duration::from_millis(50);

/// Keeps where the answer to a saved form leads.
pub async fn remember(visit: &FormVisit, digest: &str, response: &HttpResponse) {
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let destination = ["location", "hx-redirect", "hx-replace-url"].into_iter().find_map(header);
    let destination = destination.unwrap_or_default().to_owned();
    if let Err(problem) = revisions::finish_submission(&visit.caller, digest.to_owned(), destination).await {
        tracing::warn!(%problem, "could not record where a form led");
    }
}

/// The answer to a form that another request has saved, if one has.
pub async fn answer(visit: &FormVisit, digest: &str, request: &HttpRequest) -> Result<Option<HttpResponse>> {
    let mut destination = None;
    for _ in 0..WAITS {
        // The lookup fails for someone whom the first request removed, and their own refusal then stands.
        let found = revisions::find_submission(&visit.caller, digest.to_owned()).await;
        let Ok(Some(first)) = found else { return Ok(None) };
        destination = first.destination;
        if destination.is_some() {
            break;
        }
        tokio::time::sleep(WAIT).await;
    }
    let guest = GuestRequest::new(web::Data::from(visit.caller.engine.clone()), request.clone());
    let destination = destination.filter(|destination| !destination.is_empty());
    if destination.is_none() && guest.is_partial() {
        return Ok(Some(HttpResponse::NoContent().finish()));
    }
    guest.done(destination.as_ref().unwrap_or(&visit.drawn_on), "Saved.").map(Some)
}
