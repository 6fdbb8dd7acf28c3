//! Serving under a path. Routes, handlers and templates are all written for the root: the prefix comes off
//! here on the way in and goes back on here on the way out, so no page has to remember it.

mod html;

use actix_web::body::{self, BoxBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::Uri;
use actix_web::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use actix_web::middleware::Next;
use url::Url;

use crate::domain::problem::{Code, Problem, Result};
use crate::domain::public_url::Prefix;
use crate::domain::route_group::RouteGroup;

const OPEN_PAGE: &str = "hx-current-url";
const ADDRESS_HEADERS: [&str; 5] =
    ["location", "hx-location", "hx-push-url", "hx-redirect", "hx-replace-url"];

/// For `from_fn`. A request without the prefix is served as it is: a proxy has stripped it, or a probe came direct.
pub async fn serve_under(
    prefix: Option<Prefix>,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let Some(prefix) = prefix else {
        return next.call(request).await;
    };
    if let Some(uri) = stripped(&prefix, request.uri()) {
        request.match_info_mut().get_mut().update(&uri);
        request.head_mut().uri = uri;
    }
    // The API's links are absolute, and an imported hook answers with its owner's own text and headers.
    if RouteGroup::of(request.match_info().as_str()) != RouteGroup::Page {
        return next.call(request).await;
    }
    if let Some(page) = open_page(&prefix, request.headers()) {
        request.headers_mut().insert(HeaderName::from_static(OPEN_PAGE), page);
    }

    let mut response = next.call(request).await?;
    prefix_headers(&prefix, response.headers_mut());
    let kind = response.headers().get(header::CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
        return Ok(response);
    }
    let (request, response) = response.into_parts();
    let (head, page) = response.into_parts();
    Ok(match prefix_page(&prefix, page).await {
        Ok(page) => ServiceResponse::new(request, head.set_body(BoxBody::new(page))),
        Err(problem) => ServiceResponse::from_err(problem, request),
    })
}

fn stripped(prefix: &Prefix, uri: &Uri) -> Option<Uri> {
    let path = prefix.strip(uri.path())?;
    let address = uri.query().map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(address.parse().ok()?);
    Uri::from_parts(parts).ok()
}

/// The page that htmx is asking from, as the routes know it.
fn open_page(prefix: &Prefix, headers: &HeaderMap) -> Option<HeaderValue> {
    let mut url = Url::parse(headers.get(OPEN_PAGE)?.to_str().ok()?).ok()?;
    let path = prefix.strip(url.path())?.to_owned();
    url.set_path(&path);
    HeaderValue::from_str(url.as_str()).ok()
}

fn prefix_headers(prefix: &Prefix, headers: &mut HeaderMap) {
    for name in ADDRESS_HEADERS {
        let address =
            headers.get(name).and_then(|value| prefix.put_before(&String::from_utf8_lossy(value.as_bytes())));
        if let Some(address) = address.and_then(|address| HeaderValue::from_str(&address).ok()) {
            headers.insert(HeaderName::from_static(name), address);
        }
    }
}

async fn prefix_page(prefix: &Prefix, page: BoxBody) -> Result<String> {
    let page = body::to_bytes(page).await.map_err(undrawn)?;
    html::prefix_addresses(prefix, &String::from_utf8_lossy(&page)).map_err(undrawn)
}

fn undrawn(error: impl std::fmt::Display) -> Problem {
    tracing::error!(%error, "a page's links could not be put under the public URL's path");
    Code::Internal.because("The page could not be drawn; the log says why.")
}
