//! Turns a handler's `Problem` into something a person can read: a page, a toast, or the way to sign in.

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::uri::PathAndQuery;
use actix_web::http::{Method, StatusCode, header};
use actix_web::middleware::Next;
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use url::{Position, Url};

use super::access::with_next;
use super::components::Component;
use super::prelude::*;
use super::request::{is_partial, page_with};

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    title: &'a str,
    detail: &'a str,
}

pub async fn as_pages(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let response = next.call(request).await?;
    let problem = response.response().error().and_then(actix_web::Error::as_error::<Problem>);
    match problem.filter(|_| !response.request().path().starts_with("/api/")) {
        Some(problem) => {
            let page = show(response.request(), problem)?;
            Ok(response.into_response(page))
        }
        None => Ok(response.map_into_boxed_body()),
    }
}

fn login_then(wanted: Option<&str>) -> String {
    wanted.filter(|wanted| *wanted != "/").map_or("/login".to_owned(), |wanted| with_next("/login", wanted))
}

fn show(request: &HttpRequest, problem: &Problem) -> Reply {
    let (status, detail) = (problem.status_code(), &problem.to_string());
    match (problem.code, is_partial(request)) {
        // A redirect would swap the sign-in page into whatever the request was for.
        (Code::Unauthenticated, true) => {
            let open =
                request.headers().get("hx-current-url").and_then(|url| Url::parse(url.to_str().ok()?).ok());
            let login = login_then(open.as_ref().map(|url| &url[Position::BeforePath..Position::AfterQuery]));
            Ok(HttpResponse::Unauthorized().insert_header(("hx-redirect", login)).finish())
        }
        (Code::Unauthenticated, false) => {
            let wanted = request.uri().path_and_query().filter(|_| request.method() == Method::GET);
            let login = login_then(wanted.map(PathAndQuery::as_str));
            Ok(HttpResponse::SeeOther().insert_header((header::LOCATION, login)).finish())
        }
        (_, true) => page_with(
            HttpResponse::build(status)
                .insert_header(("hx-retarget", "#alerts"))
                .insert_header(("hx-reswap", "innerHTML"))
                .insert_header(("hx-push-url", "false")),
            Component::Notice("error", detail, &true),
        ),
        (_, false) => {
            let title = match status {
                StatusCode::NOT_FOUND => "Not found",
                StatusCode::FORBIDDEN => "Not allowed",
                _ if status.is_server_error() => "Something went wrong",
                _ => "That did not work",
            };
            page_with(&mut HttpResponse::build(status), ErrorPage { title, detail })
        }
    }
}
