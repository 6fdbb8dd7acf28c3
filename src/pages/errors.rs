//! Turns a handler's `Problem` into something a person can read: a page, a toast, a question, or the way to sign in.

use std::sync::LazyLock;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::uri::PathAndQuery;
use actix_web::http::{Method, StatusCode, header};
use actix_web::middleware::Next;
use actix_web::{HttpMessage, HttpRequest, HttpResponse, ResponseError, web};
use url::{Position, Url};

use super::access::with_next;
use super::components::Component;
use super::prelude::*;
use super::request::{is_partial, page_with};
use crate::engine::Engine;

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    title: &'a str,
    detail: &'a str,
}

/// Asks before a role is lost or something is broken. Its form repeats the one that was sent, with the warning that the person agrees to.
#[derive(Template)]
#[template(path = "confirm.html", blocks = ["content"])]
struct ConfirmationPage<'a> {
    warning: &'a str,
    action: &'a str,
    fields: Vec<(String, String)>,
    back: String,
    /// Whether it opens over the form that was sent, which then stays as it was typed.
    is_dialog: bool,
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

/// The page that a form was sent from, if a link can open it.
fn page_of_form(request: &HttpRequest) -> Option<String> {
    static OPENABLE: LazyLock<Vec<&str>> = LazyLock::new(|| {
        super::routes().iter().filter(|route| route.method == Method::GET).map(|route| route.path).collect()
    });
    let url = Url::parse(request.headers().get(header::REFERER)?.to_str().ok()?).ok()?;
    let prefix = request.app_data::<web::Data<Engine>>()?.app_state.public_url.prefix();
    let path = prefix.map_or(Some(url.path()), |prefix| prefix.strip(url.path()))?;
    let pattern = request.resource_map().match_pattern(path)?;
    OPENABLE
        .contains(&pattern.as_str())
        .then(|| format!("{path}{}", &url[Position::AfterPath..Position::AfterQuery]))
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
            let wanted = match request.method() == Method::GET {
                true => request.uri().path_and_query().map(PathAndQuery::to_string),
                false => page_of_form(request),
            };
            let login = login_then(wanted.as_deref());
            Ok(HttpResponse::SeeOther().insert_header((header::LOCATION, login)).finish())
        }
        (Code::ConfirmationRequired, is_dialog) => {
            let mut form = request.extensions().get::<Form>().cloned().unwrap_or_default();
            form.discard(|name, _| name == "confirmed");
            let back = page_of_form(request).unwrap_or_else(|| "/".to_owned());
            let page = ConfirmationPage {
                warning: detail,
                action: request.path(),
                fields: super::sealed_form::seal(request, form)?,
                back,
                is_dialog,
            };
            let mut response = HttpResponse::build(status);
            if !is_dialog {
                return page_with(&mut response, page);
            }
            response.insert_header(("hx-retarget", "#dialog-body")).insert_header(("hx-reswap", "innerHTML"));
            response.insert_header(("hx-reselect", "#confirmation")).insert_header(("hx-push-url", "false"));
            page_with(&mut response, page.as_content())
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
