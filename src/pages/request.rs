//! A browser's request. Taking `PageRequest` or `GuestRequest` as an argument is what checks the sign-in and the CSRF token.

use std::str::FromStr;
use std::sync::Arc;

use actix_session::{Session, SessionExt};
use actix_web::dev::Payload;
use actix_web::http::header;
use actix_web::{
    FromRequest, HttpMessage, HttpRequest, HttpResponse, HttpResponseBuilder, ResponseError, web,
};
use askama::{FastWritable, NO_VALUES};
use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;

use super::prelude::*;
use crate::domain::secret::Secret;
use crate::domain::text::clip;
use crate::engine::Engine;
use crate::manage::status_bar::{self, StatusBar};
use crate::manage::{Caller, Intent, access};
use crate::policy::permissions::Actor;
use crate::store::tokens::TokenKind;
use crate::web::{body, query};

const MAX_FORM_BYTES: usize = 1024 * 1024;
const MAX_GUEST_FORM_BYTES: usize = 16 * 1024;

/// What every page handler returns. `errors::as_pages` turns a `Problem` into a page.
pub type Reply = Result<HttpResponse>;

/// A request from anyone, signed in or not. Extracting it checks the CSRF token of a POST.
pub struct GuestRequest {
    pub engine: Arc<Engine>,
    pub request: HttpRequest,
    /// A POST's fields, or a GET's query.
    pub form: Form,
    session: Session,
}

/// A request from someone who is signed in. Extracting it checks the sign-in and the CSRF token.
pub struct PageRequest {
    pub caller: Caller,
    pub actor: Actor,
    status_bar: StatusBar,
    guest: GuestRequest,
}

impl std::ops::Deref for PageRequest {
    type Target = GuestRequest;

    fn deref(&self) -> &GuestRequest {
        &self.guest
    }
}

impl FromRequest for GuestRequest {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, actix_web::Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, parts) =
            (request.clone(), <(web::Data<Engine>, web::Payload)>::from_request(request, payload));
        Box::pin(async move {
            let (engine, stream) = parts.await?;
            Ok(Self::new(engine, request).read(stream, MAX_GUEST_FORM_BYTES).await?)
        })
    }
}

impl FromRequest for PageRequest {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, actix_web::Result<Self>>;

    /// The sign-in is checked first, so that one which has ended leads to the sign-in page, not to a CSRF error.
    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, parts) =
            (request.clone(), <(web::Data<Engine>, web::Payload)>::from_request(request, payload));
        Box::pin(async move {
            let (engine, stream) = parts.await?;
            let guest = GuestRequest::new(engine, request);
            let token = guest.sign_in().ok_or_else(|| Code::Unauthenticated.because("Sign in first."))?;
            let caller = access::authenticate(guest.engine.clone(), TokenKind::Session, token).await?;
            let (actor, status_bar) = status_bar::load(&caller).await?;
            let mut guest = guest.read(stream, MAX_FORM_BYTES).await?;
            super::sealed_form::open(&guest.request, &mut guest.form)?;
            super::revisions::expect(&caller, &guest.request, &mut guest.form)?;
            let intent = match guest.form.is_redraw() {
                true => Intent::Redraw,
                false => Intent::Form { confirmed: guest.form.text("confirmed").to_owned() },
            };
            // The page that asks for a confirmation sends the same fields again.
            guest.request.extensions_mut().insert(guest.form.clone());
            Ok(Self { actor, status_bar, guest, caller: Caller { intent, ..caller } })
        })
    }
}

impl GuestRequest {
    pub(super) fn new(engine: web::Data<Engine>, request: HttpRequest) -> Self {
        Self {
            engine: engine.into_inner(),
            form: Form::parse(request.query_string().as_bytes()),
            session: request.get_session(),
            request,
        }
    }

    async fn read(mut self, stream: web::Payload, limit: usize) -> Result<Self> {
        if self.request.method().is_safe() {
            return Ok(self);
        }
        self.form = Form::parse(&body::read(&self.request, stream, limit).await?);
        let header = self.request.headers().get("x-csrf-token").and_then(|token| token.to_str().ok());
        match self.recall("csrf").map(Secret::new) {
            Some(expected) if expected.is(header.unwrap_or(self.form.text("csrf"))) => Ok(self),
            _ => Err(Code::Forbidden.because(
                "This form is from an earlier sign-in or another site. Reload the page and try again.",
            )),
        }
    }

    fn recall(&self, key: &str) -> Option<String> {
        self.session.get(key).ok().flatten()
    }

    fn remember(&self, key: &str, value: &str) {
        if let Err(error) = self.session.insert(key, value) {
            tracing::error!(%error, "could not write to the session cookie");
        }
    }

    pub fn csrf(&self) -> String {
        self.recall("csrf").unwrap_or_else(|| {
            let token = Secret::generate("").expose().to_owned();
            self.remember("csrf", &token);
            token
        })
    }

    /// The secret of this browser's sign-in, which may have ended.
    pub fn sign_in(&self) -> Option<Secret> {
        self.recall("sign_in").map(Secret::new)
    }

    /// Starts a new session, so that no token of the previous user stays valid.
    pub fn set_sign_in(&self, sign_in: Option<&Secret>) {
        self.session.clear();
        self.session.renew();
        if let Some(secret) = sign_in {
            self.remember("sign_in", secret.expose());
        }
    }

    /// Whether htmx asked, for a part of the page.
    pub fn is_partial(&self) -> bool {
        is_partial(&self.request)
    }

    /// Parses a parameter of the route's path.
    pub fn part<T: FromStr>(&self, name: &str) -> Result<T> {
        self.request
            .match_info()
            .get(name)
            .and_then(|part| part.parse().ok())
            .ok_or_else(|| Problem::not_found("page"))
    }

    pub fn id<T: FromStr>(&self) -> Result<T> {
        self.part("id")
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        query::filters(self.request.query_string())
    }

    pub fn window(&self) -> Result<PageOptions> {
        query::window(self.request.query_string())
    }

    /// The posted form with a problem that the person can fix in it. Any other problem is passed on.
    pub fn refusal(&self, problem: Problem) -> Result<Form> {
        Ok(self.form.refused(fixable(problem)?))
    }

    /// Goes to a whole page, also from an htmx request.
    pub fn redirect(&self, path: impl AsRef<str>) -> Reply {
        Ok(match self.is_partial() {
            true => HttpResponse::Ok().insert_header(("hx-redirect", path.as_ref())).finish(),
            false => HttpResponse::SeeOther().insert_header((header::LOCATION, path.as_ref())).finish(),
        })
    }

    /// Redirects, and shows the notice once on arrival.
    pub fn done(&self, path: impl AsRef<str>, notice: impl AsRef<str>) -> Reply {
        self.remember("notice", &clip(notice.as_ref(), 300));
        self.redirect(path)
    }
}

impl PageRequest {
    pub fn shell(&self, section: Section) -> Shell {
        let notice = if self.is_partial() { None } else { self.recall("notice") };
        if notice.is_some() {
            self.session.remove("notice");
        }
        let address = self.request.uri().path_and_query().filter(|_| self.request.method().is_safe());
        Shell {
            user: self.caller.user.as_ref().map(ToString::to_string).unwrap_or_default(),
            email: self.actor.name().to_owned(),
            admin: self.actor.admin,
            csrf: self.csrf(),
            notice,
            section,
            status_bar: self.status_bar.clone(),
            here: address.map(ToString::to_string).unwrap_or_default(),
            now: self.engine.app_state.clock.now(),
        }
    }
}

pub(super) fn is_partial(request: &HttpRequest) -> bool {
    let has = |name: &str| request.headers().contains_key(name);
    has("hx-request") && !has("hx-boosted") && !has("hx-history-restore-request")
}

pub fn page(template: impl Template) -> Reply {
    page_with(&mut HttpResponse::Ok(), template)
}

/// A form rendered again with what was typed and what is wrong with it.
pub fn refused(template: impl Template) -> Reply {
    page_with(&mut HttpResponse::UnprocessableEntity(), template)
}

pub fn page_with(response: &mut HttpResponseBuilder, template: impl Template) -> Reply {
    Ok(response.content_type("text/html; charset=utf-8").body(render(&template)?))
}

/// Takes a trait object, so that it is compiled once and not for each page.
pub fn render(template: &dyn FastWritable) -> Result<String> {
    let mut html = String::new();
    template.write_into(&mut html, NO_VALUES).map_err(|error| {
        tracing::error!(%error, "a page could not be drawn");
        Code::Internal.because("The page could not be drawn; the log says why.")
    })?;
    Ok(html)
}

/// Keeps a problem that the person can fix in the form, and passes on any other.
pub fn fixable(problem: Problem) -> Result<Problem> {
    let elsewhere =
        matches!(problem.code, Code::Unauthenticated | Code::NotFound | Code::ConfirmationRequired)
            || (problem.status_code().is_server_error() && problem.code != Code::TrackerUnavailable);
    if elsewhere { Err(problem) } else { Ok(problem) }
}
